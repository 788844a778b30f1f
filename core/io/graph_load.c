/* Loading a graph, by tracing the calls that its file lists. So a file is held to every check that
 * a program's own calls are, and can do nothing that those could not. */
#include "io/graph_file.h"

#include "base/json.h"
#include "graph/tracing.h"
#include "io/file.h"

#include <tenon/autograd.h>
#include <tenon/io.h>

#include <stdlib.h>
#include <string.h>

typedef struct loaded_value {
    tn_tensor *tensor; /* NULL for an extent */
    tn_extent extent;
} loaded_value;

typedef struct loader {
    const json_t *nodes;
    tn_tensor **captures; /* by node */
    loaded_value *values;
    tn_tensor **tensors; /* a node's inputs, then its results */
    int value_count, value_capacity, tensor_capacity;
} loader;

/* ---- Members ---- */

static tn_status fail_member(const char *key, const char *wanted)
{
    return tn_fail(TN_ERROR_FILE, "the graph is damaged: \"%s\" is not %s", key, wanted);
}

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static tn_status read_integer(const json_t *json, const char *key, int64_t *integer)
{
    *integer = json_integer_value(json);
    return json_is_integer(json) ? TN_OK : fail_member(key, "an integer");
}

static tn_status read_choice(const json_t *node, const char *key, const char *const *choices,
                             int64_t *choice)
{
    *choice = tn_choice_from_json(json_object_get(node, key), choices);
    return *choice >= 0 ? TN_OK : fail_member(key, "one that this version knows");
}

static tn_status read_value(const loader *l, const json_t *json, bool is_tensor,
                            loaded_value *value)
{
    json_int_t number = json_integer_value(json);
    if (!json_is_integer(json) || number < 0)
        return fail_member("value", "the number of one");
    if (number >= l->value_count)
        return tn_fail(TN_ERROR_FILE,
                       "the graph is damaged or cyclic: it uses value %" JSON_INTEGER_FORMAT
                       ", and only %d come before",
                       number, l->value_count);
    *value = l->values[number];
    return (value->tensor != NULL) == is_tensor
               ? TN_OK
               : fail_member("value", is_tensor ? "a tensor" : "a size");
}

/* If the JSON is {"value": N}, it becomes the integer that stands for that extent in the trace. */
static tn_status resolve_extent(const loader *l, json_t *json, json_t **integer)
{
    loaded_value value = {0};
    *integer = NULL;
    if (!json_is_object(json))
        return TN_OK;
    tn_status status = read_value(l, json_object_get(json, "value"), false, &value);
    if (!status && !(*integer = json_integer(value.extent)))
        return tn_fail_host_memory(sizeof(json_t));
    return status;
}

/* For one member of `object`, or each of its elements. Replacing a value allocates nothing. */
static tn_status resolve_extents(const loader *l, json_t *object, void *member)
{
    json_t *json = json_object_iter_value(member), *integer;
    tn_status status = resolve_extent(l, json, &integer);
    if (integer)
        return json_object_iter_set_new(object, member, integer) ? TN_ERROR_FILE : TN_OK;
    for (size_t i = 0; !status && i < json_array_size(json); i++)
        if (!(status = resolve_extent(l, json_array_get(json, i), &integer)) && integer)
            json_array_set_new(json, i, integer);
    return status;
}

/* ---- Nodes ---- */

static tn_status call_op(const loader *l, const json_t *node, int input_count, int *count)
{
    const tn_op *op;
    if (tn_op_find(text_in(node, "name"), &op))
        return tn_fail(TN_ERROR_PLUGIN, "it needs a plugin that is not loaded: %s",
                       tn_last_error());
    json_t *given = json_object_get(node, "attributes");
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    tn_status status = TN_OK;
    for (void *at = json_object_iter(given); !status && at; at = json_object_iter_next(given, at))
        status = resolve_extents(l, given, at);
    if (!status)
        status = tn_attributes_from_json(&op->def, given, attributes);
    return status ? status
                  : tn_apply_outputs(op, l->tensors, input_count, attributes,
                                     l->tensors + input_count, count);
}

