/* The plugin loader. */
#ifndef TENON_DEVICE_LOADER_H
#define TENON_DEVICE_LOADER_H

#include <tenon/plugin.h>

/* Ops live on a higher floor, which gives the loader this to take a plugin's ops and named
 * kernels: all of them, or none. */
void tn_loader_set_op_registrar(tn_status (*registrar)(const tn_plugin *plugin, const char *path));

/* Loads the plugins on the search path, the first time that it is called. It fails only for want of
 * memory, and the next call then goes on. */
tn_status tn_plugins_discover(void);

/* Makes fork wait for a plugin that is being loaded. A plugin's entry point may take any other
 * lock, so this comes after every other pthread_atfork. */
void tn_loader_watch_for_fork(void);

/* Calls `load` on each library of the search path, in order. Fails only for want of memory. */
tn_status tn_load_search_path(tn_status (*load)(const char *path));

/* Loads NAME.so from the folder tenon/optional beside the library. */
tn_status tn_plugin_load_optional(const char *name);

/* NULL if no plugin has it. */
const tn_backend *tn_backend_named(const char *name);

/* The file that a backend came from; NULL for one that came from no plugin. */
const char *tn_backend_origin(const tn_backend *backend);

/* Whether a plugin's file is in the folder beside the library. */
bool tn_is_bundled(const char *path);

/* Whether a device has been selected yet, by a call or by the first use of one. */
bool tn_has_selected_device(void);

/* Adds to the thread's message why each refused plugin was refused. */
void tn_error_append_refusals(void);

/* Copies entry `index` of a plugin's table, whose entries may be shorter or longer than ours. */
void tn_table_entry(void *entry, size_t size, const void *table, size_t table_entry_size,
                    int index);

/* Lower-case letters, digits, underscores and any of `others`; 1 to 63 of them. */
bool tn_is_plain_name(const char *name, const char *others);

/* Refuses a file that is no shared library or is cut off: dlopen would fault on the latter. */
tn_status tn_check_library_file(const char *path);

#endif
