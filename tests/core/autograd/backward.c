/* The backward pass. `tenon check --suite grads` holds the formulas to finite differences; these
 * are the rules that it cannot see. Values at the edges are PyTorch's. */
#include "support/support.h"

SCOPED_SUITE(backward);

static tn_tensor *total(tn_tensor *x)
{
    return tn_sum(x, TN_ALL_AXES, false);
}

Test(backward, gradients_add_up_over_uses_passes_and_broadcast_axes)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 1, 2));
    tn_tensor *loss = total(tn_add(tn_multiply(x, x), tn_multiply(x, counting(TN_SHAPE(3, 1)))));
    EXPECT_ERROR(tn_grad_of(x), TN_ERROR_AUTOGRAD, "no backward pass");
    ASSERT_OK(tn_backward(loss));
    EXPECT_VALUES(tn_grad_of(x), 9, 15);
    ASSERT_OK(tn_backward(loss));
    EXPECT_VALUES(tn_grad_of(x), 18, 30);
    ASSERT_OK(tn_zero_grad(x));
    cr_expect_not(tn_has_grad(x));
}

Test(backward, a_gradient_has_its_parameters_dtype_and_memory_of_its_own)
{
    tn_tensor *a = tn_parameter(VECTOR(TN_FLOAT64, 1)), *b = tn_parameter(VECTOR(TN_FLOAT64, 2));
    tn_tensor *half = tn_parameter(VECTOR(TN_FLOAT16, 3)), *cotangent = VECTOR(TN_FLOAT64, 5);
    ASSERT_OK(tn_backward_with(tn_add(tn_add(a, b), half), cotangent));
    cr_expect_eq(tn_dtype_of(tn_grad_of(half)), TN_FLOAT16);
    ASSERT_OK(tn_assign(tn_grad_of(a), tn_scalar(0)));
    EXPECT_VALUES(tn_grad_of(b), 5);
    EXPECT_VALUES(cotangent, 5);
}

Test(backward, gradients_have_gradients)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT64, 2));
    tn_tensor *y = tn_multiply(tn_pow(x, tn_scalar(3)), x);
    const double derivatives[] = {32, 48, 48, 24};
    for (int order = 0; order < 4; order++) {
        ASSERT_OK(tn_grad(y, &x, 1, &(tn_grad_options){.create_graph = true}, &y));
        EXPECT_CLOSE(y, 1e-14, derivatives[order]);
    }
    cr_expect_not(tn_has_grad(x));
}

Test(backward, grad_reaches_inner_tensors_and_gives_zeros_for_unused_ones)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3)), *inner = tn_square(x), *gradients[3];
    tn_tensor *inputs[] = {inner, x, tn_parameter(VECTOR(TN_FLOAT32, 1, 1))};
    ASSERT_OK(tn_grad(tn_square(inner), inputs, 3, NULL, gradients));
    EXPECT_VALUES(gradients[0], 18);
    EXPECT_VALUES(gradients[1], 108);
    EXPECT_VALUES(gradients[2], 0, 0);
    cr_expect_not(tn_requires_grad(gradients[1]));
}

Test(backward, nothing_is_recorded_without_grad_mode_or_past_detach)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3));
    cr_expect(tn_set_grad_mode(false));
    tn_tensor *unrecorded = tn_square(x);
    cr_expect_not(tn_set_grad_mode(true));
    EXPECT_FAILURE(tn_backward(unrecorded), TN_ERROR_AUTOGRAD, "grad mode");
    ASSERT_OK(tn_backward(tn_multiply(x, tn_detach(x))));
    EXPECT_VALUES(tn_grad_of(x), 3);
}

static void expect_pair(tn_tensor *(*op)(tn_tensor *, tn_tensor *), tn_tensor *a, tn_tensor *b,
                        const double *for_a, size_t count, const double *for_b, size_t b_count)
{
    a = tn_parameter(a);
    b = tn_parameter(b);
    ASSERT_OK(tn_backward(total(op(a, b))));
    EXPECT_NOTHING(values_differ(tn_grad_of(a), 1e-13, for_a, count));
    EXPECT_NOTHING(values_differ(tn_grad_of(b), 1e-13, for_b, b_count));
}

static tn_tensor *maximum_to_first(tn_tensor *a, tn_tensor *b)
{
    return tn_maximum_with(a, b, TN_TIES_FIRST);
}

static tn_tensor *minimum_to_second(tn_tensor *a, tn_tensor *b)
{
    return tn_minimum_with(a, b, TN_TIES_SECOND);
}

