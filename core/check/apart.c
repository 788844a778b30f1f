/* Work in a child process, which may crash or hang. It sends its parent JSON, a message a packet.
 */
#include "check/proof.h"
#include "io/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif
#ifdef TN_COVERAGE
void __gcov_dump(void);
#endif

enum { MOST_BYTES = 1 << 17, USUAL_TIMEOUT = 60 };

static int parent = -1; /* a socket, in a child */

double tn_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double tn_timeout_of(const tn_isolation *isolation)
{
    double timeout = isolation ? isolation->timeout : 0;
    return timeout > 0 ? timeout : timeout < 0 ? 0 : USUAL_TIMEOUT;
}

void tn_tell_parent(json_t *message)
{
    char *text = parent < 0 ? NULL : json_dumps(message, JSON_COMPACT);
    const char *sent = text ? text : "{}";
    while (parent >= 0 && send(parent, sent, strlen(sent), MSG_NOSIGNAL) < 0 && errno == EINTR)
        ;
    free(text);
    json_decref(message);
}

void tn_give_up_if_lost(tn_device *device)
{
    if (parent < 0)
        return;
    json_t *message = json_pack("{so}", "lost", tn_json_text(tn_last_error()));
    /* The first may only report work that was still pending. */
    for (int i = 0; i < 2; i++) {
        if (tn_device_sync(device) == TN_OK) {
            if (i && message)
                tn_fail(TN_ERROR_CHECK, "%s", json_string_value(json_object_get(message, "lost")));
            json_decref(message);
            return;
        }
    }
    tn_tell_parent(message);
    _exit(EXIT_FAILURE);
}

/* It runs none of the program's exit handlers, and flushes none of its streams. */
static _Noreturn void be_child(const tn_errand *errand, int channel, pid_t starter)
{
    parent = channel;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (getppid() == starter)
        errand->work(errand->context);
    tn_shutdown();
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
#ifdef TN_COVERAGE
    __gcov_dump();
#endif
    tn_tell_parent(json_pack("{sb}", "finished", true));
    _exit(EXIT_SUCCESS);
}

typedef enum ending { WENT_ON, FINISHED, DISMISSED, VANISHED, HUNG, LOST } ending;

static ending take_message(const tn_errand *errand, const char *text, size_t bytes)
{
    json_t *message = json_loadb(text, bytes, 0, NULL), *lost = json_object_get(message, "lost");
    ending end = lost ? LOST : json_object_get(message, "finished") ? FINISHED : WENT_ON;
    if (lost)
        tn_fail(TN_ERROR_CHECK, "was lost: %s", json_string_value(lost));
    if (end == WENT_ON && json_object_size(message) + json_array_size(message) &&
        !errand->listen(message, errand->context))
        end = DISMISSED;
    json_decref(message);
    return end;
}

/* Time is counted in short waits, so that a run that is suspended and resumed is no hang. */
static ending listen_to_child(const tn_errand *errand, int channel, char *text)
{
    enum { WAIT_MILLISECONDS = 50 };
    ending end = WENT_ON;
    for (double silence = 0; end == WENT_ON;) {
        int ready = poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, WAIT_MILLISECONDS);
        ssize_t bytes = ready > 0 ? recv(channel, text, MOST_BYTES, 0) : -1;
        silence = bytes > 0 ? 0 : silence + (ready == 0) * WAIT_MILLISECONDS * 1e-3;
        if (bytes > 0)
            end = take_message(errand, text, (size_t)bytes);
        else if (bytes == 0 || (ready && errno != EINTR))
            end = VANISHED;
        else if (silence >= errand->timeout)
            end = HUNG;
    }
    return end;
}

static tn_status see_off(pid_t child, ending end, double timeout)
{
    int status = 0;
    if (end != FINISHED)
        kill(child, SIGKILL); /* one that is already dying keeps its status */
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    if (end == HUNG)
        return tn_fail(TN_ERROR_CHECK, "hung: it gave no answer in %g s", timeout);
    if (end == VANISHED && WIFSIGNALED(status))
        return tn_fail(TN_ERROR_CHECK, "crashed with signal %d (%s)", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    if (end == VANISHED)
        return tn_fail(TN_ERROR_CHECK, "ended the process with status %d", WEXITSTATUS(status));
    return end == LOST ? TN_ERROR_CHECK : TN_OK;
}

tn_status tn_run_apart(const tn_errand *errand)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return tn_fail_errno("talk to a child process");
    pid_t starter = getpid(), child = fork();
    if (child == 0) {
        close(ends[0]);
        be_child(errand, ends[1], starter);
    }
    tn_status status = child < 0 ? tn_fail_errno("start a child process") : TN_OK;
    close(ends[1]);
    char *text = status ? NULL : malloc(MOST_BYTES);
    if (!status)
        status = see_off(child, text ? listen_to_child(errand, ends[0], text) : DISMISSED,
                         errand->timeout);
    if (!status && !text)
        status = tn_fail_host_memory(MOST_BYTES);
    free(text);
    close(ends[0]);
    return status;
}
