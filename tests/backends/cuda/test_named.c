/* Shapes and layouts that reach each variant of the named kernels, held to the checker's bounds. */
#include "twins.h"

#include <tenon/check.h>
#include <tenon/op.h>

#define F32(...) fractions(TN_SHAPE(__VA_ARGS__), TN_FLOAT32)
#define WHOLE(...) small(TN_SHAPE(__VA_ARGS__), TN_FLOAT32)
#define T(x) tn_matrix_transpose(x)
#define INPUTS(...) \
    (tn_tensor *[]){__VA_ARGS__}, (int)(sizeof((tn_tensor *[]){__VA_ARGS__}) / sizeof(tn_tensor *))
#define WITH(...) ((const tn_named_attribute[]){__VA_ARGS__, {NULL}})
#define LIST(name, ...) \
    { \
        name, .value.list = TN_SHAPE(__VA_ARGS__) \
    }
#define INTEGER(name, x) \
    { \
        name, .value.integer = (x) \
    }
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

CUDA_SUITE(rows);
CUDA_SUITE(labels);
CUDA_SUITE(norms);
CUDA_SUITE(windows);
CUDA_SUITE(sequences);

/* The check must pass, and not merely find nothing to say. */
static void expect_checked(const char *name, tn_tensor *const *inputs, int count,
                           const tn_named_attribute *attributes)
{
    const tn_op *op = NULL;
    ASSERT_OK(tn_op_find(name, &op));
    cr_expect(tn_op_has_kernel(op, "cuda"), "%s", name);
    int64_t passed = tn_live_counts().passed;
    ASSERT_OK(tn_check_against("ref"));
    ASSERT_OK(tn_status_of(tn_call(name, inputs, count, attributes)));
    ASSERT_OK(tn_check_against(NULL));
    cr_expect_gt(tn_live_counts().passed, passed, "%s of %s", name,
                 tn_shape_text(tn_shape_of(inputs[0])).text);
}

/* Along axis 1, these go to: part of a warp, a warp, a block and split blocks, one lane a thread;
 * with wide loads, part of a warp and of a block that hold their rows, a block that reads its row
 * again, and split blocks; odd rows that are held, and read again; then columns: a thread each, a
 * block's threads together, and split blocks. */
static const tn_shape row_shapes[] = {
    {2, {70, 5}},    {2, {11, 100}},    {2, {3, 777}},     {2, {2, 9001}},    {2, {745, 44}},
    {2, {131, 260}}, {2, {17, 2000}},   {2, {9, 4100}},    {2, {1, 50004}},   {2, {887, 37}},
    {2, {17, 2051}}, {3, {3, 7, 1601}}, {3, {2, 90, 201}}, {3, {2, 1700, 11}}};

Test(rows, sums_take_each_element_once_however_a_row_is_shared)
{
    for (int i = 0; i < COUNT(row_shapes); i++)
        EXPECT_AS_ON_REF(tn_add(tn_call("softmax_backward",
                                        INPUTS(numbers(row_shapes[i], -3, 3, TN_FLOAT32),
                                               small(row_shapes[i], TN_FLOAT32)),
                                        WITH(LIST("axis", 1))),
                                tn_scalar(1)));
}

Test(rows, softmax_is_within_its_bound_however_a_row_is_shared)
{
    for (int i = 0; i < COUNT(row_shapes); i++)
        expect_checked("softmax", INPUTS(fractions(row_shapes[i], TN_FLOAT32)),
                       WITH(LIST("axis", 1)));
    expect_checked("softmax", INPUTS(F32(30, 9, 128)), WITH(LIST("axis", 0, 2)));
    expect_checked("softmax", INPUTS(F32(3301, 10)), NULL);
    tn_tensor *halves = fractions(TN_SHAPE(33, 1000), TN_BFLOAT16);
    expect_checked("log_softmax", INPUTS(halves), NULL);
    expect_checked("log_softmax_backward", INPUTS(halves, tn_log_softmax(halves, TN_AXES(1))),
                   NULL);
}

Test(rows, results_have_the_same_bits_at_any_alignment)
{
    tn_tensor *x = F32(17, 2000);
    expect_same_bits(tn_softmax(shifted(x, 1), TN_AXES(1)), tn_softmax(x, TN_AXES(1)), "softmax");
}

Test(rows, a_split_row_passes_nan_on_and_is_not_spoilt_by_minus_infinity)
{
    tn_tensor *x = tn_full(TN_SHAPE(3, 9001), -INFINITY, TN_FLOAT32);
    ASSERT_OK(tn_set(x, TN_INDEX(0, -1), 1e30));
    ASSERT_OK(tn_set(x, TN_INDEX(1, -1), 1));
    ASSERT_OK(tn_set(x, TN_INDEX(1, 4000), NAN));
    EXPECT_VALUES(tn_slice(tn_softmax(x, TN_AXES(1)), TN_CUTS(TN_WHOLE, TN_RANGE(8999, TN_END))), 0,
                  1, NAN, NAN, NAN, NAN);
}

