/* generate and score give what transformers does, or say why they cannot run. */
#include "program.h"

#include <stdlib.h>

#define GENERATE GPT2 "generate --model tiny "
#define GREEDY GENERATE PROMPT "--temperature 0 "

GPT2_SUITE(generate);

static void expect_text(const char *command, const char *key)
{
    const char *out = succeed("%s", command)->out, *text = json_string_value(expected(key));
    cr_expect(strlen(out) == strlen(text) + 1 && strncmp(out, text, strlen(text)) == 0,
              "%s\ngives %snot   %s", command, out, text);
}

/* Writes the tiny model's weights again, without the first `cut` letters of each name. */
static void rewrite_weights(size_t cut, const char *dropped, const char *const *added)
{
    tn_archive *old, *new = tn_archive_new();
    ASSERT_OK(tn_archive_open("tiny/model.safetensors", NULL, &old));
    const char *name;
    for (int i = 0; (name = tn_archive_name_at(old, i)); i++)
        if (!strstr(name, dropped))
            ASSERT_OK(tn_archive_put(new, name + cut, tn_archive_get(old, name)));
    for (; *added; added++)
        ASSERT_OK(tn_archive_put(new, *added, counting(TN_SHAPE(5, 7))));
    ASSERT_OK(tn_archive_save("tiny/model.safetensors", new, NULL));
    tn_archive_free(old);
    tn_archive_free(new);
}

Test(generate, logits_are_those_of_transformers)
{
    succeed(GPT2 "score --model tiny --logits logits.npy" PROMPT);
    cr_expect_leq(gap_between("logits.npy", "tiny_logits.npy"), 1e-4);
}

/* It is untied, padded and stored in bfloat16, and has another activation and other scales. */
Test(generate, every_setting_of_the_variant_is_honoured)
{
    succeed(GPT2 "score --model variant --logits logits.npy" PROMPT);
    cr_expect_leq(gap_between("logits.npy", "variant_logits.npy"), 1e-4);
    succeed(GPT2 "generate --model variant --top-k 0 --temperature 9 --tokens 200");
}

Test(generate, the_loss_of_a_long_text_is_that_of_transformers)
{
    const char *out = succeed(GPT2 "score --model tiny --file corpus.txt")->out;
    cr_assert_not_null(strstr(out, "loss "), "%s", out);
    cr_expect_float_eq(strtod(strstr(out, "loss ") + strlen("loss "), NULL),
                       json_real_value(expected("corpus_loss")), 1e-4);
}

/* Its tokens end inside characters, and many of its bytes make none. */
Test(generate, greedy_text_is_that_of_transformers)
{
    expect_text(GREEDY "--tokens 50", "greedy");
    expect_text(GENERATE PROMPT "--tokens 50 --top-k 1", "greedy");
    expect_text(GENERATE PROMPT "--tokens 50 --top-k 0 --temperature 1e-5", "greedy");
    expect_text(GREEDY "--tokens 128", "greedy_past_the_context");
    expect_text(GREEDY "--tokens 0", "prompt");
}

Test(generate, the_layout_of_the_original_folder_gives_the_same_text)
{
    rewrite_weights(strlen("transformer."), "no name",
                    (const char *const[]){"h.0.attn.bias", "h.1.attn.masked_bias", NULL});
    succeed("rm tiny/tokenizer* && cp two_files/* tiny");
    expect_text(GREEDY "--tokens 50", "greedy");
}

Test(generate, half_precision_keeps_the_logits_close)
{
    succeed(GPT2 "score --model tiny --dtype float16 --logits logits.npy" PROMPT);
    double gap = gap_between("logits.npy", "tiny_logits.npy");
    cr_expect(gap > 1e-4 && gap < 0.1, "%g", gap);
    succeed(GREEDY "--tokens 2 >full && " GREEDY "--tokens 2 --dtype bfloat16 | cmp - full");
}

Test(generate, the_seed_decides_the_text)
{
    succeed(GENERATE "--tokens 20 --seed 7 >seven && " GENERATE
                     "--tokens 20 --seed 7 | cmp - seven");
    EXPECT_RUN(GENERATE "--tokens 20 --seed 8 | cmp - seven", 1, "differ");
}

