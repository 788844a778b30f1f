/* Ops that find positions. */
#include "ops/view.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- searchsorted ---- */

enum { SORTED, VALUES, SORTER };

static const tn_attribute_def side_attributes[] = {
    {.name = "side",
     .type = TN_ATTRIBUTE_CHOICE,
     .choices = (const char *const[]){"left", "right", NULL}}};

static tn_status searchsorted_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_shape sorted = *tn_input_shape(call, SORTED), values = *tn_input_shape(call, VALUES);
    inference->outputs[0].dtype = TN_INT64;
    inference->outputs[0].shape = values;
    if (sorted.rank > 1)
        values.sizes[sorted.rank - 1] = sorted.sizes[sorted.rank - 1];
    if (sorted.rank == 0 || (sorted.rank > 1 && !tn_shape_equal(&sorted, &values)))
        return tn_fail(TN_ERROR_SHAPE,
                       "shape %s cannot be searched for values of shape %s: it takes a vector, or "
                       "(..., N) and (..., M)",
                       tn_shape_text(sorted).text,
                       tn_shape_text(*tn_input_shape(call, VALUES)).text);
    if (call->inputs[SORTER] && !tn_shape_equal(&sorted, tn_input_shape(call, SORTER)))
        return tn_fail(TN_ERROR_SHAPE, "the sorter has shape %s, not %s",
                       tn_shape_text(*tn_input_shape(call, SORTER)).text,
                       tn_shape_text(sorted).text);
    if (call->inputs[SORTER] && tn_check_indices(call->inputs[SORTER], "sorter's indices"))
        return TN_ERROR_DTYPE;
    inference->unconverted = 1U << SORTER;
    tn_status status = tn_promote_inputs(call, inference->unconverted, &inference->operand_dtype);
    if (!status)
        tn_widen_for_scalars(call, inference);
    return status;
}

/* Of (position, the element met, the value, a step): takes the step if the value goes after it. */
static tn_tensor *advance_lower(const tn_op_call *call)
{
    bool right = call->attributes[0].integer == TN_SIDE_RIGHT;
    tn_tensor *a = call->inputs[1 + right], *b = call->inputs[2 - right], *a_is_nan = tn_isnan(a);
    tn_tensor *not_below = tn_logical_or(a_is_nan, tn_less_equal(b, a));
    tn_tensor *position = call->inputs[0], *moved = tn_add(position, call->inputs[3]);
    return tn_where(not_below, right ? moved : position, right ? position : moved);
}

TN_HELPER(advance, .input_count = 4, TN_ATTRIBUTES(side_attributes), .flags = TN_OP_ELEMENTWISE,
          .infer = tn_infer_same, .lower = advance_lower);

/* A bisection of all the values at once. Each answer is in [position, position + length]. */
static tn_tensor *searchsorted_lower(const tn_op_call *call)
{
    tn_tensor *sorted = call->inputs[SORTED], *values = call->inputs[VALUES];
    int axis = tn_rank(sorted) - 1;
    int64_t size = tn_size(sorted, axis);
    if (call->inputs[SORTER])
        sorted = tn_take_along_axis(sorted, call->inputs[SORTER], axis);
    tn_tensor *position = tn_retain(tn_zeros(values->layout.shape, TN_INT64));
    for (int64_t length = size; length > 0; length /= 2) {
        tn_scope *scope = tn_scope_open();
        int64_t step = length - length / 2;
        tn_tensor *ahead = tn_narrow(sorted, axis, step - 1, size);
        tn_tensor *met = (axis ? tn_take_along_axis : tn_take)(ahead, position, axis);
        tn_tensor *next = tn_retain(tn_apply(
            &advance_op, TN_INPUTS(position, met, values, tn_scalar_int(step)), call->attributes));
        tn_scope_close(scope);
        tn_release(position);
        position = next;
    }
    return tn_adopt(position);
}

/* Backends take the same steps whether or not the elements are in order. */
static void searchsorted_samples(tn_sampler *sampler)
{
    tn_shape sorted = tn_sample_operand(sampler, 1), values = sorted;
    values.sizes[values.rank - 1] = tn_sample_size(sampler, 9);
    tn_sample_input(sampler, sorted.rank > 1 ? values : tn_sample_shape(sampler, 0), TN_DOMAIN_ANY);
    if (tn_sample_integer(sampler, 0, 2) == 0)
        tn_sample_integers(sampler, sorted, TN_INT64, 0, sorted.sizes[sorted.rank - 1] - 1);
    tn_sample_attribute(sampler, 0)->integer =
        tn_sample_integer(sampler, TN_SIDE_LEFT, TN_SIDE_RIGHT);
}

TN_BUILTIN(searchsorted, .summary = "where each value would go in a rising sequence",
           .input_count = 3, .optional_inputs = 1, TN_ATTRIBUTES(side_attributes),
           .flags = TN_OP_CONSTANT, .infer = searchsorted_infer, .lower = searchsorted_lower,
           .samples = searchsorted_samples);

tn_tensor *tn_searchsorted(tn_tensor *sorted, tn_tensor *values, tn_side side, tn_tensor *sorter)
{
    return tn_apply(&searchsorted_op, TN_INPUTS(sorted, values, sorter),
                    TN_VALUES({.integer = side}));
}

