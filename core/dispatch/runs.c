/* Walking two tensors of one shape together, on the host and on all threads. */
#include "dispatch/runs.h"

#include "dispatch/space.h"

#include <tenon/kernel.h>

#include <math.h>
#include <string.h>

enum { POSITIONS_A_TASK = 1 << 14 };

typedef struct walk {
    tn_space space;
    tn_run_measure *measure;
    const void *context;
    _Atomic double largest;
} walk;

static void walk_part(void *context, int64_t position, int64_t end)
{
    walk *w = context;
    const tn_space *space = &w->space;
    const int last = space->rank - 1;
    tn_run run = {.step = {space->strides[0][last], space->strides[1][last]},
                  .largest = w->largest};
    for (; position < end && run.largest < INFINITY; position += run.count) {
        int64_t rest = position, row_left = space->shape[last] - position % space->shape[last];
        run.count = row_left < end - position ? row_left : end - position;
        for (int i = 0; i < 2; i++)
            run.first[i] = space->operands[i].offset;
        for (int axis = last; axis >= 0; rest /= space->shape[axis--])
            for (int i = 0; i < 2; i++)
                run.first[i] += rest % space->shape[axis] * space->strides[i][axis];
        double measured = w->measure(&run, w->context);
        run.largest = measured > run.largest ? measured : run.largest;
    }
    double known = w->largest;
    while (run.largest > known && !atomic_compare_exchange_weak(&w->largest, &known, run.largest))
        ;
}

double tn_largest_over_runs(const tn_tensor *a, const tn_tensor *b, tn_run_measure *measure,
                            const void *context)
{
    if (a->count == 0)
        return 0;
    walk w;
    w.measure = measure;
    w.context = context;
    atomic_init(&w.largest, 0);
    tn_space_start(&w.space, &a->layout.shape);
    tn_space_add(&w.space, a);
    tn_space_add(&w.space, b);
    tn_space_sort(&w.space, 0, w.space.rank, 0);
    if (tn_space_merge(&w.space, 0, w.space.rank) == 0)
        tn_space_insert(&w.space, 0, 1);
    tn_parallel_runs(a->count, POSITIONS_A_TASK, walk_part, &w);
    return w.largest;
}

static double difference_in_bits(const tn_run *run, const void *context)
{
    const tn_tensor *const *x = context;
    int64_t size = (int64_t)tn_dtype_size(x[0]->dtype);
    int64_t together = run->step[0] == 1 && run->step[1] == 1 ? run->count : 1;
    const char *a = x[0]->storage->host, *b = x[1]->storage->host;
    for (int64_t i = 0; i < run->count; i += together)
        if (memcmp(a + (run->first[0] + i * run->step[0]) * size,
                   b + (run->first[1] + i * run->step[1]) * size, (size_t)(together * size)) != 0)
            return INFINITY;
    return 0;
}

static bool is_on_host(const tn_tensor *x)
{
    return !tn_failed(x) && x->storage && x->storage->host;
}

bool tn_has_same_bits(const tn_tensor *a, const tn_tensor *b)
{
    return is_on_host(a) && is_on_host(b) && a->dtype == b->dtype &&
           tn_shape_equal(&a->layout.shape, &b->layout.shape) &&
           tn_largest_over_runs(a, b, difference_in_bits, (const tn_tensor *[]){a, b}) == 0;
}
