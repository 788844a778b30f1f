/* The named kernels, at sizes that cross their tiles and their thresholds for threads. */
#include "noise.h"

#include <criterion/criterion.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <tenon/check.h>
#include <tenon/op.h>
#include <tenon/settings.h>

#define LIST(...) ((tn_attribute){.list = TN_SHAPE(__VA_ARGS__)})
#define INTEGER(value) ((tn_attribute){.integer = (value)})
#define NUMBER(value) ((tn_attribute){.number = (value)})
#define WITH(...) ((const tn_attribute[]){__VA_ARGS__})
#define NOISE(...) noise(next_seed(), TN_SHAPE(__VA_ARGS__), TN_FLOAT32)
#define EXPECT_RIGHT(name, attributes, ...) \
    expect_right(name, attributes, (tn_tensor *[TN_MAX_INPUTS]){__VA_ARGS__})

static uint64_t seed;

static uint64_t next_seed(void)
{
    return ++seed;
}

static tn_scope *scope;

static void open_scope(void)
{
    scope = tn_scope_open();
}

static void close_scope(void)
{
    tn_scope_close(scope);
}

TestSuite(named, .init = open_scope, .fini = close_scope);

static int run(const char *name, const tn_attribute *attributes, tn_tensor **inputs,
               tn_tensor **outputs)
{
    const tn_op *op = NULL;
    int count = 0;
    cr_assert_eq(tn_op_find(name, &op), TN_OK);
    const tn_status status =
        tn_op_invoke(op, inputs, tn_op_definition(op)->input_count, attributes,
                     attributes ? tn_op_definition(op)->attribute_count : 0, outputs, &count);
    cr_assert_eq(status, TN_OK, "%s", tn_last_error());
    return count;
}

/* Every output is within ref's bounds, and has the same bits with other counts of threads and the
 * caller rounding upward. */
static void expect_right(const char *name, const tn_attribute *attributes, tn_tensor **inputs)
{
    tn_tensor *checked[TN_MAX_OUTPUTS], *again[TN_MAX_OUTPUTS];
    const int64_t passed = tn_live_counts().passed;
    cr_assert_eq(tn_set_thread_count(2), TN_OK);
    cr_assert_eq(tn_check_against("ref"), TN_OK);
    const int count = run(name, attributes, inputs, checked);
    cr_assert_eq(tn_check_against(NULL), TN_OK);
    cr_assert_gt(tn_live_counts().passed, passed, "%s was not checked", name);
    for (int threads = 1; threads <= 5; threads += 4) {
        cr_assert_eq(tn_set_thread_count(threads), TN_OK);
        fesetround(FE_UPWARD);
        run(name, attributes, inputs, again);
        cr_assert_eq(fegetround(), FE_UPWARD);
        fesetround(FE_TONEAREST);
        for (int i = 0; i < count; i++) {
            const size_t bytes =
                (size_t)tn_element_count(again[i]) * tn_dtype_size(tn_dtype_of(again[i]));
            cr_assert(memcmp(bytes_of(again[i]), bytes_of(checked[i]), bytes) == 0,
                      "output %d of %s differs at %d threads", i, name, threads);
        }
    }
}

static tn_tensor *times(tn_tensor *x, double factor)
{
    return tn_multiply(x, tn_scalar(factor));
}

Test(named, softmax_and_its_loss_are_right)
{
    tn_tensor *x = times(NOISE(35, 1101), 60), *grad = NOISE(35, 1101);
    tn_tensor *labels = tn_astype(times(tn_abs(NOISE(35)), 9), TN_INT32);
    EXPECT_RIGHT("softmax", NULL, x);
    EXPECT_RIGHT("log_softmax", NULL, x);
    EXPECT_RIGHT("softmax_backward", NULL, grad, tn_softmax(x, TN_AXES(1)));
    EXPECT_RIGHT("log_softmax_backward", NULL, grad, tn_log_softmax(x, TN_AXES(1)));
    const tn_attribute *ignoring = WITH(INTEGER(TN_REDUCTION_MEAN), INTEGER(3));
    EXPECT_RIGHT("label_loss", ignoring, x, labels);
    EXPECT_RIGHT("label_loss_backward", ignoring, x, labels, tn_ones(TN_RANK0, TN_FLOAT32));
}

