/* Known bytes in and after each new buffer of one call, so that a result that was never written
 * shows, and so does a write past the end. */
#include "check/check.h"

#include <string.h>

enum { GUARD_BYTES = 64, GUARD_FILL = 0xa5, MOST_GUARDED = 64, CHUNK = 16384 };

typedef struct guards {
    tn_device *device;
    uint8_t fill;
    int count, overrun;
    struct {
        tn_storage *storage;
        size_t end; /* where the guard starts */
    } held[MOST_GUARDED];
} guards;

static _Thread_local guards *standing;

static tn_status fill_range(const tn_storage *storage, size_t start, size_t bytes, uint8_t fill)
{
    uint8_t chunk[CHUNK];
    const tn_device *device = storage->device;
    memset(chunk, fill, bytes < CHUNK ? bytes : CHUNK);
    tn_status status = TN_OK;
    for (size_t done = 0; !status && done < bytes; done += CHUNK)
        status = device->backend->copy(device->state, (tn_place){storage->buffer, start + done, 0},
                                       (tn_place){.host = chunk},
                                       bytes - done < CHUNK ? bytes - done : CHUNK);
    return status;
}

/* Inspects and lets go of all the buffers, or of those that nothing else holds. A device that
 * cannot copy says so again at its next sync. */
static void inspect(guards *g, bool all)
{
    int kept = 0;
    for (int i = 0; i < g->count; i++) {
        tn_storage *storage = g->held[i].storage;
        uint8_t guard[GUARD_BYTES];
        if (!all && atomic_load(&storage->references) > 1) {
            g->held[kept++] = g->held[i];
            continue;
        }
        tn_place place = {.buffer = storage->buffer, .offset = g->held[i].end};
        if (!g->device->backend->copy(g->device->state, (tn_place){.host = guard}, place,
                                      GUARD_BYTES))
            for (int k = 0; k < GUARD_BYTES; k++)
                g->overrun += guard[k] != GUARD_FILL;
        tn_storage_release(storage);
    }
    g->count = kept;
}

/* A device that is not pooled watches the exact ends of its buffers itself. */
static tn_status allocate(tn_device *device, size_t bytes, tn_memory_kind kind,
                          tn_storage **storage)
{
    guards *g = standing;
    if (!g || g->device != device)
        return tn_storage_take(device, bytes, kind, storage);
    if (g->count == MOST_GUARDED)
        inspect(g, false);
    size_t guard = device->info.unpooled || g->count == MOST_GUARDED ? 0 : GUARD_BYTES;
    tn_status status = tn_storage_take(device, bytes + guard, kind, storage);
    if (status)
        return status;
    status = fill_range(*storage, 0, bytes, g->fill);
    if (!status)
        status = fill_range(*storage, bytes, guard, GUARD_FILL);
    if (status) {
        tn_storage_release(*storage);
    } else if (guard) {
        g->held[g->count].storage = tn_storage_retain(*storage);
        g->held[g->count++].end = bytes;
    }
    return status;
}

tn_status tn_run_guarded(tn_interceptor run, tn_invocation *invocation, uint8_t fill, int *overrun)
{
    guards g = {.device = invocation->call.device, .fill = fill};
    atomic_store(&g.device->pool.allocator, allocate);
    standing = &g;
    tn_status status = run(invocation);
    standing = NULL;
    inspect(&g, true);
    *overrun = g.overrun;
    return status;
}
