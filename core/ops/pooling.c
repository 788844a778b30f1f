/* Pooling. */
#include "ops/windows.h"

#include <math.h>

enum { KERNEL_SIZE, STRIDE, PADDING, CEIL_MODE, DILATION, COUNT_INCLUDE_PAD = DILATION };

#define POOL_ATTRIBUTES \
    {.name = "kernel_size", .type = TN_ATTRIBUTE_LIST, .required = true}, \
        {.name = "stride", .type = TN_ATTRIBUTE_LIST}, \
        {.name = "padding", .type = TN_ATTRIBUTE_LIST}, \
    { \
        .name = "ceil_mode", .type = TN_ATTRIBUTE_BOOL \
    }

static const tn_attribute_def max_attributes[] = {POOL_ATTRIBUTES,
                                                  {.name = "dilation", .type = TN_ATTRIBUTE_LIST}};
static const tn_attribute_def avg_attributes[] = {
    POOL_ATTRIBUTES,
    {.name = "count_include_pad", .type = TN_ATTRIBUTE_BOOL, .fallback.integer = true}};

typedef struct pooling {
    tn_attribute geometry[TN_GEOMETRY];
    tn_shape image, result, batched_result; /* the first and the last have four axes */
} pooling;

/* The padding after the input becomes just what the last window needs. */
static tn_status fit_axis(const tn_op_call *call, tn_attribute *geometry, int axis)
{
    int64_t size = geometry[TN_INPUT_SIZE].list.sizes[axis],
            kernel = geometry[TN_KERNEL_SIZE].list.sizes[axis];
    int64_t stride = geometry[TN_STRIDE].list.sizes[axis],
            *padding = geometry[TN_PADDING].list.sizes + axis;
    int64_t span = geometry[TN_DILATION].list.sizes[axis] * (kernel - 1) + 1;
    if (kernel < 1 || stride < 1 || padding[0] > kernel / 2)
        return tn_fail(
            TN_ERROR_ARGUMENT,
            "kernel_size %s and stride %s must be positive, and padding %s at most half the kernel",
            tn_shape_text(geometry[TN_KERNEL_SIZE].list).text,
            tn_shape_text(geometry[TN_STRIDE].list).text,
            tn_shape_text(call->attributes[PADDING].list).text);
    int64_t room =
        size + 2 * padding[0] - span + (call->attributes[CEIL_MODE].integer ? stride - 1 : 0);
    int64_t last_start = room / stride * stride;
    if (call->attributes[CEIL_MODE].integer && last_start >= size + padding[0])
        last_start -= stride; /* a window never starts in the padding */
    int64_t needed = last_start + span - size - padding[0];
    padding[2] = room < 0 ? padding[0] : needed > 0 ? needed : 0;
    return TN_OK;
}

static tn_status pose(const tn_op_call *call, pooling *p)
{
    const tn_tensor *x = call->inputs[call->input_count - 1];
    tn_attribute *geometry = p->geometry;
    *p = (pooling){0};
    if (tn_rank(x) < 3 || tn_rank(x) > 4 || tn_size(x, -2) == 0 || tn_size(x, -1) == 0)
        return tn_fail(TN_ERROR_SHAPE,
                       "shape %s is not (N, C, H, W) or (C, H, W), with H and W above 0",
                       tn_shape_text(x->layout.shape).text);
    geometry[TN_INPUT_SIZE].list = TN_SHAPE(tn_size(x, -2), tn_size(x, -1));
    geometry[TN_DILATION].list = TN_SHAPE(1, 1);
    if (tn_spatial_pair(call, KERNEL_SIZE, 2, TN_SHAPE(0, 0), 0, &geometry[TN_KERNEL_SIZE].list) ||
        tn_spatial_pair(call, STRIDE, 2, geometry[TN_KERNEL_SIZE].list, 0,
                        &geometry[TN_STRIDE].list) ||
        tn_spatial_pair(call, PADDING, 2, TN_SHAPE(0, 0), 0, &geometry[TN_PADDING].list) ||
        (call->op->def.attributes == max_attributes &&
         tn_spatial_pair(call, DILATION, 2, TN_SHAPE(1, 1), 0, &geometry[TN_DILATION].list)) ||
        fit_axis(call, geometry, 0) || fit_axis(call, geometry, 1))
        return TN_ERROR_ARGUMENT;
    geometry[TN_PADDING].list.rank = 4;
    int64_t counts[2], batch = tn_rank(x) == 4 ? tn_size(x, 0) : 1;
    tn_status status = tn_count_windows(geometry, counts);
    p->image = TN_SHAPE(batch, tn_size(x, -3), tn_size(x, -2), tn_size(x, -1));
    p->batched_result = TN_SHAPE(batch, tn_size(x, -3), counts[0], counts[1]);
    p->result = tn_shape_reduced(&p->batched_result, tn_rank(x) == 3, false);
    return status;
}

