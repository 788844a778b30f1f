/* Products with a matrix that is given by offsets: the inner loops of convolution. */
#include "loops.h"

/* The sums in registers: rows by vectors of columns or, for dots, rows by columns. */
#define TILE_ROWS 4
#if VECTOR_REGISTERS > 16
#define TILE_WIDTH 4
#define TILE_WIDTHS(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#else
#define TILE_WIDTH 3
#define TILE_WIDTHS(X, rows) X(rows, 1) X(rows, 2) X(rows, 3)
#endif
#define TILE_SHAPES(X) TILE_WIDTHS(X, 1) TILE_WIDTHS(X, 2) TILE_WIDTHS(X, 3) TILE_WIDTHS(X, 4)

typedef float_vector tile[TILE_ROWS][TILE_WIDTH];

SPECIALISED void clear_tile(tile sums, int rows, int width)
{
    UNROLLED
    for (int i = 0; i < rows * width; i++)
        sums[i / width][i % width] = (float_vector){0};
}

/* One alone would leave too few sums in flight, so the last two tiles share. */
static inline int64_t next_extent(int64_t remaining, int64_t most)
{
    return remaining == most + 1 ? most - 1 : cpu_least(remaining, most);
}

/* ---- Vectors along the columns ---- */

typedef struct pass {
    cpu_offset_product product;
    const float *bias;
    bool accumulate;
    int64_t first, end; /* columns */
} pass;

SPECIALISED void store_tile(const pass *p, tile sums, int64_t row, int64_t column, int rows,
                            int width)
{
    const int64_t stride = p->product.sums_stride, count = p->end - column;
    float *to = p->product.sums + row * stride + column;
    const float *bias = p->bias;
    const bool accumulate = p->accumulate;
    UNROLLED
    for (int r = 0; r < rows; r++, to += stride) {
        const float_vector shift = broadcast_float(bias ? bias[row + r] : 0);
        UNROLLED
        for (int v = 0; v < width; v++) {
            const int64_t lanes = v + 1 < width ? FLOAT_LANES : count - v * FLOAT_LANES;
            if (accumulate)
                sums[r][v] += load_up_to(to + v * FLOAT_LANES, lanes);
            store_up_to(to + v * FLOAT_LANES, sums[r][v] + shift, lanes);
        }
    }
}

SPECIALISED void multiply_tiles(const pass *p, int64_t row, int rows, int width)
{
    const int64_t depth = p->product.depth, stride = p->product.left_stride;
    const float *left = p->product.left + row * stride;
    const int32_t *offsets = p->product.offsets;
    for (int64_t column = p->first; column < p->end; column += width * FLOAT_LANES) {
        const float *right = p->product.right + column;
        tile sums;
        clear_tile(sums, rows, width);
        UNROLLED
        for (int r = 0; r < rows; r++)
            cpu_fetch(
                (const char *)(p->product.sums + (row + r) * p->product.sums_stride + column) +
                    CACHE_LINE,
                (int64_t)width * VECTOR_BYTES);
        UNROLLED_BY(2)
        for (int64_t k = 0; k < depth; k++) {
            float_vector line[TILE_WIDTH];
            UNROLLED
            for (int v = 0; v < width; v++)
                line[v] = load_floats(right + offsets[k] + v * FLOAT_LANES);
            UNROLLED
            for (int r = 0; r < rows; r++) {
                const float_vector factor = broadcast_float(left[r * stride + k]);
                UNROLLED
                for (int v = 0; v < width; v++)
                    sums[r][v] = multiply_add(factor, line[v], sums[r][v]);
            }
        }
        store_tile(p, sums, row, column, rows, width);
    }
}

#define DEFINE_MULTIPLY(rows, width) \
    static void multiply_##rows##_##width(const pass *p, int64_t row) \
    { \
        multiply_tiles(p, row, rows, width); \
    }
TILE_SHAPES(DEFINE_MULTIPLY)