static tn_status call_autograd(const loader *l, const json_t *node, int input_count, int *count)
{
    int64_t call;
    tn_status status = read_choice(node, "name", tn_gradient_call_names, &call);
    bool gives_one = call == TN_CALL_PARAMETER || call == TN_CALL_GRAD_OF;
    int wanted = gives_one || call == TN_CALL_ZERO_GRAD ? 1 : 2;
    *count = call == TN_CALL_GRAD ? input_count - wanted : gives_one;
    if (!status && (call == TN_CALL_GRAD ? *count < 1 : input_count != wanted))
        status = fail_member("inputs", "as many as the call takes");
    return status ? status
                  : tn_make_gradient_call((tn_gradient_call)call, l->tensors, input_count,
                                          l->tensors + input_count);
}

static tn_status make_call(loader *l, const json_t *node, bool is_op, int *count)
{
    const json_t *inputs = json_object_get(node, "inputs");
    int input_count = (int)json_array_size(inputs);
    tn_status status = TN_RESERVE(l->tensors, l->tensor_capacity, 2 * input_count + TN_MAX_OUTPUTS);
    for (int i = 0; !status && i < input_count; i++) {
        const json_t *input = json_array_get(inputs, (size_t)i);
        loaded_value value = {0};
        status = json_is_null(input) && is_op ? TN_OK : read_value(l, input, true, &value);
        l->tensors[i] = value.tensor;
    }
    if (status || (status = (is_op ? call_op : call_autograd)(l, node, input_count, count)) ||
        (status = TN_RESERVE(l->values, l->value_capacity, l->value_count + *count)))
        return status;
    for (int i = 0; i < *count; i++)
        l->values[l->value_count + i].tensor = l->tensors[input_count + i];
    return TN_OK;
}

static tn_tensor *make_input(const loader *l, json_t *node)
{
    tn_dtype dtype;
    tn_shape shape = {0};
    tn_status status = resolve_extents(l, node, json_object_iter_at(node, "shape"));
    if (!status && !tn_list_from_json(json_object_get(node, "shape"), &shape))
        status = fail_member("shape", "a list of up to 16 sizes");
    if (status || !tn_dtype_from_json(json_object_get(node, "dtype"), &dtype))
        return tn_error(status ? status : fail_member("dtype", "a dtype"));
    tn_placeholder_options options = {.requires_grad =
                                          json_is_true(json_object_get(node, "requires_grad"))};
    return tn_placeholder(text_in(node, "name"), shape, dtype, &options);
}

static tn_tensor *make_scalar(const loader *l, const json_t *node)
{
    const json_t *input = json_array_get(json_object_get(node, "inputs"), 0);
    const json_t *real = json_object_get(node, "real");
    loaded_value value = {0};
    double number = 0;
    if (real && !tn_real_from_json(real, &number))
        return tn_error(fail_member("real", "a number"));
    tn_status status =
        input  ? read_value(l, input, false, &value)
        : real ? TN_OK
               : read_integer(json_object_get(node, "integer"), "integer", &value.extent);
    return status ? tn_error(status)
           : real ? tn_scalar(input ? (double)value.extent : number)
                  : tn_scalar_int(value.extent);
}

static tn_status make_extent(const loader *l, const json_t *node, tn_vertex_kind kind,
                             tn_extent *extent)
{
    const json_t *inputs = json_object_get(node, "inputs");
    loaded_value a = {0}, b = {0};
    int64_t number = 0;
    tn_status status;
    if (kind == TN_VERTEX_NUMBER)
        return read_integer(json_object_get(node, "integer"), "integer", extent);
    if (kind == TN_VERTEX_DIMENSION) {
        if (!(status = read_integer(json_object_get(node, "example"), "example", &number)))
            *extent = tn_dimension(text_in(node, "name"), number);
        return status || *extent != -1                    ? status
               : tn_this_trace->status == TN_ERROR_MEMORY ? TN_ERROR_MEMORY
                                                          : TN_ERROR_FILE;
    }
    if ((status = read_value(l, json_array_get(inputs, 0), kind != TN_VERTEX_ARITHMETIC, &a)))
        return status;
    if (kind == TN_VERTEX_ARITHMETIC) {
        if (!(status = read_value(l, json_array_get(inputs, 1), false, &b)) &&
            !(status = read_choice(node, "name", tn_arithmetic_names, &number)))
            *extent = tn_extent_apply((tn_arithmetic)number, a.extent, b.extent);
        return status;
    }
    if (read_integer(json_object_get(node, "axis"), "axis", &number) || number < 0 ||
        number >= tn_rank(a.tensor))
        return fail_member("axis", "one of the tensor's");
    *extent = (kind == TN_VERTEX_SIZE ? tn_extent_of : tn_size)(a.tensor, (int)number);
    return TN_OK;
}

