/* Tensors out of bytes, and bytes out of tensors. */
#include "io/host.h"

#include "dispatch/tracer.h"

#include <tenon/ops.h>

#include <stdlib.h>

enum { PIECE_BYTES = 8 << 20 };

tn_tensor *tn_from_host(void *data, tn_shape shape, tn_dtype dtype, tn_lender lender)
{
    tn_device *device;
    tn_status status = tn_default_device(&device);
    if (!status && device->info.host_memory)
        return tn_borrow(data, shape, dtype,
                         &(tn_borrow_options){.device = device,
                                              .may_copy = true,
                                              .release = lender.release,
                                              .context = lender.context});
    tn_tensor *x = status ? tn_error(status) : tn_from_data(data, shape, dtype);
    tn_give_back(lender);
    return x;
}

tn_tensor *tn_values_of(tn_tensor *x)
{
    if (tn_failed(x))
        return tn_pass_error(x);
    if (x->form == TN_FORM_SPARSE)
        return tn_error(tn_refuse_sparse(NULL));
    tn_status status = tn_check_readable(x, NULL);
    if (status)
        return tn_error(status);
    if (x->form != TN_FORM_STORED && x->form != TN_FORM_SCALAR)
        return tn_error(
            tn_fail(TN_ERROR_ARGUMENT, "the tensor is being traced, and has no values"));
    return tn_convert(tn_view(x, &x->layout), x->dtype);
}

static tn_status pour_contiguous(const tn_tensor *x, tn_sink sink, void *context)
{
    int64_t size = (int64_t)tn_dtype_size(x->dtype), piece = PIECE_BYTES / size;
    piece = x->count < piece ? x->count : piece;
    const char *host = x->storage->host;
    char *staging = host ? NULL : malloc((size_t)(piece * size));
    if (!host && !staging)
        return tn_fail_host_memory((size_t)(piece * size));
    tn_status status = tn_device_sync(x->device);
    for (int64_t done = 0; !status && done < x->count; done += piece) {
        int64_t first = x->layout.offset + done;
        int64_t count = x->count - done < piece ? x->count - done : piece;
        if (!host)
            status = tn_download(x, first, count, staging);
        if (!status)
            status = sink(context, host ? host + first * size : staging, (size_t)(count * size));
    }
    free(staging);
    return status;
}

tn_status tn_pour(tn_tensor *x, tn_sink sink, void *context)
{
    tn_scope *scope = tn_scope_open();
    x = tn_contiguous(tn_values_of(x));
    tn_status status = tn_status_of(x);
    if (!status && x->count)
        status = pour_contiguous(x, sink, context);
    tn_scope_close(scope);
    return status;
}

tn_status tn_buffer_reserve(tn_buffer *buffer, size_t extra)
{
    if (extra <= buffer->capacity - buffer->size)
        return TN_OK;
    size_t capacity = buffer->size + (extra > buffer->size ? extra : buffer->size);
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        tn_fail_host_memory(capacity);
        return TN_ERROR_MEMORY;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return TN_OK;
}
