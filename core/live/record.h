/* The record of a run, which two runs are compared by. It is a file for this version alone: a
 * heading, and then for each call an entry, its fault's text, and its results. */
#ifndef TENON_LIVE_RECORD_H
#define TENON_LIVE_RECORD_H

#include "live/calls.h"

#include <tenon/drift.h>

#define TN_RECORD_HEADING "Tenon " TN_VERSION " record\n"

typedef struct tn_record_entry {
    tn_call_site site;
    char device[96];
    uint64_t inputs; /* a hash of their values, or of a sample of them, and of the attributes */
    uint32_t fault_bytes; /* 0 if the call was not out of bounds */
    uint32_t result_count;
    uint32_t unchecked; /* no bound said anything */
    uint32_t decides;   /* it has float inputs, so a result in whole numbers is a decision */
    uint64_t met_graph; /* one has run op by op */
} tn_record_entry;

/* Every `step`th of its elements follows it. */
typedef struct tn_record_result {
    int64_t dtype, step, rank, sizes[TN_MAX_RANK];
} tn_record_result;

/* ---- record.c ---- */

/* Has the first call read TENON_RECORD. */
void tn_record_prepare(void);

/* The stream stays the caller's. */
tn_status tn_record_start(FILE *stream, tn_device *oracle);

/* Adds a tensor as if one more call had made it. */
tn_status tn_record_tensor(const char *name, tn_tensor *x);

/* Fails if any part could not be written. */
tn_status tn_record_stop(void);

/* ---- drift.c ---- */

tn_status tn_compare_records(FILE *const streams[2], const char *const names[2],
                             const tn_drift_options *options, tn_drift *drift);

#endif
