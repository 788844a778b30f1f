/* Matrix products of one tile: float32 micro-kernels, and a plain loop for integers. */
#include "loops.h"

/* ---- float32 matrices ---- */

/* Lays `right` out as panels of PRODUCT_COLUMNS columns, each contiguous and padded with zeros to
 * whole vectors. */
static void pack_right(const cpu_product *product)
{
    float *panels = product->scratch;
    const int64_t depth = product->depth, columns = product->columns;
    const cpu_view right = product->right;
    int64_t done = 0;
    if (right.column_stride == 1) {
        done = columns - columns % PRODUCT_COLUMNS;
        for (int64_t k = 0; k < depth; k++) {
            const float *row = (const float *)right.data + k * right.row_stride;
            for (int64_t c = 0; c < done; c += PRODUCT_COLUMNS) {
                UNROLLED
                for (int64_t v = 0; v < PRODUCT_COLUMNS; v += FLOAT_LANES)
                    store_floats(panels + c * depth + k * PRODUCT_COLUMNS + v,
                                 load_floats(row + c + v));
            }
        }
    }
    for (int64_t c = done; c < columns; c += PRODUCT_COLUMNS) {
        float *panel = panels + c * depth;
        int64_t width = cpu_least(PRODUCT_COLUMNS, columns - c);
        if (width % FLOAT_LANES != 0)
            for (int64_t k = 0; k < depth; k++)
                store_floats(panel + k * PRODUCT_COLUMNS + width - width % FLOAT_LANES,
                             (float_vector){0});
        cpu_view to = {(char *)panel, PRODUCT_COLUMNS, 1};
        cpu_view from = cpu_view_from(right, 0, c, sizeof(float));
        FOR_ISA(move)(&to, &from, depth, width, sizeof(float));
    }
}

SPECIALISED void put_sums(float *to, float_vector sums, int64_t count, bool accumulate)
{
    store_up_to(to, accumulate ? load_up_to(to, count) + sums : sums, count);
}

/* The sums from (row, column), in `rows` by `vectors` registers. */
SPECIALISED void multiply_panel(const cpu_product *product, int64_t row, int64_t column, int rows,
                                int vectors)
{
    const int64_t depth = product->depth, left_stride = product->left.row_stride;
    const int64_t sums_stride = product->sums.row_stride, width = product->columns - column;
    const bool accumulate = product->accumulate;
    const float *left = (const float *)product->left.data + row * left_stride;
    const float *panel = (const float *)product->scratch + column * depth;
    float *to = (float *)product->sums.data + row * sums_stride + column;

    float_vector sums[PRODUCT_ROWS][PRODUCT_VECTORS];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = (float_vector){0};
            __builtin_prefetch(to + r * sums_stride + v * FLOAT_LANES);
        }
    }
    UNROLLED_BY(4)
    for (int64_t k = 0; k < depth; k++) {
        float_vector right[PRODUCT_VECTORS];
        UNROLLED
        for (int v = 0; v < vectors; v++)
            right[v] = load_floats(panel + k * PRODUCT_COLUMNS + v * FLOAT_LANES);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            float_vector factor = broadcast_float(left[r * left_stride + k]);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = multiply_add(factor, right[v], sums[r][v]);
        }
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            put_sums(to + r * sums_stride + v * FLOAT_LANES, sums[r][v],
                     v + 1 < vectors ? FLOAT_LANES : width - v * FLOAT_LANES, accumulate);
    }
}

/* clang-format off */
#if PRODUCT_VECTORS == 4
#define PANEL_WIDTHS(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#else
#define PANEL_WIDTHS(X, rows) X(rows, 1) X(rows, 2)
#endif
#define PANEL_SHAPES(X) \
    PANEL_WIDTHS(X, 1) PANEL_WIDTHS(X, 2) PANEL_WIDTHS(X, 3) \
    PANEL_WIDTHS(X, 4) PANEL_WIDTHS(X, 5) PANEL_WIDTHS(X, 6)

#define DEFINE_PANEL(rows, vectors) \
    static void panel_##rows##_##vectors(const cpu_product *product, int64_t row, int64_t column) \
    { \
        multiply_panel(product, row, column, rows, vectors); \
    }
PANEL_SHAPES(DEFINE_PANEL)

#define PANEL_ENTRY(rows, vectors) [rows - 1][vectors - 1] = panel_##rows##_##vectors,
static void (*const panel_loops[PRODUCT_ROWS][PRODUCT_VECTORS])(const cpu_product *, int64_t, int64_t) = {
    PANEL_SHAPES(PANEL_ENTRY)
};
/* clang-format on */

/* A few rows of `left` stay in L1 while the panels pass by from L2. */
void FOR_ISA(float_product)(const cpu_product *product)
{
    pack_right(product);
    for (int64_t row = 0, rows; row < product->rows; row += rows) {
        /* One or two rows alone would leave too few sums in flight, so the last ones share. */
        int64_t remaining = product->rows - row;
        rows = remaining <= PRODUCT_ROWS       ? remaining
               : remaining <= PRODUCT_ROWS + 2 ? PRODUCT_ROWS - 2
                                               : PRODUCT_ROWS;
        const int64_t next_rows = cpu_least(remaining - rows, PRODUCT_ROWS);
        int64_t fetched = 0;
        for (int64_t column = 0; column < product->columns; column += PRODUCT_COLUMNS) {
            for (int i = 0; i < PRODUCT_VECTORS / 2 && fetched < next_rows; i++)
                prefetch(cpu_view_from(product->left, row + rows + fetched++, 0, 4).data,
                         4 * product->depth);
            int64_t width = cpu_least(PRODUCT_COLUMNS, product->columns - column);
            panel_loops[rows - 1][(width - 1) / FLOAT_LANES](product, row, column);
        }
    }
}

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
