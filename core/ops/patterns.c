/* Tensors whose values follow from their positions. */
#include "dispatch/launch.h"
#include "dispatch/trace.h"
#include "ops/ops.h"

#include <inttypes.h>
#include <math.h>

#define DTYPE_ATTRIBUTE \
    { \
        .name = "dtype", .type = TN_ATTRIBUTE_DTYPE \
    }

static tn_status infer_result(tn_inference *inference, tn_shape shape, tn_dtype dtype)
{
    inference->outputs[0].shape = shape;
    inference->outputs[0].dtype = dtype;
    return TN_OK;
}

static double sample_number(tn_sampler *sampler)
{
    return (double)tn_sample_integer(sampler, 1, 40) / (tn_sample_integer(sampler, 0, 1) ? 1 : 7);
}

/* ---- ramp ---- */

/* Of (outline, slope, intercept): in int64 if those are integers, else in float64. */
static tn_tensor *line_lower(const tn_op_call *call)
{
    tn_tensor *position = tn_emit(TN_OPCODE_INDEX, TN_INT64, NULL);
    if (tn_is_float(call->inputs[1]->dtype))
        position = tn_astype(position, TN_FLOAT64);
    return tn_add(tn_multiply(position, call->inputs[1]), call->inputs[2]);
}

TN_HELPER(line, .input_count = 3, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_same,
          .lower = line_lower);

static bool is_whole(double value)
{
    return value == trunc(value) && fabs(value) < 0x1p63;
}

static tn_status ramp_infer(const tn_op_call *call, tn_inference *inference)
{
    return infer_result(inference, call->attributes[0].list, tn_dtype_attribute(call, 3));
}

static tn_tensor *ramp_lower(const tn_op_call *call)
{
    double slope = call->attributes[1].number, intercept = call->attributes[2].number;
    tn_dtype dtype = tn_dtype_attribute(call, 3);
    tn_tensor *inputs[] = {
        tn_dataless(TN_FORM_SHAPE, call->attributes[0].list, dtype, call->device), tn_scalar(slope),
        tn_scalar(intercept)};
    if (dtype == TN_INT64 && slope == 1 && intercept == 0)
        return tn_flat_indices(call->attributes[0].list);
    if (!tn_is_float(dtype) && is_whole(slope) && is_whole(intercept)) {
        inputs[1] = tn_scalar_int((int64_t)slope);
        inputs[2] = tn_scalar_int((int64_t)intercept);
    }
    return tn_apply(&line_op, inputs, NULL);
}

static void ramp_samples(tn_sampler *sampler)
{
    tn_sample_attribute(sampler, 0)->list = tn_sample_shape(sampler, 0);
    tn_sample_attribute(sampler, 1)->number = sample_number(sampler);
    tn_sample_attribute(sampler, 2)->number = -sample_number(sampler);
    tn_sample_attribute(sampler, 3)->integer = tn_sample_dtype(sampler);
}

static const tn_attribute_def ramp_attributes[] = {
    TN_SHAPE_ATTRIBUTE,
    {.name = "slope", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 1},
    {.name = "intercept", .type = TN_ATTRIBUTE_NUMBER},
    DTYPE_ATTRIBUTE};

TN_BUILTIN(ramp, .summary = "slope * position + intercept, in row-major order",
           TN_ATTRIBUTES(ramp_attributes), .flags = TN_OP_CONSTANT, .infer = ramp_infer,
           .lower = ramp_lower, .samples = ramp_samples);

tn_tensor *tn_ramp(tn_shape shape, double slope, double intercept, tn_dtype dtype)
{
    return tn_apply(
        &ramp_op, NULL,
        TN_VALUES({.list = shape}, {.number = slope}, {.number = intercept}, {.integer = dtype}));
}

/* ---- arange ---- */

static tn_status arange_infer(const tn_op_call *call, tn_inference *inference)
{
    double start = call->attributes[0].number, stop = call->attributes[1].number;
    double step = call->attributes[2].number, count = ceil((stop - start) / step);
    if (!isfinite(count) || !isfinite(step) || count > (double)TN_MAX_ELEMENTS)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "from %g to %g by a step of %g is no range that a tensor holds", start, stop,
                       step);
    bool whole =
        !call->attributes[3].integer && is_whole(start) && is_whole(stop) && is_whole(step);
    return infer_result(inference, TN_SHAPE((int64_t)fmax(count, 0)),
                        whole ? TN_INT64 : tn_dtype_attribute(call, 3));
}

