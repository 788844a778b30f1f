/* Recording devices. Each stands for a real one, has its name and so its named kernels, and writes
 * on a tape what it is asked to do. So a graph is lowered and differentiated by the eager code. */
#include "graph/tape.h"

#include "base/fork.h"

#include <stdlib.h>
#include <string.h>

typedef struct recorder {
    tn_backend backend;
    tn_device *real, *device;
} recorder;

static recorder recorders[TN_MAX_DEVICES]; /* by the real device's number */
static _Thread_local tn_recording *recording;
TN_FORK_SAFE_MUTEX(lock);

TN_HELPER(transfer, .flags = 0);

void tn_record_begin(tn_recording *r)
{
    static atomic_uint recordings;
    r->serial = r->serial ? r->serial : atomic_fetch_add(&recordings, 1) % INT32_MAX + 1;
    r->outer = recording;
    r->thread = tn_this_thread;
    recording = r;
    tn_this_thread = (tn_thread){.no_grad = r->thread.no_grad};
}

void tn_record_end(tn_recording *r)
{
    recording = r->outer;
    tn_this_thread = r->thread;
}

/* ---- Buffers. A handle is the recording's serial and the buffer's number. ---- */

static int number_of(const void *handle)
{
    uint64_t bits = (uintptr_t)handle;
    return recording && bits >> 32 == recording->serial ? (int)(uint32_t)bits : TN_NO_BUFFER;
}

int tn_buffer_of(const tn_tensor *x)
{
    return x->storage ? number_of(x->storage->buffer) : TN_NO_BUFFER;
}

tn_device *tn_real_device(const tn_tensor *x)
{
    return x->device->state;
}

static tn_status fail_stray(void)
{
    return tn_fail(TN_ERROR_PLUGIN, "it kept a tensor from the compiling of another graph");
}

static tn_status record_alloc(void *real, size_t bytes, tn_memory_kind kind, void **handle,
                              void **host)
{
    int buffer = 0;
    tn_status status =
        recording ? tn_tape_add_buffer(recording->tape, real, kind, bytes, &buffer) : fail_stray();
    if (status)
        return status;
    recording->tape->buffers[buffer].alive = true;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the handle is never dereferenced */
    *handle = (void *)((uintptr_t)recording->serial << 32 | (uintptr_t)buffer);
    *host = NULL;
    return TN_OK;
}

static void record_free(void *real, void *handle, size_t bytes, tn_memory_kind kind)
{
    (void)real, (void)bytes, (void)kind;
    if (number_of(handle) != TN_NO_BUFFER)
        recording->tape->buffers[number_of(handle)].alive = false;
}

/* ---- Steps ---- */

static tn_status add_step(tn_step *step)
{
    static const uint16_t first_member[TN_MAX_INSTRUCTIONS];
    for (int i = 0; i < tn_use_count(step); i++)
        if (step->uses[i].buffer == TN_NO_BUFFER)
            return fail_stray();
    tn_tape *tape = recording->tape;
    const tn_thread *thread = &tn_this_thread;
    tn_member member = {step->call      ? step->call->op
                        : thread->depth ? thread->outermost
                                        : &transfer_op,
                        tn_current_label(), thread->backward};
    if (TN_RESERVE(tape->steps, tape->step_capacity, tape->step_count + 1) ||
        TN_RESERVE(tape->labels, tape->label_capacity, tape->label_count + 1))
        return TN_ERROR_MEMORY;
    if (member.label)
        tape->labels[tape->label_count++] = tn_label_retain(member.label);
    step->members = &member;
    step->member_count = 1;
    step->owners = (uint16_t *)first_member;
    tn_step *packed = tn_step_pack(step);
    step->members = NULL;
    if (!packed)
        return tn_fail_host_memory(sizeof *step);
    tape->steps[tape->step_count++] = packed;
    return TN_OK;
}

