/* The oracle's backend table, and its buffers. */
#include "check/estimate.h"

#include "dispatch/launch.h"

#include <stdio.h>
#include <stdlib.h>

_Thread_local tn_assumptions tn_assumed;

typedef tn_oracle_buffer buffer;

/* By device number, which is also the index of that device's oracle. */
static _Atomic(tn_device *) inner_devices[TN_MAX_DEVICES];

/* What this thread's next buffer holds, in place of new memory. */
static _Thread_local tn_storage *shared;

static tn_storage *rounded_of(const void *handle)
{
    return ((const buffer *)handle)->rounded;
}

bool tn_buffer_is_exact(const void *handle)
{
    return !((const buffer *)handle)->bound;
}

void tn_drop_bounds(buffer *b)
{
    tn_storage_release(b->value);
    tn_storage_release(b->bound);
    b->value = b->bound = NULL;
}

tn_layout tn_whole_buffer(const void *handle, tn_dtype dtype)
{
    tn_layout layout;
    tn_layout_contiguous(
        &layout, &TN_SHAPE((int64_t)(((const buffer *)handle)->bytes / tn_dtype_size(dtype))));
    return layout;
}

tn_bounded tn_bounded_load(void *handle, tn_dtype dtype, const tn_layout *layout)
{
    const buffer *b = handle;
    bool wide = b->bound && tn_is_float(dtype);
    return (tn_bounded){
        tn_tensor_over(wide ? b->value : b->rounded, layout, wide ? TN_FLOAT64 : dtype),
        b->bound ? tn_tensor_over(b->bound, layout, TN_FLOAT64) : NULL, dtype};
}

/* The elements that `layout` reaches are left for the caller to fill. */
static tn_status add_bounds(buffer *b, tn_dtype dtype, const tn_layout *layout)
{
    tn_layout whole = tn_whole_buffer(b, dtype);
    tn_device *device = b->rounded->device;
    bool covered =
        tn_layout_is_contiguous(layout) && tn_shape_count(&layout->shape) == whole.shape.sizes[0];
    tn_tensor *value = covered
                           ? tn_empty_on(device, TN_MEMORY_DEVICE, whole.shape, TN_FLOAT64)
                           : tn_fresh_copy(tn_tensor_over(b->rounded, &whole, dtype), TN_FLOAT64);
    tn_tensor *bound = covered && !tn_failed(value)
                           ? tn_empty_on(device, TN_MEMORY_DEVICE, whole.shape, TN_FLOAT64)
                           : tn_zeros_like(value);
    if (tn_failed(bound))
        return tn_status_of(bound);
    b->value = tn_storage_retain(value->storage);
    b->bound = tn_storage_retain(bound->storage);
    return TN_OK;
}

/* Whether `x` is a new float64 result with an element for each of the buffer's, in their order. */
static bool can_become(const tn_tensor *x, const buffer *b, tn_dtype dtype, const tn_layout *layout)
{
    return x && x->storage && x->dtype == TN_FLOAT64 && x->contiguous && x->layout.offset == 0 &&
           atomic_load(&x->storage->references) == 1 && tn_layout_is_contiguous(layout) &&
           tn_shape_equal(&x->layout.shape, &layout->shape) &&
           (size_t)x->count * tn_dtype_size(dtype) == b->bytes;
}

tn_status tn_bounded_store(void *handle, const tn_layout *layout, tn_bounded x)
{
    buffer *b = handle;
    tn_status status = tn_launch_copy(tn_tensor_over(b->rounded, layout, x.dtype), x.value);
    if (!status && !b->bound && x.value != x.bound && can_become(x.value, b, x.dtype, layout) &&
        can_become(x.bound, b, x.dtype, layout)) {
        b->value = tn_storage_retain(x.value->storage);
        b->bound = tn_storage_retain(x.bound->storage);
        return TN_OK;
    }
    if (!status && x.bound && !b->bound)
        status = add_bounds(b, x.dtype, layout);
    if (status || !b->bound)
        return status;
    status = tn_launch_copy(tn_tensor_over(b->value, layout, TN_FLOAT64), x.value);
    return status ? status
                  : tn_assign(tn_tensor_over(b->bound, layout, TN_FLOAT64),
                              x.bound ? x.bound : tn_scalar(0));
}