Test(backward, ties_are_shared_unless_an_attribute_says_otherwise)
{
    tn_tensor *a = VECTOR(TN_FLOAT32, 1, 2, 3), *b = VECTOR(TN_FLOAT32, 2, 2, 2);
    expect_pair(tn_maximum, a, b, DOUBLES(0, 0.5, 1), DOUBLES(1, 0.5, 0));
    expect_pair(tn_minimum, a, b, DOUBLES(1, 0.5, 0), DOUBLES(0, 0.5, 1));
    expect_pair(maximum_to_first, a, b, DOUBLES(0, 1, 1), DOUBLES(1, 0, 0));
    expect_pair(minimum_to_second, a, b, DOUBLES(1, 0, 0), DOUBLES(0, 1, 1));
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 5, 1, 5));
    ASSERT_OK(tn_backward(tn_max(x, TN_ALL_AXES, false)));
    EXPECT_VALUES(tn_grad_of(x), 0.5, 0, 0.5);
}

Test(backward, edges_agree_with_pytorch)
{
    expect_pair(tn_pow, VECTOR(TN_FLOAT64, 0, 0, 0, 0, 2, -2),
                VECTOR(TN_FLOAT64, 0, 1, 2, -1, 0.5, 3),
                DOUBLES(0, 1, 0, -INFINITY, 0.353553390593274, 12),
                DOUBLES(0, 0, 0, -INFINITY, 0.980258143468547, NAN));
    expect_pair(tn_log_base, VECTOR(TN_FLOAT64, 8, 100), VECTOR(TN_FLOAT64, 2, 10),
                DOUBLES(0.18033688011112, 0.00434294481903252),
                DOUBLES(-2.16404256133345, -0.0868588963806503));
    tn_tensor *zero = tn_parameter(VECTOR(TN_FLOAT32, 0)), *slope;
    ASSERT_OK(tn_grad(tn_add(tn_relu(zero), tn_abs(zero)), &zero, 1, NULL, &slope));
    EXPECT_VALUES(slope, 0);
    ASSERT_OK(tn_grad(tn_where(tn_greater(zero, tn_scalar(0)), tn_log(zero), zero), &zero, 1, NULL,
                      &slope));
    EXPECT_VALUES(slope, NAN);
    tn_tensor *x = tn_parameter(tn_reshape(VECTOR(TN_FLOAT32, 2, 0, 3, 0, 0, 3), TN_SHAPE(2, 3)));
    ASSERT_OK(tn_backward(total(tn_prod(x, TN_AXES(1), false))));
    EXPECT_CLOSE(tn_grad_of(x), 1e-6, 0, 6, 0, 0, 0, 0);
    tn_tensor *far = tn_parameter(VECTOR(TN_FLOAT32, -1e30, 1e30));
    ASSERT_OK(tn_backward(total(tn_add(tn_sigmoid(far), tn_tanh(far)))));
    EXPECT_VALUES(tn_grad_of(far), 0, 0);
}

Test(backward, a_changed_saved_tensor_fails_by_name_and_no_gradient_is_stored)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 1)),
              *other = tn_parameter(VECTOR(TN_FLOAT32, 1));
    tn_tensor *factor = VECTOR(TN_FLOAT32, 2), *offset = VECTOR(TN_FLOAT32, 2);
    tn_tensor *loss = tn_add(tn_multiply(x, factor), other), *harmless = tn_add(x, offset);
    ASSERT_OK(tn_set(tn_flip(factor, TN_ALL_AXES), TN_INDEX(0), 3));
    ASSERT_OK(tn_set(offset, TN_INDEX(0), 3));
    EXPECT_FAILURE(tn_backward(loss), TN_ERROR_AUTOGRAD, "multiply", "input 1", "changed in place");
    cr_expect_not(tn_has_grad(other));
    ASSERT_OK(tn_backward(harmless));
}

static int64_t bytes_in_use(void)
{
    tn_device_stats stats;
    ASSERT_OK(tn_device_get_stats(NULL, &stats));
    return stats.bytes_in_use;
}

static tn_status squared_thrice(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    outputs[0] = total(tn_square(tn_square(tn_square(inputs[0]))));
    return tn_release_saved(outputs[0]); /* which does nothing in a trace */
}

