/* A float32 row by a matrix, and a plain loop for products of integers. */
#include "loops.h"

/* ---- A float32 row by a matrix, which is read once and in the order of memory ---- */

/* Lines that are read at once. They lie far apart, so that each stream goes on into its next line,
 * and the processor's prefetcher keeps hold of it. */
#define STREAMS 8

/* The sums of `count` contiguous columns, `gap` apart. */
SPECIALISED void dot_columns(const cpu_product *product, int64_t column, int count, int64_t gap)
{
    const int64_t depth = product->depth, stride = gap * product->right.column_stride;
    const float *left = (const float *)product->left.data;
    const float *right = (const float *)product->right.data + column * product->right.column_stride;
    float *to = (float *)product->sums.data + column;
    float_vector sums[STREAMS];
    UNROLLED
    for (int c = 0; c < count; c++)
        sums[c] = (float_vector){0};
    for (int64_t k = 0; k < depth; k += FLOAT_LANES) {
        float_vector factors = load_up_to(left + k, depth - k);
        UNROLLED
        for (int c = 0; c < count; c++)
            sums[c] = multiply_add(factors, load_up_to(right + c * stride + k, depth - k), sums[c]);
    }
    UNROLLED
    for (int c = 0; c < count; c++)
        to[c * gap] = sum_of_lanes(sums[c]) + (product->accumulate ? to[c * gap] : 0);
}

/* Adds `count` contiguous rows, `gap` apart and each times its factor, to `totals`. */
SPECIALISED void add_rows(const cpu_product *product, float *totals, int64_t k, int count,
                          int64_t gap)
{
    const int64_t columns = product->columns, stride = gap * product->right.row_stride;
    const float *right = (const float *)product->right.data + k * product->right.row_stride;
    float_vector factors[STREAMS];
    UNROLLED
    for (int r = 0; r < count; r++)
        factors[r] = broadcast_float(((const float *)product->left.data)[k + r * gap]);
    for (int64_t c = 0; c < columns; c += FLOAT_LANES) {
        float_vector sums = load_floats(totals + c);
        UNROLLED
        for (int r = 0; r < count; r++)
            sums = multiply_add(factors[r], load_up_to(right + r * stride + c, columns - c), sums);
        store_floats(totals + c, sums);
    }
}

void FOR_ISA(float_row_product)(const cpu_product *product)
{
    const int64_t columns = product->columns, depth = product->depth;
    if (product->right.row_stride == 1) {
        for (int64_t column = 0; column < columns / STREAMS; column++)
            dot_columns(product, column, STREAMS, columns / STREAMS);
        for (int64_t column = columns - columns % STREAMS; column < columns; column++)
            dot_columns(product, column, 1, 1);
        return;
    }
    float *totals = product->scratch;
    memset(totals, 0, (size_t)cpu_round_up(columns, FLOAT_LANES) * sizeof *totals);
    for (int64_t k = 0; k < depth / STREAMS; k++)
        add_rows(product, totals, k, STREAMS, depth / STREAMS);
    for (int64_t k = depth - depth % STREAMS; k < depth; k++)
        add_rows(product, totals, k, 1, 1);
    for (int64_t c = 0; c < columns; c += FLOAT_LANES)
        put_sums((float *)product->sums.data + c, load_floats(totals + c), columns - c,
                 product->accumulate);
}

/* ---- Integers, which wrap, so that signed ones have the bits of unsigned ones ---- */

#define INTEGER_PRODUCT(T) \
    static void product_##T(const cpu_product *product) \
    { \
        const int64_t columns = product->columns; \
        for (int64_t r = 0; r < product->rows; r++) { \
            T *sums = (T *)product->sums.data + r * product->sums.row_stride; \
            const T *left = (const T *)product->left.data + r * product->left.row_stride; \
            if (!product->accumulate) \
                memset(sums, 0, (size_t)columns * sizeof(T)); \
            for (int64_t k = 0; k < product->depth; k++) { \
                const T *right = (const T *)product->right.data + k * product->right.row_stride; \
                T factor = left[k]; \
                INDEPENDENT \
                for (int64_t c = 0; c < columns; c++) \
                    sums[c] = (T)(sums[c] + 1U * factor * right[c]); \
            } \
        } \
    }

INTEGER_PRODUCT(uint8_t)
INTEGER_PRODUCT(uint16_t)
INTEGER_PRODUCT(uint32_t)
INTEGER_PRODUCT(uint64_t)

cpu_product_loop FOR_ISA(find_integer_product)(int size)
{
    static const cpu_product_loop by_size[] = {[1] = product_uint8_t,
                                               [2] = product_uint16_t,
                                               [4] = product_uint32_t,
                                               [8] = product_uint64_t};
    return by_size[size];
}
