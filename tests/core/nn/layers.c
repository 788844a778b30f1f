/* Building and running models. */
#include "fixture.h"

NN_SUITE(layers);

static tn_tensor *flatten_pictures(tn_tensor *x)
{
    return tn_flatten(x, 2, -1);
}

Test(layers, nested_layers_have_pytorchs_names_layouts_and_results_in_both_modes)
{
    tn_layer *model = new_model();
    tn_conv_layer(model, NULL, 2, 4, TN_SHAPE(3, 2), true,
                  &(tn_conv_options){.stride = TN_SHAPE(2), .padding = TN_SHAPE(1), .groups = 2});
    tn_batch_norm_layer(model, NULL, 4, &(tn_norm_layer_options){.momentum = 0.3});
    tn_function_layer(model, NULL, flatten_pictures);
    tn_conv_layer(model, NULL, 4, 3, TN_SHAPE(2), false,
                  &(tn_conv_options){.dilation = TN_SHAPE(2)});
    tn_layer *inner = tn_sequence_layer(model, NULL);
    tn_rms_norm_layer(inner, NULL, TN_SHAPE(10), NULL);
    tn_linear_layer(inner, NULL, 10, 5, NULL);
    load_expected(model, "stack.model.");

    tn_tensor *x = expected("stack.x");
    cr_expect_leq(gap(tn_layer_forward(model, x, NULL), expected("stack.training")), 1e-5);
    ASSERT_OK(tn_layer_set_training(model, false));
    cr_expect_not(tn_layer_is_training(tn_layer_find(model, "4.1")));
    cr_expect_leq(gap(tn_layer_forward(model, x, NULL), expected("stack.evaluating")), 1e-5);
    EXPECT_INTEGERS(tn_layer_tensor(model, "1.num_batches_tracked"), 1);
    cr_expect_str_eq(tn_layer_tensor_name_at(inner, 1), "1.weight");
    cr_expect_null(tn_layer_tensor_name_at(inner, 3));
}

Test(layers, dropout_acts_only_in_training_and_needs_a_generator_there)
{
    tn_layer *model = new_model();
    tn_dropout_layer(model, "thin", 0.75);
    tn_tensor *ones = tn_ones(TN_SHAPE(4000), TN_FLOAT32);
    EXPECT_ERROR(tn_layer_forward(model, ones, NULL), TN_ERROR_ARGUMENT, "thin: ", "generator");
    tn_tensor *y =
        tn_layer_forward(model, ones, &(tn_forward_options){.generator = tn_generator(1)});
    EXPECT_VALUES(tn_max(y, TN_ALL_AXES, false), 4);
    EXPECT_CLOSE(tn_mean(y, TN_ALL_AXES, false), 0.1, 1);
    ASSERT_OK(tn_layer_set_training(model, false));
    cr_expect_eq(gap(tn_layer_forward(model, ones, NULL), ones), 0);
}

static tn_tensor *gain_and_count(void *context, tn_layer *layer, tn_tensor *x,
                                 const tn_forward_options *options)
{
    (void)options;
    ++*(int *)context;
    return tn_add(tn_multiply(x, tn_layer_tensor(layer, "gain")), tn_layer_tensor(layer, "shift"));
}

Test(layers, a_custom_layer_has_parameters_and_buffers_of_its_own)
{
    int calls = 0, count;
    tn_tensor *const *parameters;
    tn_layer *model = new_model(), *own = tn_custom_layer(model, "own", gain_and_count, &calls);
    tn_layer_add_parameter(own, "gain", TN_SHAPE(2), (tn_init){TN_INIT_CONSTANT, 3});
    tn_layer_add_buffer(own, "shift", TN_RANK0, TN_INT32, (tn_init){TN_INIT_CONSTANT, 1});
    ASSERT_OK(tn_layer_initialize(model, tn_generator(1)));
    tn_tensor *y = tn_layer_forward(model, VECTOR(TN_FLOAT32, 1, 2), NULL);
    EXPECT_VALUES(y, 4, 7);
    ASSERT_OK(tn_backward(tn_sum(y, TN_ALL_AXES, false)));
    ASSERT_OK(tn_layer_parameters(model, NULL, &parameters, &count));
    cr_assert(count == 1 && calls == 1);
    EXPECT_VALUES(tn_grad_of(parameters[0]), 1, 2);
}

