/* The named kernels, and what they share. */
#ifndef TENON_CPU_NAMED_H
#define TENON_CPU_NAMED_H

#include "../memory.h"

#include <tenon/plugin.h>
#include <tenon/tenon.h>

/* X(op, the dtypes of its first input that it takes). cpu_OP runs in the default floating-point
 * mode, and never sees an empty tensor. */
#define CPU_SINGLE TN_ONLY(TN_FLOAT32)
#define CPU_NAMED(X) \
    X(softmax, CPU_SINGLE) \
    X(softmax_backward, CPU_SINGLE) \
    X(log_softmax, CPU_SINGLE) \
    X(log_softmax_backward, CPU_SINGLE) \
    X(label_loss, CPU_SINGLE) \
    X(label_loss_backward, CPU_SINGLE) \
    X(layer_norm, CPU_SINGLE) \
    X(layer_norm_backward, CPU_SINGLE) \
    X(rms_norm, CPU_SINGLE) \
    X(rms_norm_backward, CPU_SINGLE) \
    X(batch_normalize, CPU_SINGLE) \
    X(batch_normalize_backward, CPU_SINGLE) \
    X(argsort, TN_ALL_DTYPES) \
    X(cumulative_sum, CPU_SINGLE | TN_ONLY(TN_INT64) | TN_ONLY(TN_UINT64)) \
    X(sparse_lookup, TN_ONLY(TN_INT64)) \
    X(sparse_combine, TN_ONLY(TN_INT64)) \
    X(sparse_matmul, TN_ONLY(TN_INT64)) \
    X(col2im, CPU_SINGLE) \
    X(max_pool2d, CPU_SINGLE) \
    X(max_pool2d_backward, CPU_SINGLE) \
    X(convolve, CPU_SINGLE) \
    X(convolve_input_grad, CPU_SINGLE) \
    X(convolve_weight_grad, CPU_SINGLE) \
    X(attention_weights, CPU_SINGLE) \
    X(attention, CPU_SINGLE) \
    X(attention_backward, CPU_SINGLE)

#define CPU_DECLARE_NAMED(op, dtypes) \
    tn_status cpu_##op(cpu_device *device, const tn_op_call *call);
CPU_NAMED(CPU_DECLARE_NAMED)

#define CPU_NUMBER_NAMED(op, dtypes) CPU_NAMED_##op,
enum { CPU_NAMED(CPU_NUMBER_NAMED) CPU_NAMED_COUNT };

extern const tn_named_kernel cpu_named_kernels[CPU_NAMED_COUNT];

/* The address of the first element; NULL for NULL. */
void *cpu_elements(const tn_tensor *x);

/* The elements of x, contiguous; NULL for NULL. It does nothing if *status is a failure, and leaves
 * its own there. */
void *cpu_dense(tn_tensor *x, tn_status *status);

/* The product of the sizes of the axes from `first` to before `end`. */
int64_t cpu_span(const tn_tensor *x, int first, int end);

/* Many short rows are for the lowering, whose vectors run across rows. */
static inline bool cpu_rows_are_short(int64_t rows, int64_t length)
{
    return length < 48 && rows > 32;
}

/* A tensor seen as (outer, length, inner), around one axis that may count from the end. */
typedef struct cpu_lines {
    int64_t outer, length, inner;
} cpu_lines;

cpu_lines cpu_lines_along(const tn_tensor *x, int64_t axis);

/* One thread's working memory. */
#define CPU_TILE_FLOATS ((int64_t)3 << 18)
typedef struct cpu_workspace {
    float packed[CPU_FLOAT_DEPTH * CPU_FLOAT_COLUMNS]; /* cpu_multiply's */
    float tiles[2][CPU_TILE_FLOATS];
} cpu_workspace;

typedef void (*cpu_item)(const void *job, int64_t item, cpu_workspace *space);

/* Runs each of `count` items, of `work` simple steps each, on the thread pool. */
tn_status cpu_run_items(cpu_device *device, int64_t count, int64_t work, cpu_item run,
                        const void *job);

/* Room for `count` float32 partial results like `total`, which is that room if count is 1. */
tn_tensor *cpu_partials(tn_tensor *total, int64_t count);
tn_status cpu_add_partials(tn_tensor *total, tn_tensor *partials);

/* A float32 product of any size, on this thread. The rows of `left` are contiguous.
 * cpu_prepare_multiply must have succeeded. */
tn_status cpu_prepare_multiply(const cpu_isa *isa);
void cpu_multiply(const cpu_isa *isa, cpu_product product, cpu_workspace *space);

static inline cpu_view cpu_rows_at(const float *data, int64_t row_stride)
{
    return (cpu_view){(char *)data, row_stride, 1};
}

#endif
