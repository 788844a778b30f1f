/* Runs the loops of lanes.h: on the pool's threads for cpu, and as kernels for cuda. */
#include "scan.h"

TN_EMBED(scan_source, TN_FILE("job.h") TN_FILE("lanes.h") TN_FILE("kernels.cu"));

enum { LANES_A_TASK = 64, THREADS_A_BLOCK = 64, WORK_A_RUN = 1 << 16 };

#ifdef __x86_64__
#define LANES __attribute__((target_clones("avx512f", "avx2", "default"))) static
#else
#define LANES static
#endif
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define real float
#define NAMED(name) float_##name
#include "lanes.h"
#undef real
#undef NAMED
#define real double
#define NAMED(name) double_##name
#include "lanes.h" /* NOLINT(readability-duplicate-include): once for each dtype */

typedef void (*lane_loop)(const scan_job *job, int64_t sequence, int64_t first, int64_t end);

/* One loop over every lane of every sequence. */
typedef struct pass {
    const scan_job *job;
    int64_t lanes;
    const char *kernel;
    lane_loop loop;
} pass;

tn_status scan_job_of(const tn_op_call *call, tn_status (*find)(const tn_op_call *, tn_addresses *),
                      scan_job *job)
{
    tn_addresses at = {0};
    tn_status status = find(call, &at);
    const tn_tensor *x = call->inputs[X];
    *job = (scan_job){.sequences = 1,
                      .length = tn_size(x, -2),
                      .chunks = (tn_size(x, -2) + SCAN_CHUNK - 1) / SCAN_CHUNK,
                      .rows = tn_size(call->inputs[B], -1),
                      .columns = tn_size(x, -1),
                      .x = at.inputs[X],
                      .decay = at.inputs[DECAY],
                      .b = at.inputs[B],
                      .c = at.inputs[C]};
    for (int axis = 0; axis < tn_rank(x) - 2; axis++)
        job->sequences *= tn_size(x, axis);
    if (scan_is_backward(call)) {
        job->saved = at.inputs[SAVED];
        job->d_y = at.inputs[D_Y];
        job->d_last = at.inputs[D_LAST];
        job->d_x = at.outputs[X];
        job->d_decay = at.outputs[DECAY];
        job->d_b = at.outputs[B];
        job->d_c = at.outputs[C];
        job->d_initial = at.outputs[INITIAL];
    } else {
        job->initial = at.inputs[INITIAL];
        job->y = at.outputs[0];
        job->last = at.outputs[1];
        job->saved = at.outputs[2];
    }
    return status;
}

static void run_tasks(void *context, int64_t begin, int64_t end)
{
    const pass *p = context;
    int64_t tasks = (p->lanes + LANES_A_TASK - 1) / LANES_A_TASK;
    for (int64_t task = begin; task < end; task++) {
        int64_t first = task % tasks * LANES_A_TASK;
        p->loop(p->job, task / tasks, first,
                first + LANES_A_TASK < p->lanes ? first + LANES_A_TASK : p->lanes);
    }
}

static tn_status run_pass(const tn_op_call *call, bool on_host, pass p)
{
    const scan_job *job = p.job;
    if (on_host) {
        int64_t work = (job->length + 1) * (job->rows + 1) * (job->columns + 1);
        tn_parallel_runs(job->sequences * ((p.lanes + LANES_A_TASK - 1) / LANES_A_TASK),
                         WORK_A_RUN / work, run_tasks, &p);
        return TN_OK;
    }
    bool single = tn_dtype_of(call->outputs[0]) == TN_FLOAT32;
    tn_cuda_kernel kernel = {
        .source = scan_source,
        .name = p.kernel,
        .definitions = single ? "typedef float real;" : "typedef double real;",
        .grid = {(job->sequences * p.lanes + THREADS_A_BLOCK - 1) / THREADS_A_BLOCK},
        .block = {THREADS_A_BLOCK},
    };
    return tn_cuda_launch(call, &kernel, job);
}

static tn_status run(const tn_op_call *call, bool on_host)
{
    scan_job job;
    tn_dtype dtype = tn_dtype_of(call->outputs[0]);
    tn_status status = scan_job_of(call, on_host ? tn_host_addresses : tn_device_addresses, &job);
#define PASS(name, lanes) \
    (pass) \
    { \
        &job, job.lanes, "scan_" #name, dtype == TN_FLOAT32 ? float_##name : double_##name \
    }
    if (status || !scan_is_backward(call))
        return status ? status : run_pass(call, on_host, PASS(forward, columns));

    size_t bytes =
        (size_t)tn_element_count(call->inputs[D_LAST]) * (SCAN_CHUNK + 2) * tn_dtype_size(dtype);
    status = (on_host ? tn_host_scratch : tn_device_scratch)(call, bytes, &job.scratch);
    if (!status)
        status = run_pass(call, on_host, PASS(backward_columns, columns));
    return status ? status : run_pass(call, on_host, PASS(backward_rows, rows));
}

tn_status scan_on_cpu(void *device, const tn_op_call *call)
{
    (void)device;
    return run(call, true);
}

tn_status scan_on_cuda(void *device, const tn_op_call *call)
{
    (void)device;
    return run(call, false);
}
