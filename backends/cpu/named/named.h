/* The named kernels, and what they share. */
#ifndef TENON_CPU_NAMED_H
#define TENON_CPU_NAMED_H

#include "../memory.h"

#include <tenon/plugin.h>
#include <tenon/tenon.h>

/* X(op, the dtypes of its first input, or else of its result, that it takes, NULL or what else it
 * asks of a call). cpu_OP runs in the default floating-point mode, and never sees an empty tensor.
 */
#define CPU_SINGLE TN_ONLY(TN_FLOAT32)
#define CPU_WORDS (TN_ONLY(TN_INT32) | TN_ONLY(TN_INT64))
#define CPU_NAMED(X) \
    X(softmax, CPU_SINGLE, cpu_suits_softmax) \
    X(softmax_backward, CPU_SINGLE, cpu_suits_softmax) \
    X(log_softmax, CPU_SINGLE, cpu_suits_softmax) \
    X(log_softmax_backward, CPU_SINGLE, cpu_suits_softmax) \
    X(label_loss, CPU_SINGLE, cpu_suits_loss) \
    X(label_loss_backward, CPU_SINGLE, cpu_suits_loss) \
    X(layer_norm, CPU_SINGLE, cpu_suits_layer_norm) \
    X(layer_norm_backward, CPU_SINGLE, cpu_suits_layer_norm_backward) \
    X(rms_norm, CPU_SINGLE, cpu_suits_rms_norm) \
    X(rms_norm_backward, CPU_SINGLE, cpu_suits_rms_norm_backward) \
    X(batch_normalize, CPU_SINGLE, cpu_suits_batch_normalize) \
    X(batch_normalize_backward, CPU_SINGLE, cpu_suits_batch_normalize_backward) \
    X(argsort, TN_ALL_DTYPES, NULL) \
    X(sort, CPU_WORDS, NULL) \
    X(unique_values, TN_ALL_DTYPES, NULL) \
    X(unique_counts, TN_ALL_DTYPES, NULL) \
    X(unique_inverse, TN_ALL_DTYPES, NULL) \
    X(unique_all, TN_ALL_DTYPES, NULL) \
    X(top_k, TN_ALL_DTYPES, cpu_suits_top_k) \
    X(searchsorted, CPU_SINGLE | TN_ONLY(TN_FLOAT64) | CPU_WORDS, cpu_suits_searchsorted) \
    X(cumulative_sum, CPU_SINGLE | TN_ONLY(TN_INT64) | TN_ONLY(TN_UINT64), NULL) \
    X(cumulative_prod, CPU_SINGLE | TN_ONLY(TN_INT64) | TN_ONLY(TN_UINT64), NULL) \
    X(gcd, CPU_WORDS, NULL) \
    X(lcm, CPU_WORDS, NULL) \
    X(random_bits, TN_ONLY(TN_UINT64), NULL) \
    X(randint, TN_ONLY(TN_UINT64), NULL) \
    X(uniform, TN_ONLY(TN_UINT64), cpu_suits_uniform) \
    X(normal, TN_ONLY(TN_UINT64), cpu_suits_normal) \
    X(permutation, TN_ONLY(TN_UINT64), cpu_suits_permutation) \
    X(ramp, CPU_SINGLE, cpu_suits_ramp) \
    X(linspace, CPU_SINGLE, cpu_suits_linspace) \
    X(sparse_lookup, TN_ONLY(TN_INT64), NULL) \
    X(sparse_combine, TN_ONLY(TN_INT64), NULL) \
    X(sparse_matmul, TN_ONLY(TN_INT64), NULL) \
    X(col2im, CPU_SINGLE, NULL) \
    X(max_pool2d, CPU_SINGLE, NULL) \
    X(max_pool2d_backward, CPU_SINGLE, NULL) \
    X(avg_pool2d, CPU_SINGLE, cpu_suits_avg_pool2d) \
    X(convolve, CPU_SINGLE, NULL) \
    X(convolve_input_grad, CPU_SINGLE, NULL) \
    X(convolve_weight_grad, CPU_SINGLE, NULL) \
    X(attention_weights, CPU_SINGLE, NULL) \
    X(attention, CPU_SINGLE, NULL) \
    X(attention_backward, CPU_SINGLE, NULL)

typedef bool cpu_condition(const tn_op_call *call);
cpu_condition cpu_suits_softmax, cpu_suits_loss, cpu_suits_layer_norm,
    cpu_suits_layer_norm_backward, cpu_suits_rms_norm, cpu_suits_rms_norm_backward,
    cpu_suits_batch_normalize, cpu_suits_batch_normalize_backward, cpu_suits_avg_pool2d,
    cpu_suits_top_k, cpu_suits_searchsorted, cpu_suits_uniform, cpu_suits_normal,
    cpu_suits_permutation, cpu_suits_ramp, cpu_suits_linspace;

#define CPU_DECLARE_NAMED(op, ...) tn_status cpu_##op(cpu_device *device, const tn_op_call *call);
CPU_NAMED(CPU_DECLARE_NAMED)

#define CPU_NUMBER_NAMED(op, ...) CPU_NAMED_##op,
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
    float packed[CPU_PRODUCT_FLOATS]; /* cpu_multiply's */
    float tiles[2][CPU_TILE_FLOATS];
} cpu_workspace;

typedef void (*cpu_item)(const void *job, int64_t item, cpu_workspace *space);

/* Runs each of `count` items, of `work` simple steps each, on the thread pool. */
tn_status cpu_run_items(cpu_device *device, int64_t count, int64_t work, cpu_item run,
                        const void *job);

/* Cuts `all` into runs of rows, of `steps` simple steps an element, and gives each to `run`. */
typedef void (*cpu_rows_item)(const void *job, const cpu_rows *rows);
void cpu_run_rows(cpu_rows all, int64_t steps, cpu_rows_item run, const void *job);

/* Room for `count` float32 partial results like `total`, which is that room if count is 1. */
tn_tensor *cpu_partials(tn_tensor *total, int64_t count);
tn_status cpu_add_partials(tn_tensor *total, tn_tensor *partials);

/* A float32 product of any size, on this thread. cpu_prepare_multiply must have succeeded. */
tn_status cpu_prepare_multiply(const cpu_isa *isa);
void cpu_multiply(const cpu_isa *isa, cpu_product product, cpu_workspace *space);

static inline cpu_view cpu_rows_at(const float *data, int64_t row_stride)
{
    return (cpu_view){(char *)data, row_stride, 1};
}

#endif
