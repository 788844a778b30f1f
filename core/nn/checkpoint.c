/* Checkpoints. docs/formats.md gives the file's names. */
#include "io/file.h"
#include "io/number.h"
#include "nn/optimizer.h"
#include "nn/state.h"

#include <tenon/checkpoint.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "tenon-checkpoint"
#define EXTENSION ".safetensors"
#define OPTIMIZER "optimizer."
#define EXTRAS "extras."
enum { VERSION = 1 };

/* ---- The tensors ---- */

static void list_optimizer(tn_state *state, const tn_optimizer *optimizer)
{
    static const char *const names[TN_NUMBER_COUNT] = {[TN_STEPS] = "steps",
                                                       [TN_SKIPPED_STEPS] = "skipped_steps",
                                                       [TN_GRADIENT_NORM] = "gradient_norm",
                                                       [TN_LOSS_SCALE] = "loss_scale",
                                                       [TN_STEPS_AT_SCALE] = "steps_at_scale"};
    for (int i = 0; i < TN_NUMBER_COUNT; i++)
        tn_state_add(state, optimizer->numbers[i], "optimizer.%s", names[i]);
    for (int i = 0; i < optimizer->group_count; i++)
        tn_state_add(state, optimizer->groups[i].rate, "optimizer.groups.%d.rate", i);
    for (int i = 0; i < optimizer->slot_count; i++)
        for (int k = 0; k < TN_MAX_RULE_STATES && optimizer->slots[i].state[k]; k++)
            tn_state_add(state, optimizer->slots[i].state[k], "optimizer.state.%d.%s", i,
                         optimizer->rule.states[k].name);
}

/* A scope is open. */
static tn_state list_tensors(const tn_checkpoint *checkpoint)
{
    tn_state state = {0};
    if (checkpoint->model)
        tn_state_add_layer(&state, checkpoint->model, "model.");
    if (checkpoint->optimizer)
        list_optimizer(&state, checkpoint->optimizer);
    if (checkpoint->generator)
        tn_state_add(&state, checkpoint->generator, "generator");
    for (int i = 0; i < tn_archive_count(checkpoint->extras); i++) {
        const char *name = tn_archive_name_at(checkpoint->extras, i);
        tn_state_add(&state, tn_archive_get(checkpoint->extras, name), "extras.%s", name);
    }
    return state;
}

/* ---- The settings, which are metadata ---- */

typedef struct notes {
    tn_archive *archive;
    tn_status status; /* the first failure */
} notes;

/* The key is `prefix` and `name` together. */
TN_PRINTF(4, 5)
static void note(notes *list, const char *prefix, const char *name, const char *format, ...)
{
    char *key, *value;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&value, format, arguments) < 0)
        value = NULL;
    va_end(arguments);
    if (asprintf(&key, "%s%s", prefix, name) < 0)
        key = NULL;
    if (!list->status)
        list->status = key && value ? tn_archive_set_metadata(list->archive, key, value)
                                    : tn_fail_host_memory(strlen(name));
    free(key);
    free(value);
}

/* A setting of 0 is left out, so one that a later version adds is 0 in every older file. */
static void note_number(notes *list, const char *prefix, const char *name, double value)
{
    if (value != 0)
        note(list, prefix, name, "%.15g", value);
}

