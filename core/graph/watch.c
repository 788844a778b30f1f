/* While the checker or the profiler watches, each launch of a graph passes as the call of an op
 * whose lowering is that launch, on whatever device its inputs are on. */
#include "graph/plan.h"

#include "dispatch/runs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct watched {
    tn_parts parts;
    const tn_tape *tape;
    const tn_step *step;
    tn_step_name name;
    tn_op op;
    tn_invocation invocation;
    bool has_run;
    /* The op's inputs, then its outputs, and the one that each use of the step is. What the step
     * updates in place is an input that the op writes. */
    tn_tensor *tensors[TN_MAX_OPERANDS];
    int tensor_count, tensor_of[TN_MAX_OPERANDS];
    tn_tensor *unfused[TN_MAX_OPERANDS]; /* what the members gave for each output */
    tn_part_checker check_part;
    const void *check_context;
} watched;

static bool is_indexed(const tn_step *step, int use)
{
    return (tn_is_kind(step, TN_KERNEL_GATHER) && use == 0) ||
           (tn_is_kind(step, TN_KERNEL_SCATTER) && use == step->input_count);
}

/* An axis that the operand does not move along has size 1. An indexed one has one axis more. */
static tn_tensor *operand_tensor(const tn_tape *tape, const tn_step *step, int number)
{
    const tn_use *use = &step->uses[number];
    tn_layout layout = {.shape.rank = step->rank, .offset = tn_operand_for(tape, use).offset};
    for (int axis = 0; axis < step->rank; axis++) {
        layout.shape.sizes[axis] = use->strides[axis] ? step->shape[axis] : 1;
        layout.strides[axis] = use->strides[axis];
    }
    if (is_indexed(step, number)) {
        layout.strides[layout.shape.rank] = step->index_stride;
        layout.shape.sizes[layout.shape.rank++] = step->index_limit;
    }
    return tn_tensor_over(tape->buffers[tape->buffers[use->buffer].home].storage, &layout,
                          use->dtype);
}

static tn_status infer(const tn_op_call *call, tn_inference *inference)
{
    const watched *w = call->op->def.data;
    for (int i = 0; i < call->input_count; i++)
        if (!call->inputs[i] || call->inputs[i]->dtype != w->tensors[i]->dtype ||
            !tn_shape_equal(&call->inputs[i]->layout.shape, &w->tensors[i]->layout.shape))
            return tn_fail(TN_ERROR_SHAPE,
                           "a step of a graph is compiled for its own shapes alone");
    inference->output_count = w->tensor_count - call->input_count;
    for (int i = 0; i < inference->output_count; i++) {
        inference->outputs[i].dtype = w->tensors[call->input_count + i]->dtype;
        inference->outputs[i].shape = w->tensors[call->input_count + i]->layout.shape;
    }
    return TN_OK;
}

/* On the oracle, or on other data. */
static tn_status launch_again(const watched *w, const tn_op_call *call)
{
    tn_buffer buffers[TN_MAX_OPERANDS];
    tn_use uses[TN_MAX_OPERANDS];
    tn_step again = *w->step;
    for (int i = call->input_count; i < w->tensor_count; i++)
        call->results[i - call->input_count] = tn_empty_on(
            call->device, TN_MEMORY_DEVICE, w->tensors[i]->layout.shape, w->tensors[i]->dtype);
    for (int i = 0; i < tn_use_count(&again); i++) {
        int number = w->tensor_of[i];
        tn_tensor *x = number < call->input_count ? call->inputs[number]
                                                  : call->results[number - call->input_count];
        if (tn_failed(x))
            return tn_status_of(x);
        buffers[i] = (tn_buffer){.home = i, .storage = x->storage};
        uses[i] = (tn_use){i, x->dtype, x->layout.offset, {0}};
        for (int axis = 0; axis < again.rank; axis++)
            uses[i].strides[axis] = again.uses[i].strides[axis] ? x->layout.strides[axis] : 0;
        if (is_indexed(&again, i))
            again.index_stride = x->layout.strides[again.rank];
    }
    again.uses = uses;
    again.device = call->device;
    return tn_run_launch(&(tn_tape){.buffers = buffers}, &again);
}

static tn_tensor *lower(const tn_op_call *call)
{
    watched *w = (watched *)call->op->def.data;
    bool is_own = !w->has_run && call->device == w->step->device;
    for (int i = 0; i < call->input_count; i++)
        is_own &= call->inputs[i] == w->tensors[i];
    w->has_run |= is_own;
    call->results[0] = call->input_count ? call->inputs[0] : NULL;
    for (int i = call->input_count; is_own && i < w->tensor_count; i++)
        call->results[i - call->input_count] = w->tensors[i];
    tn_status status = is_own ? tn_run_launch(w->tape, w->step) : launch_again(w, call);
    return status ? tn_error(status) : call->results[0];
}

static bool can_be_an_op(const tn_step *step)
{
    return step->rank < TN_MAX_RANK && step->input_count < TN_MAX_INPUTS &&
           step->output_count <= TN_MAX_OUTPUTS;
}

/* The input that lies where an output does, or -1. */
static int input_under(const watched *w, const tn_tensor *output)
{
    for (int i = 0; i < w->step->input_count; i++)
        if (w->tensors[i]->storage == output->storage && w->tensors[i]->dtype == output->dtype &&
            w->tensors[i]->layout.offset == output->layout.offset)
            return i;
    return -1;
}

