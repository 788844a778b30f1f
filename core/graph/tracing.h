/* A thread's trace in progress. */
#ifndef TENON_GRAPH_TRACING_H
#define TENON_GRAPH_TRACING_H

#include "graph/graph.h"

/* Records see concrete sizes only, so each call is inferred in three trials: with the examples,
 * with larger dimensions, and with smaller ones. A size that differs between them is named. */
enum { TN_TRIALS = 3, TN_TRIAL_FAILED = -1 };

typedef enum tn_gradient_state {
    TN_GRADIENT_AS_BEFORE,
    TN_GRADIENT_ABSENT,
    TN_GRADIENT_PRESENT
} tn_gradient_state;

/* What is known of a value only while it is traced. */
typedef struct tn_traced_value {
    tn_shape trials[TN_TRIALS]; /* the rank is TN_TRIAL_FAILED if a call before it was refused */
    bool varies;                /* a dimension had a part in it */
    uint32_t fixed_axes;        /* that have a TN_VERTEX_FIXED_SIZE */
    tn_gradient_state gradient;
    int visited; /* by the search of the vertex with this number */
} tn_traced_value;

typedef struct tn_tracing {
    tn_graph *graph;
    uint32_t serial; /* never 0 */
    bool inferring;
    tn_traced_value *values;
    int value_capacity;
    tn_table captured; /* from tn_capture_key to the value */
    tn_status status;  /* the first failure that the program might not notice */
    char message[TN_MESSAGE_SIZE];
} tn_tracing;

extern _Thread_local tn_tracing *tn_this_trace;

/* ---- tracing.c ---- */

/* Makes the thread's message that of the whole trace, and returns `status`. */
tn_status tn_fail_trace(tn_status status);

/* Adds a copy of the vertex, and `value_count` values that are still to be described. */
tn_status tn_add_vertex(const tn_vertex *vertex, int *first_value);

/* Fills in a new value from its shapes in the trials. */
void tn_describe_value(int value, tn_dtype dtype, tn_device *device, const tn_shape *trials,
                       bool varies);

/* The value that a tensor is, a scalar or a capture if need be. TN_NO_VALUE for NULL. */
tn_status tn_value_of(tn_tensor *x, int *value);

/* The same where only a tensor will do: a scalar becomes one, of that dtype. */
tn_status tn_tensor_value_of(tn_tensor *x, tn_dtype dtype, int *value);

/* Handles with one key are one capture. */
uint64_t tn_capture_key(const tn_tensor *x);

/* A handle that belongs to the caller; NULL if there is no memory. */
tn_tensor *tn_new_symbol(int value);

/* ---- extent.c ---- */

/* The value that an extent is, or TN_NO_VALUE for a plain number. Fails for one that is near a
 * token, as the result of C arithmetic on one is. */
tn_status tn_token_value(tn_extent extent, int *value);
tn_status tn_real_token_value(double real, int *value);
tn_extent tn_token_for(int value);

/* For tn_size and its kin. */
void tn_watch_size(const tn_tensor *x, uint32_t axes);

/* ---- trace_call.c and trace_gradient.c: slots of the tracer ---- */

tn_status tn_trace_call(tn_invocation *invocation);
tn_status tn_trace_gradient(tn_gradient_call call, tn_tensor *const *inputs,
                            tn_tensor *const *targets, int target_count, tn_tensor **results);
bool tn_traced_has_grad(const tn_tensor *parameter);

#endif
