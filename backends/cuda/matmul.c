/* Matrix products: floats through cuBLAS, in a layout that it takes; integers as a reduction. */
#include "kernel.h"

#include <limits.h>

#define WORKSPACE_SIZE ((size_t)32 << 20) /* what cuBLAS's manual advises for sm_90 and later */

/* Batch axes beyond one cost a call for each of their positions. Past this many calls, with fewer
 * multiplications than this in each, it is cheaper to copy the operands into one batch. */
#define FEW_CALLS 4
#define LITTLE_WORK (1 << 28)

enum { LEFT, RIGHT, RESULT };

/* The space's outer axes are those of the batch, and its inner ones are these. */
enum { M, N, K };

static tn_kernel_spec cast_map(tn_dtype from, tn_dtype to, tn_instruction code[2],
                               tn_program *program)
{
    static const uint16_t output = 1;
    code[0] = (tn_instruction){.opcode = TN_OPCODE_LOAD, .dtype = from};
    code[1] = (tn_instruction){.opcode = TN_OPCODE_CAST, .dtype = to};
    *program = (tn_program){code, &output, 2, 1, 0, 1};
    return (tn_kernel_spec){.kind = TN_KERNEL_MAP, .program = program};
}

void cuda_product_init(cuda_product *product, const tn_kernel_spec *spec)
{
    uint8_t dtype = spec->dtype;
    bool is_half = tn_dtype_in(dtype, TN_HALVES);
    tn_instruction *code = product->instructions;
    int count = 0;
    for (uint16_t i = 0; i < 2; i++)
        code[count++] = (tn_instruction){.opcode = TN_OPCODE_LOAD, .dtype = dtype, .args = {i}};
    for (uint16_t i = 0; i < 2 && is_half; i++)
        code[count++] =
            (tn_instruction){.opcode = TN_OPCODE_CAST, .dtype = TN_FLOAT32, .args = {i}};
    code[count] = (tn_instruction){.opcode = TN_OPCODE_MULTIPLY,
                                   .dtype = is_half ? TN_FLOAT32 : dtype,
                                   .args = {count - 2, count - 1}};
    count++;
    if (tn_dtype_in(dtype, TN_INTEGERS))
        code[count++] = (tn_instruction){.opcode = TN_OPCODE_CAST, .dtype = TN_UINT64, .args = {2}};

    product->outputs[0] = 0;
    product->outputs[1] = count - 1;
    product->programs[0] = (tn_program){code, &product->outputs[0], 1, 1, 0, 1};
    product->programs[1] = (tn_program){code, &product->outputs[1], count, 2, 0, 1};
    product->pack.spec = (tn_kernel_spec){.kind = TN_KERNEL_MAP, .program = &product->programs[0]};
    product->sum.spec = (tn_kernel_spec){TN_KERNEL_REDUCE, TN_FOLD_SUM, dtype, spec->output_dtype,
                                         &product->programs[1]};
    product->widen.spec = cast_map(dtype, TN_FLOAT32, product->widening, &product->programs[2]);
    product->narrow.spec =
        cast_map(TN_FLOAT32, spec->output_dtype, product->narrowing, &product->programs[3]);
}

static tn_status check_blas(cublasStatus_t result, const char *action)
{
    if (result == CUBLAS_STATUS_SUCCESS)
        return TN_OK;
    return tn_fail(result == CUBLAS_STATUS_ALLOC_FAILED ? TN_ERROR_MEMORY : TN_ERROR_DEVICE,
                   "cuBLAS cannot %s: %s", action, nvidia.cublasGetStatusString(result));
}

