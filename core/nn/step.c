/* An optimiser's step: the schedule, clipping and the loss scale around the rule's updates. All of
 * it is arithmetic on tensors, so a graph can hold it and a GPU never waits for the host. */
#include "nn/optimizer.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* What a call here turns off, for its own arithmetic. */
typedef struct modes {
    tn_scope *scope;
    bool recording, strict;
} modes;

static modes enter(void)
{
    return (modes){tn_scope_open(), tn_set_grad_mode(false), tn_set_strict_shapes(false)};
}

static void restore(modes outer)
{
    tn_set_strict_shapes(outer.strict);
    tn_set_grad_mode(outer.recording);
}

/* NULL gives NULL. */
static tn_tensor *on_device(tn_tensor *x, tn_device *device)
{
    return x && x->device != device ? tn_to(x, device) : x;
}

/* ---- The schedule ---- */

/* from + (to - from) * fraction. */
static tn_tensor *between(double from, double to, tn_tensor *fraction)
{
    return tn_add(tn_multiply(fraction, tn_scalar(to - from)), tn_scalar(from));
}

/* How far `steps` has come from `start` to `end`, between 0 and 1. */
static tn_tensor *progress(tn_tensor *steps, int64_t start, int64_t end)
{
    tn_tensor *done = tn_subtract(steps, tn_scalar((double)start));
    return tn_clip(tn_divide(done, tn_scalar(end > start ? (double)(end - start) : 1)),
                   tn_scalar(0), tn_scalar(1));
}

/* NULL for 1. */
static tn_tensor *schedule_factor(const tn_optimizer *optimizer)
{
    const tn_schedule *schedule = &optimizer->schedule;
    tn_tensor *steps = optimizer->numbers[TN_STEPS], *factor = NULL;
    if (schedule->decay) {
        tn_tensor *fallen = progress(steps, schedule->warmup_steps, schedule->total_steps);
        if (schedule->decay == TN_DECAY_COSINE)
            fallen = between(0.5, 0, tn_cos(tn_multiply(fallen, tn_scalar(M_PI))));
        factor = between(1, schedule->last_factor, fallen);
    }
    if (!schedule->warmup_steps)
        return factor;
    tn_tensor *risen =
        between(schedule->first_factor, 1, progress(steps, 0, schedule->warmup_steps));
    return factor ? tn_multiply(risen, factor) : risen;
}

/* ---- Clipping and the loss scale ---- */

static tn_tensor *total_norm(const tn_optimizer *optimizer, tn_tensor *const *grads)
{
    tn_tensor *total = tn_zeros_like(optimizer->numbers[TN_STEPS]);
    for (int i = 0; i < optimizer->slot_count; i++) {
        if (!grads[i])
            continue;
        tn_scope *scope = tn_scope_open();
        tn_tensor *squares = tn_square(tn_convert(grads[i], tn_compute_dtype(grads[i]->dtype)));
        tn_tensor *sum = on_device(tn_sum(squares, TN_ALL_AXES, false), optimizer->device);
        total = tn_scope_return(scope, tn_add(total, sum));
    }
    return tn_sqrt(total);
}

static tn_status adjust_scale(const tn_optimizer *optimizer, tn_tensor *finite)
{
    const tn_loss_scaling *options = &optimizer->scaling;
    tn_tensor *scale = optimizer->numbers[TN_LOSS_SCALE], *zero = tn_scalar(0);
    tn_tensor *good_steps = optimizer->numbers[TN_STEPS_AT_SCALE];
    tn_tensor *count = tn_where(finite, tn_add(good_steps, tn_scalar(1)), zero);
    tn_tensor *grows = tn_greater_equal(count, tn_scalar((double)options->growth_interval));
    tn_tensor *grown = tn_multiply(scale, tn_scalar(options->growth));
    tn_tensor *kept =
        tn_where(tn_logical_and(grows, tn_less_equal(grown, tn_scalar(FLT_MAX))), grown, scale);
    tn_status status = tn_assign(good_steps, tn_where(grows, zero, count));
    tn_tensor *shrunk = tn_multiply(scale, tn_scalar(options->backoff));
    return status ? status : tn_assign(scale, tn_where(finite, kept, shrunk));
}

