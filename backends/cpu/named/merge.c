/* sparse_combine. The merge is cut into parts of equal length, each is merged with no branch on the
 * data into room of its own, and the parts are then copied together. */
#include "../grid.h"
#include "../plan.h"
#include "named.h"

#include <stdlib.h>
#include <string.h>

enum { ADD, SUBTRACT, MULTIPLY };
enum { STEPS_A_PART = 1 << 15 };

/* Where a part starts on each side, how many entries it gave, and where those go. */
typedef struct part {
    int64_t start[2], count, place;
} part;

typedef struct merge_job {
    const cpu_isa *isa;
    const int64_t *keys[2];
    const void *values[2];
    int64_t counts[2];
    int operation;
    size_t size;
    int64_t *spare_keys, *result_keys;
    char *spare_values, *result_values;
    part *parts; /* one more marks the ends */
    int64_t part_count;
} merge_job;

/* How far the merge has come on each side after that many steps. Equal keys stay together. */
static part part_after(const merge_job *job, int64_t steps)
{
    const int64_t *a = job->keys[0], *b = job->keys[1];
    int64_t low = cpu_greatest(0, steps - job->counts[1]), high = cpu_least(steps, job->counts[0]);
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (a[middle] <= b[steps - middle - 1])
            low = middle + 1;
        else
            high = middle;
    }
    const int64_t other = steps - low;
    return (part){
        .start = {low, other + (low > 0 && other < job->counts[1] && a[low - 1] == b[other])}};
}

/* A product has at most one entry for each on the left. */
static int64_t spare_start(const merge_job *job, const part *p)
{
    return p->start[0] + (job->operation == MULTIPLY ? 0 : p->start[1]);
}

/* The next entry on each side, and the next place in the spare room. */
typedef struct cursor {
    int64_t a, b, to;
} cursor;

static cursor cursor_at(const merge_job *job, const part *p)
{
    return (cursor){p->start[0], p->start[1], spare_start(job, p)};
}

/* How many steps cannot pass the end of the part on either side. */
static int64_t safe_steps(const part *p, cursor at)
{
    return cpu_least(p[1].start[0] - at.a, p[1].start[1] - at.b);
}

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* T is what is computed in, and Bits an unsigned type of its size. */
#define MERGE_TASK(T, Bits) \
    static inline T T##_or_zero(const void *values, int64_t at, uint64_t present) \
    { \
        Bits bits = ((const Bits *)values)[at] & (0 - (Bits)present); \
        T result; \
        memcpy(&result, &bits, sizeof result); \
        return result; \
    } \