/* With a gradient of -1 in the last column and 0 elsewhere, the others hold exp itself. */
Test(named, the_exponential_is_within_two_ulp_from_underflow_to_overflow)
{
    enum { COUNT = 400001 };
    tn_tensor *y = times(NOISE(COUNT), 110), *grad = tn_zeros(TN_SHAPE(COUNT), TN_FLOAT32);
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    cr_assert_eq(tn_set(grad, TN_SHAPE(COUNT - 1), -1), TN_OK);
    run("log_softmax_backward", NULL, (tn_tensor *[]){grad, y}, outputs);
    const float *arguments = bytes_of(y), *got = bytes_of(outputs[0]);
    for (int i = 0; i < COUNT - 1; i++) {
        const double exact = exp((double)arguments[i]);
        const double ulp = fmax(ldexp(FLT_EPSILON, ilogb(exact)), FLT_TRUE_MIN);
        if (got[i] != (float)exact)
            cr_assert_leq(fabs(got[i] - exact), 2 * ulp, "exp(%a) gave %a", arguments[i], got[i]);
    }
}

Test(named, a_label_out_of_range_is_named)
{
    for (int64_t label = -1; label <= 7; label += 8) {
        tn_tensor *labels = tn_from_data((int64_t[]){0, label}, TN_SHAPE(2), TN_INT64);
        cr_assert_eq(tn_status_of(tn_cross_entropy(NOISE(2, 7), labels, NULL)), TN_ERROR_INDEX);
        cr_assert_not_null(strstr(tn_last_error(), label < 0 ? "-1" : "7"));
    }
}

Test(named, norms_are_right_far_from_zero)
{
    const tn_shape shapes[] = {TN_SHAPE(21, 1101), TN_SHAPE(515, 51)};
    for (int i = 0; i < 2; i++) {
        const int64_t rows = shapes[i].sizes[0], length = shapes[i].sizes[1];
        tn_tensor *x = tn_add(NOISE(rows, length), tn_scalar(100)), *grad = NOISE(rows, length);
        const tn_attribute *last = WITH(LIST(length), NUMBER(1e-5));
        EXPECT_RIGHT("layer_norm", last, x, NOISE(length), NOISE(length));
        EXPECT_RIGHT("layer_norm_backward", last, grad, x, NOISE(length));
        EXPECT_RIGHT("rms_norm", last, x, NOISE(length));
        EXPECT_RIGHT("rms_norm_backward", last, grad, x, NOISE(length));
    }
    tn_tensor *images = tn_add(NOISE(3, 7, 37, 35), tn_scalar(100));
    EXPECT_RIGHT("batch_normalize", NULL, images, NOISE(7), NOISE(7));
    EXPECT_RIGHT("batch_normalize_backward", NULL, NOISE(3, 7, 37, 35), images, NOISE(7));
    tn_tensor *weight = NOISE(7);
    cr_assert_eq(tn_set(weight, TN_INDEX(2), INFINITY), TN_OK);
    EXPECT_RIGHT("batch_normalize_backward", NULL, NOISE(3, 7, 37, 35), images, weight);
}

Test(named, running_sums_and_products_are_right)
{
    EXPECT_RIGHT("cumulative_sum", WITH(INTEGER(1), INTEGER(true)), NOISE(2, 9, 1030));
    EXPECT_RIGHT("cumulative_sum", WITH(INTEGER(1), INTEGER(false)), NOISE(5, 4100));
    EXPECT_RIGHT("cumulative_prod", WITH(INTEGER(1), INTEGER(true)), NOISE(2, 9, 1030));
    EXPECT_RIGHT("ramp", WITH(LIST(3, 3001), NUMBER(0.3), NUMBER(-7), INTEGER(TN_FLOAT32)), NULL);
}

Test(named, linspace_has_exact_ends_and_mirrored_halves)
{
    for (int64_t count = 9000; count <= 9001; count++) {
        EXPECT_RIGHT(
            "linspace",
            WITH(NUMBER(0.3), NUMBER(-7), INTEGER(count), INTEGER(false), INTEGER(TN_FLOAT32)),
            NULL);
        const float *falling = bytes_of(tn_linspace(0.7, 0, count, true, TN_FLOAT32));
        const float *both = bytes_of(tn_linspace(-0.7, 0.7, count, true, TN_FLOAT32));
        cr_assert(falling[0] == 0.7F && falling[count - 1] == 0);
        for (int64_t i = 0; i < count / 2; i++)
            cr_assert_eq(both[i], -both[count - 1 - i]);
    }
}

