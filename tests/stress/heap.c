/* The process's allocator, replaced by one that counts and can be told to fail. */
#include "heap.h"

#include <tenon/status.h>

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* The sanitizers call malloc before their own memory is mapped. */
#define UNWATCHED __attribute__((no_sanitize("address", "undefined")))
#define CALLER __builtin_return_address(0)

enum { MOST_ALLOCATIONS = 1 << 15 };

static long live_blocks;
static struct {
    shortage kind;
    bool on, has_begun;
    long granted, position;
    const void *known[MOST_ALLOCATIONS]; /* who made each allocation of the run before */
    long known_count, most_live_blocks;
    bool caches_grew;
    const void *first_refused;
} run;

static struct library {
    const char *name;
    uintptr_t start, size; /* of its code */
    const void *blocks[MOST_ALLOCATIONS];
    int count;
} libraries[MAKER_OTHER] = {
    [MAKER_LOADER] = {.name = "/ld-"}, [MAKER_LIBZIP] = {.name = "/libzip."}};

static int note_code(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    struct library *library = context;
    for (int i = 0; strstr(file->dlpi_name, library->name) && i < file->dlpi_phnum; i++) {
        if (file->dlpi_phdr[i].p_flags & PF_X) {
            library->start = file->dlpi_addr + file->dlpi_phdr[i].p_vaddr;
            library->size = file->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void find_libraries(void)
{
    for (maker who = 0; who < MAKER_OTHER; who++)
        dl_iterate_phdr(note_code, &libraries[who]);
}

UNWATCHED static maker maker_at(const void *code)
{
    maker who = 0;
    while (who < MAKER_OTHER && (uintptr_t)code - libraries[who].start >= libraries[who].size)
        who++;
    return who;
}

static const emulator_supply *emulator;

UNWATCHED static bool is_watched(void)
{
    return !emulator || !emulator->is_in_call;
}

#ifdef __SANITIZE_ADDRESS__
#define NEXT(name) __interceptor_##name
#define COUNTED(change) 0 /* the hooks below also see the blocks of functions such as strdup */

int __sanitizer_install_malloc_and_free_hooks(void (*)(const void *, size_t),
                                              void (*)(const void *));

static void note_block(const void *block, size_t bytes)
{
    (void)block, (void)bytes;
    live_blocks += is_watched();
}

static void note_free(const void *block)
{
    (void)block;
    live_blocks -= is_watched();
}

__attribute__((constructor)) static void watch_blocks(void)
{
    __sanitizer_install_malloc_and_free_hooks(note_block, note_free);
}
#else
#define NEXT(name) __libc_##name
#define COUNTED(change) (is_watched() && (change))

__attribute__((constructor)) static void watch_blocks(void)
{
    mallopt(M_PERTURB, 0xa5); /* so that a use after free shows */
}
#endif

void *NEXT(malloc)(size_t bytes);
void *NEXT(calloc)(size_t count, size_t bytes);
void *NEXT(realloc)(void *block, size_t bytes);
void *NEXT(memalign)(size_t alignment, size_t bytes);
void NEXT(free)(void *block);

void heap_begin_shortage(shortage kind, long granted)
{
    run.kind = kind;
    run.granted = granted;
    run.position = 0;
    run.has_begun = false;
    run.on = true;
    run.caches_grew = live_blocks > run.most_live_blocks;
    run.most_live_blocks = run.caches_grew ? live_blocks : run.most_live_blocks;
}

bool heap_end_shortage(void)
{
    run.on = false;
    return run.has_begun;
}

void heap_forget_runs(void)
{
    run.known_count = run.most_live_blocks = 0;
}

bool heap_has_refused(maker who)
{
    return run.has_begun && maker_at(run.first_refused) == who;
}

long heap_live_blocks(maker who)
{
    if (who != MAKER_OTHER)
        return libraries[who].count;
    return live_blocks - libraries[MAKER_LOADER].count - libraries[MAKER_LIBZIP].count +
           (emulator ? emulator->things : 0);
}

/* The place for a breakpoint. */
UNWATCHED __attribute__((noinline)) static void refuse(void)
{
    errno = ENOMEM;
}

UNWATCHED static bool is_new(const void *caller)
{
    long position = run.position++;
    if (position < run.known_count && (run.known[position] == caller || !run.caches_grew))
        return false;
    if (position == MOST_ALLOCATIONS)
        abort();
    run.known[position] = caller;
    run.known_count = position + 1;
    return true;
}

UNWATCHED static bool decide(const void *caller, bool on_device)
{
    if (!run.on || (run.kind == SHORTAGE_ON_DEVICE && !on_device))
        return true;
    if (run.has_begun ? run.kind == SHORTAGE_ONCE : !is_new(caller) || run.granted-- > 0)
        return true;
    run.first_refused = run.has_begun ? run.first_refused : caller;
    run.has_begun = true;
    refuse();
    return false;
}

UNWATCHED static bool grants(const void *caller, bool aligned)
{
    return !is_watched() || decide(caller, aligned);
}

static bool grants_thing(void)
{
    return decide(emulator, true);
}

void heap_watch_emulator(emulator_supply *supply)
{
    supply->grants = grants_thing;
    emulator = supply;
}

UNWATCHED static void *counted(void *block, const void *caller)
{
    live_blocks += COUNTED(block != NULL);
    maker who = maker_at(caller);
    if (block && who != MAKER_OTHER && is_watched()) {
        if (libraries[who].count == MOST_ALLOCATIONS)
            abort();
        libraries[who].blocks[libraries[who].count++] = block;
    }
    return block;
}

UNWATCHED static void uncount(const void *block)
{
    live_blocks -= COUNTED(block != NULL);
    for (struct library *each = libraries; each < libraries + MAKER_OTHER; each++)
        for (int i = each->count - 1; i >= 0; i--)
            if (each->blocks[i] == block)
                each->blocks[i] = each->blocks[--each->count];
}

TN_API UNWATCHED void *malloc(size_t bytes)
{
    return grants(CALLER, false) ? counted(NEXT(malloc)(bytes), CALLER) : NULL;
}

TN_API UNWATCHED void *calloc(size_t count, size_t bytes)
{
    return grants(CALLER, false) ? counted(NEXT(calloc)(count, bytes), CALLER) : NULL;
}

TN_API UNWATCHED void *realloc(void *block, size_t bytes)
{
    void *moved = grants(CALLER, false) ? NEXT(realloc)(block, bytes) : NULL;
    if (moved)
        uncount(block);
    return counted(moved, CALLER);
}

TN_API UNWATCHED void *aligned_alloc(size_t alignment, size_t bytes)
{
    return grants(CALLER, true) ? counted(NEXT(memalign)(alignment, bytes), CALLER) : NULL;
}

TN_API UNWATCHED int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    *block = grants(CALLER, true) ? counted(NEXT(memalign)(alignment, bytes), CALLER) : NULL;
    return *block ? 0 : ENOMEM;
}

TN_API UNWATCHED void free(void *block)
{
    uncount(block);
    NEXT(free)(block);
}
