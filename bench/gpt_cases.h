/* The cases that run the network of the gpt2 example. */
#ifndef TENON_BENCH_GPT_CASES_H
#define TENON_BENCH_GPT_CASES_H

#include "cases.h"

/* sizes: the batch, the tokens of each sequence, then the vocabulary, context, layers, heads and
 * width. Inputs: ids (batch, tokens + 1), a vector as long as there are heads, and the parameters.
 */
tn_status gpt_training_inputs(workload *work, const int64_t *sizes);
tn_tensor *gpt_training_step(workload *work);

/* The cache holds all the ids but the last, whose logits are the result. */
tn_status gpt_decoding_inputs(workload *work, const int64_t *sizes);
tn_tensor *gpt_decoding_step(workload *work);

/* The sizes for the live check, which would take minutes at the case's own. NULL for other cases.
 */
const int64_t *smaller_sizes_of(const bench_case *entry);

#endif
