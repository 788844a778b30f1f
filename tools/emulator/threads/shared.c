/* Poisons shared memory, and finds overruns and races from a history of each of its bytes. */
#include "shared.h"

#include "block.h"

#include "runtime/memory.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

enum { NOBODY = -1, NEAR_MISS_BYTES = 4096 };

/* The last access of one kind. */
typedef struct last_access {
    uint32_t time;
    int16_t thread;
    int16_t rival; /* a thread whose access was not ordered before it, of another warp if any */
} last_access;

typedef struct byte_history {
    last_access last[ACCESS_KINDS];
    uint32_t room; /* the bytes from here to the end of the variable; 0 between variables */
} byte_history;

static const kernel_module *module;
static char *memory;
static byte_range dynamic; /* the part that this launch asked for */
static byte_history *history;
static size_t history_capacity;
/* The clock ticks at each barrier and exchange. */
static uint32_t now, block_ordered_at, warp_ordered_at[MOST_THREADS / WARP_SIZE];

static void begin_history(byte_range variable)
{
    for (size_t i = 0; i < variable.size; i++)
        history[variable.start + i].room = (uint32_t)(variable.size - i);
}

bool shared_prepare(const grid_launch *launch)
{
    module = launch->module;
    memory = module_shared_memory(module);
    dynamic = module->dynamic_shared;
    if (launch->dynamic_shared < dynamic.size)
        dynamic.size = launch->dynamic_shared;
    if (!emulator_read_settings()->checks)
        return true;
    if (history_capacity < module->shared_size) {
        free(history);
        history = malloc(module->shared_size * sizeof *history);
        history_capacity = history ? module->shared_size : 0;
        if (!history)
            return false;
    }
    memset(history, 0, module->shared_size * sizeof *history);
    memset(warp_ordered_at, 0, sizeof warp_ordered_at);
    now = 0;
    for (size_t i = 0; i < module->shared_count; i++)
        begin_history(module->shared_variables[i]);
    begin_history(dynamic);
    return true;
}

void shared_begin_block(void)
{
    for (size_t i = 0; i < module->shared_count; i++)
        memset(memory + module->shared_variables[i].start, POISON,
               module->shared_variables[i].size);
    memset(memory + dynamic.start, POISON, dynamic.size);
    shared_order_block();
}

void shared_order_block(void)
{
    block_ordered_at = ++now;
}

void shared_order_warp(unsigned warp)
{
    warp_ordered_at[warp] = ++now;
}

/* Another thread whose access nothing orders before the running thread's, or NOBODY. */
static int unordered_thread(last_access last)
{
    int self = (int)running_thread, warp = self / WARP_SIZE;
    if (last.time < block_ordered_at)
        return NOBODY;
    if (last.rival / WARP_SIZE != warp)
        return last.rival;
    if (last.thread / WARP_SIZE != warp)
        return last.thread;
    if (last.time < warp_ordered_at[warp])
        return NOBODY;
    if (last.thread != self)
        return last.thread;
    return last.rival != self ? last.rival : NOBODY;
}

static void record(size_t offset, access_kind kind)
{
    last_access *last = history[offset].last;
    int rival = NOBODY;
    for (access_kind earlier = 0; earlier < ACCESS_KINDS; earlier++) {
        int other = unordered_thread(last[earlier]);
        if (other != NOBODY && (earlier != kind || kind == ACCESS_WRITE))
            grid_fault(cudaErrorLaunchFailure, "shared-memory race",
                       "%s at address %p, with no barrier since the %s by thread %d",
                       access_names[kind], (void *)(memory + offset), access_names[earlier], other);
        if (earlier == kind)
            rival = other;
    }
    int16_t self = (int16_t)running_thread;
    last[kind] = (last_access){now, self, (int16_t)(rival == NOBODY ? self : rival)};
}

static void fault_outside(const void *address, size_t size, access_kind kind)
{
    grid_fault(cudaErrorIllegalAddress, "out of bounds",
               "%s of %zu bytes at address %p, outside every shared array (%zu dynamic bytes)",
               access_names[kind], size, address, dynamic.size);
}

bool shared_check(const void *address, size_t size, access_kind kind)
{
    size_t offset = (uintptr_t)address - (uintptr_t)memory;
    if (offset >= module->shared_size)
        return false;
    if (size > history[offset].room)
        fault_outside(address, size, kind);
    for (size_t i = 0; i < size; i++)
        record(offset + i, kind);
    return true;
}

void shared_check_near_miss(const void *address, size_t size, access_kind kind)
{
    byte_range near = {(uintptr_t)memory - NEAR_MISS_BYTES,
                       module->shared_size + (size_t)2 * NEAR_MISS_BYTES};
    if ((module->shared_count || dynamic.size) && range_has(near, (uintptr_t)address, 1))
        fault_outside(address, size, kind);
}
