/* The parts of the live check. */
#ifndef TENON_LIVE_LIVE_H
#define TENON_LIVE_LIVE_H

#include "base/rows.h"
#include "live/calls.h"

/* ---- settings.c ---- */

/* Never changed or freed, since other threads may be using it. */
typedef struct tn_live_settings {
    const struct tn_live_settings *earlier;
    tn_device *against; /* NULL if only NaN is looked for */
    int64_t sample;
    bool keep_going, stop_at_nan, rerun;
    const char *ops, *out; /* NULL for none */
    char texts[];
} tn_live_settings;

/* NULL while the check is off. The first call reads the variables. */
tn_status tn_live_settings_now(const tn_live_settings **settings);

/* NULL too if the variables have not been read yet. */
const tn_live_settings *tn_live_settings_in_force(void);

/* Has the first call read the variables. */
void tn_live_prepare(void);

/* ---- check.c ---- */

tn_status tn_live_intercept(tn_invocation *invocation);

/* For tn_passes_over. */
bool tn_live_passes_over(const char *name, const tn_device *device);

/* ---- tally.c. Any thread may call these at any time. ---- */

/* The call as the tally has counted it. */
typedef struct tn_live_call {
    int64_t number;
    bool matches; /* the filter */
    bool sampled; /* and its turn has come */
} tn_live_call;

tn_live_call tn_tally_call(const tn_op_call *call, const tn_live_settings *settings);

/* Counts a call of that op, and gives true, if its turn has not come. */
bool tn_tally_unless_sampled(const char *name, const tn_device *device,
                             const tn_live_settings *settings);

/* Whether this is the first call of the op with its signature. */
bool tn_tally_is_new(const tn_op_call *call);

/* Gives how often the op has failed so far. `against` may be NULL. */
int64_t tn_tally_finding(const tn_op_call *call, tn_device *against, const tn_finding *finding,
                         bool rerun);

/* Whether there is no event of that kind yet. */
bool tn_tally_lacks(tn_event_kind kind);

/* With the thread's message. It takes over `proof`, which may be NULL. */
void tn_tally_event(tn_event_kind kind, const tn_op_call *call, int64_t number, json_t *proof,
                    bool fails);

void tn_tally_clear(void);

/* Has the process tell what it has seen: in a file in `folder`, which it renews now and then, or
 * with NULL on standard error at exit. `against` may be NULL. */
void tn_tally_publish(const char *folder, tn_device *against);

/* ---- report.c ---- */

typedef struct tn_cell {
    int64_t verdicts[TN_VERDICT_SKIPPED + 1];
    double worst;
} tn_cell;

typedef struct tn_op_tally {
    int64_t calls, reruns, failed;
    const tn_live_settings *filtered_by; /* for which `matches` holds */
    bool matches;
    tn_cell cells[TN_DTYPE_END][TN_ROUTE_HOST + 1];
} tn_op_tally;

typedef struct tn_event {
    tn_event_kind kind;
    tn_call_site site;
    tn_dtype dtype;
    bool fails; /* it is not only a note */
    json_t *proof;
    char message[TN_MESSAGE_SIZE];
} tn_event;

typedef struct tn_tally {
    tn_rows ops, events; /* of tn_op_tally and tn_event */
    tn_device *device, *against;
    int64_t calls;
    int64_t on_itself; /* calls on the very device that they would be checked against */
} tn_tally;

tn_live_op tn_sum_op(const tn_op_tally *op);
tn_check_counts tn_sum_tally(const tn_tally *tally);
tn_status tn_print_tally(const tn_tally *tally, FILE *stream);

/* `complete` says that the process is not just saving on its way. */
tn_status tn_save_tally(const tn_tally *tally, bool complete, const char *path);

/* ---- nan.c ---- */

enum { TN_HAS_NAN = 1, TN_HAS_INFINITY = 2 };

/* Which of those are in the inputs that the call may overwrite. To be asked before it runs. */
tn_status tn_scan_written(const tn_op_call *call, unsigned *found);

/* Which of the kinds in `*kinds` the call has made from inputs that do not explain it. If any, the
 * thread's message describes the first. `written` is from tn_scan_written. */
tn_status tn_find_origin(const tn_op_call *call, unsigned written, unsigned *kinds);

/* ---- rerun.c ---- */

typedef enum tn_rerun_data { TN_RERUN_EXACT, TN_RERUN_TIGHT } tn_rerun_data;

/* Runs a call like this one on new values, and leaves this one alone. Its only failure is
 * TN_ERROR_CHECK. Of the terms it sets `sums`. */
tn_status tn_rerun(const tn_invocation *invocation, tn_rerun_data data, tn_terms terms,
                   tn_finding *finding);

#endif