Test(rows, attention_weights_obey_masks_and_a_causal_edge_inside_a_wide_load)
{
    tn_tensor *scores = F32(2, 130, 132);
    expect_checked("attention_weights", INPUTS(scores, numbers(TN_SHAPE(132), 0, 1, TN_BOOL)),
                   WITH(INTEGER("is_causal", 1), INTEGER("offset", -2)));
    expect_checked("attention_weights",
                   INPUTS(fractions(TN_SHAPE(2, 130, 136), TN_FLOAT16), F32(130, 136)),
                   WITH({"scale", {.number = 0.3}}));
}

Test(labels, losses_and_gradients_hold_for_wide_split_and_strided_classes)
{
    const tn_shape shapes[] = {{2, {131, 260}}, {2, {2, 9001}}, {3, {3, 7, 3301}}};
    const tn_reduction reductions[] = {TN_REDUCTION_SUM, TN_REDUCTION_NONE, TN_REDUCTION_MEAN};
    for (int i = 0; i < COUNT(shapes); i++) {
        const int64_t *sizes = shapes[i].sizes;
        tn_shape each = shapes[i].rank == 2 ? TN_SHAPE(sizes[0]) : TN_SHAPE(sizes[0], sizes[2]);
        tn_tensor *logits = fractions(shapes[i], TN_FLOAT32);
        tn_tensor *labels = numbers(each, -1, sizes[1] - 1, TN_INT64);
        tn_tensor *gradient =
            fractions(reductions[i] == TN_REDUCTION_NONE ? each : TN_RANK0, TN_FLOAT32);
        const tn_named_attribute *attributes =
            WITH(INTEGER("reduction", reductions[i]), INTEGER("ignore_index", -1));
        expect_checked("label_loss", INPUTS(logits, labels), attributes);
        expect_checked("label_loss_backward", INPUTS(logits, labels, gradient), attributes);
    }
}

Test(labels, a_bad_one_is_named_and_leaves_the_device_usable)
{
    tn_tensor *logits = tn_zeros(TN_SHAPE(2, 4), TN_FLOAT32);
    ASSERT_OK(tn_status_of(tn_cross_entropy(logits, INTEGER_VECTOR(TN_INT64, 0, 123456789), NULL)));
    EXPECT_FAILURE(tn_device_sync(NULL), TN_ERROR_INDEX, "123456789");
    ASSERT_OK(tn_status_of(tn_cross_entropy(logits, INTEGER_VECTOR(TN_INT32, -3, 1), NULL)));
    EXPECT_FAILURE(tn_device_sync(NULL), TN_ERROR_INDEX, "-3");
    tn_tensor *loss = tn_cross_entropy(logits, INTEGER_VECTOR(TN_INT64, -100, 3), NULL);
    EXPECT_CLOSE(loss, 1e-6, log(4));
    ASSERT_OK(tn_status_of(tn_call("label_loss_backward",
                                   INPUTS(logits, INTEGER_VECTOR(TN_INT64, 77, 0), loss), NULL)));
    EXPECT_FAILURE(tn_device_sync(NULL), TN_ERROR_INDEX, "77");
}

Test(norms, layers_hold_for_many_short_rows_and_for_few_long_ones)
{
    const int64_t sizes[][2] = {{600, 60}, {2, 9001}};
    for (int i = 0; i < COUNT(sizes); i++) {
        int64_t width = sizes[i][1];
        tn_tensor *x = F32(sizes[i][0], width), *gradient = WHOLE(sizes[i][0], width);
        const tn_named_attribute *attributes = WITH(LIST("normalized_shape", width));
        expect_checked("layer_norm", INPUTS(x, F32(width), WHOLE(width)), attributes);
        expect_checked("layer_norm_backward", INPUTS(gradient, x, F32(width)), attributes);
    }
    tn_tensor *halves = fractions(TN_SHAPE(130, 256), TN_BFLOAT16);
    const tn_named_attribute *attributes = WITH(LIST("normalized_shape", 256));
    expect_checked("rms_norm", INPUTS(halves, small(TN_SHAPE(256), TN_BFLOAT16)), attributes);
    expect_checked("rms_norm_backward",
                   INPUTS(small(tn_shape_of(halves), TN_BFLOAT16), halves, NULL), attributes);
}