static tn_status pose(watched *w, const tn_tape *tape, const tn_step *step)
{
    bool scatters = tn_is_kind(step, TN_KERNEL_SCATTER);
    *w = (watched){.tape = tape, .step = step, .name = tn_name_step(step)};
    w->op.def = (tn_op_def){.name = w->name.text,
                            .input_count = step->input_count + scatters,
                            .flags = TN_OP_KEEPS_HALVES | TN_OP_CONSTANT | TN_OP_STEP,
                            .writes = (uint32_t)scatters << step->input_count,
                            .infer = infer,
                            .lower = lower,
                            .data = w};
    for (int i = 0; i < tn_use_count(step); i++) {
        tn_tensor *x = operand_tensor(tape, step, i);
        if (tn_failed(x))
            return tn_status_of(x);
        int under =
            i >= step->input_count && tn_is_kind(step, TN_KERNEL_MAP) ? input_under(w, x) : -1;
        w->tensor_of[i] = under < 0 ? w->tensor_count++ : under;
        w->tensors[w->tensor_of[i]] = under < 0 ? x : w->tensors[under];
        w->op.def.writes |= under < 0 ? 0 : 1U << under;
    }
    tn_op_call *call = &w->invocation.call;
    *call = (tn_op_call){&w->op, w->tensors, w->op.def.input_count, .device = step->device,
                         .outputs = w->invocation.outputs};
    tn_status status = tn_infer(call, &w->invocation.inference);
    call->output_count = w->invocation.inference.output_count;
    return status;
}

/* ---- A fused step against its members ---- */

static tn_status check_member(const tn_tape *tape, const tn_step *step, void *context)
{
    const watched *whole = context;
    if (!can_be_an_op(step))
        return tn_run_launch(tape, step);
    watched w;
    tn_status status = pose(&w, tape, step);
    if (status || (status = whole->check_part(&w.invocation, whole->check_context)))
        return tn_fail_in(status, w.name.text);
    tn_release_outputs(&w.invocation, w.invocation.call.output_count);
    return TN_OK;
}

static tn_status run_parts(tn_parts *parts, tn_part_checker check_part, const void *context)
{
    watched *w = (watched *)parts;
    w->check_part = check_part;
    w->check_context = context;
    return tn_run_members(w->tape, w->step, check_member, w, w->unfused);
}

static tn_tensor *output_of(const watched *w, int output)
{
    return w->tensors[w->tensor_of[w->step->input_count + output]];
}

static tn_status compare_output(const watched *w, int output, tn_number *fused, tn_number *unfused)
{
    tn_tensor *x = output_of(w, output);
    bool is_float = tn_is_float(x->dtype);
    tn_status status = tn_read(x, fused, x->count, is_float ? TN_FLOAT64 : TN_INT64);
    if (!status)
        status = tn_read(w->unfused[output], unfused, x->count, is_float ? TN_FLOAT64 : TN_INT64);
    for (int64_t i = 0; !status && i < x->count; i++)
        if (fused[i].uint64 != unfused[i].uint64 &&
            !(is_float && isnan(fused[i].float64) && isnan(unfused[i].float64)))
            status =
                tn_fail(TN_ERROR_CHECK,
                        "on %s the fused kernel gives %.17g, and its members one by one %.17g, "
                        "at element %" PRId64 " of output %d, of shape %s",
                        x->device->name, is_float ? fused[i].float64 : (double)fused[i].int64,
                        is_float ? unfused[i].float64 : (double)unfused[i].int64, i, output,
                        tn_shape_text(x->layout.shape).text);
    return status;
}

static tn_status compare_with_parts(tn_parts *parts)
{
    const watched *w = (const watched *)parts;
    tn_status status = tn_device_sync(w->step->device);
    bool same = true;
    for (int i = 0; !status && same && i < w->step->output_count; i++) {
        tn_layout layout;
        tn_layout_contiguous(&layout, &output_of(w, i)->layout.shape);
        same = tn_has_same_bits(output_of(w, i), tn_view(w->unfused[i], &layout));
    }
    if (status || same)
        return status;
    size_t count = (size_t)tn_step_positions(w->step);
    tn_number *values = malloc(2 * count * sizeof *values);
    status = values ? TN_OK : tn_fail_host_memory(2 * count * sizeof *values);
    tn_this_thread.depth++; /* the casts are nobody's to see */
    for (int i = 0; !status && i < w->step->output_count; i++)
        status = compare_output(w, i, values, values + count);
    tn_this_thread.depth--;
    free(values);
    return status;
}

bool tn_is_watched(const tn_step *step)
{
    if (tn_this_thread.depth || !(step->call || can_be_an_op(step)))
        return false;
    if (tn_interceptors_in_place != 1U << TN_INTERCEPT_CHECK)
        return true;
    return step->call ? !tn_passes_over(step->call->op->def.name, step->device)
                      : !tn_passes_over(tn_name_step(step).text, step->device);
}

tn_status tn_intercept_step(const tn_step *step, tn_invocation *invocation)
{
    const tn_member *last = &step->members[step->member_count - 1];
    tn_scope *scope = tn_scope_open();
    if (last->label)
        tn_set_scope_label(scope, last->label->path);
    bool backward = tn_this_thread.backward;
    tn_this_thread.backward = last->backward;
    tn_status status = tn_proceed(invocation);
    tn_this_thread.backward = backward;
    tn_scope_close(scope);
    return status;
}

tn_status tn_run_watched(const tn_tape *tape, const tn_step *step)
{
    watched w;
    tn_status status = pose(&w, tape, step);
    /* A fused sum may be added up in another order, so the oracle alone judges that. */
    w.parts = (tn_parts){run_parts, compare_with_parts};
    if (step->member_count > 1 && tn_is_kind(step, TN_KERNEL_MAP))
        w.invocation.parts = &w.parts;
    if (!status && !(status = tn_intercept_step(step, &w.invocation)))
        tn_release_outputs(&w.invocation, w.invocation.call.output_count);
    return status;
}
