/* A graph as a listing or as Graphviz DOT: the nodes that were traced, or the steps of a plan. */
#include "graph/plan.h"
#include "io/graph_file.h"

#include <tenon/io.h>

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct printer {
    FILE *stream;
    bool dot;
    const tn_graph *graph;
} printer;

/* Names stay text: they end no DOT string, and a terminal obeys none of them. */
TN_PRINTF(2, 3) static void put(const printer *p, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *c = text; *c; c++) {
        if (p->dot && *c == '&')
            fputs("&amp;", p->stream);
        else if (p->dot && (*c == '"' || *c == '\\'))
            fprintf(p->stream, "\\%c", *c);
        else
            fputc((unsigned char)*c < ' ' || *c == '\x7f' ? '?' : *c, p->stream);
    }
}

/* A row is a line of the listing, or a box. */
static void start_row(const printer *p, const char *id, int number, const char *shape)
{
    if (p->dot)
        fprintf(p->stream, "  %s%d [shape=%s, label=\"", id, number, shape);
}

static void next_column(const printer *p)
{
    fputs(p->dot ? "\\n" : "  ", p->stream);
}

static void end_row(const printer *p)
{
    fputs(p->dot ? "\"];\n" : "\n", p->stream);
}

static void edge(const printer *p, const char *from_id, int from, const char *to_id, int to)
{
    if (p->dot)
        fprintf(p->stream, "  %s%d -> %s%d;\n", from_id, from, to_id, to);
}

/* ---- As traced ---- */

static void put_value(const printer *p, int value)
{
    if (value == TN_NO_VALUE) {
        put(p, "none");
        return;
    }
    int position = p->graph->values[value].vertex;
    const tn_vertex *vertex = &p->graph->vertices[position];
    put(p, vertex->value_count > 1 ? "%%%d.%d" : "%%%d", position, value - vertex->first_value);
}

