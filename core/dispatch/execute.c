/* Chooses how an op runs: a named kernel, else its lowering, else its reference on the host. */
#include "base/settings.h"
#include "device/loader.h"
#include "dispatch/launch.h"
#include "dispatch/op.h"

#include <string.h>

void tn_release_outputs(tn_invocation *invocation, int count)
{
    for (int i = 0; i < count; i++)
        tn_release(invocation->outputs[i]);
}

tn_status tn_allocate_outputs(tn_invocation *invocation)
{
    const tn_inference *inference = &invocation->inference;
    for (int i = 0; i < inference->output_count; i++) {
        if (invocation->planned && invocation->planned[i]->device == invocation->call.device) {
            invocation->outputs[i] = tn_retain(invocation->planned[i]);
            continue;
        }
        tn_status status = tn_tensor_allocate(invocation->call.device, invocation->memory,
                                              &inference->outputs[i].shape,
                                              inference->outputs[i].dtype, &invocation->outputs[i]);
        if (status) {
            tn_release_outputs(invocation, i);
            return status;
        }
    }
    return TN_OK;
}

tn_status tn_lower(const tn_op_call *call, const tn_inference *inference, tn_tensor **results,
                   int *count)
{
    const tn_op_def *def = &call->op->def;
    tn_tensor *inputs[TN_MAX_INPUTS];
    tn_status status = tn_convert_inputs(call, inference, def->flags & TN_OP_KEEPS_HALVES, inputs);
    if (status)
        return status;
    tn_dtype dtypes[TN_MAX_OUTPUTS + TN_MAX_INPUTS];
    for (*count = 0; *count < inference->output_count; ++*count)
        dtypes[*count] = inference->outputs[*count].dtype;
    for (int i = 0; def->flags & TN_OP_ELEMENTWISE && i < call->input_count; i++)
        if (def->writes >> i & 1)
            dtypes[(*count)++] = call->inputs[i]->dtype;
    for (int i = 0; i < *count; i++)
        results[i] = NULL;

    tn_op_call inner = *call;
    inner.inputs = inputs;
    inner.outputs = NULL;
    inner.results = results;
    results[0] = def->lower(&inner);
    if (*count == 0)
        return tn_status_of(results[0]);
    for (int i = 0; i < *count; i++) {
        if (!results[i])
            return tn_fail(TN_ERROR_PLUGIN, "`lower` left result %d NULL", i);
        results[i] = tn_convert(results[i], dtypes[i]);
        if (tn_failed(results[i]))
            return tn_status_of(results[i]);
    }
    return TN_OK;
}

static tn_status run_lowering(tn_invocation *invocation)
{
    const tn_inference *inference = &invocation->inference;
    tn_tensor *results[TN_MAX_OUTPUTS + TN_MAX_INPUTS];
    int count;
    tn_this_thread.no_grad = !invocation->inlined;
    tn_status status = tn_lower(&invocation->call, inference, results, &count);
    for (int i = 0; !status && i < inference->output_count; i++) {
        const tn_shape *inferred = &inference->outputs[i].shape;
        /* A handle of its own, for autograd to mark: the result may be an input. */
        if (!tn_shape_equal(&results[i]->layout.shape, inferred))
            status = tn_fail(TN_ERROR_PLUGIN, "`lower` gave shape %s where `infer` gave %s",
                             tn_shape_text(results[i]->layout.shape).text,
                             tn_shape_text(*inferred).text);
        else if (!(invocation->outputs[i] = tn_tensor_alias(results[i])))
            status = tn_status_of(tn_out_of_memory());
        else if (invocation->inlined && results[i]->history)
            tn_set_history(invocation->outputs[i], results[i]->history, results[i]->output);
        if (status)
            tn_release_outputs(invocation, i);
    }
    return status;
}

static bool is_accepted(const tn_invocation *invocation, const tn_named_kernel *kernel)
{
    return !kernel->accepts || kernel->accepts(&invocation->call, &invocation->inference);
}

static tn_status run_named_kernel(tn_invocation *invocation, const tn_named_kernel *kernel)
{
    tn_op_call call = invocation->call;
    tn_tensor *inputs[TN_MAX_INPUTS];
    tn_status status = tn_convert_inputs(&call, &invocation->inference, true, inputs);
    if (!status)
        status = tn_allocate_outputs(invocation);
    if (status)
        return status;
    call.inputs = inputs;
    status = kernel->run(call.device->state, &call);
    if (status)
        tn_release_outputs(invocation, call.output_count);
    else if (tn_this_thread.route < TN_ROUTE_NAMED_KERNEL)
        tn_this_thread.route = TN_ROUTE_NAMED_KERNEL;
    return status;
}

static tn_status allow_fallback(const tn_op_call *call)
{
    static const char *const choices[] = {"warn", "error", NULL};
    int forbidden = 0;
    if (tn_setting_choice("TENON_FALLBACK", choices, &forbidden))
        return TN_ERROR_ARGUMENT;
    if (forbidden)
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "it has no kernel on %s, and TENON_FALLBACK=error forbids the host",
                       call->device->name);
    if (atomic_fetch_add(&call->device->host_fallbacks, 1) == 0)
        tn_log_message(TN_LOG_WARN, "%s has no kernel on %s, so it runs on the host, which is slow",
                       call->op->def.name, call->device->name);
    return TN_OK;
}

