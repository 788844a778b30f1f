/* What the tests of graphs share. */
#include "graph/graphs.h"

#include <inttypes.h>

static tn_graph *graphs[32];
static int graph_count;

void free_graphs(void)
{
    while (graph_count)
        tn_graph_free(graphs[--graph_count]);
    close_scope();
}

tn_graph *owned(tn_graph *graph)
{
    return graphs[graph_count++] = graph;
}

tn_tensor *begin_with(tn_shape shape)
{
    ASSERT_OK(tn_trace_begin());
    return tn_placeholder("x", shape, TN_FLOAT32, NULL);
}

tn_tensor *begin_with_batch(tn_shape example)
{
    ASSERT_OK(tn_trace_begin());
    example.sizes[0] = tn_dimension("batch", example.sizes[0]);
    return tn_placeholder("x", example, TN_FLOAT32, NULL);
}

tn_graph *end_with(tn_tensor *y)
{
    tn_graph *graph;
    tn_trace_output("y", y);
    ASSERT_OK(tn_trace_end(&graph));
    return owned(graph);
}

tn_tensor *run_on(tn_graph *graph, tn_tensor *x)
{
    return tn_graph_call(graph, &x, 1);
}

tn_tensor *total(tn_tensor *x)
{
    return tn_sum(x, TN_ALL_AXES, false);
}

tn_graph_stats stats_of(tn_graph *graph)
{
    tn_graph_stats stats;
    ASSERT_OK(tn_graph_get_stats(graph, &stats));
    return stats;
}

const char *listing_of(tn_graph *graph, tn_graph_print_options options)
{
    static char text[1 << 14];
    FILE *stream = fmemopen(text, sizeof text, "w");
    ASSERT_OK(tn_graph_print(stream, graph, &options));
    fclose(stream);
    return text;
}

const char *text_lacks(const char *text, const char *const *words)
{
    static char complaint[1 << 15];
    for (; *words; words++) {
        snprintf(complaint, sizeof complaint, "\"%s\" is not in:\n%s", *words, text);
        if (!strstr(text, *words))
            return complaint;
    }
    return "";
}

const char *count_differs(int64_t found, int64_t expected)
{
    static char complaint[64];
    snprintf(complaint, sizeof complaint, "%" PRId64 ", not %" PRId64, found, expected);
    return found == expected ? "" : complaint;
}
