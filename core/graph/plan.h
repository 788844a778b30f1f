/* A graph compiled for one binding of its dimensions and one layout of its inputs. */
#ifndef TENON_GRAPH_PLAN_H
#define TENON_GRAPH_PLAN_H

#include "graph/graph.h"
#include "graph/passes.h"

/* A tensor that a run gives. */
typedef struct tn_outcome {
    int buffer;
    tn_tensor *outline; /* NULL if there is none */
} tn_outcome;

/* A tape that is ready to run. */
typedef struct tn_routine {
    tn_tape tape;
    int *arguments; /* for each tensor that a run is given, its buffer */
    tn_outcome *outcomes;
    int *homes; /* the buffers that have a storage of their own */
    int argument_count, outcome_count, home_count;
    bool has_run;
} tn_routine;

/* A graph's sources are its inputs, then its captures. */
static inline int tn_source_count(const tn_graph *graph)
{
    return graph->ports[TN_PORT_INPUT].count + graph->capture_count;
}

/* What a run starts from. */
typedef struct tn_binding {
    tn_extent dimensions[TN_MAX_DIMENSIONS];
    int input_count, source_count;
    /* The sources, and then for each the gradient that it holds, if the run reads that. */
    tn_tensor **tensors;
} tn_binding;

typedef struct tn_graph_plan {
    _Atomic int64_t references; /* the graph's, and those of autograd nodes */
    struct tn_graph_plan *next;
    int64_t *key;
    int key_length;
    bool *written; /* for each tensor of the binding */
    /* Its outcomes are the graph's results, then the gradient that each source is left with. */
    tn_routine forward;

    /* If its results have gradients: the sources and the results as they were recorded, with the
     * autograd graph between them, and the backward passes that have been compiled from that. */
    uint32_t serial;
    tn_tensor **recorded;
    int recorded_count;
    struct tn_backward_plan *backwards;
} tn_graph_plan;

/* ---- compile.c ---- */

/* The tensors of the binding may be outlines. */
tn_status tn_compile(const tn_graph *graph, const tn_binding *binding, uint32_t skipped,
                     tn_graph_plan **plan);
void tn_plan_release(tn_graph_plan *plan);

/* Whether the run deals with the gradient that a source holds. */
bool tn_holds_gradient(const tn_graph *graph, const tn_binding *binding, int source);
const tn_value *tn_source_value(const tn_graph *graph, int source);

/* While recording: a tensor like `x`, in a buffer that each run binds. */
tn_tensor *tn_record_argument(tn_tape *tape, const tn_tensor *x, int *buffer);

/* While recording: notes the outcomes, which may be NULL. What is alive now outlives a run. */
tn_status tn_close_routine(tn_routine *routine, tn_tensor *const *outcomes, int count);

/* After the recording. */
tn_status tn_finish_routine(tn_routine *routine, uint32_t skipped);
void tn_routine_free(tn_routine *routine);

/* ---- execute.c. The caller holds the graph's lock. ---- */

/* `outcomes` get references that belong to the caller, or NULL. Until tn_routine_done, which must
 * follow, the buffers still have their storage. */
tn_status tn_routine_run(tn_graph *graph, tn_routine *routine, tn_tensor *const *arguments,
                         tn_tensor **outcomes);
void tn_routine_done(tn_routine *routine);

tn_operand tn_operand_for(const tn_tape *tape, const tn_use *use);

/* Launches it. If the backend declines a fused step, its members run one by one. */
tn_status tn_run_launch(const tn_tape *tape, const tn_step *step);

/* ---- members.c ---- */

/* Runs a fused step's members one by one, each through `run`. With `outputs`, those of the step are
 * left alone, and these get contiguous tensors in the current scope. */
typedef tn_status (*tn_step_runner)(const tn_tape *tape, const tn_step *step, void *context);
tn_status tn_run_members(const tn_tape *tape, const tn_step *step, tn_step_runner run,
                         void *context, tn_tensor **outputs);

/* ---- watch.c ---- */

/* Whether an interceptor needs to see the step. If not, it counts as seen. */
bool tn_is_watched(const tn_step *step);

/* Runs a launch as the call of an op, for the interceptors to see. */
tn_status tn_run_watched(const tn_tape *tape, const tn_step *step);

/* Hands a call to the interceptors, with the label and the direction of the step that it is. */
tn_status tn_intercept_step(const tn_step *step, tn_invocation *invocation);

/* ---- run.c ---- */

/* A scalar as a tensor of the input's dtype, on its device, if it is of that kind. Anything else is
 * returned as it is. */
tn_tensor *tn_fit_scalar(const tn_value *input, tn_tensor *x);

/* As tn_graph_run, for all the results, which get references that belong to the caller. */
tn_status tn_run_graph(tn_graph *graph, tn_tensor *const *inputs, tn_tensor **results);

/* A plan for the sizes of the latest run or of the examples, which belongs to the caller. */
tn_status tn_plan_to_show(tn_graph *graph, bool optimised, tn_graph_plan **plan);
void tn_forget_plans(tn_graph *graph);

/* ---- differentiate.c ---- */

/* Gives the results of a run, whose routine is not yet done, one autograd node. */
tn_status tn_attach_history(tn_graph *graph, tn_graph_plan *plan, const tn_binding *binding,
                            tn_tensor **results);
void tn_free_backward_plans(tn_graph_plan *plan);

/* As tn_backward_with, and a compiled run on the way leaves their gradients in its ports. */
tn_status tn_backward_to_ports(tn_graph *graph, tn_tensor *output, tn_tensor *cotangent);

#endif
