/* The commands, and what they share. Each runs in a scope that main has opened. */
#ifndef GPT2_COMMANDS_H
#define GPT2_COMMANDS_H

#include "common/training.h"
#include "folder.h"
#include "options.h"
#include "tokenizer.h"

#include <time.h>

/* `tokens` are those of the text that was given. The weights are not loaded yet. */
tn_status generate(const options *chosen, language_model *model, token_list *tokens);
tn_status score(const options *chosen, language_model *model, const token_list *tokens);

/* `run` has joined the other ranks. */
tn_status train(const options *chosen, language_model *model, training *run);

/* The mean loss over all but the first of `ids` (2 or more), in windows that do not overlap. */
tn_status mean_loss(const gpt2 *network, tn_tensor *ids, int64_t window, double *loss);

static inline double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

#endif
