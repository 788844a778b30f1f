/* PyTorch's values, a scratch file, and the models that several suites use. */
#ifndef TENON_TESTS_NN_FIXTURE_H
#define TENON_TESTS_NN_FIXTURE_H

#include "support/support.h"

void nn_begin(void);
void nn_end(void);
#define NN_SUITE(name) TestSuite(name, .init = nn_begin, .fini = nn_end)

enum { STEPS = 20, SEEDS = 5, VOCABULARY = 11 };

/* A copy of a tensor of expected.safetensors. */
tn_tensor *expected(const char *format, ...) TN_PRINTF(1, 2);

/* Loads the tensors of that file whose names start with `prefix`, which must be just the model's.
 */
void load_expected(tn_layer *model, const char *prefix);

/* A name that ends in .safetensors. The file is removed after the test. */
const char *scratch_file(void);

/* A model that is freed after the test. */
tn_layer *new_model(void);

/* Tokens (batch, length) give logits: two causal blocks, and a head tied to the embedding. */
tn_layer *language_model(tn_naming naming, double dropout);

/* The loss of guessing each token of `text` from those before it. */
tn_tensor *language_loss(tn_layer *model, tn_tensor *text, tn_tensor *generator);

/* AdamW with two groups, clipping and a schedule. It is freed after the test. */
tn_optimizer *language_optimizer(tn_layer *model);

double item_of(tn_tensor *x);

/* The largest difference; NaN if there is one. */
double gap(tn_tensor *a, tn_tensor *b);

/* The same over all tensors of two models that have the same names. */
double model_gap(tn_layer *a, tn_layer *b);

#endif
