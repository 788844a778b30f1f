/* NVIDIA's libraries, each opened when it is first needed, so that the plugin loads at no cost. */
#ifndef TENON_CUDA_LIBRARIES_H
#define TENON_CUDA_LIBRARIES_H

#include <tenon/status.h>

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvrtc.h>

/* clang-format off */
#define CUDA_DRIVER_FUNCTIONS(X) X(cuCtxGetCurrent)

#define CUDA_RUNTIME_FUNCTIONS(X) \
    X(cudaGetDeviceCount) X(cudaGetDevice) X(cudaSetDevice) X(cudaGetDeviceProperties) \
    X(cudaDriverGetVersion) X(cudaGetLastError) X(cudaGetErrorString) \
    X(cudaMemGetInfo) X(cudaMalloc) X(cudaFree) \
    X(cudaHostAlloc) X(cudaHostGetDevicePointer) X(cudaFreeHost) \
    X(cudaMemcpyAsync) X(cudaMemsetAsync) \
    X(cudaStreamCreateWithFlags) X(cudaStreamSynchronize) X(cudaStreamDestroy) \
    X(cudaEventCreateWithFlags) X(cudaEventRecord) X(cudaEventSynchronize) X(cudaEventDestroy) \
    X(cudaStreamWaitEvent) \
    X(cudaLibraryLoadData) X(cudaLibraryGetKernel) X(cudaLibraryUnload) X(cudaLaunchKernel)

#define CUDA_NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) X(nvrtcGetErrorString) \
    X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)

#define CUDA_BLAS_FUNCTIONS(X) \
    X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasSetWorkspace) \
    X(cublasSetMathMode) X(cublasGetStatusString) X(cublasGemmEx) X(cublasGemmStridedBatchedEx)

/* A library's functions may be called once cuda_need has succeeded for it. */
typedef struct cuda_functions {
#define CUDA_FUNCTION_MEMBER(name) __typeof__(name) *name;
    CUDA_DRIVER_FUNCTIONS(CUDA_FUNCTION_MEMBER)
    CUDA_RUNTIME_FUNCTIONS(CUDA_FUNCTION_MEMBER)
    CUDA_NVRTC_FUNCTIONS(CUDA_FUNCTION_MEMBER)
    CUDA_BLAS_FUNCTIONS(CUDA_FUNCTION_MEMBER)
#undef CUDA_FUNCTION_MEMBER
} cuda_functions;
/* clang-format on */

extern cuda_functions nvidia;

typedef enum cuda_library { CUDA_DRIVER, CUDA_RUNTIME, CUDA_NVRTC, CUDA_BLAS } cuda_library;

/* Opens the library unless it is open, or fails with the reason. */
tn_status cuda_need(cuda_library library);

/* Whether the open driver is the emulator's stand-in. */
bool cuda_is_emulated(void);

/* Whether it wants every buffer allocated afresh and at its exact size, so that overruns show. */
bool cuda_wants_exact_buffers(void);

#endif
