/* Shapes and layouts that reach each variant of each kernel, most of them too large for the
 * suites of `tenon check`. */
#include "twins.h"

#include <math.h>

#define F32(...) small(TN_SHAPE(__VA_ARGS__), TN_FLOAT32)
#define T(x) tn_matrix_transpose(x)
#define INDICES(limit, ...) numbers(TN_SHAPE(__VA_ARGS__), -(limit), (limit)-1, TN_INT64)

CUDA_SUITE(map);
CUDA_SUITE(reduce);
CUDA_SUITE(matmul);
CUDA_SUITE(indexing);

Test(map, wide_accesses_reach_the_last_element_at_every_element_size)
{
    const tn_dtype dtypes[] = {TN_INT8, TN_FLOAT16, TN_FLOAT32, TN_FLOAT64};
    for (int i = 0; i < 4; i++)
        EXPECT_AS_ON_REF(
            tn_add(small(TN_SHAPE(40003), dtypes[i]), numbers(TN_SHAPE(40003), 1, 50, dtypes[i])));
    EXPECT_AS_ON_REF(tn_less(small(TN_SHAPE(40003), TN_FLOAT64), tn_scalar(1)));
    EXPECT_AS_ON_REF(tn_where(numbers(TN_SHAPE(40003), 0, 1, TN_BOOL),
                              small(TN_SHAPE(40003), TN_BFLOAT16), tn_scalar(7)));
}

Test(map, rows_and_columns_broadcast_whether_or_not_lanes_stay_in_a_row)
{
    EXPECT_AS_ON_REF(tn_add(F32(130, 260), F32(260)));
    EXPECT_AS_ON_REF(tn_add(F32(130, 260), F32(130, 1)));
    EXPECT_AS_ON_REF(tn_add(F32(131, 259), F32(259)));
    EXPECT_AS_ON_REF(tn_add(F32(131, 259), F32(131, 1)));
    EXPECT_AS_ON_REF(tn_add(F32(9, 1, 260), F32(15, 1)));
}

Test(map, misaligned_reversed_and_sliced_operands_are_read_and_written)
{
    EXPECT_AS_ON_REF(tn_add(shifted(F32(40001), 1), tn_flip(F32(40001), TN_AXES(0))));
    EXPECT_AS_ON_REF(tn_copy(tn_slice(F32(130, 270), TN_CUTS(TN_WHOLE, TN_RANGE(4, 264)))));
    EXPECT_AS_ON_REF(
        tn_slice_update(F32(131, 600), F32(131, 299), TN_CUTS(TN_WHOLE, TN_STEP(1, 599, 2))));
}

Test(map, positions_are_numbered_in_row_major_order)
{
    EXPECT_AS_ON_REF(tn_flat_indices(TN_SHAPE(131, 259)));
    EXPECT_AS_ON_REF(tn_random_bits(tn_generator(5), TN_SHAPE(40001)));
}

Test(map, tiles_cover_ragged_edges_and_batches)
{
    EXPECT_AS_ON_REF(tn_contiguous(T(F32(259, 131))));
    EXPECT_AS_ON_REF(tn_contiguous(tn_flip(T(small(TN_SHAPE(3, 70, 2, 90), TN_INT8)), TN_AXES(2))));
    EXPECT_AS_ON_REF(tn_contiguous(tn_permute_dims(F32(700, 3, 17), TN_AXES(2, 1, 0))));
    EXPECT_AS_ON_REF(tn_where(numbers(TN_SHAPE(131, 259), 0, 1, TN_BOOL),
                              T(small(TN_SHAPE(259, 131), TN_FLOAT64)),
                              T(numbers(TN_SHAPE(259, 131), 5, 9, TN_FLOAT64))));
}

