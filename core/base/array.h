/* Arrays that grow, and a table from words to positions in them. */
#ifndef TENON_BASE_ARRAY_H
#define TENON_BASE_ARRAY_H

#include "base/error.h"

#include <stdint.h>

/* Makes room for `count` elements in the array that `pointer` points to. New ones are zeros. */
tn_status tn_reserve(void *pointer, int *capacity, int count, size_t size);
#define TN_RESERVE(array, capacity, count) \
    tn_reserve((void *)&(array), &(capacity), count, sizeof(__typeof__(*(array))))

/* It starts as zeros. */
typedef struct tn_table {
    struct tn_table_entry *entries;
    size_t count, capacity;
} tn_table;

/* -1 if the key has none. */
int tn_table_get(const tn_table *table, uint64_t key);
tn_status tn_table_put(tn_table *table, uint64_t key, int position);
void tn_table_free(tn_table *table);

static inline uint64_t tn_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

#endif