/* An epilogue comes back in a pass of its own, once all that follows the product is known. */
static tn_status record_prepare(void *real, const tn_kernel_spec *spec, void **kernel)
{
    (void)real;
    *kernel = (void *)spec;
    return spec->kind == TN_KERNEL_MATMUL && spec->program ? TN_ERROR_UNSUPPORTED : TN_OK;
}

static tn_status record_launch(void *real, void *kernel, const tn_launch *launch)
{
    const tn_kernel_spec *spec = kernel;
    tn_use uses[TN_MAX_OPERANDS];
    tn_step step = {.device = real,
                    .spec = *spec,
                    .rank = launch->rank,
                    .inner_rank = launch->inner_rank,
                    .index_stride = launch->index_stride,
                    .index_minimum = launch->index_minimum,
                    .index_limit = launch->index_limit,
                    .input_count = launch->input_count,
                    .output_count = launch->output_count,
                    .uses = uses,
                    .immediates = (tn_number *)launch->immediates};
    step.spec.program = NULL;
    if (spec->program) {
        step.immediate_count = spec->program->immediate_count;
        step.instruction_count = spec->program->instruction_count;
        step.instructions = (tn_instruction *)spec->program->instructions;
        step.results = (uint16_t *)spec->program->outputs;
    }
    memcpy(step.shape, launch->shape, (size_t)launch->rank * sizeof *step.shape);
    for (int i = 0; i < tn_use_count(&step); i++) {
        const tn_operand *operand =
            i < step.input_count ? &launch->inputs[i] : &launch->outputs[i - step.input_count];
        uses[i] = (tn_use){number_of(operand->buffer), operand->dtype, operand->offset, {0}};
        for (int axis = 0; axis < step.rank; axis++)
            uses[i].strides[axis] = step.shape[axis] > 1 ? operand->strides[axis] : 0;
    }
    return add_step(&step);
}

static tn_status keep_constant(tn_device *real, void *data, size_t bytes, int *number)
{
    tn_status status = tn_tape_add_buffer(recording->tape, real, TN_MEMORY_DEVICE, bytes, number);
    if (status)
        return status;
    tn_buffer *buffer = &recording->tape->buffers[*number];
    buffer->role = TN_ROLE_FIXED;
    buffer->constant = true;
    if ((status = tn_storage_new(real, bytes, TN_MEMORY_DEVICE, &buffer->storage)))
        return status;
    return real->backend->copy(real->state, (tn_place){.buffer = buffer->storage->buffer},
                               (tn_place){.host = data}, bytes);
}

static tn_status record_copy(void *real, tn_place to, tn_place from, size_t bytes)
{
    if (!to.buffer)
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "it reads a tensor's values on the host, so it cannot be compiled");
    tn_use uses[] = {{number_of(from.buffer), TN_UINT8, (int64_t)from.offset, {bytes > 1}},
                     {number_of(to.buffer), TN_UINT8, (int64_t)to.offset, {bytes > 1}}};
    if (!from.buffer && recording) {
        tn_status status = keep_constant(real, from.host, bytes, &uses[0].buffer);
        if (status)
            return status;
    }
    tn_instruction load = {TN_OPCODE_LOAD, TN_UINT8, {0}, {0}};
    return add_step(&(tn_step){.device = real,
                               .spec.kind = TN_KERNEL_MAP,
                               .rank = 1,
                               .shape = {(int64_t)bytes},
                               .input_count = 1,
                               .output_count = 1,
                               .instruction_count = 1,
                               .uses = uses,
                               .instructions = &load,
                               .results = (uint16_t[]){0}});
}

/* ---- Ops that are left whole ---- */

