/* A plugin's CUDA kernels as source text, and its use of the stream. */
#include "support/support.h"

#include <tenon/author.h>

#include <cuda_runtime_api.h>

SCOPED_SUITE(cuda);

typedef struct arrays {
    void *from, *to;
    int64_t count;
} arrays;

/* It starts as a file that an editor gave a byte order mark would. */
static const char source[] = "\xEF\xBB\xBF"
                             "struct arrays { float *from, *to; int64_t count; };\r\n"
                             "extern \"C\" __global__ void reverse(arrays a) {\r\n"
                             "    extern __shared__ float row[];\r\n"
                             "    int i = threadIdx.y * blockDim.x + threadIdx.x;\r\n"
                             "    row[i] = a.from[i];\r\n"
                             "    __syncthreads();\r\n"
                             "    a.to[i] = FACTOR * row[a.count - 1 - i];\r\n"
                             "}";
static tn_cuda_kernel kernel;

static tn_status copy_on(void *context, void *stream)
{
    const arrays *a = context;
    cudaError_t error = cudaMemcpyAsync(a->to, a->from, (size_t)a->count * sizeof(float),
                                        cudaMemcpyDeviceToDevice, stream);
    return error == cudaSuccess ? TN_OK : tn_fail(TN_ERROR_DEVICE, "%s", cudaGetErrorString(error));
}

/* The kernel writes to scratch memory, which CUDA's own library then copies out. */
static tn_status launch(void *device, const tn_op_call *call)
{
    (void)device;
    tn_addresses at;
    void *scratch;
    tn_status status = tn_device_addresses(call, &at);
    if (status || (status = tn_device_scratch(call, 4 * sizeof(float), &scratch)) ||
        (status = tn_cuda_launch(call, &kernel, &(arrays){at.inputs[0], scratch, 4})))
        return status;
    return tn_cuda_with_stream(call, copy_on, &(arrays){scratch, at.outputs[0], 4});
}

static tn_tensor *run_with(const char *name, const char *definitions, int64_t grid_rows)
{
    static const tn_named_kernel named = {.op = "erf", .backend = "cuda", .run = launch};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .kernels = &named, .kernel_count = 1};
    ASSERT_OK(tn_plugin_register(&plugin, "own.c"));
    kernel = (tn_cuda_kernel){source,          name,
                              definitions,     .grid = {1, grid_rows},
                              .block = {2, 2}, .shared_bytes = 4 * sizeof(float)};
    return tn_erf(
        tn_matrix_transpose(tn_from_data((float[]){1, 2, 3, 4}, TN_SHAPE(2, 2), TN_FLOAT32)));
}

Test(cuda, source_text_runs_once_for_each_set_of_definitions_in_order_with_a_library)
{
    char definitions[] = "#define FACTOR 1";
    EXPECT_VALUES(run_with("reverse", definitions, 0), 4, 2, 3, 1);
    definitions[sizeof definitions - 2] = '2';
    EXPECT_VALUES(run_with("reverse", definitions, 0), 8, 4, 6, 2);
}

Test(cuda, a_mistake_is_named_and_the_device_stays_usable)
{
    const char *defined = "#define FACTOR 1";
    EXPECT_ERROR(run_with("reverse", NULL, 0), TN_ERROR_DEVICE, "erf: reverse: NVRTC", "(7)",
                 "FACTOR", "own.c");
    EXPECT_ERROR(run_with("revers", defined, 0), TN_ERROR_DEVICE, "revers: cannot find", "own.c");
    EXPECT_ERROR(run_with("reverse", defined, 65536), TN_ERROR_SHAPE, "grid[1] is 65536");
    EXPECT_VALUES(run_with("reverse", defined, 0), 4, 2, 3, 1);
}
