/* What a plugin's kernels ask of the library: addresses, scratch memory, threads and CUDA. */
#include "dispatch/launch.h"
#include "dispatch/op.h"

#include <tenon/cuda.h>
#include <tenon/kernel.h>

#include <fenv.h>

static tn_status check_running(const tn_op_call *call, const void *result)
{
    if (!call || !result)
        return tn_fail(TN_ERROR_ARGUMENT, "the call, or what goes with it, is NULL");
    if (!call->outputs || call->grads || !tn_this_thread.depth)
        return tn_fail(TN_ERROR_PLUGIN, "only a named kernel or a `reference` may reach memory; "
                                        "`infer`, `lower` and `vjp` are written with ops");
    return TN_OK;
}

static tn_memory_kind memory_for(const tn_op_call *call, bool host)
{
    return host && !call->device->info.host_memory ? TN_MEMORY_MAPPED : TN_MEMORY_DEVICE;
}

static tn_status address_of(const tn_tensor *x, bool host, void **address)
{
    *address = NULL;
    if (tn_failed(x) || !x->count)
        return tn_status_of(x);
    const tn_device *device = x->device;
    bool addressed = device->info.host_memory || device->backend->dlpack_type;
    char *start = !x->storage ? NULL : host ? x->storage->host : x->storage->buffer;
    if (!start || (!host && !addressed))
        return tn_fail(TN_ERROR_DEVICE, "%s",
                       host ? "the host cannot reach the device's memory; use tn_device_addresses"
                            : "the backend's buffers are not addresses; use tn_operand_of");
    *address = start + x->layout.offset * (int64_t)tn_dtype_size(x->dtype);
    return TN_OK;
}

static tn_tensor *as_array(const tn_op_call *call, int input, bool host)
{
    const tn_op_def *def = &call->op->def;
    tn_tensor *x = call->inputs[input];
    const tn_tensor *like =
        def->flags & TN_OP_ELEMENTWISE && call->output_count ? call->outputs[0] : x;
    if (x->contiguous && x->count == like->count)
        return x;
    if (def->writes >> input & 1)
        return tn_error(
            tn_fail(TN_ERROR_UNSUPPORTED, "input %d is written, and is not contiguous", input));
    tn_tensor *copy =
        tn_empty_on(call->device, memory_for(call, host), like->layout.shape, x->dtype);
    tn_status status = tn_launch_copy(copy, x);
    return status ? tn_error(status) : copy;
}

static tn_status find_addresses(const tn_op_call *call, bool host, tn_addresses *addresses)
{
    tn_status status = check_running(call, addresses);
    if (status)
        return status;
    *addresses = (tn_addresses){0};
    for (int i = 0; !status && i < call->output_count; i++)
        status = address_of(call->outputs[i], host, &addresses->outputs[i]);
    for (int i = 0; !status && i < call->input_count; i++)
        if (call->inputs[i])
            status = address_of(as_array(call, i, host), host, &addresses->inputs[i]);
    return status || !host ? status : tn_device_sync(call->device);
}

tn_status tn_host_addresses(const tn_op_call *call, tn_addresses *addresses)
{
    return find_addresses(call, true, addresses);
}

tn_status tn_device_addresses(const tn_op_call *call, tn_addresses *addresses)
{
    return find_addresses(call, false, addresses);
}

static tn_status take_scratch(const tn_op_call *call, bool host, size_t bytes, void **memory)
{
    tn_status status = check_running(call, memory);
    if (status)
        return status;
    *memory = NULL;
    if (bytes > (size_t)TN_MAX_ELEMENTS)
        return tn_fail(TN_ERROR_MEMORY, "%zu bytes of scratch memory is more than there is", bytes);
    tn_shape shape = TN_SHAPE((int64_t)bytes);
    status = address_of(tn_empty_on(call->device, memory_for(call, host), shape, TN_UINT8), host,
                        memory);
    /* A pooled buffer may still be in use by work that the device has not finished. */
    return status || !host ? status : tn_device_sync(call->device);
}

tn_status tn_host_scratch(const tn_op_call *call, size_t bytes, void **memory)
{
    return take_scratch(call, true, bytes, memory);
}

tn_status tn_device_scratch(const tn_op_call *call, size_t bytes, void **memory)
{
    return take_scratch(call, false, bytes, memory);
}

typedef struct runs {
    int64_t count, grain;
    void (*run)(void *context, int64_t begin, int64_t end);
    void *context;
} runs;

static void run_one(void *context, int64_t index)
{
    const runs *all = context;
    int64_t begin = index * all->grain;
    all->run(all->context, begin,
             all->count - begin < all->grain ? all->count : begin + all->grain);
}

void tn_parallel_runs(int64_t count, int64_t grain,
                      void (*run)(void *context, int64_t begin, int64_t end), void *context)
{
    if (count <= 0 || !run)
        return;
    runs all = {count, grain > 0 ? grain : 1, run, context};
    femode_t hosts;
    fegetmode(&hosts);
    fesetmode(FE_DFL_MODE);
    tn_parallel_for((count - 1) / all.grain + 1, run_one, &all);
    fesetmode(&hosts);
}

static tn_status check_cuda(const tn_op_call *call, const void *argument)
{
    tn_status status = check_running(call, argument);
    if (status || (call->device->backend->cuda_launch && call->device->backend->cuda_with_stream))
        return status;
    return tn_fail(TN_ERROR_DEVICE,
                   "%s is not a CUDA device; name \"cuda\" as the kernel's backend",
                   call->device->name);
}

tn_status tn_cuda_launch(const tn_op_call *call, const tn_cuda_kernel *kernel,
                         const void *parameters)
{
    tn_status status = TN_CHECK_RESERVED(tn_cuda_kernel, kernel);
    if (!status)
        status = check_cuda(call, kernel);
    if (status)
        return status;
    if (!kernel->source || !kernel->name || !parameters)
        return tn_fail(TN_ERROR_ARGUMENT, "a CUDA launch needs a source, a name and parameters");
    tn_device *device = call->device;
    status = device->backend->cuda_launch(device->state, kernel, parameters);
    if (status == TN_ERROR_MEMORY && tn_pool_empty(device))
        status = device->backend->cuda_launch(device->state, kernel, parameters);
    return status ? tn_fail_in(status, kernel->name) : TN_OK;
}

tn_status tn_cuda_with_stream(const tn_op_call *call,
                              tn_status (*work)(void *context, void *stream), void *context)
{
    tn_status status = check_cuda(call, (const void *)work);
    return status ? status
                  : call->device->backend->cuda_with_stream(call->device->state, work, context);
}