static tn_tensor *arange_lower(const tn_op_call *call)
{
    tn_inference result = {0};
    if (arange_infer(call, &result))
        return tn_error(TN_ERROR_ARGUMENT);
    return tn_ramp(result.outputs[0].shape, call->attributes[2].number, call->attributes[0].number,
                   result.outputs[0].dtype);
}

static void arange_samples(tn_sampler *sampler)
{
    double start = tn_sample_attribute(sampler, 0)->number = -sample_number(sampler);
    double step = tn_sample_attribute(sampler, 2)->number = sample_number(sampler);
    tn_sample_attribute(sampler, 1)->number = start + step * (double)tn_sample_size(sampler, 600);
    tn_sample_attribute(sampler, 3)->integer = tn_sample_dtype(sampler);
}

static const tn_attribute_def arange_attributes[] = {
    {.name = "start", .type = TN_ATTRIBUTE_NUMBER},
    {.name = "stop", .type = TN_ATTRIBUTE_NUMBER, .required = true},
    {.name = "step", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 1},
    DTYPE_ATTRIBUTE};

TN_BUILTIN(arange, .summary = "values a step apart, from start up to but without stop",
           TN_ATTRIBUTES(arange_attributes), .flags = TN_OP_CONSTANT, .dtypes = TN_NUMBERS,
           .infer = arange_infer, .lower = arange_lower, .samples = arange_samples);

tn_tensor *tn_arange(double start, double stop, double step, tn_dtype dtype)
{
    return tn_apply(
        &arange_op, NULL,
        TN_VALUES({.number = start}, {.number = stop}, {.number = step}, {.integer = dtype}));
}

/* ---- linspace ---- */

enum { START, STOP, NUM, ENDPOINT, DTYPE };

/* Of (outline, step, an end, the position of that end). */
static tn_tensor *from_an_end_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs;
    tn_tensor *position = tn_astype(tn_emit(TN_OPCODE_INDEX, TN_INT64, NULL), TN_FLOAT64);
    return tn_add(in[2], tn_multiply(tn_subtract(position, in[3]), in[1]));
}

TN_HELPER(from_an_end, .input_count = 4, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_same,
          .lower = from_an_end_lower);

static tn_status fill_from_an_end(tn_tensor *part, double step, double end, double position)
{
    return tn_apply_into(part, &from_an_end_op,
                         TN_INPUTS(part, tn_scalar(step), tn_scalar(end), tn_scalar(position)), 4,
                         NULL);
}

static tn_status linspace_infer(const tn_op_call *call, tn_inference *inference)
{
    return infer_result(inference, TN_SHAPE(call->attributes[NUM].integer),
                        tn_dtype_attribute(call, DTYPE));
}

/* Each half is measured from its own end, which is then exact. */
static tn_tensor *linspace_lower(const tn_op_call *call)
{
    double start = call->attributes[START].number, stop = call->attributes[STOP].number;
    int64_t count = call->attributes[NUM].integer;
    double steps = fmax(1, (double)(count - (call->attributes[ENDPOINT].integer != 0)));
    double step = count < 2 ? 0 : (stop - start) / steps;
    if (isinf(step)) /* the distance overflows */
        step = stop / steps - start / steps;
    int64_t half = (int64_t)ceil(steps / 2);
    tn_tensor *result = tn_empty(TN_SHAPE(count), tn_dtype_attribute(call, DTYPE));
    tn_status status = fill_from_an_end(tn_narrow(result, 0, 0, half), step, start, 0);
    if (!status)
        status =
            fill_from_an_end(tn_narrow(result, 0, half, count), step, stop, steps - (double)half);
    return status ? tn_error(status) : result;
}

static void linspace_samples(tn_sampler *sampler)
{
    tn_sample_attribute(sampler, START)->number = sample_number(sampler);
    tn_sample_attribute(sampler, STOP)->number = sample_number(sampler);
    tn_sample_attribute(sampler, NUM)->integer = tn_sample_size(sampler, 600);
    tn_sample_attribute(sampler, ENDPOINT)->integer = tn_sample_integer(sampler, 0, 1);
    tn_sample_attribute(sampler, DTYPE)->integer = tn_sample_dtype(sampler);
}

static const tn_attribute_def linspace_attributes[] = {
    {.name = "start", .type = TN_ATTRIBUTE_NUMBER, .required = true},
    {.name = "stop", .type = TN_ATTRIBUTE_NUMBER, .required = true},
    {.name = "num", .type = TN_ATTRIBUTE_INTEGER, .required = true},
    {.name = "endpoint", .type = TN_ATTRIBUTE_BOOL, .fallback.integer = true},
    DTYPE_ATTRIBUTE};

