/* What a program has asked of the emulator, for tests that count a step's cost or refuse it memory.
 */
#ifndef EMULATOR_ACTIVITY_H
#define EMULATOR_ACTIVITY_H

#include <stdbool.h>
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

/* A thing is a buffer, a stream, an event, a library of kernels or a handle of cuBLAS. */
typedef struct emulator_supply {
    bool (*grants)(void); /* if set, it is asked for each new thing */
    int things;           /* that exist */
    bool is_in_call;      /* so host memory that is taken now is the emulator's own */
} emulator_supply;

/* For a program with one thread. */
emulator_supply *emulator_supply_now(void);

#endif