/* ---- nonzero ---- */

static int vector_count(const tn_tensor *x)
{
    return tn_rank(x) ? tn_rank(x) : 1;
}

tn_status tn_read_size(const tn_op_call *call, tn_tensor *(*measure)(const tn_op_call *call),
                       int64_t *size)
{
    tn_thread outer = tn_this_thread;
    tn_scope *scope = tn_scope_open();
    tn_this_thread.depth++; /* these calls are not the program's own */
    tn_this_thread.no_grad = true;
    tn_this_thread.device = call->device;
    tn_status status = tn_read(measure(call), size, 1, TN_INT64);
    tn_scope_close(scope);
    tn_this_thread = outer;
    return status;
}

static tn_tensor *nonzero_count(const tn_op_call *call)
{
    return tn_count_nonzero(call->inputs[0], TN_ALL_AXES, false);
}

static tn_status nonzero_infer(const tn_op_call *call, tn_inference *inference)
{
    int64_t count = 0;
    tn_status status = tn_read_size(call, nonzero_count, &count);
    inference->operand_dtype = TN_BOOL;
    inference->output_count = vector_count(call->inputs[0]);
    for (int i = 0; i < inference->output_count; i++) {
        inference->outputs[i].dtype = TN_INT64;
        inference->outputs[i].shape = TN_SHAPE(count);
    }
    return status;
}

/* The row-major positions at which a bool tensor is true. */
static tn_tensor *true_positions(tn_tensor *x)
{
    uint8_t *flags = malloc((size_t)x->count + 1);
    if (!flags)
        return tn_error(tn_fail_host_memory((size_t)x->count));
    tn_status status = tn_read(x, flags, x->count, TN_BOOL);
    int64_t count = 0;
    for (int64_t i = 0; !status && i < x->count; i++)
        count += flags[i];
    int64_t *positions = calloc((size_t)count + 1, sizeof *positions);
    if (!positions)
        status = tn_fail_host_memory((size_t)count * sizeof *positions);
    for (int64_t i = 0, next = 0; positions && next < count; next += flags[i++])
        positions[next] = i;
    tn_tensor *result =
        status ? tn_error(status) : tn_from_data(positions, TN_SHAPE(count), TN_INT64);
    free(flags);
    free(positions);
    return result;
}

static tn_tensor *nonzero_lower(const tn_op_call *call)
{
    tn_tensor *positions = true_positions(call->inputs[0]);
    for (int axis = call->output_count - 1; axis > 0; axis--) {
        tn_tensor *size = tn_scalar_int(tn_size(call->inputs[0], axis));
        call->results[axis] = tn_fmod(positions, size);
        positions = tn_trunc_divide(positions, size);
    }
    return positions;
}

static void nonzero_samples(tn_sampler *sampler)
{
    tn_sample_integers(sampler, tn_sample_shape(sampler, 0), tn_sample_dtype(sampler), -1, 1);
}

TN_BUILTIN(nonzero, .summary = "for each axis, the indices of the elements that are not zero",
           .input_count = 1, .flags = TN_OP_CONSTANT, .infer = nonzero_infer,
           .lower = nonzero_lower, .samples = nonzero_samples);

tn_status tn_nonzero(tn_tensor *x, tn_tensor **indices)
{
    if (!indices)
        return tn_fail(TN_ERROR_ARGUMENT, "nonzero: indices is NULL");
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    int count;
    tn_status status = tn_apply_outputs(&nonzero_op, &x, 1, NULL, outputs, &count);
    for (int i = 0; i < vector_count(x); i++)
        indices[i] = status ? tn_error(status) : outputs[i];
    return status;
}

/* ---- normalize_axis ---- */

static tn_status normalize_axis_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->outputs[0].dtype = TN_INT64;
    inference->outputs[0].shape = *tn_input_shape(call, 0);
    return tn_check_rank(call->attributes[0].integer);
}

static tn_tensor *normalize_axis_lower(const tn_op_call *call)
{
    return tn_take(tn_flat_indices(TN_SHAPE(call->attributes[0].integer)), call->inputs[0], 0);
}

static void normalize_axis_samples(tn_sampler *sampler)
{
    tn_dtype dtype = tn_sample_dtype(sampler);
    int64_t rank = tn_sample_attribute(sampler, 0)->integer =
        tn_sample_integer(sampler, 1, TN_MAX_RANK);
    tn_sample_integers(sampler, tn_sample_shape(sampler, 0), dtype,
                       tn_dtype_in(dtype, TN_SIGNED) ? -rank : 0, rank - 1);
}

static const tn_attribute_def normalize_axis_attributes[] = {
    {.name = "ndim", .type = TN_ATTRIBUTE_INTEGER, .required = true}};

TN_BUILTIN(normalize_axis, .summary = "axis numbers that may be negative, in [0, ndim)",
           .input_count = 1, TN_ATTRIBUTES(normalize_axis_attributes), .flags = TN_OP_CONSTANT,
           .dtypes = TN_INTEGERS, .infer = normalize_axis_infer, .lower = normalize_axis_lower,
           .samples = normalize_axis_samples);

tn_tensor *tn_normalize_axis(int rank, tn_tensor *axis)
{
    return tn_apply(&normalize_axis_op, &axis, TN_VALUES({.integer = rank}));
}