Test(map, sixteen_axes_that_cannot_merge_are_walked)
{
    tn_shape reversed = TN_AXES(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    EXPECT_AS_ON_REF(tn_contiguous(
        tn_permute_dims(F32(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2), reversed)));
    EXPECT_AS_ON_REF(tn_contiguous(
        tn_permute_dims(F32(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 2, 3), reversed)));
}

Test(map, a_training_step_of_large_tensors_is_within_the_live_bounds)
{
    tn_tensor *weight = tn_parameter(fractions(TN_SHAPE(260, 130), TN_FLOAT32));
    tn_tensor *x = fractions(TN_SHAPE(140, 130), TN_FLOAT32);
    tn_tensor *labels = numbers(TN_SHAPE(140), 0, 259, TN_INT64);
    ASSERT_OK(tn_check_against("ref"));
    ASSERT_OK(tn_backward(tn_cross_entropy(tn_sigmoid(tn_linear(x, weight, NULL)), labels, NULL)));
    cr_expect_geq(tn_live_counts().passed, 3);
    ASSERT_OK(tn_check_against(NULL));
}

Test(reduce, rows_of_every_length_are_summed)
{
    const int64_t shapes[][2] = {{9000, 2},  {700, 20},  {90, 128}, {40, 1027},
                                 {3, 30000}, {3, 30001}, {1, 2500}};
    for (int i = 0; i < 7; i++)
        EXPECT_AS_ON_REF(tn_sum(F32(shapes[i][0], shapes[i][1]), TN_AXES(1), false));
    EXPECT_AS_ON_REF(tn_sum(F32(600003), TN_ALL_AXES, false));
    EXPECT_AS_ON_REF(tn_sum(small(TN_SHAPE(5, 4008), TN_BFLOAT16), TN_AXES(1), false));
}

Test(reduce, columns_of_every_height_are_summed)
{
    const int64_t shapes[][2] = {{2, 9000},  {20, 700},  {300, 260},
                                 {301, 259}, {30000, 3}, {5000, 8}};
    for (int i = 0; i < 6; i++)
        EXPECT_AS_ON_REF(tn_sum(F32(shapes[i][0], shapes[i][1]), TN_AXES(0), false));
    EXPECT_AS_ON_REF(
        tn_sum(tn_slice(F32(300, 64), TN_CUTS(TN_WHOLE, TN_RANGE(0, 61))), TN_AXES(0), false));
    EXPECT_AS_ON_REF(tn_sum(small(TN_SHAPE(300, 72), TN_INT8), TN_AXES(0), false));
}

Test(reduce, axes_that_are_apart_are_folded_together)
{
    EXPECT_AS_ON_REF(tn_sum(F32(30, 7, 100), TN_AXES(0, 2), false));
    EXPECT_AS_ON_REF(
        tn_max(numbers(TN_SHAPE(5, 30, 7, 33), -9999, -1, TN_FLOAT64), TN_AXES(0, 2), false));
    EXPECT_AS_ON_REF(tn_min(numbers(TN_SHAPE(7, 300, 9), 1, 9999, TN_UINT16), TN_AXES(1), false));
    EXPECT_AS_ON_REF(tn_prod(tn_bitwise_or(small(TN_SHAPE(30001), TN_INT64), tn_scalar_int(1)),
                             TN_ALL_AXES, false));
}

static tn_tensor *with_nans(tn_tensor *x)
{
    ASSERT_OK(tn_set(x, TN_INDEX(1, 29000), NAN));
    ASSERT_OK(tn_set(x, TN_INDEX(1, 17003), NAN));
    return x;
}

Test(reduce, the_first_extreme_or_nan_wins_across_lanes_threads_and_blocks)
{
    EXPECT_AS_ON_REF(
        tn_argmax(with_nans(numbers(TN_SHAPE(3, 30000), 0, 5000, TN_FLOAT32)), TN_AXES(1), false));
    EXPECT_AS_ON_REF(tn_argmin(numbers(TN_SHAPE(3000, 12), 0, 200, TN_FLOAT16), TN_AXES(0), false));
    EXPECT_AS_ON_REF(
        tn_argmax(T(numbers(TN_SHAPE(300, 200), 0, 5000, TN_INT32)), TN_ALL_AXES, false));
}

Test(matmul, every_layout_of_both_operands_is_multiplied)
{
    const tn_dtype dtypes[] = {TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16, TN_INT32};
    for (int i = 0; i < 5; i++) {
        tn_dtype dtype = dtypes[i];
        EXPECT_AS_ON_REF(tn_matmul(small(TN_SHAPE(33, 70), dtype), small(TN_SHAPE(70, 20), dtype)));
        EXPECT_AS_ON_REF(
            tn_matmul(T(small(TN_SHAPE(70, 33), dtype)), T(small(TN_SHAPE(20, 70), dtype))));
        EXPECT_AS_ON_REF(tn_matmul(tn_flip(small(TN_SHAPE(9, 70), dtype), TN_AXES(0)),
                                   shifted(small(TN_SHAPE(70, 8), dtype), 1)));
    }
    EXPECT_AS_ON_REF(
        tn_matmul(tn_unfold(F32(100), 0, 30, 2), tn_broadcast_to(F32(30, 1), TN_SHAPE(30, 5))));
    EXPECT_AS_ON_REF(tn_matmul(tn_slice(F32(200), TN_CUTS(TN_STEP(0, 200, 2))), F32(100)));
}

Test(matmul, batches_are_merged_looped_over_or_packed)
{
    EXPECT_AS_ON_REF(tn_matmul(F32(3, 4, 5, 6), F32(6, 7)));
    EXPECT_AS_ON_REF(tn_matmul(F32(5, 6), F32(3, 6, 7)));
    EXPECT_AS_ON_REF(tn_matmul(F32(3, 1, 5, 6), F32(4, 6, 7)));
    EXPECT_AS_ON_REF(tn_matmul(F32(6, 1, 5, 6), F32(4, 6, 7)));
    EXPECT_AS_ON_REF(
        tn_matmul(tn_swap_axes(F32(6, 5, 4, 8), 1, 2), T(tn_swap_axes(F32(6, 9, 4, 8), 1, 2))));
    EXPECT_AS_ON_REF(tn_matmul(tn_flip(F32(3, 5, 6), TN_AXES(0)), F32(3, 6, 1)));
}

/* Partial sums pass 2048, where float16 has no odd numbers; and TF32 would drop the 1 of 4097. */
Test(matmul, no_step_is_less_precise_than_float32)
{
    EXPECT_AS_ON_REF(tn_matmul(numbers(TN_SHAPE(16, 16384), 0, 1, TN_FLOAT16),
                               numbers(TN_SHAPE(16384, 16), 0, 3, TN_FLOAT16)));
    EXPECT_AS_ON_REF(tn_matmul(numbers(TN_SHAPE(128, 128), 4090, 4100, TN_FLOAT32), F32(128, 128)));
}

Test(indexing, gathers_take_rows_and_single_elements)
{
    EXPECT_AS_ON_REF(tn_take(F32(50, 128), INDICES(50, 300), 0));
    EXPECT_AS_ON_REF(tn_take(F32(50, 129), INDICES(50, 301), 0));
    EXPECT_AS_ON_REF(
        tn_take(tn_slice(F32(50, 129), TN_CUTS(TN_WHOLE, TN_RANGE(0, 128))), INDICES(50, 300), 0));
    EXPECT_AS_ON_REF(tn_take(small(TN_SHAPE(999), TN_INT8), INDICES(999, 40001), 0));
    EXPECT_AS_ON_REF(tn_take_along_axis(F32(200, 30), INDICES(30, 200, 180), 1));
}

Test(indexing, elements_of_every_size_are_gathered_and_scattered)
{
    const tn_dtype dtypes[] = {TN_BOOL, TN_BFLOAT16, TN_INT32, TN_FLOAT64};
    for (int i = 0; i < 4; i++) {
        tn_dtype dtype = dtypes[i];
        EXPECT_AS_ON_REF(tn_take(numbers(TN_SHAPE(9, 8), 0, 1, dtype), INDICES(9, 20), 0));
        EXPECT_AS_ON_REF(tn_take(numbers(TN_SHAPE(9, 8), 0, 1, dtype), INDICES(9, 4100), 0));
        for (int64_t count = 7; count <= 70; count *= 10)
            EXPECT_AS_ON_REF(tn_scatter(numbers(TN_SHAPE(30), 0, 1, dtype), INDICES(30, count),
                                        numbers(TN_SHAPE(count), 0, 1, dtype), 0));
    }
}

Test(indexing, scatters_add_every_duplicate)
{
    EXPECT_AS_ON_REF(tn_scatter_add(F32(300, 20), INDICES(300, 700, 1), F32(700, 20), 0));
    EXPECT_AS_ON_REF(tn_scatter_add(F32(7), INDICES(7, 9001), F32(9001), 0));
    EXPECT_AS_ON_REF(tn_scatter_add(F32(70000), INDICES(70000, 5000), F32(5000), 0));
    EXPECT_AS_ON_REF(tn_scatter_add(F32(5, 256), INDICES(256, 5, 900), F32(5, 900), 1));
    EXPECT_AS_ON_REF(tn_scatter_add(F32(900, 5), INDICES(5, 900, 64), F32(900, 64), 1));
    EXPECT_AS_ON_REF(tn_scatter_add(small(TN_SHAPE(1), TN_INT8), INDICES(1, 4097),
                                    small(TN_SHAPE(4097), TN_INT8), 0));
}

Test(indexing, the_last_duplicate_wins_a_long_scatter)
{
    EXPECT_AS_ON_REF(
        tn_scatter(F32(7), INDICES(7, 9001), numbers(TN_SHAPE(9001), 9, 99999, TN_FLOAT32), 0));
    EXPECT_AS_ON_REF(tn_scatter(F32(3, 300, 4), INDICES(300, 3, 500, 1),
                                numbers(TN_SHAPE(3, 500, 4), 9, 99999, TN_FLOAT32), 1));
}
