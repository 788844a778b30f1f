/* The public calls of autograd, and the gradients that parameters collect. */
#include "autograd/autograd.h"

#include "base/fork.h"
#include "dispatch/tracer.h"

#include <stdlib.h>

/* Held from reading the parameters' gradients to storing their sums. */
TN_FORK_SAFE_MUTEX(collecting);

bool tn_set_grad_mode(bool enabled)
{
    bool earlier = !tn_this_thread.no_grad;
    tn_this_thread.no_grad = !enabled;
    return earlier;
}

bool tn_requires_grad(const tn_tensor *x)
{
    return tn_node_of(x) != NULL;
}

/* A sparse tensor stands for its stored values, and its gradient is one for each. */
static tn_tensor *differentiated(tn_tensor *x)
{
    return tn_has_sparse_form(x) ? x->sparse.values : x;
}

static tn_tensor *in_form_of(const tn_tensor *x, tn_tensor *values)
{
    return tn_has_sparse_form(x) ? tn_sparse_over(x->sparse.keys, values, &x->layout.shape)
                                 : values;
}

static tn_tensor *traced(tn_gradient_call call, tn_tensor *x)
{
    tn_tensor *result = NULL;
    tn_status status = tn_this_thread.tracer->gradient(call, &x, NULL, 0, &result);
    return status ? tn_error(status) : result;
}

tn_tensor *tn_parameter(tn_tensor *x)
{
    if (tn_failed(x))
        return tn_pass_error(x);
    if (!tn_is_float(x->dtype))
        return tn_error(tn_fail(TN_ERROR_DTYPE, "parameter: only floats have gradients, not %s",
                                tn_dtype_name(x->dtype)));
    tn_scope *scope = tn_scope_open();
    if (tn_this_thread.tracer)
        return tn_scope_return(scope, traced(TN_CALL_PARAMETER, x));
    tn_tensor *values = tn_convert(differentiated(x), x->dtype);
    return tn_scope_return(scope, tn_failed(values) ? values : in_form_of(x, tn_new_leaf(values)));
}

static tn_node *leaf_of(const tn_tensor *x)
{
    tn_node *node = tn_node_of(x);
    return node && !node->op ? node : NULL;
}

static tn_status fail_no_parameter(const tn_tensor *x, const char *call)
{
    if (tn_failed(x))
        return tn_status_of(x);
    return tn_fail(TN_ERROR_AUTOGRAD,
                   "%s: the tensor, of shape %s, is not a parameter; make one with tn_parameter, "
                   "or use tn_grad",
                   call, tn_shape_text(x->layout.shape).text);
}

tn_tensor *tn_held_grad(const tn_node *leaf)
{
    pthread_mutex_lock(&collecting);
    tn_tensor *grad = tn_retain(leaf->grad);
    pthread_mutex_unlock(&collecting);
    return grad;
}

bool tn_has_grad(const tn_tensor *parameter)
{
    const tn_node *leaf = leaf_of(parameter);
    if (leaf && tn_this_thread.tracer)
        return tn_this_thread.tracer->has_grad(parameter);
    tn_tensor *grad = leaf ? tn_held_grad(leaf) : NULL;
    tn_release(grad);
    return grad != NULL;
}

tn_status tn_fail_no_grad(const tn_tensor *parameter)
{
    return tn_fail(TN_ERROR_AUTOGRAD,
                   "grad_of: no backward pass has reached the parameter, of shape %s",
                   tn_shape_text(parameter->layout.shape).text);
}

tn_tensor *tn_grad_of(tn_tensor *parameter)
{
    const tn_node *leaf = leaf_of(parameter);
    if (!leaf)
        return tn_error(fail_no_parameter(parameter, "grad_of"));
    tn_scope *scope = tn_scope_open();
    if (tn_this_thread.tracer)
        return tn_scope_return(scope, traced(TN_CALL_GRAD_OF, parameter));
    tn_tensor *grad = tn_held_grad(leaf);
    return tn_scope_return(scope, grad ? in_form_of(parameter, tn_adopt(grad))
                                       : tn_error(tn_fail_no_grad(parameter)));
}

