/* A model's parameters and buffers: declaring, tying, freezing, drawing and moving them. */
#include "nn/layer.h"

#include <tenon/graph.h>

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tn_weight *tn_next_weight(const tn_layer *layer, const tn_weight *weight)
{
    tn_weight *next = weight ? weight->next : layer->model->first_weight;
    while (next && !tn_is_within(next->layer, layer))
        next = next->next;
    return next;
}

static bool matches(const tn_layer *layer, const tn_weight *weight, const char *pattern)
{
    return !pattern || fnmatch(pattern, weight->path + layer->prefix_length, 0) == 0;
}

tn_weight *tn_weight_named(const tn_layer *layer, const char *name)
{
    tn_weight *weight = tn_next_weight(layer, NULL);
    while (weight && strcmp(weight->path + layer->prefix_length, name) != 0)
        weight = tn_next_weight(layer, weight);
    return weight;
}

/* NULL, with a message, if there is none. */
static tn_weight *find(const tn_layer *layer, const char *name)
{
    tn_weight *weight = name ? tn_weight_named(layer, name) : NULL;
    if (!weight)
        tn_fail(TN_ERROR_ARGUMENT, "no parameter or buffer is named \"%s\"", name ? name : "");
    return weight;
}

/* ---- Declaring ---- */

static tn_status check_init(tn_init init)
{
    if ((unsigned)init.kind > TN_INIT_NORMAL)
        return tn_fail(TN_ERROR_ARGUMENT, "%d is no kind of first values", (int)init.kind);
    if (init.kind != TN_INIT_CONSTANT && !(init.value >= 0 && isfinite(init.value)))
        return tn_fail(TN_ERROR_ARGUMENT, "the spread of the first values is %g", init.value);
    return TN_OK;
}

static tn_status check_new_weight(tn_layer *layer, const char *name, tn_shape shape, tn_init init)
{
    tn_status status = tn_check_new_name(layer, name);
    if (status)
        return status;
    status = tn_check_shape(&shape);
    if (!status)
        status = check_init(init);
    return status ? tn_fail_in(status, name) : TN_OK;
}

tn_weight *tn_add_weight(tn_layer *layer, const char *name, tn_shape shape, tn_init init)
{
    if (tn_layer_status(layer))
        return NULL;
    tn_status status = check_new_weight(layer, name, shape, init);
    size_t path_size = status ? 0 : layer->prefix_length + strlen(name) + 1;
    tn_weight *weight = status ? NULL : malloc(sizeof *weight + path_size);
    if (!weight) {
        tn_fail_model(layer, status ? status : tn_fail_host_memory(sizeof *weight));
        return NULL;
    }
    *weight = (tn_weight){
        .layer = layer, .source = weight, .shape = shape, .dtype = TN_FLOAT32, .init = init};
    snprintf(weight->path, path_size, "%s%s%s", layer->path, layer->parent ? "." : "", name);
    tn_model *model = layer->model;
    *(model->last_weight ? &model->last_weight->next : &model->first_weight) = weight;
    model->last_weight = weight;
    return weight;
}

tn_weight *tn_add_buffer(tn_layer *layer, const char *name, tn_shape shape, tn_dtype dtype,
                         tn_init init)
{
    tn_weight *weight = tn_add_weight(layer, name, shape, init);
    if (!weight)
        return NULL;
    weight->is_buffer = true;
    weight->dtype = dtype ? dtype : TN_FLOAT32;
    if (tn_check_dtype(weight->dtype))
        tn_fail_model(layer, tn_fail_in(TN_ERROR_DTYPE, name));
    return weight;
}

tn_status tn_layer_add_parameter(tn_layer *layer, const char *name, tn_shape shape, tn_init init)
{
    tn_add_weight(layer, name, shape, init);
    return tn_layer_status(layer);
}

tn_status tn_layer_add_buffer(tn_layer *layer, const char *name, tn_shape shape, tn_dtype dtype,
                              tn_init init)
{
    tn_add_buffer(layer, name, shape, dtype, init);
    return tn_layer_status(layer);
}

tn_status tn_layer_tie(tn_layer *layer, const char *name, const char *source_name)
{
    tn_status status = tn_layer_status(layer);
    if (status)
        return status;
    tn_weight *weight = find(layer, name), *source = weight ? find(layer, source_name) : NULL;
    if (!source)
        return tn_fail_in(TN_ERROR_ARGUMENT, "layer_tie");
    if (!tn_shape_equal(&weight->shape, &source->shape))
        return tn_fail(TN_ERROR_SHAPE, "layer_tie: %s has shape %s, but %s has %s", name,
                       tn_shape_text(weight->shape).text, source_name,
                       tn_shape_text(source->shape).text);
    if (weight->is_buffer != source->is_buffer)
        return tn_fail(TN_ERROR_ARGUMENT, "layer_tie: only one of %s and %s is a parameter", name,
                       source_name);
    tn_weight *old = weight->source;
    source = source->source;
    if (old == source)
        return TN_OK;
    for (tn_weight *other = layer->model->first_weight; other; other = other->next)
        if (other->source == old)
            other->source = source;
    tn_release(old->value);
    old->value = NULL;
    return TN_OK;
}