static void clip_values(const tn_optimizer *optimizer, tn_tensor **grads)
{
    tn_tensor *limit =
        tn_multiply(optimizer->numbers[TN_LOSS_SCALE], tn_scalar(optimizer->clipping_limit));
    for (int i = 0; i < optimizer->slot_count; i++) {
        if (!grads[i])
            continue;
        tn_tensor *high =
            tn_astype(on_device(limit, grads[i]->device), tn_compute_dtype(grads[i]->dtype));
        grads[i] = tn_clip(grads[i], tn_negative(high), high);
    }
}

/* What the gradients are to be multiplied by, which is NaN if the step is to be skipped. It also
 * notes the norm, and moves the loss scale on. */
static tn_tensor *gradient_factor(const tn_optimizer *optimizer, tn_tensor *scaled_norm)
{
    tn_tensor *const *numbers = optimizer->numbers;
    tn_tensor *factor = tn_reciprocal(numbers[TN_LOSS_SCALE]);
    tn_tensor *norm = tn_multiply(scaled_norm, factor), *finite = tn_isfinite(norm);
    if (optimizer->clipping == TN_CLIP_NORM) {
        tn_tensor *ratio =
            tn_divide(tn_scalar(optimizer->clipping_limit), tn_add(norm, tn_scalar(1e-6)));
        factor = tn_multiply(factor, tn_minimum(ratio, tn_scalar(1)));
    }
    tn_status status = tn_assign(numbers[TN_GRADIENT_NORM], norm);
    if (!status)
        status = tn_assign(numbers[TN_SKIPPED_STEPS],
                           tn_add(numbers[TN_SKIPPED_STEPS], tn_logical_not(finite)));
    if (!status && optimizer->scales_loss)
        status = adjust_scale(optimizer, finite);
    return status ? tn_error(status) : tn_where(finite, factor, tn_scalar(NAN));
}

/* ---- The step ---- */

/* `all` has what these neighbours have in common. Each has a gradient. */
static tn_status update_neighbours(tn_update all, const tn_slot *slots, tn_tensor *const *grads,
                                   int count)
{
    tn_tensor *states[TN_MAX_RULE_STATES];
    for (int k = 0; k < TN_MAX_RULE_STATES; k++)
        states[k] =
            slots->shared[k]
                ? tn_slice(slots->shared[k], TN_CUTS(TN_RANGE(slots->place, slots->place + count)))
                : slots->state[k];
    all.state = states;
    tn_status status = all.rule->advance ? all.rule->advance(&all) : TN_OK;
    for (int i = 0; !status && i < count; i++) {
        tn_update own = all;
        own.parameter = slots[i].parameter;
        own.grad = grads[i];
        own.state = slots[i].state;
        for (int k = 0; all.coefficients[k]; k++)
            own.coefficients[k] = tn_slice(all.coefficients[k], TN_CUTS(TN_AT(i)));
        status = all.rule->update(&own);
    }
    return status;
}

static tn_status update_groups(const tn_optimizer *optimizer, tn_tensor *const *grads,
                               tn_tensor *factor)
{
    const tn_slot *slots = optimizer->slots;
    tn_tensor *scheduled = schedule_factor(optimizer);
    tn_status status = TN_OK;
    for (int group = 0, i = 0; !status && group < optimizer->group_count; group++) {
        const tn_group *own = &optimizer->groups[group];
        tn_tensor *rate = scheduled ? tn_multiply(own->rate, scheduled) : own->rate;
        while (!status && i < own->end) {
            int first = i++;
            if (!grads[first])
                continue;
            while (i < own->end && slots[i].place && grads[i])
                i++;
            tn_device *device = slots[first].parameter->device;
            tn_update all = {&optimizer->rule, .rate = on_device(rate, device),
                             .factor = on_device(factor, device),
                             .weight_decay = own->weight_decay};
            status = update_neighbours(all, slots + first, grads + first, i - first);
        }
    }
    return status;
}

