/* Each target hands its input to a parser, then uses what came out as a program would. */
#include "fuzz/targets.h"

#include "gpt2/tokenizer.h"
#include "graph/graph.h"

#include <tenon/tenon.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A valid input may ask for any amount of work. Calls on more elements than this are not run. */
enum { MOST_ELEMENTS = 1 << 13, MOST_PORTS = 16 };

static void expect(bool holds, const char *what)
{
    if (!holds)
        fuzz_fault(what);
}

static const char *written(const char *path, const char *input, size_t size)
{
    unlink(path);
    FILE *file = fopen(path, "wb");
    bool whole = file && fwrite(input, 1, size, file) == size;
    expect(file && fclose(file) == 0 && whole, "cannot write in the working folder");
    return path;
}

static bool is_small(tn_shape shape)
{
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis] ? (double)shape.sizes[axis] : 1;
    return count <= MOST_ELEMENTS;
}

/* ---- Files of tensors ---- */

static bool same_bytes(tn_tensor *a, tn_tensor *b)
{
    static char bytes[2][MOST_ELEMENTS * sizeof(double)];
    tn_dtype dtype = tn_dtype_of(a);
    int64_t count = tn_element_count(a);
    return dtype == tn_dtype_of(b) && !tn_read(a, bytes[0], count, dtype) &&
           !tn_read(b, bytes[1], count, dtype) &&
           memcmp(bytes[0], bytes[1], (size_t)count * tn_dtype_size(dtype)) == 0;
}

static void expect_round_trip(tn_tensor *x, const char *path)
{
    if (!is_small(tn_is_sparse(x) ? TN_SHAPE(tn_rank(x), tn_sparse_count(x)) : tn_shape_of(x)))
        return;
    expect(tn_save(path, x, NULL) == TN_OK, "a tensor that was loaded cannot be saved");
    tn_tensor *y = tn_load(path, NULL);
    expect(tn_status_of(y) == TN_OK, "a tensor that was saved cannot be loaded");
    expect(strcmp(tn_shape_text(tn_shape_of(x)).text, tn_shape_text(tn_shape_of(y)).text) == 0 &&
               (tn_is_sparse(x) ? same_bytes(tn_sparse_values(x), tn_sparse_values(y)) &&
                                      same_bytes(tn_sparse_coordinates(x), tn_sparse_coordinates(y))
                                : same_bytes(x, y)),
           "saving and loading changed a tensor");
}

static tn_status load_all(const char *path, const tn_load_options *options, const char *copy)
{
    tn_archive *archive;
    tn_status status = tn_archive_open(path, options, &archive);
    for (int i = 0; !status && i < tn_archive_count(archive); i++) {
        tn_tensor *x = tn_archive_get(archive, tn_archive_name_at(archive, i));
        if (!(status = tn_status_of(x)))
            expect_round_trip(x, copy);
    }
    tn_archive_free(archive);
    return status;
}

static tn_status parse_npy(const char *input, size_t size)
{
    return load_all(written(*input == 'P' ? "in.npz" : "in.npy", input, size), NULL, "out.npy");
}

static tn_status parse_safetensors(const char *input, size_t size)
{
    return load_all(written("in.safetensors", input, size), NULL, "out.safetensors");
}

/* Options that follow from the size, so that the input stays a plain file. */
static tn_load_options options_for(size_t size)
{
    return (tn_load_options){.table_dtype = (tn_dtype)(size % TN_DTYPE_END),
                             .delimiter = "\0\0\0,; \t"[size / 2 % 7],
                             .decimal_mark = "\0\0\0.,"[size % 5],
                             .skip_lines = size % 3 == 0};
}

static tn_status parse_market(const char *input, size_t size)
{
    const char *path = written(*input == '\x1f' ? "in.mtx.gz" : "in.mtx", input, size);
    tn_load_options options = options_for(size);
    load_all(path, &options, "out.safetensors");
    return load_all(path, NULL, "out.safetensors");
}

