/* ssm.selective_scan: the recurrence of Mamba-2 and of gated linear attention.
 *
 *     state[n][p] = decay[t][n] * state[n][p] + b[t][n] * x[t][p]
 *     y[t][p]     = the sum over n of c[t][n] * state[n][p]
 *
 * No fixed set of ops can say that, so it has a `reference`, and a gradient of its own. Every
 * implementation multiplies and adds in one order, and all agree bit for bit. */
#include "scan.h"

#include <inttypes.h>

enum { Y, LAST, CHECKPOINTS };

static int64_t chunks_in(const tn_tensor *x)
{
    return (tn_size(x, -2) + SCAN_CHUNK - 1) / SCAN_CHUNK;
}

static tn_status infer(const tn_op_call *call, tn_inference *inference)
{
    /* The third output has the right rank, and gets its count of chunks below. */
    tn_status status =
        tn_infer_signature(call, "...lp,...ln,...ln,...ln,...np->...lp,...np,...lnp", inference);
    if (status)
        return status;
    tn_shape *saved = &inference->outputs[CHECKPOINTS].shape;
    saved->sizes[saved->rank - 3] = chunks_in(call->inputs[X]);
    return TN_OK;
}

static tn_status backward_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_infer_signature(
        call, "...lp,...ln,...ln,...ln,...knp,...lp,...np->...lp,...ln,...ln,...ln,...np",
        inference);
    if (!status && tn_size(call->inputs[SAVED], -3) != chunks_in(call->inputs[X]))
        return tn_fail(TN_ERROR_SHAPE, "it needs %" PRId64 " saved states, not %" PRId64,
                       chunks_in(call->inputs[X]), tn_size(call->inputs[SAVED], -3));
    return status;
}

static tn_tensor *vjp(const tn_op_call *call, int wanted)
{
    tn_tensor *const *in = call->inputs, *gradients[TN_MAX_OUTPUTS];
    tn_tensor *inputs[] = {
        in[X],          in[DECAY],        in[B], in[C], call->outputs[CHECKPOINTS],
        call->grads[Y], call->grads[LAST]};
    const tn_op *backward;
    int count;
    tn_status status = tn_op_find("ssm.selective_scan_backward", &backward);
    if (status ||
        (status = tn_op_invoke(backward, inputs, TN_LENGTH(inputs), NULL, 0, gradients, &count)))
        return tn_error(status);
    for (int i = 0; i < count; i++)
        call->results[i] = gradients[i];
    return gradients[wanted];
}

static tn_shape behind(tn_shape leading, int64_t first, int64_t second)
{
    leading.sizes[leading.rank++] = first;
    leading.sizes[leading.rank++] = second;
    return leading;
}

static void draw(tn_sampler *sampler, bool backward)
{
    tn_shape leading = {.rank = (int)tn_sample_integer(sampler, 0, 2)};
    for (int axis = 0; axis < leading.rank; axis++)
        leading.sizes[axis] = tn_sample_size(sampler, 2);
    int64_t length = tn_sample_size(sampler, 2 * SCAN_CHUNK + 5);
    bool wide = tn_sample_integer(sampler, 0, 1);
    int64_t rows = tn_sample_size(sampler, wide ? 4 : 70);
    int64_t columns = tn_sample_size(sampler, wide ? 70 : 4);
    tn_sample_input(sampler, behind(leading, length, columns), TN_DOMAIN_ANY);
    tn_sample_input(sampler, behind(leading, length, rows), TN_DOMAIN_FRACTION);
    tn_sample_input(sampler, behind(leading, length, rows), TN_DOMAIN_UNIT);
    tn_sample_input(sampler, behind(leading, length, rows), TN_DOMAIN_UNIT);
    if (backward) {
        tn_shape saved = leading;
        saved.sizes[saved.rank++] = (length + SCAN_CHUNK - 1) / SCAN_CHUNK;
        tn_sample_input(sampler, behind(saved, rows, columns), TN_DOMAIN_ANY);
        tn_sample_input(sampler, behind(leading, length, columns), TN_DOMAIN_ANY);
    }
    if (backward || tn_sample_integer(sampler, 0, 1))
        tn_sample_input(sampler, behind(leading, rows, columns), TN_DOMAIN_ANY);
}

static void samples(tn_sampler *sampler)
{
    draw(sampler, false);
}

static void backward_samples(tn_sampler *sampler)
{
    draw(sampler, true);
}

static const tn_op_def ops[] = {
    {
        .name = "ssm.selective_scan",
        .summary =
            "the outputs and last state of a gated recurrence over (x, decay, b, c, initial)",
        .input_count = 5,
        .optional_inputs = 1,
        .dtypes = TN_REALS,
        .infer = infer,
        .reference = scan_reference,
        .vjp = vjp,
        .samples = samples,
        .hidden_outputs = 1,
        .gradient_order = 1,
    },
    {
        .name = "ssm.selective_scan_backward",
        .summary = "the gradients of ssm.selective_scan's inputs",
        .input_count = 7,
        .dtypes = TN_REALS,
        .infer = backward_infer,
        .reference = scan_reference,
        .samples = backward_samples,
    },
};

static const tn_named_kernel kernels[] = {
    {.op = "ssm.selective_scan", .backend = "cpu", .run = scan_on_cpu},
    {.op = "ssm.selective_scan", .backend = "cuda", .run = scan_on_cuda},
    {.op = "ssm.selective_scan_backward", .backend = "cpu", .run = scan_on_cpu},
    {.op = "ssm.selective_scan_backward", .backend = "cuda", .run = scan_on_cuda},
};

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = ops, .op_count = TN_LENGTH(ops),
                                     .kernels = kernels, .kernel_count = TN_LENGTH(kernels)};
    return &plugin;
}
