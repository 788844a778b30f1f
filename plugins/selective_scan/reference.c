/* The scan's definition: each element of the state, followed alone through time. */
#include "scan.h"

#include <string.h>

/* Values are held as doubles, and rounded after each step as the call's dtype would round them. For
 * one sum or product that gives float32's own result. */
typedef struct element {
    const scan_job *job;
    bool single;
    int64_t sequence, n, p;
} element;

static double rounded(const element *e, double value)
{
    return e->single ? (float)value : value;
}

static double get(const element *e, const void *array, int64_t at)
{
    return e->single ? ((const float *)array)[at] : ((const double *)array)[at];
}

static void set(const element *e, void *array, int64_t at, double value)
{
    if (e->single)
        ((float *)array)[at] = (float)value;
    else
        ((double *)array)[at] = value;
}

static double add_product(const element *e, double sum, double a, double b)
{
    return rounded(e, sum + rounded(e, a * b));
}

static void accumulate(const element *e, void *array, int64_t at, double a, double b)
{
    set(e, array, at, add_product(e, get(e, array, at), a, b));
}

static int64_t row_at(const element *e, int64_t t)
{
    return (e->sequence * e->job->length + t) * e->job->rows + e->n;
}

static int64_t column_at(const element *e, int64_t t)
{
    return (e->sequence * e->job->length + t) * e->job->columns + e->p;
}

/* In state number `which` of a sequence's `count`. */
static int64_t state_at(const element *e, int64_t which, int64_t count)
{
    return ((e->sequence * count + which) * e->job->rows + e->n) * e->job->columns + e->p;
}

static double step(const element *e, int64_t t, double state)
{
    const scan_job *j = e->job;
    return add_product(e, rounded(e, get(e, j->decay, row_at(e, t)) * state),
                       get(e, j->b, row_at(e, t)), get(e, j->x, column_at(e, t)));
}

static void forward(const element *e)
{
    const scan_job *j = e->job;
    double state = j->initial ? get(e, j->initial, state_at(e, 0, 1)) : 0;
    for (int64_t t = 0; t < j->length; t++) {
        if (t % SCAN_CHUNK == 0)
            set(e, j->saved, state_at(e, t / SCAN_CHUNK, j->chunks), state);
        state = step(e, t, state);
        accumulate(e, j->y, column_at(e, t), get(e, j->c, row_at(e, t)), state);
    }
    set(e, j->last, state_at(e, 0, 1), state);
}

static void backward(const element *e)
{
    const scan_job *j = e->job;
    double grad = get(e, j->d_last, state_at(e, 0, 1));
    for (int64_t chunk = j->chunks - 1; chunk >= 0; chunk--) {
        int64_t first = chunk * SCAN_CHUNK, count = 0;
        double states[SCAN_CHUNK + 1] = {get(e, j->saved, state_at(e, chunk, j->chunks))};
        for (; count < SCAN_CHUNK && first + count < j->length; count++)
            states[count + 1] = step(e, first + count, states[count]);
        while (count--) {
            int64_t row = row_at(e, first + count), column = column_at(e, first + count);
            grad = add_product(e, grad, get(e, j->c, row), get(e, j->d_y, column));
            accumulate(e, j->d_x, column, grad, get(e, j->b, row));
            accumulate(e, j->d_decay, row, grad, states[count]);
            accumulate(e, j->d_b, row, grad, get(e, j->x, column));
            accumulate(e, j->d_c, row, states[count + 1], get(e, j->d_y, column));
            grad = rounded(e, grad * get(e, j->decay, row));
        }
    }
    set(e, j->d_initial, state_at(e, 0, 1), grad);
}

static void run_sequences(void *context, int64_t begin, int64_t end)
{
    element e = *(const element *)context;
    for (e.sequence = begin; e.sequence < end; e.sequence++)
        for (e.n = 0; e.n < e.job->rows; e.n++)
            for (e.p = 0; e.p < e.job->columns; e.p++)
                (e.job->d_last ? backward : forward)(&e);
}

tn_status scan_reference(const tn_op_call *call)
{
    scan_job job;
    tn_dtype dtype = tn_dtype_of(call->outputs[0]);
    tn_status status = scan_job_of(call, tn_host_addresses, &job);
    if (status)
        return status;
    void *sums[] = {job.d_x ? job.d_x : job.y, job.d_decay, job.d_b, job.d_c};
    for (int i = 0; i < TN_LENGTH(sums); i++)
        if (sums[i])
            memset(sums[i], 0, (size_t)tn_element_count(call->outputs[i]) * tn_dtype_size(dtype));
    tn_parallel_runs(job.sequences, 1, run_sequences,
                     &(element){.job = &job, .single = dtype == TN_FLOAT32});
    return TN_OK;
}
