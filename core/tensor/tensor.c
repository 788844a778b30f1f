/* Making, inspecting and freeing tensor handles. */
#include "tensor/tensor.h"

#include <tenon/plugin.h>

#include <stdlib.h>
#include <string.h>

static tn_tensor out_of_memory = {
    .form = TN_FORM_ERROR,
    .error = {TN_ERROR_MEMORY, "out of host memory: could not allocate a tensor's handle"},
};

tn_tensor *tn_out_of_memory(void)
{
    tn_status_of(&out_of_memory);
    return &out_of_memory;
}

/* Leaves the count and the layout to the caller. */
static tn_tensor *new_handle(tn_form form, tn_dtype dtype, tn_device *device, size_t extra)
{
    tn_tensor *x = malloc(sizeof *x + extra);
    if (!x)
        return NULL;
    atomic_init(&x->references, TN_CALLER_REFERENCE);
    x->form = form;
    x->dtype = dtype;
    x->contiguous = true;
    x->detached = false;
    x->output = 0;
    x->history = NULL;
    x->device = device;
    x->storage = NULL;
    x->scalar.uint64 = 0;
    return x;
}

static tn_tensor *new_contiguous(tn_form form, const tn_shape *shape, tn_dtype dtype,
                                 tn_device *device)
{
    tn_tensor *x = new_handle(form, dtype, device, 0);
    if (x) {
        tn_layout_contiguous(&x->layout, shape);
        x->count = tn_shape_count(shape);
    }
    return x;
}

static tn_tensor *with_layout(tn_tensor *x, const tn_layout *layout)
{
    if (x) {
        x->layout = *layout;
        x->count = tn_shape_count(&layout->shape);
        x->contiguous = tn_layout_is_contiguous(layout);
    }
    return x;
}

tn_status tn_tensor_allocate(tn_device *device, tn_memory_kind kind, const tn_shape *shape,
                             tn_dtype dtype, tn_tensor **result)
{
    tn_tensor *x = new_contiguous(TN_FORM_STORED, shape, dtype, device);
    *result = x;
    if (!x)
        return tn_status_of(tn_out_of_memory());
    /* An empty mapped tensor has storage all the same, which is what says that it is mapped. */
    size_t bytes = (size_t)(x->count ? x->count : kind == TN_MEMORY_MAPPED) * tn_dtype_size(dtype);
    tn_status status = bytes ? tn_storage_new(device, bytes, kind, &x->storage) : TN_OK;
    if (status) {
        free(x);
        *result = NULL;
    }
    return status;
}

tn_tensor *tn_empty_on(tn_device *device, tn_memory_kind kind, tn_shape shape, tn_dtype dtype)
{
    tn_tensor *x = NULL;
    tn_status status = tn_check_shape(&shape);
    if (!status)
        status = tn_tensor_allocate(device, kind, &shape, dtype, &x);
    return status ? tn_error(status) : tn_adopt(x);
}

static tn_tensor *new_sparse(tn_tensor *keys, tn_tensor *values, const tn_shape *shape)
{
    tn_tensor *x = new_contiguous(TN_FORM_SPARSE, shape, values->dtype, values->device);
    if (!x)
        return NULL;
    x->contiguous = false;
    x->sparse.keys = tn_retain(keys);
    x->sparse.values = tn_retain(values);
    if (values->history)
        tn_set_history(x, values->history, values->output);
    return x;
}

tn_tensor *tn_sparse_over(tn_tensor *keys, tn_tensor *values, const tn_shape *shape)
{
    if (tn_failed(keys) || tn_failed(values))
        return tn_pass_error(tn_failed(keys) ? keys : values);
    return tn_adopt(new_sparse(keys, values, shape));
}

tn_status tn_refuse_sparse(const char *call)
{
    return tn_fail(TN_ERROR_UNSUPPORTED,
                   "%s%sit has no sparse form; convert the sparse tensor with tn_to_dense, or take "
                   "its tn_sparse_values",
                   call ? call : "", call ? ": " : "");
}

static tn_tensor *share_sparse(const tn_tensor *x)
{
    tn_tensor *values = tn_tensor_alias(x->sparse.values);
    tn_tensor *view = values ? new_sparse(x->sparse.keys, values, &x->layout.shape) : NULL;
    tn_release(values);
    return view;
}

static tn_tensor *share(const tn_tensor *x, const tn_layout *layout)
{
    if (x->form == TN_FORM_SPARSE)
        return share_sparse(x);
    tn_tensor *view = with_layout(new_handle(x->form, x->dtype, x->device, 0), layout);
    if (view) {
        view->detached = x->detached;
        view->storage = tn_storage_retain(x->storage);
        view->scalar = x->scalar;
    }
    return view;
}

tn_tensor *tn_tensor_alias(const tn_tensor *x)
{
    return share(x, &x->layout);
}

tn_tensor *tn_tensor_outline(const tn_tensor *x)
{
    return with_layout(new_handle(TN_FORM_SHAPE, x->dtype, x->device, 0), &x->layout);
}

tn_tensor *tn_view(const tn_tensor *x, const tn_layout *layout)
{
    return tn_failed(x) ? tn_pass_error(x) : tn_adopt(share(x, layout));
}

tn_tensor *tn_tensor_over(tn_storage *storage, const tn_layout *layout, tn_dtype dtype)
{
    tn_tensor *x = with_layout(new_handle(TN_FORM_STORED, dtype, storage->device, 0), layout);
    if (x)
        x->storage = tn_storage_retain(storage);
    return tn_adopt(x);
}