TN_BUILTIN(linspace, .summary = "a number of evenly spaced values from start to stop",
           TN_ATTRIBUTES(linspace_attributes), .flags = TN_OP_CONSTANT, .dtypes = TN_NUMBERS,
           .infer = linspace_infer, .lower = linspace_lower, .samples = linspace_samples);

tn_tensor *tn_linspace(double start, double stop, int64_t count, bool endpoint, tn_dtype dtype)
{
    return tn_apply(&linspace_op, NULL,
                    TN_VALUES({.number = start}, {.number = stop}, {.integer = count},
                              {.integer = endpoint}, {.integer = dtype}));
}

/* ---- axis_indices ---- */

static tn_status axis_indices_infer(const tn_op_call *call, tn_inference *inference)
{
    int axis;
    infer_result(inference, call->attributes[0].list, TN_INT64);
    return tn_resolve_axis(call->attributes[1].integer, call->attributes[0].list.rank, &axis);
}

static tn_tensor *axis_indices_lower(const tn_op_call *call)
{
    tn_shape shape = call->attributes[0].list;
    int axis = (int)(call->attributes[1].integer + shape.rank) % shape.rank;
    return tn_copy(tn_broadcast_to(tn_positions_along(shape.rank, axis, shape.sizes[axis]), shape));
}

static void axis_indices_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_attribute(sampler, 0)->list = tn_sample_shape(sampler, 1);
    tn_sample_attribute(sampler, 1)->integer = tn_sample_axis(sampler, shape);
}

static const tn_attribute_def axis_indices_attributes[] = {
    TN_SHAPE_ATTRIBUTE, {.name = "axis", .type = TN_ATTRIBUTE_INTEGER, .required = true}};

TN_BUILTIN(axis_indices, .summary = "each element's position along one axis",
           TN_ATTRIBUTES(axis_indices_attributes), .flags = TN_OP_CONSTANT,
           .dtypes = TN_ONLY(TN_INT64), .infer = axis_indices_infer, .lower = axis_indices_lower,
           .samples = axis_indices_samples);

tn_tensor *tn_axis_indices(tn_shape shape, int axis)
{
    return tn_apply(&axis_indices_op, NULL, TN_VALUES({.list = shape}, {.integer = axis}));
}

/* ---- eye, tril and triu ---- */

/* Past these limits a diagonal misses the matrix just as well. */
static int64_t diagonal_within(int64_t k, int64_t rows, int64_t columns)
{
    return k < -rows ? -rows : k > columns ? columns : k;
}

static int64_t eye_columns(const tn_op_call *call)
{
    return call->attributes[call->attributes[1].integer != -1].integer;
}

static tn_status eye_infer(const tn_op_call *call, tn_inference *inference)
{
    return infer_result(inference, TN_SHAPE(call->attributes[0].integer, eye_columns(call)),
                        tn_dtype_attribute(call, 3));
}

static tn_tensor *eye_lower(const tn_op_call *call)
{
    int64_t rows = call->attributes[0].integer, columns = eye_columns(call);
    int64_t k = diagonal_within(call->attributes[2].integer, rows, columns);
    tn_tensor *result = tn_zeros(TN_SHAPE(rows, columns), tn_dtype_attribute(call, 3));
    int64_t top = k < 0 ? -k : 0, left = k > 0 ? k : 0;
    int64_t length = rows - top < columns - left ? rows - top : columns - left;
    if (tn_failed(result) || length == 0)
        return result;
    tn_layout diagonal = {
        .shape = TN_SHAPE(length), .strides = {columns + 1}, .offset = top * columns + left};
    tn_status status = tn_assign(tn_view(result, &diagonal), tn_scalar_int(1));
    return status ? tn_error(status) : result;
}

static void eye_samples(tn_sampler *sampler)
{
    for (int i = 0; i < 2; i++)
        tn_sample_attribute(sampler, i)->integer = tn_sample_size(sampler, 34);
    tn_sample_attribute(sampler, 2)->integer = tn_sample_integer(sampler, -3, 3);
    tn_sample_attribute(sampler, 3)->integer = tn_sample_dtype(sampler);
}

static const tn_attribute_def eye_attributes[] = {
    {.name = "n_rows", .type = TN_ATTRIBUTE_INTEGER, .required = true},
    {.name = "n_cols", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = -1},
    {.name = "k", .type = TN_ATTRIBUTE_INTEGER},
    DTYPE_ATTRIBUTE};

TN_BUILTIN(eye, .summary = "a matrix with ones on diagonal k; square if n_cols is -1",
           TN_ATTRIBUTES(eye_attributes), .flags = TN_OP_CONSTANT, .infer = eye_infer,
           .lower = eye_lower, .samples = eye_samples);

