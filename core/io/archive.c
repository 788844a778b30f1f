/* Named tensors and metadata, whatever format they come from. */
#include "io/archive.h"

#include "dispatch/tracer.h"

#include <tenon/sparse.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { NAMES_LISTED = 8 };

tn_archive *tn_archive_new(void)
{
    tn_archive *archive = calloc(1, sizeof *archive);
    if (!archive)
        return NULL;
    tn_lock_init(&archive->loading);
    archive->positions = json_object();
    archive->metadata = json_object();
    if (archive->positions && archive->metadata)
        return archive;
    tn_archive_free(archive);
    return NULL;
}

void tn_archive_free(tn_archive *archive)
{
    if (!archive)
        return;
    for (int i = 0; i < tn_archive_count(archive); i++) {
        tn_entry *entry = tn_entry_at(archive, i);
        tn_release(entry->tensor);
        tn_release(entry->refusal);
        free(entry->name);
    }
    if (archive->source)
        archive->format->close(archive->source);
    if (archive->input.stream)
        fclose(archive->input.stream);
    json_decref(archive->positions);
    json_decref(archive->metadata);
    free(archive->entries.data);
    free(archive->path);
    free(archive);
}

const char *tn_archive_format(const tn_archive *archive)
{
    return archive && archive->format ? archive->format->name : "";
}

int tn_archive_count(const tn_archive *archive)
{
    return archive ? (int)(archive->entries.size / sizeof(tn_entry)) : 0;
}

const char *tn_archive_name_at(const tn_archive *archive, int position)
{
    return position >= 0 && position < tn_archive_count(archive)
               ? tn_entry_at(archive, position)->name
               : NULL;
}

static tn_entry *entry_named(const tn_archive *archive, const char *name)
{
    const json_t *position = archive ? json_object_get(archive->positions, name) : NULL;
    return position ? tn_entry_at(archive, (int)json_integer_value(position)) : NULL;
}

bool tn_archive_has(const tn_archive *archive, const char *name)
{
    return entry_named(archive, name) != NULL;
}

tn_status tn_archive_add(tn_archive *archive, const char *name, tn_entry entry, tn_status refusal)
{
    int count = tn_archive_count(archive);
    if (refusal == TN_ERROR_MEMORY) /* it says nothing of the entry */
        return refusal;
    if (tn_archive_has(archive, name))
        return tn_fail(TN_ERROR_FILE, "two tensors are named \"%s\"", name);
    if (count == INT_MAX || tn_buffer_reserve(&archive->entries, sizeof entry))
        return tn_fail_host_memory(sizeof entry);
    entry.name = strdup(name);
    if (!entry.name || json_object_set_new_nocheck(archive->positions, name, json_integer(count))) {
        free(entry.name);
        return tn_fail_host_memory(strlen(name));
    }
    entry.refusal = refusal ? tn_retain(tn_error(refusal)) : NULL;
    *tn_entry_at(archive, count) = entry;
    archive->entries.size += sizeof entry;
    return TN_OK;
}

static tn_status fail_no_archive(void)
{
    tn_fail(TN_ERROR_ARGUMENT, "the archive is NULL: it was not opened, or there was no memory");
    return TN_ERROR_ARGUMENT;
}

/* Puts the file, and the tensor's name if it has one, before the thread's message. */
static tn_status fail_at(tn_status status, const tn_archive *archive, const tn_entry *entry)
{
    if (entry && archive->format->several)
        tn_fail(status, "tensor \"%s\": %s", entry->name, tn_last_error());
    return tn_fail_in(status, archive->path ? archive->path : "archive");
}

static tn_status fail_to_choose(const tn_archive *archive, const char *name)
{
    int count = tn_archive_count(archive);
    if (name)
        tn_fail(TN_ERROR_ARGUMENT, "no tensor is named \"%s\"; it holds %d", name, count);
    else
        tn_fail(TN_ERROR_ARGUMENT, "it holds %d tensors%s", count, count ? ", so name one" : "");
    for (int i = 0; i < count && i <= NAMES_LISTED; i++)
        tn_error_append("%s %s", i ? "," : ":",
                        i < NAMES_LISTED ? tn_archive_name_at(archive, i) : "...");
    return fail_at(TN_ERROR_ARGUMENT, archive, NULL);
}

