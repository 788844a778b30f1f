/* The stand-in for cuBLAS: handles, and the argument rules of its real matrix products. */
#include "gemm.h"

#include "common/report.h"
#include "runtime/runtime.h"

#include <inttypes.h>
#include <stdlib.h>

struct cublasContext {
    int device;
    cudaStream_t stream;
    cublasMath_t math;
};

#define STATUS(code, text) [code] = {#code, text}

static const struct status {
    const char *name, *text;
} statuses[] = {
    STATUS(CUBLAS_STATUS_SUCCESS, "success"),
    STATUS(CUBLAS_STATUS_NOT_INITIALIZED, "the library was not initialized"),
    STATUS(CUBLAS_STATUS_ALLOC_FAILED, "out of memory"),
    STATUS(CUBLAS_STATUS_INVALID_VALUE, "invalid argument"),
    STATUS(CUBLAS_STATUS_EXECUTION_FAILED, "the function failed to launch"),
    STATUS(CUBLAS_STATUS_NOT_SUPPORTED, "not supported"),
};

static struct status describe(cublasStatus_t status)
{
    bool known = status < sizeof statuses / sizeof *statuses && statuses[status].name;
    return known ? statuses[status] : (struct status){"<unknown>", "unknown status"};
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    return describe(status).name;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return describe(status).text;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    if (!handle || EMULATOR_CALL(cudaSuccess) != cudaSuccess)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    emulator_enter();
    *handle = emulator_new_thing(sizeof **handle);
    emulator_leave(cudaSuccess);
    if (!*handle)
        return CUBLAS_STATUS_ALLOC_FAILED;
    (*handle)->device = emulator_current_device();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    emulator_enter();
    emulator_free_thing(handle);
    emulator_leave(cudaSuccess);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *stream)
{
    if (!handle || !stream)
        return handle ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_NOT_INITIALIZED;
    *stream = handle->stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if ((mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) > CUBLAS_TF32_TENSOR_OP_MATH)
        return reported(CUBLAS_STATUS_INVALID_VALUE, "math mode %d of cuBLAS is not emulated",
                        mode);
    handle->math = mode;
    return CUBLAS_STATUS_SUCCESS;
}

/* The workspace is checked, and never used. */
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if ((uintptr_t)workspace % 256)
        return reported(CUBLAS_STATUS_INVALID_VALUE,
                        "bad argument to cublasSetWorkspace: %p is not a multiple of 256",
                        workspace);
    emulator_enter();
    bool usable = !workspace || emulator_reach(workspace, size, handle->device, __func__);
    emulator_leave(cudaSuccess);
    return usable ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

static bool at_least(const gemm_problem *problem, const char *name, int64_t value, int64_t least)
{
    return value >= least ||
           reported(false, "bad argument to %s: %s is %" PRId64 ", and must be at least %" PRId64,
                    problem->caller, name, value, least);
}

static bool check_matrix(const gemm_problem *problem, const gemm_matrix *matrix,
                         const char *leading, int64_t rows, int64_t columns)
{
    if (matrix->operation > CUBLAS_OP_C)
        return reported(false, "bad argument to %s: %d is no operation", problem->caller,
                        matrix->operation);
    int64_t stored_rows = matrix->operation == CUBLAS_OP_N ? rows : columns;
    return at_least(problem, leading, matrix->leading, stored_rows > 1 ? stored_rows : 1);
}

static bool check_sizes(const gemm_problem *problem)
{
    int64_t m = problem->m, n = problem->n, k = problem->k;
    return at_least(problem, "m", m, 0) && at_least(problem, "n", n, 0) &&
           at_least(problem, "k", k, 0) && at_least(problem, "batchCount", problem->batches, 0) &&
           check_matrix(problem, &problem->a, "lda", m, k) &&
           check_matrix(problem, &problem->b, "ldb", k, n) &&
           check_matrix(problem, &problem->c, "ldc", m, n);
}

/* Gives the type of alpha and beta, if cuBLAS has this mix of real floating types. */
static bool check_types(const gemm_problem *problem, cudaDataType *scale)
{
    cudaDataType in = problem->a.type, out = problem->c.type;
    bool half = gemm_element_size(in) == 2;
    if (problem->b.type != in)
        return false;
    switch (problem->compute) {
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
        *scale = CUDA_R_32F;
        return (half || in == CUDA_R_32F) && (out == in || out == CUDA_R_32F);
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
        *scale = CUDA_R_64F;
        return in == CUDA_R_64F && out == in;
    default:
        return false;
    }
}

static cudaError_t enqueue(cublasHandle_t handle, const gemm_problem *problem)
{
    if (handle->device != emulator_current_device())
        return reported(cudaErrorInvalidResourceHandle,
                        "wrong device in %s: the handle is for device %d, but device %d is current",
                        problem->caller, handle->device, emulator_current_device());
    void *payload = NULL;
    cudaError_t error = emulator_check_stream(handle->stream, problem->caller);
    if (error == cudaSuccess)
        error = emulator_enqueue(handle->stream, gemm_run, sizeof *problem, &payload);
    if (payload) {
        *(gemm_problem *)payload = *problem;
        emulator_activity_so_far()->products++;
    }
    return error;
}

