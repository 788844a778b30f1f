/* .npz files: a zip archive of .npy files. */
#include "io/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#define SUFFIX ".npy"
enum {
    SUFFIX_BYTES = sizeof SUFFIX - 1,
    NAME_LIMIT = 4096,
    PIECE_BYTES = 1 << 20,
    BEST_DEFLATE_RATIO = 1032,
    DEFLATE_LEVEL = 6,
    FIRST_DOS_DATE = 1 << 5 | 1,
};

/* libzip gives some shortages another cause, or none. Each use of it starts by clearing errno. */
static tn_status fail_zip(const char *what, zip_error_t *error)
{
    if (errno == ENOMEM)
        return tn_fail_memory_for("a zip archive");
    return tn_fail(TN_ERROR_FILE, "%s: %s", what, zip_error_strerror(error));
}

static tn_status fail_long_name(void)
{
    return tn_fail(TN_ERROR_FILE, "a name is longer than the limit of %d bytes",
                   NAME_LIMIT - SUFFIX_BYTES);
}

/* Takes the source over, which is NULL if making it has set `error`. */
static zip_t *open_source(zip_source_t *source, int flags, zip_error_t *error)
{
    zip_t *zip = source ? zip_open_from_source(source, flags, error) : NULL;
    if (!zip)
        zip_source_free(source);
    return zip;
}

/* ---- Reading ---- */

/* The first `bytes` of an entry. The buffer grows only as they turn out to be there. With `whole`
 * it reads on to the entry's end, which is where libzip tests the checksum. */
static tn_status unpack(zip_file_t *file, uint64_t bytes, bool whole, tn_buffer *buffer)
{
    zip_int64_t got;
    do {
        size_t piece = bytes - buffer->size < PIECE_BYTES ? bytes - buffer->size : PIECE_BYTES;
        if (tn_buffer_reserve(buffer, piece + 1))
            return TN_ERROR_MEMORY;
        got = zip_fread(file, buffer->data + buffer->size, piece ? piece : whole);
        if (got < 0)
            return fail_zip("its zip entry is damaged", zip_file_get_error(file));
        buffer->size += (size_t)got;
    } while (got && buffer->size <= bytes);
    if (buffer->size == bytes)
        return TN_OK;
    tn_fail(TN_ERROR_FILE, "its zip entry claims %s bytes than it holds",
            buffer->size < bytes ? "more" : "fewer");
    return TN_ERROR_FILE;
}

/* Reads an entry's header and, with `whole`, its data. The place is its index and its size. */
static tn_status read_array(zip_t *zip, const tn_entry *entry, bool whole, tn_buffer *buffer,
                            tn_npy_header *header)
{
    uint64_t size = entry->place[1];
    errno = 0;
    zip_file_t *file = zip_fopen_index(zip, entry->place[0], 0);
    if (!file)
        return fail_zip("cannot unpack it", zip_get_error(zip));
    tn_status status = unpack(file, whole ? size : tn_npy_start_size(size), whole, buffer);
    zip_fclose(file);
    if (!status)
        status = tn_npy_read_header(buffer->data, size, header);
    if (!status && header->data_offset + header->data_bytes != size)
        return tn_fail(TN_ERROR_FILE, "its zip entry claims more bytes than its shape needs");
    return status;
}

/* `unclaimed` counts the bytes of the file that no entry has claimed yet. */
static tn_status index_entry(tn_archive *archive, uint64_t index, uint64_t *unclaimed)
{
    zip_stat_t facts;
    if (zip_stat_index(archive->source, index, 0, &facts))
        return fail_zip("its zip directory is damaged", zip_get_error(archive->source));
    size_t length = strlen(facts.name);
    if (length > NAME_LIMIT)
        return fail_long_name();
    uint64_t packed = facts.comp_size, size = facts.size;
    if (packed > *unclaimed || (facts.comp_method == ZIP_CM_STORE && size > packed) ||
        (facts.comp_method == ZIP_CM_DEFLATE && size / BEST_DEFLATE_RATIO > packed))
        return tn_fail(TN_ERROR_FILE,
                       "the zip entry \"%s\" claims %" PRIu64 " bytes, packed into %" PRIu64
                       ", which is more than the file can hold",
                       facts.name, size, packed);
    *unclaimed -= packed;
    if (length && facts.name[length - 1] == '/') /* a folder */
        return TN_OK;
    if (length >= SUFFIX_BYTES && strcmp(facts.name + length - SUFFIX_BYTES, SUFFIX) == 0)
        length -= SUFFIX_BYTES;
    else if (strstr(facts.name, "/data.pkl"))
        return tn_fail_pytorch();
    char name[NAME_LIMIT + 1];
    snprintf(name, sizeof name, "%.*s", (int)length, facts.name);

    tn_buffer start = {0};
    tn_npy_header header = {0};
    tn_entry entry = {.place = {index, size}};
    tn_status refusal =
        facts.comp_method == ZIP_CM_STORE || facts.comp_method == ZIP_CM_DEFLATE
            ? read_array(archive->source, &entry, false, &start, &header)
            : tn_fail(TN_ERROR_UNSUPPORTED, "it is compressed by other means than deflate");
    free(start.data);
    entry.shape = header.shape;
    entry.dtype = header.dtype;
    return tn_archive_add(archive, name, entry, refusal);
}

