/* What the values from PyTorch cannot show of the network ops: refusals, randomness and memory. */
#include "support/support.h"

SCOPED_SUITE(network);

Test(network, a_wrong_argument_is_named_with_its_op)
{
    tn_tensor *image = counting(TN_SHAPE(1, 4, 5, 5)), *weight = counting(TN_SHAPE(2, 4, 3, 3));
    tn_tensor *rows = counting(TN_SHAPE(2, 3)), *line = counting(TN_SHAPE(3));
    EXPECT_ERROR(tn_conv2d(image, weight, NULL, &(tn_conv_options){.groups = 2}), TN_ERROR_SHAPE,
                 "conv2d", "(1, 4, 5, 5)", "groups = 2");
    EXPECT_ERROR(tn_conv2d(image, weight, line, NULL), TN_ERROR_SHAPE, "the bias", "(3)", "(2)");
    EXPECT_ERROR(tn_conv2d(image, weight, NULL, &(tn_conv_options){.stride = TN_SHAPE(0)}),
                 TN_ERROR_ARGUMENT, "(0, 0)", "stride");
    EXPECT_ERROR(tn_conv2d(image, weight, NULL, &(tn_conv_options){.dilation = TN_SHAPE(3)}),
                 TN_ERROR_SHAPE, "spans 7", "only 5");
    EXPECT_ERROR(tn_conv2d(image, weight, NULL,
                           &(tn_conv_options){.stride = TN_SHAPE(2), .padding_same = true}),
                 TN_ERROR_ARGUMENT, "padding_same");
    EXPECT_ERROR(tn_conv1d(image, weight, NULL, NULL), TN_ERROR_SHAPE, "conv1d", "1 spatial");
    EXPECT_ERROR(tn_max_pool2d(image, TN_SHAPE(2), &(tn_pool_options){.padding = TN_SHAPE(2)}),
                 TN_ERROR_ARGUMENT, "max_pool2d", "half the kernel");
    EXPECT_ERROR(tn_max_pool2d(image, TN_SHAPE(6), NULL), TN_ERROR_SHAPE, "spans 6");
    EXPECT_ERROR(tn_avg_pool2d(image, TN_SHAPE(2), &(tn_pool_options){.dilation = TN_SHAPE(2)}),
                 TN_ERROR_ARGUMENT, "dilation");
    EXPECT_ERROR(tn_layer_norm(rows, TN_SHAPE(2), NULL, NULL, 1e-5), TN_ERROR_SHAPE, "layer_norm",
                 "(2, 3)", "(2)");
    EXPECT_ERROR(tn_layer_norm(rows, TN_SHAPE(3), NULL, NULL, -1), TN_ERROR_ARGUMENT, "eps is -1");
    EXPECT_ERROR(tn_batch_norm(rows, NULL, NULL, NULL, NULL, false, 0.1, 1e-5), TN_ERROR_ARGUMENT,
                 "running statistics");
    EXPECT_ERROR(tn_attention(rows, image, image, NULL), TN_ERROR_SHAPE, "attention",
                 "query (2, 3)");
    EXPECT_ERROR(tn_attention(rows, rows, rows, &(tn_attention_options){.mask = line}),
                 TN_ERROR_SHAPE, "the mask", "(2, 2)");
    EXPECT_ERROR(tn_attention(rows, rows, rows, &(tn_attention_options){.offset = 1}),
                 TN_ERROR_ARGUMENT, "is_causal");
    EXPECT_ERROR(tn_rope(rows, NULL), TN_ERROR_SHAPE, "rope", "even");
    EXPECT_ERROR(tn_mse_loss(rows, line, TN_REDUCTION_MEAN), TN_ERROR_SHAPE, "mse_loss",
                 "the target");
    EXPECT_ERROR(tn_cross_entropy(rows, rows, &(tn_cross_entropy_options){.label_smoothing = 2}),
                 TN_ERROR_ARGUMENT, "label_smoothing is 2");
    EXPECT_ERROR(tn_embedding(tn_scalar_int(0), rows, &(int64_t){2}), TN_ERROR_INDEX,
                 "padding_idx (2)");
    EXPECT_ERROR(tn_dropout(rows, NULL, 0.5, true), TN_ERROR_ARGUMENT, "generator");
    EXPECT_ERROR(tn_top_k(rows, 4, 1, true, NULL), TN_ERROR_ARGUMENT, "top_k", "k is 4");
    EXPECT_ERROR(tn_sort(rows, 2, false), TN_ERROR_INDEX, "sort", "axis 2");
}

Test(network, dropout_keeps_the_mean_and_its_gradient_has_the_same_mask)
{
    tn_tensor *generator = tn_generator(1), *x = tn_parameter(tn_ones(TN_SHAPE(20000), TN_FLOAT32));
    tn_tensor *y = tn_dropout(x, generator, 0.75, true);
    EXPECT_CLOSE(tn_mean(y, TN_ALL_AXES, false), 0.05, 1); /* four standard deviations */
    EXPECT_VALUES(tn_max(y, TN_ALL_AXES, false), 4);
    ASSERT_OK(tn_backward(tn_sum(y, TN_ALL_AXES, false)));
    EXPECT_INTEGERS(tn_min(tn_equal(tn_grad_of(x), y), TN_ALL_AXES, false), 1);
    EXPECT_INTEGERS(generator, 1, 1);
    EXPECT_VALUES(tn_dropout(VECTOR(TN_FLOAT32, 3), generator, 1, true), 0);
    EXPECT_VALUES(tn_dropout(VECTOR(TN_FLOAT32, 3), NULL, 1, false), 3);
}

