/* The plugins in plugins/, on the selected device. Decimal values are PyTorch's, in float64. */
#include "support/support.h"

#include <tenon/author.h>

SCOPED_SUITE(shipped);

static void expect_swiglu(tn_dtype dtype, double tolerance)
{
    tn_tensor *in[] = {tn_parameter(VECTOR(dtype, -3, 0.5, 2)),
                       tn_parameter(VECTOR(dtype, 2, -1, 4))};
    tn_tensor *y = tn_call("fused.swiglu", in, 2, NULL);
    cr_expect_eq(tn_dtype_of(y), dtype);
    EXPECT_CLOSE(y, tolerance, -0.2845552391, -0.3112296656, 7.046376624);
    ASSERT_OK(tn_backward_with(y, VECTOR(dtype, 1, 2, 3)));
    EXPECT_CLOSE(tn_grad_of(in[0]), tolerance, -0.176208212, -1.479922375, 13.08941099);
    EXPECT_CLOSE(tn_grad_of(in[1]), tolerance, -0.1422776195, 0.6224593312, 5.284782468);
}

Test(shipped, swiglu_and_its_gradients_are_pytorchs)
{
    expect_swiglu(TN_FLOAT32, 1e-6);
    expect_swiglu(TN_BFLOAT16, 0x1p-8);
}

Test(shipped, focal_loss_and_its_gradient_are_pytorchs)
{
    tn_tensor *in[] = {tn_parameter(VECTOR(TN_FLOAT64, -2, 0.5, 3)), VECTOR(TN_FLOAT64, 1, 0, 1)};
    EXPECT_CLOSE(tn_call("vision.focal_loss", in, 2, NULL), 1e-9, 0.4125195449, 0.2830587006,
                 2.732083112e-05);
    tn_named_attribute mean[] = {{"reduction", {.integer = 1}}, {0}};
    tn_tensor *loss = tn_call("vision.focal_loss", in, 2, mean);
    EXPECT_CLOSE(loss, 1e-9, 0.2318685221);
    ASSERT_OK(tn_backward(loss));
    EXPECT_CLOSE(tn_grad_of(in[0]), 1e-9, -0.0897261442, 0.1315379555, -2.623932054e-05);
    tn_named_attribute negative[] = {{"gamma", {.number = -1}}, {0}};
    EXPECT_ERROR(tn_call("vision.focal_loss", in, 2, negative), TN_ERROR_ARGUMENT, "gamma is -1");
}

static void expect_near(tn_tensor *got, tn_tensor *expected)
{
    tn_device *cpu;
    ASSERT_OK(tn_device_find("cpu", &cpu));
    tn_tensor *close = tn_isclose(tn_to(got, cpu), expected, 1e-11, 1e-11, false);
    EXPECT_INTEGERS(tn_all(close, TN_ALL_AXES, false), 1);
}

/* The recurrence, a step at a time with built-in ops. Gives y, and leaves the last state. */
static tn_tensor *unrolled_scan(tn_tensor *const *in, tn_tensor **state)
{
    tn_tensor *y = NULL;
    *state = in[4];
    for (int64_t t = 0; t < tn_size(in[0], 1); t++) {
        tn_tensor *now[4];
        for (int i = 0; i < 4; i++)
            now[i] =
                tn_swap_axes(tn_slice(in[i], TN_CUTS(TN_WHOLE, TN_RANGE(t, t + 1))), 1, i ? 2 : 1);
        *state = tn_add(tn_multiply(now[1], *state), tn_multiply(now[2], now[0]));
        tn_tensor *row = tn_sum(tn_multiply(now[3], *state), TN_AXES(1), true);
        y = y ? tn_concat((tn_tensor *[]){y, row}, 2, 1) : row;
    }
    return y;
}

static tn_tensor *both_squared(tn_tensor *y, tn_tensor *state)
{
    return tn_add(tn_sum(tn_square(y), TN_ALL_AXES, false),
                  tn_sum(tn_square(state), TN_ALL_AXES, false));
}

Test(shipped, the_scan_and_its_gradients_are_those_of_the_unrolled_recurrence)
{
    const tn_shape shapes[] = {TN_SHAPE(2, 37, 67), TN_SHAPE(2, 37, 5), TN_SHAPE(2, 37, 5),
                               TN_SHAPE(2, 37, 5), TN_SHAPE(2, 5, 67)};
    tn_device *device;
    ASSERT_OK(tn_device_find(NULL, &device));
    ASSERT_OK(tn_select_backend("cpu"));
    tn_tensor *generator = tn_generator(3), *plain[5], *in[5], *outputs[TN_MAX_OUTPUTS], *state;
    for (int i = 0; i < 5; i++) {
        plain[i] = tn_parameter(tn_uniform(generator, shapes[i], -1, 1, TN_FLOAT64));
        in[i] = tn_parameter(tn_to(tn_detach(plain[i]), device));
    }
    const tn_op *scan;
    int count;
    ASSERT_OK(tn_op_find("ssm.selective_scan", &scan));
    ASSERT_OK(tn_op_invoke(scan, in, 5, NULL, 0, outputs, &count));
    cr_assert_eq(count, 2);
    tn_tensor *y = unrolled_scan(plain, &state);
    expect_near(outputs[0], y);
    expect_near(outputs[1], state);
    ASSERT_OK(tn_backward(both_squared(outputs[0], outputs[1])));
    ASSERT_OK(tn_backward(both_squared(y, state)));
    for (int i = 0; i < 5; i++)
        expect_near(tn_grad_of(in[i]), tn_grad_of(plain[i]));
}

Test(shipped, the_live_check_covers_a_reference_with_no_fallback)
{
    ASSERT_OK(tn_set_setting("TENON_FALLBACK", "error"));
    tn_tensor *x = tn_from_data((float[]){1, 2, 3}, TN_SHAPE(3, 1), TN_FLOAT32);
    ASSERT_OK(tn_check_against("ref"));
    EXPECT_VALUES(tn_call("ssm.selective_scan", (tn_tensor *[]){x, x, x, x}, 4, NULL), 1, 12, 81);
    cr_expect_geq(tn_live_counts().passed, 1);
    cr_expect_eq(tn_live_counts().skipped, 0);
}
