/* Models: trees of layers, whose parameters and buffers have PyTorch's names and layouts. */
#ifndef TENON_LAYER_H
#define TENON_LAYER_H

#include <tenon/extent.h>
#include <tenon/io.h>
#include <tenon/network.h>

TN_BEGIN_DECLS

/* A model is built with shapes alone. tn_layer_initialize or tn_layer_load then gives it values.
 *
 * A call that makes a layer adds it to `parent`, and never gives NULL. If it fails, the model keeps
 * the failure, and every later call on any of its layers reports it. A NULL name stands for the
 * layer's position in its parent: "0", "1". NULL options are the defaults.
 *
 * A tensor's name is those of the layers on the way to it, joined by dots. The names and patterns
 * that a call takes start below the layer that it is given. Patterns are fnmatch's: "h.*.bias". */
typedef struct tn_layer tn_layer;

/* The keys and values of the tokens so far. tn_kv_cache_new makes one. */
typedef struct tn_kv_cache tn_kv_cache;

/* An empty sequence, in training mode. It belongs to the caller, not to a scope. */
TN_API tn_layer *tn_model_new(void);

/* Frees the model with all its layers. Does nothing for NULL, or for a layer within one. */
TN_API void tn_model_free(tn_layer *model);

/* TN_OK, or the first failure of a call that added to the model. */
TN_API tn_status tn_layer_status(const tn_layer *layer);

/* ---- Running ---- */

/* For tn_layer_forward. Each layer hands them on to those inside it. */
typedef struct tn_forward_options {
    tn_tensor *generator; /* for dropout in training mode */
    tn_tensor *mask;      /* for attention, as in tn_attention_options: true where a key is seen */
    tn_kv_cache *cache;   /* attention adds its keys and values, and sees the earlier ones too */
    /* Attention reads only this many places of the cache, which must cover the new tokens; 0 for
     * all. It saves time while the cache is nearly empty. */
    tn_extent cache_span;
    uint64_t reserved[4];
} tn_forward_options;

/* Runs in a scope of its own, which has the layer's name as its label. */
TN_API tn_tensor *tn_layer_forward(tn_layer *layer, tn_tensor *x,
                                   const tn_forward_options *options);

/* ---- Layers that hold others, or nothing ---- */

/* Runs its layers in the order in which they were made. */
TN_API tn_layer *tn_sequence_layer(tn_layer *parent, const char *name);

/* A layer that runs a function such as tn_relu. */
TN_API tn_layer *tn_function_layer(tn_layer *parent, const char *name,
                                   tn_tensor *(*function)(tn_tensor *x));

/* A layer's work. It is never given NULL options or an error tensor. */
typedef tn_tensor *(*tn_forward_function)(void *context, tn_layer *layer, tn_tensor *x,
                                          const tn_forward_options *options);

/* A layer that runs `forward`. It borrows `context` for as long as the model lives. */
TN_API tn_layer *tn_custom_layer(tn_layer *parent, const char *name, tn_forward_function forward,
                                 void *context);

/* These two say how tn_layer_initialize fills a tensor. */
typedef enum tn_init_kind { TN_INIT_CONSTANT, TN_INIT_UNIFORM, TN_INIT_NORMAL } tn_init_kind;
typedef struct tn_init {
    tn_init_kind kind;
    double value; /* the constant, the bound on either side of 0, or the standard deviation */
} tn_init;

/* These two add a tensor to a layer. A parameter is float32. A buffer is saved with the parameters,
 * but has no gradient. */
TN_API tn_status tn_layer_add_parameter(tn_layer *layer, const char *name, tn_shape shape,
                                        tn_init init);
TN_API tn_status tn_layer_add_buffer(tn_layer *layer, const char *name, tn_shape shape,
                                     tn_dtype dtype, tn_init init);

/* ---- The built-in layers. Their first values are drawn as PyTorch's are. ---- */

/* For tn_linear_layer. */
typedef struct tn_linear_layer_options {
    bool no_bias;
    bool transposed; /* the weight is (in, out), as in Hugging Face's Conv1D */
    uint64_t reserved[4];
} tn_linear_layer_options;

/* weight (out, in), bias (out). */
TN_API tn_layer *tn_linear_layer(tn_layer *parent, const char *name, int64_t in, int64_t out,
                                 const tn_linear_layer_options *options);

/* weight (count, width). The row *padding_index, if that is not NULL, starts and stays at 0. */
TN_API tn_layer *tn_embedding_layer(tn_layer *parent, const char *name, int64_t count,
                                    int64_t width, const int64_t *padding_index);