Test(generate, the_end_token_stops_the_text_and_is_not_printed)
{
    double next;
    tn_tensor *last = tn_slice(tn_load("tiny_logits.npy", NULL), TN_CUTS(TN_AT(-1)));
    ASSERT_OK(tn_item(tn_argmax(last, TN_ALL_AXES, false), &next));
    succeed("sed -i 's/eos_token_id\": 0/eos_token_id\": %.0f/' tiny/config.json", next);
    expect_text(GREEDY "--tokens 50", "prompt");
}

/* The tokeniser has no merge for ~. */
Test(generate, a_prompt_may_fill_the_context_but_not_pass_it)
{
    succeed(GENERATE "--tokens 3 --prompt \"$(printf %%64s | tr ' ' '~')\"");
    const outcome *result = attempt(GENERATE "--prompt \"$(printf %65s | tr ' ' '~')\"");
    cr_expect(result->status == 2 && !*result->out);
    cr_expect(strstr(result->err, "65 tokens") && strstr(result->err, "context of 64"), "%s",
              result->err);
}

Test(generate, another_architecture_and_bad_settings_are_named)
{
    static const char *const edits[][2] = {
        {"s/\"gpt2\"/\"llama\"/", "the architecture is \"llama\""},
        {"/model_type/d", "names no architecture"},
        {"s/GPT2LMHeadModel/GPT2ForTokenClassification/", "does not predict text"},
        {"s/attention\": false/attention\": true/", "cross-attention"},
        {"s/gelu_new/mish/", "activation \"mish\""},
        {"s/n_head\": 3/n_head\": 5/", "does not divide"},
        {"s/n_layer\": 2/n_layer\": 99999999/", "\"n_layer\" must be"},
        {"s/vocab_size\": 380/vocab_size\": 300/", "the tokeniser has 380 tokens"},
    };
    succeed("cp tiny/config.json .");
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        succeed("sed '%s' config.json >tiny/config.json", edits[i][0]);
        EXPECT_RUN(GENERATE, 2, "tiny", edits[i][1]);
    }
}

Test(generate, missing_extra_and_misshapen_weights_are_all_named)
{
    rewrite_weights(0, "h.1.ln_2", (const char *const[]){"transformer.wpe.weight", "spare", NULL});
    EXPECT_RUN(GENERATE, 2, "tiny/model.safetensors", "transformer.h.1.ln_2.weight",
               "transformer.h.1.ln_2.bias", "spare", "transformer.wpe.weight", "(5, 7)");
}

Test(generate, an_incomplete_folder_says_what_it_lacks)
{
    EXPECT_RUN(GPT2 "generate --model openai-community/gpt2", 2, "is no folder", "fetch-model");
    EXPECT_RUN("truncate -s 9999 tiny/model.safetensors; " GENERATE, 2, "cut off");
    EXPECT_RUN("rm tiny/model.safetensors; " GENERATE, 2, "has no model.safetensors");
    EXPECT_RUN("rm tiny/tokenizer.json; " GENERATE, 2, "neither tokenizer.json nor vocab.json");
    EXPECT_RUN("rm tiny/config.json; " GENERATE, 2, "has no config.json");
}

Test(generate, bad_usage_is_explained)
{
    EXPECT_RUN(GPT2 "--help", 0, "generate", "train", "Example");
    EXPECT_RUN(GPT2 "train --help", 0, "--save-every N", "Example: gpt2 train");
    EXPECT_RUN(GPT2 "talk", 2, "'talk'");
    EXPECT_RUN(GPT2 "generate", 2, "needs --model DIR");
    EXPECT_RUN(GENERATE "--prompt two words", 2, "'words'", "quotes");
    EXPECT_RUN(GENERATE "--steps 3", 2, "cannot take '--steps'");
    EXPECT_RUN(GENERATE "--tokens", 2, "--tokens needs a value");
    EXPECT_RUN(GENERATE "--tokens 2.5", 2, "whole number", "'2.5'");
    EXPECT_RUN(GENERATE "--temperature nan", 2, "--temperature", "'nan'");
    EXPECT_RUN(GENERATE "--dtype int8", 2, "bfloat16", "'int8'");
    EXPECT_RUN(GENERATE PROMPT ">/dev/full", 2, "cannot write standard output");
}
