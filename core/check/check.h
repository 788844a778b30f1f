/* Holding one call to the oracle. */
#ifndef TENON_CHECK_CHECK_INTERNAL_H
#define TENON_CHECK_CHECK_INTERNAL_H

#include "check/bounded.h"

typedef struct tn_specimen tn_specimen;

/* ---- compare.c ---- */

enum { TN_PICTURE_ROWS = 24, TN_PICTURE_COLUMNS = 64 };

/* Where in a tensor the wrong elements lie, and how far off they are. */
typedef struct tn_pattern {
    tn_dtype dtype; /* not set if nothing was wrong */
    tn_shape shape;
    int64_t wrong;
    int64_t first, first_column; /* the least row-major position, and index on the last axis */
    int64_t not_finite;          /* wrong ones where either side is a NaN or an infinity */
    double largest_error, largest_value; /* among the finite ones */
    /* The last axis runs across and the others down. A cell shows the worst of its elements: the
     * tenths of the bound that are used, '#' for wrong, or '?' for no bound. */
    int rows;
    char picture[TN_PICTURE_ROWS][TN_PICTURE_COLUMNS + 1];
} tn_pattern;

typedef struct tn_comparison {
    int64_t conclusive; /* elements whose bound says something */
    int64_t wrong;
    double worst;        /* the largest error, as a share of its bound */
    tn_pattern *pattern; /* if set, it is filled in for a tensor that is wrong */
} tn_comparison;

/* Adds to `comparison`. If an element is wrong, the status is TN_ERROR_CHECK, and the message says
 * which. `got` is on the device of `expected`. */
tn_status tn_compare(tn_tensor *got, tn_bounded expected, tn_comparison *comparison);

/* The largest error as a share of its estimate. Above 1, nothing is decided. `got` is on the device
 * that is checked against, and `expected` is the oracle's. */
double tn_share_of_estimate(const tn_tensor *got, const tn_tensor *expected);

/* An element as tn_read gives it in float64, int64 or uint64, with every digit that it needs. */
tn_text tn_value_text(tn_number value, tn_dtype dtype);
tn_dtype tn_comparison_dtype(tn_dtype dtype);

/* ---- verify.c ---- */

/* The ways in which a call can fail. */
enum {
    TN_SYMPTOM_WRONG = 1U << 0,
    TN_SYMPTOM_OUTSIDE = 1U << 1, /* it wrote outside its results */
    TN_SYMPTOM_INPUT_CHANGED = 1U << 2,
    TN_SYMPTOM_STALE = 1U << 3, /* the result follows what new memory holds */
    TN_SYMPTOM_UNREPEATABLE = 1U << 4,
    TN_SYMPTOM_ERROR = 1U << 5, /* the device returned a failure */
    TN_SYMPTOM_FATAL = 1U << 6, /* it crashed, hung or lost the device */
};

typedef struct tn_terms {
    tn_device *against;
    tn_sum_rule sums;
    bool thorough;       /* also guards memory, watches the inputs, and runs the call twice */
    bool keep_outputs;   /* they stay the caller's, even with TN_ERROR_CHECK */
    bool keep_specimen;  /* of a call that fails */
    bool estimates;      /* a result within the estimate of its bound passes at once */
    tn_pattern *pattern; /* may be NULL */
} tn_terms;

typedef struct tn_finding {
    bool counts; /* false for a view, and for a call that failed by itself */
    tn_verdict verdict;
    tn_route route;
    double worst;
    const char *why_skipped;
    uint32_t symptoms;
    tn_specimen *specimen; /* the caller's to free; NULL unless it was asked for and could be had */
} tn_finding;

/* Hands the call on with tn_proceed, and holds its results to the oracle's. */
tn_status tn_verify_on_terms(tn_invocation *invocation, const tn_terms *terms, tn_finding *finding);

/* ---- guards.c ---- */

/* Runs `run` with each buffer that this thread gets from the call's device filled with a byte, and
 * followed by more of them. `*overrun` is how many of those had changed at the end. */
tn_status tn_run_guarded(tn_interceptor run, tn_invocation *invocation, uint8_t fill, int *overrun);

/* As floats it is a NaN, and as integers -1. */
#define TN_FIRST_FILL 0xff

/* ---- conduct.c ---- */

/* After a guarded run with the first fill: did the call leave other memory alone, and does it give
 * the same bits again? Adds to `symptoms`, and for the first of them sets `words`. */
tn_status tn_check_conduct(const tn_invocation *invocation, const tn_specimen *before, int overrun,
                           uint32_t *symptoms, tn_text *words);

/* ---- watch.c ---- */

/* While a thread has a watch, its calls are checked for that, and not for the live check. */
typedef struct tn_watch {
    tn_device *against; /* NULL to check nothing */
    tn_sum_rule sums;
    bool thorough, keep_specimen; /* as in tn_terms */
    const char *journal;          /* if set, each call is saved there before it runs */
    tn_finding first;             /* that counts */
    tn_route route;
    double worst;
    tn_specimen *specimen; /* of the first call that failed; the watcher frees it */
} tn_watch;

void tn_set_watch(tn_watch *watch);

#endif