static void put_json(const printer *p, const json_t *json)
{
    if (json_is_object(json)) {
        put_value(p, (int)json_integer_value(json_object_get(json, "value")));
        return;
    }
    char *text = json_dumps(json, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    put(p, "%s", text ? text : "?");
    free(text);
}

static void put_attributes(const printer *p, const tn_vertex *vertex)
{
    json_t *attributes = tn_vertex_attributes_as_json(vertex), *member;
    const char *key;
    json_object_foreach(attributes, key, member)
    {
        put(p, " %s=%s", key, json_is_array(member) ? "[" : "");
        for (size_t i = 0; i < json_array_size(member); i++) {
            put(p, "%s", i ? "," : "");
            put_json(p, json_array_get(member, i));
        }
        if (json_is_array(member))
            put(p, "]");
        else
            put_json(p, member);
    }
    json_decref(attributes);
}

static void put_detail(const printer *p, const tn_vertex *vertex)
{
    const tn_graph *graph = p->graph;
    bool is_literal = vertex->kind == TN_VERTEX_SCALAR && !vertex->input_count;
    if (vertex->kind == TN_VERTEX_INPUT)
        put(p, " \"%s\"", graph->ports[TN_PORT_INPUT].at[vertex->number].name);
    else if (vertex->kind == TN_VERTEX_DIMENSION)
        put(p, " \"%s\"", graph->dimensions[vertex->number].name);
    else if (is_literal && tn_is_float(graph->values[vertex->first_value].dtype))
        put(p, " %g", vertex->scalar.float64);
    else if (is_literal ||
             (vertex->kind >= TN_VERTEX_NUMBER && vertex->kind < TN_VERTEX_ARITHMETIC))
        put(p, " %" PRId64, is_literal ? vertex->scalar.int64 : vertex->number);
    else if (vertex->kind == TN_VERTEX_OP)
        put_attributes(p, vertex);
}

static void print_vertex(const printer *p, int position)
{
    const tn_vertex *vertex = &p->graph->vertices[position];
    int inputs = vertex->input_count;
    while (inputs && vertex->inputs[inputs - 1] == TN_NO_VALUE)
        inputs--;
    start_row(p, "node", position, vertex->kind >= TN_VERTEX_OP ? "box" : "ellipse");
    put(p, "%%%d = %s", position, tn_vertex_name(vertex));
    for (int i = 0; i < inputs; i++) {
        put(p, i ? ", " : "(");
        put_value(p, vertex->inputs[i]);
    }
    put(p, "%s", inputs ? ")" : "");
    put_detail(p, vertex);
    bool has_tensors = vertex->kind < TN_VERTEX_SCALAR || vertex->kind >= TN_VERTEX_OP;
    for (int i = 0; has_tensors && i < vertex->value_count; i++) {
        const tn_value *value = &p->graph->values[vertex->first_value + i];
        next_column(p);
        put(p, "%s %s", tn_dtype_name(value->dtype), tn_describe_shape(p->graph, value).text);
    }
    if (vertex->label) {
        next_column(p);
        put(p, "in %s", vertex->label->path);
    }
    end_row(p);
    for (int i = 0; i < inputs + vertex->patch_count; i++) {
        int value = i < inputs ? vertex->inputs[i] : vertex->patches[i - inputs].value;
        if (value != TN_NO_VALUE)
            edge(p, "node", p->graph->values[value].vertex, "node", position);
    }
}

static void start_result(const printer *p, int position)
{
    start_row(p, "result", position, "ellipse");
    put(p, "%s \"%s\" = ", position < p->graph->ports[TN_PORT_OUTPUT].count ? "output" : "kept",
        tn_result_port(p->graph, position)->name);
}

static void print_traced(const printer *p)
{
    for (int i = 0; i < p->graph->vertex_count; i++)
        print_vertex(p, i);
    for (int i = 0; i < tn_result_count(p->graph); i++) {
        int value = tn_result_port(p->graph, i)->value;
        start_result(p, i);
        put_value(p, value);
        end_row(p);
        edge(p, "node", p->graph->values[value].vertex, "result", i);
    }
}

/* ---- As steps ---- */

static void put_buffers(const printer *p, const tn_step *step, int first, int end)
{
    for (int i = first; i < end; i++)
        put(p, "%sb%d", i > first ? ", " : "", step->uses[i].buffer);
}

static void put_space(const printer *p, const tn_step *step)
{
    if (step->call) {
        const tn_inference *inference = &step->call->inference;
        for (int i = 0; i < inference->output_count; i++)
            put(p, "%s%s %s", i ? ", " : "", tn_dtype_name(inference->outputs[i].dtype),
                tn_shape_text(inference->outputs[i].shape).text);
        return;
    }
    put(p, "%s (", tn_dtype_name(step->uses[step->input_count].dtype));
    for (int axis = 0; axis < step->rank; axis++)
        put(p, "%s%" PRId64,
            axis == step->rank - step->inner_rank ? (axis ? "; " : ";")
            : axis                                ? ", "
                                                  : "",
            step->shape[axis]);
    put(p, ")");
}

/* `writers` has, for each buffer, the step that last wrote it, plus one. */
static void print_step(const printer *p, const tn_step *step, int position, int *writers)
{
    static const char *const kinds[] = {"map", "reduce", "matmul", "gather", "scatter"};
    start_row(p, "step", position, "box");
    put(p, "step %d: %s %s", position, step->call ? "call" : kinds[step->spec.kind],
        tn_name_step(step).text);
    next_column(p);
    put_buffers(p, step, step->input_count, tn_use_count(step));
    put(p, " <- ");
    put_buffers(p, step, 0, step->input_count);
    next_column(p);
    put_space(p, step);
    put(p, "%s", step->constant ? ", once" : "");
    end_row(p);
    for (int i = 0; i < step->input_count; i++) {
        int buffer = step->uses[i].buffer, writer = writers[buffer] - 1;
        edge(p, writer < 0 ? "b" : "step", writer < 0 ? buffer : writer, "step", position);
    }
    for (int i = step->input_count; i < tn_use_count(step); i++)
        writers[step->uses[i].buffer] = position + 1;
}

static tn_status print_plan(const printer *p, const tn_routine *routine)
{
    const tn_tape *tape = &routine->tape;
    int *writers = calloc((size_t)tape->buffer_count + 1, sizeof *writers);
    if (!writers)
        return tn_fail_host_memory((size_t)tape->buffer_count * sizeof *writers);
    for (int i = 0; i < tn_source_count(p->graph); i++) {
        const tn_value *value = tn_source_value(p->graph, i);
        if (routine->arguments[i] == TN_NO_BUFFER)
            continue;
        start_row(p, "b", routine->arguments[i], "ellipse");
        put(p, "b%d = %s", routine->arguments[i], tn_describe_vertex(p->graph, value->vertex).text);
        end_row(p);
    }
    for (int i = 0; i < tape->step_count; i++)
        print_step(p, tape->steps[i], i, writers);
    for (int i = 0; i < tn_result_count(p->graph); i++) {
        int buffer = routine->outcomes[i].buffer;
        start_result(p, i);
        put(p, buffer == TN_NO_BUFFER ? "nothing" : "b%d", buffer);
        end_row(p);
        if (buffer != TN_NO_BUFFER)
            edge(p, writers[buffer] ? "step" : "b", writers[buffer] ? writers[buffer] - 1 : buffer,
                 "result", i);
    }
    free(writers);
    return TN_OK;
}

/* ---- Values ---- */

static tn_status print_held(const printer *p, tn_graph *graph, bool gradients)
{
    tn_status status = TN_OK;
    for (int kind = 0; kind < TN_PORT_KINDS; kind++) {
        for (int i = 0; !status && i < graph->ports[kind].count; i++) {
            const char *name = graph->ports[kind].at[i].name;
            tn_scope *scope = tn_scope_open();
            tn_tensor *x = (gradients ? tn_graph_grad : tn_graph_value)(graph, name);
            if (!tn_failed(x)) {
                put(p, "%s\"%s\": ", gradients ? "gradient of " : "", name);
                status = tn_print(p->stream, x, NULL);
            }
            tn_scope_close(scope);
        }
    }
    return status;
}

tn_status tn_graph_print(FILE *stream, tn_graph *graph, const tn_graph_print_options *given)
{
    if (TN_CHECK_RESERVED(tn_graph_print_options, given))
        return tn_fail_in(TN_ERROR_ARGUMENT, "graph_print");
    tn_graph_print_options options = given ? *given : (tn_graph_print_options){0};
    if (!stream || !graph || (unsigned)options.stage > TN_GRAPH_COMPILED)
        return tn_fail(TN_ERROR_ARGUMENT, "graph_print: an argument is NULL, or the stage is none");
    printer p = {stream, options.dot, graph};
    tn_graph_plan *plan = NULL;
    tn_status status = options.stage == TN_GRAPH_TRACED
                           ? TN_OK
                           : tn_plan_to_show(graph, options.stage == TN_GRAPH_COMPILED, &plan);
    if (status)
        return tn_fail_in(status, "graph_print");
    fputs(p.dot ? "digraph tenon {\n" : "", stream);
    if (plan)
        status = print_plan(&p, &plan->forward);
    else
        print_traced(&p);
    fputs(p.dot ? "}\n" : "", stream);
    tn_plan_release(plan);
    if (!status && !p.dot && options.values)
        status = print_held(&p, graph, false);
    if (!status && !p.dot && options.gradients)
        status = print_held(&p, graph, true);
    if (!status && ferror(stream))
        status = tn_fail(TN_ERROR_FILE, "graph_print: %s", strerror(errno));
    return status;
}
