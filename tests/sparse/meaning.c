/* What the calls on sparse tensors give. The checker's suite `sparse` has the random cases. */
#include "sparse/entries.h"

SCOPED_SUITE(meaning);

#define FOUR TN_SHAPE(4)
#define SQUARE TN_SHAPE(2, 2)

Test(meaning, entries_come_in_any_order_and_duplicates_add)
{
    tn_tensor *x = tn_sparse(PLACES(1, 0, 1, 0, 2, 1, 2, 0), VECTOR(TN_FLOAT32, 1, 2, 4, -0.0),
                             TN_SHAPE(2, 3));
    EXPECT_INTEGERS(tn_sparse_coordinates(x), 0, 0, 1, 0, 1, 2);
    EXPECT_VALUES(tn_sparse_values(x), -0.0, 2, 5);
    EXPECT_SPARSE(x, 3, -0.0, 2, 0, 0, 0, 5);
    EXPECT_SPARSE(tn_to_sparse(x), 2, 0, 2, 0, 0, 0, 5);
    EXPECT_SPARSE(tn_sparse(PLACES(1, 1, 0, 0), tn_scalar_int(3), SQUARE), 1, 0, 0, 6, 0);
    EXPECT_SPARSE(tn_sparse_with_values(x, VECTOR(TN_INT8, 7, 8, 9)), 3, 7, 8, 0, 0, 0, 9);
    cr_expect(tn_element_count(x) == 6 && tn_dtype_of(x) == TN_FLOAT32 && !tn_is_contiguous(x));
    double value;
    cr_expect(tn_get(x, TN_INDEX(-1, 2), &value) == TN_OK && value == 5);
    cr_expect(tn_get(x, TN_INDEX(1, 1), &value) == TN_OK && value == 0);
}

Test(meaning, every_dtype_gives_what_dense_tensors_give)
{
    for (tn_dtype dtype = TN_BOOL; dtype < TN_DTYPE_END; dtype++) {
        tn_tensor *a = tn_astype(DENSE(SQUARE, 100, 0, 3, 0), dtype),
                  *b = tn_astype(DENSE(SQUARE, 101, 2, 0, 0), dtype);
        tn_tensor *s = tn_to_sparse(a), *t = tn_to_sparse(b);
        cr_expect(same_bits(tn_to_dense(tn_add(s, t)), tn_add(a, b)), "%s", tn_dtype_name(dtype));
        cr_expect(same_bits(tn_to_dense(tn_multiply(s, t)), tn_multiply(a, b)), "%s",
                  tn_dtype_name(dtype));
        cr_expect(same_bits(tn_matmul(s, b), tn_matmul(a, b)), "%s", tn_dtype_name(dtype));
        cr_expect(same_bits(tn_to_dense(tn_sum(s, TN_AXES(0), true)), tn_sum(a, TN_AXES(0), true)),
                  "%s", tn_dtype_name(dtype));
        if (dtype != TN_BOOL)
            cr_expect(same_bits(tn_to_dense(tn_subtract(s, t)), tn_subtract(a, b)), "%s",
                      tn_dtype_name(dtype));
        tn_tensor *twice =
            tn_sparse(PLACES(0, 0, 1, 1), tn_flatten(tn_slice(b, TN_CUTS(TN_AT(0))), 0, 0), SQUARE);
        cr_expect(same_bits(tn_sparse_values(twice), tn_astype(VECTOR(TN_FLOAT64, 103), dtype)),
                  "%s", tn_dtype_name(dtype));
    }
}

