/* Saved graphs, and the commands that take them. */
#include "graph/graphs.h"

#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/tenon-graph-XXXXXX";

static void enter_folder(void)
{
    open_scope();
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void leave_folder(void)
{
    const char *output;
    run_shell("rm -r \"$PWD\"", &output);
    free_graphs();
}

TestSuite(files, .init = enter_folder, .fini = leave_folder);

/* relu(x w + (1, -100)) over the batch's size. */
static void save_model(void)
{
    tn_tensor *w = tn_parameter(counting(TN_SHAPE(3, 2))), *x = begin_with_batch(TN_SHAPE(4, 3));
    tn_tensor *hidden = tn_matmul(x, w);
    hidden = tn_trace_keep("hidden", tn_add(hidden, VECTOR(TN_FLOAT32, 1, -100)));
    hidden = tn_reshape(tn_clip(hidden, tn_scalar(0), tn_scalar(INFINITY)),
                        TN_SHAPE(tn_extent_multiply(tn_extent_of(x, 0), 2)));
    ASSERT_OK(tn_graph_save("model.safetensors",
                            end_with(tn_divide(hidden, tn_extent_scalar(tn_extent_of(x, 0))))));
}

static tn_graph *loaded(const char *path)
{
    tn_graph *graph;
    ASSERT_OK(tn_graph_load(path, &graph));
    return owned(graph);
}

Test(files, a_saved_graph_runs_and_has_gradients_on_another_backend)
{
    save_model();
    ASSERT_OK(tn_select_backend("ref"));
    tn_graph *graph = loaded("model.safetensors");
    tn_tensor *y = run_on(graph, counting(TN_SHAPE(2, 3)));
    EXPECT_VALUES(y, 5.5, 0, 14.5, 0);
    ASSERT_OK(tn_backward(total(y)));
    EXPECT_VALUES(tn_grad_of(tn_graph_capture_at(graph, 0)), 1.5, 0, 2.5, 0, 3.5, 0);
    ASSERT_OK(tn_graph_save("again.safetensors", graph));
    EXPECT_VALUES(run_on(loaded("again.safetensors"), counting(TN_SHAPE(1, 3))), 11, 0);
}

Test(files, a_saved_training_step_goes_on_where_it_was)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_FLOAT32, 1, 2)), *generator = tn_generator(3);
    tn_optimizer *optimizer;
    ASSERT_OK(tn_adamw_new(&w, 1, NULL, &optimizer));
    tn_tensor *x = begin_with(TN_RANK0);
    tn_tensor *loss = total(tn_multiply(tn_add(x, w), tn_normal(generator, TN_SHAPE(2), 0, 1, 0)));
    ASSERT_OK(tn_backward(loss) || tn_optimizer_step(optimizer) ||
              tn_optimizer_zero_grad(optimizer));
    tn_graph *graph = end_with(loss);
    run_on(graph, tn_scalar(1));
    ASSERT_OK(tn_graph_save("step.safetensors", graph));
    tn_graph *twin = loaded("step.safetensors");
    for (int step = 0; step < 3; step++) {
        double expected;
        ASSERT_OK(tn_item(run_on(graph, tn_scalar(1)), &expected));
        EXPECT_VALUES(run_on(twin, tn_scalar(1)), expected);
    }
    tn_optimizer_free(optimizer);
}

Test(files, a_graph_that_reads_a_held_gradient_loads_without_it)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_FLOAT32, 1, 2));
    ASSERT_OK(tn_backward(total(w)));
    tn_tensor *x = begin_with(TN_RANK0);
    ASSERT_OK(tn_graph_save("update.safetensors", end_with(tn_add(x, tn_grad_of(w)))));
    tn_graph *graph = loaded("update.safetensors");
    EXPECT_ERROR(run_on(graph, tn_scalar(1)), TN_ERROR_AUTOGRAD, "no backward pass");
    ASSERT_OK(tn_set_grad(tn_graph_capture_at(graph, 0), VECTOR(TN_FLOAT32, 3, 4)));
    EXPECT_VALUES(run_on(graph, tn_scalar(1)), 4, 5);
}

