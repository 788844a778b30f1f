/* The buffer pool. A device runs its work in order, so a buffer can be handed out again while
 * work that uses it is still pending. */
#include "base/error.h"
#include "device/device.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SMALLEST_BITS = 9,
    STEP_BITS = 3, /* eight sizes between powers of two: at most an eighth is wasted */
    SLACK_BYTES = 256 << 20,
};

static int size_class_of(size_t bytes, size_t *capacity)
{
    if (bytes <= 1U << SMALLEST_BITS) {
        *capacity = 1U << SMALLEST_BITS;
        return 0;
    }
    int top = 63 - __builtin_clzll(bytes - 1), shift = top - STEP_BITS;
    size_t steps = ((bytes - 1) >> shift) + 1;
    *capacity = steps << shift;
    return ((top - SMALLEST_BITS) << STEP_BITS) + (int)steps - (1 << STEP_BITS);
}

static void destroy(tn_storage *storage)
{
    tn_device *device = storage->device;
    device->backend->free(device->state, storage->buffer, storage->capacity, storage->kind);
    free(storage);
}

bool tn_pool_empty(tn_device *device)
{
    tn_pool *pool = &device->pool;
    tn_storage *all = NULL;
    pthread_mutex_lock(&pool->lock);
    for (int kind = 0; kind < TN_COUNT(pool->unused); kind++) {
        for (int size_class = 0; size_class < TN_SIZE_CLASSES; size_class++) {
            for (tn_storage **list = &pool->unused[kind][size_class]; *list;) {
                tn_storage *storage = *list;
                *list = storage->next;
                storage->next = all;
                all = storage;
            }
        }
    }
    bool found = all != NULL;
    pool->bytes_pooled = 0;
    pthread_mutex_unlock(&pool->lock);
    for (tn_storage *storage = all, *next; storage; storage = next) {
        next = storage->next;
        destroy(storage);
    }
    return found;
}

static void count_in_use(tn_pool *pool, size_t bytes)
{
    pool->bytes_in_use += (int64_t)bytes;
    if (pool->bytes_in_use > pool->peak_in_use)
        pool->peak_in_use = pool->bytes_in_use;
}

static tn_status ask_backend(tn_storage *storage)
{
    tn_device *device = storage->device;
    const tn_backend *backend = device->backend;
    tn_status status = TN_ERROR_MEMORY;
    for (int attempt = 0; attempt < 2 && status == TN_ERROR_MEMORY; attempt++) {
        if (attempt)
            tn_pool_empty(device);
        status = backend->alloc(device->state, storage->capacity, storage->kind, &storage->buffer,
                                &storage->host);
    }
    tn_device_stats stats;
    if (status == TN_ERROR_MEMORY && tn_device_get_stats(device, &stats) == TN_OK)
        return tn_fail(status,
                       "out of memory on %s: %zu bytes asked for, with %" PRId64
                       " in use and the pool emptied (%s)",
                       device->name, storage->capacity, stats.bytes_in_use, tn_last_error());
    if (!status && device->info.host_memory)
        storage->host = storage->buffer;
    else if (storage->kind != TN_MEMORY_MAPPED)
        storage->host = NULL;
    return status ? tn_fail_in(status, device->name) : TN_OK;
}

static tn_status allocate(const tn_storage *wanted, tn_storage **result)
{
    tn_storage *storage = calloc(1, sizeof *storage);
    if (!storage)
        return tn_fail_host_memory(sizeof *storage);
    *storage = *wanted;
    tn_status status = ask_backend(storage);
    if (status) {
        free(storage);
        return status;
    }
    tn_pool *pool = &wanted->device->pool;
    pthread_mutex_lock(&pool->lock);
    pool->allocations++;
    count_in_use(pool, storage->capacity);
    /* Shapes that keep changing leave sizes behind that nobody asks for again. */
    bool hoarding = pool->bytes_pooled > 2 * pool->peak_in_use + SLACK_BYTES;
    pthread_mutex_unlock(&pool->lock);
    if (hoarding)
        tn_pool_empty(wanted->device);
    *result = storage;
    return TN_OK;
}

tn_status tn_storage_take(tn_device *device, size_t bytes, tn_memory_kind kind, tn_storage **result)
{
    size_t capacity;
    int size_class = size_class_of(bytes, &capacity);
    tn_pool *pool = &device->pool;
    pthread_mutex_lock(&pool->lock);
    tn_storage *storage = pool->unused[kind][size_class];
    if (storage) {
        pool->unused[kind][size_class] = storage->next;
        pool->bytes_pooled -= (int64_t)capacity;
        count_in_use(pool, capacity);
    }
    pthread_mutex_unlock(&pool->lock);
    if (storage) {
        atomic_store_explicit(&storage->references, 1, memory_order_relaxed);
        *result = storage;
        return TN_OK;
    }
    tn_status status = tn_device_resolve(&device);
    if (status)
        return status;
    return allocate(&(tn_storage){.references = 1,
                                  .device = device,
                                  .capacity = device->info.unpooled ? bytes : capacity,
                                  .kind = kind,
                                  .size_class = size_class},
                    result);
}

tn_status tn_storage_new(tn_device *device, size_t bytes, tn_memory_kind kind, tn_storage **result)
{
    tn_allocator allocator = atomic_load_explicit(&device->pool.allocator, memory_order_relaxed);
    return allocator ? allocator(device, bytes, kind, result)
                     : tn_storage_take(device, bytes, kind, result);
}

tn_status tn_storage_borrow(tn_device *device, void *address, size_t bytes, tn_lender lender,
                            tn_storage **result)
{
    tn_storage *storage = *result = malloc(sizeof *storage);
    if (!storage)
        return tn_fail_host_memory(sizeof *storage);
    *storage = (tn_storage){.references = 1,
                            .device = device,
                            .buffer = address,
                            .host = device->info.host_memory ? address : NULL,
                            .capacity = bytes,
                            .borrowed = true,
                            .lender = lender};
    pthread_mutex_lock(&device->pool.lock);
    device->pool.bytes_in_use += (int64_t)bytes;
    pthread_mutex_unlock(&device->pool.lock);
    return TN_OK;
}

static void give_back(tn_storage *storage)
{
    tn_device *device = storage->device;
    const tn_backend *backend = device->backend;
    if (backend->order ? backend->order(device->state, TN_ORDER_BEFORE_HOST, NULL)
                       : backend->sync(device->state))
        tn_log_message(TN_LOG_WARN, "%s: %s", device->name, tn_last_error());
    tn_give_back(storage->lender);
    free(storage);
}

void tn_storage_release(tn_storage *storage)
{
    /* The only holder need not pay for an atomic decrement. */
    if (!storage || (atomic_load_explicit(&storage->references, memory_order_acquire) != 1 &&
                     atomic_fetch_sub(&storage->references, 1) != 1))
        return;
    tn_pool *pool = &storage->device->pool;
    bool kept = !storage->device->info.unpooled && !storage->borrowed;
    pthread_mutex_lock(&pool->lock);
    pool->bytes_in_use -= (int64_t)storage->capacity;
    if (kept) {
        storage->next = pool->unused[storage->kind][storage->size_class];
        pool->unused[storage->kind][storage->size_class] = storage;
        pool->bytes_pooled += (int64_t)storage->capacity;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!kept)
        (storage->borrowed ? give_back : destroy)(storage);
}
