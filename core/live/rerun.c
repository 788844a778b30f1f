/* Runs a program's call again, with its shapes and layouts but on values for which the bounds are
 * narrow. The bound for a program's own data must allow for terms that all round one way, and in a
 * long sum that hides TF32 or a lost term. */
#include "live/live.h"

#include "dispatch/sampler.h"

#include <stdlib.h>

enum { LARGEST_INTEGER = 3 };

static double draw(tn_sampler *sampler, tn_rerun_data data)
{
    double size = data == TN_RERUN_EXACT ? (double)tn_sample_integer(sampler, 1, LARGEST_INTEGER)
                                         : 0.0625 + 4 * tn_sample_fraction(sampler);
    return tn_sample_bits(sampler) & 1 ? size : -size;
}

/* The values are made on `against`, and reach the device by a plain copy. */
static tn_tensor *redrawn(const tn_tensor *x, tn_rerun_data data, tn_device *against,
                          tn_sampler *sampler)
{
    int64_t first, count;
    tn_layout layout = x->layout;
    tn_layout_span(&layout, &first, &count);
    int64_t start = first % (int64_t)(TN_KEPT_ALIGNMENT / tn_dtype_size(x->dtype));
    layout.offset += start - first;
    count += start;
    double *values = malloc((size_t)count * sizeof *values);
    if (!values)
        return tn_error(tn_fail_host_memory((size_t)count * sizeof *values));
    for (int64_t i = 0; i < count; i++)
        values[i] = draw(sampler, data);
    tn_scope *scope = tn_scope_open();
    tn_this_thread.device = against;
    tn_tensor *flat = tn_astype(tn_from_data(values, TN_SHAPE(count), TN_FLOAT64), x->dtype);
    free(values);
    return tn_scope_return(scope, tn_view(tn_transfer(flat, x->device, tn_memory_of(x)), &layout));
}

static bool is_redrawn(const tn_tensor *x)
{
    return tn_has_values(x) && tn_is_float(x->dtype);
}

/* Whole numbers, such as indices, stay the program's. */
static tn_status draw_inputs(const tn_op_call *call, tn_rerun_data data, tn_device *against,
                             tn_tensor **inputs)
{
    tn_sampler sampler = {.state = data};
    for (int i = 0; i < call->input_count; i++) {
        tn_tensor *x = inputs[i] = call->inputs[i];
        if (is_redrawn(x))
            inputs[i] = redrawn(x, data, against, &sampler);
        else if (tn_is_written(call, i))
            inputs[i] = tn_transfer(x, x->device, tn_memory_of(x));
        if (x && tn_failed(inputs[i]))
            return tn_status_of(inputs[i]);
    }
    return TN_OK;
}

static tn_sum_rule rule_for(const tn_op_call *call, tn_rerun_data data)
{
    const tn_op_def *def = &call->op->def;
    /* A fused product sums its own operands, and all else comes after. */
    bool product = tn_op_matches(def->name, "matmul,linear");
    if (!product && !(def->flags & TN_OP_EXACT_SUMS))
        return TN_SUMS_ANY_DATA;
    /* Where elements repeat, the terms are alike: they neither cancel nor round both ways. */
    int64_t most_repeating = 0;
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (is_redrawn(x) && tn_may_overlap_itself(&x->layout) && x->count > most_repeating)
            most_repeating = x->count;
    }
    if (data == TN_RERUN_TIGHT)
        return most_repeating ? TN_SUMS_ANY_DATA : TN_SUMS_ZERO_MEAN;
    return most_repeating < (1 << 24) / (LARGEST_INTEGER * LARGEST_INTEGER) ? TN_SUMS_EXACT
                                                                            : TN_SUMS_ANY_DATA;
}

static bool is_worth_it(const tn_op_call *call, tn_rerun_data data)
{
    bool has_floats = false;
    for (int i = 0; i < call->input_count; i++)
        has_floats |= is_redrawn(call->inputs[i]);
    return has_floats && !(call->op->def.flags & (TN_OP_VIEW | TN_OP_EXTERNAL)) &&
           (data == TN_RERUN_TIGHT || rule_for(call, data) == TN_SUMS_EXACT);
}

static tn_status run_again(const tn_invocation *invocation, tn_rerun_data data, tn_terms *terms,
                           tn_finding *finding)
{
    tn_tensor *inputs[TN_MAX_INPUTS] = {0};
    tn_invocation again;
    tn_repeat_invocation(&again, invocation, inputs);
    terms->sums = rule_for(&invocation->call, data);
    terms->keep_outputs = false;
    tn_status status = draw_inputs(&invocation->call, data, terms->against, inputs);
    if (!status && again.call.op->def.infer) /* a size may follow the values */
        status = tn_infer(&again.call, &again.inference);
    if (!status)
        status = tn_verify_on_terms(&again, terms, finding);
    if (!status)
        tn_release_outputs(&again, again.call.output_count);
    return status;
}

tn_status tn_rerun(const tn_invocation *invocation, tn_rerun_data data, tn_terms terms,
                   tn_finding *finding)
{
    *finding = (tn_finding){0};
    if (!is_worth_it(&invocation->call, data))
        return TN_OK;
    char message[TN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", tn_last_error());
    tn_aside aside = tn_enter_checker(invocation->call.device);
    tn_status status = run_again(invocation, data, &terms, finding);
    tn_leave_checker(&aside);
    if (status == TN_ERROR_CHECK)
        return tn_fail(status, "run again on %s, %s",
                       data == TN_RERUN_EXACT ? "small integers" : "values around zero",
                       tn_last_error());
    /* The op may refuse such values. A bad index of the program's comes up in its own call. */
    if (status) {
        tn_log_message(TN_LOG_INFO, "%s was not run again: %s", invocation->call.op->def.name,
                       tn_last_error());
        finding->counts = false;
    }
    return tn_fail(TN_OK, "%s", message);
}
