/* Takes a failing call through repetition, shrinking and diagnosis to its file. */
#include "check/inquiry.h"
#include "io/file.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 40, VALUES_SHOWN = 64 };

json_t *tn_json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    char *ascii = value || !text ? NULL : strdup(text);
    for (char *byte = ascii; byte && *byte; byte++)
        *byte = (char)(*byte & 0x80 ? '?' : *byte);
    value = ascii ? json_string(ascii) : value;
    free(ascii);
    return value;
}

/* ---- A call in words ---- */

static void write_input(FILE *stream, const tn_held *held)
{
    const tn_layout *layout = &held->layout;
    if (held->kind != TN_HELD_TENSOR) {
        tn_dtype dtype = tn_is_float(held->dtype) ? TN_FLOAT64 : TN_INT64;
        fputs(held->kind == TN_HELD_ABSENT ? "none" : tn_value_text(held->scalar, dtype).text,
              stream);
        return;
    }
    fprintf(stream, "%s %s", tn_dtype_name(held->dtype), tn_shape_text(layout->shape).text);
    tn_shape strides = {.rank = layout->shape.rank};
    memcpy(strides.sizes, layout->strides, sizeof strides.sizes);
    if (!tn_layout_is_contiguous(layout))
        fprintf(stream, " with strides %s", tn_shape_text(strides).text);
    if (tn_traits_of(layout) & TN_TRAIT_OFFSET)
        fprintf(stream, " at offset %" PRId64, layout->offset);
}

static void write_call(FILE *stream, const tn_specimen *specimen)
{
    json_t *facts = tn_specimen_json(specimen), *attributes = json_object_get(facts, "attributes");
    size_t listed = json_array_size(json_object_get(facts, "inputs"));
    fprintf(stream, "%s(", specimen->op->def.name);
    for (size_t i = 0; i < listed; i++) {
        fputs(i ? ", " : "", stream);
        write_input(stream, &specimen->inputs[i]);
    }
    for (void *at = json_object_iter(attributes); at; at = json_object_iter_next(attributes, at)) {
        fprintf(stream, "%s%s=", listed++ ? ", " : "", json_object_iter_key(at));
        json_dumpf(json_object_iter_value(at), stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    }
    fputs(")", stream);
    json_decref(facts);
}

/* In row-major order; null unless the input is a small tensor. */
static json_t *values_json(const tn_held *held)
{
    tn_device *host;
    tn_number values[VALUES_SHOWN];
    int64_t count = tn_shape_count(&held->layout.shape);
    if (held->kind != TN_HELD_TENSOR || count > VALUES_SHOWN || tn_host_device(&host))
        return json_null();
    tn_aside aside = tn_enter_checker(host);
    tn_status status =
        tn_read(tn_held_on(held, host), values, count, tn_comparison_dtype(held->dtype));
    tn_leave_checker(&aside);
    json_t *list = status ? json_null() : json_array();
    for (int64_t i = 0; !status && i < count; i++)
        json_array_append_new(list, json_string(tn_value_text(values[i], held->dtype).text));
    return list;
}

json_t *tn_specimen_words(const tn_specimen *specimen)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    write_call(stream, specimen);
    fclose(stream);
    json_t *values = json_array();
    int64_t elements = 0;
    tn_specimen_infer(specimen, &elements);
    for (int i = 0; i < specimen->op->def.input_count; i++) {
        int64_t count = tn_shape_count(&specimen->inputs[i].layout.shape);
        elements = count > elements ? count : elements;
        json_array_append_new(values, values_json(&specimen->inputs[i]));
    }
    json_t *words = json_pack("{so so sI}", "call", tn_json_text(text), "values", values,
                              "elements", (json_int_t)elements);
    free(text);
    return words;
}

json_t *tn_picture_json(const tn_pattern *pattern)
{
    if (!pattern->dtype)
        return NULL;
    json_t *rows = json_array();
    for (int i = 0; i < pattern->rows; i++)
        json_array_append_new(rows, json_string(pattern->picture[i]));
    return json_pack("{ss sI so}", "shape", tn_shape_text(pattern->shape).text, "wrong",
                     (json_int_t)pattern->wrong, "rows", rows);
}

/* ---- The file's place ---- */

/* FNV-1a. */
static uint32_t add_to_hash(uint32_t hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 16777619U;
    return hash;
}

