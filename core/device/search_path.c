/* Where plugins are looked for: TENON_PLUGIN_PATH, and the folder beside the library. */
#include "base/error.h"
#include "device/loader.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_library_name(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name);
    return length > 3 && strcmp(entry->d_name + length - 3, ".so") == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* Fails only for want of memory. */
static tn_status load_folder(const char *folder, int length, const char *inner,
                             tn_status (*load)(const char *path))
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", length, folder, inner);
    struct dirent **entries;
    int count = scandir(path, &entries, is_library_name, by_name);
    if (count < 0 && errno == ENOMEM)
        return tn_fail_memory_for("the list of plugins");
    if (count < 0) {
        tn_log_message(TN_LOG_WARN, "cannot read the plugin folder %s: %s", path, strerror(errno));
        return TN_OK;
    }
    tn_status status = TN_OK;
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%.*s%s/%s", length, folder, inner, entries[i]->d_name);
        if (status != TN_ERROR_MEMORY && (status = load(path)))
            tn_log_message(TN_LOG_INFO, "%s", tn_last_error());
        free(entries[i]);
    }
    free(entries);
    return status == TN_ERROR_MEMORY ? status : TN_OK;
}

/* The library's own path may be relative, so it is resolved before the host changes directory. */
static char own_path[PATH_MAX];

__attribute__((constructor)) static void find_own_path(void)
{
    Dl_info info;
    if (!dladdr(own_path, &info) || !realpath(info.dli_fname, own_path))
        own_path[0] = '\0';
}

tn_status tn_load_search_path(tn_status (*load)(const char *path))
{
    tn_status status = TN_OK;
    for (const char *list = tn_setting("TENON_PLUGIN_PATH"); !status && list && *list;) {
        size_t length = strcspn(list, ":");
        if (length) /* an empty entry is not the working directory */
            status = load_folder(list, (int)length, "", load);
        list += length + (list[length] == ':');
    }
    if (!status && own_path[0])
        status = load_folder(own_path, (int)(strrchr(own_path, '/') - own_path), "/tenon", load);
    return status;
}

tn_status tn_plugin_load_optional(const char *name)
{
    if (!own_path[0])
        return tn_fail(TN_ERROR_PLUGIN, "cannot find plugin %s: the library's folder is unknown",
                       name);
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s/tenon/optional/%s.so",
             (int)(strrchr(own_path, '/') - own_path), own_path, name);
    return tn_plugin_load(path);
}

bool tn_is_bundled(const char *path)
{
    const char *end = strrchr(own_path, '/');
    size_t length = end ? (size_t)(end - own_path) : 0;
    return end && strncmp(path, own_path, length) == 0 && strrchr(path, '/') == path + length + 6 &&
           strncmp(path + length, "/tenon", 6) == 0;
}