/* weight (out, in / groups, kernel...), bias (out). A kernel of one size makes a tn_conv1d, and one
 * of two a tn_conv2d. */
TN_API tn_layer *tn_conv_layer(tn_layer *parent, const char *name, int64_t in, int64_t out,
                               tn_shape kernel, bool bias, const tn_conv_options *options);

/* For the three kinds of norm. */
typedef struct tn_norm_layer_options {
    double epsilon;  /* 0 means PyTorch's default */
    double momentum; /* of a batch norm; 0 means 0.1 */
    bool no_weight;  /* and no bias either */
    bool no_bias;
    uint64_t reserved[4];
} tn_norm_layer_options;

/* These two have a weight and a bias of that shape, but an RMS norm has no bias. */
TN_API tn_layer *tn_layer_norm_layer(tn_layer *parent, const char *name, tn_shape shape,
                                     const tn_norm_layer_options *options);
TN_API tn_layer *tn_rms_norm_layer(tn_layer *parent, const char *name, tn_shape shape,
                                   const tn_norm_layer_options *options);
/* weight and bias, and the buffers running_mean, running_var and num_batches_tracked. */
TN_API tn_layer *tn_batch_norm_layer(tn_layer *parent, const char *name, int64_t channels,
                                     const tn_norm_layer_options *options);

/* tn_dropout in training mode, with the generator of tn_forward_options; otherwise it gives its
 * input. */
TN_API tn_layer *tn_dropout_layer(tn_layer *parent, const char *name, double p);

/* The names of the tensors and layers inside an attention layer and a transformer block.
 *
 *                 attention                        block
 *     PyTorch's   in_proj_weight, in_proj_bias,    self_attn, linear1, linear2, norm1, norm2
 *                 out_proj
 *     GPT-2's     c_attn, c_proj                   ln_1, attn, ln_2, mlp.c_fc, mlp.c_proj
 *
 * GPT-2's matrices are transposed. */
typedef enum tn_naming { TN_NAMING_PYTORCH, TN_NAMING_GPT2 } tn_naming;

/* For tn_attention_layer. */
typedef struct tn_attention_layer_options {
    tn_naming naming;
    bool is_causal;
    bool no_bias;
    double dropout; /* of the attention weights */
    double scale;   /* of the scores; 0 means 1 / sqrt(width / heads) */
    uint64_t reserved[4];
} tn_attention_layer_options;

/* Multi-head self-attention over (batch, tokens, width) or (tokens, width). */
TN_API tn_layer *tn_attention_layer(tn_layer *parent, const char *name, int64_t width,
                                    int64_t heads, const tn_attention_layer_options *options);

/* That of a transformer's feed-forward part. */
typedef enum tn_activation {
    TN_ACTIVATION_RELU,
    TN_ACTIVATION_GELU,
    TN_ACTIVATION_GELU_TANH,
    TN_ACTIVATION_SWISH
} tn_activation;

/* For tn_transformer_layer. */
typedef struct tn_transformer_layer_options {
    tn_attention_layer_options attention; /* its naming and no_bias hold for the whole block */
    int64_t hidden;                       /* the feed-forward part's width; 0 means 4 * width */
    tn_activation activation;
    bool norm_first;       /* before each part, as in GPT-2, and not after its residual sum */
    double epsilon;        /* of the layer norms; 0 means 1e-5 */
    double dropout;        /* of each part's result */
    double hidden_dropout; /* after the activation */
    uint64_t reserved[4];
} tn_transformer_layer_options;

/* Attention and then a feed-forward part, each with a residual sum and a layer norm. */
TN_API tn_layer *tn_transformer_layer(tn_layer *parent, const char *name, int64_t width,
                                      int64_t heads, const tn_transformer_layer_options *options);

/* ---- A model's layers and tensors ---- */

/* NULL, with a message, if there is none. Calls that are given NULL fail. */
TN_API tn_layer *tn_layer_find(tn_layer *layer, const char *name);

/* The parameter or buffer itself; detached, if it is frozen. */
TN_API tn_tensor *tn_layer_tensor(tn_layer *layer, const char *name);

/* The names of the parameters and buffers, by position; NULL past the last. They live as long as
 * the model. */
TN_API const char *tn_layer_tensor_name_at(const tn_layer *layer, int position);

/* Makes `name` another name for the tensor `source`, which has its shape. Tie before loading. */
TN_API tn_status tn_layer_tie(tn_layer *layer, const char *name, const char *source);

/* These two act on each tensor that matches, or with NULL on all, and fail if none does. A frozen
 * parameter gets no gradient. */
