/* Named kernels with the faults that only a whole op can have. They take float32, over all axes or
 * over the last. */
#include "planted.h"

#include <math.h>

/* The length of a row, or 0 to decline. */
static int64_t row_length(const tn_op_call *call, fault own)
{
    const tn_tensor *x = call->inputs[0];
    const tn_shape *axes = &call->attributes[0].list;
    if (chosen_fault() != own || tn_dtype_of(x) != TN_FLOAT32 || !tn_is_contiguous(x))
        return 0;
    bool last = axes->rank == 1 && (axes->sizes[0] == -1 || axes->sizes[0] == tn_rank(x) - 1);
    return axes->rank == 0 || axes->rank == tn_rank(x) ? tn_element_count(x)
           : last                                      ? tn_size(x, -1)
                                                       : 0;
}

static float *elements_of(const tn_tensor *x)
{
    tn_operand operand = tn_operand_of(x);
    return (float *)operand.buffer + operand.offset;
}

tn_status planted_softmax(void *device, const tn_op_call *call)
{
    (void)device;
    int64_t length = row_length(call, FAULT_softmax_without_maximum);
    for (int64_t row = 0; length > 0 && row < tn_element_count(call->inputs[0]); row += length) {
        const float *x = elements_of(call->inputs[0]) + row;
        double sum = 0;
        for (int64_t i = 0; i < length; i++)
            sum += expf(x[i]);
        for (int64_t i = 0; i < length; i++)
            elements_of(call->outputs[0])[row + i] = (float)(expf(x[i]) / sum);
    }
    return length > 0 ? TN_OK : TN_ERROR_UNSUPPORTED;
}

tn_status planted_variance(void *device, const tn_op_call *call)
{
    (void)device;
    int64_t length = row_length(call, FAULT_one_pass_variance);
    float freedom = (float)length - (float)call->attributes[2].number;
    if (length < 2 || freedom <= 0)
        return TN_ERROR_UNSUPPORTED;
    for (int64_t row = 0; row < tn_element_count(call->outputs[0]); row++) {
        const float *x = elements_of(call->inputs[0]) + row * length;
        float sum = 0, squares = 0;
        for (int64_t i = 0; i < length; i++) {
            sum += x[i];
            squares += x[i] * x[i];
        }
        elements_of(call->outputs[0])[row] = (squares - sum * sum / (float)length) / freedom;
    }
    return TN_OK;
}
