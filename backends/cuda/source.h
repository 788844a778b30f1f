/* The source text of one variant of a kernel. */
#ifndef TENON_CUDA_SOURCE_H
#define TENON_CUDA_SOURCE_H

#include <tenon/backend.h>

#include "kernels/parameters.h"

typedef enum cuda_skeleton {
    CUDA_MAP,
    CUDA_TRANSPOSE,
    CUDA_REDUCE,
    CUDA_GATHER,
    CUDA_SCATTER,
    CUDA_SORTED_SCATTER,
    CUDA_SORT,
    CUDA_NAMED,
    CUDA_SKELETON_END
} cuda_skeleton;

#define CUDA_MAX_ENTRIES 3

/* Axes that a variant of no fixed rank has room for, unless it is huge. */
#define CUDA_USUAL_RANK 6

typedef struct cuda_named_variant {
    uint8_t method;
    uint8_t dtype;
    uint8_t other_dtype; /* for a method that has two */
    uint8_t options;
} cuda_named_variant;

/* All that a kernel is specialised on beside its spec. Only bytes, so memcmp compares two. */
typedef struct cuda_variant {
    uint8_t skeleton;
    uint8_t width;      /* lanes in a thread */
    uint8_t fixed_rank; /* whether the next two are compiled in */
    uint8_t outer_rank;
    uint8_t inner_rank;
    uint8_t huge;        /* 64-bit index arithmetic, and room for every axis */
    uint8_t interleaved; /* map and gather: lanes are a block apart */
    uint8_t columns;     /* reduce and rows: neighbouring threads have neighbouring outputs */
    uint8_t unroll;      /* reduce and rows: steps whose loads are issued together */
    uint8_t held;        /* rows: those steps are all that a thread has of a row */
    uint8_t tile;        /* transpose: the side of a tile */
    uint8_t access[TN_MAX_OPERANDS];
    cuda_named_variant named;
} cuda_variant;

/* The names of a skeleton's kernels. NULL follows the last. */
const char *const *cuda_entries_of(cuda_skeleton skeleton);

/* Text for the caller to free, or NULL if memory ran out. */
char *cuda_source_of(const tn_kernel_spec *spec, const cuda_variant *variant);

/* The same for a plugin's kernel. */
char *cuda_foreign_source(const char *definitions, const char *source);

#endif
