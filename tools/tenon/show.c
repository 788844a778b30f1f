/* tenon show. */
#include "tensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    tn_load_options load;
    tn_print_options print;
    tn_graph_print_options graph;
    bool list, exact, as_json, wants_graph;
} request;

/* The first four are over the finite values. */
typedef struct statistics {
    long double least, most, mean, deviation;
    int64_t finite, nans, infinities;
} statistics;

/* Sums are taken about the first value, so that a large mean does not swamp the deviation. */
static tn_status gather_statistics(tn_tensor *x, statistics *result)
{
    static block held;
    statistics s = {.least = INFINITY, .most = -INFINITY};
    long double origin = 0, sum = 0, squares = 0;
    x = tn_contiguous(x);
    tn_status status = tn_status_of(x);
    for (int64_t first = 0; !status && first < tn_element_count(x); first += BLOCK_SIZE) {
        status = read_block(x, first, &held);
        for (int i = 0; !status && i < held.count; i++) {
            long double value = held.values[i];
            if (!isfinite(value)) {
                *(isnan(value) ? &s.nans : &s.infinities) += 1;
                continue;
            }
            origin = s.finite++ ? origin : value;
            s.least = value < s.least ? value : s.least;
            s.most = value > s.most ? value : s.most;
            sum += value - origin;
            squares += (value - origin) * (value - origin);
        }
    }
    if (s.finite) {
        s.mean = origin + sum / s.finite;
        s.deviation = sqrtl(fmaxl(0, squares - sum * sum / s.finite) / s.finite);
    }
    *result = s;
    return status;
}

static void print_statistics(const statistics *s, tn_dtype dtype)
{
    int digits = tn_dtype_in(dtype, TN_FLOATS) ? 7 : 20;
    if (s->finite)
        printf("min %.*Lg, max %.*Lg, mean %.7Lg, std %.7Lg; ", digits, s->least, digits, s->most,
               s->mean, s->deviation);
    printf("%" PRId64 " NaN, %" PRId64 " infinite\n", s->nans, s->infinities);
}

static void add_statistics(json_t *facts, const statistics *s, tn_dtype dtype)
{
    json_object_set_new(facts, "min", s->finite ? json_number(s->least, dtype) : json_null());
    json_object_set_new(facts, "max", s->finite ? json_number(s->most, dtype) : json_null());
    json_object_set_new(facts, "mean", s->finite ? json_number(s->mean, TN_FLOAT64) : json_null());
    json_object_set_new(facts, "std",
                        s->finite ? json_number(s->deviation, TN_FLOAT64) : json_null());
    json_object_set_new(facts, "nan", json_integer(s->nans));
    json_object_set_new(facts, "infinite", json_integer(s->infinities));
}

static tn_status show_contents(const request *r, tn_tensor *x, json_t *facts)
{
    enum { MOST_JSON_VALUES = 1000 };
    statistics s;
    tn_tensor *stored = tn_is_sparse(x) ? tn_sparse_values(x) : x;
    tn_status status = gather_statistics(stored, &s);
    if (status)
        return status;
    if (!r->as_json) {
        fputs(tn_is_sparse(x) ? "stored values: " : "", stdout);
        print_statistics(&s, tn_dtype_of(x));
        return tn_print(stdout, x, &r->print);
    }
    add_statistics(facts, &s, tn_dtype_of(x));
    return r->print.all || tn_element_count(stored) <= MOST_JSON_VALUES ? add_json_values(facts, x)
                                                                        : TN_OK;
}

static tn_status show_tensor(const request *r, tn_archive *archive, const char *name,
                             json_t *tensors)
{
    tn_shape shape;
    tn_dtype dtype;
    tn_status status = tn_archive_describe(archive, name, &shape, &dtype);
    if (status)
        return status;
    if (r->exact)
        return tn_print_exact(stdout, tn_archive_get(archive, name));
    json_t *facts = json_outline(name, dtype, shape);
    int64_t entries = tn_archive_sparse_count(archive, name);
    add_json_entries(facts, entries);
    if (!r->as_json) {
        fputs(json_array_size(tensors) && !r->list ? "\n" : "", stdout);
        print_text(stdout, name);
        printf(": %s%s %s", entries < 0 ? "" : "sparse ", tn_dtype_name(dtype),
               tn_shape_text(shape).text);
        if (entries >= 0)
            printf(", %" PRId64 " entr%s", entries, entries == 1 ? "y" : "ies");
        puts("");
    }
    json_array_append_new(tensors, facts);
    return r->list ? TN_OK : show_contents(r, tn_archive_get(archive, name), facts);
}

