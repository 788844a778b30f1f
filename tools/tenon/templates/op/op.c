/* acme.example(x) = x * tanh(alpha * x), with its gradient and its kernels. It is C, and C++ too.
 */
#include "parameters.h"

#include <tenon/author.h>

#include <math.h>

/* ---- The definitions, written with ops. Every kernel is checked against these. ---- */

static tn_tensor *forward(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0], *alpha = tn_scalar(call->attributes[0].number);
    return tn_multiply(x, tn_tanh(tn_multiply(alpha, x)));
}

/* Its inputs are x and the gradient of the result. */
static tn_tensor *backward(const tn_op_call *call)
{
    tn_tensor *u = tn_multiply(tn_scalar(call->attributes[0].number), call->inputs[0]);
    tn_tensor *t = tn_tanh(u), *flatness = tn_subtract(tn_scalar(1), tn_multiply(t, t));
    return tn_multiply(call->inputs[1], tn_add(t, tn_multiply(u, flatness)));
}

/* Without this, Tenon would differentiate `forward`. With it, the backward kernels run. */
static tn_tensor *vjp(const tn_op_call *call, int input)
{
    tn_tensor *inputs[] = {call->inputs[input], call->grads[0]};
    tn_named_attribute alpha[] = {{"alpha", call->attributes[0]}, {NULL, {0}}};
    return tn_call("acme.example_backward", inputs, 2, alpha);
}

/* One case for `tenon check`, which picks the dtype, the strides and the values. */
static void samples(tn_sampler *sampler)
{
    tn_samples_any(sampler);
    tn_sample_attribute(sampler, 0)->number = (double)tn_sample_integer(sampler, 1, 8) / 4;
}

/* ---- The kernels, for float32. What they decline runs by the definitions. ---- */

static parameters parameters_of(const tn_op_call *call, const tn_addresses *at)
{
    parameters p = {.x = (const float *)at->inputs[0],
                    .grad = (const float *)at->inputs[1],
                    .result = (float *)at->outputs[0],
                    .count = tn_element_count(call->outputs[0]),
                    .alpha = (float)call->attributes[0].number};
    return p;
}

static void forward_loop(void *context, int64_t begin, int64_t end)
{
    const parameters *p = (const parameters *)context;
    for (int64_t i = begin; i < end; i++)
        p->result[i] = p->x[i] * tanhf(p->alpha * p->x[i]);
}

static void backward_loop(void *context, int64_t begin, int64_t end)
{
    const parameters *p = (const parameters *)context;
    for (int64_t i = begin; i < end; i++) {
        float u = p->alpha * p->x[i], t = tanhf(u);
        p->result[i] = p->grad[i] * (t + u * (1 - t * t));
    }
}

static tn_status on_cpu(void *device, const tn_op_call *call)
{
    (void)device;
    if (tn_dtype_of(call->outputs[0]) != TN_FLOAT32)
        return TN_ERROR_UNSUPPORTED;
    tn_addresses at;
    tn_status status = tn_host_addresses(call, &at); /* contiguous, and broadcast */
    if (status != TN_OK)
        return status;
    parameters p = parameters_of(call, &at);
    tn_parallel_runs(p.count, 4096, call->input_count == 1 ? forward_loop : backward_loop, &p);
    return TN_OK;
}

TN_EMBED(cuda_source, TN_FILE("parameters.h") TN_FILE("kernels.cu"));

static tn_status on_cuda(void *device, const tn_op_call *call)
{
    (void)device;
    if (tn_dtype_of(call->outputs[0]) != TN_FLOAT32)
        return TN_ERROR_UNSUPPORTED;
    tn_addresses at;
    tn_status status = tn_device_addresses(call, &at);
    if (status != TN_OK)
        return status;
    parameters p = parameters_of(call, &at);
    tn_cuda_kernel kernel = {.source = cuda_source,
                             .name = call->input_count == 1 ? "forward" : "backward",
                             .grid = {(p.count + 255) / 256},
                             .block = {256}};
    return tn_cuda_launch(call, &kernel, &p);
}

/* ---- The records ---- */

static const tn_attribute_def attributes[] = {
    {.name = "alpha", .type = TN_ATTRIBUTE_NUMBER, .fallback = {.number = 1}},
};

static const tn_op_def ops[] = {
    {
        .name = "acme.example",
        .summary = "x * tanh(alpha * x)",
        .input_count = 1,
        .attributes = attributes,
        .attribute_count = TN_LENGTH(attributes),
        .flags = TN_OP_ELEMENTWISE,
        .dtypes = TN_FLOATS,
        .infer = tn_infer_float,
        .lower = forward,
        .vjp = vjp,
        .samples = samples,
    },
    {
        .name = "acme.example_backward",
        .summary = "the gradient of x, from x and that of the result",
        .input_count = 2,
        .attributes = attributes,
        .attribute_count = TN_LENGTH(attributes),
        .flags = TN_OP_ELEMENTWISE,
        .dtypes = TN_FLOATS,
        .infer = tn_infer_float,
        .lower = backward,
        .samples = samples,
    },
};

static const tn_named_kernel kernels[] = {
    {.op = "acme.example", .backend = "cpu", .run = on_cpu},
    {.op = "acme.example", .backend = "cuda", .run = on_cuda},
    {.op = "acme.example_backward", .backend = "cpu", .run = on_cpu},
    {.op = "acme.example_backward", .backend = "cuda", .run = on_cuda},
};

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = ops, .op_count = TN_LENGTH(ops),
                                     .kernels = kernels, .kernel_count = TN_LENGTH(kernels)};
    return &plugin;
}
