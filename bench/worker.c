/* Tenon's worker for run.py. It answers each line of standard input with one line:
 *   describe      the device's name, the threads, 1 if it is emulated, and its description
 *   list          NAME:STREAMS for each case of this device
 *   prepare NAME  writes the files 0, 1, ... into the working directory: the inputs, then the
 *                 result of the third run. Answers DTYPE:SIZE,SIZE... for each
 *   export NAME   the same for the inputs alone, with no run
 *   check NAME    prepares, and runs once with every op held to another backend
 *   load NAME     prepares and runs twice, with no files and no check
 *   compile NAME  the milliseconds that it takes to trace and compile, with no run
 *   sizes         those of the prepared case
 *   time SECONDS  the mean milliseconds of one run of the prepared case
 *   busy          answers at once, and then runs the case until the next line comes
 *   rival         the name of another way in which Tenon does the prepared case, or nothing
 *   time_rival SECONDS  as `time`, for that way
 * To profile a case: printf 'load mlp\ntime 5\n' | perf record tenon_bench */
#include "gpt_cases.h"
#include "plugin_cases.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CHECKED_RUNS = 3 };
static const double batch_seconds = 0.005;

static const bench_case *prepared;
static const int64_t *prepared_sizes;
static workload work;
static tn_scope *work_scope;

static bool on_gpu(void)
{
    return strncmp(tn_device_name(NULL), "cuda:", strlen("cuda:")) == 0;
}

static const case_sizes *sizes_of(const bench_case *entry)
{
    return on_gpu() ? &entry->gpu : &entry->cpu;
}

static void unload(void)
{
    if (!work_scope)
        return;
    tn_graph_free(work.graph);
    tn_optimizer_free(work.optimizer);
    tn_kv_cache_free(work.cache);
    tn_model_free(work.model);
    tn_scope_close(work_scope);
    prepared = NULL;
    work_scope = NULL;
}

/* `name` is a case's, or that with "_odd" for its twin. */
static tn_status load(const char *name, bool to_check)
{
    unload();
    tn_status status = tn_device_trim(NULL);
    for (int i = 0; status == TN_OK && i < bench_case_count; i++) {
        const bench_case *entry = &bench_cases[i];
        size_t length = strlen(entry->name);
        if (strncmp(name, entry->name, length) != 0 || !sizes_of(entry)->usual[0])
            continue;
        bool odd = strcmp(name + length, "_odd") == 0;
        if (!odd && name[length])
            continue;
        work_scope = tn_scope_open();
        work = (workload){.generator = tn_generator(1)};
        prepared = entry;
        prepared_sizes = odd ? sizes_of(entry)->odd : sizes_of(entry)->usual;
        if (to_check && smaller_sizes_of(entry))
            prepared_sizes = smaller_sizes_of(entry);
        status = entry->prepare(&work, prepared_sizes);
        /* What was needed only to draw the inputs is no part of the case's memory. */
        return status == TN_OK ? tn_device_trim(NULL) : status;
    }
    return status != TN_OK ? status : tn_fail(TN_ERROR_ARGUMENT, "no case is named '%s'", name);
}

static tn_status traced(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)inputs;
    return tn_status_of(outputs[0] = prepared->run(context));
}

static tn_tensor *run_case(workload *loaded)
{
    if (!prepared->compiled)
        return prepared->run(loaded);
    tn_status status =
        loaded->graph ? TN_OK : tn_trace(traced, loaded, NULL, 0, 1, NULL, &loaded->graph);
    return status == TN_OK ? tn_graph_call(loaded->graph, NULL, 0) : tn_error(status);
}

static tn_status run_and_wait(tn_tensor *(*run)(workload *), int64_t runs)
{
    tn_status status = TN_OK;
    for (int64_t i = 0; status == TN_OK && i < runs; i++) {
        tn_scope *scope = tn_scope_open();
        status = tn_status_of(run(&work));
        tn_scope_close(scope);
    }
    return status == TN_OK ? tn_device_sync(NULL) : status;
}

