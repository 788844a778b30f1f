/* An optimiser's life: its groups, its state and its set-up. */
#include "nn/optimizer.h"

#include "dispatch/node.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

tn_status tn_fail_no_optimizer(const char *call)
{
    return tn_fail(TN_ERROR_ARGUMENT, "%s: the optimiser is NULL", call);
}

static tn_status check_option(const char *name, double value, double limit)
{
    if (value >= 0 && value < limit)
        return TN_OK;
    return tn_fail(TN_ERROR_ARGUMENT, "%s is %g; it must be in [0, %g)", name, value, limit);
}

/* ---- Groups ---- */

static tn_status check_parameters(const tn_optimizer *optimizer, tn_tensor *const *parameters,
                                  int count)
{
    if (count < 0 || (count && !parameters) || (!count && !optimizer->slot_count))
        return tn_fail(TN_ERROR_ARGUMENT, "it was given no parameters");
    for (int i = 0; i < count; i++) {
        const tn_node *node = tn_node_of(parameters[i]);
        if (tn_failed(parameters[i]))
            return tn_status_of(parameters[i]);
        if (tn_has_sparse_form(parameters[i]))
            return tn_refuse_sparse(NULL);
        if (!node || node->op)
            return tn_fail(TN_ERROR_AUTOGRAD, "tensor %d is not a parameter; use tn_parameter", i);
        for (int earlier = 0; earlier < i; earlier++)
            if (tn_node_of(parameters[earlier]) == node)
                return tn_fail(TN_ERROR_ARGUMENT, "parameters %d and %d are the same", earlier, i);
        for (int slot = 0; slot < optimizer->slot_count; slot++)
            if (tn_node_of(optimizer->slots[slot].parameter) == node)
                return tn_fail(TN_ERROR_ARGUMENT, "parameter %d is in an earlier group", i);
    }
    return TN_OK;
}

/* Sets `*kept` to a reference of the caller's, even on failure. */
static tn_status keep_full(tn_tensor **kept, tn_device *device, tn_shape shape, double value,
                           tn_dtype dtype)
{
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = device;
    tn_scope *scope = tn_scope_open();
    *kept = tn_retain(tn_full(shape, value, dtype));
    tn_scope_close(scope);
    tn_this_thread.device = outer;
    return tn_status_of(*kept);
}

static int count_neighbours(tn_tensor *const *parameters, int count)
{
    int found = 1;
    while (found < count && found < TN_MOST_NEIGHBOURS &&
           parameters[found]->device == parameters[0]->device &&
           tn_compute_dtype(parameters[found]->dtype) == tn_compute_dtype(parameters[0]->dtype))
        found++;
    return found;
}

static tn_status fill_state(tn_slot *slot, int which, const tn_rule_state *state, int neighbours)
{
    const tn_tensor *parameter = slot->parameter;
    if (!state->is_number)
        return keep_full(&slot->state[which], parameter->device, parameter->layout.shape,
                         state->first_value, tn_compute_dtype(parameter->dtype));
    if (slot->place)
        slot->shared[which] = tn_retain(slot[-1].shared[which]);
    else
        keep_full(&slot->shared[which], parameter->device, TN_SHAPE(neighbours), state->first_value,
                  TN_FLOAT64);
    tn_scope *scope = tn_scope_open();
    slot->state[which] = tn_retain(tn_slice(slot->shared[which], TN_CUTS(TN_AT(slot->place))));
    tn_scope_close(scope);
    return tn_status_of(slot->state[which]);
}

static tn_status add_slots(tn_optimizer *optimizer, tn_tensor *const *parameters, int count)
{
    const tn_rule_state *states = optimizer->rule.states;
    tn_status status = TN_OK;
    for (int i = 0, place = 0, neighbours = 0; !status && i < count; i++, place++) {
        if (place == neighbours) {
            neighbours = count_neighbours(parameters + i, count - i);
            place = 0;
        }
        tn_slot *slot = &optimizer->slots[optimizer->slot_count++];
        *slot = (tn_slot){.parameter = tn_retain(parameters[i]), .place = place};
        for (int k = 0; !status && k < TN_MAX_RULE_STATES && states[k].name; k++)
            status = fill_state(slot, k, &states[k], neighbours);
    }
    return status;
}

static void drop_slots_from(tn_optimizer *optimizer, int first)
{
    while (optimizer->slot_count > first) {
        tn_slot *slot = &optimizer->slots[--optimizer->slot_count];
        tn_release(slot->parameter);
        for (int i = 0; i < TN_MAX_RULE_STATES; i++) {
            tn_release(slot->state[i]);
            tn_release(slot->shared[i]);
        }
    }
}

