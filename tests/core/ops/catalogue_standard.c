/* The C functions and the refusals of the ops that the Array API standard adds to the catalogue.
 * Their values are held to PyTorch's and NumPy's in tests/conformance. */
#include "catalogue.h"

SCOPED_SUITE(standard);

Test(standard, each_function_hands_its_arguments_on_in_order)
{
    tn_tensor *x = counting(TN_SHAPE(2, 3)), *row = VECTOR(TN_FLOAT32, 1, 0, -2);
    EXPECT_SHAPE(tn_moveaxis(counting(TN_SHAPE(2, 3, 4)), TN_AXES(0), TN_AXES(-1)), "(3, 4, 2)");
    EXPECT_VALUES(tn_roll(x, TN_SHAPE(-1), TN_AXES(1)), 1, 2, 0, 4, 5, 3);
    EXPECT_VALUES(tn_roll(x, TN_SHAPE(INT64_MIN), TN_ALL_AXES), 2, 3, 4, 5, 0, 1);
    EXPECT_VALUES(tn_repeat(row, 2, TN_ALL_AXES), 1, 1, 0, 0, -2, -2);
    EXPECT_VALUES(tn_repeat_each(x, INTEGER_VECTOR(TN_UINT8, 0, 2), TN_AXES(0)), 3, 4, 5, 3, 4, 5);
    EXPECT_VALUES(tn_repeat_each(row, tn_scalar_int(2), TN_AXES(0)), 1, 1, 0, 0, -2, -2);
    EXPECT_VALUES(tn_cumulative_prod(x, 1, true), 1, 0, 0, 0, 1, 3, 12, 60);
    EXPECT_VALUES(tn_diff(row, 0, 1, VECTOR(TN_FLOAT32, 5), VECTOR(TN_FLOAT32, 7)), -4, -1, -2, 9);
    EXPECT_SHAPE(tn_diff(x, 1, INT64_MAX, NULL, NULL), "(2, 0)");
    EXPECT_INTEGERS(tn_count_nonzero(x, TN_AXES(1), true), 2, 3);
    EXPECT_VALUES(tn_tensordot(x, row, TN_AXES(1), TN_AXES(0)), -4, -7);
    EXPECT_SHAPE(tn_tensordot(x, row, TN_RANK0, TN_RANK0), "(2, 3, 3)");
    EXPECT_VALUES(tn_vecdot(x, row, -1), -4, -7);
    EXPECT_INTEGERS(tn_isin(row, x, true), 0, 0, 1);
    EXPECT_VALUES(tn_copysign(tn_scalar(3), row), 3, 3, -3);
    EXPECT_VALUES(tn_hypot(INTEGER_VECTOR(TN_INT8, 3, -5), INTEGER_VECTOR(TN_INT8, 4, 12)), 5, 13);
    EXPECT_VALUES(tn_nextafter(VECTOR(TN_FLOAT16, 1, 0), tn_scalar(-1)), 1 - 0x1p-11, -0x1p-24);
}

Test(standard, unique_gives_what_is_asked_for)
{
    tn_tensor *x = INTEGER_VECTOR(TN_INT16, 7, -1, 7, 3), *indices, *inverse, *counts;
    EXPECT_INTEGERS(tn_unique_all(x, &indices, NULL, &counts), -1, 3, 7);
    EXPECT_INTEGERS(indices, 1, 3, 0);
    EXPECT_INTEGERS(counts, 1, 1, 2);
    EXPECT_INTEGERS(tn_unique_inverse(x, &inverse), -1, 3, 7);
    EXPECT_INTEGERS(inverse, 2, 0, 2, 1);
    EXPECT_INTEGERS(tn_unique_counts(tn_scalar_int(5), &counts), 5);
    EXPECT_INTEGERS(counts, 1);
    EXPECT_ERROR(tn_unique_counts(tn_reshape(x, TN_SHAPE(3)), &counts), TN_ERROR_SHAPE, "reshape");
    EXPECT_ERROR(counts, TN_ERROR_SHAPE, "reshape");
}

