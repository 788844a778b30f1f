/* The float32 product of one tile, by strips of rows and panels of columns. */
#include "loops.h"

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

/* Runs of memory that are asked for a share at a time, between the panels' arithmetic. */
typedef struct fetch {
    const char *data;
    int64_t runs, bytes, stride, share, done;
} fetch;

/* A few rows of `left`, which stay in L1 while the panels pass by from L2. */
typedef struct strip {
    const cpu_product *product;
    const float *left;
    int64_t left_stride;
    float *sums;
    fetch ahead, next_right;
} strip;

/* The next product's `right` is asked for while this one's panels are in use, where the second
 * cache can be expected to hold both. */
#define FETCHES_RIGHT (VECTOR_BYTES == 64)
enum { LINE_FLOATS = CACHE_LINE / sizeof(float) };

SPECIALISED void add_products(float_vector sums[PRODUCT_ROWS][PRODUCT_VECTORS], const float *left,
                              int64_t left_stride, const float *panel, int64_t first, int64_t end,
                              int rows, int vectors)
{
    UNROLLED_BY(4)
    for (int64_t k = first; k < end; k++) {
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
}

/* The sums from `column`, in `rows` by `vectors` registers, of which the last has `lanes`. If it
 * `fetches`, it asks for two runs of the next `right`, a line at a time so that none has to wait.
 */
SPECIALISED void multiply_panel(const strip *s, int64_t column, int rows, int vectors,
                                int64_t lanes, bool fetches)
{
    const int64_t depth = s->product->depth, left_stride = s->left_stride;
    const int64_t sums_stride = s->product->sums.row_stride;
    const float *left = s->left, *panel = (const float *)s->product->scratch + column * depth;
    float *to = s->sums + column;

    float_vector sums[PRODUCT_ROWS][PRODUCT_VECTORS];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (float_vector){0};
        UNROLLED
        for (int v = 0; v < vectors * VECTOR_BYTES; v += CACHE_LINE)
            __builtin_prefetch((char *)(to + r * sums_stride + vectors * FLOAT_LANES) - 1 - v);
    }
    int64_t k = 0;
    for (; fetches && k + LINE_FLOATS <= depth; k += LINE_FLOATS) {
        const fetch *f = &s->next_right;
        const char *line = f->data + f->stride * f->done + k * (int64_t)sizeof(float);
        __builtin_prefetch(line, 0, 2);
        __builtin_prefetch(line + f->stride, 0, 2);
        add_products(sums, left, left_stride, panel, k, k + LINE_FLOATS, rows, vectors);
    }
    add_products(sums, left, left_stride, panel, k, depth, rows, vectors);
    const bool accumulate = s->product->accumulate;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            put_sums(to + r * sums_stride + v * FLOAT_LANES, sums[r][v],
                     v + 1 < vectors ? FLOAT_LANES : lanes, accumulate);
    }
}

SPECIALISED void multiply_strip(strip *s, int rows)
{
    const int64_t columns = s->product->columns;
    int64_t column = 0;
    for (; column + PRODUCT_COLUMNS <= columns; column += PRODUCT_COLUMNS) {
        fetch *f = &s->ahead;
        for (int64_t due = cpu_least(f->share, f->runs - f->done); due > 0; due--)
            cpu_fetch(f->data + f->stride * f->done++, f->bytes);
        if (FETCHES_RIGHT && rows == PRODUCT_ROWS && s->next_right.done < s->next_right.runs) {
            multiply_panel(s, column, rows, PRODUCT_VECTORS, FLOAT_LANES, true);
            s->next_right.done += 2;
        } else {
            multiply_panel(s, column, rows, PRODUCT_VECTORS, FLOAT_LANES, false);
        }
    }
    const int64_t whole = (columns - column - 1) / FLOAT_LANES;
    UNROLLED
    for (int vectors = 1; vectors <= PRODUCT_VECTORS; vectors++)
        if (column < columns && whole + 1 == vectors)
            multiply_panel(s, column, rows, vectors, columns - column - whole * FLOAT_LANES, false);
}

