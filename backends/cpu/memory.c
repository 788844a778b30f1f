/* Buffers for tensors, and working memory for kernels. */
#include "memory.h"

#include <tenon/kernel.h>

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ALIGNMENT 64
#define HUGE_PAGE ((size_t)2 << 20)

static void *allocate(size_t bytes, size_t alignment)
{
    void *memory = NULL;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

tn_status cpu_alloc(void *device, size_t bytes, tn_memory_kind kind, void **buffer, void **host)
{
    (void)device, (void)kind;
    const bool large = bytes >= HUGE_PAGE && !CPU_SANITIZED;
    *buffer = allocate(bytes, large ? HUGE_PAGE : ALIGNMENT);
    if (!*buffer)
        return tn_fail(TN_ERROR_MEMORY, "cpu: out of memory for %zu bytes", bytes);
    if (large)
        madvise(*buffer, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE); /* advice, free to fail */
    if (host)
        *host = *buffer;
    return TN_OK;
}

void cpu_free(void *device, void *buffer, size_t bytes, tn_memory_kind kind)
{
    (void)device, (void)bytes, (void)kind;
    free(buffer);
}

static char *address_of(tn_place place)
{
    return place.buffer ? (char *)place.buffer + place.offset : place.host;
}

static void copy_part(void *context, int64_t begin, int64_t end)
{
    char *const *ends = context;
    memcpy(ends[0] + begin, ends[1] + begin, (size_t)(end - begin));
}

tn_status cpu_copy(void *device, tn_place to, tn_place from, size_t bytes)
{
    enum { PART_BYTES = 1 << 17 };
    (void)device;
    char *ends[] = {address_of(to), address_of(from)};
    const uintptr_t gap = (uintptr_t)ends[0] - (uintptr_t)ends[1];
    if (bytes >= (size_t)2 * PART_BYTES && gap >= bytes && -gap >= bytes)
        tn_parallel_runs((int64_t)bytes, PART_BYTES, copy_part, ends);
    else if (bytes > 0)
        memmove(ends[0], ends[1], bytes);
    return TN_OK;
}

/* Threads that share a place only cost each other an allocation. */
static _Atomic(void *) *place_of_thread(cpu_device *device)
{
    static atomic_uint threads_seen;
    /* With any other model its first use allocates, and aborts if that fails. */
    static _Thread_local unsigned ticket __attribute__((tls_model("initial-exec")));
    if (ticket == 0)
        ticket = atomic_fetch_add(&threads_seen, 1) + 1;
    return &device->scratch[ticket % TN_MAX_THREADS];
}

void *cpu_scratch_take(cpu_device *device)
{
    void *scratch = atomic_exchange(place_of_thread(device), NULL);
    return scratch ? scratch : allocate(CPU_SCRATCH_BYTES, ALIGNMENT);
}

void cpu_scratch_return(cpu_device *device, void *scratch)
{
    free(atomic_exchange(place_of_thread(device), scratch));
}

void cpu_scratch_free_all(cpu_device *device)
{
    for (int i = 0; i < TN_MAX_THREADS; i++)
        free(atomic_exchange(&device->scratch[i], NULL));
}
