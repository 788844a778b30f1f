/* The walk over the graph. Threads may walk the same nodes at once, and it does not recurse. */
#include "autograd/autograd.h"

#include <stdlib.h>

typedef struct visit {
    tn_node *node;
    bool needed;       /* a target is here, or behind here */
    bool target;       /* its gradients are kept */
    size_t first_grad; /* in walk.grads */
} visit;

typedef struct walk {
    visit *visits; /* in the end, in order of sequence */
    size_t count, capacity;
    size_t *slots; /* a hash table, twice the capacity: positions in `visits`, plus one */
    tn_tensor **grads;
    size_t grad_count;
} walk;

static size_t *slot_for(const walk *w, const tn_node *node)
{
    size_t mask = 2 * w->capacity - 1;
    size_t place = (size_t)((uint64_t)node->sequence * UINT64_C(0x9e3779b97f4a7c15) >> 20) & mask;
    while (w->slots[place] && w->visits[w->slots[place] - 1].node != node)
        place = (place + 1) & mask;
    return &w->slots[place];
}

static visit *visit_of(const walk *w, const tn_node *node)
{
    size_t position = node && w->count ? *slot_for(w, node) : 0;
    return position ? &w->visits[position - 1] : NULL;
}

static bool index_visits(walk *w)
{
    free(w->slots);
    w->slots = calloc(2 * w->capacity, sizeof *w->slots);
    for (size_t i = 0; w->slots && i < w->count; i++)
        *slot_for(w, w->visits[i].node) = i + 1;
    return w->slots != NULL;
}

/* Nodes older than every target cannot lead to one. */
static bool reach(walk *w, tn_node *node, int64_t oldest)
{
    if (!node || node->sequence < oldest || visit_of(w, node))
        return true;
    if (w->count == w->capacity) {
        w->capacity = w->capacity ? 2 * w->capacity : 32;
        visit *visits = realloc(w->visits, w->capacity * sizeof *visits);
        if (!visits)
            return false;
        w->visits = visits;
        if (!index_visits(w))
            return false;
    }
    w->visits[w->count] = (visit){.node = node, .first_grad = w->grad_count};
    *slot_for(w, node) = w->count + 1;
    w->count++;
    w->grad_count += (size_t)node->output_count;
    return true;
}

static int by_sequence(const void *a, const void *b)
{
    int64_t first = ((const visit *)a)->node->sequence, second = ((const visit *)b)->node->sequence;
    return (first > second) - (first < second);
}

static tn_status survey(walk *w, const tn_roots *roots, int64_t oldest)
{
    bool fits = true;
    for (int i = 0; fits && i < roots->count; i++)
        fits = reach(w, tn_node_of(roots->outputs[i]), oldest);
    for (size_t next = 0; fits && next < w->count; next++)
        for (int i = 0; fits && i < w->visits[next].node->input_count; i++)
            fits = reach(w, w->visits[next].node->saved[i].source, oldest);
    if (fits && w->count) {
        qsort(w->visits, w->count, sizeof *w->visits, by_sequence);
        w->grads = calloc(w->grad_count, sizeof(tn_tensor *));
        fits = w->grads && index_visits(w);
    }
    if (fits)
        return TN_OK;
    tn_fail_host_memory(w->capacity * sizeof(visit));
    return TN_ERROR_MEMORY;
}

/* Of a custom node, only whether any is. */
static uint32_t wanted_inputs(const walk *w, const tn_node *node)
{
    uint32_t wanted = 0;
    for (int i = 0; i < node->input_count; i++) {
        const visit *source = visit_of(w, node->saved[i].source);
        wanted |= (uint32_t)(source && source->needed) << i % 32;
    }
    return wanted;
}

static tn_status add_gradient(walk *w, const tn_node *node, int output, tn_tensor *gradient)
{
    const visit *v = visit_of(w, node);
    if (!v || !v->needed)
        return TN_OK;
    tn_tensor **held = &w->grads[v->first_grad + (size_t)output];
    tn_tensor *sum = tn_retain(*held ? tn_add(*held, gradient) : gradient);
    tn_release(*held);
    *held = sum;
    return tn_status_of(sum);
}

static tn_status step_op(walk *w, tn_node *node, tn_tensor *const *grads, uint32_t wanted)
{
    tn_tensor *gradients[TN_MAX_INPUTS];
    tn_status status = tn_step_back(node, grads, wanted, gradients);
    for (int i = 0; !status && i < node->input_count; i++)
        if (wanted >> i & 1)
            status =
                add_gradient(w, node->saved[i].source, node->saved[i].source_output, gradients[i]);
    return status;
}

