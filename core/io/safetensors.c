/* .safetensors files: the length of a JSON header, that header, and the tensors' bytes. */
#include "io/archive.h"

#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define METADATA "__metadata__"
enum { LENGTH_BYTES = 8, HEADER_LIMIT = 100000000, ALIGNMENT = 64 };

static const char *const dtype_names[TN_DTYPE_END] = {
    [TN_BOOL] = "BOOL",  [TN_INT8] = "I8",     [TN_INT16] = "I16",     [TN_INT32] = "I32",
    [TN_INT64] = "I64",  [TN_UINT8] = "U8",    [TN_UINT16] = "U16",    [TN_UINT32] = "U32",
    [TN_UINT64] = "U64", [TN_FLOAT16] = "F16", [TN_BFLOAT16] = "BF16", [TN_FLOAT32] = "F32",
    [TN_FLOAT64] = "F64"};

/* ---- Reading ---- */

/* The file, mapped copy-on-write. The archive and each tensor over it hold a reference. */
typedef struct mapping {
    atomic_long references;
    char *start, *data;
    size_t size;
} mapping;

static void release_mapping(void *context)
{
    mapping *map = context;
    if (atomic_fetch_sub(&map->references, 1) != 1)
        return;
    munmap(map->start, map->size);
    free(map);
}

static tn_status map_file(tn_archive *archive, uint64_t data_offset)
{
    size_t size = archive->input.size;
    mapping *map = malloc(sizeof *map);
    if (!map)
        return tn_fail_host_memory(sizeof *map);
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                       fileno(archive->input.stream), 0);
    if (start == MAP_FAILED) {
        tn_status status = tn_fail_errno("map it into memory");
        free(map);
        return status;
    }
    *map = (mapping){1, start, start + data_offset, size};
    archive->source = map;
    return TN_OK;
}

static tn_status read_header(const tn_input *input, uint64_t *length, json_t **header)
{
    if (input->size < LENGTH_BYTES)
        return tn_fail(TN_ERROR_FILE, "it is cut off before its header");
    tn_status status = tn_input_read(input, 0, length, LENGTH_BYTES);
    if (status)
        return status;
    if (*length > input->size - LENGTH_BYTES)
        return tn_fail(TN_ERROR_FILE,
                       "it is cut off or no safetensors file: its header claims %" PRIu64
                       " bytes, and %" PRIu64 " follow",
                       *length, input->size - LENGTH_BYTES);
    if (*length > HEADER_LIMIT)
        return tn_fail(TN_ERROR_FILE, "its header of %" PRIu64 " bytes is above the limit of %d",
                       *length, HEADER_LIMIT);
    tn_buffer text = {0};
    json_error_t error;
    status = tn_buffer_reserve(&text, *length + 1);
    if (!status)
        status = tn_input_read(input, LENGTH_BYTES, text.data, *length);
    if (!status)
        status = tn_json_parse(text.data, *length, JSON_REJECT_DUPLICATES, header, &error);
    if (!status && !*header)
        status = tn_fail(TN_ERROR_FILE, "its header is not valid JSON at byte %d: %s",
                         error.position, error.text);
    free(text.data);
    if (!status && !json_is_object(*header))
        return tn_fail(TN_ERROR_FILE, "its header is not a JSON object");
    return status;
}

static tn_status read_metadata(tn_archive *archive, json_t *metadata)
{
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return tn_fail(TN_ERROR_FILE, "its " METADATA " is not a JSON object");
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
        if (!json_is_string(json_object_iter_value(at)))
            return tn_fail(TN_ERROR_FILE, "the metadata under \"%s\" is not a string",
                           json_object_iter_key(at));
    return json_is_object(metadata) && json_object_update(archive->metadata, metadata)
               ? tn_fail(TN_ERROR_MEMORY, "out of host memory for the metadata")
               : TN_OK;
}

static tn_status read_shape(const json_t *list, tn_shape *shape)
{
    if (!json_is_array(list))
        return tn_fail(TN_ERROR_FILE, "its shape is not a list");
    if (tn_check_rank((int64_t)json_array_size(list)))
        return TN_ERROR_SHAPE;
    for (shape->rank = 0; shape->rank < (int)json_array_size(list); shape->rank++) {
        const json_t *size = json_array_get(list, (size_t)shape->rank);
        if (!json_is_integer(size))
            return tn_fail(TN_ERROR_FILE, "a size in its shape is not a whole number");
        shape->sizes[shape->rank] = json_integer_value(size);
    }
    return tn_check_shape(shape);
}

/* Leaves the dtype unset if Tenon lacks it. The place is the first byte and the one after the last.
 */
