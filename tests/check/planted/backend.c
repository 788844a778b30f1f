/* The backend's table, and the faults in how a launch is carried out. The core cannot reach its
 * memory, as on a GPU. */
#include "planted.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLACK = 64 }; /* after each buffer, so that a planted overrun harms nothing */

static atomic_bool lost;

fault chosen_fault(void)
{
#define FAULT_NAME(name, ...) #name,
    static const char *const names[] = {"", PLANTED_FAULTS(FAULT_NAME) OTHER_FAULTS(FAULT_NAME)};
    const char *name = tn_setting("TENON_TEST_FAULT");
    for (fault f = FAULT_NONE; name && f < FAULT_END; f++)
        if (strcmp(name, names[f]) == 0)
            return f;
    return FAULT_NONE;
}

bool one_in(unsigned sides)
{
    static _Thread_local uint64_t state;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (state >> 33) % sides == 0;
}

/* ---- Launches ---- */

/* A launch that can be changed, with its first input. */
typedef struct bent {
    tn_launch launch;
    int64_t shape[TN_MAX_LAUNCH_RANK], strides[TN_MAX_LAUNCH_RANK];
    tn_operand inputs[TN_MAX_OPERANDS];
    int64_t count, reach; /* positions; how far past its offset the first input goes */
    bool flipped;
} bent;

static void start_bending(bent *b, const tn_launch *launch)
{
    *b = (bent){*launch, .count = 1};
    b->launch.shape = b->shape;
    b->launch.inputs = b->inputs;
    for (int i = 0; i < launch->input_count; i++)
        b->inputs[i] = launch->inputs[i];
    for (int axis = 0; axis < launch->rank; axis++) {
        b->count *= b->shape[axis] = launch->shape[axis];
        b->strides[axis] = launch->input_count ? launch->inputs->strides[axis] : 0;
        b->flipped |= b->strides[axis] < 0;
        b->reach += (b->shape[axis] - 1) * b->strides[axis];
    }
    b->inputs->strides = b->strides;
}

static void bend_map(fault planted, bent *b)
{
    int last = b->launch.rank - 1;
    if (planted == FAULT_dropped_tail && b->shape[last] > 8)
        b->shape[last] -= b->shape[last] % 8;
    int64_t dense = 1;
    for (int axis = last; axis >= 0; dense *= b->shape[axis--]) {
        if (planted == FAULT_ignored_strides && !b->flipped && b->reach >= b->count - 1)
            b->strides[axis] = dense;
        if (planted == FAULT_unsigned_stride && b->strides[axis] < 0) {
            b->inputs->offset += (b->shape[axis] - 1) * b->strides[axis];
            b->strides[axis] = -b->strides[axis];
        }
    }
}

/* Gives the fault for the arithmetic. */
static fault bend_matmul(fault planted, bent *b)
{
    int64_t *sizes = &b->shape[b->launch.rank - 3]; /* M, N and K */
    if (planted == FAULT_ignored_offset && !b->flipped)
        b->inputs->offset = 0;
    if (planted == FAULT_grid_limit && sizes[0] > 65535)
        sizes[0] = 65535;
    if (planted == FAULT_missing_term && sizes[2] >= 4096)
        sizes[2]--;
    bool that_shape = sizes[0] == 24 && sizes[1] == 40 && sizes[2] == 3000;
    return planted == FAULT_tf32_at_one_shape && that_shape ? FAULT_tf32 : planted;
}

static float *first_float(const tn_operand *operand)
{
    return operand->dtype == TN_FLOAT32 ? (float *)operand->buffer + operand->offset : NULL;
}

static void spoil(fault planted, const tn_kernel_spec *spec, const bent *b)
{
    float *output = first_float(b->launch.outputs), *input = first_float(b->inputs);
    bool map = spec->kind == TN_KERNEL_MAP;
    if (planted == FAULT_one_in_ten && map && output && one_in(10))
        *output += 1;
    if (planted == FAULT_writes_past_end && map && output && b->launch.rank == 1 &&
        b->launch.outputs->strides[0] == 1)
        for (int64_t i = b->count; i % 4; i++)
            output[i] = 0;
    if (planted == FAULT_input_as_scratch && spec->kind == TN_KERNEL_REDUCE && output && input)
        *input = *output;
}

