/* The passes over a tape. Each starts with fresh counts, takes time in proportion to the tape, and
 * leaves the bits of every element-wise result as they were. */
#ifndef TENON_GRAPH_PASSES_H
#define TENON_GRAPH_PASSES_H

#include "graph/tape.h"

#define TN_PASSES(X) \
    X(lower) \
    X(dead) \
    X(common) \
    X(views) X(pooling) X(constants) X(fuse) X(epilogue) X(recompute) X(order) X(memory)
#define TN_PASS_ENUMERATOR(name) TN_PASS_##name,
typedef enum tn_pass { TN_PASSES(TN_PASS_ENUMERATOR) TN_PASS_END } tn_pass;

extern const char *const tn_pass_names[TN_PASS_END];

/* A bit for each pass that is named; with NULL, in TENON_SKIP_PASSES. */
tn_status tn_read_skipped_passes(const char *names, uint32_t *skipped);

/* Runs those that are not skipped, and gives each buffer its home and each launch its kernel. */
tn_status tn_run_passes(tn_tape *tape, uint32_t skipped);

tn_status tn_drop_dead_steps(tn_tape *tape);
tn_status tn_merge_common_steps(tn_tape *tape);
tn_status tn_fold_views(tn_tape *tape);
tn_status tn_pool_before_relu(tn_tape *tape);
tn_status tn_mark_constants(tn_tape *tape);
tn_status tn_fuse_maps(tn_tape *tape);
tn_status tn_fuse_epilogues(tn_tape *tape);
tn_status tn_recompute_values(tn_tape *tape);
tn_status tn_order_steps(tn_tape *tape);
tn_status tn_plan_memory(tn_tape *tape, bool reuse);

#endif
