/* Multi-head self-attention, and the transformer block around it. */
#include "nn/layer.h"

#include <inttypes.h>
#include <math.h>

static const tn_init zeros = {TN_INIT_CONSTANT, 0};

/* ---- Attention ---- */

typedef struct attention {
    tn_attention_layer_options options;
    int64_t heads, head_width;
    tn_projection joint; /* queries, keys and values side by side */
    tn_layer *out;
} attention;

/* (..., tokens, width) gives (..., heads, tokens, head width). */
static tn_tensor *split_heads(const attention *self, tn_tensor *x)
{
    if (tn_failed(x))
        return x;
    tn_shape shape = tn_extents_of(x);
    shape.sizes[shape.rank - 1] = self->heads;
    shape.sizes[shape.rank++] = self->head_width;
    return tn_swap_axes(tn_reshape(x, shape), -3, -2);
}

static tn_tensor *attention_forward(void *context, tn_layer *layer, tn_tensor *x,
                                    const tn_forward_options *options)
{
    const attention *self = context;
    if (tn_rank(x) != 2 && tn_rank(x) != 3)
        return tn_error(tn_fail(TN_ERROR_SHAPE,
                                "the input has %d axes; it must be (batch, tokens, width) or "
                                "(tokens, width)",
                                tn_rank(x)));
    tn_shape shape = tn_extents_of(x);
    tn_tensor *parts[3]; /* query, key, value */
    tn_split(tn_project(layer, &self->joint, shape.rank == 2 ? tn_uprank(x, 1) : x), NULL, 3, -1,
             parts);
    for (int i = 0; i < 3; i++)
        parts[i] = split_heads(self, parts[i]);

    tn_attention_options chosen = {.mask = options->mask,
                                   .is_causal = self->options.is_causal && !options->cache,
                                   .scale = &self->options.scale,
                                   .dropout_p = layer->training ? self->options.dropout : 0,
                                   .generator = options->generator};
    if (options->cache)
        chosen.mask =
            tn_kv_cache_extend(layer, options, self->options.is_causal, &parts[1], &parts[2]);
    tn_tensor *mixed = tn_attention(parts[0], parts[1], parts[2], &chosen);
    return tn_layer_forward(self->out, tn_reshape(tn_swap_axes(mixed, -3, -2), shape), options);
}

const tn_weight *tn_attention_heads(const tn_layer *layer, tn_shape *heads)
{
    if (layer->forward != attention_forward)
        return NULL;
    const attention *self = layer->context;
    *heads = TN_SHAPE(self->heads, self->head_width);
    return self->joint.weight->source;
}

static tn_status check_attention(int64_t width, int64_t heads,
                                 const tn_attention_layer_options *options)
{
    if (TN_CHECK_RESERVED(tn_attention_layer_options, options))
        return TN_ERROR_ARGUMENT;
    if (heads < 1 || width < 1 || width % heads || width > TN_MAX_ELEMENTS)
        return tn_fail(TN_ERROR_SHAPE, "%" PRId64 " heads do not divide a width of %" PRId64, heads,
                       width);
    if ((unsigned)options->naming > TN_NAMING_GPT2)
        return tn_fail(TN_ERROR_ARGUMENT, "%d is no naming", (int)options->naming);
    return tn_check_dropout(options->dropout);
}

tn_layer *tn_attention_layer(tn_layer *parent, const char *name, int64_t width, int64_t heads,
                             const tn_attention_layer_options *options)
{
    tn_layer *layer = tn_add_layer(parent, name, attention_forward, sizeof(attention));
    if (!layer)
        return tn_made(parent, NULL);
    attention *self = layer->context;
    self->options = options ? *options : (tn_attention_layer_options){0};
    tn_status status = check_attention(width, heads, &self->options);
    if (status)
        return tn_fail_model(layer, status);
    self->heads = heads;
    self->head_width = width / heads;
    if (self->options.scale == 0)
        self->options.scale = 1 / sqrt((double)self->head_width);

    bool gpt2 = self->joint.transposed = self->options.naming == TN_NAMING_GPT2;
    tn_layer *holder = gpt2 ? tn_sequence_layer(layer, "c_attn") : layer;
    tn_init xavier = {TN_INIT_UNIFORM, sqrt(6 / (4 * (double)width))};
    self->joint.weight =
        gpt2 ? tn_add_weight(holder, "weight", TN_SHAPE(width, 3 * width), xavier)
             : tn_add_weight(holder, "in_proj_weight", TN_SHAPE(3 * width, width), xavier);
    if (!self->options.no_bias)
        self->joint.bias =
            tn_add_weight(holder, gpt2 ? "bias" : "in_proj_bias", TN_SHAPE(3 * width), zeros);
    self->out = tn_linear_layer(
        layer, gpt2 ? "c_proj" : "out_proj", width, width,
        &(tn_linear_layer_options){.no_bias = self->options.no_bias, .transposed = gpt2});
    if (!self->options.no_bias)
        tn_layer_set_init(self->out, "bias", zeros);
    return tn_made(parent, layer);
}