static tn_status make_room(tn_optimizer *optimizer, int count)
{
    size_t bytes = ((size_t)optimizer->slot_count + (size_t)count) * sizeof(tn_slot);
    tn_slot *slots = realloc(optimizer->slots, bytes);
    if (slots)
        optimizer->slots = slots;
    tn_group *groups =
        realloc(optimizer->groups, ((size_t)optimizer->group_count + 1) * sizeof(tn_group));
    if (groups)
        optimizer->groups = groups;
    return slots && groups ? TN_OK : tn_fail_host_memory(bytes);
}

static tn_status add_group(tn_optimizer *optimizer, tn_tensor *const *parameters, int count,
                           double rate, double weight_decay)
{
    tn_status status = check_parameters(optimizer, parameters, count);
    if (!status && (check_option("the rate", rate, INFINITY) ||
                    check_option("the weight decay", weight_decay, INFINITY)))
        status = TN_ERROR_ARGUMENT;
    if (!status)
        status = make_room(optimizer, count);
    if (status)
        return status;
    int first = optimizer->slot_count;
    if (!first)
        optimizer->device = parameters[0]->device;
    tn_group group = {.weight_decay = weight_decay, .end = first + count};
    status = keep_full(&group.rate, optimizer->device, TN_RANK0, rate, TN_FLOAT64);
    if (!status)
        status = add_slots(optimizer, parameters, count);
    if (!status) {
        optimizer->groups[optimizer->group_count++] = group;
        return TN_OK;
    }
    drop_slots_from(optimizer, first);
    tn_release(group.rate);
    return status;
}

tn_status tn_optimizer_add_group(tn_optimizer *optimizer, tn_tensor *const *parameters, int count,
                                 double rate, double weight_decay)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_add_group");
    tn_status status = add_group(optimizer, parameters, count, rate, weight_decay);
    return status ? tn_fail_in(status, "optimizer_add_group") : TN_OK;
}

/* ---- Making and freeing ---- */

static tn_status set_up(tn_optimizer *optimizer, tn_tensor *const *parameters, int count)
{
    const tn_rule *rule = &optimizer->rule;
    for (int i = 0; i < TN_MAX_RULE_OPTIONS && rule->options[i].name; i++) {
        const tn_rule_option option = rule->options[i];
        if (check_option(option.name, option.value, option.limit))
            return TN_ERROR_ARGUMENT;
        if (option.value == 0 && strcmp(option.name, "epsilon") == 0)
            return tn_fail(TN_ERROR_ARGUMENT, "epsilon is 0, so a gradient of 0 would give NaN; in "
                                              "C, start the options from their defaults");
    }
    tn_status status = add_group(optimizer, parameters, count, rule->rate, rule->weight_decay);
    for (int i = 0; !status && i < TN_NUMBER_COUNT; i++)
        status = keep_full(&optimizer->numbers[i], optimizer->device, TN_RANK0, i == TN_LOSS_SCALE,
                           TN_FLOAT64);
    return status;
}

tn_status tn_optimizer_new(const tn_rule *rule, tn_tensor *const *parameters, int count,
                           tn_optimizer **result)
{
    if (!result)
        return tn_fail(TN_ERROR_ARGUMENT, "%s: optimizer is NULL", rule->name);
    *result = NULL;
    if (rule->refusal)
        return tn_fail_in(rule->refusal, rule->name);
    tn_optimizer *optimizer = calloc(1, sizeof *optimizer);
    if (!optimizer)
        return tn_fail_host_memory(sizeof *optimizer);
    optimizer->rule = *rule;
    tn_status status = set_up(optimizer, parameters, count);
    if (status) {
        tn_optimizer_free(optimizer);
        return tn_fail_in(status, rule->name);
    }
    *result = optimizer;
    return TN_OK;
}

void tn_optimizer_free(tn_optimizer *optimizer)
{
    if (!optimizer)
        return;
    drop_slots_from(optimizer, 0);
    for (int i = 0; i < optimizer->group_count; i++)
        tn_release(optimizer->groups[i].rate);
    for (int i = 0; i < TN_NUMBER_COUNT; i++)
        tn_release(optimizer->numbers[i]);
    free(optimizer->slots);
    free(optimizer->groups);
    free(optimizer);
}

/* ---- Setting up ---- */