Test(layers, a_model_keeps_its_first_failure_and_names_the_layer)
{
    tn_layer *model = new_model(), *inner = tn_sequence_layer(model, "encoder");
    tn_layer *bad = tn_attention_layer(inner, "attention", 10, 3, NULL);
    tn_linear_layer(bad, "later", -1, 2, NULL);
    tn_model_free(bad);
    EXPECT_FAILURE(tn_layer_initialize(model, tn_generator(1)), TN_ERROR_SHAPE,
                   "encoder.attention: 3 heads", "10");
    EXPECT_ERROR(tn_layer_forward(bad, tn_scalar(1), NULL), TN_ERROR_SHAPE, "3 heads");
}

Test(layers, bad_arguments_are_named)
{
    tn_layer *twice = new_model();
    tn_sequence_layer(twice, "a");
    EXPECT_FAILURE(tn_layer_status(tn_sequence_layer(twice, "a")), TN_ERROR_ARGUMENT,
                   "\"a\" is taken");
    EXPECT_FAILURE(tn_layer_status(tn_sequence_layer(new_model(), "a.b")), TN_ERROR_ARGUMENT,
                   "dot");
    EXPECT_FAILURE(tn_layer_status(tn_sequence_layer(NULL, "a")), TN_ERROR_ARGUMENT,
                   "parent is NULL");
    EXPECT_FAILURE(tn_layer_status(tn_linear_layer(new_model(), "fc", -1, 2, NULL)), TN_ERROR_SHAPE,
                   "fc: weight");
    EXPECT_FAILURE(tn_layer_status(tn_dropout_layer(new_model(), NULL, 1.5)), TN_ERROR_ARGUMENT,
                   "1.5");
    EXPECT_FAILURE(tn_layer_status(tn_conv_layer(new_model(), NULL, 3, 4, TN_SHAPE(1), true,
                                                 &(tn_conv_options){.groups = 2})),
                   TN_ERROR_SHAPE, "2 groups");
    EXPECT_FAILURE(tn_layer_status(tn_embedding_layer(new_model(), NULL, 3, 4, &(int64_t){3})),
                   TN_ERROR_INDEX, "padding");
    EXPECT_FAILURE(tn_layer_status(tn_function_layer(new_model(), NULL, NULL)), TN_ERROR_ARGUMENT,
                   "function");
    tn_layer *model = language_model(TN_NAMING_GPT2, 0);
    cr_expect_null(tn_layer_find(model, "blocks.2"));
    EXPECT_FAILURE(tn_layer_set_training(NULL, true), TN_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILURE(tn_layer_set_precision(model, TN_INT8), TN_ERROR_DTYPE, "int8");
    EXPECT_ERROR(tn_layer_forward(model, INTEGER_VECTOR(TN_INT64, 1), NULL), TN_ERROR_ARGUMENT,
                 "tokens.weight has no values");
}

Test(layers, a_failure_in_a_run_names_the_innermost_layer_once)
{
    tn_layer *model = language_model(TN_NAMING_GPT2, 0);
    ASSERT_OK(tn_layer_initialize(model, tn_generator(1)));
    tn_tensor *y = tn_layer_forward(tn_layer_find(model, "blocks"), counting(TN_SHAPE(2, 5)), NULL);
    EXPECT_ERROR(y, TN_ERROR_SHAPE, "(2, 5)");
    cr_expect_eq(strstr(tn_last_error(), "blocks.0.ln_1: layer_norm"), tn_last_error(), "%s",
                 tn_last_error());
}

Test(layers, strict_shapes_do_not_trouble_the_built_in_layers)
{
    tn_layer *model = language_model(TN_NAMING_GPT2, 0);
    ASSERT_OK(tn_layer_initialize(model, tn_generator(1)));
    tn_set_strict_shapes(true);
    EXPECT_SHAPE(tn_layer_forward(model, INTEGER_VECTOR(TN_INT64, 1, 2), NULL), "(2, 11)");
    cr_expect(tn_set_strict_shapes(false));
}
