/* Settings: the environment's variables, and a program's overrides of them. */
#include "base/settings.h"

#include "base/error.h"
#include "base/fork.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* None of these is freed, since callers keep the texts. A value that returns has its old one. */
typedef struct setting_value {
    struct setting_value *next;
    char text[];
} setting_value;

typedef struct setting {
    struct setting *next;
    setting_value *values; /* all that it has had */
    const char *value;
    char name[];
} setting;

static setting *settings;
TN_FORK_SAFE_MUTEX(lock);

const char *tn_trim(const char *text, size_t *length)
{
    static const char blanks[] = " \t\r\n";
    for (; *length && strchr(blanks, text[0]); --*length)
        text++;
    while (*length && strchr(blanks, text[*length - 1]))
        --*length;
    return text;
}

static setting *find(const char *name)
{
    setting *entry = settings;
    while (entry && strcmp(entry->name, name) != 0)
        entry = entry->next;
    return entry;
}

static bool give_value(setting *entry, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    text = tn_trim(text ? text : "", &length);
    setting_value *value = length ? entry->values : NULL;
    while (value && (strncmp(value->text, text, length) != 0 || value->text[length]))
        value = value->next;
    if (length && !value) {
        if (!(value = calloc(1, sizeof *value + length + 1)))
            return false;
        memcpy(value->text, text, length);
        value->next = entry->values;
        entry->values = value;
    }
    entry->value = value ? value->text : NULL;
    return true;
}

static setting *add(const char *name, const char *value)
{
    size_t name_size = strlen(name) + 1;
    setting *entry = calloc(1, sizeof *entry + name_size);
    if (!entry || !give_value(entry, value)) {
        free(entry);
        return NULL;
    }
    memcpy(entry->name, name, name_size);
    entry->next = settings;
    return settings = entry;
}

const char *tn_setting(const char *name)
{
    if (!name)
        return NULL;
    pthread_mutex_lock(&lock);
    const setting *entry = find(name);
    if (!entry)
        entry = add(name, secure_getenv(name));
    const char *value = entry ? entry->value : secure_getenv(name);
    pthread_mutex_unlock(&lock);
    return value;
}

tn_status tn_set_setting(const char *name, const char *value)
{
    if (!name || strncmp(name, "TENON_", 6) != 0)
        return tn_fail(TN_ERROR_ARGUMENT, "a setting's name starts with TENON_; \"%s\" does not",
                       name ? name : "");
    pthread_mutex_lock(&lock);
    setting *entry = find(name);
    bool is_kept = entry ? give_value(entry, value) : add(name, value) != NULL;
    pthread_mutex_unlock(&lock);
    return is_kept ? TN_OK : tn_fail_memory_for("a setting");
}

tn_status tn_setting_choice(const char *name, const char *const *choices, int *position)
{
    const char *value = tn_setting(name);
    if (!value)
        return TN_OK;
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(value, choices[i]) == 0) {
            *position = i;
            return TN_OK;
        }
    }
    tn_fail(TN_ERROR_ARGUMENT, "%s is \"%s\"; it must be one of", name, value);
    for (int i = 0; choices[i]; i++)
        tn_error_append("%s %s", i ? "," : "", choices[i]);
    return TN_ERROR_ARGUMENT;
}