/* As many columns as stay in L1 meet all the rows. */
static void multiply(const cpu_offset_product *product, bool accumulate, const float *bias)
{
#define MULTIPLY_ENTRY(rows, width) [rows - 1][width - 1] = multiply_##rows##_##width,
    static void (*const loops[TILE_ROWS][TILE_WIDTH])(const pass *,
                                                      int64_t) = {TILE_SHAPES(MULTIPLY_ENTRY)};
    enum { CACHED_FLOATS = 5000 };
    const int64_t cached_tiles = CACHED_FLOATS / (product->depth * TILE_WIDTH * FLOAT_LANES);
    pass p = {*product, bias, accumulate, 0, 0};
    for (; p.first < product->columns; p.first = p.end) {
        const int64_t vectors = cpu_parts(product->columns - p.first, FLOAT_LANES);
        const int64_t width = next_extent(vectors, TILE_WIDTH);
        const int64_t tiles = cpu_greatest(cpu_least(cached_tiles, (vectors - 2) / TILE_WIDTH), 1);
        p.end = cpu_least(p.first + tiles * width * FLOAT_LANES, product->columns);
        for (int64_t row = 0, rows; row < product->rows; row += rows) {
            rows = next_extent(product->rows - row, TILE_ROWS);
            loops[rows - 1][width - 1](&p, row);
        }
    }
}

/* ---- Vectors along the depth ---- */

/* Lanes past `count` are zero on both sides, so that they add nothing. */
SPECIALISED void add_dot_terms(tile sums, const float *left, int64_t stride,
                               const float *const *lines, int64_t k, int64_t count, int rows,
                               int width)
{
    float_vector line[TILE_WIDTH];
    UNROLLED
    for (int c = 0; c < width; c++)
        line[c] = load_up_to(lines[c] + k, count);
    UNROLLED
    for (int r = 0; r < rows; r++) {
        const float_vector factors = in_register(load_up_to(left + r * stride + k, count));
        UNROLLED
        for (int c = 0; c < width; c++)
            sums[r][c] = multiply_add(factors, line[c], sums[r][c]);
    }
}

SPECIALISED void add_dot_tile(const cpu_offset_product *p, const cpu_segments *segments,
                              int64_t row, int64_t column, int rows, int width)
{
    const int64_t stride = p->left_stride, rest = p->depth % FLOAT_LANES, whole = p->depth - rest;
    tile sums;
    clear_tile(sums, rows, width);
    for (int64_t segment = 0; segment < segments->count; segment++) {
        const float *left = p->left + row * stride + segment * segments->left_step;
        const float *lines[TILE_WIDTH];
        UNROLLED
        for (int c = 0; c < width; c++)
            lines[c] = p->right + p->offsets[column + c] + segment * segments->right_step;
        for (int64_t k = 0; k < whole; k += FLOAT_LANES)
            add_dot_terms(sums, left, stride, lines, k, FLOAT_LANES, rows, width);
        if (rest > 0)
            add_dot_terms(sums, left, stride, lines, whole, rest, rows, width);
    }
    UNROLLED
    for (int i = 0; i < rows * width; i++)
        p->sums[(row + i / width) * p->sums_stride + column + i % width] +=
            sum_of_lanes(sums[i / width][i % width]);
}

#define DEFINE_DOTS(rows, width) \
    static void dots_##rows##_##width(const cpu_offset_product *p, const cpu_segments *segments, \
                                      int64_t row, int64_t column) \
    { \
        add_dot_tile(p, segments, row, column, rows, width); \
    }
TILE_SHAPES(DEFINE_DOTS)