tn_tensor *tn_dataless(tn_form form, tn_shape shape, tn_dtype dtype, tn_device *device)
{
    return tn_adopt(new_contiguous(form, &shape, dtype, device));
}

static tn_tensor *new_scalar(tn_dtype dtype, tn_number value)
{
    tn_tensor *x = tn_dataless(TN_FORM_SCALAR, TN_RANK0, dtype, NULL);
    if (!tn_failed(x))
        x->scalar = value;
    return x;
}

tn_tensor *tn_scalar(double value)
{
    return new_scalar(TN_FLOAT32, (tn_number){.float64 = value});
}

tn_tensor *tn_scalar_int(int64_t value)
{
    return new_scalar(TN_INT64, (tn_number){.int64 = value});
}

tn_tensor *tn_error(tn_status status)
{
    size_t size = strlen(tn_last_error()) + 1;
    tn_tensor *x = new_handle(TN_FORM_ERROR, TN_DTYPE_DEFAULT, NULL, size);
    if (!x)
        return &out_of_memory; /* the message stays, for a caller that returns the status too */
    tn_layout_contiguous(&x->layout, &TN_RANK0);
    x->count = 0;
    x->error.status = status ? status : TN_ERROR_ARGUMENT;
    x->error.message = memcpy(x + 1, tn_last_error(), size);
    return tn_adopt(x);
}

tn_tensor *tn_pass_error(const tn_tensor *x)
{
    return tn_error(tn_status_of(x));
}

tn_status tn_status_of(const tn_tensor *x)
{
    if (!x)
        return tn_fail(TN_ERROR_ARGUMENT, "a tensor argument is NULL");
    return x->form == TN_FORM_ERROR ? tn_fail(x->error.status, "%s", x->error.message) : TN_OK;
}

void tn_set_history(tn_tensor *x, tn_history *history, int output)
{
    atomic_fetch_add_explicit(&history->references, 1, memory_order_relaxed);
    x->history = history;
    x->output = output;
    if (x->storage)
        atomic_fetch_add_explicit(&x->storage->grad_holders, 1, memory_order_relaxed);
}

void tn_tensor_drop(tn_tensor *x, uint64_t reference)
{
    /* The only holder need not pay for an atomic decrement. */
    if (x == &out_of_memory ||
        (atomic_load_explicit(&x->references, memory_order_acquire) != reference &&
         atomic_fetch_sub(&x->references, reference) != reference))
        return;
    if (x->history && x->storage)
        atomic_fetch_sub_explicit(&x->storage->grad_holders, 1, memory_order_relaxed);
    if (x->history && atomic_fetch_sub(&x->history->references, 1) == 1)
        x->history->destroy(x->history);
    if (x->form == TN_FORM_SPARSE) {
        tn_release(x->sparse.keys);
        tn_release(x->sparse.values);
    }
    tn_storage_release(x->storage);
    free(x);
}

tn_tensor *tn_retain(tn_tensor *x)
{
    if (x && x != &out_of_memory)
        atomic_fetch_add_explicit(&x->references, TN_CALLER_REFERENCE, memory_order_relaxed);
    return x;
}

void tn_release(tn_tensor *x)
{
    if (x && atomic_load_explicit(&x->references, memory_order_relaxed) % TN_SCOPE_REFERENCE)
        tn_tensor_drop(x, TN_CALLER_REFERENCE);
}

tn_dtype tn_dtype_of(const tn_tensor *x)
{
    return x ? x->dtype : TN_DTYPE_DEFAULT;
}

tn_device *tn_device_of(const tn_tensor *x)
{
    return x ? x->device : NULL;
}

static tn_shape list_of(const int64_t *values, int count)
{
    tn_shape list = {.rank = count};
    for (int i = 0; i < count; i++)
        list.sizes[i] = values[i];
    return list;
}

void (*tn_size_watcher)(const tn_tensor *x, uint32_t axes);

tn_status tn_refuse_symbol(void)
{
    return tn_fail(TN_ERROR_ARGUMENT, "the tensor was made in a trace, and has no values outside "
                                      "it; make it an output, or make it before the trace");
}

static void note_read(const tn_tensor *x, uint32_t axes)
{
    if (x && x->form == TN_FORM_SYMBOL)
        tn_size_watcher(x, axes);
}

tn_shape tn_shape_of(const tn_tensor *x)
{
    note_read(x, ~0U);
    return x ? list_of(x->layout.shape.sizes, tn_rank(x)) : TN_RANK0;
}

tn_shape tn_strides_of(const tn_tensor *x)
{
    note_read(x, ~1U);
    return x ? list_of(x->layout.strides, tn_rank(x)) : TN_RANK0;
}

int tn_rank(const tn_tensor *x)
{
    return x ? x->layout.shape.rank : 0;
}

int64_t tn_size(const tn_tensor *x, int axis)
{
    int rank = tn_rank(x);
    if (!x || axis < -rank || axis >= rank)
        return -1;
    axis += axis < 0 ? rank : 0;
    note_read(x, 1U << axis);
    return x->layout.shape.sizes[axis];
}

int64_t tn_element_count(const tn_tensor *x)
{
    note_read(x, ~0U);
    return x ? x->count : 0;
}

bool tn_is_contiguous(const tn_tensor *x)
{
    return !tn_failed(x) && x->contiguous;
}

bool tn_is_mapped(const tn_tensor *x)
{
    return x && tn_memory_of(x) == TN_MEMORY_MAPPED;
}

tn_operand tn_operand_of(const tn_tensor *x)
{
    if (!x)
        return (tn_operand){0};
    return (tn_operand){x->storage ? x->storage->buffer : NULL, x->layout.offset, x->layout.strides,
                        x->dtype};
}
