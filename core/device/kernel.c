/* The kernel cache, and launching. */
#include "device/kernel.h"

#include "base/array.h"
#include "device/loader.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 4096 };
typedef enum preparation { UNPREPARED, PREPARED, DECLINED } preparation;

struct tn_kernel {
    tn_kernel *next;
    uint64_t hash;
    tn_kernel_spec spec;
    tn_program program;
    pthread_mutex_t preparing; /* its own, since a compiler takes long */
    _Atomic uint8_t states[TN_MAX_DEVICES];
    void *handles[TN_MAX_DEVICES];
    uint16_t outputs[TN_MAX_OPERANDS];
    tn_instruction instructions[];
};

/* Entries are only ever put in front, so readers take no lock. */
static _Atomic(tn_kernel *) buckets[BUCKETS];

static uint64_t header_of(const tn_kernel_spec *spec)
{
    uint64_t header = spec->kind | spec->fold << 4 | spec->dtype << 8 | spec->output_dtype << 16;
    if (spec->program)
        header |= (uint64_t)spec->program->instruction_count << 24 |
                  (uint64_t)spec->program->output_count << 48;
    return header;
}

static uint64_t word_of(const tn_instruction *instruction)
{
    uint64_t word; /* opcode, dtype and arguments */
    memcpy(&word, instruction, sizeof word);
    return word;
}

static uint64_t hash_of(const tn_kernel_spec *spec)
{
    uint64_t hash = tn_mix(0, header_of(spec));
    for (int i = 0; spec->program && i < spec->program->instruction_count; i++) {
        const tn_instruction *instruction = &spec->program->instructions[i];
        hash = tn_mix(tn_mix(hash, word_of(instruction)), instruction->constant.uint64);
    }
    return hash;
}

static bool same_spec(const tn_kernel_spec *a, const tn_kernel_spec *b)
{
    if (header_of(a) != header_of(b))
        return false;
    const tn_program *p = a->program, *q = b->program;
    if (!p || !q)
        return p == q;
    for (int i = 0; i < p->instruction_count; i++)
        if (word_of(&p->instructions[i]) != word_of(&q->instructions[i]) ||
            p->instructions[i].constant.uint64 != q->instructions[i].constant.uint64)
            return false;
    return memcmp(p->outputs, q->outputs, (size_t)p->output_count * sizeof *p->outputs) == 0;
}

static tn_kernel *new_entry(const tn_kernel_spec *spec, uint64_t hash)
{
    const tn_program *program = spec->program;
    size_t bytes = program ? (size_t)program->instruction_count * sizeof(tn_instruction) : 0;
    tn_kernel *kernel = calloc(1, sizeof *kernel + bytes);
    if (!kernel)
        return NULL;
    kernel->hash = hash;
    kernel->spec = *spec;
    pthread_mutex_init(&kernel->preparing, NULL);
    if (program) {
        kernel->program = *program;
        kernel->program.instructions = memcpy(kernel->instructions, program->instructions, bytes);
        kernel->program.outputs = memcpy(kernel->outputs, program->outputs,
                                         (size_t)program->output_count * sizeof(uint16_t));
        kernel->spec.program = &kernel->program;
    }
    return kernel;
}

tn_status tn_kernel_for(const tn_kernel_spec *spec, tn_kernel **kernel)
{
    uint64_t hash = hash_of(spec);
    _Atomic(tn_kernel *) *bucket = &buckets[hash % BUCKETS];
    for (;;) {
        tn_kernel *first = atomic_load(bucket);
        for (*kernel = first; *kernel; *kernel = (*kernel)->next)
            if ((*kernel)->hash == hash && same_spec(&(*kernel)->spec, spec))
                return TN_OK;
        tn_kernel *entry = new_entry(spec, hash);
        if (!entry)
            return tn_fail_host_memory(sizeof *entry);
        entry->next = first;
        if (atomic_compare_exchange_strong(bucket, &first, entry)) {
            *kernel = entry;
            return TN_OK;
        }
        free(entry);
    }
}

tn_status tn_kernel_prepare(tn_kernel *kernel, tn_device *device)
{
    _Atomic uint8_t *state = &kernel->states[device->number];
    tn_status status = TN_OK;
    pthread_mutex_lock(&kernel->preparing);
    /* A declined epilogue is an everyday event. Any other refusal is asked for again, for its
     * message. */
    bool epilogue = kernel->spec.kind == TN_KERNEL_MATMUL && kernel->spec.program;
    if (*state == DECLINED) {
        status = TN_ERROR_UNSUPPORTED;
    } else if (*state == UNPREPARED) {
        status = device->backend->prepare(device->state, &kernel->spec,
                                          &kernel->handles[device->number]);
        if (status == TN_OK)
            *state = PREPARED;
        else if (status == TN_ERROR_UNSUPPORTED && epilogue)
            *state = DECLINED;
        else
            tn_fail(status, "%s %s a kernel: %s", device->name,
                    status == TN_ERROR_UNSUPPORTED ? "declined" : "could not prepare",
                    tn_last_error());
    }
    pthread_mutex_unlock(&kernel->preparing);
    return status;
}

static tn_status try_launch(tn_kernel *kernel, tn_device *device, const tn_launch *launch)
{
    if (atomic_load_explicit(&kernel->states[device->number], memory_order_acquire) != PREPARED) {
        tn_status status = tn_kernel_prepare(kernel, device);
        if (status)
            return status;
    }
    return device->backend->launch(device->state, kernel->handles[device->number], launch);
}

tn_status tn_kernel_launch(tn_kernel *kernel, tn_device *device, const tn_launch *launch)
{
    tn_status status = try_launch(kernel, device, launch);
    if (status == TN_ERROR_MEMORY && tn_pool_empty(device))
        status = try_launch(kernel, device, launch);
    bool declines_epilogue = status == TN_ERROR_UNSUPPORTED &&
                             kernel->spec.kind == TN_KERNEL_MATMUL && kernel->spec.program;
    const char *origin = status && !declines_epilogue ? tn_backend_origin(device->backend) : NULL;
    if (origin && !tn_is_bundled(origin))
        tn_error_append(" (in the backend from %s)", origin);
    return status;
}

void tn_kernels_release(tn_device *device)
{
    for (int i = 0; i < BUCKETS; i++)
        for (tn_kernel *kernel = atomic_load(&buckets[i]); kernel; kernel = kernel->next)
            if (atomic_exchange(&kernel->states[device->number], UNPREPARED) == PREPARED)
                device->backend->release(device->state, kernel->handles[device->number]);
}

/* A child of fork prepares anew what a thread that it lacks was preparing. */
static void renew_locks(void)
{
    for (int i = 0; i < BUCKETS; i++)
        for (tn_kernel *kernel = atomic_load(&buckets[i]); kernel; kernel = kernel->next)
            pthread_mutex_init(&kernel->preparing, NULL);
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, renew_locks);
}