/* It keeps its own position, since a child of fork shares the descriptor's with its parent. */
typedef struct reader {
    int descriptor;
    zip_uint64_t size, at;
    zip_error_t error;
} reader;

static zip_int64_t read_on(reader *r, void *data, zip_uint64_t length)
{
    ssize_t got;
    do
        got = pread(r->descriptor, data, length, (off_t)r->at);
    while (got < 0 && errno == EINTR);
    if (got < 0)
        zip_error_set(&r->error, ZIP_ER_READ, errno);
    else
        r->at += (zip_uint64_t)got;
    return got;
}

static zip_int64_t serve_file(void *context, void *data, zip_uint64_t length,
                              zip_source_cmd_t command)
{
    reader *r = context;
    zip_int64_t position;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE |
               ZIP_SOURCE_MAKE_COMMAND_BITMASK(ZIP_SOURCE_ACCEPT_EMPTY);
    case ZIP_SOURCE_OPEN:
        r->at = 0;
        return 0;
    case ZIP_SOURCE_READ:
        return read_on(r, data, length);
    case ZIP_SOURCE_SEEK:
        position = zip_source_seek_compute_offset(r->at, r->size, data, length, &r->error);
        r->at = position < 0 ? r->at : (zip_uint64_t)position;
        return position < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)r->at;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = r->size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&r->error, data, length);
    case ZIP_SOURCE_FREE:
        close(r->descriptor);
        free(r);
        return 0;
    default: /* closing needs nothing, and an empty file is no archive */
        return 0;
    }
}

static tn_status open_zip(tn_archive *archive)
{
    reader *r = calloc(1, sizeof *r);
    if (!r)
        return tn_fail_memory_for("a zip archive");
    r->size = archive->input.size;
    r->descriptor = fcntl(fileno(archive->input.stream), F_DUPFD_CLOEXEC, 0);
    if (r->descriptor < 0) {
        tn_status status = tn_fail_errno("open it");
        free(r);
        return status;
    }
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
    zip_source_t *source = zip_source_function_create(serve_file, r, &error);
    if (!source)
        serve_file(r, NULL, 0, ZIP_SOURCE_FREE);
    archive->source = open_source(source, ZIP_RDONLY, &error);
    tn_status status = archive->source ? TN_OK : fail_zip("it is cut off or damaged", &error);
    zip_error_fini(&error);
    return status;
}

static tn_status open_npz(tn_archive *archive, const tn_load_options *options)
{
    (void)options;
    tn_status status = open_zip(archive);
    uint64_t unclaimed = archive->input.size;
    for (int64_t i = 0; !status && i < zip_get_num_entries(archive->source, 0); i++)
        status = index_entry(archive, (uint64_t)i, &unclaimed);
    return status;
}

static tn_tensor *load_npz(tn_archive *archive, const tn_entry *entry)
{
    tn_buffer buffer = {0};
    tn_npy_header header = {0};
    tn_status status = read_array(archive->source, entry, true, &buffer, &header);
    if (!status)
        return tn_npy_array(&header, buffer.data + header.data_offset,
                            (tn_lender){free, buffer.data});
    free(buffer.data);
    return tn_error(status);
}

static void close_npz(void *zip)
{
    zip_discard(zip);
}

/* ---- Writing. libzip draws each entry from one callback, and hands the archive to another. ----
 */

typedef struct writing {
    FILE *stream;
    tn_status status; /* of a callback */
    tn_buffer held;   /* the .npy file of the entry that is being drawn */
    size_t drawn;
} writing;

typedef struct member {
    writing *writing;
    tn_tensor *tensor;
    uint64_t size;
} member;

static tn_status append(void *context, const void *data, size_t bytes)
{
    tn_buffer *buffer = context;
    if (tn_buffer_reserve(buffer, bytes))
        return TN_ERROR_MEMORY;
    memcpy(buffer->data + buffer->size, data, bytes);
    buffer->size += bytes;
    return TN_OK;
}