tn_tensor *tn_eye(int64_t rows, int64_t columns, int64_t k, tn_dtype dtype)
{
    return tn_apply(
        &eye_op, NULL,
        TN_VALUES({.integer = rows}, {.integer = columns}, {.integer = k}, {.integer = dtype}));
}

static tn_status triangle_infer(const tn_op_call *call, tn_inference *inference)
{
    if (tn_rank(call->inputs[0]) < 2)
        return tn_fail(TN_ERROR_SHAPE, "shape %s has no matrix: it needs two axes",
                       tn_shape_text(*tn_input_shape(call, 0)).text);
    return tn_infer_same(call, inference);
}

/* Each row's mask is that of the row above, moved one place, so all are windows of one vector. */
static tn_tensor *triangle_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    const bool *is_lower = call->op->def.data;
    int64_t rows = tn_size(x, -2), columns = tn_size(x, -1);
    if (x->count == 0)
        return tn_copy(x);
    tn_tensor *places = tn_flat_indices(TN_SHAPE(rows + columns - 1));
    tn_tensor *edge =
        tn_scalar_int(rows - 1 + diagonal_within(call->attributes[0].integer, rows, columns));
    tn_tensor *kept = (*is_lower ? tn_less_equal : tn_greater_equal)(places, edge);
    return tn_masked(tn_flip(tn_unfold(kept, 0, columns, 1), TN_AXES(0)), x);
}

static tn_tensor *triangle_vjp(const tn_op_call *call, int input)
{
    return tn_apply(call->op, &call->grads[input], call->attributes);
}

static void triangle_samples(tn_sampler *sampler)
{
    tn_sample_input(sampler, tn_sample_shape(sampler, 2), TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, 0)->integer = tn_sample_integer(sampler, -3, 3);
}

#define TRIANGLE(name, text, is_lower) \
    TN_BUILTIN(name, .summary = text, .input_count = 1, .attributes = eye_attributes + 2, \
               .attribute_count = 1, .flags = TN_OP_KEEPS_HALVES, .infer = triangle_infer, \
               .lower = triangle_lower, .vjp = triangle_vjp, .saves = TN_SAVES_NOTHING, \
               .samples = triangle_samples, .data = &(const bool){is_lower}); \
    tn_tensor *tn_##name(tn_tensor *x, int64_t k) \
    { \
        return tn_apply(&name##_op, &x, TN_VALUES({.integer = k})); \
    }

TRIANGLE(tril, "each matrix with zeros above diagonal k", true)
TRIANGLE(triu, "each matrix with zeros below diagonal k", false)

/* ---- one_hot ---- */

static tn_status one_hot_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *labels = tn_input_shape(call, 0);
    int64_t classes = call->attributes[0].integer;
    if (classes < 1)
        return tn_fail(TN_ERROR_ARGUMENT, "num_classes is %" PRId64 "; it must be positive",
                       classes);
    inference->outputs[0].dtype = TN_INT64;
    return tn_shape_splice(labels, labels->rank, 0, &TN_SHAPE(classes),
                           &inference->outputs[0].shape);
}

/* Looking each label up among the classes finds one that is out of range. */
static tn_tensor *one_hot_lower(const tn_op_call *call)
{
    int axis = tn_rank(call->inputs[0]);
    tn_tensor *labels = tn_expand_dims(tn_as_indices(call->inputs[0]), axis);
    tn_tensor *classes = tn_positions_along(axis + 1, axis, call->attributes[0].integer);
    return tn_equal(tn_gather(classes, labels, axis, &labels->layout.shape, false), classes);
}

static void one_hot_samples(tn_sampler *sampler)
{
    int64_t classes = tn_sample_attribute(sampler, 0)->integer = tn_sample_integer(sampler, 1, 9);
    tn_sample_integers(sampler, tn_sample_shape(sampler, 0), tn_sample_dtype(sampler), 0,
                       classes - 1);
}

static const tn_attribute_def one_hot_attributes[] = {
    {.name = "num_classes", .type = TN_ATTRIBUTE_INTEGER, .required = true}};

TN_BUILTIN(one_hot, .summary = "for each label, a row with a 1 at that class", .input_count = 1,
           TN_ATTRIBUTES(one_hot_attributes), .flags = TN_OP_CONSTANT, .dtypes = TN_INTEGERS,
           .infer = one_hot_infer, .lower = one_hot_lower, .samples = one_hot_samples);

tn_tensor *tn_one_hot(tn_tensor *labels, int64_t classes)
{
    return tn_apply(&one_hot_op, &labels, TN_VALUES({.integer = classes}));
}
