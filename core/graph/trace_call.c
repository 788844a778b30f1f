/* Tracing the call of an op. */
#include "graph/tracing.h"

#include "dispatch/node.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct traced_call {
    tn_invocation *invocation;
    tn_vertex vertex;
    bool varies;
    int inputs[TN_MAX_INPUTS];
    tn_patch patches[TN_MAX_ATTRIBUTES * TN_MAX_RANK];
    tn_shape shapes[TN_MAX_OUTPUTS][TN_TRIALS];
} traced_call;

static tn_status find_patch(traced_call *c, int attribute, int element)
{
    const tn_attribute *given = &c->vertex.attributes[attribute];
    tn_attribute_type type = c->vertex.op->def.attributes[attribute].type;
    int value;
    tn_status status =
        type == TN_ATTRIBUTE_NUMBER
            ? tn_real_token_value(given->number, &value)
            : tn_token_value(
                  type == TN_ATTRIBUTE_LIST ? given->list.sizes[element] : given->integer, &value);
    if (value != TN_NO_VALUE)
        c->patches[c->vertex.patch_count++] = (tn_patch){attribute, element, value};
    return status;
}

/* No axis is that long: it is a multiple or a fraction of a token. */
static bool is_spoilt_token(int64_t size)
{
    return tn_this_trace->graph->dimension_count && tn_extent_is_known(size) && size != INT64_MIN &&
           llabs(size) >> 40 && !(llabs(size) >> 62);
}

static tn_status find_patches(traced_call *c, int position)
{
    const tn_attribute_def *def = &c->vertex.op->def.attributes[position];
    const tn_attribute *given = &c->vertex.attributes[position];
    tn_status status = TN_OK;
    if (def->type == TN_ATTRIBUTE_INTEGER || def->type == TN_ATTRIBUTE_NUMBER)
        status = find_patch(c, position, 0);
    if (def->type != TN_ATTRIBUTE_LIST)
        return status ? tn_fail_in(status, def->name) : TN_OK;
    status = tn_check_rank(given->list.rank);
    for (int i = 0; !status && i < given->list.rank; i++)
        status = is_spoilt_token(given->list.sizes[i])
                     ? tn_fail(TN_ERROR_ARGUMENT, "a named size was used as a C number; compute "
                                                  "with tn_extent_multiply and its kin")
                     : find_patch(c, position, i);
    return status ? tn_fail_in(status, def->name) : TN_OK;
}

/* What `infer` sees of an input in one trial; NULL if that trial has failed before. */
static tn_tensor *stand_in(tn_tensor *x, int value, int trial, tn_tensor *room)
{
    const tn_tracing *trace = tn_this_trace;
    const tn_vertex *vertex = &trace->graph->vertices[trace->graph->values[value].vertex];
    bool is_extent = vertex->kind == TN_VERTEX_SCALAR && vertex->input_count;
    if (x->form != TN_FORM_SYMBOL && !is_extent)
        return x;
    const tn_shape *shape = &trace->values[is_extent ? vertex->inputs[0] : value].trials[trial];
    if (shape->rank == TN_TRIAL_FAILED)
        return NULL;
    *room = *x;
    if (is_extent) {
        room->scalar = tn_is_float(x->dtype) ? (tn_number){.float64 = (double)shape->sizes[0]}
                                             : (tn_number){.int64 = shape->sizes[0]};
        return room;
    }
    room->symbol.trace = 0; /* so that its sizes may be read */
    room->count = tn_shape_count(shape);
    tn_layout_contiguous(&room->layout, shape);
    return room;
}

/* *reached is false if an earlier call has failed in this trial. */
static tn_status run_trial(const traced_call *c, int trial, tn_invocation *tried, bool *reached)
{
    tn_tracing *trace = tn_this_trace;
    const tn_op_call *call = &c->invocation->call;
    tn_tensor room[TN_MAX_INPUTS], *inputs[TN_MAX_INPUTS];
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    *reached = true;
    for (int i = 0; i < call->input_count; i++) {
        inputs[i] =
            call->inputs[i] ? stand_in(call->inputs[i], c->inputs[i], trial, &room[i]) : NULL;
        *reached &= inputs[i] || !call->inputs[i];
    }
    for (int i = 0; i < call->op->def.attribute_count; i++)
        attributes[i] = call->attributes[i];
    for (int i = 0; i < c->vertex.patch_count; i++) {
        const tn_shape *extent = &trace->values[c->patches[i].value].trials[trial];
        tn_apply_patch(call->op, &c->patches[i], extent->sizes[0], attributes);
        *reached &= extent->rank != TN_TRIAL_FAILED;
    }
    if (!*reached)
        return TN_ERROR_SHAPE;
    tried->call = (tn_op_call){call->op, inputs, call->input_count, attributes, .device = NULL};
    tried->destination = trial ? NULL : c->invocation->destination;
    trace->inferring = true;
    tn_status status = tn_validate(tried);
    trace->inferring = false;
    tried->call = (tn_op_call){.device = tried->call.device};
    if (!status)
        tried->inference.output_count -= call->op->def.hidden_outputs;
    return status;
}