static tn_status start_blas(cuda_device *device)
{
    tn_status status = cuda_need(CUDA_BLAS);
    if (status == TN_OK && !device->blas_workspace)
        status = cuda_allocate(device, WORKSPACE_SIZE, &device->blas_workspace);
    cublasHandle_t blas = NULL;
    if (status == TN_OK)
        status = check_blas(nvidia.cublasCreate(&blas), "start");
    if (status != TN_OK)
        return status;

    /* Setting the stream resets the workspace. The default mode leaves TF32 off. */
    cublasStatus_t result = nvidia.cublasSetStream(blas, device->stream);
    if (result == CUBLAS_STATUS_SUCCESS)
        result = nvidia.cublasSetWorkspace(blas, device->blas_workspace, WORKSPACE_SIZE);
    if (result == CUBLAS_STATUS_SUCCESS)
        result = nvidia.cublasSetMathMode(
            blas, CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    if (result == CUBLAS_STATUS_SUCCESS)
        device->blas = blas;
    else
        nvidia.cublasDestroy(blas);
    return check_blas(result, "be set up");
}

/* Batch axes along which the right operand stands still become more rows, where strides allow. */
static void split_off_matrices(cuda_space *space)
{
    cuda_axes *batch = &space->outer;
    cuda_axis *matrices = space->inner.at;
    matrices[K] = matrices[0];
    matrices[N] = batch->at[--batch->rank];
    space->inner.rank = 3;
    cuda_tidy_axes(space, batch, RESULT, RESULT + 1);
    const cuda_axis *last = batch->rank > 0 ? &batch->at[batch->rank - 1] : NULL;
    if (last && last->strides[RIGHT] == 0)
        matrices[M] = batch->at[--batch->rank];
    else
        matrices[M] = (cuda_axis){.size = 1};
}

typedef struct blas_layout {
    cublasOperation_t operation;
    int64_t leading; /* 0 if cuBLAS cannot take the operand */
} blas_layout;

/* cuBLAS is column-major, so it computes the result's transpose: (N, K) by (K, M). */
static blas_layout layout_of(const cuda_space *space, int operand)
{
    const cuda_axis *rows = &space->inner.at[operand == RIGHT ? N : K];
    const cuda_axis *columns = &space->inner.at[operand == RIGHT ? K : M];
    for (int transposed = 0; transposed < 2; transposed++) {
        const cuda_axis *fast = transposed ? columns : rows, *slow = transposed ? rows : columns;
        int64_t leading = slow->size == 1 ? fast->size : slow->strides[operand];
        if ((fast->size == 1 || fast->strides[operand] == 1) && leading >= fast->size &&
            leading <= INT_MAX)
            return (blas_layout){transposed ? CUBLAS_OP_T : CUBLAS_OP_N, leading};
    }
    return (blas_layout){CUBLAS_OP_N, 0};
}

static bool wants_one_batch(const cuda_space *space)
{
    if (space->outer.rank < 2)
        return false;
    int64_t each = space->outer.at[space->outer.rank - 1].size;
    return cuda_position_count(&space->outer) / each > FEW_CALLS &&
           each * cuda_position_count(&space->inner) < LITTLE_WORK;
}

static bool needs_packing(const cuda_space *space, int operand, bool one_batch)
{
    const cuda_axis *batch = space->outer.at;
    for (int a = 0; a < space->outer.rank; a++)
        if (batch[a].strides[operand] < 0 ||
            (one_batch && a > 0 &&
             batch[a - 1].strides[operand] != batch[a].strides[operand] * batch[a].size))
            return true;
    return layout_of(space, operand).leading == 0;
}

/* Gives the operand row-major strides and elements of `size`, and makes `copy` the map that puts it
 * there. */
static void plan_packing(cuda_space *space, int operand, bool one_batch, int size, cuda_space *copy)
{
    *copy = (cuda_space){.input_count = 1,
                         .operand_count = 2,
                         .addresses = {space->addresses[operand]},
                         .element_sizes = {space->element_sizes[operand], size}};
    space->element_sizes[operand] = size;
    cuda_axis *axes[TN_MAX_LAUNCH_RANK] = {&space->inner.at[operand == LEFT ? K : N],
                                           &space->inner.at[operand == LEFT ? M : K]};
    int rank = 2;
    for (int a = space->outer.rank - 1; a >= 0; a--)
        if (one_batch || space->outer.at[a].strides[operand] != 0)
            axes[rank++] = &space->outer.at[a];
    int64_t stride = 1;
    for (int a = 0; a < rank; a++) {
        copy->outer.at[copy->outer.rank++] =
            (cuda_axis){axes[a]->size, {axes[a]->strides[operand], stride}};
        axes[a]->strides[operand] = stride;
        stride *= axes[a]->size;
    }
}

static size_t extent_of(const cuda_space *space, int operand)
{
    return (size_t)(cuda_reach_of(space, operand) + 1) * (size_t)space->element_sizes[operand];
}

static tn_status copy_bytes(cuda_device *device, void *to, const void *from, size_t bytes)
{
    return cuda_check(nvidia.cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, device->stream),
                      "copy an operand of a matrix product");
}