/* ---- Looking up ---- */

tn_tensor *tn_weight_value(const tn_weight *weight)
{
    if (!weight)
        return NULL;
    tn_tensor *value = weight->source->value;
    if (!value)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT,
                                "%s has no values yet; call tn_layer_initialize or tn_layer_load",
                                weight->path));
    return weight->source->frozen ? tn_detach(value) : tn_adopt(tn_retain(value));
}

tn_tensor *tn_layer_tensor(tn_layer *layer, const char *name)
{
    tn_status status = tn_layer_status(layer);
    const tn_weight *weight = status ? NULL : find(layer, name);
    return weight ? tn_weight_value(weight) : tn_error(status ? status : TN_ERROR_ARGUMENT);
}

const char *tn_layer_tensor_name_at(const tn_layer *layer, int position)
{
    const tn_weight *weight =
        position < 0 || tn_layer_status(layer) ? NULL : tn_next_weight(layer, NULL);
    for (; weight && position > 0; position--)
        weight = tn_next_weight(layer, weight);
    return weight ? weight->path + layer->prefix_length : NULL;
}

/* Whether `weight` stands for its tensor in `layer`, where that may have several names. */
static bool is_first_name(const tn_layer *layer, const tn_weight *weight)
{
    if (tn_is_within(weight->source->layer, layer))
        return weight == weight->source;
    const tn_weight *first = tn_next_weight(layer, NULL);
    while (first->source != weight->source)
        first = tn_next_weight(layer, first);
    return first == weight;
}

static int count_weights(const tn_layer *layer)
{
    int count = 0;
    for (tn_weight *each = tn_next_weight(layer, NULL); each; each = tn_next_weight(layer, each))
        count++;
    return count;
}

tn_status tn_layer_parameters(tn_layer *layer, const tn_parameter_filter *given,
                              tn_tensor *const **parameters, int *count)
{
    if (!parameters || !count)
        return tn_fail(TN_ERROR_ARGUMENT, "layer_parameters: a place for the result is NULL");
    *parameters = NULL;
    *count = 0;
    tn_status status = tn_layer_status(layer);
    if (status)
        return status;
    if (TN_CHECK_RESERVED(tn_parameter_filter, given))
        return tn_fail_in(TN_ERROR_ARGUMENT, "layer_parameters");
    tn_parameter_filter filter = given ? *given : (tn_parameter_filter){0};
    size_t bytes = ((size_t)count_weights(layer) + 1) * sizeof(tn_tensor *);
    tn_tensor **list = realloc(layer->parameters, bytes);
    if (!list)
        return tn_fail_host_memory(bytes);
    layer->parameters = list;
    int found = 0;
    for (tn_weight *each = tn_next_weight(layer, NULL); each; each = tn_next_weight(layer, each)) {
        bool picked = matches(layer, each, filter.pattern) && each->shape.rank >= filter.least_rank;
        if (picked == filter.others || each->is_buffer || each->source->frozen ||
            !is_first_name(layer, each))
            continue;
        if (!each->source->value) {
            tn_scope *scope = tn_scope_open();
            status = tn_status_of(tn_weight_value(each));
            tn_scope_close(scope);
            return status;
        }
        list[found++] = each->source->value;
    }
    *parameters = list;
    *count = found;
    return TN_OK;
}

/* ---- Changing those that match ---- */

static tn_status check_pattern(const tn_layer *layer, const char *pattern)
{
    tn_status status = tn_layer_status(layer);
    if (status || !pattern)
        return status;
    for (tn_weight *each = tn_next_weight(layer, NULL); each; each = tn_next_weight(layer, each))
        if (matches(layer, each, pattern))
            return TN_OK;
    return tn_fail(TN_ERROR_ARGUMENT, "no parameter or buffer has a name that matches \"%s\"",
                   pattern);
}

tn_status tn_layer_set_init(tn_layer *layer, const char *pattern, tn_init init)
{
    tn_status status = check_pattern(layer, pattern);
    if (!status)
        status = check_init(init);
    if (status)
        return status;
    for (tn_weight *each = tn_next_weight(layer, NULL); each; each = tn_next_weight(layer, each))
        if (matches(layer, each, pattern))
            each->source->init = init;
    return TN_OK;
}

tn_status tn_layer_set_frozen(tn_layer *layer, const char *pattern, bool frozen)
{
    tn_status status = check_pattern(layer, pattern);
    if (status)
        return status;
    for (tn_weight *each = tn_next_weight(layer, NULL); each; each = tn_next_weight(layer, each)) {
        if (each->is_buffer || !matches(layer, each, pattern))
            continue;
        each->source->frozen = frozen;
        if (frozen && each->source->value)
            tn_zero_grad(each->source->value);
    }
    return TN_OK;
}

