/* The backend `faulty`: ref behind memory that the core cannot reach, with the fault that
 * TENON_TEST_FAULT names. It has two devices. */
#include <tenon/plugin.h>

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const tn_backend *ref;
static size_t bytes_held;

static bool has_fault(const char *name)
{
    const char *fault = tn_setting("TENON_TEST_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static bool uses(const tn_kernel_spec *spec, tn_opcode opcode)
{
    for (int i = 0; spec->program && i < spec->program->instruction_count; i++)
        if (spec->program->instructions[i].opcode == opcode)
            return true;
    return false;
}

/* No single op has all three. */
static bool is_fused(const tn_kernel_spec *spec)
{
    return uses(spec, TN_OPCODE_NEGATIVE) && uses(spec, TN_OPCODE_DIVIDE) &&
           uses(spec, TN_OPCODE_IMMEDIATE);
}

static tn_status faulty_probe(int *count)
{
    *count = 2;
    return has_fault("absent") ? tn_fail(TN_ERROR_DEVICE, "the cable is out") : TN_OK;
}

static tn_status faulty_open(int index, void **device, tn_device_info *info)
{
    tn_status status = ref->open(index, device, info);
    info->host_memory = info->unpooled = false;
    return status;
}

static tn_status faulty_alloc(void *device, size_t bytes, tn_memory_kind kind, void **buffer,
                              void **host)
{
    if (has_fault("small") && bytes_held + bytes > 1 << 20)
        return tn_fail(TN_ERROR_MEMORY, "1 MiB is all there is");
    (void)device, (void)kind;
    if (posix_memalign(buffer, 256, bytes) != 0)
        return tn_fail(TN_ERROR_MEMORY, "the host has no more");
    *host = *buffer;
    bytes_held += bytes;
    return TN_OK;
}

static void faulty_free(void *device, void *buffer, size_t bytes, tn_memory_kind kind)
{
    (void)device, (void)kind;
    bytes_held -= bytes;
    free(buffer);
}

static tn_status faulty_prepare(void *device, const tn_kernel_spec *spec, void **kernel)
{
    if (has_fault("declines") && uses(spec, TN_OPCODE_ERF))
        return tn_fail(TN_ERROR_UNSUPPORTED, "no erf here");
    if (has_fault("declines_fused") && is_fused(spec))
        return tn_fail(TN_ERROR_UNSUPPORTED, "the program is too long");
    return ref->prepare(device, spec, kernel);
}

/* Spoils a contiguous float32 result. */
static void spoil(const tn_kernel_spec *spec, float *result, int64_t count)
{
    if (has_fault("one_element") && uses(spec, TN_OPCODE_MAXIMUM) && count > 13)
        result[13] += 0.5F;
    for (int64_t i = 0; i < count; i++) {
        if (has_fault("one_ulp") && uses(spec, TN_OPCODE_DIVIDE) && i == count - 1)
            result[i] = nextafterf(result[i], 0);
        if (has_fault("fused_ulp") && is_fused(spec) && i == count - 1)
            result[i] = nextafterf(result[i], 0);
        if (has_fault("loose_exp") && uses(spec, TN_OPCODE_EXP))
            result[i] *= 1 + 0x1.8p-21F; /* 6 to 12 ULP */
        if (has_fault("flushes") && fpclassify(result[i]) == FP_SUBNORMAL)
            result[i] = 0;
        if (has_fault("loses_nan") && spec->fold == TN_FOLD_MAX && isnan(result[i]))
            result[i] = 1;
        if (has_fault("loses_sign") && result[i] == 0)
            result[i] = 0;
        if (has_fault("coarse_product") && spec->kind == TN_KERNEL_MATMUL)
            result[i] *= 1 + 0x1p-16F; /* finer than TF32 */
    }
}

static tn_status faulty_launch(void *device, void *kernel, const tn_launch *given)
{
    const tn_kernel_spec *spec = kernel; /* as ref prepares it */
    tn_launch launch = *given;
    int64_t shape[TN_MAX_LAUNCH_RANK], count = 1;
    for (int axis = 0; axis < launch.rank; axis++) {
        shape[axis] = launch.shape[axis];
        count *= axis < launch.rank - launch.inner_rank ? shape[axis] : 1;
    }
    launch.shape = shape;
    if (has_fault("small") && spec->kind == TN_KERNEL_REDUCE && bytes_held > 1 << 19)
        return tn_fail(TN_ERROR_MEMORY, "a reduction needs 512 KiB to work in");
    if (has_fault("drops_scatter") && spec->kind == TN_KERNEL_SCATTER)
        return TN_OK;
    if (has_fault("drops_term") && spec->kind == TN_KERNEL_MATMUL && shape[launch.rank - 1] > 64)
        shape[launch.rank - 1]--;
    tn_status status = ref->launch(device, kernel, &launch);
    if (!status && launch.outputs->dtype == TN_FLOAT32 && launch.outputs->offset == 0 &&
        spec->kind <= TN_KERNEL_MATMUL)
        spoil(spec, launch.outputs->buffer, count);
    return status;
}

static const tn_backend *find_ref(void)
{
    Dl_info library;
    char path[4096];
    if (!dladdr(tn_runtime_identity(), &library))
        return NULL;
    snprintf(path, sizeof path, "%.*s/tenon/ref.so",
             (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const tn_plugin *(*entry)(void) = plugin ? dlsym(plugin, "tn_plugin_entry") : NULL;
    return entry ? entry()->backends : NULL;
}

const tn_plugin *tn_plugin_entry(void)
{
    static tn_backend backend;
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .backends = &backend, .backend_count = 1};
    ref = find_ref();
    if (!ref) {
        tn_fail(TN_ERROR_PLUGIN, "ref.so is not beside libtenon");
        return NULL;
    }
    backend = *ref;
    backend.name = "faulty";
    backend.probe = faulty_probe;
    backend.open = faulty_open;
    backend.alloc = faulty_alloc;
    backend.free = faulty_free;
    backend.prepare = faulty_prepare;
    backend.launch = faulty_launch;
    return &plugin;
}