/* NULL on failure. */
static tn_entry *choose(const tn_archive *archive, const char *name, tn_status *status)
{
    tn_entry *entry = !name && tn_archive_count(archive) == 1 ? tn_entry_at(archive, 0)
                                                              : entry_named(archive, name);
    if (!entry)
        *status = archive ? fail_to_choose(archive, name) : fail_no_archive();
    else
        *status = entry->refusal ? fail_at(tn_status_of(entry->refusal), archive, entry) : TN_OK;
    return *status ? NULL : entry;
}

tn_status tn_archive_describe(const tn_archive *archive, const char *name, tn_shape *shape,
                              tn_dtype *dtype)
{
    tn_status status;
    const tn_entry *entry = choose(archive, name, &status);
    if (entry && shape)
        *shape = entry->shape;
    if (entry && dtype)
        *dtype = entry->dtype;
    return status;
}

int64_t tn_archive_sparse_count(const tn_archive *archive, const char *name)
{
    tn_status status;
    const tn_entry *entry = choose(archive, name, &status);
    return entry && entry->sparse ? entry->stored : -1;
}

tn_tensor *tn_archive_get(tn_archive *archive, const char *name)
{
    tn_status status;
    tn_entry *entry = choose(archive, name, &status);
    if (!entry)
        return tn_error(status);
    tn_scope *scope = tn_scope_open();
    const tn_tracer *tracer = tn_pause_trace();
    tn_lock_take(&archive->loading);
    tn_tensor *x = entry->tensor   ? entry->tensor
                   : entry->sparse ? tn_load_sparse_entry(archive, entry)
                                   : archive->format->load(archive, entry);
    if (!entry->tensor && !tn_failed(x))
        entry->tensor = tn_retain(x);
    tn_lock_give_back(&archive->loading);
    tn_resume_trace(tracer);
    return tn_scope_return(scope, tn_failed(x) ? tn_error(fail_at(tn_status_of(x), archive, entry))
                                               : tn_view(x, &x->layout));
}

static tn_status check_text(const char *text, const char *what)
{
    errno = 0;
    json_t *checked = json_string(text);
    if (!checked && errno == ENOMEM)
        return tn_fail_host_memory(strlen(text));
    bool valid = checked != NULL;
    json_decref(checked);
    return valid ? TN_OK : tn_fail(TN_ERROR_ARGUMENT, "%s is NULL or not UTF-8", what);
}

tn_status tn_archive_put(tn_archive *archive, const char *name, tn_tensor *x)
{
    tn_status status = archive ? check_text(name, "archive_put: the name") : fail_no_archive();
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    x = tn_is_sparse(x) ? tn_view(x, &x->layout) : tn_values_of(x);
    status = tn_status_of(x);
    if (!status && !tn_archive_has(archive, name))
        status = tn_archive_add(archive, name, (tn_entry){0}, TN_OK);
    tn_entry *entry = status ? NULL : entry_named(archive, name);
    if (entry) {
        tn_release(entry->tensor);
        tn_release(entry->refusal);
        *entry = (tn_entry){entry->name,
                            tn_shape_of(x),
                            x->dtype,
                            .tensor = tn_retain(x),
                            .sparse = tn_is_sparse(x),
                            .stored = tn_sparse_count(x)};
    }
    tn_scope_close(scope);
    return status;
}

const char *tn_archive_metadata(const tn_archive *archive, const char *key)
{
    return archive ? json_string_value(json_object_get(archive->metadata, key)) : NULL;
}

tn_status tn_archive_set_metadata(tn_archive *archive, const char *key, const char *value)
{
    if (!archive)
        return fail_no_archive();
    tn_status status = check_text(key, "archive_set_metadata: the key");
    if (status || (status = check_text(value, "archive_set_metadata: the value")))
        return status;
    return json_object_set_new(archive->metadata, key, json_string(value))
               ? tn_fail_host_memory(strlen(value))
               : TN_OK;
}

const char *tn_archive_next_key(const tn_archive *archive, const char *key)
{
    json_t *all = archive ? archive->metadata : NULL;
    return json_object_iter_key(key ? json_object_iter_next(all, json_object_iter_at(all, key))
                                    : json_object_iter(all));
}
