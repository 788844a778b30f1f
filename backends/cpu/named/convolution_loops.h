/* The float32 products that each instruction set supplies to the convolutions. */
#ifndef TENON_CPU_NAMED_CONVOLUTION_LOOPS_H
#define TENON_CPU_NAMED_CONVOLUTION_LOOPS_H

#include <stdbool.h>
#include <stdint.h>

/* sums (rows, columns) from left (rows, depth) and a matrix whose lines are contiguous, start at
 * `offsets` from `right`, and may overlap. So windows need no copy of their own. */
typedef struct cpu_offset_product {
    int64_t rows, columns, depth;
    const float *left, *right;
    float *sums;
    int64_t left_stride, sums_stride;
    const int32_t *offsets;
} cpu_offset_product;

/* The depth comes in `count` segments, which lie this far apart in the two operands. */
typedef struct cpu_segments {
    int64_t count, left_step, right_step;
} cpu_segments;

#define CPU_MARK_BITS 64

typedef struct cpu_convolution_loops {
    int64_t lanes;
    /* The lines are rows, which may be read up to a whole vector. `bias` is NULL, or has a value
     * for each row of sums. An element's bits do not depend on how rows and columns are cut. */
    void (*multiply)(const cpu_offset_product *product, bool accumulate, const float *bias);
    /* The lines are columns. It adds to the sums. */
    void (*add_dots)(const cpu_offset_product *product, const cpu_segments *segments);
    /* Sets a bit for each element of `left` that is not zero. Each row starts a new word. */
    void (*mark)(const cpu_offset_product *product, uint64_t *marks);
    /* As multiply, but it adds only the marked terms, to rows that start at `starts` from `sums`.
     * The columns make whole vectors. */
    void (*add_marked)(const cpu_offset_product *product, const uint64_t *marks,
                       const int32_t *starts);
} cpu_convolution_loops;

#endif
