/* What the examples' training runs share: ranks, checkpoints, resuming and Ctrl-C.
 *
 *     training run = {.path = path, .every = 100};
 *     training_join(&run);
 *     ...make run.state.model, .optimizer and .generator; note the settings...
 *     training_begin(&run);
 *     while (run.state.position < steps && !run.interrupted) {
 *         ...one step on this rank's share of batch number run.state.position...
 *         training_count_step(&run);
 *     }
 *     training_save(&run);
 *     return training_leave(&run, "program", status);
 */
#ifndef EXAMPLES_TRAINING_H
#define EXAMPLES_TRAINING_H

#include <tenon/tenon.h>

typedef struct training {
    const char *path; /* of the checkpoint, which rank 0 writes; NULL for none */
    int64_t every;    /* steps between checkpoints; 0 for none on the way */
    tn_ranks ranks;
    tn_checkpoint state; /* its position counts steps; the program frees all but the extras */
    int interrupted;     /* the signal that any rank got, or 0 */
    int64_t saved;       /* the position of the checkpoint on disk, or -1 */
} training;

/* Comes before any tensor is made. Only rank 0 keeps its standard output. */
tn_status training_join(training *run);

/* Notes a setting, such as "--batch", that a run must share with the checkpoint that it resumes. */
tn_status training_note(training *run, const char *name, const char *format, ...) TN_PRINTF(3, 4);

/* Resumes from the checkpoint if there is one, has the optimiser average over the ranks, and, if
 * there is a path, starts to catch SIGINT and SIGTERM. A second one ends the process at once. */
tn_status training_begin(training *run);

/* Advances the position, agrees with the other ranks on `interrupted`, and saves if it is time. */
tn_status training_count_step(training *run);

/* Saves a checkpoint, unless there is no path or this position is saved already. */
tn_status training_save(training *run);

/* Reports a failure or an interruption on standard error, and gives the exit code. It follows
 * training_join even if that failed. */
int training_leave(training *run, const char *program, tn_status status);

#endif
