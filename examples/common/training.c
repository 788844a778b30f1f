/* Ranks, checkpoints, resuming and Ctrl-C. */
#include "training.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
    caught = number;
}

tn_status training_join(training *run)
{
    run->saved = -1;
    tn_status status = tn_distributed_start(&run->ranks);
    if (status == TN_OK && run->ranks.rank != 0 && !freopen("/dev/null", "w", stdout))
        return tn_fail(TN_ERROR_FILE, "cannot open /dev/null: %s", strerror(errno));
    return status;
}

tn_status training_note(training *run, const char *name, const char *format, ...)
{
    char *value;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0)
        return tn_fail(TN_ERROR_MEMORY, "no memory to note %s", name);
    if (!run->state.extras)
        run->state.extras = tn_archive_new();
    tn_status status = tn_archive_set_metadata(run->state.extras, name, value);
    free(value);
    return status;
}

/* A run should not learn only after an hour that it cannot save. */
static tn_status check_path(const training *run)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", run->path);
    tn_status status = tn_checkpoint_check_path(run->path);
    if (status == TN_OK && run->ranks.rank == 0 && access(dirname(path), W_OK | X_OK) != 0)
        return tn_fail(TN_ERROR_FILE, "cannot write %s: %s", run->path, strerror(errno));
    return status;
}

static tn_status sum_over_ranks(int64_t *value)
{
    tn_scope *scope = tn_scope_open();
    tn_status status =
        tn_read(tn_distributed_sum(tn_from_data(value, TN_RANK0, TN_INT64)), value, 1, TN_INT64);
    tn_scope_close(scope);
    return status;
}

static tn_status resume(training *run)
{
    tn_status status = check_path(run);
    if (status == TN_OK && access(run->path, F_OK) == 0) {
        status = tn_checkpoint_load(run->path, &run->state);
        run->saved = run->state.position;
    }
    /* This also keeps rank 0 from saving before the others have looked. */
    int64_t total = run->saved;
    if (status == TN_OK && run->ranks.count > 1)
        status = sum_over_ranks(&total);
    if (status == TN_OK && (uint64_t)total != (uint64_t)run->saved * (uint64_t)run->ranks.count)
        return tn_fail(TN_ERROR_FILE,
                       "%s differs between ranks: put it in a folder that all machines share",
                       run->path);
    if (status == TN_OK && run->state.position < 0)
        return tn_fail(TN_ERROR_FILE, "%s has a position below 0", run->path);
    if (status == TN_OK && run->saved >= 0)
        printf("resuming from %s after step %" PRId64 "\n", run->path, run->saved);
    return status;
}

tn_status training_begin(training *run)
{
    tn_status status = run->path ? resume(run) : TN_OK;
    if (status == TN_OK)
        status = tn_optimizer_set_distributed(run->state.optimizer, 0);
    if (status != TN_OK || !run->path)
        return status;
    struct sigaction action = {.sa_handler = catch_signal,
                               .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return TN_OK;
}

tn_status training_count_step(training *run)
{
    run->state.position++;
    int own = caught;
    int64_t stopping = own != 0;
    tn_status status = run->path && run->ranks.count > 1 ? sum_over_ranks(&stopping) : TN_OK;
    if (status == TN_OK && stopping)
        run->interrupted = own ? own : SIGTERM;
    bool due = run->interrupted || (run->every > 0 && run->state.position % run->every == 0);
    return status == TN_OK && due ? training_save(run) : status;
}

tn_status training_save(training *run)
{
    if (!run->path || run->saved == run->state.position)
        return TN_OK;
    fflush(NULL); /* so that no log lags behind the checkpoint */
    tn_status status = run->ranks.rank == 0 ? tn_checkpoint_save(run->path, &run->state) : TN_OK;
    if (status == TN_OK)
        run->saved = run->state.position;
    return status;
}

int training_leave(training *run, const char *program, tn_status status)
{
    tn_archive_free(run->state.extras);
    run->state.extras = NULL;
    fflush(stdout);
    if (status == TN_OK && run->interrupted && run->ranks.rank == 0)
        fprintf(stderr,
                "%s: interrupted after step %" PRId64 "; the same command resumes from %s\n",
                program, run->saved, run->path);
    if (status == TN_OK)
        status = tn_distributed_finish();
    if (status == TN_OK)
        return run->interrupted ? 128 + run->interrupted : 0;
    if (run->ranks.count > 1)
        fprintf(stderr, "%s: rank %d: %s\n", program, run->ranks.rank, tn_last_error());
    else
        fprintf(stderr, "%s: %s\n", program, tn_last_error());
    return status == TN_ERROR_CHECK ? 1 : 2;
}