/* The longest line is shared among the threads. */
Test(named, sorting_is_stable_at_every_length)
{
    const int64_t lengths[] = {24, 25, 3001, 70003};
    for (int i = 0; i < 8; i++) {
        const int64_t count = lengths[i / 2];
        const bool descending = i % 2;
        tn_tensor *x = tn_round(times(NOISE(2, count), 20)); /* ties, and both zeros */
        const float *values = bytes_of(x);
        const int64_t *order = bytes_of(tn_argsort(x, 1, descending));
        for (int64_t row = 0; row < 2; row++, values += count, order += count) {
            int64_t wrong = 0;
            for (int64_t at = 1; at < count; at++) {
                const float before = values[order[at - 1]], after = values[order[at]];
                wrong +=
                    before == after ? order[at - 1] >= order[at] : (before < after) == descending;
            }
            cr_assert_eq(wrong, 0);
        }
    }
}

/* Keys that differ only far below their leading bits, in runs of every size, with ties. */
Test(named, sorting_reaches_the_last_bit_of_wide_keys)
{
    for (int64_t count = 7; count <= 70007; count = 100 * count + 7) {
        tn_tensor *x = tn_empty(TN_SHAPE(count, 2), TN_INT64);
        int64_t *values = bytes_of(x);
        for (int64_t i = 0; i < 2 * count; i++)
            values[i] =
                (i % 3 - 1) * (INT64_MAX / 2) + i % 5 * (INT64_C(1) << 40) + i * 7919 % 1009;
        const int64_t *order = bytes_of(tn_argsort(x, 0, false));
        int64_t wrong = 0;
        for (int64_t at = 2; at < 2 * count; at++) {
            const int64_t before = values[2 * order[at - 2] + at % 2];
            const int64_t after = values[2 * order[at] + at % 2];
            wrong += before == after ? order[at - 2] >= order[at] : before > after;
        }
        cr_assert_eq(wrong, 0, "of %d", (int)count);
        for (tn_dtype dtype = TN_INT32; dtype <= TN_INT64; dtype++) {
            tn_tensor *keys = tn_astype(x, dtype);
            cr_assert_arr_eq(bytes_of(tn_sort(keys, 0, true)),
                             bytes_of(tn_take_along_axis(keys, tn_argsort(keys, 0, true), 0)),
                             (size_t)count * 2 * tn_dtype_size(dtype));
        }
    }
}

/* Position i has value i % PERIOD, but that half of all have the greatest, whose group crosses
 * chunks. The wide step leaves no room for a whole key beside a position. */
Test(named, unique_finds_groups_across_chunks)
{
    enum { PERIOD = 1009 };
    for (int form = 0; form < 4; form++) {
        const int64_t half = (int64_t)PERIOD * (form % 2 ? 40 : 5),
                      step = form / 2 ? (INT64_C(1) << 52) + 1 : 3;
        tn_tensor *x = tn_empty(TN_SHAPE(2, half), TN_INT64), *results[TN_MAX_OUTPUTS];
        int64_t *elements = bytes_of(x), wrong = 0;
        for (int64_t i = 0; i < 2 * half; i++)
            elements[i] = ((i < half ? i % PERIOD : PERIOD) - 500) * step;
        run("unique_all", NULL, &x, results);
        cr_assert_eq(tn_element_count(results[0]), PERIOD + 1);
        const int64_t *values = bytes_of(results[0]), *firsts = bytes_of(results[1]);
        const int64_t *inverse = bytes_of(results[2]), *counts = bytes_of(results[3]);
        for (int64_t i = 0; i <= PERIOD; i++)
            wrong += values[i] != (i - 500) * step || firsts[i] != (i < PERIOD ? i : half) ||
                     counts[i] != (i < PERIOD ? half / PERIOD : half);
        for (int64_t i = 0; i < 2 * half; i++)
            wrong += inverse[i] != (i < half ? i % PERIOD : PERIOD);
        cr_assert_eq(wrong, 0, "in form %d", form);
    }
    tn_tensor *x = tn_round(times(NOISE(5, 61), 3)); /* ties, and both zeros */
    x = tn_where(tn_greater(NOISE(5, 61), tn_scalar(0.9)), tn_scalar(NAN), x);
    EXPECT_RIGHT("unique_all", NULL, tn_matrix_transpose(x));
}

