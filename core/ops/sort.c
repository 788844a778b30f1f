/* Sorting. `argsort` lowers to a bitonic network, so every backend has it with no help from the
 * host, in O(n log^2 n). The rest follows from it. */
#include "ops/network.h"

#include <inttypes.h>

enum { AXIS, DESCENDING, K };

static const tn_attribute_def sort_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = -1},
    {.name = "descending", .type = TN_ATTRIBUTE_BOOL}};

static tn_tensor *is_below(tn_tensor *a, tn_tensor *b)
{
    tn_tensor *b_is_nan = tn_not_equal(b, b),
              *only_b_is_nan = tn_bitwise_and(b_is_nan, tn_equal(a, a));
    return tn_bitwise_or(tn_less(a, b), only_b_is_nan);
}

/* Of (key, origin, the partner's two, whether this is the earlier place). Origins break ties. */
static tn_tensor *exchange_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs;
    bool descending = call->attributes[DESCENDING].integer;
    tn_tensor *a = in[descending ? 2 : 0], *b = in[descending ? 0 : 2];
    tn_tensor *below = is_below(a, b), *differ = tn_bitwise_or(below, is_below(b, a));
    tn_tensor *stays = tn_equal(tn_where(differ, below, tn_less(in[1], in[3])), in[4]);
    call->results[1] = tn_where(stays, in[1], in[3]);
    return tn_where(stays, in[0], in[2]);
}

static tn_status exchange_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->output_count = 2;
    inference->outputs[1].dtype = TN_INT64;
    inference->outputs[1].shape = *tn_input_shape(call, 0);
    return tn_infer_same(call, inference);
}

TN_HELPER(exchange, .input_count = 5, TN_ATTRIBUTES(sort_attributes), .flags = TN_OP_ELEMENTWISE,
          .infer = exchange_infer, .lower = exchange_lower);

/* Orders each place with place ^ mask. One past the end stands for a largest key, and stays. */
static void exchange_all(const tn_op_call *call, tn_tensor *places, int64_t mask, tn_tensor **state)
{
    int axis = (int)call->attributes[AXIS].integer;
    tn_scope *scope = tn_scope_open();
    tn_tensor *partners = tn_bitwise_xor(places, tn_scalar_int(mask)), *next[TN_MAX_OUTPUTS];
    partners =
        tn_where(tn_less(partners, tn_scalar_int(tn_element_count(places))), partners, places);
    tn_tensor *keys = tn_take_along_axis(state[0], partners, axis),
              *origins = tn_take_along_axis(state[1], partners, axis);
    tn_tensor *first = tn_apply_all(
        &exchange_op, TN_INPUTS(state[0], state[1], keys, origins, tn_less(places, partners)),
        TN_VALUES({.integer = 0}, call->attributes[DESCENDING]), next);
    for (int i = 0; i < 2; i++) {
        tn_release(state[i]);
        state[i] = tn_retain(tn_failed(first) ? first : next[i]);
    }
    tn_scope_close(scope);
}

static tn_status sort_infer(const tn_op_call *call, tn_inference *inference)
{
    int axis;
    tn_status status =
        tn_resolve_axis(call->attributes[AXIS].integer, tn_rank(call->inputs[0]), &axis);
    return status ? status : tn_infer_same(call, inference);
}

static tn_status argsort_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = sort_infer(call, inference);
    inference->outputs[0].dtype = TN_INT64;
    return status;
}

static int axis_of(const tn_op_call *call)
{
    int rank = tn_rank(call->inputs[0]);
    return (int)(call->attributes[AXIS].integer + (call->attributes[AXIS].integer < 0 ? rank : 0));
}

static tn_tensor *argsort_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    int64_t count = tn_size(x, axis_of(call));
    tn_tensor *places = tn_positions_along(tn_rank(x), axis_of(call), count);
    tn_tensor *state[2] = {tn_retain(x),
                           tn_retain(tn_copy(tn_broadcast_to(places, x->layout.shape)))};
    /* Merges runs of `run`: the second is met backwards, then the halves are cleaned. */
    for (int64_t run = 1; run < count && x->count; run *= 2)
        for (int64_t gap = run; gap > 0; gap /= 2)
            exchange_all(call, places, gap == run ? 2 * run - 1 : gap, state);
    tn_release(state[0]);
    return tn_adopt(state[1]);
}