static tn_status step_custom(walk *w, const tn_node *node, tn_tensor *const *grads)
{
    tn_tensor **gradients = calloc((size_t)node->input_count, sizeof(tn_tensor *));
    tn_status status = gradients ? node->custom->step_back(node->custom, grads, gradients)
                                 : tn_fail_host_memory((size_t)node->input_count * sizeof(void *));
    for (int i = 0; !status && i < node->input_count; i++)
        if (gradients[i])
            status =
                add_gradient(w, node->saved[i].source, node->saved[i].source_output, gradients[i]);
    free(gradients);
    return status;
}

static tn_status step(walk *w, const visit *v)
{
    tn_node *node = v->node;
    tn_tensor **grads = &w->grads[v->first_grad];
    uint32_t wanted = wanted_inputs(w, node);
    bool reached = false;
    for (int i = 0; i < node->output_count; i++)
        reached |= grads[i] != NULL;
    if (!reached || !wanted)
        return TN_OK;
    if (!tn_node_begin_reading(node))
        return tn_fail(TN_ERROR_AUTOGRAD,
                       "the gradient of %s: the tensors that it saved were freed by "
                       "tn_release_saved",
                       node->op->def.name);
    tn_scope *scope = tn_scope_open();
    tn_status status = node->custom ? step_custom(w, node, grads) : step_op(w, node, grads, wanted);
    tn_scope_close(scope);
    tn_node_end_reading(node);
    for (int i = 0; !v->target && i < node->output_count; i++) {
        tn_release(grads[i]);
        grads[i] = NULL;
    }
    return status;
}

static tn_status propagate(walk *w, const tn_roots *roots)
{
    for (size_t i = 0; i < w->count; i++)
        w->visits[i].needed = w->visits[i].target || wanted_inputs(w, w->visits[i].node);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < roots->count; i++)
        status = add_gradient(w, tn_node_of(roots->outputs[i]), roots->outputs[i]->output,
                              roots->cotangents[i]);
    for (size_t i = w->count; !status && i > 0; i--)
        status = step(w, &w->visits[i - 1]);
    return status;
}

static void finish(walk *w)
{
    for (size_t i = 0; w->grads && i < w->grad_count; i++)
        tn_release(w->grads[i]);
    free(w->grads);
    free(w->slots);
    free(w->visits);
}

tn_status tn_walk_to(const tn_roots *roots, tn_tensor *const *targets, int count,
                     tn_tensor **gradients)
{
    int64_t oldest = INT64_MAX;
    for (int i = 0; i < count; i++)
        if (tn_node_of(targets[i])->sequence < oldest)
            oldest = tn_node_of(targets[i])->sequence;
    walk w = {0};
    tn_status status = survey(&w, roots, oldest);
    for (int i = 0; !status && i < count; i++) {
        visit *v = visit_of(&w, tn_node_of(targets[i]));
        if (v)
            v->target = true;
    }
    if (!status)
        status = propagate(&w, roots);
    for (int i = 0; !status && i < count; i++) {
        const visit *v = visit_of(&w, tn_node_of(targets[i]));
        tn_tensor *gradient = v ? w.grads[v->first_grad + (size_t)targets[i]->output] : NULL;
        gradients[i] = gradient ? tn_adopt(tn_retain(gradient)) : NULL;
    }
    finish(&w);
    return status;
}

tn_status tn_walk_to_parameters(const tn_roots *roots,
                                tn_status (*collect)(tn_node *, tn_tensor *, void *), void *context)
{
    walk w = {0};
    tn_status status = survey(&w, roots, 0);
    for (size_t i = 0; !status && i < w.count; i++)
        w.visits[i].target = !w.visits[i].node->op;
    if (!status)
        status = propagate(&w, roots);
    for (size_t i = 0; !status && i < w.count; i++)
        if (w.visits[i].target && w.grads[w.visits[i].first_grad])
            status = collect(w.visits[i].node, w.grads[w.visits[i].first_grad], context);
    finish(&w);
    return status;
}

tn_status tn_release_saved(tn_tensor *x)
{
    if (tn_failed(x))
        return tn_status_of(x);
    if (tn_this_thread.tracer)
        return TN_OK;
    walk w = {0};
    tn_status status = survey(&w, &(tn_roots){&x, NULL, 1}, 0);
    for (size_t i = 0; !status && i < w.count; i++)
        tn_node_release_saved(w.visits[i].node);
    finish(&w);
    return status;
}
