/* Autograd's record of one call. The walk over these is in autograd/. */
#ifndef TENON_DISPATCH_NODE_H
#define TENON_DISPATCH_NODE_H

#include "dispatch/op.h"

typedef struct tn_node tn_node;

/* An input or output of the call. The tensor has no history, so nodes form no cycle; one whose
 * values are not saved has only its shape. */
typedef struct tn_saved {
    tn_tensor *tensor; /* NULL for an optional input that was left out */
    int64_t version;
    tn_node *source; /* of an input that needs a gradient */
    int source_output;
} tn_saved;

/* A node that stands for many calls, and may have any number of inputs and outputs. */
typedef struct tn_custom_node {
    /* As tn_step_back. It may leave a gradient NULL. */
    tn_status (*step_back)(struct tn_custom_node *custom, tn_tensor *const *grads,
                           tn_tensor **gradients);
    void (*release_saved)(struct tn_custom_node *custom);
    void (*destroy)(struct tn_custom_node *custom);
} tn_custom_node;

struct tn_node {
    tn_history history;
    int64_t sequence; /* greater than that of every node behind it */
    const tn_op *op;  /* NULL for a parameter, which saves only its own shape, as an output */
    tn_device *device;
    tn_label *label; /* of the call, if something watched it */
    int input_count, output_count;
    tn_attribute *attributes;
    tn_tensor *grad;       /* a parameter's */
    tn_memory_kind memory; /* of that gradient */
    atomic_int readers;    /* of what it saved: twice their number, plus 1 once that is released */
    tn_custom_node *custom;
    tn_node *next_to_free;
    tn_saved saved[]; /* the inputs, then the outputs */
};

static inline tn_node *tn_node_of(const tn_tensor *x)
{
    return x ? (tn_node *)x->history : NULL;
}

static inline bool tn_any_needs_grad(const tn_op_call *call)
{
    for (int i = 0; i < call->input_count; i++)
        if (tn_node_of(call->inputs[i]))
            return true;
    return false;
}

/* Whether some tensor over the same memory needs a gradient, and `x` was not detached from it. */
static inline bool tn_base_needs_grad(const tn_tensor *x)
{
    return x->storage && !x->detached && atomic_load(&x->storage->grad_holders) > 0;
}

/* Gives the call's float outputs, which nobody else has yet, a node. */
tn_status tn_record(const tn_op_call *call);

/* A walk reads what a node saved only between these two. The first is false if that is gone. */
bool tn_node_begin_reading(tn_node *node);
void tn_node_end_reading(tn_node *node);

/* Frees what it saved once no walk is reading that. One that holds no memory stays as it is. */
void tn_node_release_saved(tn_node *node);

/* It saves nothing, and lives once a tensor has it for a history. NULL if there is no memory. */
tn_node *tn_new_custom_node(const tn_op *op, tn_custom_node *custom, tn_tensor *const *inputs,
                            int input_count, int output_count);

/* A new handle for the values of `x`, with a node that has no inputs. */
tn_tensor *tn_new_leaf(const tn_tensor *x);

#endif
