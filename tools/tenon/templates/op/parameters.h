/* What the kernels are given. C and CUDA both read this file, so they cannot disagree. */
#ifndef __CUDACC_RTC__
#include <stdint.h>
#endif

typedef struct parameters {
    const float *x;
    const float *grad; /* of the result; backward only */
    float *result;
    int64_t count;
    float alpha;
} parameters;
