/* The hooks that -fsanitize=thread calls before each access. They stand in for libtsan's. */
#include "access.h"

#include "coalescing.h"
#include "fibre.h"
#include "shared.h"

#include "runtime/memory.h"
#include "runtime/runtime.h"

#include <string.h>

const char *const access_names[ACCESS_KINDS] = {"read", "write", "atomic"};

/* An instruction nearly always touches the range that it touched last, so that is kept for it. */
enum { SITE_SLOTS = 512 };
static byte_range allowed_at_site[SITE_SLOTS];

static const grid_launch *launch;
static bool checks, coalescing;

void access_prepare(const grid_launch *prepared)
{
    launch = prepared;
    checks = emulator_read_settings()->checks;
    coalescing = emulator_read_settings()->coalescing;
    memset(allowed_at_site, 0, sizeof allowed_at_site);
    if (!checks)
        memory_open_device(launch->device);
}

void access_fault(const char *action, const void *address, size_t size)
{
    memory_fault fault = memory_explain(address, size, launch->device);
    grid_fault(cudaErrorIllegalAddress, fault.kind, "%s of %s", action, fault.detail);
}

static byte_range *slot_of(const void *site)
{
    return &allowed_at_site[(uintptr_t)site / 8 % SITE_SLOTS];
}

static void check_afresh(const void *address, size_t size, access_kind kind, const void *site)
{
    uintptr_t number = (uintptr_t)address;
    if (shared_check(address, size, kind))
        return;
    if (range_has(fibre_stacks(), number, size)) {
        *slot_of(site) = fibre_stacks();
        return;
    }
    if (range_has(launch->module->statics, number, size)) {
        *slot_of(site) = launch->module->statics;
        return;
    }
    allocation *found = memory_find(address);
    if (!memory_allows(found, address, size, launch->device)) {
        if (!found)
            shared_check_near_miss(address, size, kind);
        access_fault(access_names[kind], address, size);
    }
    memory_open(found);
    if (coalescing)
        coalescing_record(address, size, kind, site);
    else
        *slot_of(site) = (byte_range){(uintptr_t)found->start, found->size};
}

static inline void check(const void *address, size_t size, access_kind kind, const void *site)
{
    if (!range_has(*slot_of(site), (uintptr_t)address, size))
        check_afresh(address, size, kind, site);
}

#define CALL_SITE __builtin_return_address(0)

#define HOOK(name, size, kind, ...) \
    void name(__VA_ARGS__); \
    void name(__VA_ARGS__) \
    { \
        check(address, size, kind, CALL_SITE); \
    }
#define HOOKS(suffix, size, ...) \
    HOOK(emulator_read##suffix, size, ACCESS_READ, __VA_ARGS__) \
    HOOK(emulator_write##suffix, size, ACCESS_WRITE, __VA_ARGS__)

HOOKS(1, 1, const void *address)
HOOKS(2, 2, const void *address)
HOOKS(4, 4, const void *address)
HOOKS(8, 8, const void *address)
HOOKS(16, 16, const void *address)
HOOKS(_range, size, const void *address, size_t size)

void emulator_module_loaded(void);
void *emulator_copy_bytes(void *to, const void *from, size_t size);
void *emulator_set_bytes(void *to, int value, size_t size);

/* Instrumented code calls this from a constructor, and there is nothing to set up. */
void emulator_module_loaded(void)
{
}

void *emulator_copy_bytes(void *to, const void *from, size_t size)
{
    if (size) {
        check(from, size, ACCESS_READ, CALL_SITE);
        check(to, size, ACCESS_WRITE, CALL_SITE);
    }
    return memmove(to, from, size);
}

void *emulator_set_bytes(void *to, int value, size_t size)
{
    if (size)
        check(to, size, ACCESS_WRITE, CALL_SITE);
    return memset(to, value, size);
}

unsigned long long emulator_atomic_load(const void *address, unsigned size)
{
    if ((uintptr_t)address % size)
        grid_fault(cudaErrorMisalignedAddress, "misaligned access",
                   "atomic of %u bytes at address %p", size, address);
    if (checks)
        check(address, size, ACCESS_ATOMIC, CALL_SITE);
    unsigned long long value = 0;
    memcpy(&value, address, size);
    return value;
}

void emulator_atomic_store(void *address, unsigned size, unsigned long long value)
{
    memcpy(address, &value, size);
}
