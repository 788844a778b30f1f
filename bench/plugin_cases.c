/* Plugins' ops, each beside the built-in ops that do the same work. */
#include "plugin_cases.h"

#include <tenon/author.h>

#include <string.h>

static tn_status draw_inputs(workload *work, const int64_t *sizes, int count)
{
    tn_status status = TN_OK;
    while (status == TN_OK && work->input_count < count) {
        tn_tensor *x = tn_uniform(work->generator, TN_SHAPE(sizes[0], sizes[1]), -2, 2, TN_FLOAT32);
        status = tn_status_of(work->inputs[work->input_count++] = x);
    }
    return status;
}

/* gate, up, and the gradient of the result */
tn_status swiglu_backward_inputs(workload *work, const int64_t *sizes)
{
    return draw_inputs(work, sizes, 3);
}

static tn_tensor *fused(tn_tensor *const *inputs)
{
    return tn_call("fused.swiglu", inputs, 2, NULL);
}

static tn_tensor *separate(tn_tensor *const *inputs)
{
    return tn_multiply(tn_swish(inputs[0]), inputs[1]);
}

/* Works out the result and both gradients, and gives the gate's. */
static tn_tensor *there_and_back(workload *work, tn_tensor *(*forward)(tn_tensor *const *))
{
    tn_tensor *inputs[] = {tn_parameter(work->inputs[0]), tn_parameter(work->inputs[1])}, *grads[2];
    tn_grad(forward(inputs), inputs, 2, &(tn_grad_options){.cotangent = work->inputs[2]}, grads);
    return grads[0];
}

tn_tensor *swiglu(workload *work)
{
    return fused(work->inputs);
}

static tn_tensor *swiglu_separate(workload *work)
{
    return separate(work->inputs);
}

tn_tensor *swiglu_backward(workload *work)
{
    return there_and_back(work, fused);
}

static tn_tensor *swiglu_backward_separate(workload *work)
{
    return there_and_back(work, separate);
}

/* A plugin's op with the record of a built-in one, so that only the way to it differs. */
tn_status plugin_call_inputs(workload *work, const int64_t *sizes)
{
    static tn_op_def twin;
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = &twin, .op_count = 1};
    const tn_op *built_in;
    tn_status status = tn_op_find("sigmoid", &built_in);
    if (status != TN_OK)
        return status;
    twin = *tn_op_definition(built_in);
    twin.name = "bench.sigmoid";
    status = tn_plugin_register(&plugin, "the benchmark");
    return status == TN_OK ? draw_inputs(work, sizes, 1) : status;
}

static tn_tensor *call_often(const char *name, tn_tensor *x)
{
    for (int i = 0; i < 1000; i++)
        x = tn_call(name, &x, 1, NULL);
    return x;
}

tn_tensor *plugin_call(workload *work)
{
    return call_often("bench.sigmoid", work->inputs[0]);
}

static tn_tensor *built_in_call(workload *work)
{
    return call_often("sigmoid", work->inputs[0]);
}

const rival *rival_of(const bench_case *entry)
{
    static const rival rivals[] = {
        {"swiglu", "tenon_separate", swiglu_separate},
        {"swiglu_backward", "tenon_separate", swiglu_backward_separate},
        {"plugin_call", "tenon_built_in", built_in_call},
    };
    for (int i = 0; entry && i < TN_LENGTH(rivals); i++)
        if (strcmp(rivals[i].case_name, entry->name) == 0)
            return &rivals[i];
    return NULL;
}
