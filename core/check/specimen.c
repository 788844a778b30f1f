/* A call with its inputs in host memory. */
#include "autograd/autograd.h"
#include "check/proof.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tn_status tn_host_device(tn_device **device)
{
    return tn_device_find("ref", device);
}

tn_aside tn_enter_checker(tn_device *device)
{
    tn_aside aside = {tn_this_thread, tn_scope_open()};
    tn_this_thread = (tn_thread){.depth = 1, .no_grad = true, .device = device};
    return aside;
}

void tn_leave_checker(const tn_aside *aside)
{
    tn_scope_close(aside->scope);
    tn_this_thread = aside->outer;
}

tn_status tn_held_allocate(tn_held *held)
{
    int64_t first = 0;
    held->length = 0;
    if (tn_shape_count(&held->layout.shape))
        tn_layout_span(&held->layout, &first, &held->length);
    held->length += first;
    held->bytes = calloc((size_t)held->length + 1, tn_dtype_size(held->dtype));
    return held->bytes ? TN_OK
                       : tn_fail_host_memory((size_t)held->length * tn_dtype_size(held->dtype));
}

tn_status tn_held_of(const tn_tensor *x, tn_held *held)
{
    *held = (tn_held){TN_HELD_TENSOR, x->dtype, tn_memory_of(x), .layout = x->layout};
    if (x->form == TN_FORM_SCALAR) {
        *held = (tn_held){TN_HELD_SCALAR, x->dtype, .scalar = x->scalar};
        return TN_OK;
    }
    /* Where only the shape is read, one zero stands for all the elements. */
    if (x->form != TN_FORM_STORED || x->count == 0) {
        held->layout = (tn_layout){.shape = x->layout.shape};
        return tn_held_allocate(held);
    }
    int64_t first, length;
    size_t size = tn_dtype_size(x->dtype);
    tn_layout_span(&x->layout, &first, &length);
    int64_t start = first % (int64_t)(TN_KEPT_ALIGNMENT / size);
    held->layout.offset += start - first;
    tn_status status = tn_held_allocate(held);
    return status ? status : tn_download(x, first, length, held->bytes + (size_t)start * size);
}

tn_tensor *tn_held_on(const tn_held *held, tn_device *device)
{
    if (held->kind == TN_HELD_ABSENT)
        return NULL;
    if (held->kind == TN_HELD_SCALAR)
        return tn_is_float(held->dtype) ? tn_scalar(held->scalar.float64)
                                        : tn_scalar_int(held->scalar.int64);
    if (tn_shape_count(&held->layout.shape) == 0)
        return tn_empty_on(device, held->memory, held->layout.shape, held->dtype);
    tn_tensor *all = tn_empty_on(device, held->memory, TN_SHAPE(held->length), held->dtype);
    tn_status status =
        tn_failed(all) ? tn_status_of(all) : tn_upload(all, 0, held->length, held->bytes);
    return status ? tn_error(status) : tn_view(all, &held->layout);
}

void tn_specimen_free(tn_specimen *specimen)
{
    for (int i = 0; specimen && i < TN_MAX_INPUTS; i++)
        free(specimen->inputs[i].bytes);
    free(specimen);
}

static tn_specimen *complete_or_null(tn_specimen *specimen, tn_status status)
{
    if (!specimen)
        tn_fail_host_memory(sizeof *specimen);
    if (status)
        tn_specimen_free(specimen);
    return status ? NULL : specimen;
}

tn_specimen *tn_specimen_of(const tn_op_call *call, tn_device *against, tn_sum_rule sums)
{
    tn_specimen *specimen = calloc(1, sizeof *specimen);
    if (!specimen)
        return complete_or_null(NULL, TN_OK);
    specimen->op = call->op;
    specimen->sums = sums;
    snprintf(specimen->device, sizeof specimen->device, "%s", call->device->name);
    snprintf(specimen->against, sizeof specimen->against, "%s", against->name);
    for (int i = 0; i < call->op->def.attribute_count; i++)
        if (call->op->def.attributes[i].type != TN_ATTRIBUTE_DEVICE)
            specimen->attributes[i] = call->attributes[i];
    tn_status status = TN_OK;
    for (int i = 0; !status && i < call->input_count; i++)
        if (call->inputs[i])
            status = tn_held_of(call->inputs[i], &specimen->inputs[i]);
    return complete_or_null(specimen, status);
}

