/* The experiments that are made on a failing call. */
#ifndef TENON_CHECK_INQUIRY_H
#define TENON_CHECK_INQUIRY_H

#include "check/proof.h"

typedef struct tn_inquiry {
    const tn_specimen *found;
    tn_outcome first;      /* of `found` */
    int runs, failures;    /* of `found` again */
    uint32_t always, ever; /* the symptoms of all those failures, and of any */
    int patience;          /* how many runs must pass before a call counts as right */
    double timeout;        /* if above 0, each attempt runs apart */
    double deadline;       /* by tn_seconds */
    tn_specimen *smallest;
    tn_outcome last; /* of `smallest` */
    bool finished;   /* the deadline did not cut the shrinking short */
} tn_inquiry;

/* ---- shrink.c ---- */

/* TN_VERDICT_FAILED if the call fails as `found` does, and TN_VERDICT_PASSED if it is right. */
tn_verdict tn_inquire(const tn_inquiry *inquiry, const tn_specimen *specimen, tn_outcome *outcome);

void tn_shrink(tn_inquiry *inquiry);

/* A copy of the smallest call, to be changed; NULL once the time is up, which ends each step. */
tn_specimen *tn_candidate(tn_inquiry *inquiry);

/* Takes a candidate over, and keeps it if it was changed and still fails. */
bool tn_accepts(tn_inquiry *inquiry, tn_specimen *specimen, bool changed);

/* A long range is cut into at most this many pieces, and a short one into single elements. */
enum { TN_MOST_PIECES = 8, TN_SHORT_RANGE = 160 };

/* ---- shrink_values.c ---- */

bool tn_simplify_values(tn_inquiry *inquiry);

/* An element's bits, extended by its sign if the dtype is a signed integer. */
int64_t tn_held_integer(const tn_held *held, int64_t element);

/* Keeps that many bits of the fraction of each finite float. False if nothing changed. */
bool tn_held_truncate(tn_held *held, int bits);

/* ---- diagnose.c ---- */

/* A list of objects, each with a "kind" and a "text". */
json_t *tn_diagnose(const tn_inquiry *inquiry);

#endif