/* Moves to scratch memory each operand that cuBLAS cannot take, and each misaligned one: cuBLAS
 * picks its kernel by alignment, so that one would be summed in another order. If it
 * `widens`, all three go there, as float32. */
static tn_status relocate(cuda_device *device, cuda_product *product, cuda_space *space,
                          bool widens)
{
    bool one_batch = wants_one_batch(space);
    cuda_space copies[RESULT];
    bool packed[RESULT + 1] = {false};
    size_t bytes[RESULT + 1] = {0}, total = 0;
    for (int i = LEFT; i <= RESULT; i++) {
        int size = widens ? (int)sizeof(float) : space->element_sizes[i];
        packed[i] = i != RESULT && (widens || needs_packing(space, i, one_batch));
        if (packed[i])
            plan_packing(space, i, one_batch, size, &copies[i]);
        space->element_sizes[i] = size;
        if (packed[i] || widens || (uintptr_t)space->addresses[i] % 16 != 0)
            bytes[i] = extent_of(space, i);
        total += cuda_align(bytes[i]);
    }
    char *memory = NULL;
    tn_status status = cuda_scratch(device, total, &memory);
    for (int i = LEFT; i <= RESULT && status == TN_OK; i++) {
        if (bytes[i] == 0)
            continue;
        if (packed[i]) {
            copies[i].addresses[1] = memory;
            status = cuda_map(device, widens ? &product->widen : &product->pack, &copies[i]);
        } else if (i != RESULT) {
            status = copy_bytes(device, memory, space->addresses[i], bytes[i]);
        }
        space->addresses[i] = memory;
        memory += cuda_align(bytes[i]);
    }
    cuda_tidy_axes(space, &space->outer, RESULT, RESULT + 1);
    return status;
}

static cudaDataType blas_type(tn_dtype dtype)
{
    return dtype == TN_FLOAT16    ? CUDA_R_16F
           : dtype == TN_BFLOAT16 ? CUDA_R_16BF
           : dtype == TN_FLOAT32  ? CUDA_R_32F
                                  : CUDA_R_64F;
}

static cublasStatus_t call_blas(cuda_device *device, const tn_kernel_spec *spec,
                                const cuda_space *space, char *const at[], const cuda_axis *batch)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    bool is_double = spec->dtype == TN_FLOAT64;
    const void *zero = is_double ? (const void *)&doubles[0] : &floats[0];
    const void *one = is_double ? (const void *)&doubles[1] : &floats[1];
    cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
    cudaDataType in = blas_type(spec->dtype), out = blas_type(spec->output_dtype);
    blas_layout left = layout_of(space, LEFT), right = layout_of(space, RIGHT);
    int m = (int)space->inner.at[M].size, n = (int)space->inner.at[N].size;
    int k = (int)space->inner.at[K].size;

    return batch->size == 1
               ? nvidia.cublasGemmEx(device->blas, right.operation, left.operation, n, m, k, one,
                                     at[RIGHT], in, (int)right.leading, at[LEFT], in,
                                     (int)left.leading, zero, at[RESULT], out, n, compute,
                                     CUBLAS_GEMM_DEFAULT)
               : nvidia.cublasGemmStridedBatchedEx(
                     device->blas, right.operation, left.operation, n, m, k, one, at[RIGHT], in,
                     (int)right.leading, batch->strides[RIGHT], at[LEFT], in, (int)left.leading,
                     batch->strides[LEFT], zero, at[RESULT], out, n, batch->strides[RESULT],
                     (int)batch->size, compute, CUBLAS_GEMM_DEFAULT);
}

