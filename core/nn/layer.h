/* What a model is made of. */
#ifndef TENON_NN_LAYER_H
#define TENON_NN_LAYER_H

#include "ops/ops.h"

#include <tenon/autograd.h>
#include <tenon/layer.h>

/* A parameter or a buffer. */
typedef struct tn_weight {
    struct tn_weight *next; /* in the model */
    tn_layer *layer;
    struct tn_weight *source; /* whose fields below count: itself, unless it is tied */
    tn_shape shape;
    tn_dtype dtype;
    tn_device *device; /* NULL for the selected one */
    tn_init init;
    const int64_t *zero_row; /* if set, that row starts at 0 */
    bool is_buffer, frozen;
    tn_tensor *value; /* NULL until it is drawn or loaded */
    char path[];      /* its name in the model */
} tn_weight;

struct tn_layer {
    struct tn_model *model;
    tn_layer *next; /* in the model */
    tn_layer *parent, *first_child, *last_child, *sibling;
    int child_count;
    char *path;           /* its name in the model */
    const char *name;     /* the last part of that */
    size_t prefix_length; /* of the paths inside it: its own and a dot */
    tn_forward_function forward;
    void *context;
    bool owns_context; /* true of the layers that run the library's own arithmetic */
    bool training;
    tn_dtype precision;
    tn_tensor **parameters; /* what tn_layer_parameters last gave */
};

typedef struct tn_model {
    tn_layer root;
    tn_layer unmade; /* stands for every layer that could not be made */
    tn_layer *last_layer;
    tn_weight *first_weight, *last_weight;
    tn_tensor *failure; /* an error tensor, or NULL */
} tn_model;

/* Adds a layer whose context is `context_size` zeroed bytes of its own; NULL if that fails. */
tn_layer *tn_add_layer(tn_layer *parent, const char *name, tn_forward_function forward,
                       size_t context_size);

/* Makes the model keep the thread's message, unless it has failed before. Gives a layer for the
 * caller that reports that failure. */
tn_layer *tn_fail_model(tn_layer *layer, tn_status status);

/* What a call that makes a layer returns: `layer`, which may be NULL, if all went well. */
tn_layer *tn_made(tn_layer *parent, tn_layer *layer);

/* Fails for a name that cannot be that of a new layer or tensor in `parent`. */
tn_status tn_check_new_name(tn_layer *parent, const char *name);

bool tn_is_within(const tn_layer *inner, const tn_layer *outer);

/* ---- weights.c ---- */

/* NULL if it fails, which the model then keeps. */
tn_weight *tn_add_weight(tn_layer *layer, const char *name, tn_shape shape, tn_init init);
tn_weight *tn_add_buffer(tn_layer *layer, const char *name, tn_shape shape, tn_dtype dtype,
                         tn_init init);

/* The one in `layer` that follows `weight`, or with NULL the first; NULL after the last. */
tn_weight *tn_next_weight(const tn_layer *layer, const tn_weight *weight);
tn_weight *tn_weight_named(const tn_layer *layer, const char *name);

/* For use in a forward call, whose scope may get a new reference. NULL gives NULL. */
tn_tensor *tn_weight_value(const tn_weight *weight);

/* `x` in the weight's dtype and on its device, ready for tn_store_weight. Grad mode is off. */
tn_tensor *tn_fit_to_weight(const tn_weight *weight, tn_tensor *x);

/* Writes the weight's values, or makes `fitted` its tensor if it has none. */
tn_status tn_store_weight(tn_weight *weight, tn_tensor *fitted);

/* ---- standard_layers.c ---- */

typedef struct tn_projection {
    tn_weight *weight, *bias;
    bool transposed;
} tn_projection;

tn_tensor *tn_project(const tn_layer *layer, const tn_projection *projection, tn_tensor *x);

/* tn_dropout, in the layer's mode. */
tn_tensor *tn_layer_dropout(const tn_layer *layer, tn_tensor *x, double p,
                            const tn_forward_options *options);
tn_status tn_check_dropout(double p);

/* ---- transformer.c ---- */

/* The shape (heads, width of one) and a weight of an attention layer; NULL for another layer. */
const tn_weight *tn_attention_heads(const tn_layer *layer, tn_shape *heads);

/* ---- kv_cache.c ---- */

/* Adds the layer's new keys and values, (batch, heads, tokens, width), to the cache. Replaces them
 * with all that it holds, and gives the mask under which the new tokens see those. */
tn_tensor *tn_kv_cache_extend(const tn_layer *layer, const tn_forward_options *options,
                              bool is_causal, tn_tensor **keys, tn_tensor **values);

#endif
