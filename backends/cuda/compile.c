/* Runs NVRTC, or finds its earlier result on disk. */
#include "compile.h"

#include "libraries.h"

#include <tenon/settings.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define LANGUAGE_OPTIONS "--std=c++17", "--fmad=false", "--minimal"

tn_status cuda_choose_target(int architecture, bool emulated, cuda_target *target)
{
    tn_status status = cuda_need(CUDA_NVRTC);
    if (status != TN_OK)
        return status;
    int major = 0, minor = 0, count = 0;
    int known[128];
    if (nvidia.nvrtcVersion(&major, &minor) != NVRTC_SUCCESS ||
        nvidia.nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS ||
        count > (int)(sizeof known / sizeof *known) ||
        nvidia.nvrtcGetSupportedArchs(known) != NVRTC_SUCCESS)
        return tn_fail(TN_ERROR_DEVICE, "NVRTC does not say which GPUs it compiles for");

    int nearest = 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= architecture && known[i] > nearest)
            nearest = known[i];
    if (nearest == 0)
        return tn_fail(TN_ERROR_DEVICE, "NVRTC %d.%d cannot compile for a GPU as old as sm_%d",
                       major, minor, architecture);
    *target = (cuda_target){nearest, nearest != architecture, emulated, major * 100 + minor};
    return TN_OK;
}

static char *log_of(nvrtcProgram program)
{
    size_t size = 0;
    if (nvidia.nvrtcGetProgramLogSize(program, &size) != NVRTC_SUCCESS)
        return NULL;
    char *log = calloc(size + 1, 1);
    if (log)
        nvidia.nvrtcGetProgramLog(program, log);
    return log;
}

static nvrtcResult run_nvrtc(const cuda_target *target, nvrtcProgram program, bool verbose)
{
    char architecture[48];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%d",
             target->is_virtual ? "compute" : "sm", target->architecture);
    /* Unless told not to, NVRTC raises the stack limit of the whole process while it runs. */
    const char *options[8] = {architecture, LANGUAGE_OPTIONS, "--modify-stack-limit=false"};
    int count = 0;
    while (options[count])
        count++;
    if (target->nvrtc_version >= 1209)
        options[count++] = "--no-cache"; /* the driver's, which would hold a second copy */
    if (verbose)
        options[count++] = "--ptxas-options=-v";
    return nvidia.nvrtcCompileProgram(program, count, options);
}

static nvrtcResult take_image(bool as_ptx, nvrtcProgram program, cuda_image *image)
{
    nvrtcResult result = as_ptx ? nvidia.nvrtcGetPTXSize(program, &image->size)
                                : nvidia.nvrtcGetCUBINSize(program, &image->size);
    if (result != NVRTC_SUCCESS)
        return result;
    image->bytes = malloc(image->size);
    if (!image->bytes)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    result = as_ptx ? nvidia.nvrtcGetPTX(program, image->bytes)
                    : nvidia.nvrtcGetCUBIN(program, image->bytes);
    if (result != NVRTC_SUCCESS)
        free(image->bytes);
    return result;
}

static tn_status fail_for_memory(void)
{
    return tn_fail(TN_ERROR_MEMORY, "no host memory to compile a CUDA kernel");
}

tn_status cuda_compile(const cuda_target *target, const char *source, cuda_image *image,
                       cuda_report *report)
{
    nvrtcProgram program = NULL;
    nvrtcResult result = nvidia.nvrtcCreateProgram(&program, source, "tenon.cu", 0, NULL, NULL);
    if (result == NVRTC_ERROR_OUT_OF_MEMORY)
        return fail_for_memory();
    if (result != NVRTC_SUCCESS)
        return tn_fail(TN_ERROR_DEVICE, "NVRTC cannot start: %s",
                       nvidia.nvrtcGetErrorString(result));
    result = run_nvrtc(target, program, report != NULL);
    if (result == NVRTC_SUCCESS)
        result = take_image(target->is_virtual, program, image);

    tn_status status = TN_OK;
    if (result == NVRTC_ERROR_OUT_OF_MEMORY) {
        status = fail_for_memory();
    } else if (result != NVRTC_SUCCESS) {
        char *log = log_of(program);
        status = tn_fail(TN_ERROR_DEVICE, "NVRTC cannot compile a kernel for sm_%d: %s\n%s",
                         target->architecture, nvidia.nvrtcGetErrorString(result), log ? log : "");
        free(log);
    } else if (report) {
        *report = (cuda_report){.log = log_of(program)};
        if (take_image(true, program, &report->ptx) != NVRTC_SUCCESS)
            report->ptx.bytes = NULL;
    }
    nvidia.nvrtcDestroyProgram(&program);
    return status;
}

tn_status cuda_image_of(const cuda_target *target, const char *source, bool afresh,
                        cuda_image *image)
{
    const char *shelf = target->emulated ? "cuda-emulated" : "cuda";
    char *key = NULL;
    if (asprintf(&key, "NVRTC %d, %s %d, %s %s %s\n%s", target->nvrtc_version,
                 target->is_virtual ? "PTX" : "CUBIN", target->architecture, LANGUAGE_OPTIONS,
                 source) < 0)
        return fail_for_memory();

    tn_status status = TN_OK;
    errno = 0;
    bool is_cached = !afresh && cuda_cache_read(shelf, key, image);
    if (!is_cached && errno == ENOMEM) {
        status = tn_fail(TN_ERROR_MEMORY, "no host memory to read a compiled CUDA kernel");
    } else if (!is_cached) {
        tn_log_message(TN_LOG_DEBUG, "cuda: compiling a kernel for sm_%d", target->architecture);
        status = cuda_compile(target, source, image, NULL);
        if (status == TN_OK)
            cuda_cache_write(shelf, key, image);
    }
    free(key);
    return status;
}
