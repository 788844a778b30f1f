/* Walking two tensors of one shape together, on the host and on all threads. */
#ifndef TENON_DISPATCH_RUNS_H
#define TENON_DISPATCH_RUNS_H

#include "tensor/tensor.h"

/* Element i of the run is number first + i * step of each tensor's storage. */
typedef struct tn_run {
    int64_t count, first[2], step[2];
    double largest; /* of the measures so far */
} tn_run;

/* Never NaN, or below 0. */
typedef double tn_run_measure(const tn_run *run, const void *context);

/* The largest measure of runs that cover each position once. An infinite one may end the walk. */
double tn_largest_over_runs(const tn_tensor *a, const tn_tensor *b, tn_run_measure *measure,
                            const void *context);

/* False too if the host cannot reach both, or the dtypes differ. Their devices' work is done. */
bool tn_has_same_bits(const tn_tensor *a, const tn_tensor *b);

#endif
