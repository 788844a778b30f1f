/* What a program has asked of the emulator so far, for tests that count the cost of a step. */
#ifndef EMULATOR_ACTIVITY_H
#define EMULATOR_ACTIVITY_H

#include <stdint.h>

typedef struct emulator_sectors {
    uint64_t needed, touched;
} emulator_sectors;

typedef struct emulator_activity {
    int launches;
    int products; /* calls of cuBLAS */
    int copies;   /* and fills */
    int allocations;
    int waits; /* of the host for a device, a stream or an event; freeing is one */
    emulator_sectors loads, stores; /* of the kernels that have run with the coalescing figure on */
} emulator_activity;

/* The totals over all devices. The caller may reset them while no other thread uses CUDA. */
emulator_activity *emulator_activity_so_far(void);

#endif
