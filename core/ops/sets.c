/* The distinct values of a tensor, and membership. Both sort; only a count reaches the host. */
#include "ops/network.h"

/* The results of unique_all. A record's data has a bit for each that it gives. */
enum { VALUES, INDICES, INVERSE, COUNTS, RESULTS };

static bool gives(const tn_op *op, int result)
{
    return *(const unsigned *)op->def.data >> result & 1;
}

static tn_tensor *flat(tn_tensor *x)
{
    return tn_reshape(x, TN_SHAPE(-1));
}

/* Whether each element of a vector, but the first, differs from the one before. */
static tn_tensor *changes(tn_tensor *x)
{
    tn_tensor *earlier = tn_narrow(x, 0, 0, -1);
    return tn_not_equal(earlier, tn_narrow(x, 0, 1, TN_END));
}

/* For each element of a sorted vector, how many distinct values come before its own. */
static tn_tensor *group_numbers(tn_tensor *sorted)
{
    if (tn_element_count(sorted) == 0)
        return tn_zeros(TN_SHAPE(0), TN_INT64);
    return tn_cumulative_sum(changes(sorted), 0, true);
}

static tn_tensor *group_count(tn_tensor *groups)
{
    return tn_sum(tn_add(tn_narrow(groups, 0, -1, TN_END), tn_scalar_int(1)), TN_ALL_AXES, false);
}

static tn_tensor *distinct_count(const tn_op_call *call)
{
    tn_tensor *sorted = tn_sort(flat(call->inputs[0]), 0, false);
    return tn_add(tn_count_nonzero(changes(sorted), TN_ALL_AXES, false),
                  tn_scalar_int(call->inputs[0]->count > 0));
}

static tn_status unique_infer(const tn_op_call *call, tn_inference *inference)
{
    int64_t count = 0;
    tn_status status = tn_read_size(call, distinct_count, &count);
    inference->output_count = 0;
    for (int result = VALUES; result < RESULTS; result++) {
        if (!gives(call->op, result))
            continue;
        int i = inference->output_count++;
        inference->outputs[i].dtype = result == VALUES ? call->inputs[0]->dtype : TN_INT64;
        inference->outputs[i].shape =
            result == INVERSE ? *tn_input_shape(call, 0) : TN_SHAPE(count);
    }
    return status;
}

static tn_tensor *unique_lower(const tn_op_call *call)
{
    tn_tensor *x = flat(call->inputs[0]);
    tn_tensor *order = gives(call->op, INVERSE) ? tn_argsort(x, 0, false) : NULL;
    tn_tensor *sorted = order ? tn_take(x, order, 0) : tn_sort(x, 0, false);
    tn_tensor *groups = group_numbers(sorted);
    int64_t count;
    tn_status status = tn_read(group_count(groups), &count, 1, TN_INT64);
    if (status)
        return tn_error(status);
    tn_tensor *bounds =
        tn_searchsorted(groups, tn_flat_indices(TN_SHAPE(count + 1)), TN_SIDE_LEFT, NULL);
    tn_tensor *starts = tn_narrow(bounds, 0, 0, count);
    int next = 1;
    if (gives(call->op, INDICES))
        call->results[next++] = tn_take(order, starts, 0);
    if (gives(call->op, INVERSE))
        call->results[next++] =
            tn_reshape(tn_scatter(groups, order, groups, 0), *tn_input_shape(call, 0));
    if (gives(call->op, COUNTS))
        call->results[next] = tn_diff(bounds, 0, 1, NULL, NULL);
    return tn_take(sorted, starts, 0);
}

/* Small, since the oracle's sort makes log^2 passes. */
static void sample_set(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 0);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = shape.sizes[axis] > 2 ? (axis ? 2 : 17) : shape.sizes[axis];
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
}

#define UNIQUE(name, text, results) \
    TN_BUILTIN(name, .summary = "the distinct values, rising" text, .input_count = 1, \
               .flags = TN_OP_CONSTANT | TN_OP_KEEPS_HALVES, .infer = unique_infer, \
               .lower = unique_lower, .samples = sample_set, \
               .data = &(const unsigned){1U << VALUES | (results)})

UNIQUE(unique_values, "", 0);
UNIQUE(unique_counts, ", and how often each occurs", 1U << COUNTS);
UNIQUE(unique_inverse, ", and which of them each element is", 1U << INVERSE);
UNIQUE(unique_all, "; where each first is; which of them each element is; how often each occurs",
       1U << INDICES | 1U << INVERSE | 1U << COUNTS);

/* Gives the first result, and each later one through its pointer unless that is NULL. */
static tn_tensor *run_unique(const tn_op *op, tn_tensor *x, tn_tensor **const *later, int count)
{
    tn_tensor *results[TN_MAX_OUTPUTS], *values = tn_apply_all(op, &x, NULL, results);
    for (int i = 0; i < count; i++) {
        if (later[i])
            *later[i] = tn_failed(values) ? tn_pass_error(values) : results[i + 1];
        else if (!tn_failed(values))
            tn_release(results[i + 1]);
    }
    return values;
}

TN_UNARY_FUNCTION(unique_values)

tn_tensor *tn_unique_counts(tn_tensor *x, tn_tensor **counts)
{
    return run_unique(&unique_counts_op, x, &counts, 1);
}

tn_tensor *tn_unique_inverse(tn_tensor *x, tn_tensor **inverse_indices)
{
    return run_unique(&unique_inverse_op, x, &inverse_indices, 1);
}

tn_tensor *tn_unique_all(tn_tensor *x, tn_tensor **indices, tn_tensor **inverse_indices,
                         tn_tensor **counts)
{
    return run_unique(&unique_all_op, x, (tn_tensor * *const[]){indices, inverse_indices, counts},
                      3);
}

/* ---- isin ---- */

static tn_status isin_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_infer_shaped(call, *tn_input_shape(call, 0), inference);
    if (!status)
        tn_widen_for_scalars(call, inference);
    inference->outputs[0].dtype = TN_BOOL;
    return status;
}

static tn_tensor *isin_lower(const tn_op_call *call)
{
    tn_tensor *elements = call->inputs[0], *set = call->inputs[1];
    bool invert = call->attributes[0].integer;
    if (set->count == 0)
        return tn_full(elements->layout.shape, invert, TN_BOOL);
    tn_tensor *sorted = tn_sort(flat(set), 0, false);
    tn_tensor *places = tn_searchsorted(tn_narrow(sorted, 0, 0, -1), elements, TN_SIDE_LEFT, NULL);
    return (invert ? tn_not_equal : tn_equal)(tn_take(sorted, places, 0), elements);
}

static void isin_samples(tn_sampler *sampler)
{
    tn_sample_input(sampler, tn_sample_shape(sampler, 0), TN_DOMAIN_ANY);
    sample_set(sampler);
    tn_sample_attribute(sampler, 0)->integer = tn_sample_integer(sampler, 0, 1);
}

static const tn_attribute_def isin_attributes[] = {{.name = "invert", .type = TN_ATTRIBUTE_BOOL}};

TN_BUILTIN(isin, .summary = "whether each element of a is in b", .input_count = 2,
           TN_ATTRIBUTES(isin_attributes), .flags = TN_OP_CONSTANT, .infer = isin_infer,
           .lower = isin_lower, .samples = isin_samples);

tn_tensor *tn_isin(tn_tensor *elements, tn_tensor *x, bool invert)
{
    return tn_apply(&isin_op, TN_INPUTS(elements, x), TN_VALUES({.integer = invert}));
}
