/* DLPack with code that has CUDA memory and streams of its own. The emulator holds work back until
 * something waits for it, so there a missing wait gives a wrong value. */
#include "support/support.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

SCOPED_SUITE(dlpack_cuda);

#define ASSERT_CUDA(call) cr_assert_eq(call, cudaSuccess)

static cudaStream_t new_stream(void)
{
    cudaStream_t stream;
    ASSERT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static float first_value(const void *memory, cudaStream_t stream)
{
    float value = 0;
    ASSERT_CUDA(cudaMemcpyAsync(&value, memory, sizeof value, cudaMemcpyDeviceToHost, stream));
    ASSERT_CUDA(cudaStreamSynchronize(stream));
    return value;
}

Test(dlpack_cuda, a_consumers_stream_sees_pending_work)
{
    cudaStream_t stream = new_stream();
    for (int with_stream = 0; with_stream < 2; with_stream++) {
        tn_dlpack *shared;
        tn_tensor *x = tn_square(tn_from_data((float[]){2, 3}, TN_SHAPE(2), TN_FLOAT32));
        ASSERT_OK(tn_to_dlpack(tn_slice(x, TN_CUTS(TN_AT(1))),
                               &(tn_dlpack_options){.stream = with_stream ? stream : NULL},
                               &shared));
        cr_expect(shared->device_type == 2 && shared->device_id == 0);
        cr_expect_eq(first_value(shared->data, stream), 9);
        shared->deleter(shared);
    }
    ASSERT_CUDA(cudaStreamDestroy(stream));
}

Test(dlpack_cuda, memory_is_not_used_again_before_a_consumers_queued_read)
{
    tn_dlpack *shared;
    void *copy;
    setenv("TENON_EMULATOR_POOL", "on", 1); /* or no memory is used again */
    ASSERT_CUDA(cudaMalloc(&copy, sizeof(float)));
    tn_scope *scope = tn_scope_open();
    ASSERT_OK(tn_to_dlpack(VECTOR(TN_FLOAT32, 2), NULL, &shared));
    tn_scope_close(scope);
    const void *memory = shared->data;
    ASSERT_CUDA(cudaMemcpyAsync(copy, memory, sizeof(float), cudaMemcpyDeviceToDevice, NULL));
    shared->deleter(shared);
    EXPECT_VALUES(VECTOR(TN_FLOAT32, 9), 9);
    cr_expect_eq(first_value(copy, NULL), 2);
    ASSERT_CUDA(cudaFree(copy));
}

static float value_at_deletion;

static void delete_memory(tn_dlpack *shared)
{
    value_at_deletion = first_value(shared->data, shared->context);
    ASSERT_CUDA(cudaFree(shared->data));
}

Test(dlpack_cuda, an_import_waits_for_its_producer_and_its_deleter_for_us)
{
    cudaStream_t stream = new_stream();
    tn_dlpack shared = {1, 0,  stream, delete_memory,  0,    NULL, 2, 0, 1,
                        2, 32, 1,      (int64_t[]){2}, NULL, 0};
    ASSERT_CUDA(cudaMalloc(&shared.data, 2 * sizeof(float)));
    ASSERT_CUDA(cudaMemcpyAsync(shared.data, (float[]){2, 3}, 8, cudaMemcpyHostToDevice, stream));
    tn_tensor *rows = VECTOR(TN_FLOAT32, 1, 2), *bad_index = INTEGER_VECTOR(TN_INT64, 5);
    tn_tensor *taken = tn_take(rows, INTEGER_VECTOR(TN_INT64, 0), 0);
    EXPECT_VALUES(taken, 1);
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_from_dlpack(&shared, &(tn_dlpack_options){.stream = stream});
    EXPECT_VALUES(x, 2, 3);
    ASSERT_OK(tn_fill(x, 7));
    ASSERT_OK(tn_status_of(tn_retain(taken = tn_take(rows, bad_index, 0))));
    tn_scope_close(scope);
    cr_expect_eq(value_at_deletion, 7);
    EXPECT_FAILURE(tn_device_sync(NULL), TN_ERROR_INDEX, "index 5"); /* the wait did not eat it */
    tn_release(taken);
    ASSERT_CUDA(cudaStreamDestroy(stream));
}

Test(dlpack_cuda, host_and_mapped_memory_stay_where_they_are)
{
    tn_tensor *borrowed = tn_borrow((float[]){4}, TN_SHAPE(1), TN_FLOAT32, NULL);
    cr_expect_str_eq(tn_device_name(tn_device_of(borrowed)), "cpu:0");
    tn_dlpack *shared;
    ASSERT_OK(tn_to_dlpack(tn_square(tn_to_mapped(borrowed, NULL)), NULL, &shared));
    cr_expect(shared->device_type == 3 && *(float *)shared->data == 16);
    cr_expect(tn_is_mapped(tn_from_dlpack(shared, NULL)));
}