static tn_status make_node(loader *l, size_t position, int *count)
{
    json_t *node = json_array_get(l->nodes, position);
    int64_t kind;
    tn_status status = read_choice(node, "kind", tn_vertex_kind_names, &kind);
    if (status || (status = TN_RESERVE(l->values, l->value_capacity, l->value_count + 1)))
        return status;
    tn_set_grad_mode(!json_is_true(json_object_get(node, "no_grad")));
    loaded_value *value = &l->values[l->value_count];
    *count = 1;
    if (kind >= TN_VERTEX_OP)
        return make_call(l, node, kind == TN_VERTEX_OP, count);
    if (kind >= TN_VERTEX_NUMBER)
        return make_extent(l, node, (tn_vertex_kind)kind, &value->extent);
    value->tensor = kind == TN_VERTEX_INPUT    ? make_input(l, node)
                    : kind == TN_VERTEX_SCALAR ? make_scalar(l, node)
                    : kind == TN_VERTEX_CAPTURE
                        ? l->captures[position]
                        : tn_this_thread.tracer->constant(l->captures[position]);
    return tn_status_of(value->tensor);
}

static tn_status make_nodes(loader *l, tn_scope *scope)
{
    for (size_t position = 0; position < json_array_size(l->nodes); position++) {
        const json_t *node = json_array_get(l->nodes, position);
        int count = 0;
        tn_set_scope_label(scope, text_in(node, "label"));
        tn_status status = make_node(l, position, &count);
        if (!status && json_integer_value(json_object_get(node, "results")) != count)
            status = fail_member("results", "the number that the node gives");
        if (status)
            return tn_fail(status, "node %zu: %s", position, tn_last_error());
        l->value_count += count;
    }
    return TN_OK;
}

static tn_status make_ports(const loader *l, const json_t *all, const char *key, bool outputs)
{
    const json_t *ports = json_object_get(all, key);
    tn_status status = json_is_array(ports) ? TN_OK : fail_member(key, "a list");
    for (size_t i = 0; !status && i < json_array_size(ports); i++) {
        const char *name = text_in(json_array_get(ports, i), "name");
        loaded_value value = {0};
        if ((status =
                 read_value(l, json_object_get(json_array_get(ports, i), "value"), true, &value)))
            return tn_fail(status, "\"%s\": %s", name, tn_last_error());
        status = outputs ? tn_trace_output(name, value.tensor)
                         : tn_status_of(tn_trace_keep(name, value.tensor));
    }
    return status;
}

/* ---- The file ---- */

static tn_status load_captures(const loader *l, tn_archive *archive)
{
    for (size_t position = 0; position < json_array_size(l->nodes); position++) {
        const json_t *node = json_array_get(l->nodes, position);
        bool is_capture =
            strcmp(text_in(node, "kind"), tn_vertex_kind_names[TN_VERTEX_CAPTURE]) == 0;
        if (!is_capture &&
            strcmp(text_in(node, "kind"), tn_vertex_kind_names[TN_VERTEX_CONSTANT]) != 0)
            continue;
        if (!tn_archive_has(archive, text_in(node, "tensor")))
            return tn_fail(TN_ERROR_FILE,
                           "node %zu: the graph is damaged: the file lacks its tensor \"%s\"",
                           position, text_in(node, "tensor"));
        tn_tensor *x = tn_archive_get(archive, text_in(node, "tensor"));
        if (is_capture && json_is_true(json_object_get(node, "requires_grad")))
            x = tn_parameter(x);
        tn_status status = tn_has_sparse_form(x) ? tn_refuse_sparse(NULL) : tn_status_of(x);
        if (status)
            return tn_fail(status, "node %zu: %s", position, tn_last_error());
        l->captures[position] = x;
    }
    return TN_OK;
}

