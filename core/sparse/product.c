/* Matrix products of a sparse and a dense tensor, and the dense op under them. */
#include "dispatch/launch.h"
#include "sparse/sparse.h"

/* ---- sparse_matmul ---- */

enum { KEYS, VALUES, DENSE };
enum { ROWS, TRANSPOSED };

static tn_status product_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_check_entries(call->inputs[KEYS], call->inputs[VALUES]);
    if (status)
        return status;
    if (tn_rank(call->inputs[DENSE]) != 2)
        return tn_fail(TN_ERROR_SHAPE, "the dense factor has shape %s, and is no matrix",
                       tn_shape_text(*tn_input_shape(call, DENSE)).text);
    inference->unconverted = 1U << KEYS;
    status = tn_promote_inputs(call, inference->unconverted, &inference->operand_dtype);
    inference->outputs[0].dtype = inference->operand_dtype;
    inference->outputs[0].shape =
        TN_SHAPE(call->attributes[ROWS].integer, tn_size(call->inputs[DENSE], 1));
    return status ? status
                  : tn_check_sparse_shape(
                        &TN_SHAPE(call->attributes[ROWS].integer, tn_size(call->inputs[DENSE], 0)));
}

/* For each entry, the row of the dense factor that it reads, and that of the result. */
typedef struct rows {
    tn_tensor *read, *written;
} rows;

static rows rows_of(const tn_op_call *call, tn_tensor *keys)
{
    bool transposed = call->attributes[TRANSPOSED].integer;
    tn_tensor *columns = tn_scalar_int(transposed ? call->attributes[ROWS].integer
                                                  : tn_size(call->inputs[DENSE], 0));
    tn_tensor *row = tn_trunc_divide(keys, columns), *column = tn_fmod(keys, columns);
    return transposed ? (rows){row, column} : (rows){column, row};
}

/* The terms are made a batch of entries at a time, so that memory does not grow with both the
 * entries and the width. */
static int64_t batch_for(const tn_op_call *call)
{
    enum { MOST_TERMS = 1 << 22 };
    return MOST_TERMS / (tn_size(call->inputs[DENSE], 1) + 1) + 1;
}

static tn_tensor *product_lower(const tn_op_call *call)
{
    tn_tensor *dense = call->inputs[DENSE];
    tn_tensor *result =
        tn_zeros(TN_SHAPE(call->attributes[ROWS].integer, tn_size(dense, 1)), dense->dtype);
    tn_status status = tn_status_of(result);
    for (int64_t first = 0, batch = batch_for(call); !status && first < call->inputs[KEYS]->count;
         first += batch) {
        tn_scope *scope = tn_scope_open();
        rows at = rows_of(call, tn_narrow(call->inputs[KEYS], 0, first, first + batch));
        tn_tensor *values =
            tn_expand_dims(tn_narrow(call->inputs[VALUES], 0, first, first + batch), 1);
        tn_tensor *terms = tn_multiply(values, tn_take(dense, at.read, 0));
        status = tn_scatter_into(result, tn_expand_dims(at.written, 1), terms, 0,
                                 &terms->layout.shape, TN_FOLD_SUM);
        tn_scope_close(scope);
    }
    return status ? tn_error(status) : result;
}

static tn_tensor *values_gradient(const tn_op_call *call)
{
    tn_tensor *gradient = NULL;
    int64_t batch = batch_for(call), first = 0;
    do {
        tn_scope *scope = tn_scope_open();
        rows at = rows_of(call, tn_narrow(call->inputs[KEYS], 0, first, first + batch));
        tn_tensor *terms = tn_multiply(tn_take(call->grads[0], at.written, 0),
                                       tn_take(call->inputs[DENSE], at.read, 0));
        tn_tensor *part = tn_sum(terms, TN_AXES(1), false);
        part = tn_retain(gradient ? tn_concat(TN_INPUTS(gradient, part), 2, 0) : part);
        tn_scope_close(scope);
        tn_release(gradient);
        gradient = part;
    } while ((first += batch) < call->inputs[KEYS]->count);
    return tn_adopt(gradient);
}

static tn_tensor *product_vjp(const tn_op_call *call, int input)
{
    if (input == VALUES)
        return values_gradient(call);
    return tn_apply(call->op, TN_INPUTS(call->inputs[KEYS], call->inputs[VALUES], call->grads[0]),
                    TN_VALUES({.integer = tn_size(call->inputs[DENSE], 0)},
                              {.integer = !call->attributes[TRANSPOSED].integer}));
}