void tn_hold_grad(tn_node *leaf, tn_tensor *grad)
{
    pthread_mutex_lock(&collecting);
    tn_tensor *old = leaf->grad;
    leaf->grad = tn_retain(grad);
    pthread_mutex_unlock(&collecting);
    tn_release(old);
}

tn_status tn_zero_grad(tn_tensor *parameter)
{
    tn_node *leaf = leaf_of(parameter);
    if (!leaf)
        return fail_no_parameter(parameter, "zero_grad");
    if (tn_this_thread.tracer)
        return tn_this_thread.tracer->gradient(TN_CALL_ZERO_GRAD, &parameter, NULL, 0, NULL);
    tn_hold_grad(leaf, NULL);
    return TN_OK;
}

tn_status tn_set_grad(tn_tensor *parameter, tn_tensor *gradient)
{
    tn_node *leaf = leaf_of(parameter);
    if (!leaf)
        return fail_no_parameter(parameter, "set_grad");
    if (tn_failed(gradient))
        return tn_status_of(gradient);
    if (tn_has_sparse_form(parameter) || tn_has_sparse_form(gradient))
        return tn_refuse_sparse("set_grad");
    if (!tn_shape_equal(&gradient->layout.shape, &parameter->layout.shape))
        return tn_fail(TN_ERROR_SHAPE, "set_grad: the gradient has shape %s, but the parameter %s",
                       tn_shape_text(gradient->layout.shape).text,
                       tn_shape_text(parameter->layout.shape).text);
    if (tn_this_thread.tracer)
        return tn_this_thread.tracer->gradient(TN_CALL_SET_GRAD, TN_INPUTS(parameter, gradient),
                                               NULL, 0, NULL);
    tn_scope *scope = tn_scope_open();
    bool recording = tn_set_grad_mode(false);
    gradient = tn_copy(tn_convert(gradient, parameter->dtype));
    gradient = (leaf->memory == TN_MEMORY_MAPPED ? tn_to_mapped : tn_to)(gradient, leaf->device);
    tn_status status = tn_status_of(gradient);
    if (!status)
        tn_hold_grad(leaf, gradient);
    tn_set_grad_mode(recording);
    tn_scope_close(scope);
    return status;
}

/* The new gradients are stored only when all of them have been computed. */
typedef struct pending {
    struct pending *next;
    tn_node *leaf;
    tn_tensor *grad;
} pending;

/* A parameter's gradient is its own to change: contiguous, and shared with nothing. */
static bool is_private(const tn_tensor *x)
{
    return x->contiguous && atomic_load(&x->references) == TN_CALLER_REFERENCE &&
           (!x->storage || atomic_load(&x->storage->references) == 1);
}

static tn_status collect(tn_node *leaf, tn_tensor *gradient, void *context)
{
    pending **list = context, *entry = malloc(sizeof *entry);
    if (!entry)
        return tn_fail_host_memory(sizeof *entry);
    if (!*list)
        pthread_mutex_lock(&collecting);
    if (leaf->grad)
        gradient = tn_add(leaf->grad, gradient);
    else if (!is_private(gradient))
        gradient = tn_copy(gradient);
    if (leaf->memory == TN_MEMORY_MAPPED && !tn_is_mapped(gradient))
        gradient = tn_to_mapped(gradient, leaf->device);
    *entry = (pending){*list, leaf, tn_retain(gradient)};
    *list = entry;
    return tn_status_of(gradient);
}

static void settle(pending *list, bool store)
{
    bool locked = list != NULL;
    for (pending *next; list; list = next) {
        next = list->next;
        tn_tensor *unwanted = store ? list->leaf->grad : list->grad;
        if (store)
            list->leaf->grad = list->grad;
        tn_release(unwanted);
        free(list);
    }
    if (locked)
        pthread_mutex_unlock(&collecting);
}

