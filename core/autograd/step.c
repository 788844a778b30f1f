/* One step of the backward pass: from the gradients of a node's outputs to those of its inputs. */
#include "autograd/autograd.h"

#include "ops/ops.h"

#include <stdio.h>

/* Runs the lowering again on fresh leaves, and differentiates that. */
static tn_status replay(const tn_op_call *call)
{
    tn_tensor *inputs[TN_MAX_INPUTS], *targets[TN_MAX_INPUTS], *gradients[TN_MAX_INPUTS];
    tn_tensor *outputs[TN_MAX_OUTPUTS] = {0}, *cotangents[TN_MAX_OUTPUTS];
    tn_status status = TN_OK;
    int target_count = 0;
    bool recording = tn_set_grad_mode(true);
    for (int i = 0; i < call->input_count; i++) {
        tn_tensor *x = inputs[i] = call->inputs[i];
        if (call->wanted >> i & 1) {
            targets[target_count++] = inputs[i] = x->history ? tn_identity(x) : tn_new_leaf(x);
            status = status ? status : tn_status_of(inputs[i]);
        }
    }
    tn_op_call forward = *call;
    forward.inputs = inputs;
    forward.outputs = forward.grads = NULL;
    forward.results = outputs;
    if (!status)
        outputs[0] = call->op->def.lower(&forward);
    tn_set_grad_mode(recording);
    int visible = call->output_count - call->op->def.hidden_outputs;
    for (int i = 0; !status && i < visible; i++) {
        cotangents[i] =
            tn_failed(outputs[i]) ? outputs[i] : tn_convert(call->grads[i], outputs[i]->dtype);
        status = tn_status_of(cotangents[i]);
    }
    if (!status)
        status =
            tn_walk_to(&(tn_roots){outputs, cotangents, visible}, targets, target_count, gradients);
    for (int i = 0, next = 0; !status && i < call->input_count; i++)
        if (call->wanted >> i & 1)
            call->results[i] = gradients[next++] ? gradients[next - 1] : tn_zeros_like(inputs[i]);
    return status;
}

tn_status tn_run_vjp(const tn_op_call *call)
{
    const tn_op_def *def = &call->op->def;
    if (!def->vjp && !def->lower)
        return tn_fail(TN_ERROR_AUTOGRAD, "it has no gradient: its record has no `vjp` or `lower`");
    tn_status status = def->vjp ? TN_OK : replay(call);
    for (int i = 0; !status && i < call->input_count; i++) {
        if (!(call->wanted >> i & 1))
            continue;
        if (!call->results[i] && def->vjp)
            call->results[i] = def->vjp(call, i);
        status = tn_status_of(call->results[i]);
    }
    return status;
}

/* Inputs, outputs and gradients get the dtypes that the lowering worked in. */
static tn_status convert_and_run(const tn_op_call *given)
{
    tn_op_call call = *given;
    tn_inference inference;
    tn_tensor *inputs[TN_MAX_INPUTS], *outputs[TN_MAX_OUTPUTS], *grads[TN_MAX_OUTPUTS];
    bool keep_halves = call.op->def.flags & TN_OP_KEEPS_HALVES;
    tn_status status = tn_infer(&call, &inference);
    if (!status)
        status = tn_convert_inputs(&call, &inference, keep_halves, inputs);
    for (int i = 0; !status && i < call.output_count; i++) {
        tn_dtype dtype = call.outputs[i]->dtype;
        outputs[i] = tn_convert(call.outputs[i], keep_halves ? dtype : tn_compute_dtype(dtype));
        grads[i] = tn_convert(call.grads[i], keep_halves ? dtype : tn_compute_dtype(dtype));
    }
    call.inputs = inputs;
    call.outputs = outputs;
    call.grads = grads;
    return status ? status : tn_run_vjp(&call);
}

