/* Files of format version 1 must open for good, and mean what they meant. The expected numbers are
 * PyTorch's, in float64, for the computations that the comments give. */
#include "io/scratch.h"

#include <jansson.h>
#include <stdlib.h>

SCRATCH_SUITE(versions);

/* It has a node of every kind but autograd. With w = [[0.5, -1], [0.25, 2], [-0.75, 1]]:
 *     hidden = x w + [1, -2]
 *     y = flatten(max(softplus(gelu_tanh(hidden), beta=2), 0.25)) / its length
 *     totals = `copies` rows of int64(x summed over the batch) + 2^53 + 1 */
Test(versions, a_graph_gives_its_values_and_gradients_at_a_new_size)
{
    tn_graph *graph;
    ASSERT_OK(tn_graph_load("graph_model.safetensors", &graph));
    ASSERT_OK(tn_graph_set(graph, "x", counting(TN_SHAPE(2, 3))) || tn_graph_forward(graph));
    EXPECT_VALUES(tn_graph_value(graph, "hidden"), -0.25, 2, -0.25, 8);
    EXPECT_CLOSE(tn_graph_value(graph, "y"), 2e-6, 0.07473083, 0.49113169, 0.07473083, 2.00000001);
    const int64_t base = (INT64_C(1) << 53) + 1;
    EXPECT_INTEGERS(tn_graph_value(graph, "totals"), base + 3, base + 5, base + 7, base + 3,
                    base + 5, base + 7);
    ASSERT_OK(tn_graph_backward(graph, "y", tn_ones(TN_SHAPE(4), TN_FLOAT32)));
    EXPECT_CLOSE(tn_grad_of(tn_graph_capture_at(graph, 0)), 1e-5, 0.10281920, 0.74999992,
                 0.17136534, 1.26618591, 0.23991147, 1.78237190);
    tn_graph_free(graph);
}

/* The next two files are of one run, after its second step: a linear layer that starts as the w and
 * the bias above, on x = 0 to 5, with the mean square as its loss and this optimiser. */
static tn_optimizer *optimizer_of(tn_tensor *weight, tn_tensor *bias)
{
    tn_optimizer *optimizer;
    tn_adam_options options = TN_ADAMW_DEFAULTS;
    options.rate = 0.1;
    const tn_schedule schedule = {.decay = TN_DECAY_COSINE,
                                  .warmup_steps = 1,
                                  .total_steps = 5,
                                  .first_factor = 0.5,
                                  .last_factor = 0.1};
    ASSERT_OK(tn_adamw_new(&weight, 1, &options, &optimizer));
    ASSERT_OK(tn_optimizer_add_group(optimizer, &bias, 1, 0.2, 0) ||
              tn_optimizer_set_schedule(optimizer, &schedule) ||
              tn_optimizer_set_clipping(optimizer, TN_CLIP_NORM, 10) ||
              tn_optimizer_set_loss_scaling(optimizer, &(tn_loss_scaling){.first_scale = 4}));
    return optimizer;
}

static void expect_third_step(tn_tensor *loss, tn_tensor *weight, tn_tensor *bias)
{
    EXPECT_CLOSE(loss, 1e-5, 9.05202298);
    EXPECT_CLOSE(weight, 1e-5, 0.47408197, 0.24240675, -0.74513556, -1.23431226, 1.75862162,
                 0.76100677);
    EXPECT_CLOSE(bias, 1e-5, 1.07648915, -2.47347888);
}

Test(versions, a_saved_training_step_takes_the_next_step)
{
    tn_graph *graph;
    ASSERT_OK(tn_graph_load("graph_step.safetensors", &graph));
    tn_tensor *x = counting(TN_SHAPE(2, 3)), *loss = tn_graph_call(graph, &x, 1);
    expect_third_step(loss, tn_graph_capture_at(graph, 0), tn_graph_capture_at(graph, 1));
    tn_graph_free(graph);
}

static tn_checkpoint new_run(void)
{
    tn_checkpoint run = {tn_model_new(), .generator = tn_generator(0), .extras = tn_archive_new()};
    tn_linear_layer(run.model, "head", 3, 2, NULL);
    ASSERT_OK(tn_layer_initialize(run.model, run.generator) ||
              tn_archive_put(run.extras, "best", VECTOR(TN_FLOAT32, 0)) ||
              tn_archive_set_metadata(run.extras, "batch", "2"));
    run.optimizer = optimizer_of(tn_layer_tensor(run.model, "head.weight"),
                                 tn_layer_tensor(run.model, "head.bias"));
    return run;
}

static void free_run(const tn_checkpoint *run)
{
    tn_optimizer_free(run->optimizer);
    tn_model_free(run->model);
    tn_archive_free(run->extras);
}

Test(versions, a_checkpoint_resumes_its_run)
{
    tn_checkpoint run = new_run();
    ASSERT_OK(tn_checkpoint_load("checkpoint.safetensors", &run));
    cr_expect_eq(run.position, 4);
    EXPECT_VALUES(tn_archive_get(run.extras, "best"), 2.5);
    /* Philox4x32-10 under the key 7, at the counter of a second draw. */
    EXPECT_INTEGERS(tn_astype(tn_random_bits(run.generator, TN_SHAPE(1)), TN_INT64),
                    0x2bf6d9af7ebaed90);
    tn_tensor *y =
        tn_layer_forward(tn_layer_find(run.model, "head"), counting(TN_SHAPE(2, 3)), NULL);
    tn_tensor *loss = tn_mean(tn_square(y), TN_ALL_AXES, false);
    ASSERT_OK(tn_optimizer_backward(run.optimizer, loss, 1) || tn_optimizer_step(run.optimizer));
    expect_third_step(loss, tn_layer_tensor(run.model, "head.weight"),
                      tn_layer_tensor(run.model, "head.bias"));
    free_run(&run);
}

