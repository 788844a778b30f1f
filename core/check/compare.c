/* Compares a result with the oracle's, element by element, on the host. */
#include "check/check.h"
#include "check/estimate.h"
#include "dispatch/runs.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Floats are read as float64, which loses nothing; integers as 64-bit ones. */
tn_dtype tn_comparison_dtype(tn_dtype dtype)
{
    return tn_is_float(dtype) ? TN_FLOAT64 : tn_fold_dtype(dtype);
}

/* The error as a share of the bound: above 1 is wrong. With no bound, the sign of zero counts. */
static double share_of(tn_number got, tn_number expected, const double *bound, bool floats)
{
    if (got.uint64 == expected.uint64 || (bound && isinf(*bound)))
        return 0;
    if (!floats)
        return INFINITY;
    if (isnan(got.float64) && isnan(expected.float64))
        return 0;
    double error = fabs(got.float64 - expected.float64);
    if (!bound || !isfinite(error))
        return INFINITY;
    return error == 0 ? 0 : error / *bound;
}

tn_text tn_value_text(tn_number value, tn_dtype dtype)
{
    tn_text result;
    if (tn_is_float(dtype))
        snprintf(result.text, sizeof result.text, "%.*g", dtype == TN_FLOAT64 ? 17 : 9,
                 value.float64);
    else if (tn_dtype_in(dtype, TN_UNSIGNED))
        snprintf(result.text, sizeof result.text, "%" PRIu64, value.uint64);
    else
        snprintf(result.text, sizeof result.text, "%" PRId64, value.int64);
    return result;
}

static void mark(char *cell, double share, bool unbounded)
{
    static const char order[] = "?0123456789#";
    int level = unbounded ? 0 : !(share <= 1) ? 11 : 1 + (int)fmin(10 * share, 9);
    if (!*cell || strchr(order, *cell) < order + level)
        *cell = order[level];
}

static void add_sizes(tn_pattern *pattern, double got, double expected, bool wrong)
{
    bool finite = isfinite(got) && isfinite(expected);
    pattern->not_finite += wrong && !finite;
    if (finite)
        pattern->largest_value = fmax(pattern->largest_value, fabs(expected));
    if (finite && wrong)
        pattern->largest_error = fmax(pattern->largest_error, fabs(got - expected));
}

static void draw(const tn_tensor *x, const tn_number *got, const tn_number *expected,
                 const double *bounds, tn_pattern *pattern)
{
    const tn_shape *shape = &x->layout.shape;
    int64_t width = shape->rank ? shape->sizes[shape->rank - 1] : 1, height = x->count / width;
    int64_t columns = width < TN_PICTURE_COLUMNS ? width : TN_PICTURE_COLUMNS;
    *pattern = (tn_pattern){x->dtype, *shape, .first_column = width,
                            .rows = height < TN_PICTURE_ROWS ? (int)height : TN_PICTURE_ROWS};
    for (int64_t i = 0; i < x->count; i++) {
        double share =
            share_of(got[i], expected[i], bounds ? &bounds[i] : NULL, tn_is_float(x->dtype));
        bool wrong = !(share <= 1);
        mark(&pattern->picture[i / width * pattern->rows / height][i % width * columns / width],
             share, bounds && isinf(bounds[i]));
        if (wrong && pattern->wrong++ == 0)
            pattern->first = i;
        if (wrong && i % width < pattern->first_column)
            pattern->first_column = i % width;
        if (tn_is_float(x->dtype))
            add_sizes(pattern, got[i].float64, expected[i].float64, wrong);
    }
}

static tn_status scan(const tn_tensor *x, const tn_number *got, const tn_number *expected,
                      const double *bounds, tn_comparison *comparison)
{
    int64_t first = -1, wrong = 0;
    for (int64_t i = 0; i < x->count; i++) {
        double share =
            share_of(got[i], expected[i], bounds ? &bounds[i] : NULL, tn_is_float(x->dtype));
        comparison->conclusive += !bounds || !isinf(bounds[i]);
        comparison->worst = share > comparison->worst ? share : comparison->worst;
        if (!(share <= 1) && wrong++ == 0)
            first = i;
    }
    comparison->wrong += wrong;
    if (!wrong)
        return TN_OK;
    if (comparison->pattern)
        draw(x, got, expected, bounds, comparison->pattern);
    return tn_fail(TN_ERROR_CHECK,
                   "%s %s, at index %s: got %s, expected %s, bound %.3g%s; %" PRId64 " of %" PRId64
                   " elements %s out of bounds",
                   tn_dtype_name(x->dtype), tn_shape_text(x->layout.shape).text,
                   tn_shape_text(tn_unravel(&x->layout.shape, first)).text,
                   tn_value_text(got[first], x->dtype).text,
                   tn_value_text(expected[first], x->dtype).text, bounds ? bounds[first] : 0,
                   bounds ? "" : " (bit for bit)", wrong, x->count, wrong == 1 ? "is" : "are");
}

