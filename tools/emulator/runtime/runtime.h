/* What the stand-in for cudart offers to its own parts and to the other stand-ins. */
#ifndef EMULATOR_RUNTIME_H
#define EMULATOR_RUNTIME_H

#include "activity.h"

#include "common/settings.h"

#include <cuda_runtime_api.h>
#include <fenv.h>

/* One lock guards all state. Every call takes it with emulator_enter, which returns the current
 * device's sticky error, and then, whatever that was, drops it with emulator_leave. */
cudaError_t emulator_enter(void);
/* Hides device memory from the host again, and keeps `error` for cudaGetLastError. */
cudaError_t emulator_leave(cudaError_t error);

/* The body of a call: `work` is evaluated under the lock, unless the device has failed. */
#define EMULATOR_CALL(work) \
    emulator_leave(emulator_enter() == cudaSuccess ? (cudaError_t)(work) : emulator_entry_error())
cudaError_t emulator_entry_error(void);

/* Keeps an error for cudaGetLastError, and returns it. */
cudaError_t emulator_keep_error(cudaError_t error);

const emulator_settings *emulator_read_settings(void);
int emulator_current_device(void);
/* NULL until this thread has used a device. */
void *emulator_current_context(void);

/* Under the lock: the zeroed record of one of emulator_supply's things, or NULL; and its end. */
void *emulator_new_thing(size_t size);
void emulator_free_thing(void *thing);

/* Does one piece of work. An error is sticky. */
typedef cudaError_t emulator_work(void *payload, int device);

/* Queues work until something waits for it, and gives its payload of `size` bytes to fill in. */
cudaError_t emulator_enqueue(cudaStream_t stream, emulator_work *run, size_t size, void **payload);
/* Fails unless the stream exists and belongs to the current device. */
cudaError_t emulator_check_stream(cudaStream_t stream, const char *caller);

/* Opens the bytes until emulator_leave if `device` may use them. If not, reports why `who` cannot.
 */
bool emulator_reach(const void *address, size_t size, int device, const char *who);

/* Rounds to nearest and keeps subnormals, whatever the host does. Returns the mode to put back. */
fenv_t emulator_use_device_arithmetic(void);

/* The rest is for the runtime alone. */

extern const struct cudaDeviceProp device_properties;
cudaError_t *device_sticky_error(int device);
/* These two need no lock. The second stores `value` if the device exists. */
cudaError_t device_check(int device);
cudaError_t device_answer(int device, int *answer, int value);
/* For the signal handler. */
bool runtime_try_lock(void);
void runtime_unlock(void);

cudaError_t stream_finish(cudaStream_t stream);
cudaError_t device_finish(int device);
void all_devices_finish(void);

#endif
