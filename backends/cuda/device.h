/* One open GPU: its stream, and the memory that the backend keeps for itself. */
#ifndef TENON_CUDA_DEVICE_H
#define TENON_CUDA_DEVICE_H

#include "compile.h"
#include "libraries.h"
#include "source.h"

#include <pthread.h>

/* Counters for blocks that split a reduction, so no more than this many outputs' blocks may. */
#define CUDA_TICKET_COUNT 4096

#define CUDA_STAGING_PARTS 4

/* A ring of pinned memory through which host data goes up without a wait for the stream. */
typedef struct cuda_staging {
    char *bytes;
    cudaEvent_t drained[CUDA_STAGING_PARTS];
    int part;
    size_t used; /* of that part */
} cuda_staging;

typedef struct cuda_device {
    int index;
    int architecture;
    int multiprocessors;
    bool emulated;
    bool exact_buffers;
    cudaStream_t stream;
    cuda_fault *fault;        /* as the host sees it */
    cuda_fault *device_fault; /* as kernels do */
    unsigned *tickets;
    unsigned *claim;

    /* Guards the rest, and every kernel's variants. */
    pthread_mutex_t lock;
    int callers_device; /* to make current again on leaving, or -1 */
    cuda_target target; /* zeros until the first kernel */
    cublasHandle_t blas;
    void *blas_workspace;
    void *scratch;
    size_t scratch_size;
    cuda_staging staging;
    struct cuda_module *named_modules;
    struct cuda_foreign *foreign; /* plugins' kernels */
} cuda_device;

/* TN_OK, or a failure that says what was being done: "cannot <action>". */
tn_status cuda_check(cudaError_t error, const char *action);

/* Takes the lock and makes the device current. On success, cuda_leave undoes both. */
tn_status cuda_enter(cuda_device *device);
void cuda_leave(cuda_device *device);

/* ---- For a thread that has entered ---- */

/* Waits for the stream. Other threads may enter meanwhile. */
tn_status cuda_wait_and_leave(cuda_device *device);

tn_status cuda_allocate(cuda_device *device, size_t bytes, void **memory);

/* Memory for one launch's own use, aligned to 256 bytes. The next call takes it away. */
tn_status cuda_scratch(cuda_device *device, size_t bytes, char **memory);

/* ---- The backend's slots ---- */

tn_status cuda_probe(int *count);
tn_status cuda_open(int index, void **handle, tn_device_info *info);
void cuda_close(void *handle);
tn_status cuda_sync(void *handle);
tn_status cuda_order(void *handle, tn_order order, void *stream);
tn_status cuda_alloc(void *handle, size_t bytes, tn_memory_kind kind, void **buffer, void **host);
void cuda_free(void *handle, void *buffer, size_t bytes, tn_memory_kind kind);
tn_status cuda_copy(void *handle, tn_place to, tn_place from, size_t bytes);
tn_status cuda_launch_foreign(void *handle, const struct tn_cuda_kernel *kernel,
                              const void *parameters);
tn_status cuda_lend_stream(void *handle, tn_status (*work)(void *, void *), void *context);
void cuda_unload_foreign(cuda_device *device); /* before cuda_close */

static inline int64_t cuda_divide_up(int64_t amount, int64_t unit)
{
    return (amount + unit - 1) / unit;
}

static inline size_t cuda_align(size_t bytes)
{
    return (bytes + 255) / 256 * 256;
}

#endif
