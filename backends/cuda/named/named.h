/* The ops that cuda runs with kernels of its own. */
#ifndef TENON_CUDA_NAMED_NAMED_H
#define TENON_CUDA_NAMED_NAMED_H

#include <tenon/plugin.h>

#define CUDA_NAMED_OPS(X) \
    X(softmax) \
    X(softmax_backward) \
    X(log_softmax) \
    X(log_softmax_backward) \
    X(attention_weights) \
    X(label_loss) \
    X(label_loss_backward) \
    X(layer_norm) \
    X(layer_norm_backward) \
    X(rms_norm) \
    X(rms_norm_backward) \
    X(batch_normalize) \
    X(batch_normalize_backward) \
    X(im2col) \
    X(col2im) \
    X(max_pool2d) \
    X(max_pool2d_backward) \
    X(cumulative_sum) \
    X(argsort)

#define CUDA_NAMED_DECLARATION(op) tn_status cuda_named_##op(void *device, const tn_op_call *call);
CUDA_NAMED_OPS(CUDA_NAMED_DECLARATION)

#define CUDA_NAMED_KERNEL(op) {#op, "cuda", .run = cuda_named_##op},

#endif
