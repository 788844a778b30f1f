/* Attention, transformer blocks, KV caches and mixed precision. */
#include "fixture.h"

NN_SUITE(transformers);

static tn_layer *pytorchs_model(int seed)
{
    char prefix[32];
    snprintf(prefix, sizeof prefix, "language.%d.model.", seed);
    tn_layer *model = language_model(TN_NAMING_PYTORCH, 0);
    load_expected(model, prefix);
    return model;
}

/* How far 20 losses are from those of PyTorch in float32. */
static double train(tn_layer *model, tn_optimizer *optimizer, int seed)
{
    tn_tensor *text = expected("language.%d.text", seed), *losses[STEPS];
    for (int step = 0; step < STEPS; step++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *loss = language_loss(model, text, NULL);
        ASSERT_OK(tn_optimizer_backward(optimizer, loss, 1));
        ASSERT_OK(tn_optimizer_step(optimizer) || tn_optimizer_zero_grad(optimizer));
        losses[step] = tn_scope_return(scope, tn_detach(loss));
    }
    return gap(tn_stack(losses, STEPS, 0), expected("language.%d.losses", seed));
}

Test(transformers, twenty_losses_follow_pytorchs_on_five_seeds)
{
    for (int seed = 1; seed <= SEEDS; seed++) {
        tn_layer *model = pytorchs_model(seed);
        double distance = train(model, language_optimizer(model), seed);
        cr_log_info("seed %d: the losses differ by %g", seed, distance);
        cr_expect_leq(distance, 1e-4, "seed %d: %g", seed, distance);
    }
}

/* The losses start near 9, where bfloat16's values are 0.06 apart and float16's 0.008. */
Test(transformers, mixed_precision_stays_near_float32_and_keeps_float32_weights)
{
    for (tn_dtype dtype = TN_FLOAT16; dtype <= TN_BFLOAT16; dtype++) {
        tn_layer *model = pytorchs_model(1);
        tn_optimizer *optimizer = language_optimizer(model);
        ASSERT_OK(tn_layer_set_precision(model, dtype));
        if (dtype == TN_FLOAT16)
            ASSERT_OK(
                tn_optimizer_set_loss_scaling(optimizer, &(tn_loss_scaling){.first_scale = 1024}));
        double distance = train(model, optimizer, 1);
        cr_expect(distance > 1e-5 && distance < (dtype == TN_FLOAT16 ? 0.008 : 0.06), "%g",
                  distance);
        cr_expect_eq(tn_dtype_of(tn_layer_forward(model, expected("language.1.text"), NULL)),
                     dtype);
        cr_expect_eq(tn_dtype_of(tn_layer_tensor(model, "head.weight")), TN_FLOAT32);
    }
}

Test(transformers, a_loss_scale_that_overflows_float16_backs_off_and_spoils_no_weight)
{
    tn_layer *model = pytorchs_model(1);
    tn_optimizer *optimizer = language_optimizer(model);
    ASSERT_OK(tn_layer_set_precision(model, TN_FLOAT16));
    ASSERT_OK(tn_optimizer_set_loss_scaling(optimizer, &(tn_loss_scaling){.first_scale = 0x1p24}));
    cr_expect(isfinite(train(model, optimizer, 1)));
    double skipped = item_of(tn_optimizer_get(optimizer, TN_OPTIMIZER_SKIPPED_STEPS));
    cr_expect(skipped >= 3 && skipped < STEPS, "%g", skipped);
    EXPECT_VALUES(tn_optimizer_get(optimizer, TN_OPTIMIZER_LOSS_SCALE), exp2(24 - skipped));
    cr_expect_gt(model_gap(model, pytorchs_model(1)), 0);
}

Test(transformers, the_default_block_is_pytorchs_under_a_padding_mask)
{
    tn_layer *block = tn_transformer_layer(new_model(), "block", 8, 2,
                                           &(tn_transformer_layer_options){.hidden = 12});
    load_expected(block, "encoder.model.");
    tn_forward_options padded = {.mask =
                                     tn_reshape(expected("encoder.seen"), TN_SHAPE(2, 1, 1, 5))};
    cr_expect_leq(
        gap(tn_layer_forward(block, expected("encoder.x"), &padded), expected("encoder.y")), 1e-5);
}