Test(backward, released_tensors_give_their_memory_back_and_are_missed_by_name)
{
    enum { COUNT = 1 << 14 };
    tn_tensor *x = tn_parameter(tn_ones(TN_SHAPE(COUNT), TN_FLOAT32));
    tn_graph *graph;
    ASSERT_OK(tn_trace(squared_thrice, NULL, &x, 1, 1, NULL, &graph));
    for (int compiled = 0; compiled < 2; compiled++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *loss =
            tn_scope_return(scope, compiled ? tn_graph_call(graph, &x, 1)
                                            : total(tn_square(tn_square(tn_square(x)))));
        ASSERT_OK(tn_backward(loss));
        const int64_t before = bytes_in_use();
        ASSERT_OK(tn_release_saved(loss));
        ASSERT_OK(tn_release_saved(loss));
        cr_expect_geq(before - bytes_in_use(), COUNT * (int64_t)sizeof(float));
        EXPECT_FAILURE(tn_backward(loss), TN_ERROR_AUTOGRAD, compiled ? "graph" : "square",
                       "tn_release_saved");
        EXPECT_VALUES(loss, COUNT);
        EXPECT_VALUES(total(tn_grad_of(x)), 8.0 * COUNT * (1 + compiled));
    }
    tn_graph_free(graph);
}

Test(backward, ops_that_save_no_values_are_walked_again_after_a_release)
{
    tn_tensor *x = tn_parameter(counting(TN_SHAPE(2, 2)));
    tn_tensor *row = tn_slice(tn_matrix_transpose(tn_add(x, x)), TN_CUTS(TN_RANGE(0, 1)));
    tn_tensor *shared = tn_reshape(row, TN_SHAPE(2));
    for (int pass = 0; pass < 2; pass++) {
        tn_tensor *loss = total(tn_square(shared));
        ASSERT_OK(tn_backward(loss));
        ASSERT_OK(tn_release_saved(loss));
    }
    EXPECT_VALUES(tn_grad_of(x), 0, 0, 32, 0);
    ASSERT_OK(tn_release_saved(x));
    ASSERT_OK(tn_release_saved(tn_scalar(1)));
    EXPECT_FAILURE(tn_release_saved(NULL), TN_ERROR_ARGUMENT, "NULL");
}

Test(backward, a_write_that_would_lose_a_gradient_is_refused)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 1, 2)), *plain = VECTOR(TN_FLOAT32, 0, 0);
    tn_set_grad_mode(false);
    tn_tensor *view = tn_slice(x, TN_CUTS(TN_AT(0)));
    ASSERT_OK(tn_assign(view, tn_scalar(5)));
    tn_set_grad_mode(true);
    EXPECT_FAILURE(tn_assign(x, plain), TN_ERROR_AUTOGRAD, "tn_slice_update");
    EXPECT_FAILURE(tn_assign(plain, x), TN_ERROR_AUTOGRAD, "tn_slice_update");
    EXPECT_FAILURE(tn_assign(view, tn_scalar(0)), TN_ERROR_AUTOGRAD, "base");
    ASSERT_OK(tn_set(tn_detach(x), TN_INDEX(1), 6));
    EXPECT_VALUES(x, 5, 6);
}

Test(backward, misuse_is_named)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 1, 2)), *plain = VECTOR(TN_FLOAT32, 1),
              *gradient;
    EXPECT_FAILURE(tn_backward(x), TN_ERROR_SHAPE, "(2)", "cotangent");
    EXPECT_FAILURE(tn_backward_with(x, plain), TN_ERROR_SHAPE, "(1)", "(2)");
    EXPECT_FAILURE(tn_backward(tn_matmul(x, plain)), TN_ERROR_SHAPE, "matmul: (2) by (1)");
    EXPECT_FAILURE(tn_grad(total(x), &plain, 1, NULL, &gradient), TN_ERROR_AUTOGRAD, "input 0");
    EXPECT_ERROR(gradient, TN_ERROR_AUTOGRAD, "input 0");
    EXPECT_ERROR(tn_parameter(VECTOR(TN_INT32, 1)), TN_ERROR_DTYPE, "int32");
    EXPECT_ERROR(tn_grad_of(tn_square(x)), TN_ERROR_AUTOGRAD, "not a parameter");
}

Test(backward, a_deep_graph_is_walked_and_freed_without_recursion)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 1)), *y = x;
    tn_scope *scope = tn_scope_open();
    for (int i = 0; i < 200000; i++)
        y = tn_identity(y);
    ASSERT_OK(tn_backward(tn_scope_return(scope, y)));
    EXPECT_VALUES(tn_grad_of(x), 1);
}
