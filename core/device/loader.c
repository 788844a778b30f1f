/* Opens and validates plugins, and keeps their backends and the reason for each refusal. */
#include "device/loader.h"

#include "base/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BACKENDS = 32 };
#define NO_MEMORY "out of host memory"

typedef struct plugin_file {
    struct plugin_file *next;
    char *refusal;               /* NULL if it was loaded */
    const tn_plugin *registered; /* the descriptor, if it came from the program and not a file */
    char path[];
} plugin_file;

static struct {
    tn_backend table;
    const char *path;
} backends[MAX_BACKENDS];
static atomic_int backend_count;
static plugin_file *files;
static tn_status (*register_ops)(const tn_plugin *, const char *);

/* It nests, since a plugin's entry point may call the library. A recursive mutex would too, but a
 * child of fork could not give that back. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int lock_depth;

static void take_lock(void)
{
    if (lock_depth++ == 0)
        pthread_mutex_lock(&lock);
}

static void give_lock_back(void)
{
    if (--lock_depth == 0)
        pthread_mutex_unlock(&lock);
}

void tn_loader_set_op_registrar(tn_status (*registrar)(const tn_plugin *, const char *))
{
    register_ops = registrar;
}

const void *tn_runtime_identity(void)
{
    return &files;
}

void tn_table_entry(void *entry, size_t size, const void *table, size_t table_entry_size, int index)
{
    memset(entry, 0, size);
    memcpy(entry, (const char *)table + (size_t)index * table_entry_size,
           size < table_entry_size ? size : table_entry_size);
}

bool tn_is_plain_name(const char *name, const char *others)
{
    size_t length = name ? strlen(name) : 0;
    for (size_t i = 0; i < length; i++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789_", name[i]) && !strchr(others, name[i]))
            return false;
    return length >= 1 && length <= 63;
}

static const char *missing_slot(const tn_backend *table)
{
    const struct {
        const char *name;
        bool present;
    } slots[] = {
#define SLOT(name) {#name, table->name != NULL}
        SLOT(probe), SLOT(open),    SLOT(close),  SLOT(alloc),   SLOT(free),
        SLOT(copy),  SLOT(prepare), SLOT(launch), SLOT(release), SLOT(sync),
#undef SLOT
    };
    for (int i = 0; i < TN_COUNT(slots); i++)
        if (!slots[i].present)
            return slots[i].name;
    return NULL;
}

/* Writes the plugin's backends after the known ones, where nobody sees them yet. */
static tn_status stage_backends(const tn_plugin *plugin, const char *path)
{
    for (int i = 0; i < plugin->backend_count; i++) {
        int position = backend_count + i;
        if (position == MAX_BACKENDS)
            return tn_fail(TN_ERROR_PLUGIN, "there are more than %d backends", MAX_BACKENDS);
        tn_backend *table = &backends[position].table;
        tn_table_entry(table, sizeof *table, plugin->backends, plugin->backends->size, i);
        backends[position].path = path;
        if (!tn_is_plain_name(table->name, "") || strcmp(table->name, "auto") == 0)
            return tn_fail(TN_ERROR_PLUGIN,
                           "backend %d needs its size, and a name of lower-case letters, digits "
                           "and underscores that is not \"auto\"",
                           i);
        if (missing_slot(table))
            return tn_fail(TN_ERROR_PLUGIN, "backend %s has no `%s`", table->name,
                           missing_slot(table));
        for (int other = 0; other < position; other++)
            if (strcmp(backends[other].table.name, table->name) == 0)
                return tn_fail(TN_ERROR_PLUGIN, "backend %s already comes from %s", table->name,
                               backends[other].path);
    }
    return TN_OK;
}

static bool is_table(const void *entries, int count)
{
    return count == 0 || (count > 0 && entries);
}

static tn_status accept(const tn_plugin *theirs, const char *path)
{
    if (theirs->abi_version > TN_ABI_VERSION)
        return tn_fail(TN_ERROR_PLUGIN,
                       "it needs plugin ABI %u, which is newer than this library's %d: upgrade "
                       "Tenon, or rebuild the plugin",
                       theirs->abi_version, TN_ABI_VERSION);
    tn_plugin plugin;
    tn_table_entry(&plugin, sizeof plugin, theirs, theirs->size, 0);
    if (plugin.abi_version == 0 || !plugin.runtime_identity)
        return tn_fail(TN_ERROR_PLUGIN, "its descriptor does not start with TN_PLUGIN_HEADER");
    if (plugin.runtime_identity() != tn_runtime_identity())
        return tn_fail(TN_ERROR_PLUGIN, "it is bound to a second copy of libtenon");
    if (!is_table(plugin.backends, plugin.backend_count) ||
        !is_table(plugin.ops, plugin.op_count) || !is_table(plugin.kernels, plugin.kernel_count))
        return tn_fail(TN_ERROR_PLUGIN, "its descriptor has a count with no table");
    tn_status status = stage_backends(&plugin, path);
    if (!status)
        status = register_ops(&plugin, path);
    if (!status)
        backend_count += plugin.backend_count;
    return status;
}

