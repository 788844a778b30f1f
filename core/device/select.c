/* From the text of TENON_BACKEND to a device. */
#include "base/error.h"
#include "base/settings.h"
#include "device/device.h"
#include "device/loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Atomic(tn_device *) selected;

static tn_status fail_unknown(const char *name)
{
    tn_fail(TN_ERROR_DEVICE, "unknown backend \"%s\"; %s", name,
            tn_backend_at(0) ? "the known ones are" : "no backend plugin was found");
    for (int i = 0; tn_backend_at(i); i++)
        tn_error_append("%s %s", i ? "," : "", tn_backend_at(i));
    tn_error_append_refusals();
    return TN_ERROR_DEVICE;
}

tn_status tn_backend_probe(const char *name, int *count)
{
    if (!name || !count)
        return tn_fail(TN_ERROR_ARGUMENT, "backend_probe: an argument is NULL");
    *count = 0;
    if (tn_plugins_discover())
        return TN_ERROR_MEMORY;
    const tn_backend *backend = tn_backend_named(name);
    if (!backend)
        return fail_unknown(name);
    tn_status status = backend->probe(count);
    if (!status && *count > 0)
        return TN_OK;
    *count = 0;
    return tn_fail(TN_ERROR_DEVICE, "backend %s is unusable: %s", name,
                   status ? tn_last_error() : "it has no device");
}

/* Trims the text and folds its case, whatever the locale. */
static void normalise(const char *text, size_t length, char *name, size_t room)
{
    text = tn_trim(text, &length);
    length = length < room ? length : room - 1;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    name[length] = '\0';
}

static tn_status open_list(const char *list, tn_device **device);

static tn_status open_best(tn_device **device)
{
    char reason[TN_MESSAGE_SIZE];
    if (open_list("cuda", device) == TN_OK)
        return TN_OK;
    tn_log_message(TN_LOG_INFO, "%s", tn_last_error());
    tn_status status = open_list("cpu", device);
    if (status == TN_OK || status == TN_ERROR_MEMORY) /* a shortage passes, and the choice stays */
        return status;
    snprintf(reason, sizeof reason, "%s", tn_last_error());
    if (open_list("ref", device))
        return tn_fail(TN_ERROR_DEVICE, "no backend is usable: %s", reason);
    tn_log_message(TN_LOG_WARN, "running on ref, which is slow, since cpu is not available: %s",
                   reason);
    return TN_OK;
}

/* "name" or "name:index". */
static tn_status open_one(const char *text, size_t length, tn_device **device)
{
    char name[80], number[24] = "0", *end;
    const char *colon = memchr(text, ':', length);
    normalise(text, colon ? (size_t)(colon - text) : length, name, sizeof name);
    if (colon)
        normalise(colon + 1, length - (size_t)(colon + 1 - text), number, sizeof number);
    else if (strcmp(name, "auto") == 0)
        return open_best(device);

    int count;
    tn_status status = tn_backend_probe(name, &count);
    if (status)
        return status;
    long index = strtol(number, &end, 10);
    if (end == number || *end || index < 0 || index >= count)
        return tn_fail(TN_ERROR_DEVICE, "there is no device \"%s:%s\": %s has %d, numbered from 0",
                       name, number, name, count);
    return tn_device_open(tn_backend_named(name), (int)index, device);
}

static tn_status open_list(const char *list, tn_device **device)
{
    char reasons[TN_MESSAGE_SIZE] = "";
    tn_status status = tn_plugins_discover();
    if (status)
        return status;
    while (*list) {
        size_t length = strcspn(list, ","), filled = length, used = strlen(reasons);
        const char *item = tn_trim(list, &filled);
        if (filled && (status = open_one(item, filled, device)) == TN_OK) {
            if (used)
                tn_log_message(TN_LOG_INFO, "%s", reasons);
            return TN_OK;
        }
        if (filled)
            snprintf(reasons + used, sizeof reasons - used, "%s%s", used ? "; " : "",
                     tn_last_error());
        list += length + (list[length] == ',');
    }
    if (!reasons[0])
        return open_best(device);
    return tn_fail(status == TN_ERROR_MEMORY ? status : TN_ERROR_DEVICE, "%s", reasons);
}

static void note_if_named(tn_device *device, const char *choice)
{
    atomic_store(&device->named,
                 choice && !strchr(choice, ',') && strcasestr(choice, device->backend->name));
}

bool tn_has_selected_device(void)
{
    return atomic_load(&selected) != NULL;
}

static tn_status find_selected(tn_device **device)
{
    *device = atomic_load(&selected);
    if (*device)
        return TN_OK;
    const char *choice = tn_setting("TENON_BACKEND");
    tn_status status = open_list(choice ? choice : "", device);
    if (status)
        return choice ? tn_fail_in(status, "TENON_BACKEND") : status;
    note_if_named(*device, choice);
    tn_device *earlier = NULL;
    if (!atomic_compare_exchange_strong(&selected, &earlier, *device))
        *device = earlier;
    return TN_OK;
}

tn_status tn_device_find(const char *choice, tn_device **device)
{
    if (!device)
        return tn_fail(TN_ERROR_ARGUMENT, "device_find: device is NULL");
    *device = NULL;
    return choice ? open_list(choice, device) : find_selected(device);
}

tn_status tn_select_backend(const char *choice)
{
    tn_device *device = NULL;
    tn_status status = open_list(choice ? choice : "", &device);
    if (status)
        return status;
    note_if_named(device, choice);
    atomic_store(&selected, device);
    return TN_OK;
}