/* A saved tensor as `vjp` sees it: joined to the graph again if this pass is being recorded. */
static tn_status restore(tn_node *node, int position, tn_tensor **result)
{
    const tn_saved *saved = &node->saved[position];
    bool is_input = position < node->input_count;
    int number = is_input ? position : position - node->input_count;
    tn_tensor *x = *result = saved->tensor;
    if (x && x->storage && atomic_load(&x->storage->version) != saved->version)
        return tn_fail(TN_ERROR_AUTOGRAD,
                       "its %s %d, of shape %s, was changed in place after the op saved it; write "
                       "to a copy, or after the backward pass",
                       is_input ? "input" : "output", number, tn_shape_text(x->layout.shape).text);
    bool hidden = tn_hidden_mask(&node->op->def, node->output_count) >> number & 1;
    tn_node *source = is_input ? saved->source : hidden ? NULL : node;
    if (!x || tn_this_thread.no_grad || !source || x->form == TN_FORM_SHAPE ||
        !tn_is_float(x->dtype))
        return TN_OK;
    *result = tn_adopt(tn_tensor_alias(x));
    if (!tn_failed(*result))
        tn_set_history(*result, &source->history, is_input ? saved->source_output : number);
    return tn_status_of(*result);
}

static tn_status fit(tn_tensor **gradient, const tn_tensor *input)
{
    if (!tn_shape_equal(&(*gradient)->layout.shape, &input->layout.shape))
        *gradient = tn_sum_to_shape(*gradient, input->layout.shape);
    *gradient = tn_convert(*gradient, input->dtype);
    return tn_status_of(*gradient);
}

static tn_status differentiate(tn_node *node, tn_tensor *const *given, uint32_t wanted,
                               tn_tensor **gradients)
{
    tn_tensor *saved[TN_MAX_INPUTS + TN_MAX_OUTPUTS], *grads[TN_MAX_OUTPUTS];
    tn_op_call call = {.op = node->op,
                       .inputs = saved,
                       .input_count = node->input_count,
                       .attributes = node->attributes,
                       .device = node->device,
                       .outputs = saved + node->input_count,
                       .output_count = node->output_count,
                       .grads = grads,
                       .wanted = wanted,
                       .results = gradients};
    tn_status status = TN_OK;
    for (int i = 0; !status && i < node->input_count + node->output_count; i++)
        status = restore(node, i, &saved[i]);
    if (status)
        return status;
    for (int i = 0; i < node->input_count; i++)
        gradients[i] = NULL;
    const tn_op_def *def = &node->op->def;
    if (def->gradient_order == 1 && !tn_this_thread.no_grad)
        return tn_fail(TN_ERROR_AUTOGRAD, "it has no second derivative, since its record's "
                                          "`gradient_order` is 1; do without create_graph");
    for (int i = 0; i < node->output_count; i++) {
        bool unused = !given[i] && i < node->output_count - def->hidden_outputs;
        grads[i] = unused ? tn_zeros_like(node->saved[node->input_count + i].tensor) : given[i];
    }

    /* A trace would pass over the kernels of the backward op that a plugin's `vjp` calls. */
    bool has_kernels =
        node->op->origin && def->vjp && tn_op_has_kernel(node->op, node->device->backend->name);
    bool one_pass = def->flags & TN_OP_ELEMENTWISE && def->lower && tn_this_thread.no_grad &&
                    !has_kernels && !tn_this_thread.trace &&
                    node->input_count + 2 * node->output_count <= TN_MAX_INPUTS;
    status = one_pass ? tn_run_fused_vjp(&call) : convert_and_run(&call);
    for (int i = 0; !status && i < node->input_count; i++)
        if (wanted >> i & 1)
            status = fit(&gradients[i], node->saved[i].tensor);
    return status;
}

tn_status tn_step_back(tn_node *node, tn_tensor *const *grads, uint32_t wanted,
                       tn_tensor **gradients)
{
    tn_device *outer = tn_this_thread.device;
    const tn_node *stepping = tn_this_thread.stepping;
    tn_this_thread.device = node->device;
    tn_this_thread.stepping = stepping ? stepping : node;
    tn_status status = differentiate(node, grads, wanted, gradients);
    tn_this_thread.device = outer;
    tn_this_thread.stepping = stepping;
    if (status)
        tn_fail(status, "the gradient of %s: %s", node->op->def.name, tn_last_error());
    return status;
}