Test(standard, any_number_of_layers_is_unstacked)
{
    tn_tensor *x = counting_parameter(TN_SHAPE(2, 40)), *layers[40];
    ASSERT_OK(tn_unstack(x, 40, -1, layers));
    EXPECT_VALUES(layers[37], 37, 77);
    EXPECT_VALUES(tn_slice(weighted_gradient(layers[37], x), TN_CUTS(TN_AT(1), TN_RANGE(36, 39))),
                  0, 2, 0);
    ASSERT_OK(tn_unstack(counting(TN_SHAPE(0, 2)), 0, 0, NULL));
    EXPECT_FAILURE(tn_unstack(x, 3, 0, layers), TN_ERROR_SHAPE, "unstack", "(2, 40)", "3 layers");
    EXPECT_ERROR(layers[2], TN_ERROR_SHAPE, "unstack");
    EXPECT_ERROR(tn_call("unstack", &x, 1, (tn_named_attribute[]){{"axis", {1}}, {0}}),
                 TN_ERROR_SHAPE, "1 to 16", "40");
}

Test(standard, a_wrong_argument_is_named_with_its_op)
{
    tn_tensor *x = counting(TN_SHAPE(2, 3)), *row = counting(TN_SHAPE(2));
    EXPECT_ERROR(tn_moveaxis(x, TN_AXES(0, 1), TN_AXES(0)), TN_ERROR_ARGUMENT, "moveaxis",
                 "(0, 1)");
    cr_expect(tn_status_of(tn_moveaxis(x, TN_AXES(0, 1), TN_AXES(0, -2))));
    EXPECT_ERROR(tn_roll(x, TN_SHAPE(1, 2), TN_AXES(0)), TN_ERROR_ARGUMENT, "roll", "(1, 2)");
    EXPECT_ERROR(tn_roll(x, TN_SHAPE(1), TN_AXES(2)), TN_ERROR_INDEX, "roll", "axis 2");
    EXPECT_ERROR(tn_repeat(x, -1, TN_AXES(0)), TN_ERROR_ARGUMENT, "repeat", "-1 times");
    EXPECT_ERROR(tn_repeat(x, INT64_MAX, TN_AXES(0)), TN_ERROR_ARGUMENT, "9223372036854775807");
    EXPECT_ERROR(tn_repeat(x, 2, TN_AXES(0, 1)), TN_ERROR_ARGUMENT, "one axis", "(0, 1)");
    EXPECT_ERROR(tn_repeat_each(x, INTEGER_VECTOR(TN_INT64, 9, -4), TN_AXES(0)), TN_ERROR_ARGUMENT,
                 "repeat", "-4 times");
    EXPECT_ERROR(tn_repeat_each(x, INTEGER_VECTOR(TN_INT64, INT64_MAX, INT64_MAX, 4), TN_AXES(1)),
                 TN_ERROR_SHAPE, "repeat"); /* their sum wraps to 2 */
    EXPECT_ERROR(tn_repeat_each(x, INTEGER_VECTOR(TN_INT64, 1, 1), TN_AXES(1)), TN_ERROR_SHAPE,
                 "the counts", "(2)", "(3)");
    EXPECT_ERROR(tn_repeat_each(x, row, TN_AXES(0)), TN_ERROR_DTYPE, "counts", "float32");
    EXPECT_ERROR(tn_diff(x, 0, -1, NULL, NULL), TN_ERROR_ARGUMENT, "diff", "n is -1");
    EXPECT_ERROR(tn_diff(x, 0, 1, NULL, row), TN_ERROR_SHAPE, "diff", "(2)", "(2, 3)");
    EXPECT_ERROR(tn_tensordot(x, row, TN_AXES(1), TN_AXES(0)), TN_ERROR_SHAPE, "tensordot",
                 "axis 1 of shape (2, 3)");
    EXPECT_ERROR(tn_call("tensordot", LIST(x, row), NULL), TN_ERROR_ARGUMENT, "2 axes");
    EXPECT_ERROR(tn_vecdot(x, row, -1), TN_ERROR_SHAPE, "vecdot", "differ in size");
    EXPECT_ERROR(tn_positive(tn_isnan(x)), TN_ERROR_DTYPE, "positive", "bool");
}
