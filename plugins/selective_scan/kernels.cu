/* The scan's CUDA kernels: a thread for each lane of lanes.h. */

#define KERNEL(name, lanes) \
    extern "C" __global__ void scan_##name(const __grid_constant__ scan_job job) \
    { \
        const int64_t thread = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; \
        if (thread < job.sequences * job.lanes) \
            name(&job, thread / job.lanes, thread % job.lanes, thread % job.lanes + 1); \
    }

KERNEL(forward, columns)
KERNEL(backward_columns, columns)
KERNEL(backward_rows, rows)
