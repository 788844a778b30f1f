/* Builds GPT-2 out of Tenon's layers, and runs it. */
#include "model.h"

#include <math.h>

gpt2_config gpt2_sized(int64_t vocabulary, int64_t context, int64_t layers, int64_t heads,
                       int64_t width)
{
    return (gpt2_config){.vocabulary = vocabulary,
                         .context = context,
                         .layers = layers,
                         .heads = heads,
                         .width = width,
                         .hidden = 4 * width,
                         .activation = TN_ACTIVATION_GELU_TANH,
                         .epsilon = 1e-5};
}

static void add_block(tn_layer *blocks, const gpt2_config *config, int64_t depth)
{
    double scale =
        config->unscaled_scores ? 1 : sqrt((double)config->heads / (double)config->width);
    tn_transformer_layer_options options = {
        .attention = {.naming = TN_NAMING_GPT2,
                      .is_causal = true,
                      .scale = config->scaled_by_depth ? scale / (double)depth : scale},
        .hidden = config->hidden,
        .activation = config->activation,
        .norm_first = true,
        .epsilon = config->epsilon,
        .dropout = config->dropout,
    };
    tn_transformer_layer(blocks, NULL, config->width, config->heads, &options);
}

gpt2 gpt2_build(const gpt2_config *config)
{
    gpt2 model = {.config = *config, .root = tn_model_new()};
    model.body = tn_sequence_layer(model.root, "transformer");
    model.tokens = tn_embedding_layer(model.body, "wte", config->vocabulary, config->width, NULL);
    model.places = tn_embedding_layer(model.body, "wpe", config->context, config->width, NULL);
    model.dropout = tn_dropout_layer(model.body, "drop", config->dropout);
    model.blocks = tn_sequence_layer(model.body, "h");
    for (int64_t depth = 1; depth <= config->layers; depth++)
        add_block(model.blocks, config, depth);
    model.norm = tn_layer_norm_layer(model.body, "ln_f", TN_SHAPE(config->width),
                                     &(tn_norm_layer_options){.epsilon = config->epsilon});
    model.head = tn_linear_layer(model.root, "lm_head", config->width, config->vocabulary,
                                 &(tn_linear_layer_options){.no_bias = true});
    if (!config->untied)
        tn_layer_tie(model.root, "lm_head.weight", "transformer.wte.weight");
    return model;
}

tn_status gpt2_initialize(const gpt2 *model, tn_tensor *generator)
{
    /* Each block adds twice to the residual stream, whose variance must not grow with the depth. */
    const double spread = 0.02, additions = 2 * (double)model->config.layers;
    const struct {
        const char *pattern;
        tn_init init;
    } rules[] = {
        {"*.weight", {TN_INIT_NORMAL, spread}},
        {"*.c_proj.weight", {TN_INIT_NORMAL, spread / sqrt(additions)}},
        {"*.ln_?.weight", {TN_INIT_CONSTANT, 1}},
        {"*.bias", {TN_INIT_CONSTANT, 0}},
    };
    tn_status status = TN_OK;
    for (size_t i = 0; !status && i < sizeof rules / sizeof *rules; i++)
        status = tn_layer_set_init(model->root, rules[i].pattern, rules[i].init);
    return status ? status : tn_layer_initialize(model->root, generator);
}

/* ids (batch, tokens) and the embeddings of their places give (batch, tokens, width). */
static tn_tensor *run_blocks(const gpt2 *model, tn_tensor *ids, tn_tensor *places,
                             const tn_forward_options *options)
{
    tn_tensor *x = tn_add(tn_layer_forward(model->tokens, ids, options), places);
    return tn_layer_forward(model->blocks, tn_layer_forward(model->dropout, x, options), options);
}

static tn_tensor *run_head(const gpt2 *model, tn_tensor *x)
{
    x = tn_layer_forward(model->head, tn_layer_forward(model->norm, x, NULL), NULL);
    return tn_astype(x, TN_FLOAT32);
}

tn_tensor *gpt2_logits(const gpt2 *model, tn_tensor *ids, tn_tensor *generator)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *places = tn_slice(tn_layer_tensor(model->places, "weight"),
                                 TN_CUTS(TN_RANGE(0, tn_extent_of(ids, 1))));
    tn_tensor *x = run_blocks(model, ids, places, &(tn_forward_options){.generator = generator});
    return tn_scope_return(scope, run_head(model, x));
}

tn_tensor *gpt2_loss(const gpt2 *model, tn_tensor *windows, tn_tensor *generator)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *ids = tn_slice(windows, TN_CUTS(TN_WHOLE, TN_RANGE(0, -1)));
    tn_tensor *next_ids = tn_slice(windows, TN_CUTS(TN_WHOLE, TN_RANGE(1, TN_END)));
    tn_tensor *logits = tn_flatten(gpt2_logits(model, ids, generator), 0, 1);
    return tn_scope_return(scope, tn_cross_entropy(logits, tn_flatten(next_ids, 0, 1), NULL));
}

tn_tensor *gpt2_extend(const gpt2 *model, tn_kv_cache *cache, tn_tensor *ids, tn_extent span)
{
    tn_scope *scope = tn_scope_open();
    tn_extent count = tn_extent_of(ids, 1);
    tn_tensor *places = tn_layer_forward(model->places, tn_kv_cache_positions(cache, count), NULL);
    tn_tensor *x =
        run_blocks(model, ids, places, &(tn_forward_options){.cache = cache, .cache_span = span});
    tn_tensor *logits = run_head(model, tn_slice(x, TN_CUTS(TN_AT(0), TN_AT(-1))));
    tn_status status = tn_status_of(logits);
    if (!status)
        status = tn_kv_cache_advance(cache, count);
    return tn_scope_return(scope, status ? tn_error(status) : logits);
}
