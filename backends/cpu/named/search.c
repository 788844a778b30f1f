/* top_k and searchsorted, which find places in an order without making all of it. */
#include "keys.h"

#include <math.h>
#include <string.h>

/* ---- top_k ---- */

enum { AXIS, LARGEST, K };
enum { KEY_RUN = 512 };

typedef struct entry {
    uint64_t key;
    int64_t position;
} entry;

typedef struct top_job {
    cpu_keyed keyed;
    int64_t k;
    char *values;
    int64_t *positions;
} top_job;

/* For a larger share of the line a sort is the faster. */
bool cpu_suits_top_k(const tn_op_call *call)
{
    const int64_t k = call->attributes[K].integer;
    return k <= CPU_TILE_FLOATS / (int64_t)(sizeof(entry) / sizeof(float)) &&
           k <= 4 + cpu_lines_along(call->inputs[0], call->attributes[AXIS].integer).length / 32;
}

static bool is_before(entry a, entry b)
{
    return (a.key < b.key) | ((a.key == b.key) & (a.position < b.position));
}

/* Puts an entry into the hole `at` of a heap, whose root comes last in the order. */
static void sift_down(entry *heap, int64_t count, int64_t at, entry added)
{
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(heap[child], heap[child + 1]);
        if (is_before(heap[child], added))
            break;
        heap[at] = heap[child];
    }
    heap[at] = added;
}

static void top_of_line(const void *context, int64_t line, cpu_workspace *space)
{
    const top_job job = *(const top_job *)context;
    const cpu_lines *lines = &job.keyed.lines;
    entry *heap = (void *)space->tiles[0];
    uint64_t *keys = (void *)space->tiles[1];
    cpu_load_keys(&job.keyed, line, 0, job.k, keys);
    for (int64_t i = job.k - 1; i >= 0; i--)
        sift_down(heap, job.k, i, (entry){keys[i], i});
    for (int64_t first = job.k; first < lines->length; first += KEY_RUN) {
        const int64_t count = cpu_least(KEY_RUN, lines->length - first);
        cpu_load_keys(&job.keyed, line, first, count, keys);
        for (int64_t i = 0; i < count; i++)
            if (__builtin_expect(keys[i] < heap->key, 0))
                sift_down(heap, job.k, 0, (entry){keys[i], first + i});
    }

    const int64_t from = cpu_line_start(lines, line, lines->length), size = job.keyed.size;
    for (int64_t i = job.k - 1; i >= 0; i--) {
        const int64_t to = cpu_line_start(lines, line, job.k) + i * lines->inner;
        job.positions[to] = heap->position;
        memcpy(job.values + to * size, job.keyed.x + (from + heap->position * lines->inner) * size,
               (size_t)size);
        sift_down(heap, i, 0, heap[i]);
    }
}

tn_status cpu_top_k(cpu_device *device, const tn_op_call *call)
{
    enum { STEPS_AN_ELEMENT = 16 };
    tn_status status = TN_OK;
    const top_job job = {cpu_keyed_along(call->inputs[0], call->attributes[AXIS].integer,
                                         call->attributes[LARGEST].integer, &status),
                         call->attributes[K].integer, cpu_elements(call->outputs[0]),
                         cpu_elements(call->outputs[1])};
    const cpu_lines lines = job.keyed.lines;
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, lines.outer * lines.inner, STEPS_AN_ELEMENT * lines.length,
                         top_of_line, &job);
}

/* ---- searchsorted ---- */

enum { SORTED, VALUES, SORTER };
enum { SIDE };
enum { VALUE_RUN = 256 }; /* values that take each step together, so that their reads overlap */

typedef struct search_job {
    const void *sorted, *values;
    int64_t *to;
    int64_t length, count; /* of a sequence, and of the values that are sought in it */
    bool right;
} search_job;

bool cpu_suits_searchsorted(const tn_op_call *call)
{
    return !call->inputs[SORTER];
}

/* The steps are those of the lowering, so the two agree on a sequence that is not in order. */
#define SEARCH(T, is_nan) \
    static void search_##T(const void *context, int64_t item, cpu_workspace *space) \
    { \
        const search_job job = *(const search_job *)context; \
        const int64_t runs = cpu_parts(job.count, VALUE_RUN), first = item % runs * VALUE_RUN; \
        const int64_t count = cpu_least(VALUE_RUN, job.count - first); \
        const T *values = (const T *)job.values + item / runs * job.count + first; \
        int64_t *places = job.to + item / runs * job.count + first; \
        (void)space; \
        memset(places, 0, (size_t)count * sizeof *places); \
        for (int64_t length = job.length; length > 0; length /= 2) { \
            const int64_t step = length - length / 2; \
            const T *met = (const T *)job.sorted + item / runs * job.length + step - 1; \
            for (int64_t i = 0; job.right && i < count; i++) \
                places[i] += step & -(int64_t)(is_nan(values[i]) | (met[places[i]] <= values[i])); \
            for (int64_t i = 0; !job.right && i < count; i++) \
                places[i] += \
                    step & \
                    ((int64_t)(is_nan(met[places[i]]) | (values[i] <= met[places[i]])) - 1); \
        } \
    }
#define IS_NAN(value) (isnan(value) != 0)
#define NEVER(value) 0
SEARCH(float, IS_NAN)
SEARCH(double, IS_NAN)
SEARCH(int32_t, NEVER)
SEARCH(int64_t, NEVER)

tn_status cpu_searchsorted(cpu_device *device, const tn_op_call *call)
{
    enum { STEPS_A_VALUE = 128 };
    static const cpu_item searches[] = {[TN_FLOAT32] = search_float,
                                        [TN_FLOAT64] = search_double,
                                        [TN_INT32] = search_int32_t,
                                        [TN_INT64] = search_int64_t};
    tn_tensor *sorted = call->inputs[SORTED], *values = call->inputs[VALUES];
    const int64_t sequences = cpu_span(sorted, 0, tn_rank(sorted) - 1);
    tn_status status = TN_OK;
    const search_job job = {.sorted = cpu_dense(sorted, &status),
                            .values = cpu_dense(values, &status),
                            .to = cpu_elements(call->outputs[0]),
                            .length = tn_size(sorted, -1),
                            .count = tn_element_count(values) / sequences,
                            .right = call->attributes[SIDE].integer == TN_SIDE_RIGHT};
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, sequences * cpu_parts(job.count, VALUE_RUN),
                         STEPS_A_VALUE * cpu_least(VALUE_RUN, job.count),
                         searches[tn_dtype_of(sorted)], &job);
}
