/* The one call path: validate, infer, execute, record. */
#include "dispatch/node.h"
#include "dispatch/tracer.h"

#include <tenon/ops.h>

#include <inttypes.h>
#include <string.h>

_Thread_local tn_thread tn_this_thread;
tn_tensor *(*tn_sparse_handler)(const tn_op_call *call);

bool tn_set_strict_shapes(bool strict)
{
    bool earlier = tn_this_thread.strict;
    tn_this_thread.strict = strict;
    return earlier;
}

tn_status tn_attribute_set_text(tn_attribute *attribute, const char *text)
{
    if (!attribute || !text)
        return tn_fail(TN_ERROR_ARGUMENT, "the text or its attribute is NULL");
    size_t length = strlen(text);
    if (length >= TN_TEXT_BYTES)
        return tn_fail(TN_ERROR_ARGUMENT, "\"%.40s...\" is longer than %d bytes", text,
                       TN_TEXT_BYTES - 1);
    memcpy(attribute->text, text, length + 1);
    return TN_OK;
}

static tn_status check_attribute(const tn_attribute_def *def, const tn_attribute *value)
{
    int choices = 0;
    while (def->choices && def->choices[choices])
        choices++;
    if (def->type == TN_ATTRIBUTE_LIST && tn_check_rank(value->list.rank))
        return tn_fail_in(TN_ERROR_SHAPE, def->name);
    if (def->type == TN_ATTRIBUTE_TEXT && !memchr(value->text, 0, TN_TEXT_BYTES))
        return tn_fail(TN_ERROR_ARGUMENT, "the text of %s has no end; use tn_attribute_set_text",
                       def->name);
    if ((def->type == TN_ATTRIBUTE_DTYPE && (uint64_t)value->integer >= TN_DTYPE_END) ||
        (def->type == TN_ATTRIBUTE_CHOICE && (uint64_t)value->integer >= (uint64_t)choices))
        return tn_fail(def->type == TN_ATTRIBUTE_DTYPE ? TN_ERROR_DTYPE : TN_ERROR_ARGUMENT,
                       "%" PRId64 " is not a valid %s", value->integer, def->name);
    return TN_OK;
}

/* Finds the call's device, and whether its results are mapped. */
static tn_status place(tn_invocation *invocation, const tn_thread *thread)
{
    tn_op_call *call = &invocation->call;
    const tn_op_def *def = &call->op->def;
    bool some_mapped = false, some_unmapped = false;
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (!x && i < def->input_count - def->optional_inputs)
            return tn_fail(TN_ERROR_ARGUMENT, "input %d is NULL", i);
        if (!x || !x->device)
            continue;
        if (call->device && x->device != call->device)
            return tn_fail(TN_ERROR_DEVICE,
                           "the inputs are on different devices, %s and %s; move one with tn_to",
                           call->device->name, x->device->name);
        call->device = x->device;
        some_mapped |= tn_memory_of(x) == TN_MEMORY_MAPPED;
        some_unmapped |= tn_memory_of(x) != TN_MEMORY_MAPPED && x->form == TN_FORM_STORED;
    }
    invocation->memory = thread->depth                   ? thread->memory
                         : some_mapped && !some_unmapped ? TN_MEMORY_MAPPED
                                                         : TN_MEMORY_DEVICE;
    for (int i = 0; i < def->attribute_count; i++) {
        tn_status status = check_attribute(&def->attributes[i], &call->attributes[i]);
        if (status)
            return status;
        if (def->attributes[i].type == TN_ATTRIBUTE_DEVICE)
            call->device = call->attributes[i].device;
    }
    return call->device ? TN_OK : tn_default_device(&call->device);
}

static tn_status check_strict(const tn_op_call *call)
{
    const tn_tensor *first = NULL;
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (!x || x->form == TN_FORM_SCALAR)
            continue;
        if (first && !tn_shape_equal(&first->layout.shape, &x->layout.shape))
            return tn_fail(TN_ERROR_SHAPE, "shapes %s and %s differ, and strict mode is on",
                           tn_shape_text(first->layout.shape).text,
                           tn_shape_text(x->layout.shape).text);
        first = x;
    }
    return TN_OK;
}

