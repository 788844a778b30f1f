/* A sparse matrix by a dense one. A row ends where the keys pass it, so nothing is divided. */
#include "loops.h"

enum {
    BLOCK = 256,          /* terms that are added up before they join their row's total */
    TILE = 8,             /* vectors of sums that stay in registers */
    LOOKAHEAD = 12,       /* entries */
    MOST_PREFETCHED = 512 /* bytes of a row; the hardware follows a longer one */
};

/* The offset of a key from the start of its row; `columns` or more if it is not in that row. */
static inline uint64_t column_of(int64_t key, int64_t row_start)
{
    return (uint64_t)key - (uint64_t)row_start;
}

/* Of the row of `matrix` that an entry further on names. A quotient that is off by one costs a
 * miss. */
SPECIALISED void prefetch_row(const cpu_sparse_product *p, int64_t entry, double inverse,
                              const void *matrix, int64_t row_bytes)
{
    const uint64_t key = (uint64_t)p->keys[cpu_least(entry + LOOKAHEAD, p->end - 1)];
    const uint64_t column =
        key - (uint64_t)(int64_t)((double)(int64_t)(key / 4) * inverse) * (uint64_t)p->columns;
    const char *row =
        (const char *)matrix + (column < (uint64_t)p->columns ? (int64_t)column : 0) * row_bytes;
    for (int64_t at = 0; at < cpu_least(row_bytes, MOST_PREFETCHED); at += CACHE_LINE)
        __builtin_prefetch(row + at);
}

/* What prefetch_row multiplies a quarter of a key by: the quotient of any key then fits. */
static inline double inverse_for(const cpu_sparse_product *p)
{
    return p->columns > 1 ? 4 / (double)p->columns : 0;
}

#define SPARSE_LOOPS(T) \
    static bool vector_product_##T(const cpu_sparse_product *part) \
    { \
        const cpu_sparse_product p = *part; \
        const T *values = p.values, *dense = p.dense; \
        int64_t entry = p.first, start = p.first_row * p.columns; \
        for (int64_t row = p.first_row; row < p.end_row; row++, start += p.columns) { \
            T total = 0; \
            int64_t limit; \
            do { \
                T sum = 0; \
                limit = cpu_least(entry + BLOCK, p.end); \
                for (uint64_t at; entry < limit && \
                                  (at = column_of(p.keys[entry], start)) < (uint64_t)p.columns; \
                     entry++) \
                    sum += values[entry] * dense[at]; \
                total += sum; \
            } while (entry == limit && entry < p.end); \
            ((T *)p.result)[row] = total; \
        } \
        return entry == p.end; \
    } \
\
    SPECIALISED T##_vector load_##T(const T *from, int64_t lanes) \
    { \
        return (T##_vector)load_up_to((const float *)from, lanes * (int64_t)(sizeof(T) / 4)); \
    } \
\
    SPECIALISED void store_##T(T *to, T##_vector value, int64_t lanes) \
    { \
        store_up_to((float *)to, (float_vector)value, lanes *(int64_t)(sizeof(T) / 4)); \
    } \
\
    /* The entries of `run` are in one row. It writes, or adds to, some vectors of that row. */ \
    SPECIALISED void tile_##T(const cpu_sparse_product *run, int64_t at, int vectors, \
                              int64_t lanes, bool adds) \
    { \
        const int64_t start = run->first_row * run->columns; \
        T *to = (T *)run->result + run->first_row * run->width + at; \
        T##_vector sums[TILE] = {0}; \
        for (int64_t entry = run->first; entry < run->end; entry++) { \
            const T *from = (const T *)run->dense + (run->keys[entry] - start) * run->width + at; \
            const T value = ((const T *)run->values)[entry]; \
            UNROLLED \
            for (int i = 0; i < vectors; i++) \
                sums[i] += value * load_##T(from + i * LANES(T), lanes); \
        } \
        UNROLLED \
        for (int i = 0; i < vectors; i++, to += LANES(T)) \
            store_##T(to, adds ? load_##T(to, lanes) + sums[i] : sums[i], lanes); \
    } \
\
    SPECIALISED void run_##T(const cpu_sparse_product *run, bool adds) \
    { \
        int64_t at = 0; \
        for (; at + TILE * LANES(T) <= run->width; at += TILE * LANES(T)) \
            tile_##T(run, at, TILE, LANES(T), adds); \
        for (; at + 2 * LANES(T) <= run->width; at += 2 * LANES(T)) \
            tile_##T(run, at, 2, LANES(T), adds); \
        for (; at < run->width; at += LANES(T)) \
            tile_##T(run, at, 1, cpu_least(run->width - at, LANES(T)), adds); \
    } \
\
    static bool product_##T(const cpu_sparse_product *part) \
    { \
        if (part->width == 1) \
            return vector_product_##T(part); \
        const cpu_sparse_product p = *part; \
        const double inverse = inverse_for(&p); \
        cpu_sparse_product run = p; \
        for (run.end = p.first; run.first_row < p.end_row; run.first_row++) { \
            const int64_t start = run.first_row * p.columns, row_first = run.end; \
            do { \
                run.first = run.end; \
                const int64_t limit = cpu_least(run.first + BLOCK, p.end); \
                for (; run.end < limit && column_of(p.keys[run.end], start) < (uint64_t)p.columns; \
                     run.end++) \
                    prefetch_row(&p, run.end, inverse, p.dense, p.width *(int64_t)sizeof(T)); \
                run_##T(&run, run.first > row_first); \
            } while (run.end == run.first + BLOCK); \
        } \
        return run.end == p.end; \
    } \
\
    static bool transposed_product_##T(const cpu_sparse_product *part) \
    { \
        const cpu_sparse_product p = *part; \
        const double inverse = inverse_for(&p); \
        int64_t entry = p.first, start = p.first_row * p.columns; \
        for (int64_t row = p.first_row; row < p.end_row; row++, start += p.columns) { \
            const T *from = (const T *)p.dense + row * p.width; \
            for (uint64_t at; \
                 entry < p.end && (at = column_of(p.keys[entry], start)) < (uint64_t)p.columns; \
                 entry++) { \
                T *to = (T *)p.result + (int64_t)at * p.width; \
                const T value = ((const T *)p.values)[entry]; \
                if (p.width == 1) { \
                    *to += value * *from; \
                    continue; \
                } \
                prefetch_row(&p, entry, inverse, p.result, p.width *(int64_t)sizeof(T)); \
                INDEPENDENT \
                for (int64_t i = 0; i < p.width; i++) \
                    to[i] += value * from[i]; \
            } \
        } \
        return entry == p.end; \
    }

SPARSE_LOOPS(float)
SPARSE_LOOPS(double)

const cpu_sparse_loops FOR_ISA(sparse)[2] = {{product_float, transposed_product_float},
                                             {product_double, transposed_product_double}};
