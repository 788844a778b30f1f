/* Copies between layouts: rows, broadcasts, transposes and streams. */
#include "loops.h"

/* The processor does not foresee reads of short runs that lie this far apart. */
#define FAR_BYTES 2048

/* Copies `bytes`, which is from `piece` to twice that, as two pieces that may overlap. */
SPECIALISED void copy_ends(char *to, const char *from, int64_t bytes, int piece)
{
    memcpy(to, from, (size_t)piece);
    memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
}

SPECIALISED void copy_pieces(char *to, const char *from, int64_t bytes)
{
    for (int64_t at = 0; at + 64 < bytes; at += 64)
        copy_ends(to + at, from + at, 64, 32);
    copy_ends(to + bytes - 64, from + bytes - 64, 64, 32);
}

/* As memcpy, which for a few KiB is slow at some distances between the two addresses. */
SPECIALISED void copy_row(char *to, const char *from, int64_t bytes)
{
    if (bytes > 64)
        copy_pieces(to, from, bytes);
    else if (bytes >= 32)
        copy_ends(to, from, bytes, 32);
    else if (bytes >= 16)
        copy_ends(to, from, bytes, 16);
    else if (bytes >= 8)
        copy_ends(to, from, bytes, 8);
    else
        for (int64_t i = 0; i < bytes; i++)
            to[i] = from[i];
}

SPECIALISED void fill_row(char *to, const char *value, int64_t count, int size)
{
    uint64_t word = 0;
    UNROLLED
    for (int at = 0; at < 8; at += size)
        memcpy((char *)&word + at, value, (size_t)size);
    uint64_t_vector pattern = word + (uint64_t_vector){0};
    int64_t bytes = count * size;
    if (bytes < VECTOR_BYTES) {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, &word, (size_t)size);
        return;
    }
    for (int64_t at = 0; at + VECTOR_BYTES < bytes; at += VECTOR_BYTES)
        memcpy(to + at, &pattern, VECTOR_BYTES);
    memcpy(to + bytes - VECTOR_BYTES, &pattern, VECTOR_BYTES);
}

/* `from` is the element that comes first, and lies last. */
SPECIALISED void reverse_row(char *to, const char *from, int64_t count, int size)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * size, from - i * size, (size_t)size);
}

SPECIALISED void move_elements(cpu_view to, cpu_view from, int64_t rows, int64_t columns, int size)
{
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c++)
            memcpy(cpu_view_from(to, r, c, size).data, cpu_view_from(from, r, c, size).data,
                   (size_t)size);
}

#if HAS_PAIRS
/* Transposes two squares of 16 / size elements a side, which lie side by side in `to`. Each round
 * is a perfect shuffle, and log2(side) of them make a transpose. Strides are in bytes. */
SPECIALISED void transpose_squares(char *to, int64_t to_stride, const char *from,
                                   int64_t from_stride, int size)
{
    const int64_t side = 16 / size;
    pair_vector lines[16], shuffled[16];
    UNROLLED
    for (int64_t i = 0; i < side; i++)
        lines[i] = load_pair(from + i * from_stride, from + (i + side) * from_stride);
    UNROLLED
    for (int round = 0; round < __builtin_ctzll((uint64_t)side); round++) {
        UNROLLED
        for (int64_t i = 0; i < side / 2; i++) {
            shuffled[2 * i] = INTERLEAVE(lo, lines[i], lines[i + side / 2], size);
            shuffled[2 * i + 1] = INTERLEAVE(hi, lines[i], lines[i + side / 2], size);
        }
        UNROLLED
        for (int64_t i = 0; i < side; i++)
            lines[i] = shuffled[i];
    }
    UNROLLED
    for (int64_t i = 0; i < side; i++)
        memcpy(to + i * to_stride, &lines[i], sizeof *lines);
}
#endif

/* As transpose_squares, for one square of words whose sides are whole vectors. */
SPECIALISED void transpose_words(char *to, int64_t to_stride, const char *from, int64_t from_stride)
{
    enum { SIDE = FLOAT_LANES };
    const mask_vector lows = lane_numbers() / 2 + lane_numbers() % 2 * SIDE;
    float_vector lines[SIDE], shuffled[SIDE];
    UNROLLED
    for (int64_t i = 0; i < SIDE; i++)
        lines[i] = load_floats((const float *)(from + i * from_stride));
    UNROLLED
    for (int round = 0; round < __builtin_ctz(SIDE); round++) {
        UNROLLED
        for (int i = 0; i < SIDE; i++)
            shuffled[i] =
                shuffle_two(lines[i / 2], lines[i / 2 + SIDE / 2], lows + i % 2 * SIDE / 2);
        UNROLLED
        for (int i = 0; i < SIDE; i++)
            lines[i] = shuffled[i];
    }
    UNROLLED
    for (int64_t i = 0; i < SIDE; i++)
        store_floats((float *)(to + i * to_stride), lines[i]);
}

