/* Holds a launch to the device's limits, and queues it with a copy of its arguments. */
#include "library.h"

#include "common/report.h"
#include "threads/grid.h"

#include <stdalign.h>
#include <string.h>

/* The arguments' values follow the pointers to them. */
typedef struct queued_launch {
    grid_launch launch;
    void *arguments[];
} queued_launch;

static size_t aligned(size_t size)
{
    return (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
}

static bool fits(dim3 size, const int limits[3])
{
    return size.x - 1 < (unsigned)limits[0] && size.y - 1 < (unsigned)limits[1] &&
           size.z - 1 < (unsigned)limits[2];
}

static cudaError_t refuse_size(const char *what, const char *kernel, dim3 size, const int limits[3])
{
    return reported(cudaErrorInvalidConfiguration,
                    "bad %s size for kernel %s: (%u, %u, %u) must be from 1 to (%d, %d, %d)", what,
                    kernel, size.x, size.y, size.z, limits[0], limits[1], limits[2]);
}

static cudaError_t check_limits(const library_kernel *kernel, const grid_launch *launch)
{
    if (!fits(launch->grid, device_properties.maxGridSize))
        return refuse_size("grid", kernel->name, launch->grid, device_properties.maxGridSize);
    if (!fits(launch->block, device_properties.maxThreadsDim))
        return refuse_size("block", kernel->name, launch->block, device_properties.maxThreadsDim);
    unsigned threads = launch->block.x * launch->block.y * launch->block.z;
    if (threads > MOST_THREADS)
        return reported(cudaErrorInvalidConfiguration,
                        "bad block size for kernel %s: %u threads pass the limit of %d",
                        kernel->name, threads, MOST_THREADS);
    if (threads > kernel->limits.threads)
        return reported(cudaErrorInvalidValue,
                        "bad block size for kernel %s: %u threads pass its __launch_bounds__ of %u",
                        kernel->name, threads, kernel->limits.threads);
    unsigned limit = kernel->dynamic_shared_limit[launch->device];
    if (launch->dynamic_shared > limit)
        return reported(cudaErrorInvalidValue,
                        "too much shared memory for kernel %s: %zu dynamic bytes pass its limit of "
                        "%u, which cudaFuncSetAttribute can raise",
                        kernel->name, launch->dynamic_shared, limit);
    return cudaSuccess;
}

static cudaError_t run_launch(void *payload, int device)
{
    (void)device;
    return grid_run(&((const queued_launch *)payload)->launch);
}

static cudaError_t enqueue(const grid_launch *launch, void **arguments, cudaStream_t stream)
{
    const unsigned *sizes = launch->entry->parameter_sizes;
    size_t count = 0, value_bytes = 0;
    for (; sizes[count]; count++) {
        if (!arguments || !arguments[count])
            return reported(cudaErrorInvalidValue, "missing argument %zu of kernel %s", count,
                            launch->kernel);
        value_bytes += aligned(sizes[count]);
    }
    size_t offset = aligned(sizeof(queued_launch) + count * sizeof(void *));
    void *payload = NULL;
    cudaError_t error = emulator_enqueue(stream, run_launch, offset + value_bytes, &payload);
    if (error != cudaSuccess)
        return error;
    queued_launch *queued = payload;
    queued->launch = *launch;
    queued->launch.arguments = queued->arguments;
    for (size_t i = 0; i < count; offset += aligned(sizes[i++]))
        queued->arguments[i] = memcpy((char *)payload + offset, arguments[i], sizes[i]);
    return cudaSuccess;
}

static cudaError_t submit(const void *handle, grid_launch launch, void **arguments,
                          cudaStream_t stream)
{
    const library_kernel *kernel = library_find_kernel(handle);
    if (!kernel)
        return cudaErrorInvalidDeviceFunction;
    launch.kernel = kernel->name;
    launch.device = emulator_current_device();
    cudaError_t error = check_limits(kernel, &launch);
    if (error == cudaSuccess)
        error = emulator_check_stream(stream, kernel->name);
    if (error != cudaSuccess)
        return error;
    launch.module = library_module(kernel->library, launch.device);
    launch.entry = launch.module ? module_entry(launch.module, kernel->name) : NULL;
    if (!launch.entry)
        return reported(cudaErrorInvalidKernelImage, "cannot load kernel %s", kernel->name);
    emulator_activity_so_far()->launches++;
    return enqueue(&launch, arguments, stream);
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t dynamic_shared, cudaStream_t stream)
{
    grid_launch launch = {.grid = grid, .block = block, .dynamic_shared = dynamic_shared};
    return EMULATOR_CALL(submit(kernel, launch, arguments, stream));
}
