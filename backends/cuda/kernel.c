/* Compiles, loads and launches the variants of a kernel. */
#include "kernel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct cuda_module {
    cuda_module *next;
    cuda_variant variant;
    cudaLibrary_t library;
    cuda_image image; /* the driver loads lazily, and may come back to it */
    cudaKernel_t entries[CUDA_MAX_ENTRIES];
};

static tn_status load_image(cuda_module *module)
{
    cudaError_t error = nvidia.cudaLibraryLoadData(&module->library, module->image.bytes, NULL,
                                                   NULL, 0, NULL, NULL, 0);
    if (error == cudaSuccess) {
        const char *const *names = cuda_entries_of(module->variant.skeleton);
        for (int i = 0; names[i] && error == cudaSuccess; i++)
            error = nvidia.cudaLibraryGetKernel(&module->entries[i], module->library, names[i]);
        if (error != cudaSuccess)
            nvidia.cudaLibraryUnload(module->library);
    }
    if (error != cudaSuccess)
        free(module->image.bytes);
    return cuda_check(error, "load a kernel");
}

static tn_status build(cuda_device *device, const char *source, cuda_module *module)
{
    tn_status status = TN_OK;
    if (device->target.architecture == 0)
        status = cuda_choose_target(device->architecture, device->emulated, &device->target);
    if (status == TN_OK)
        status = cuda_image_of(&device->target, source, false, &module->image);
    if (status != TN_OK || (status = load_image(module)) != TN_ERROR_DEVICE)
        return status;
    /* The driver may have refused what the cache held. */
    status = cuda_image_of(&device->target, source, true, &module->image);
    return status != TN_OK ? status : load_image(module);
}

static tn_status add_module(cuda_device *device, cuda_kernel *kernel, const cuda_variant *variant)
{
    cuda_module *module = malloc(sizeof *module);
    char *source = cuda_source_of(&kernel->spec, variant);
    if (!module || !source) {
        free(module);
        free(source);
        tn_fail(TN_ERROR_MEMORY, "no host memory for the source of a CUDA kernel");
        return TN_ERROR_MEMORY;
    }
    *module = (cuda_module){.next = kernel->modules, .variant = *variant};
    tn_status status = build(device, source, module);
    free(source);
    if (status == TN_OK)
        kernel->modules = module;
    else
        free(module);
    return status;
}

tn_status cuda_run(cuda_device *device, cuda_kernel *kernel, const cuda_variant *variant, int entry,
                   cuda_grid grid, cuda_parameters *parameters)
{
    if (grid.blocks > INT32_MAX)
        return tn_fail(TN_ERROR_SHAPE, "a kernel of %" PRId64 " blocks is more than a GPU can run",
                       grid.blocks);
    cuda_module *module = kernel->modules;
    while (module && memcmp(&module->variant, variant, sizeof *variant) != 0)
        module = module->next;
    if (!module) {
        tn_status status = add_module(device, kernel, variant);
        if (status != TN_OK)
            return status;
        module = kernel->modules;
    }
    void *arguments[] = {parameters};
    dim3 blocks = {(unsigned)grid.blocks, (unsigned)grid.splits, 1};
    dim3 threads = {(unsigned)grid.threads, 1, 1};
    return cuda_check(nvidia.cudaLaunchKernel(module->entries[entry], blocks, threads, arguments, 0,
                                              device->stream),
                      "launch a kernel");
}

void cuda_unload(cuda_device *device, cuda_kernel *kernel)
{
    if (kernel->modules)
        nvidia.cudaStreamSynchronize(device->stream);
    while (kernel->modules) {
        cuda_module *module = kernel->modules;
        kernel->modules = module->next;
        nvidia.cudaLibraryUnload(module->library);
        free(module->image.bytes);
        free(module);
    }
}
