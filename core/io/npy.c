/* .npy files. They are read, not mapped: numpy.save writes over a file in place. */
#include "io/npy.h"

#include <stdlib.h>
#include <string.h>

#define SWAP_ALL(bits) \
    for (uint64_t at = 0; at < bytes; at += (bits) / 8) { \
        uint##bits##_t word; \
        memcpy(&word, data + at, sizeof word); \
        word = __builtin_bswap##bits(word); \
        memcpy(data + at, &word, sizeof word); \
    }

/* Gives the elements the host's byte order, and bools the values 0 and 1. */
static void make_native(const tn_npy_header *header, char *data)
{
    uint64_t bytes = header->data_bytes;
    size_t swapped = header->big_endian ? tn_dtype_size(header->dtype) : 0;
    if (swapped == 2)
        SWAP_ALL(16)
    if (swapped == 4)
        SWAP_ALL(32)
    if (swapped == 8)
        SWAP_ALL(64)
    if (header->dtype == TN_BOOL)
        for (uint64_t at = 0; at < bytes; at++)
            data[at] = (char)(data[at] != 0);
}

/* `x` has the header's shape, and the data as it lies in the file. */
static tn_tensor *in_order(const tn_npy_header *header, tn_tensor *x)
{
    if (tn_failed(x) || !header->fortran_order || !x->count)
        return x;
    tn_layout layout = x->layout;
    for (int axis = 0; axis < layout.shape.rank; axis++)
        layout.strides[axis] = axis ? layout.strides[axis - 1] * layout.shape.sizes[axis - 1] : 1;
    return tn_view(x, &layout);
}

tn_tensor *tn_npy_array(const tn_npy_header *header, char *data, tn_lender lender)
{
    make_native(header, data);
    return in_order(header, tn_from_host(data, header->shape, header->dtype, lender));
}

static tn_status open_npy(tn_archive *archive, const tn_load_options *options)
{
    (void)options;
    char start[TN_NPY_START_BYTES];
    tn_npy_header *header = archive->source = malloc(sizeof *header);
    if (!header)
        return tn_fail_host_memory(sizeof *header);
    const tn_input *input = &archive->input;
    tn_status status = tn_input_read(input, 0, start, tn_npy_start_size(input->size));
    if (!status)
        status = tn_npy_read_header(start, input->size, header);
    if (status)
        return status;
    tn_entry entry = {.shape = header->shape, .dtype = header->dtype};
    return tn_archive_add(archive, TN_ONLY_NAME, entry, TN_OK);
}

static tn_tensor *read_in_place(const tn_input *input, const tn_npy_header *header,
                                tn_device *device)
{
    tn_tensor *x = tn_empty_on(device, TN_MEMORY_DEVICE, header->shape, header->dtype);
    void *data = NULL;
    tn_status status = tn_host_data(x, TN_ACCESS_WRITE, &data);
    if (!status)
        status = tn_input_read(input, header->data_offset, data, header->data_bytes);
    if (!status && data)
        make_native(header, data);
    return status ? tn_error(status) : in_order(header, x);
}

static tn_tensor *load_npy(tn_archive *archive, const tn_entry *entry)
{
    (void)entry;
    const tn_npy_header *header = archive->source;
    tn_device *device;
    tn_status status = tn_default_device(&device);
    if (!status && device->info.host_memory)
        return read_in_place(&archive->input, header, device);
    tn_buffer staging = {0};
    if (!status)
        status = tn_buffer_reserve(&staging, header->data_bytes + 1);
    if (!status)
        status =
            tn_input_read(&archive->input, header->data_offset, staging.data, header->data_bytes);
    if (!status)
        return tn_npy_array(header, staging.data, (tn_lender){free, staging.data});
    free(staging.data);
    return tn_error(status);
}

static tn_status save_npy(const tn_archive *archive, FILE *stream, const tn_save_options *options)
{
    (void)options;
    tn_tensor *x = tn_entry_at(archive, 0)->tensor;
    tn_status status = tn_npy_write_header(x, tn_write_bytes, stream);
    return status ? status : tn_pour(x, tn_write_bytes, stream);
}

const tn_format tn_npy_format = {"npy", ".npy", false, open_npy, load_npy, free, save_npy, false};
