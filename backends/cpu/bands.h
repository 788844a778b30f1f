/* A float32 row by a large row-major matrix, as in decoding, where memory sets the speed. */
#ifndef TENON_CPU_BANDS_H
#define TENON_CPU_BANDS_H

#include "kernels.h"

/* Whether a float32 matmul has that form. */
bool cpu_takes_bands(const tn_launch *launch);

tn_status cpu_multiply_bands(const cpu_kernel *kernel, const tn_launch *launch);

#endif
