/* A list of named tensors that is saved to an archive, or restored from one whole or not at all. */
#ifndef TENON_NN_STATE_H
#define TENON_NN_STATE_H

#include "nn/layer.h"

/* Start from zeros. The first failure stays in `status`, and later calls do nothing. */
typedef struct tn_state {
    struct tn_state_item *first, *last;
    tn_status status;
} tn_state;

/* These borrow what they are given, until tn_state_free. */
void tn_state_add(tn_state *state, tn_tensor *tensor, const char *name_format, ...) TN_PRINTF(3, 4);
void tn_state_add_layer(tn_state *state, tn_layer *layer, const char *prefix);

tn_status tn_state_put(const tn_state *state, tn_archive *archive, bool tied_too);

/* Of the options, it heeds `ignore` and `partial`. */
tn_status tn_state_restore(const tn_state *state, tn_archive *archive,
                           const tn_state_options *options);

void tn_state_free(tn_state *state);

#endif
