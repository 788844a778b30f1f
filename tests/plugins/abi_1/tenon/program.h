/* Scalar programs: the straight-line code that kernels run for each element. */
#ifndef TENON_PROGRAM_H
#define TENON_PROGRAM_H

#include <tenon/dtype.h>

TN_BEGIN_DECLS

/* These two are sets of dtypes, for the table below. */
#define TN_ARITHMETIC (TN_INTEGERS | TN_REALS)
#define TN_BITS (TN_INTEGERS | TN_ONLY(TN_BOOL))

/* Calls X(NAME, name, arguments, their dtypes, ULP budget of a float result) for each opcode. A
 * budget of 0 means correctly rounded.
 *
 * The arguments and the result have one dtype, unless a comment says otherwise. Half types are
 * only loaded, cast and stored. Floats follow IEEE 754 and C's Annex F, rounding to nearest, with
 * subnormals kept and no multiply-add contracted. Any NaN will do for another. Integers wrap.
 * Rows are only ever added at the end. A backend declines a program with one that it lacks. */
/* clang-format off */
#define TN_OPCODES(X) \
    /* Input number args[0]. A program loads each of its inputs exactly once. */ \
    X(LOAD, load, 0, TN_ALL_DTYPES, 0) \
    /* The launch's immediate number args[0]. */ \
    X(IMMEDIATE, immediate, 0, TN_ALL_DTYPES & ~TN_HALVES, 0) \
    X(CONSTANT, constant, 0, TN_ALL_DTYPES & ~TN_HALVES, 0) \
    /* The element's row-major position in the launch's shape. Only in a map. */ \
    X(INDEX, index, 0, TN_ONLY(TN_INT64), 0) \
    /* To another dtype. Half types go only to and from float32. To bool: not equal to zero. \
     * Float to integer truncates, saturates, and turns NaN into 0. */ \
    X(CAST, cast, 1, TN_ALL_DTYPES, 0) \
    /* The same bits as another dtype of the same size. */ \
    X(BITCAST, bitcast, 1, TN_ARITHMETIC, 0) \
    /* args[0], a bool, picks args[1] if it is true and args[2] if not. */ \
    X(WHERE, where, 3, TN_ALL_DTYPES & ~TN_HALVES, 0) \
    X(ADD, add, 2, TN_ARITHMETIC, 0) \
    X(SUBTRACT, subtract, 2, TN_ARITHMETIC, 0) \
    X(MULTIPLY, multiply, 2, TN_ARITHMETIC, 0) \
    /* Integers: toward zero; x / 0 is 0; the smallest value over -1 is itself. */ \
    X(DIVIDE, divide, 2, TN_ARITHMETIC, 0) \
    /* C's fmod and %. Integers: x % 0 and x % -1 are 0. */ \
    X(FMOD, fmod, 2, TN_ARITHMETIC, 0) \
    /* Integers: a negative power is 0, unless the base is 1 or -1. */ \
    X(POW, pow, 2, TN_ARITHMETIC, 4) \
    X(ATAN2, atan2, 2, TN_REALS, 4) \
    /* These two pass NaN on, and put -0 below +0. */ \
    X(MAXIMUM, maximum, 2, TN_ARITHMETIC, 0) \
    X(MINIMUM, minimum, 2, TN_ARITHMETIC, 0) \
    /* These four give a bool. */ \
    X(EQUAL, equal, 2, TN_ARITHMETIC, 0) \
    X(NOT_EQUAL, not_equal, 2, TN_ARITHMETIC, 0) \
    X(LESS, less, 2, TN_ARITHMETIC, 0) \
    X(LESS_EQUAL, less_equal, 2, TN_ARITHMETIC, 0) \
    X(AND, bitwise_and, 2, TN_BITS, 0) \
    X(OR, bitwise_or, 2, TN_BITS, 0) \
    X(XOR, bitwise_xor, 2, TN_BITS, 0) \
    /* A count below 0 or past the width gives 0, or -1 for a negative value shifted right. */ \
    X(SHIFT_LEFT, shift_left, 2, TN_INTEGERS, 0) \
    X(SHIFT_RIGHT, shift_right, 2, TN_INTEGERS, 0) \
    /* The upper half of the 64-bit product. */ \
    X(MULTIPLY_HIGH, multiply_high, 2, TN_ONLY(TN_UINT32), 0) \
    X(NEGATIVE, negative, 1, TN_ARITHMETIC, 0) \
    X(ABS, abs, 1, TN_ARITHMETIC, 0) \
    X(FLOOR, floor, 1, TN_REALS, 0) \
    X(CEIL, ceil, 1, TN_REALS, 0) \
    /* Ties go to the even neighbour. */ \
    X(ROUND, round, 1, TN_REALS, 0) \
    X(TRUNC, trunc, 1, TN_REALS, 0) \
    X(SQRT, sqrt, 1, TN_REALS, 0) \
    X(EXP, exp, 1, TN_REALS, 4) \
    X(EXP2, exp2, 1, TN_REALS, 4) \
    X(EXPM1, expm1, 1, TN_REALS, 4) \
    X(LOG, log, 1, TN_REALS, 4) \
    X(LOG2, log2, 1, TN_REALS, 4) \
    X(LOG10, log10, 1, TN_REALS, 4) \
    X(LOG1P, log1p, 1, TN_REALS, 4) \
    X(SIN, sin, 1, TN_REALS, 4) \
    X(COS, cos, 1, TN_REALS, 4) \
    X(TAN, tan, 1, TN_REALS, 4) \
    X(ASIN, asin, 1, TN_REALS, 4) \
    X(ACOS, acos, 1, TN_REALS, 4) \
    X(ATAN, atan, 1, TN_REALS, 4) \
    X(SINH, sinh, 1, TN_REALS, 4) \
    X(COSH, cosh, 1, TN_REALS, 4) \
    X(TANH, tanh, 1, TN_REALS, 4) \
    X(ERF, erf, 1, TN_REALS, 4)

