/* Replaces a built-in op's kernel on one backend: `argsort` on cpu, for one-byte dtypes, in linear
 * time. `sort` and `top_k` lower to it. Any other call is declined, and goes to cpu's own kernel.
 */
#include <tenon/author.h>

enum { AXIS, DESCENDING }; /* as `tenon ops argsort` lists them */
enum { KEYS = 256, ELEMENTS_A_RUN = 1 << 15 };

/* The tensors as (outer, length, inner), sorted along the middle. */
typedef struct job {
    const uint8_t *values;
    int64_t *order;
    int64_t length, inner;
    uint8_t flip; /* turns a value into a key that ascends */
} job;

static void sort_lines(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    for (int64_t line = begin; line < end; line++) {
        int64_t first = line / j->inner * j->length * j->inner + line % j->inner;
        const uint8_t *values = j->values + first;
        int64_t places[KEYS + 1] = {0};
        for (int64_t i = 0; i < j->length; i++)
            places[(values[i * j->inner] ^ j->flip) + 1]++;
        for (int key = 1; key < KEYS; key++)
            places[key] += places[key - 1];
        for (int64_t i = 0; i < j->length; i++)
            j->order[first + places[values[i * j->inner] ^ j->flip]++ * j->inner] = i;
    }
}

static tn_status argsort(void *device, const tn_op_call *call)
{
    (void)device;
    const tn_tensor *x = call->inputs[0];
    if (tn_dtype_size(tn_dtype_of(x)) != 1 || tn_element_count(x) < 2)
        return TN_ERROR_UNSUPPORTED;
    int axis;
    tn_addresses at;
    tn_status status = tn_infer_axis(x, call->attributes[AXIS].integer, &axis);
    if (status || (status = tn_host_addresses(call, &at)))
        return status;

    job j = {at.inputs[0], at.outputs[0], tn_size(x, axis), 1,
             (tn_dtype_of(x) == TN_INT8 ? 0x80 : 0) ^
                 (call->attributes[DESCENDING].integer ? 0xff : 0)};
    for (int later = axis + 1; later < tn_rank(x); later++)
        j.inner *= tn_size(x, later);
    tn_log_message(TN_LOG_DEBUG, "counting_sort: sorting %s", tn_shape_text(tn_shape_of(x)).text);
    tn_parallel_runs(tn_element_count(x) / j.length, ELEMENTS_A_RUN / (j.length + KEYS), sort_lines,
                     &j);
    return TN_OK;
}

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_named_kernel kernel = {.op = "argsort", .backend = "cpu", .run = argsort};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .kernels = &kernel, .kernel_count = 1};
    return &plugin;
}
