/* fused.swiglu(gate, up) = swish(gate) * up, and its backward op. The lowerings define them, serve
 * what the kernels decline, and give second derivatives. */
#include "swiglu.h"

/* The records keep half types, so that the backward op reads them with no pass for a cast. */
static tn_tensor *input(const tn_op_call *call, int position)
{
    tn_tensor *x = call->inputs[position];
    return tn_dtype_in(tn_dtype_of(x), TN_HALVES) ? tn_astype(x, TN_FLOAT32) : x;
}

static tn_tensor *forward(const tn_op_call *call)
{
    return tn_multiply(tn_swish(input(call, GATE)), input(call, UP));
}

static tn_tensor *vjp(const tn_op_call *call, int wanted)
{
    const tn_op *backward;
    tn_tensor *inputs[] = {call->inputs[GATE], call->inputs[UP], call->grads[0]};
    tn_tensor *gradients[TN_MAX_OUTPUTS];
    int count;
    tn_status status = tn_op_find("fused.swiglu_backward", &backward);
    if (status || (status = tn_op_invoke(backward, inputs, 3, NULL, 0, gradients, &count)))
        return tn_error(status);
    call->results[GATE] = gradients[GATE];
    call->results[UP] = gradients[UP];
    return gradients[wanted];
}

static tn_status backward_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_infer_float(call, inference);
    inference->output_count = 2;
    inference->outputs[UP] = inference->outputs[GATE];
    return status;
}

static tn_tensor *backward(const tn_op_call *call)
{
    tn_tensor *gate = input(call, GATE), *grad = input(call, GRAD), *one = tn_scalar(1);
    tn_tensor *open = tn_sigmoid(gate);
    tn_tensor *slope = tn_multiply(open, tn_add(tn_multiply(gate, tn_subtract(one, open)), one));
    call->results[UP] = tn_multiply(grad, tn_multiply(gate, open));
    return tn_multiply(tn_multiply(grad, input(call, UP)), slope);
}

static const tn_op_def ops[] = {
    {
        .name = "fused.swiglu",
        .summary = "swish(gate) * up",
        .input_count = 2,
        .flags = TN_OP_ELEMENTWISE | TN_OP_KEEPS_HALVES,
        .dtypes = TN_FLOATS,
        .infer = tn_infer_float,
        .lower = forward,
        .vjp = vjp,
        .samples = tn_samples_any,
    },
    {
        .name = "fused.swiglu_backward",
        .summary = "the gradients of gate and up, from (gate, up, the gradient of the result)",
        .input_count = 3,
        .flags = TN_OP_ELEMENTWISE | TN_OP_KEEPS_HALVES,
        .dtypes = TN_FLOATS,
        .infer = backward_infer,
        .lower = backward,
        .samples = tn_samples_any,
    },
};

static const tn_named_kernel kernels[] = {
    {.op = "fused.swiglu", .backend = "cpu", .run = swiglu_on_cpu},
    {.op = "fused.swiglu", .backend = "cuda", .run = swiglu_on_cuda},
    {.op = "fused.swiglu_backward", .backend = "cpu", .run = swiglu_on_cpu},
    {.op = "fused.swiglu_backward", .backend = "cuda", .run = swiglu_on_cuda},
};

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = ops, .op_count = TN_LENGTH(ops),
                                     .kernels = kernels, .kernel_count = TN_LENGTH(kernels)};
    return &plugin;
}