static zip_int64_t answer_stat(zip_stat_t *facts, uint64_t size)
{
    zip_stat_init(facts);
    facts->size = size;
    facts->valid = ZIP_STAT_SIZE;
    return sizeof *facts;
}

static zip_int64_t answer_error(void *data, zip_uint64_t room)
{
    return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_WRITE}, data, room);
}

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t bytes,
                                zip_source_cmd_t command)
{
    member *m = context;
    writing *w = m->writing;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT:
        return answer_stat(data, m->size);
    case ZIP_SOURCE_ERROR:
        return answer_error(data, bytes);
    case ZIP_SOURCE_OPEN:
        w->held.size = w->drawn = 0;
        w->status = tn_npy_write_header(m->tensor, append, &w->held);
        w->status = w->status ? w->status : tn_pour(m->tensor, append, &w->held);
        return w->status ? -1 : 0;
    case ZIP_SOURCE_READ:
        bytes = bytes < w->held.size - w->drawn ? bytes : w->held.size - w->drawn;
        memcpy(data, w->held.data + w->drawn, bytes);
        w->drawn += bytes;
        return (zip_int64_t)bytes;
    default:
        return 0;
    }
}

/* An archive that is empty at first. Committing it is left to tn_replace_file. */
static zip_int64_t serve_archive(void *context, void *data, zip_uint64_t bytes,
                                 zip_source_cmd_t command)
{
    writing *w = context;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        return answer_stat(data, 0);
    case ZIP_SOURCE_ERROR:
        return answer_error(data, bytes);
    case ZIP_SOURCE_WRITE:
        w->status = w->status ? w->status : tn_write_bytes(w->stream, data, bytes);
        return w->status ? -1 : (zip_int64_t)bytes;
    case ZIP_SOURCE_SEEK_WRITE:
        if (!w->status && fseeko(w->stream, seek->offset, seek->whence) != 0)
            w->status = tn_fail_errno("write");
        return w->status ? -1 : 0;
    case ZIP_SOURCE_TELL_WRITE:
        return ftello(w->stream);
    default:
        return 0;
    }
}

static tn_status add_member(zip_t *zip, const tn_entry *entry, bool compress, member *m)
{
    char name[NAME_LIMIT + 1];
    if (snprintf(name, sizeof name, "%s" SUFFIX, entry->name) > NAME_LIMIT)
        return fail_long_name();
    tn_buffer *header = &m->writing->held;
    header->size = 0;
    tn_status status = tn_npy_write_header(entry->tensor, append, header);
    if (status)
        return tn_fail(status, "tensor \"%s\": %s", entry->name, tn_last_error());
    m->tensor = entry->tensor;
    m->size = header->size + tn_byte_count(&entry->shape, entry->dtype);
    zip_source_t *source = zip_source_function(zip, serve_member, m);
    zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0)
        zip_source_free(source);
    /* With a fixed date, the same tensors give the same file. */
    if (index < 0 || zip_file_set_dostime(zip, (uint64_t)index, 0, FIRST_DOS_DATE, 0) ||
        zip_set_file_compression(zip, (uint64_t)index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 compress ? DEFLATE_LEVEL : 0))
        return fail_zip("cannot write", zip_get_error(zip));
    return TN_OK;
}

static tn_status save_npz(const tn_archive *archive, FILE *stream, const tn_save_options *options)
{
    static const char end_record[22] = "PK\5\6";
    int count = tn_archive_count(archive);
    if (count == 0) /* libzip would write nothing at all */
        return tn_write_bytes(stream, end_record, sizeof end_record);
    member *members = calloc((size_t)count, sizeof *members);
    if (!members)
        return tn_fail_host_memory((size_t)count * sizeof *members);
    writing w = {.stream = stream};
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
    zip_t *zip = open_source(zip_source_function_create(serve_archive, &w, &error),
                             ZIP_CREATE | ZIP_TRUNCATE, &error);
    tn_status status = zip ? TN_OK : fail_zip("cannot write", &error);
    for (int i = 0; !status && i < count; i++) {
        members[i].writing = &w;
        status = add_member(zip, tn_entry_at(archive, i), options->compress, &members[i]);
    }
    if (!status && zip_close(zip))
        status = w.status ? w.status : fail_zip("cannot write", zip_get_error(zip));
    if (status && zip)
        zip_discard(zip);
    zip_error_fini(&error);
    free(w.held.data);
    free(members);
    return status;
}

const tn_format tn_npz_format = {"npz",    ".npz",    true,     open_npz,
                                 load_npz, close_npz, save_npz, false};
