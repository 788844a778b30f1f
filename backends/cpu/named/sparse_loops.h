/* The inner loops of sparse_matmul that each instruction set supplies. */
#ifndef TENON_CPU_NAMED_SPARSE_LOOPS_H
#define TENON_CPU_NAMED_SPARSE_LOOPS_H

#include <stdbool.h>
#include <stdint.h>

/* Some entries of a matrix with `columns` columns, of which a key is a row-major position, and the
 * rows that hold them. The dense factor and the result are contiguous, and `width` wide. */
typedef struct cpu_sparse_product {
    const int64_t *keys;
    const void *values, *dense;
    void *result;
    int64_t first, end, first_row, end_row;
    int64_t columns, width;
} cpu_sparse_product;

/* Each gives false if an entry is outside the rows, or its row is out of order. */
typedef struct cpu_sparse_loops {
    /* Writes those rows of the result. */
    bool (*product)(const cpu_sparse_product *part);
    /* For the transposed matrix: adds to any row of the result. */
    bool (*transposed_product)(const cpu_sparse_product *part);
} cpu_sparse_loops;

#endif
