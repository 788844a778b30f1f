/* The GPT-2 network, under the names that its tensors have in transformers. */
#ifndef GPT2_MODEL_H
#define GPT2_MODEL_H

#include <tenon/tenon.h>

typedef struct gpt2_config {
    int64_t vocabulary, context, layers, heads, width;
    int64_t hidden; /* the feed-forward part's width */
    tn_activation activation;
    double epsilon;
    double dropout;
    bool untied;          /* the output has a matrix of its own */
    bool unscaled_scores; /* attention's are not divided by sqrt(width / heads) */
    bool scaled_by_depth; /* those of block n are divided by n, counting from 1 */
} gpt2_config;

typedef struct gpt2 {
    gpt2_config config;
    tn_layer *root; /* owns the others: free it with tn_model_free */
    tn_layer *body, *tokens, *places, *dropout, *blocks, *norm, *head;
} gpt2;

/* The original's settings for these sizes, with no dropout. */
gpt2_config gpt2_sized(int64_t vocabulary, int64_t context, int64_t layers, int64_t heads,
                       int64_t width);

/* It has no values until it is initialised or loaded. tn_layer_status(root) reports a failure. */
gpt2 gpt2_build(const gpt2_config *config);
tn_status gpt2_initialize(const gpt2 *model, tn_tensor *generator);

/* The float32 logits (batch, tokens, vocabulary) for ids (batch, tokens) that start a text.
 * `generator` is for dropout, and may be NULL without it. */
tn_tensor *gpt2_logits(const gpt2 *model, tn_tensor *ids, tn_tensor *generator);

/* The mean loss of guessing each of `windows` (batch, tokens + 1) from those before it. */
tn_tensor *gpt2_loss(const gpt2 *model, tn_tensor *windows, tn_tensor *generator);

/* Adds ids (1, tokens) to the text in the cache, and gives the logits (vocabulary) of what comes
 * next. `span` is at least the text's new length. */
tn_tensor *gpt2_extend(const gpt2 *model, tn_kv_cache *cache, tn_tensor *ids, tn_extent span);

#endif
