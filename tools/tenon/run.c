/* tenon run. */
#include "tensors.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct request {
    tn_load_options load;
    delivery results;
    const char *skipped;
} request;

static int port_named(const tn_graph *graph, const char *name, tn_port_info *info)
{
    for (int i = 0; tn_graph_port_at(graph, TN_PORT_INPUT, i, info) == TN_OK; i++)
        if (strcmp(info->name, name) == 0)
            return i;
    return -1;
}

/* A number or a table has no dtype of its own. A table has two axes, whatever it stands for. */
static tn_tensor *input_from(const request *r, const char *word, const tn_port_info *port)
{
    tn_tensor *x = scalar_from(word);
    if (x)
        return tn_device_of(x) ? tn_astype(x, port->dtype) : x;
    tn_load_options options = r->load;
    options.table_dtype = options.table_dtype ? options.table_dtype : port->dtype;
    source from;
    tn_status status = open_source(word, &options, &from);
    bool has_own = !status && !from.picked && tn_archive_has(from.archive, port->name);
    x = status ? tn_error(status)
               : tn_archive_get(from.archive, has_own ? port->name : from.picked);
    if (is_table(&from) && port->shape.rank == 1 && (tn_size(x, 0) == 1 || tn_size(x, 1) == 1))
        x = tn_reshape(x, TN_SHAPE(-1));
    if (is_table(&from) && port->shape.rank == 2 && tn_rank(x) == 1)
        x = tn_reshape(x, !port->dimensions[1] && port->shape.sizes[1] == 1 ? TN_SHAPE(-1, 1)
                                                                            : TN_SHAPE(1, -1));
    tn_archive_free(from.archive);
    return x;
}

/* NAME=VALUE, or for a graph with one input just its value, which may be a path with = in it. */
static tn_status take_argument(const request *r, tn_graph *graph, char *word, bool *given)
{
    tn_port_info port;
    char *equals = strchr(word, '=');
    bool has_one = tn_graph_port_count(graph, TN_PORT_INPUT) == 1;
    if (has_one && access(word, F_OK) == 0)
        equals = NULL;
    if (!equals && !has_one)
        return tn_fail(TN_ERROR_ARGUMENT, "\"%s\" is not NAME=FILE; `tenon show` lists the inputs",
                       word);
    if (equals)
        *equals = '\0';
    else
        tn_graph_port_at(graph, TN_PORT_INPUT, 0, &port);
    const char *name = equals ? word : port.name, *value = equals ? equals + 1 : word;
    int position = port_named(graph, name, &port);
    int64_t size;
    tn_tensor *number = position < 0 ? scalar_from(value) : NULL;
    if (number && tn_dtype_of(number) == TN_INT64 && !tn_read(number, &size, 1, TN_INT64))
        return tn_graph_set_dimension(graph, name, size)
                   ? tn_fail(TN_ERROR_ARGUMENT, "%s; `tenon show` lists its inputs and dimensions",
                             tn_last_error())
                   : TN_OK;
    if (position >= 0 && given[position])
        return tn_fail(TN_ERROR_ARGUMENT, "input \"%s\" is given twice", name);
    if (position >= 0)
        given[position] = true;
    return tn_graph_set(graph, name, position < 0 ? NULL : input_from(r, value, &port));
}

static tn_status run_graph(const request *r, tn_graph *graph, int count, char **words,
                           tn_archive *results)
{
    static bool given[TN_MAX_GRAPH_PORTS];
    tn_status status = r->skipped ? tn_graph_skip_passes(graph, r->skipped) : TN_OK;
    for (int i = 0; !status && i < count; i++)
        status = take_argument(r, graph, words[i], given);
    if (!status)
        status = tn_graph_forward(graph);
    tn_port_kind last =
        r->results.path && !holds_several(r->results.path) ? TN_PORT_OUTPUT : TN_PORT_KEPT;
    for (tn_port_kind kind = TN_PORT_OUTPUT; kind <= last; kind++) {
        tn_port_info port;
        for (int i = 0; !status && i < tn_graph_port_count(graph, kind); i++)
            if (!(status = tn_graph_port_at(graph, kind, i, &port)))
                status = tn_archive_put(results, port.name, tn_graph_value(graph, port.name));
    }
    return status;
}

static int run(int count, char **words)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"compress", no_argument, NULL, 'c'},
                                            {"all", no_argument, NULL, 'a'},
                                            {"exact", no_argument, NULL, 'e'},
                                            {"skip-passes", required_argument, NULL, 's'},
                                            {"json", no_argument, NULL, 'j'},
                                            TABLE_OPTIONS,
                                            COMMON_OPTIONS};
    request r = {0};
    for (int option; (option = next_option(&run_command, count, words, options, false)) != -1;) {
        take_table_option(option, &r.load);
        r.results.path = option == 'o' ? optarg : r.results.path;
        r.skipped = option == 's' ? optarg : r.skipped;
        r.results.save.compress |= option == 'c';
        r.results.print.all |= option == 'a';
        r.results.exact |= option == 'e';
        r.results.as_json |= option == 'j';
    }
    if (optind == count)
        return complain("run needs a saved graph; see `tenon run --help`");
    tn_graph *graph;
    tn_scope *scope = tn_scope_open();
    tn_archive *results = tn_archive_new();
    tn_set_grad_mode(false);
    tn_status status = tn_graph_load(words[optind], &graph);
    if (!status)
        status = run_graph(&r, graph, count - optind - 1, words + optind + 1, results);
    if (!status)
        status = deliver(&r.results, results, "graph", words[optind]);
    int result = status ? complain_of_last_error() : EXIT_SUCCESS;
    tn_archive_free(results);
    tn_graph_free(graph);
    tn_scope_close(scope);
    return result;
}

const command run_command = {
    "run", "runs a saved graph on files or numbers",
    "usage: tenon run GRAPH [NAME=FILE]... [-o FILE] [OPTION]...\n\n"
    "NAME is one of the inputs that `tenon show GRAPH` lists; with only one, FILE alone will do.\n"
    "A number stands for an input of rank 0, or gives its size to a dimension that no input has.\n"
    "The results are the graph's outputs and its kept nodes. No file is changed but that of -o.\n\n"
    "  -o, --output FILE  saves the results in place of printing them\n"
    "  --compress         deflates an .npz\n"
    "  --all              never shortens\n"
    "  --exact            prints the full-precision form\n"
    "  --skip-passes A,B  compiles without these passes\n" SHARED_HELP
    "Example: tenon run model.safetensors images=batch.npy -o logits.npy\n",
    run};
