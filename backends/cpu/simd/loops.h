/* What the files of one instruction set share, and how they stamp out loops. */
#ifndef TENON_CPU_LOOPS_H
#define TENON_CPU_LOOPS_H

#include "vector.h"

#include <math.h>

/* FOR_ISA(move) is cpu_avx2_move when CPU_ISA is avx2. */
#define FOR_ISA(name) EXPAND_ISA_NAME(CPU_ISA, name)
#define EXPAND_ISA_NAME(isa, name) JOIN_ISA_NAME(isa, name)
#define JOIN_ISA_NAME(isa, name) cpu_##isa##_##name

cpu_loop FOR_ISA(find_arithmetic)(tn_opcode opcode, tn_dtype dtype);
cpu_loop FOR_ISA(find_maths)(tn_opcode opcode, tn_dtype dtype);
cpu_loop FOR_ISA(find_cast)(tn_dtype to, tn_dtype from);
const cpu_fold *FOR_ISA(find_fold)(tn_opcode opcode, tn_dtype dtype);
void FOR_ISA(run_chains)(cpu_chains chains, void *const *slots, const char *const *aheads,
                         int ahead_count, int64_t first, int64_t count);
void FOR_ISA(move)(const cpu_view *to, const cpu_view *from, int64_t rows, int64_t columns,
                   int size);
void FOR_ISA(fill)(void *to, const void *value, int64_t count, int size);
void FOR_ISA(count_up)(int64_t *to, int64_t first, int64_t step, int64_t count);
void FOR_ISA(stream)(char *to, const char *from, int64_t bytes);
cpu_product_loop FOR_ISA(find_integer_product)(int size);
void FOR_ISA(float_product)(const cpu_product *product);
void FOR_ISA(float_row_product)(const cpu_product *product);
extern const cpu_row_loops FOR_ISA(rows);
extern const cpu_window_loops FOR_ISA(windows);
extern const cpu_convolution_loops FOR_ISA(convolution);
extern const cpu_random_loops FOR_ISA(random);
extern const cpu_sparse_loops FOR_ISA(sparse)[2];

/* Without fused multiply-adds, the opcodes exp, tanh and erf come from SLEEF. */
#ifdef __FMA__
#define INLINES_EXPONENTIALS 1
#else
#define INLINES_EXPONENTIALS 0
#endif

/* The sums that float_product keeps in registers. */
#define PRODUCT_ROWS 6
#define PRODUCT_VECTORS (VECTOR_REGISTERS / 8)
#define PRODUCT_COLUMNS (PRODUCT_VECTORS * FLOAT_LANES)

SPECIALISED void put_sums(float *to, float_vector sums, int64_t count, bool accumulate)
{
    store_up_to(to, accumulate ? load_up_to(to, count) + sums : sums, count);
}

/* The head of a cpu_loop. */
#define LOOP(name) \
    static void name(void *result, const void *first, const void *second __attribute__((unused)), \
                     const void *third __attribute__((unused)), int64_t count)

/* Counting is half of a simple loop's instructions. Unrolling the other types is not worth its
 * code. */
#define UNROLLED_FOR_FLOAT(type) UNROLLED_BY((1 + 3 * __builtin_types_compatible_p(type, float)))

/* These two define a cpu_loop from an expression in `a`, or in `a` and `b`. */
#define UNARY(name, result_type, type, expression) \
    LOOP(name) \
    { \
        INDEPENDENT \
        UNROLLED_FOR_FLOAT(type) \
        for (int64_t i = 0; i < count; i++) { \
            type a = ((const type *)first)[i]; \
            ((result_type *)result)[i] = (result_type)(expression); \
        } \
    }

#define BINARY(name, result_type, type, expression) \
    LOOP(name) \
    { \
        INDEPENDENT \
        UNROLLED_FOR_FLOAT(type) \
        for (int64_t i = 0; i < count; i++) { \
            type a = ((const type *)first)[i], b = ((const type *)second)[i]; \
            ((result_type *)result)[i] = (result_type)(expression); \
        } \
    }

/* A loop from an expression in the vectors `a` and `b`. The tail goes through the same code as the
 * body, padded with a value that is on no function's slow path. */
#define VECTOR_LOOP(name, T, arguments, expression) \
    SPECIALISED void name##_vector(T *to, const T *firsts, const T *seconds, int64_t count) \
    { \
        T##_vector a = (T)0.5 - (T##_vector){0}, b = a; \
        memcpy(&a, firsts, (size_t)count * sizeof(T)); \
        if ((arguments) == 2) \
            memcpy(&b, seconds, (size_t)count * sizeof(T)); \
        T##_vector value = (expression); \
        memcpy(to, &value, (size_t)count * sizeof(T)); \
    } \
    LOOP(name) \
    { \
        const T *firsts = first, *seconds = (arguments) == 2 ? second : first; \
        int64_t i = 0; \
        UNROLLED_BY(2) \
        for (; i + LANES(T) <= count; i += LANES(T)) \
            name##_vector((T *)result + i, firsts + i, seconds + i, LANES(T)); \
        if (i < count) \
            name##_vector((T *)result + i, firsts + i, seconds + i, count - i); \
    }

#define MAXIMUM_OF(T, a, b) (-minimum_of_##T(-(a), -(b)))

/* The unsigned dtype with the bits of an integer or bool. Floats stay as they are. */
static inline tn_dtype without_sign(tn_dtype dtype)
{
    static const tn_dtype by_size[] = {
        [1] = TN_UINT8, [2] = TN_UINT16, [4] = TN_UINT32, [8] = TN_UINT64};
    return tn_dtype_in(dtype, TN_BITS) ? by_size[cpu_size_of(dtype)] : dtype;
}

#endif