static tn_status read_entry(json_t *facts, uint64_t data_bytes, tn_entry *entry, const char **dtype)
{
    json_t *shape;
    json_int_t first, end;
    json_error_t error;
    if (json_unpack_ex(facts, &error, 0, "{ss so s[II!]}", "dtype", dtype, "shape", &shape,
                       "data_offsets", &first, &end))
        return json_error_code(&error) == json_error_out_of_memory
                   ? tn_fail_memory_for("its header")
                   : tn_fail(TN_ERROR_FILE, "it needs a dtype, a shape and two data_offsets: %s",
                             error.text);
    tn_status status = read_shape(shape, &entry->shape);
    if (status)
        return status;
    if (first < 0 || end < first)
        return tn_fail(TN_ERROR_FILE, "its offsets %lld and %lld are no range of bytes", first,
                       end);
    if ((uint64_t)end > data_bytes)
        return tn_fail(TN_ERROR_FILE,
                       "its offsets leave the file, which may be cut off: they reach byte %lld of "
                       "the data, and there are %" PRIu64,
                       end, data_bytes);
    entry->place[0] = (uint64_t)first;
    entry->place[1] = (uint64_t)end;
    for (tn_dtype candidate = TN_BOOL; candidate < TN_DTYPE_END; candidate++)
        if (strcmp(*dtype, dtype_names[candidate]) == 0)
            entry->dtype = candidate;
    uint64_t needed = tn_byte_count(&entry->shape, entry->dtype);
    if (entry->dtype && needed != (uint64_t)(end - first))
        return tn_fail(TN_ERROR_FILE, "%s %s needs %" PRIu64 " bytes, but its offsets span %lld",
                       *dtype, tn_shape_text(entry->shape).text, needed, end - first);
    return TN_OK;
}

static tn_status index_entry(tn_archive *archive, const char *name, json_t *facts,
                             uint64_t data_bytes)
{
    tn_entry entry = {0};
    const char *dtype = "";
    tn_status status = read_entry(facts, data_bytes, &entry, &dtype);
    if (status)
        return tn_fail(status, "tensor \"%s\": %s", name, tn_last_error());
    if (!entry.dtype)
        status = tn_fail(TN_ERROR_DTYPE, "Tenon has no %sdtype %s",
                         dtype[0] == 'C' ? "complex " : "", dtype);
    return tn_archive_add(archive, name, entry, status);
}

static int by_place(const void *a, const void *b)
{
    const uint64_t *x = (*(const tn_entry *const *)a)->place;
    const uint64_t *y = (*(const tn_entry *const *)b)->place;
    int which = x[0] == y[0];
    return (x[which] > y[which]) - (x[which] < y[which]);
}