static tn_status set_dimensions(const loader *l, tn_graph *graph)
{
    tn_status status = TN_OK;
    for (size_t position = 0; !status && position < json_array_size(l->nodes); position++) {
        const json_t *node = json_array_get(l->nodes, position),
                     *size = json_object_get(node, "size");
        if (json_is_integer(size) && json_integer_value(size) >= 0)
            status = tn_graph_set_dimension(graph, text_in(node, "name"), json_integer_value(size));
    }
    return status;
}

static tn_status trace_file(loader *l, const json_t *all, tn_graph **graph)
{
    tn_status status = tn_trace_begin();
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    bool recording = tn_set_grad_mode(true), strict = tn_set_strict_shapes(false);
    if (!(status = make_nodes(l, scope)) && !(status = make_ports(l, all, "outputs", true)))
        status = make_ports(l, all, "kept", false);
    tn_set_strict_shapes(strict);
    tn_set_grad_mode(recording);
    tn_tensor *failure = status ? tn_error(status) : NULL;
    status = tn_trace_end(status ? NULL : graph);
    status = failure ? tn_status_of(failure) : status;
    tn_scope_close(scope);
    return status ? status : set_dimensions(l, *graph);
}

static tn_status load_json(const json_t *all, tn_archive *archive, tn_graph **graph)
{
    tn_status status = tn_check_format_version(json_integer_value(json_object_get(all, "version")),
                                               TN_GRAPH_FORMAT);
    if (status)
        return status;
    loader l = {.nodes = json_object_get(all, "nodes")};
    size_t count = json_array_size(l.nodes);
    if (!json_is_array(l.nodes))
        return fail_member("nodes", "a list");
    if (count > TN_MAX_GRAPH_NODES)
        return tn_fail(TN_ERROR_UNSUPPORTED, "a graph has at most %d nodes", TN_MAX_GRAPH_NODES);
    l.captures = calloc(count + 1, sizeof(tn_tensor *));
    status = l.captures ? load_captures(&l, archive) : tn_fail_host_memory(count * sizeof(void *));
    if (!status)
        status = trace_file(&l, all, graph);
    free(l.captures);
    free(l.values);
    free(l.tensors);
    return status;
}

static tn_status load_archive(tn_archive *archive, tn_graph **graph)
{
    const char *text = tn_archive_metadata(archive, TN_GRAPH_KEY);
    if (!text)
        return tn_fail(TN_ERROR_FILE, "it holds no graph: its metadata has no \"%s\"",
                       TN_GRAPH_KEY);
    json_error_t error;
    json_t *all;
    if (tn_json_parse(text, strlen(text), JSON_REJECT_DUPLICATES, &all, &error))
        return TN_ERROR_MEMORY;
    tn_status status =
        all ? load_json(all, archive, graph)
            : tn_fail(TN_ERROR_FILE, "the graph is damaged: %s, at byte %d of its JSON", error.text,
                      error.position);
    json_decref(all);
    return status;
}

tn_status tn_graph_load(const char *path, tn_graph **graph)
{
    if (!graph)
        return tn_fail(TN_ERROR_ARGUMENT, "graph_load: graph is NULL");
    *graph = NULL;
    if (tn_is_tracing())
        return tn_fail(TN_ERROR_ARGUMENT, "graph_load: load it before the trace, and run it there");
    tn_archive *archive = NULL;
    tn_scope *scope = tn_scope_open();
    tn_status status = tn_archive_open(path, NULL, &archive);
    if (!status && (status = load_archive(archive, graph))) {
        tn_fail_in(status, path);
        tn_graph_free(*graph);
        *graph = NULL;
    }
    tn_scope_close(scope);
    tn_archive_free(archive);
    return status;
}
