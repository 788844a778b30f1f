/* A sparse tensor in a file of dense ones is NAME.coordinates and NAME.values, with its shape in
 * the metadata under tenon.sparse.NAME. */
#include "base/json.h"
#include "io/archive.h"
#include "sparse/sparse.h"

#include <stdlib.h>
#include <string.h>

#define PREFIX "tenon.sparse."
enum { COORDINATES, VALUES, PARTS };
static const char *const suffixes[PARTS] = {".coordinates", ".values"};

/* The caller frees it. NULL, with a message, if there is no memory. */
static char *joined(const char *start, const char *end)
{
    char *text;
    if (asprintf(&text, "%s%s", start, end) >= 0)
        return text;
    tn_fail_host_memory(strlen(start));
    return NULL;
}

static bool is_reserved(const char *key)
{
    return strncmp(key, PREFIX, strlen(PREFIX)) == 0;
}

/* ---- Saving ---- */

static tn_status put_part(const tn_archive *archive, tn_archive *flat, const tn_entry *entry,
                          int part)
{
    char *name = joined(entry->name, suffixes[part]);
    if (!name)
        return TN_ERROR_MEMORY;
    tn_status status =
        tn_archive_has(archive, name)
            ? tn_fail(TN_ERROR_ARGUMENT,
                      "the sparse tensor \"%s\" needs the name \"%s\", which is taken", entry->name,
                      name)
            : tn_archive_put(flat, name,
                             part == VALUES ? entry->tensor->sparse.values
                                            : tn_sparse_coordinates(entry->tensor));
    free(name);
    return status;
}

static tn_status put_sparse(const tn_archive *archive, tn_archive *flat, const tn_entry *entry)
{
    tn_text shape = tn_shape_text(entry->shape); /* as a JSON list */
    shape.text[0] = '[';
    shape.text[strlen(shape.text) - 1] = ']';
    char *key = joined(PREFIX, entry->name);
    tn_status status = key ? tn_archive_set_metadata(flat, key, shape.text) : TN_ERROR_MEMORY;
    free(key);
    for (int part = 0; !status && part < PARTS; part++)
        status = put_part(archive, flat, entry, part);
    return status;
}

tn_status tn_split_sparse_entries(const tn_archive *archive, tn_archive *flat)
{
    tn_status status = flat ? TN_OK : tn_fail_host_memory(sizeof *flat);
    for (const char *key = NULL; !status && (key = tn_archive_next_key(archive, key));)
        status = is_reserved(key)
                     ? tn_fail(TN_ERROR_ARGUMENT,
                               "the metadata key \"%s\" is kept for a sparse tensor", key)
                     : tn_archive_set_metadata(flat, key, tn_archive_metadata(archive, key));
    for (int i = 0; !status && i < tn_archive_count(archive); i++) {
        const tn_entry *entry = tn_entry_at(archive, i);
        status = tn_is_sparse(entry->tensor) ? put_sparse(archive, flat, entry)
                                             : tn_archive_put(flat, entry->name, entry->tensor);
    }
    return status;
}

/* ---- Opening ---- */

static tn_status parse_shape(const char *text, tn_shape *shape)
{
    json_t *list;
    if (tn_json_parse(text, strlen(text), 0, &list, NULL))
        return TN_ERROR_MEMORY;
    bool valid = json_is_array(list) && json_array_size(list) <= TN_MAX_RANK;
    for (shape->rank = 0; valid && (size_t)shape->rank < json_array_size(list); shape->rank++) {
        const json_t *size = json_array_get(list, (size_t)shape->rank);
        valid = json_is_integer(size);
        shape->sizes[shape->rank] = json_integer_value(size);
    }
    json_decref(list);
    return valid ? tn_check_sparse_shape(shape)
                 : tn_fail(TN_ERROR_FILE, "its shape is not a list of up to %d whole numbers",
                           TN_MAX_RANK);
}

