/* What the tests of graphs share. */
#ifndef TENON_TESTS_GRAPHS_H
#define TENON_TESTS_GRAPHS_H

#include "support/support.h"

#define TENSORS(...) \
    (tn_tensor *const[]){__VA_ARGS__}, sizeof((tn_tensor *[]){__VA_ARGS__}) / sizeof(void *)

/* A suite whose graphs are freed after each test. */
void free_graphs(void);
#define GRAPH_SUITE(name) TestSuite(name, .init = open_scope, .fini = free_graphs)
tn_graph *owned(tn_graph *graph);

/* Begins a trace, and gives its float32 input "x", whose first axis is the dimension "batch". */
tn_tensor *begin_with_batch(tn_shape example);

/* Begins one whose input "x" has a fixed shape. */
tn_tensor *begin_with(tn_shape shape);

/* Ends the trace with the output "y". */
tn_graph *end_with(tn_tensor *y);

tn_tensor *run_on(tn_graph *graph, tn_tensor *x);
tn_tensor *total(tn_tensor *x);
tn_graph_stats stats_of(tn_graph *graph);

/* It lasts until the next call. */
const char *listing_of(tn_graph *graph, tn_graph_print_options options);

const char *text_lacks(const char *text, const char *const *words);
#define EXPECT_TEXT(text, ...) \
    EXPECT_NOTHING(text_lacks(text, (const char *const[]){__VA_ARGS__, NULL}))

const char *count_differs(int64_t found, int64_t expected);
#define EXPECT_COUNT(found, expected) EXPECT_NOTHING(count_differs(found, expected))

#endif