Test(meaning, an_absent_entry_stays_absent_and_a_stored_one_follows_ieee)
{
    tn_tensor *s = SPARSE(FOUR, 0, 0, 2, -INFINITY), *t = SPARSE(FOUR, 0, NAN, 0, 0);
    tn_tensor *d = DENSE(FOUR, 0, INFINITY, 0, 2);
    EXPECT_SPARSE(tn_multiply(s, t), 1, 0, 0, 0, NAN);
    EXPECT_SPARSE(tn_multiply(d, s), 2, 0, 0, 0, -INFINITY);
    EXPECT_SPARSE(tn_multiply(s, tn_scalar(NAN)), 2, 0, 0, NAN, NAN);
    EXPECT_SPARSE(tn_divide(s, t), 2, 0, 0, INFINITY, -INFINITY);
    EXPECT_SPARSE(tn_divide(s, tn_scalar(0)), 2, 0, 0, INFINITY, -INFINITY);
    EXPECT_SPARSE(tn_pow(s, t), 2, 0, 0, 1, 1);
    EXPECT_SPARSE(tn_pow(s, tn_scalar(-1)), 2, 0, 0, 0.5, -0.0);
    EXPECT_SPARSE(tn_log_base(s, tn_scalar(2)), 2, 0, 0, 1, NAN);
    EXPECT_VALUES(tn_divide(d, s), NAN, INFINITY, 0, -0.0);
    EXPECT_VALUES(tn_pow(tn_scalar(3), s), 1, 1, 9, 0);
    EXPECT_VALUES(tn_subtract(s, tn_scalar(1)), -1, -1, 1, -INFINITY);
    EXPECT_VALUES(tn_matmul(SPARSE(FOUR, 0, 0, 0, 3), d), 6);
    tn_tensor *column = SPARSE(TN_SHAPE(2, 1), INFINITY, 2), *row = SPARSE(TN_SHAPE(2), 0, 3);
    EXPECT_SPARSE(tn_multiply(column, row), 3, NAN, INFINITY, 0, 6);
    EXPECT_SPARSE(tn_multiply(row, column), 2, 0, INFINITY, 0, 6);
}

Test(meaning, element_wise_ops_that_keep_zero_stay_sparse)
{
    tn_tensor *s = SPARSE(FOUR, 0, -4, 9, 0);
    EXPECT_SPARSE(tn_sqrt(tn_abs(s)), 2, 0, 2, 3, 0);
    EXPECT_SPARSE(tn_leaky_relu(s, 0.5), 2, 0, -2, 9, 0);
    EXPECT_SPARSE(tn_clip(s, tn_scalar(-1), tn_scalar(1)), 2, 0, -1, 1, 0);
    EXPECT_SPARSE(tn_less(tn_scalar(0), s), 2, 0, 0, 1, 0);
    EXPECT_SPARSE(tn_add_n((tn_tensor *[]){s, s, s}, 3), 2, 0, -12, 27, 0);
    EXPECT_ERROR(tn_clip(s, tn_scalar(1), NULL), TN_ERROR_UNSUPPORTED, "clip: it does not keep 0",
                 "tn_to_dense");
    load_test_plugin("extras", NULL);
    EXPECT_CLOSE(of_entries(tn_call("test.scaled_sine", &s, 1,
                                    (tn_named_attribute[]){{"scale", {.number = 1}}, {0}}),
                            2),
                 1e-12, 0, sin(-4), sin(9), 0);
}

Test(meaning, a_dense_view_gives_what_its_copy_gives)
{
    tn_tensor *s = SPARSE(TN_SHAPE(2, 3), 1, 0, 1, 0, 1, 1);
    tn_tensor *view = tn_slice(tn_matrix_transpose(counting(TN_SHAPE(4, 5))),
                               TN_CUTS(TN_STEP(3, 0, -2), TN_RANGE(1, 4)));
    EXPECT_SPARSE(tn_multiply(s, view), 4, 8, 0, 18, 0, 11, 16);
}

Test(meaning, empty_and_rank_0_tensors_work)
{
    tn_tensor *none = SPARSE(SQUARE, 0, 0, 0, 0), *s = SPARSE(SQUARE, 0, 2, 0, 0);
    EXPECT_SPARSE(tn_subtract(none, s), 1, 0, -2, 0, 0);
    EXPECT_SPARSE(tn_multiply(s, none), 0, 0, 0, 0, 0);
    EXPECT_SPARSE(tn_multiply(tn_sum(none, TN_AXES(0), true), s), 0, 0, 0, 0, 0);
    EXPECT_SPARSE(tn_divide(s, none), 1, 0, INFINITY, 0, 0);
    EXPECT_SPARSE(tn_slice(tn_matrix_transpose(none), TN_CUTS(TN_AT(1))), 0, 0, 0);
    EXPECT_VALUES(tn_matmul(none, DENSE(TN_SHAPE(2), NAN, 1)), 0, 0);
    EXPECT_VALUES(total(none), 0);
    tn_tensor *empty = tn_slice(s, TN_CUTS(TN_RANGE(1, 1)));
    EXPECT_SHAPE(tn_to_dense(tn_add(empty, SPARSE(TN_SHAPE(2), 1, 1))), "(0, 2)");
    EXPECT_SHAPE(tn_to_dense(tn_multiply(SPARSE(TN_SHAPE(2), 1, 1), empty)), "(0, 2)");
    EXPECT_SHAPE(tn_sparse_coordinates(empty), "(2, 0)");
    EXPECT_VALUES(tn_matmul(tn_matrix_transpose(empty), tn_zeros(TN_SHAPE(0), TN_FLOAT64)), 0, 0);
    tn_tensor *lone = tn_to_sparse(tn_scalar(3));
    EXPECT_SPARSE(tn_add(lone, lone), 1, 6);
    EXPECT_SPARSE(tn_add(lone, s), 4, 3, 5, 3, 3);
    EXPECT_SPARSE(tn_sparse(tn_sparse_coordinates(lone), tn_scalar(4), TN_RANK0), 1, 4);
}

