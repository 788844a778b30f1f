/* Drift: how two backends' results part over a whole computation, and whether rounding is why. */
#ifndef TENON_DRIFT_H
#define TENON_DRIFT_H

#include <tenon/live.h>
#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* One call of both runs. */
typedef struct tn_drift_step {
    tn_call_site site; /* its number is 0 where there is no such call */
    /* Of the result that differs most: the largest difference, and that over the largest size in
     * the second run. Infinite where only one side is finite. */
    double absolute, relative;
    int64_t different, compared; /* elements of all its results */
    bool discrete;               /* it decides: a position, a comparison, a rounding to whole */
    bool sampled;                /* not all elements were recorded */
    uint64_t reserved[4];
} tn_drift_step;

/* Why two runs differ. */
typedef enum tn_drift_verdict {
    TN_DRIFT_NONE,     /* every result has the same bits */
    TN_DRIFT_ROUNDING, /* results differ, and no call was out of bounds for its own inputs */
    TN_DRIFT_PROGRAM, /* the runs had other data, or made other calls, before any result differed */
    TN_DRIFT_FAULT,   /* a call was out of bounds for its own inputs */
} tn_drift_verdict;

/* What a comparison found. */
typedef struct tn_drift {
    tn_drift_verdict verdict;
    char device[96], against[96]; /* the devices that ran the calls */
    int64_t calls;                /* that were compared. Views are not */
    int64_t unchecked;            /* of those, with no bound that says anything */
    tn_drift_step first, largest, last;
    tn_drift_step flip;  /* the first discrete result that differs */
    tn_call_site fault;  /* the first call that was out of bounds, in either run */
    tn_call_site parted; /* where the runs stopped making the same calls */
    /* Sentences, or "". */
    char flip_text[1024], fault_text[2048], parted_text[1024], explanation[1024];
    uint64_t reserved[8];
} tn_drift;

/* For tn_compare_backends and tn_drift_compare. */
typedef struct tn_drift_options {
    tn_device *device;  /* NULL for the selected one */
    tn_device *against; /* NULL for ref */
    tn_device *oracle;  /* bounds both runs' calls; NULL for ref if that is either, else cpu */
    void (*step)(void *context, const tn_drift_step *step); /* called for each call, in order */
    void *context;                                          /* for `step` */
    uint64_t reserved[8];
} tn_drift_options;

/* Each run gets its own copies of the inputs, as parameters where these need gradients, and makes
 * its new tensors on its own device. It runs in a scope. */
typedef tn_tensor *(*tn_drift_function)(void *context, tn_tensor *const *inputs);

/* Runs the function on both devices, and compares all its calls on this thread and then its result.
 * TN_OK if they are the same or rounding explains the difference, and else TN_ERROR_CHECK. In both
 * cases `drift`, unless it is NULL, is filled in. */
TN_API tn_status tn_compare_backends(tn_drift_function function, void *context,
                                     tn_tensor *const *inputs, int input_count,
                                     const tn_drift_options *options, tn_drift *drift);

/* ---- The same in parts, for runs in other processes ---- */

/* Writes this thread's calls to a file from now on, each with its results and with how it stands
 * to its bound on `oracle` (NULL for ref). A NULL path ends the record. The variable TENON_RECORD
 * names a folder, in which each process takes the first free file of 0.record, 1.record and so on;
 * TENON_RECORD_ORACLE names the oracle. */
TN_API tn_status tn_drift_record(const char *path, tn_device *oracle);

/* Compares two records that this version wrote. Of the options it uses `step`. */
TN_API tn_status tn_drift_compare(const char *path, const char *against_path,
                                  const tn_drift_options *options, tn_drift *drift);

TN_END_DECLS

#endif
