/* Convolution. conv1d and conv2d put their arguments in one plain form, `convolve`. That and its
 * two gradients are each other's gradients, and are what a backend claims. */
#include "dispatch/launch.h"
#include "ops/windows.h"

#include <inttypes.h>

enum { GROUPS = TN_GEOMETRY };

static const tn_attribute_def plain_attributes[] = {
    TN_GEOMETRY_ATTRIBUTES,
    {.name = "groups", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = 1}};

/* Each of the three ops is given two of these, and computes the third. */
typedef enum role { IMAGE, WEIGHT, RESULT } role;

typedef struct problem {
    tn_shape shapes[3]; /* by role */
    tn_shape columns;
    tn_shape grouped[3]; /* (N, G, C/G * KH * KW, OH * OW), (G, O/G, C/G * KH * KW), (N, G, O/G, OH
                          * OW) */
} problem;

static tn_status pose(const tn_attribute *attributes, tn_tensor *const *given, problem *p)
{
    int64_t groups = attributes[GROUPS].integer, counts[2];
    const int64_t *kernel = attributes[TN_KERNEL_SIZE].list.sizes,
                  *size = attributes[TN_INPUT_SIZE].list.sizes;
    int64_t batch = tn_size(given[IMAGE] ? given[IMAGE] : given[RESULT], 0),
            channels = tn_size(given[IMAGE], 1);
    int64_t outputs = given[WEIGHT] ? tn_size(given[WEIGHT], 0) : tn_size(given[RESULT], 1);
    *p = (problem){0};
    tn_status status = tn_count_windows(attributes, counts);
    if (status)
        return status;
    if (groups < 1 ||
        (!given[IMAGE] && __builtin_mul_overflow(tn_size(given[WEIGHT], 1), groups, &channels)) ||
        channels % groups || outputs % groups)
        return tn_fail(TN_ERROR_SHAPE,
                       "%" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                       " output channels",
                       groups, channels, outputs);
    p->shapes[IMAGE] = TN_SHAPE(batch, channels, size[0], size[1]);
    p->shapes[WEIGHT] = TN_SHAPE(outputs, channels / groups, kernel[0], kernel[1]);
    p->shapes[RESULT] = TN_SHAPE(batch, outputs, counts[0], counts[1]);
    p->columns = TN_SHAPE(batch, channels, kernel[0], kernel[1], counts[0], counts[1]);
    static const char *const names[] = {"the input", "the weight", "the gradient"};
    for (int i = IMAGE; !status && i <= RESULT; i++)
        status = tn_expect_shape(given[i], &p->shapes[i], names[i]);
    if (status || (status = tn_check_shape(&p->columns)))
        return status;
    int64_t terms = channels / groups * kernel[0] * kernel[1], places = counts[0] * counts[1];
    p->grouped[IMAGE] = TN_SHAPE(batch, groups, terms, places);
    p->grouped[WEIGHT] = TN_SHAPE(groups, outputs / groups, terms);
    p->grouped[RESULT] = TN_SHAPE(batch, groups, outputs / groups, places);
    return TN_OK;
}

static role role_of_output(const tn_op_call *call)
{
    return *(const role *)call->op->def.data;
}

/* The inputs come in the order of their roles. */
static role role_of_input(role output, int input)
{
    return (role)(input + (input >= (int)output));
}

static tn_status pose_call(const tn_op_call *call, tn_tensor **given, problem *p)
{
    given[role_of_output(call)] = NULL;
    for (int i = 0; i < 2; i++)
        given[role_of_input(role_of_output(call), i)] = call->inputs[i];
    return pose(call->attributes, given, p);
}

static tn_status plain_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_tensor *given[3] = {0};
    problem p;
    tn_status status = pose_call(call, given, &p);
    if (!status && call->input_count > 2)
        status = tn_expect_shape(call->inputs[2], &TN_SHAPE(p.shapes[WEIGHT].sizes[0]), "the bias");
    return status ? status : tn_infer_shaped(call, p.shapes[role_of_output(call)], inference);
}

