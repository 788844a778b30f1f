/* A random function of tensors, which follows from a seed alone and can be traced. */
#ifndef TENON_CHECK_RANDOM_GRAPH_H
#define TENON_CHECK_RANDOM_GRAPH_H

#include <tenon/tensor.h>

typedef enum tn_graph_family {
    TN_GRAPHS_ELEMENTWISE, /* views, casts and writes, and no sum, so that every bit is fixed */
    TN_GRAPHS_SUMS,        /* also sums and products, of small integers, exact in any order */
    TN_GRAPHS_LAYERS,      /* also named kernels, all smooth and well-conditioned */
    TN_GRAPH_FAMILIES
} tn_graph_family;

typedef enum tn_graph_gradients {
    TN_GRADIENTS_NONE,
    TN_GRADIENTS_GRAD,     /* the function gives one as an output */
    TN_GRADIENTS_BACKWARD, /* it leaves one in `weight`, and steps along it */
    TN_GRADIENTS_OUTSIDE,  /* its caller differentiates it */
    TN_GRADIENT_WAYS
} tn_graph_gradients;

enum { TN_RANDOM_INPUTS = 2, TN_RANDOM_OUTPUTS = 3 };

/* The inputs and outputs have shape (batch, rows, columns). */
typedef struct tn_random_graph {
    tn_graph_family family;
    tn_graph_gradients gradients;
    uint64_t seed;
    int length;
    int64_t rows, columns;
    tn_dtype dtype;
    /* What it captures: a (columns, columns) parameter, a (rows, columns) state, a generator. */
    tn_tensor *weight, *state, *generator;
} tn_random_graph;

/* A tn_trace_function, whose context is a tn_random_graph. */
tn_status tn_random_function(void *context, tn_tensor *const *inputs, tn_tensor **outputs);

#endif