static tn_status take_step(const tn_optimizer *optimizer, tn_tensor **grads)
{
    for (int i = 0; i < optimizer->slot_count; i++) {
        tn_tensor *parameter = optimizer->slots[i].parameter;
        grads[i] = tn_has_grad(parameter) ? tn_grad_of(parameter) : NULL;
    }
    tn_status status = optimizer->bucket_bytes ? tn_average_gradients(optimizer, grads) : TN_OK;
    if (status)
        return status;
    bool measures = optimizer->scales_loss || optimizer->clipping == TN_CLIP_NORM;
    tn_tensor *norm = measures ? total_norm(optimizer, grads) : NULL;
    if (optimizer->clipping == TN_CLIP_VALUE)
        clip_values(optimizer, grads);
    status = update_groups(optimizer, grads, norm ? gradient_factor(optimizer, norm) : NULL);
    tn_tensor *steps = optimizer->numbers[TN_STEPS];
    if (status || (status = tn_assign(steps, tn_add(steps, tn_scalar(1)))))
        tn_error_append("; the step may have updated some of its parameters");
    return status;
}

tn_status tn_optimizer_step(tn_optimizer *optimizer)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_step");
    tn_tensor **grads = calloc((size_t)optimizer->slot_count, sizeof(tn_tensor *));
    if (!grads)
        return tn_fail_host_memory((size_t)optimizer->slot_count * sizeof(tn_tensor *));
    modes outer = enter();
    tn_scope_label(outer.scope, "optimizer");
    tn_status status = take_step(optimizer, grads);
    restore(outer);
    tn_scope_close(outer.scope);
    free(grads);
    return status;
}

tn_status tn_optimizer_backward(tn_optimizer *optimizer, tn_tensor *loss, int64_t parts)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_backward");
    if (parts < 1)
        return tn_fail(TN_ERROR_ARGUMENT, "optimizer_backward: a batch has at least 1 part");
    if (tn_failed(loss) || (parts == 1 && !optimizer->scales_loss))
        return tn_backward(loss);
    /* A half type cannot hold the scale. */
    tn_dtype dtype = tn_compute_dtype(loss->dtype);
    bool strict = tn_set_strict_shapes(false);
    tn_scope *scope = tn_scope_open();
    tn_tensor *weight = tn_divide(optimizer->numbers[TN_LOSS_SCALE], tn_scalar((double)parts));
    tn_status status =
        tn_backward(tn_multiply(loss, tn_astype(on_device(weight, loss->device), dtype)));
    tn_scope_close(scope);
    tn_set_strict_shapes(strict);
    return status;
}

tn_status tn_optimizer_zero_grad(tn_optimizer *optimizer)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_zero_grad");
    for (int i = 0; i < optimizer->slot_count; i++)
        tn_zero_grad(optimizer->slots[i].parameter);
    return TN_OK;
}

tn_tensor *tn_optimizer_get(tn_optimizer *optimizer, tn_optimizer_figure figure)
{
    static const int numbers[] = {[TN_OPTIMIZER_STEPS] = TN_STEPS,
                                  [TN_OPTIMIZER_SKIPPED_STEPS] = TN_SKIPPED_STEPS,
                                  [TN_OPTIMIZER_GRADIENT_NORM] = TN_GRADIENT_NORM,
                                  [TN_OPTIMIZER_LOSS_SCALE] = TN_LOSS_SCALE};
    if (!optimizer)
        return tn_error(tn_fail_no_optimizer("optimizer_get"));
    if ((unsigned)figure > TN_OPTIMIZER_LOSS_SCALE)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT, "optimizer_get: %d is no figure", (int)figure));
    if (figure != TN_OPTIMIZER_RATE)
        return tn_copy(optimizer->numbers[numbers[figure]]);
    modes outer = enter();
    tn_tensor *factor = schedule_factor(optimizer);
    tn_tensor *rate = tn_multiply(optimizer->groups[0].rate, factor ? factor : tn_scalar(1));
    restore(outer);
    return tn_scope_return(outer.scope, rate);
}