static tn_tensor *plain_lower(const tn_op_call *call)
{
    tn_tensor *m[3] = {0}, *result; /* the two that are given, as batches of matrices */
    problem p;
    pose_call(call, m, &p);
    for (int i = IMAGE; i <= RESULT; i++)
        m[i] = m[i] ? tn_reshape(i == IMAGE ? tn_im2col(m[i], call->attributes, 0) : m[i],
                                 p.grouped[i])
                    : NULL;
    if (!m[IMAGE]) {
        result = tn_matmul(tn_matrix_transpose(m[WEIGHT]), m[RESULT]);
        return tn_col2im(tn_reshape(result, p.columns), call->attributes);
    }
    if (!m[WEIGHT])
        return tn_reshape(
            tn_sum(tn_matmul(m[RESULT], tn_matrix_transpose(m[IMAGE])), TN_AXES(0), false),
            p.shapes[WEIGHT]);
    const int64_t *rows = p.grouped[WEIGHT].sizes;
    tn_tensor *bias =
        call->inputs[2] ? tn_reshape(call->inputs[2], TN_SHAPE(rows[0], rows[1], 1)) : NULL;
    return tn_reshape(tn_matrix_product(m[WEIGHT], m[IMAGE], bias), p.shapes[RESULT]);
}

static const tn_op *op_giving(role output);

/* The output's gradient takes the output's role, and the input in question is computed. */
static tn_tensor *plain_vjp(const tn_op_call *call, int input)
{
    if (input == 2)
        return tn_sum(call->grads[0], TN_AXES(0, 2, 3), false);
    role output = role_of_output(call), wanted = role_of_input(output, input);
    tn_tensor *other = call->inputs[1 - input], *grad = call->grads[0];
    bool other_first = role_of_input(output, 1 - input) < output;
    return tn_apply(op_giving(wanted),
                    TN_INPUTS(other_first ? other : grad, other_first ? grad : other, NULL),
                    call->attributes);
}

static void sample_plain(tn_sampler *sampler, role output)
{
    int64_t counts[2], batch = tn_sample_size(sampler, 2),
                       groups = tn_sample_integer(sampler, 1, 2);
    int64_t in = tn_sample_integer(sampler, 1, 3), out = tn_sample_integer(sampler, 1, 3);
    tn_sample_geometry(sampler, counts);
    const tn_attribute *geometry = tn_sample_attribute(sampler, 0);
    const int64_t *kernel = geometry[TN_KERNEL_SIZE].list.sizes,
                  *size = geometry[TN_INPUT_SIZE].list.sizes;
    const tn_shape shapes[] = {TN_SHAPE(batch, in * groups, size[0], size[1]),
                               TN_SHAPE(out * groups, in, kernel[0], kernel[1]),
                               TN_SHAPE(batch, out * groups, counts[0], counts[1])};
    for (int i = 0; i < 2; i++)
        tn_sample_input(sampler, shapes[role_of_input(output, i)], TN_DOMAIN_ANY);
    if (output == RESULT)
        tn_sample_optional(sampler, TN_SHAPE(out * groups), TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, GROUPS)->integer = groups;
}

#define PLAIN(name, ROLE, ...) \
    static void name##_samples(tn_sampler *sampler) \
    { \
        sample_plain(sampler, ROLE); \
    } \
    TN_BUILTIN(name, TN_ATTRIBUTES(plain_attributes), .dtypes = TN_FLOATS, .infer = plain_infer, \
               .lower = plain_lower, .vjp = plain_vjp, .samples = name##_samples, \
               .data = &(const role){ROLE}, __VA_ARGS__)

PLAIN(convolve, RESULT, .summary = "conv2d of (input, weight, bias) with its geometry spelled out",
      .input_count = 3, .optional_inputs = 1, .flags = TN_OP_KEEPS_HALVES | TN_OP_EXACT_SUMS);
PLAIN(convolve_input_grad, IMAGE,
      .summary = "the gradient of convolve's input, from (weight, gradient)", .input_count = 2,
      .flags = TN_OP_EXACT_SUMS);
PLAIN(convolve_weight_grad, WEIGHT,
      .summary = "the gradient of convolve's weight, from (input, gradient)", .input_count = 2,
      .flags = TN_OP_EXACT_SUMS);

