/* The oracle's quick way, for float32. It computes the same float64 values, in one pass a launch,
 * and beside each a float32 *estimate* that is never above its bound. So a result within its
 * estimate is within its bound, and any other is left to the bounds themselves.
 *
 * An estimate that is infinite or NaN decides nothing, and passes that on. */
#ifndef TENON_CHECK_ESTIMATE_H
#define TENON_CHECK_ESTIMATE_H

#include "check/bounded.h"
#include "dispatch/builder.h"

/* Estimates are held this many times too large, so that those of the smallest values are not
 * subnormal, and those of values that overflow are infinite. */
#define TN_ESTIMATE_SCALE 0x1p48

/* ---- estimate_program.c ---- */

enum { TN_EXACT = -1 };

/* Two values of the program that is being built. Unless it is exact, a float is float64. */
typedef struct tn_estimated {
    int value, estimate;
    tn_dtype dtype;
} tn_estimated;

/* One launch on the device that is checked against, in the making. */
typedef struct tn_estimator {
    tn_builder builder;
    tn_operand inputs[2 * TN_MAX_OPERANDS];
    tn_number immediates[TN_MAX_IMMEDIATES + 2];
    int input_count, immediate_count;
    bool gave_up; /* it met a step that it has no rule for */
} tn_estimator;

void tn_estimator_start(tn_estimator *e);

/* The operand's buffer is the oracle's. */
tn_estimated tn_estimate_load(tn_estimator *e, const tn_operand *operand);
void tn_estimate_program(tn_estimator *e, const tn_program *program, const tn_launch *launch,
                         tn_estimated *outputs);

/* A float as float64; and the estimate, which is 0 for an exact value. */
int tn_wide_value(tn_estimator *e, tn_estimated x);
int tn_estimate_of(tn_estimator *e, tn_estimated x);

/* What a term adds to the estimate of a sum of `count` terms, with that many roundings. */
int tn_term_estimate(tn_estimator *e, tn_estimated x, int64_t count, int64_t roundings);

/* The size of the factor that such a term is multiplied by. */
int tn_factor_size(tn_estimator *e, tn_estimated x);

/* Runs what has been built over the space of `launch`, with one of `values` for each output. */
tn_status tn_estimator_launch(tn_estimator *e, tn_kernel_spec spec, tn_launch launch,
                              const int *values);

/* The status with which a launch ends the attempt. */
tn_status tn_fail_estimate(void);

/* ---- estimate_launch.c ---- */

tn_status tn_estimate_launch(const tn_kernel_spec *spec, const tn_launch *launch);

#endif
