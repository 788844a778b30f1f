/* The inner loops that each instruction set supplies. Nothing else knows a vector's width. */
#ifndef TENON_CPU_ISA_H
#define TENON_CPU_ISA_H

#include "chain.h"
#include "named/convolution_loops.h"
#include "named/loops.h"
#include "named/random_loops.h"
#include "named/sparse_loops.h"

#include <tenon/backend.h>

/* A matrix in memory. Strides are in elements. */
typedef struct cpu_view {
    char *data;
    int64_t row_stride, column_stride;
} cpu_view;

/* result[i] = f(first[i], second[i], third[i]) for i below count, over contiguous elements. The
 * result may be exactly an argument whose elements have its size. Unused arguments are ignored. */
typedef void (*cpu_loop)(void *result, const void *first, const void *second, const void *third,
                         int64_t count);

#define CPU_FOLD_TERMS 4

typedef struct cpu_fold {
    /* results[r] = the fold, from *identity, of row r of a contiguous matrix. */
    void (*rows)(void *results, const void *matrix, const void *identity, int64_t rows,
                 int64_t columns);
    /* running[i] = the fold of itself and of terms[0][i], terms[1][i] and so on. */
    void (*terms)(void *running, const char *const terms[CPU_FOLD_TERMS], int64_t count);
} cpu_fold;

/* Limits of one cpu_product, which size its scratch memory. A shallower one may be wider. */
#define CPU_FLOAT_DEPTH 256
#define CPU_FLOAT_COLUMNS 256
/* A product takes this many rows of `left` at a time, and copies them if they are not contiguous.
 */
#define CPU_FLOAT_GROUP 48
#define CPU_PRODUCT_FLOATS \
    (CPU_FLOAT_DEPTH * CPU_FLOAT_COLUMNS + CPU_FLOAT_GROUP * (CPU_FLOAT_DEPTH + 16))

/* sums (rows, columns) = or += left (rows, depth) by right (depth, columns). */
typedef struct cpu_product {
    int64_t rows, columns, depth;
    cpu_view left, right;
    cpu_view sums; /* its column stride is 1 */
    bool accumulate;
    void *scratch;          /* 64-byte aligned, for CPU_PRODUCT_FLOATS */
    const char *next_right; /* if set, where a like `right` starts that is worth asking for */
} cpu_product;

typedef void (*cpu_product_loop)(const cpu_product *product);

typedef struct cpu_isa {
    const char *name;

    /* These four give NULL where they have no loop. `dtype` is that of the arguments. */
    cpu_loop (*find_arithmetic)(tn_opcode opcode, tn_dtype dtype);
    cpu_loop (*find_maths)(tn_opcode opcode, tn_dtype dtype);
    cpu_loop (*find_cast)(tn_dtype to, tn_dtype from);
    const cpu_fold *(*find_fold)(tn_opcode opcode, tn_dtype dtype);

    cpu_chain_loop run_chains;
    bool chains_exponentials; /* whether they can have CPU_LINK_EXP and CPU_LINK_TANH */
    int native_bytes;         /* in a vector of the code that they compile to, or 0 for none */

    /* Copies a matrix of elements of `size` bytes between any two layouts that do not overlap. */
    void (*move)(const cpu_view *to, const cpu_view *from, int64_t rows, int64_t columns, int size);
    void (*fill)(void *to, const void *value, int64_t count, int size);
    /* to[i] = first + i * step */
    void (*count_up)(int64_t *to, int64_t first, int64_t step, int64_t count);
    /* As memcpy, but past the caches. Other threads see the bytes after `end_stream`. */
    void (*stream)(char *to, const char *from, int64_t bytes);
    void (*end_stream)(void);

    /* The rows of both operands are contiguous. */
    cpu_product_loop (*find_integer_product)(int size);
    /* float32, within the limits above. An element's bits do not
     * depend on how rows and columns are cut into products. */
    cpu_product_loop float_product;
    /* float32, one contiguous row on the left, any size. One stride of `right` is 1. */
    cpu_product_loop float_row_product;
    int64_t product_rows, product_columns; /* what float_product computes at a time */
    bool product_beats_blas;

    const cpu_row_loops *rows;
    const cpu_window_loops *windows;
    const cpu_convolution_loops *convolution;
    const cpu_random_loops *random;
    const cpu_sparse_loops *sparse; /* for float32, then for float64 */
} cpu_isa;

extern const cpu_isa cpu_baseline_isa, cpu_avx2_isa, cpu_avx512_isa;

/* The one that TENON_CPU_ISA names, or else the widest that this processor has. */
tn_status cpu_choose_isa(const cpu_isa **isa);

/* tn_dtype_size, without the call. */
static inline int cpu_size_of(tn_dtype dtype)
{
#define CPU_SIZE_ENTRY(NAME, name, type) [TN_##NAME] = sizeof(type),
    static const uint8_t sizes[TN_DTYPE_END] = {TN_DTYPES(CPU_SIZE_ENTRY)};
#undef CPU_SIZE_ENTRY
    return sizes[dtype];
}

static inline int64_t cpu_least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t cpu_greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* How many parts of `part` it takes to cover `total`. */
static inline int64_t cpu_parts(int64_t total, int64_t part)
{
    return (total - 1) / part + 1;
}

static inline int64_t cpu_round_up(int64_t value, int64_t multiple)
{
    return cpu_parts(value, multiple) * multiple;
}

#define CACHE_LINE 64

/* Asks for every cache line of a run, into the second cache. Any address will do. */
static inline void cpu_fetch(const char *start, int64_t bytes)
{
    for (int64_t at = -(int64_t)((uintptr_t)start % CACHE_LINE); at < bytes; at += CACHE_LINE)
        __builtin_prefetch(start + at, 0, 2);
    __asm__ volatile(""); /* or GCC drops a call of a function that only prefetches */
}

static inline cpu_view cpu_transposed(cpu_view view)
{
    return (cpu_view){view.data, view.column_stride, view.row_stride};
}

/* The part of a view that starts at (row, column). */
static inline cpu_view cpu_view_from(cpu_view view, int64_t row, int64_t column, int size)
{
    view.data += (row * view.row_stride + column * view.column_stride) * size;
    return view;
}

#endif