static const tn_operand *operand_at(const tn_launch *launch, int i)
{
    return i < launch->input_count ? &launch->inputs[i] : &launch->outputs[i - launch->input_count];
}

tn_status tn_launch_spec(const tn_kernel_spec *spec, const tn_launch *launch)
{
    tn_kernel *kernel;
    tn_status status = tn_kernel_for(spec, &kernel);
    return status ? status : tn_kernel_launch(kernel, tn_this_thread.device, launch);
}

tn_status tn_relaunch(const tn_kernel_spec *spec, const tn_launch *launch,
                      tn_tensor *const *buffers)
{
    tn_operand operands[TN_MAX_OPERANDS];
    for (int i = 0; i < launch->input_count + launch->output_count; i++) {
        if (tn_failed(buffers[i]))
            return tn_status_of(buffers[i]);
        operands[i] = *operand_at(launch, i);
        operands[i].buffer = buffers[i]->storage->buffer;
        operands[i].dtype = buffers[i]->dtype;
    }
    tn_launch inner = *launch;
    inner.inputs = operands;
    inner.outputs = operands + launch->input_count;
    return tn_launch_spec(spec, &inner);
}

tn_status tn_relaunch_rounded(const tn_kernel_spec *spec, const tn_launch *launch)
{
    tn_tensor *buffers[TN_MAX_OPERANDS] = {0};
    for (int i = 0; i < launch->input_count + launch->output_count; i++) {
        const tn_operand *operand = operand_at(launch, i);
        tn_layout whole = tn_whole_buffer(operand->buffer, operand->dtype);
        buffers[i] = tn_tensor_over(rounded_of(operand->buffer), &whole, operand->dtype);
    }
    return tn_relaunch(spec, launch, buffers);
}

static tn_status map(const tn_kernel_spec *spec, const tn_launch *launch)
{
    tn_bounded results[TN_MAX_OPERANDS];
    tn_status status = tn_bounded_program(spec->program, launch, results);
    for (int i = 0; !status && i < launch->output_count; i++) {
        tn_layout layout = tn_operand_layout(launch, &launch->outputs[i], 0);
        status = tn_bounded_store(launch->outputs[i].buffer, &layout, results[i]);
    }
    return status;
}

static bool has_one_answer(const tn_kernel_spec *spec, const tn_launch *launch)
{
    for (int i = 0; i < launch->input_count + launch->output_count; i++)
        if (!tn_buffer_is_exact(operand_at(launch, i)->buffer))
            return false;
    const tn_program *program = spec->program;
    if (program && tn_rounds_freely(program))
        return false;
    bool multiplies = spec->kind == TN_KERNEL_MATMUL,
         sums = multiplies || spec->fold == TN_FOLD_SUM;
    tn_dtype terms =
        program && !multiplies ? program->instructions[program->outputs[0]].dtype : spec->dtype;
    return !tn_is_float(terms) ||
           (sums ? tn_assumed.sums == TN_SUMS_EXACT : spec->fold != TN_FOLD_PRODUCT);
}

static tn_status oracle_launch(void *inner, void *kernel, const tn_launch *launch)
{
    static tn_status (*const kinds[])(const tn_kernel_spec *, const tn_launch *) = {
        [TN_KERNEL_MAP] = map,
        [TN_KERNEL_REDUCE] = tn_bounded_reduce,
        [TN_KERNEL_MATMUL] = tn_bounded_matmul,
        [TN_KERNEL_GATHER] = tn_bounded_indexing,
        [TN_KERNEL_SCATTER] = tn_bounded_indexing};
    const tn_kernel_spec *spec = kernel;
    if (spec->kind == TN_KERNEL_MATMUL && spec->program &&
        !(tn_assumed.estimates && spec->dtype == TN_FLOAT32))
        return TN_ERROR_UNSUPPORTED;
    tn_thread outer = tn_this_thread;
    tn_this_thread.device = inner;
    tn_this_thread.memory = TN_MEMORY_DEVICE;
    tn_scope *scope = tn_scope_open();
    tn_status status = has_one_answer(spec, launch) ? tn_relaunch_rounded(spec, launch)
                       : tn_assumed.estimates       ? tn_estimate_launch(spec, launch)
                                                    : kinds[spec->kind](spec, launch);
    tn_scope_close(scope);
    tn_this_thread = outer;
    return status;
}

