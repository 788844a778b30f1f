/* Eight threads in the library at once, and forks among them. The results are checked here, and
 * `scripts/test-threads` runs it under ThreadSanitizer. Each case has a process of its own.
 *
 * Usage: test_threads [CASE] */
#include "workload.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8, STEPS = 12, ROUNDS = 20, CHILDREN = 40, PATIENCE_SECONDS = 40 };
enum { SIDE = 400 }; /* of a matrix that the thread pool shares out */

static pthread_barrier_t together;
static void (*task)(int thread);

static struct {
    tn_tensor *x, *labels, *weight, *loss;
    tn_graph *graph;
    tn_archive *archive;
    double results[THREADS];
    _Atomic(tn_tensor *) passed;
    atomic_bool stopping;
} shared;

static void *run_task(void *result)
{
    tn_scope *scope = tn_scope_open();
    pthread_barrier_wait(&together);
    task((int)((double *)result - shared.results));
    tn_scope_close(scope);
    return NULL;
}

static void run_together(void (*each)(int thread))
{
    pthread_t threads[THREADS];
    task = each;
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, run_task, &shared.results[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&together);
}

static double sum_of(tn_tensor *x)
{
    double sum;
    REQUIRE(tn_item(total(x), &sum) == TN_OK);
    return sum;
}

static bool ends_well(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* ---- The first use ---- */

static void use_first(int thread)
{
    const tn_op *op;
    tn_device *device;
    if (thread % 4 == 1)
        REQUIRE(tn_plugin_load(test_plugin("extras")) == TN_OK);
    if (thread % 4 == 2)
        REQUIRE(tn_op_find("add", &op) == TN_OK && tn_device_find("ref", &device) == TN_OK);
    tn_tensor *x = tn_parameter(tn_ones(TN_SHAPE(40, 40), TN_FLOAT64));
    REQUIRE(tn_backward(total(tn_relu(tn_matmul(x, x)))) == TN_OK);
    REQUIRE(sum_of(tn_grad_of(x)) == 2 * 40 * 40 * 40);
    REQUIRE(sum_of(tn_sigmoid(tn_zeros(TN_SHAPE(SIDE, SIDE), TN_FLOAT32))) == 0.5 * SIDE * SIDE);
    REQUIRE(strcmp(tn_device_name(NULL), "cpu:0") == 0);
}

static void race_to_the_first_use(void)
{
    run_together(use_first);
}

/* ---- Training ---- */

static double train(int seed)
{
    trainer t = {0};
    double loss = 0;
    REQUIRE(trainer_start(&t, (uint64_t)seed) == TN_OK && (seed % 2 || trainer_trace(&t) == TN_OK));
    for (int step = 0; step < STEPS; step++) {
        tn_cut batch[] = {TN_RANGE(0, 2 + step % 3)};
        REQUIRE(trainer_step(&t, tn_slice(shared.x, batch, 1), tn_slice(shared.labels, batch, 1),
                             &loss) == TN_OK);
    }
    trainer_free(&t);
    return loss;
}

static void train_and_note(int thread)
{
    shared.results[thread] = train(thread);
}

static void train_at_once(void)
{
    shared.x = tn_sin(tn_ramp(TN_SHAPE(4, 5, FEATURES), 1, 0, TN_FLOAT32));
    shared.labels = tn_from_data((int64_t[]){0, 1, 2, 1}, TN_SHAPE(4), TN_INT64);
    run_together(train_and_note);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(shared.results[i] == train(i));
}

static void train_while_watched(void)
{
    REQUIRE(tn_live_start(&(tn_live_options){.sample = 20}) == TN_OK);
    REQUIRE(tn_profile_start(NULL) == TN_OK);
    train_at_once();
    REQUIRE(tn_live_counts().passed > 0 && tn_profile_stop() == TN_OK);
}

/* ---- Sharing ---- */

static tn_status scale(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    outputs[0] = total(tn_multiply(inputs[0], shared.weight));
    return TN_OK;
}

static void make_shared(void)
{
    shared.x = tn_ones(TN_SHAPE(SIDE, SIDE), TN_FLOAT32);
    shared.weight = tn_parameter(tn_ones(TN_SHAPE(SIDE), TN_FLOAT32));
    shared.loss = total(tn_square(shared.weight));
    tn_trace_options options = {.dimensions = (const char *const[]){"rows"}};
    REQUIRE(tn_trace(scale, NULL, &shared.x, 1, 1, &options, &shared.graph) == TN_OK);
    REQUIRE(tn_save("x.npz", shared.x, NULL) == TN_OK);
    REQUIRE(tn_archive_open("x.npz", NULL, &shared.archive) == TN_OK);
}

static void free_shared(void)
{
    tn_graph_free(shared.graph);
    tn_archive_free(shared.archive);
    tn_release(shared.passed);
}

/* Adds 2 + rows to each element of the weight's gradient. */
static void use_shared(int rows)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_archive_get(shared.archive, NULL);
    tn_tensor *some = tn_slice(x, TN_CUTS(TN_RANGE(0, rows)));
    tn_tensor *y = tn_graph_call(shared.graph, &some, 1);
    REQUIRE(sum_of(y) == rows * SIDE && tn_backward(y) == TN_OK);
    REQUIRE(tn_backward(shared.loss) == TN_OK && tn_has_grad(shared.weight));
    tn_release(atomic_exchange(&shared.passed, tn_retain(y))); /* another thread frees it */
    tn_scope_close(scope);
}