static tn_status pool_infer(const tn_op_call *call, tn_inference *inference)
{
    pooling p;
    tn_status status = pose(call, &p);
    return status ? status : tn_infer_shaped(call, p.result, inference);
}

/* 1 where a window is inside the input, and 0 where it is in the padding. */
static tn_tensor *coverage(const tn_attribute *geometry, tn_dtype dtype)
{
    const int64_t *size = geometry[TN_INPUT_SIZE].list.sizes;
    return tn_im2col(tn_ones(TN_SHAPE(1, 1, size[0], size[1]), dtype), geometry, 0);
}

/* Adds an image and sets what both pools have. Gives the image's shape. */
static tn_shape sample_pool(tn_sampler *sampler, tn_shape *result)
{
    int64_t kernel = tn_sample_integer(sampler, 2, 3), stride = tn_sample_integer(sampler, 1, 3);
    int64_t padding = tn_sample_integer(sampler, 0, 1), batch = tn_sample_size(sampler, 2);
    tn_shape image = TN_SHAPE(batch, 2, tn_sample_integer(sampler, 5, 6), 5);
    image.sizes[3] += tn_sample_size(sampler, 13);
    tn_sample_attribute(sampler, KERNEL_SIZE)->list = TN_SHAPE(kernel);
    tn_sample_attribute(sampler, STRIDE)->list = TN_SHAPE(stride);
    tn_sample_attribute(sampler, PADDING)->list = TN_SHAPE(padding);
    *result = image;
    for (int axis = 2; axis < 4; axis++)
        result->sizes[axis] = (image.sizes[axis] + 2 * padding - kernel) / stride + 1;
    return image;
}

static void sample_forward(tn_sampler *sampler)
{
    tn_shape result, image = sample_pool(sampler, &result);
    tn_sample_input(sampler, tn_shape_reduced(&image, tn_sample_integer(sampler, 0, 3) == 0, false),
                    TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, CEIL_MODE)->integer = tn_sample_integer(sampler, 0, 1);
}

/* ---- max_pool2d ---- */

static tn_tensor *max_pool2d_lower(const tn_op_call *call)
{
    pooling p;
    pose(call, &p);
    tn_tensor *columns = tn_im2col(tn_reshape(call->inputs[0], p.image), p.geometry, -INFINITY);
    return tn_reshape(tn_max(columns, TN_AXES(2, 3), false), p.result);
}

static tn_status max_backward_infer(const tn_op_call *call, tn_inference *inference)
{
    pooling p;
    tn_status status = pose(call, &p);
    if (!status)
        status = tn_expect_shape(call->inputs[0], &p.result, "the gradient");
    return status ? status : tn_infer_shaped(call, *tn_input_shape(call, 1), inference);
}

/* The padding ties with an input of -inf, and must not win. */
static tn_tensor *first_maximum(tn_tensor *columns, const tn_attribute *geometry)
{
    if (tn_shape_equal(&geometry[TN_PADDING].list, &TN_SHAPE(0, 0, 0, 0)))
        return tn_argmax(columns, TN_AXES(2, 3), true);
    tn_tensor *tied = tn_equal(columns, tn_max(columns, TN_AXES(2, 3), true));
    tied = tn_bitwise_and(tied, tn_astype(coverage(geometry, tn_dtype_of(columns)), TN_BOOL));
    return tn_argmax(tn_bitwise_or(tied, tn_not_equal(columns, columns)), TN_AXES(2, 3), true);
}

