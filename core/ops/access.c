/* The host's access to a tensor's data. */
#include "dispatch/node.h"
#include "dispatch/tracer.h"
#include "ops/ops.h"

#include <tenon/autograd.h>

#include <inttypes.h>

static tn_tensor *uploaded(const void *data, tn_shape shape, tn_dtype dtype)
{
    tn_device *device;
    tn_status status = tn_check_dtype(dtype);
    if (!status)
        status = tn_default_device(&device);
    if (status)
        return tn_error(status);
    /* A byte that is neither 0 nor 1 must not become a bool as it is. */
    tn_tensor *x =
        tn_empty_on(device, TN_MEMORY_DEVICE, shape, dtype == TN_BOOL ? TN_UINT8 : dtype);
    if (tn_failed(x))
        return x;
    status = data || !x->count ? tn_upload(x, 0, x->count, data)
                               : tn_fail(TN_ERROR_ARGUMENT, "the data is NULL");
    if (!status && tn_this_thread.tracer)
        x = tn_this_thread.tracer->constant(x);
    return status ? tn_error(status) : tn_convert(x, dtype);
}

tn_tensor *tn_from_data(const void *data, tn_shape shape, tn_dtype dtype)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = uploaded(data, shape, dtype ? dtype : TN_FLOAT32);
    return tn_scope_return(scope,
                           tn_failed(x) ? tn_error(tn_fail_in(tn_status_of(x), "from_data")) : x);
}

tn_tensor *tn_empty(tn_shape shape, tn_dtype dtype)
{
    tn_device *device;
    dtype = dtype ? dtype : TN_FLOAT32;
    tn_status status = tn_check_dtype(dtype);
    if (!status)
        status = tn_default_device(&device);
    if (status)
        return tn_error(tn_fail_in(status, "empty"));
    return tn_this_thread.tracer ? tn_zeros(shape, dtype)
                                 : tn_empty_on(device, tn_this_thread.memory, shape, dtype);
}

tn_status tn_read(tn_tensor *x, void *data, int64_t count, tn_dtype dtype)
{
    if (tn_failed(x))
        return tn_status_of(x);
    if (x->form == TN_FORM_SPARSE)
        return tn_refuse_sparse("read");
    tn_status status = tn_check_readable(x, "read");
    if (status)
        return status;
    if (count != x->count || (count && !data))
        return tn_fail(TN_ERROR_SHAPE,
                       "read: shape %s has %" PRId64 " elements, but there is room for %" PRId64,
                       tn_shape_text(x->layout.shape).text, x->count, data ? count : 0);
    if (x->form != TN_FORM_STORED && x->form != TN_FORM_SCALAR)
        return tn_fail(TN_ERROR_PLUGIN, "read: the tensor is being traced, or was not saved");
    tn_scope *scope = tn_scope_open();
    bool recording = tn_set_grad_mode(false);
    x = tn_convert(x, dtype ? dtype : TN_FLOAT32);
    x = x->contiguous ? x : tn_copy(x);
    status = tn_failed(x) ? tn_status_of(x) : tn_download(x, x->layout.offset, count, data);
    tn_set_grad_mode(recording);
    tn_scope_close(scope);
    return status;
}

tn_status tn_item(tn_tensor *x, double *value)
{
    if (!tn_failed(x) && x->count != 1)
        return tn_fail(TN_ERROR_SHAPE, "item: shape %s has %" PRId64 " elements, not one",
                       tn_shape_text(x->layout.shape).text, x->count);
    return tn_read(x, value, 1, TN_FLOAT64);
}

static tn_tensor *element_at(tn_tensor *x, const tn_shape *index)
{
    if (!tn_failed(x) && index->rank != tn_rank(x))
        return tn_error(tn_fail(TN_ERROR_INDEX, "index %s is not one for each axis of shape %s",
                                tn_shape_text(*index).text, tn_shape_text(x->layout.shape).text));
    tn_cut cuts[TN_MAX_RANK];
    for (int axis = 0; axis < tn_rank(x); axis++)
        cuts[axis] = (tn_cut)TN_AT(index->sizes[axis]);
    return tn_slice(x, cuts, tn_rank(x));
}

tn_status tn_get_as(tn_tensor *x, tn_shape index, void *value, tn_dtype dtype)
{
    tn_scope *scope = tn_scope_open();
    tn_status status = tn_read(element_at(x, &index), value, 1, dtype);
    tn_scope_close(scope);
    return status;
}