/* A contiguous copy that the host can reach; mapped memory is that on every backend. */
static tn_tensor *on_host(tn_tensor *x)
{
    if (x->contiguous && (!x->storage || x->storage->host))
        return x;
    tn_tensor *copy = tn_empty_on(x->device, TN_MEMORY_MAPPED, x->layout.shape, x->dtype);
    tn_status status = tn_launch_copy(copy, x);
    return status ? tn_error(status) : copy;
}

static tn_status run_reference(tn_invocation *invocation)
{
    tn_op_call call = invocation->call;
    const tn_inference *inference = &invocation->inference;
    bool in_place = call.device->info.host_memory;
    tn_tensor *inputs[TN_MAX_INPUTS], *outputs[TN_MAX_OUTPUTS];
    /* The checker's oracle is no plugin's device, and the host is where it should run this. */
    bool falls_back = !in_place && tn_backend_origin(call.device->backend);
    tn_status status = falls_back ? allow_fallback(&call) : TN_OK;
    if (!status)
        status = tn_convert_inputs(&call, inference, true, inputs);
    for (int i = 0; !status && i < call.input_count; i++)
        status = inputs[i] ? tn_status_of(inputs[i] = on_host(inputs[i])) : TN_OK;
    if (!status)
        status = tn_allocate_outputs(invocation);
    if (status)
        return status;
    for (int i = 0; !status && i < call.output_count; i++)
        status = tn_status_of(outputs[i] = in_place ? invocation->outputs[i]
                                                    : tn_empty_on(call.device, TN_MEMORY_MAPPED,
                                                                  inference->outputs[i].shape,
                                                                  inference->outputs[i].dtype));
    call.inputs = inputs;
    call.outputs = outputs;
    if (!status && (status = call.op->def.reference(&call)) && call.op->origin)
        tn_error_append(" (in the `reference` from %s)", call.op->origin);
    for (int i = 0; !status && !in_place && i < call.output_count; i++)
        status = tn_launch_copy(invocation->outputs[i], outputs[i]);
    for (int i = 0; !status && i < call.input_count; i++)
        if (call.op->def.writes >> i & 1 && inputs[i] != invocation->call.inputs[i])
            status = tn_launch_copy(invocation->call.inputs[i], inputs[i]);
    if (status)
        tn_release_outputs(invocation, call.output_count);
    tn_this_thread.route = TN_ROUTE_HOST;
    return status;
}

static tn_status check_traceable(const tn_invocation *invocation)
{
    const tn_op_def *def = &invocation->call.op->def;
    bool plain_view = def->flags & TN_OP_VIEW && invocation->inference.outputs[0].shape.rank == 0;
    if (def->lower && !def->writes && (def->flags & TN_OP_ELEMENTWISE || plain_view))
        return TN_OK;
    return tn_fail(TN_ERROR_PLUGIN, "an element-wise op may call only element-wise ops");
}

/* Whether a recording device must keep the call whole, to be run later. */
static bool is_opaque(const tn_invocation *invocation)
{
    const tn_op_call *call = &invocation->call;
    bool opaque = !call->op->def.lower || call->op->def.flags & TN_OP_EXTERNAL;
    for (int i = 0; i < call->input_count; i++)
        opaque |=
            call->inputs[i] && call->inputs[i]->device && call->inputs[i]->device != call->device;
    for (const tn_claim *claim = atomic_load(&call->op->claims); claim; claim = claim->next)
        opaque |= strcmp(claim->kernel.backend, call->device->backend->name) == 0 &&
                  is_accepted(invocation, &claim->kernel);
    return opaque;
}

static tn_status choose_and_run(tn_invocation *invocation, tn_thread *thread)
{
    const tn_op *op = invocation->call.op;
    if (thread->trace)
        return check_traceable(invocation) ? TN_ERROR_PLUGIN : run_lowering(invocation);
    tn_device *device = invocation->call.device;
    if (device->defer && is_opaque(invocation)) {
        invocation->inlined = false;
        return device->defer(invocation);
    }
    for (const tn_claim *claim = atomic_load(&op->claims); claim; claim = claim->next) {
        if (strcmp(claim->kernel.backend, device->backend->name) != 0 ||
            !is_accepted(invocation, &claim->kernel))
            continue;
        tn_status status = run_named_kernel(invocation, &claim->kernel);
        if (status != TN_ERROR_UNSUPPORTED) {
            invocation->inlined = false;
            if (status && !(claim->of_backend && tn_is_bundled(claim->origin)))
                tn_error_append(" (in the %s kernel from %s)", claim->kernel.backend,
                                claim->origin);
            return status;
        }
    }
    invocation->inlined &= op->def.lower != NULL;
    if (!op->def.lower)
        return run_reference(invocation);
    return op->def.flags & TN_OP_ELEMENTWISE ? tn_run_elementwise(invocation)
                                             : run_lowering(invocation);
}

tn_status tn_execute(tn_invocation *invocation)
{
    tn_thread *thread = &tn_this_thread;
    tn_thread outer = *thread;
    if (thread->depth++ == 0)
        thread->outermost = invocation->call.op;
    thread->no_grad = true; /* the op is recorded as one node */
    thread->device = invocation->call.device;
    thread->memory = invocation->memory;
    tn_scope *scope = tn_scope_open();
    tn_status status = choose_and_run(invocation, thread);
    tn_scope_close(scope);
    outer.route = thread->route;
    *thread = outer;
    return status;
}
