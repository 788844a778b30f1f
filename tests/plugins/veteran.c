/* A plugin that is built on the frozen headers in abi_1/, and uses a little of every table. */
#include <tenon/infer.h>
#include <tenon/kernel.h>
#include <tenon/plugin.h>
#include <tenon/samples.h>

static tn_tensor *times(tn_tensor *x, tn_tensor *factor)
{
    return tn_call("multiply", (tn_tensor *[]){x, factor}, 2, NULL);
}

static tn_status infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_infer_signature(call, "...->...", inference);
    inference->output_count = 2;
    inference->outputs[1].dtype = inference->outputs[0].dtype;
    inference->outputs[1].shape = TN_RANK0;
    return status;
}

static tn_tensor *lower(const tn_op_call *call)
{
    call->results[1] = tn_scalar(call->attributes[0].number);
    return times(call->inputs[0], call->results[1]);
}

static tn_tensor *vjp(const tn_op_call *call, int input)
{
    return times(call->grads[input], call->outputs[1]);
}

static tn_status on_cpu(void *device, const tn_op_call *call)
{
    (void)device;
    tn_addresses at;
    if (tn_dtype_of(call->inputs[0]) != TN_FLOAT32 || tn_host_addresses(call, &at))
        return TN_ERROR_UNSUPPORTED;
    float factor = *(float *)at.outputs[1] = (float)call->attributes[0].number;
    for (int64_t i = 0; i < tn_element_count(call->inputs[0]); i++)
        ((float *)at.outputs[0])[i] = factor * ((const float *)at.inputs[0])[i];
    return TN_OK;
}

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_attribute_def factor = {
        .name = "factor", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 3};
    static const tn_op_def op = {.name = "veteran.scale",
                                 .summary = "factor * x",
                                 .input_count = 1,
                                 .attributes = &factor,
                                 .attribute_count = 1,
                                 .dtypes = TN_REALS,
                                 .infer = infer,
                                 .lower = lower,
                                 .vjp = vjp,
                                 .saves = TN_SAVES_NOTHING,
                                 .samples = tn_samples_any,
                                 .hidden_outputs = 1};
    static const tn_named_kernel kernel = {.op = "veteran.scale", .backend = "cpu", .run = on_cpu};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = &op, .op_count = 1,
                                     .kernels = &kernel, .kernel_count = 1};
    return &plugin;
}
