/* Ops that are large enough for tiles, threads and streaming stores. */
#include "noise.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/check.h>
#include <tenon/settings.h>
#include <tenon/tenon.h>

typedef tn_tensor *(*operation)(tn_tensor *a, tn_tensor *b);

/* The result is within ref's bounds, and has the same bits at 1, 2 and 5 threads. */
static void expect_right_and_repeatable(operation op, tn_shape a_shape, tn_shape b_shape,
                                        tn_dtype dtype)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *a = noise(1, a_shape, dtype), *b = noise(2, b_shape, dtype);
    const int64_t passed = tn_live_counts().passed;
    cr_assert_eq(tn_set_thread_count(2), TN_OK);
    cr_assert_eq(tn_check_against("ref"), TN_OK);
    tn_tensor *checked = op(a, b);
    cr_assert_eq(tn_check_against(NULL), TN_OK);
    const void *expected = bytes_of(checked);
    cr_assert_gt(tn_live_counts().passed, passed);

    const size_t bytes = (size_t)tn_element_count(checked) * tn_dtype_size(tn_dtype_of(checked));
    for (int threads = 1; threads <= 5; threads += 4) {
        cr_assert_eq(tn_set_thread_count(threads), TN_OK);
        cr_assert(memcmp(bytes_of(op(a, b)), expected, bytes) == 0, "%s differs at %d threads",
                  tn_shape_text(a_shape).text, threads);
    }
    tn_scope_close(scope);
}

static tn_tensor *chain(tn_tensor *x, tn_tensor *row)
{
    return tn_tanh(tn_add(tn_matrix_transpose(x), row));
}

static tn_tensor *reductions(tn_tensor *x, tn_tensor *weight)
{
    tn_tensor *columns = tn_sum(x, TN_AXES(0), true), *rows = tn_sum(x, TN_AXES(1), true);
    tn_tensor *total = tn_multiply(tn_sum(x, TN_ALL_AXES, true), weight);
    return tn_add(tn_add(columns, rows), total);
}

static tn_tensor *by_transpose(tn_tensor *a, tn_tensor *b)
{
    return tn_matmul(a, tn_matrix_transpose(b));
}

Test(large, maps_are_right_and_repeatable)
{
    expect_right_and_repeatable(chain, TN_SHAPE(301, 523), TN_SHAPE(301), TN_FLOAT32);
}

Test(large, sums_are_right_and_repeatable)
{
    expect_right_and_repeatable(reductions, TN_SHAPE(151, 2100), TN_SHAPE(1), TN_FLOAT32);
    expect_right_and_repeatable(reductions, TN_SHAPE(90001, 3), TN_SHAPE(1), TN_FLOAT64);
}

Test(large, products_are_right_and_repeatable)
{
    for (tn_dtype dtype = TN_BFLOAT16; dtype <= TN_FLOAT64; dtype++) {
        expect_right_and_repeatable(tn_matmul, TN_SHAPE(70, 530), TN_SHAPE(530, 131), dtype);
        expect_right_and_repeatable(by_transpose, TN_SHAPE(530, 9), TN_SHAPE(521, 9), dtype);
    }
    expect_right_and_repeatable(tn_matmul, TN_SHAPE(1, 300), TN_SHAPE(300, 1100), TN_FLOAT32);
    expect_right_and_repeatable(tn_matmul, TN_SHAPE(1, 659), TN_SHAPE(659, 301), TN_FLOAT32);
    expect_right_and_repeatable(by_transpose, TN_SHAPE(1, 4200), TN_SHAPE(70, 4200), TN_FLOAT32);
}

static tn_status exp_and_tanh(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    outputs[0] = tn_exp(inputs[0]);
    outputs[1] = tn_tanh(inputs[0]);
    return tn_status_of(outputs[1]);
}

