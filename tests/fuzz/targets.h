/* The parsers under test. libFuzzer drives them, and a test replays the corpus through them. */
#ifndef TENON_TESTS_FUZZ_TARGETS_H
#define TENON_TESTS_FUZZ_TARGETS_H

#include <tenon/status.h>

typedef struct fuzz_target {
    const char *name;
    /* Whether the parser took the input, which ends with a NUL past its size. Writes files in the
     * working folder, and leaves tensors in the current scope. */
    tn_status (*parse)(const char *input, size_t size);
} fuzz_target;

/* The last has no name. */
extern const fuzz_target fuzz_targets[];

/* The program that drives the targets defines it, to report a broken promise. */
void fuzz_fault(const char *what);

#endif