Test(named, top_k_gives_the_start_of_the_order)
{
    tn_tensor *x = tn_round(times(NOISE(3, 1501, 2), 90)); /* ties, and both zeros */
    x = tn_where(tn_greater(NOISE(3, 1501, 2), tn_scalar(0.99)), tn_scalar(NAN), x);
    for (int i = 0; i < 4; i++) {
        const int64_t k = i / 2 ? 50 : 1;
        tn_tensor *found = NULL, *order = tn_argsort(x, 1, i % 2);
        tn_tensor *values = tn_top_k(x, k, 1, i % 2, &found);
        order = tn_copy(tn_slice(order, TN_CUTS(TN_WHOLE, TN_RANGE(0, k))));
        cr_assert_arr_eq(bytes_of(found), bytes_of(order), (size_t)k * 6 * sizeof(int64_t));
        cr_assert_arr_eq(bytes_of(values), bytes_of(tn_take_along_axis(x, order, 1)),
                         (size_t)k * 6 * sizeof(float));
    }
}

Test(named, searches_and_common_divisors_are_right_across_runs)
{
    tn_tensor *sorted = tn_sort(tn_round(times(NOISE(2, 77), 9)), 1, false);
    for (int side = TN_SIDE_LEFT; side <= TN_SIDE_RIGHT; side++)
        EXPECT_RIGHT("searchsorted", WITH(INTEGER(side)), sorted,
                     tn_round(times(NOISE(2, 601), 11)));
    for (tn_dtype dtype = TN_INT32; dtype <= TN_INT64; dtype++) { /* some saturate; products wrap */
        tn_tensor *a = tn_astype(times(NOISE(3, 701), dtype == TN_INT32 ? 3e9 : 1e19), dtype);
        tn_tensor *b = tn_astype(times(NOISE(701), 99), dtype);
        EXPECT_RIGHT("gcd", NULL, a, b);
        EXPECT_RIGHT("lcm", NULL, b, a);
    }
}

static tn_tensor *draw_on(const char *device, const char *name, const tn_attribute *attributes)
{
    const uint64_t state[] = {0xfedcba9876543210, 0, 0x123456789};
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    cr_assert_eq(tn_select_backend(device), TN_OK);
    tn_tensor *generator =
        tn_slice(tn_from_data(state, TN_SHAPE(3), TN_UINT64), TN_CUTS(TN_STEP(0, 3, 2)));
    run(name, attributes, &generator, outputs);
    run(name, attributes, &generator, outputs);
    return outputs[0];
}

Test(named, draws_have_the_bits_of_their_lowerings_across_batches)
{
    const struct {
        const char *name;
        const tn_attribute *attributes;
    } draws[] = {
        {"random_bits", WITH(LIST(9001))},
        {"randint", WITH(LIST(9001), INTEGER(-5), INTEGER(1000))},
        {"randint", WITH(LIST(401), INTEGER(INT64_MIN), INTEGER(INT64_MAX / 3))},
        {"uniform", WITH(LIST(9001), NUMBER(-0.3), NUMBER(7), INTEGER(TN_FLOAT32))},
        {"uniform", WITH(LIST(401), NUMBER(-0.3), NUMBER(7), INTEGER(TN_FLOAT64))},
        {"permutation", WITH(INTEGER(1001))},
    };
    for (size_t i = 0; i < sizeof draws / sizeof *draws; i++) {
        tn_tensor *expected = draw_on("ref", draws[i].name, draws[i].attributes);
        cr_assert_arr_eq(bytes_of(draw_on("cpu", draws[i].name, draws[i].attributes)),
                         bytes_of(expected),
                         (size_t)tn_element_count(expected) * tn_dtype_size(tn_dtype_of(expected)),
                         "%s", draws[i].name);
    }
    const tn_attribute *normal = WITH(LIST(9001), NUMBER(2), NUMBER(3), INTEGER(TN_FLOAT32));
    const float *expected = bytes_of(draw_on("ref", "normal", normal));
    const float *got = bytes_of(draw_on("cpu", "normal", normal));
    int wrong = 0;
    for (int i = 0; i < 9001; i++)
        wrong += !(fabsf(got[i] - expected[i]) < 2e-5F);
    cr_assert_eq(wrong, 0);
}

