/* The unique ops, which read the groups of equal elements off a sort's words. */
#include "keys.h"

#include <string.h>

enum { MOST_CHUNKS = 32, LEAST_CHUNK = 4096 };

/* A chunk of the words has the groups that start in it. */
typedef struct unique_job {
    char *values;
    int64_t *firsts, *inverse, *counts; /* each may be NULL */
    cpu_keyed keyed;
    cpu_sorted sorted;
    int64_t chunk_length;
    int64_t *groups; /* how many each chunk has, and then how many come before it */
} unique_job;

static inline int64_t position_at(const unique_job *job, int64_t i)
{
    return (int64_t)(job->sorted.words[i] & ((UINT64_C(1) << job->sorted.position_bits) - 1));
}

/* NaNs share a key, which is the one after infinity's, and are each a group. */
static inline bool starts_group(const unique_job *job, int64_t i)
{
    const cpu_sorted *sorted = &job->sorted;
    if (i == 0)
        return true;
    if (sorted->words_decide && !job->keyed.infinity)
        return (sorted->words[i] ^ sorted->words[i - 1]) >> sorted->position_bits;
    const uint64_t key = sorted->keys[position_at(job, i)];
    return (key != sorted->keys[position_at(job, i - 1)]) |
           (job->keyed.infinity && key > job->keyed.sign + job->keyed.infinity);
}

static int64_t chunk_start(const unique_job *job, int64_t chunk)
{
    return cpu_least(chunk * job->chunk_length, job->keyed.lines.length);
}

static void count_groups(void *context, int64_t chunk)
{
    const unique_job job = *(const unique_job *)context;
    int64_t count = 0;
    for (int64_t i = chunk_start(&job, chunk), end = chunk_start(&job, chunk + 1); i < end; i++)
        count += starts_group(&job, i);
    job.groups[chunk] = count;
}

static void write_groups(void *context, int64_t chunk)
{
    const unique_job job = *(const unique_job *)context;
    const int64_t end = chunk_start(&job, chunk + 1), size = job.keyed.size;
    int64_t i = chunk_start(&job, chunk);
    while (i < end && !starts_group(&job, i))
        i++;
    for (int64_t group = job.groups[chunk]; i < end; group++) {
        const int64_t start = i, first = position_at(&job, i);
        do {
            if (job.inverse)
                job.inverse[position_at(&job, i)] = group;
        } while (++i < job.keyed.lines.length && !starts_group(&job, i));
        memcpy(job.values + group * size, job.keyed.x + first * size, (size_t)size);
        if (job.firsts)
            job.firsts[group] = first;
        if (job.counts)
            job.counts[group] = i - start;
    }
}

static tn_status unique(const tn_op_call *call, tn_tensor *firsts, tn_tensor *inverse,
                        tn_tensor *counts)
{
    const int64_t length = tn_element_count(call->inputs[0]);
    int64_t groups[MOST_CHUNKS];
    tn_status status = TN_OK;
    unique_job job = {cpu_elements(call->outputs[0]),
                      cpu_elements(firsts),
                      cpu_elements(inverse),
                      cpu_elements(counts),
                      cpu_keyed_along(call->inputs[0], 0, false, &status),
                      .chunk_length = cpu_greatest(cpu_parts(length, MOST_CHUNKS), LEAST_CHUNK),
                      .groups = groups};
    job.keyed.lines = (cpu_lines){1, length, 1};
    cpu_sorted sorted;
    if (status != TN_OK || (status = cpu_sort_words(&job.keyed, &sorted)) != TN_OK)
        return status;
    job.sorted = sorted;
    const int64_t chunks = cpu_parts(length, job.chunk_length);
    cpu_run_tasks(chunks, count_groups, &job);
    int64_t before = 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        const int64_t own = groups[chunk];
        groups[chunk] = before;
        before += own;
    }
    if (before != tn_element_count(call->outputs[0]))
        return tn_fail(TN_ERROR_ARGUMENT, "cpu: the input changed while it was read");
    cpu_run_tasks(chunks, write_groups, &job);
    return TN_OK;
}

#define UNIQUE(op, ...) \
    tn_status cpu_##op(cpu_device *device, const tn_op_call *call) \
    { \
        (void)device; \
        return unique(call, __VA_ARGS__); \
    }
UNIQUE(unique_values, NULL, NULL, NULL)
UNIQUE(unique_counts, NULL, NULL, call->outputs[1])
UNIQUE(unique_inverse, NULL, call->outputs[1], NULL)
UNIQUE(unique_all, call->outputs[1], call->outputs[2], call->outputs[3])
