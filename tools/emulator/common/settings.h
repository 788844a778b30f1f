/* The emulator's settings. `tenon emulate` checks them, and hands them on in the environment. */
#ifndef EMULATOR_SETTINGS_H
#define EMULATOR_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EMULATOR_MAX_DEVICES = 16 };

typedef struct emulator_settings {
    int devices;
    size_t memory; /* of each device, in bytes */
    int multiprocessors;
    bool checks;
    bool coalescing;
    bool pool;     /* the program may keep buffers for reuse, and round their sizes up */
    bool bfloat16; /* cuBLAS multiplies it */
    uint64_t seed;
} emulator_settings;

/* Takes `text` as the value of a variable such as TENON_EMULATOR_MEMORY. Returns NULL, or else
 * what the value should have been. */
const char *settings_parse(emulator_settings *settings, const char *variable, const char *text);

/* Reads the environment. Returns false, with the cause in `problem`, for a bad value. */
bool settings_read(emulator_settings *settings, char *problem, size_t capacity);

#endif