Test(files, a_trace_may_load_but_not_save)
{
    static const char *const paths[] = {"a.npy", "a.npz", "a.safetensors", "a.csv", "a.mtx"};
    tn_tensor *outside = counting(TN_SHAPE(2, 2));
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        ASSERT_OK(tn_save(paths[i], outside, NULL));
        tn_tensor *x = begin_with(TN_RANK0);
        tn_graph *graph = end_with(tn_add(x, tn_load(paths[i], NULL)));
        EXPECT_VALUES(run_on(graph, tn_scalar(1)), 1, 2, 3, 4);

        tn_archive *archive = tn_archive_new();
        ASSERT_OK(tn_archive_put(archive, "a", outside));
        ASSERT_OK(tn_trace_begin());
        EXPECT_FAILURE(tn_archive_save(paths[i], archive, NULL), TN_ERROR_UNSUPPORTED, paths[i],
                       "cannot be read while tracing");
        EXPECT_FAILURE(tn_graph_save("b.safetensors", graph), TN_ERROR_UNSUPPORTED,
                       "cannot be read while tracing");
        EXPECT_FAILURE(tn_trace_end(NULL), TN_ERROR_UNSUPPORTED, "cannot be read while tracing");
        EXPECT_VALUES(tn_load(paths[i], NULL), 0, 1, 2, 3);
        tn_archive_free(archive);
    }
}

/* Loads the model with one piece of its JSON replaced. */
static tn_status load_with(size_t start, size_t length, const char *replacement)
{
    tn_archive *archive;
    ASSERT_OK(tn_archive_open("model.safetensors", NULL, &archive));
    const char *json = tn_archive_metadata(archive, TN_GRAPH_KEY);
    char text[4096];
    snprintf(text, sizeof text, "%.*s%s%s", (int)start, json, replacement, json + start + length);
    ASSERT_OK(tn_archive_set_metadata(archive, TN_GRAPH_KEY, text) ||
              tn_archive_save("changed.safetensors", archive, NULL));
    tn_archive_free(archive);
    tn_graph *graph;
    tn_status status = tn_graph_load("changed.safetensors", &graph);
    if (!status)
        status = tn_status_of(run_on(graph, counting(TN_SHAPE(2, 3))));
    tn_graph_free(graph);
    return status;
}

static char *model_json(void)
{
    static char json[4096];
    tn_archive *archive;
    ASSERT_OK(tn_archive_open("model.safetensors", NULL, &archive));
    snprintf(json, sizeof json, "%s", tn_archive_metadata(archive, TN_GRAPH_KEY));
    tn_archive_free(archive);
    return json;
}

static tn_status load_changed(const char *piece, const char *replacement)
{
    const char *json = model_json(), *found = strstr(json, piece);
    cr_assert_not_null(found, "%s is not in %s", piece, json);
    return load_with((size_t)(found - json), strlen(piece), replacement);
}

Test(files, a_file_that_cannot_be_used_says_why)
{
    save_model();
    EXPECT_FAILURE(load_changed("\"version\":1", "\"version\":2"), TN_ERROR_UNSUPPORTED,
                   "changed.safetensors", "version 2", "newer");
    EXPECT_FAILURE(load_changed("\"nodes\":[", "\"nodes\":"), TN_ERROR_FILE, "damaged", "byte");
    EXPECT_FAILURE(load_changed("[1,2]", "[1,5]"), TN_ERROR_FILE, "node 3", "cyclic", "value 5");
    EXPECT_FAILURE(load_changed("[1,2]", "[1,0]"), TN_ERROR_FILE, "node 3", "a tensor");
    EXPECT_FAILURE(load_changed("[1,2]", "[2,1]"), TN_ERROR_SHAPE, "node 3", "matmul");
    EXPECT_FAILURE(load_changed("\"matmul\"", "\"acme.matmul\""), TN_ERROR_PLUGIN, "node 3",
                   "plugin that is not loaded", "acme.matmul");
    EXPECT_FAILURE(load_changed("\"attributes\":{}", "\"attributes\":{\"fast\":true}"),
                   TN_ERROR_FILE, "node 3", "attribute");
    EXPECT_FAILURE(load_changed("capture.0", "capture.9"), TN_ERROR_FILE, "node 2", "capture.9");
    tn_graph *graph;
    ASSERT_OK(tn_save("plain.safetensors", counting(TN_SHAPE(2)), NULL));
    EXPECT_FAILURE(tn_graph_load("plain.safetensors", &graph), TN_ERROR_FILE, "holds no graph");
}

