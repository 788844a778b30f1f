/* A model's tensors: first values, ties, freezing, moving, saving and loading. */
#include "fixture.h"

NN_SUITE(weights);

static tn_layer *drawn(uint64_t seed)
{
    tn_layer *model = language_model(TN_NAMING_PYTORCH, 0);
    ASSERT_OK(tn_layer_initialize(model, tn_generator(seed)));
    return model;
}

static int count_parameters(tn_layer *model, const tn_parameter_filter *filter)
{
    tn_tensor *const *parameters;
    int count;
    ASSERT_OK(tn_layer_parameters(model, filter, &parameters, &count));
    return count;
}

static tn_archive *state_of(tn_layer *model, const tn_state_options *options)
{
    tn_archive *state = tn_archive_new();
    ASSERT_OK(tn_layer_put_state(model, state, options));
    return state;
}

static tn_tensor *spread_of(tn_layer *model, const char *name)
{
    return tn_std(tn_layer_tensor(model, name), TN_ALL_AXES, 0, false);
}

Test(weights, first_values_have_pytorchs_spread_unless_another_is_set)
{
    tn_layer *model = new_model();
    tn_linear_layer(model, "linear", 100, 50, NULL);
    tn_conv_layer(model, "conv", 16, 64, TN_SHAPE(3, 3), true, NULL);
    tn_embedding_layer(model, "table", 100, 50, &(int64_t){-1});
    tn_attention_layer(model, "attention", 48, 2, NULL);
    ASSERT_OK(tn_layer_set_init(model, "*out_proj.weight", (tn_init){TN_INIT_NORMAL, 0.02}));
    ASSERT_OK(tn_layer_initialize(model, tn_generator(1)));
    EXPECT_CLOSE(spread_of(model, "linear.weight"), 0.05, 1 / sqrt(3 * 100));
    EXPECT_CLOSE(spread_of(model, "conv.weight"), 0.05, 1 / sqrt(3 * 144));
    EXPECT_CLOSE(spread_of(model, "table.weight"), 0.05, 1);
    EXPECT_CLOSE(spread_of(model, "attention.in_proj_weight"), 0.05, sqrt(2.0 / (48 + 144)));
    EXPECT_CLOSE(spread_of(model, "attention.out_proj.weight"), 0.05, 0.02);
    EXPECT_VALUES(spread_of(model, "attention.out_proj.bias"), 0);
    tn_tensor *padding = tn_slice(tn_layer_tensor(model, "table.weight"), TN_CUTS(TN_AT(99)));
    EXPECT_INTEGERS(tn_any(padding, TN_ALL_AXES, false), 0);
    EXPECT_FAILURE(tn_layer_set_init(model, "*.wieght", (tn_init){0}), TN_ERROR_ARGUMENT,
                   "*.wieght");
}

Test(weights, a_tied_parameter_is_listed_once_and_filters_split_the_rest)
{
    tn_layer *model = drawn(1);
    cr_expect_eq(count_parameters(model, NULL), 1 + 2 * 12 + 2);
    cr_expect_eq(count_parameters(model, &(tn_parameter_filter){.least_rank = 2}), 1 + 2 * 4);
    cr_expect_eq(count_parameters(model, &(tn_parameter_filter){"blocks.*", .others = true}), 3);
    cr_expect_eq(count_parameters(tn_layer_find(model, "head"), NULL), 1);
    EXPECT_FAILURE(tn_layer_tie(model, "norm.bias", "head.weight"), TN_ERROR_SHAPE, "(12)",
                   "(11, 12)");
}

Test(weights, a_frozen_parameter_does_not_move_though_an_optimiser_holds_it)
{
    tn_layer *model = drawn(1), *before = drawn(1);
    tn_optimizer *optimizer = language_optimizer(model);
    ASSERT_OK(tn_layer_set_frozen(model, "blocks.1.*", true));
    cr_expect_eq(count_parameters(model, NULL), 1 + 12 + 2);
    for (int thawed = 0; thawed < 2; thawed++) {
        ASSERT_OK(tn_backward(language_loss(model, expected("language.1.text"), NULL)));
        ASSERT_OK(tn_optimizer_step(optimizer));
        cr_expect_gt(model_gap(tn_layer_find(model, "blocks.0"), tn_layer_find(before, "blocks.0")),
                     0);
        cr_expect_eq(
            model_gap(tn_layer_find(model, "blocks.1"), tn_layer_find(before, "blocks.1")) > 0,
            thawed);
        ASSERT_OK(tn_layer_set_frozen(model, NULL, false));
    }
}

Test(weights, a_moved_model_keeps_its_values_and_its_ties)
{
    tn_device *ref;
    ASSERT_OK(tn_device_find("ref", &ref));
    tn_layer *model = drawn(1);
    tn_tensor *text = expected("language.1.text");
    double loss = item_of(language_loss(model, text, NULL));
    ASSERT_OK(tn_layer_to(model, ref, TN_FLOAT64));
    tn_tensor *head = tn_layer_tensor(model, "head.weight");
    cr_expect(tn_device_of(head) == ref && tn_dtype_of(head) == TN_FLOAT64 &&
              tn_requires_grad(head));
    cr_expect_eq(head, tn_layer_tensor(model, "tokens.weight"));
    EXPECT_CLOSE(language_loss(model, tn_to(text, ref), NULL), 1e-5, loss);

    tn_layer *empty = language_model(TN_NAMING_PYTORCH, 0);
    ASSERT_OK(tn_layer_to(empty, ref, TN_BFLOAT16));
    load_expected(empty, "language.1.model.");
    head = tn_layer_tensor(empty, "head.weight");
    cr_expect(tn_device_of(head) == ref && tn_dtype_of(head) == TN_BFLOAT16);
}