/* Such squares read and write whole cache lines, so it does no harm that lines evict each other. */
static void transpose_lines(cpu_view to, cpu_view from, int64_t rows, int64_t columns)
{
    const int64_t side = FLOAT_LANES, size = sizeof(float);
    for (int64_t next_column = 0; next_column < columns; next_column += side) {
        const int64_t c = cpu_least(next_column, columns - side);
        for (int64_t next_row = 0; next_row < rows; next_row += side) {
            const int64_t r = cpu_least(next_row, rows - side);
            transpose_words(to.data + (r * to.row_stride + c) * size, to.row_stride * size,
                            from.data + (c * from.column_stride + r) * size,
                            from.column_stride * size);
        }
    }
}

/* The rows of `to` and the columns of `from` are contiguous. At an edge, squares overlap. */
SPECIALISED bool transpose(cpu_view to, cpu_view from, int64_t rows, int64_t columns, int size)
{
    if (VECTOR_BYTES == CACHE_LINE && size == 4 && cpu_least(rows, columns) >= FLOAT_LANES) {
        transpose_lines(to, from, rows, columns);
        return true;
    }
#if HAS_PAIRS
    const int64_t side = 16 / size;
    if (rows < side || columns < 2 * side)
        return false;
    for (int64_t next_column = 0; next_column < columns; next_column += 2 * side) {
        int64_t c = cpu_least(next_column, columns - 2 * side);
        if (from.column_stride * size >= FAR_BYTES && rows * size < FAR_BYTES)
            for (int64_t ahead = c + 4 * side; ahead < c + 6 * side; ahead++)
                cpu_fetch(from.data + ahead * from.column_stride * size, rows * size);
        for (int64_t next_row = 0; next_row < rows; next_row += side) {
            int64_t r = cpu_least(next_row, rows - side);
            transpose_squares(to.data + (r * to.row_stride + c) * size, to.row_stride * size,
                              from.data + (c * from.column_stride + r) * size,
                              from.column_stride * size, size);
        }
    }
    return true;
#else
    (void)to, (void)from, (void)rows, (void)columns, (void)size;
    return false;
#endif
}

SPECIALISED void move_sized(cpu_view to, cpu_view from, int64_t rows, int64_t columns, int size)
{
    bool to_columns = to.column_stride != 1 && to.row_stride == 1 && rows > 1;
    if (to_columns || columns == 1) {
        int64_t count = rows;
        rows = columns, columns = count;
        to = cpu_transposed(to), from = cpu_transposed(from);
    }
    if (to.column_stride == 1 && from.column_stride == 1) {
        if (to.row_stride == columns && from.row_stride == columns)
            columns *= rows, rows = 1;
        for (int64_t r = 0; r < rows; r++)
            copy_row(to.data + r * to.row_stride * size, from.data + r * from.row_stride * size,
                     columns * size);
    } else if (to.column_stride == 1 && from.column_stride == 0) {
        for (int64_t r = 0; r < rows; r++)
            fill_row(to.data + r * to.row_stride * size, from.data + r * from.row_stride * size,
                     columns, size);
    } else if (to.column_stride == 1 && from.column_stride == -1) {
        for (int64_t r = 0; r < rows; r++)
            reverse_row(to.data + r * to.row_stride * size, from.data + r * from.row_stride * size,
                        columns, size);
    } else if (to.column_stride != 1 || from.row_stride != 1 ||
               !transpose(to, from, rows, columns, size)) {
        move_elements(to, from, rows, columns, size);
    }
}

#define SIZED(size) \
    static void move_##size(const cpu_view *to, const cpu_view *from, int64_t rows, \
                            int64_t columns) \
    { \
        move_sized(*to, *from, rows, columns, size); \
    } \
    static void fill_##size(char *to, const char *value, int64_t count) \
    { \
        fill_row(to, value, count, size); \
    }

SIZED(1)
SIZED(2)
SIZED(4)
SIZED(8)

#define BY_SIZE(name, size) \
    ((size) == 4 ? name##_4 : (size) == 8 ? name##_8 : (size) == 2 ? name##_2 : name##_1)

void FOR_ISA(move)(const cpu_view *to, const cpu_view *from, int64_t rows, int64_t columns,
                   int size)
{
    BY_SIZE(move, size)(to, from, rows, columns);
}

void FOR_ISA(fill)(void *to, const void *value, int64_t count, int size)
{
    BY_SIZE(fill, size)(to, value, count);
}

void FOR_ISA(count_up)(int64_t *to, int64_t first, int64_t step, int64_t count)
{
    UNROLLED_BY(4)
    for (int64_t i = 0; i < count; i++, first += step)
        to[i] = first;
}

/* Only whole cache lines are streamed: a part of one would make memory read the rest. */
void FOR_ISA(stream)(char *to, const char *from, int64_t bytes)
{
    int64_t at = cpu_least(bytes, (int64_t)(-(uintptr_t)to % CACHE_LINE));
    copy_row(to, from, at);
    for (; at + CACHE_LINE <= bytes; at += CACHE_LINE) {
        UNROLLED
        for (int part = 0; part < CACHE_LINE; part += VECTOR_BYTES)
            stream_vector(to + at + part, from + at + part);
    }
    copy_row(to + at, from + at, bytes - at);
}
