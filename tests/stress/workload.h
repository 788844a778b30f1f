/* What the stress tests share: a small model in training, and the places of their files. */
#ifndef TENON_TESTS_WORKLOAD_H
#define TENON_TESTS_WORKLOAD_H

#include <tenon/tenon.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Ends the program, with the library's last message, unless the condition holds. */
#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
void require(bool holds, const char *text, const char *file, int line);

/* Ends a child of fork with no exit handlers, but keeps its counts for scripts/coverage. */
_Noreturn void end_child(int status);

tn_tensor *total(tn_tensor *x);

/* The file of one of tests/plugins. It lasts until the thread's next call. */
const char *test_plugin(const char *name);

/* Moves into a new folder, which is removed with its files when this process exits. */
void enter_scratch_folder(void);
void empty_scratch_folder(void);

enum { FEATURES = 4, CLASSES = 3 };

/* It starts as zeros, and may be freed after a failure. */
typedef struct trainer {
    tn_layer *model;
    tn_optimizer *optimizer;
    tn_tensor *generator;
    tn_graph *step; /* if set, steps run through it */
} trainer;

tn_status trainer_start(trainer *t, uint64_t seed);
tn_status trainer_trace(trainer *t);
void trainer_free(trainer *t);

/* `x` is (batch, length, FEATURES), and `labels` (batch). `loss` may be NULL. */
tn_status trainer_step(trainer *t, tn_tensor *x, tn_tensor *labels, double *loss);

/* The same on a batch that it draws. */
tn_status trainer_step_on_noise(trainer *t, int64_t batch, int64_t length, double *loss);

#endif
