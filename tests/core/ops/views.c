/* Views and writes. Expected values are NumPy's, worked by hand. */
#include "support/support.h"

SCOPED_SUITE(views);

Test(views, slices_follow_python)
{
    tn_tensor *x = counting(TN_SHAPE(3, 4)), *line = counting(TN_SHAPE(6));
    EXPECT_VALUES(tn_slice(x, TN_CUTS(TN_AT(-1), TN_RANGE(1, 3))), 9, 10);
    EXPECT_VALUES(tn_slice(x, TN_CUTS(TN_WHOLE, TN_AT(2))), 2, 6, 10);
    EXPECT_VALUES(tn_slice(line, TN_CUTS(TN_STEP(TN_END, TN_END, -2))), 5, 3, 1);
    EXPECT_VALUES(tn_slice(line, TN_CUTS(TN_STEP(4, 0, -3))), 4, 1);
    EXPECT_VALUES(tn_slice(line, TN_CUTS(TN_RANGE(-100, 2))), 0, 1);
    EXPECT_VALUES(tn_slice(line, TN_CUTS(TN_STEP(1, INT64_MAX, INT64_MAX))), 1);
    EXPECT_VALUES(tn_slice(line, TN_CUTS(TN_STEP(3, TN_END, INT64_MIN))), 3);
    EXPECT_SHAPE(tn_slice(line, TN_CUTS(TN_RANGE(4, 2))), "(0)");
    tn_tensor *odd = tn_slice(line, TN_CUTS(TN_STEP(1, TN_END, 2)));
    EXPECT_VALUES(tn_slice(odd, TN_CUTS(TN_STEP(-1, 0, -1))), 5, 3);
    EXPECT_VALUES(tn_slice(counting(TN_SHAPE(2, 1)), TN_CUTS(TN_WHOLE, TN_REPEAT(2))), 0, 0, 1, 1);
    EXPECT_ERROR(tn_slice(x, TN_CUTS(TN_AT(3))), TN_ERROR_INDEX, "index 3", "(3, 4)");
    EXPECT_ERROR(tn_slice(x, TN_CUTS(TN_STEP(0, 1, 0))), TN_ERROR_ARGUMENT, "step");
    EXPECT_ERROR(tn_slice(line, TN_CUTS(TN_WHOLE, TN_WHOLE)), TN_ERROR_INDEX, "too many");
}

Test(views, an_element_wise_result_is_transposed_if_its_inputs_of_full_size_are)
{
    tn_tensor *x = tn_matrix_transpose(counting(TN_SHAPE(2, 3))), *plain = counting(TN_SHAPE(3, 2));
    tn_tensor *sum = tn_add(tn_add(x, x), counting(TN_SHAPE(2)));
    EXPECT_VALUES(sum, 0, 7, 2, 9, 4, 11);
    cr_expect(tn_is_contiguous(tn_matrix_transpose(sum)));
    EXPECT_VALUES(tn_square(tn_flip(x, TN_AXES(0))), 4, 25, 1, 16, 0, 9);
    cr_expect(tn_is_contiguous(tn_add(x, plain)));
    cr_expect(tn_is_contiguous(tn_copy(x)));
    tn_tensor *cube = tn_abs(tn_permute_dims(counting(TN_SHAPE(2, 3, 4)), TN_AXES(2, 0, 1)));
    cr_expect(tn_is_contiguous(tn_permute_dims(cube, TN_AXES(1, 2, 0))));
    EXPECT_VALUES(tn_slice(cube, TN_CUTS(TN_AT(1))), 1, 5, 9, 13, 17, 21);
}

Test(views, axes_move_flip_and_repeat)
{
    tn_tensor *x = counting(TN_SHAPE(2, 3)), *cube = counting(TN_SHAPE(2, 1, 3));
    EXPECT_VALUES(tn_matrix_transpose(x), 0, 3, 1, 4, 2, 5);
    EXPECT_SHAPE(tn_permute_dims(cube, TN_AXES(-1, 0, 1)), "(3, 2, 1)");
    EXPECT_VALUES(tn_swap_axes(cube, 0, -1), 0, 3, 1, 4, 2, 5);
    EXPECT_VALUES(tn_flip(x, TN_AXES(1)), 2, 1, 0, 5, 4, 3);
    EXPECT_VALUES(tn_flip(x, TN_ALL_AXES), 5, 4, 3, 2, 1, 0);
    EXPECT_VALUES(tn_broadcast_to(counting(TN_SHAPE(2)), TN_SHAPE(2, 2)), 0, 1, 0, 1);
    EXPECT_VALUES(tn_unfold(counting(TN_SHAPE(6)), 0, 3, 2), 0, 1, 2, 2, 3, 4);
    EXPECT_SHAPE(tn_unfold(x, 0, 2, 1), "(1, 3, 2)");
    EXPECT_ERROR(tn_permute_dims(x, TN_AXES(0, -2)), TN_ERROR_ARGUMENT, "twice");
    EXPECT_ERROR(tn_swap_axes(x, 0, 2), TN_ERROR_INDEX, "swap_axes", "axis 2", "rank 2");
    EXPECT_ERROR(tn_broadcast_to(x, TN_SHAPE(3)), TN_ERROR_SHAPE, "(2, 3)", "(3)");
    EXPECT_ERROR(tn_unfold(x, 1, 4, 1), TN_ERROR_ARGUMENT, "size 4");
}