static void note_optimizer(notes *list, const tn_optimizer *optimizer)
{
    const tn_rule *rule = &optimizer->rule;
    note(list, OPTIMIZER, "kind", "%s", rule->name);
    for (int i = 0; i < TN_MAX_RULE_OPTIONS && rule->options[i].name; i++)
        note_number(list, OPTIMIZER, rule->options[i].name, rule->options[i].value);
    for (int i = 0; i < optimizer->group_count; i++) {
        char prefix[40];
        snprintf(prefix, sizeof prefix, OPTIMIZER "groups.%d.", i);
        const tn_group *group = &optimizer->groups[i];
        note_number(list, prefix, "parameters", group->end - (i ? group[-1].end : 0));
        note_number(list, prefix, "weight_decay", group->weight_decay);
    }
    const tn_schedule *schedule = &optimizer->schedule;
    if (schedule->decay != TN_DECAY_NONE)
        note(list, OPTIMIZER "schedule.", "decay", "%s",
             schedule->decay == TN_DECAY_LINEAR ? "linear" : "cosine");
    note_number(list, OPTIMIZER "schedule.", "warmup_steps", (double)schedule->warmup_steps);
    note_number(list, OPTIMIZER "schedule.", "total_steps", (double)schedule->total_steps);
    note_number(list, OPTIMIZER "schedule.", "first_factor", schedule->first_factor);
    note_number(list, OPTIMIZER "schedule.", "last_factor", schedule->last_factor);
    if (optimizer->clipping != TN_CLIP_NONE)
        note_number(list, OPTIMIZER "clipping.",
                    optimizer->clipping == TN_CLIP_NORM ? "norm" : "value",
                    optimizer->clipping_limit);
    if (!optimizer->scales_loss)
        return;
    const tn_loss_scaling *scaling = &optimizer->scaling;
    note_number(list, OPTIMIZER "loss_scaling.", "growth", scaling->growth);
    note_number(list, OPTIMIZER "loss_scaling.", "backoff", scaling->backoff);
    note_number(list, OPTIMIZER "loss_scaling.", "growth_interval",
                (double)scaling->growth_interval);
}

/* State goes by position, and would fit another parameter of the same shape. */
static void note_parameters(notes *list, const tn_optimizer *optimizer, const tn_layer *model)
{
    for (int i = 0; i < optimizer->slot_count; i++) {
        const tn_weight *weight = tn_next_weight(model, NULL);
        while (weight && weight->value != optimizer->slots[i].parameter)
            weight = tn_next_weight(model, weight);
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        if (weight)
            note(list, "parameters.", number, "%s", weight->path + model->prefix_length);
    }
}

/* What must be the same for a run to go on. */
static tn_status note_settings(const tn_checkpoint *checkpoint, tn_archive *archive)
{
    locale_t hosts = uselocale(tn_c_locale());
    notes list = {archive, checkpoint->model ? tn_layer_status(checkpoint->model) : TN_OK};
    if (checkpoint->optimizer)
        note_optimizer(&list, checkpoint->optimizer);
    if (checkpoint->optimizer && checkpoint->model && !list.status)
        note_parameters(&list, checkpoint->optimizer, checkpoint->model);
    const tn_archive *extras = checkpoint->extras;
    for (const char *key = NULL; (key = tn_archive_next_key(extras, key));)
        note(&list, EXTRAS, key, "%s", tn_archive_metadata(extras, key));
    uselocale(hosts);
    return list.status;
}

static bool starts_with(const char *key, const char *prefix)
{
    return strncmp(key, prefix, strlen(prefix)) == 0;
}

/* NULL stands for 0. */
static bool read_number(const char *text, tn_literal *number)
{
    *number = (tn_literal){0};
    return !text || tn_parse_number(text, strlen(text), number);
}

/* Either value may be NULL. */
static bool is_same_setting(const char *key, const char *then, const char *now)
{
    tn_literal old, new;
    if (starts_with(key, OPTIMIZER) && read_number(then, &old) && read_number(now, &new))
        return old.value == new.value;
    return then && now ? strcmp(then, now) == 0 : starts_with(key, "parameters.");
}

static void compare_setting(const char *key, const char *then, const char *now, bool *differs)
{
    if (is_same_setting(key, then, now))
        return;
    if (!*differs)
        tn_fail(TN_ERROR_ARGUMENT, "it was saved with other settings, so nothing was loaded");
    *differs = true;
    bool is_extra = starts_with(key, EXTRAS);
    const char *missing = is_extra ? "absent" : "none";
    tn_error_append("\n  %s: %s in the file, %s now", is_extra ? key + strlen(EXTRAS) : key,
                    then ? then : missing, now ? now : missing);
}

static tn_status compare_settings(const tn_checkpoint *checkpoint, const tn_archive *saved)
{
    tn_archive *own = tn_archive_new();
    tn_status status = own ? note_settings(checkpoint, own) : tn_fail_host_memory(sizeof(notes));
    bool differs = false;
    for (const char *key = NULL; !status && (key = tn_archive_next_key(own, key));)
        compare_setting(key, tn_archive_metadata(saved, key), tn_archive_metadata(own, key),
                        &differs);
    for (const char *key = NULL; !status && (key = tn_archive_next_key(saved, key));) {
        bool is_wanted = (checkpoint->optimizer && starts_with(key, OPTIMIZER)) ||
                         (checkpoint->extras && starts_with(key, EXTRAS));
        if (is_wanted && !tn_archive_metadata(own, key))
            compare_setting(key, tn_archive_metadata(saved, key), NULL, &differs);
    }
    tn_archive_free(own);
    return differs ? TN_ERROR_ARGUMENT : status;
}

