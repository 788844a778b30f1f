/* The gradient of an element-wise op as an element-wise op of its own, NAME.backward. So it is
 * traced once, runs as one pass, and is checked like any other. Its inputs are the inputs, the
 * outputs and the outputs' gradients of the forward call; its outputs, the wanted gradients. */
#include "autograd/autograd.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct tn_fused_vjp {
    tn_op op;
    struct tn_fused_vjp *next;
    const tn_op *forward;
    uint32_t wanted;
    int output_count; /* of the forward op */
    char name[80];
} tn_fused_vjp;

static tn_op_call forward_call(const tn_op_call *call)
{
    const tn_fused_vjp *fused = call->op->def.data;
    tn_op_call forward = *call;
    forward.op = fused->forward;
    forward.input_count = fused->forward->def.input_count;
    forward.output_count = fused->output_count;
    forward.outputs = call->inputs + forward.input_count;
    forward.grads = forward.outputs + forward.output_count;
    forward.wanted = fused->wanted;
    return forward;
}

static tn_status infer(const tn_op_call *call, tn_inference *inference)
{
    tn_op_call forward = forward_call(call);
    tn_status status = tn_infer(&forward, inference);
    if (status)
        return status;
    inference->unconverted |= ~0U << forward.input_count;
    inference->output_count = 0;
    for (int i = 0; i < forward.input_count; i++) {
        if (!(forward.wanted >> i & 1))
            continue;
        /* One that is still to be summed stays in the compute type, to be rounded once. */
        const tn_tensor *x = call->inputs[i];
        bool whole = x->count == forward.outputs[0]->count;
        inference->outputs[inference->output_count].shape = forward.outputs[0]->layout.shape;
        inference->outputs[inference->output_count++].dtype =
            whole ? x->dtype
                  : tn_compute_dtype(tn_promote_dtypes(x->dtype, forward.outputs[0]->dtype));
    }
    return TN_OK;
}

static tn_tensor *lower(const tn_op_call *call)
{
    tn_tensor *gradients[TN_MAX_INPUTS] = {0};
    tn_op_call forward = forward_call(call);
    forward.results = gradients;
    tn_status status = tn_run_vjp(&forward);
    if (status)
        return tn_error(status);
    for (int i = 0, next = 0; i < forward.input_count; i++)
        if (forward.wanted >> i & 1)
            call->results[next++] = gradients[i];
    return call->results[0];
}

static const tn_fused_vjp *fused_for(const tn_op_call *call)
{
    tn_op *op = (tn_op *)call->op;
    for (const tn_fused_vjp *known = atomic_load(&op->fused_vjps); known; known = known->next)
        if (known->wanted == call->wanted && known->output_count == call->output_count)
            return known;
    tn_fused_vjp *fused = calloc(1, sizeof *fused);
    if (!fused)
        return NULL;
    fused->forward = op;
    fused->wanted = call->wanted;
    fused->output_count = call->output_count;
    snprintf(fused->name, sizeof fused->name, "%s.backward", op->def.name);
    int count = call->input_count + 2 * call->output_count;
    fused->op.def = (tn_op_def){.name = fused->name,
                                .input_count = count,
                                .optional_inputs = count,
                                .attributes = op->def.attributes,
                                .attribute_count = op->def.attribute_count,
                                .flags = TN_OP_ELEMENTWISE | TN_OP_FORWARDS,
                                .infer = infer,
                                .lower = lower,
                                .data = fused};
    while (!atomic_compare_exchange_weak(&op->fused_vjps, &fused->next, fused))
        ;
    return fused;
}

const tn_op *tn_fused_vjp_op(tn_fused_parts parts)
{
    const tn_fused_vjp *fused =
        fused_for(&(tn_op_call){.op = parts.forward,
                                .input_count = parts.forward->def.input_count,
                                .output_count = parts.output_count,
                                .wanted = parts.wanted});
    return fused ? &fused->op : NULL;
}

bool tn_fused_vjp_parts(const tn_op *op, tn_fused_parts *parts)
{
    if (op->def.lower != lower)
        return false;
    const tn_fused_vjp *fused = op->def.data;
    *parts = (tn_fused_parts){fused->forward, fused->wanted, fused->output_count};
    return true;
}

tn_status tn_run_fused_vjp(const tn_op_call *call)
{
    const tn_fused_vjp *fused = fused_for(call);
    if (!fused)
        return tn_fail_host_memory(sizeof *fused);
    tn_tensor *inputs[TN_MAX_INPUTS], *gradients[TN_MAX_OUTPUTS];
    for (int i = 0; i < call->input_count; i++)
        inputs[i] = call->inputs[i];
    for (int i = 0; i < call->output_count; i++) {
        inputs[call->input_count + i] = call->outputs[i];
        inputs[call->input_count + call->output_count + i] = call->grads[i];
    }
    int count;
    tn_status status = tn_apply_outputs(&fused->op, inputs, fused->op.def.input_count,
                                        call->attributes, gradients, &count);
    for (int i = 0, next = 0; !status && i < call->input_count; i++)
        if (call->wanted >> i & 1)
            call->results[i] = gradients[next++];
    return status;
}
