/* Checkpoints. docs/training.md gives the file's names. */
#include "nn/optimizer.h"
#include "nn/state.h"

#include <tenon/checkpoint.h>

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "tenon-checkpoint"
#define VERSION "1"
#define EXTENSION ".safetensors"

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

static void note_optimizer(notes *list, const tn_optimizer *optimizer)
{
    static const char *const decays[] = {"no", "linear", "cosine"};
    static const char *const clippings[] = {"nothing", "norm", "value"};
    const tn_rule *rule = &optimizer->rule;
    const tn_schedule *schedule = &optimizer->schedule;
    const tn_loss_scaling *scaling = &optimizer->scaling;
    note(list, "optimizer.", "kind", "%s", rule->name);
    for (int i = 0; i < TN_MAX_RULE_OPTIONS && rule->options[i].name; i++)
        note(list, "optimizer.", rule->options[i].name, "%.15g", rule->options[i].value);
    for (int i = 0; i < optimizer->group_count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        const tn_group *group = &optimizer->groups[i];
        note(list, "optimizer.groups.", number, "%d parameters, weight decay %.15g",
             group->end - (i ? group[-1].end : 0), group->weight_decay);
    }
    note(list, "optimizer.", "schedule",
         "warm-up from %.15g for %" PRId64 " steps, %s decay to %.15g at step %" PRId64,
         schedule->first_factor, schedule->warmup_steps, decays[schedule->decay],
         schedule->last_factor, schedule->total_steps);
    note(list, "optimizer.", "clipping", "%s %.15g", clippings[optimizer->clipping],
         optimizer->clipping_limit);
    if (optimizer->scales_loss)
        note(list, "optimizer.", "loss_scaling", "growth %.15g every %" PRId64 ", backoff %.15g",
             scaling->growth, scaling->growth_interval, scaling->backoff);
    else
        note(list, "optimizer.", "loss_scaling", "none");
}

/* What must be the same for a run to go on. */
static tn_status note_settings(const tn_checkpoint *checkpoint, tn_archive *archive)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return tn_fail_host_memory(sizeof(locale_t));
    locale_t hosts = uselocale(plain);
    notes list = {archive, TN_OK};
    if (checkpoint->optimizer)
        note_optimizer(&list, checkpoint->optimizer);
    const tn_archive *extras = checkpoint->extras;
    for (const char *key = NULL; (key = tn_archive_next_key(extras, key));)
        note(&list, "extras.", key, "%s", tn_archive_metadata(extras, key));
    uselocale(hosts);
    freelocale(plain);
    return list.status;
}

static tn_status compare_settings(const tn_checkpoint *checkpoint, const tn_archive *saved)
{
    tn_archive *own = tn_archive_new();
    tn_status status = own ? note_settings(checkpoint, own) : tn_fail_host_memory(sizeof(notes));
    bool differs = false;
    for (const char *key = NULL; !status && (key = tn_archive_next_key(own, key));) {
        const char *now = tn_archive_metadata(own, key), *then = tn_archive_metadata(saved, key);
        if (then && strcmp(now, then) == 0)
            continue;
        if (!differs)
            tn_fail(TN_ERROR_ARGUMENT, "it was saved with other settings, so nothing was loaded");
        differs = true;
        bool is_extra = strncmp(key, "extras.", strlen("extras.")) == 0;
        tn_error_append("\n  %s: %s in the file, %s now", is_extra ? key + strlen("extras.") : key,
                        then ? then : "absent", now);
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
    return checkpoint ? tn_checkpoint_check_path(path)
                      : tn_fail(TN_ERROR_ARGUMENT, "the checkpoint is NULL");
}

tn_status tn_checkpoint_save(const char *path, const tn_checkpoint *checkpoint)
{
    tn_status status = check_arguments(path, checkpoint);
    if (status)
        return status;
    notes list = {tn_archive_new(), TN_OK};
    note(&list, "", "format", FORMAT);
    note(&list, "", "version", VERSION);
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

static tn_status read_head(const tn_archive *saved, int64_t *position)
{
    const char *format = tn_archive_metadata(saved, "format");
    const char *version = tn_archive_metadata(saved, "version");
    const char *place = tn_archive_metadata(saved, "position");
    if (!format || strcmp(format, FORMAT) != 0 || !version || !place)
        return tn_fail(TN_ERROR_FILE,
                       "it is not a checkpoint; tn_layer_load reads a file of weights alone");
    if (strcmp(version, VERSION) != 0)
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "it is a checkpoint of version %s, and this library reads version " VERSION,
                       version);
    char *end;
    errno = 0;
    *position = strtoimax(place, &end, 10);
    if (end == place || *end || errno)
        return tn_fail(TN_ERROR_FILE, "its position, \"%s\", is not a whole number", place);
    return TN_OK;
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