/* TN_OPCODE_ADD and so on, in the order of the table. */
typedef enum tn_opcode {
#define TN_OPCODE_ENUMERATOR(NAME, ...) TN_OPCODE_##NAME,
    TN_OPCODES(TN_OPCODE_ENUMERATOR)
#undef TN_OPCODE_ENUMERATOR
    TN_OPCODE_END
} tn_opcode;
/* clang-format on */

/* One row of the table. Only the library makes one, so it may grow at its end. */
typedef struct tn_opcode_info {
    const char *name;
    int argument_count;
    uint32_t dtypes;
    int ulps;
} tn_opcode_info;

/* The opcode's row of the table; NULL if it has none. */
TN_API const tn_opcode_info *tn_opcode_info_of(tn_opcode opcode);

/* One value. It starts at the first byte, and the bytes after it are zero. */
typedef union tn_number {
    uint64_t uint64;
    uint32_t uint32;
    uint16_t uint16;
    uint8_t uint8; /* and bool */
    int64_t int64;
    int32_t int32;
    int16_t int16;
    int8_t int8;
    double float64;
    float float32;
} tn_number;

/* Instruction i defines value i. Its arguments are the numbers of earlier values. */
typedef struct tn_instruction {
    uint8_t opcode; /* a tn_opcode */
    uint8_t dtype;  /* a tn_dtype: that of the result */
    uint16_t args[3];
    tn_number constant; /* for TN_OPCODE_CONSTANT */
} tn_instruction;

/* These three are the most that one program may have. */
#define TN_MAX_INSTRUCTIONS 1024
#define TN_MAX_OPERANDS 24 /* inputs and outputs together */
#define TN_MAX_IMMEDIATES 24

/* Every instruction is used. Any value may be an output, and more than once. */
typedef struct tn_program {
    const tn_instruction *instructions;
    const uint16_t *outputs; /* the value that each output stores, in that value's dtype */
    int instruction_count;
    int input_count;
    int immediate_count;
    int output_count;
} tn_program;

TN_END_DECLS

#endif