tn_specimen *tn_specimen_copy(const tn_specimen *specimen)
{
    tn_specimen *copy = malloc(sizeof *copy);
    tn_status status = TN_OK;
    if (copy)
        *copy = *specimen;
    for (int i = 0; copy && i < TN_MAX_INPUTS; i++) {
        const tn_held *held = &specimen->inputs[i];
        size_t bytes = (size_t)held->length * tn_dtype_size(held->dtype);
        if (held->bytes && (copy->inputs[i].bytes = malloc(bytes + 1)))
            memcpy(copy->inputs[i].bytes, held->bytes, bytes);
        else if (held->bytes)
            status = tn_fail_host_memory(bytes);
    }
    return complete_or_null(copy, status);
}

/* ---- Is it a valid call? ---- */

static tn_status check_present(const tn_op_call *call)
{
    for (int i = 0; i < call->op->def.input_count - call->op->def.optional_inputs; i++)
        if (!call->inputs[i])
            return tn_fail(TN_ERROR_ARGUMENT, "input %d is missing", i);
    return TN_OK;
}

/* After its own inputs come the outputs of the forward call, and then their gradients. */
static tn_status check_backward(const tn_op_call *call, const tn_fused_parts *parts)
{
    tn_op_call forward = *call;
    forward.op = parts->forward;
    forward.input_count = parts->forward->def.input_count;
    tn_inference inference;
    tn_status status = check_present(&forward);
    if (status || (status = tn_infer(&forward, &inference)))
        return status;
    if (inference.output_count != parts->output_count)
        return tn_fail(TN_ERROR_ARGUMENT, "the forward op has %d outputs", inference.output_count);
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        int output = i < forward.input_count ? -1 : (i - forward.input_count) % parts->output_count;
        if (output < 0 && !(parts->wanted >> i & 1))
            continue;
        if (!x || x->form == TN_FORM_SCALAR ||
            (output < 0 ? !tn_is_float(x->dtype)
                        : !tn_shape_equal(&x->layout.shape, &inference.outputs[output].shape)))
            return tn_fail(TN_ERROR_SHAPE, "input %d does not fit the forward call", i);
    }
    return TN_OK;
}

tn_status tn_infer_warily(const tn_op_call *call, tn_inference *inference, int64_t *elements)
{
    tn_fused_parts parts;
    tn_status status =
        tn_fused_vjp_parts(call->op, &parts) ? check_backward(call, &parts) : check_present(call);
    if (status || (status = tn_infer(call, inference)))
        return status;
    *elements = 0;
    bool broadcasts = call->op->def.flags & TN_OP_ELEMENTWISE && inference->output_count;
    for (int i = 0; i < call->input_count + inference->output_count; i++) {
        if (i < call->input_count && !call->inputs[i])
            continue;
        const tn_shape *shape = i < call->input_count
                                    ? &call->inputs[i]->layout.shape
                                    : &inference->outputs[i - call->input_count].shape;
        if (broadcasts && tn_check_broadcasts_to(shape, &inference->outputs[0].shape))
            return TN_ERROR_SHAPE;
        *elements = tn_shape_count(shape) > *elements ? tn_shape_count(shape) : *elements;
    }
    if (*elements > TN_SPECIMEN_LIMIT)
        return tn_fail(TN_ERROR_SHAPE, "a tensor has %" PRId64 " elements; the limit is %" PRId64,
                       *elements, TN_SPECIMEN_LIMIT);
    return TN_OK;
}

tn_status tn_specimen_infer(const tn_specimen *specimen, int64_t *elements)
{
    tn_device *host;
    tn_status status = tn_host_device(&host);
    if (status)
        return status;
    tn_aside aside = tn_enter_checker(host);
    tn_tensor *inputs[TN_MAX_INPUTS] = {0};
    tn_op_call call = {specimen->op, inputs, specimen->op->def.input_count, specimen->attributes,
                       .device = host};
    for (int i = 0; !status && i < call.input_count; i++) {
        const tn_held *held = &specimen->inputs[i];
        if (held->kind == TN_HELD_ABSENT || (status = tn_check_shape(&held->layout.shape)))
            continue;
        inputs[i] = held->kind == TN_HELD_SCALAR
                        ? tn_held_on(held, host)
                        : tn_dataless(TN_FORM_SHAPE, held->layout.shape, held->dtype, host);
        status = tn_status_of(inputs[i]);
    }
    tn_inference inference;
    if (!status)
        status = tn_infer_warily(&call, &inference, elements);
    tn_leave_checker(&aside);
    return status;
}
