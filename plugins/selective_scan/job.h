/* One call of the scan or of its backward op, as both C and NVRTC read it. Every array is
 * contiguous, and holds `sequences` of the shape beside it. */
#ifndef SCAN_JOB_H
#define SCAN_JOB_H

#ifndef __CUDACC_RTC__
#include <stdint.h>
#endif

/* The state is saved before every so many steps, and the backward op works out the rest again. */
enum { SCAN_CHUNK = 32 };

typedef struct scan_job {
    int64_t sequences, length, chunks;
    int64_t rows, columns;     /* of the state: N and P */
    const void *x;             /* (L, P) */
    const void *decay, *b, *c; /* (L, N) */
    void *saved;               /* (chunks, N, P) */

    /* Forward. */
    const void *initial; /* (N, P), or NULL for zeros */
    void *y, *last;      /* (L, P) and (N, P) */

    /* Backward. A gradient has the shape of what it is named for. */
    const void *d_y, *d_last;
    void *d_x, *d_decay, *d_b, *d_c, *d_initial;
    void *scratch; /* (SCAN_CHUNK + 2, P, N) */
} scan_job;

#endif
