/* Choosing and inspecting devices, and loading plugins. */
#ifndef TENON_DEVICE_H
#define TENON_DEVICE_H

#include <tenon/status.h>

TN_BEGIN_DECLS

/* A device lives as long as the process. Where a call takes one, NULL means the selected one. */
typedef struct tn_device tn_device;

/* Opens the device that `choice` names, in any form of TENON_BACKEND: "cpu", "cuda:1", a list
 * such as "cuda,cpu" (the first that is usable), or "auto" (cuda, else cpu, else ref). Letter case
 * and blanks do not matter, and "" is "auto". NULL gives the selected device. */
TN_API tn_status tn_device_find(const char *choice, tn_device **device);

/* Selects where new tensors go, for all threads, in place of TENON_BACKEND. */
TN_API tn_status tn_select_backend(const char *choice);

/* These three give "" or false if `device` is NULL and none can be selected. */
TN_API const char *tn_device_name(tn_device *device);        /* "cpu:0" */
TN_API const char *tn_device_description(tn_device *device); /* says so if it is emulated */
TN_API bool tn_device_is_emulated(tn_device *device);

/* Waits for the device's work. Reports a failure that the work met, such as a bad index. */
TN_API tn_status tn_device_sync(tn_device *device);

/* Gives the pool's unused buffers back to the backend. */
TN_API tn_status tn_device_trim(tn_device *device);

/* A device's memory, and what it has had to leave to the host. */
typedef struct tn_device_stats {
    int64_t allocations;    /* buffers ever asked of the backend */
    int64_t bytes_in_use;   /* by tensors */
    int64_t bytes_pooled;   /* held for reuse */
    int64_t host_fallbacks; /* ops that ran on the host for want of a kernel */
    int64_t peak_bytes_in_use;
    int64_t reserved[7];
} tn_device_stats;

/* The figures of this moment. */
TN_API tn_status tn_device_get_stats(tn_device *device, tn_device_stats *stats);

/* Frees every kernel and pooled buffer and closes every device, for the sake of leak checkers: a
 * program need not call it. No other thread may be in the library. Fails if a tensor is alive.
 * Devices open again when they are next used. */
TN_API tn_status tn_shutdown(void);

/* Loads one plugin file, whole or not at all. Loading it again does nothing. */
TN_API tn_status tn_plugin_load(const char *path);

/* The plugin files met so far, by position; false past the last. `refusal` is NULL for one that
 * was loaded. The texts live as long as the process. */
TN_API bool tn_plugin_at(int position, const char **path, const char **refusal);

/* The name of a backend, by position; NULL past the last. */
TN_API const char *tn_backend_at(int position);

/* Counts a backend's devices, or fails with the reason why it has none. */
TN_API tn_status tn_backend_probe(const char *name, int *count);

TN_END_DECLS

#endif