Test(named, pools_are_right_across_patches)
{
    const tn_attribute *halving = WITH(LIST(3), LIST(2), LIST(1), INTEGER(false), LIST(1));
    tn_tensor *x = tn_round(times(NOISE(3, 93, 95), 3));
    EXPECT_RIGHT("max_pool2d", halving, x);
    EXPECT_RIGHT("max_pool2d_backward", halving, NOISE(3, 47, 48), x);
    const tn_attribute *wide = WITH(LIST(1, 2), LIST(1), LIST(0), INTEGER(true), LIST(1, 3));
    EXPECT_RIGHT("max_pool2d", wide, NOISE(1, 2, 2103));
    EXPECT_RIGHT("max_pool2d_backward", wide, NOISE(1, 2, 2100), NOISE(1, 2, 2103));
    for (int counts = 0; counts < 2; counts++) {
        EXPECT_RIGHT("avg_pool2d", WITH(LIST(4), LIST(2), LIST(1), INTEGER(true), INTEGER(counts)),
                     x);
        EXPECT_RIGHT("avg_pool2d",
                     WITH(LIST(1, 3), LIST(1), LIST(0, 1), INTEGER(false), INTEGER(counts)),
                     NOISE(1, 2, 2103));
    }
}

Test(named, pools_are_right_across_places_with_nan_and_minus_infinity)
{
    tn_tensor *x = tn_round(times(NOISE(3, 20, 30), 50));
    cr_assert_eq(tn_assign(tn_slice(x, TN_CUTS(TN_AT(0))), tn_scalar(-INFINITY)), TN_OK);
    x = tn_where(tn_greater(NOISE(3, 20, 30), tn_scalar(0.99)), tn_scalar(NAN), x);
    const tn_attribute *large = WITH(LIST(13), LIST(1), LIST(6), INTEGER(false), LIST(1));
    EXPECT_RIGHT("max_pool2d", large, x);
    EXPECT_RIGHT("max_pool2d_backward", large, NOISE(3, 20, 30), x);
    EXPECT_RIGHT("avg_pool2d", WITH(LIST(13), LIST(1), LIST(6), INTEGER(false), INTEGER(false)), x);
    const tn_attribute *dilated = WITH(LIST(3), LIST(1), LIST(1), INTEGER(false), LIST(2));
    EXPECT_RIGHT("max_pool2d_backward", dilated, NOISE(3, 18, 28), x);
}

Test(named, gradients_of_pools_are_right_in_bundles_with_ties_nan_and_minus_infinity)
{
    tn_tensor *x = tn_round(times(NOISE(67, 20, 17), 2)), *marks = NOISE(67, 20, 17);
    x = tn_where(tn_greater(marks, tn_scalar(0.9)), tn_scalar(NAN), x);
    x = tn_where(tn_less(marks, tn_scalar(0.3)), tn_scalar(-INFINITY), x);
    const char *name = "max_pool2d_backward";
    EXPECT_RIGHT(name, WITH(LIST(3, 2), LIST(1), LIST(1, 0), INTEGER(false), LIST(1)),
                 NOISE(67, 20, 16), x); /* two patches */
    EXPECT_RIGHT(name, WITH(LIST(3), LIST(2), LIST(1), INTEGER(true), LIST(2)), NOISE(67, 10, 8),
                 x);
    EXPECT_RIGHT(name, WITH(LIST(2), LIST(7), LIST(0), INTEGER(false), LIST(1)), NOISE(67, 3, 3),
                 x); /* rows that no window has */
    EXPECT_RIGHT(name, WITH(LIST(2), LIST(1), LIST(1), INTEGER(false), LIST(3)), NOISE(64, 1, 1),
                 NOISE(64, 2, 2)); /* a window that is all padding */
}

Test(named, pools_of_2_by_2_are_right_at_every_width_with_ties_and_nan)
{
    const tn_attribute *squares = WITH(LIST(2), LIST(2), LIST(0), INTEGER(false), LIST(1));
    for (int64_t width = 2; width < 70; width += 1 + width / 20) {
        const int64_t height = 2 + width % 5;
        tn_tensor *x = tn_round(times(NOISE(3, height, width), 2)); /* both zeros too */
        x = tn_where(tn_greater(NOISE(3, height, width), tn_scalar(0.9)), tn_scalar(NAN), x);
        EXPECT_RIGHT("max_pool2d", squares, x);
        EXPECT_RIGHT("max_pool2d_backward", squares, NOISE(3, height / 2, width / 2), x);
        tn_tensor *turned = tn_matrix_transpose(x);
        EXPECT_RIGHT("max_pool2d", squares, turned);
        EXPECT_RIGHT("max_pool2d_backward", squares,
                     tn_matrix_transpose(NOISE(3, height / 2, width / 2)), turned);
    }
}

