/* Choosing a file's format, and the calls that open and save files. */
#include "io/archive.h"

#include "dispatch/tracer.h"
#include "io/number.h"

#include <stdlib.h>
#include <string.h>

static const tn_format *const formats[] = {&tn_safetensors_format, &tn_npy_format,   &tn_npz_format,
                                           &tn_csv_format,         &tn_tsv_format,   &tn_txt_format,
                                           &tn_mtx_format,         &tn_mtx_gz_format};

tn_status tn_fail_pytorch(void)
{
    return tn_fail(TN_ERROR_UNSUPPORTED,
                   "PyTorch's .pt files are pickles, which can run code, and Tenon does not use "
                   "them. Convert one in Python: safetensors.torch.save_file(torch.load(\"in.pt\", "
                   "weights_only=True), \"out.safetensors\")");
}

static bool has_extension(const char *path, const char *extension)
{
    size_t length = strlen(extension);
    return strlen(path) >= length && tn_is_word(path + strlen(path) - length, length, extension);
}

/* NULL, with a message, if there is none. */
static const tn_format *format_of(const char *path)
{
    for (int i = 0; i < TN_COUNT(formats); i++)
        if (has_extension(path, formats[i]->extension))
            return formats[i];
    if (has_extension(path, ".pt") || has_extension(path, ".pth") || has_extension(path, ".ckpt")) {
        tn_fail_pytorch();
        return NULL;
    }
    tn_fail(TN_ERROR_UNSUPPORTED, "its extension names no format; there are");
    for (int i = 0; i < TN_COUNT(formats); i++)
        tn_error_append("%s %s", i ? "," : "", formats[i]->extension);
    return NULL;
}

/* A file that failed to open is often another kind of file, and its first bytes say which. */
static void explain_contents(const tn_archive *archive)
{
    static const struct {
        const char *start;
        const tn_format *format;
        const char *kind;
    } kinds[] = {
        {"\x93NUMPY", &tn_npy_format, "an .npy file"},
        {"PK\3\4", &tn_npz_format, "a zip archive, as .npz and .xlsx files are"},
        {"\x1f\x8b\x08", &tn_mtx_format, "gzip data, which has to be unpacked first"},
        {"%%MatrixMarket", &tn_mtx_format, "a Matrix Market file, whose extension is .mtx"},
        {"\x89HDF", NULL, "an HDF5 file"},
        {"GGUF", NULL, "a GGUF file"},
        {"version https:", NULL, "a Git LFS pointer; `git lfs pull` fetches the data"}};
    char start[256] = "";
    rewind(archive->input.stream);
    size_t length = fread(start, 1, sizeof start - 1, archive->input.stream);
    bool old_pytorch = strncmp(start, "\x80\x02\x8a\x0a", 4) == 0;
    if (old_pytorch || (start[0] == 'P' && memmem(start, length, "/data.pkl", 9))) {
        tn_fail_pytorch();
        return;
    }
    for (int i = 0; i < TN_COUNT(kinds); i++)
        if (strncmp(start, kinds[i].start, strlen(kinds[i].start)) == 0 &&
            (!kinds[i].format || strcmp(kinds[i].format->name, tn_archive_format(archive)) != 0))
            tn_error_append(". It looks like %s", kinds[i].kind);
}

static tn_status open_into(tn_archive *archive, const char *path, const tn_load_options *options)
{
    if (TN_CHECK_RESERVED(tn_load_options, options))
        return TN_ERROR_ARGUMENT;
    archive->path = strdup(path);
    if (!archive->path)
        return tn_fail_host_memory(strlen(path));
    tn_status status = tn_input_open(path, &archive->input);
    if (status)
        return status;
    archive->format = format_of(path);
    if (archive->format && archive->input.size == 0)
        return tn_fail(TN_ERROR_FILE, "the file is empty");
    tn_scope *scope = tn_scope_open();
    const tn_tracer *tracer = tn_pause_trace();
    status = archive->format ? archive->format->open(archive, options) : TN_ERROR_UNSUPPORTED;
    tn_resume_trace(tracer);
    tn_scope_close(scope);
    if (status)
        explain_contents(archive);
    return status;
}

tn_status tn_archive_open(const char *path, const tn_load_options *options, tn_archive **archive)
{
    if (archive)
        *archive = NULL;
    if (!path || !archive)
        return tn_fail(TN_ERROR_ARGUMENT, "cannot open a file: the path or the result is NULL");
    tn_archive *opened = tn_archive_new();
    tn_status status = opened ? open_into(opened, path, options ? options : &(tn_load_options){0})
                              : tn_fail_host_memory(sizeof *opened);
    if (status) {
        tn_archive_free(opened);
        return tn_fail_in(status, path);
    }
    *archive = opened;
    return TN_OK;
}

tn_tensor *tn_load(const char *path, const tn_load_options *options)
{
    tn_archive *archive;
    tn_status status = tn_archive_open(path, options, &archive);
    tn_tensor *x =
        status ? tn_error(status) : tn_archive_get(archive, options ? options->name : NULL);
    tn_archive_free(archive);
    return x;
}

typedef struct saving {
    const tn_format *format;
    const tn_archive *archive;
    const tn_save_options *options;
} saving;

static tn_status write_archive(FILE *stream, void *context)
{
    const saving *s = context;
    return s->format->save(s->archive, stream, s->options);
}

static tn_status save(tn_archive *archive, const char *path, const tn_save_options *options)
{
    if (TN_CHECK_RESERVED(tn_save_options, options))
        return TN_ERROR_ARGUMENT;
    saving s = {format_of(path), archive, options};
    int count = tn_archive_count(archive);
    if (!s.format)
        return TN_ERROR_UNSUPPORTED;
    if (!s.format->several && count != 1)
        return tn_fail(TN_ERROR_ARGUMENT, "%s holds one tensor, not %d; use .safetensors or .npz",
                       s.format->extension, count);
    if (options->compress && s.format != &tn_npz_format)
        return tn_fail(TN_ERROR_ARGUMENT, "only .npz can be compressed");
    if (options->symmetric && strcmp(s.format->name, tn_mtx_format.name) != 0)
        return tn_fail(TN_ERROR_ARGUMENT, "only Matrix Market files can be symmetric");
    tn_status status = TN_OK;
    for (int i = 0; !status && i < count; i++) {
        if (tn_entry_at(archive, i)->sparse && !s.format->holds_sparse)
            return tn_fail(TN_ERROR_UNSUPPORTED,
                           "%s has no sparse form; use .safetensors or .mtx, or convert the tensor "
                           "with tn_to_dense",
                           s.format->extension);
        status = tn_status_of(tn_archive_get(archive, tn_archive_name_at(archive, i)));
    }
    return status ? status : tn_replace_file(path, write_archive, &s);
}

tn_status tn_archive_save(const char *path, tn_archive *archive, const tn_save_options *options)
{
    if (!path || !archive)
        return tn_fail(TN_ERROR_ARGUMENT, "cannot save: the path or the archive is NULL");
    tn_scope *scope = tn_scope_open();
    tn_status status = save(archive, path, options ? options : &(tn_save_options){0});
    tn_scope_close(scope);
    return status ? tn_fail_in(status, path) : TN_OK;
}

tn_status tn_save(const char *path, tn_tensor *x, const tn_save_options *options)
{
    tn_archive *archive = tn_archive_new();
    tn_status status =
        archive ? tn_archive_put(archive, TN_ONLY_NAME, x) : tn_fail_memory_for("an archive");
    if (!status)
        status = tn_archive_save(path, archive, options);
    tn_archive_free(archive);
    return status;
}
