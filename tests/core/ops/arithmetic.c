/* Element-wise ops. Expected values are IEEE 754's, or PyTorch's in float64. */
#include "support/support.h"

SCOPED_SUITE(arithmetic);

Test(arithmetic, operands_broadcast)
{
    tn_tensor *sum = tn_add(counting(TN_SHAPE(2, 1)), VECTOR(TN_FLOAT32, 10, 20, 30));
    EXPECT_SHAPE(sum, "(2, 3)");
    EXPECT_VALUES(sum, 10, 20, 30, 11, 21, 31);
    EXPECT_SHAPE(tn_add(counting(TN_SHAPE(0, 3)), counting(TN_SHAPE(1))), "(0, 3)");
    EXPECT_ERROR(tn_add(counting(TN_SHAPE(2, 3)), counting(TN_SHAPE(4))), TN_ERROR_SHAPE,
                 "add: ", "(2, 3)", "(4)", "3 != 4");
}

Test(arithmetic, strict_mode_refuses_unequal_shapes_but_not_scalars_or_gradients)
{
    tn_tensor *x = tn_parameter(counting(TN_SHAPE(2, 2)));
    cr_expect_not(tn_set_strict_shapes(true));
    EXPECT_ERROR(tn_add(x, counting(TN_SHAPE(2))), TN_ERROR_SHAPE, "(2, 2)", "(2)", "strict");
    EXPECT_VALUES(tn_add(x, tn_scalar(1)), 1, 2, 3, 4);
    ASSERT_OK(tn_backward(tn_sum(tn_softmax(x, TN_AXES(1)), TN_ALL_AXES, false)));
    cr_expect(tn_set_strict_shapes(false));
}

Test(arithmetic, a_scalar_stands_on_either_side)
{
    tn_tensor *x = VECTOR(TN_FLOAT64, 2, 8), *four = tn_scalar(4);
    EXPECT_VALUES(tn_subtract(x, four), -2, 4);
    EXPECT_VALUES(tn_subtract(four, x), 2, -4);
    EXPECT_VALUES(tn_divide(x, four), 0.5, 2);
    EXPECT_VALUES(tn_divide(four, x), 2, 0.5);
    EXPECT_CLOSE(tn_pow(x, four), 1e-15, 16, 4096);
    EXPECT_CLOSE(tn_pow(four, x), 1e-15, 16, 65536);
    EXPECT_CLOSE(tn_log_base(x, four), 1e-15, 0.5, 1.5);
    EXPECT_CLOSE(tn_log_base(four, x), 1e-15, 2, 2.0 / 3);
    EXPECT_VALUES(tn_maximum(four, x), 4, 8);
    EXPECT_VALUES(tn_minimum(x, four), 2, 4);
    EXPECT_VALUES(tn_multiply(tn_scalar(0.1), x), 0.2, 0.8);
}

Test(arithmetic, a_scalar_takes_the_dtype_of_its_own_kind)
{
    tn_tensor *small = VECTOR(TN_INT8, 100), *half = VECTOR(TN_FLOAT16, 0x1p-10);
    cr_expect_eq(tn_dtype_of(tn_add(small, tn_scalar_int(1))), TN_INT8);
    cr_expect_eq(tn_dtype_of(tn_add(small, tn_scalar(1))), TN_FLOAT32);
    cr_expect_eq(tn_dtype_of(tn_add(VECTOR(TN_BOOL, 1), tn_scalar_int(1))), TN_INT64);
    cr_expect_eq(tn_dtype_of(tn_add(tn_scalar(1), tn_scalar_int(1))), TN_FLOAT32);
    cr_expect_eq(tn_dtype_of(tn_add(tn_scalar_int(1), tn_scalar_int(1))), TN_INT64);
    cr_expect_eq(tn_dtype_of(tn_divide(small, small)), TN_FLOAT32);
    tn_tensor *scaled = tn_multiply(half, tn_scalar(65536)); /* more than float16 holds */
    cr_expect_eq(tn_dtype_of(scaled), TN_FLOAT16);
    EXPECT_VALUES(scaled, 64);
    EXPECT_INTEGERS(tn_add(VECTOR(TN_INT64, 0), tn_scalar_int(INT64_MAX - 1)), INT64_MAX - 1);
}

Test(arithmetic, dtypes_with_nothing_in_common_are_refused)
{
    EXPECT_ERROR(tn_add(VECTOR(TN_UINT64, 1), VECTOR(TN_INT8, 1)), TN_ERROR_DTYPE, "add", "uint64",
                 "int8");
    EXPECT_ERROR(tn_bitwise_and(VECTOR(TN_FLOAT32, 1), tn_scalar_int(1)), TN_ERROR_DTYPE,
                 "float32");
    EXPECT_ERROR(tn_subtract(VECTOR(TN_BOOL, 1), VECTOR(TN_BOOL, 1)), TN_ERROR_DTYPE, "bool");
    EXPECT_ERROR(tn_where(VECTOR(TN_INT8, 1), tn_scalar(1), tn_scalar(2)), TN_ERROR_DTYPE, "int8",
                 "bool");
}

