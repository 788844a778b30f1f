/* Running sums and products, and differences. Sums go in blocks, so that the error grows with the
 * logarithm of the length. */
#include "ops/network.h"
#include "ops/view.h"

#include <inttypes.h>

enum { BLOCK = 16 };
enum { AXIS, INCLUDE_INITIAL };

/* Part of the last axis. */
static tn_tensor *cut_last(tn_tensor *x, tn_cut cut)
{
    tn_cut cuts[TN_MAX_RANK] = {TN_WHOLE};
    cuts[tn_rank(x) > 0 ? tn_rank(x) - 1 : 0] = cut;
    return tn_slice(x, cuts, tn_rank(x));
}

/* Rows (count, length) with zeros at both ends. */
static tn_tensor *padded(tn_tensor *rows, int64_t before, int64_t after)
{
    int64_t length = tn_size(rows, 1);
    if (tn_failed(rows))
        return rows;
    tn_tensor *result = tn_zeros(TN_SHAPE(tn_size(rows, 0), before + length + after), rows->dtype);
    tn_status status = tn_assign(cut_last(result, (tn_cut)TN_RANGE(before, before + length)), rows);
    return status ? tn_error(status) : result;
}

/* It calls itself once for each power of BLOCK in the length. */
static tn_tensor *scan_rows(tn_tensor *rows)
{
    int64_t count = tn_size(rows, 0), length = tn_size(rows, 1),
            blocks = (length + BLOCK - 1) / BLOCK;
    if (length <= BLOCK)
        return tn_sum(tn_unfold(padded(rows, length - 1, 0), 1, length, 1), TN_AXES(2), false);
    tn_tensor *local =
        scan_rows(tn_reshape(padded(rows, 0, blocks * BLOCK - length), TN_SHAPE(-1, BLOCK)));
    local = tn_reshape(local, TN_SHAPE(count, blocks, BLOCK));
    tn_tensor *totals = cut_last(cut_last(local, (tn_cut)TN_AT(-1)), (tn_cut)TN_RANGE(0, -1));
    tn_tensor *whole = tn_add(local, tn_expand_dims(padded(scan_rows(totals), 1, 0), -1));
    return cut_last(tn_flatten(whole, 1, 2), (tn_cut)TN_RANGE(0, length));
}

static tn_status scan_infer(const tn_op_call *call, tn_inference *inference)
{
    int axis;
    tn_dtype dtype = call->inputs[0]->dtype;
    tn_status status =
        tn_resolve_axis(call->attributes[AXIS].integer, tn_rank(call->inputs[0]), &axis);
    if (status)
        return status;
    inference->operand_dtype = inference->outputs[0].dtype =
        tn_is_float(dtype) ? dtype : tn_fold_dtype(dtype);
    inference->outputs[0].shape = *tn_input_shape(call, 0);
    inference->outputs[0].shape.sizes[axis] += call->attributes[INCLUDE_INITIAL].integer != 0;
    return TN_OK;
}

static tn_tensor *scan_lower(const tn_op_call *call)
{
    int axis = (int)call->attributes[AXIS].integer;
    bool initial = call->attributes[INCLUDE_INITIAL].integer;
    tn_tensor *x = tn_swap_axes(call->inputs[0], axis, -1), *rows = tn_flatten_2d(x, -1);
    if (tn_failed(rows))
        return rows;
    tn_shape shape = x->layout.shape;
    shape.sizes[shape.rank - 1] += initial;
    rows = rows->count ? scan_rows(rows) : rows;
    return tn_contiguous(
        tn_swap_axes(tn_reshape(initial ? padded(rows, 1, 0) : rows, shape), axis, -1));
}

static tn_tensor *scan_vjp(const tn_op_call *call, int input)
{
    int axis = (int)call->attributes[AXIS].integer;
    tn_tensor *grad =
        cut_last(tn_swap_axes(call->grads[input], axis, -1),
                 (tn_cut)TN_RANGE(call->attributes[INCLUDE_INITIAL].integer != 0, TN_END));
    tn_tensor *from_the_end = tn_cumulative_sum(tn_flip(grad, TN_AXES(-1)), -1, false);
    return tn_swap_axes(tn_flip(from_the_end, TN_AXES(-1)), axis, -1);
}

