/* The tree of layers: making it, running it, and its modes. */
#include "nn/layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tn_layer no_memory; /* the model that could not be allocated */

static tn_tensor *sequence_forward(void *context, tn_layer *layer, tn_tensor *x,
                                   const tn_forward_options *options)
{
    (void)context;
    tn_retain(x); /* each result is dropped as soon as the next exists */
    for (tn_layer *child = layer->first_child; child; child = child->sibling) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *next = tn_retain(tn_layer_forward(child, x, options));
        tn_scope_close(scope);
        tn_release(x);
        x = next;
    }
    return tn_adopt(x);
}

tn_layer *tn_model_new(void)
{
    tn_model *model = calloc(1, sizeof *model);
    if (!model)
        return &no_memory;
    model->root = (tn_layer){
        .model = model, .path = "", .name = "", .forward = sequence_forward, .training = true};
    model->unmade = (tn_layer){.model = model, .parent = &model->root};
    model->last_layer = &model->root;
    return &model->root;
}

void tn_model_free(tn_layer *root)
{
    if (!root || !root->model || root->parent)
        return;
    tn_model *model = root->model;
    for (tn_weight *weight = model->first_weight, *next; weight; weight = next) {
        next = weight->next;
        tn_release(weight->value);
        free(weight);
    }
    for (tn_layer *layer = root->next, *next; layer; layer = next) {
        next = layer->next;
        if (layer->owns_context)
            free(layer->context);
        free(layer->parameters);
        free(layer->path);
        free(layer);
    }
    free(root->parameters);
    tn_release(model->failure);
    free(model);
}

tn_status tn_layer_status(const tn_layer *layer)
{
    if (!layer)
        return tn_fail(TN_ERROR_ARGUMENT, "the layer is NULL: tn_layer_find may have found none");
    if (!layer->model)
        return tn_fail_host_memory(sizeof(tn_model));
    return layer->model->failure ? tn_status_of(layer->model->failure) : TN_OK;
}

tn_layer *tn_fail_model(tn_layer *layer, tn_status status)
{
    tn_model *model = layer->model;
    if (!model->failure) {
        tn_scope *scope = tn_scope_open();
        if (*layer->path)
            tn_fail_in(status, layer->path);
        model->failure = tn_retain(tn_error(status));
        tn_scope_close(scope);
    }
    return &model->unmade;
}

tn_layer *tn_made(tn_layer *parent, tn_layer *layer)
{
    static tn_tensor orphaned = {
        .form = TN_FORM_ERROR,
        .error = {TN_ERROR_ARGUMENT, "the layer's parent is NULL: make one with tn_model_new"}};
    static tn_model orphans = {.unmade = {.model = &orphans, .parent = &orphans.root},
                               .failure = &orphaned};
    if (!parent || !parent->model)
        return parent ? parent : &orphans.unmade;
    return parent->model->failure ? &parent->model->unmade : layer;
}

static tn_layer *child_named(const tn_layer *layer, const char *name, size_t length)
{
    tn_layer *child = layer->first_child;
    while (child && (strncmp(child->name, name, length) != 0 || child->name[length]))
        child = child->sibling;
    return child;
}

tn_status tn_check_new_name(tn_layer *parent, const char *name)
{
    if (!name || !*name || strchr(name, '.'))
        return tn_fail(TN_ERROR_ARGUMENT, "the name \"%s\" is empty or has a dot",
                       name ? name : "");
    if (child_named(parent, name, strlen(name)) || tn_weight_named(parent, name))
        return tn_fail(TN_ERROR_ARGUMENT, "the name \"%s\" is taken", name);
    return TN_OK;
}

/* A forward pass recurses through the layers. */
static tn_status check_depth(const tn_layer *parent)
{
    enum { MOST_DEPTH = 256 };
    int depth = 0;
    for (; parent; parent = parent->parent)
        depth++;
    return depth <= MOST_DEPTH
               ? TN_OK
               : tn_fail(TN_ERROR_UNSUPPORTED, "layers nest at most %d deep", MOST_DEPTH);
}

static tn_layer *allocate_layer(const tn_layer *parent, const char *name, size_t context_size)
{
    tn_layer *layer = calloc(1, sizeof *layer);
    void *context = context_size ? calloc(1, context_size) : NULL;
    char *path = NULL;
    if (!layer || (context_size && !context) ||
        asprintf(&path, "%s%s%s", parent->path, parent->parent ? "." : "", name) < 0) {
        free(layer);
        free(context);
        return NULL;
    }
    *layer = (tn_layer){.path = path,
                        .name = path + parent->prefix_length,
                        .prefix_length = strlen(path) + 1,
                        .context = context,
                        .owns_context = context != NULL};
    return layer;
}