/* The same failure gets the same name, and any other almost surely another. */
static char *path_for(const tn_specimen *specimen, const char *call, const char *folder)
{
    uint32_t hash = add_to_hash(2166136261U, specimen->device, strlen(specimen->device));
    hash = add_to_hash(hash, call, strlen(call));
    for (int i = 0; i < TN_MAX_INPUTS; i++) {
        const tn_held *held = &specimen->inputs[i];
        hash = add_to_hash(hash, held->bytes, (size_t)held->length * tn_dtype_size(held->dtype));
    }
    char name[80], *path;
    snprintf(name, sizeof name, "%s", specimen->op->def.name);
    for (char *letter = name; *letter; letter++)
        if (*letter & 0x80 || !(isalnum(*letter) || (*letter == '.' && letter > name)))
            *letter = '_';
    return asprintf(&path, "%s/%s-%08" PRIx32 ".safetensors", folder, name, hash) < 0 ? NULL : path;
}

/* ---- The inquiry ---- */

static tn_status attempt(const tn_inquiry *inquiry, tn_outcome *outcome)
{
    return inquiry->timeout > 0 ? tn_attempt_apart(inquiry->found, inquiry->timeout, outcome)
                                : tn_attempt(inquiry->found, outcome);
}

/* How often does it fail? A call that fails one time in n must pass 5n times to count as right. */
static void repeat(tn_inquiry *inquiry, double deadline)
{
    inquiry->always = ~0U;
    for (bool steady = true; inquiry->runs < (steady ? FEWEST_RUNS : MOST_RUNS);) {
        tn_outcome outcome;
        if ((inquiry->runs && tn_seconds() > deadline) || attempt(inquiry, &outcome))
            break;
        uint32_t symptoms = outcome.finding.symptoms;
        inquiry->runs++;
        steady &= symptoms && !(symptoms & TN_SYMPTOM_UNREPEATABLE);
        inquiry->failures += symptoms != 0;
        inquiry->ever |= symptoms;
        inquiry->always &= symptoms ? symptoms : ~0U;
        if (symptoms && (inquiry->failures == 1 || !inquiry->first.pattern.dtype))
            inquiry->first = inquiry->last = outcome;
        inquiry->patience =
            steady ? 1 : 5 * inquiry->runs / (inquiry->failures + !inquiry->failures);
    }
}

static json_t *notes_of(const tn_inquiry *inquiry, json_t *found)
{
    json_t *notes = tn_specimen_words(inquiry->smallest);
    int runs = !inquiry->failures ? MOST_RUNS : inquiry->patience > 1 ? 4 * inquiry->patience : 1;
    json_object_update_new(
        notes,
        json_pack("{sO so sb si so so* ss}", "found_in", json_object_get(found, "call"), "message",
                  tn_json_text(inquiry->last.message), "shrunk", inquiry->finished, "runs", runs,
                  "diagnosis", tn_diagnose(inquiry), "picture",
                  tn_picture_json(&inquiry->first.pattern), "tenon", tn_version()));
    return notes;
}

static json_t *investigate(tn_inquiry *inquiry, json_t *found, const char *path, double seconds)
{
    /* If shrinking kills the process, the call is on disk as it was found. */
    if (path && tn_specimen_save(inquiry->found, found, path) == TN_OK)
        tn_tell_parent(json_pack("{s{so sO}}", "saved", "file", tn_json_text(path), "call",
                                 json_object_get(found, "call")));
    double start = tn_seconds();
    inquiry->deadline = start + seconds;
    repeat(inquiry, start + seconds / 4);
    if (inquiry->failures)
        tn_shrink(inquiry);
    inquiry->deadline = tn_seconds() + seconds / 2;
    return notes_of(inquiry, found);
}

json_t *tn_prove(const tn_specimen *specimen, const char *folder, double seconds, double timeout)
{
    char message[TN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", tn_last_error());
    json_t *found = tn_specimen_words(specimen), *proof = NULL;
    const char *call = json_string_value(json_object_get(found, "call"));
    char *path = call ? path_for(specimen, call, folder) : NULL;
    tn_inquiry inquiry = {specimen, .timeout = timeout, .smallest = tn_specimen_copy(specimen)};
    if (path && inquiry.smallest)
        proof = investigate(&inquiry, found, tn_make_folder(folder) ? NULL : path, seconds);
    if (proof && (tn_make_folder(folder) || tn_specimen_save(inquiry.smallest, proof, path)))
        json_object_set_new(proof, "not_saved", tn_json_text(tn_last_error()));
    else
        json_object_set_new(proof, "file", tn_json_text(path));
    tn_specimen_free(inquiry.smallest);
    json_decref(found);
    free(path);
    tn_fail(TN_ERROR_CHECK, "%s", message);
    return proof;
}
