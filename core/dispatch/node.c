/* Making and freeing autograd nodes. */
#include "dispatch/node.h"

#include <stdlib.h>

static _Atomic int64_t next_sequence;

/* By a list, not by recursion: a graph may be a million nodes deep. */
static void destroy(tn_history *history)
{
    for (tn_node *node = (tn_node *)history, *rest; node; node = rest) {
        rest = node->next_to_free;
        for (int i = 0; i < node->input_count + node->output_count; i++) {
            tn_node *source = node->saved[i].source;
            tn_release(node->saved[i].tensor);
            if (source && atomic_fetch_sub(&source->history.references, 1) == 1) {
                source->next_to_free = rest;
                rest = source;
            }
        }
        tn_release(node->grad);
        tn_label_release(node->label);
        if (node->custom)
            node->custom->destroy(node->custom);
        free(node);
    }
}

enum { RELEASED = 1, READER = 2 };

static void free_saved(tn_node *node)
{
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        tn_tensor *x = node->saved[i].tensor;
        node->saved[i].tensor = NULL; /* first, for a child that is forked in between */
        tn_release(x);
    }
    if (node->custom)
        node->custom->release_saved(node->custom);
}

bool tn_node_begin_reading(tn_node *node)
{
    int readers = atomic_load(&node->readers);
    while (!(readers & RELEASED))
        if (atomic_compare_exchange_weak(&node->readers, &readers, readers + READER))
            return true;
    return false;
}

void tn_node_end_reading(tn_node *node)
{
    if (atomic_fetch_sub(&node->readers, READER) == READER + RELEASED)
        free_saved(node);
}

void tn_node_release_saved(tn_node *node)
{
    if (!tn_node_begin_reading(node))
        return;
    bool holds_memory = node->custom != NULL;
    for (int i = 0; i < node->input_count + node->output_count; i++)
        holds_memory |= node->saved[i].tensor && node->saved[i].tensor->storage;
    if (holds_memory)
        atomic_fetch_or(&node->readers, RELEASED);
    tn_node_end_reading(node);
}

static tn_node *new_node(int input_count, int output_count, int attribute_count)
{
    size_t saved = (size_t)input_count + (size_t)output_count;
    tn_node *node = calloc(1, sizeof *node + saved * sizeof(tn_saved) +
                                  (size_t)attribute_count * sizeof(tn_attribute));
    if (!node)
        return NULL;
    node->history.destroy = destroy;
    node->sequence = atomic_fetch_add_explicit(&next_sequence, 1, memory_order_relaxed);
    node->input_count = input_count;
    node->output_count = output_count;
    node->attributes = (tn_attribute *)(node->saved + saved);
    return node;
}

static void link_source(tn_saved *saved, const tn_tensor *x)
{
    saved->source = tn_node_of(x);
    saved->source_output = x->output;
    if (saved->source)
        atomic_fetch_add_explicit(&saved->source->history.references, 1, memory_order_relaxed);
}

tn_node *tn_new_custom_node(const tn_op *op, tn_custom_node *custom, tn_tensor *const *inputs,
                            int input_count, int output_count)
{
    tn_node *node = new_node(input_count, output_count, 0);
    if (!node)
        return NULL;
    node->op = op;
    node->custom = custom;
    for (int i = 0; i < input_count; i++)
        link_source(&node->saved[i], inputs[i]);
    return node;
}

static bool save(tn_saved *saved, const tn_tensor *x, bool values)
{
    if (!x)
        return true;
    saved->tensor = values || x->form == TN_FORM_SCALAR ? tn_tensor_alias(x) : tn_tensor_outline(x);
    saved->version = x->storage ? atomic_load(&x->storage->version) : 0;
    link_source(saved, x);
    return saved->tensor != NULL;
}

tn_status tn_record(const tn_op_call *call)
{
    const tn_op_def *def = &call->op->def;
    bool differentiable = false;
    for (int i = 0; i < call->output_count; i++)
        differentiable |= tn_is_float(call->outputs[i]->dtype);
    if (!differentiable)
        return TN_OK;
    tn_node *node = new_node(call->input_count, call->output_count, def->attribute_count);
    if (!node)
        return tn_fail_host_memory(sizeof *node);
    node->op = call->op;
    node->device = call->device;
    if (tn_is_intercepted())
        node->label = tn_label_retain(tn_current_label());
    for (int i = 0; i < def->attribute_count; i++)
        node->attributes[i] = call->attributes[i];

    tn_saves saves = def->vjp ? def->saves : TN_SAVES_INPUTS;
    bool saved = true;
    for (int i = 0; i < call->input_count; i++)
        saved &= save(&node->saved[i], call->inputs[i],
                      saves == TN_SAVES_INPUTS || saves == TN_SAVES_BOTH);
    uint32_t hidden = tn_hidden_mask(def, call->output_count);
    for (int i = 0; i < call->output_count; i++)
        saved &= save(&node->saved[call->input_count + i], call->outputs[i],
                      saves == TN_SAVES_OUTPUTS || saves == TN_SAVES_BOTH ||
                          (def->vjp && hidden >> i & 1));
    if (!saved) {
        destroy(&node->history);
        return tn_status_of(tn_out_of_memory());
    }
    for (int i = 0; i < call->output_count; i++) {
        if (!tn_is_float(call->outputs[i]->dtype) || (def->constant_outputs | hidden) >> i & 1)
            continue;
        call->outputs[i]->detached = false;
        tn_set_history(call->outputs[i], &node->history, i);
    }
    return TN_OK;
}

tn_tensor *tn_new_leaf(const tn_tensor *x)
{
    tn_node *node = new_node(0, 1, 0);
    tn_tensor *leaf = tn_tensor_alias(x), *outline = tn_tensor_outline(x);
    if (!node || !leaf || !outline) {
        free(node);
        tn_release(leaf);
        tn_release(outline);
        return tn_out_of_memory();
    }
    node->saved[0].tensor = outline;
    node->device = x->device;
    node->memory = tn_memory_of(x);
    leaf->detached = false;
    tn_set_history(leaf, &node->history, 0);
    return tn_adopt(leaf);
}
