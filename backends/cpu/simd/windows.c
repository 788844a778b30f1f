/* Moves float32 elements between a plane and the windows that slide over it. */
#include "loops.h"

/* The windows of a patch in which one place of the kernel is not in the padding. */
typedef struct reach {
    int64_t rows, columns;
    int64_t in_patch, patch_step; /* the first one's position, and from row to row */
    int64_t in_plane, plane_step;
    int64_t stride; /* in the plane, from column to column */
} reach;

/* How many steps it takes to go `distance` or further, and at most `limit`. */
static inline int64_t steps_to(int64_t distance, int64_t stride, int64_t limit)
{
    if (distance <= 0)
        return 0;
    return cpu_least(stride == 1 ? distance : cpu_parts(distance, stride), limit);
}

static inline reach reach_of(const cpu_windows *w, const cpu_patch *patch, int64_t place)
{
    const int64_t within[2] = {place / w->kernel[1], place % w->kernel[1]};
    int64_t skipped[2], counts[2], starts[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t stride = w->stride[axis], limit = patch->counts[axis];
        const int64_t start =
            patch->first[axis] * stride + within[axis] * w->dilation[axis] - w->padding[axis];
        skipped[axis] = steps_to(-start, stride, limit);
        counts[axis] = steps_to(w->size[axis] - start, stride, limit) - skipped[axis];
        starts[axis] = start + skipped[axis] * stride;
    }
    if (counts[0] <= 0 || counts[1] <= 0)
        return (reach){0};
    return (reach){.rows = counts[0],
                   .columns = counts[1],
                   .in_patch = skipped[0] * patch->counts[1] + skipped[1],
                   .patch_step = patch->counts[1],
                   .in_plane = starts[0] * w->size[1] + starts[1],
                   .plane_step = counts[0] > 1 ? w->stride[0] * w->size[1] : 0,
                   .stride = w->stride[1]};
}

/* With a stride of 1 or 2. It reads nothing past the last element. */
SPECIALISED float_vector load_strided(const float *from, int64_t stride)
{
    if (stride == 1)
        return load_floats(from);
    return shuffle_two(load_floats(from), load_floats(from + FLOAT_LANES - 1),
                       lane_numbers() * 2 - (lane_numbers() >= (int)FLOAT_LANES / 2));
}

/* The last vector overlaps the one before it, which is cheaper than a masked store. */
SPECIALISED void copy_row(float *to, const float *from, int64_t count, int64_t stride)
{
    if (stride <= 2 && count >= FLOAT_LANES) {
        const int64_t last = count - FLOAT_LANES;
        for (int64_t i = 0; i < last; i += FLOAT_LANES)
            store_floats(to + i, load_strided(from + i * stride, stride));
        store_floats(to + last, load_strided(from + last * stride, stride));
        return;
    }
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i * stride];
}

SPECIALISED void copy_rows(const reach *r, float *to, const float *plane, int64_t stride)
{
    for (int64_t row = 0; row < r->rows; row++)
        copy_row(to + r->in_patch + row * r->patch_step, plane + r->in_plane + row * r->plane_step,
                 r->columns, stride);
}

