/* The backend `acme`: memory, and the five kinds of kernel that <tenon/backend.h> describes. */
#include "scalar.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct job {
    const tn_kernel_spec *spec;
    const tn_launch *launch;
    int64_t inner; /* positions that go into one result */
} job;

/* The element that an operand has at a row-major position of the launch. */
static int64_t locate(const tn_launch *launch, const tn_operand *x, int64_t position)
{
    int64_t at = x->offset;
    for (int axis = launch->rank - 1; axis > 0; position /= launch->shape[axis--])
        at += position % launch->shape[axis] * x->strides[axis];
    return at + position * x->strides[0];
}

/* clang-format off */
static value evaluate(const job *j, const tn_instruction *step, int64_t position, const value *known)
{
    const uint16_t *args = step->args;
    const tn_operand *x = step->opcode == TN_OPCODE_LOAD ? &j->launch->inputs[args[0]] : NULL;
    const tn_instruction *all = j->spec->program->instructions;
    switch (step->opcode) {
    GIVE(LOAD, load(step->dtype, x->buffer, locate(j->launch, x, position)));
    GIVE(IMMEDIATE, load(step->dtype, &j->launch->immediates[args[0]], 0));
    GIVE(CONSTANT, load(step->dtype, &step->constant, 0));
    GIVE(INDEX, (value){.integer = position});
    GIVE(CAST, cast(known[args[0]], all[args[0]].dtype, step->dtype));
    GIVE(BITCAST, reinterpret(known[args[0]], all[args[0]].dtype, step->dtype));
    GIVE(WHERE, known[known[args[0]].bits ? args[1] : args[2]]);
    default: return apply(step->opcode, all[args[0]].dtype, known[args[0]], known[args[1]]);
    }
}
/* clang-format on */

static void run_program(const job *j, int64_t position, value *known)
{
    for (int i = 0; i < j->spec->program->instruction_count; i++)
        known[i] = evaluate(j, &j->spec->program->instructions[i], position, known);
}

static void put(const job *j, int output, int64_t position, value v)
{
    const tn_operand *y = &j->launch->outputs[output];
    store(y->dtype, y->buffer, locate(j->launch, y, position), v);
}

static void map(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    value known[TN_MAX_INSTRUCTIONS] = {0};
    for (int64_t position = begin; position < end; position++) {
        run_program(j, position, known);
        for (int i = 0; i < j->launch->output_count; i++)
            put(j, i, position, known[j->spec->program->outputs[i]]);
    }
}

/* Folds positions [begin, end) by halves, which keeps a long sum accurate. */
static value fold(const job *j, tn_dtype dtype, int64_t begin, int64_t end, value *known,
                  int64_t *where)
{
    static const tn_opcode opcodes[] = {0, TN_OPCODE_ADD, TN_OPCODE_MULTIPLY, TN_OPCODE_MAXIMUM,
                                        TN_OPCODE_MINIMUM}; /* by tn_fold */
    if (end - begin == 1) {
        run_program(j, *where = begin, known);
        return known[j->spec->program->outputs[0]];
    }
    int64_t middle = begin + (end - begin) / 2, later;
    value a = fold(j, dtype, begin, middle, known, where);
    value b = fold(j, dtype, middle, end, known, &later);
    if (j->spec->fold < TN_FOLD_ARGMAX)
        return apply(opcodes[j->spec->fold], dtype, a, b);
    bool most = j->spec->fold == TN_FOLD_ARGMAX;
    bool keeps = apply(TN_OPCODE_NOT_EQUAL, dtype, a, a).bits || /* the first NaN wins */
                 apply(TN_OPCODE_LESS_EQUAL, dtype, most ? b : a, most ? a : b).bits;
    *where = keeps ? *where : later;
    return keeps ? a : b;
}

static void reduce(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    tn_dtype dtype = j->spec->program->instructions[j->spec->program->outputs[0]].dtype;
    value known[TN_MAX_INSTRUCTIONS] = {0};
    for (int64_t first = begin * j->inner, where; first < end * j->inner; first += j->inner) {
        value v = fold(j, dtype, first, first + j->inner, known, &where);
        if (j->spec->fold == TN_FOLD_SUM) /* a sum starts from +0 */
            v = apply(TN_OPCODE_ADD, dtype, v, (value){0});
        bool finds = j->spec->fold >= TN_FOLD_ARGMAX;
        put(j, 0, first,
            finds ? (value){.integer = where - first} : cast(v, dtype, j->spec->output_dtype));
    }
}