/* ---- Values ---- */

tn_tensor *tn_fit_to_weight(const tn_weight *weight, tn_tensor *x)
{
    x = tn_contiguous(tn_astype(tn_to(x, weight->device), weight->dtype));
    return weight->is_buffer || weight->value ? x : tn_parameter(x);
}

tn_status tn_store_weight(tn_weight *weight, tn_tensor *fitted)
{
    if (weight->value)
        return tn_assign(weight->value, fitted);
    if (tn_failed(fitted))
        return tn_status_of(fitted);
    weight->value = tn_retain(fitted);
    weight->device = fitted->device;
    return TN_OK;
}

static tn_tensor *draw(const tn_weight *weight, tn_tensor *generator)
{
    double value = weight->init.value;
    tn_tensor *x = weight->init.kind == TN_INIT_CONSTANT
                       ? tn_full(weight->shape, value, weight->dtype)
                   : weight->init.kind == TN_INIT_UNIFORM
                       ? tn_uniform(generator, weight->shape, -value, value, TN_FLOAT32)
                       : tn_normal(generator, weight->shape, 0, value, TN_FLOAT32);
    tn_status status =
        weight->zero_row ? tn_fill(tn_slice(x, TN_CUTS(TN_AT(*weight->zero_row))), 0) : TN_OK;
    return status ? tn_error(status) : x;
}

tn_status tn_layer_initialize(tn_layer *layer, tn_tensor *generator)
{
    tn_status status = tn_layer_status(layer);
    if (!status && tn_failed(generator))
        status = tn_fail_in(tn_status_of(generator), "layer_initialize: the generator");
    if (status)
        return status;
    bool recording = tn_set_grad_mode(false);
    for (tn_weight *each = tn_next_weight(layer, NULL); !status && each;
         each = tn_next_weight(layer, each)) {
        if (!is_first_name(layer, each))
            continue;
        tn_scope *scope = tn_scope_open();
        tn_weight *weight = each->source;
        status = tn_store_weight(weight, tn_fit_to_weight(weight, draw(weight, generator)));
        if (status)
            tn_fail_in(status, each->path);
        tn_scope_close(scope);
    }
    tn_set_grad_mode(recording);
    return status;
}

static tn_dtype cast_dtype(const tn_weight *weight, tn_dtype dtype)
{
    return dtype && tn_is_float(weight->dtype) ? dtype : weight->dtype;
}

/* The weight's tensor in its new place, which is the same one if it is there already. */
static tn_tensor *moved(const tn_weight *weight, tn_device *device, tn_dtype dtype)
{
    dtype = cast_dtype(weight, dtype);
    if (!weight->value || (weight->device == device && weight->dtype == dtype))
        return weight->value;
    tn_tensor *x = tn_astype(tn_to(weight->value, device), dtype);
    return weight->is_buffer ? x : tn_parameter(x);
}

/* `values` has room for a tensor for each weight. A scope is open. */
static tn_status move_all(tn_layer *layer, tn_device *device, tn_dtype dtype, tn_tensor **values)
{
    int at = 0;
    for (tn_weight *each = tn_next_weight(layer, NULL); each; each = tn_next_weight(layer, each)) {
        tn_tensor *x = values[at++] =
            is_first_name(layer, each) ? moved(each->source, device, dtype) : NULL;
        if (x && tn_failed(x))
            return tn_fail_in(tn_status_of(x), each->path);
    }
    at = 0;
    for (tn_weight *each = tn_next_weight(layer, NULL); each; each = tn_next_weight(layer, each)) {
        tn_weight *weight = each->source;
        tn_tensor *old = weight->value, *x = values[at++];
        weight->device = device;
        weight->dtype = cast_dtype(weight, dtype);
        if (x) {
            weight->value = tn_retain(x);
            tn_release(old);
        }
    }
    return TN_OK;
}

tn_status tn_layer_to(tn_layer *layer, tn_device *device, tn_dtype dtype)
{
    tn_status status = tn_layer_status(layer);
    if (!status && dtype && !tn_is_float(dtype))
        return tn_fail(TN_ERROR_DTYPE, "layer_to: %s is not a float dtype", tn_dtype_name(dtype));
    if (!status && tn_is_tracing())
        return tn_fail(TN_ERROR_UNSUPPORTED, "layer_to: it replaces the weights, so it cannot be "
                                             "traced; call it before the trace");
    if (!status)
        status = tn_device_resolve(&device);
    if (status)
        return status;
    size_t count = (size_t)count_weights(layer) + 1;
    tn_tensor **values = calloc(count, sizeof(tn_tensor *));
    if (!values)
        return tn_fail_host_memory(count * sizeof(tn_tensor *));
    bool recording = tn_set_grad_mode(false);
    tn_scope *scope = tn_scope_open();
    status = move_all(layer, device, dtype, values);
    tn_scope_close(scope);
    tn_set_grad_mode(recording);
    free(values);
    return status;
}
