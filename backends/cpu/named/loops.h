/* The float32 inner loops that each instruction set supplies to the named kernels. */
#ifndef TENON_CPU_NAMED_LOOPS_H
#define TENON_CPU_NAMED_LOOPS_H

#include <stdbool.h>
#include <stdint.h>

/* A value for each element of a row or, if `each` is NULL, one for all. */
typedef struct cpu_values {
    const float *each;
    float all;
} cpu_values;

/* x stands for (x - centre) * factor, which the weight then scales and the bias shifts. */
typedef struct cpu_affine {
    float centre, factor;
    cpu_values weight, bias;
} cpu_affine;

/* (x - centre) * factor, and no more: adding -0 changes nothing. */
static inline cpu_affine cpu_scaling(float centre, float factor)
{
    return (cpu_affine){centre, factor, .weight.all = 1, .bias.all = -0.0F};
}

/* Rows of `length` elements. A row of `to` may be exactly that of an input. */
typedef struct cpu_rows {
    int64_t count, length;
    float *to;
    const float *x;
    int64_t to_stride, x_stride;
} cpu_rows;

/* How scores become attention's weights: they are scaled, and row r sees the first `seen + r`. */
typedef struct cpu_masking {
    float scale;
    int64_t seen;
} cpu_masking;

/* Over `count` contiguous elements. `to` may be exactly an input. Sums are blocked. */
typedef struct cpu_row_loops {
    float (*largest)(const float *x, int64_t count); /* passes over NaN */
    double (*sum)(const float *x, int64_t count);
    double (*weighted_sum)(const float *x, cpu_values weight, int64_t count);
    double (*sum_of_squares)(const float *x, float centre, int64_t count);
    /* Also stores exp(x - centre), unless `to` is NULL. */
    double (*sum_of_exps)(float *to, const float *x, float centre, int64_t count);
    /* Of grad * weight * (x - centre) * factor. */
    double (*sum_of_products)(const float *grad, const float *x, const cpu_affine *map,
                              int64_t count);
    /* These two take several rows, and read each next one ahead. */
    void (*softmax)(const cpu_rows *rows);
    void (*normalize)(const cpu_rows *rows, bool centres, float eps, cpu_values weight,
                      cpu_values bias);
    /* The gradient of x, from `grad`, which lies as x does. Each row adds its part to those of the
     * weight and of the bias. With no bias's, the rows are not centred. */
    void (*normalize_backward)(const cpu_rows *rows, const float *grad, float eps,
                               cpu_values weight, float *weight_grad, float *bias_grad);
    /* A row that sees nothing, or only -inf, gives zeros. A hidden weight is 0, or NaN if the row
     * is. */
    void (*weigh)(const cpu_rows *rows, cpu_masking masking);
    /* softmax_backward of each row of `to`, in place, where x holds the weights. */
    void (*weigh_backward)(const cpu_rows *rows, float scale);
    /* Whether every element of x is within `limit` of zero. */
    bool (*are_within)(const cpu_rows *rows, float limit);
    void (*affine)(float *to, const float *x, const cpu_affine *map, int64_t count);
    void (*softmax_backward)(float *to, const float *grad, const float *y, float scale,
                             int64_t count);
    void (*log_softmax_backward)(float *to, const float *grad, const float *y, int64_t count);
    /* With n = (x - centre) * factor, (grad * weight - mean - n * slope) * factor. */
    void (*norm_backward)(float *to, const float *grad, const float *x, const cpu_affine *map,
                          float mean, float slope, int64_t count);
} cpu_row_loops;

/* Windows that slide over a plane. Each pair is (down, across); the padding is that before. */
typedef struct cpu_windows {
    int64_t size[2], kernel[2], stride[2], padding[2], dilation[2], counts[2];
} cpu_windows;

/* A rectangle of windows. */
typedef struct cpu_patch {
    int64_t first[2], counts[2];
} cpu_patch;

/* From `count` contiguous planes to as many arrays, `step` apart, with `fill` for the padding. */
typedef struct cpu_unfolding {
    float *to;
    const float *from;
    int64_t count, step;
    float fill;
} cpu_unfolding;

/* Some places of the kernel, each with an element for each window, at its offset from `strips`.
 * They may be read up to a whole vector. With `resumes`, the results hold those of earlier places.
 */
typedef struct cpu_places {
    const float *strips;
    const int32_t *offsets;
    int64_t count, windows;
    bool resumes;
} cpu_places;

/* A bundle is so many planes with their pixels interleaved, so that vectors run across the planes.
 */
#define CPU_BUNDLE 16

/* Each of `count` results is made from the pixels that its `terms` sources name. */
typedef struct cpu_picks {
    const float *bundle;
    int64_t first; /* the number of the bundle's first pixel */
    const int32_t *sources;
    int64_t count, terms;
} cpu_picks;

/* The first two work on one place of the kernel, in row-major order, in every window of a patch.
 * The arrays that are not planes have an element for each of those windows. */
typedef struct cpu_window_loops {
    void (*unfold)(const cpu_windows *windows, const cpu_patch *patch, int64_t place,
                   const cpu_unfolding *unfolding);
    /* Adds to the plane. */
    void (*fold)(const cpu_windows *windows, const cpu_patch *patch, int64_t place, float *plane,
                 const float *from);
    void (*maxima)(const cpu_places *places, float *to);
    void (*sums)(const cpu_places *places, float *to);
    /* Gives each window the label of its first NaN, or else of its first maximum unless that is
     * minus infinity, or else -1. Both arrays are written up to a whole vector. */
    void (*choose)(const cpu_places *places, const int32_t *labels, float *maxima, int32_t *chosen);
    /* The max pool of whole planes, and its gradient, for 2 by 2 windows that tile them. */
    void (*pool_squares)(const cpu_windows *windows, int64_t planes, float *to, const float *x);
    void (*unpool_squares)(const cpu_windows *windows, int64_t planes, float *to, const float *x,
                           const float *grad);
    /* to[i] = the sum over k of pixel sources[i][k] times factors[k], plus shifts[i * shift_step],
     * which may be to[i]. All are bundles. */
    void (*weigh_picks)(const cpu_picks *picks, const float *factors, const float *shifts,
                        int64_t shift_step, float *to);
    /* A bundle of the sources of each result's first NaN, or else of its first maximum. */
    void (*choose_picks)(const cpu_picks *picks, int32_t *chosen);
} cpu_window_loops;

#endif
