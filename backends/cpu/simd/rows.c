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
    const float *ahead; /* NULL, or a row to ask for while this one is summed */
} row;

/* The vector from element `at`, of which `count` lanes exist. */
typedef float_vector (*term)(const row *r, int64_t at, int64_t count);

static inline float_vector first_of(float_vector value, int64_t count)
{
    static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return only_where(load_floats(numbers) < (float)count, value);
}

SPECIALISED void prefetch_step(const float *from)
{
    FOR_EACH_VECTOR (IN_FLIGHT *VECTOR_BYTES / CACHE_LINE)
        __builtin_prefetch((const char *)from + (int64_t)i * CACHE_LINE);
}

SPECIALISED double sum_terms(term compute, const row *r, int64_t count)
{
    double total = 0;
    for (int64_t at = 0; at < count;) {
        const int64_t end = cpu_least(at + BLOCK, count);
        float_vector sums[IN_FLIGHT] = {0};
        for (; at + STEP <= end; at += STEP) {
            if (r->ahead)
                prefetch_step(r->ahead + at);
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
    /* A store that straddles two cache lines costs two. */
    int64_t at = count < BLOCK / 2 ? 0 : (int64_t)(-(uintptr_t)to % VECTOR_BYTES / sizeof *to);
    if (at > 0)
        store_some_words(to, compute(r, 0, at), at);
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

static inline float_vector scaled(const row *r, int64_t at, int64_t count)
{
    return plain(r, at, count) * r->map.factor;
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

static inline float_vector with_plain(const row *r, int64_t at, int64_t count)
{
    return load_up_to(r->to + at, count) + plain(r, at, count);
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

/* exp(x - centre) of the STEP elements from `at`, of which `count` exist. The others give 0. */
SPECIALISED float_vector step_of_exps(const row *r, int64_t at, int64_t count)
{
    float_vector values[IN_FLIGHT];
    FOR_EACH_VECTOR (IN_FLIGHT) {
        const int64_t lanes = cpu_greatest(count - i * FLOAT_LANES, 0);
        values[i] = centred(r, at + i * FLOAT_LANES, lanes);
        values[i] = count < STEP ? first_of(values[i], lanes) : values[i];
    }
    exp_of_each(values, IN_FLIGHT);
    FOR_EACH_VECTOR (IN_FLIGHT) {
        const int64_t lanes = cpu_greatest(count - i * FLOAT_LANES, 0);
        values[i] = count < STEP ? first_of(values[i], lanes) : values[i];
        if (r->to && lanes > 0)
            store_up_to(r->to + at + i * FLOAT_LANES, values[i], lanes);
    }
    return (values[0] + values[1]) + (values[2] + values[3]);
}

/* `later` is NULL, or a row that will be written. */
static __attribute__((flatten, noinline)) double sum_exps(row r, const float *later, int64_t count)
{
    double total = 0;
    for (int64_t at = 0; at < count;) {
        const int64_t end = cpu_least(at + BLOCK, count);
        float_vector sums = {0};
        for (; at + STEP <= end; at += STEP) {
            if (r.ahead) {
                prefetch_step(r.ahead + at);
                prefetch_step(later + at);
            }
            sums += step_of_exps(&r, at, STEP);
        }
        if (at < end)
            sums += step_of_exps(&r, at, end - at);
        at = end;
        total += sum_of_lanes(sums);
    }
    return total;
}

static double sum_of_exps(float *to, const float *x, float centre, int64_t count)
{
    return sum_exps((row){.to = to, .x = x, .map.centre = centre}, NULL, count);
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

/* ---- Several rows ---- */

static row row_of(const cpu_rows *rows, int64_t r)
{
    const float *x = rows->x + r * rows->x_stride;
    return (row){rows->to + r * rows->to_stride, x,
                 .ahead = r + 1 < rows->count ? x + rows->x_stride : NULL};
}

SPECIALISED void scale_row(float *to, const float *x, float factor, int64_t count)
{
    store_terms(to, scaled, &(row){.x = x, .map.factor = factor}, count);
}

FLAT void softmax(const cpu_rows *rows)
{
    for (int64_t i = 0; i < rows->count; i++) {
        row r = row_of(rows, i);
        r.map.centre = largest(r.x, rows->length);
        const double total = sum_exps(r, r.to + rows->to_stride, rows->length);
        scale_row(r.to, r.to, (float)(1 / total), rows->length);
    }
}

FLAT void normalize(const cpu_rows *rows, bool centres, float eps, cpu_values weight,
                    cpu_values bias)
{
    const int64_t length = rows->length;
    for (int64_t i = 0; i < rows->count; i++) {
        row r = row_of(rows, i);
        r.map = (cpu_affine){.weight = weight, .bias = bias};
        if (centres)
            r.map.centre = (float)(sum_terms(plain, &r, length) / (double)length);
        r.ahead = centres && r.ahead ? r.to + rows->to_stride : r.ahead;
        r.map.factor = 1 / sqrtf((float)(sum_terms(squared, &r, length) / (double)length) + eps);
        store_terms(r.to, mapped, &r, length);
    }
}

/* In the next two, a few rows go through each pass together, so that one's wait for its sum hides
 * behind another's work. */
enum { GROUP = 8, GROUP_FLOATS = 2048 };

FLAT void normalize_backward(const cpu_rows *rows, const float *grad, float eps, cpu_values weight,
                             float *weight_grad, float *bias_grad)
{
    const int64_t length = rows->length, most = cpu_least(cpu_parts(GROUP_FLOATS, length), GROUP);
    for (int64_t first = 0; first < rows->count; first += most) {
        const int64_t count = cpu_least(most, rows->count - first);
        const float *xs = rows->x + first * rows->x_stride, *grads = grad + first * rows->x_stride;
        float centres[GROUP], factors[GROUP], means[GROUP], slopes[GROUP];
        for (int64_t i = 0, at = 0; i < count; i++, at += rows->x_stride) {
            centres[i] = bias_grad ? (float)(sum(xs + at, length) / (double)length) : 0;
            means[i] =
                bias_grad ? (float)(weighted_sum(grads + at, weight, length) / (double)length) : 0;
        }
        for (int64_t i = 0, at = 0; i < count; i++, at += rows->x_stride)
            factors[i] =
                1 /
                sqrtf((float)(sum_of_squares(xs + at, centres[i], length) / (double)length) + eps);
        for (int64_t i = 0, at = 0; i < count; i++, at += rows->x_stride) {
            const cpu_affine map = {centres[i], factors[i], .weight = weight};
            slopes[i] =
                (float)(sum_of_products(grads + at, xs + at, &map, length) / (double)length);
        }
        for (int64_t i = 0, at = 0; i < count; i++, at += rows->x_stride) {
            const cpu_affine map = {centres[i], factors[i], .weight = weight};
            norm_backward(rows->to + (first + i) * rows->to_stride, grads + at, xs + at, &map,
                          means[i], slopes[i], length);
            store_terms(weight_grad, with_product,
                        &(row){weight_grad, xs + at, grads + at,
                               .map = cpu_scaling(centres[i], factors[i])},
                        length);
            if (bias_grad)
                store_terms(bias_grad, with_plain, &(row){bias_grad, .x = grads + at}, length);
        }
    }
}

FLAT void weigh(const cpu_rows *rows, cpu_masking masking)
{
    for (int64_t first = 0; first < rows->count; first += GROUP) {
        const int64_t count = cpu_least(GROUP, rows->count - first);
        float *const to = rows->to + first * rows->to_stride;
        int64_t seen[GROUP];
        float tops[GROUP], factors[GROUP];
        for (int64_t i = 0; i < count; i++) {
            seen[i] = cpu_greatest(cpu_least(masking.seen + first + i, rows->length), 0);
            scale_row(to + i * rows->to_stride, rows->x + (first + i) * rows->x_stride,
                      masking.scale, rows->length);
        }
        for (int64_t i = 0; i < count; i++) {
            tops[i] = largest(to + i * rows->to_stride, seen[i]);
            tops[i] = tops[i] == -INFINITY ? 0 : tops[i];
        }
        for (int64_t i = 0; i < count; i++) {
            float *scores = to + i * rows->to_stride;
            const double total = sum_of_exps(scores, scores, tops[i], seen[i]);
            factors[i] = total == 0 ? 1 : (float)(1 / total);
            for (int64_t at = seen[i]; at < rows->length; at += FLOAT_LANES)
                store_up_to(scores + at, (float_vector){0}, rows->length - at);
        }
        for (int64_t i = 0; i < count; i++)
            scale_row(to + i * rows->to_stride, to + i * rows->to_stride, factors[i], rows->length);
    }
}

FLAT void weigh_backward(const cpu_rows *rows, float scale)
{
    for (int64_t i = 0; i < rows->count; i++) {
        const row r = row_of(rows, i);
        softmax_backward(r.to, r.to, r.x, scale, rows->length);
    }
}

static bool are_within(const cpu_rows *rows, float limit)
{
    bits_vector greatest = {0}; /* as bits, magnitudes keep their order, and NaN comes last */
    for (int64_t i = 0; i < rows->count; i++)
        for (int64_t at = 0; at < rows->length; at += FLOAT_LANES)
            greatest =
                greater_bits(greatest, (bits_vector)magnitude_of(load_up_to(
                                           rows->x + i * rows->x_stride + at, rows->length - at)));
    return all_lanes((float_vector)greatest <= limit);
}

const cpu_row_loops FOR_ISA(rows) = {
    .softmax = softmax,
    .normalize = normalize,
    .normalize_backward = normalize_backward,
    .weigh = weigh,
    .weigh_backward = weigh_backward,
    .are_within = are_within,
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
};
