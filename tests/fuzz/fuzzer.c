/* libFuzzer's program. TENON_FUZZ names the target, and TENON_FUZZ_SECONDS ends the run. Both that
 * and the limit for one input count CPU time, so a busy machine changes neither. */
#include "fuzz/targets.h"

#include <tenon/tenon.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { SECONDS_FOR_AN_INPUT = 3 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

/* A request for more memory than libFuzzer itself makes fails at once, as it would under a cap. */
const char *__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "allocator_may_return_null=1:max_allocation_size_mb=21:quarantine_size_mb=16:"
           "malloc_context_size=5:intercept_tls_get_addr=0:handle_abort=1";
}

void fuzz_fault(const char *what)
{
    fprintf(stderr, "Last error: %s\nSUMMARY: %s\n", tn_last_error(), what);
    abort();
}

static void report_hang(int signal)
{
    (void)signal;
    static const char summary[] = "SUMMARY: one input takes seconds\n";
    (void)!write(STDERR_FILENO, summary, sizeof summary - 1);
    abort();
}

static const fuzz_target *chosen_target(void)
{
    const char *name = getenv("TENON_FUZZ");
    for (const fuzz_target *target = fuzz_targets; name && target->name; target++)
        if (strcmp(target->name, name) == 0)
            return target;
    fputs("TENON_FUZZ names no target\n", stderr);
    _exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *seconds = getenv("TENON_FUZZ_SECONDS");
    if (seconds && clock() / CLOCKS_PER_SEC >= strtol(seconds, NULL, 10))
        raise(SIGUSR1); /* on which libFuzzer ends in good order */
    char *input = malloc(size + 1);
    if (!input)
        return 0;
    memcpy(input, data, size);
    input[size] = '\0';
    signal(SIGPROF, report_hang);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS_FOR_AN_INPUT}, NULL);
    tn_scope *scope = tn_scope_open();
    chosen_target()->parse(input, size);
    tn_scope_close(scope);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    free(input);
    return 0;
}
