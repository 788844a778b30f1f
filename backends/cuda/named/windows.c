/* im2col, col2im and max_pool2d. */
#include "job.h"
#include "named.h"

/* Where any term of a coordinate is larger, their sum may not fit in 32 bits. */
#define NARROW_TERM (1 << 28)

/* A job's axes are (N, C, KH, KW, down, across). */
enum { KERNEL_AXES = 0x0c, PLANE_AXES = 0x30, DOWN_AXIS = 4 };

/* Each is (down, across). */
typedef struct geometry {
    int64_t kernel[2], stride[2], padding[2], dilation[2];
} geometry;

/* A list of one size stands for two, and an empty one leaves the pair as it is. */
static void read_pair(const tn_attribute *attribute, int64_t pair[2])
{
    for (int axis = 0; axis < 2 && attribute->list.rank > 0; axis++)
        pair[axis] = attribute->list.sizes[attribute->list.rank > 1 ? axis : 0];
}

/* The ops agree on their first three attributes. A pool has ceil_mode before its dilation, which
 * the shape of its result already shows. */
static geometry geometry_of(const tn_op_call *call, bool is_pool)
{
    enum { KERNEL_SIZE, STRIDE, PADDING, DILATION };
    geometry g = {.stride = {1, 1}, .dilation = {1, 1}};
    read_pair(&call->attributes[KERNEL_SIZE], g.kernel);
    read_pair(&call->attributes[KERNEL_SIZE], g.stride);
    read_pair(&call->attributes[STRIDE], g.stride);
    read_pair(&call->attributes[PADDING], g.padding);
    read_pair(&call->attributes[DILATION + is_pool], g.dilation);
    return g;
}

/* Those of a tensor's axes that come before its last two. */
static uint32_t leading_axes(const tn_tensor *x)
{
    return tn_rank(x) == 3 ? 0x02 : tn_rank(x) == 4 ? 0x03 : 0x03 | KERNEL_AXES;
}

/* A thread for each position of the result, the kernel's axes apart. */
static tn_status run_windows(void *device, cuda_method method, const geometry *g, double fill,
                             const tn_tensor *subject, const tn_tensor *winners,
                             const tn_tensor *result)
{
    if (tn_status_of(result) != TN_OK)
        return tn_status_of(result);
    bool batched = tn_rank(result) > 3;
    tn_shape shape = TN_SHAPE(batched ? tn_size(result, 0) : 1, tn_size(result, batched),
                              g->kernel[0], g->kernel[1], tn_size(result, -2), tn_size(result, -1));
    /* Decline before a product of the sizes can overflow, or a winner's number can. */
    if (g->kernel[0] * g->kernel[1] > NARROW_TERM || tn_element_count(result) > INT64_MAX >> 28)
        return TN_ERROR_UNSUPPORTED;
    cuda_named_variant named = {method, tn_dtype_of(subject), .options = winners ? HAS_WINNERS : 0};
    cuda_job job;
    cuda_job_begin(&job, named, shape, KERNEL_AXES);
    cuda_job_bind(&job, SUBJECT, subject, leading_axes(subject));
    cuda_job_bind(&job, WINNERS, winners, leading_axes(subject));
    cuda_job_bind(&job, RESULT, result, leading_axes(result) | PLANE_AXES);
    tn_shape strides = tn_strides_of(subject);
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = tn_size(subject, axis - 2);
        cuda_job_count_along(&job, DOWN + axis, DOWN_AXIS + axis);
        job.immediates[WINDOW_STRIDE + axis].int64 = g->stride[axis];
        job.immediates[WINDOW_PADDING + axis].int64 = g->padding[axis];
        job.immediates[WINDOW_DILATION + axis].int64 = g->dilation[axis];
        job.immediates[SUBJECT_SIZE + axis].int64 = size;
        job.immediates[SUBJECT_STEP + axis].int64 = strides.sizes[strides.rank - 2 + axis];
        job.huge |= shape.sizes[DOWN_AXIS + axis] > NARROW_TERM / g->stride[axis] ||
                    g->kernel[axis] * g->dilation[axis] > NARROW_TERM ||
                    g->padding[axis] > NARROW_TERM;
    }
    job.huge |= tn_element_count(subject) > INT32_MAX;
    job.immediates[WINDOW_FILL].float64 = fill;
    return cuda_job_run(device, &job,
                        cuda_divide_up(cuda_position_count(&job.space.outer), CUDA_BLOCK));
}

tn_status cuda_named_im2col(void *device, const tn_op_call *call)
{
    enum { FILL_VALUE = 5 };
    geometry g = geometry_of(call, false);
    return run_windows(device, CUDA_IM2COL, &g, call->attributes[FILL_VALUE].number,
                       call->inputs[0], NULL, call->outputs[0]);
}

tn_status cuda_named_col2im(void *device, const tn_op_call *call)
{
    geometry g = geometry_of(call, false);
    return run_windows(device, CUDA_COL2IM, &g, 0, call->inputs[0], NULL, call->outputs[0]);
}

tn_status cuda_named_max_pool2d(void *device, const tn_op_call *call)
{
    geometry g = geometry_of(call, true);
    return run_windows(device, CUDA_MAX_POOL, &g, 0, call->inputs[0], NULL, call->outputs[0]);
}

tn_status cuda_named_max_pool2d_backward(void *device, const tn_op_call *call)
{
    geometry g = geometry_of(call, true);
    const tn_tensor *gradient = call->inputs[0];
    const tn_tensor *winners = tn_empty(tn_shape_of(gradient), TN_INT32);
    tn_status status =
        run_windows(device, CUDA_FIND_WINNERS, &g, 0, call->inputs[1], NULL, winners);
    return status != TN_OK
               ? status
               : run_windows(device, CUDA_COL2IM, &g, 0, gradient, winners, call->outputs[0]);
}
