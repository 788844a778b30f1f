/* The ops under sparse tensors. Keys out of order never lead outside a buffer. */
#include "../grid.h"
#include "named.h"

#include <string.h>

/* The first place in [low, high) whose key is not below `key`, or `high`. */
static int64_t bisect(const int64_t *keys, int64_t low, int64_t high, int64_t key)
{
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        const bool below = keys[middle] < key;
        low = below ? middle + 1 : low;
        high = below ? high : middle;
    }
    return low;
}

/* ---- sparse_lookup ---- */

enum { LOOKUPS_A_TASK = 1 << 14 };

typedef struct lookup_job {
    const int64_t *keys, *wanted;
    const char *values;
    char *result;
    int64_t count, wanted_count;
    size_t size;
} lookup_job;

/* A key at or after the last is sought in steps that double, so rising ones cost one pass. */
static void lookup_task(void *context, int64_t task)
{
    const lookup_job job = *(const lookup_job *)context;
    const int64_t first = task * LOOKUPS_A_TASK,
                  end = cpu_least(first + LOOKUPS_A_TASK, job.wanted_count);
    memset(job.result + (size_t)first * job.size, 0, (size_t)(end - first) * job.size);
    for (int64_t i = first, place = 0; i < end; i++) {
        const int64_t key = job.wanted[i];
        int64_t low = place > 0 && job.keys[place - 1] >= key ? 0 : place, high = place;
        for (int64_t step = 1; high < job.count && job.keys[high] < key; step *= 2) {
            low = high + 1;
            high = cpu_least(high + step, job.count);
        }
        place = bisect(job.keys, low, high, key);
        if (place < job.count && job.keys[place] == key)
            memcpy(job.result + (size_t)i * job.size, job.values + (size_t)place * job.size,
                   job.size);
    }
}

tn_status cpu_sparse_lookup(cpu_device *device, const tn_op_call *call)
{
    (void)device;
    tn_status status = TN_OK;
    lookup_job job = {
        .keys = cpu_dense(call->inputs[0], &status),
        .values = cpu_dense(call->inputs[1], &status),
        .wanted = cpu_dense(call->inputs[2], &status),
        .result = cpu_elements(call->outputs[0]),
        .count = tn_element_count(call->inputs[0]),
        .wanted_count = tn_element_count(call->inputs[2]),
        .size = tn_dtype_size(tn_dtype_of(call->inputs[1])),
    };
    if (status == TN_OK)
        cpu_run_tasks(cpu_parts(job.wanted_count, LOOKUPS_A_TASK), lookup_task, &job);
    return status;
}

/* ---- sparse_matmul ---- */

typedef struct product_job {
    cpu_sparse_product whole;
    bool (*product)(const cpu_sparse_product *part);
    int64_t entries_a_task;
    atomic_bool disordered;
} product_job;

/* A task starts with the row that holds its first entry. */
static void start_of_task(const product_job *job, int64_t task, int64_t *entry, int64_t *row)
{
    const cpu_sparse_product *p = &job->whole;
    const int64_t first = task * job->entries_a_task;
    *entry = task ? p->end : 0;
    *row = task ? p->end_row : 0;
    if (task == 0 || first >= p->end)
        return;
    *row = cpu_greatest(0, cpu_least(p->keys[first] / p->columns, p->end_row));
    *entry = bisect(p->keys, 0, first, *row * p->columns);
}

static void product_task(void *context, int64_t task)
{
    product_job *job = context;
    cpu_sparse_product part = job->whole;
    start_of_task(job, task, &part.first, &part.first_row);
    start_of_task(job, task + 1, &part.end, &part.end_row);
    if (part.first > part.end || part.first_row > part.end_row || !job->product(&part))
        job->disordered = true;
}

tn_status cpu_sparse_matmul(cpu_device *device, const tn_op_call *call)
{
    enum { LEAST_ENTRIES = 256, STEPS_AN_ENTRY = 8 };
    const tn_tensor *dense = call->inputs[2], *result = call->outputs[0];
    const tn_dtype dtype = tn_dtype_of(dense);
    const bool transposed = call->attributes[1].integer;
    if (dtype != TN_FLOAT32 && dtype != TN_FLOAT64)
        return TN_ERROR_UNSUPPORTED;
    const cpu_sparse_loops *loops = &device->isa->sparse[dtype == TN_FLOAT64];
    tn_status status = TN_OK;
    product_job job = {
        .whole = {.keys = cpu_dense(call->inputs[0], &status),
                  .values = cpu_dense(call->inputs[1], &status),
                  .dense = cpu_dense(call->inputs[2], &status),
                  .result = cpu_elements(result),
                  .end = tn_element_count(call->inputs[0]),
                  .end_row = tn_size(transposed ? dense : result, 0),
                  .columns = tn_size(transposed ? result : dense, 0),
                  .width = tn_size(dense, 1)},
        .product = loops->product,
        .entries_a_task =
            cpu_greatest(LEAST_ENTRIES, CPU_TASK_WORK / (tn_size(dense, 1) + STEPS_AN_ENTRY)),
    };
    if (status != TN_OK)
        return status;
    if (transposed) {
        memset(job.whole.result, 0, (size_t)tn_element_count(result) * tn_dtype_size(dtype));
        return loops->transposed_product(&job.whole) ? TN_OK : TN_ERROR_UNSUPPORTED;
    }
    cpu_run_tasks(cpu_parts(job.whole.end, job.entries_a_task), product_task, &job);
    return job.disordered ? TN_ERROR_UNSUPPORTED : TN_OK;
}