/* A short row runs by the loop of its one opcode, and a long fused one by a chain. */
Test(large, exp_and_tanh_have_the_same_bits_in_a_chain_as_alone)
{
    enum { ROWS = 1024, COLUMNS = 509 };
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_zeros(TN_SHAPE(ROWS, COLUMNS), TN_FLOAT32), *fused[2], *alone[2];
    uint32_t *bits;
    cr_assert_eq(tn_host_data(x, TN_ACCESS_WRITE, (void **)&bits), TN_OK);
    for (uint32_t i = 0; i < ROWS * COLUMNS; i++) /* in order of size, and then mixed */
        bits[i] = i < ROWS * COLUMNS / 2 ? i * 16481 : i * 2654435761U;
    memcpy(bits, (const float[]){INFINITY, -INFINITY, -0.0F}, 3 * sizeof(float));
    tn_graph *graph;
    cr_assert_eq(tn_trace(exp_and_tanh, NULL, &x, 1, 2, NULL, &graph), TN_OK);
    cr_assert_eq(tn_graph_run(graph, &x, 1, fused, 2), TN_OK, "%s", tn_last_error());
    int64_t wrong = 0;
    for (int64_t row = 0; row < ROWS; row++) {
        exp_and_tanh(NULL, (tn_tensor *[]){tn_slice(x, TN_CUTS(TN_AT(row)))}, alone);
        for (int i = 0; i < 2; i++) {
            const float *a = bytes_of(alone[i]);
            const float *b = bytes_of(tn_slice(fused[i], TN_CUTS(TN_AT(row))));
            for (int c = 0; c < COLUMNS; c++)
                wrong +=
                    isnan(a[c]) ? !isnan(b[c]) : a[c] != b[c] || !signbit(a[c]) != !signbit(b[c]);
        }
    }
    cr_expect_eq(wrong, 0);
    tn_graph_free(graph);
    tn_scope_close(scope);
}

/* 36 MB in and out, with rows that start anywhere in a cache line. */
Test(large, streamed_outputs_hold_every_element)
{
    enum { ROWS = 1501, COLUMNS = 1499 };
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_flat_indices(TN_SHAPE(ROWS, COLUMNS));
    const int64_t *negated = bytes_of(tn_negative(x));
    const int64_t *transposed = bytes_of(tn_matrix_transpose(x));
    int64_t wrong = 0;
    for (int64_t r = 0; r < ROWS; r++)
        for (int64_t c = 0, position = r * COLUMNS; c < COLUMNS; c++, position++)
            wrong += negated[position] != -position || transposed[c * ROWS + r] != position;
    cr_assert_eq(wrong, 0);
    tn_scope_close(scope);
}

/* Their tiles overlap. The widths end just within an overlap, just past one, and in a whole tile.
 */
Test(large, streamed_transposes_write_their_own_elements_alone)
{
    enum { ROWS = 8801, STRIDE = 723 };
    const int64_t widths[] = {481, 497, 720};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *x = tn_astype(tn_flat_indices(TN_SHAPE(widths[i], ROWS)), TN_INT32);
        tn_tensor *padded = tn_full(TN_SHAPE(ROWS, STRIDE), -1, TN_INT32);
        cr_assert_eq(tn_assign(tn_slice(padded, TN_CUTS(TN_WHOLE, TN_RANGE(1, 1 + widths[i]))),
                               tn_matrix_transpose(x)),
                     TN_OK);
        const int32_t *values = bytes_of(padded);
        int64_t wrong = 0;
        for (int64_t r = 0; r < ROWS; r++)
            for (int64_t c = -1; c < STRIDE - 1; c++)
                wrong += *values++ != (c >= 0 && c < widths[i] ? c * ROWS + r : -1);
        cr_expect_eq(wrong, 0);
        tn_scope_close(scope);
    }
}

/* 34 MB in and out. The compiled loop streams whole blocks itself, and leaves the last. */
Test(large, a_streamed_chain_holds_every_element)
{
    enum { COUNT = 4200011 };
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_astype(tn_flat_indices(TN_SHAPE(COUNT)), TN_FLOAT32);
    tn_tensor *shifted = tn_zeros(TN_SHAPE(COUNT + 1), TN_FLOAT32), *inputs[] = {x, tn_scalar(3)};
    cr_assert_eq(
        tn_call_into(tn_slice(shifted, TN_CUTS(TN_RANGE(1, COUNT + 1))), "add", inputs, 2, NULL),
        TN_OK);
    const float *aligned = bytes_of(tn_add(x, inputs[1])), *unaligned = bytes_of(shifted);
    int64_t wrong = 0;
    for (int64_t i = 0; i < COUNT; i++)
        wrong += aligned[i] != (float)(i + 3) || unaligned[i + 1] != (float)(i + 3);
    cr_assert_eq(wrong, 0);
    tn_scope_close(scope);
}