static tn_status oracle_open(int index, void **inner, tn_device_info *info)
{
    *inner = atomic_load(&inner_devices[index]);
    info->unpooled = true; /* a buffer's bounds must not outlive it */
    return TN_OK;
}

static void oracle_close(void *inner)
{
    (void)inner;
}

static tn_status oracle_alloc(void *inner, size_t bytes, tn_memory_kind kind, void **handle,
                              void **host)
{
    buffer *b = calloc(1, sizeof *b);
    if (!b)
        return tn_fail_host_memory(sizeof *b);
    b->bytes = bytes;
    b->rounded = tn_storage_retain(shared);
    tn_status status = shared ? TN_OK : tn_storage_new(inner, bytes, kind, &b->rounded);
    if (status) {
        free(b);
        return status;
    }
    *handle = b;
    *host = b->rounded->host;
    return TN_OK;
}

static void oracle_free(void *inner, void *handle, size_t bytes, tn_memory_kind kind)
{
    (void)inner;
    (void)bytes;
    (void)kind;
    buffer *b = handle;
    tn_storage_release(b->rounded);
    tn_drop_bounds(b);
    free(b);
}

static tn_place inner_place(tn_place place)
{
    if (place.buffer) {
        tn_assumed.inconclusive |= !tn_buffer_is_exact(place.buffer);
        place.buffer = rounded_of(place.buffer)->buffer;
    }
    return place;
}

static tn_status oracle_copy(void *state, tn_place to, tn_place from, size_t bytes)
{
    tn_device *inner = state;
    return inner->backend->copy(inner->state, inner_place(to), inner_place(from), bytes);
}

static tn_status oracle_prepare(void *inner, const tn_kernel_spec *spec, void **kernel)
{
    (void)inner;
    *kernel = (void *)spec;
    return TN_OK;
}

static void oracle_release(void *inner, void *kernel)
{
    (void)inner;
    (void)kernel;
}

static tn_status oracle_sync(void *inner)
{
    return tn_device_sync(inner);
}

tn_tensor *tn_oracle_share(const tn_tensor *x, tn_device *oracle)
{
    int64_t first = 0, length = 0, size = (int64_t)tn_dtype_size(x->dtype);
    if (x->count)
        tn_layout_span(&x->layout, &first, &length);
    /* Some steps of the oracle go over whole buffers, so one must hold little else. */
    if (!x->count || (first >= length && !x->device->info.host_memory))
        return tn_transfer(x, oracle, TN_MEMORY_DEVICE);
    int64_t skipped = first < length ? 0 : first - first % (TN_KEPT_ALIGNMENT / size);
    int64_t count = first + length - skipped;
    tn_storage *storage = skipped ? NULL : tn_storage_retain(x->storage);
    if (skipped && tn_storage_borrow(x->device, (char *)x->storage->host + skipped * size,
                                     (size_t)(count * size), (tn_lender){0}, &storage))
        return tn_error(TN_ERROR_MEMORY);
    shared = storage;
    tn_tensor *whole = tn_empty_on(oracle, TN_MEMORY_DEVICE, TN_SHAPE(count), x->dtype);
    shared = NULL;
    tn_storage_release(storage);
    tn_layout layout = x->layout;
    layout.offset -= skipped;
    return tn_view(whole, &layout);
}

tn_status tn_oracle_for(tn_device *against, tn_device **oracle)
{
    /* No plugin can claim an op for a name with a hyphen. */
    static const tn_backend backend = {
        .size = sizeof backend,
        .name = "the-oracle",
        .open = oracle_open,
        .close = oracle_close,
        .alloc = oracle_alloc,
        .free = oracle_free,
        .copy = oracle_copy,
        .prepare = oracle_prepare,
        .launch = oracle_launch,
        .release = oracle_release,
        .sync = oracle_sync,
    };
    atomic_store(&inner_devices[against->number], against);
    return tn_device_open(&backend, against->number, oracle);
}
