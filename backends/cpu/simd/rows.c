/* The float32 row loops of softmax and the norms. */
#include "exponential.h"
#include "loops.h"

#define IN_FLIGHT 4
#define STEP (IN_FLIGHT * FLOAT_LANES)
/* A lane adds up 16 terms in float32, and such blocks add up in float64. */
#define BLOCK (16 * STEP)

/* What a term is computed from. */
typedef struct row {
    float *to;
    const float *x, *grad;
    cpu_affine map;
    float mean, slope;
} row;

/* The vector from element `at`, of which `count` lanes exist. */
typedef float_vector (*term)(const row *r, int64_t at, int64_t count);

static inline float_vector first_of(float_vector value, int64_t count)
{
    static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return only_where(load_floats(numbers) < (float)count, value);
}

SPECIALISED double sum_terms(term compute, const row *r, int64_t count)
{
    double total = 0;
    for (int64_t at = 0; at < count;) {
        const int64_t end = cpu_least(at + BLOCK, count);
        float_vector sums[IN_FLIGHT] = {0};
        for (; at + STEP <= end; at += STEP) {
            UNROLLED
            for (int i = 0; i < IN_FLIGHT; i++)
                sums[i] += compute(r, at + i * FLOAT_LANES, FLOAT_LANES);
        }
        for (; at < end; at += FLOAT_LANES)
            sums[0] += first_of(compute(r, at, end - at), end - at);
        total += sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    return total;
}

SPECIALISED void store_terms(float *to, term compute, const row *r, int64_t count)
{
    int64_t at = 0;
    UNROLLED_BY(2)
    for (; at + FLOAT_LANES <= count; at += FLOAT_LANES)
        store_floats(to + at, compute(r, at, FLOAT_LANES));
    if (at < count)
        store_some_words(to + at, compute(r, at, count - at), count - at);
}

static inline float_vector load_values(cpu_values values, int64_t at, int64_t count)
{
    return values.each ? load_up_to(values.each + at, count) : broadcast_float(values.all);
}

/* ---- Terms ---- */

static inline float_vector plain(const row *r, int64_t at, int64_t count)
{
    return load_up_to(r->x + at, count);
}

static inline float_vector centred(const row *r, int64_t at, int64_t count)
{
    return plain(r, at, count) - r->map.centre;
}

static inline float_vector squared(const row *r, int64_t at, int64_t count)
{
    const float_vector value = centred(r, at, count);
    return value * value;
}

static inline float_vector exponential(const row *r, int64_t at, int64_t count)
{
    const float_vector value = exp_of(centred(r, at, count));
    if (r->to)
        store_up_to(r->to + at, value, count);
    return value;
}

static inline float_vector normalized(const row *r, int64_t at, int64_t count)
{
    return centred(r, at, count) * r->map.factor;
}

static inline float_vector mapped(const row *r, int64_t at, int64_t count)
{
    return normalized(r, at, count) * load_values(r->map.weight, at, count) +
           load_values(r->map.bias, at, count);
}

static inline float_vector weighted_grad(const row *r, int64_t at, int64_t count)
{
    return load_up_to(r->grad + at, count) * load_values(r->map.weight, at, count);
}

static inline float_vector product(const row *r, int64_t at, int64_t count)
{
    return weighted_grad(r, at, count) * normalized(r, at, count);
}

static inline float_vector with_product(const row *r, int64_t at, int64_t count)
{
    return load_up_to(r->to + at, count) +
           load_up_to(r->grad + at, count) * normalized(r, at, count);
}

static inline float_vector softmax_slope(const row *r, int64_t at, int64_t count)
{
    return plain(r, at, count) * (load_up_to(r->grad + at, count) - r->mean) * r->slope;
}

static inline float_vector log_softmax_slope(const row *r, int64_t at, int64_t count)
{
    return load_up_to(r->grad + at, count) - exp_of(plain(r, at, count)) * r->slope;
}

static inline float_vector norm_slope(const row *r, int64_t at, int64_t count)
{
    return (weighted_grad(r, at, count) - r->mean - normalized(r, at, count) * r->slope) *
           r->map.factor;
}

/* ---- Loops. Each is flattened, so that its term is inlined. ---- */

#define FLAT static __attribute__((flatten))

FLAT float largest(const float *x, int64_t count)
{
    const float_vector lowest = broadcast_float(-INFINITY);
    float_vector tops[IN_FLIGHT] = {lowest, lowest, lowest, lowest};
    int64_t at = 0;
    for (; at + STEP <= count; at += STEP) {
        UNROLLED
        for (int i = 0; i < IN_FLIGHT; i++)
            tops[i] = greater_or_second(load_floats(x + at + i * FLOAT_LANES), tops[i]);
    }
    float_vector top =
        greater_or_second(greater_or_second(tops[0], tops[1]), greater_or_second(tops[2], tops[3]));
    for (; at + FLOAT_LANES <= count; at += FLOAT_LANES)
        top = greater_or_second(load_floats(x + at), top);
    if (at < count)
        top = greater_or_second(load_some_words(lowest, x + at, count - at), top);
    UNROLLED
    for (int bytes = VECTOR_BYTES / 2; bytes >= 4; bytes /= 2)
        top = greater_or_second(top, swap_parts(top, bytes));
    return top[0];
}

FLAT double sum(const float *x, int64_t count)
{
    return sum_terms(plain, &(row){.x = x}, count);
}

FLAT double weighted_sum(const float *x, cpu_values weight, int64_t count)
{
    return sum_terms(weighted_grad, &(row){.grad = x, .map.weight = weight}, count);
}

FLAT double sum_of_squares(const float *x, float centre, int64_t count)
{
    return sum_terms(squared, &(row){.x = x, .map.centre = centre}, count);
}

FLAT double sum_of_exps(float *to, const float *x, float centre, int64_t count)
{
    return sum_terms(exponential, &(row){.to = to, .x = x, .map.centre = centre}, count);
}

FLAT double sum_of_products(const float *grad, const float *x, const cpu_affine *map, int64_t count)
{
    return sum_terms(product, &(row){.x = x, .grad = grad, .map = *map}, count);
}

FLAT void affine(float *to, const float *x, const cpu_affine *map, int64_t count)
{
    store_terms(to, mapped, &(row){.x = x, .map = *map}, count);
}

FLAT void softmax_backward(float *to, const float *grad, const float *y, float scale, int64_t count)
{
    row r = {.x = y, .grad = grad, .map = cpu_scaling(0, 1), .slope = scale};
    r.mean = (float)sum_terms(product, &r, count);
    store_terms(to, softmax_slope, &r, count);
}

FLAT void log_softmax_backward(float *to, const float *grad, const float *y, int64_t count)
{
    const row r = {.x = y, .grad = grad, .slope = (float)sum(grad, count)};
    store_terms(to, log_softmax_slope, &r, count);
}

FLAT void norm_backward(float *to, const float *grad, const float *x, const cpu_affine *map,
                        float mean, float slope, int64_t count)
{
    const row r = {.x = x, .grad = grad, .map = *map, .mean = mean, .slope = slope};
    store_terms(to, norm_slope, &r, count);
}

FLAT void add_products(float *to, const float *grad, const float *x, const cpu_affine *map,
                       int64_t count)
{
    store_terms(to, with_product, &(row){.to = to, .x = x, .grad = grad, .map = *map}, count);
}

const cpu_row_loops FOR_ISA(rows) = {
    .largest = largest,
    .sum = sum,
    .weighted_sum = weighted_sum,
    .sum_of_squares = sum_of_squares,
    .sum_of_exps = sum_of_exps,
    .sum_of_products = sum_of_products,
    .affine = affine,
    .softmax_backward = softmax_backward,
    .log_softmax_backward = log_softmax_backward,
    .norm_backward = norm_backward,
    .add_products = add_products,
};