static cublasStatus_t multiply_batches(cuda_device *device, const tn_kernel_spec *spec,
                                       const cuda_space *space)
{
    const cuda_axes *outer = &space->outer;
    cuda_axis batch = outer->rank > 0 ? outer->at[outer->rank - 1] : (cuda_axis){.size = 1};
    int64_t calls = cuda_position_count(outer) / batch.size;
    cublasStatus_t result = CUBLAS_STATUS_SUCCESS;
    for (int64_t call = 0; call < calls && result == CUBLAS_STATUS_SUCCESS; call++) {
        char *at[] = {space->addresses[LEFT], space->addresses[RIGHT], space->addresses[RESULT]};
        int64_t rest = call;
        for (int a = outer->rank - 2; a >= 0; a--) {
            for (int i = LEFT; i <= RESULT; i++)
                at[i] +=
                    rest % outer->at[a].size * outer->at[a].strides[i] * space->element_sizes[i];
            rest /= outer->at[a].size;
        }
        result = call_blas(device, spec, space, at, &batch);
    }
    return result;
}

/* cuBLAS counts in int. */
static bool suits_blas(const tn_kernel_spec *spec, const cuda_space *space)
{
    const cuda_axes *outer = &space->outer;
    int64_t n = outer->at[outer->rank - 1].size;
    return tn_dtype_in(spec->dtype, TN_FLOATS) && space->inner.at[0].size <= INT_MAX &&
           n <= INT_MAX && cuda_position_count(outer) / n <= INT_MAX;
}

/* Float32 holds every value of a half type, and is what their products are summed in anyway. */
static tn_status multiply_widened(cuda_device *device, cuda_product *product, cuda_space *space)
{
    static const tn_kernel_spec wide = {.dtype = TN_FLOAT32, .output_dtype = TN_FLOAT32};
    int64_t count = cuda_reach_of(space, RESULT) + 1;
    cuda_space back = {.input_count = 1,
                       .operand_count = 2,
                       .addresses = {NULL, space->addresses[RESULT]},
                       .element_sizes = {sizeof(float), space->element_sizes[RESULT]},
                       .outer = {1, {{count, {1, 1}}}}};
    tn_status status = relocate(device, product, space, true);
    if (status == TN_OK)
        status = check_blas(multiply_batches(device, &wide, space), "multiply");
    back.addresses[0] = space->addresses[RESULT];
    return status != TN_OK ? status : cuda_map(device, &product->narrow, &back);
}

tn_status cuda_matmul(cuda_device *device, cuda_product *product, cuda_space *space)
{
    const tn_kernel_spec *spec = &product->sum.spec;
    if (!suits_blas(spec, space))
        return cuda_reduce(device, &product->sum, space);

    tn_status status = device->blas ? TN_OK : start_blas(device);
    if (status != TN_OK)
        return status;
    split_off_matrices(space);
    cuda_space moved = *space;
    status = relocate(device, product, &moved, false);
    if (status != TN_OK)
        return status;
    /* A GPU before sm_80 may refuse bfloat16, in some shapes or in all. */
    cublasStatus_t result = multiply_batches(device, spec, &moved);
    if ((result == CUBLAS_STATUS_NOT_SUPPORTED || result == CUBLAS_STATUS_ARCH_MISMATCH) &&
        tn_dtype_in(spec->dtype, TN_HALVES))
        return multiply_widened(device, product, space);
    status = check_blas(result, "multiply");
    if (status == TN_OK && moved.addresses[RESULT] != space->addresses[RESULT])
        status = copy_bytes(device, space->addresses[RESULT], moved.addresses[RESULT],
                            extent_of(space, RESULT));
    return status;
}
