/* Saving and restoring named tensors, a model's among them. */
#include "nn/state.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct tn_state_item {
    struct tn_state_item *next;
    struct tn_state_item *leader; /* among the names of one tensor, the one that is saved */
    char *name;
    tn_weight *weight;   /* a model's, or `standing` */
    tn_weight *standing; /* describes a tensor of no model */
    bool is_in_archive;  /* a leader's: under any of its names */
    tn_tensor *fetched;  /* a leader's */
} item;

/* ---- Listing ---- */

/* Takes over `name`, which is NULL for want of memory. NULL if it fails. */
static item *add_item(tn_state *state, char *name, tn_weight *weight)
{
    item *added = name && weight ? malloc(sizeof *added) : NULL;
    if (!added) {
        free(name);
        state->status = tn_fail_host_memory(sizeof *added);
        return NULL;
    }
    *added = (item){.leader = added, .name = name, .weight = weight};
    *(state->last ? &state->last->next : &state->first) = added;
    return state->last = added;
}

void tn_state_add(tn_state *state, tn_tensor *tensor, const char *name_format, ...)
{
    if (state->status || (state->status = tn_status_of(tensor)))
        return;
    char *name;
    va_list arguments;
    va_start(arguments, name_format);
    bool named = vasprintf(&name, name_format, arguments) >= 0;
    va_end(arguments);
    tn_weight *standing = malloc(sizeof *standing);
    item *added = add_item(state, named ? name : NULL, standing);
    if (!added) {
        free(standing);
        return;
    }
    *standing = (tn_weight){.shape = tensor->layout.shape,
                            .dtype = tensor->dtype,
                            .device = tensor->device,
                            .value = tensor};
    added->standing = standing;
}

/* Adds the weights that are tied to another, or else the others. */
static void add_weights(tn_state *state, tn_layer *layer, const char *prefix, bool tied)
{
    for (tn_weight *each = tn_next_weight(layer, NULL); each && !state->status;
         each = tn_next_weight(layer, each)) {
        if (tied != (each != each->source))
            continue;
        char *name;
        bool named = asprintf(&name, "%s%s", prefix, each->path + layer->prefix_length) >= 0;
        item *added = add_item(state, named ? name : NULL, each->source);
        for (item *other = state->first; tied && added && other != added; other = other->next)
            if (other->weight == added->weight)
                added->leader = other->leader;
    }
}

void tn_state_add_layer(tn_state *state, tn_layer *layer, const char *prefix)
{
    if (state->status || (state->status = tn_layer_status(layer)))
        return;
    add_weights(state, layer, prefix ? prefix : "", false);
    add_weights(state, layer, prefix ? prefix : "", true);
}

void tn_state_free(tn_state *state)
{
    for (item *each = state->first, *next; each; each = next) {
        next = each->next;
        free(each->standing);
        free(each->name);
        free(each);
    }
}

tn_status tn_state_put(const tn_state *state, tn_archive *archive, bool tied_too)
{
    tn_status status = state->status;
    tn_scope *scope = tn_scope_open();
    for (const item *each = state->first; !status && each; each = each->next) {
        tn_tensor *value = each->weight->value;
        if (tied_too || each == each->leader)
            status =
                tn_archive_put(archive, each->name, value ? value : tn_weight_value(each->weight));
    }
    tn_scope_close(scope);
    return status;
}

/* ---- Comparing with an archive ---- */

typedef struct complaints {
    FILE *text;
    const char *heading; /* of the latest */
    int count;
} complaints;

/* Starts an entry under `heading`, for the caller to write. */
static FILE *complain(complaints *list, const char *heading)
{
    if (list->heading == heading)
        fputs(", ", list->text);
    else
        fprintf(list->text, "\n  %s: ", heading);
    list->heading = heading;
    list->count++;
    return list->text;
}