static void matmul(void *context, int64_t begin, int64_t end)
{
    const job *j = context;
    const tn_operand *a = &j->launch->inputs[0], *b = &j->launch->inputs[1];
    int64_t a_step = a->strides[j->launch->rank - 1], b_step = b->strides[j->launch->rank - 1];
    for (int64_t first = begin * j->inner; first < end * j->inner; first += j->inner) {
        int64_t left = locate(j->launch, a, first), right = locate(j->launch, b, first);
        double real = 0;
        uint64_t whole = 0;
        for (int64_t k = 0; k < j->inner; k++, left += a_step, right += b_step)
            if (a->dtype == TN_FLOAT32)
                real += (double)((float *)a->buffer)[left] * ((float *)b->buffer)[right];
            else if (tn_dtype_in(a->dtype, TN_FLOATS))
                real +=
                    load(a->dtype, a->buffer, left).real * load(b->dtype, b->buffer, right).real;
            else
                whole +=
                    load(a->dtype, a->buffer, left).bits * load(b->dtype, b->buffer, right).bits;
        put(j, 0, first, tn_dtype_in(a->dtype, TN_FLOATS) ? (value){real} : (value){.bits = whole});
    }
}

static tn_status gather_or_scatter(const tn_kernel_spec *spec, const tn_launch *l, int64_t count)
{
    const tn_operand *x = &l->inputs[0], *indices = &l->inputs[1], *y = &l->outputs[0];
    for (int64_t position = 0; position < count; position++) {
        int64_t index = ((int64_t *)indices->buffer)[locate(l, indices, position)];
        if (index < l->index_minimum || index >= l->index_limit)
            return tn_fail_index(index, l->index_limit);
        int64_t shift = (index < 0 ? index + l->index_limit : index) * l->index_stride;
        int64_t from = locate(l, x, position), to = locate(l, y, position);
        value v = load(x->dtype, x->buffer, spec->kind == TN_KERNEL_GATHER ? from + shift : from);
        to += spec->kind == TN_KERNEL_SCATTER ? shift : 0;
        if (spec->fold == TN_FOLD_SUM)
            v = apply(TN_OPCODE_ADD, y->dtype, load(y->dtype, y->buffer, to), v);
        store(y->dtype, y->buffer, to, v);
    }
    return TN_OK;
}

/* ---- The table. A slot need not use all that it is given. ---- */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static tn_status probe(int *count)
{
    *count = 1;
    return TN_OK;
}

static tn_status open_device(int index, void **device, tn_device_info *info)
{
    snprintf(info->description, sizeof info->description, "plain loops on the host");
    info->host_memory = true;
    *device = NULL; /* your own state, which every other slot is given */
    return TN_OK;
}

static tn_status allocate(void *device, size_t bytes, tn_memory_kind kind, void **buffer,
                          void **host)
{
    *buffer = *host = malloc(bytes);
    return *buffer ? TN_OK : tn_fail(TN_ERROR_MEMORY, "malloc failed");
}

static tn_status copy(void *device, tn_place to, tn_place from, size_t bytes)
{
    memmove(to.buffer ? (char *)to.buffer + to.offset : to.host,
            from.buffer ? (char *)from.buffer + from.offset : from.host, bytes);
    return TN_OK;
}

/* A real device compiles the spec here. Decline whatever you cannot run. */
static tn_status prepare(void *device, const tn_kernel_spec *spec, void **kernel)
{
    if (spec->kind > TN_KERNEL_SCATTER || spec->fold > TN_FOLD_ARGMIN ||
        (spec->kind == TN_KERNEL_MATMUL && spec->program))
        return tn_fail(TN_ERROR_UNSUPPORTED, "it has no kernel of this kind");
    for (int i = 0; spec->program && i < spec->program->instruction_count; i++)
        if (spec->program->instructions[i].opcode > TN_OPCODE_ERF)
            return tn_fail(TN_ERROR_UNSUPPORTED, "it lacks one of the program's opcodes");
    *kernel = (void *)spec;
    return TN_OK;
}

static tn_status launch(void *device, void *kernel, const tn_launch *l)
{
    static void (*const loops[])(void *, int64_t, int64_t) = {map, reduce, matmul}; /* by kind */
    job j = {kernel, l, 1};
    int inner_rank =
        j.spec->kind == TN_KERNEL_REDUCE ? l->inner_rank : j.spec->kind == TN_KERNEL_MATMUL;
    int64_t results = 1;
    for (int axis = 0; axis < l->rank; axis++)
        *(axis < l->rank - inner_rank ? &results : &j.inner) *= l->shape[axis];
    if (j.spec->kind >= TN_KERNEL_GATHER)
        return gather_or_scatter(j.spec, l, results);
    tn_parallel_runs(results, 8192 / j.inner, loops[j.spec->kind], &j);
    return TN_OK;
}

/* clang-format off */
static void close_device(void *device) {}
static void free_buffer(void *device, void *buffer, size_t bytes, tn_memory_kind kind) { free(buffer); }
static void release(void *device, void *kernel) {}
static tn_status wait_for(void *device) { return TN_OK; } /* every launch has already finished */

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_backend backend = {
        .size = sizeof backend, .name = "acme", .probe = probe, .open = open_device,
        .close = close_device, .alloc = allocate, .free = free_buffer, .copy = copy,
        .prepare = prepare, .launch = launch, .release = release, .sync = wait_for};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .backends = &backend, .backend_count = 1};
    return &plugin;
}
/* clang-format on */
