/* The inputs of the cases with sparse matrices, whose entries lie anywhere with equal chance. */
#include "sparse_cases.h"

static tn_tensor *draw_coordinates(workload *work, int64_t side, int64_t count)
{
    return tn_randint(work->generator, TN_SHAPE(2, count), 0, side);
}

static tn_status add_matrix(workload *work, tn_tensor *coordinates, int64_t side)
{
    tn_tensor *values =
        tn_uniform(work->generator, TN_SHAPE(tn_size(coordinates, 1)), -2, 2, TN_FLOAT32);
    tn_tensor *matrix = tn_sparse(coordinates, values, TN_SHAPE(side, side));
    return tn_status_of(work->inputs[work->input_count++] = matrix);
}

/* Half of the coordinates are in both, so that a product has entries. */
tn_status two_sparse_matrices(workload *work, const int64_t *sizes)
{
    int64_t half = sizes[1] / 2;
    tn_tensor *all = draw_coordinates(work, sizes[0], sizes[1] + half);
    tn_status status =
        add_matrix(work, tn_slice(all, TN_CUTS(TN_WHOLE, TN_RANGE(0, sizes[1]))), sizes[0]);
    return status ? status
                  : add_matrix(work, tn_slice(all, TN_CUTS(TN_WHOLE, TN_RANGE(half, TN_END))),
                               sizes[0]);
}

tn_status sparse_factors(workload *work, const int64_t *sizes)
{
    tn_status status = add_matrix(work, draw_coordinates(work, sizes[0], sizes[1]), sizes[0]);
    tn_shape shape = sizes[2] ? TN_SHAPE(sizes[0], sizes[2]) : TN_SHAPE(sizes[0]);
    work->inputs[work->input_count++] = tn_uniform(work->generator, shape, -2, 2, TN_FLOAT32);
    return status ? status : tn_status_of(work->inputs[1]);
}