static tn_status write_file(int number, const char *suffix, const void *data, size_t bytes)
{
    char name[32];
    snprintf(name, sizeof name, "%d%s", number, suffix);
    FILE *file = fopen(name, "wb");
    bool written = file && fwrite(data, 1, bytes, file) == bytes;
    if ((file && fclose(file) != 0) || !written)
        return tn_fail(TN_ERROR_FILE, "cannot write %zu bytes for the peers", bytes);
    return TN_OK;
}

static tn_status write_tensor(int number, const char *suffix, tn_tensor *x)
{
    tn_status status = tn_status_of(x);
    if (status != TN_OK)
        return status;
    size_t bytes = (size_t)tn_element_count(x) * tn_dtype_size(tn_dtype_of(x));
    void *data = malloc(bytes);
    status = data ? tn_read(x, data, tn_element_count(x), tn_dtype_of(x))
                  : tn_fail(TN_ERROR_MEMORY, "no memory for a copy of %zu bytes", bytes);
    if (status == TN_OK)
        status = write_file(number, suffix, data, bytes);
    free(data);
    return status;
}

/* A sparse one is float32, and has a second file. */
static tn_status export_tensor(int number, tn_tensor *x)
{
    tn_status status = write_tensor(number, "", tn_is_sparse(x) ? tn_sparse_values(x) : x);
    if (status == TN_OK && tn_is_sparse(x))
        status = write_tensor(number, ".coordinates", tn_sparse_coordinates(x));
    printf(" %s:", tn_is_sparse(x) ? "sparse" : tn_dtype_name(tn_dtype_of(x)));
    for (int axis = 0; axis < tn_rank(x); axis++)
        printf("%s%" PRId64, axis ? "," : "", tn_size(x, axis));
    return status;
}

static tn_status export_inputs(const char *name)
{
    tn_status status = load(name, false);
    for (int i = 0; status == TN_OK && i < work.input_count; i++)
        status = export_tensor(i, work.inputs[i]);
    return status;
}

static tn_status prepare(const char *name)
{
    tn_status status = export_inputs(name);
    if (status == TN_OK)
        status = run_and_wait(run_case, CHECKED_RUNS - 1);
    if (status != TN_OK)
        return status;
    tn_scope *scope = tn_scope_open();
    status = export_tensor(work.input_count, run_case(&work));
    tn_scope_close(scope);
    return status;
}

static tn_status load_and_warm(const char *name)
{
    tn_status status = load(name, false);
    return status == TN_OK ? run_and_wait(run_case, 2) : status;
}

