/* Graphs: trace ordinary calls once, then run them fused, many times. */
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include <tenon/extent.h>

#include <stdio.h>

TN_BEGIN_DECLS

/* A graph belongs to the caller, not to a scope. Threads may share one, and take turns in it. */
typedef struct tn_graph tn_graph;

#define TN_MAX_DIMENSIONS 32         /* named in one graph */
#define TN_MAX_GRAPH_PORTS 4096      /* its inputs, outputs and kept nodes together */
#define TN_MAX_GRAPH_NODES (1 << 22) /* calls in one trace */

/* ---- Tracing ----
 * Between tn_trace_begin and tn_trace_end, this thread's ops and autograd calls are checked and
 * recorded, and nothing runs. Their results have shapes but no values.
 *
 * A tensor from outside is captured by reference: each run reads its values of that moment, and may
 * write them. So make parameters, optimisers and generators before the trace. Reading any tensor's
 * values, or asking tn_size for a size that depends on a named dimension, fails the trace. */

/* Fails if this thread is tracing already. */
TN_API tn_status tn_trace_begin(void);

/* Always ends the trace. On failure *graph is NULL. With a NULL `graph` the trace is dropped. */
TN_API tn_status tn_trace_end(tn_graph **graph);

/* Whether this thread is between those two calls. */
TN_API bool tn_is_tracing(void);

/* The dimension of that name, which the first call declares. Shapes are checked with `example`, or
 * with a small size if that is 0, and with two other sizes. A failure here fails the trace. */
TN_API tn_extent tn_dimension(const char *name, int64_t example);

/* For tn_placeholder. */
typedef struct tn_placeholder_options {
    tn_device *device;  /* NULL for the selected one */
    bool requires_grad; /* for tn_grad and tn_backward in the trace, and for tn_graph_grad */
    uint64_t reserved[4];
} tn_placeholder_options;

/* The graph's next input. Each size is a number or a dimension. */
TN_API tn_tensor *tn_placeholder(const char *name, tn_shape shape, tn_dtype dtype,
                                 const tn_placeholder_options *options);

/* Makes `x` the graph's next output. A failure, that of `x` too, also fails the trace. */
TN_API tn_status tn_trace_output(const char *name, tn_tensor *x);

/* Keeps the value and the gradient of `x` for tn_graph_value and tn_graph_grad, where they
 * might have been fused away. Gives a new reference to `x`. */
TN_API tn_tensor *tn_trace_keep(const char *name, tn_tensor *x);

/* A function to trace. It runs in a scope of its own. */
typedef tn_status (*tn_trace_function)(void *context, tn_tensor *const *inputs,
                                       tn_tensor **outputs);

/* For tn_trace. */
typedef struct tn_trace_options {
    /* For each input, NULL or the names of its first axes, with _ for one of fixed size: "batch",
     * or "_, length". */
    const char *const *dimensions;
    const char *const *input_names;  /* by default input0, input1, ... */
    const char *const *output_names; /* by default output0, output1, ... */
    uint64_t reserved[4];
} tn_trace_options;

/* Calls `function` once, on placeholders like `examples`, whose values are not read. */
TN_API tn_status tn_trace(tn_trace_function function, void *context, tn_tensor *const *examples,
                          int input_count, int output_count, const tn_trace_options *options,
                          tn_graph **graph);

/* Results, and gradients through them, outlive the graph. Does nothing for NULL. */
TN_API void tn_graph_free(tn_graph *graph);

/* ---- Running ----
 * The first run with given sizes and strides compiles them. A run has the effects that the traced
 * calls would have: on captured tensors, on inputs, and on the gradients that parameters hold. */

/* Inputs and outputs are in the order of their declaration; on failure every output is an error
 * tensor. In grad mode the outputs have first derivatives, as an op's do, unless the graph calls
 * tn_backward or writes a parameter. Called in a trace, it adds its nodes to that. */
TN_API tn_status tn_graph_run(tn_graph *graph, tn_tensor *const *inputs, int input_count,
                              tn_tensor **outputs, int output_count);

/* The same, for a graph with one output. */
TN_API tn_tensor *tn_graph_call(tn_graph *graph, tn_tensor *const *inputs, int input_count);