TN_API tn_status tn_layer_set_init(tn_layer *layer, const char *pattern, tn_init init);
TN_API tn_status tn_layer_set_frozen(tn_layer *layer, const char *pattern, bool frozen);

/* Draws every tensor's values, in the order of tn_layer_tensor_name_at. */
TN_API tn_status tn_layer_initialize(tn_layer *layer, tn_tensor *generator);

/* For tn_layer_parameters. */
typedef struct tn_parameter_filter {
    const char *pattern; /* NULL for any name */
    int least_rank;      /* 2 picks the matrices, to which weight decay is often kept */
    bool others;         /* picks those that the two above do not */
    uint64_t reserved[4];
} tn_parameter_filter;

/* The parameters that are not frozen, a tied one once. The list and its tensors are borrowed: they
 * are good until this is next called on the layer, or the model is moved or freed. */
TN_API tn_status tn_layer_parameters(tn_layer *layer, const tn_parameter_filter *filter,
                                     tn_tensor *const **parameters, int *count);

/* ---- Modes, which hold for the layer and all inside it. A graph keeps those of its trace. ---- */

/* These two are for the mode in which dropout drops and a batch norm uses the batch's own
 * statistics. */
TN_API tn_status tn_layer_set_training(tn_layer *layer, bool training);
TN_API bool tn_layer_is_training(const tn_layer *layer);

/* Mixed precision: linear layers, convolutions and attention cast their operands to `dtype`, and
 * give results in it. Parameters, their gradients and the norms stay in their own dtype.
 * TN_DTYPE_DEFAULT turns it off. */
TN_API tn_status tn_layer_set_precision(tn_layer *layer, tn_dtype dtype);

/* Moves every tensor to `device` and, unless `dtype` is TN_DTYPE_DEFAULT, casts the float ones. A
 * layer with no values yet gets them there. These are new tensors, so make optimisers, caches and
 * graphs afterwards. If it fails, nothing has moved. */
TN_API tn_status tn_layer_to(tn_layer *layer, tn_device *device, tn_dtype dtype);

/* ---- Saving and loading ---- */

/* For the four calls below. */
typedef struct tn_state_options {
    const char *prefix;        /* stands before every name in the file, as "transformer." does */
    const char *const *ignore; /* patterns, up to a NULL, for the file's names to pass over */
    bool partial;              /* loading allows missing and extra tensors */
    bool tied_too;             /* saving writes a tied tensor under each name, and not just once */
    uint64_t reserved[4];
} tn_state_options;

/* To a .safetensors or .npz file, as tn_archive_save. */
TN_API tn_status tn_layer_save(const char *path, tn_layer *layer, const tn_state_options *options);

/* Floats are cast to the model's dtype. A tensor that has values is written in place. One that has
 * none takes the file's, by the rules of tn_load: on a CPU, nothing is copied. If any is missing,
 * extra or misshapen, the message lists them all, and the model is left as it was. */
TN_API tn_status tn_layer_load(const char *path, tn_layer *layer, const tn_state_options *options);

/* These two do the same with an archive, whose tensors may then share their memory with the
 * model's. */
TN_API tn_status tn_layer_put_state(tn_layer *layer, tn_archive *archive,
                                    const tn_state_options *options);
TN_API tn_status tn_layer_take_state(tn_layer *layer, tn_archive *archive,
                                     const tn_state_options *options);

/* ---- KV caches, for decoding outside grad mode ----
 * One holds the keys and values of every attention layer in a model, and a position. That is a
 * tensor, so that one graph serves for every token. Run the model on some tokens, then advance. */

/* For `batch` sequences of up to `capacity` tokens, in the model's present precision. The cache
 * belongs to the caller. On failure *cache is NULL. */
TN_API tn_status tn_kv_cache_new(tn_layer *layer, int64_t batch, int64_t capacity,
                                 tn_kv_cache **cache);
/* Does nothing for NULL. */
TN_API void tn_kv_cache_free(tn_kv_cache *cache);

/* The places of the next `count` tokens, as int64 (count). To write past the capacity is an error,
 * as a bad index is. */
TN_API tn_tensor *tn_kv_cache_positions(tn_kv_cache *cache, tn_extent count);

/* Moves the position on by `count` tokens. A negative count takes tokens back. */
TN_API tn_status tn_kv_cache_advance(tn_kv_cache *cache, tn_extent count);
/* Empties the cache in place, so graphs that use it stay good. */
TN_API tn_status tn_kv_cache_reset(tn_kv_cache *cache);

TN_END_DECLS

#endif
