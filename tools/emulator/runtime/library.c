/* Loads images, and hands out their kernels. */
#include "library.h"

#include "common/compile.h"
#include "common/report.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

struct CUlib_st {
    struct CUlib_st *next;
    kernel_image image;
    kernel_module modules[EMULATOR_MAX_DEVICES];
};

static cudaLibrary_t libraries;
static library_kernel *kernels;

static cudaLibrary_t *library_link(cudaLibrary_t library)
{
    cudaLibrary_t *link = &libraries;
    while (*link && *link != library)
        link = &(*link)->next;
    return link;
}

library_kernel *library_find_kernel(const void *handle)
{
    for (library_kernel *kernel = kernels; kernel; kernel = kernel->next)
        if (kernel == handle)
            return kernel;
    refuse_foreign_kernel(handle);
    return NULL;
}

const kernel_module *library_module(cudaLibrary_t library, int device)
{
    kernel_module *module = &library->modules[device];
    const image_part *object = image_find(&library->image, PART_OBJECT, NULL);
    return module->handle || (object && module_load(module, object)) ? module : NULL;
}

static cudaError_t read_image(const char *code, kernel_image *image)
{
    if (!image_is_ours(code))
        return reported(cudaErrorInvalidKernelImage,
                        "%s is not emulated: only what nvrtcGetCUBIN gave under the emulator runs",
                        strncmp(code, ELFMAG, SELFMAG) == 0 ? "a CUBIN from nvcc or the real NVRTC"
                                                            : "PTX, a fatbinary or another image");
    if (!image_decode(code, image))
        return reported(cudaErrorInvalidKernelImage, "a kernel image is damaged");
    const image_part *architecture = image_find(image, PART_ARCHITECTURE, NULL);
    if (image->incomplete || !architecture)
        return cudaErrorMemoryAllocation;
    if (strncmp(architecture->name, "sm_90", strlen("sm_90")) != 0)
        return reported(cudaErrorNoKernelImageForDevice,
                        "wrong architecture: the kernel is for %s, and the device is sm_90",
                        architecture->name);
    /* An image from a cache may have been built with other settings. */
    bool checks = emulator_read_settings()->checks;
    if (!image_find(image, PART_OBJECT, compile_flavour_for(checks).text) &&
        !compile_image(image, checks))
        return cudaErrorInvalidKernelImage;
    return cudaSuccess;
}

static void destroy(cudaLibrary_t library)
{
    for (int device = 0; device < EMULATOR_MAX_DEVICES; device++)
        module_unload(&library->modules[device]);
    image_clear(&library->image);
    emulator_free_thing(library);
}

static cudaError_t load(cudaLibrary_t *loaded, const void *code)
{
    cudaLibrary_t library = emulator_new_thing(sizeof *library);
    if (!library)
        return cudaErrorMemoryAllocation;
    cudaError_t error = read_image(code, &library->image);
    if (error == cudaSuccess && !library_module(library, emulator_current_device()))
        error = cudaErrorInvalidKernelImage;
    if (error != cudaSuccess) {
        destroy(library);
        return error;
    }
    library->next = libraries;
    *loaded = libraries = library;
    return cudaSuccess;
}

/* The options tune a compiler that a CUBIN does not need. */
cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                enum cudaJitOption *jit_options, void **jit_values,
                                unsigned jit_count, enum cudaLibraryOption *options, void **values,
                                unsigned count)
{
    (void)jit_options, (void)jit_values, (void)jit_count, (void)options, (void)values, (void)count;
    return EMULATOR_CALL(library && code ? load(library, code) : cudaErrorInvalidValue);
}

static cudaError_t unload(cudaLibrary_t library)
{
    if (!*library_link(library))
        return cudaErrorInvalidResourceHandle;
    all_devices_finish();
    for (library_kernel **link = &kernels; *link;) {
        library_kernel *kernel = *link;
        if (kernel->library == library) {
            *link = kernel->next;
            free(kernel);
        } else {
            link = &kernel->next;
        }
    }
    *library_link(library) = library->next;
    destroy(library);
    return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library)
{
    return EMULATOR_CALL(unload(library));
}

static cudaError_t get_kernel(cudaKernel_t *found, cudaLibrary_t library, const char *name)
{
    if (!*library_link(library))
        return cudaErrorInvalidResourceHandle;
    const image_part *limits = image_find(&library->image, PART_LIMITS, name);
    if (!limits)
        return cudaErrorSymbolNotFound;
    if (!image_find(&library->image, PART_KERNEL, name))
        return reported(cudaErrorNotSupported,
                        "kernel %s must be extern \"C\", or be named by nvrtcAddNameExpression",
                        name);
    library_kernel *kernel = kernels;
    while (kernel && kernel->name != limits->name)
        kernel = kernel->next;
    if (!kernel) {
        kernel = malloc(sizeof *kernel);
        if (!kernel)
            return cudaErrorMemoryAllocation;
        *kernel = (library_kernel){.next = kernels, .library = library, .name = limits->name};
        memcpy(&kernel->limits, limits->data, sizeof kernel->limits);
        for (int i = 0; i < EMULATOR_MAX_DEVICES; i++)
            kernel->dynamic_shared_limit[i] = DEFAULT_SHARED_LIMIT - kernel->limits.static_shared;
        kernels = kernel;
    }
    *found = kernel;
    return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    return EMULATOR_CALL(kernel && name ? get_kernel(kernel, library, name)
                                        : cudaErrorInvalidValue);
}

static cudaError_t set_attribute(const void *handle, enum cudaFuncAttribute attribute, int value,
                                 int device)
{
    library_kernel *kernel = library_find_kernel(handle);
    if (!kernel)
        return cudaErrorInvalidDeviceFunction;
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) /* a hint about speed */
        return cudaSuccess;
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return reported(cudaErrorNotSupported, "kernel attribute %d is not emulated", attribute);
    if (value < 0 || (unsigned)value + kernel->limits.static_shared > OPT_IN_SHARED_LIMIT)
        return reported(
            cudaErrorInvalidValue,
            "too much shared memory for kernel %s: %u static and %d dynamic bytes pass %d",
            kernel->name, kernel->limits.static_shared, value, OPT_IN_SHARED_LIMIT);
    kernel->dynamic_shared_limit[device] = (unsigned)value;
    return cudaSuccess;
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, enum cudaFuncAttribute attribute,
                                            int value, int device)
{
    cudaError_t error = device_check(device);
    return error ? error : EMULATOR_CALL(set_attribute(kernel, attribute, value, device));
}

cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value)
{
    return EMULATOR_CALL(set_attribute(kernel, attribute, value, emulator_current_device()));
}