/* The format gives each byte of the data to exactly one tensor. */
static tn_status check_coverage(const tn_archive *archive, uint64_t data_bytes)
{
    size_t count = (size_t)tn_archive_count(archive);
    const tn_entry **sorted = calloc(count + 1, sizeof(tn_entry *));
    if (!sorted)
        return tn_fail_host_memory(count * sizeof(tn_entry *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = tn_entry_at(archive, (int)i);
    qsort(sorted, count, sizeof(tn_entry *), by_place);
    tn_status status = TN_OK;
    for (size_t i = 0; !status && i <= count; i++) {
        uint64_t covered = i ? sorted[i - 1]->place[1] : 0;
        uint64_t next = i < count ? sorted[i]->place[0] : data_bytes;
        if (i && i < count && next < covered)
            status = tn_fail(TN_ERROR_FILE, "the offsets of \"%s\" and \"%s\" overlap",
                             sorted[i - 1]->name, sorted[i]->name);
        else if (next > covered)
            status = tn_fail(TN_ERROR_FILE,
                             "bytes %" PRIu64 " to %" PRIu64 " of its data belong to no tensor",
                             covered, next);
    }
    free(sorted);
    return status;
}

static tn_status open_safetensors(tn_archive *archive, const tn_load_options *options)
{
    (void)options;
    uint64_t length = 0;
    json_t *header = NULL;
    tn_status status = read_header(&archive->input, &length, &header);
    uint64_t data_bytes = archive->input.size - LENGTH_BYTES - length;
    for (void *at = json_object_iter(header); !status && at;
         at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        status = strcmp(name, METADATA) == 0
                     ? read_metadata(archive, json_object_iter_value(at))
                     : index_entry(archive, name, json_object_iter_value(at), data_bytes);
    }
    json_decref(header);
    if (!status)
        status = check_coverage(archive, data_bytes);
    if (!status)
        status = tn_join_sparse_entries(archive);
    return status ? status : map_file(archive, LENGTH_BYTES + length);
}

/* A copy out of the mapping would keep each byte in memory twice. */
static tn_tensor *read_unaligned(const tn_archive *archive, const tn_entry *entry,
                                 tn_device *device)
{
    const mapping *map = archive->source;
    tn_tensor *x = tn_empty_on(device, TN_MEMORY_DEVICE, entry->shape, entry->dtype);
    void *data = NULL;
    tn_status status = tn_host_data(x, TN_ACCESS_WRITE, &data);
    if (!status)
        status = tn_input_read(&archive->input, map->data - map->start + entry->place[0], data,
                               entry->place[1] - entry->place[0]);
    return status ? tn_error(status) : x;
}

static tn_tensor *load_safetensors(tn_archive *archive, const tn_entry *entry)
{
    mapping *map = archive->source;
    tn_device *device;
    if ((uintptr_t)(map->data + entry->place[0]) % tn_dtype_size(entry->dtype) &&
        !tn_default_device(&device) && device->info.host_memory)
        return read_unaligned(archive, entry, device);
    atomic_fetch_add(&map->references, 1);
    return tn_from_host(map->data + entry->place[0], entry->shape, entry->dtype,
                        (tn_lender){release_mapping, map});
}

/* ---- Writing. The data runs from the widest dtype to the narrowest, so all of it is aligned. ----
 */

static json_t *facts_of(const tn_entry *entry, uint64_t first, uint64_t end)
{
    json_t *shape = json_array();
    bool failed = false;
    for (int axis = 0; axis < entry->shape.rank; axis++)
        failed |= json_array_append_new(shape, json_integer(entry->shape.sizes[axis])) != 0;
    json_t *facts = failed ? NULL
                           : json_pack("{ss sO s[II]}", "dtype", dtype_names[entry->dtype], "shape",
                                       shape, "data_offsets", (json_int_t)first, (json_int_t)end);
    json_decref(shape);
    return facts;
}

/* NULL if it fails. */
static char *header_text(const tn_archive *archive)
{
    uint64_t next[sizeof(double) + 1] = {0}; /* by element size: where the next such tensor goes */
    for (int i = 0; i < tn_archive_count(archive); i++) {
        const tn_entry *entry = tn_entry_at(archive, i);
        for (size_t size = 1; size < tn_dtype_size(entry->dtype); size *= 2)
            next[size] += tn_byte_count(&entry->shape, entry->dtype);
    }
    json_t *header = json_object();
    bool failed =
        json_object_size(archive->metadata) && json_object_set(header, METADATA, archive->metadata);
    for (int i = 0; !failed && i < tn_archive_count(archive); i++) {
        const tn_entry *entry = tn_entry_at(archive, i);
        uint64_t *end = &next[tn_dtype_size(entry->dtype)], first = *end;
        *end += tn_byte_count(&entry->shape, entry->dtype);
        failed = json_object_set_new(header, entry->name, facts_of(entry, first, *end));
    }
    char *text = failed ? NULL : tn_json_dump(header, JSON_COMPACT);
    json_decref(header);
    return text;
}

static tn_status write_header(const tn_archive *archive, FILE *stream)
{
    if (tn_archive_has(archive, METADATA))
        return tn_fail(TN_ERROR_ARGUMENT, "safetensors keeps the name " METADATA " for itself");
    char *text = header_text(archive);
    if (!text)
        return tn_fail(TN_ERROR_MEMORY, "no memory for the header, or a name is not UTF-8");
    size_t padding = -(LENGTH_BYTES + strlen(text)) % ALIGNMENT;
    uint64_t length = strlen(text) + padding;
    tn_status status =
        length <= HEADER_LIMIT
            ? tn_write_bytes(stream, &length, LENGTH_BYTES)
            : tn_fail(TN_ERROR_ARGUMENT, "the names and metadata exceed %d bytes", HEADER_LIMIT);
    if (!status && fprintf(stream, "%s%*s", text, (int)padding, "") < 0)
        status = tn_fail_errno("write");
    free(text);
    return status;
}

static tn_status write_dense(const tn_archive *archive, FILE *stream)
{
    tn_status status = write_header(archive, stream);
    for (size_t size = sizeof(double); size; size /= 2)
        for (int i = 0; !status && i < tn_archive_count(archive); i++)
            if (tn_dtype_size(tn_entry_at(archive, i)->dtype) == size)
                status = tn_pour(tn_entry_at(archive, i)->tensor, tn_write_bytes, stream);
    return status;
}

static tn_status save_safetensors(const tn_archive *archive, FILE *stream,
                                  const tn_save_options *options)
{
    (void)options;
    tn_archive *flat = tn_archive_new();
    tn_status status = tn_split_sparse_entries(archive, flat);
    if (!status)
        status = write_dense(flat, stream);
    tn_archive_free(flat);
    return status;
}

const tn_format tn_safetensors_format = {
    "safetensors",   ".safetensors",   true, open_safetensors, load_safetensors,
    release_mapping, save_safetensors, true};