static void sample_scan(tn_sampler *sampler, tn_domain domain)
{
    tn_shape shape = tn_sample_shape(sampler, 1);
    tn_sample_input(sampler, shape, domain);
    tn_sample_attribute(sampler, AXIS)->integer = tn_sample_axis(sampler, shape);
    tn_sample_attribute(sampler, INCLUDE_INITIAL)->integer = tn_sample_integer(sampler, 0, 1);
}

static void scan_samples(tn_sampler *sampler)
{
    sample_scan(sampler, TN_DOMAIN_ANY);
}

static const tn_attribute_def scan_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER},
    {.name = "include_initial", .type = TN_ATTRIBUTE_BOOL}};

TN_BUILTIN(cumulative_sum, .summary = "the running sum along an axis", .input_count = 1,
           TN_ATTRIBUTES(scan_attributes), .flags = TN_OP_EXACT_SUMS, .infer = scan_infer,
           .lower = scan_lower, .vjp = scan_vjp, .saves = TN_SAVES_NOTHING,
           .samples = scan_samples);

tn_tensor *tn_cumulative_sum(tn_tensor *x, int axis, bool include_initial)
{
    return tn_apply(&cumulative_sum_op, &x,
                    TN_VALUES({.integer = axis}, {.integer = include_initial}));
}

/* ---- cumulative_prod. Each pass doubles the run of factors that an element holds. ---- */

static tn_tensor *from(tn_tensor *x, int64_t start)
{
    return cut_last(x, (tn_cut)TN_RANGE(start, TN_END));
}

static tn_tensor *up_to(tn_tensor *x, int64_t stop)
{
    return cut_last(x, (tn_cut)TN_RANGE(0, stop));
}

static tn_tensor *joined(tn_tensor *first, tn_tensor *second)
{
    return tn_concat(TN_INPUTS(first, second), 2, -1);
}

/* After a zero only the signs matter, and a run of large factors must not overflow into 0 * inf. */
static tn_tensor *tamed_after_zero(tn_tensor *x)
{
    tn_tensor *zeros = tn_cumulative_sum(tn_logical_not(x), -1, false), *finite = tn_isfinite(x);
    return tn_where(tn_logical_and(zeros, finite), tn_clip(x, tn_scalar(-1), tn_scalar(1)), x);
}

static tn_tensor *product_lower(const tn_op_call *call)
{
    int axis = (int)call->attributes[AXIS].integer;
    tn_tensor *x = tn_swap_axes(call->inputs[0], axis, -1);
    if (tn_failed(x))
        return x;
    tn_shape edge = x->layout.shape;
    edge.sizes[edge.rank - 1] = call->attributes[INCLUDE_INITIAL].integer != 0;
    x = tn_retain(joined(tn_ones(edge, x->dtype), tn_is_float(x->dtype) ? tamed_after_zero(x) : x));
    for (int64_t run = 1; run < tn_size(x, -1); run *= 2) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *longer = tn_multiply(up_to(x, -run), from(x, run));
        longer = tn_retain(joined(up_to(x, run), longer));
        tn_scope_close(scope);
        tn_release(x);
        x = longer;
    }
    return tn_contiguous(tn_swap_axes(tn_adopt(x), axis, -1));
}

/* The product before each element, times s, where s[i] = grad[i] + x[i + 1] * s[i + 1]. Nothing is
 * divided, so zeros need no care. */
static tn_tensor *product_vjp(const tn_op_call *call, int input)
{
    int axis = (int)call->attributes[AXIS].integer;
    tn_tensor *x = tn_swap_axes(call->inputs[input], axis, -1), *factors = from(x, 1);
    tn_tensor *sums = from(tn_swap_axes(call->grads[0], axis, -1),
                           call->attributes[INCLUDE_INITIAL].integer != 0);
    for (int64_t run = 1; run < tn_size(x, -1); run *= 2) {
        tn_tensor *longer = tn_add(up_to(sums, -run), tn_multiply(factors, from(sums, run)));
        sums = joined(longer, from(sums, -run));
        factors = tn_multiply(up_to(factors, -run), from(factors, run));
    }
    return tn_swap_axes(tn_multiply(up_to(tn_cumulative_prod(x, -1, true), -1), sums), axis, -1);
}

