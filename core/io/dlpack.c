/* DLPack, both ways. */
#include "device/loader.h"
#include "dispatch/node.h"
#include "io/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAJOR_VERSION = 1, COMPLEX_CODE = 5 };

static uint8_t type_code_of(tn_dtype dtype)
{
    if (dtype == TN_BOOL || dtype == TN_BFLOAT16)
        return dtype == TN_BOOL ? TN_DLPACK_BOOL : TN_DLPACK_BFLOAT;
    if (tn_is_float(dtype))
        return TN_DLPACK_FLOAT;
    return tn_dtype_in(dtype, TN_SIGNED) ? TN_DLPACK_INT : TN_DLPACK_UINT;
}

/* ---- Out ---- */

typedef struct exported {
    tn_dlpack shared;
    tn_layout layout; /* the consumer's own copy */
} exported;

/* A consumer such as PyTorch lets go while its reads are still queued, and the pool would hand the
 * memory on. Only the default stream is sure to be there still. */
static void delete_export(tn_dlpack *shared)
{
    tn_tensor *x = shared->context;
    const tn_device *device = x->device;
    if (device->backend->order &&
        device->backend->order(device->state, TN_ORDER_AFTER_STREAM, NULL))
        tn_log_message(TN_LOG_WARN, "%s: %s", device->name, tn_last_error());
    tn_release(x);
    free(shared);
}

static int32_t device_type_of(const tn_tensor *x)
{
    if (x->device->info.host_memory)
        return TN_DLPACK_CPU;
    return tn_is_mapped(x) ? x->device->backend->dlpack_mapped_type
                           : x->device->backend->dlpack_type;
}

static tn_status export_values(tn_tensor *x, void *stream, tn_dlpack **shared)
{
    tn_device *device = x->device;
    if (!device_type_of(x))
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "%s cannot share its memory; move the tensor with tn_to", device->name);
    char *host = x->storage ? x->storage->host : NULL;
    tn_status status = stream && !host && device->backend->order
                           ? device->backend->order(device->state, TN_ORDER_BEFORE_STREAM, stream)
                           : tn_device_sync(device);
    if (status)
        return status;
    exported *made = malloc(sizeof *made);
    if (!made)
        return tn_fail_host_memory(sizeof *made);
    int64_t size = (int64_t)tn_dtype_size(x->dtype);
    bool read_only = tn_base_needs_grad(x) || (x->storage && x->storage->read_only);
    made->layout = x->layout;
    made->shared = (tn_dlpack){.major_version = MAJOR_VERSION,
                               .context = tn_retain(x),
                               .deleter = delete_export,
                               .flags = read_only ? TN_DLPACK_READ_ONLY : 0,
                               .device_type = device_type_of(x),
                               .device_id = host || device->info.host_memory ? 0 : device->index,
                               .rank = tn_rank(x),
                               .type_code = type_code_of(x->dtype),
                               .type_bits = (uint8_t)(8 * size),
                               .type_lanes = 1,
                               .shape = made->layout.shape.sizes,
                               .strides = made->layout.strides};
    /* Many consumers ignore byte_offset. */
    if (x->storage && x->count)
        made->shared.data = (host ? host : (char *)x->storage->buffer) + x->layout.offset * size;
    *shared = &made->shared;
    return TN_OK;
}

tn_status tn_to_dlpack(tn_tensor *x, const tn_dlpack_options *options, tn_dlpack **shared)
{
    if (!shared)
        return tn_fail(TN_ERROR_ARGUMENT, "to_dlpack: shared is NULL");
    *shared = NULL;
    tn_scope *scope = tn_scope_open();
    x = tn_values_of(x);
    tn_status status = tn_status_of(x);
    if (!status)
        status = TN_CHECK_RESERVED(tn_dlpack_options, options);
    if (!status)
        status = export_values(x, options ? options->stream : NULL, shared);
    tn_scope_close(scope);
    return status ? tn_fail_in(status, "to_dlpack") : TN_OK;
}