static tn_status parse_table(const char *input, size_t size)
{
    tn_load_options options = options_for(size);
    load_all(written(size % 2 ? "in.txt" : "in.tsv", input, size), &options, "out.txt");
    return load_all(written("in.csv", input, size), NULL, "out.txt");
}

/* ---- Saved graphs ---- */

static bool is_cheap(const tn_graph *graph)
{
    for (int i = 0; i < graph->value_count; i++)
        if (!is_small(graph->values[i].shape))
            return false;
    for (int i = 0; i < graph->dimension_count; i++)
        if (graph->dimensions[i].size > 8)
            return false;
    return true;
}

/* Each named dimension is `growth` above its example. */
static tn_status run_graph(tn_graph *graph, int growth)
{
    tn_tensor *inputs[MOST_PORTS], *outputs[MOST_PORTS];
    int input_count = tn_graph_port_count(graph, TN_PORT_INPUT);
    int output_count = tn_graph_port_count(graph, TN_PORT_OUTPUT);
    if (input_count > MOST_PORTS || output_count > MOST_PORTS)
        return TN_OK;
    for (int i = 0; i < input_count; i++) {
        tn_port_info port;
        tn_graph_port_at(graph, TN_PORT_INPUT, i, &port);
        for (int axis = 0; axis < port.shape.rank; axis++)
            port.shape.sizes[axis] += port.dimensions[axis] ? growth : 0;
        inputs[i] = tn_ones(port.shape, port.dtype);
    }
    tn_status status = tn_graph_run(graph, inputs, input_count, outputs, output_count);
    if (!status && output_count && tn_requires_grad(outputs[0]))
        tn_backward_with(outputs[0], tn_ones_like(outputs[0]));
    tn_device *device;
    tn_status late = tn_device_find(NULL, &device) ? TN_OK : tn_device_sync(device);
    return status ? status : late;
}

static tn_status parse_graph(const char *input, size_t size)
{
    tn_graph *graph, *again;
    tn_status status = tn_graph_load(written("in.safetensors", input, size), &graph);
    if (status)
        return status;
    if (tn_graph_save("out.safetensors", graph) == TN_OK) {
        expect(tn_graph_load("out.safetensors", &again) == TN_OK,
               "a graph that was saved cannot be loaded");
        tn_graph_free(again);
    }
    FILE *sink = fopen("/dev/null", "w");
    tn_graph_print(sink, graph, &(tn_graph_print_options){.dot = size % 2});
    if (sink)
        fclose(sink);
    if (is_cheap(graph) && graph->dimension_count)
        run_graph(graph, 1);
    if (is_cheap(graph))
        status = run_graph(graph, 0);
    tn_graph_free(graph);
    return status;
}

/* ---- Replay files ---- */

static bool is_cheap_replay(const char *path)
{
    tn_archive *archive;
    tn_archive_open(path, NULL, &archive);
    const char *text = tn_archive_metadata(archive, "tenon.replay");
    json_t *call = text ? json_loads(text, 0, NULL) : NULL;
    const json_t *inputs = json_object_get(call, "inputs");
    bool cheap = json_integer_value(json_object_get(call, "runs")) < 3;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *sizes = json_object_get(json_array_get(inputs, i), "shape");
        double count = 1;
        for (size_t axis = 0; axis < json_array_size(sizes); axis++)
            count *= json_number_value(json_array_get(sizes, axis));
        cheap &= count <= MOST_ELEMENTS || count > 0x1p31; /* the latter is refused */
    }
    json_decref(call);
    tn_archive_free(archive);
    return cheap;
}

static tn_status parse_replay(const char *input, size_t size)
{
    const char *path = written("in.safetensors", input, size);
    char *facts = NULL;
    tn_status status = is_cheap_replay(path)
                           ? tn_replay(path, &(tn_isolation){.timeout = -1}, NULL, &facts)
                           : TN_OK;
    bool has_verdict = facts != NULL;
    free(facts);
    return has_verdict ? TN_OK : status;
}

/* ---- einsum: an equation, and perhaps a second line with a digit for the size of each axis ----
 */

typedef struct operands {
    tn_shape shapes[TN_MAX_INPUTS];
    int count;
    double terms;  /* in all of the sums together, if the sizes follow from the labels */
    bool is_whole; /* no axis was left out for want of rank */
} operands;