Test(views, shapes_change)
{
    tn_tensor *x = counting(TN_SHAPE(2, 1, 3, 4));
    EXPECT_SHAPE(tn_reshape(x, TN_SHAPE(-1, 6)), "(4, 6)");
    EXPECT_SHAPE(tn_flatten(x, 1, -1), "(2, 12)");
    EXPECT_SHAPE(tn_flatten(tn_scalar(1), 0, -1), "(1)");
    EXPECT_SHAPE(tn_flatten_2d(x, 3), "(6, 4)");
    EXPECT_SHAPE(tn_flatten_2d(x, 0), "(1, 24)");
    EXPECT_SHAPE(tn_expand_dims(x, -1), "(2, 1, 3, 4, 1)");
    EXPECT_SHAPE(tn_squeeze(x, TN_ALL_AXES), "(2, 3, 4)");
    EXPECT_SHAPE(tn_uprank(x, 2), "(1, 1, 2, 1, 3, 4)");
    EXPECT_ERROR(tn_reshape(x, TN_SHAPE(5, -1)), TN_ERROR_SHAPE, "24 elements", "(5, -1)");
    EXPECT_ERROR(tn_reshape(x, TN_SHAPE(-1, -1)), TN_ERROR_SHAPE, "one size may be -1");
    EXPECT_ERROR(tn_reshape(counting(TN_SHAPE(0)), TN_SHAPE(0, -1)), TN_ERROR_SHAPE, "any size");
    EXPECT_ERROR(tn_squeeze(x, TN_AXES(0)), TN_ERROR_SHAPE, "axis 0");
    EXPECT_ERROR(tn_uprank(x, 13), TN_ERROR_SHAPE, "rank 17");
}

Test(views, reshape_copies_only_if_it_must)
{
    tn_tensor *x = counting(TN_SHAPE(4, 6));
    tn_tensor *left = tn_slice(x, TN_CUTS(TN_WHOLE, TN_RANGE(0, 4)));
    tn_tensor *shared = tn_reshape(left, TN_SHAPE(2, 2, 1, 2, 2)),
              *copied = tn_reshape(left, TN_SHAPE(16));
    tn_tensor *evens = tn_reshape(tn_slice(x, TN_CUTS(TN_WHOLE, TN_STEP(0, 6, 2))), TN_SHAPE(2, 6));
    ASSERT_OK(tn_set(x, TN_INDEX(1, 0), -1));
    EXPECT_VALUES(shared, 0, 1, 2, 3, -1, 7, 8, 9, 12, 13, 14, 15, 18, 19, 20, 21);
    EXPECT_VALUES(copied, 0, 1, 2, 3, 6, 7, 8, 9, 12, 13, 14, 15, 18, 19, 20, 21);
    EXPECT_VALUES(evens, 0, 2, 4, -1, 8, 10, 12, 14, 16, 18, 20, 22);
}

Test(views, split_gives_views)
{
    tn_tensor *x = counting(TN_SHAPE(2, 3)), *parts[3];
    ASSERT_OK(tn_split(x, (const int64_t[]){1, 2}, 2, -1, parts));
    ASSERT_OK(tn_assign(parts[0], tn_scalar(9)));
    EXPECT_VALUES(parts[1], 1, 2, 4, 5);
    EXPECT_VALUES(x, 9, 1, 2, 9, 4, 5);
    EXPECT_FAILURE(tn_split(x, NULL, 3, 0, parts), TN_ERROR_SHAPE, "3 equal parts", "(2, 3)");
    EXPECT_ERROR(parts[2], TN_ERROR_SHAPE, "split");
}

Test(views, a_write_acts_as_if_its_source_were_read_first)
{
    tn_tensor *x = counting(TN_SHAPE(5)), *square = counting(TN_SHAPE(2, 2));
    ASSERT_OK(
        tn_assign(tn_slice(x, TN_CUTS(TN_RANGE(1, 5))), tn_slice(x, TN_CUTS(TN_RANGE(0, 4)))));
    EXPECT_VALUES(x, 0, 0, 1, 2, 3);
    ASSERT_OK(tn_assign(x, tn_flip(x, TN_ALL_AXES)));
    EXPECT_VALUES(x, 3, 2, 1, 0, 0);
    ASSERT_OK(tn_assign(tn_matrix_transpose(square), square));
    EXPECT_VALUES(square, 0, 2, 1, 3);
}

Test(views, a_write_that_cannot_be_done_changes_nothing)
{
    tn_tensor *x = counting(TN_SHAPE(3));
    EXPECT_FAILURE(tn_assign(tn_broadcast_to(x, TN_SHAPE(2, 3)), tn_scalar(1)), TN_ERROR_ARGUMENT,
                   "overlaps itself");
    EXPECT_FAILURE(tn_assign(tn_unfold(x, 0, 2, 1), tn_scalar(1)), TN_ERROR_ARGUMENT,
                   "overlaps itself");
    EXPECT_FAILURE(tn_assign(x, counting(TN_SHAPE(2, 3))), TN_ERROR_SHAPE, "(2, 3)", "(3)");
    EXPECT_FAILURE(tn_set(tn_scalar(1), TN_RANK0, 2), TN_ERROR_ARGUMENT, "scalar");
    EXPECT_VALUES(tn_slice_update(x, tn_scalar(7), TN_CUTS(TN_AT(1))), 0, 7, 2);
    EXPECT_VALUES(x, 0, 1, 2);
}

Test(views, rank_16_works)
{
    tn_tensor *x = tn_uprank(counting(TN_SHAPE(2, 2)), 14);
    EXPECT_VALUES(tn_matmul(x, tn_flip(x, TN_ALL_AXES)), 1, 0, 9, 4);
    EXPECT_VALUES(tn_sum(x, TN_AXES(14), false), 2, 4);
}