static tn_status keep_shapes(traced_call *c, int trial, const tn_inference *inference)
{
    bool same = inference->output_count == c->vertex.value_count;
    for (int i = 0; same && i < inference->output_count; i++) {
        c->shapes[i][trial] = inference->outputs[i].shape;
        same = c->shapes[i][trial].rank == c->shapes[i][0].rank;
    }
    return same ? TN_OK : tn_fail(TN_ERROR_SHAPE, "it has another rank, or other results");
}

static tn_status fail_for_other_sizes(tn_status status, int trial)
{
    const tn_tracing *trace = tn_this_trace;
    tn_fail(status, "it holds only for the example sizes: %s, with", tn_last_error());
    for (int d = 0; d < trace->graph->dimension_count; d++) {
        const tn_named_dimension *dimension = &trace->graph->dimensions[d];
        tn_error_append("%s %s = %" PRId64, d ? "," : "", dimension->name,
                        trace->values[dimension->value].trials[trial].sizes[0]);
    }
    return status;
}

/* A call may rightly need an even size, or one below a limit; but not just the example. */
static tn_status try_other_sizes(traced_call *c)
{
    int refusals = 0;
    tn_status status = TN_OK;
    for (int trial = 1; c->varies && trial < TN_TRIALS; trial++) {
        tn_invocation tried;
        bool reached;
        status = run_trial(c, trial, &tried, &reached);
        if (!status && !(status = keep_shapes(c, trial, &tried.inference)))
            continue;
        refusals += reached;
        for (int i = 0; i < c->vertex.value_count; i++)
            c->shapes[i][trial] = (tn_shape){.rank = TN_TRIAL_FAILED};
    }
    return refusals == TN_TRIALS - 1 ? fail_for_other_sizes(status, TN_TRIALS - 1) : TN_OK;
}

static tn_status find_operands(traced_call *c)
{
    const tn_op_call *call = &c->invocation->call;
    tn_status status = TN_OK;
    for (int i = 0; !status && i < call->input_count; i++) {
        status = tn_value_of(call->inputs[i], &c->inputs[i]);
        c->varies |= !status && call->inputs[i] && tn_this_trace->values[c->inputs[i]].varies;
    }
    for (int i = 0; !status && i < call->op->def.attribute_count; i++)
        status = tn_fail_trace(find_patches(c, i));
    c->varies |= c->vertex.patch_count > 0;
    return status;
}

static tn_status give_symbols(const traced_call *c, const tn_inference *inference, int first)
{
    tn_invocation *invocation = c->invocation;
    const tn_op_def *def = &invocation->call.op->def;
    bool records = !tn_this_thread.no_grad && !(def->flags & TN_OP_CONSTANT) &&
                   tn_any_needs_grad(&invocation->call);
    for (int i = 0; i < inference->output_count; i++) {
        tn_dtype dtype = inference->outputs[i].dtype;
        tn_describe_value(first + i, dtype, c->vertex.device, c->shapes[i], c->varies);
        tn_this_trace->graph->values[first + i].needs_grad =
            records && tn_is_float(dtype) && !(def->constant_outputs >> i & 1);
    }
    for (int i = 0; i < inference->output_count; i++) {
        if (!(invocation->outputs[i] = tn_new_symbol(first + i))) {
            tn_release_outputs(invocation, i);
            return tn_fail_trace(tn_status_of(tn_out_of_memory()));
        }
    }
    invocation->call.output_count = inference->output_count;
    return TN_OK;
}

tn_status tn_trace_call(tn_invocation *invocation)
{
    const tn_op_call *call = &invocation->call;
    if (tn_this_trace->inferring)
        return tn_this_thread.tracer->refuse_read(NULL, NULL);
    traced_call c;
    c.invocation = invocation;
    c.varies = false;
    c.vertex = (tn_vertex){TN_VERTEX_OP,         .input_count = call->input_count,
                           .op = call->op,       .attributes = (tn_attribute *)call->attributes,
                           .patches = c.patches, .inputs = c.inputs};
    tn_invocation example;
    bool reached;
    int first = 0;
    tn_status status = find_operands(&c);
    if (status || (status = run_trial(&c, 0, &example, &reached)))
        return status;
    c.vertex.device = example.call.device;
    c.vertex.value_count = example.inference.output_count;
    keep_shapes(&c, 0, &example.inference);
    if ((status = try_other_sizes(&c)) || (status = tn_add_vertex(&c.vertex, &first)))
        return status;
    return give_symbols(&c, &example.inference, first);
}
