/* Optimisers as capsules. tenon.optim lets one thread at a time into each. */
#include "extension.h"

#include <string.h>

static const char OPTIMIZER[] = "tenon.optimizer";

static void free_optimizer(PyObject *capsule)
{
    tn_optimizer_free(PyCapsule_GetPointer(capsule, OPTIMIZER));
    settle_loans();
}

static int as_optimizer(PyObject *capsule, void *optimizer)
{
    return (*(tn_optimizer **)optimizer = PyCapsule_GetPointer(capsule, OPTIMIZER)) != NULL;
}

/* `v` has the fields of the rule's options, in their order. */
static tn_status create(const char *rule, const tensor_list *list, const double *v,
                        tn_optimizer **made)
{
    tn_tensor *const *items = list->items;
    int count = list->count;
    if (strcmp(rule, "sgd") == 0)
        return tn_sgd_new(items, count, &(tn_sgd_options){v[0], v[1], v[2], v[3] != 0, {0}}, made);
    if (strcmp(rule, "adagrad") == 0)
        return tn_adagrad_new(items, count,
                              &(tn_adagrad_options){v[0], v[1], v[2], v[3], v[4], {0}}, made);
    if (strcmp(rule, "rmsprop") == 0)
        return tn_rmsprop_new(items, count,
                              &(tn_rmsprop_options){v[0], v[1], v[2], v[3], v[4], v[5] != 0, {0}},
                              made);
    if (strcmp(rule, "adadelta") == 0)
        return tn_adadelta_new(items, count, &(tn_adadelta_options){v[0], v[1], v[2], v[3], {0}},
                               made);
    if (strcmp(rule, "nadam") == 0)
        return tn_nadam_new(items, count,
                            &(tn_nadam_options){v[0], v[1], v[2], v[3], v[4], v[5], v[6] != 0, {0}},
                            made);
    return (strcmp(rule, "adam") == 0 ? tn_adam_new : tn_adamw_new)(
        items, count, &(tn_adam_options){v[0], v[1], v[2], v[3], v[4], {0}}, made);
}

/* (rule, parameters, the options...) */
static PyObject *new_optimizer(PyObject *arguments)
{
    const char *rule;
    PyObject *tuple;
    double v[7] = {0};
    tensor_list parameters;
    if (!parse(arguments, "sO|ddddddd", &rule, &tuple, &v[0], &v[1], &v[2], &v[3], &v[4], &v[5],
               &v[6]) ||
        !read_tensors(tuple, &parameters))
        return NULL;
    tn_optimizer *made;
    tn_status status = create(rule, &parameters, v, &made);
    PyMem_Free(parameters.items);
    if (status)
        return raise_status(status);
    PyObject *capsule = PyCapsule_New(made, OPTIMIZER, free_optimizer);
    if (!capsule)
        tn_optimizer_free(made);
    return capsule;
}

static PyObject *add_group(PyObject *arguments)
{
    tn_optimizer *own;
    PyObject *tuple;
    double rate, decay;
    tensor_list list;
    if (!parse(arguments, "O&Odd", as_optimizer, &own, &tuple, &rate, &decay) ||
        !read_tensors(tuple, &list))
        return NULL;
    tn_status status = tn_optimizer_add_group(own, list.items, list.count, rate, decay);
    PyMem_Free(list.items);
    return status_result(status);
}

/* (optimizer, rate), and the group unless it is for all */
static PyObject *set_rate(PyObject *arguments)
{
    tn_optimizer *own;
    double rate;
    int group = 0;
    if (!parse(arguments, "O&d|i", as_optimizer, &own, &rate, &group))
        return NULL;
    return status_result(PyTuple_Size(arguments) == 2
                             ? tn_optimizer_set_rate(own, rate)
                             : tn_optimizer_set_group_rate(own, group, rate));
}

static PyObject *group_rate(PyObject *arguments)
{
    tn_optimizer *own;
    int group;
    return parse(arguments, "O&i", as_optimizer, &own, &group)
               ? wrap(tn_optimizer_group_rate(own, group))
               : NULL;
}

static PyObject *set_schedule(PyObject *arguments)
{
    tn_optimizer *own;
    tn_schedule plan = {0};
    int decay;
    if (!parse(arguments, "O&illdd", as_optimizer, &own, &decay, &plan.warmup_steps,
               &plan.total_steps, &plan.first_factor, &plan.last_factor))
        return NULL;
    plan.decay = decay;
    return status_result(tn_optimizer_set_schedule(own, &plan));
}

static PyObject *set_clipping(PyObject *arguments)
{
    tn_optimizer *own;
    int kind;
    double limit;
    return parse(arguments, "O&id", as_optimizer, &own, &kind, &limit)
               ? status_result(tn_optimizer_set_clipping(own, kind, limit))
               : NULL;
}

static PyObject *scale_loss(PyObject *arguments)
{
    tn_optimizer *own;
    tn_loss_scaling scaling = {0};
    return parse(arguments, "O&dddl", as_optimizer, &own, &scaling.first_scale, &scaling.growth,
                 &scaling.backoff, &scaling.growth_interval)
               ? status_result(tn_optimizer_set_loss_scaling(own, &scaling))
               : NULL;
}

static PyObject *optimizer_backward(PyObject *arguments)
{
    tn_optimizer *own;
    tn_tensor *loss;
    long long parts;
    if (!parse(arguments, "O&O&L", as_optimizer, &own, as_tensor, &loss, &parts))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_optimizer_backward(own, loss, parts);
    PyEval_RestoreThread(thread);
    return status_result(status);
}

static PyObject *step(PyObject *arguments)
{
    tn_optimizer *own;
    if (!parse(arguments, "O&", as_optimizer, &own))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_optimizer_step(own);
    PyEval_RestoreThread(thread);
    return status_result(status);
}

static PyObject *zero_grad(PyObject *arguments)
{
    tn_optimizer *own;
    return parse(arguments, "O&", as_optimizer, &own) ? status_result(tn_optimizer_zero_grad(own))
                                                      : NULL;
}

static PyObject *optimizer_figure(PyObject *arguments)
{
    tn_optimizer *own;
    int figure;
    return parse(arguments, "O&i", as_optimizer, &own, &figure)
               ? wrap(tn_optimizer_get(own, figure))
               : NULL;
}

/* (optimizer, path, whether to save and not to load) */
static PyObject *checkpoint(PyObject *arguments)
{
    tn_checkpoint parts = {0};
    const char *path;
    int saves;
    if (!parse(arguments, "O&yp", as_optimizer, &parts.optimizer, &path, &saves))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = saves ? tn_checkpoint_save(path, &parts) : tn_checkpoint_load(path, &parts);
    PyEval_RestoreThread(thread);
    return status_result(status);
}

const function optimizer_functions[] = {{"new_optimizer", new_optimizer},
                                        {"add_group", add_group},
                                        {"set_rate", set_rate},
                                        {"group_rate", group_rate},
                                        {"set_schedule", set_schedule},
                                        {"set_clipping", set_clipping},
                                        {"scale_loss", scale_loss},
                                        {"optimizer_backward", optimizer_backward},
                                        {"step", step},
                                        {"zero_grad", zero_grad},
                                        {"optimizer_figure", optimizer_figure},
                                        {"checkpoint", checkpoint},
                                        {0}};