/* A few rows of `left` stay in L1 while the lines pass by. */
static void add_dots(const cpu_offset_product *product, const cpu_segments *segments)
{
#define DOTS_ENTRY(rows, width) [rows - 1][width - 1] = dots_##rows##_##width,
    static void (*const loops[TILE_ROWS][TILE_WIDTH])(const cpu_offset_product *,
                                                      const cpu_segments *, int64_t,
                                                      int64_t) = {TILE_SHAPES(DOTS_ENTRY)};
    for (int64_t row = 0, rows; row < product->rows; row += rows) {
        rows = next_extent(product->rows - row, TILE_ROWS);
        for (int64_t column = 0, width; column < product->columns; column += width) {
            width = next_extent(product->columns - column, TILE_WIDTH);
            loops[rows - 1][width - 1](product, segments, row, column);
        }
    }
}

/* ---- One row at a time, without its zeros ---- */

SPECIALISED uint64_t marks_of(const float *x, int64_t count)
{
    uint64_t bits = 0;
    UNROLLED
    for (int64_t i = 0; i < count; i += FLOAT_LANES)
        bits |= (uint64_t)bits_of_lanes(load_up_to(x + i, count - i) != 0) << i;
    return bits;
}

static void mark(const cpu_offset_product *product, uint64_t *marks)
{
    const int64_t rest = product->depth % CPU_MARK_BITS, whole = product->depth - rest;
    for (int64_t row = 0; row < product->rows; row++) {
        const float *left = product->left + row * product->left_stride;
        for (int64_t k = 0; k < whole; k += CPU_MARK_BITS)
            *marks++ = marks_of(left + k, CPU_MARK_BITS);
        if (rest > 0)
            *marks++ = marks_of(left + whole, rest);
    }
}

/* clang-format off */
#define ROW_VECTORS 15
#define ROW_WIDTHS(X) \
    X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
/* clang-format on */

SPECIALISED void add_marked_columns(const cpu_offset_product *product, const uint64_t *marks,
                                    const int32_t *starts, int64_t column, int width)
{
    const cpu_offset_product p = *product;
    for (int64_t row = 0; row < p.rows; row++) {
        const float *left = p.left + row * p.left_stride;
        float_vector sums[ROW_VECTORS];
        UNROLLED
        for (int v = 0; v < width; v++)
            sums[v] = (float_vector){0};
        for (int64_t first = 0; first < p.depth; first += CPU_MARK_BITS) {
            for (uint64_t bits = *marks++; bits; bits &= bits - 1) {
                const int64_t k = first + __builtin_ctzll(bits);
                const float_vector factor = broadcast_float(left[k]);
                const float *line = p.right + column + p.offsets[k];
                UNROLLED
                for (int v = 0; v < width; v++)
                    sums[v] = multiply_add(factor, load_floats(line + v * FLOAT_LANES), sums[v]);
            }
        }
        float *to = p.sums + starts[row] + column;
        UNROLLED
        for (int v = 0; v < width; v++)
            store_floats(to + v * FLOAT_LANES, load_floats(to + v * FLOAT_LANES) + sums[v]);
    }
}

#define DEFINE_MARKED(width) \
    static void marked_##width(const cpu_offset_product *product, const uint64_t *marks, \
                               const int32_t *starts, int64_t column) \
    { \
        add_marked_columns(product, marks, starts, column, width); \
    }
ROW_WIDTHS(DEFINE_MARKED)

static void add_marked(const cpu_offset_product *product, const uint64_t *marks,
                       const int32_t *starts)
{
#define MARKED_ENTRY(width) marked_##width,
    static void (*const loops[ROW_VECTORS])(const cpu_offset_product *, const uint64_t *,
                                            const int32_t *, int64_t) = {ROW_WIDTHS(MARKED_ENTRY)};
    for (int64_t column = 0, width; column < product->columns; column += width * FLOAT_LANES) {
        const int64_t vectors = (product->columns - column) / FLOAT_LANES;
        width = cpu_parts(vectors, cpu_parts(vectors, ROW_VECTORS));
        loops[width - 1](product, marks, starts, column);
    }
}

const cpu_convolution_loops FOR_ISA(convolution) = {FLOAT_LANES, multiply, add_dots, mark,
                                                    add_marked};
