/* The cpu backend's kernels, at sizes that cross their tasks and blocks, against the lowerings on
 * ref. */
#include "sparse/entries.h"

SCOPED_SUITE(kernels);

static tn_tensor *on_ref(tn_tensor *x)
{
    tn_device *ref;
    ASSERT_OK(tn_device_find("ref", &ref));
    return tn_to(x, ref);
}

/* Small whole numbers, so that sums are exact in any order. */
static tn_tensor *whole_numbers(tn_tensor *generator, tn_shape shape, tn_dtype dtype)
{
    return tn_astype(tn_randint(generator, shape, -3, 4), dtype);
}

static tn_tensor *scattered(tn_tensor *generator, tn_shape shape, int odds, tn_dtype dtype)
{
    tn_tensor *stored = tn_equal(tn_randint(generator, shape, 0, odds), tn_scalar_int(0));
    return tn_multiply(stored, whole_numbers(generator, shape, dtype));
}

Test(kernels, merges_give_the_dense_results)
{
    tn_tensor *generator = tn_generator(1);
    for (int round = 0; round < 3; round++) {
        tn_dtype dtype = (const tn_dtype[]){TN_FLOAT32, TN_FLOAT64, TN_INT64}[round];
        tn_tensor *a = scattered(generator, TN_SHAPE(150000), 1 + round, dtype);
        tn_tensor *b = scattered(generator, TN_SHAPE(150000), 1 + 20 * (round == 1), dtype);
        tn_tensor *s = tn_to_sparse(a), *t = tn_to_sparse(b);
        EXPECT_SAME(tn_add(s, t), tn_add(a, b), 0);
        EXPECT_SAME(tn_subtract(t, s), tn_subtract(b, a), 0);
        EXPECT_SAME(tn_multiply(s, t), tn_multiply(a, b), 0);
        cr_expect_eq(tn_sparse_count(tn_multiply(t, s)),
                     tn_sparse_count(tn_to_sparse(tn_multiply(a, b))));
        EXPECT_SAME(tn_pow(s, tn_abs(t)),
                    tn_where(tn_astype(a, TN_BOOL), tn_pow(a, tn_abs(b)), tn_scalar_int(0)), 0);
    }
}

Test(kernels, products_give_the_dense_results)
{
    static const int64_t sizes[][4] = {
        {900, 80, 1, 2}, {3, 30000, 1, 1}, {5, 1200, 75, 1}, {700, 90, 27, 9}, {600, 1, 3, 1}};
    tn_tensor *generator = tn_generator(2);
    for (int i = 0; i < 10; i++) {
        const int64_t *size = sizes[i / 2];
        tn_dtype dtype = i % 2 ? TN_FLOAT64 : TN_FLOAT32;
        tn_tensor *a = scattered(generator, TN_SHAPE(size[0], size[1]), (int)size[3], dtype);
        tn_tensor *right = whole_numbers(generator, TN_SHAPE(size[1], size[2]), dtype);
        tn_tensor *left = whole_numbers(generator, TN_SHAPE(size[2], size[0]), dtype);
        EXPECT_SAME(tn_matmul(tn_to_sparse(a), right), tn_matmul(a, right), 0);
        EXPECT_SAME(tn_matmul(left, tn_to_sparse(a)), tn_matmul(left, a), 0);
    }
}

Test(kernels, wide_products_go_in_batches_where_they_are_lowered)
{
    tn_tensor *generator = tn_generator(3),
              *a = scattered(generator, TN_SHAPE(40, 40), 1, TN_FLOAT32);
    tn_tensor *right = whole_numbers(generator, TN_SHAPE(40, 4000), TN_FLOAT32),
              *p = tn_parameter(tn_to_sparse(a));
    EXPECT_SAME(tn_matmul(tn_astype(p, TN_INT32), tn_astype(right, TN_INT32)), tn_matmul(a, right),
                0);
    ASSERT_OK(tn_backward(total(tn_matmul(p, right))));
    EXPECT_SAME(tn_grad_of(p), tn_multiply(tn_astype(a, TN_BOOL), tn_sum(right, TN_AXES(1), false)),
                0);
}

Test(kernels, keys_out_of_order_or_range_touch_nothing_outside)
{
    tn_tensor *generator = tn_generator(4), *keys = tn_randint(generator, TN_SHAPE(40000), 0, 2500);
    tn_tensor *values = whole_numbers(generator, TN_SHAPE(40000), TN_FLOAT32);
    for (int i = 0; i < 4; i++) {
        tn_tensor *in[] = {keys, values,
                           whole_numbers(generator, TN_SHAPE(50, 1 + i / 2), TN_FLOAT32)};
        const tn_named_attribute how[] = {
            {"rows", {.integer = 50}}, {"transposed", {.integer = i % 2}}, {0}};
        EXPECT_SAME(tn_call("sparse_matmul", in, 3, how),
                    tn_call("sparse_matmul",
                            (tn_tensor *[]){on_ref(keys), on_ref(values), on_ref(in[2])}, 3, how),
                    0);
        in[0] =
            tn_sort(tn_multiply(keys, tn_scalar_int(i % 2 ? INT64_MAX / 2500 : -INT64_MAX / 2500)),
                    0, false);
        EXPECT_ERROR(tn_call("sparse_matmul", in, 3, how), TN_ERROR_INDEX, "sparse_matmul");
    }
    EXPECT_SHAPE(tn_call("sparse_lookup", (tn_tensor *[]){keys, values, keys}, 3, NULL), "(40000)");
    tn_status status = tn_status_of(
        tn_call("sparse_combine", (tn_tensor *[]){keys, values, tn_flip(keys, TN_ALL_AXES), values},
                4, NULL));
    cr_expect(status == TN_OK || status == TN_ERROR_INDEX, "%s", tn_last_error());
}
