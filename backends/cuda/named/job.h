/* One launch of a named kernel: its axes, the tensors on them, and the grid that suits them. */
#ifndef TENON_CUDA_NAMED_JOB_H
#define TENON_CUDA_NAMED_JOB_H

#include "../kernel.h"
#include "../kernels/named_parameters.h"
#include "methods.h"

#include <tenon/plugin.h>
#include <tenon/tenon.h>

/* Sets of axes are masks, with bit 0 for the first. */
#define CUDA_ALL_AXES (~0U)

typedef struct cuda_job {
    cuda_named_variant named;
    tn_device *owner; /* of the tensors */
    int rank;
    uint32_t inner;
    cuda_space space;
    tn_number immediates[NAMED_IMMEDIATES];
    int64_t label_limit;
    bool huge;        /* needs 64-bit indices for more than its axes show */
    tn_status status; /* of the first tensor that could not be bound; running it gives this */
} cuda_job;

void cuda_job_begin(cuda_job *job, cuda_named_variant named, tn_shape shape, uint32_t inner);

/* Lays the axes of `x` along the job's `axes`. If it has fewer, it is broadcast; if more, the last
 * are left to the kernel. NULL binds nothing, and the job declines an empty tensor. */
void cuda_job_bind(cuda_job *job, int operand, const tn_tensor *x, uint32_t axes);

/* Makes an operand's offset the coordinate along an axis. */
void cuda_job_count_along(cuda_job *job, int operand, int axis);

/* Runs a kernel of kernels/rows.cu, which folds each row `folds` times. Unless it `writes_rows`,
 * only a row's leading thread has work after that. */
tn_status cuda_job_run_rows(cuda_device *device, cuda_job *job, int folds, bool writes_rows);

/* Runs any other kernel, with the axes as they are and their number compiled in. */
tn_status cuda_job_run(cuda_device *device, cuda_job *job, int64_t blocks);

/* Drops and merges what axes it can. */
void cuda_job_tidy(cuda_job *job);

static inline tn_dtype cuda_number_dtype(tn_dtype dtype)
{
    return tn_dtype_in(dtype, TN_HALVES) ? TN_FLOAT32 : dtype;
}

/* An axis that `infer` has accepted, counted from the start. */
static inline int cuda_axis_of(const tn_tensor *x, int64_t axis)
{
    return (int)(axis < 0 ? axis + tn_rank(x) : axis);
}

/* The least power of two that is `count` or more, as its exponent. */
static inline int cuda_bits_for(int64_t count)
{
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

#endif
