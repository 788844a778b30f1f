/* Finding, opening and waiting for GPUs, and saying what went wrong with one. */
#include "device.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_forked_child;

static void note_fork(void)
{
    is_forked_child = true;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

static tn_status refuse_forked_child(void)
{
    return tn_fail(TN_ERROR_DEVICE,
                   "CUDA cannot be used in a forked child of a process that has used it; fork "
                   "before the first use, start the child with exec, or give it the cpu backend");
}

static bool is_sticky(cudaError_t error)
{
    return error == cudaErrorIllegalAddress || error == cudaErrorLaunchTimeout ||
           error == cudaErrorAssert || error == cudaErrorContained ||
           error == cudaErrorMpsClientTerminated ||
           (error >= cudaErrorHardwareStackError && error <= cudaErrorLaunchFailure);
}

tn_status cuda_check(cudaError_t error, const char *action)
{
    if (error == cudaSuccess)
        return TN_OK;
    nvidia.cudaGetLastError(); /* or the host program's next check would find it */
    return tn_fail(error == cudaErrorMemoryAllocation ? TN_ERROR_MEMORY : TN_ERROR_DEVICE,
                   "cannot %s: %s (CUDA error %d)%s", action, nvidia.cudaGetErrorString(error),
                   (int)error,
                   is_sticky(error) ? "; the GPU stays unusable until this process ends" : "");
}

tn_status cuda_probe(int *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (is_forked_child)
        return refuse_forked_child();
    tn_status status = cuda_need(CUDA_DRIVER);
    if (status == TN_OK)
        status = cuda_need(CUDA_RUNTIME);
    if (status != TN_OK)
        return status;

    pthread_once(&once, watch_for_forks);
    cudaError_t error = nvidia.cudaGetDeviceCount(count);
    int driver = 0;
    if (error == cudaErrorInsufficientDriver && nvidia.cudaDriverGetVersion(&driver) == cudaSuccess)
        return tn_fail(TN_ERROR_DEVICE,
                       "the NVIDIA driver is for CUDA %d.%d, and this build needs %d.0 or later",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    return cuda_check(error == cudaSuccess && *count == 0 ? cudaErrorNoDevice : error,
                      "find a GPU");
}

/* Choosing a device binds its context, which cuBLAS needs and a new thread lacks. A thread that
 * had none is not sent back to device 0, since that would make one there. */
static tn_status make_current(cuda_device *device)
{
    int current = 0;
    device->callers_device = -1;
    cudaError_t error = nvidia.cudaGetDevice(&current);
    CUcontext context = NULL;
    bool bound = nvidia.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context;
    if (error == cudaSuccess && (!bound || current != device->index)) {
        if (bound)
            device->callers_device = current;
        error = nvidia.cudaSetDevice(device->index);
    }
    return cuda_check(error, "choose the GPU");
}

tn_status cuda_enter(cuda_device *device)
{
    if (is_forked_child)
        return refuse_forked_child();
    pthread_mutex_lock(&device->lock);
    tn_status status = make_current(device);
    if (status != TN_OK)
        pthread_mutex_unlock(&device->lock);
    return status;
}

void cuda_leave(cuda_device *device)
{
    if (device->callers_device >= 0)
        nvidia.cudaSetDevice(device->callers_device);
    pthread_mutex_unlock(&device->lock);
}

static tn_status wait_for_stream(cuda_device *device)
{
    return cuda_check(nvidia.cudaStreamSynchronize(device->stream), "finish the GPU's work");
}

tn_status cuda_wait_and_leave(cuda_device *device)
{
    int callers_device = device->callers_device;
    pthread_mutex_unlock(&device->lock);
    tn_status status = wait_for_stream(device);
    if (callers_device >= 0)
        nvidia.cudaSetDevice(callers_device);
    return status;
}

tn_status cuda_order(void *handle, tn_order order, void *stream)
{
    cuda_device *device = handle;
    tn_status status = cuda_enter(device);
    if (status != TN_OK)
        return status;
    if (order == TN_ORDER_BEFORE_HOST)
        return cuda_wait_and_leave(device);
    bool ours_first = order == TN_ORDER_BEFORE_STREAM;
    cudaEvent_t event;
    cudaError_t error = nvidia.cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (error == cudaSuccess) {
        error = nvidia.cudaEventRecord(event, ours_first ? device->stream : stream);
        if (error == cudaSuccess)
            error = nvidia.cudaStreamWaitEvent(ours_first ? stream : device->stream, event, 0);
        nvidia.cudaEventDestroy(event); /* the wait stands */
    }
    status = cuda_check(error, "order the GPU's work with another stream");
    cuda_leave(device);
    return status;
}

static tn_status describe(cuda_device *device, tn_device_info *info)
{
    struct cudaDeviceProp properties;
    tn_status status = cuda_check(nvidia.cudaGetDeviceProperties(&properties, device->index),
                                  "read the GPU's properties");
    if (status != TN_OK)
        return status;
    device->architecture = properties.major * 10 + properties.minor;
    device->multiprocessors = properties.multiProcessorCount;
    device->emulated = info->emulated = cuda_is_emulated();
    device->exact_buffers = info->unpooled = cuda_wants_exact_buffers();
    snprintf(info->description, sizeof info->description, "%.128s, sm_%d, %.1f GiB%s",
             properties.name, device->architecture, (double)properties.totalGlobalMem / (1 << 30),
             device->emulated ? " (emulated)" : "");
    if (device->architecture < 70)
        return tn_fail(TN_ERROR_DEVICE, "%s: sm_70 or later is needed", info->description);
    return TN_OK;
}

static tn_status equip(cuda_device *device)
{
    size_t counter_bytes = (CUDA_TICKET_COUNT + 1) * sizeof *device->tickets;
    cudaError_t error = nvidia.cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking);
    if (error == cudaSuccess)
        error = nvidia.cudaMalloc((void **)&device->tickets, counter_bytes);
    if (error == cudaSuccess)
        error = nvidia.cudaMemsetAsync(device->tickets, 0, counter_bytes, device->stream);
    if (error == cudaSuccess)
        error = nvidia.cudaHostAlloc((void **)&device->fault, sizeof *device->fault,
                                     cudaHostAllocMapped | cudaHostAllocPortable);
    if (error == cudaSuccess) {
        *device->fault = (cuda_fault){0};
        device->claim = device->tickets + CUDA_TICKET_COUNT;
        error = nvidia.cudaHostGetDevicePointer((void **)&device->device_fault, device->fault, 0);
    }
    return cuda_check(error, "open the GPU");
}

tn_status cuda_open(int index, void **handle, tn_device_info *info)
{
    int count = 0;
    tn_status status = cuda_probe(&count);
    if (status != TN_OK)
        return status;
    cuda_device *device = calloc(1, sizeof *device);
    if (!device)
        return tn_fail(TN_ERROR_MEMORY, "no host memory to open a GPU");
    device->index = index;
    pthread_mutex_init(&device->lock, NULL);

    status = describe(device, info);
    if (status == TN_OK)
        status = cuda_enter(device);
    if (status == TN_OK) {
        status = equip(device);
        cuda_leave(device);
    }
    if (status != TN_OK) {
        cuda_close(device);
        return status;
    }
    *handle = device;
    return TN_OK;
}

void cuda_close(void *handle)
{
    cuda_device *device = handle;
    if (device->stream && cuda_enter(device) == TN_OK) {
        nvidia.cudaStreamSynchronize(device->stream);
        if (device->blas)
            nvidia.cublasDestroy(device->blas);
        for (int i = 0; i < CUDA_STAGING_PARTS; i++)
            if (device->staging.drained[i])
                nvidia.cudaEventDestroy(device->staging.drained[i]);
        if (device->staging.bytes)
            nvidia.cudaFreeHost(device->staging.bytes);
        if (device->fault)
            nvidia.cudaFreeHost(device->fault);
        nvidia.cudaFree(device->blas_workspace);
        nvidia.cudaFree(device->scratch);
        nvidia.cudaFree(device->tickets);
        nvidia.cudaStreamDestroy(device->stream);
        cuda_leave(device);
    }
    pthread_mutex_destroy(&device->lock);
    free(device);
}

/* Another thread's kernel may be halfway through the record, so this waits again, with the lock. */
static tn_status take_fault(cuda_device *device)
{
    tn_status status = wait_for_stream(device);
    if (status != TN_OK)
        return status;
    cuda_fault fault = *device->fault;
    *device->fault = (cuda_fault){0};
    status =
        cuda_check(nvidia.cudaMemsetAsync(device->claim, 0, sizeof *device->claim, device->stream),
                   "clear the record of a bad index");
    return status != TN_OK ? status : tn_fail_index(fault.index, fault.limit);
}

tn_status cuda_sync(void *handle)
{
    cuda_device *device = handle;
    tn_status status = cuda_enter(device);
    if (status == TN_OK)
        status = cuda_wait_and_leave(device);
    if (status == TN_OK)
        status = cuda_enter(device);
    if (status != TN_OK)
        return status;
    if (((volatile cuda_fault *)device->fault)->happened)
        status = take_fault(device);
    cuda_leave(device);
    return status;
}