static bool is_ignored(const tn_state_options *options, const char *name)
{
    for (const char *const *pattern = options->ignore; pattern && *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

static bool is_offered(const tn_archive *archive, const tn_state_options *options, const char *name)
{
    return tn_archive_has(archive, name) && !is_ignored(options, name);
}

static void list_missing(const tn_state *state, const tn_archive *archive,
                         const tn_state_options *options, complaints *list)
{
    for (item *each = state->first; each; each = each->next)
        each->leader->is_in_archive |= is_offered(archive, options, each->name);
    for (const item *each = state->first; each; each = each->next)
        if (each == each->leader && !each->is_in_archive)
            fputs(each->name, complain(list, "missing"));
}

static void list_extra(const tn_state *state, const tn_archive *archive,
                       const tn_state_options *options, complaints *list)
{
    for (int i = 0; i < tn_archive_count(archive); i++) {
        const char *name = tn_archive_name_at(archive, i);
        const item *known = state->first;
        while (known && strcmp(known->name, name) != 0)
            known = known->next;
        if (!known && !is_ignored(options, name))
            fputs(name, complain(list, "extra"));
    }
}

static void list_misshapen(const tn_state *state, const tn_archive *archive,
                           const tn_state_options *options, complaints *list)
{
    static const char heading[] = "misshapen";
    for (const item *each = state->first; each; each = each->next) {
        const tn_weight *weight = each->weight;
        tn_shape shape;
        tn_dtype dtype;
        if (!is_offered(archive, options, each->name))
            continue;
        if (tn_archive_describe(archive, each->name, &shape, &dtype))
            fprintf(complain(list, heading), "%s has a dtype that Tenon lacks", each->name);
        else if (!tn_shape_equal(&shape, &weight->shape))
            fprintf(complain(list, heading), "%s is %s and should be %s", each->name,
                    tn_shape_text(shape).text, tn_shape_text(weight->shape).text);
        else if (tn_is_float(dtype) != tn_is_float(weight->dtype))
            fprintf(complain(list, heading), "%s is %s and should be %s", each->name,
                    tn_dtype_name(dtype), tn_dtype_name(weight->dtype));
    }
}

static tn_status compare(const tn_state *state, const tn_archive *archive,
                         const tn_state_options *options)
{
    char *text = NULL;
    size_t length = 0;
    complaints list = {open_memstream(&text, &length), NULL, 0};
    if (!list.text)
        return tn_fail_host_memory(BUFSIZ);
    if (!options->partial) {
        list_missing(state, archive, options, &list);
        list_extra(state, archive, options, &list);
    }
    list_misshapen(state, archive, options, &list);
    fclose(list.text);
    tn_status status = TN_OK;
    if (list.count)
        status = tn_fail(TN_ERROR_SHAPE, "%d %s not fit, so nothing was loaded%s", list.count,
                         list.count == 1 ? "tensor does" : "tensors do", text ? text : "");
    free(text);
    return status;
}

/* ---- Restoring ---- */

static tn_status check_tie(const item *alias, tn_tensor *x)
{
    double same;
    tn_tensor *alike = tn_isclose(x, alias->leader->fetched, 0, 0, true);
    tn_status status = tn_item(tn_all(alike, TN_ALL_AXES, false), &same);
    if (!status && same == 0)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "%s and %s are tied, but their values differ, so nothing was loaded",
                       alias->name, alias->leader->name);
    return status;
}

/* Everything that can run out of memory or meet a damaged file happens here, before any write. */
static tn_status fetch(const tn_state *state, tn_archive *archive, const tn_state_options *options)
{
    tn_device *outer = tn_this_thread.device;
    tn_status status = TN_OK;
    for (item *each = state->first; !status && each; each = each->next) {
        if (!is_offered(archive, options, each->name))
            continue;
        tn_this_thread.device = each->weight->device;
        tn_tensor *x = tn_fit_to_weight(each->weight, tn_archive_get(archive, each->name));
        status = each->leader->fetched ? check_tie(each, x) : tn_status_of(x);
        each->leader->fetched = x;
    }
    tn_this_thread.device = outer;
    return status;
}

tn_status tn_state_restore(const tn_state *state, tn_archive *archive,
                           const tn_state_options *options)
{
    tn_status status = state->status ? state->status : compare(state, archive, options);
    if (status)
        return status;
    bool recording = tn_set_grad_mode(false);
    tn_scope *scope = tn_scope_open();
    status = fetch(state, archive, options);
    for (item *each = state->first; !status && each; each = each->next)
        if (each->fetched)
            status = tn_store_weight(each->weight, each->fetched);
    tn_scope_close(scope);
    tn_set_grad_mode(recording);
    return status;
}

/* ---- A model's state ---- */

static const tn_state_options no_options;

tn_status tn_layer_put_state(tn_layer *layer, tn_archive *archive, const tn_state_options *options)
{
    if (TN_CHECK_RESERVED(tn_state_options, options))
        return tn_fail_in(TN_ERROR_ARGUMENT, "layer_put_state");
    options = options ? options : &no_options;
    tn_state state = {0};
    tn_state_add_layer(&state, layer, options->prefix);
    tn_status status = tn_state_put(&state, archive, options->tied_too);
    tn_state_free(&state);
    return status;
}

tn_status tn_layer_take_state(tn_layer *layer, tn_archive *archive, const tn_state_options *options)
{
    if (!archive)
        return tn_fail(TN_ERROR_ARGUMENT, "layer_take_state: the archive is NULL");
    if (TN_CHECK_RESERVED(tn_state_options, options))
        return tn_fail_in(TN_ERROR_ARGUMENT, "layer_take_state");
    options = options ? options : &no_options;
    tn_state state = {0};
    tn_state_add_layer(&state, layer, options->prefix);
    tn_status status = tn_state_restore(&state, archive, options);
    tn_state_free(&state);
    return status;
}

tn_status tn_layer_save(const char *path, tn_layer *layer, const tn_state_options *options)
{
    tn_archive *archive = tn_archive_new();
    if (!archive)
        return tn_fail_memory_for("an archive");
    tn_status status = tn_layer_put_state(layer, archive, options);
    if (!status) /* the mark by which Hugging Face's loaders know PyTorch's layouts */
        status = tn_archive_set_metadata(archive, "format", "pt");
    if (!status)
        status = tn_archive_save(path, archive, NULL);
    tn_archive_free(archive);
    return status;
}

tn_status tn_layer_load(const char *path, tn_layer *layer, const tn_state_options *options)
{
    tn_archive *archive = NULL;
    tn_status status = tn_layer_status(layer);
    if (!status)
        status = tn_archive_open(path, NULL, &archive);
    if (status)
        return status;
    status = tn_layer_take_state(layer, archive, options);
    tn_archive_free(archive);
    return status ? tn_fail_in(status, path) : TN_OK;
}