static tn_status check_group(const tn_optimizer *optimizer, int group, const char *call)
{
    if (!optimizer)
        return tn_fail_no_optimizer(call);
    if (group < 0 || group >= optimizer->group_count)
        return tn_fail(TN_ERROR_INDEX, "%s: there is no group %d among %d", call, group,
                       optimizer->group_count);
    return TN_OK;
}

tn_tensor *tn_optimizer_group_rate(tn_optimizer *optimizer, int group)
{
    tn_status status = check_group(optimizer, group, "optimizer_group_rate");
    return status ? tn_error(status) : tn_copy(optimizer->groups[group].rate);
}

tn_status tn_optimizer_set_group_rate(tn_optimizer *optimizer, int group, double rate)
{
    tn_status status = check_group(optimizer, group, "optimizer_set_rate");
    if (status)
        return status;
    if (check_option("the rate", rate, INFINITY))
        return tn_fail_in(TN_ERROR_ARGUMENT, "optimizer_set_rate");
    return tn_fill(optimizer->groups[group].rate, rate);
}

tn_status tn_optimizer_set_rate(tn_optimizer *optimizer, double rate)
{
    tn_status status = tn_optimizer_set_group_rate(optimizer, 0, rate);
    for (int group = 1; !status && group < optimizer->group_count; group++)
        status = tn_optimizer_set_group_rate(optimizer, group, rate);
    return status;
}

static tn_status check_schedule(const tn_schedule *schedule)
{
    if ((unsigned)schedule->decay > TN_DECAY_COSINE)
        return tn_fail(TN_ERROR_ARGUMENT, "%d is no kind of decay", (int)schedule->decay);
    if (schedule->warmup_steps < 0 ||
        (schedule->decay && schedule->total_steps < schedule->warmup_steps))
        return tn_fail(TN_ERROR_ARGUMENT,
                       "the warm-up has %" PRId64 " steps; it must have from 0 to the %" PRId64
                       " of the whole",
                       schedule->warmup_steps, schedule->total_steps);
    return check_option("the first factor", schedule->first_factor, INFINITY)
               ? TN_ERROR_ARGUMENT
               : check_option("the last factor", schedule->last_factor, INFINITY);
}

tn_status tn_optimizer_set_schedule(tn_optimizer *optimizer, const tn_schedule *schedule)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_set_schedule");
    if (TN_CHECK_RESERVED(tn_schedule, schedule) || (schedule && check_schedule(schedule)))
        return tn_fail_in(TN_ERROR_ARGUMENT, "optimizer_set_schedule");
    optimizer->schedule = schedule ? *schedule : (tn_schedule){0};
    return TN_OK;
}

tn_status tn_optimizer_set_clipping(tn_optimizer *optimizer, tn_clipping clipping, double limit)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_set_clipping");
    if ((unsigned)clipping > TN_CLIP_VALUE)
        return tn_fail(TN_ERROR_ARGUMENT, "optimizer_set_clipping: %d is no kind of clipping",
                       (int)clipping);
    if (clipping && !(limit > 0))
        return tn_fail(TN_ERROR_ARGUMENT,
                       "optimizer_set_clipping: the limit is %g; it must be above 0", limit);
    optimizer->clipping = clipping;
    optimizer->clipping_limit = clipping ? limit : 0;
    return TN_OK;
}

tn_status tn_optimizer_set_loss_scaling(tn_optimizer *optimizer, const tn_loss_scaling *given)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_set_loss_scaling");
    tn_loss_scaling options = given ? *given : (tn_loss_scaling){0};
    options.first_scale = options.first_scale != 0 ? options.first_scale : 65536;
    options.growth = options.growth != 0 ? options.growth : 2;
    options.backoff = options.backoff != 0 ? options.backoff : 0.5;
    options.growth_interval = options.growth_interval ? options.growth_interval : 2000;
    if (TN_CHECK_RESERVED(tn_loss_scaling, given) ||
        check_option("the first scale", options.first_scale, INFINITY) ||
        check_option("the backoff", options.backoff, 1))
        return tn_fail_in(TN_ERROR_ARGUMENT, "optimizer_set_loss_scaling");
    if (!(options.growth >= 1) || options.growth_interval < 1)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "optimizer_set_loss_scaling: the growth, %g, or its interval, %" PRId64
                       ", is below 1",
                       options.growth, options.growth_interval);
    tn_status status = tn_fill(optimizer->numbers[TN_LOSS_SCALE], options.first_scale);
    if (!status) {
        optimizer->scaling = options;
        optimizer->scales_loss = true;
    }
    return status;
}