static tn_status check(const char *name)
{
    tn_status status = load(name, true);
    if (status == TN_OK)
        status = tn_check_against(on_gpu() ? "cpu" : "ref");
    if (status == TN_OK)
        status = run_and_wait(run_case, 1);
    if (status == TN_OK)
        status = tn_check_against(NULL);
    return status == TN_OK && smaller_sizes_of(prepared) ? load_and_warm(name) : status;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The first run only warms the caches and the threads, unless it fills the time by itself.
 * peer.py measures in the same way. */
static tn_status measure(tn_tensor *(*run)(workload *), const char *duration)
{
    double seconds = strtod(duration, NULL), start = now();
    tn_status status = run_and_wait(run, 1);
    double elapsed = now() - start;
    int64_t runs = 1;
    if (elapsed < seconds) {
        int64_t batch = 1 + (int64_t)(batch_seconds / (elapsed + 1e-6));
        start = now();
        for (runs = 0, elapsed = 0; status == TN_OK && elapsed < seconds; runs += batch) {
            status = run_and_wait(run, batch);
            elapsed = now() - start;
        }
    }
    if (status == TN_OK)
        printf("%.9g", 1e3 * elapsed / (double)runs);
    return status;
}

static tn_status time_rival(const char *duration)
{
    const rival *other = rival_of(prepared);
    return other ? measure(other->run, duration)
                 : tn_fail(TN_ERROR_ARGUMENT, "%s has no rival", prepared->name);
}

/* A listing of the kernels is the one way to compile without running. Its time is counted too. */
static tn_status time_compiling(const char *name)
{
    tn_status status = load(name, false);
    if (status != TN_OK)
        return status;
    FILE *nowhere = fopen("/dev/null", "w");
    if (!nowhere)
        return tn_fail(TN_ERROR_FILE, "cannot open /dev/null");
    const tn_graph_print_options kernels = {.stage = TN_GRAPH_COMPILED};
    double start = now();
    status = tn_trace(traced, &work, NULL, 0, 1, NULL, &work.graph);
    if (status == TN_OK)
        status = tn_graph_print(nowhere, work.graph, &kernels);
    if (status == TN_OK)
        printf("%.9g", 1e3 * (now() - start));
    fclose(nowhere);
    return status;
}

static tn_status stay_busy(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    tn_status status = TN_OK;
    while (status == TN_OK && poll(&input, 1, 0) == 0)
        status = run_and_wait(run_case, 1);
    return status;
}

/* Like a peer, it must first give the case's result. */
static tn_status name_rival(void)
{
    const rival *other = rival_of(prepared);
    if (!other)
        return TN_OK;
    tn_scope *scope = tn_scope_open();
    tn_tensor *close = tn_isclose(other->run(&work), run_case(&work), 1e-5, 1e-6, false);
    double agree = 0;
    tn_status status = tn_item(tn_all(close, TN_ALL_AXES, false), &agree);
    tn_scope_close(scope);
    if (status == TN_OK && agree == 0)
        return tn_fail(TN_ERROR_CHECK, "%s gives another result for %s", other->name,
                       prepared->name);
    fputs(other->name, stdout);
    return status;
}

static tn_status answer_of_prepared(const char *command, const char *argument)
{
    if (!prepared)
        return tn_fail(TN_ERROR_ARGUMENT, "'%s' is no command, or needs a prepared case", command);
    if (strcmp(command, "time") == 0)
        return measure(run_case, argument);
    if (strcmp(command, "time_rival") == 0)
        return time_rival(argument);
    if (strcmp(command, "rival") == 0)
        return name_rival();
    if (strcmp(command, "busy") == 0)
        return TN_OK;
    if (strcmp(command, "sizes") != 0)
        return tn_fail(TN_ERROR_ARGUMENT, "unknown command '%s'", command);
    for (int i = 0; i < MAX_SIZES; i++)
        printf(" %" PRId64, prepared_sizes[i]);
    return TN_OK;
}

static tn_status answer(const char *command, const char *argument)
{
    if (strcmp(command, "prepare") == 0)
        return prepare(argument);
    if (strcmp(command, "export") == 0)
        return export_inputs(argument);
    if (strcmp(command, "check") == 0)
        return check(argument);
    if (strcmp(command, "load") == 0)
        return load_and_warm(argument);
    if (strcmp(command, "compile") == 0)
        return time_compiling(argument);
    if (strcmp(command, "describe") == 0) {
        printf("%s %d %d %s", tn_device_name(NULL), tn_thread_count(), tn_device_is_emulated(NULL),
               tn_device_description(NULL));
        return TN_OK;
    }
    if (strcmp(command, "list") != 0)
        return answer_of_prepared(command, argument);
    for (int i = 0; i < bench_case_count; i++)
        if (sizes_of(&bench_cases[i])->usual[0])
            printf(" %s:%d", bench_cases[i].name, bench_cases[i].streams);
    return TN_OK;
}

int main(void)
{
    tn_device *device;
    tn_status status = tn_device_find(NULL, &device);
    char line[256];
    while (status == TN_OK && fgets(line, sizeof line, stdin)) {
        char command[32] = "", argument[128] = "";
        sscanf(line, "%31s %127s", command, argument);
        status = answer(command, argument);
        if (status == TN_OK)
            putchar('\n');
        fflush(stdout);
        if (status == TN_OK && strcmp(command, "busy") == 0)
            status = stay_busy();
    }
    if (status != TN_OK)
        fprintf(stderr, "tenon_bench: %s\n", tn_last_error());
    unload();
    return status == TN_OK ? 0 : 2;
}