/* The checker asks `infer` which axes it may lengthen, so `lower` is too late to refuse. */
Test(network, dropout_refuses_a_wrong_generator_before_it_runs)
{
    tn_tensor *wrong = tn_zeros(TN_SHAPE(5), TN_UINT64);
    EXPECT_ERROR(tn_dropout(VECTOR(TN_FLOAT32, 3), wrong, 0, true), TN_ERROR_ARGUMENT,
                 "dropout: a uint64 tensor of shape (5) is no generator");
}

Test(network, a_long_running_sum_is_blocked)
{
    /* Added one by one in float32, these drift by one part in 7,000. */
    tn_tensor *sums = tn_cumulative_sum(tn_full(TN_SHAPE(100000), 0.1, TN_FLOAT32), 0, false);
    EXPECT_CLOSE(tn_slice(sums, TN_CUTS(TN_AT(-1))), 2e-6, 10000);
}

Test(network, running_statistics_that_need_a_gradient_are_refused)
{
    tn_tensor *x = counting(TN_SHAPE(2, 1)), *mean = tn_parameter(VECTOR(TN_FLOAT32, 0));
    EXPECT_ERROR(tn_batch_norm(x, mean, VECTOR(TN_FLOAT32, 1), NULL, NULL, true, 0.1, 0),
                 TN_ERROR_AUTOGRAD, "batch_norm");
}

/* With the identity as its values, attention gives its weights. */
Test(network, attention_drops_the_same_weights_in_both_passes_and_others_at_the_next_call)
{
    enum { ROWS = TN_ATTENTION_SPAN + 22, KEYS = 16 };
    tn_tensor *query = tn_zeros(TN_SHAPE(ROWS, 1), TN_FLOAT32),
              *key = tn_zeros(TN_SHAPE(KEYS, 1), TN_FLOAT32);
    tn_tensor *value = tn_parameter(tn_eye(KEYS, KEYS, 0, TN_FLOAT32));
    tn_attention_options options = {.dropout_p = 0.5, .generator = tn_generator(3)};
    tn_tensor *weights = tn_attention(query, key, value, &options);
    tn_tensor *next = tn_attention(query, key, value, &options);
    EXPECT_VALUES(tn_unique_values(weights), 0, 2.0 / KEYS);
    EXPECT_CLOSE(tn_mean(tn_equal(weights, next), TN_ALL_AXES, false), 0.08, 0.5); /* 4 sigma */
    EXPECT_CLOSE(tn_mean(weights, TN_ALL_AXES, false), 0.08, 1.0 / KEYS);
    ASSERT_OK(tn_backward(tn_sum(weights, TN_ALL_AXES, false)));
    tn_tensor *totals = tn_sum(weights, TN_AXES(0), false);
    EXPECT_INTEGERS(
        tn_all(tn_equal(tn_matrix_transpose(tn_grad_of(value)), totals), TN_ALL_AXES, false), 1);
    EXPECT_INTEGERS(options.generator, 3, 2);

    EXPECT_ERROR(tn_attention(query, key, value, &(tn_attention_options){.dropout_p = 0.1}),
                 TN_ERROR_ARGUMENT, "attention", "dropout_p needs a generator");
    options.dropout_p = NAN;
    EXPECT_ERROR(tn_attention(query, key, value, &options), TN_ERROR_ARGUMENT, "dropout_p is nan");
}

/* The values from PyTorch reach these ops by name. */
Test(network, the_c_functions_of_losses_and_pools_pass_each_argument_on)
{
    tn_tensor *x = VECTOR(TN_FLOAT64, 0.5, 0.25), *target = VECTOR(TN_FLOAT64, 1, 0);
    tn_tensor *weight = VECTOR(TN_FLOAT64, 2, 3), *pos_weight = VECTOR(TN_FLOAT64, 5, 7);
    EXPECT_VALUES(tn_l1_loss(x, target, TN_REDUCTION_SUM), 0.75);
    EXPECT_CLOSE(tn_binary_cross_entropy(x, target, weight, TN_REDUCTION_NONE), 1e-14,
                 -2 * log(0.5), -3 * log(0.75));
    EXPECT_CLOSE(
        tn_binary_cross_entropy_with_logits(x, target, weight, pos_weight, TN_REDUCTION_NONE),
        1e-14, 2 * 5 * log1p(exp(-0.5)), 3 * log1p(exp(0.25)));
    tn_tensor *row = tn_reshape(VECTOR(TN_FLOAT64, 3, 6, 9, 12), TN_SHAPE(1, 1, 1, 4));
    tn_pool_options options = {.stride = TN_SHAPE(1, 2), .padding = TN_SHAPE(0, 1)};
    EXPECT_CLOSE(tn_avg_pool2d(row, TN_SHAPE(1, 3), &options), 1e-14, 3, 9);
    options.exclude_padding = true;
    EXPECT_CLOSE(tn_avg_pool2d(row, TN_SHAPE(1, 3), &options), 1e-14, 4.5, 9);
    options.ceil_mode = true;
    EXPECT_CLOSE(tn_avg_pool2d(row, TN_SHAPE(1, 3), &options), 1e-14, 4.5, 9, 12);
}