static void share_for_rounds(int thread)
{
    for (int round = 0; round < ROUNDS; round++)
        use_shared(1 + thread);
    REQUIRE(sum_of(tn_add(shared.x, shared.x)) == 2 * SIDE * SIDE);
    REQUIRE(tn_device_trim(NULL) == TN_OK);
}

static void share_tensors(void)
{
    make_shared();
    run_together(share_for_rounds);
    int each = ROUNDS * (2 * THREADS + THREADS * (THREADS + 1) / 2);
    REQUIRE(sum_of(tn_grad_of(shared.weight)) == each * SIDE);
    free_shared();
}

/* Each pass adds 2 to the gradient, or finds that the saved tensors are gone and adds nothing. */
static void walk_until_released(int thread)
{
    tn_status status = TN_OK;
    for (int round = 0; !status; round++) {
        status = tn_backward(shared.loss);
        shared.results[thread] += !status;
        if (thread == 0 && round == 3)
            REQUIRE(tn_release_saved(shared.loss) == TN_OK);
    }
    REQUIRE(status == TN_ERROR_AUTOGRAD);
}

static void release_while_others_walk(void)
{
    shared.weight = tn_parameter(tn_ones(TN_SHAPE(SIDE), TN_FLOAT32));
    shared.loss = total(tn_square(shared.weight));
    run_together(walk_until_released);
    double passes = 0;
    for (int i = 0; i < THREADS; i++)
        passes += shared.results[i];
    REQUIRE(sum_of(tn_grad_of(shared.weight)) == 2 * passes * SIDE);
}

/* ---- Forks ---- */

static void fork_children(void)
{
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(PATIENCE_SECONDS);
            use_shared(3);
            REQUIRE(tn_plugin_load(test_plugin("faulty")) == TN_OK);
            REQUIRE(sum_of(tn_add(shared.x, shared.x)) == 2 * SIDE * SIDE);
            end_child(0);
        }
        REQUIRE(ends_well(child));
    }
    shared.stopping = true;
}

/* Each of the others spends its time under one kind of lock. */
static void fork_or_work(int thread)
{
    if (thread == 0)
        fork_children();
    for (int round = 0; thread <= 3 && !shared.stopping; round++) {
        tn_scope *scope = tn_scope_open();
        if (thread == 1)
            REQUIRE(tn_plugin_load(test_plugin("extras")) == TN_OK);
        else if (thread == 2)
            use_shared(1 + round % 40);
        else
            REQUIRE(sum_of(tn_add(shared.x, shared.x)) == 2 * SIDE * SIDE);
        tn_scope_close(scope);
    }
}

static void fork_among_threads(void)
{
    make_shared();
    run_together(fork_or_work);
    free_shared();
}

/* Both processes have the one open file, and so its position. */
static void read_on_both_sides_of_fork(void)
{
    enum { ENTRIES = 100 }; /* an archive reads each only once */
    tn_archive *archive = tn_archive_new();
    char name[16];
    tn_tensor *ramp = tn_arange(0, 5000, 1, TN_FLOAT64);
    for (int i = 0; i < ENTRIES; i++) {
        snprintf(name, sizeof name, "%d", i);
        REQUIRE(tn_archive_put(archive, name, ramp) == TN_OK);
    }
    REQUIRE(tn_archive_save("ramps.npz", archive, NULL) == TN_OK);
    tn_archive_free(archive);
    REQUIRE(tn_archive_open("ramps.npz", NULL, &archive) == TN_OK);
    const pid_t child = fork();
    for (int i = 0; i < ENTRIES; i++) {
        snprintf(name, sizeof name, "%d", i);
        REQUIRE(sum_of(tn_archive_get(archive, name)) == 4999.0 * 5000 / 2);
    }
    if (child == 0)
        end_child(0);
    REQUIRE(ends_well(child));
    tn_archive_free(archive);
}

/* ThreadSanitizer lets no such child start a thread, and AddressSanitizer's allocator may stay
 * locked in one. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { FORKS = false };
#else
enum { FORKS = true };
#endif

static const struct {
    const char *name;
    void (*run)(void);
    int repeats;
} cases[] = {
    {"race_to_the_first_use", race_to_the_first_use, 4},
    {"train_at_once", train_at_once, 1},
    {"train_while_watched", train_while_watched, 1},
    {"share_tensors", share_tensors, 1},
    {"release_while_others_walk", release_while_others_walk, 4},
    {"fork_among_threads", fork_among_threads, FORKS},
    {"read_on_both_sides_of_fork", read_on_both_sides_of_fork, FORKS},
};

static bool passes(void (*run)(void))
{
    pid_t child = fork();
    if (child == 0) {
        alarm(10 * PATIENCE_SECONDS);
        enter_scratch_folder();
        tn_scope *scope = tn_scope_open();
        run();
        tn_scope_close(scope);
        REQUIRE(tn_shutdown() == TN_OK);
        exit(0);
    }
    return ends_well(child);
}

int main(int count, char **words)
{
    int tried = 0, failed = 0;
    setvbuf(stdout, NULL, _IONBF, 0);
    setenv("TENON_THREADS", "3", 1);
    setenv("TENON_BACKEND", "cpu", 1);
    for (int i = 0; i < COUNT(cases); i++) {
        bool wanted = count < 2 || strcmp(words[1], cases[i].name) == 0;
        for (int repeat = 0; wanted && repeat < cases[i].repeats; repeat++, tried++) {
            bool passed = passes(cases[i].run);
            printf("%s: %s\n", cases[i].name, passed ? "passed" : "FAILED");
            failed += !passed;
        }
    }
    return failed || !tried;
}