/* Whether the windows cover the image with no overlap, gap or padding. */
static bool tiles(const pooling *p)
{
    const tn_attribute *geometry = p->geometry;
    const int64_t *kernel = geometry[TN_KERNEL_SIZE].list.sizes;
    return tn_shape_equal(&geometry[TN_STRIDE].list, &geometry[TN_KERNEL_SIZE].list) &&
           tn_shape_equal(&geometry[TN_PADDING].list, &TN_SHAPE(0, 0, 0, 0)) &&
           tn_shape_equal(&geometry[TN_DILATION].list, &TN_SHAPE(1, 1)) &&
           p->image.sizes[2] % kernel[0] == 0 && p->image.sizes[3] % kernel[1] == 0;
}

static tn_tensor *max_backward_lower(const tn_op_call *call)
{
    pooling p;
    pose(call, &p);
    tn_tensor *x = tn_detach(call->inputs[1]);
    tn_tensor *columns = tn_im2col(tn_reshape(x, p.image), p.geometry, -INFINITY);
    tn_tensor *first = first_maximum(columns, p.geometry);
    const int64_t *kernel = p.geometry[TN_KERNEL_SIZE].list.sizes;
    tn_tensor *chosen = tn_equal(tn_flat_indices(TN_SHAPE(kernel[0], kernel[1], 1, 1)), first);
    tn_tensor *grad = tn_reshape(call->inputs[0], tn_shape_of(first));
    if (!tiles(&p))
        return tn_reshape(tn_col2im(tn_masked(chosen, grad), p.geometry), *tn_input_shape(call, 1));
    /* Tiles need only be put in place. As from tn_col2im's sums, no -0 comes out. */
    grad = tn_masked(chosen, tn_masked(tn_not_equal(grad, tn_scalar(0)), grad));
    return tn_reshape(tn_permute_dims(grad, TN_AXES(0, 1, 4, 2, 5, 3)), *tn_input_shape(call, 1));
}

static void max_backward_samples(tn_sampler *sampler)
{
    tn_shape result, image = sample_pool(sampler, &result);
    tn_sample_input(sampler, result, TN_DOMAIN_ANY);
    tn_sample_input(sampler, image, TN_DOMAIN_ANY);
}

TN_BUILTIN(max_pool2d_backward, .summary = "the gradient of max_pool2d, from (gradient, input)",
           .input_count = 2, TN_ATTRIBUTES(max_attributes), .dtypes = TN_FLOATS,
           .infer = max_backward_infer, .lower = max_backward_lower,
           .samples = max_backward_samples);

static tn_tensor *max_pool2d_vjp(const tn_op_call *call, int input)
{
    return tn_apply(&max_pool2d_backward_op, TN_INPUTS(call->grads[0], call->inputs[input]),
                    call->attributes);
}

static void max_pool2d_samples(tn_sampler *sampler)
{
    sample_forward(sampler);
    tn_sample_attribute(sampler, DILATION)->list = TN_SHAPE(tn_sample_integer(sampler, 1, 2));
}

TN_BUILTIN(max_pool2d, .summary = "the maximum of each window of the last two axes",
           .input_count = 1, TN_ATTRIBUTES(max_attributes), .flags = TN_OP_KEEPS_HALVES,
           .dtypes = TN_FLOATS, .infer = pool_infer, .lower = max_pool2d_lower,
           .vjp = max_pool2d_vjp, .samples = max_pool2d_samples);

tn_tensor *tn_max_pool2d(tn_tensor *x, tn_shape kernel_size, const tn_pool_options *given)
{
    if (TN_CHECK_RESERVED(tn_pool_options, given))
        return tn_error(tn_fail_in(TN_ERROR_ARGUMENT, "max_pool2d"));
    tn_pool_options options = given ? *given : (tn_pool_options){0};
    if (options.exclude_padding)
        return tn_error(
            tn_fail(TN_ERROR_ARGUMENT, "max_pool2d: exclude_padding is only for the average"));
    return tn_apply(&max_pool2d_op, &x,
                    TN_VALUES({.list = kernel_size}, {.list = options.stride},
                              {.list = options.padding}, {.integer = options.ceil_mode},
                              {.list = options.dilation}));
}

/* ---- avg_pool2d ---- */

/* Padding that counts is input, for the divisor. What ceil_mode adds to it never counts. */
static tn_tensor *divisors(const tn_op_call *call, pooling p)
{
    for (int axis = 0; call->attributes[COUNT_INCLUDE_PAD].integer && axis < 2; axis++) {
        int64_t *padding = p.geometry[TN_PADDING].list.sizes + axis;
        int64_t after = padding[2] < padding[0] ? padding[2] : padding[0];
        p.geometry[TN_INPUT_SIZE].list.sizes[axis] += padding[0] + after;
        padding[0] = 0;
        padding[2] -= after;
    }
    return tn_sum(tn_astype(coverage(p.geometry, TN_FLOAT32), TN_INT32), TN_AXES(2, 3), false);
}

