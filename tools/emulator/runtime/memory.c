/* Allocates device memory: each buffer is a mapping of its own, closed to the host between uses. */
#include "memory.h"

#include "runtime.h"

#include "common/report.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256, QUARANTINE_LENGTH = 1024 };
enum { MAPPING_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS };

static void *tree;
static allocation *opened;
static size_t bytes_in_use[EMULATOR_MAX_DEVICES];

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* Mappings that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const allocation *a = left, *b = right;
    uintptr_t first = (uintptr_t)a->mapping, second = (uintptr_t)b->mapping;
    if (first < second)
        return second - first >= a->mapping_size ? -1 : 0;
    return first - second >= b->mapping_size;
}

allocation *memory_find(const void *address)
{
    allocation key = {.mapping = (char *)address, .mapping_size = 1};
    allocation **node = tfind(&key, &tree, compare);
    return node ? *node : NULL;
}

static bool usable_by(const allocation *found, int device)
{
    return found->device == device || found->device == PINNED_HOST || device == ANY_DEVICE;
}

bool memory_allows(const allocation *found, const void *address, size_t size, int device)
{
    return found && !found->freed && usable_by(found, device) && size <= found->size &&
           (uintptr_t)address - (uintptr_t)found->start <= found->size - size;
}

static bool protect(const allocation *found, int protection)
{
    size_t page = (size_t)getpagesize();
    return mprotect(found->mapping + page, found->mapping_size - 2 * page, protection) == 0;
}

void memory_open(allocation *found)
{
    if (found->open || found->freed || !protect(found, PROT_READ | PROT_WRITE))
        return;
    found->open = true;
    if (found->device != PINNED_HOST) {
        found->next_open = opened;
        opened = found;
    }
}

static void open_if_on_device(const void *node, VISIT visit, void *device)
{
    allocation *found = *(allocation *const *)node;
    if ((visit == postorder || visit == leaf) && found->device == *(int *)device)
        memory_open(found);
}

void memory_open_device(int device)
{
    twalk_r(tree, open_if_on_device, &device);
}

void memory_close_all(void)
{
    for (; opened; opened = opened->next_open) {
        protect(opened, PROT_NONE);
        opened->open = false;
    }
}

memory_fault memory_explain(const void *address, size_t size, int device)
{
    const allocation *found = memory_find(address);
    memory_fault fault = {0};
    char where[128] = "in no allocation";
    if (found)
        snprintf(where, sizeof where, "at offset %td of %zu bytes %s",
                 (char *)address - found->start, found->size,
                 found->device == PINNED_HOST ? "of pinned memory" : "of device memory");
    if (!found)
        fault.kind = (uintptr_t)address < 4096 ? "null pointer" : "host or wild pointer";
    else if (found->freed)
        fault.kind = "use after free";
    else if (!usable_by(found, device))
        fault.kind = "memory of another device";
    else
        fault.kind = "out of bounds";
    snprintf(fault.detail, sizeof fault.detail, "%zu bytes at address %p, %s", size, address,
             where);
    return fault;
}

bool emulator_reach(const void *address, size_t size, int device, const char *who)
{
    allocation *found = memory_find(address);
    if (memory_allows(found, address, size, device)) {
        memory_open(found);
        return found->open || reported(false, "%s: the host cannot map more device memory", who);
    }
    memory_fault fault = memory_explain(address, size, device);
    return reported(false, "%s in %s: %s", fault.kind, who, fault.detail);
}

static void discard(allocation *found)
{
    tdelete(found, &tree, compare);
    munmap(found->mapping, found->mapping_size);
    (found->freed ? free : emulator_free_thing)(found);
}

static allocation *map(size_t size, int device)
{
    size_t page = (size_t)getpagesize(), mapping_size = round_up(size, page) + 2 * page;
    allocation *fresh = size < SIZE_MAX / 2 ? emulator_new_thing(sizeof *fresh) : NULL;
    char *mapping = fresh ? mmap(NULL, mapping_size, PROT_NONE, MAPPING_FLAGS, -1, 0) : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        emulator_free_thing(fresh);
        return NULL;
    }
    /* It ends at the guard page, as nearly as CUDA's alignment allows. */
    char *start = mapping + mapping_size - page - round_up(size, ALIGNMENT);
    *fresh = (allocation){mapping, mapping_size, start, size, .device = device};
    if (tsearch(fresh, &tree, compare))
        memory_open(fresh);
    if (!fresh->open) {
        discard(fresh);
        return NULL;
    }
    memset(mapping + page, POISON, mapping_size - 2 * page);
    return fresh;
}

