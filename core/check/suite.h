/* The suites, and their cases. */
#ifndef TENON_CHECK_SUITE_H
#define TENON_CHECK_SUITE_H

#include "check/check.h"
#include "dispatch/sampler.h"

/* The number of an op's case is (dtype, layout, data), as digits. */
enum { TN_CASE_LAYOUTS = 10, TN_CASE_DATA = 3, TN_CASES_A_DTYPE = TN_CASE_LAYOUTS * TN_CASE_DATA };
#define TN_CASE_COUNT ((TN_DTYPE_END - TN_BOOL) * TN_CASES_A_DTYPE)

typedef enum tn_case_layout {
    TN_CASE_CONTIGUOUS,
    TN_CASE_TRANSPOSED,
    TN_CASE_SLICED,
    TN_CASE_FLIPPED,
    TN_CASE_MISALIGNED,
    TN_CASE_BROADCAST,
    TN_CASE_EMPTY,
    TN_CASE_LEAST_RANK,
    TN_CASE_LARGE,
    TN_CASE_LONG, /* one axis is past 2^12, or 2^16 */
} tn_case_layout;

typedef enum tn_case_data { TN_CASE_ORDINARY, TN_CASE_SMALL_INTEGERS, TN_CASE_EDGES } tn_case_data;

/* Which of its cases a suite is asked to choose. */
typedef enum tn_breadth {
    TN_BREADTH_ALL,
    TN_BREADTH_RANDOM, /* all, but a costly one only with a few seeds */
    TN_BREADTH_USUAL,
    TN_BREADTH_ONE_SUBJECT, /* the usual ones, and those at which subjects take turns */
    TN_BREADTH_SPARING,     /* for an emulated device */
} tn_breadth;

typedef struct tn_case {
    int subject, number;
    uint64_t seed;
    tn_breadth breadth;
    tn_device *device, *against;

    /* The rest is for the case of an op. */
    const tn_op *op;
    tn_dtype dtype;
    tn_case_layout layout;
    tn_case_data data;
    bool off_centre; /* the values of the first input lie far from zero */
    int64_t long_size;
    int long_axis, axis_count; /* which to lengthen, going round; how many the draw has found */
    tn_sampler sampler;
    tn_tensor *inputs[TN_MAX_INPUTS];
} tn_case;

/* A suite has subjects, which reports list as ops, and each has numbered cases. A case follows from
 * its subject, number and seed alone, so that a run can go on in a new process. */
typedef struct tn_suite_def {
    const char *name;
    bool stands_alone;                    /* it uses no second device's results */
    const char *(*subject)(int position); /* NULL past the last */
    int case_count;

    /* Whether to run the case, at its breadth. If so, it sets the report's dtype, layout and data.
     */
    bool (*choose)(tn_case *c, tn_case_report *report);

    /* Sets the verdict, which starts as a failure, whose message is then the thread's. A scope is
     * open, new tensors go to the case's device, and calls are checked while the watch has an
     * `against`, which at first it has not. */
    void (*run)(tn_case *c, tn_watch *watch, tn_case_report *report);
} tn_suite_def;

/* Rows of the table in suite.c. */
extern const tn_suite_def tn_ops_suite, tn_grads_suite, tn_sparse_suite, tn_graphs_suite;

/* ---- cases.c ---- */

/* Fills in what follows from the op and the number. */
void tn_case_name(tn_case *c, const tn_op *op, int number);
int tn_case_number(tn_dtype dtype, tn_case_layout layout, tn_case_data data);

/* Draws the attributes and inputs, in the current scope. Values are made on `against`, and reach
 * `device` by a plain copy. */
tn_status tn_case_draw(tn_case *c, uint64_t seed, int64_t budget);

/* Contiguous values around zero, on the case's device. */
tn_tensor *tn_case_random_like(tn_case *c, const tn_tensor *x);

/* ---- long_cases.c ---- */

/* Calls the record's `samples`, and gives one axis the case's long size if the op allows that. */
void tn_sample_long(tn_case *c);

/* ---- gradients.c ---- */

/* Sets the report's verdict, and its worst error. A failure's message is the thread's. */
void tn_check_gradients(tn_case *c, tn_case_report *report);

#endif
