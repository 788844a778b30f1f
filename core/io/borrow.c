/* Tensors over memory that belongs to someone else. */
#include "io/host.h"

#include <tenon/ops.h>

static tn_status find_owner(tn_device **device)
{
    if (!*device) {
        tn_status status = tn_default_device(device);
        return status || (*device)->info.host_memory ? status : tn_device_find("cpu,ref", device);
    }
    tn_status status = tn_device_resolve(device);
    if (!status && !(*device)->info.host_memory && !(*device)->backend->dlpack_type)
        return tn_fail(TN_ERROR_UNSUPPORTED, "%s cannot use memory that it did not allocate",
                       (*device)->name);
    return status;
}

/* The layout's offset is that of the first element from the lowest. */
static tn_status make_layout(const tn_shape *shape, const int64_t *strides, tn_layout *layout,
                             int64_t *length)
{
    tn_status status = tn_check_shape(shape);
    if (status)
        return status;
    tn_layout_contiguous(layout, shape);
    *length = 0;
    if (tn_shape_count(shape) == 0)
        return TN_OK;
    for (int axis = 0; strides && axis < shape->rank; axis++) {
        if (shape->sizes[axis] == 1)
            continue;
        int64_t limit = TN_MAX_ELEMENTS / TN_MAX_RANK / (shape->sizes[axis] - 1);
        if (strides[axis] > limit || strides[axis] < -limit)
            return tn_fail(TN_ERROR_SHAPE, "the stride of axis %d overflows an address", axis);
        layout->strides[axis] = strides[axis];
    }
    int64_t first;
    tn_layout_span(layout, &first, length);
    layout->offset = -first;
    return TN_OK;
}

static tn_tensor *aligned_copy(tn_storage *storage, const tn_layout *layout, tn_dtype dtype)
{
    tn_layout flat;
    tn_layout_contiguous(&flat, &TN_SHAPE((int64_t)storage->capacity));
    tn_tensor *bytes =
        tn_transfer(tn_tensor_over(storage, &flat, TN_UINT8), storage->device, TN_MEMORY_DEVICE);
    return tn_failed(bytes) ? bytes : tn_tensor_over(bytes->storage, layout, dtype);
}

static tn_tensor *refuse(const char *reason)
{
    return tn_error(tn_fail(TN_ERROR_ARGUMENT, "%s, so it cannot be shared; set may_copy", reason));
}

static tn_tensor *share_or_copy(tn_storage *storage, const tn_layout *layout, tn_dtype dtype,
                                bool may_copy)
{
    if ((uintptr_t)storage->buffer % tn_dtype_size(dtype))
        return may_copy ? aligned_copy(storage, layout, dtype)
                        : refuse("the data is not aligned to its elements");
    if (dtype == TN_BOOL) {
        tn_tensor *bytes = tn_tensor_over(storage, layout, TN_UINT8);
        double largest = 0;
        tn_status status = tn_item(tn_max(bytes, TN_ALL_AXES, false), &largest);
        if (status)
            return tn_error(status);
        if (largest > 1)
            return may_copy ? tn_astype(bytes, TN_BOOL)
                            : refuse("the data holds a bool that is neither 0 nor 1");
    }
    return tn_tensor_over(storage, layout, dtype);
}

static tn_tensor *borrow(char *data, const tn_shape *shape, tn_dtype dtype,
                         const tn_borrow_options *options)
{
    tn_lender lender = {options->release, options->context};
    tn_device *device = options->device;
    tn_storage *storage = NULL;
    tn_layout layout = {0};
    int64_t length = 0, size = (int64_t)tn_dtype_size(dtype);
    tn_status status = TN_CHECK_RESERVED(tn_borrow_options, options);
    if (!status)
        status = tn_check_dtype(dtype);
    if (!status)
        status = make_layout(shape, options->strides, &layout, &length);
    if (!status)
        status = find_owner(&device);
    if (!status && length)
        status = data ? tn_storage_borrow(device, data - layout.offset * size,
                                          (size_t)(length * size), lender, &storage)
                      : tn_fail(TN_ERROR_ARGUMENT, "the data is NULL");
    if (!storage) {
        tn_tensor *x =
            status ? tn_error(status) : tn_empty_on(device, TN_MEMORY_DEVICE, *shape, dtype);
        tn_give_back(lender);
        return x;
    }
    storage->read_only = options->read_only;
    /* The data is looked at now, and not at each run of a graph that is being traced. */
    const struct tn_tracer *tracer = tn_this_thread.tracer;
    tn_this_thread.tracer = NULL;
    tn_tensor *x = share_or_copy(storage, &layout, dtype, options->may_copy);
    tn_this_thread.tracer = tracer;
    tn_storage_release(storage);
    return x;
}

tn_tensor *tn_borrow(void *data, tn_shape shape, tn_dtype dtype, const tn_borrow_options *options)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = borrow(data, &shape, dtype ? dtype : TN_FLOAT32,
                          options ? options : &(tn_borrow_options){0});
    return tn_scope_return(scope,
                           tn_failed(x) ? tn_error(tn_fail_in(tn_status_of(x), "borrow")) : x);
}
