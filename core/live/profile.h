/* The parts of the profiler. */
#ifndef TENON_LIVE_PROFILE_H
#define TENON_LIVE_PROFILE_H

#include "live/calls.h"

#include <tenon/profile.h>

/* ---- profile.c ---- */

/* Has the first call read TENON_PROFILE. */
void tn_profile_prepare(void);

/* ---- profile_work.c ---- */

typedef struct tn_work {
    double bytes, flops;
} tn_work;

/* Of a call that has run. The thread's message is left alone. */
tn_work tn_work_of(const tn_invocation *invocation);

/* ---- profile_trace.c. The caller locks. ---- */

typedef struct tn_measure {
    const tn_op_call *call;
    const char *label;
    bool backward;
    double start, seconds; /* since the profile began */
    tn_work work;
    int64_t peak_bytes, bytes_after;
} tn_measure;

tn_status tn_trace_file_open(const char *path);

/* These do nothing if none is open. */
void tn_trace_file_add(const tn_measure *measure);
tn_status tn_trace_file_close(void);
void tn_trace_file_abandon(void); /* in a child of fork */

/* ---- profile_table.c. The caller locks. ---- */

void tn_profile_clear(void);
void tn_profile_count(const tn_measure *measure);
const tn_profile_row *tn_profile_row_of(tn_profile_key key, int position);
tn_status tn_profile_write(FILE *stream);

#endif