static tn_tensor *sort_lower(const tn_op_call *call)
{
    tn_tensor *order =
        tn_argsort(call->inputs[0], axis_of(call), call->attributes[DESCENDING].integer);
    return tn_take_along_axis(call->inputs[0], order, axis_of(call));
}

static void sort_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 1);
    int axis = (int)tn_sample_integer(sampler, 0, shape.rank - 1);
    for (int i = 0; i < shape.rank; i++) /* the oracle makes log^2 passes */
        shape.sizes[i] = i != axis && shape.sizes[i] > 3 ? 3
                         : shape.sizes[i] > 1025         ? 1025
                                                         : shape.sizes[i];
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, AXIS)->integer =
        axis - tn_sample_integer(sampler, 0, 1) * shape.rank;
    tn_sample_attribute(sampler, DESCENDING)->integer = tn_sample_integer(sampler, 0, 1);
    tn_sample_attribute(sampler, K)->integer = tn_sample_integer(sampler, 0, shape.sizes[axis]);
}

#define SORT(name, text, own_flags) \
    TN_BUILTIN(name, .summary = text, .input_count = 1, TN_ATTRIBUTES(sort_attributes), \
               .flags = TN_OP_KEEPS_HALVES | (own_flags), .infer = name##_infer, \
               .lower = name##_lower, .samples = sort_samples); \
    tn_tensor *tn_##name(tn_tensor *x, int axis, bool descending) \
    { \
        return tn_apply(&name##_op, &x, TN_VALUES({.integer = axis}, {.integer = descending})); \
    }

SORT(argsort, "the positions that put x in order along an axis, stably", TN_OP_CONSTANT)
SORT(sort, "x in order along an axis, NaN counting as the largest", TN_OP_INLINE)

static tn_status top_k_infer(const tn_op_call *call, tn_inference *inference)
{
    int64_t k = call->attributes[K].integer;
    tn_status status = sort_infer(call, inference);
    if (status)
        return status;
    int64_t *size = &inference->outputs[0].shape.sizes[axis_of(call)];
    if (k < 0 || k > *size)
        return tn_fail(TN_ERROR_ARGUMENT, "k is %" PRId64 ", but the axis has %" PRId64 " elements",
                       k, *size);
    *size = k;
    inference->output_count = 2;
    inference->outputs[1].dtype = TN_INT64;
    inference->outputs[1].shape = inference->outputs[0].shape;
    return TN_OK;
}

static tn_tensor *top_k_lower(const tn_op_call *call)
{
    tn_cut cuts[TN_MAX_RANK] = {TN_WHOLE};
    int axis = axis_of(call);
    cuts[axis] = (tn_cut)TN_RANGE(0, call->attributes[K].integer);
    tn_tensor *order = tn_argsort(call->inputs[0], axis, call->attributes[DESCENDING].integer);
    call->results[1] = tn_contiguous(tn_slice(order, cuts, axis + 1));
    return tn_take_along_axis(call->inputs[0], call->results[1], axis);
}

static tn_tensor *top_k_vjp(const tn_op_call *call, int input)
{
    tn_tensor *grad = call->grads[0], *zero = tn_zeros(TN_RANK0, tn_dtype_of(grad));
    return tn_scatter(tn_broadcast_to(zero, *tn_input_shape(call, input)), call->outputs[1], grad,
                      axis_of(call));
}

static const tn_attribute_def top_k_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = -1},
    {.name = "largest", .type = TN_ATTRIBUTE_BOOL, .fallback.integer = true},
    {.name = "k", .type = TN_ATTRIBUTE_INTEGER, .required = true}};

TN_BUILTIN(top_k, .summary = "the k largest, or smallest, along an axis, and their positions",
           .input_count = 1, TN_ATTRIBUTES(top_k_attributes), .flags = TN_OP_KEEPS_HALVES,
           .infer = top_k_infer, .lower = top_k_lower, .vjp = top_k_vjp, .saves = TN_SAVES_OUTPUTS,
           .samples = sort_samples);

tn_tensor *tn_top_k(tn_tensor *x, int64_t k, int axis, bool largest, tn_tensor **indices)
{
    tn_tensor *results[TN_MAX_OUTPUTS];
    tn_tensor *values = tn_apply_all(
        &top_k_op, &x, TN_VALUES({.integer = axis}, {.integer = largest}, {.integer = k}), results);
    if (indices)
        *indices = tn_failed(values) ? tn_pass_error(values) : results[1];
    else if (!tn_failed(values))
        tn_release(results[1]);
    return values;
}