static tn_tensor *avg_pool2d_lower(const tn_op_call *call)
{
    pooling p;
    pose(call, &p);
    tn_tensor *x = tn_reshape(call->inputs[0], p.image);
    tn_tensor *sums = tn_sum(tn_im2col(x, p.geometry, 0), TN_AXES(2, 3), false);
    return tn_reshape(tn_divide(sums, divisors(call, p)), p.result);
}

static tn_tensor *avg_pool2d_vjp(const tn_op_call *call, int input)
{
    pooling p;
    pose(call, &p);
    const int64_t *n = p.batched_result.sizes, *kernel = p.geometry[TN_KERNEL_SIZE].list.sizes;
    tn_tensor *grad = tn_reshape(call->grads[0], TN_SHAPE(n[0], n[1], 1, 1, n[2], n[3]));
    tn_tensor *shares = tn_broadcast_to(tn_divide(grad, divisors(call, p)),
                                        TN_SHAPE(n[0], n[1], kernel[0], kernel[1], n[2], n[3]));
    return tn_reshape(tn_col2im(shares, p.geometry), *tn_input_shape(call, input));
}

static void avg_pool2d_samples(tn_sampler *sampler)
{
    sample_forward(sampler);
    tn_sample_attribute(sampler, COUNT_INCLUDE_PAD)->integer = tn_sample_integer(sampler, 0, 1);
}

TN_BUILTIN(avg_pool2d, .summary = "the mean of each window of the last two axes", .input_count = 1,
           TN_ATTRIBUTES(avg_attributes), .flags = TN_OP_EXACT_SUMS, .dtypes = TN_FLOATS,
           .infer = pool_infer, .lower = avg_pool2d_lower, .vjp = avg_pool2d_vjp,
           .saves = TN_SAVES_NOTHING, .samples = avg_pool2d_samples);

tn_tensor *tn_avg_pool2d(tn_tensor *x, tn_shape kernel_size, const tn_pool_options *given)
{
    if (TN_CHECK_RESERVED(tn_pool_options, given))
        return tn_error(tn_fail_in(TN_ERROR_ARGUMENT, "avg_pool2d"));
    tn_pool_options options = given ? *given : (tn_pool_options){0};
    if (options.dilation.rank)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT, "avg_pool2d: dilation is only for the maximum"));
    return tn_apply(&avg_pool2d_op, &x,
                    TN_VALUES({.list = kernel_size}, {.list = options.stride},
                              {.list = options.padding}, {.integer = options.ceil_mode},
                              {.integer = !options.exclude_padding}));
}

/* ---- Global pooling ---- */

static tn_shape spatial_axes(const tn_tensor *x)
{
    tn_shape axes = {0};
    for (int axis = 2; axis < tn_rank(x); axis++)
        axes.sizes[axes.rank++] = axis;
    return axes;
}

static tn_status global_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *shape = tn_input_shape(call, 0);
    if (shape->rank < 3)
        return tn_fail(TN_ERROR_SHAPE, "shape %s is not (N, C, ...)", tn_shape_text(*shape).text);
    return tn_infer_shaped(call, tn_shape_reduced(shape, ~3U, true), inference);
}

static void global_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 3);
    for (int axis = 2; axis < shape.rank; axis++)
        shape.sizes[axis] += shape.sizes[axis] == 0;
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
}

#define GLOBAL(name, fold, text) \
    static tn_tensor *name##_lower(const tn_op_call *call) \
    { \
        return fold(call->inputs[0], spatial_axes(call->inputs[0]), true); \
    } \
    TN_BUILTIN(name, .summary = text, .input_count = 1, \
               .flags = TN_OP_INLINE | TN_OP_KEEPS_HALVES, .dtypes = TN_FLOATS, \
               .infer = global_infer, .lower = name##_lower, .samples = global_samples); \
    TN_UNARY_FUNCTION(name)

GLOBAL(global_avg_pool, tn_mean, "the mean of each channel of (N, C, ...)")
GLOBAL(global_max_pool, tn_max, "the maximum of each channel of (N, C, ...)")