static inline void fill_row(float *to, float value, int64_t count)
{
    if (count >= FLOAT_LANES) {
        for (int64_t i = 0; i + FLOAT_LANES < count; i += FLOAT_LANES)
            store_floats(to + i, broadcast_float(value));
        store_floats(to + count - FLOAT_LANES, broadcast_float(value));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        to[i] = value;
}

static void unfold(const cpu_windows *windows, const cpu_patch *patch, int64_t place,
                   const cpu_unfolding *unfolding)
{
    const cpu_unfolding u = *unfolding;
    const reach r = reach_of(windows, patch, place);
    const int64_t count = patch->counts[0] * patch->counts[1];
    const int64_t end = r.rows ? r.in_patch + (r.rows - 1) * r.patch_step + r.columns : 0;
    for (int64_t number = 0; number < u.count; number++) {
        const float *plane = u.from + number * windows->size[0] * windows->size[1];
        float *to = u.to + number * u.step;
        if (r.stride == 1 && r.plane_step == r.patch_step) /* one run, with gaps to be filled */
            copy_row(to + r.in_patch, plane + r.in_plane, end - r.in_patch, 1);
        else if (r.stride == 1)
            copy_rows(&r, to, plane, 1);
        else if (r.stride == 2)
            copy_rows(&r, to, plane, 2);
        else
            copy_rows(&r, to, plane, r.stride);
        fill_row(to, u.fill, r.in_patch);
        for (int64_t column = r.columns; column < r.patch_step; column++)
            for (int64_t i = r.in_patch + column; i < end; i += r.patch_step)
                to[i] = u.fill;
        fill_row(to + end, u.fill, count - end);
    }
}

SPECIALISED void add_rows(const reach *r, float *plane, const float *from, int64_t stride)
{
    for (int64_t row = 0; row < r->rows; row++) {
        float *sums = plane + r->in_plane + row * r->plane_step;
        const float *terms = from + r->in_patch + row * r->patch_step;
        int64_t i = 0;
        /* Adding -0 leaves the elements between them as they are. */
        for (; stride == 2 && i + FLOAT_LANES / 2 < r->columns; i += FLOAT_LANES / 2) {
            const float_vector spread =
                shuffle_two(load_half_vector(terms + i), broadcast_float(-0.0F),
                            (lane_numbers() >> 1) + (lane_numbers() & 1) * (int)FLOAT_LANES);
            store_floats(sums + 2 * i, load_floats(sums + 2 * i) + spread);
        }
        INDEPENDENT
        for (; i < r->columns; i++)
            sums[i * stride] += terms[i];
    }
}

static void fold(const cpu_windows *windows, const cpu_patch *patch, int64_t place, float *plane,
                 const float *from)
{
    const reach r = reach_of(windows, patch, place);
    if (r.stride == 1)
        add_rows(&r, plane, from, 1);
    else if (r.stride == 2)
        add_rows(&r, plane, from, 2);
    else
        add_rows(&r, plane, from, r.stride);
}

/* ---- Across the places of the kernel ---- */

static inline float_vector at_place(const cpu_places *p, int64_t place, int64_t window)
{
    return load_floats(p->strips + p->offsets[place] + window);
}

static void find_maxima(const cpu_places *places, float *to)
{
    const cpu_places p = *places;
    for (int64_t i = 0; i < p.windows; i += FLOAT_LANES) {
        float_vector least =
            p.resumes ? -load_up_to(to + i, p.windows - i) : broadcast_float(INFINITY);
        for (int64_t place = 0; place < p.count; place++)
            least = minimum_of_float(least, -at_place(&p, place, i));
        store_up_to(to + i, -least, p.windows - i);
    }
}

static void find_sums(const cpu_places *places, float *to)
{
    const cpu_places p = *places;
    for (int64_t i = 0; i < p.windows; i += FLOAT_LANES) {
        float_vector sums = {0};
        for (int64_t place = 0; place < p.count; place++)
            sums += at_place(&p, place, i);
        if (p.resumes)
            sums += load_up_to(to + i, p.windows - i);
        store_up_to(to + i, sums, p.windows - i);
    }
}

static inline mask_vector select_lanes(mask_vector where, mask_vector these, mask_vector others)
{
    return (where & these) | (~where & others);
}

static void choose(const cpu_places *places, const int32_t *labels, float *maxima, int32_t *chosen)
{
    const cpu_places p = *places;
    for (int64_t i = 0; i < p.windows; i += FLOAT_LANES) {
        float_vector best = p.resumes ? load_floats(maxima + i) : broadcast_float(-INFINITY);
        mask_vector label = (mask_vector){0} - 1;
        if (p.resumes)
            memcpy(&label, chosen + i, sizeof label);
        /* A NaN is kept apart, so that each maximum waits for one instruction alone. */
        mask_vector has_nan = ~(best <= INFINITY);
        for (int64_t place = 0; place < p.count; place++) {
            const float_vector value = at_place(&p, place, i);
            const mask_vector wins = ~(value <= best) & ~has_nan;
            label = select_lanes(wins, labels[place] + (mask_vector){0}, label);
            has_nan |= ~(value <= INFINITY);
            best = greater_or_second(value, best);
        }
        store_floats(maxima + i, (float_vector)((mask_vector)best | has_nan));
        memcpy(chosen + i, &label, sizeof label);
    }
}

/* ---- Windows of 2 by 2. Each is two lanes of a vector from the upper row and of one from the
 * lower. The last vector of a row overlaps the one before it, and a short row is masked. ---- */

/* In both lanes of each window. */
SPECIALISED float_vector maxima_of(float_vector upper, float_vector lower)
{
    const float_vector least = minimum_of_float(-upper, -lower);
    return -minimum_of_float(least, swap_parts(least, 4));
}

/* `count` is that of the lanes in use. */
SPECIALISED void pool_vector(float *to, const float *x, int64_t width, int64_t count)
{
    float_vector maxima = maxima_of(load_up_to(x, count), load_up_to(x + width, count));
    maxima = shuffle_two(maxima, maxima, lane_numbers() * 2 % (int)FLOAT_LANES);
    if (count == FLOAT_LANES)
        memcpy(to, &maxima, VECTOR_BYTES / 2);
    else
        store_some_words(to, maxima, count / 2);
}

static void pool_squares(const cpu_windows *windows, int64_t planes, float *to, const float *x)
{
    const cpu_windows w = *windows;
    const int64_t width = w.size[1], across = w.counts[1], last = across - FLOAT_LANES / 2;
    for (int64_t plane = 0; plane < planes; plane++, x += w.size[0] % 2 * width) {
        for (int64_t row = 0; row < w.counts[0]; row++, to += across, x += 2 * width) {
            for (int64_t at = 0; at < last; at += FLOAT_LANES / 2)
                pool_vector(to + at, x + 2 * at, width, FLOAT_LANES);
            if (last >= 0)
                pool_vector(to + last, x + 2 * last, width, FLOAT_LANES);
            else
                pool_vector(to, x, width, 2 * across);
        }
    }
}

SPECIALISED void unpool_vector(float *to, const float *x, const float *grad, int64_t width,
                               int64_t count)
{
    const float_vector rows[] = {load_up_to(x, count), load_up_to(x + width, count)};
    const float_vector maxima = maxima_of(rows[0], rows[1]);
    const mask_vector is_second = -(lane_numbers() & 1);
    float_vector pending =
        count == FLOAT_LANES ? load_half_vector(grad) : load_up_to(grad, count / 2);
    pending = shuffle_two(pending, pending, lane_numbers() >> 1) + 0; /* as a sum from +0 */
    UNROLLED
    for (int i = 0; i < 2; i++) {
        const mask_vector ties = (rows[i] == maxima) | ~(rows[i] <= INFINITY); /* or is NaN */
        const mask_vector beside = (mask_vector)swap_parts((float_vector)ties, 4);
        store_up_to(to + i * width, only_where(ties & ~(beside & is_second), pending), count);
        pending = only_where(~(ties | beside), pending);
    }
}

static void unpool_squares(const cpu_windows *windows, int64_t planes, float *to, const float *x,
                           const float *grad)
{
    const cpu_windows w = *windows;
    const int64_t width = w.size[1], across = w.counts[1], last = across - FLOAT_LANES / 2;
    const int64_t left_over = w.size[0] % 2 * width;
    for (int64_t plane = 0; plane < planes; plane++, to += left_over, x += left_over) {
        for (int64_t row = 0; row < w.counts[0]; row++) {
            for (int64_t at = 0; at < last; at += FLOAT_LANES / 2)
                unpool_vector(to + 2 * at, x + 2 * at, grad + at, width, FLOAT_LANES);
            if (last >= 0)
                unpool_vector(to + 2 * last, x + 2 * last, grad + last, width, FLOAT_LANES);
            else
                unpool_vector(to, x, grad, width, 2 * across);
            if (width % 2)
                to[width - 1] = to[2 * width - 1] = 0;
            to += 2 * width, x += 2 * width, grad += across;
        }
        fill_row(to, 0, left_over);
    }
}

/* ---- Bundles ---- */

#define BUNDLE_VECTORS (CPU_BUNDLE / FLOAT_LANES)

static inline float_vector load_pixel(const float *bundle, int64_t pixel, int64_t vector)
{
    return load_floats(bundle + pixel * CPU_BUNDLE + vector * FLOAT_LANES);
}

SPECIALISED void weigh_some(const cpu_picks *p, int64_t first, int count, const float *factors,
                            const float *shifts, int64_t shift_step, float *to)
{
    float_vector sums[8] = {0};
    for (int64_t k = 0; k < p->terms; k++) {
        UNROLLED
        for (int i = 0; i < count * BUNDLE_VECTORS; i++) {
            const int64_t source = p->sources[(first + i / BUNDLE_VECTORS) * p->terms + k];
            sums[i] = multiply_add(load_pixel(p->bundle, source - p->first, i % BUNDLE_VECTORS),
                                   load_pixel(factors, k, i % BUNDLE_VECTORS), sums[i]);
        }
    }
    UNROLLED
    for (int i = 0; i < count * BUNDLE_VECTORS; i++)
        store_floats(to + first * CPU_BUNDLE + i * FLOAT_LANES,
                     sums[i] + load_pixel(shifts, (first + i / BUNDLE_VECTORS) * shift_step,
                                          i % BUNDLE_VECTORS));
}

static void weigh_picks(const cpu_picks *picks, const float *factors, const float *shifts,
                        int64_t shift_step, float *to)
{
    enum { AT_ONCE = 8 / BUNDLE_VECTORS };
    const cpu_picks p = *picks;
    int64_t first = 0;
    for (; first + AT_ONCE <= p.count; first += AT_ONCE)
        weigh_some(&p, first, AT_ONCE, factors, shifts, shift_step, to);
    for (; first < p.count; first++)
        weigh_some(&p, first, 1, factors, shifts, shift_step, to);
}

static void choose_picks(const cpu_picks *picks, int32_t *chosen)
{
    const cpu_picks p = *picks;
    for (int64_t i = 0; i < p.count; i++) {
        const int32_t *sources = p.sources + i * p.terms;
        float_vector best[BUNDLE_VECTORS], labels[BUNDLE_VECTORS];
        UNROLLED
        for (int v = 0; v < BUNDLE_VECTORS; v++) {
            best[v] = load_pixel(p.bundle, sources[0] - p.first, v);
            labels[v] = (float_vector)(sources[0] + (mask_vector){0});
        }
        for (int64_t k = 1; k < p.terms; k++) {
            UNROLLED
            for (int v = 0; v < BUNDLE_VECTORS; v++) {
                const float_vector value = load_pixel(p.bundle, sources[k] - p.first, v);
                const mask_vector wins = ~(value <= best[v]) & (best[v] <= INFINITY);
                best[v] = choice_of(wins, value, best[v]);
                labels[v] =
                    choice_of(wins, (float_vector)(sources[k] + (mask_vector){0}), labels[v]);
            }
        }
        UNROLLED
        for (int v = 0; v < BUNDLE_VECTORS; v++)
            memcpy(chosen + i * CPU_BUNDLE + v * FLOAT_LANES, &labels[v], VECTOR_BYTES);
    }
}

const cpu_window_loops FOR_ISA(windows) = {unfold,         fold,        find_maxima,
                                           find_sums,      choose,      pool_squares,
                                           unpool_squares, weigh_picks, choose_picks};
