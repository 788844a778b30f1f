/* Fails each allocation of each scenario in turn. The scenario must give its right result or say
 * that memory ran out, succeed once there is memory again, and leak nothing.
 *
 * Usage: test_allocations STRIDE [SCENARIO [SHORTAGE POSITION]]
 *        tenon emulate -- test_allocations STRIDE cuda
 * It fails one host allocation in STRIDE. With TENON_TEST_HUGE set, each trial has a process of its
 * own, and a fault is given with its position. With that, it makes the one trial, for a debugger.
 */
#include "heap.h"
#include "scenarios.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FILES_LOOKED_AT = 32, MOST_TRIALS = 20000 };

typedef struct trial {
    const scenario *scenario;
    shortage kind;
    long granted;
} trial;

typedef struct remains {
    long blocks[MAKER_END], files;
} remains;

/* Shared with the children. */
static struct {
    double result;
    remains usual; /* what a run with no shortage leaves, in caches */
    long trials, errors;
    bool has_ended;
} * known;

static void hold(bool holds, const trial *t, const char *fault)
{
    if (holds)
        return;
    printf("%s %d, trial %ld: %s: %s\n", t->scenario->name, t->kind, known->trials, fault,
           tn_last_error());
    _exit(1);
}

static bool is_on_cuda(const scenario *s)
{
    return s->backend && strcmp(s->backend, "cuda") == 0;
}

static tn_status run_in_scope(const scenario *s, double *result)
{
    *result = 0;
    tn_scope *scope = tn_scope_open();
    tn_status status = s->run(result);
    tn_scope_close(scope);
    return status;
}

static void run_short_of_memory(const trial *t)
{
    double result;
    heap_begin_shortage(t->kind, t->granted);
    tn_status status = run_in_scope(t->scenario, &result);
    known->has_ended = !heap_end_shortage();
    hold(!status || (status == TN_ERROR_MEMORY && strstr(tn_last_error(), "memory")), t,
         "the failure is not put down to memory");
    hold(status || result == known->result, t, "it succeeds with a wrong result");
    hold(known->trials < MOST_TRIALS, t, "the trials do not end");
    known->errors += status != TN_OK;
}

/* Frees all that can be, and counts what is left. */
static remains finish(void)
{
    remains left = {0};
    free_prepared();
    dlerror(); /* which frees the text that it gave last */
    REQUIRE(tn_shutdown() == TN_OK);
    for (maker who = 0; who < MAKER_END; who++)
        left.blocks[who] = heap_live_blocks(who);
    for (int file = 0; file < FILES_LOOKED_AT; file++)
        left.files += fcntl(file, F_GETFD) >= 0;
    return left;
}

static void learn_what_is_right(const trial *t)
{
    REQUIRE(run_in_scope(t->scenario, &known->result) == TN_OK);
    known->usual = finish();
}

static long refused_plugins(void)
{
    long count = 0;
    const char *refusal;
    for (int i = 0; tn_plugin_at(i, NULL, &refusal); i++)
        count += refusal != NULL;
    return count;
}

/* When it is refused, libzip may drop the context of a source that it was making, and the loader
 * its notes on where to search. The loader may also fail to link a plugin ever after, and the
 * reason for that is kept. */
static void find_no_leak(const trial *t)
{
    const bool by_loader = heap_has_refused(MAKER_LOADER);
    const long excused[MAKER_END] = {[MAKER_LOADER] = by_loader ? 3 : 0,
                                     [MAKER_LIBZIP] = heap_has_refused(MAKER_LIBZIP),
                                     [MAKER_OTHER] = by_loader ? refused_plugins() : 0};
    const remains left = finish();
    for (maker who = 0; who < MAKER_END; who++)
        hold(left.blocks[who] <= known->usual.blocks[who] + excused[who], t, "memory has leaked");
    hold(left.files == known->usual.files, t, "a file has leaked");
}

static void recover(const trial *t)
{
    double result;
    hold(!run_in_scope(t->scenario, &result) && result == known->result, t,
         "the next run is wrong");
    find_no_leak(t);
}

static void make_one_trial(const trial *t)
{
    run_short_of_memory(t);
    recover(t);
}