static tn_status check_write(const tn_invocation *invocation, const tn_tensor *x,
                             const tn_thread *thread)
{
    const tn_op_call *call = &invocation->call;
    if (x->form == TN_FORM_SPARSE)
        return tn_refuse_sparse("the destination");
    if (x->form == TN_FORM_SYMBOL && !thread->tracer)
        return tn_refuse_symbol();
    if (x->form != TN_FORM_STORED && x->form != TN_FORM_SYMBOL)
        return tn_fail(TN_ERROR_ARGUMENT, "the destination is a scalar, which has no memory");
    if (x->storage && x->storage->read_only)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "the destination is read-only memory; write to a tn_copy");
    if (!x->contiguous && tn_may_overlap_itself(&x->layout))
        return tn_fail(TN_ERROR_ARGUMENT,
                       "the destination, of shape %s and strides %s, overlaps itself",
                       tn_shape_text(x->layout.shape).text, tn_shape_text(tn_strides_of(x)).text);
    /* What an op writes beside its results, a generator say, is state and not their values. */
    bool is_state = x != invocation->destination && invocation->inference.output_count &&
                    !(call->op->def.flags & TN_OP_ELEMENTWISE);
    bool loses_source = !is_state && tn_any_needs_grad(call);
    if (!thread->no_grad && (loses_source || x->history || tn_base_needs_grad(x)))
        return tn_fail(TN_ERROR_AUTOGRAD,
                       "a write in place cannot carry a gradient, and its source, its destination "
                       "or that one's base needs one; use the twin that gives a new tensor "
                       "(tn_slice_update, tn_move, tn_add), or turn grad mode off");
    for (int i = 0; call->op->def.flags & TN_OP_ELEMENTWISE && i < call->input_count; i++)
        if (call->inputs[i] &&
            tn_check_broadcasts_to(&call->inputs[i]->layout.shape, &x->layout.shape))
            return TN_ERROR_SHAPE;
    return TN_OK;
}

static tn_status check_writes(const tn_invocation *invocation, const tn_thread *thread)
{
    const tn_op_call *call = &invocation->call;
    uint32_t writes = call->op->def.writes;
    for (int i = 0; writes >> i; i++) {
        if (!(writes >> i & 1) || !call->inputs[i])
            continue;
        tn_status status = check_write(invocation, call->inputs[i], thread);
        if (status)
            return status;
        for (int k = 0; k < i; k++)
            if (writes >> k & 1 && call->inputs[k] &&
                tn_may_overlap(call->inputs[k], call->inputs[i]))
                return tn_fail(TN_ERROR_ARGUMENT,
                               "inputs %d and %d are both written, and their memory overlaps; "
                               "give each its own",
                               k, i);
    }
    return TN_OK;
}

static tn_status check_destination(const tn_invocation *invocation, const tn_thread *thread)
{
    const tn_inference *inference = &invocation->inference;
    const tn_tensor *x = invocation->destination;
    tn_dtype dtype = inference->outputs[0].dtype;
    int results = inference->output_count - invocation->call.op->def.hidden_outputs;
    if (results != 1)
        return tn_fail(TN_ERROR_ARGUMENT, "it has %d results, and a destination takes one",
                       results);
    if (!tn_shape_equal(&inference->outputs[0].shape, &x->layout.shape))
        return tn_fail(TN_ERROR_SHAPE, "the result has shape %s, and the destination %s",
                       tn_shape_text(inference->outputs[0].shape).text,
                       tn_shape_text(x->layout.shape).text);
    if ((tn_is_float(dtype) && !tn_is_float(x->dtype)) || (dtype != TN_BOOL && x->dtype == TN_BOOL))
        return tn_fail(TN_ERROR_DTYPE, "the result is %s, which a destination of %s cannot hold",
                       tn_dtype_name(dtype), tn_dtype_name(x->dtype));
    if (x->device && x->device != invocation->call.device)
        return tn_fail(TN_ERROR_DEVICE, "the result is on %s, and the destination on %s",
                       invocation->call.device->name, x->device->name);
    return check_write(invocation, x, thread);
}

tn_status tn_validate(tn_invocation *invocation)
{
    const tn_thread *thread = &tn_this_thread;
    tn_op_call *call = &invocation->call;
    const tn_op_def *def = &call->op->def;
    tn_status status = place(invocation, thread);
    if (!status && thread->strict && !thread->depth && def->flags & TN_OP_ELEMENTWISE)
        status = check_strict(call);
    if (!status)
        status = tn_infer(call, &invocation->inference);
    if (!status)
        status = check_writes(invocation, thread);
    if (!status && invocation->destination)
        status = check_destination(invocation, thread);
    return status;
}

