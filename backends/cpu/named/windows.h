/* The geometry of the ops on windows. */
#ifndef TENON_CPU_NAMED_WINDOWS_H
#define TENON_CPU_NAMED_WINDOWS_H

#include "named.h"

/* The attributes of col2im and of the convolutions, which alone have the last. */
enum { CPU_KERNEL_SIZE, CPU_STRIDE, CPU_PADDING, CPU_DILATION, CPU_INPUT_SIZE, CPU_GROUPS };

/* A plane's windows, cut into patches. Each is whole rows or part of one, so it is contiguous. */
typedef struct cpu_tiling {
    cpu_windows windows;
    int64_t plane, places, positions; /* how many elements, places in the kernel, and windows */
    int64_t extents[2], across, patches;
} cpu_tiling;

/* From those attributes, and a tensor whose last two axes count the windows. */
cpu_windows cpu_windows_of(const tn_attribute *attributes, const tn_tensor *counted);

cpu_tiling cpu_tile(cpu_windows windows, int64_t most_in_patch);

/* Also gives the position of its first window, and how many it has. */
cpu_patch cpu_patch_at(const cpu_tiling *tiling, int64_t number, int64_t *first, int64_t *count);

static inline int64_t cpu_plane_work(const cpu_tiling *t)
{
    return 2 * cpu_least(t->places, CPU_TASK_WORK) * cpu_least(t->positions, CPU_TASK_WORK);
}

/* The least size of part that cuts `total` into as few as parts of `most` would. */
static inline int64_t cpu_even_part(int64_t total, int64_t most)
{
    return cpu_parts(total, cpu_parts(total, most));
}

/* A strip is a row of im2col's matrix for a patch, and runs on for some rows of windows below it.
 * The places further down the kernel then find their rows in it, at an offset. */
typedef struct cpu_strips {
    int64_t places; /* that are laid out at once */
    int64_t period; /* a place shares the strip of the one so many before it... */
    int64_t shift;  /* ...and starts so many rows further on */
    int64_t step;   /* from one strip to the next: at most 1,056 more than a patch's windows */
} cpu_strips;

cpu_strips cpu_plan_strips(const cpu_tiling *tiling, int64_t most_places);

/* Lays out the places from `place`, and gives each place of each plane in turn its offset from
 * `planes.to`. Returns how many floats they take. */
int64_t cpu_lay_strips(const cpu_window_loops *loops, const cpu_tiling *tiling,
                       const cpu_strips *strips, const cpu_patch *patch, int64_t place,
                       cpu_unfolding planes, int32_t *offsets);

/* For each window and place, the number of its pixel, or tiling->plane in the padding. The table
 * belongs to the innermost scope. `status` is as for cpu_dense. */
int32_t *cpu_window_sources(const cpu_tiling *tiling, tn_status *status);

/* These two move `length` 4-byte pixels of `count` planes, which lie `step` apart. A bundle's other
 * planes are zeros. */
void cpu_bundle(const cpu_isa *isa, void *bundle, const void *planes, int64_t step, int64_t count,
                int64_t length);
void cpu_unbundle(const cpu_isa *isa, const void *bundle, void *planes, int64_t step, int64_t count,
                  int64_t length);

#endif