static const tn_op *op_giving(role output)
{
    return output == IMAGE    ? &convolve_input_grad_op
           : output == WEIGHT ? &convolve_weight_grad_op
                              : &convolve_op;
}

/* ---- conv1d and conv2d ---- */

enum { STRIDE, PADDING, DILATION, USER_GROUPS, PADDING_SAME };

static const tn_attribute_def conv_attributes[] = {
    {.name = "stride", .type = TN_ATTRIBUTE_LIST},
    {.name = "padding", .type = TN_ATTRIBUTE_LIST},
    {.name = "dilation", .type = TN_ATTRIBUTE_LIST},
    {.name = "groups", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = 1},
    {.name = "padding_same", .type = TN_ATTRIBUTE_BOOL}};

static int spatial_axes(const tn_op_call *call)
{
    return *(const int *)call->op->def.data;
}

/* An input or a weight with four axes: a batch of 1, or a height of 1, where it has none. */
static tn_shape four_axes(const tn_op_call *call, int input)
{
    const tn_tensor *x = call->inputs[input];
    int axes = spatial_axes(call);
    return TN_SHAPE(tn_rank(x) == axes + 2 ? tn_size(x, 0) : 1, tn_size(x, -axes - 1),
                    axes == 2 ? tn_size(x, -2) : 1, tn_size(x, -1));
}

static tn_status plain_form(const tn_op_call *call, tn_attribute *plain)
{
    int axes = spatial_axes(call), rank = tn_rank(call->inputs[0]);
    tn_shape image = four_axes(call, 0), weight = four_axes(call, 1), padding = {0};
    int64_t groups = plain[GROUPS].integer = call->attributes[USER_GROUPS].integer;
    if (rank < axes + 1 || rank > axes + 2 || tn_rank(call->inputs[1]) != axes + 2 || groups < 1 ||
        image.sizes[1] % groups || weight.sizes[0] % groups ||
        image.sizes[1] / groups != weight.sizes[1])
        return tn_fail(
            TN_ERROR_SHAPE,
            "an input of shape %s does not go with a weight of shape %s and groups = %" PRId64
            ": it takes (N, in, ...) and (out, in / groups, ...), with %d spatial axes",
            tn_shape_text(*tn_input_shape(call, 0)).text,
            tn_shape_text(*tn_input_shape(call, 1)).text, groups, axes);
    plain[TN_INPUT_SIZE].list = TN_SHAPE(image.sizes[2], image.sizes[3]);
    plain[TN_KERNEL_SIZE].list = TN_SHAPE(weight.sizes[2], weight.sizes[3]);
    if (tn_spatial_pair(call, STRIDE, axes, TN_SHAPE(1, 1), 1, &plain[TN_STRIDE].list) ||
        tn_spatial_pair(call, DILATION, axes, TN_SHAPE(1, 1), 1, &plain[TN_DILATION].list) ||
        tn_spatial_pair(call, PADDING, axes, TN_SHAPE(0, 0), 0, &padding))
        return TN_ERROR_ARGUMENT;
    plain[TN_PADDING].list =
        TN_SHAPE(padding.sizes[0], padding.sizes[1], padding.sizes[0], padding.sizes[1]);
    for (int axis = 0; call->attributes[PADDING_SAME].integer && axis < 2; axis++) {
        if (plain[TN_STRIDE].list.sizes[axis] != 1 || padding.sizes[axis] ||
            weight.sizes[2 + axis] > INT32_MAX)
            return tn_fail(TN_ERROR_ARGUMENT,
                           "padding_same needs a stride of 1, and no other padding");
        int64_t total = plain[TN_DILATION].list.sizes[axis] * (weight.sizes[2 + axis] - 1);
        plain[TN_PADDING].list.sizes[axis] = total / 2;
        plain[TN_PADDING].list.sizes[axis + 2] = total - total / 2;
    }
    return TN_OK;
}

static tn_status conv_shape(const tn_op_call *call, tn_attribute *plain, tn_shape *shape)
{
    int64_t counts[2] = {0}, outputs = tn_size(call->inputs[1], 0);
    tn_status status = plain_form(call, plain);
    if (!status)
        status = tn_count_windows(plain, counts);
    *shape = tn_shape_reduced(&TN_SHAPE(tn_size(call->inputs[0], 0), outputs, counts[0], counts[1]),
                              (tn_rank(call->inputs[0]) == spatial_axes(call) + 1) |
                                  (spatial_axes(call) == 1) << 2,
                              false);
    return status ? status : tn_expect_shape(call->inputs[2], &TN_SHAPE(outputs), "the bias");
}

