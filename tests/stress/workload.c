/* What the stress tests share: a small model in training, and the places of their files. */
#include "workload.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { WIDTH = 8 };

void require(bool holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: not so: %s\n  last error: %s\n", file, line, text, tn_last_error());
    _exit(1);
}

void end_child(int status)
{
#ifdef TN_COVERAGE
    void __gcov_dump(void);
    __gcov_dump();
#endif
    _exit(status);
}

tn_tensor *total(tn_tensor *x)
{
    return tn_sum(x, TN_ALL_AXES, false);
}

const char *test_plugin(const char *name)
{
    static _Thread_local char path[2 * PATH_MAX];
    char program[PATH_MAX] = "";
    REQUIRE(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    snprintf(path, sizeof path, "%s/plugins/%s/%s.so", dirname(dirname(program)), name, name);
    return path;
}

static char scratch[PATH_MAX];

void empty_scratch_folder(void)
{
    DIR *folder = opendir(scratch);
    REQUIRE(folder != NULL);
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static void remove_scratch_folder(void)
{
    empty_scratch_folder();
    rmdir(scratch);
}

/* In memory where it can be, since each file that is saved waits for its disk. */
void enter_scratch_folder(void)
{
    snprintf(scratch, sizeof scratch, "%s/tenon-XXXXXX",
             access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir);
    REQUIRE(mkdtemp(scratch) && chdir(scratch) == 0);
    atexit(remove_scratch_folder);
}

tn_status trainer_start(trainer *t, uint64_t seed)
{
    t->model = tn_model_new();
    tn_linear_layer(t->model, "in", FEATURES, WIDTH, NULL);
    tn_layer_norm_layer(t->model, "norm", TN_SHAPE(WIDTH), NULL);
    tn_function_layer(t->model, NULL, tn_relu);
    tn_linear_layer(t->model, "out", WIDTH, CLASSES, NULL);
    tn_scope *scope = tn_scope_open();
    t->generator = tn_retain(tn_generator(seed));
    tn_scope_close(scope);
    tn_tensor *const *parameters;
    int count;
    tn_status status = tn_layer_initialize(t->model, t->generator);
    if (status || (status = tn_layer_parameters(t->model, NULL, &parameters, &count)))
        return status;
    return tn_adamw_new(parameters, count, NULL, &t->optimizer);
}

void trainer_free(trainer *t)
{
    tn_graph_free(t->step);
    tn_optimizer_free(t->optimizer);
    tn_model_free(t->model);
    tn_release(t->generator);
    *t = (trainer){0};
}

static tn_status take_step(void *context, tn_tensor *const *inputs, tn_tensor **loss)
{
    trainer *t = context;
    tn_tensor *logits = tn_mean(tn_layer_forward(t->model, inputs[0], NULL), TN_AXES(1), false);
    *loss = tn_cross_entropy(logits, inputs[1], NULL);
    tn_status status = tn_optimizer_zero_grad(t->optimizer);
    if (status || (status = tn_backward(*loss)))
        return status;
    return tn_optimizer_step(t->optimizer);
}

tn_status trainer_trace(trainer *t)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *examples[] = {tn_empty(TN_SHAPE(5, 6, FEATURES), TN_FLOAT32),
                             tn_empty(TN_SHAPE(5), TN_INT64)};
    tn_trace_options options = {.dimensions = (const char *const[]){"batch, length", "batch"}};
    tn_status status = tn_trace(take_step, t, examples, 2, 1, &options, &t->step);
    tn_scope_close(scope);
    return status;
}

tn_status trainer_step(trainer *t, tn_tensor *x, tn_tensor *labels, double *loss)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *inputs[] = {x, labels}, *result;
    tn_status status =
        t->step ? tn_graph_run(t->step, inputs, 2, &result, 1) : take_step(t, inputs, &result);
    if (!status && loss)
        status = tn_item(result, loss);
    tn_scope_close(scope);
    return status;
}

tn_status trainer_step_on_noise(trainer *t, int64_t batch, int64_t length, double *loss)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_uniform(t->generator, TN_SHAPE(batch, length, FEATURES), -1, 1, TN_FLOAT32);
    tn_tensor *labels = tn_randint(t->generator, TN_SHAPE(batch), 0, CLASSES);
    tn_status status = trainer_step(t, x, labels, loss);
    tn_scope_close(scope);
    return status;
}