/* ---- The block ---- */

typedef struct block {
    tn_transformer_layer_options options;
    tn_layer *attention, *norms[2];
    tn_layer *feed_forward; /* holds the next two; NULL where the block does so itself */
    tn_layer *widen, *narrow;
} block;

static tn_tensor *activate(tn_tensor *x, tn_activation activation)
{
    if (activation == TN_ACTIVATION_GELU || activation == TN_ACTIVATION_GELU_TANH)
        return tn_gelu(x, activation == TN_ACTIVATION_GELU ? TN_GELU_ERF : TN_GELU_TANH);
    return activation == TN_ACTIVATION_RELU ? tn_relu(x) : tn_swish(x);
}

static tn_tensor *feed_forward(void *context, tn_layer *layer, tn_tensor *x,
                               const tn_forward_options *options)
{
    const block *self = context;
    x = activate(tn_layer_forward(self->widen, x, options), self->options.activation);
    x = tn_layer_dropout(layer, x, self->options.hidden_dropout, options);
    return tn_layer_forward(self->narrow, x, options);
}

static tn_tensor *block_forward(void *context, tn_layer *layer, tn_tensor *x,
                                const tn_forward_options *options)
{
    const block *self = context;
    tn_layer *const parts[] = {self->attention, self->feed_forward};
    for (int i = 0; i < TN_COUNT(parts); i++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *y = self->options.norm_first ? tn_layer_forward(self->norms[i], x, options) : x;
        y = parts[i] ? tn_layer_forward(parts[i], y, options)
                     : feed_forward(context, layer, y, options);
        x = tn_add(x, tn_layer_dropout(layer, y, self->options.dropout, options));
        x = tn_scope_return(
            scope, self->options.norm_first ? x : tn_layer_forward(self->norms[i], x, options));
    }
    return x;
}

static void add_parts(tn_layer *layer, block *self, int64_t width, int64_t heads)
{
    const tn_transformer_layer_options *options = &self->options;
    bool gpt2 = options->attention.naming == TN_NAMING_GPT2, no_bias = options->attention.no_bias;
    tn_norm_layer_options norm = {.epsilon = options->epsilon, .no_bias = no_bias};
    tn_linear_layer_options linear = {.no_bias = no_bias, .transposed = gpt2};
    int64_t hidden = options->hidden ? options->hidden : 4 * width;

    self->norms[0] = tn_layer_norm_layer(layer, gpt2 ? "ln_1" : "norm1", TN_SHAPE(width), &norm);
    self->attention =
        tn_attention_layer(layer, gpt2 ? "attn" : "self_attn", width, heads, &options->attention);
    self->norms[1] = tn_layer_norm_layer(layer, gpt2 ? "ln_2" : "norm2", TN_SHAPE(width), &norm);
    if (gpt2)
        layer = self->feed_forward = tn_custom_layer(layer, "mlp", feed_forward, self);
    self->widen = tn_linear_layer(layer, gpt2 ? "c_fc" : "linear1", width, hidden, &linear);
    self->narrow = tn_linear_layer(layer, gpt2 ? "c_proj" : "linear2", hidden, width, &linear);
}

tn_layer *tn_transformer_layer(tn_layer *parent, const char *name, int64_t width, int64_t heads,
                               const tn_transformer_layer_options *options)
{
    tn_layer *layer = tn_add_layer(parent, name, block_forward, sizeof(block));
    if (!layer)
        return tn_made(parent, NULL);
    block *self = layer->context;
    self->options = options ? *options : (tn_transformer_layer_options){0};
    tn_status status = TN_CHECK_RESERVED(tn_transformer_layer_options, options);
    if (!status)
        status = check_attention(width, heads, &self->options.attention);
    if (!status && (unsigned)self->options.activation > TN_ACTIVATION_SWISH)
        status = tn_fail(TN_ERROR_ARGUMENT, "%d is no activation", (int)self->options.activation);
    if (!status &&
        (tn_check_dropout(self->options.dropout) || tn_check_dropout(self->options.hidden_dropout)))
        status = TN_ERROR_ARGUMENT;
    if (status)
        return tn_fail_model(layer, status);
    add_parts(layer, self, width, heads);
    return tn_made(parent, layer);
}