static cudaError_t allocate(void **pointer, size_t size, int device)
{
    if (!pointer)
        return cudaErrorInvalidValue;
    *pointer = NULL;
    if (size == 0)
        return cudaSuccess;
    if (device != PINNED_HOST && size > emulator_read_settings()->memory - bytes_in_use[device])
        return cudaErrorMemoryAllocation;
    const allocation *fresh = map(size, device);
    if (!fresh)
        return cudaErrorMemoryAllocation;
    if (device != PINNED_HOST)
        bytes_in_use[device] += size;
    emulator_activity_so_far()->allocations++;
    *pointer = fresh->start;
    return cudaSuccess;
}

static void quarantine(allocation *found)
{
    static allocation *ring[QUARANTINE_LENGTH];
    static unsigned next;
    memory_close_all();
    found->freed = true;
    emulator_supply_now()->things--;
    (void)mmap(found->mapping, found->mapping_size, PROT_NONE, MAPPING_FLAGS | MAP_FIXED, -1, 0);
    if (ring[next])
        discard(ring[next]);
    ring[next] = found;
    next = (next + 1) % QUARANTINE_LENGTH;
}

/* Freeing waits for the device, as it does on a GPU. */
static cudaError_t release(void *pointer, bool pinned, const char *caller)
{
    if (!pointer)
        return cudaSuccess;
    allocation *found = memory_find(pointer);
    if (!found || found->start != pointer || (found->device == PINNED_HOST) != pinned)
        return reported(cudaErrorInvalidValue, "bad pointer in %s: %p does not start %s memory",
                        caller, pointer, pinned ? "pinned" : "device");
    if (found->freed)
        return reported(cudaErrorInvalidValue, "double free in %s: %p", caller, pointer);
    if (pinned) {
        all_devices_finish();
    } else {
        device_finish(found->device);
        bytes_in_use[found->device] -= found->size;
    }
    quarantine(found);
    return emulator_entry_error();
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
    return EMULATOR_CALL(allocate(pointer, size, emulator_current_device()));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
    unsigned known = cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
    return EMULATOR_CALL(flags & ~known ? cudaErrorInvalidValue
                                        : allocate(pointer, size, PINNED_HOST));
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
    return cudaHostAlloc(pointer, size, cudaHostAllocDefault);
}

cudaError_t cudaFree(void *pointer)
{
    return EMULATOR_CALL(release(pointer, false, "cudaFree"));
}

cudaError_t cudaFreeHost(void *pointer)
{
    return EMULATOR_CALL(release(pointer, true, "cudaFreeHost"));
}

static cudaError_t get_device_pointer(void **device_pointer, void *host_pointer)
{
    if (!device_pointer || !memory_allows(memory_find(host_pointer), host_pointer, 1, PINNED_HOST))
        return cudaErrorInvalidValue;
    *device_pointer = host_pointer;
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **device_pointer, void *host_pointer, unsigned flags)
{
    return EMULATOR_CALL(flags ? cudaErrorInvalidValue
                               : get_device_pointer(device_pointer, host_pointer));
}

static cudaError_t get_attributes(struct cudaPointerAttributes *attributes, void *pointer)
{
    const allocation *found = memory_find(pointer);
    *attributes = (struct cudaPointerAttributes){
        .type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId, .hostPointer = pointer};
    if (memory_allows(found, pointer, 1, ANY_DEVICE)) {
        bool pinned = found->device == PINNED_HOST;
        attributes->type = pinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
        attributes->device = pinned ? emulator_current_device() : found->device;
        attributes->devicePointer = pointer;
        attributes->hostPointer = pinned ? pointer : NULL;
    }
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    return EMULATOR_CALL(attributes ? get_attributes(attributes, (void *)pointer)
                                    : cudaErrorInvalidValue);
}

static cudaError_t get_sizes(size_t *available, size_t *total)
{
    if (total)
        *total = emulator_read_settings()->memory;
    if (available)
        *available = emulator_read_settings()->memory - bytes_in_use[emulator_current_device()];
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    return EMULATOR_CALL(get_sizes(available, total));
}
