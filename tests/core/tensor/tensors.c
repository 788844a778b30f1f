/* Ownership, error tensors, limits, and the host's access to data. */
#include "support/support.h"

#include <pthread.h>

/* Lets a huge allocation fail under AddressSanitizer */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

SCOPED_SUITE(tensors);

static bool holds_memory(void)
{
    tn_device_stats stats;
    ASSERT_OK(tn_device_get_stats(NULL, &stats));
    return stats.bytes_in_use > 0;
}

Test(ownership, with_no_scope_the_caller_owns_each_result)
{
    tn_tensor *x = tn_ones(TN_SHAPE(2), TN_FLOAT32), *view = tn_identity(x);
    tn_release(x);
    EXPECT_VALUES(view, 1, 1);
    tn_release(view);
    cr_expect_not(holds_memory());
    ASSERT_OK(tn_shutdown());
    x = tn_ones(TN_SHAPE(2), TN_FLOAT32);
    EXPECT_VALUES(x, 1, 1);
    tn_release(x);
}

Test(ownership, a_scope_frees_what_is_neither_retained_nor_returned)
{
    tn_scope *outer = tn_scope_open(), *inner = tn_scope_open();
    tn_tensor *kept = tn_retain(counting(TN_SHAPE(2)));
    tn_tensor *returned = tn_scope_return(inner, tn_negative(kept));
    tn_scope_close(inner); /* a second time does nothing */
    tn_release(returned);  /* nor does this, as only a scope holds it */
    EXPECT_VALUES(returned, -0.0, -1);
    tn_scope_open();
    counting(TN_SHAPE(2));
    tn_scope_close(outer);
    EXPECT_VALUES(kept, 0, 1);
    tn_release(kept);
    cr_expect_not(holds_memory());
}

Test(tensors, the_first_error_travels)
{
    tn_tensor *x = counting(TN_SHAPE(2)), *failed = tn_reshape(x, TN_SHAPE(3));
    tn_swap_axes(x, 5, 5); /* a later failure */
    tn_tensor *end = tn_sum(tn_linear(x, tn_uprank(x, 1), tn_relu(failed)), TN_ALL_AXES, false);
    cr_expect_eq(tn_item(end, &(double){0}), TN_ERROR_SHAPE);
    cr_expect_str_eq(tn_last_error(), "reshape: the 2 elements of shape (2) do not make shape (3)");
    cr_expect(tn_rank(end) == 0 && tn_element_count(end) == 0 && !tn_device_of(end));
    EXPECT_ERROR(tn_add(x, NULL), TN_ERROR_ARGUMENT, "add", "input 1 is NULL");
}

Test(tensors, sizes_past_the_limits_are_refused)
{
    int64_t big = INT64_C(1) << 32;
    EXPECT_ERROR(tn_zeros(TN_SHAPE(big, big), TN_INT8), TN_ERROR_SHAPE, "overflows", "4294967296");
    EXPECT_ERROR(tn_zeros(TN_SHAPE(0, big, big), TN_INT8), TN_ERROR_SHAPE, "overflows");
    EXPECT_ERROR(tn_zeros(TN_SHAPE(2, -1), TN_INT8), TN_ERROR_SHAPE, "negative");
    EXPECT_ERROR(tn_zeros((tn_shape){.rank = 17}, TN_INT8), TN_ERROR_SHAPE, "rank 17");
    EXPECT_ERROR(tn_from_data("", TN_SHAPE(big, big), TN_INT8), TN_ERROR_SHAPE, "overflows");
    EXPECT_ERROR(tn_zeros(TN_SHAPE(1), (tn_dtype)99), TN_ERROR_DTYPE, "99");
    tn_tensor *column = tn_broadcast_to(tn_scalar(1), TN_SHAPE(big, 1));
    EXPECT_ERROR(tn_add(column, tn_matrix_transpose(column)), TN_ERROR_SHAPE, "overflows");
    EXPECT_ERROR(tn_zeros(TN_SHAPE(big, 1 << 20), TN_FLOAT64), TN_ERROR_MEMORY,
                 "out of memory on cpu:0", "36028797018963968 bytes");
    EXPECT_VALUES(tn_ones(TN_RANK0, TN_INT8), 1);
}