static tn_status outline_tensors(tn_deferred *call, tn_tensor *const *tensors, int count,
                                 tn_step *step)
{
    int input_count = call->op->def.input_count;
    for (int i = 0; i < count; i++) {
        const tn_tensor *x = tensors[i];
        call->uses[i] = -1;
        if (x && !(call->tensors[i] = x->device ? tn_tensor_outline(x) : tn_tensor_alias(x)))
            return tn_status_of(tn_out_of_memory());
        if (x && x->device)
            call->tensors[i]->device = tn_real_device(x);
    }
    for (int written = 0; written < 2; written++) {
        for (int i = 0; i < count; i++) {
            const tn_tensor *x = tensors[i];
            if (!x || !x->storage || written != (i >= input_count || call->op->def.writes >> i & 1))
                continue;
            call->uses[i] = tn_use_count(step);
            step->uses[call->uses[i]] = (tn_use){tn_buffer_of(x), x->dtype, x->layout.offset, {0}};
            ++*(written ? &step->output_count : &step->input_count);
        }
    }
    return TN_OK;
}

static tn_status add_call(const tn_invocation *invocation, tn_tensor *const *tensors)
{
    const tn_op_def *def = &invocation->call.op->def;
    tn_use uses[TN_MAX_INPUTS + TN_MAX_OUTPUTS];
    tn_step step = {.call = calloc(1, sizeof(tn_deferred)),
                    .device = invocation->call.device->state,
                    .uses = uses};
    if (!step.call)
        return tn_fail_host_memory(sizeof(tn_deferred));
    step.call->op = invocation->call.op;
    step.call->memory = invocation->memory;
    step.call->inference = invocation->inference;
    for (int i = 0; i < def->attribute_count; i++) {
        step.call->attributes[i] = invocation->call.attributes[i];
        if (def->attributes[i].type == TN_ATTRIBUTE_DEVICE)
            step.call->attributes[i].device = step.device;
    }
    int count = def->input_count + invocation->inference.output_count;
    tn_status status = outline_tensors(step.call, tensors, count, &step);
    if (!status && !(status = add_step(&step)))
        return TN_OK;
    for (int i = 0; i < count; i++)
        tn_release(step.call->tensors[i]);
    free(step.call);
    return status;
}

static tn_status record_call(tn_invocation *invocation)
{
    const tn_op_call *call = &invocation->call;
    tn_tensor *tensors[TN_MAX_INPUTS + TN_MAX_OUTPUTS];
    tn_status status = tn_convert_inputs(call, &invocation->inference, true, tensors);
    if (status || (status = tn_allocate_outputs(invocation)))
        return status;
    int count = invocation->inference.output_count;
    memcpy(tensors + call->input_count, invocation->outputs, (size_t)count * sizeof(tn_tensor *));
    if ((status = add_call(invocation, tensors)))
        tn_release_outputs(invocation, count);
    return status;
}

/* ---- The devices ---- */

static _Thread_local tn_device *opening;

static tn_status record_open(int index, void **real, tn_device_info *info)
{
    (void)index;
    *real = opening;
    info->unpooled = true;
    return TN_OK;
}

static void record_close(void *real)
{
    (void)real;
}

static void record_release(void *real, void *kernel)
{
    (void)real, (void)kernel;
}

static tn_status record_sync(void *real)
{
    (void)real;
    return TN_OK;
}

static const tn_backend recording_backend = {.size = sizeof(tn_backend),
                                             .open = record_open,
                                             .close = record_close,
                                             .alloc = record_alloc,
                                             .free = record_free,
                                             .copy = record_copy,
                                             .prepare = record_prepare,
                                             .launch = record_launch,
                                             .release = record_release,
                                             .sync = record_sync};

tn_status tn_recording_device(tn_device **device)
{
    tn_device *real = opening = *device;
    recorder *r = &recorders[real->number];
    pthread_mutex_lock(&lock);
    if (!r->real) {
        r->backend = recording_backend;
        r->backend.name = real->backend->name;
        r->real = real;
    }
    tn_status status = tn_device_open(&r->backend, real->index, device);
    if (!status && !r->device) {
        r->device = *device;
        r->device->defer = record_call;
    }
    pthread_mutex_unlock(&lock);
    return status;
}