static cublasStatus_t gemm(cublasHandle_t handle, gemm_problem problem, const void *alpha,
                           const void *beta)
{
    cudaDataType scale = CUDA_R_32F;
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!check_sizes(&problem))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!check_types(&problem, &scale))
        return reported(CUBLAS_STATUS_NOT_SUPPORTED,
                        "%s of data types %d, %d and %d with compute type %d is not emulated",
                        problem.caller, problem.a.type, problem.b.type, problem.c.type,
                        problem.compute);
    if (problem.a.type == CUDA_R_16BF && !emulator_read_settings()->bfloat16)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!alpha || !beta)
        return reported(CUBLAS_STATUS_INVALID_VALUE, "bad argument to %s: alpha or beta is NULL",
                        problem.caller);
    if (problem.m == 0 || problem.n == 0 || problem.batches == 0)
        return CUBLAS_STATUS_SUCCESS;
    if (problem.batches > 1 && problem.c.batch_stride == 0)
        return reported(CUBLAS_STATUS_INVALID_VALUE, "bad argument to %s: strideC is 0",
                        problem.caller);
    problem.alpha = gemm_load(alpha, scale, 0);
    problem.beta = gemm_load(beta, scale, 0);
    int math = (int)handle->math & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (problem.compute == CUBLAS_COMPUTE_32F && math == CUBLAS_TF32_TENSOR_OP_MATH)
        problem.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
    return EMULATOR_CALL(enqueue(handle, &problem)) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                   : CUBLAS_STATUS_EXECUTION_FAILED;
}

/* Each product comes with 32-bit and with 64-bit sizes. */
// clang-format off
#define LEADING_PARAMETERS(Size) \
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, \
    Size m, Size n, Size k
#define PROBLEM(a_type, b_type, c_type, compute, a_stride, b_stride, c_stride, batches) \
    (gemm_problem){__func__, m, n, k, batches, {a, a_type, lda, a_stride, a_operation}, \
        {b, b_type, ldb, b_stride, b_operation}, {c, c_type, ldc, c_stride, CUBLAS_OP_N}, compute, 0, 0}

#define TYPED_PRODUCTS(plain, batched, Size, T, type, compute) \
    cublasStatus_t plain(LEADING_PARAMETERS(Size), const T *alpha, const T *a, Size lda, \
        const T *b, Size ldb, const T *beta, T *c, Size ldc) \
    { \
        return gemm(handle, PROBLEM(type, type, type, compute, 0, 0, 0, 1), alpha, beta); \
    } \
    cublasStatus_t batched(LEADING_PARAMETERS(Size), const T *alpha, const T *a, Size lda, \
        long long a_stride, const T *b, Size ldb, long long b_stride, const T *beta, T *c, \
        Size ldc, long long c_stride, Size batches) \
    { \
        return gemm(handle, PROBLEM(type, type, type, compute, a_stride, b_stride, c_stride, \
            batches), alpha, beta); \
    }

#define MIXED_PRODUCTS(plain, batched, Size) \
    cublasStatus_t plain(LEADING_PARAMETERS(Size), const void *alpha, \
        const void *a, cudaDataType a_type, Size lda, const void *b, cudaDataType b_type, Size ldb, \
        const void *beta, void *c, cudaDataType c_type, Size ldc, cublasComputeType_t compute, \
        cublasGemmAlgo_t algorithm) \
    { \
        (void)algorithm; \
        return gemm(handle, PROBLEM(a_type, b_type, c_type, compute, 0, 0, 0, 1), alpha, beta); \
    } \
    cublasStatus_t batched(LEADING_PARAMETERS(Size), const void *alpha, \
        const void *a, cudaDataType a_type, Size lda, long long a_stride, \
        const void *b, cudaDataType b_type, Size ldb, long long b_stride, const void *beta, \
        void *c, cudaDataType c_type, Size ldc, long long c_stride, Size batches, \
        cublasComputeType_t compute, cublasGemmAlgo_t algorithm) \
    { \
        (void)algorithm; \
        return gemm(handle, PROBLEM(a_type, b_type, c_type, compute, a_stride, b_stride, c_stride, \
            batches), alpha, beta); \
    }

TYPED_PRODUCTS(cublasSgemm, cublasSgemmStridedBatched, int, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
TYPED_PRODUCTS(cublasDgemm, cublasDgemmStridedBatched, int, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
TYPED_PRODUCTS(cublasSgemm_64, cublasSgemmStridedBatched_64, int64_t, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
TYPED_PRODUCTS(cublasDgemm_64, cublasDgemmStridedBatched_64, int64_t, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
MIXED_PRODUCTS(cublasGemmEx, cublasGemmStridedBatchedEx, int)
MIXED_PRODUCTS(cublasGemmEx_64, cublasGemmStridedBatchedEx_64, int64_t)
// clang-format on
