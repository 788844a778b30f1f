/* The process's allocator, replaced by one that counts and can be told to fail. For one thread. */
#ifndef TENON_TESTS_HEAP_H
#define TENON_TESTS_HEAP_H

#include "emulator/runtime/activity.h"

typedef enum shortage {
    SHORTAGE_ONCE,
    SHORTAGE_LASTING,
    /* Lasting, but only of aligned blocks, the buffers of cpu and faulty, and of CUDA's things. */
    SHORTAGE_ON_DEVICE,
    SHORTAGE_END,
} shortage;

/* A shortage begins at the allocation that follows `granted` new ones. Those that the run before
 * this made or was refused are not new. So runs of the same work are each refused something later,
 * and skip nothing though caches fill on the way. */
void heap_begin_shortage(shortage kind, long granted);

/* Gives whether anything was refused. */
bool heap_end_shortage(void);

/* The next run is of other work, or of the same with its caches emptied. */
void heap_forget_runs(void);

/* Who made a block. The first two leak some of their own when they are refused another. */
typedef enum maker { MAKER_LOADER, MAKER_LIBZIP, MAKER_OTHER, MAKER_END } maker;

/* Whether the latest shortage began with a call of theirs. */
bool heap_has_refused(maker who);

/* From now on each thing that CUDA makes is a block, and the emulator's own memory is none. */
void heap_watch_emulator(emulator_supply *supply);

long heap_live_blocks(maker who);

#endif
