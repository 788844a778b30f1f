/* Checkpoints restore all of a run, or nothing. */
#include "fixture.h"

NN_SUITE(checkpoints);

/* It has dropout and a loss scale that grows, so that every part of the state counts. */
static tn_checkpoint new_run(uint64_t seed)
{
    tn_checkpoint run = {language_model(TN_NAMING_GPT2, 0.1), .generator = tn_generator(seed)};
    ASSERT_OK(tn_layer_initialize(run.model, run.generator));
    run.optimizer = language_optimizer(run.model);
    ASSERT_OK(tn_optimizer_set_loss_scaling(run.optimizer,
                                            &(tn_loss_scaling){3, 3, .growth_interval = 4}));
    return run;
}

static void train_to(tn_checkpoint *run, int64_t end)
{
    for (; run->position < end; run->position++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *text = expected("language.%d.text", 1 + (int)run->position % SEEDS);
        ASSERT_OK(tn_optimizer_backward(run->optimizer,
                                        language_loss(run->model, text, run->generator), 1));
        ASSERT_OK(tn_optimizer_step(run->optimizer) || tn_optimizer_zero_grad(run->optimizer));
        tn_scope_close(scope);
    }
}

Test(checkpoints, a_resumed_run_ends_with_the_same_bits)
{
    tn_checkpoint whole = new_run(1), resumed = new_run(2);
    ASSERT_OK(tn_optimizer_set_group_rate(whole.optimizer, 1, 0.003));
    train_to(&whole, 7);
    ASSERT_OK(tn_checkpoint_save(scratch_file(), &whole));
    train_to(&whole, 12);
    ASSERT_OK(tn_checkpoint_load(scratch_file(), &resumed));
    cr_assert_eq(resumed.position, 7);
    cr_expect_gt(model_gap(whole.model, resumed.model), 0);
    train_to(&resumed, 12);
    cr_expect_eq(model_gap(whole.model, resumed.model), 0);
    EXPECT_VALUES(tn_optimizer_get(resumed.optimizer, TN_OPTIMIZER_LOSS_SCALE), 81);
}

Test(checkpoints, the_file_has_the_documented_names_and_a_part_loads_alone)
{
    tn_checkpoint run = new_run(1), weights = {.model = language_model(TN_NAMING_GPT2, 0)};
    run.position = INT64_MAX;
    ASSERT_OK(tn_checkpoint_save(scratch_file(), &run));
    tn_archive *file;
    ASSERT_OK(tn_archive_open(scratch_file(), NULL, &file));
    cr_expect_str_eq(tn_archive_metadata(file, "format"), "tenon-checkpoint");
    cr_expect_str_eq(tn_archive_metadata(file, "version"), "1");
    static const char *const names[] = {"model.norm.bias", "optimizer.steps", "generator",
                                        "optimizer.groups.1.rate", "optimizer.state.26.exp_avg_sq"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        cr_expect(tn_archive_has(file, names[i]), "%s", names[i]);
    tn_archive_free(file);
    ASSERT_OK(tn_checkpoint_load(scratch_file(), &weights));
    cr_expect(model_gap(run.model, weights.model) == 0 && weights.position == INT64_MAX);
}

Test(checkpoints, other_settings_or_tensors_are_all_named_and_nothing_changes)
{
    tn_checkpoint saved = new_run(1), other = new_run(2);
    tn_archive *extras = saved.extras = other.extras = tn_archive_new();
    tn_tensor *best = VECTOR(TN_FLOAT32, 5);
    ASSERT_OK(tn_archive_put(extras, "best", best) ||
              tn_archive_set_metadata(extras, "batch", "4"));
    train_to(&saved, 1);
    ASSERT_OK(tn_checkpoint_save(scratch_file(), &saved));

    ASSERT_OK(tn_fill(best, 6) || tn_archive_set_metadata(extras, "batch", "8"));
    ASSERT_OK(tn_optimizer_set_clipping(other.optimizer, TN_CLIP_NORM, 0.5));
    EXPECT_FAILURE(tn_checkpoint_load(scratch_file(), &other), TN_ERROR_ARGUMENT,
                   "batch: 4 in the file, 8 now", "clipping.norm: 1 in the file, 0.5 now");
    ASSERT_OK(tn_archive_set_metadata(extras, "batch", "4"));
    ASSERT_OK(tn_optimizer_set_clipping(other.optimizer, TN_CLIP_NORM, 1));
    ASSERT_OK(tn_archive_put(extras, "best", VECTOR(TN_FLOAT32, 1, 2)));
    EXPECT_FAILURE(tn_checkpoint_load(scratch_file(), &other), TN_ERROR_SHAPE,
                   "extras.best is (1)");
    cr_expect(model_gap(other.model, new_run(2).model) == 0 && other.position == 0);
    EXPECT_VALUES(tn_optimizer_get(other.optimizer, TN_OPTIMIZER_STEPS), 0);

    ASSERT_OK(tn_archive_put(extras, "best", best));
    ASSERT_OK(tn_checkpoint_load(scratch_file(), &other));
    EXPECT_VALUES(best, 5);
    tn_archive_free(extras);
}

Test(checkpoints, a_file_of_another_kind_or_version_is_refused)
{
    tn_checkpoint run = new_run(1);
    EXPECT_FAILURE(tn_checkpoint_save("run.ckpt", &run), TN_ERROR_ARGUMENT, "end in .safetensors");
    ASSERT_OK(tn_layer_save(scratch_file(), run.model, NULL));
    EXPECT_FAILURE(tn_checkpoint_load(scratch_file(), &run), TN_ERROR_FILE, "not a checkpoint");
    tn_archive *file;
    ASSERT_OK(tn_checkpoint_save(scratch_file(), &run));
    ASSERT_OK(tn_archive_open(scratch_file(), NULL, &file));
    ASSERT_OK(tn_archive_set_metadata(file, "version", "2") ||
              tn_archive_save(scratch_file(), file, NULL));
    tn_archive_free(file);
    EXPECT_FAILURE(tn_checkpoint_load(scratch_file(), &run), TN_ERROR_UNSUPPORTED, "version 2");
}
