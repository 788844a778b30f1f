/* gcd and lcm. Their lowerings have no loop, so each element would pay for the slowest pair. */
#include "named.h"

enum { RUN = 1024, STEPS_AN_ELEMENT = 256 };

typedef struct divisor_job {
    const void *a, *b;
    void *to;
    int64_t count;
    bool wide, multiple;
} divisor_job;

static uint64_t magnitude_of(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

/* Stein's algorithm: the difference of two odd numbers has their common divisors, and is even. */
static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    if (a == 0 || b == 0)
        return a | b;
    const int twos = __builtin_ctzll(a | b);
    a >>= __builtin_ctzll(a);
    b >>= __builtin_ctzll(b);
    while (a != b) {
        const int zeros = __builtin_ctzll(a - b);
        const uint64_t lesser = a < b ? a : b;
        a = ((a < b ? b : a) - lesser) >> zeros;
        b = lesser;
    }
    return a << twos;
}

static int64_t element_at(const divisor_job *job, const void *data, int64_t at)
{
    return job->wide ? ((const int64_t *)data)[at] : ((const int32_t *)data)[at];
}

static void divisor_run(const void *context, int64_t run, cpu_workspace *space)
{
    const divisor_job job = *(const divisor_job *)context;
    (void)space;
    for (int64_t i = run * RUN; i < cpu_least((run + 1) * RUN, job.count); i++) {
        const uint64_t a = magnitude_of(element_at(&job, job.a, i));
        const uint64_t b = magnitude_of(element_at(&job, job.b, i));
        uint64_t result = common_divisor(a, b);
        if (job.multiple && result) { /* the magnitude of what the product wraps to */
            result = a / result * b;
            result = magnitude_of(job.wide ? (int64_t)result : (int32_t)result);
        }
        if (job.wide)
            ((uint64_t *)job.to)[i] = result;
        else
            ((uint32_t *)job.to)[i] = (uint32_t)result;
    }
}

static tn_status run_divisors(cpu_device *device, const tn_op_call *call, bool multiple)
{
    const tn_tensor *result = call->outputs[0];
    tn_status status = TN_OK;
    const divisor_job job = {
        .a = cpu_dense(tn_broadcast_to(call->inputs[0], tn_shape_of(result)), &status),
        .b = cpu_dense(tn_broadcast_to(call->inputs[1], tn_shape_of(result)), &status),
        .to = cpu_elements(result),
        .count = tn_element_count(result),
        .wide = tn_dtype_of(result) == TN_INT64,
        .multiple = multiple,
    };
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, cpu_parts(job.count, RUN), (int64_t)RUN * STEPS_AN_ELEMENT,
                         divisor_run, &job);
}

tn_status cpu_gcd(cpu_device *device, const tn_op_call *call)
{
    return run_divisors(device, call, false);
}

tn_status cpu_lcm(cpu_device *device, const tn_op_call *call)
{
    return run_divisors(device, call, true);
}