/* A running float32 sum of these would be wrong by 1% or more. */
Test(large, long_sums_are_blocked_along_every_axis)
{
    enum { LENGTH = 1 << 21 };
    tn_scope *scope = tn_scope_open();
    tn_tensor *tall = tn_full(TN_SHAPE(LENGTH, 3), 0.1F, TN_FLOAT32);
    tn_tensor *wide =
        tn_broadcast_to(tn_full(TN_SHAPE(40), 0.1F, TN_FLOAT32), TN_SHAPE(LENGTH, 40));
    tn_tensor *sums[] = {
        tn_sum(tall, TN_AXES(0), false),
        tn_sum(wide, TN_AXES(0), false),
        tn_sum(tn_reshape(tall, TN_SHAPE(3, LENGTH)), TN_AXES(1), false),
    };
    for (size_t i = 0; i < sizeof sums / sizeof(tn_tensor *); i++) {
        double sum = 0;
        cr_assert_eq(tn_get(sums[i], TN_INDEX(-1), &sum), TN_OK, "%s", tn_last_error());
        cr_expect_leq(fabs(sum / ((double)0.1F * LENGTH) - 1), 16 * 0x1p-24, "sum %zu", i);
    }
    tn_scope_close(scope);
}

/* Every count of rows that are read side by side, and rows of one piece, of several, and of several
 * blocks. */
Test(large, a_fold_of_rows_takes_each_element_once)
{
    const int64_t lengths[] = {67, 1024, 1025, 3072, 5001, 16384, 40001};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        tn_scope *scope = tn_scope_open();
        for (int64_t rows = 1, length = lengths[i]; rows <= 9; rows++) {
            tn_tensor *x = tn_flat_indices(TN_SHAPE(rows, length));
            const int64_t *sums = bytes_of(tn_sum(x, TN_AXES(1), false));
            const float *least =
                bytes_of(tn_min(tn_astype(tn_negative(x), TN_FLOAT32), TN_AXES(1), false));
            for (int64_t r = 0; r < rows; r++) {
                cr_assert_eq(sums[r], r * length * length + length * (length - 1) / 2);
                cr_assert_eq(least[r], (float)(1 - (r + 1) * length));
            }
        }
        tn_scope_close(scope);
    }
}

Test(large, a_fold_in_the_largest_blocks_takes_each_element_once)
{
    const int64_t lengths[] = {101, 1000, 30001, 2200001};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        tn_scope *scope = tn_scope_open();
        const int64_t length = lengths[i], rows = 2200001 / length;
        const int64_t *sums =
            bytes_of(tn_sum(tn_flat_indices(TN_SHAPE(rows, length)), TN_AXES(1), false));
        int64_t wrong = 0;
        for (int64_t r = 0; r < rows; r++)
            wrong += sums[r] != r * length * length + length * (length - 1) / 2;
        cr_expect_eq(wrong, 0);
        tn_scope_close(scope);
    }
}

Test(large, the_first_bad_index_is_named_at_every_thread_count)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *indices = tn_zeros(TN_SHAPE(200000), TN_INT64);
    cr_assert_eq(tn_set(indices, TN_INDEX(99000), 77), TN_OK);
    cr_assert_eq(tn_set(indices, TN_INDEX(110000), 88), TN_OK);
    for (int threads = 1; threads <= 5; threads++) {
        cr_assert_eq(tn_set_thread_count(threads), TN_OK);
        tn_tensor *taken = tn_take(tn_ones(TN_SHAPE(5), TN_FLOAT32), indices, 0);
        cr_assert_eq(tn_status_of(taken), TN_ERROR_INDEX);
        cr_assert_not_null(strstr(tn_last_error(), "77"), "%s", tn_last_error());
    }
    tn_scope_close(scope);
}