static tn_status run(tn_invocation *invocation)
{
    const tn_thread *thread = &tn_this_thread;
    tn_op_call *call = &invocation->call;
    const tn_op_def *def = &call->op->def;
    tn_status status = tn_validate(invocation);
    if (status)
        return status;
    invocation->planned = NULL;
    invocation->parts = NULL;
    call->outputs = invocation->outputs;
    call->output_count = invocation->inference.output_count;
    bool records = !thread->no_grad && !(def->flags & TN_OP_CONSTANT) && tn_any_needs_grad(call);
    invocation->inlined = records && def->flags & TN_OP_INLINE && !(def->flags & TN_OP_ELEMENTWISE);

    bool intercept = !thread->depth && tn_is_intercepted() && !call->device->defer;
    invocation->next_interceptor = 0;
    if (invocation->destination &&
        (intercept || def->hidden_outputs ||
         invocation->destination->dtype != invocation->inference.outputs[0].dtype))
        invocation->destination = NULL;
    status = intercept ? tn_proceed(invocation) : tn_execute(invocation);
    for (int i = 0; def->writes >> i; i++)
        if (def->writes >> i & 1 && call->inputs[i] && call->inputs[i]->storage)
            atomic_fetch_add(&call->inputs[i]->storage->version, 1);
    if (status || !records || invocation->inlined)
        return status;
    status = tn_record(call);
    if (status)
        tn_release_outputs(invocation, call->output_count);
    return status;
}

static tn_status run_sparse(tn_invocation *invocation)
{
    tn_thread *thread = &tn_this_thread;
    tn_op_call *call = &invocation->call;
    tn_status status = place(invocation, thread);
    if (!status && thread->strict && !thread->depth && call->op->def.flags & TN_OP_ELEMENTWISE)
        status = check_strict(call);
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    tn_tensor *result = tn_sparse_handler(call);
    invocation->inference.output_count = 1;
    invocation->inference.outputs[0].dtype = result->dtype;
    invocation->inference.outputs[0].shape = result->layout.shape;
    status = tn_status_of(result);
    if (!status && invocation->destination)
        status = check_destination(invocation, thread);
    if (!status) {
        invocation->outputs[0] = tn_retain(result);
        call->output_count = 1;
    }
    tn_scope_close(scope);
    return status;
}

/* A call in a trace, or with an error, a sparse tensor or a symbol among its inputs. */
__attribute__((cold)) static tn_status divert(tn_invocation *invocation)
{
    const tn_op_call *call = &invocation->call;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] && call->inputs[i]->form == TN_FORM_ERROR)
            return tn_status_of(call->inputs[i]);
    bool has_symbol = false;
    for (int i = 0; i < call->input_count; i++)
        has_symbol |= call->inputs[i] && call->inputs[i]->form == TN_FORM_SYMBOL;
    tn_status status = tn_this_thread.tracer ? tn_this_thread.tracer->call(invocation)
                       : has_symbol          ? tn_refuse_symbol()
                                             : run_sparse(invocation);
    return status ? tn_fail_in(status, call->op->def.name) : TN_OK;
}

tn_status tn_invoke(const tn_op *op, tn_tensor *const *inputs, const tn_attribute *attributes,
                    tn_tensor *destination, tn_invocation *invocation)
{
    invocation->destination = destination;
    invocation->call = (tn_op_call){
        .op = op, .inputs = inputs, .input_count = op->def.input_count, .attributes = attributes};
    for (int i = 0; i < op->def.input_count; i++)
        if (inputs[i] && inputs[i]->form >= TN_FORM_SYMBOL)
            return divert(invocation);
    if (tn_this_thread.tracer)
        return divert(invocation);
    tn_status status = run(invocation);
    for (int i = 0; !status && i < op->def.hidden_outputs; i++)
        tn_release(invocation->outputs[--invocation->call.output_count]);
    return status ? tn_fail_in(status, op->def.name) : TN_OK;
}

tn_tensor *tn_apply(const tn_op *op, tn_tensor *const *inputs, const tn_attribute *attributes)
{
    tn_invocation invocation;
    invocation.call.output_count = 0;
    tn_status status = tn_invoke(op, inputs, attributes, NULL, &invocation);
    if (status)
        return tn_error(status);
    for (int i = 1; i < invocation.call.output_count; i++)
        tn_release(invocation.outputs[i]);
    return tn_adopt(invocation.call.output_count ? invocation.outputs[0] : tn_retain(inputs[0]));
}
