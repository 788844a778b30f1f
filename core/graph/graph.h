/* A graph as it was traced: unlowered calls, in order, on numbered values. */
#ifndef TENON_GRAPH_GRAPH_INTERNAL_H
#define TENON_GRAPH_GRAPH_INTERNAL_H

#include "base/array.h"
#include "base/fork.h"
#include "dispatch/tracer.h"

#include <tenon/graph.h>

enum { TN_NO_VALUE = -1, TN_NAME_BYTES = 128 };

#define TN_DEPENDS_ON_DATA "its size depends on its data, so it cannot be traced"

typedef enum tn_vertex_kind {
    /* These give a tensor. `number` is a position among the inputs, or the captures. */
    TN_VERTEX_INPUT,
    TN_VERTEX_CAPTURE,
    TN_VERTEX_CONSTANT, /* a capture that nobody else has; each run starts from a copy */
    TN_VERTEX_SCALAR,   /* `scalar`, or its input, an extent */
    /* These give an extent. */
    TN_VERTEX_NUMBER,
    TN_VERTEX_DIMENSION,
    TN_VERTEX_SIZE,       /* of axis `number` of its input */
    TN_VERTEX_FIXED_SIZE, /* the same, read as a C number: it must stay as it was */
    TN_VERTEX_ARITHMETIC, /* `number` is a tn_arithmetic */
    /* These are calls. */
    TN_VERTEX_OP,
    TN_VERTEX_GRADIENT, /* `number` is a tn_gradient_call */
} tn_vertex_kind;

#define TN_ARITHMETICS(X) X(add) X(subtract) X(multiply) X(divide) X(minimum) X(maximum)
#define TN_ARITHMETIC_ENUMERATOR(name) TN_EXTENT_##name,
typedef enum tn_arithmetic { TN_ARITHMETICS(TN_ARITHMETIC_ENUMERATOR) TN_EXTENT_END } tn_arithmetic;

/* An attribute, or an element of a list, that is an extent. */
typedef struct tn_patch {
    int attribute, element, value;
} tn_patch;

typedef struct tn_vertex {
    tn_vertex_kind kind;
    bool no_grad;
    int input_count, patch_count;
    int first_value, value_count;
    int64_t number;
    tn_number scalar;
    const tn_op *op;
    tn_device *device;
    tn_label *label;
    /* One block holds these three. */
    tn_attribute *attributes;
    tn_patch *patches;
    int *inputs; /* TN_NO_VALUE for one that was left out */
} tn_vertex;

enum { TN_AXIS_FIXED, TN_AXIS_DERIVED = UINT8_MAX };

typedef struct tn_value {
    int vertex;
    int last_use; /* a vertex, or INT_MAX */
    tn_dtype dtype;
    tn_device *device;
    tn_shape shape;            /* of the examples; an extent's is that one number */
    uint8_t axes[TN_MAX_RANK]; /* TN_AXIS_FIXED, TN_AXIS_DERIVED, or a dimension plus one */
    bool needs_grad;
    bool is_target; /* of a call of tn_grad */
    /* Of a parameter: whether the graph deals with the gradient that it holds, and whether the one
     * from before the run counts. */
    bool touches_gradient, reads_gradient;
} tn_value;

typedef struct tn_port {
    char name[TN_NAME_BYTES];
    int value;
    tn_tensor *held, *gradient; /* for tn_graph_value and tn_graph_grad */
} tn_port;

typedef struct tn_ports {
    tn_port *at;
    int count, capacity;
} tn_ports;

typedef struct tn_named_dimension {
    char name[TN_NAME_BYTES];
    int value;
    int64_t size; /* from tn_graph_set_dimension, or -1 */
} tn_named_dimension;

typedef struct tn_capture {
    tn_tensor *tensor;
    int value;
} tn_capture;

enum { TN_PORT_KINDS = TN_PORT_KEPT + 1 };

struct tn_graph {
    _Atomic int64_t references; /* the caller's, and those of autograd nodes */
    tn_vertex *vertices;
    tn_value *values;
    tn_capture *captures;
    int vertex_count, value_count, capture_count, dimension_count;
    int vertex_capacity, value_capacity, capture_capacity;
    tn_ports ports[TN_PORT_KINDS];
    tn_named_dimension dimensions[TN_MAX_DIMENSIONS];
    bool differentiates;  /* it calls tn_grad or tn_backward */
    bool calls_backward;  /* so its results need no gradient */
    bool holds_gradients; /* it deals with the gradients that parameters hold */

    /* The rest changes after the trace, under the lock. */
    tn_lock lock;
    uint32_t skipped;            /* a bit for each pass */
    struct tn_graph_plan *plans; /* the latest first */
    int64_t *key;                /* of the run in progress */
    int key_capacity;
    tn_storage *arenas[TN_MAX_DEVICES][2]; /* by memory kind; all plans share them */
    tn_graph_stats stats;
};

/* ---- graph.c ---- */

void tn_graph_release(tn_graph *graph);
void tn_graph_lock(tn_graph *graph);
void tn_graph_unlock(tn_graph *graph);

/* Outputs, then kept nodes. */
static inline int tn_result_count(const tn_graph *graph)
{
    return graph->ports[TN_PORT_OUTPUT].count + graph->ports[TN_PORT_KEPT].count;
}

static inline tn_port *tn_result_port(const tn_graph *graph, int position)
{
    int outputs = graph->ports[TN_PORT_OUTPUT].count;
    return position < outputs ? &graph->ports[TN_PORT_OUTPUT].at[position]
                              : &graph->ports[TN_PORT_KEPT].at[position - outputs];
}

/* NULL if there is none. `kind` may be NULL. */
tn_port *tn_find_port(const tn_graph *graph, const char *name, tn_port_kind *kind);

typedef struct tn_phrase {
    char text[512];
} tn_phrase;

/* "matmul", "backward", "input". */
const char *tn_vertex_name(const tn_vertex *vertex);

/* "input "x"", or "node 7 (matmul)". */
tn_phrase tn_describe_vertex(const tn_graph *graph, int vertex);

/* "(batch, 784)". */
tn_phrase tn_describe_shape(const tn_graph *graph, const tn_value *value);

extern const char *const tn_arithmetic_names[TN_EXTENT_END + 1];
extern const char *const tn_gradient_call_names[TN_CALL_SET_GRAD + 2];

/* ---- extent.c ---- */

tn_extent tn_extent_apply(tn_arithmetic arithmetic, tn_extent a, tn_extent b);

/* ---- replay.c ---- */

/* What a replay starts from. */
typedef struct tn_arguments {
    tn_tensor *const *inputs;
    tn_tensor *const *captures; /* NULL for the graph's own */
    const tn_extent *dimensions;
    /* If set, gives what stands for a device. */
    tn_status (*stand_in)(tn_device **device);
} tn_arguments;

/* Makes the calls again. `results` gets tn_result_count references that belong to the caller. */
tn_status tn_replay_graph(const tn_graph *graph, const tn_arguments *arguments,
                          tn_tensor **results);

/* Makes one call of autograd. Its results are in the current scope. */
tn_status tn_make_gradient_call(tn_gradient_call call, tn_tensor *const *inputs, int count,
                                tn_tensor **results);

/* Where an attribute keeps the extent of a patch. */
void tn_apply_patch(const tn_op *op, const tn_patch *patch, tn_extent extent,
                    tn_attribute *attributes);

#endif
