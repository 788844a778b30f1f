/* A table that only grows, whose rows are found by a name and a number. The caller locks it. */
#ifndef TENON_BASE_ROWS_H
#define TENON_BASE_ROWS_H

#include <stddef.h>
#include <stdint.h>

/* It starts as zeros. */
typedef struct tn_rows {
    void *tree;
    struct tn_row **in_order; /* of their making */
    int count, capacity;
} tn_rows;

/* The row's `size` bytes, which start as zeros and never move; NULL if there is no memory. */
void *tn_row_for(tn_rows *rows, const char *name, uint64_t number, size_t size);

/* By position; NULL past either end. */
void *tn_row_at(const tn_rows *rows, int position);

const char *tn_row_name(const void *row);

void tn_rows_clear(tn_rows *rows);

#endif
