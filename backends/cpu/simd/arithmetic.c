/* The loops of the opcodes that have one exact result. The compiler vectorises them. */
#include "loops.h"

static uint64_t wrapping_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            power *= base;
    return power;
}

static uint64_t signed_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return wrapping_power((uint64_t)base, (uint64_t)exponent);
}

/* `a` is the value if the condition holds, and `b` if not. */
#define CHOICE(name, result_type, type, expression) \
    LOOP(name) \
    { \
        INDEPENDENT \
        for (int64_t i = 0; i < count; i++) { \
            type a = ((const type *)second)[i], b = ((const type *)third)[i]; \
            uint8_t condition = ((const uint8_t *)first)[i]; \
            ((result_type *)result)[i] = (expression); \
        } \
    }

/* The lists below are of X(form, OPCODE, DTYPE, the form's arguments after the name).
 * T is the dtype's C type. `1U *` keeps narrow unsigned values from becoming int. */
/* clang-format off */
#define WIDTH(T) (8 * sizeof(T))

#define ORDER_LOOPS(X, D, T) \
    X(BINARY, LESS, D, uint8_t, T, a < b) \
    X(BINARY, LESS_EQUAL, D, uint8_t, T, a <= b)

#define EQUALITY_LOOPS(X, D, T) \
    X(BINARY, EQUAL, D, uint8_t, T, a == b) \
    X(BINARY, NOT_EQUAL, D, uint8_t, T, a != b)

#define INTEGER_LOOPS(X, D, T) \
    ORDER_LOOPS(X, D, T) \
    X(BINARY, MAXIMUM, D, T, T, a > b ? a : b) \
    X(BINARY, MINIMUM, D, T, T, a < b ? a : b)

/* A signed dtype borrows the loops that it lacks from the unsigned one of its size. */
#define UNSIGNED_LOOPS(X, D, T) \
    INTEGER_LOOPS(X, D, T) \
    EQUALITY_LOOPS(X, D, T) \
    X(CHOICE, WHERE, D, T, T, condition ? a : b) \
    X(UNARY, BITCAST, D, T, T, a) \
    X(BINARY, ADD, D, T, T, a + b) \
    X(BINARY, SUBTRACT, D, T, T, a - b) \
    X(BINARY, MULTIPLY, D, T, T, 1U * a * b) \
    X(BINARY, DIVIDE, D, T, T, b ? a / b : 0) \
    X(BINARY, FMOD, D, T, T, b ? a % b : 0) \
    X(BINARY, POW, D, T, T, wrapping_power(a, b)) \
    X(BINARY, AND, D, T, T, a & b) \
    X(BINARY, OR, D, T, T, a | b) \
    X(BINARY, XOR, D, T, T, a ^ b) \
    X(BINARY, SHIFT_LEFT, D, T, T, b < WIDTH(T) ? 1U * a << b : 0) \
    X(BINARY, SHIFT_RIGHT, D, T, T, b < WIDTH(T) ? a >> b : 0) \
    X(UNARY, NEGATIVE, D, T, T, 0U - a) \
    X(UNARY, ABS, D, T, T, a)

#define SIGNED_LOOPS(X, D, T) \
    INTEGER_LOOPS(X, D, T) \
    X(BINARY, DIVIDE, D, T, T, b == -1 ? (T)(0U - (u##T)a) : b ? a / b : 0) \
    X(BINARY, FMOD, D, T, T, b == -1 || b == 0 ? 0 : a % b) \
    X(BINARY, POW, D, T, T, signed_power(a, b)) \
    X(BINARY, SHIFT_RIGHT, D, T, T, a >> ((u##T)b < WIDTH(T) ? b : (T)(WIDTH(T) - 1))) \
    X(UNARY, ABS, D, T, T, a < 0 ? (T)(0U - (u##T)a) : a)

/* F is the suffix of the type's functions in math.h. */
#define REAL_LOOPS(X, D, T, F) \
    ORDER_LOOPS(X, D, T) \
    EQUALITY_LOOPS(X, D, T) \
    X(CHOICE, WHERE, D, T, T, condition ? a : b) \
    X(UNARY, BITCAST, D, T, T, a) \
    X(BINARY, ADD, D, T, T, a + b) \
    X(BINARY, SUBTRACT, D, T, T, a - b) \
    X(BINARY, MULTIPLY, D, T, T, a * b) \
    X(BINARY, DIVIDE, D, T, T, a / b) \
    X(VECTOR_LOOP, MAXIMUM, D, T, 2, MAXIMUM_OF(T, a, b)) \
    X(VECTOR_LOOP, MINIMUM, D, T, 2, minimum_of_##T(a, b)) \
    X(UNARY, NEGATIVE, D, T, T, -a) \
    X(UNARY, ABS, D, T, T, fabs##F(a)) \
    X(UNARY, FLOOR, D, T, T, floor##F(a)) \
    X(UNARY, CEIL, D, T, T, ceil##F(a)) \
    X(UNARY, ROUND, D, T, T, rint##F(a)) \
    X(UNARY, TRUNC, D, T, T, trunc##F(a)) \
    X(UNARY, SQRT, D, T, T, sqrt##F(a))

#define ALL_LOOPS(X) \
    UNSIGNED_LOOPS(X, UINT8, uint8_t) \
    UNSIGNED_LOOPS(X, UINT16, uint16_t) \
    UNSIGNED_LOOPS(X, UINT32, uint32_t) \
    UNSIGNED_LOOPS(X, UINT64, uint64_t) \
    SIGNED_LOOPS(X, INT8, int8_t) \
    SIGNED_LOOPS(X, INT16, int16_t) \
    SIGNED_LOOPS(X, INT32, int32_t) \
    SIGNED_LOOPS(X, INT64, int64_t) \
    REAL_LOOPS(X, FLOAT32, float, f) \
    REAL_LOOPS(X, FLOAT64, double, ) \
    X(BINARY, MULTIPLY_HIGH, UINT32, uint32_t, uint32_t, (uint64_t)a * b >> 32)

#define DEFINE(form, OPCODE, DTYPE, ...) form(loop_##OPCODE##_##DTYPE, __VA_ARGS__)
ALL_LOOPS(DEFINE)

#define ENTRY(form, OPCODE, DTYPE, ...) [TN_OPCODE_##OPCODE][TN_##DTYPE] = loop_##OPCODE##_##DTYPE,
static const cpu_loop loops[TN_OPCODE_END][TN_DTYPE_END] = {ALL_LOOPS(ENTRY)};
/* clang-format on */

cpu_loop FOR_ISA(find_arithmetic)(tn_opcode opcode, tn_dtype dtype)
{
    return loops[opcode][dtype] ? loops[opcode][dtype] : loops[opcode][without_sign(dtype)];
}
