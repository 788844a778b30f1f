/* The checker's suites, and replay files: holding one backend's results to another's. */
#ifndef TENON_CHECK_H
#define TENON_CHECK_H

#include <tenon/device.h>

#include <signal.h>

TN_BEGIN_DECLS

/* Cases of a suite, or calls of a program. */
typedef struct tn_check_counts {
    int64_t passed;
    int64_t failed;
    int64_t skipped; /* nothing could be concluded */
    int64_t reserved[5];
} tn_check_counts;

/* What is held to what. */
typedef enum tn_suite {
    TN_SUITE_OPS,    /* each op, and its backward pass, against another device */
    TN_SUITE_GRADS,  /* first and second derivatives against finite differences */
    TN_SUITE_SPARSE, /* sparse tensors against dense ones; TN_SUITE_OPS ends with these cases */
    TN_SUITE_GRAPHS, /* random graphs, and each op, compiled against eager on one device */
} tn_suite;

/* "ops"; NULL for a value that is no suite. */
TN_API const char *tn_suite_name(tn_suite suite);

/* How a case ended. */
typedef enum tn_verdict { TN_VERDICT_PASSED, TN_VERDICT_FAILED, TN_VERDICT_SKIPPED } tn_verdict;

/* What ran an op. If several did, the last in this list. */
typedef enum tn_route { TN_ROUTE_LOWERING, TN_ROUTE_NAMED_KERNEL, TN_ROUTE_HOST } tn_route;

/* One case that has run. Only the library makes one, so it may grow at its end. */
typedef struct tn_case_report {
    const char *op;
    int number; /* with the op and the seed, it fixes the case; -1 for a fault of the whole op */
    const char *dtype;
    const char *layout;
    const char *data;
    tn_verdict verdict;
    tn_route route;
    double worst;        /* the largest error, as a share of its bound */
    const char *message; /* why it failed or was skipped */
    uint64_t seed;
    /* NULL, or a JSON object with the replay file's path, the smallest call that fails and the
     * diagnosis. The manual's page on replay files lists its keys. */
    const char *proof;
} tn_case_report;

/* The two devices of a check. Only the library makes one, so it may grow at its end. */
typedef struct tn_check_sides {
    const char *device, *description;
    const char *against, *against_description; /* NULL if the suite uses no second device */
    bool emulated;                             /* the first of them is */
} tn_check_sides;

/* For tn_check_suite. */
typedef struct tn_suite_options {
    tn_suite suite;
    tn_device *device;  /* NULL for the selected one */
    tn_device *against; /* NULL for ref */
    const char *op;     /* NULL for all */
    uint64_t seed;
    const int *only_case; /* the number of the one case to run; NULL for all */
    /* An emulated device meets each op, dtype and layout, but not every mix of them unless this is
     * set. Other devices always do. */
    bool full;
    bool require_kernel; /* fail an op whose named kernel never ran */

    /* With either of these, the ops take turns at random cases until the first limit is reached. */
    double minutes;
    int64_t cases;
    const volatile sig_atomic_t *stop; /* if set, the run ends early once this is not 0 */

    /* If set, each op's first failure is shrunk, diagnosed and saved there as a replay file. The
     * folder is made when it is needed. */
    const char *folder;

    /* Called before the first case, and after each. The argument is valid during the call. */
    void (*begin)(void *context, const tn_check_sides *sides);
    void (*report)(void *context, const tn_case_report *report);
    void *context;
    uint64_t reserved[8];
} tn_suite_options;

/* Runs a suite in this process. TN_ERROR_CHECK if a case failed, or if none passed. */
TN_API tn_status tn_check_suite(const tn_suite_options *options, tn_check_counts *counts);

/* Names the devices of a check that runs in child processes, where a backend that crashes or hangs
 * fails only its case. CUDA does not survive fork, so the caller must not have opened it. */
typedef struct tn_isolation {
    const char *device;  /* as for tn_device_find */
    const char *against; /* NULL for ref */
    /* Seconds after which a case counts as hung: 60. If it is negative, no child is started, which
     * suits a debugger. */
    double timeout;
    uint64_t reserved[4];
} tn_isolation;

/* As tn_check_suite, whose two devices it ignores. The callbacks run in the calling process. */
TN_API tn_status tn_check_suite_isolated(const tn_suite_options *options,
                                         const tn_isolation *isolation, tn_check_counts *counts);

/* Runs the call in a replay file, by default on the device that the file names. TN_ERROR_CHECK if
 * it fails or nothing can be concluded. With that or TN_OK, `*facts` is a JSON object for the
 * caller to pass to free(). With a `folder`, a failure is shrunk, diagnosed and saved anew. */
TN_API tn_status tn_replay(const char *path, const tn_isolation *isolation, const char *folder,
                           char **facts);

TN_END_DECLS

#endif
