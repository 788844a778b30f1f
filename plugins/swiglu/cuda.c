/* Launches SwiGLU's CUDA kernels. They follow strides, since gate and up are often the two halves
 * of one projection. Half types are left to the lowering. */
#include "parameters.h"
#include "swiglu.h"

TN_EMBED(swiglu_source, TN_FILE("parameters.h") TN_FILE("kernels.cu"));

/* Adds an axis outside the others, or merges it with the last where every input allows. */
static void add_axis(swiglu_parameters *p, int64_t size, const int64_t *strides)
{
    int64_t last = p->rank - 1;
    bool merges = last >= 0;
    for (int i = 0; merges && i < SWIGLU_INPUTS; i++)
        merges = strides[i] == p->axes[last].strides[i] * p->axes[last].size;
    if (merges) {
        p->axes[last].size *= size;
        return;
    }
    p->axes[p->rank].size = size;
    for (int i = 0; i < SWIGLU_INPUTS; i++)
        p->axes[p->rank].strides[i] = strides[i];
    p->rank++;
}

static void *first_element(const tn_tensor *x)
{
    tn_operand operand = tn_operand_of(x);
    return (char *)operand.buffer + operand.offset * (int64_t)tn_dtype_size(operand.dtype);
}

tn_status swiglu_on_cuda(void *device, const tn_op_call *call)
{
    (void)device;
    tn_dtype dtype = tn_dtype_of(call->outputs[0]);
    tn_shape shape = tn_shape_of(call->outputs[0]);
    swiglu_parameters p = {.count = tn_element_count(call->outputs[0])};
    if (!tn_dtype_in(dtype, TN_REALS) || p.count == 0)
        return TN_ERROR_UNSUPPORTED;
    for (int i = 0; i < call->input_count; i++)
        p.inputs[i] = first_element(call->inputs[i]);
    for (int i = 0; i < call->output_count; i++)
        p.outputs[i] = first_element(call->outputs[i]);
    for (int axis = -1; axis >= -shape.rank; axis--) {
        int64_t strides[SWIGLU_INPUTS] = {0}, size = shape.sizes[shape.rank + axis];
        for (int i = 0; i < call->input_count; i++)
            if (tn_size(call->inputs[i], axis) > 1) /* otherwise it is broadcast */
                strides[i] =
                    tn_operand_of(call->inputs[i]).strides[tn_rank(call->inputs[i]) + axis];
        if (size > 1)
            add_axis(&p, size, strides);
    }
    p.rank = p.rank ? p.rank : 1;

    tn_cuda_kernel kernel = {
        .source = swiglu_source,
        .name = call->input_count > GRAD ? "swiglu_backward" : "swiglu_forward",
        .definitions = dtype == TN_FLOAT32 ? "typedef float real;" : "typedef double real;",
        .grid = {(p.count - 1) / ((int64_t)SWIGLU_BLOCK * SWIGLU_STEPS) + 1},
        .block = {SWIGLU_BLOCK},
    };
    return tn_cuda_launch(call, &kernel, &p);
}
