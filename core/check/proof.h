/* From a call that fails to a small file that shows it. */
#ifndef TENON_CHECK_PROOF_H
#define TENON_CHECK_PROOF_H

#include "check/check.h"

#include <jansson.h>

/* ---- specimen.c ---- */

typedef struct tn_held {
    enum { TN_HELD_ABSENT, TN_HELD_SCALAR, TN_HELD_TENSOR } kind;
    tn_dtype dtype;
    tn_memory_kind memory;
    tn_number scalar;
    tn_layout layout;
    int64_t length; /* of `bytes`, in elements: all that the layout reaches, and the gaps */
    unsigned char *bytes;
} tn_held;

/* A call with its inputs in host memory, so that it depends on no device. */
struct tn_specimen {
    const tn_op *op;
    tn_attribute attributes[TN_MAX_ATTRIBUTES]; /* a device among them is NULL */
    tn_held inputs[TN_MAX_INPUTS];
    tn_sum_rule sums;
    char device[80], against[80];
};

/* These give NULL, with a message, if they fail. */
tn_specimen *tn_specimen_of(const tn_op_call *call, tn_device *against, tn_sum_rule sums);
tn_specimen *tn_specimen_copy(const tn_specimen *specimen);
void tn_specimen_free(tn_specimen *specimen);

/* Copies one tensor to the host. The caller frees the bytes, even on failure. */
tn_status tn_held_of(const tn_tensor *x, tn_held *held);

/* Sets the bytes to new zeros for all that the layout reaches. */
tn_status tn_held_allocate(tn_held *held);

/* An input as a tensor, in the current scope; NULL if it is absent. */
tn_tensor *tn_held_on(const tn_held *held, tn_device *device);

/* Where specimens become tensors for files and for casts: ref. */
tn_status tn_host_device(tn_device **device);

/* From here to tn_leave_checker, new tensors go to `device` and to a new scope, no gradient is
 * recorded, and no interceptor sees a call. */
typedef struct tn_aside {
    tn_thread outer;
    tn_scope *scope;
} tn_aside;
tn_aside tn_enter_checker(tn_device *device);
void tn_leave_checker(const tn_aside *aside);

#define TN_SPECIMEN_LIMIT (INT64_C(1) << 31) /* elements in a tensor */

/* tn_infer for a call that no program made: it also checks what the ops that only the library calls
 * take on trust. `*elements` gets the most that an input or an output has. */
tn_status tn_infer_warily(const tn_op_call *call, tn_inference *inference, int64_t *elements);

/* The same from the shapes alone. */
tn_status tn_specimen_infer(const tn_specimen *specimen, int64_t *elements);

/* ---- resize.c ---- */

/* Axes that must have one size: a bit for each, by input, and by list attribute. */
typedef struct tn_tie {
    uint16_t axes[TN_MAX_INPUTS], entries[TN_MAX_ATTRIBUTES];
    int64_t size;
} tn_tie;

/* The smallest sets of axes that `infer` lets change together. Gives their number. */
enum { TN_MAX_TIES = 32 };
int tn_find_ties(const tn_specimen *specimen, tn_tie *ties);

/* Sets only the shapes and attributes. */
void tn_tie_resize(const tn_tie *tie, int64_t size, tn_specimen *specimen);

/* Each axis and each entry of a list that is above 1, as a tie of its own. Gives their number. */
int tn_list_sizes(const tn_specimen *specimen, tn_tie *sizes);

/* Where `changed` cannot take that size alone: a smaller size of `other` with which it can, or 0.
 */
int64_t tn_fitting_size(const tn_specimen *specimen, const tn_tie *changed, int64_t size,
                        const tn_tie *other);

/* What sets a layout apart from the plain one. */
enum {
    TN_TRAIT_TRANSPOSED = 1U << 0,
    TN_TRAIT_FLIPPED = 1U << 1,
    TN_TRAIT_GAPS = 1U << 2,
    TN_TRAIT_BROADCAST = 1U << 3,
    TN_TRAIT_OFFSET = 1U << 4,
    TN_TRAIT_OVERLAP = 1U << 5, /* no new layout has it */
    TN_TRAIT_END = 1U << 6,
};
uint32_t tn_traits_of(const tn_layout *layout);

/* Takes the positions from `start` up to `stop` out of the axes in `mask`, and lays out the rest
 * with those of its traits that are in `traits`. */
tn_status tn_held_cut(tn_held *held, uint32_t mask, int64_t start, int64_t stop, uint32_t traits);

/* ---- attempt.c ---- */

typedef struct tn_outcome {
    tn_finding finding; /* it failed if that has symptoms */
    tn_pattern pattern;
    char message[TN_MESSAGE_SIZE];
} tn_outcome;

/* Runs the call once, thoroughly. It fails only for a call that is invalid on the other device too,
 * or for want of a device. */
tn_status tn_attempt(const tn_specimen *specimen, tn_outcome *outcome);

/* The same in a child process, where only TN_SYMPTOM_FATAL is looked for. */
tn_status tn_attempt_apart(const tn_specimen *specimen, double timeout, tn_outcome *outcome);

/* ---- replay_file.c ---- */

/* The op, the attributes and the inputs' layouts, as the file has them. */
json_t *tn_specimen_json(const tn_specimen *specimen);

/* `notes` is an object, or NULL, whose keys are added to those. */
tn_status tn_specimen_save(const tn_specimen *specimen, json_t *notes, const char *path);

/* `*notes` gets all of the file's JSON. */
tn_status tn_specimen_load(const char *path, tn_specimen **specimen, json_t **notes);

/* ---- proof.c ---- */

/* Shrinks the call for at most about `seconds`, diagnoses it, and saves it in `folder`, which it
 * makes if need be. A `timeout` above 0 is for a call that crashes or hangs. The result has "file",
 * or else "not_saved" with the reason; docs/formats.md lists the other keys. It is NULL only for
 * want of memory. No interceptor sees the attempts, and the thread's message is kept. */
json_t *tn_prove(const tn_specimen *specimen, const char *folder, double seconds, double timeout);

/* The call in words, and for small inputs their values: the keys "call", "values" and "elements".
 */
json_t *tn_specimen_words(const tn_specimen *specimen);

/* NULL if nothing was wrong. */
json_t *tn_picture_json(const tn_pattern *pattern);

/* What the suites and tn_replay allow a proof. */
#define TN_PROOF_SECONDS 20.0

/* Any bytes as a JSON string, or null for NULL. */
json_t *tn_json_text(const char *text);

/* ---- apart.c ---- */

typedef struct tn_errand {
    void (*work)(void *context);                    /* in the child */
    bool (*listen)(json_t *message, void *context); /* in the parent; false ends the child */
    void *context;
    double timeout; /* the longest that the child may be silent */
} tn_errand;

/* TN_ERROR_CHECK, with a message that says how, if the child crashed, hung or lost its device. */
tn_status tn_run_apart(const tn_errand *errand);

/* In such a child, sends a message; NULL only shows that the child lives. It frees the message. */
void tn_tell_parent(json_t *message);

/* After a failure: ends such a child if the device goes on failing. The message is kept. */
void tn_give_up_if_lost(tn_device *device);

/* The seconds that `isolation`, which may be NULL, allows a child; 0 for no child at all. */
double tn_timeout_of(const tn_isolation *isolation);

double tn_seconds(void);

#endif