static void product_samples(tn_sampler *sampler)
{
    int64_t result_rows = tn_sample_size(sampler, 12), depth = tn_sample_size(sampler, 12);
    int64_t width = tn_sample_integer(sampler, 0, 2) ? tn_sample_size(sampler, 130) : 1;
    tn_sample_entries(sampler,
                      tn_sample_integer(sampler, result_rows * depth > 0, result_rows * depth),
                      result_rows * depth);
    tn_sample_input(sampler, TN_SHAPE(depth, width), TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, ROWS)->integer = result_rows;
    tn_sample_attribute(sampler, TRANSPOSED)->integer = tn_sample_integer(sampler, 0, 1);
}

static const tn_attribute_def product_attributes[] = {
    {.name = "rows", .type = TN_ATTRIBUTE_INTEGER, .required = true},
    {.name = "transposed", .type = TN_ATTRIBUTE_BOOL}};

TN_BUILTIN(sparse_matmul,
           .summary = "a matrix of row-major keys and values, or its transpose, by a dense one",
           .input_count = 3, TN_ATTRIBUTES(product_attributes), .flags = TN_OP_EXACT_SUMS,
           .dtypes = TN_NUMBERS, .infer = product_infer, .lower = product_lower, .vjp = product_vjp,
           .samples = product_samples);

/* ---- The sparse form of matmul ---- */

static tn_shape batch_of(const tn_tensor *x)
{
    tn_shape batch = x->layout.shape;
    batch.rank -= 2;
    return batch;
}

static tn_shape stack_of(tn_shape batch, int64_t height, int64_t width)
{
    tn_shape_splice(&batch, batch.rank, 0, &TN_SHAPE(height, width), &batch);
    return batch;
}

/* The matrices of `x`, along the diagonal of one. */
static tn_tensor *block_diagonal(tn_tensor *x, int64_t count)
{
    int64_t height = tn_size(x, -2), width = tn_size(x, -1);
    if (tn_failed(x))
        return x;
    tn_shape shape = TN_SHAPE(count * height, count * width);
    if (tn_check_sparse_shape(&shape))
        return tn_error(tn_fail_in(TN_ERROR_SHAPE, "the batches as one matrix"));
    const int64_t weights[] = {count > 1 ? (count * height + 1) * width : 0, count * width, 1};
    return tn_sparse_over(
        tn_weigh_coordinates(x->sparse.keys, &TN_SHAPE(count, height, width), weights),
        x->sparse.values, &shape);
}

/* Both have two axes or more. With `transposed`, each sparse matrix is. */
static tn_tensor *stacked_product(tn_tensor *x, tn_tensor *dense, bool transposed)
{
    if (tn_failed(x) || tn_failed(dense))
        return tn_failed(x) ? x : dense;
    tn_shape batch = batch_of(x), dense_batch = batch_of(dense);
    tn_broadcast_with(&batch, &dense_batch);
    int64_t count = tn_shape_count(&batch), height = tn_size(x, transposed ? -1 : -2);
    int64_t depth = tn_size(dense, -2), width = tn_size(dense, -1);
    /* By one dense matrix, the sparse ones are already the rows of one. */
    if (transposed || tn_shape_count(&dense_batch) != 1) {
        tn_shape whole = stack_of(batch, tn_size(x, -2), tn_size(x, -1));
        x = block_diagonal(tn_repeat_entries(x, &whole), count);
        dense = tn_broadcast_to(dense, stack_of(batch, depth, width));
    }
    tn_tensor *result = tn_apply(
        &sparse_matmul_op, TN_INPUTS(tn_keys_of(x), tn_stored_in(x), tn_flatten_2d(dense, -1)),
        TN_VALUES({.integer = count * height}, {.integer = transposed}));
    return tn_reshape(result, stack_of(batch, height, width));
}

tn_tensor *tn_sparse_matmul(const tn_op_call *call, const tn_inference *inference)
{
    const tn_shape *shape = &inference->outputs[0].shape;
    tn_dtype dtype = inference->outputs[0].dtype;
    bool on_left = tn_has_sparse_form(call->inputs[0]);
    if (on_left && tn_has_sparse_form(call->inputs[1]))
        return tn_error(
            tn_fail(TN_ERROR_UNSUPPORTED,
                    "it has no sparse form for two sparse factors; convert one with tn_to_dense"));
    tn_status status = tn_check_dense_fits(shape, dtype, call->device);
    if (status)
        return tn_error(status);
    tn_tensor *factors[2];
    for (int i = 0; i < 2; i++) {
        tn_tensor *x = tn_convert(call->inputs[i], dtype == TN_BOOL ? TN_INT64 : dtype);
        factors[i] = tn_rank(x) == 1 ? tn_expand_dims(x, i) : x;
    }
    tn_tensor *result = on_left ? stacked_product(factors[0], factors[1], false)
                                : tn_matrix_transpose(stacked_product(
                                      factors[1], tn_matrix_transpose(factors[0]), true));
    return tn_convert(tn_contiguous(tn_reshape(result, *shape)), dtype);
}
