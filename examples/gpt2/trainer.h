/* All that a training run works on. trainer.c sets it up, and train.c takes the steps. */
#ifndef GPT2_TRAINER_H
#define GPT2_TRAINER_H

#include "commands.h"
#include "step_log.h"

/* Its tensors belong to the scope in which it was opened. */
typedef struct trainer {
    options chosen; /* with every default filled in */
    language_model *model;
    training *run;
    tn_tensor *text, *validation_text; /* ids; the second may be NULL */
    tn_tensor *dropout_generator;      /* each rank's own; run->state.generator draws the windows */
    tn_graph *step;
    step_log losses, validation_losses; /* only rank 0 opens them */
} trainer;

/* Resumes from the checkpoint, if there is one. Close it even if this fails. */
tn_status trainer_open(trainer *state, const options *chosen, language_model *model, training *run);
void trainer_close(trainer *state);

/* The windows that all ranks together take in one step. */
static inline int64_t windows_per_step(const trainer *state)
{
    return state->chosen.batch * state->chosen.accumulate * state->run->ranks.count;
}

#endif