/* Gives its size, for all later runs, to a dimension that no input has. */
TN_API tn_status tn_graph_set_dimension(tn_graph *graph, const char *name, int64_t size);

/* ---- Running by name. The graph holds the inputs and the latest results. ---- */

/* Holds `x` as that input, for all later calls of tn_graph_forward. */
TN_API tn_status tn_graph_set(tn_graph *graph, const char *input, tn_tensor *x);
/* As tn_graph_run, on the inputs that the graph holds. Fails if one was never set. */
TN_API tn_status tn_graph_forward(tn_graph *graph);

/* As tn_backward_with, from an output or a kept node of the latest tn_graph_forward. */
TN_API tn_status tn_graph_backward(tn_graph *graph, const char *name, tn_tensor *cotangent);

/* These two take the name of an input, an output or a kept node. The gradient is that of the latest
 * tn_graph_backward. */
TN_API tn_tensor *tn_graph_value(tn_graph *graph, const char *name);
TN_API tn_tensor *tn_graph_grad(tn_graph *graph, const char *name);

/* ---- What a graph has ---- */

/* A port is a value that has a name. */
typedef enum tn_port_kind { TN_PORT_INPUT, TN_PORT_OUTPUT, TN_PORT_KEPT } tn_port_kind;

/* One port, as it was traced. */
typedef struct tn_port_info {
    const char *name; /* this and the texts below live as long as the graph */
    tn_dtype dtype;
    tn_shape shape;                      /* with each dimension at its example */
    const char *dimensions[TN_MAX_RANK]; /* NULL for a fixed size, "?" for one that is derived */
    uint64_t reserved[4];
} tn_port_info;

/* These two give the ports of one kind, in the order of their declaration. */
TN_API int tn_graph_port_count(const tn_graph *graph, tn_port_kind kind);
TN_API tn_status tn_graph_port_at(const tn_graph *graph, tn_port_kind kind, int position,
                                  tn_port_info *info);

/* The tensors that it captured, by position: the weights of a loaded graph. Each is borrowed from
 * the graph. NULL past the last. */
TN_API tn_tensor *tn_graph_capture_at(const tn_graph *graph, int position);

/* What compiling has made of a graph. */
typedef struct tn_graph_stats {
    int64_t nodes;        /* as traced */
    int64_t compilations; /* so far */
    /* Of the latest run, or 0 if that went op by op: */
    int64_t steps;         /* kernels, named ones included */
    int64_t scratch_bytes; /* for all that is not a result */
    int64_t reserved[8];
} tn_graph_stats;

/* The figures of this moment. */
TN_API tn_status tn_graph_get_stats(tn_graph *graph, tn_graph_stats *stats);

/* Switches passes off, in place of TENON_SKIP_PASSES: names between commas, from the manual's
 * table of passes. Without `lower` a graph runs op by op. */
TN_API tn_status tn_graph_skip_passes(tn_graph *graph, const char *names);

/* ---- Listings and files ---- */

/* How far a graph has come toward running. */
typedef enum tn_graph_stage {
    TN_GRAPH_TRACED,
    /* These two are kernels, for the sizes of the latest run or else of the examples. */
    TN_GRAPH_LOWERED, /* before any pass */
    TN_GRAPH_COMPILED,
} tn_graph_stage;

/* For tn_graph_print. */
typedef struct tn_graph_print_options {
    tn_graph_stage stage;
    bool dot;       /* Graphviz, in place of a listing */
    bool values;    /* a listing ends with those that tn_graph_value would give... */
    bool gradients; /* ...and tn_graph_grad */
    uint64_t reserved[4];
} tn_graph_print_options;

/* Lists the graph at one stage, by default as it was traced. */
TN_API tn_status tn_graph_print(FILE *stream, tn_graph *graph,
                                const tn_graph_print_options *options);

/* One .safetensors file, with the captured tensors' values of this moment. */
TN_API tn_status tn_graph_save(const char *path, tn_graph *graph);

/* All of it goes to the selected device. Plugins whose ops it calls must be loaded. */
TN_API tn_status tn_graph_load(const char *path, tn_graph **graph);

/* The key of a file's metadata that holds a graph. */
#define TN_GRAPH_KEY "tenon.graph"

TN_END_DECLS

#endif
