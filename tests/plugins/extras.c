/* Ops of each kind that a plugin can have, and a named kernel for a built-in op. */
#include <tenon/infer.h>
#include <tenon/plugin.h>
#include <tenon/samples.h>
#include <tenon/tenon.h>

#include <math.h>

static tn_tensor *scaled_sine(const tn_op_call *call)
{
    return tn_multiply(tn_sin(call->inputs[0]), tn_scalar(call->attributes[0].number));
}

/* The scale is missing. */
static tn_tensor *wrong_vjp(const tn_op_call *call, int input)
{
    return tn_multiply(call->grads[0], tn_cos(call->inputs[input]));
}

static tn_tensor *centred(const tn_op_call *call)
{
    return tn_subtract(call->inputs[0], tn_mean(call->inputs[0], TN_ALL_AXES, false));
}

static tn_status running_total(const tn_op_call *call)
{
    void *from, *to;
    tn_status status = tn_host_data(call->inputs[0], TN_ACCESS_READ, &from);
    if (status || (status = tn_host_data(call->outputs[0], TN_ACCESS_WRITE, &to)))
        return status;
    float total = 0;
    for (int64_t i = 0; i < tn_element_count(call->inputs[0]); i++)
        ((float *)to)[i] = total += ((const float *)from)[i];
    return TN_OK;
}

/* Right, but rounded otherwise than the lowering. TENON_TEST_FAULT makes it wrong. */
static tn_status sigmoid_kernel(void *device, const tn_op_call *call)
{
    (void)device;
    tn_operand x = tn_operand_of(call->inputs[0]), y = tn_operand_of(call->outputs[0]);
    if (x.dtype != TN_FLOAT32 || !tn_is_contiguous(call->inputs[0]))
        return TN_ERROR_UNSUPPORTED;
    double scale = tn_setting("TENON_TEST_FAULT") ? 1.00001 : 1;
    for (int64_t i = 0; i < tn_element_count(call->inputs[0]); i++)
        ((float *)y.buffer)[i] =
            (float)(scale / (1 + exp(-(double)((float *)x.buffer)[x.offset + i])));
    return TN_OK;
}

static const tn_attribute_def scale[] = {
    {.name = "scale", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 3}};

#define UNARY(op_name) \
    .name = op_name, .summary = "for tests", .input_count = 1, .infer = tn_infer_float, \
    .samples = tn_samples_any
#define SINE \
    .attributes = scale, .attribute_count = 1, .flags = TN_OP_ELEMENTWISE, .lower = scaled_sine

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_op_def ops[] = {
        {UNARY("test.scaled_sine"), SINE},
        {UNARY("test.wrong_gradient"), SINE, .vjp = wrong_vjp},
        {UNARY("test.centred"), .lower = centred},
        {UNARY("test.not_elementwise"), .flags = TN_OP_ELEMENTWISE, .lower = centred},
        {UNARY("test.running_total"), .dtypes = TN_ONLY(TN_FLOAT32), .reference = running_total},
    };
    static const tn_named_kernel kernels[] = {{"sigmoid", "faulty", .run = sigmoid_kernel}};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = ops,
                                     .op_count = sizeof ops / sizeof *ops, .kernels = kernels,
                                     .kernel_count = 1};
    return &plugin;
}
