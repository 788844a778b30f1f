/* The live check: holding a running program's own calls to their bounds. */
#ifndef TENON_LIVE_H
#define TENON_LIVE_H

#include <tenon/check.h>
#include <tenon/dtype.h>

#include <stdio.h>

TN_BEGIN_DECLS

/* Which of a program's calls is meant. A text that is too long is cut. */
typedef struct tn_call_site {
    int64_t number; /* among all its calls, from 1 */
    bool backward;
    char op[128];
    char gradient_of[64]; /* the op that was being differentiated, or "" */
    char label[192];      /* from tn_scope_label, or "" */
    uint64_t reserved[2];
} tn_call_site;

/* "call 17, backward of linear, in block.3" */
TN_API tn_text tn_call_site_text(const tn_call_site *site);

/* Each field has the variable named beside it. */
typedef struct tn_live_options {
    /* TENON_CHECK. NULL means ref, and "" none, for `stop_at_nan` alone. */
    const char *against;
    /* TENON_CHECK_OP. Names or fnmatch patterns, split by commas; NULL for all. A name also stands
     * for NAME.backward and NAME_backward, and for each fused kernel that has it as a member. */
    const char *ops;
    /* TENON_CHECK_SAMPLE. Checks each op's first call, and then one in this many. */
    int64_t sample;
    /* TENON_CHECK_KEEP_GOING. A call that is out of bounds is logged, and gives its result. */
    bool keep_going;
    /* TENON_CHECK_NAN. Any call fails that makes a NaN from inputs with none, or an infinity from
     * finite ones. Otherwise the first of each is only noted, if no `sample` is set. */
    bool stop_at_nan;
    /* TENON_CHECK_RERUN. Runs each distinct op, shape and layout again on exact and tight data. */
    bool rerun;
    /* TENON_CHECK_OUT. A folder, made if need be, for the replay files of failures. */
    const char *folder;
    uint64_t reserved[8];
} tn_live_options;

/* Forgets what the check has seen, and checks all threads' calls from now on, in place of the
 * variables. It prints nothing at exit. tn_check_against(NULL) stops it. */
TN_API tn_status tn_live_start(const tn_live_options *options);

/* Checks every op from now on against the device that `choice` names, in place of TENON_CHECK.
 * NULL or "" stops checking. An op whose result is out of bounds fails with TN_ERROR_CHECK. */
TN_API tn_status tn_check_against(const char *choice);

/* ---- What it has seen. Texts are good until the next tn_live_start. ---- */

/* The calls that it has checked, over all ops. */
TN_API tn_check_counts tn_live_counts(void);

/* One op's calls. */
typedef struct tn_live_op {
    const char *name;
    int64_t calls; /* checked or not */
    int64_t passed, failed, skipped;
    int64_t reruns;  /* on other data. One that fails counts in `failed` too */
    double worst;    /* of the calls that passed: an upper limit on any error over its bound */
    uint32_t routes; /* a bit for each tn_route that ran a checked call */
    uint64_t reserved[4];
} tn_live_op;

/* By position, in the order of their first calls; false past the last. */
TN_API bool tn_live_op_at(int position, tn_live_op *op);

/* What the check takes note of. */
typedef enum tn_event_kind {
    TN_EVENT_DIVERGENCE, /* each op's first three are kept */
    TN_EVENT_NAN,        /* of these two, the first */
    TN_EVENT_INFINITY,
} tn_event_kind;

/* One call that it took note of. */
typedef struct tn_live_event {
    tn_event_kind kind;
    tn_call_site site;
    const char *message;
    const char *replay; /* the file, or "" */
    uint64_t reserved[4];
} tn_live_event;

/* By position, in the order in which they came; false past the last. */
TN_API bool tn_live_event_at(int position, tn_live_event *event);

/* The events, the table by op, and a line that sums up. */
TN_API tn_status tn_live_print(FILE *stream);

/* The same as JSON. Under TENON_CHECK_REPORTS, a folder, each process saves itself there. */
TN_API tn_status tn_live_save(const char *path);

TN_END_DECLS

#endif
