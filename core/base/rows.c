/* Rows in the C library's search tree. */
#include "base/rows.h"

#include <limits.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct tn_row {
    uint64_t number;
    const char *name; /* it lies after the bytes */
    max_align_t bytes[];
} tn_row;

static int order(const void *first, const void *second)
{
    const tn_row *a = first, *b = second;
    return a->number != b->number ? (a->number > b->number ? 1 : -1) : strcmp(a->name, b->name);
}

static bool make_room(tn_rows *rows)
{
    if (rows->count < rows->capacity)
        return true;
    if (rows->capacity > INT_MAX / 2)
        return false;
    int capacity = rows->capacity ? 2 * rows->capacity : 32;
    tn_row **in_order = realloc(rows->in_order, (size_t)capacity * sizeof(tn_row *));
    if (!in_order)
        return false;
    rows->in_order = in_order;
    rows->capacity = capacity;
    return true;
}

void *tn_row_for(tn_rows *rows, const char *name, uint64_t number, size_t size)
{
    tn_row key = {number, name}, **found = tfind(&key, &rows->tree, order);
    if (found)
        return (*found)->bytes;
    size_t length = strlen(name) + 1;
    tn_row *row = make_room(rows) ? calloc(1, sizeof *row + size + length) : NULL;
    if (!row)
        return NULL;
    row->number = number;
    row->name = memcpy((char *)row->bytes + size, name, length);
    if (!tsearch(row, &rows->tree, order)) {
        free(row);
        return NULL;
    }
    rows->in_order[rows->count++] = row;
    return row->bytes;
}

void *tn_row_at(const tn_rows *rows, int position)
{
    return position >= 0 && position < rows->count ? rows->in_order[position]->bytes : NULL;
}

const char *tn_row_name(const void *row)
{
    return ((const tn_row *)((const char *)row - offsetof(tn_row, bytes)))->name;
}

void tn_rows_clear(tn_rows *rows)
{
    tdestroy(rows->tree, free);
    free(rows->in_order);
    *rows = (tn_rows){0};
}
