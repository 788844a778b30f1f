/* PageRank of the graph in a Matrix Market file, by power iteration on a sparse matrix. */
#include <tenon/tenon.h>

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: pagerank FILE [OPTION]...\n"
    "Ranks the nodes of a graph. Entry (i, j) of the matrix is the weight of a link from i to j.\n"
    "Nodes count from 1, as in a Matrix Market file.\n"
    "\n"
    "  --damping X        the chance of following a link, from 0 to below 1 (0.85)\n"
    "  --top N            how many nodes to list (10)\n"
    "  -o, --output FILE  saves every node's rank\n"
    "  --help             print this text\n"
    "\n"
    "Example: pagerank examples/pagerank/links.mtx --top 3\n";

enum { MOST_STEPS = 10000 };
static const double tolerance = 1e-12; /* of the sum of a step's changes */

typedef struct options {
    const char *input, *output;
    double damping;
    int64_t top;
} options;

static tn_tensor *total(tn_tensor *x)
{
    return tn_sum(x, TN_ALL_AXES, false);
}

static tn_status check_links(tn_tensor *links)
{
    if (tn_rank(links) != 2 || tn_size(links, 0) != tn_size(links, 1) || tn_size(links, 0) == 0)
        return tn_fail(TN_ERROR_SHAPE,
                       "a graph is a square matrix with a row or more, not shape %s",
                       tn_shape_text(tn_shape_of(links)).text);
    tn_tensor *weights = tn_sparse_values(links);
    double valid = 0;
    tn_status status =
        tn_item(tn_all(tn_logical_and(tn_isfinite(weights), tn_greater(weights, tn_scalar(0))),
                       TN_ALL_AXES, false),
                &valid);
    return status || valid != 0
               ? status
               : tn_fail(TN_ERROR_ARGUMENT, "a link's weight is negative, infinite or NaN");
}

/* (n, n), sparse: column i is how node i shares its rank among the nodes that it links to. */
static tn_tensor *transitions(tn_tensor *links)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *shares = tn_divide(links, tn_sum(links, TN_AXES(1), true));
    return tn_scope_return(scope, tn_matrix_transpose(shares));
}

/* What follows no link, from a jump or a dead end, is spread over all nodes. */
static tn_tensor *step(tn_tensor *moves, tn_tensor *ranks, double damping)
{
    tn_tensor *followed = tn_multiply(tn_matmul(moves, ranks), tn_scalar(damping));
    tn_tensor *rest = tn_subtract(tn_scalar(1), total(followed));
    return tn_add(followed, tn_divide(rest, tn_scalar_int(tn_size(ranks, 0))));
}

static tn_status iterate(tn_tensor *moves, double damping, tn_tensor *ranks, int *steps)
{
    double change = 1;
    tn_status status = TN_OK;
    for (*steps = 0; !status && change > tolerance; ++*steps) {
        if (*steps == MOST_STEPS)
            return tn_fail(TN_ERROR_ARGUMENT,
                           "the ranks still move after %d steps; lower --damping", MOST_STEPS);
        tn_scope *scope = tn_scope_open();
        tn_tensor *next = step(moves, ranks, damping);
        status = tn_item(total(tn_abs(tn_subtract(next, ranks))), &change);
        if (!status)
            status = tn_assign(ranks, next);
        tn_scope_close(scope);
    }
    return status;
}

static tn_status list_best(tn_tensor *ranks, int64_t count)
{
    tn_tensor *nodes, *best = tn_top_k(ranks, count, 0, true, &nodes);
    tn_status status = tn_status_of(best);
    for (int64_t i = 0; !status && i < count; i++) {
        double node = 0, rank = 0;
        status = tn_get(nodes, TN_INDEX(i), &node);
        if (!status)
            status = tn_get(best, TN_INDEX(i), &rank);
        if (!status)
            printf("node %.0f: %.6g\n", node + 1, rank);
    }
    return status;
}

static tn_status run(const options *chosen)
{
    tn_tensor *links = tn_to_sparse(tn_astype(tn_load(chosen->input, NULL), TN_FLOAT64));
    tn_status status = tn_status_of(links) ? tn_status_of(links) : check_links(links);
    if (status)
        return status;
    int64_t nodes = tn_size(links, 0);
    tn_tensor *ranks = tn_full(TN_SHAPE(nodes), 1 / (double)nodes, TN_FLOAT64);
    int steps;
    status = iterate(transitions(links), chosen->damping, ranks, &steps);
    if (!status && chosen->output)
        status = tn_save(chosen->output, ranks, NULL);
    if (status)
        return status;
    printf("%" PRId64 " nodes, %" PRId64 " links, %d steps on %s\n", nodes, tn_sparse_count(links),
           steps, tn_device_name(NULL));
    return list_best(ranks, chosen->top < nodes ? chosen->top : nodes);
}

static tn_status take_option(int code, options *chosen)
{
    char *end;
    if (code == 'd') {
        chosen->damping = strtod(optarg, &end);
        if (end == optarg || *end || !(chosen->damping >= 0 && chosen->damping < 1))
            return tn_fail(TN_ERROR_ARGUMENT,
                           "--damping takes a number from 0 to below 1, not '%s'", optarg);
    } else if (code == 't') {
        chosen->top = strtoll(optarg, &end, 10);
        if (end == optarg || *end || chosen->top < 0)
            return tn_fail(TN_ERROR_ARGUMENT, "--top takes a whole number, not '%s'", optarg);
    } else if (code == 'o') {
        chosen->output = optarg;
    } else {
        return tn_fail(TN_ERROR_ARGUMENT, "see pagerank --help");
    }
    return TN_OK;
}

int main(int count, char **words)
{
    static const struct option known[] = {{"damping", required_argument, NULL, 'd'},
                                          {"top", required_argument, NULL, 't'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    options chosen = {.damping = 0.85, .top = 10};
    tn_status status = TN_OK;
    for (int code; !status && (code = getopt_long(count, words, "o:", known, NULL)) != -1;) {
        if (code == 'h')
            return fputs(usage, stdout) < 0;
        status = take_option(code, &chosen);
    }
    if (!status && optind + 1 != count)
        status = tn_fail(TN_ERROR_ARGUMENT, "it takes one file; see pagerank --help");
    chosen.input = words[optind];
    tn_scope *scope = tn_scope_open();
    if (!status)
        status = run(&chosen);
    if (status)
        fprintf(stderr, "pagerank: %s\n", tn_last_error());
    tn_scope_close(scope);
    return status ? 2 : 0;
}