/* NULL unless the host can read the elements where they lie, as one run of that dtype. */
static const void *run_of(const tn_tensor *x, tn_dtype dtype)
{
    if (tn_failed(x) || x->dtype != dtype || !x->contiguous || !x->storage || !x->storage->host)
        return NULL;
    return (const char *)x->storage->host + (size_t)x->layout.offset * tn_dtype_size(dtype);
}

/* The usual case, with no copy: the bits are the same, or each float32 is within a finite bound. */
static bool passes_plainly(const tn_tensor *x, tn_bounded expected, tn_comparison *comparison)
{
    if (!expected.bound)
        return tn_has_same_bits(x, expected.value);
    const float *got = run_of(x, TN_FLOAT32);
    const double *values = run_of(expected.value, TN_FLOAT64);
    const double *bounds = run_of(expected.bound, TN_FLOAT64);
    if (!got || !values || !bounds)
        return false;
    double worst = 0;
    for (int64_t i = 0; i < x->count; i++) {
        double error = fabs(got[i] - values[i]);
        if (error <= worst * bounds[i] && bounds[i] < INFINITY)
            continue;
        if (!(error <= bounds[i] && bounds[i] < INFINITY))
            return false;
        worst = error / bounds[i];
    }
    comparison->worst = fmax(comparison->worst, worst);
    return true;
}

tn_status tn_compare(tn_tensor *got, tn_bounded expected, tn_comparison *comparison)
{
    tn_status synced = tn_failed(got) ? tn_status_of(got) : tn_device_sync(got->device);
    if (synced)
        return synced;
    if (passes_plainly(got, expected, comparison)) {
        comparison->conclusive += got->count;
        return TN_OK;
    }
    int64_t count = got->count;
    size_t bytes = (size_t)count * sizeof(tn_number);
    tn_number *values = malloc(2 * bytes);
    double *bounds = expected.bound ? malloc(bytes) : NULL;
    tn_status status = TN_ERROR_MEMORY;
    if (values && (bounds || !expected.bound))
        status = tn_read(got, values, count, tn_comparison_dtype(got->dtype));
    else
        tn_fail_host_memory(3 * bytes);
    if (!status)
        status = tn_read(expected.value, values + count, count, tn_comparison_dtype(got->dtype));
    if (!status && bounds)
        status = tn_read(expected.bound, bounds, count, TN_FLOAT64);
    if (!status)
        status = scan(got, values, values + count, bounds, comparison);
    free(values);
    free(bounds);
    return status;
}

/* ---- Against estimates. The host compares, so that no kernel can hide its own fault. ---- */

typedef struct estimated {
    const float *got, *estimates;
    const double *values;
} estimated;

enum { BLOCK = 64 };

/* This loop vectorises. */
static bool is_within_share(const estimated *x, int64_t got, int64_t expected, float share)
{
    int outside = 0;
    for (int i = 0; i < BLOCK; i++) {
        float error = (float)((x->got[got + i] - x->values[expected + i]) * TN_ESTIMATE_SCALE);
        float estimate = x->estimates[expected + i];
        outside |= !(fabsf(error) <= share * estimate) | !(estimate < INFINITY);
    }
    return !outside;
}

static double largest_share(const tn_run *run, const void *context)
{
    const estimated *x = context;
    double worst = run->largest;
    for (int64_t start = 0; start < run->count; start += BLOCK) {
        /* The last block goes back over the one before. */
        int64_t from = start + BLOCK <= run->count ? start : run->count - BLOCK;
        if (from >= 0 && run->step[0] == 1 && run->step[1] == 1 &&
            is_within_share(x, run->first[0] + from, run->first[1] + from, (float)worst))
            continue;
        for (int64_t i = start; i < run->count && i < start + BLOCK; i++) {
            int64_t at = run->first[1] + i * run->step[1];
            double error = fabs(x->got[run->first[0] + i * run->step[0]] - x->values[at]);
            double estimate = x->estimates[at] / TN_ESTIMATE_SCALE;
            if (!(error <= estimate && estimate < INFINITY))
                return INFINITY;
            worst = error > worst * estimate ? error / estimate : worst;
        }
    }
    return worst;
}

double tn_share_of_estimate(const tn_tensor *got, const tn_tensor *expected)
{
    if (tn_failed(got) || tn_failed(expected) || (got->count && tn_device_sync(got->device)))
        return INFINITY;
    if (got->count == 0)
        return 0;
    const tn_oracle_buffer *b = expected->storage->buffer;
    if (!b->bound)
        return tn_has_same_bits(got, expected) ? 0 : INFINITY;
    if (!b->value)
        return INFINITY;
    const estimated x = {got->storage->host, b->bound->host, b->value->host};
    return tn_largest_over_runs(got, expected, largest_share, &x);
}
