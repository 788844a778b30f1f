/* A host that opens the library with dlopen, uses it and closes it, again and again. What outlives
 * a dlclose must not call into nothing: pool threads, a thread's exit, a fork, the process's exit.
 *
 * Usage: test_unloading LIBRARY */
#include <tenon/tenon.h>

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

enum { ROUNDS = 40, SETTLING_ROUNDS = 10, ELEMENTS = 1 << 19, SLACK_BYTES = 16 << 10 };

static const char *path;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s\n", what);
    exit(1);
}

/* The scope stays open, for the thread's exit to close. */
static void *open_use_and_close(void *unused)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library != NULL, "the library opens");
    CALL(tn_set_thread_count)(3);
    CALL(tn_select_backend)("cpu");
    CALL(tn_scope_open)();
    tn_tensor *x = CALL(tn_ones)(TN_SHAPE(ELEMENTS), TN_FLOAT32);
    double sum = 0;
    CALL(tn_item)(CALL(tn_sum)(CALL(tn_add)(x, x), TN_ALL_AXES, false), &sum);
    require(sum == 2 * ELEMENTS, "the sum is right");
    require(dlclose(library) == 0, "the library closes");
    return unused;
}

static size_t bytes_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

int main(int count, char **words)
{
    require(count == 2, "the library is named");
    path = words[1];
    require(!dlopen(path, RTLD_NOW | RTLD_NOLOAD), "the library is not loaded at first");
    size_t settled = 0;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, open_use_and_close, NULL) == 0, "a thread starts");
        pthread_join(thread, NULL);
        settled = round == SETTLING_ROUNDS ? bytes_in_use() : settled;
    }
    require(bytes_in_use() < settled + SLACK_BYTES, "memory stays level");
    pid_t child = fork();
    if (child == 0)
        exit(open_use_and_close(NULL) != NULL);
    int status;
    require(waitpid(child, &status, 0) == child && status == 0, "a child uses it too");
    return 0;
}