/* The pool is emptied, so that each run asks the backend for its buffers. The emulator has none. */
static void make_all_trials(const trial *t)
{
    heap_forget_runs();
    for (; !known->has_ended; known->trials++) {
        run_short_of_memory(t);
        REQUIRE(is_on_cuda(t->scenario) || tn_device_trim(NULL) == TN_OK);
    }
    recover(t);
}

/* A run that gets over one refusal loads all its kernels, so each starts with the device closed. */
static void make_each_trial_afresh(const trial *t)
{
    for (; !known->has_ended; known->trials += t->granted + 1) {
        heap_forget_runs();
        run_short_of_memory(&(trial){t->scenario, t->kind, known->trials});
        find_no_leak(t);
    }
}

static bool passes_in_a_child(void (*work)(const trial *), const trial *t)
{
    pid_t child = fork();
    if (child == 0) {
        work(t);
        end_child(0);
    }
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        printf("%s %d, trial %ld: it dies\n", t->scenario->name, t->kind, known->trials);
    return status == 0;
}

/* CUDA does not survive a fork. */
static bool passes_apart_if_it_can(void (*work)(const trial *), const trial *t)
{
    if (!is_on_cuda(t->scenario))
        return passes_in_a_child(work, t);
    work(t);
    return true;
}

static bool survives(const scenario *s, shortage kind, long stride)
{
    bool apart = s->apart || (getenv("TENON_TEST_HUGE") && !is_on_cuda(s));
    known->trials = known->errors = known->has_ended = 0;
    bool afresh = is_on_cuda(s) && kind == SHORTAGE_ONCE;
    bool passes = apart || passes_apart_if_it_can(afresh ? make_each_trial_afresh : make_all_trials,
                                                  &(trial){s, kind, stride - 1});
    for (; apart && !known->has_ended; known->trials += stride)
        passes &= passes_in_a_child(make_one_trial, &(trial){s, kind, known->trials});
    printf("%s %d: %ld errors\n", s->name, kind, known->errors);
    return passes && known->errors > 0;
}

static void watch_emulator(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    emulator_supply *(*supply)(void) =
        driver ? (emulator_supply * (*)(void)) dlsym(driver, "emulator_supply_now") : NULL;
    REQUIRE(supply != NULL);
    heap_watch_emulator(supply());
}

/* A first op reads the variables, each of which takes a block for good. */
static void prepare(const trial *t)
{
    const scenario *s = t->scenario;
    if (is_on_cuda(s))
        watch_emulator();
    tn_scope *scope = tn_scope_open();
    if (s->backend) {
        REQUIRE(!tn_plugin_load(test_plugin("faulty")) && !tn_select_backend(s->backend));
        REQUIRE(tn_status_of(tn_empty(TN_RANK0, TN_BOOL)) == TN_OK);
    }
    if (s->prepare)
        s->prepare();
    tn_scope_close(scope);
    REQUIRE(passes_apart_if_it_can(learn_what_is_right, t));
}

static void try_each_shortage(const trial *t)
{
    prepare(t);
    bool passes = true;
    for (shortage kind = 0; kind < SHORTAGE_END; kind++)
        passes &= survives(t->scenario, kind, kind == SHORTAGE_ON_DEVICE ? 1 : t->granted + 1);
    end_child(!passes);
}

int main(int count, char **words)
{
    long stride = count > 1 ? strtol(words[1], NULL, 10) : 0;
    int tried = 0, failed = 0;
    known = mmap(NULL, sizeof *known, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(stride > 0 && known != MAP_FAILED);
    setvbuf(stdout, NULL, _IONBF, 0);
    setenv("TENON_THREADS", "1", 1);
    setenv("TENON_LOG", "off", 1);
    setenv("TENON_BACKEND", "cpu", 1);
    enter_scratch_folder();
    for (const scenario *s = scenarios; s->name; s++) {
        bool is_named = count > 2 && strncmp(s->name, words[2], strlen(words[2])) == 0;
        if (!is_named && (count > 2 || is_on_cuda(s)))
            continue;
        tried++;
        if (count < 5) {
            failed += !passes_in_a_child(try_each_shortage, &(trial){s, .granted = stride - 1});
            continue;
        }
        trial t = {s, (shortage)strtol(words[3], NULL, 10), strtol(words[4], NULL, 10)};
        prepare(&t);
        make_one_trial(&t);
    }
    return failed || !tried;
}
