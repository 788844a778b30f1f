/* Plugins' kernels, which come as source text, and their use of the stream. */
#include "kernel.h"

#include <tenon/cuda.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One kernel of one text. The first of a text's kernels owns the library. */
struct cuda_foreign {
    struct cuda_foreign *next;
    const char *source;
    char *name, *definitions;
    cudaLibrary_t library;
    cuda_image image; /* no bytes unless it owns the library */
    cudaKernel_t entry;
};
typedef struct cuda_foreign foreign;

/* With no name, any kernel of the text. */
static foreign *find(const cuda_device *device, const tn_cuda_kernel *kernel, const char *name)
{
    for (foreign *f = device->foreign; f; f = f->next)
        if (f->source == kernel->source && strcmp(f->definitions, kernel->definitions) == 0 &&
            (!name || strcmp(f->name, name) == 0))
            return f;
    return NULL;
}

static tn_status load(cuda_device *device, const char *text, bool afresh, foreign *f)
{
    cuda_image image;
    tn_status status = cuda_image_of(&device->target, text, afresh, &image);
    if (status != TN_OK)
        return status;
    cudaError_t error =
        nvidia.cudaLibraryLoadData(&f->library, image.bytes, NULL, NULL, 0, NULL, NULL, 0);
    if (error == cudaSuccess) {
        f->image = image;
        return TN_OK;
    }
    free(image.bytes);
    status = cuda_check(error, "load a kernel");
    bool cache_may_be_at_fault = !afresh && status == TN_ERROR_DEVICE;
    return cache_may_be_at_fault ? load(device, text, true, f) : status;
}

static tn_status build(cuda_device *device, foreign *f)
{
    char *text = cuda_foreign_source(f->definitions, f->source);
    if (!text)
        return tn_fail(TN_ERROR_MEMORY, "no host memory for the source of a CUDA kernel");
    tn_status status = TN_OK;
    if (device->target.architecture == 0)
        status = cuda_choose_target(device->architecture, device->emulated, &device->target);
    if (status == TN_OK)
        status = load(device, text, false, f);
    free(text);
    return status;
}

static void discard(foreign *f)
{
    if (f->image.bytes)
        nvidia.cudaLibraryUnload(f->library);
    free(f->image.bytes);
    free(f->name);
    free(f->definitions);
    free(f);
}

static tn_status add(cuda_device *device, const tn_cuda_kernel *kernel)
{
    const foreign *sibling = find(device, kernel, NULL);
    foreign *f = malloc(sizeof *f);
    if (!f)
        return tn_fail(TN_ERROR_MEMORY, "no host memory for a CUDA kernel");
    *f = (foreign){device->foreign, kernel->source, strdup(kernel->name),
                   strdup(kernel->definitions), .library = sibling ? sibling->library : NULL};
    tn_status status = TN_OK;
    if (!f->name || !f->definitions)
        status = tn_fail(TN_ERROR_MEMORY, "no host memory for a CUDA kernel");
    else if (!sibling)
        status = build(device, f);
    if (status == TN_OK)
        status = cuda_check(nvidia.cudaLibraryGetKernel(&f->entry, f->library, f->name),
                            "find an extern \"C\" __global__ function of that name");
    if (status == TN_OK)
        device->foreign = f;
    else
        discard(f);
    return status;
}

static tn_status measure(const tn_cuda_kernel *kernel, dim3 *blocks, dim3 *threads)
{
    unsigned grid[3], block[3];
    for (int i = 0; i < 3; i++) {
        if (kernel->grid[i] < 0 || kernel->grid[i] > (i ? 65535 : INT32_MAX))
            return tn_fail(TN_ERROR_SHAPE,
                           "grid[%d] is %" PRId64 ", and a GPU runs up to %d blocks", i,
                           kernel->grid[i], i ? 65535 : INT32_MAX);
        grid[i] = kernel->grid[i] ? (unsigned)kernel->grid[i] : 1;
        block[i] = kernel->block[i] ? (unsigned)kernel->block[i] : 1;
    }
    *blocks = (dim3){grid[0], grid[1], grid[2]};
    *threads = (dim3){block[0], block[1], block[2]};
    return TN_OK;
}

tn_status cuda_launch_foreign(void *handle, const tn_cuda_kernel *given, const void *parameters)
{
    cuda_device *device = handle;
    tn_cuda_kernel kernel = *given;
    kernel.definitions = kernel.definitions ? kernel.definitions : "";
    dim3 blocks = {0}, threads = {0};
    tn_status status = measure(&kernel, &blocks, &threads);
    if (status != TN_OK || kernel.grid[0] == 0 || (status = cuda_enter(device)) != TN_OK)
        return status;
    const foreign *f = find(device, &kernel, kernel.name);
    if (!f && (status = add(device, &kernel)) == TN_OK)
        f = device->foreign;
    void *arguments[] = {(void *)parameters};
    if (f)
        status = cuda_check(nvidia.cudaLaunchKernel(f->entry, blocks, threads, arguments,
                                                    (size_t)kernel.shared_bytes, device->stream),
                            "launch the kernel");
    cuda_leave(device);
    return status;
}

/* The lock is let go, since the work may call ops. */
tn_status cuda_lend_stream(void *handle, tn_status (*work)(void *, void *), void *context)
{
    cuda_device *device = handle;
    tn_status status = cuda_enter(device);
    if (status != TN_OK)
        return status;
    int callers_device = device->callers_device;
    pthread_mutex_unlock(&device->lock);
    status = work(context, device->stream);
    if (callers_device >= 0)
        nvidia.cudaSetDevice(callers_device);
    return status;
}

void cuda_unload_foreign(cuda_device *device)
{
    if (!device->foreign || cuda_enter(device) != TN_OK)
        return;
    nvidia.cudaStreamSynchronize(device->stream);
    for (foreign *next; device->foreign; device->foreign = next) {
        next = device->foreign->next;
        discard(device->foreign);
    }
    cuda_leave(device);
}
