/* Unsigned keys that are in the order of a tensor's values, along the lines of one axis. */
#ifndef TENON_CPU_NAMED_KEYS_H
#define TENON_CPU_NAMED_KEYS_H

#include "named.h"

typedef struct cpu_keyed {
    cpu_lines lines;
    const char *x;
    int size;
    uint64_t sign;     /* its bit, or 0 for a dtype with none */
    uint64_t infinity; /* its bits, or 0 for a dtype with none */
    uint64_t flip;     /* all ones to descend */
} cpu_keyed;

/* `status` is as for cpu_dense. */
cpu_keyed cpu_keyed_along(tn_tensor *x, int64_t axis, bool descending, tn_status *status);

/* Where a line starts in a contiguous tensor like x whose lines have that length. */
static inline int64_t cpu_line_start(const cpu_lines *lines, int64_t line, int64_t length)
{
    return line / lines->inner * length * lines->inner + line % lines->inner;
}

/* The keys of `count` elements of a line. The two zeros have one key, and so have all NaNs. */
void cpu_load_keys(const cpu_keyed *keyed, int64_t line, int64_t first, int64_t count,
                   uint64_t *keys);

/* A line in order. Each word has an element's position in its low bits. */
typedef struct cpu_sorted {
    const uint64_t *keys; /* by position */
    const uint64_t *words;
    int position_bits;
    bool words_decide; /* two keys are equal if the other bits of their words are */
} cpu_sorted;

/* Sorts the first line, stably. The arrays belong to the innermost scope. */
tn_status cpu_sort_words(const cpu_keyed *keyed, cpu_sorted *sorted);

#endif
