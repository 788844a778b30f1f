/* Running totals: cumulative_sum, cumulative_prod, ramp and linspace. Those of float32 are kept in
 * float64. */
#include "named.h"

#include <math.h>

enum { AXIS, INCLUDE_INITIAL };
enum { STRIP = 1024 }; /* neighbouring lines that are scanned together */

typedef struct scan_job {
    cpu_lines lines;
    int64_t initial, strips;
    const void *x;
    void *to;
} scan_job;

/* Along a contiguous line, the total waits for one step in four. */
#define SCAN(name, T, TOTAL, identity, step) \
    static void name##_line(T *to, const T *x, int64_t length) \
    { \
        TOTAL total = (identity); \
        int64_t i = 0; \
        for (; i + 4 <= length; i += 4) { \
            const TOTAL one = x[i], two = one step x[i + 1], three = two step x[i + 2], \
                        four = three step x[i + 3]; \
            to[i] = (T)(total step one); \
            to[i + 1] = (T)(total step two); \
            to[i + 2] = (T)(total step three); \
            to[i + 3] = (T)(total = total step four); \
        } \
        for (; i < length; i++) \
            to[i] = (T)(total = total step x[i]); \
    } \
    static void name(const void *context, int64_t item, cpu_workspace *space) \
    { \
        const scan_job *job = context; \
        const int64_t length = job->lines.length, inner = job->lines.inner; \
        const int64_t outer = item / job->strips, first = item % job->strips * STRIP; \
        const int64_t width = cpu_least(STRIP, inner - first); \
        const T *x = (const T *)job->x + outer * length * inner + first; \
        T *to = (T *)job->to + outer * (length + job->initial) * inner + first; \
        TOTAL *totals = (void *)space->tiles; \
        for (int64_t c = 0; c < width; c++) \
            totals[c] = to[c] = (identity); \
        to += job->initial * inner; \
        if (inner == 1) \
            name##_line(to, x, length); \
        for (int64_t i = 0; inner > 1 && i < length; i++) \
            for (int64_t c = 0; c < width; c++) \
                to[i * inner + c] = (T)(totals[c] = totals[c] step x[i * inner + c]); \
    }
SCAN(sum_floats, float, double, 0, +)
SCAN(sum_integers, uint64_t, uint64_t, 0, +)
SCAN(multiply_floats, float, double, 1, *)
SCAN(multiply_integers, uint64_t, uint64_t, 1, *)

static tn_status scan(cpu_device *device, const tn_op_call *call, cpu_item floats,
                      cpu_item integers)
{
    tn_tensor *x = call->inputs[0];
    const cpu_lines lines = cpu_lines_along(x, call->attributes[AXIS].integer);
    tn_status status = TN_OK;
    const scan_job job = {lines, call->attributes[INCLUDE_INITIAL].integer != 0,
                          cpu_parts(lines.inner, STRIP), cpu_dense(x, &status),
                          cpu_elements(call->outputs[0])};
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, lines.outer * job.strips,
                         16 * lines.length * cpu_least(lines.inner, STRIP),
                         tn_dtype_of(x) == TN_FLOAT32 ? floats : integers, &job);
}

tn_status cpu_cumulative_sum(cpu_device *device, const tn_op_call *call)
{
    return scan(device, call, sum_floats, sum_integers);
}

tn_status cpu_cumulative_prod(cpu_device *device, const tn_op_call *call)
{
    return scan(device, call, multiply_floats, multiply_integers);
}

/* ---- ramp and linspace ---- */

enum { SHAPE, SLOPE, INTERCEPT };
enum { START, STOP, NUM, ENDPOINT };
enum { RAMP_RUN = 4096 };

/* to[i] = (first + i) * slope + intercept */
typedef struct ramp_job {
    float *to;
    int64_t count;
    double first, slope, intercept;
} ramp_job;

static void ramp_run(const void *context, int64_t run, cpu_workspace *space)
{
    const ramp_job job = *(const ramp_job *)context;
    const double first = job.first + (double)(run * RAMP_RUN);
    const int count = (int)cpu_least(RAMP_RUN, job.count - run * RAMP_RUN);
    float *to = job.to + run * RAMP_RUN;
    (void)space;
    for (int i = 0; i < count; i++)
        to[i] = (float)((first + i) * job.slope + job.intercept);
}

static tn_status fill_ramp(cpu_device *device, ramp_job job)
{
    return cpu_run_items(device, cpu_parts(job.count, RAMP_RUN), INT64_C(4) * RAMP_RUN, ramp_run,
                         &job);
}

/* A short one is better fused into what reads it. */
bool cpu_suits_ramp(const tn_op_call *call)
{
    const tn_shape *shape = &call->attributes[SHAPE].list;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->sizes[axis];
    return count > RAMP_RUN;
}

tn_status cpu_ramp(cpu_device *device, const tn_op_call *call)
{
    return fill_ramp(
        device, (ramp_job){cpu_elements(call->outputs[0]), tn_element_count(call->outputs[0]), 0,
                           call->attributes[SLOPE].number, call->attributes[INTERCEPT].number});
}

bool cpu_suits_linspace(const tn_op_call *call)
{
    return call->attributes[NUM].integer > 2 &&
           isfinite(call->attributes[STOP].number - call->attributes[START].number);
}

/* As in the lowering, each half is measured from its own end. */
tn_status cpu_linspace(cpu_device *device, const tn_op_call *call)
{
    const double start = call->attributes[START].number, stop = call->attributes[STOP].number;
    const int64_t count = call->attributes[NUM].integer;
    const int64_t steps = count - (call->attributes[ENDPOINT].integer != 0),
                  half = cpu_parts(steps, 2);
    const double step = (stop - start) / (double)steps;
    float *to = cpu_elements(call->outputs[0]);
    const tn_status status = fill_ramp(device, (ramp_job){to, half, 0, step, start});
    if (status != TN_OK)
        return status;
    return fill_ramp(device,
                     (ramp_job){to + half, count - half, (double)(half - steps), step, stop});
}
