/* The process's allocator, replaced by one that counts and can be told to fail. */
#include "heap.h"

#include <tenon/status.h>

#include <dlfcn.h>
#include <errno.h>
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

#ifdef __SANITIZE_ADDRESS__
#define NEXT(name) __interceptor_##name
#define COUNTED(change) 0 /* the hooks below also see the blocks of functions such as strdup */

int __sanitizer_install_malloc_and_free_hooks(void (*)(const void *, size_t),
                                              void (*)(const void *));

static void note_block(const void *block, size_t bytes)
{
    (void)block, (void)bytes;
    live_blocks++;
}

static void note_free(const void *block)
{
    (void)block;
    live_blocks--;
}

__attribute__((constructor)) static void watch_blocks(void)
{
    __sanitizer_install_malloc_and_free_hooks(note_block, note_free);
}
#else
#define NEXT(name) __libc_##name
#define COUNTED(change) (change)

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

bool heap_has_refused(const char *library)
{
    Dl_info info;
    return run.has_begun && dladdr(run.first_refused, &info) && strstr(info.dli_fname, library);
}

long heap_live_blocks(void)
{
    return live_blocks;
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

UNWATCHED static bool grants(const void *caller, bool aligned)
{
    if (!run.on || (run.kind == SHORTAGE_ON_DEVICE && !aligned))
        return true;
    if (run.has_begun ? run.kind == SHORTAGE_ONCE : !is_new(caller) || run.granted-- > 0)
        return true;
    run.first_refused = run.has_begun ? run.first_refused : caller;
    run.has_begun = true;
    refuse();
    return false;
}

UNWATCHED static void *counted(void *block)
{
    live_blocks += COUNTED(block != NULL);
    return block;
}

TN_API UNWATCHED void *malloc(size_t bytes)
{
    return grants(CALLER, false) ? counted(NEXT(malloc)(bytes)) : NULL;
}

TN_API UNWATCHED void *calloc(size_t count, size_t bytes)
{
    return grants(CALLER, false) ? counted(NEXT(calloc)(count, bytes)) : NULL;
}

TN_API UNWATCHED void *realloc(void *block, size_t bytes)
{
    void *moved = grants(CALLER, false) ? NEXT(realloc)(block, bytes) : NULL;
    return block ? moved : counted(moved);
}

TN_API UNWATCHED void *aligned_alloc(size_t alignment, size_t bytes)
{
    return grants(CALLER, true) ? counted(NEXT(memalign)(alignment, bytes)) : NULL;
}

TN_API UNWATCHED int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    *block = grants(CALLER, true) ? counted(NEXT(memalign)(alignment, bytes)) : NULL;
    return *block ? 0 : ENOMEM;
}

TN_API UNWATCHED void free(void *block)
{
    live_blocks -= COUNTED(block != NULL);
    NEXT(free)(block);
}
