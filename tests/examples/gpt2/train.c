/* train learns as PyTorch does, and loses nothing when it is stopped. */
#include "program.h"

#include <stdlib.h>

GPT2_SUITE(train);
GPT2_SUITE(emulated);

/* The text is one window long, so PyTorch had the same batches. */
Test(train, fine_tuning_gives_the_losses_of_pytorch)
{
    succeed("printf %%s \"$PROMPT\" | " GPT2 "train --model tiny --data - --out run --context %d "
            "--steps 20 --warmup 4 --rate 0.01 --batch 2",
            (int)json_integer_value(expected("prompt_tokens")) - 1);
    trace ours = logged_losses("run/losses.csv", 20), theirs = {.steps = 20};
    for (int step = 0; step < 20; step++)
        theirs.losses[step] = json_real_value(json_array_get(expected("tuning_losses"), step));
    cr_expect_leq(largest_gap(&ours, &theirs), 1e-4);
}

Test(train, a_new_model_learns_a_text_by_heart)
{
    succeed("yes 'chop é木' | head -40 >corpus.txt && " TRAIN_SMALL
            "--out deep/run --steps 80 --batch 4 --rate 0.02 --save-every 40 "
            "--validation corpus.txt");
    trace logged = logged_losses("deep/run/losses.csv", 80);
    cr_expect_float_eq(logged.losses[0], log(257), 0.1);
    EXPECT_RUN("cat deep/run/validation.csv", 0, "step,loss\n40,", "\n80,0.");
    EXPECT_RUN(GPT2 "generate --model deep/run --prompt ch --temperature 0 --tokens 31", 0,
               "chop é木\nchop é木\nchop é木\n");
}

/* The fixtures are what transformers writes itself. */
Test(train, the_folder_has_the_tensors_and_settings_of_the_one_it_came_from)
{
    succeed("for model in tiny variant; do " GPT2
            "train --model $model --data corpus.txt --out $model.run --steps 0 && " GPT2
            "score --model $model.run --logits $model.npy" PROMPT "|| exit; done");
    cr_expect_leq(gap_between("tiny.npy", "tiny_logits.npy"), 1e-4);
    cr_expect_leq(gap_between("variant.npy", "variant_logits.npy"), 1e-4);
    succeed("\"$BUILD/bin/tenon\" diff tiny/model.safetensors tiny.run/model.safetensors");
    json_t *ours = json_load_file("tiny.run/config.json", 0, NULL);
    json_t *theirs = json_load_file("tiny/config.json", 0, NULL);
    cr_assert_eq(json_object_set_new(theirs, "n_inner", json_integer(96)), 0); /* null: 4 * 24 */
    cr_expect_gt(json_object_size(ours), 10);
    for (void *at = json_object_iter(ours); at; at = json_object_iter_next(ours, at)) {
        const char *key = json_object_iter_key(at);
        cr_expect(json_equal(json_object_get(ours, key), json_object_get(theirs, key)), "%s", key);
    }
    json_decref(ours);
    json_decref(theirs);
}

Test(train, a_new_model_can_take_the_tokens_of_another)
{
    succeed(TRAIN_SMALL "--tokenizer two_files --out run --steps 1 && " GPT2
                        "tokenize --model tiny --file corpus.txt >ids && " GPT2
                        "tokenize --model run --file corpus.txt | cmp - ids");
}

Test(train, accumulation_and_half_precision_follow_the_plain_run)
{
    static const struct {
        const char *options;
        double least, most;
    } forms[] = {
        {"--batch 2 --accumulate 3", 0, 1e-4},
        {"--batch 6 --dtype bfloat16", 1e-6, 0.02},
        {"--batch 6 --dtype float16", 1e-7, 0.02},
        {"--batch 6 --dropout 0.3", 1e-3, 0.5},
    };
    succeed(TRAIN_SMALL "--steps 10 --batch 6 --out plain");
    trace plain = logged_losses("plain/losses.csv", 10);
    cr_expect_lt(plain.losses[9], plain.losses[0] - 0.1);
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        succeed("rm -rf run && " TRAIN_SMALL "--steps 10 --out run %s", forms[i].options);
        trace other = logged_losses("run/losses.csv", 10);
        double gap = largest_gap(&plain, &other);
        cr_expect(gap >= forms[i].least && gap <= forms[i].most, "%s: %g", forms[i].options, gap);
    }
}