Test(files, any_number_in_a_file_may_be_wrong)
{
    static const char *const numbers[] = {
        "0", "-1", "7", "4611686018427387904", "-9223372036854775808", "null"};
    save_model();
    const char *json = model_json();
    int refused = 0, tried = 0;
    for (size_t at = 0; json[at += strcspn(json + at, "0123456789")];
         at += strspn(json + at, "0123456789")) {
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++, tried++) {
            tn_scope *scope = tn_scope_open();
            refused += load_with(at, strspn(json + at, "0123456789"), numbers[i]) != TN_OK;
            tn_scope_close(scope);
        }
    }
    cr_expect(tried > 200 && refused > tried / 2, "%d of %d", refused, tried);
}

Test(files, captures_that_share_written_memory_are_not_parted)
{
    tn_tensor *state = counting(TN_SHAPE(2)), *flipped = tn_flip(state, TN_AXES(0));
    ASSERT_OK(tn_assign(state, begin_with(TN_SHAPE(2))));
    tn_graph *graph = end_with(tn_copy(flipped));
    EXPECT_VALUES(run_on(graph, VECTOR(TN_FLOAT32, 5, 6)), 6, 5);
    EXPECT_FAILURE(tn_graph_save("shared.safetensors", graph), TN_ERROR_UNSUPPORTED,
                   "share memory");
}

Test(files, the_command_runs_lists_and_draws_one)
{
    save_model();
    ASSERT_OK(tn_save("x.npy", counting(TN_SHAPE(2, 3)), NULL));
    EXPECT_RUN("$BUILD/bin/tenon run model.safetensors x=x.npy", 0, "y: float32 (4)", "14.5",
               "hidden: ");
    EXPECT_RUN("printf 'a;b;c\\r\\n0;1;2\\r\\n' > x.csv; $BUILD/bin/tenon run model.safetensors "
               "x.csv -o y.npy && $BUILD/bin/tenon show y.npy",
               0, "[11.  0.]");
    EXPECT_RUN("cp x.npy rate=1.npy; $BUILD/bin/tenon run model.safetensors rate=1.npy", 0, "14.5");
    EXPECT_RUN("$BUILD/bin/tenon run model.safetensors x=x.npy --json", 0, "\"name\": \"y\"");
    EXPECT_RUN("$BUILD/bin/tenon run model.safetensors", 2, "input \"x\"", "missing");
    EXPECT_RUN("$BUILD/bin/tenon run model.safetensors z=x.npy", 2, "no input \"z\"", "\"x\"");
    EXPECT_RUN("$BUILD/bin/tenon run model.safetensors x=x.npy x=x.npy", 2, "twice");
    EXPECT_RUN("$BUILD/bin/tenon run model.safetensors x=x.npy batch=3", 2,
               "gets its size from input \"x\"");
    EXPECT_RUN("$BUILD/bin/tenon run model.safetensors z=3", 2, "\"z\"", "lists its inputs");
    EXPECT_RUN("$BUILD/bin/tenon run x.npy", 2, "holds no graph");
    EXPECT_RUN("$BUILD/bin/tenon show model.safetensors", 0,
               "%3 = matmul(%1, %2)  float32 (batch, 2)");
    EXPECT_RUN("$BUILD/bin/tenon show model.safetensors --stage compiled --dot", 0, "digraph",
               "clip+divide");
    EXPECT_RUN("$BUILD/bin/tenon show model.safetensors --list", 0, "capture.0: float32 (3, 2)");
}