static void product_samples(tn_sampler *sampler)
{
    sample_scan(sampler, TN_DOMAIN_NEAR_ONE);
}

TN_BUILTIN(cumulative_prod, .summary = "the running product along an axis", .input_count = 1,
           TN_ATTRIBUTES(scan_attributes), .infer = scan_infer, .lower = product_lower,
           .vjp = product_vjp, .samples = product_samples);

tn_tensor *tn_cumulative_prod(tn_tensor *x, int axis, bool include_initial)
{
    return tn_apply(&cumulative_prod_op, &x,
                    TN_VALUES({.integer = axis}, {.integer = include_initial}));
}

/* ---- diff ---- */

enum { ORDER = 1 };
enum { PREPEND = 1, APPEND };

static tn_status diff_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_shape shape = *tn_input_shape(call, 0);
    int64_t order = call->attributes[ORDER].integer, length = 0;
    int axis;
    if (tn_resolve_axis(call->attributes[AXIS].integer, shape.rank, &axis))
        return TN_ERROR_INDEX;
    if (order < 0)
        return tn_fail(TN_ERROR_ARGUMENT, "n is %" PRId64 "; it must not be negative", order);
    for (int i = 0; i <= APPEND; i++) {
        length += shape.sizes[axis] = call->inputs[i] ? tn_size(call->inputs[i], axis) : 0;
        if (call->inputs[i] && !tn_shape_equal(&shape, tn_input_shape(call, i)))
            return tn_fail(TN_ERROR_SHAPE, "shape %s cannot be joined to shape %s along axis %d",
                           tn_shape_text(*tn_input_shape(call, i)).text,
                           tn_shape_text(*tn_input_shape(call, 0)).text, axis);
    }
    shape.sizes[axis] = length > order ? length - order : 0;
    return tn_infer_shaped(call, shape, inference);
}

static tn_tensor *diff_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs, *parts[] = {in[PREPEND], in[0], in[APPEND]}, *x = in[0];
    int axis = (int)call->attributes[AXIS].integer, first = !in[PREPEND];
    int64_t order = call->attributes[ORDER].integer;
    if (in[PREPEND] || in[APPEND] || order == 0)
        x = tn_concat(parts + first, 2 - first + (in[APPEND] != NULL), axis);
    x = tn_retain(tn_swap_axes(x, axis, -1));
    for (; order > 0 && tn_size(x, -1) > 0; order--) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *steps = tn_retain(
            order >= tn_size(x, -1)
                ? up_to(x, 0)
                : (x->dtype == TN_BOOL ? tn_not_equal : tn_subtract)(from(x, 1), up_to(x, -1)));
        tn_scope_close(scope);
        tn_release(x);
        x = steps;
    }
    return tn_swap_axes(tn_adopt(x), axis, -1);
}

static void diff_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 1);
    int axis = tn_sample_axis(sampler, shape);
    tn_sample_attribute(sampler, AXIS)->integer = axis;
    tn_sample_attribute(sampler, ORDER)->integer = tn_sample_integer(sampler, 0, 3);
    for (int i = PREPEND; i <= APPEND; i++) {
        shape.sizes[(axis + shape.rank) % shape.rank] = tn_sample_integer(sampler, 0, 2);
        tn_sample_optional(sampler, shape, TN_DOMAIN_ANY);
    }
}

static const tn_attribute_def diff_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = -1},
    {.name = "n", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = 1}};

TN_BUILTIN(diff, .summary = "differences of neighbours, n times over, of (x, prepend, append)",
           .input_count = 3, .optional_inputs = 2, TN_ATTRIBUTES(diff_attributes),
           .flags = TN_OP_INLINE, .infer = diff_infer, .lower = diff_lower,
           .samples = diff_samples);

tn_tensor *tn_diff(tn_tensor *x, int axis, int64_t n, tn_tensor *prepend, tn_tensor *append)
{
    return tn_apply(&diff_op, TN_INPUTS(x, prepend, append),
                    TN_VALUES({.integer = axis}, {.integer = n}));
}
