/* Arrays that grow, and a table from words to positions in them. */
#include "base/array.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

tn_status tn_reserve(void *pointer, int *capacity, int count, size_t size)
{
    if (count <= *capacity)
        return TN_OK;
    int larger = count > INT_MAX / 2 ? count : 2 * count;
    char *array;
    memcpy(&array, pointer, sizeof array);
    array = realloc(array, (size_t)larger * size);
    if (!array)
        return tn_fail_host_memory((size_t)larger * size);
    memset(array + (size_t)*capacity * size, 0, (size_t)(larger - *capacity) * size);
    memcpy(pointer, &array, sizeof array);
    *capacity = larger;
    return TN_OK;
}

typedef struct tn_table_entry {
    uint64_t key;
    int position; /* plus one */
} tn_table_entry;

static tn_table_entry *entry_for(const tn_table *table, uint64_t key)
{
    size_t mask = table->capacity - 1, place = tn_mix(0, key) & mask;
    while (table->entries[place].position && table->entries[place].key != key)
        place = (place + 1) & mask;
    return &table->entries[place];
}

int tn_table_get(const tn_table *table, uint64_t key)
{
    return table->count ? entry_for(table, key)->position - 1 : -1;
}

static tn_status grow(tn_table *table)
{
    tn_table larger = {NULL, table->count, table->capacity ? 2 * table->capacity : 64};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return tn_fail_host_memory(larger.capacity * sizeof *larger.entries);
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].position)
            *entry_for(&larger, table->entries[i].key) = table->entries[i];
    free(table->entries);
    *table = larger;
    return TN_OK;
}

tn_status tn_table_put(tn_table *table, uint64_t key, int position)
{
    if (2 * table->count >= table->capacity && grow(table))
        return TN_ERROR_MEMORY;
    tn_table_entry *entry = entry_for(table, key);
    table->count += !entry->position;
    *entry = (tn_table_entry){key, position + 1};
    return TN_OK;
}

void tn_table_free(tn_table *table)
{
    free(table->entries);
    *table = (tn_table){0};
}