tn_layer *tn_add_layer(tn_layer *parent, const char *name, tn_forward_function forward,
                       size_t context_size)
{
    if (tn_layer_status(parent))
        return NULL;
    char position[16];
    snprintf(position, sizeof position, "%d", parent->child_count);
    name = name ? name : position;
    tn_status status = tn_check_new_name(parent, name);
    status = status ? status : check_depth(parent);
    tn_layer *layer = status ? NULL : allocate_layer(parent, name, context_size);
    if (!layer) {
        tn_fail_model(parent, status ? status : tn_fail_host_memory(sizeof *layer));
        return NULL;
    }
    tn_model *model = layer->model = parent->model;
    layer->parent = parent;
    layer->forward = forward;
    layer->training = parent->training;
    layer->precision = parent->precision;
    *(parent->last_child ? &parent->last_child->sibling : &parent->first_child) = layer;
    parent->last_child = layer;
    parent->child_count++;
    model->last_layer = model->last_layer->next = layer;
    return layer;
}

tn_layer *tn_sequence_layer(tn_layer *parent, const char *name)
{
    return tn_made(parent, tn_add_layer(parent, name, sequence_forward, 0));
}

tn_layer *tn_custom_layer(tn_layer *parent, const char *name, tn_forward_function forward,
                          void *context)
{
    tn_layer *layer = tn_add_layer(parent, name, forward, 0);
    if (!layer)
        return tn_made(parent, NULL);
    layer->context = context;
    return forward ? layer
                   : tn_fail_model(layer, tn_fail(TN_ERROR_ARGUMENT, "its function is NULL"));
}

typedef tn_tensor *(*unary_function)(tn_tensor *x);

static tn_tensor *function_forward(void *context, tn_layer *layer, tn_tensor *x,
                                   const tn_forward_options *options)
{
    (void)layer, (void)options;
    return (*(unary_function *)context)(x);
}

tn_layer *tn_function_layer(tn_layer *parent, const char *name, unary_function function)
{
    tn_layer *layer = tn_add_layer(parent, name, function_forward, sizeof function);
    if (!layer)
        return tn_made(parent, NULL);
    *(unary_function *)layer->context = function;
    return function ? layer
                    : tn_fail_model(layer, tn_fail(TN_ERROR_ARGUMENT, "its function is NULL"));
}

/* A failure gets the name of the innermost layer, whose path starts with those of the others. */
static tn_tensor *name_failure(const tn_layer *layer, tn_tensor *failure)
{
    tn_status status = tn_status_of(failure);
    size_t length = strlen(layer->path);
    bool named = strncmp(tn_last_error(), layer->path, length) == 0 &&
                 (!length || tn_last_error()[length] == '.');
    return named ? failure : tn_error(tn_fail_in(status, layer->path));
}

tn_tensor *tn_layer_forward(tn_layer *layer, tn_tensor *x, const tn_forward_options *options)
{
    if (tn_failed(x))
        return tn_pass_error(x);
    tn_status status = tn_layer_status(layer);
    if (status || (status = TN_CHECK_RESERVED(tn_forward_options, options)))
        return tn_error(status);
    tn_scope *scope = tn_scope_open();
    tn_scope_label(scope, layer->name);
    bool strict = tn_this_thread.strict;
    tn_this_thread.strict &= !layer->owns_context || layer->forward == function_forward;
    tn_tensor *result =
        layer->forward(layer->context, layer, x, options ? options : &(tn_forward_options){0});
    tn_this_thread.strict = strict;
    return tn_scope_return(scope, tn_failed(result) ? name_failure(layer, result) : result);
}

tn_layer *tn_layer_find(tn_layer *layer, const char *name)
{
    if (tn_layer_status(layer))
        return tn_made(layer, NULL);
    const char *rest = name ? name : "";
    do {
        size_t length = strcspn(rest, ".");
        layer = child_named(layer, rest, length);
        rest += length;
    } while (layer && *rest++);
    if (!layer)
        tn_fail(TN_ERROR_ARGUMENT, "no layer is named \"%s\"", name ? name : "");
    return layer;
}

bool tn_is_within(const tn_layer *inner, const tn_layer *outer)
{
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

tn_status tn_layer_set_training(tn_layer *layer, bool training)
{
    tn_status status = tn_layer_status(layer);
    for (tn_layer *inner = layer; !status && inner; inner = inner->next)
        if (tn_is_within(inner, layer))
            inner->training = training;
    return status;
}

bool tn_layer_is_training(const tn_layer *layer)
{
    return layer && layer->training;
}

tn_status tn_layer_set_precision(tn_layer *layer, tn_dtype dtype)
{
    tn_status status = tn_layer_status(layer);
    if (!status && dtype && !tn_is_float(dtype))
        return tn_fail(TN_ERROR_DTYPE, "layer_set_precision: %s is not a float dtype",
                       tn_dtype_name(dtype));
    for (tn_layer *inner = layer; !status && inner; inner = inner->next)
        if (tn_is_within(inner, layer))
            inner->precision = dtype;
    return status;
}