Test(arithmetic, extremes_pass_nan_on_and_order_the_zeros)
{
    for (tn_dtype dtype = TN_FLOAT16; dtype <= TN_FLOAT64; dtype++) {
        tn_tensor *a = VECTOR(dtype, NAN, 1, -0.0, 0.0), *b = VECTOR(dtype, 1, NAN, 0.0, -0.0);
        EXPECT_VALUES(tn_maximum(a, b), NAN, NAN, 0.0, 0.0);
        EXPECT_VALUES(tn_minimum(a, b), NAN, NAN, -0.0, -0.0);
        EXPECT_VALUES(tn_relu(VECTOR(dtype, NAN, -0.0, -1, 2)), NAN, 0.0, 0.0, 2);
    }
}

Test(arithmetic, integers_wrap_and_never_trap)
{
    EXPECT_INTEGERS(tn_add(VECTOR(TN_INT8, 127), tn_scalar_int(1)), -128);
    EXPECT_INTEGERS(tn_multiply(VECTOR(TN_UINT16, 65535), VECTOR(TN_UINT16, 65535)), 1);
    tn_tensor *a = INTEGER_VECTOR(TN_INT64, INT64_MIN, 7, -7), *b = VECTOR(TN_INT64, -1, 0, 2);
    EXPECT_INTEGERS(tn_trunc_divide(a, b), INT64_MIN, 0, -3);
    EXPECT_INTEGERS(tn_fmod(a, b), 0, 0, -1);
    EXPECT_INTEGERS(tn_abs(a), INT64_MIN, 7, 7);
    EXPECT_INTEGERS(
        tn_pow(VECTOR(TN_INT32, 3, 2, -1, 1, 0, 2), VECTOR(TN_INT32, 4, -1, -3, -2, 0, 32)), 81, 0,
        -1, 1, 1, 0);
    tn_tensor *x = VECTOR(TN_INT8, -8, -8, 8, 8), *count = VECTOR(TN_INT8, 1, 8, 100, -1);
    EXPECT_INTEGERS(tn_bitwise_right_shift(x, count), -4, -1, 0, 0);
    EXPECT_INTEGERS(tn_bitwise_left_shift(x, count), -16, 0, 0, 0);
    EXPECT_INTEGERS(tn_add(VECTOR(TN_BOOL, 1, 1, 0), VECTOR(TN_BOOL, 1, 0, 0)), 1, 1, 0);
}

Test(arithmetic, a_comparison_with_a_scalar_does_not_wrap_it)
{
    EXPECT_INTEGERS(tn_less(VECTOR(TN_UINT8, 200), tn_scalar_int(300)), 1);
    EXPECT_INTEGERS(tn_equal(VECTOR(TN_UINT8, 255), tn_scalar_int(-1)), 0);
    EXPECT_INTEGERS(tn_greater(VECTOR(TN_UINT64, 0), tn_scalar_int(-1)), 1);
    EXPECT_INTEGERS(tn_greater_equal(VECTOR(TN_FLOAT32, 1, 2, NAN), tn_scalar(2)), 0, 1, 0);
}

Test(arithmetic, casts_saturate_and_round_to_even)
{
    tn_tensor *x = VECTOR(TN_FLOAT32, NAN, INFINITY, -1e30, -2.9, 200.9);
    EXPECT_INTEGERS(tn_astype(x, TN_INT8), 0, 127, -128, -2, 127);
    EXPECT_INTEGERS(tn_astype(x, TN_UINT8), 0, 255, 0, 0, 200);
    EXPECT_INTEGERS(tn_astype(x, TN_INT64), 0, INT64_MAX, INT64_MIN, -2, 200);
    EXPECT_INTEGERS(tn_astype(VECTOR(TN_FLOAT32, NAN, -0.0, 1e-40), TN_BOOL), 1, 0, 1);
    EXPECT_VALUES(VECTOR(TN_FLOAT16, 2049, 2051, 65519, 65520, 0x1p-24, 0x1p-25, -0x1.8p-24), 2048,
                  2052, 65504, INFINITY, 0x1p-24, 0, -0x1p-23);
    EXPECT_VALUES(VECTOR(TN_BFLOAT16, 257, 259, 0x1.ffp127, 0x1p-133), 256, 260, INFINITY,
                  0x1p-133);
    EXPECT_VALUES(tn_round(VECTOR(TN_FLOAT32, 0.5, 1.5, 2.5, -0.5)), 0, 2, 2, -0.0);
}

