/* Counts a call's traffic and arithmetic, by running its lowering on a device that has no memory
 * and only counts its launches. So no op, a plugin's or a fused one, has to state them. */
#include "live/profile.h"

#include <math.h>
#include <stdlib.h>

/* Elements, as often as launches touch them. */
typedef struct buffer {
    double read, written;
} buffer;

static _Thread_local double flops;

/* The positions of a space, leaving out the axes along which `strides`, if given, stands still. */
static double positions(int rank, const int64_t *shape, const int64_t *strides)
{
    double count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= !strides || strides[axis] || !shape[axis] ? (double)shape[axis] : 1;
    return count;
}

static int flops_in(const tn_program *program)
{
    int count = 0;
    for (int i = 0; program && i < program->instruction_count; i++)
        count += program->instructions[i].opcode >= TN_OPCODE_ADD &&
                 tn_is_float(program->instructions[i].dtype);
    return count;
}

static double flops_of(const tn_kernel_spec *spec, const tn_launch *launch)
{
    const tn_program *program = spec->program;
    double all = positions(launch->rank, launch->shape, NULL);
    tn_dtype terms = spec->kind == TN_KERNEL_REDUCE
                         ? program->instructions[program->outputs[0]].dtype
                         : spec->dtype;
    if (spec->kind == TN_KERNEL_MATMUL)
        return 2 * all * tn_is_float(terms) +
               flops_in(program) * positions(launch->rank - 1, launch->shape, NULL);
    return all * (flops_in(program) + (spec->fold != TN_FOLD_NONE && tn_is_float(terms)));
}

static tn_status count_launch(void *state, void *kernel, const tn_launch *launch)
{
    (void)state;
    const tn_kernel_spec *spec = kernel;
    flops += flops_of(spec, launch);
    for (int i = 0; i < launch->input_count; i++) {
        bool indexed = spec->kind == TN_KERNEL_GATHER && i == 0;
        ((buffer *)launch->inputs[i].buffer)->read +=
            positions(launch->rank, launch->shape, indexed ? NULL : launch->inputs[i].strides);
    }
    for (int i = 0; i < launch->output_count; i++) {
        bool indexed = spec->kind == TN_KERNEL_SCATTER;
        ((buffer *)launch->outputs[i].buffer)->written +=
            positions(launch->rank, launch->shape, indexed ? NULL : launch->outputs[i].strides);
    }
    return TN_OK;
}

static tn_status open_counter(int index, void **state, tn_device_info *info)
{
    (void)index;
    *state = NULL;
    info->unpooled = true;
    return TN_OK;
}

static void close_counter(void *state)
{
    (void)state;
}

static tn_status allocate(void *state, size_t bytes, tn_memory_kind kind, void **handle,
                          void **host)
{
    (void)state, (void)bytes, (void)host;
    if (kind == TN_MEMORY_MAPPED)
        return tn_fail(TN_ERROR_UNSUPPORTED, "there is no memory to map");
    *handle = calloc(1, sizeof(buffer));
    return *handle ? TN_OK : tn_fail_host_memory(sizeof(buffer));
}

static void free_buffer(void *state, void *handle, size_t bytes, tn_memory_kind kind)
{
    (void)state, (void)bytes, (void)kind;
    free(handle);
}

static tn_status copy(void *state, tn_place to, tn_place from, size_t bytes)
{
    (void)state, (void)from, (void)bytes;
    return to.buffer ? TN_OK : tn_fail(TN_ERROR_UNSUPPORTED, "there are no values to read");
}

static tn_status prepare(void *state, const tn_kernel_spec *spec, void **kernel)
{
    (void)state;
    *kernel = (void *)spec;
    return TN_OK;
}

static void release(void *state, void *kernel)
{
    (void)state, (void)kernel;
}

static tn_status sync_counter(void *state)
{
    (void)state;
    return TN_OK;
}

static const tn_backend counter = {.size = sizeof counter,
                                   .name = "the-counter",
                                   .open = open_counter,
                                   .close = close_counter,
                                   .alloc = allocate,
                                   .free = free_buffer,
                                   .copy = copy,
                                   .prepare = prepare,
                                   .launch = count_launch,
                                   .release = release,
                                   .sync = sync_counter};

static tn_tensor *stand_in(tn_tensor *x, tn_device *device)
{
    if (!x || x->form == TN_FORM_SCALAR)
        return x;
    if (x->form != TN_FORM_STORED)
        return tn_dataless(x->form, x->layout.shape, x->dtype, device);
    if (!x->count)
        return tn_empty_on(device, TN_MEMORY_DEVICE, x->layout.shape, x->dtype);
    int64_t first, length;
    tn_layout_span(&x->layout, &first, &length);
    return tn_view(tn_empty_on(device, TN_MEMORY_DEVICE, TN_SHAPE(first + length), x->dtype),
                   &x->layout);
}

/* False if the op needs values, or a loop on the host, or acts outside. */
static bool run_dry(const tn_invocation *invocation, tn_tensor **inputs)
{
    const tn_op_call *call = &invocation->call;
    tn_device *device;
    if (call->op->def.flags & TN_OP_EXTERNAL || !call->op->def.lower ||
        tn_device_open(&counter, 0, &device))
        return false;
    device->host_fallbacks = 1; /* only the first is logged */
    for (int i = 0; i < call->input_count; i++) {
        tn_tensor *x = call->inputs[i];
        if (x && ((x->device && x->device != call->device) ||
                  tn_failed(inputs[i] = stand_in(x, device))))
            return false;
    }
    tn_invocation again;
    tn_repeat_invocation(&again, invocation, inputs);
    again.call.device = device;
    again.memory = TN_MEMORY_DEVICE;
    if (tn_execute(&again))
        return false;
    tn_release_outputs(&again, call->output_count);
    return true;
}

static double bytes_in(const tn_tensor *x, double most_elements)
{
    const tn_layout *layout = &x->layout;
    double elements = positions(layout->shape.rank, layout->shape.sizes, layout->strides);
    return fmin(elements, most_elements) * (double)tn_dtype_size(x->dtype);
}

static bool is_new_memory(const tn_op_call *call, const tn_tensor *output)
{
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] && call->inputs[i]->storage == output->storage)
            return false;
    return true;
}

tn_work tn_work_of(const tn_invocation *invocation)
{
    const tn_op_call *call = &invocation->call;
    char message[TN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", tn_last_error());
    tn_aside aside = tn_enter_checker(invocation->call.device);
    tn_tensor *inputs[TN_MAX_INPUTS] = {0};
    flops = 0;
    bool counted = run_dry(invocation, inputs);
    tn_work work = {.flops = flops};
    for (int i = 0; i < call->input_count; i++) {
        if (!tn_has_values(call->inputs[i]))
            continue;
        buffer touched = {INFINITY, tn_is_written(call, i) ? INFINITY : 0};
        if (counted)
            touched = *(const buffer *)inputs[i]->storage->buffer;
        work.bytes += bytes_in(call->inputs[i], touched.read);
        work.bytes += bytes_in(call->inputs[i], touched.written);
    }
    for (int i = 0; i < call->output_count; i++)
        if (is_new_memory(call, call->outputs[i]))
            work.bytes += bytes_in(call->outputs[i], INFINITY);
    tn_leave_checker(&aside);
    tn_fail(TN_OK, "%s", message);
    return work;
}
