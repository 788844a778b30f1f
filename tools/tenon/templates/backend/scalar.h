/* What each dtype and opcode means for one element. <tenon/program.h> has the rules. */
#include <tenon/author.h>

#include <math.h>
#include <string.h>

/* Any float, rounded to its dtype, or any integer, extended by its sign. */
typedef union value {
    double real;
    int64_t integer;
    uint64_t bits;
} value;

#define SIZE(NAME, name, type) [TN_##NAME] = sizeof(type),
static const int sizes[32] = {TN_DTYPES(SIZE)};

static value wrap(uint64_t bits, tn_dtype dtype)
{
    uint64_t top = UINT64_C(1) << (8 * sizes[dtype] - 1), low = bits & (2 * top - 1);
    return (value){.bits = tn_dtype_in(dtype, TN_SIGNED) ? (low ^ top) - top : low};
}

static value load(tn_dtype dtype, const void *buffer, int64_t at)
{
    if (tn_dtype_in(dtype, TN_REALS))
        return (value){dtype == TN_FLOAT32 ? ((float *)buffer)[at] : ((double *)buffer)[at]};
    uint64_t bits = sizes[dtype] == 8   ? ((uint64_t *)buffer)[at]
                    : sizes[dtype] == 4 ? ((uint32_t *)buffer)[at]
                    : sizes[dtype] == 2 ? ((uint16_t *)buffer)[at]
                                        : ((uint8_t *)buffer)[at];
    if (!tn_dtype_in(dtype, TN_HALVES))
        return wrap(bits, dtype);
    int digits = dtype == TN_FLOAT16 ? 10 : 7, bias = (1 << (14 - digits)) - 1;
    int exponent = (int)(bits & 0x7fff) >> digits, fraction = (int)bits % (1 << digits);
    double size = ldexp(fraction + (exponent ? 1 << digits : fraction), exponent - bias - digits);
    size = exponent <= 2 * bias ? size : fraction ? NAN : INFINITY;
    return (value){bits >> 15 ? -size : size};
}

static void store(tn_dtype dtype, void *buffer, int64_t at, value v)
{
    if (tn_dtype_in(dtype, TN_HALVES)) {
        int digits = dtype == TN_FLOAT16 ? 10 : 7, bias = (1 << (14 - digits)) - 1;
        int exponent = ilogb(fmin(fmax(fabs(v.real), ldexp(1, 1 - bias)), ldexp(1, bias)));
        double steps = nearbyint(ldexp(fabs(v.real), digits - exponent)); /* may carry */
        double code = fmin(ldexp(exponent + bias - 1, digits) + steps, ldexp(2 * bias + 1, digits));
        v.bits = isnan(v.real) ? 0x7fff : (uint64_t)code | (signbit(v.real) ? 0x8000 : 0);
    }
    if (dtype == TN_FLOAT32)
        ((float *)buffer)[at] = (float)v.real;
    else if (dtype == TN_FLOAT64)
        ((double *)buffer)[at] = v.real;
    else if (sizes[dtype] == 8)
        ((uint64_t *)buffer)[at] = v.bits;
    else /* little-endian */
        memcpy((char *)buffer + at * sizes[dtype], &v, (size_t)sizes[dtype]);
}

/* The bits that `v` has as `from`, read as `to`. With one dtype for both, that rounds or wraps. */
static value reinterpret(value v, tn_dtype from, tn_dtype to)
{
    tn_number stored = {0}, loaded; /* two, since C reads no object as another type */
    store(from, &stored, 0, v);
    return load(to, memcpy(&loaded, &stored, sizeof stored), 0);
}

static value cast(value v, tn_dtype from, tn_dtype to)
{
    bool real = tn_dtype_in(from, TN_FLOATS), sign = tn_dtype_in(from, TN_SIGNED);
    if (to == TN_BOOL)
        return (value){.bits = real ? v.real != 0 : v.bits != 0};
    if (!real && to == TN_FLOAT32) /* by way of a double it would round twice */
        return (value){sign ? (float)v.integer : (float)v.bits};
    if (!real && tn_dtype_in(to, TN_FLOATS))
        v.real = sign ? (double)v.integer : (double)v.bits;
    if (!real || tn_dtype_in(to, TN_FLOATS))
        return reinterpret(v, to, to);
    uint64_t largest = UINT64_MAX >> (64 - 8 * sizes[to] + tn_dtype_in(to, TN_SIGNED));
    if (isnan(v.real) || (v.real < 0 && tn_dtype_in(to, TN_UNSIGNED)))
        return (value){.bits = 0};
    if (fabs(v.real) >= (double)largest + 1)
        return (value){.bits = v.real > 0 ? largest : ~largest};
    return (value){.bits = v.real < 0 ? 0 - (uint64_t)-v.real : (uint64_t)v.real};
}

