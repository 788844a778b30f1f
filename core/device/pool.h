/* Storage, and the pool that keeps it for reuse. */
#ifndef TENON_DEVICE_POOL_H
#define TENON_DEVICE_POOL_H

#include <tenon/backend.h>
#include <tenon/device.h>

#include <pthread.h>
#include <stdatomic.h>

/* Who gets back a buffer that the pool did not allocate. */
typedef struct tn_lender {
    void (*release)(void *context); /* may be NULL */
    void *context;
} tn_lender;

static inline void tn_give_back(tn_lender lender)
{
    if (lender.release)
        lender.release(lender.context);
}

/* A buffer, shared by a tensor and its views. */
typedef struct tn_storage {
    _Atomic int64_t references;
    _Atomic int64_t version;      /* counts writes, so that autograd notices them */
    _Atomic int64_t grad_holders; /* tensors over it that need a gradient */
    tn_device *device;
    void *buffer;
    void *host; /* NULL if host code cannot reach it */
    size_t capacity;
    tn_memory_kind kind;
    int size_class;
    bool borrowed; /* its handle is an address, and it may overlap any other storage */
    bool read_only;
    tn_lender lender;
    struct tn_storage *next; /* in the pool */
} tn_storage;

#define TN_SIZE_CLASSES 512

typedef tn_status (*tn_allocator)(tn_device *device, size_t bytes, tn_memory_kind kind,
                                  tn_storage **storage);

typedef struct tn_pool {
    pthread_mutex_t lock;
    tn_storage *unused[2][TN_SIZE_CLASSES]; /* by memory kind */
    /* If set, it serves tn_storage_new, by way of tn_storage_take. The checker guards buffers so.
     */
    _Atomic(tn_allocator) allocator;
    int64_t allocations, bytes_in_use, bytes_pooled, peak_in_use;
} tn_pool;

/* Uninitialised, with one reference. `bytes` is not 0. */
tn_status tn_storage_new(tn_device *device, size_t bytes, tn_memory_kind kind,
                         tn_storage **storage);
tn_status tn_storage_take(tn_device *device, size_t bytes, tn_memory_kind kind,
                          tn_storage **storage);

/* Storage over `bytes` at an address on the device, with one reference. It goes back to the lender
 * once it is released and the device's work is done, but not if this call fails. */
tn_status tn_storage_borrow(tn_device *device, void *address, size_t bytes, tn_lender lender,
                            tn_storage **storage);

static inline tn_storage *tn_storage_retain(tn_storage *storage)
{
    if (storage)
        atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
    return storage;
}

void tn_storage_release(tn_storage *storage);

/* Frees the buffers that no tensor holds. False if there were none. */
bool tn_pool_empty(tn_device *device);

#endif