tn_status tn_get(tn_tensor *x, tn_shape index, double *value)
{
    return tn_get_as(x, index, value, TN_FLOAT64);
}

static tn_status assign_from_host(tn_tensor *x, tn_tensor *source)
{
    tn_status status = tn_assign(x, source);
    /* Host code may hold the address of mapped memory. */
    return !status && tn_is_mapped(x) ? tn_device_sync(tn_device_of(x)) : status;
}

tn_status tn_fill(tn_tensor *x, double value)
{
    tn_scope *scope = tn_scope_open();
    tn_status status = assign_from_host(x, tn_scalar(value));
    tn_scope_close(scope);
    return status;
}

tn_status tn_write(tn_tensor *x, const void *data, int64_t count, tn_dtype dtype)
{
    if (tn_failed(x))
        return tn_status_of(x);
    if (x->form == TN_FORM_SPARSE)
        return tn_refuse_sparse("write");
    if (count != x->count)
        return tn_fail(TN_ERROR_SHAPE,
                       "write: shape %s has %" PRId64 " elements, but %" PRId64 " were given",
                       tn_shape_text(x->layout.shape).text, x->count, count);
    tn_scope *scope = tn_scope_open();
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = x->device;
    tn_tensor *source = uploaded(data, x->layout.shape, dtype ? dtype : TN_FLOAT32);
    tn_this_thread.device = outer;
    tn_status status = assign_from_host(x, source);
    tn_scope_close(scope);
    return status ? tn_fail_in(status, "write") : TN_OK;
}

/* A slice of a scalar or a sparse tensor would be a copy, and a write to that would go unnoticed.
 */
static tn_tensor *element_to_write(tn_tensor *x, const tn_shape *index)
{
    return x && (x->form == TN_FORM_SCALAR || x->form == TN_FORM_SPARSE) ? x : element_at(x, index);
}

tn_status tn_set(tn_tensor *x, tn_shape index, double value)
{
    tn_scope *scope = tn_scope_open();
    tn_status status = tn_fill(element_to_write(x, &index), value);
    tn_scope_close(scope);
    return status;
}

tn_status tn_set_as(tn_tensor *x, tn_shape index, const void *value, tn_dtype dtype)
{
    tn_scope *scope = tn_scope_open();
    tn_status status = tn_write(element_to_write(x, &index), value, 1, dtype);
    tn_scope_close(scope);
    return status;
}

tn_status tn_host_data(tn_tensor *x, tn_access access, void **data)
{
    if (tn_failed(x))
        return tn_status_of(x);
    if (!data)
        return tn_fail(TN_ERROR_ARGUMENT, "host_data: data is NULL");
    *data = NULL;
    tn_status status = tn_check_readable(x, "host_data");
    if (status)
        return status;
    if (x->form == TN_FORM_SPARSE)
        return tn_refuse_sparse("host_data");
    if (x->form != TN_FORM_STORED || (x->storage && !x->storage->host))
        return tn_fail(TN_ERROR_DEVICE,
                       "host_data: the host cannot reach this tensor's memory; use tn_to_mapped, "
                       "or copy it out with tn_read");
    if (access == TN_ACCESS_WRITE && x->storage && x->storage->read_only)
        return tn_fail(TN_ERROR_ARGUMENT, "host_data: the memory is read-only; write to a tn_copy");
    if (access == TN_ACCESS_WRITE && !tn_this_thread.no_grad &&
        (x->history || tn_base_needs_grad(x)))
        return tn_fail(TN_ERROR_AUTOGRAD,
                       "host_data: the tensor or its base needs a gradient; turn "
                       "grad mode off to write it");
    status = tn_device_sync(x->device);
    if (status || !x->storage || !x->count)
        return status;
    if (access == TN_ACCESS_WRITE)
        atomic_fetch_add(&x->storage->version, 1);
    *data = (char *)x->storage->host + x->layout.offset * (int64_t)tn_dtype_size(x->dtype);
    return TN_OK;
}

tn_status tn_for_each(tn_tensor *x, tn_access access, void (*visit)(void *context, void *element),
                      void *context)
{
    void *first = NULL;
    if (!visit)
        return tn_fail(TN_ERROR_ARGUMENT, "for_each: visit is NULL");
    tn_status status = tn_host_data(x, access, &first);
    for (int64_t i = 0; first && i < x->count; i++) {
        int64_t element = x->contiguous ? i : tn_layout_locate(&x->layout, i) - x->layout.offset;
        visit(context, (char *)first + element * (int64_t)tn_dtype_size(x->dtype));
    }
    return status;
}