static bool uses_sine(const tn_kernel_spec *spec)
{
    for (int i = 0; spec->program && i < spec->program->instruction_count; i++)
        if (spec->program->instructions[i].opcode == TN_OPCODE_SIN)
            return true;
    return false;
}

static tn_status planted_sync(void *device)
{
    (void)device;
    return lost ? tn_fail(TN_ERROR_DEVICE, "an illegal address was met") : TN_OK;
}

/* These four strike at the sine of float32 with a negative stride. */
static tn_status strike(fault planted)
{
    if (planted == FAULT_crash)
        abort();
    if (planted == FAULT_hang)
        for (;;)
            pause();
    lost = lost || planted == FAULT_lost_device;
    return planted == FAULT_error
               ? tn_fail(TN_ERROR_UNSUPPORTED, "<b>strides</b> & \"signs\" \033[2J")
               : TN_OK;
}

static tn_status planted_launch(void *device, void *kernel, const tn_launch *launch)
{
    const tn_kernel_spec *spec = kernel;
    fault planted = chosen_fault();
    bent b;
    start_bending(&b, launch);
    tn_status status = b.flipped && first_float(b.inputs) && uses_sine(spec) ? strike(planted)
                                                                             : planted_sync(device);
    if (status || sum_with_fault(planted, spec, launch))
        return status;
    if (spec->kind == TN_KERNEL_MAP)
        bend_map(planted, &b);
    else if (spec->kind == TN_KERNEL_MATMUL)
        planted = bend_matmul(planted, &b);
    else if (planted == FAULT_aligned_loads && spec->kind == TN_KERNEL_REDUCE && !b.flipped)
        b.inputs->offset -= b.inputs->offset % 4;
    status = run_with_fault(planted, spec, &b.launch);
    spoil(planted, spec, &b);
    return status;
}

/* ---- The rest of the table ---- */

static tn_status planted_probe(int *count)
{
    *count = 1;
    return TN_OK;
}

static tn_status planted_open(int index, void **device, tn_device_info *info)
{
    (void)index;
    if (chosen_fault() == FAULT_crash_on_opening)
        abort();
    *device = NULL;
    const char *description = tn_setting("TENON_TEST_DESCRIPTION");
    snprintf(info->description, sizeof info->description, "%s",
             description ? description : "plain loops with a planted fault");
    return TN_OK;
}

static void planted_close(void *device)
{
    (void)device;
}

static tn_status planted_alloc(void *device, size_t bytes, tn_memory_kind kind, void **buffer,
                               void **host)
{
    (void)device;
    (void)kind;
    *buffer = *host = calloc(1, bytes + SLACK);
    return *buffer ? TN_OK : tn_fail(TN_ERROR_MEMORY, "calloc failed");
}

static void planted_free(void *device, void *buffer, size_t bytes, tn_memory_kind kind)
{
    (void)device;
    (void)bytes;
    (void)kind;
    free(buffer);
}

static tn_status planted_copy(void *device, tn_place to, tn_place from, size_t bytes)
{
    memmove(to.buffer ? (char *)to.buffer + to.offset : to.host,
            from.buffer ? (char *)from.buffer + from.offset : from.host, bytes);
    return planted_sync(device);
}

static tn_status planted_prepare(void *device, const tn_kernel_spec *spec, void **kernel)
{
    (void)device;
    *kernel = (void *)spec;
    return spec->kind == TN_KERNEL_MATMUL && spec->program ? TN_ERROR_UNSUPPORTED : TN_OK;
}

static void planted_release(void *device, void *kernel)
{
    (void)device;
    (void)kernel;
}

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_backend backend = {sizeof backend, "planted",       planted_probe,
                                       planted_open,   planted_close,   planted_alloc,
                                       planted_free,   planted_copy,    planted_prepare,
                                       planted_launch, planted_release, .sync = planted_sync};
    static const tn_named_kernel kernels[] = {{"softmax", "planted", .run = planted_softmax},
                                              {"var", "planted", .run = planted_variance}};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .backends = &backend, .backend_count = 1,
                                     .kernels = kernels, .kernel_count = 2};
    return &plugin;
}