Test(transformers, gpt2s_names_hold_the_same_block_with_transposed_matrices)
{
    static const char *const names[][2] = {
        {"ln_1.", "norm1."},       {"attn.c_attn.", "self_attn.in_proj_"},
        {"ln_2.", "norm2."},       {"attn.c_proj.", "self_attn.out_proj."},
        {"mlp.c_fc.", "linear1."}, {"mlp.c_proj.", "linear2."}};
    tn_archive *state = tn_archive_new();
    for (int i = 0; i < 12; i++) {
        char name[64];
        const char *last = i % 2 ? "bias" : "weight";
        snprintf(name, sizeof name, "%s%s", names[i / 2][0], last);
        tn_tensor *x = expected("encoder.model.%s%s", names[i / 2][1], last);
        ASSERT_OK(tn_archive_put(state, name, tn_rank(x) == 2 ? tn_matrix_transpose(x) : x));
    }
    tn_transformer_layer_options options = {.attention.naming = TN_NAMING_GPT2, .hidden = 12};
    tn_layer *block = tn_transformer_layer(new_model(), "block", 8, 2, &options);
    ASSERT_OK(tn_layer_take_state(block, state, NULL));
    tn_archive_free(state);
    tn_cut first = TN_AT(0); /* its mask hides nothing */
    cr_expect_leq(gap(tn_layer_forward(block, tn_slice(expected("encoder.x"), &first, 1), NULL),
                      tn_slice(expected("encoder.y"), &first, 1)),
                  1e-5);
}

static tn_tensor *decode(tn_layer *model, tn_forward_options options, int64_t first, int64_t end)
{
    tn_tensor *tokens =
        tn_slice(expected("language.1.text"), TN_CUTS(TN_WHOLE, TN_RANGE(first, end)));
    tn_tensor *logits = tn_layer_forward(model, tokens, &options);
    ASSERT_OK(tn_kv_cache_advance(options.cache, end - first));
    return logits;
}

Test(transformers, decoding_from_a_cache_gives_the_logits_of_one_pass)
{
    tn_layer *model = pytorchs_model(1);
    tn_kv_cache *cache;
    tn_set_grad_mode(false);
    ASSERT_OK(tn_kv_cache_new(model, 4, 16, &cache));
    tn_tensor *whole = tn_layer_forward(model, expected("language.1.text"), NULL);
    static const int64_t ends[] = {0, 4, 5, 6, 9};
    for (int spans = 0; spans < 2; spans++) {
        tn_tensor *parts[4];
        for (int i = 0; i < 4; i++) {
            tn_forward_options options = {.cache = cache, .cache_span = spans ? ends[i + 1] : 0};
            parts[i] = decode(model, options, ends[i], ends[i + 1]);
        }
        cr_expect_leq(gap(tn_concat(parts, 4, 1), whole), 2e-5);
        EXPECT_INTEGERS(tn_kv_cache_positions(cache, 2), 9, 10);
        ASSERT_OK(tn_kv_cache_advance(cache, -3));
        cr_expect_leq(gap(decode(model, (tn_forward_options){.cache = cache}, 6, 9), parts[3]),
                      2e-5);
        ASSERT_OK(tn_kv_cache_reset(cache));
    }
    tn_kv_cache_free(cache);
}

Test(transformers, a_cache_heeds_the_callers_mask_and_needs_no_causal_one)
{
    tn_layer *block = tn_transformer_layer(new_model(), "block", 8, 2,
                                           &(tn_transformer_layer_options){.hidden = 12});
    load_expected(block, "encoder.model.");
    tn_kv_cache *cache;
    tn_set_grad_mode(false);
    ASSERT_OK(tn_kv_cache_new(block, 2, 7, &cache));
    tn_tensor *seen = tn_reshape(expected("encoder.seen"), TN_SHAPE(2, 1, 1, 5));
    seen = tn_pad(seen, TN_SHAPE(0, 2), TN_PAD_CONSTANT, 1);
    tn_tensor *masks[] = {seen, tn_where(seen, tn_scalar(0), tn_scalar(-INFINITY))};
    for (int i = 0; i < 2; i++) {
        tn_forward_options options = {.mask = masks[i], .cache = cache};
        cr_expect_leq(
            gap(tn_layer_forward(block, expected("encoder.x"), &options), expected("encoder.y")),
            1e-5);
    }
    tn_kv_cache_free(cache);
}

Test(transformers, a_cache_that_cannot_serve_says_why)
{
    tn_layer *model = pytorchs_model(1);
    tn_kv_cache *cache;
    EXPECT_FAILURE(tn_kv_cache_new(tn_layer_find(model, "norm"), 4, 4, &cache), TN_ERROR_ARGUMENT,
                   "no attention");
    ASSERT_OK(tn_kv_cache_new(model, 4, 4, &cache));
    tn_forward_options options = {.cache = cache};
    EXPECT_ERROR(decode(model, options, 0, 0), TN_ERROR_AUTOGRAD, "tn_set_grad_mode");
    tn_set_grad_mode(false);
    EXPECT_ERROR(decode(pytorchs_model(2), options, 0, 1), TN_ERROR_ARGUMENT, "another model");
    EXPECT_ERROR(tn_layer_forward(model, INTEGER_VECTOR(TN_INT64, 1), &options), TN_ERROR_SHAPE,
                 "(4, 3, 1, 4)");
    EXPECT_ERROR(decode(model, options, 1, 5), TN_ERROR_INDEX, "blocks.0.self_attn", "4");
    tn_kv_cache_free(cache);
}