Test(norms, channels_hold_in_planes_and_in_columns)
{
    const tn_shape shapes[] = {{4, {33, 2, 28, 36}}, {2, {1700, 20}}};
    for (int i = 0; i < COUNT(shapes); i++) {
        tn_tensor *x = fractions(shapes[i], TN_FLOAT32), *weight = F32(shapes[i].sizes[1]);
        expect_checked("batch_normalize", INPUTS(x, weight, WHOLE(shapes[i].sizes[1])), NULL);
        expect_checked("batch_normalize_backward", INPUTS(small(shapes[i], TN_FLOAT32), x, weight),
                       NULL);
    }
}

Test(norms, a_large_mean_does_not_swallow_the_variance)
{
    EXPECT_VALUES(tn_layer_norm(VECTOR(TN_FLOAT32, 1e6 - 2, 1e6 + 2), TN_SHAPE(2), NULL, NULL, 0),
                  -1, 1);
}

#define GEOMETRY(padding) \
    LIST("kernel_size", 3, 2), LIST("stride", 3, 2), LIST("padding", 2, 1, 0, padding), \
        LIST("dilation", 2, 3), LIST("input_size", 21, 40)

Test(windows, columns_come_from_and_go_back_to_strided_tensors)
{
    expect_checked("im2col", INPUTS(tn_flip(T(F32(2, 3, 40, 21)), TN_AXES(1, 3))),
                   WITH(GEOMETRY(3), {"fill_value", {.number = -2}}));
    expect_checked("col2im", INPUTS(T(WHOLE(2, 3, 3, 2, 21, 7))), WITH(GEOMETRY(3)));
}

Test(windows, coordinates_past_32_bits_do_not_wrap)
{
    const int64_t far = INT32_MAX;
    const tn_named_attribute *geometry =
        WITH(LIST("kernel_size", 1, 1), LIST("stride", 1, far), LIST("padding", 0, far, 0, far),
             LIST("dilation", 1, 1), LIST("input_size", 1, 2));
    tn_tensor *image = tn_reshape(VECTOR(TN_FLOAT32, 5, 6), TN_SHAPE(1, 1, 1, 2));
    tn_tensor *columns = tn_call("im2col", INPUTS(image), geometry);
    EXPECT_VALUES(columns, 0, 5, 0);
    EXPECT_VALUES(tn_call("col2im", INPUTS(columns), geometry), 5, 0);
}

Test(windows, the_first_of_tied_maxima_gets_the_gradient_of_each_window_that_it_is_in)
{
    const tn_named_attribute *pool =
        WITH(LIST("kernel_size", 3, 4), LIST("stride", 1, 3), LIST("padding", 1),
             INTEGER("ceil_mode", 1), LIST("dilation", 2, 1));
    tn_tensor *x = T(WHOLE(3, 42, 20));
    ASSERT_OK(tn_set(x, TN_INDEX(1, 5, 5), NAN));
    ASSERT_OK(tn_set(x, TN_INDEX(1, 7, 5), NAN));
    ASSERT_OK(tn_fill(tn_slice(x, TN_CUTS(TN_AT(2))), -INFINITY));
    expect_checked("max_pool2d", INPUTS(x), pool);
    tn_shape result = tn_shape_of(tn_call("max_pool2d", INPUTS(x), pool));
    expect_checked("max_pool2d_backward", INPUTS(small(result, TN_FLOAT32), x), pool);
}

Test(sequences, running_sums_are_exact_however_a_row_is_shared)
{
    for (int i = 0; i < COUNT(row_shapes); i++)
        EXPECT_AS_ON_REF(tn_cumulative_sum(numbers(row_shapes[i], 1, 9, TN_FLOAT32), 1, i % 2));
    EXPECT_AS_ON_REF(tn_cumulative_sum(small(TN_SHAPE(50004), TN_INT64), 0, true));
}

Test(sequences, sorting_is_stable_within_tiles_and_across_merges)
{
    expect_checked("argsort", INPUTS(WHOLE(300, 7)), NULL);
    expect_checked("argsort", INPUTS(WHOLE(1025, 2)), WITH(INTEGER("axis", 0)));
    tn_tensor *x = numbers(TN_SHAPE(4200), -50, 50, TN_FLOAT32);
    const double specials[] = {NAN, -0.0, -NAN, INFINITY, -INFINITY, NAN, -0.0};
    for (int64_t i = 0; i < COUNT(specials); i++)
        ASSERT_OK(tn_set(x, TN_INDEX(i * 690), specials[i]));
    expect_checked("argsort", INPUTS(x), WITH(INTEGER("descending", 1)));
    expect_checked("argsort", INPUTS(small(TN_SHAPE(2100), TN_INT64)), NULL);
}