/* Its name is then no longer one of the archive's. */
static tn_status take_part(tn_archive *archive, const char *name, int part, tn_entry **entry)
{
    char *whole = joined(name, suffixes[part]);
    if (!whole)
        return TN_ERROR_MEMORY;
    const json_t *position = json_object_get(archive->positions, whole);
    *entry = position ? tn_entry_at(archive, (int)json_integer_value(position)) : NULL;
    tn_status status = *entry ? TN_OK : tn_fail(TN_ERROR_FILE, "the file has no \"%s\"", whole);
    json_object_del(archive->positions, whole);
    free(whole);
    return status;
}

/* The entry of the values becomes that of the whole, and the coordinates' loses its name. */
static tn_status join(tn_archive *archive, const char *name, const char *shape_text)
{
    tn_shape shape;
    tn_entry *coordinates = NULL, *values = NULL;
    tn_status status = parse_shape(shape_text, &shape);
    if (!status)
        status = take_part(archive, name, COORDINATES, &coordinates);
    if (!status)
        status = take_part(archive, name, VALUES, &values);
    if (status)
        return status;
    if (values->shape.rank != 1 || coordinates->dtype != TN_INT64 ||
        !tn_shape_equal(&coordinates->shape, &TN_SHAPE(shape.rank, values->shape.sizes[0])))
        return tn_fail(TN_ERROR_FILE,
                       "it needs int64 coordinates (%d, count) and values (count), not %s and %s",
                       shape.rank, tn_shape_text(coordinates->shape).text,
                       tn_shape_text(values->shape).text);
    values->name[strlen(name)] = '\0';
    values->sparse = true;
    values->stored = values->shape.sizes[0];
    values->shape = shape;
    memcpy(values->coordinates_place, coordinates->place, sizeof coordinates->place);
    free(coordinates->name);
    coordinates->name = NULL;
    return TN_OK;
}

/* Closes the gaps that entries with no name leave, and finds the others by their new names. */
static tn_status renumber(tn_archive *archive)
{
    int count = 0;
    for (int i = 0; i < tn_archive_count(archive); i++)
        if (tn_entry_at(archive, i)->name)
            memmove(tn_entry_at(archive, count++), tn_entry_at(archive, i), sizeof(tn_entry));
    archive->entries.size = (size_t)count * sizeof(tn_entry);
    json_object_clear(archive->positions);
    for (int i = 0; i < count; i++) {
        const char *name = tn_archive_name_at(archive, i);
        if (tn_archive_has(archive, name))
            return tn_fail(TN_ERROR_FILE, "a sparse and a dense tensor are both named \"%s\"",
                           name);
        if (json_object_set_new_nocheck(archive->positions, name, json_integer(i)))
            return tn_fail_host_memory(strlen(name));
    }
    return TN_OK;
}

tn_status tn_join_sparse_entries(tn_archive *archive)
{
    bool some = false;
    for (const char *key = tn_archive_next_key(archive, NULL), *next; key; key = next) {
        next = tn_archive_next_key(archive, key);
        if (!is_reserved(key))
            continue;
        const char *name = key + strlen(PREFIX);
        tn_status status = join(archive, name, tn_archive_metadata(archive, key));
        if (status)
            return tn_fail(status, "sparse tensor \"%s\": %s", name, tn_last_error());
        json_object_del(archive->metadata, key);
        some = true;
    }
    return some ? renumber(archive) : TN_OK;
}

tn_tensor *tn_load_sparse_entry(tn_archive *archive, const tn_entry *entry)
{
    tn_entry values = *entry;
    tn_entry coordinates = {.shape = TN_SHAPE(entry->shape.rank, entry->stored),
                            .dtype = TN_INT64,
                            .place = {entry->coordinates_place[0], entry->coordinates_place[1]}};
    values.shape = TN_SHAPE(entry->stored);
    return tn_sparse(archive->format->load(archive, &coordinates),
                     archive->format->load(archive, &values), entry->shape);
}
