/* Saving a graph: its captures as tensors, and its nodes as JSON in the metadata. */
#include "io/graph_file.h"

#include "base/json.h"

#include <tenon/io.h>

#include <stdlib.h>
#include <string.h>

const char *const tn_vertex_kind_names[] = {"input",      "capture",   "constant", "scalar",
                                            "number",     "dimension", "size",     "fixed_size",
                                            "arithmetic", "op",        "autograd", NULL};

static json_t *extent_as_json(int value)
{
    return json_pack("{si}", "value", value);
}

/* Both take NULL, and free what they are given if they fail. */
static json_t *with(json_t *object, const char *key, json_t *member)
{
    if (json_object_set_new(object, key, member) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *followed_by(json_t *array, json_t *element)
{
    if (json_array_append_new(array, element) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *tn_vertex_attributes_as_json(const tn_vertex *vertex)
{
    json_t *attributes = tn_attributes_as_json(&vertex->op->def, vertex->attributes);
    for (int i = 0; attributes && i < vertex->patch_count; i++) {
        const tn_patch *patch = &vertex->patches[i];
        const char *name = vertex->op->def.attributes[patch->attribute].name;
        json_t *plain = json_object_get(attributes, name), *extent = extent_as_json(patch->value);
        if (json_is_array(plain) ? json_array_set_new(plain, (size_t)patch->element, extent)
                                 : json_object_set_new(attributes, name, extent)) {
            json_decref(attributes);
            return NULL;
        }
    }
    return attributes;
}

static json_t *input_as_json(const tn_graph *graph, const tn_vertex *vertex)
{
    const tn_value *value = &graph->values[vertex->first_value];
    json_t *shape = json_array();
    for (int axis = 0; axis < value->shape.rank; axis++)
        shape =
            followed_by(shape, value->axes[axis]
                                   ? extent_as_json(graph->dimensions[value->axes[axis] - 1].value)
                                   : json_integer(value->shape.sizes[axis]));
    return json_pack("{ss ss so sb}", "name", graph->ports[TN_PORT_INPUT].at[vertex->number].name,
                     "dtype", tn_dtype_name(value->dtype), "shape", shape, "requires_grad",
                     value->needs_grad);
}

static tn_phrase tensor_name(int64_t capture)
{
    tn_phrase name;
    snprintf(name.text, sizeof name.text, "capture.%d", (int)capture);
    return name;
}

/* What the kind of the vertex has of its own. */
static json_t *members_as_json(const tn_graph *graph, const tn_vertex *vertex)
{
    const tn_value *value = &graph->values[vertex->first_value];
    switch (vertex->kind) {
    case TN_VERTEX_INPUT:
        return input_as_json(graph, vertex);
    case TN_VERTEX_CAPTURE:
    case TN_VERTEX_CONSTANT:
        return json_pack("{ss sb}", "tensor", tensor_name(vertex->number).text, "requires_grad",
                         value->needs_grad);
    case TN_VERTEX_SCALAR:
        return tn_is_float(value->dtype)
                   ? json_pack("{so}", "real",
                               tn_real_as_json(vertex->input_count ? 0 : vertex->scalar.float64))
                   : json_pack("{sI}", "integer",
                               (json_int_t)(vertex->input_count ? 0 : vertex->scalar.int64));
    case TN_VERTEX_NUMBER:
        return json_pack("{sI}", "integer", (json_int_t)vertex->number);
    case TN_VERTEX_DIMENSION:
        return json_pack("{ss sI sI}", "name", graph->dimensions[vertex->number].name, "example",
                         (json_int_t)value->shape.sizes[0], "size",
                         (json_int_t)graph->dimensions[vertex->number].size);
    case TN_VERTEX_SIZE:
    case TN_VERTEX_FIXED_SIZE:
        return json_pack("{sI}", "axis", (json_int_t)vertex->number);
    case TN_VERTEX_OP:
        return json_pack("{ss so}", "name", vertex->op->def.name, "attributes",
                         tn_vertex_attributes_as_json(vertex));
    default:
        return json_pack("{ss}", "name", tn_vertex_name(vertex));
    }
}

static json_t *vertex_as_json(const tn_graph *graph, const tn_vertex *vertex)
{
    json_t *inputs = json_array();
    int count = vertex->input_count;
    while (count && vertex->inputs[count - 1] == TN_NO_VALUE)
        count--;
    for (int i = 0; i < count; i++)
        inputs = followed_by(inputs,
                             vertex->inputs[i] < 0 ? json_null() : json_integer(vertex->inputs[i]));
    json_t *node = json_pack("{ss so si}", "kind", tn_vertex_kind_names[vertex->kind], "inputs",
                             inputs, "results", vertex->value_count);
    if (json_object_update_new(node, members_as_json(graph, vertex)) != 0) {
        json_decref(node);
        return NULL;
    }
    if (vertex->no_grad)
        node = with(node, "no_grad", json_true());
    return vertex->label ? with(node, "label", json_string(vertex->label->path)) : node;
}

static json_t *ports_as_json(const tn_ports *ports)
{
    json_t *list = json_array();
    for (int i = 0; i < ports->count; i++)
        list = followed_by(
            list, json_pack("{ss si}", "name", ports->at[i].name, "value", ports->at[i].value));
    return list;
}

/* The caller frees it. */
static char *graph_as_text(const tn_graph *graph)
{
    json_t *nodes = json_array();
    for (int i = 0; nodes && i < graph->vertex_count; i++)
        nodes = followed_by(nodes, vertex_as_json(graph, &graph->vertices[i]));
    json_t *all = json_pack("{si so so so}", "version", TN_GRAPH_FORMAT, "nodes", nodes, "outputs",
                            ports_as_json(&graph->ports[TN_PORT_OUTPUT]), "kept",
                            ports_as_json(&graph->ports[TN_PORT_KEPT]));
    char *text = all ? tn_json_dump(all, JSON_COMPACT) : NULL;
    json_decref(all);
    return text;
}

/* Each capture is saved by itself, so a write to one could no longer show in another. */
static tn_status check_saveable(const tn_graph *graph)
{
    bool writes = false;
    for (int i = 0; i < graph->vertex_count; i++) {
        const tn_op *op = graph->vertices[i].op, *registered = NULL;
        if (op && (tn_op_find(op->def.name, &registered) || registered != op))
            return tn_fail(TN_ERROR_UNSUPPORTED, "%s calls an op that is not in the registry",
                           tn_describe_vertex(graph, i).text);
        writes |= op && op->def.writes;
    }
    for (int i = 0; writes && i < graph->capture_count; i++)
        for (int k = 0; k < i; k++)
            if (tn_may_overlap(graph->captures[i].tensor, graph->captures[k].tensor))
                return tn_fail(
                    TN_ERROR_UNSUPPORTED,
                    "the graph writes in place, and the captures of nodes %d and %d share "
                    "memory; capture one tensor, and take its views in the trace",
                    graph->values[graph->captures[k].value].vertex,
                    graph->values[graph->captures[i].value].vertex);
    return TN_OK;
}

static tn_status fill_archive(tn_graph *graph, tn_archive *archive)
{
    tn_status status = check_saveable(graph);
    for (int i = 0; !status && i < graph->capture_count; i++)
        status = tn_archive_put(archive, tensor_name(i).text, graph->captures[i].tensor);
    char *text = status ? NULL : graph_as_text(graph);
    if (!status)
        status = text ? tn_archive_set_metadata(archive, TN_GRAPH_KEY, text)
                      : tn_fail(TN_ERROR_MEMORY,
                                "out of host memory, or a name or a label is not UTF-8");
    free(text);
    return status;
}

tn_status tn_graph_save(const char *path, tn_graph *graph)
{
    if (!graph || !path)
        return tn_fail(TN_ERROR_ARGUMENT, "graph_save: an argument is NULL");
    const char *extension = strrchr(path, '.');
    if (!extension || strcasecmp(extension, ".safetensors") != 0)
        return tn_fail(TN_ERROR_ARGUMENT, "graph_save: %s: a graph's file ends in .safetensors",
                       path);
    tn_archive *archive = tn_archive_new();
    tn_graph_lock(graph);
    tn_status status = archive ? fill_archive(graph, archive) : tn_fail_memory_for("an archive");
    if (!status)
        status = tn_archive_save(path, archive, NULL);
    tn_graph_unlock(graph);
    tn_archive_free(archive);
    return status ? tn_fail_in(status, "graph_save") : TN_OK;
}