/* clang-format off */
#define GIVE(OPCODE, result) case TN_OPCODE_##OPCODE: return result
static double on_reals(tn_opcode opcode, double a, double b)
{
    switch (opcode) {
    GIVE(ADD, a + b);       GIVE(SUBTRACT, a - b);    GIVE(MULTIPLY, a * b); GIVE(DIVIDE, a / b);
    GIVE(FMOD, fmod(a, b)); GIVE(POW, pow(a, b));     GIVE(ATAN2, atan2(a, b));
    GIVE(NEGATIVE, -a);     GIVE(ABS, fabs(a));       GIVE(FLOOR, floor(a)); GIVE(CEIL, ceil(a));
    GIVE(ROUND, rint(a));   GIVE(TRUNC, trunc(a));    GIVE(SQRT, sqrt(a));   GIVE(EXP, exp(a));
    GIVE(EXP2, exp2(a));    GIVE(EXPM1, expm1(a));    GIVE(LOG, log(a));     GIVE(LOG2, log2(a));
    GIVE(LOG10, log10(a));  GIVE(LOG1P, log1p(a));    GIVE(SIN, sin(a));     GIVE(COS, cos(a));
    GIVE(TAN, tan(a));      GIVE(ASIN, asin(a));      GIVE(ACOS, acos(a));   GIVE(ATAN, atan(a));
    GIVE(SINH, sinh(a));    GIVE(COSH, cosh(a));      GIVE(TANH, tanh(a));   GIVE(ERF, erf(a));
    GIVE(MAXIMUM, isnan(a) || a > b || (a == b && signbit(b)) ? a : b);
    GIVE(MINIMUM, isnan(a) || a < b || (a == b && signbit(a)) ? a : b);
    default: return NAN; /* `prepare` lets no other through */
    }
}

static uint64_t on_integers(tn_opcode opcode, value a, value b, bool sign)
{
    uint64_t x = a.bits, y = b.bits, fill = sign && a.integer < 0 ? UINT64_MAX : 0, power = 1;
    uint64_t quotient = 0;
    if (y && (opcode == TN_OPCODE_DIVIDE || opcode == TN_OPCODE_FMOD))
        quotient = !sign ? x / y : b.integer == -1 ? -x : (uint64_t)(a.integer / b.integer);
    bool below = sign ? a.integer < b.integer : x < y;
    for (uint64_t left = y, base = x; opcode == TN_OPCODE_POW && left; left /= 2, base *= base)
        power *= left % 2 ? base : 1;
    switch (opcode) {
    GIVE(ADD, x + y);       GIVE(SUBTRACT, x - y);    GIVE(MULTIPLY, x * y); GIVE(NEGATIVE, -x);
    GIVE(AND, x & y);       GIVE(OR, x | y);          GIVE(XOR, x ^ y);      GIVE(EQUAL, x == y);
    GIVE(DIVIDE, quotient); GIVE(NOT_EQUAL, x != y);  GIVE(LESS, below);     GIVE(ABS, fill ? -x : x);
    GIVE(MAXIMUM, below ? y : x);          GIVE(MINIMUM, below ? x : y);
    GIVE(LESS_EQUAL, below || x == y);     GIVE(FMOD, y ? x - quotient * y : 0);
    GIVE(SHIFT_LEFT, y < 64 ? x << y : 0); GIVE(SHIFT_RIGHT, y < 64 ? ((x ^ fill) >> y) ^ fill : fill);
    GIVE(MULTIPLY_HIGH, x * y >> 32);
    GIVE(POW, sign && b.integer < 0 && a.integer != 1 && a.integer != -1 ? 0 : power);
    default: return 0;
    }
}

/* `dtype` is that of the arguments. */
static value apply(tn_opcode opcode, tn_dtype dtype, value a, value b)
{
    if (!tn_dtype_in(dtype, TN_FLOATS))
        return wrap(on_integers(opcode, a, b, tn_dtype_in(dtype, TN_SIGNED)), dtype);
    switch (opcode) {
    GIVE(EQUAL, (value){.bits = a.real == b.real}); GIVE(NOT_EQUAL, (value){.bits = a.real != b.real});
    GIVE(LESS, (value){.bits = a.real < b.real});   GIVE(LESS_EQUAL, (value){.bits = a.real <= b.real});
    default: a.real = on_reals(opcode, a.real, b.real);
    }
    return (value){dtype == TN_FLOAT32 ? (float)a.real : a.real};
}
/* clang-format on */