Test(meaning, huge_shapes_cost_only_their_entries)
{
    const int64_t last = BILLION - 1;
    tn_tensor *x = tn_sparse(PLACES(last, 5, 5, last, 7, last), VECTOR(TN_FLOAT32, 1, 2, 4),
                             TN_SHAPE(BILLION, BILLION));
    tn_tensor *both = tn_add(x, tn_matrix_transpose(x)), *sums = tn_sum(x, TN_AXES(1), true);
    EXPECT_INTEGERS(tn_sparse_coordinates(both), 5, 5, 7, last, last, 7, last, 5, 5, last);
    EXPECT_VALUES(tn_sparse_values(both), 2, 4, 2, 4, 2);
    EXPECT_VALUES(tn_sparse_values(tn_multiply(sums, x)), 12, 24, 1);
    EXPECT_VALUES(tn_sparse_values(tn_multiply(x, sums)), 12, 24, 1);
    EXPECT_VALUES(tn_sparse_values(tn_multiply(sums, tn_sum(x, TN_AXES(0), false))), 12, 30, 2, 5);
    EXPECT_VALUES(
        tn_sparse_values(tn_divide(x, tn_broadcast_to(VECTOR(TN_FLOAT32, 2), TN_SHAPE(BILLION)))),
        1, 2, 0.5);
    EXPECT_INTEGERS(tn_sparse_coordinates(tn_reshape(x, TN_SHAPE(-1))), 5 * BILLION + 7,
                    6 * BILLION - 1, BILLION * BILLION - 1);
    EXPECT_INTEGERS(
        tn_sparse_coordinates(tn_slice(x, TN_CUTS(TN_STEP(TN_END, 5, -2), TN_RANGE(-3, TN_END)))),
        0, 2);
    EXPECT_INTEGERS(tn_sparse_coordinates(tn_flip(x, TN_AXES(1))), 5, 5, last, 0, last - 7, 0);
    EXPECT_VALUES(total(tn_square(x)), 21);
    tn_tensor *widest = tn_sparse(PLACES(0, INT64_MAX - 1), tn_scalar(1), TN_SHAPE(1, INT64_MAX));
    EXPECT_INTEGERS(
        tn_sparse_coordinates(tn_matrix_transpose(tn_add(widest, tn_to_sparse(widest)))),
        INT64_MAX - 1, 0);
}

Test(meaning, long_sums_keep_their_digits)
{
    enum { COUNT = 100000 };
    tn_tensor *tenths = tn_full(TN_SHAPE(1, COUNT), 0.1, TN_FLOAT32);
    EXPECT_CLOSE(tn_to_dense(tn_sum(tn_to_sparse(tenths), TN_AXES(1), false)), 1e-7, 10000);
}

Test(meaning, modes_devices_and_destinations_hold_as_for_dense_tensors)
{
    tn_device *ref;
    ASSERT_OK(tn_device_find("ref", &ref));
    tn_tensor *s = SPARSE(SQUARE, 0, 2, 3, 0), *moved = tn_to(s, ref),
              *out = tn_zeros(SQUARE, TN_FLOAT64);
    cr_expect_eq(tn_device_of(tn_sum(tn_matrix_transpose(moved), TN_AXES(0), false)), ref);
    EXPECT_SPARSE(moved, 2, 0, 2, 3, 0);
    ASSERT_OK(tn_call_into(out, "add", (tn_tensor *[]){s, tn_scalar(1)}, 2, NULL));
    EXPECT_VALUES(out, 1, 3, 4, 1);
    tn_set_strict_shapes(true);
    EXPECT_SPARSE(tn_multiply(s, out), 2, 0, 6, 12, 0);
    EXPECT_ERROR(tn_multiply(s, DENSE(TN_SHAPE(2), 1, 2)), TN_ERROR_SHAPE, "strict");
    tn_set_strict_shapes(false);
}
