/* Compiled graphs on cuda. */
#include "graph/graphs.h"

#include <stdlib.h>

GRAPH_SUITE(graph);

static long kernels_compiled(void)
{
    const char *output;
    run_shell("find \"$TENON_CACHE_DIR\" -type f | wc -l", &output);
    return strtol(output, NULL, 10);
}

Test(graph, a_new_batch_size_compiles_no_kernel)
{
    char folder[] = "/tmp/tenon-kernels-XXXXXX";
    cr_assert(mkdtemp(folder) && setenv("TENON_CACHE_DIR", folder, 1) == 0);
    tn_tensor *bias = tn_from_data((float[]){1, 2, 3}, TN_SHAPE(3), 0);
    tn_tensor *x = begin_with_batch(TN_SHAPE(4, 3));
    tn_tensor *scaled = tn_multiply(tn_add(x, bias), tn_extent_scalar(tn_extent_of(x, 0)));
    tn_graph *graph = end_with(total(tn_relu(scaled)));
    static const float zeros[3 * 101];
    long first = 0;
    for (int batch = 5; batch <= 101; batch += 48) {
        EXPECT_VALUES(run_on(graph, tn_from_data(zeros, TN_SHAPE(batch, 3), 0)), 6 * batch * batch);
        first = first ? first : kernels_compiled();
    }
    cr_expect_gt(first, 0);
    EXPECT_COUNT(kernels_compiled(), first);
    EXPECT_COUNT(stats_of(graph).compilations, 3);
    EXPECT_RUN("rm -r \"$TENON_CACHE_DIR\"", 0, "");
}