Test(train, a_run_that_is_killed_and_interrupted_ends_with_the_same_bits)
{
    succeed(LONG_RUN "--out whole");
    EXPECT_RUN(UNTIL_STEP(30, LONG_RUN "--out run") "kill -KILL $job; wait $job", 137, "backend");
    succeed("printf 999,5.4 >>run/losses.csv");
    EXPECT_RUN(UNTIL_STEP(70, LONG_RUN "--out run") "kill -INT $job; wait $job", 130, "resum");
    succeed(LONG_RUN "--out run && " SAME_RUNS);
    succeed(LONG_RUN "--out run && " SAME_RUNS); /* a finished run stays as it is */
}

Test(train, ctrl_c_saves_a_checkpoint_and_a_model)
{
#define ENDLESS TRAIN_SMALL "--steps 1000000000 --save-every 0 --out run"
    EXPECT_RUN(UNTIL_STEP(3, ENDLESS) "kill -INT $job; wait $job", 130, "saved the model of step");
    succeed("test -f run/checkpoint.safetensors && " GPT2 "generate --model run --tokens 1");
}

Test(train, resuming_with_other_settings_is_refused_and_changes_nothing)
{
    succeed(TRAIN_SMALL "--steps 2 --out run && cp -r run whole && echo more >>corpus.txt");
    EXPECT_RUN(TRAIN_SMALL "--steps 2 --out run --rate 0.5 --seed 3", 2, "--rate", "--seed",
               "--data");
    succeed(SAME_RUNS);
}

Test(train, files_that_are_not_its_own_are_not_replaced)
{
    EXPECT_RUN(GPT2 "train --model tiny --data corpus.txt --out tiny", 2, "already holds");
    EXPECT_RUN("mkdir run; echo mine >run/losses.csv; " TRAIN_SMALL "--out run", 2, "losses.csv");
    succeed("diff -r tiny \"$TENON_FIXTURES/tiny\" && grep -x mine run/losses.csv");
}

Test(train, what_cannot_be_trained_is_explained)
{
    EXPECT_RUN(TRAIN_SMALL "--out run --data absent.txt", 2, "cannot open absent.txt");
    EXPECT_RUN(": >empty; " TRAIN_SMALL "--out run --data empty", 2, "has 0 tokens", "at least 9");
    EXPECT_RUN(TRAIN_SMALL "--out run --heads 3", 2, "--heads 3 does not divide --width 16");
    EXPECT_RUN(TRAIN_SMALL "--out run --model tiny", 2, "are for a new model");
    EXPECT_RUN(GPT2 "train --model tiny --data corpus.txt --out run --context 65", 2, "of 64");
    EXPECT_RUN(TRAIN_SMALL "--out corpus.txt/run", 2, "corpus.txt/run");
    EXPECT_RUN("test -e run", 1, "");
    EXPECT_RUN(TRAIN_SMALL "--out run --rate 1e6 --weight-decay 1e6", 2, "lower --rate");
}

#define ON_CUDA \
    "TENON_BACKEND=cuda TENON_CHECK=ref TENON_FALLBACK=error \"$BUILD/bin/tenon\" emulate -- "

static void expect_cuda_to_train(const char *dtype, double tolerance)
{
    succeed(TRAIN_SMALL "--steps 3 --batch 2 --dtype %s --out cpu", dtype);
    const outcome *result =
        succeed(ON_CUDA TRAIN_SMALL "--steps 3 --batch 2 --dtype %s --out cuda", dtype);
    cr_expect(strstr(result->out, "backend: cuda:0") && strstr(result->err, "checked "), "%s%s",
              result->out, result->err);
    trace cpu = logged_losses("cpu/losses.csv", 3), cuda = logged_losses("cuda/losses.csv", 3);
    cr_expect_leq(largest_gap(&cpu, &cuda), tolerance);
}

Test(emulated, cuda_trains_in_float32_with_no_alarm_and_no_fallback)
{
    expect_cuda_to_train("float32", 1e-4);
}

Test(emulated, cuda_trains_in_bfloat16_with_no_alarm_and_no_fallback)
{
    expect_cuda_to_train("bfloat16", 0.02);
}

Test(emulated, cuda_generates_the_text_of_the_cpu)
{
#define DRAW GPT2 "generate --model tiny --tokens 4 --top-k 5" PROMPT
    succeed(DRAW ">cpu && " ON_CUDA DRAW ">cuda && cmp cpu cuda");
}