Test(tensors, data_goes_in_and_out)
{
    tn_tensor *x = tn_from_data((const int16_t[]){1, 2, 3, 4}, TN_SHAPE(2, 2), TN_INT16);
    double value = 0;
    ASSERT_OK(tn_set(x, TN_INDEX(0, -1), 7.9) || tn_get(x, TN_INDEX(1, 0), &value));
    cr_expect_eq(value, 3);
    EXPECT_VALUES(x, 1, 7, 3, 4);
    EXPECT_VALUES(tn_from_data((const uint8_t[]){0, 2, 255}, TN_SHAPE(3), TN_BOOL), 0, 1, 1);
    EXPECT_FAILURE(tn_get(x, TN_INDEX(2, 0), &value), TN_ERROR_INDEX, "index 2");
    EXPECT_FAILURE(tn_get(x, TN_INDEX(0), &value), TN_ERROR_INDEX, "(0)", "(2, 2)");
    EXPECT_FAILURE(tn_item(x, &value), TN_ERROR_SHAPE, "4 elements");
    EXPECT_FAILURE(tn_read(x, &value, 1, TN_FLOAT64), TN_ERROR_SHAPE, "room for 1");
    EXPECT_ERROR(tn_from_data(NULL, TN_SHAPE(1), TN_INT8), TN_ERROR_ARGUMENT, "NULL");
}

static void number_in_turn(void *context, void *element)
{
    *(float *)element = (*(float *)context)++;
}

static void expect_mapped_tensors_to_work(const char *backend)
{
    ASSERT_OK(tn_select_backend(backend));
    tn_tensor *plain = counting(TN_SHAPE(2, 2)), *mapped = tn_to_mapped(plain, NULL);
    ASSERT_OK(
        tn_for_each(tn_matrix_transpose(mapped), TN_ACCESS_WRITE, number_in_turn, &(float){10}));
    EXPECT_VALUES(tn_add(mapped, plain), 10, 13, 13, 16);
    void *data = NULL;
    ASSERT_OK(tn_assign(mapped, plain) || tn_host_data(mapped, TN_ACCESS_READ, &data));
    cr_expect_eq(((float *)data)[3], 3);

    cr_expect(
        tn_is_mapped(tn_softmax(tn_matmul(mapped, tn_add(mapped, tn_scalar(1))), TN_AXES(0))));
    cr_expect_not(tn_is_mapped(tn_add(mapped, plain)) || tn_is_mapped(tn_to(mapped, NULL)));
    tn_tensor *weight = tn_parameter(mapped),
              *loss = tn_sum(tn_multiply(weight, plain), TN_ALL_AXES, false);
    ASSERT_OK(tn_backward(loss));
    cr_expect(tn_is_mapped(tn_grad_of(weight)));
    EXPECT_VALUES(tn_grad_of(weight), 0, 1, 2, 3);
    EXPECT_FAILURE(tn_host_data(weight, TN_ACCESS_WRITE, &data), TN_ERROR_AUTOGRAD, "grad mode");
    ASSERT_OK(tn_host_data(tn_detach(weight), TN_ACCESS_WRITE, &data));
    EXPECT_FAILURE(tn_backward(loss), TN_ERROR_AUTOGRAD, "changed in place");
}

Test(tensors, mapped_tensors_work_on_every_backend)
{
    load_test_plugin("faulty", NULL);
    expect_mapped_tensors_to_work("ref");
    expect_mapped_tensors_to_work("cpu");
    expect_mapped_tensors_to_work("faulty");
    EXPECT_FAILURE(tn_host_data(counting(TN_SHAPE(1)), TN_ACCESS_READ, &(void *){NULL}),
                   TN_ERROR_DEVICE, "tn_to_mapped");
}

/* It leaves its scope open, for the thread's end to close. */
static void *add_gradients(void *loss)
{
    tn_scope_open();
    for (int i = 0; i < 50; i++)
        if (tn_backward(tn_negative(loss)))
            return loss;
    return NULL;
}

Test(tensors, threads_share_tensors_and_have_modes_of_their_own)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3)), *loss = tn_square(x);
    tn_set_grad_mode(false);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, add_gradients, loss), 0);
    for (int i = 0; i < 4; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        cr_expect_null(failure);
    }
    EXPECT_VALUES(tn_grad_of(x), -6 * 200);
}
