/* The loops of the reductions. Each fold is one expression in the vectors `a` and `b`. */
#include "loops.h"

/* Vectors of a row that are folded as a tree, which hides latency and keeps the running sum short.
 */
#define LEAVES (VECTOR_BYTES == 64 ? 4 : 8)
/* Rows, far apart, that are read side by side, so that more of memory's requests are in flight. */
#define STREAMS (VECTOR_BYTES == 64 ? 2 : 4)
/* Of a row that one running result takes, before it joins the row's total. */
#define RUN_BYTES 8192

/* `sign` goes before each term and each result: a maximum is minus the minimum of the negatives. */
#define FOLD(name, T, sign, expression) \
    static inline T##_vector name##_pair(T##_vector a, T##_vector b) \
    { \
        return (expression); \
    } \
    static inline T##_vector name##_load(const T *from) \
    { \
        T##_vector value; \
        memcpy(&value, from, sizeof value); \
        return sign value; \
    } \
    static inline T##_vector name##_tree(const T *from) \
    { \
        T##_vector nodes[LEAVES]; \
        UNROLLED \
        for (int i = 0; i < LEAVES; i++) \
            nodes[i] = (T##_vector)in_order((float_vector)name##_load(from + i * LANES(T))); \
        UNROLLED \
        for (int i = LEAVES - 1; i > 0; i--) \
            nodes[i & (i - 1)] = name##_pair(nodes[i & (i - 1)], nodes[i]); \
        return nodes[0]; \
    } \
    /* The fold of the lanes of `total`, and of the elements that end a row. */ \
    static inline T name##_end(T##_vector total, T##_vector neutral, const T *rest, int64_t count) \
    { \
        for (; count >= LANES(T); count -= LANES(T), rest += LANES(T)) \
            total = name##_pair(total, name##_load(rest)); \
        total = \
            name##_pair(total, sign(T##_vector) load_some_words((float_vector)neutral, rest, \
                                                                count * (int64_t)sizeof(T) / 4)); \
        UNROLLED \
        for (int bytes = VECTOR_BYTES / 2; bytes >= (int)sizeof(T); bytes /= 2) \
            total = name##_pair(total, (T##_vector)swap_parts((float_vector)total, bytes)); \
        return sign total[0]; \
    } \
    static void name##_rows(void *results, const void *matrix, const void *identity, int64_t rows, \
                            int64_t columns) \
    { \
        const T##_vector neutral = *(const T *)identity - (T##_vector){0}; \
        const int64_t rest = columns % (LEAVES * LANES(T)), band = cpu_parts(rows, STREAMS); \
        for (int64_t first = 0; first < band; first++) { \
            const T *row = (const T *)matrix + first * columns; \
            T##_vector totals[STREAMS], runs[STREAMS]; \
            UNROLLED \
            for (int i = 0; i < STREAMS; i++) \
                totals[i] = runs[i] = sign neutral; \
            for (int64_t at = 0; at < columns - rest; at += LEAVES * LANES(T)) { \
                UNROLLED \
                for (int i = 0; i < STREAMS; i++) { \
                    if (at > 0 && at * sizeof(T) % RUN_BYTES == 0) \
                        totals[i] = name##_pair(totals[i], runs[i]), runs[i] = sign neutral; \
                    if (first + i * band < rows) \
                        runs[i] = \
                            name##_pair(runs[i], name##_tree(row + i * band * columns + at)); \
                } \
            } \
            UNROLLED \
            for (int i = 0; i < STREAMS; i++) \
                if (first + i * band < rows) \
                    ((T *)results)[first + i * band] = \
                        name##_end(name##_pair(totals[i], runs[i]), neutral, \
                                   row + (i * band + 1) * columns - rest, rest); \
        } \
    } \
    SPECIALISED void name##_terms_at(T *running, const char *const *terms, int64_t at, \
                                     int64_t count) \
    { \
        T##_vector v[CPU_FOLD_TERMS + 1]; \
        UNROLLED \
        for (int i = 0; i <= CPU_FOLD_TERMS; i++) { \
            const T *from = (i < CPU_FOLD_TERMS ? (const T *)terms[i] : running) + at; \
            v[i] = \
                sign(T##_vector) load_up_to((const float *)from, count * (int64_t)sizeof(T) / 4); \
        } \
        T##_vector total = \
            sign name##_pair(v[4], name##_pair(name##_pair(v[0], v[1]), name##_pair(v[2], v[3]))); \
        store_up_to((float *)(running + at), (float_vector)total, count *(int64_t)sizeof(T) / 4); \
    } \
    static void name##_terms(void *running, const char *const shared[CPU_FOLD_TERMS], \
                             int64_t count) \
    { \
        const char *const terms[] = {shared[0], shared[1], shared[2], shared[3]}; \
        int64_t at = 0; \
        for (; at + LANES(T) <= count; at += LANES(T)) \
            name##_terms_at(running, terms, at, LANES(T)); \
        if (at < count) \
            name##_terms_at(running, terms, at, count - at); \
    }

#define PICK(T, condition, a, b) \
    (((T##_vector)(condition) & (a)) | (~(T##_vector)(condition) & (b)))

/* X(OPCODE, DTYPE, type, sign, expression). int64 borrows its sum and product from uint64. */
/* clang-format off */
#define RING_FOLDS(X, D, T) X(ADD, D, T, +, a + b) X(MULTIPLY, D, T, +, a * b)
#define INTEGER_FOLDS(X, D, T) \
    X(MAXIMUM, D, T, +, PICK(T, a > b, a, b)) \
    X(MINIMUM, D, T, +, PICK(T, a < b, a, b))
#define REAL_FOLDS(X, D, T) \
    RING_FOLDS(X, D, T) \
    X(MAXIMUM, D, T, -, minimum_of_##T(a, b)) \
    X(MINIMUM, D, T, +, minimum_of_##T(a, b))

#define ALL_FOLDS(X) \
    RING_FOLDS(X, UINT64, uint64_t) \
    INTEGER_FOLDS(X, UINT64, uint64_t) \
    INTEGER_FOLDS(X, INT64, int64_t) \
    REAL_FOLDS(X, FLOAT32, float) \
    REAL_FOLDS(X, FLOAT64, double)

#define DEFINE(OPCODE, DTYPE, ...) FOLD(OPCODE##_##DTYPE, __VA_ARGS__)
ALL_FOLDS(DEFINE)

#define ENTRY(OPCODE, DTYPE, ...) \
    [TN_OPCODE_##OPCODE][TN_##DTYPE] = {OPCODE##_##DTYPE##_rows, OPCODE##_##DTYPE##_terms},
static const cpu_fold folds[TN_OPCODE_END][TN_DTYPE_END] = {ALL_FOLDS(ENTRY)};
/* clang-format on */

const cpu_fold *FOR_ISA(find_fold)(tn_opcode opcode, tn_dtype dtype)
{
    const cpu_fold *fold = &folds[opcode][folds[opcode][dtype].rows ? dtype : without_sign(dtype)];
    return fold->rows ? fold : NULL;
}