/* ---- The file ---- */

tn_status tn_checkpoint_check_path(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (dot && strcasecmp(dot, EXTENSION) == 0)
        return TN_OK;
    return tn_fail(TN_ERROR_ARGUMENT, "%s: a checkpoint's name must end in " EXTENSION,
                   path ? path : "NULL");
}

static tn_status check_arguments(const char *path, const tn_checkpoint *checkpoint)
{
    if (!checkpoint)
        return tn_fail(TN_ERROR_ARGUMENT, "the checkpoint is NULL");
    tn_status status = TN_CHECK_RESERVED(tn_checkpoint, checkpoint);
    return status ? status : tn_checkpoint_check_path(path);
}

tn_status tn_checkpoint_save(const char *path, const tn_checkpoint *checkpoint)
{
    tn_status status = check_arguments(path, checkpoint);
    if (status)
        return status;
    notes list = {tn_archive_new(), TN_OK};
    if (!list.archive)
        return tn_fail_memory_for("an archive");
    note(&list, "", "format", FORMAT);
    note(&list, "", "version", "%d", VERSION);
    note(&list, "", "position", "%" PRId64, checkpoint->position);
    status = list.status ? list.status : note_settings(checkpoint, list.archive);
    tn_scope *scope = tn_scope_open();
    tn_state state = status ? (tn_state){.status = status} : list_tensors(checkpoint);
    status = tn_state_put(&state, list.archive, false);
    tn_state_free(&state);
    tn_scope_close(scope);
    if (!status)
        status = tn_archive_save(path, list.archive, NULL);
    tn_archive_free(list.archive);
    return status;
}

static bool read_whole(const char *text, int64_t *whole)
{
    tn_literal number;
    return read_number(text, &number) && tn_store_number(&number, TN_INT64, whole);
}

static tn_status read_head(const tn_archive *saved, int64_t *position)
{
    const char *format = tn_archive_metadata(saved, "format");
    const char *version = tn_archive_metadata(saved, "version");
    const char *place = tn_archive_metadata(saved, "position");
    if (!format || strcmp(format, FORMAT) != 0 || !version || !place)
        return tn_fail(TN_ERROR_FILE,
                       "it is not a checkpoint; tn_layer_load reads a file of weights alone");
    int64_t number;
    tn_status status = tn_check_format_version(read_whole(version, &number) ? number : 0, VERSION);
    if (!status && !read_whole(place, position))
        return tn_fail(TN_ERROR_FILE, "its position, \"%s\", is not a whole number", place);
    return status;
}

static tn_status restore(const tn_checkpoint *checkpoint, tn_archive *saved)
{
    const char *left_out[5] = {NULL}, **next = left_out;
    if (!checkpoint->model)
        *next++ = "model.*";
    if (!checkpoint->optimizer)
        *next++ = "optimizer.*";
    if (!checkpoint->generator)
        *next++ = "generator";
    if (!checkpoint->extras)
        *next = "extras.*";
    tn_scope *scope = tn_scope_open();
    tn_state state = list_tensors(checkpoint);
    tn_status status = tn_state_restore(&state, saved, &(tn_state_options){.ignore = left_out});
    tn_state_free(&state);
    tn_scope_close(scope);
    return status;
}

tn_status tn_checkpoint_load(const char *path, tn_checkpoint *checkpoint)
{
    tn_archive *saved = NULL;
    tn_status status = check_arguments(path, checkpoint);
    if (!status)
        status = tn_archive_open(path, NULL, &saved);
    if (status)
        return status;
    int64_t position = 0;
    status = read_head(saved, &position);
    if (!status)
        status = compare_settings(checkpoint, saved);
    if (!status)
        status = restore(checkpoint, saved);
    tn_archive_free(saved);
    if (status)
        return tn_fail_in(status, path);
    checkpoint->position = position;
    return TN_OK;
}