#define STRIP_LOOP(rows) \
    static __attribute__((noinline)) void strip_of_##rows(strip *s) \
    { \
        multiply_strip(s, rows); \
    }
STRIP_LOOP(1)
STRIP_LOOP(2)
STRIP_LOOP(3)
STRIP_LOOP(4)
STRIP_LOOP(5)
STRIP_LOOP(6)
_Static_assert(PRODUCT_ROWS == 6, "each height has a loop");

static void multiply_group(strip *s, int64_t rows)
{
    static void (*const short_loops[])(strip *) = {strip_of_1, strip_of_2, strip_of_3, strip_of_4,
                                                   strip_of_5};
    for (int64_t height; rows > 0; rows -= height) {
        /* One or two rows alone would leave too few sums in flight, so the last ones share. */
        height = rows <= PRODUCT_ROWS       ? rows
                 : rows <= PRODUCT_ROWS + 2 ? PRODUCT_ROWS - 2
                                            : PRODUCT_ROWS;
        if (height == PRODUCT_ROWS)
            strip_of_6(s);
        else
            short_loops[height - 1](s);
        s->left += height * s->left_stride;
        s->sums += height * s->product->sums.row_stride;
    }
}

static void find_left(strip *s, int64_t row, int64_t rows)
{
    const cpu_product *product = s->product;
    cpu_view left = cpu_view_from(product->left, row, 0, sizeof(float));
    if (left.column_stride != 1) {
        float *copy = (float *)product->scratch + (int64_t)CPU_FLOAT_DEPTH * CPU_FLOAT_COLUMNS;
        const cpu_view from = left;
        left = (cpu_view){(char *)copy, cpu_round_up(product->depth, 32) + 16, 1};
        FOR_ISA(move)(&left, &from, rows, product->depth, sizeof(float));
    }
    s->left = (const float *)left.data;
    s->left_stride = left.row_stride;
}

/* The last two groups share a remainder that is less than a strip. */
static int64_t group_from(const cpu_product *product, int64_t row)
{
    const int64_t rest = product->rows - row;
    const bool shares = rest > CPU_FLOAT_GROUP && rest < CPU_FLOAT_GROUP + PRODUCT_ROWS;
    return shares ? CPU_FLOAT_GROUP / 2 : cpu_least(rest, CPU_FLOAT_GROUP);
}

/* The rows of `left` from `row`, to be asked for during a group. */
static fetch fetch_group(const cpu_product *product, int64_t row)
{
    const int64_t rows = group_from(product, row), size = sizeof(float);
    cpu_view left = cpu_view_from(product->left, row, 0, sizeof(float));
    const bool by_rows = left.column_stride == 1;
    if (rows == 0 || (!by_rows && left.row_stride != 1))
        return (fetch){0};
    const int64_t runs = by_rows ? rows : product->depth;
    const int64_t stride = (by_rows ? left.row_stride : left.column_stride) * size;
    const int64_t turns =
        CPU_FLOAT_GROUP / PRODUCT_ROWS * cpu_greatest(product->columns / PRODUCT_COLUMNS, 1);
    return (fetch){
        left.data, runs, (by_rows ? product->depth : rows) * size, stride, cpu_parts(runs, turns),
        0};
}

static fetch fetch_next_right(const cpu_product *product)
{
    const cpu_view right = product->right;
    const bool by_rows = right.column_stride == 1;
    if (!product->next_right || (!by_rows && right.row_stride != 1))
        return (fetch){0};
    return (fetch){product->next_right, by_rows ? product->depth : product->columns,
                   .stride =
                       (by_rows ? right.row_stride : right.column_stride) * (int64_t)sizeof(float)};
}

void FOR_ISA(float_product)(const cpu_product *product)
{
    strip s = {product, .sums = (float *)product->sums.data,
               .next_right = fetch_next_right(product)};
    pack_right(product);
    for (int64_t row = 0, rows; row < product->rows; row += rows) {
        rows = group_from(product, row);
        s.ahead = fetch_group(product, row + rows);
        find_left(&s, row, rows);
        multiply_group(&s, rows);
    }
}