static tn_status open_plugin(const char *path)
{
    if (tn_check_library_file(path))
        return TN_ERROR_PLUGIN;
    errno = 0;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        tn_status status = errno == ENOMEM ? TN_ERROR_MEMORY : TN_ERROR_PLUGIN;
        return tn_fail(status, "%s", dlerror());
    }
    const tn_plugin *(*entry)(void) = (const tn_plugin *(*)(void))dlsym(library, "tn_plugin_entry");
    dlclose(library);
    if (!entry)
        return tn_fail(TN_ERROR_PLUGIN, "it is not a Tenon plugin: it exports no tn_plugin_entry");
    tn_fail(TN_OK, "it gave no reason");
    const tn_plugin *plugin = entry();
    return plugin ? accept(plugin, path) : tn_fail_in(TN_ERROR_PLUGIN, "its entry point failed");
}

static plugin_file *new_record(const char *path)
{
    size_t size = strlen(path) + 1;
    plugin_file *file = malloc(sizeof *file + size);
    if (file) {
        *file = (plugin_file){.refusal = "it is being loaded"};
        memcpy(file->path, path, size);
    }
    return file;
}

static plugin_file *record_for(const char *path)
{
    plugin_file **link = &files;
    while (*link && ((*link)->registered || strcmp((*link)->path, path) != 0))
        link = &(*link)->next;
    if (!*link)
        *link = new_record(path);
    return *link;
}

/* A refused file is tried again: it may have been mended. Earlier reasons are kept in one list,
 * since callers hold them. */
static char *keep_reason(const char *earlier)
{
    static plugin_file *reasons;
    if (strcmp(earlier, tn_last_error()) == 0)
        return (char *)earlier;
    size_t size = strlen(tn_last_error()) + 1;
    plugin_file *reason = malloc(sizeof *reason + size);
    if (!reason)
        return NO_MEMORY;
    reason->next = reasons;
    reasons = reason;
    return memcpy(reason->path, tn_last_error(), size);
}

static tn_status load_locked(const char *given)
{
    char path[PATH_MAX]; /* absolute, so that dlopen searches nowhere */
    if (!realpath(given, path))
        return tn_fail(errno == ENOMEM ? TN_ERROR_MEMORY : TN_ERROR_PLUGIN,
                       "cannot load plugin %s: %m", given);
    plugin_file *file = record_for(path);
    if (!file)
        return tn_fail_host_memory(sizeof *file);
    if (!file->refusal)
        return TN_OK;
    tn_status status = open_plugin(file->path);
    file->refusal = status == TN_ERROR_MEMORY ? NO_MEMORY
                    : status                  ? keep_reason(file->refusal)
                                              : NULL;
    if (status)
        return tn_fail(status, "cannot load plugin %s: %s", path, file->refusal);
    tn_log_message(TN_LOG_INFO, "loaded plugin %s", path);
    return TN_OK;
}

tn_status tn_plugins_discover(void)
{
    static bool started;
    static atomic_bool finished;
    tn_status status = TN_OK;
    if (atomic_load(&finished))
        return status;
    take_lock();
    if (!started) {
        started = true;
        status = tn_load_search_path(load_locked);
        started = !status;
        atomic_store(&finished, started);
    }
    give_lock_back();
    return status;
}

void tn_loader_watch_for_fork(void)
{
    pthread_atfork(take_lock, give_lock_back, give_lock_back);
}

tn_status tn_plugin_load(const char *path)
{
    if (!path)
        return tn_fail(TN_ERROR_ARGUMENT, "plugin_load: the path is NULL");
    if (tn_plugins_discover())
        return TN_ERROR_MEMORY;
    take_lock();
    tn_status status = load_locked(path);
    give_lock_back();
    return status;
}

static tn_status register_locked(const tn_plugin *plugin, const char *label)
{
    plugin_file **link = &files;
    for (; *link; link = &(*link)->next)
        if ((*link)->registered == plugin)
            return TN_OK;
    plugin_file *file = new_record(label);
    if (!file)
        return tn_fail_host_memory(sizeof *file);
    file->refusal = NULL;
    file->registered = plugin;
    tn_status status = accept(plugin, file->path);
    if (status)
        free(file);
    else
        *link = file;
    return status;
}

tn_status tn_plugin_register(const tn_plugin *plugin, const char *label)
{
    if (!plugin || !label)
        return tn_fail(TN_ERROR_ARGUMENT, "plugin_register: the descriptor or its label is NULL");
    if (tn_plugins_discover())
        return TN_ERROR_MEMORY;
    take_lock();
    tn_status status = register_locked(plugin, label);
    give_lock_back();
    return status ? tn_fail(status, "cannot register %s: %s", label, tn_last_error()) : TN_OK;
}

const char *tn_backend_origin(const tn_backend *backend)
{
    for (int i = 0; i < backend_count; i++)
        if (backend == &backends[i].table)
            return backends[i].path;
    return NULL;
}

bool tn_plugin_at(int position, const char **path, const char **refusal)
{
    tn_plugins_discover();
    take_lock();
    plugin_file *file = position < 0 ? NULL : files;
    for (; file && position > 0; position--)
        file = file->next;
    if (file && path)
        *path = file->path;
    if (file && refusal)
        *refusal = file->refusal;
    give_lock_back();
    return file != NULL;
}

void tn_error_append_refusals(void)
{
    const char *path, *refusal;
    for (int i = 0; tn_plugin_at(i, &path, &refusal); i++)
        if (refusal)
            tn_error_append("; plugin %s was refused: %s", path, refusal);
}

const char *tn_backend_at(int position)
{
    tn_plugins_discover();
    return position >= 0 && position < backend_count ? backends[position].table.name : NULL;
}

const tn_backend *tn_backend_named(const char *name)
{
    for (int i = 0; tn_backend_at(i); i++)
        if (strcmp(backends[i].table.name, name) == 0)
            return &backends[i].table;
    return NULL;
}
