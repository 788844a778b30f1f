/* How long graphs of 10,000 and 100,000 nodes take to trace, and to compile with their gradients.
 * Compiling is the first run's time less the second's. */
#include <tenon/tenon.h>

#include <time.h>

static double milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

/* Each round is five nodes. */
static tn_tensor *elementwise(tn_tensor *x, tn_tensor *weight)
{
    return tn_add(tn_tanh(tn_multiply(tn_flip(x, TN_AXES(1)), weight)), tn_negative(x));
}

static tn_tensor *layer(tn_tensor *x, tn_tensor *weight)
{
    tn_tensor *hidden = tn_relu(tn_matmul(x, weight));
    return tn_add(x, tn_subtract(hidden, tn_sum(hidden, TN_AXES(1), true)));
}

static tn_status measure(const char *name, tn_tensor *(*round)(tn_tensor *, tn_tensor *), int nodes)
{
    tn_tensor *weight = tn_parameter(tn_zeros(TN_SHAPE(8, 8), TN_FLOAT32));
    tn_tensor *data = tn_zeros_like(weight);
    double times[4] = {milliseconds()};
    tn_status status = tn_trace_begin();
    tn_tensor *x = tn_placeholder("x", TN_SHAPE(8, 8), TN_FLOAT32, NULL);
    for (int i = 0; i < nodes; i += 5)
        x = round(x, weight);
    tn_tensor *gradient = NULL;
    tn_grad(tn_sum(x, TN_ALL_AXES, false), &weight, 1, NULL, &gradient);
    tn_trace_output("gradient", gradient);
    tn_graph *graph = NULL;
    status = status ? status : tn_trace_end(&graph);
    times[1] = milliseconds();
    for (int run = 0; !status && run < 2; run++) {
        status = tn_status_of(tn_graph_call(graph, &data, 1));
        times[2 + run] = milliseconds();
    }
    double compiling = 2 * times[2] - times[1] - times[3];
    if (!status)
        printf("%-12s %7d nodes: traced in %6.1f ms, compiled in %7.1f ms, %.1f us a node\n", name,
               nodes, times[1] - times[0], compiling, 1e3 * compiling / nodes);
    tn_graph_free(graph);
    return status;
}

int main(void)
{
    tn_status status = TN_OK;
    for (int nodes = 10000; !status && nodes <= 100000; nodes *= 10) {
        tn_scope *scope = tn_scope_open();
        if (!(status = measure("element-wise", elementwise, nodes)))
            status = measure("layers", layer, nodes);
        tn_scope_close(scope);
    }
    if (status)
        fprintf(stderr, "tenon_compile: %s\n", tn_last_error());
    return status ? 2 : 0;
}
