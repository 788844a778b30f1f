/* Element types and shapes. */
#ifndef TENON_DTYPE_H
#define TENON_DTYPE_H

#include <tenon/status.h>

TN_BEGIN_DECLS

/* Calls X(NAME, name, the C type that stores it) for each dtype. */
#define TN_DTYPES(X) \
    X(BOOL, bool, uint8_t) \
    X(INT8, int8, int8_t) \
    X(INT16, int16, int16_t) \
    X(INT32, int32, int32_t) \
    X(INT64, int64, int64_t) \
    X(UINT8, uint8, uint8_t) \
    X(UINT16, uint16, uint16_t) \
    X(UINT32, uint32, uint32_t) \
    X(UINT64, uint64, uint64_t) \
    X(FLOAT16, float16, uint16_t) \
    X(BFLOAT16, bfloat16, uint16_t) \
    X(FLOAT32, float32, float) \
    X(FLOAT64, float64, double)

/* A bool is one byte that holds 0 or 1. */
typedef enum tn_dtype {
    TN_DTYPE_DEFAULT = 0, /* as an argument: the call's default. As a result: no dtype */
    TN_BOOL,
    TN_INT8,
    TN_INT16,
    TN_INT32,
    TN_INT64,
    TN_UINT8,
    TN_UINT16,
    TN_UINT32,
    TN_UINT64,
    TN_FLOAT16,
    TN_BFLOAT16,
    TN_FLOAT32,
    TN_FLOAT64,
    TN_DTYPE_END
} tn_dtype;

/* These nine are sets of dtypes, as bit masks. */
#define TN_ONLY(dtype) (1U << (dtype))
#define TN_SIGNED (TN_ONLY(TN_INT8) | TN_ONLY(TN_INT16) | TN_ONLY(TN_INT32) | TN_ONLY(TN_INT64))
#define TN_UNSIGNED \
    (TN_ONLY(TN_UINT8) | TN_ONLY(TN_UINT16) | TN_ONLY(TN_UINT32) | TN_ONLY(TN_UINT64))
#define TN_INTEGERS (TN_SIGNED | TN_UNSIGNED)
#define TN_HALVES (TN_ONLY(TN_FLOAT16) | TN_ONLY(TN_BFLOAT16))
#define TN_REALS (TN_ONLY(TN_FLOAT32) | TN_ONLY(TN_FLOAT64))
#define TN_FLOATS (TN_HALVES | TN_REALS)
#define TN_NUMBERS (TN_INTEGERS | TN_FLOATS)
#define TN_ALL_DTYPES (TN_NUMBERS | TN_ONLY(TN_BOOL))

/* Whether the set has it; false for a value that is no dtype. */
static inline bool tn_dtype_in(tn_dtype dtype, uint32_t set)
{
    return (unsigned)dtype < TN_DTYPE_END && (set >> dtype & 1U) != 0;
}

/* Bytes in one element; 0 for a value that is no dtype. */
TN_API size_t tn_dtype_size(tn_dtype dtype);

/* "float32"; "none" for a value that is no dtype. */
TN_API const char *tn_dtype_name(tn_dtype dtype);

/* The dtype in which a and b meet: the Array API standard's within a kind, PyTorch's across
 * kinds. TN_DTYPE_DEFAULT for uint64 with a signed integer, which have none. */
TN_API tn_dtype tn_promote_dtypes(tn_dtype a, tn_dtype b);

/* The most axes that a tensor may have. */
#define TN_MAX_RANK 16

/* A short list of integers, passed by value: a shape, a set of axes, strides or an index. */
typedef struct tn_shape {
    int rank;
    int64_t sizes[TN_MAX_RANK];
} tn_shape;

/* A list, as in TN_SHAPE(2, 3). TN_RANK0 is the empty one. */
/* clang-format off */
#ifdef __cplusplus
#define TN_SHAPE(...) (tn_shape{TN_COUNT_ARGUMENTS(__VA_ARGS__), {__VA_ARGS__}})
#define TN_RANK0 (tn_shape{0, {0}})
#else
#define TN_SHAPE(...) ((tn_shape){TN_COUNT_ARGUMENTS(__VA_ARGS__), {__VA_ARGS__}})
#define TN_RANK0 ((tn_shape){0, {0}})
#endif
/* These two serve TN_SHAPE alone. */
#define TN_COUNT_ARGUMENTS(...) \
    TN_PICK_COUNT(__VA_ARGS__, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define TN_PICK_COUNT(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, count, ...) count
/* clang-format on */

/* These three are TN_SHAPE and TN_RANK0, under names that say what the list is for. */
#define TN_AXES(...) TN_SHAPE(__VA_ARGS__)
#define TN_ALL_AXES TN_RANK0
#define TN_INDEX(...) TN_SHAPE(__VA_ARGS__)

/* A short text that is returned by value, and so needs no freeing. */
typedef struct tn_text {
    char text[384];
} tn_text;

/* For messages: printf("%s", tn_shape_text(shape).text) prints "(2, 3)". */
TN_API tn_text tn_shape_text(tn_shape shape);

TN_END_DECLS

#endif
