/* The cuda backend's table, and its three slots for kernels. */
#include "kernel.h"
#include "named/named.h"

#include <tenon/dlpack.h>
#include <tenon/plugin.h>

#include <stdlib.h>

typedef struct prepared {
    cuda_kernel kernel;
    cuda_product product; /* used by a matmul in place of `kernel` */
} prepared;

static tn_status prepare(void *device, const tn_kernel_spec *spec, void **handle)
{
    (void)device;
    if (spec->kind > TN_KERNEL_SCATTER || spec->fold > TN_FOLD_ARGMIN)
        return tn_fail(TN_ERROR_UNSUPPORTED, "cuda has no kernel of this kind");
    if (spec->kind == TN_KERNEL_MATMUL && spec->program)
        return tn_fail(TN_ERROR_UNSUPPORTED, "cuda leaves a product's epilogue to a map");
    for (int i = 0; spec->program && i < spec->program->instruction_count; i++)
        if (spec->program->instructions[i].opcode >= TN_OPCODE_END)
            return tn_fail(TN_ERROR_UNSUPPORTED, "cuda has no opcode %d",
                           spec->program->instructions[i].opcode);

    prepared *made = calloc(1, sizeof *made);
    if (!made)
        return tn_fail(TN_ERROR_MEMORY, "no host memory for a CUDA kernel");
    made->kernel.spec = *spec;
    if (spec->kind == TN_KERNEL_MATMUL)
        cuda_product_init(&made->product, spec);
    *handle = made;
    return TN_OK;
}

static tn_status queue(cuda_device *device, prepared *made, const tn_launch *launch)
{
    cuda_kernel *kernel = &made->kernel;
    cuda_space space;
    cuda_index_parameters index = {.stride = launch->index_stride,
                                   .minimum = launch->index_minimum,
                                   .limit = launch->index_limit,
                                   .claim = device->claim,
                                   .fault = device->device_fault};
    switch (kernel->spec.kind) {
    case TN_KERNEL_MAP:
        cuda_space_of(&kernel->spec, launch, 0, &space);
        return cuda_map(device, kernel, &space);
    case TN_KERNEL_REDUCE:
        cuda_space_of(&kernel->spec, launch, launch->inner_rank, &space);
        return cuda_reduce(device, kernel, &space);
    case TN_KERNEL_MATMUL:
        cuda_space_of(&kernel->spec, launch, 1, &space);
        return cuda_matmul(device, &made->product, &space);
    case TN_KERNEL_GATHER:
        cuda_space_of(&kernel->spec, launch, 0, &space);
        return cuda_gather(device, kernel, &space, &index);
    default:
        cuda_space_of(&kernel->spec, launch, 1, &space);
        return cuda_scatter(device, kernel, &space, &index);
    }
}

static tn_status launch_kernel(void *device, void *handle, const tn_launch *launch)
{
    tn_status status = cuda_enter(device);
    if (status != TN_OK)
        return status;
    status = queue(device, handle, launch);
    cuda_leave(device);
    return status;
}

static void release(void *device, void *handle)
{
    prepared *made = handle;
    if (cuda_enter(device) == TN_OK) {
        cuda_unload(device, &made->kernel);
        cuda_unload(device, &made->product.pack);
        cuda_unload(device, &made->product.sum);
        cuda_unload(device, &made->product.widen);
        cuda_unload(device, &made->product.narrow);
        cuda_leave(device);
    }
    free(made);
}

static void close_device(void *handle)
{
    cuda_device *device = handle;
    if (device->named_modules && cuda_enter(device) == TN_OK) {
        cuda_unload(device, &(cuda_kernel){.modules = device->named_modules});
        cuda_leave(device);
    }
    cuda_unload_foreign(device);
    cuda_close(device);
}

static const tn_named_kernel named_kernels[] = {CUDA_NAMED_OPS(CUDA_NAMED_KERNEL)};

static const tn_backend backend = {
    .size = sizeof(tn_backend),
    .name = "cuda",
    .probe = cuda_probe,
    .open = cuda_open,
    .close = close_device,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .copy = cuda_copy,
    .prepare = prepare,
    .launch = launch_kernel,
    .release = release,
    .sync = cuda_sync,
    .dlpack_type = TN_DLPACK_CUDA,
    .dlpack_mapped_type = TN_DLPACK_CUDA_HOST,
    .order = cuda_order,
    .cuda_launch = cuda_launch_foreign,
    .cuda_with_stream = cuda_lend_stream,
};

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .backends = &backend, .backend_count = 1,
                                     .kernels = named_kernels,
                                     .kernel_count = sizeof named_kernels / sizeof *named_kernels};
    return &plugin;
}
