/* The runtime's lock, its start, each thread's device, and errors that are kept. */
#include "memory.h"
#include "runtime.h"

#include "common/report.h"
#include "threads/signals.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static emulator_settings settings;
static emulator_supply supply;
static cudaError_t start_error;
static cudaError_t sticky_errors[EMULATOR_MAX_DEVICES];

static _Thread_local int current_device;
static _Thread_local bool has_context;
static _Thread_local cudaError_t last_error;

/* CUDA does not survive a fork, and the lock may belong to a thread that the child lacks. */
static void fail_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    start_error = cudaErrorInitializationError;
}

static void start(void)
{
    char problem[256];
    if (!settings_read(&settings, problem, sizeof problem))
        start_error = reported(cudaErrorInitializationError, "%s", problem);
    pthread_atfork(NULL, NULL, fail_in_child);
    signals_install();
}

static cudaError_t ensure_started(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_error;
}

cudaError_t emulator_keep_error(cudaError_t error)
{
    if (error != cudaSuccess)
        last_error = error;
    return error;
}

cudaError_t emulator_entry_error(void)
{
    return start_error != cudaSuccess ? start_error : sticky_errors[current_device];
}

cudaError_t emulator_enter(void)
{
    ensure_started();
    pthread_mutex_lock(&lock);
    has_context = supply.is_in_call = true;
    return emulator_entry_error();
}

cudaError_t emulator_leave(cudaError_t error)
{
    memory_close_all();
    supply.is_in_call = false;
    pthread_mutex_unlock(&lock);
    return emulator_keep_error(error);
}

bool runtime_try_lock(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void runtime_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

const emulator_settings *emulator_read_settings(void)
{
    ensure_started();
    return &settings;
}

emulator_activity *emulator_activity_so_far(void)
{
    static emulator_activity activity;
    return &activity;
}

emulator_supply *emulator_supply_now(void)
{
    return &supply;
}

void *emulator_new_thing(size_t size)
{
    void *thing = !supply.grants || supply.grants() ? calloc(1, size) : NULL;
    supply.things += thing != NULL;
    return thing;
}

void emulator_free_thing(void *thing)
{
    supply.things -= thing != NULL;
    free(thing);
}

cudaError_t *device_sticky_error(int device)
{
    return &sticky_errors[device];
}

int emulator_current_device(void)
{
    return current_device;
}

void *emulator_current_context(void)
{
    return has_context ? &sticky_errors[current_device] : NULL;
}

fenv_t emulator_use_device_arithmetic(void)
{
    fenv_t host_mode;
    fegetenv(&host_mode);
    fesetenv(FE_DFL_ENV); // NOLINT(performance-no-int-to-ptr)
    return host_mode;
}

cudaError_t device_check(int device)
{
    cudaError_t error = ensure_started();
    if (error == cudaSuccess && (device < 0 || device >= settings.devices))
        error = cudaErrorInvalidDevice;
    return emulator_keep_error(error);
}

cudaError_t device_answer(int device, int *answer, int value)
{
    cudaError_t error = answer ? device_check(device) : emulator_keep_error(cudaErrorInvalidValue);
    if (error == cudaSuccess)
        *answer = value;
    return error;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    ensure_started();
    return device_answer(0, count, settings.devices);
}

cudaError_t cudaGetDevice(int *device)
{
    return device_answer(0, device, current_device);
}

cudaError_t cudaSetDevice(int device)
{
    cudaError_t error = device_check(device);
    if (error == cudaSuccess) {
        current_device = device;
        has_context = true;
    }
    return error;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    ensure_started();
    pthread_mutex_lock(&lock);
    last_error = sticky_errors[current_device];
    pthread_mutex_unlock(&lock);
    return error != cudaSuccess ? error : last_error;
}
