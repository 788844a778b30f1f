/* A run of a suite: what suite.c and isolation.c share. */
#ifndef TENON_CHECK_RUNNER_H
#define TENON_CHECK_RUNNER_H

#include "check/proof.h"
#include "check/suite.h"

typedef struct tn_subject {
    bool kernel_ran, proved;
    int losses; /* cases that ended their process */
} tn_subject;

typedef struct tn_runner {
    tn_suite_options options;
    const tn_suite_def *def;
    int first_subject, subject_count;
    tn_subject *subjects; /* from the first on */
    tn_check_counts counts;
    int64_t position;     /* of the current case, in the order of the run */
    double deadline;      /* by tn_seconds */
    double proof_seconds; /* left for shrinking */
    bool in_child;        /* the parent is told of each step */
    const char *journal;  /* if set, only the current case runs, with this as its watch's */
} tn_runner;

/* Opens no device. Even if it fails, tn_runner_finish follows. */
tn_status tn_runner_start(tn_runner *runner, const tn_suite_options *options);

/* Settles the devices, and runs the cases from the current one on. */
tn_status tn_runner_go(tn_runner *runner);

/* Counts the current case, and hands it to the callback. */
void tn_runner_tell(tn_runner *runner, const tn_case_report *report);

tn_subject *tn_current_subject(const tn_runner *runner);

/* tn_prove, within the run's time for that. Gives JSON text to be freed, or NULL. */
char *tn_runner_prove(tn_runner *runner, const tn_specimen *specimen, double timeout);

/* The status of the whole run. */
tn_status tn_runner_finish(tn_runner *runner, tn_status status, tn_check_counts *counts);

/* ---- isolation.c ---- */

/* In a child: the current case has reached a step, "started", "found" or "done". */
void tn_send_case(const tn_runner *runner, const char *step, const tn_case_report *report);

#endif