/* Without digits, z has size 0, another letter 1, 2 or 3, and "..." up to two axes of size 2. */
static operands operands_for(const char *equation, const char *digits)
{
    operands made = {.count = 1, .terms = 1, .is_whole = true};
    bool seen[256] = {false};
    for (const char *at = equation; *at && *at != '-'; at++) {
        made.count += *at == ',' && made.count < TN_MAX_INPUTS;
        tn_shape *shape = &made.shapes[made.count - 1];
        bool hidden = strncmp(at, "...", 3) == 0;
        for (int axes = hidden ? made.count % 3 : isalpha((unsigned char)*at) != 0; axes; axes--) {
            int label = hidden ? axes : (unsigned char)*at;
            int size = *digits ? *digits++ & 3 : hidden ? 2 : label == 'z' ? 0 : label % 3 + 1;
            made.is_whole &= shape->rank < TN_MAX_RANK;
            if (shape->rank == TN_MAX_RANK)
                break;
            shape->sizes[shape->rank++] = size;
            made.terms *= seen[label] ? 1 : size;
            seen[label] = true;
        }
    }
    return made;
}

static tn_status parse_einsum(const char *input, size_t size)
{
    (void)size;
    char equation[2 * TN_TEXT_BYTES];
    const char *end = strchrnul(input, '\n'), *digits = end + (*end != '\0');
    snprintf(equation, sizeof equation, "%.*s", (int)(end - input), input);
    operands given = operands_for(equation, digits);
    tn_tensor *tensors[TN_MAX_INPUTS];
    for (int i = 0; i < given.count; i++) {
        if (!is_small(given.shapes[i]) || given.terms > MOST_ELEMENTS)
            return TN_OK;
        tensors[i] = tn_ones(given.shapes[i], TN_FLOAT64);
    }
    tn_tensor *result = tn_einsum(equation, tensors, given.count);
    double total = 0;
    tn_status status = tn_status_of(result);
    if (!status && !*digits && given.is_whole && is_small(tn_shape_of(result)))
        expect(tn_item(tn_sum(result, TN_ALL_AXES, false), &total) == TN_OK && total == given.terms,
               "einsum of ones does not count its terms");
    return status;
}

/* ---- A tokeniser: tokenizer.json, or the other files with a form feed between each two ---- */

static void write_tokenizer(const char *input, size_t size)
{
    static const char *const names[] = {"tokenizer.json", "vocab.json", "merges.txt",
                                        "added_tokens.json", "tokenizer_config.json"};
    const char *end = input + size;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        unlink(names[i]);
    for (size_t i = memchr(input, '\f', size) != NULL;
         input <= end && i < sizeof names / sizeof *names; i++) {
        const char *feed = memchr(input, '\f', (size_t)(end - input));
        size_t length = (size_t)((feed ? feed : end) - input);
        written(names[i], input, length);
        input += length + 1;
    }
}

static tn_status parse_tokenizer(const char *input, size_t size)
{
    write_tokenizer(input, size);
    vocabulary words;
    token_list tokens = {0};
    tn_status status = vocabulary_load(".", &words);
    if (!status)
        expect(tokenize(&words, "It's the  12 thé\n\n<|endoftext|>aaaa in", &tokens) == TN_OK,
               "a tokeniser that was loaded cannot be used");
    for (int64_t i = 0; i < tokens.count; i++)
        expect(tokens.ids[i] >= 0 && tokens.ids[i] < words.count &&
                   words.spellings[tokens.ids[i]].bytes,
               "the tokeniser gave an id that has no token");
    free(tokens.ids);
    vocabulary_free(&words);
    return status;
}

const fuzz_target fuzz_targets[] = {
    {"npy", parse_npy},       {"safetensors", parse_safetensors}, {"graph", parse_graph},
    {"replay", parse_replay}, {"market", parse_market},           {"table", parse_table},
    {"einsum", parse_einsum}, {"tokenizer", parse_tokenizer},     {NULL, NULL}};