typedef struct convolution {
    tn_shape image, weight;
    int64_t stride, padding, dilation[2]; /* a dilation of 0 is 1 */
    bool mostly_zeros;                    /* in the result's gradient */
    bool infinities;                      /* in all three operands */
} convolution;

static tn_tensor *operand(const convolution *c, tn_shape shape)
{
    tn_tensor *x = noise(next_seed(), shape, TN_FLOAT32);
    if (c->infinities)
        cr_assert_eq(tn_set(x, TN_SHAPE(shape.sizes[0] - 1, 0, 0, 0), INFINITY), TN_OK);
    return x;
}

static void expect_convolutions(convolution c)
{
    const int64_t *in = c.image.sizes, *kernel = c.weight.sizes, padding = c.padding;
    tn_shape result = TN_SHAPE(in[0], kernel[0], 0, 0);
    for (int axis = 0; axis < 2; axis++) {
        c.dilation[axis] += c.dilation[axis] == 0;
        const int64_t span = (kernel[2 + axis] - 1) * c.dilation[axis] + 1;
        result.sizes[2 + axis] = (in[2 + axis] + 2 * padding - span) / c.stride + 1;
    }
    const tn_attribute *geometry =
        WITH(LIST(kernel[2], kernel[3]), LIST(c.stride, c.stride),
             LIST(padding, padding, padding, padding), LIST(c.dilation[0], c.dilation[1]),
             LIST(in[2], in[3]), INTEGER(in[1] / kernel[1]));
    tn_tensor *x = operand(&c, c.image), *w = operand(&c, c.weight), *grad = operand(&c, result);
    if (c.mostly_zeros)
        grad = tn_relu(tn_subtract(grad, tn_scalar(0.8)));
    else
        EXPECT_RIGHT("convolve", geometry, x, w, NOISE(kernel[0]));
    EXPECT_RIGHT("convolve_input_grad", geometry, w, grad);
    EXPECT_RIGHT("convolve_weight_grad", geometry, x, grad);
}

#define EXPECT_CONVOLUTIONS(...) expect_convolutions((convolution){.image = __VA_ARGS__})

Test(named, convolutions_are_right_across_tiles)
{
    EXPECT_CONVOLUTIONS(TN_SHAPE(1, 19, 29, 29), TN_SHAPE(2, 19, 3, 3), 1, 1); /* terms, rows */
    EXPECT_CONVOLUTIONS(TN_SHAPE(2, 23, 9, 9), TN_SHAPE(3, 23, 3, 3), 2, 1);   /* terms to fold */
    EXPECT_CONVOLUTIONS(TN_SHAPE(2, 2, 1, 1701), TN_SHAPE(2, 1, 1, 5), 2, 0);  /* part of a row */
    EXPECT_CONVOLUTIONS(TN_SHAPE(35, 1, 4, 4), TN_SHAPE(259, 1, 3, 3), 1, 0);  /* images, outputs */
    EXPECT_CONVOLUTIONS(TN_SHAPE(1, 2, 16, 17), TN_SHAPE(2, 2, 15, 15), 1, 2); /* places */
    EXPECT_CONVOLUTIONS(TN_SHAPE(67, 2, 17, 17), TN_SHAPE(2, 1, 2, 1), 1, 0);  /* pieces */
}

Test(named, convolutions_of_small_planes_are_right_when_interleaved)
{
    EXPECT_CONVOLUTIONS(TN_SHAPE(3, 38, 2, 3), TN_SHAPE(42, 19, 5, 6), 1, 2);
    EXPECT_CONVOLUTIONS(TN_SHAPE(2, 59, 2, 3), TN_SHAPE(59, 59, 3, 3), 1, 1, {1, 2});
}