static json_t *show_metadata(const tn_archive *archive, bool aloud)
{
    json_t *metadata = json_object();
    for (const char *key = NULL; (key = tn_archive_next_key(archive, key));) {
        json_object_set_new(metadata, key, json_text(tn_archive_metadata(archive, key)));
        if (!aloud || strcmp(key, TN_GRAPH_KEY) == 0)
            continue;
        fputs("metadata ", stdout);
        print_text(stdout, key);
        fputs(" = ", stdout);
        print_text(stdout, tn_archive_metadata(archive, key));
        puts("");
    }
    return metadata;
}

/* A tensor that cannot be loaded does not hide the others. */
static int show(const request *r, const source *from)
{
    int result = EXIT_SUCCESS;
    json_t *tensors = json_array();
    json_t *facts =
        json_pack("{ss so so}", "format", tn_archive_format(from->archive), "metadata",
                  show_metadata(from->archive, !r->as_json && !r->exact && !from->picked),
                  "tensors", tensors);
    for (int i = 0; i < from->count; i++) {
        tn_scope *scope = tn_scope_open();
        if (show_tensor(r, from->archive, name_in(from, i), tensors))
            result = complain_of_last_error();
        tn_scope_close(scope);
    }
    if (r->as_json)
        print_exact_json(json_incref(facts));
    else if (!from->count)
        puts("no tensors");
    json_decref(facts);
    return result;
}

static int show_graph(const request *r, const char *path)
{
    tn_graph *graph;
    tn_status status = tn_graph_load(path, &graph);
    if (!status)
        status = tn_graph_print(stdout, graph, &r->graph);
    int result = status ? complain_of_last_error() : EXIT_SUCCESS;
    tn_graph_free(graph);
    return result;
}

static tn_graph_stage stage_named(const char *name)
{
    static const char *const names[] = {"traced", "lowered", "compiled"};
    for (tn_graph_stage stage = TN_GRAPH_TRACED; stage <= TN_GRAPH_COMPILED; stage++)
        if (strcasecmp(name, names[stage]) == 0)
            return stage;
    exit(complain("--stage takes traced, lowered or compiled, not \"%s\"", name));
}

static int show_source(const request *r, const char *word, const source *from)
{
    bool only_tensors = r->list || r->exact || r->as_json || from->picked;
    if (r->wants_graph && only_tensors)
        return complain("--dot and --stage show a whole graph, not its tensors");
    bool has_graph = tn_archive_metadata(from->archive, TN_GRAPH_KEY) != NULL;
    return r->wants_graph || (has_graph && !only_tensors) ? show_graph(r, word) : show(r, from);
}

static int run(int count, char **words)
{
    static const struct option options[] = {{"list", no_argument, NULL, 'l'},
                                            {"all", no_argument, NULL, 'a'},
                                            {"exact", no_argument, NULL, 'e'},
                                            {"precision", required_argument, NULL, 'p'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"dot", no_argument, NULL, 'd'},
                                            {"stage", required_argument, NULL, 's'},
                                            TABLE_OPTIONS,
                                            COMMON_OPTIONS};
    request r = {.print.values_only = true};
    for (int option; (option = next_option(&show_command, count, words, options, false)) != -1;) {
        take_table_option(option, &r.load);
        r.list |= option == 'l';
        r.print.all |= option == 'a';
        r.exact |= option == 'e';
        r.as_json |= option == 'j';
        r.wants_graph |= option == 'd' || option == 's';
        r.graph.dot |= option == 'd';
        r.graph.stage = option == 's' ? stage_named(optarg) : r.graph.stage;
        if (option == 'p' && !(r.print.precision = (int)whole_number("--precision", 17)))
            return complain("--precision takes 1 to 17");
    }
    if (optind + 1 != count)
        return complain("show takes one file; see `tenon show --help`");
    if (r.exact && (r.as_json || r.list))
        return complain("--exact goes with neither --json nor --list");
    prefer_host();
    source from;
    int result = open_source(words[optind], &r.load, &from) ? complain_of_last_error()
                                                            : show_source(&r, words[optind], &from);
    tn_archive_free(from.archive);
    return result;
}

const command show_command = {
    "show", "shapes, dtypes, statistics and values of the tensors in a file",
    "usage: tenon show FILE[:NAME] [OPTION]...\n\n"
    "Prints the metadata and, for each tensor, its dtype and shape, statistics of its finite\n"
    "values, and the values, shortened past 1000. A sparse tensor shows its stored entries,\n"
    "and a saved graph its nodes.\n\n"
    "  --stage S          of a graph: traced, lowered to kernels, or compiled\n"
    "  --dot              draws a graph, for Graphviz\n"
    "  --list             only names, dtypes and shapes\n"
    "  --all              never shortens\n"
    "  --precision N      the most digits after the point; by default 8\n"
    "  --exact            only the full-precision form, which reads back as a .txt "
    "file\n" SHARED_HELP "Example: tenon show model.safetensors:layer1.weight\n",
    run};
