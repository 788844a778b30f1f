/* The stand-in for the driver. It marks the emulator; programs reach the device through cudart. */
#include "common/report.h"
#include "runtime/runtime.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

const char *tenon_emulator_version(void);
bool tenon_emulator_wants_exact_buffers(void);

const char *tenon_emulator_version(void)
{
    return TENON_VERSION_TEXT;
}

bool tenon_emulator_wants_exact_buffers(void)
{
    return !emulator_read_settings()->pool;
}

CUresult cuDeviceGetCount(int *count)
{
    return (CUresult)cudaGetDeviceCount(count);
}

CUresult cuInit(unsigned flags)
{
    int count = 0;
    return flags ? CUDA_ERROR_INVALID_VALUE : cuDeviceGetCount(&count);
}

CUresult cuDriverGetVersion(int *version)
{
    return (CUresult)cudaDriverGetVersion(version);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    *context = emulator_current_context();
    return CUDA_SUCCESS;
}

/* The codes that the emulator gives have the same numbers in both interfaces. */
CUresult cuGetErrorString(CUresult error, const char **text)
{
    if (!text)
        return CUDA_ERROR_INVALID_VALUE;
    *text = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

/* A real CUDA runtime starts by fetching the whole driver, and here it is turned away. The real
 * NVRTC also asks, for a cache that it can do without. */
static CUresult refuse_runtime(const void *return_address)
{
    static _Atomic bool said;
    Dl_info caller = {.dli_fname = "the program"};
    dladdr(return_address, &caller);
    if (!said && !strstr(caller.dli_fname, "libnvrtc")) {
        said = true;
        report("%s has a CUDA runtime of its own, as nvcc's programs and NVIDIA's libraries do. "
               "That is not emulated: only kernels compiled by NVRTC run",
               caller.dli_fname);
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *outcome)
{
    (void)symbol, (void)version, (void)flags;
    if (function)
        *function = NULL;
    if (outcome)
        *outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return refuse_runtime(__builtin_return_address(0));
}

CUresult cuGetExportTable(const void **table, const CUuuid *identity)
{
    (void)identity;
    if (table)
        *table = NULL;
    return refuse_runtime(__builtin_return_address(0));
}