\
    /* A side whose key is the larger gives 0, and stays. The sign of their gap says which. */ \
    ALWAYS_INLINE void step_##T(const merge_job *job, cursor *at, int operation) \
    { \
        const uint64_t b_key = (uint64_t)job->keys[1][at->b], \
                       gap = (uint64_t)job->keys[0][at->a] - b_key; \
        const uint64_t only_a = gap >> 63, in_a = (gap | (gap - 1)) >> 63, in_b = only_a ^ 1; \
        const T a = operation == MULTIPLY ? ((const T *)job->values[0])[at->a] \
                                          : T##_or_zero(job->values[0], at->a, in_a); \
        const T value = COMBINED(a, T##_or_zero(job->values[1], at->b, in_b)); \
        job->spare_keys[at->to] = (int64_t)(b_key + (gap & (0 - only_a))); \
        ((T *)job->spare_values)[at->to] = value; \
        at->to += operation == MULTIPLY ? (int64_t)(in_a & in_b) : 1; \
        if (operation == MULTIPLY && __builtin_expect(IS_NAN(value), false)) \
            at->to += (int64_t)only_a; \
        at->a += (int64_t)in_a; \
        at->b += (int64_t)in_b; \
    } \
\
    ALWAYS_INLINE void finish_##T(const merge_job *job, part *p, cursor at, int operation) \
    { \
        T *values = (T *)job->spare_values; \
        while (safe_steps(p, at) > 0) \
            step_##T(job, &at, operation); \
        for (; at.a < p[1].start[0]; at.a++) { \
            job->spare_keys[at.to] = job->keys[0][at.a]; \
            values[at.to] = COMBINED(((const T *)job->values[0])[at.a], (T)0); \
            at.to += operation != MULTIPLY || IS_NAN(values[at.to]); \
        } \
        for (; operation != MULTIPLY && at.b < p[1].start[1]; at.b++, at.to++) { \
            job->spare_keys[at.to] = job->keys[1][at.b]; \
            values[at.to] = COMBINED((T)0, ((const T *)job->values[1])[at.b]); \
        } \
        p->count = at.to - spare_start(job, p); \
    } \
\
    /* Each step waits for the loads of the last, so two parts go on side by side. */ \
    ALWAYS_INLINE void merge_pair_##T(const merge_job *job, part *p, int operation) \
    { \
        cursor first = cursor_at(job, p), second = cursor_at(job, p + 1); \
        for (int64_t steps; \
             (steps = cpu_least(safe_steps(p, first), safe_steps(p + 1, second))) > 0;) { \
            for (; steps > 0; steps--) { \
                step_##T(job, &first, operation); \
                step_##T(job, &second, operation); \
            } \
        } \
        finish_##T(job, p, first, operation); \
        finish_##T(job, p + 1, second, operation); \
    } \
\
    static void merge_task_##T(void *context, int64_t pair) \
    { \
        const merge_job job = *(const merge_job *)context; \
        if (job.operation == ADD) \
            merge_pair_##T(&job, &job.parts[2 * pair], ADD); \
        else if (job.operation == SUBTRACT) \
            merge_pair_##T(&job, &job.parts[2 * pair], SUBTRACT); \
        else \
            merge_pair_##T(&job, &job.parts[2 * pair], MULTIPLY); \
    }

#define COMBINED(a, b) \
    (operation == ADD ? (a) + (b) : operation == SUBTRACT ? (a) - (b) : (a) * (b))
#define IS_NAN(value) __builtin_isunordered(value, value)
MERGE_TASK(float, uint32_t)
MERGE_TASK(double, uint64_t)
#undef IS_NAN
#define IS_NAN(value) false
MERGE_TASK(uint64_t, uint64_t)

/* Each part also fills as much of the unused end as it left unused of its own room. */
static void gather_task(void *context, int64_t number)
{
    const merge_job *job = context;
    const part *p = &job->parts[number];
    const int64_t from = spare_start(job, p), unused = spare_start(job, p + 1) - from - p->count;
    const int64_t rest = job->parts[job->part_count].place + from - p->place;
    memcpy(job->result_keys + p->place, job->spare_keys + from, (size_t)p->count * sizeof(int64_t));
    memcpy(job->result_values + (size_t)p->place * job->size,
           job->spare_values + (size_t)from * job->size, (size_t)p->count * job->size);
    job->isa->fill(job->result_keys + rest, &(int64_t){INT64_MAX}, unused, sizeof(int64_t));
    memset(job->result_values + (size_t)rest * job->size, 0, (size_t)unused * job->size);
}

/* False if the keys are out of order. */
static bool cut_into_parts(const merge_job *job)
{
    for (int64_t i = 0; i <= job->part_count; i++) {
        part *p = &job->parts[i];
        *p = part_after(job, cpu_least(i * STEPS_A_PART, job->counts[0] + job->counts[1]));
        if (i && (p->start[0] < p[-1].start[0] || p->start[1] < p[-1].start[1]))
            return false;
    }
    return true;
}

static tn_status merge(merge_job *job, tn_dtype dtype, int64_t *count)
{
    if (!cut_into_parts(job))
        return TN_ERROR_UNSUPPORTED;
    cpu_run_tasks(job->part_count / 2,
                  dtype == TN_FLOAT32   ? merge_task_float
                  : dtype == TN_FLOAT64 ? merge_task_double
                                        : merge_task_uint64_t,
                  job);
    for (int64_t i = 0; i < job->part_count; i++)
        job->parts[i + 1].place = job->parts[i].place + job->parts[i].count;
    *count = job->parts[job->part_count].place;
    cpu_run_tasks(job->part_count, gather_task, job);
    return TN_OK;
}

tn_status cpu_sparse_combine(cpu_device *device, const tn_op_call *call)
{
    const tn_dtype dtype = tn_dtype_of(call->outputs[0]);
    const tn_shape room = tn_shape_of(call->outputs[0]);
    tn_status status = TN_OK;
    merge_job job = {
        .isa = device->isa,
        .operation = (int)call->attributes[0].integer,
        .size = tn_dtype_size(dtype),
        .spare_keys = cpu_dense(tn_empty(room, TN_INT64), &status),
        .spare_values = cpu_dense(tn_empty(room, dtype), &status),
        .result_values = cpu_elements(call->outputs[0]),
        .result_keys = cpu_elements(call->outputs[1]),
    };
    for (size_t side = 0; side < 2; side++) {
        job.keys[side] = cpu_dense(call->inputs[2 * side], &status);
        job.values[side] = cpu_dense(call->inputs[2 * side + 1], &status);
        job.counts[side] = tn_element_count(call->inputs[2 * side]);
    }
    if (status != TN_OK)
        return status;
    job.part_count = cpu_round_up(cpu_parts(job.counts[0] + job.counts[1], STEPS_A_PART), 2);
    job.parts = calloc((size_t)job.part_count + 1, sizeof(part));
    status = job.parts ? merge(&job, dtype, cpu_elements(call->outputs[2])) : cpu_fail_memory();
    free(job.parts);
    return status;
}
