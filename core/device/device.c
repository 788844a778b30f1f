/* The table of devices: opening, closing and asking about them. */
#include "device/device.h"

#include "base/error.h"
#include "base/fork.h"
#include "device/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static tn_device devices[TN_MAX_DEVICES];
static int device_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static tn_status open_locked(tn_device *device)
{
    if (atomic_load(&device->open))
        return TN_OK;
    memset(&device->info, 0, sizeof device->info);
    tn_status status = device->backend->open(device->index, &device->state, &device->info);
    if (status)
        return tn_fail_in(status, device->name);
    char *text = device->info.description;
    size_t room = sizeof device->info.description;
    text[room - 1] = '\0';
    if (device->info.emulated && !strcasestr(text, "emulated"))
        snprintf(text + strnlen(text, room - 16), 16, " (emulated)");
    atomic_store(&device->open, true);
    return TN_OK;
}

static tn_device *entry_for(const tn_backend *backend, int index)
{
    for (int i = 0; i < device_count; i++)
        if (devices[i].backend == backend && devices[i].index == index)
            return &devices[i];
    if (device_count == TN_MAX_DEVICES)
        return NULL;
    tn_device *device = &devices[device_count];
    device->backend = backend;
    device->index = index;
    device->number = device_count++;
    snprintf(device->name, sizeof device->name, "%s:%d", backend->name, index);
    pthread_mutex_init(&device->pool.lock, NULL);
    return device;
}

tn_status tn_device_open(const tn_backend *backend, int index, tn_device **device)
{
    pthread_mutex_lock(&lock);
    tn_device *entry = entry_for(backend, index);
    tn_status status = entry ? open_locked(entry)
                             : tn_fail(TN_ERROR_DEVICE, "more than %d devices", TN_MAX_DEVICES);
    pthread_mutex_unlock(&lock);
    *device = status ? NULL : entry;
    return status;
}

tn_status tn_device_resolve(tn_device **device)
{
    tn_status status = *device ? TN_OK : tn_device_find(NULL, device);
    if (status || atomic_load(&(*device)->open))
        return status;
    return tn_device_open((*device)->backend, (*device)->index, device);
}

const char *tn_device_name(tn_device *device)
{
    return device || tn_device_resolve(&device) == TN_OK ? device->name : "";
}

const char *tn_device_description(tn_device *device)
{
    return tn_device_resolve(&device) ? "" : device->info.description;
}

bool tn_device_is_emulated(tn_device *device)
{
    return tn_device_resolve(&device) == TN_OK && device->info.emulated;
}

tn_status tn_device_sync(tn_device *device)
{
    tn_status status = tn_device_resolve(&device);
    if (status)
        return status;
    status = device->backend->sync(device->state);
    return status ? tn_fail_in(status, device->name) : TN_OK;
}

tn_status tn_device_trim(tn_device *device)
{
    tn_status status = tn_device_resolve(&device);
    if (!status)
        tn_pool_empty(device);
    return status;
}

tn_status tn_device_get_stats(tn_device *device, tn_device_stats *stats)
{
    if (!stats)
        return tn_fail(TN_ERROR_ARGUMENT, "device_get_stats: stats is NULL");
    tn_status status = tn_device_resolve(&device);
    if (status)
        return status;
    pthread_mutex_lock(&device->pool.lock);
    *stats = (tn_device_stats){.allocations = device->pool.allocations,
                               .bytes_in_use = device->pool.bytes_in_use,
                               .bytes_pooled = device->pool.bytes_pooled,
                               .peak_bytes_in_use = device->pool.peak_in_use,
                               .host_fallbacks = atomic_load(&device->host_fallbacks)};
    pthread_mutex_unlock(&device->pool.lock);
    return TN_OK;
}

tn_status tn_shutdown(void)
{
    for (int i = 0; i < device_count; i++)
        if (devices[i].pool.bytes_in_use)
            return tn_fail(TN_ERROR_ARGUMENT,
                           "shutdown: tensors on %s still hold %" PRId64 " bytes", devices[i].name,
                           devices[i].pool.bytes_in_use);
    for (int i = device_count - 1; i >= 0; i--) {
        tn_device *device = &devices[i];
        if (!atomic_exchange(&device->open, false))
            continue;
        tn_pool_empty(device);
        tn_kernels_release(device);
        device->backend->close(device->state);
    }
    return TN_OK;
}

tn_status tn_fail_index(int64_t index, int64_t limit)
{
    return tn_fail(TN_ERROR_INDEX, "index %" PRId64 " is out of range for an axis of size %" PRId64,
                   index, limit);
}

/* A child of fork must not find a pool locked by a thread that it does not have. */
static void lock_pools(void)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < device_count; i++)
        pthread_mutex_lock(&devices[i].pool.lock);
}

static void unlock_pools(void)
{
    for (int i = 0; i < device_count; i++)
        pthread_mutex_unlock(&devices[i].pool.lock);
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor(TN_FORK_POOLS))) static void watch_for_fork(void)
{
    pthread_atfork(lock_pools, unlock_pools, unlock_pools);
}