Test(named, depthwise_convolutions_are_right_in_bundles)
{
    EXPECT_CONVOLUTIONS(TN_SHAPE(3, 19, 7, 7), TN_SHAPE(19, 1, 3, 3), 1, 1);
    EXPECT_CONVOLUTIONS(TN_SHAPE(1, 16, 9, 12), TN_SHAPE(16, 1, 3, 5), 2, 3, {2, 1});
    EXPECT_CONVOLUTIONS(TN_SHAPE(35, 17, 3, 2), TN_SHAPE(17, 1, 2, 2), 1, 0); /* images */
    EXPECT_CONVOLUTIONS(TN_SHAPE(2, 8, 4, 5), TN_SHAPE(8, 1, 3, 3), 1, 1, .infinities = true);
    EXPECT_CONVOLUTIONS(TN_SHAPE(1, 8, 32, 32), TN_SHAPE(8, 1, 2, 1), 1, 0);
}

Test(named, convolutions_are_right_where_places_share_strips)
{
    for (int64_t stride = 1; stride <= 3; stride++)
        for (int64_t dilation = 1; dilation <= 4; dilation++)
            EXPECT_CONVOLUTIONS(TN_SHAPE(1, 2, 31, 7), TN_SHAPE(5, 2, 5, 2), stride, 3,
                                {dilation, 2});
}

Test(named, gradients_that_skip_zeros_are_right)
{
    EXPECT_CONVOLUTIONS(TN_SHAPE(1, 43, 6, 7), TN_SHAPE(67, 43, 2, 3), 1, 1,
                        .mostly_zeros = true); /* channels, outputs */
    EXPECT_CONVOLUTIONS(TN_SHAPE(1, 30, 2, 261), TN_SHAPE(16, 30, 2, 3), 1, 0,
                        .mostly_zeros = true); /* windows */
    EXPECT_CONVOLUTIONS(TN_SHAPE(17, 32, 4, 36), TN_SHAPE(32, 16, 1, 5), 2, 0,
                        .mostly_zeros = true); /* groups, images */
    EXPECT_CONVOLUTIONS(TN_SHAPE(1, 32, 10, 14), TN_SHAPE(16, 32, 2, 5), 2, 2, {3, 1},
                        .mostly_zeros = true); /* long runs */
}

Test(named, an_infinity_meets_the_zeros_that_the_definition_has_and_no_others)
{
    for (int zeros = 0; zeros < 2; zeros++)
        EXPECT_CONVOLUTIONS(TN_SHAPE(2, 16, 5, 7), TN_SHAPE(16, 16, 3, 3), 1, 1,
                            .mostly_zeros = zeros, .infinities = true);
}

static void expect_attention(int64_t heads, int64_t queries, int64_t keys, bool causal,
                             int64_t offset)
{
    const tn_attribute *masking = WITH(INTEGER(causal), INTEGER(offset), NUMBER(NAN));
    tn_tensor *query = tn_swap_axes(NOISE(queries, heads, 5), 0, 1);
    tn_tensor *key = NOISE(2, keys, 5), *value = NOISE(2, keys, 3);
    tn_tensor *mask = causal ? NULL : tn_less(NOISE(queries, keys), tn_scalar(0.5));
    EXPECT_RIGHT("attention", masking, query, key, value, mask);
    EXPECT_RIGHT("attention_backward", masking, NOISE(heads, queries, 3), query, key, value, mask);
}

Test(named, attention_is_right_across_blocks)
{
    expect_attention(2, 133, 40, true, -129); /* the first block sees nothing */
    expect_attention(2, 131, 135, true, 2);
    expect_attention(4, 1, 301, false, 0);
    expect_attention(2, 66, 1030, false, 0);
    expect_attention(2, 100, 70, true, -40); /* the first stair sees nothing */
}

/* The lowering multiplies a hidden key's value by 0, so the kernel may not leave that key out. */
Test(named, attention_spreads_a_hidden_nan_as_its_lowering_does)
{
    const tn_attribute *masking = WITH(INTEGER(true), INTEGER(0), NUMBER(NAN));
    for (int spoilt = 0; spoilt < 4; spoilt++) {
        tn_tensor *in[4];
        for (int i = 0; i < 4; i++)
            in[i] = noise((uint64_t)i, TN_SHAPE(3, 70, 4), TN_FLOAT32);
        tn_tensor *row = tn_slice(in[spoilt], TN_CUTS(TN_AT(1), TN_AT(spoilt < 2 ? 3 : 66)));
        cr_assert_eq(tn_assign(row, tn_scalar(NAN)), TN_OK);
        EXPECT_RIGHT("attention", masking, in[1], in[2], in[3], NULL);
        EXPECT_RIGHT("attention_backward", masking, in[0], in[1], in[2], in[3], NULL);
    }
}