static tn_tensor *seed_for(tn_tensor *output, tn_tensor *cotangent)
{
    if (tn_has_sparse_form(output) || tn_has_sparse_form(cotangent))
        return tn_error(tn_refuse_sparse(NULL));
    if (output->form == TN_FORM_SYMBOL && !tn_this_thread.tracer)
        return tn_error(tn_refuse_symbol());
    if (!output->history)
        return tn_error(
            tn_fail(TN_ERROR_AUTOGRAD, "the output depends on no parameter, or grad mode was off"));
    if (!cotangent && output->count != 1)
        return tn_error(tn_fail(TN_ERROR_SHAPE,
                                "an output of shape %s needs a cotangent; or reduce it to a number",
                                tn_shape_text(output->layout.shape).text));
    if (!cotangent)
        return tn_ones_like(output);
    if (!tn_shape_equal(&cotangent->layout.shape, &output->layout.shape))
        return tn_error(tn_fail(TN_ERROR_SHAPE, "the cotangent has shape %s, but the output %s",
                                tn_shape_text(cotangent->layout.shape).text,
                                tn_shape_text(output->layout.shape).text));
    if (cotangent->device && cotangent->device != output->device)
        return tn_error(tn_fail(TN_ERROR_DEVICE, "the cotangent is on %s, but the output on %s",
                                cotangent->device->name, output->device->name));
    tn_this_thread.device = output->device;
    cotangent = tn_convert(cotangent, output->dtype);
    return tn_this_thread.no_grad ? tn_detach(cotangent) : cotangent;
}

/* Walks to `targets` or, if that is NULL, to the parameters. A scope is open. */
static tn_status run_pass(tn_tensor *output, const tn_grad_options *options,
                          tn_tensor *const *targets, int count, tn_tensor **gradients)
{
    if (tn_failed(output) || (options->cotangent && tn_failed(options->cotangent)))
        return tn_status_of(tn_failed(output) ? output : options->cotangent);
    tn_thread *thread = &tn_this_thread, outer = *thread;
    thread->no_grad = !options->create_graph;
    thread->strict = false;
    thread->backward = true;
    tn_tensor *seed = seed_for(output, options->cotangent);
    tn_roots roots = {&output, &seed, 1};
    pending *collected = NULL;
    tn_status status = tn_status_of(seed);
    if (!status && thread->tracer)
        status = thread->tracer->gradient(targets ? TN_CALL_GRAD : TN_CALL_BACKWARD,
                                          TN_INPUTS(output, seed), targets, count, gradients);
    else if (!status)
        status = targets ? tn_walk_to(&roots, targets, count, gradients)
                         : tn_walk_to_parameters(&roots, collect, &collected);
    settle(collected, status == TN_OK);
    outer.route = thread->route;
    *thread = outer;
    return status ? tn_fail_in(status, targets ? "grad" : "backward") : TN_OK;
}

tn_status tn_backward_with(tn_tensor *output, tn_tensor *cotangent)
{
    tn_scope *scope = tn_scope_open();
    tn_status status = run_pass(output, &(tn_grad_options){.cotangent = cotangent}, NULL, 0, NULL);
    tn_scope_close(scope);
    return status;
}

tn_status tn_backward(tn_tensor *loss)
{
    return tn_backward_with(loss, NULL);
}

tn_status tn_grad(tn_tensor *output, tn_tensor *const *inputs, int count,
                  const tn_grad_options *options, tn_tensor **gradients)
{
    if (!inputs || !gradients || count < 1)
        return tn_fail(TN_ERROR_ARGUMENT, "grad: it needs inputs, and room for their gradients");
    tn_status status = TN_CHECK_RESERVED(tn_grad_options, options);
    if (status)
        tn_fail_in(status, "grad");
    for (int i = 0; !status && i < count; i++)
        if (!tn_requires_grad(inputs[i]))
            status = tn_failed(inputs[i])
                         ? tn_status_of(inputs[i])
                         : tn_fail(TN_ERROR_AUTOGRAD,
                                   "grad: input %d needs no gradient; use tn_parameter", i);
    tn_scope *scope = tn_scope_open();
    if (!status)
        status =
            run_pass(output, options ? options : &(tn_grad_options){0}, inputs, count, gradients);
    for (int i = 0; !status && i < count; i++) {
        tn_tensor *gradient =
            gradients[i] ? gradients[i] : tn_zeros_like(differentiated(inputs[i]));
        status = tn_status_of(gradients[i] = in_form_of(inputs[i], gradient));
    }
    for (int i = 0; !status && i < count; i++)
        tn_retain(gradients[i]);
    tn_scope_close(scope);
    for (int i = 0; i < count; i++)
        gradients[i] = status ? tn_error(status) : tn_adopt(gradients[i]);
    return status;
}
