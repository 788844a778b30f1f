/* The process's allocator, replaced by one that counts and can be told to fail. For one thread. */
#ifndef TENON_TESTS_HEAP_H
#define TENON_TESTS_HEAP_H

#include <stdbool.h>

typedef enum shortage {
    SHORTAGE_ONCE,
    SHORTAGE_LASTING,
    /* Lasting, but only of aligned blocks: the buffers of the backends cpu and faulty. */
    SHORTAGE_ON_DEVICE,
    SHORTAGE_END,
} shortage;

/* A shortage begins at the allocation that follows `granted` new ones. Those that the run before
 * this made or was refused are not new. So runs of the same work are each refused something later,
 * and skip nothing though caches fill on the way. */
void heap_begin_shortage(shortage kind, long granted);

/* Gives whether anything was refused. */
bool heap_end_shortage(void);

/* Whether the latest shortage began in a library whose file has this in its name. */
bool heap_has_refused(const char *library);

long heap_live_blocks(void);

#endif
