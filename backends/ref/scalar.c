/* What each opcode means for one element. A float32 result is the float64 one, rounded: for
 * + - * / and sqrt that is the correctly rounded value. */
#include "ref.h"

#include <math.h>

/* Of an integer or a bool. */
static int width_of(tn_dtype dtype)
{
    static const int widths[TN_DTYPE_END] = {
        [TN_BOOL] = 8,   [TN_INT8] = 8,    [TN_UINT8] = 8,  [TN_INT16] = 16, [TN_UINT16] = 16,
        [TN_INT32] = 32, [TN_UINT32] = 32, [TN_INT64] = 64, [TN_UINT64] = 64};
    return widths[dtype];
}

static ref_value wrapped(uint64_t bits, tn_dtype dtype)
{
    if (dtype == TN_INT64 || dtype == TN_UINT64)
        return (ref_value){.bits = bits};
    uint64_t top = UINT64_C(1) << (width_of(dtype) - 1), low = bits & (2 * top - 1);
    return (ref_value){.bits = tn_dtype_in(dtype, TN_SIGNED) ? (low ^ top) - top : low};
}

/* The half types, by their bits of fraction and the bias of their exponent. */
static int fraction_bits(tn_dtype dtype)
{
    return dtype == TN_FLOAT16 ? 10 : 7;
}

static int bias_of(tn_dtype dtype)
{
    return dtype == TN_FLOAT16 ? 15 : 127;
}

static double decode_half(uint16_t bits, tn_dtype dtype)
{
    int width = fraction_bits(dtype), bias = bias_of(dtype);
    int exponent = (bits & 0x7fff) >> width, fraction = bits & ((1 << width) - 1);
    double size = exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
                  : exponent == 0          ? ldexp(fraction, 1 - bias - width)
                                  : ldexp(fraction + (1 << width), exponent - bias - width);
    return bits >> 15 ? -size : size;
}

