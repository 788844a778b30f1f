/* Unsigned keys that are in the order of a tensor's values. */
#include "keys.h"

cpu_keyed cpu_keyed_along(tn_tensor *x, int64_t axis, bool descending, tn_status *status)
{
    static const uint64_t infinities[TN_DTYPE_END] = {[TN_FLOAT16] = 0x7C00,
                                                      [TN_BFLOAT16] = 0x7F80,
                                                      [TN_FLOAT32] = 0x7F800000,
                                                      [TN_FLOAT64] = 0x7FF0000000000000};
    const tn_dtype dtype = tn_dtype_of(x);
    const bool has_sign = dtype != TN_BOOL && !tn_dtype_in(dtype, TN_UNSIGNED);
    return (cpu_keyed){.lines = cpu_lines_along(x, axis),
                       .x = cpu_dense(x, status),
                       .size = cpu_size_of(dtype),
                       .sign = (uint64_t)has_sign << (8 * cpu_size_of(dtype) - 1),
                       .infinity = infinities[dtype],
                       .flip = descending ? UINT64_MAX : 0};
}

/* A NaN has the key after infinity's. */
#define LOAD_KEYS(T) \
    static void load_##T(const cpu_keyed *keyed, int64_t start, int64_t count, uint64_t *keys) \
    { \
        const T *x = (const T *)keyed->x + start, sign = (T)keyed->sign, \
                infinity = (T)keyed->infinity; \
        const int64_t stride = keyed->lines.inner; \
        const uint64_t flip = keyed->flip; \
        for (int64_t i = 0; !infinity && i < count; i++) \
            keys[i] = (T)(x[i * stride] ^ sign) ^ flip; \
        for (int64_t i = 0; infinity && i < count; i++) { \
            const T magnitude = x[i * stride] & (T)~sign; \
            const T negative = (T)(0 - (x[i * stride] >> (8 * sizeof(T) - 1))); \
            const T offset = \
                (T)(magnitude > infinity ? infinity + 1 : (magnitude ^ negative) - negative); \
            keys[i] = (T)(sign + offset) ^ flip; \
        } \
    }
LOAD_KEYS(uint8_t)
LOAD_KEYS(uint16_t)
LOAD_KEYS(uint32_t)
LOAD_KEYS(uint64_t)

void cpu_load_keys(const cpu_keyed *keyed, int64_t line, int64_t first, int64_t count,
                   uint64_t *keys)
{
    static void (*const by_size[])(const cpu_keyed *, int64_t, int64_t, uint64_t *) = {
        [1] = load_uint8_t, [2] = load_uint16_t, [4] = load_uint32_t, [8] = load_uint64_t};
    const cpu_lines *lines = &keyed->lines;
    by_size[keyed->size](keyed, cpu_line_start(lines, line, lines->length) + first * lines->inner,
                         count, keys);
}