Test(arithmetic, half_types_are_stored_in_their_standard_formats)
{
    uint16_t bits[2];
    ASSERT_OK(tn_read(VECTOR(TN_FLOAT32, 1, -2.5), bits, 2, TN_FLOAT16));
    cr_expect(bits[0] == 0x3c00 && bits[1] == 0xc100);
    ASSERT_OK(tn_read(VECTOR(TN_FLOAT32, 1, -2.5), bits, 2, TN_BFLOAT16));
    cr_expect(bits[0] == 0x3f80 && bits[1] == 0xc020);
}

Test(arithmetic, a_half_composite_is_rounded_once)
{
    /* log(10) / log(3) is 2.0959. With each step rounded to bfloat16 it
     * would be 2.296875 / 1.1015625, which rounds to 2.078125. */
    EXPECT_VALUES(tn_log_base(VECTOR(TN_BFLOAT16, 10), VECTOR(TN_BFLOAT16, 3)), 2.09375);
}

Test(arithmetic, functions_agree_with_pytorch_at_one_half)
{
    const struct {
        tn_tensor *(*function)(tn_tensor *);
        double value;
    } cases[] = {{tn_sqrt, 0.707106781186548},
                 {tn_exp, 1.64872127070013},
                 {tn_exp2, 1.41421356237309},
                 {tn_expm1, 0.648721270700128},
                 {tn_log, -0.693147180559945},
                 {tn_log2, -1},
                 {tn_log10, -0.301029995663981},
                 {tn_log1p, 0.405465108108164},
                 {tn_sin, 0.479425538604203},
                 {tn_cos, 0.877582561890373},
                 {tn_tan, 0.54630248984379},
                 {tn_asin, 0.523598775598299},
                 {tn_acos, 1.0471975511966},
                 {tn_atan, 0.463647609000806},
                 {tn_sinh, 0.521095305493747},
                 {tn_cosh, 1.12762596520638},
                 {tn_tanh, 0.46211715726001},
                 {tn_erf, 0.520499877813047},
                 {tn_sigmoid, 0.622459331201855},
                 {tn_square, 0.25},
                 {tn_negative, -0.5},
                 {tn_ceil, 1},
                 {tn_floor, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT_CLOSE(cases[i].function(VECTOR(TN_FLOAT64, 0.5)), 1e-14, cases[i].value);
    EXPECT_CLOSE(tn_atan2(VECTOR(TN_FLOAT64, 1), tn_scalar(-1)), 1e-15, 3 * M_PI_4);
}

Test(arithmetic, a_number_attribute_is_not_frozen_by_the_first_call)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, -4, 4));
    for (int i = 1; i <= 2; i++) {
        tn_tensor *y = tn_leaky_relu(x, 0.25 * i), *slope;
        EXPECT_VALUES(y, -i, 4);
        ASSERT_OK(tn_grad(tn_sum(y, TN_ALL_AXES, false), &x, 1, NULL, &slope));
        EXPECT_VALUES(slope, 0.25 * i, 1);
    }
}

Test(arithmetic, one_pass_gives_the_bits_of_its_steps_run_one_by_one)
{
    tn_tensor *generator = tn_generator(1), *one = tn_scalar(1);
    tn_tensor *x = tn_uniform(generator, TN_SHAPE(1000), -9, 9, TN_FLOAT32);
    tn_tensor *steps = tn_divide(one, tn_add(tn_exp(tn_negative(x)), one));
    EXPECT_INTEGERS(tn_min(tn_equal(tn_sigmoid(x), steps), TN_ALL_AXES, false), 1);

    /* parameter - gradient * rate: a contracted multiply-add would round once, not twice. */
    tn_tensor *grad = tn_uniform(generator, TN_SHAPE(1000), -9, 9, TN_FLOAT32),
              *rate = tn_scalar(0.7);
    steps = tn_subtract(x, tn_multiply(grad, rate));
    tn_tensor *fused = tn_call("sgd_update", (tn_tensor *[]){x, grad, rate}, 3, NULL);
    EXPECT_INTEGERS(tn_min(tn_equal(fused, steps), TN_ALL_AXES, false), 1);
    EXPECT_VALUES(tn_multiply(VECTOR(TN_FLOAT32, INFINITY, -1), tn_scalar(0)), NAN, -0.0);
}

Test(arithmetic, a_quotient_by_one_number_is_rounded_once)
{
    tn_tensor *x = VECTOR(TN_FLOAT32, 5, 0x3p-149, 0x1p127, -0.0);
    EXPECT_VALUES(tn_divide(x, tn_scalar(-2)), -2.5, -0x2p-149, -0x1p126, 0);
    EXPECT_VALUES(tn_divide(x, tn_scalar(3)), 5.0F / 3, 0x1p-149, 0x1p127F / 3, -0.0);
    EXPECT_VALUES(tn_divide(x, tn_scalar(0x1p-140)), INFINITY, 0x3p-9, INFINITY, -0.0);
}