static uint16_t encode_half(double value, tn_dtype dtype)
{
    int width = fraction_bits(dtype), bias = bias_of(dtype), infinity = (2 * bias + 1) << width;
    int bits = isnan(value) ? infinity | 1 << (width - 1) : infinity;
    if (isfinite(value)) {
        int exponent = value == 0 || ilogb(value) < 1 - bias ? 1 - bias : ilogb(value);
        /* A fraction that rounds up to 2 carries into the exponent. */
        int steps = (int)nearbyint(ldexp(fabs(value), width - exponent));
        bits = ((exponent + bias - 1) << width) + steps;
        bits = bits < infinity ? bits : infinity;
    }
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

static ref_value rounded(double value, tn_dtype dtype)
{
    if (tn_dtype_in(dtype, TN_HALVES))
        value = decode_half(encode_half(value, dtype), dtype);
    return (ref_value){.real = dtype == TN_FLOAT32 ? (float)value : value};
}

ref_value ref_load(tn_dtype dtype, const void *buffer, int64_t element)
{
    switch (dtype) {
    case TN_FLOAT64:
        return (ref_value){.real = ((const double *)buffer)[element]};
    case TN_FLOAT32:
        return (ref_value){.real = ((const float *)buffer)[element]};
    case TN_FLOAT16:
    case TN_BFLOAT16:
        return (ref_value){.real = decode_half(((const uint16_t *)buffer)[element], dtype)};
    case TN_INT64:
    case TN_UINT64:
        return (ref_value){.bits = ((const uint64_t *)buffer)[element]};
    case TN_INT32:
    case TN_UINT32:
        return wrapped(((const uint32_t *)buffer)[element], dtype);
    case TN_INT16:
    case TN_UINT16:
        return wrapped(((const uint16_t *)buffer)[element], dtype);
    default:
        return wrapped(((const uint8_t *)buffer)[element], dtype);
    }
}

void ref_store(tn_dtype dtype, void *buffer, int64_t element, ref_value value)
{
    if (dtype == TN_FLOAT64)
        ((double *)buffer)[element] = value.real;
    else if (dtype == TN_FLOAT32)
        ((float *)buffer)[element] = (float)value.real;
    else if (tn_dtype_in(dtype, TN_HALVES))
        ((uint16_t *)buffer)[element] = encode_half(value.real, dtype);
    else if (width_of(dtype) == 64)
        ((uint64_t *)buffer)[element] = value.bits;
    else if (width_of(dtype) == 32)
        ((uint32_t *)buffer)[element] = (uint32_t)value.bits;
    else if (width_of(dtype) == 16)
        ((uint16_t *)buffer)[element] = (uint16_t)value.bits;
    else
        ((uint8_t *)buffer)[element] = (uint8_t)value.bits;
}

static ref_value saturated(double value, tn_dtype dtype)
{
    bool has_sign = tn_dtype_in(dtype, TN_SIGNED);
    int digits = width_of(dtype) - has_sign;
    uint64_t largest = UINT64_MAX >> (64 - digits);
    if (isnan(value) || (!has_sign && value <= 0))
        return (ref_value){.bits = 0};
    if (fabs(value) >= ldexp(1, digits))
        return (ref_value){.bits = value > 0 ? largest : ~largest};
    return has_sign ? (ref_value){.integer = (int64_t)value} : (ref_value){.bits = (uint64_t)value};
}

ref_value ref_cast(ref_value value, tn_dtype from, tn_dtype to)
{
    bool from_float = tn_dtype_in(from, TN_FLOATS), has_sign = tn_dtype_in(from, TN_SIGNED);
    if (to == TN_BOOL)
        return (ref_value){.bits = from_float ? value.real != 0 : value.bits != 0};
    if (!tn_dtype_in(to, TN_FLOATS))
        return from_float ? saturated(value.real, to) : wrapped(value.bits, to);
    if (from_float)
        return rounded(value.real, to);
    if (to == TN_FLOAT32) /* not by way of float64, which would round twice */
        return (ref_value){.real = has_sign ? (float)value.integer : (float)value.bits};
    return rounded(has_sign ? (double)value.integer : (double)value.bits, to);
}

static double greater_of(double a, double b)
{
    if (isnan(a) || isnan(b))
        return NAN;
    return a > b || (a == b && signbit(b)) ? a : b;
}

static double on_reals(tn_opcode opcode, double a, double b)
{
    static double (*const unary[TN_OPCODE_END])(double) = {
        [TN_OPCODE_FLOOR] = floor, [TN_OPCODE_CEIL] = ceil,   [TN_OPCODE_ROUND] = nearbyint,
        [TN_OPCODE_TRUNC] = trunc, [TN_OPCODE_SQRT] = sqrt,   [TN_OPCODE_EXP] = exp,
        [TN_OPCODE_EXP2] = exp2,   [TN_OPCODE_EXPM1] = expm1, [TN_OPCODE_LOG] = log,
        [TN_OPCODE_LOG2] = log2,   [TN_OPCODE_LOG10] = log10, [TN_OPCODE_LOG1P] = log1p,
        [TN_OPCODE_SIN] = sin,     [TN_OPCODE_COS] = cos,     [TN_OPCODE_TAN] = tan,
        [TN_OPCODE_ASIN] = asin,   [TN_OPCODE_ACOS] = acos,   [TN_OPCODE_ATAN] = atan,
        [TN_OPCODE_SINH] = sinh,   [TN_OPCODE_COSH] = cosh,   [TN_OPCODE_TANH] = tanh,
        [TN_OPCODE_ERF] = erf,
    };
    /* clang-format off */
    switch (opcode) {
    case TN_OPCODE_ADD: return a + b;
    case TN_OPCODE_SUBTRACT: return a - b;
    case TN_OPCODE_MULTIPLY: return a * b;
    case TN_OPCODE_DIVIDE: return a / b;
    case TN_OPCODE_FMOD: return fmod(a, b);
    case TN_OPCODE_POW: return pow(a, b);
    case TN_OPCODE_ATAN2: return atan2(a, b);
    case TN_OPCODE_MAXIMUM: return greater_of(a, b);
    case TN_OPCODE_MINIMUM: return -greater_of(-a, -b);
    case TN_OPCODE_NEGATIVE: return -a;
    case TN_OPCODE_ABS: return fabs(a);
    default: return unary[opcode] ? unary[opcode](a) : NAN; /* the rest are not for floats */
    }
    /* clang-format on */
}

static uint64_t integer_power(ref_value base, ref_value exponent, bool has_sign)
{
    if (has_sign && exponent.integer < 0 && base.integer != 1 && base.integer != -1)
        return 0;
    uint64_t result = 1;
    for (uint64_t factor = base.bits, left = exponent.bits; left; left /= 2, factor *= factor)
        result *= left % 2 ? factor : 1;
    return result;
}

static uint64_t quotient(ref_value a, ref_value b, bool has_sign)
{
    if (b.bits == 0)
        return 0;
    if (has_sign)
        return b.integer == -1 ? 0 - a.bits : (uint64_t)(a.integer / b.integer);
    return a.bits / b.bits;
}

static uint64_t on_integers(tn_opcode opcode, tn_dtype dtype, ref_value a, ref_value b)
{
    bool has_sign = tn_dtype_in(dtype, TN_SIGNED);
    bool below = has_sign ? a.integer < b.integer : a.bits < b.bits;
    uint64_t sign = has_sign && a.integer < 0 ? UINT64_MAX : 0;
    /* clang-format off */
    switch (opcode) {
    case TN_OPCODE_ADD: return a.bits + b.bits;
    case TN_OPCODE_SUBTRACT: return a.bits - b.bits;
    case TN_OPCODE_MULTIPLY: return a.bits * b.bits;
    case TN_OPCODE_DIVIDE: return quotient(a, b, has_sign);
    case TN_OPCODE_FMOD: return b.bits ? a.bits - quotient(a, b, has_sign) * b.bits : 0;
    case TN_OPCODE_POW: return integer_power(a, b, has_sign);
    case TN_OPCODE_MAXIMUM: return below ? b.bits : a.bits;
    case TN_OPCODE_MINIMUM: return below ? a.bits : b.bits;
    case TN_OPCODE_EQUAL: return a.bits == b.bits;
    case TN_OPCODE_NOT_EQUAL: return a.bits != b.bits;
    case TN_OPCODE_LESS: return below;
    case TN_OPCODE_LESS_EQUAL: return below || a.bits == b.bits;
    case TN_OPCODE_AND: return a.bits & b.bits;
    case TN_OPCODE_OR: return a.bits | b.bits;
    case TN_OPCODE_XOR: return a.bits ^ b.bits;
    case TN_OPCODE_SHIFT_LEFT: return b.bits < 64 ? a.bits << b.bits : 0;
    case TN_OPCODE_SHIFT_RIGHT: return b.bits < 64 ? ((a.bits ^ sign) >> b.bits) ^ sign : sign;
    case TN_OPCODE_MULTIPLY_HIGH: return a.bits * b.bits >> 32;
    case TN_OPCODE_NEGATIVE: return 0 - a.bits;
    default: return sign ? 0 - a.bits : a.bits; /* TN_OPCODE_ABS */
    }
    /* clang-format on */
}

ref_value ref_apply(tn_opcode opcode, tn_dtype dtype, ref_value a, ref_value b)
{
    if (!tn_dtype_in(dtype, TN_FLOATS))
        return wrapped(on_integers(opcode, dtype, a, b), dtype);
    /* clang-format off */
    switch (opcode) {
    case TN_OPCODE_EQUAL: return (ref_value){.bits = a.real == b.real};
    case TN_OPCODE_NOT_EQUAL: return (ref_value){.bits = a.real != b.real};
    case TN_OPCODE_LESS: return (ref_value){.bits = a.real < b.real};
    case TN_OPCODE_LESS_EQUAL: return (ref_value){.bits = a.real <= b.real};
    default: return rounded(on_reals(opcode, a.real, b.real), dtype);
    }
    /* clang-format on */
}

/* ---- The same for `count` elements. The checker's bounds are float64 and use a few opcodes over
 * and over, so those have loops of their own, in which no choice is left. ---- */

#define INLINING __attribute__((flatten))
#define EACH(statement) \
    for (int i = 0; i < count; i++) \
    statement

INLINING void ref_load_each(tn_dtype dtype, const void *buffer, int64_t first, int64_t stride,
                            int count, ref_value *to)
{
    if (stride == 0) {
        ref_value value = ref_load(dtype, buffer, first);
        EACH(to[i] = value);
    } else if (dtype == TN_FLOAT64) {
        EACH(to[i] = ref_load(TN_FLOAT64, buffer, first + i * stride));
    } else {
        EACH(to[i] = ref_load(dtype, buffer, first + i * stride));
    }
}

INLINING void ref_store_each(tn_dtype dtype, void *buffer, int64_t first, int64_t stride, int count,
                             const ref_value *values)
{
    EACH(ref_store(dtype, buffer, first + i * stride, values[i]));
}

static ref_value reinterpreted(ref_value value, tn_dtype from, tn_dtype to)
{
    tn_number raw = {0};
    ref_store(from, &raw, 0, value);
    return ref_load(to, &raw, 0);
}

INLINING void ref_apply_each(const tn_instruction *step, tn_dtype dtype, const ref_value *a,
                             const ref_value *b, const ref_value *c, int count, ref_value *to)
{
    tn_opcode opcode = step->opcode;
    tn_dtype result = step->dtype;
#define COMMON(NAME) \
    case TN_OPCODE_##NAME: \
        if (dtype == TN_FLOAT64) \
            EACH(to[i] = ref_apply(TN_OPCODE_##NAME, TN_FLOAT64, a[i], b[i])); \
        else \
            EACH(to[i] = ref_apply(TN_OPCODE_##NAME, dtype, a[i], b[i])); \
        break
    switch (opcode) {
        COMMON(ADD);
        COMMON(SUBTRACT);
        COMMON(MULTIPLY);
        COMMON(MAXIMUM);
        COMMON(EQUAL);
        COMMON(NOT_EQUAL);
        COMMON(LESS);
        COMMON(LESS_EQUAL);
        COMMON(AND);
        COMMON(OR);
        COMMON(ABS);
    case TN_OPCODE_CAST:
        EACH(to[i] = ref_cast(a[i], dtype, result));
        break;
    case TN_OPCODE_BITCAST:
        EACH(to[i] = reinterpreted(a[i], dtype, result));
        break;
    case TN_OPCODE_WHERE:
        EACH(to[i] = a[i].bits ? b[i] : c[i]);
        break;
    default:
        EACH(to[i] = ref_apply(opcode, dtype, a[i], b[i]));
    }
}
