/* Device and mapped memory, and copies. A buffer's handle is its address on the device. */
#include "device.h"

#include <string.h>

#define STAGING_PART_SIZE ((size_t)1 << 20)
#define LEAST_SCRATCH ((size_t)1 << 20)

static void drop_scratch(cuda_device *device)
{
    nvidia.cudaStreamSynchronize(device->stream);
    nvidia.cudaFree(device->scratch);
    device->scratch = NULL;
    device->scratch_size = 0;
}

tn_status cuda_allocate(cuda_device *device, size_t bytes, void **memory)
{
    cudaError_t error = nvidia.cudaMalloc(memory, bytes);
    if (error == cudaErrorMemoryAllocation && device->scratch) {
        nvidia.cudaGetLastError();
        drop_scratch(device);
        error = nvidia.cudaMalloc(memory, bytes);
    }
    if (error != cudaSuccess)
        *memory = NULL;
    tn_status status = cuda_check(error, "allocate GPU memory");
    size_t available = 0, total = 0;
    if (status == TN_ERROR_MEMORY && nvidia.cudaMemGetInfo(&available, &total) == cudaSuccess)
        return tn_fail(status, "out of GPU memory: %zu bytes are needed, and %zu of %zu are free",
                       bytes, available, total);
    return status;
}

tn_status cuda_scratch(cuda_device *device, size_t bytes, char **memory)
{
    if (bytes > device->scratch_size) {
        if (device->scratch)
            drop_scratch(device);
        /* Growing waits for the stream, so leave room; but the emulator should see overruns. */
        size_t size = device->exact_buffers ? bytes : bytes + bytes / 8 + LEAST_SCRATCH;
        tn_status status = cuda_allocate(device, size, &device->scratch);
        if (status != TN_OK)
            return status;
        device->scratch_size = size;
    }
    *memory = device->scratch;
    return TN_OK;
}

static tn_status allocate_mapped(size_t bytes, void **buffer, void **host)
{
    cudaError_t error =
        nvidia.cudaHostAlloc(host, bytes, cudaHostAllocMapped | cudaHostAllocPortable);
    if (error == cudaSuccess) {
        error = nvidia.cudaHostGetDevicePointer(buffer, *host, 0);
        /* Unified addressing promises this, and cuda_free has only the handle. */
        if (error == cudaSuccess && *buffer != *host)
            error = cudaErrorNotSupported;
        if (error != cudaSuccess)
            nvidia.cudaFreeHost(*host);
    }
    return cuda_check(error, "allocate mapped memory");
}

tn_status cuda_alloc(void *handle, size_t bytes, tn_memory_kind kind, void **buffer, void **host)
{
    cuda_device *device = handle;
    tn_status status = cuda_enter(device);
    if (status != TN_OK)
        return status;
    status = kind == TN_MEMORY_MAPPED ? allocate_mapped(bytes, buffer, host)
                                      : cuda_allocate(device, bytes, buffer);
    cuda_leave(device);
    return status;
}

/* It fails only where the process is ending, has forked or has lost the GPU. */
void cuda_free(void *handle, void *buffer, size_t bytes, tn_memory_kind kind)
{
    (void)bytes;
    cuda_device *device = handle;
    if (cuda_enter(device) != TN_OK)
        return;
    nvidia.cudaStreamSynchronize(device->stream);
    if (kind == TN_MEMORY_MAPPED)
        nvidia.cudaFreeHost(buffer);
    else
        nvidia.cudaFree(buffer);
    cuda_leave(device);
}

static cudaError_t make_staging(cuda_staging *staging)
{
    cudaError_t error = cudaSuccess;
    for (int i = 0; i < CUDA_STAGING_PARTS && error == cudaSuccess; i++)
        if (!staging->drained[i])
            error = nvidia.cudaEventCreateWithFlags(&staging->drained[i], cudaEventDisableTiming);
    if (error != cudaSuccess)
        return error;
    return nvidia.cudaHostAlloc((void **)&staging->bytes, CUDA_STAGING_PARTS * STAGING_PART_SIZE,
                                cudaHostAllocDefault);
}

/* Waits only if the GPU has yet to take what was put in the next part a whole turn ago. */
static cudaError_t turn_staging(cuda_staging *staging, cudaStream_t stream)
{
    int next = (staging->part + 1) % CUDA_STAGING_PARTS;
    cudaError_t error = nvidia.cudaEventRecord(staging->drained[staging->part], stream);
    if (error == cudaSuccess)
        error = nvidia.cudaEventSynchronize(staging->drained[next]);
    if (error == cudaSuccess) {
        staging->part = next;
        staging->used = 0;
    }
    return error;
}

static cudaError_t upload(cuda_device *device, char *to, const char *from, size_t bytes)
{
    cuda_staging *staging = &device->staging;
    cudaError_t error = staging->bytes ? cudaSuccess : make_staging(staging);
    for (size_t done = 0; done < bytes && error == cudaSuccess; done += STAGING_PART_SIZE) {
        size_t size = bytes - done < STAGING_PART_SIZE ? bytes - done : STAGING_PART_SIZE;
        if (staging->used + size > STAGING_PART_SIZE)
            error = turn_staging(staging, device->stream);
        if (error != cudaSuccess)
            break;
        char *stop = staging->bytes + staging->part * STAGING_PART_SIZE + staging->used;
        staging->used += cuda_align(size);
        memcpy(stop, from + done, size);
        error = nvidia.cudaMemcpyAsync(to + done, stop, size, cudaMemcpyDefault, device->stream);
    }
    return error;
}

static char *address_of(tn_place place)
{
    return place.buffer ? (char *)place.buffer + place.offset : place.host;
}

tn_status cuda_copy(void *handle, tn_place to, tn_place from, size_t bytes)
{
    cuda_device *device = handle;
    tn_status status = cuda_enter(device);
    if (status != TN_OK)
        return status;
    cudaError_t error = from.buffer
                            ? nvidia.cudaMemcpyAsync(address_of(to), address_of(from), bytes,
                                                     cudaMemcpyDefault, device->stream)
                            : upload(device, address_of(to), from.host, bytes);
    status = cuda_check(error, "copy to or from the GPU");
    if (status == TN_OK && !to.buffer)
        return cuda_wait_and_leave(device);
    cuda_leave(device);
    return status;
}
