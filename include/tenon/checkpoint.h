/* Checkpoints: all that a training run needs to go on, in one .safetensors file. */
#ifndef TENON_CHECKPOINT_H
#define TENON_CHECKPOINT_H

#include <tenon/layer.h>
#include <tenon/optimizer.h>

TN_BEGIN_DECLS

/* What is saved, or restored. A part that is NULL is left out. */
typedef struct tn_checkpoint {
    tn_layer *model;
    tn_optimizer *optimizer; /* with its rates, its place in the schedule and its loss scale */
    tn_tensor *generator;
    int64_t position; /* in the data, in the program's own unit */
    /* The program's own. Its tensors are saved and restored. Its metadata is saved, and must be the
     * same on loading: it is for the settings that a resumed run must keep. */
    tn_archive *extras;
    uint64_t reserved[4];
} tn_checkpoint;

/* Fails unless the name ends in .safetensors, as a checkpoint's must. */
TN_API tn_status tn_checkpoint_check_path(const char *path);

/* Replaces the file in one step, or leaves it as it was. */
TN_API tn_status tn_checkpoint_save(const char *path, const tn_checkpoint *checkpoint);

/* Writes the parts in place, so graphs that use them stay good, and sets the position. The
 * optimiser must be set up as the saved one was. If anything differs, or is missing, extra or
 * misshapen, the message lists it all, and nothing is changed. */
TN_API tn_status tn_checkpoint_load(const char *path, tn_checkpoint *checkpoint);

TN_END_DECLS

#endif
