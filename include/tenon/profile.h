/* The profiler: time, traffic, arithmetic and memory, by op and by scope label. */
#ifndef TENON_PROFILE_H
#define TENON_PROFILE_H

#include <tenon/device.h>

#include <stdio.h>

TN_BEGIN_DECLS

/* Forgets the earlier profile, and measures all threads' calls from now on, in place of
 * TENON_PROFILE. Each call then waits for its device. Unless `trace` is NULL, the calls are also
 * written to that file, for Perfetto; "%p" in it stands for the process's id. */
TN_API tn_status tn_profile_start(const char *trace);

/* Keeps the figures. Fails if the trace could not be written whole. */
TN_API tn_status tn_profile_stop(void);

/* What the calls are grouped by. */
typedef enum tn_profile_key { TN_PROFILE_BY_OP, TN_PROFILE_BY_LABEL } tn_profile_key;

/* The calls of one op, or under one label. */
typedef struct tn_profile_row {
    const char *name; /* good until the next tn_profile_start; "" for the calls with no label */
    int64_t calls;
    double seconds;
    double backward_seconds; /* the part of them spent in backward passes */
    double bytes;            /* of the inputs that are read and the results, each element once */
    double flops;            /* floating-point operations in the ops' lowerings */
    int64_t peak_bytes;      /* the most memory in use on its device during one of the calls */
    uint64_t reserved[4];
} tn_profile_row;

/* By position, in the order of their first calls; false past the last. */
TN_API bool tn_profile_row_at(tn_profile_key key, int position, tn_profile_row *row);

/* Both tables, slowest first, and each device's peak memory. */
TN_API tn_status tn_profile_print(FILE *stream);

TN_END_DECLS

#endif