Test(weights, a_saved_model_loads_in_place_or_with_no_copy)
{
    tn_layer *saved = drawn(1), *other = drawn(2), *empty = language_model(TN_NAMING_PYTORCH, 0);
    tn_state_options prefixed = {.prefix = "transformer."};
    ASSERT_OK(tn_layer_save(scratch_file(), saved, &prefixed));
    tn_tensor *standing = tn_layer_tensor(other, "norm.bias");
    ASSERT_OK(tn_layer_load(scratch_file(), other, &prefixed));
    cr_expect_eq(model_gap(saved, other), 0);
    cr_expect_eq(standing, tn_layer_tensor(other, "norm.bias"));

    tn_device_stats before, after;
    ASSERT_OK(tn_device_trim(NULL));
    ASSERT_OK(tn_device_get_stats(NULL, &before));
    ASSERT_OK(tn_layer_load(scratch_file(), empty, &prefixed));
    ASSERT_OK(tn_device_get_stats(NULL, &after));
    cr_expect_eq(after.allocations, before.allocations);
    cr_expect_eq(model_gap(saved, empty), 0);
}

Test(weights, a_tied_tensor_is_saved_once_and_loads_under_either_name)
{
    tn_layer *model = drawn(1), *other = drawn(2);
    tn_archive *once = state_of(model, NULL),
               *both = state_of(model, &(tn_state_options){.tied_too = true});
    cr_expect(tn_archive_has(once, "tokens.weight") && !tn_archive_has(once, "head.weight"));
    ASSERT_OK(tn_archive_put(both, "tokens.weight", counting(TN_SHAPE(11, 12))));
    EXPECT_FAILURE(tn_layer_take_state(other, both, NULL), TN_ERROR_ARGUMENT,
                   "head.weight and tokens.weight are tied");
    cr_expect_eq(model_gap(other, drawn(2)), 0);
    ASSERT_OK(tn_layer_take_state(other, both,
                                  &(tn_state_options){.ignore = (const char *[]){"tok*", NULL}}));
    cr_expect_eq(model_gap(other, model), 0);
    tn_archive_free(once);
    tn_archive_free(both);
}

Test(weights, all_that_is_missing_extra_or_misshapen_is_named_and_nothing_is_loaded)
{
    tn_layer *model = drawn(1), *donor = drawn(2);
    tn_archive *state = tn_archive_new();
    ASSERT_OK(tn_layer_put_state(tn_layer_find(donor, "blocks"), state,
                                 &(tn_state_options){.prefix = "blocks."}));
    ASSERT_OK(tn_archive_put(state, "norm.weight", tn_ones(TN_SHAPE(12), TN_INT32)));
    ASSERT_OK(tn_archive_put(state, "blocks.1.linear1.weight", counting(TN_SHAPE(12, 16))));
    ASSERT_OK(tn_archive_put(state, "norm.beta", counting(TN_SHAPE(12))));
    ASSERT_OK(tn_archive_put(state, "pooler", counting(TN_SHAPE(1))));
    ASSERT_OK(tn_archive_save(scratch_file(), state, NULL));
    tn_archive_free(state);
    EXPECT_FAILURE(tn_layer_load(scratch_file(), model, NULL), TN_ERROR_SHAPE, scratch_file(),
                   "6 tensors", "missing: tokens.weight, norm.bias\n", "extra: norm.beta, pooler\n",
                   "blocks.1.linear1.weight is (12, 16) and should be (16, 12)",
                   "norm.weight is int32 and should be float32");
    tn_state_options lenient = {.partial = true};
    EXPECT_FAILURE(tn_layer_load(scratch_file(), model, &lenient), TN_ERROR_SHAPE, "2 tensors");
    cr_expect_eq(model_gap(model, drawn(1)), 0);

    lenient.ignore = (const char *[]){"norm.weight", "blocks.1.*", NULL};
    ASSERT_OK(tn_layer_load(scratch_file(), model, &lenient));
    cr_expect_eq(model_gap(tn_layer_find(model, "blocks.0"), tn_layer_find(donor, "blocks.0")), 0);
}

Test(weights, every_name_of_a_model_of_48_blocks_is_listed)
{
    tn_layer *model = new_model(),
             *blocks = tn_sequence_layer(tn_sequence_layer(model, "transformer"), "h");
    for (int i = 0; i < 48; i++)
        tn_transformer_layer(blocks, NULL, 1600, 25,
                             &(tn_transformer_layer_options){.attention.naming = TN_NAMING_GPT2});
    tn_archive *nothing = tn_archive_new();
    EXPECT_FAILURE(tn_layer_take_state(model, nothing, NULL), TN_ERROR_SHAPE, "576 tensors");
    tn_archive_free(nothing);
    for (int i = 0; i < 576; i++)
        cr_assert_not_null(strstr(tn_last_error(), tn_layer_tensor_name_at(model, i)));
}