static tn_status load_with(tn_checkpoint *run, const char *key, const char *value)
{
    tn_archive *file;
    ASSERT_OK(tn_archive_open("checkpoint.safetensors", NULL, &file));
    ASSERT_OK(tn_archive_set_metadata(file, key, value) ||
              tn_archive_save("changed.safetensors", file, NULL));
    tn_archive_free(file);
    return tn_checkpoint_load("changed.safetensors", run);
}

Test(versions, a_checkpoints_settings_are_numbers_and_an_absent_one_is_zero)
{
    tn_checkpoint run = new_run();
    ASSERT_OK(load_with(&run, "optimizer.epsilon", "0.00000001"));
    ASSERT_OK(load_with(&run, "optimizer.newer_option", "0"));
    EXPECT_FAILURE(load_with(&run, "optimizer.newer_option", "1"), TN_ERROR_ARGUMENT,
                   "newer_option: 1 in the file, none now");
    EXPECT_FAILURE(load_with(&run, "parameters.1", "tail.bias"), TN_ERROR_ARGUMENT,
                   "parameters.1: tail.bias in the file, head.bias now");
    EXPECT_FAILURE(load_with(&run, "extras.seed", "0"), TN_ERROR_ARGUMENT,
                   "seed: 0 in the file, absent now");
    ASSERT_OK(tn_optimizer_set_schedule(run.optimizer, NULL));
    EXPECT_FAILURE(tn_checkpoint_load("checkpoint.safetensors", &run), TN_ERROR_ARGUMENT,
                   "schedule.decay: cosine in the file, none now");
    free_run(&run);
}

/* The values are those of the buffers, as Python's struct module reads them, in the call's order.
 */
Test(versions, a_replay_file_gives_its_call_and_passes_on_a_right_backend)
{
    static const char *const rows[][3] = {
        {"replay_strided.safetensors", "abs(float32 (2) with strides (-1))", "[[\"1\",\"0\"]]"},
        {"replay_attributes.safetensors",
         "var(float32 (3), axis=[], keepdims=false, correction=0.0)",
         "[[\"1002\",\"1000\",\"1002\"]]"},
        {"replay_backward.safetensors", "log.backward(float32 (), float32 (), float32 ())",
         "[[\"2.5078125\"],[\"0\"],[\"-0.2109375\"]]"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        char *text;
        ASSERT_OK(tn_replay(rows[i][0], &(tn_isolation){"cpu", .timeout = -1}, NULL, &text));
        json_t *facts = json_loads(text, 0, NULL), *values = json_loads(rows[i][2], 0, NULL);
        cr_expect_str_eq(json_string_value(json_object_get(facts, "call")), rows[i][1]);
        cr_expect(json_equal(json_object_get(facts, "values"), values), "%s", text);
        json_decref(facts);
        json_decref(values);
        free(text);
    }
}

/* ---- ops.txt has a line for each op: its name, the fewest and the most inputs, and attributes as
 * NAME:TYPE, with ! after one that is required, and as NAME=CHOICE for each choice. ---- */

/* Kernels know attributes and choices by their positions. `at` is that of the word before. */
static bool is_next_attribute(const tn_op_def *def, const char *word, int at[2])
{
    static const char *const types[] = {"",       "integer", "bool",   "dtype", "choice",
                                        "number", "list",    "device", "text"};
    size_t length = strcspn(word, ":=");
    const char *rest = word + length + 1;
    const bool is_choice = word[length] == '=';
    at[0] += !is_choice;
    at[1] = is_choice ? at[1] + 1 : -1;
    if (at[0] >= def->attribute_count)
        return false;
    const tn_attribute_def *each = &def->attributes[at[0]];
    if (strncmp(each->name, word, length) != 0 || each->name[length])
        return false;
    if (is_choice)
        return each->choices && each->choices[at[1]] && strcmp(each->choices[at[1]], rest) == 0;
    return strncmp(rest, types[each->type], strlen(types[each->type])) == 0;
}

static void expect_signature(char *line)
{
    int required = 0;
    for (const char *mark = line; (mark = strchr(mark, '!')); mark++)
        required++;
    const tn_op *op;
    ASSERT_OK(tn_op_find(strsep(&line, " "), &op));
    const tn_op_def *def = tn_op_definition(op);
    long fewest = strtol(strsep(&line, " "), NULL, 10), most = strtol(strsep(&line, " "), NULL, 10);
    for (int i = 0; i < def->attribute_count; i++)
        required -= def->attributes[i].required;
    cr_expect(def->input_count - def->optional_inputs <= fewest && def->input_count >= most &&
                  required >= 0,
              "%s takes other inputs, or requires another attribute", def->name);
    int at[] = {-1, -1};
    for (const char *word; (word = strsep(&line, " "));)
        cr_assert(is_next_attribute(def, word, at), "%s has lost or moved %s", def->name, word);
}

Test(versions, every_call_that_a_file_may_hold_can_still_be_made)
{
    int count = 0;
    char *rest = read_file("ops.txt", NULL);
    for (char *line; (line = strsep(&rest, "\n")) && *line; count++)
        expect_signature(line);
    cr_expect_gt(count, 200);
}
