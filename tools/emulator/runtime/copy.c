/* Copies and fills. Each happens as late as CUDA's rules allow. */
#include "memory.h"
#include "runtime.h"

#include <string.h>

typedef struct transfer {
    void *to;
    const void *from; /* NULL for a fill */
    size_t size;
    int value;
    bool to_pageable;
    bool from_pageable;
    char staged[]; /* a pageable source, as it was at the call */
} transfer;

static cudaError_t run_transfer(void *payload, int device)
{
    const transfer *work = payload;
    (void)device;
    if (!work->to_pageable && !emulator_reach(work->to, work->size, ANY_DEVICE, "a queued copy"))
        return cudaErrorIllegalAddress;
    if (!work->from)
        memset(work->to, work->value, work->size);
    else if (work->from_pageable)
        memcpy(work->to, work->staged, work->size);
    else if (emulator_reach(work->from, work->size, ANY_DEVICE, "a queued copy"))
        memmove(work->to, work->from, work->size);
    else
        return cudaErrorIllegalAddress;
    return cudaSuccess;
}

static bool check_end(const void *address, size_t size, bool must_be_device, const char *caller)
{
    const allocation *found = memory_find(address);
    if (found ? memory_allows(found, address, size, ANY_DEVICE) : address && !must_be_device)
        return true;
    return emulator_reach(address, size, ANY_DEVICE, caller);
}

static cudaError_t submit(transfer work, cudaStream_t stream)
{
    void *payload = NULL;
    size_t staged = work.from_pageable ? work.size : 0;
    cudaError_t error = emulator_enqueue(stream, run_transfer, sizeof work + staged, &payload);
    if (error != cudaSuccess)
        return error;
    emulator_activity_so_far()->copies++;
    transfer *queued = payload;
    *queued = work;
    if (staged && work.from)
        memcpy(queued->staged, work.from, staged);
    return cudaSuccess;
}

static cudaError_t copy_later(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    if ((unsigned)kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (size == 0)
        return cudaSuccess;
    bool within = kind == cudaMemcpyDeviceToDevice;
    if (!check_end(to, size, within || kind == cudaMemcpyHostToDevice, "a copy's destination") ||
        !check_end(from, size, within || kind == cudaMemcpyDeviceToHost, "a copy's source"))
        return cudaErrorInvalidValue;
    transfer work = {to, from, size, 0, !memory_find(to), !memory_find(from)};
    if (work.to_pageable && work.from_pageable) {
        cudaError_t error = stream_finish(stream);
        if (error == cudaSuccess)
            memmove(to, from, size);
        return error;
    }
    return submit(work, stream);
}

static bool on_device(const void *address)
{
    const allocation *found = memory_find(address);
    return found && found->device != PINNED_HOST;
}

/* Even cudaMemcpy need not wait for a copy to the device, unless it is from pinned memory. */
static cudaError_t copy_now(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    bool pageable = !memory_find(from);
    cudaError_t error = pageable ? stream_finish(NULL) : cudaSuccess;
    if (error == cudaSuccess)
        error = copy_later(to, from, size, kind, NULL);
    if (error != cudaSuccess || (on_device(to) && (pageable || on_device(from))))
        return error;
    return stream_finish(NULL);
}

static cudaError_t fill_later(void *to, int value, size_t size, cudaStream_t stream)
{
    if (size == 0)
        return cudaSuccess;
    if (!check_end(to, size, true, "cudaMemset"))
        return cudaErrorInvalidValue;
    return submit((transfer){.to = to, .size = size, .value = value}, stream);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    return EMULATOR_CALL(copy_now(to, from, size, kind));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return EMULATOR_CALL(copy_later(to, from, size, kind, stream));
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t size, cudaStream_t stream)
{
    if (device_check(to_device) != cudaSuccess || device_check(from_device) != cudaSuccess)
        return cudaPeekAtLastError();
    return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream)
{
    return EMULATOR_CALL(fill_later(to, value, size, stream));
}

cudaError_t cudaMemset(void *to, int value, size_t size)
{
    return cudaMemsetAsync(to, value, size, NULL);
}