/* ---- In ---- */

static void call_deleter(void *context)
{
    tn_dlpack *shared = context;
    if (shared->deleter)
        shared->deleter(shared);
}

static tn_status read_type(const tn_dlpack *shared, tn_shape *shape, tn_dtype *dtype)
{
    if (shared->major_version != MAJOR_VERSION)
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "it has version %" PRIu32 ", and Tenon reads version 1",
                       shared->major_version);
    if (tn_check_rank(shared->rank))
        return TN_ERROR_SHAPE;
    if (shared->rank && !shared->shape)
        return tn_fail(TN_ERROR_ARGUMENT, "its shape is NULL");
    for (shape->rank = 0; shape->rank < shared->rank; shape->rank++)
        shape->sizes[shape->rank] = shared->shape[shape->rank];
    for (*dtype = TN_BOOL; *dtype < TN_DTYPE_END; ++*dtype)
        if (shared->type_code == type_code_of(*dtype) && shared->type_lanes == 1 &&
            shared->type_bits == 8 * tn_dtype_size(*dtype))
            return TN_OK;
    return tn_fail(TN_ERROR_DTYPE, "Tenon has no %sdtype with type code %d, %d bits and %d lanes",
                   shared->type_code == COMPLEX_CODE ? "complex " : "", shared->type_code,
                   shared->type_bits, shared->type_lanes);
}

/* NULL for the host's memory. */
static tn_status find_device(const tn_dlpack *shared, tn_device **device)
{
    *device = NULL;
    if (shared->device_type == TN_DLPACK_CPU || shared->device_type == TN_DLPACK_CUDA_HOST)
        return TN_OK;
    for (int i = 0; shared->device_type && tn_backend_at(i); i++) {
        const tn_backend *backend = tn_backend_named(tn_backend_at(i));
        if (backend->dlpack_type != shared->device_type)
            continue;
        char choice[96];
        snprintf(choice, sizeof choice, "%s:%" PRId32, backend->name, shared->device_id);
        return tn_device_find(choice, device);
    }
    return tn_fail(TN_ERROR_DEVICE, "no backend computes on DLPack's device type %" PRId32,
                   shared->device_type);
}

static tn_tensor *import(tn_dlpack *shared, const tn_dlpack_options *options)
{
    tn_shape shape = {0};
    tn_dtype dtype = TN_DTYPE_DEFAULT;
    tn_device *device = NULL;
    tn_status status = TN_CHECK_RESERVED(tn_dlpack_options, options);
    if (!status)
        status = read_type(shared, &shape, &dtype);
    if (!status)
        status = find_device(shared, &device);
    if (!status && device && device->backend->order)
        status = device->backend->order(device->state, TN_ORDER_AFTER_STREAM, options->stream);
    if (!status && shared->deleter != delete_export)
        return tn_borrow(shared->data ? (char *)shared->data + shared->byte_offset : NULL, shape,
                         dtype,
                         &(tn_borrow_options){.strides = shared->strides,
                                              .device = device,
                                              .read_only = shared->flags & TN_DLPACK_READ_ONLY,
                                              .may_copy = options->may_copy,
                                              .release = call_deleter,
                                              .context = shared});
    /* Tenon's own export comes back as a view, so that autograd sees writes through it. */
    tn_tensor *x = status ? tn_error(status) : tn_values_of(shared->context);
    call_deleter(shared);
    return x;
}

tn_tensor *tn_from_dlpack(tn_dlpack *shared, const tn_dlpack_options *options)
{
    if (!shared)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT, "from_dlpack: the tensor is NULL"));
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = import(shared, options ? options : &(tn_dlpack_options){0});
    return tn_scope_return(scope,
                           tn_failed(x) ? tn_error(tn_fail_in(tn_status_of(x), "from_dlpack")) : x);
}