static tn_status conv_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_attribute plain[TN_GEOMETRY + 1];
    tn_shape shape;
    tn_status status = conv_shape(call, plain, &shape);
    return status ? status : tn_infer_shaped(call, shape, inference);
}

static tn_tensor *conv_lower(const tn_op_call *call)
{
    tn_attribute plain[TN_GEOMETRY + 1];
    tn_shape shape;
    conv_shape(call, plain, &shape);
    tn_tensor *image = tn_reshape(call->inputs[0], four_axes(call, 0));
    tn_tensor *weight = tn_reshape(call->inputs[1], four_axes(call, 1));
    return tn_reshape(tn_apply(&convolve_op, TN_INPUTS(image, weight, call->inputs[2]), plain),
                      shape);
}

static void sample_conv(tn_sampler *sampler, int axes)
{
    int64_t groups = tn_sample_attribute(sampler, USER_GROUPS)->integer =
        tn_sample_integer(sampler, 1, 2);
    tn_shape image = TN_SHAPE(tn_sample_size(sampler, 2), 2 * groups),
             weight = TN_SHAPE(3 * groups, 2);
    for (int axis = 0; axis < axes; axis++) {
        image.sizes[image.rank++] = tn_sample_integer(sampler, 5, 7);
        weight.sizes[weight.rank++] = tn_sample_integer(sampler, 1, 3);
    }
    tn_sample_input(sampler, tn_shape_reduced(&image, tn_sample_integer(sampler, 0, 3) == 0, false),
                    TN_DOMAIN_ANY);
    tn_sample_input(sampler, weight, TN_DOMAIN_ANY);
    tn_sample_optional(sampler, TN_SHAPE(3 * groups), TN_DOMAIN_ANY);
    bool same = tn_sample_integer(sampler, 0, 2) == 0;
    tn_sample_attribute(sampler, PADDING_SAME)->integer = same;
    for (int i = same ? DILATION : STRIDE; i <= DILATION; i++)
        tn_sample_attribute(sampler, i)->list = TN_SHAPE(tn_sample_integer(sampler, 1, 2));
}

static tn_tensor *apply_conv(const tn_op *op, tn_tensor *const *inputs,
                             const tn_conv_options *given)
{
    if (TN_CHECK_RESERVED(tn_conv_options, given))
        return tn_error(tn_fail_in(TN_ERROR_ARGUMENT, op->def.name));
    tn_conv_options options = given ? *given : (tn_conv_options){0};
    return tn_apply(op, inputs,
                    TN_VALUES({.list = options.stride}, {.list = options.padding},
                              {.list = options.dilation},
                              {.integer = options.groups ? options.groups : 1},
                              {.integer = options.padding_same}));
}

#define CONV(name, axes, text) \
    static void name##_samples(tn_sampler *sampler) \
    { \
        sample_conv(sampler, axes); \
    } \
    TN_BUILTIN(name, .summary = text, .input_count = 3, .optional_inputs = 1, \
               TN_ATTRIBUTES(conv_attributes), \
               .flags = TN_OP_INLINE | TN_OP_KEEPS_HALVES | TN_OP_EXACT_SUMS, .dtypes = TN_FLOATS, \
               .infer = conv_infer, .lower = conv_lower, .samples = name##_samples, \
               .data = &(const int){axes}); \
    tn_tensor *tn_##name(tn_tensor *x, tn_tensor *weight, tn_tensor *bias, \
                         const tn_conv_options *options) \
    { \
        return apply_conv(&name##_op, TN_INPUTS(x, weight, bias), options); \
    }

CONV(conv1d, 1,
     "the cross-correlation of (N, in, L) with a weight (out, in / groups, K), plus a bias")
CONV(conv2d, 2,
     "the cross-correlation of (N, in, H, W) with a weight (out, in / groups, KH, KW), plus a bias")
