/* The cases with sparse inputs. Their sizes are the side of a square matrix, its entries, and the
 * width of a dense factor, or 0 for a vector. */
#ifndef TENON_BENCH_SPARSE_CASES_H
#define TENON_BENCH_SPARSE_CASES_H

#include "cases.h"

tn_status two_sparse_matrices(workload *work, const int64_t *sizes);
tn_status sparse_factors(workload *work, const int64_t *sizes);

#endif
