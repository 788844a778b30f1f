/* The ops of neural networks. They follow PyTorch's functions of the same names. A weight or a bias
 * that may be left out is NULL. */
#ifndef TENON_NETWORK_H
#define TENON_NETWORK_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* x (..., in) by the transpose of weight (out, in), plus bias (out). */
TN_API tn_tensor *tn_linear(tn_tensor *x, tn_tensor *weight, tn_tensor *bias);

/* Rows of weight (count, width). The row *padding_index, if that is not NULL, gets no gradient. */
TN_API tn_tensor *tn_embedding(tn_tensor *indices, tn_tensor *weight, const int64_t *padding_index);

/* These two work over TN_AXES(...) or TN_ALL_AXES. Where every entry is -inf, the result is NaN. */
TN_API tn_tensor *tn_softmax(tn_tensor *x, tn_shape axes);
TN_API tn_tensor *tn_log_softmax(tn_tensor *x, tn_shape axes);

/* Zeroes each element with probability p, and divides the rest by 1 - p. Outside training it gives
 * `x`, and `generator` may be NULL. */
TN_API tn_tensor *tn_dropout(tn_tensor *x, tn_tensor *generator, double p, bool training);

/* ---- Convolution and pooling ----
 * The input is (N, channels, height, width), or has no N. Each list of sizes has one for each
 * spatial axis, or one for all, or none for the default. */

/* For tn_conv1d and tn_conv2d. The defaults stand beside the fields. */
typedef struct tn_conv_options {
    tn_shape stride;   /* 1 */
    tn_shape padding;  /* 0; on both sides */
    tn_shape dilation; /* 1 */
    int64_t groups;    /* 0 means 1 */
    bool padding_same; /* pads so that the size is kept; the stride must be 1 */
    uint64_t reserved[4];
} tn_conv_options;

/* For these two the weight is (out channels, in channels / groups, spatial sizes...). */
TN_API tn_tensor *tn_conv1d(tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                            const tn_conv_options *options);
TN_API tn_tensor *tn_conv2d(tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                            const tn_conv_options *options);

/* For tn_max_pool2d and tn_avg_pool2d. The defaults stand beside the fields. */
typedef struct tn_pool_options {
    tn_shape stride;      /* the kernel's size */
    tn_shape padding;     /* 0; at most half the kernel */
    tn_shape dilation;    /* 1; only for the maximum */
    bool ceil_mode;       /* keeps a last window that runs past the end */
    bool exclude_padding; /* only for the average: padding does not count toward the divisor */
    uint64_t reserved[4];
} tn_pool_options;

/* The maximum of each window. The first of equal maxima gets the gradient. */
TN_API tn_tensor *tn_max_pool2d(tn_tensor *x, tn_shape kernel_size, const tn_pool_options *options);
/* The mean of each window. */
TN_API tn_tensor *tn_avg_pool2d(tn_tensor *x, tn_shape kernel_size, const tn_pool_options *options);

/* These two turn (N, channels, ...) into (N, channels, 1, ...). */
TN_API tn_tensor *tn_global_avg_pool(tn_tensor *x);
TN_API tn_tensor *tn_global_max_pool(tn_tensor *x);

/* ---- Normalisation ---- */

/* Over the last axes, which have `normalized_shape`, as the weight and the bias do. */
TN_API tn_tensor *tn_layer_norm(tn_tensor *x, tn_shape normalized_shape, tn_tensor *weight,
                                tn_tensor *bias, double eps);
/* A negative `eps` stands for the machine epsilon of the type that x is computed in. */
TN_API tn_tensor *tn_rms_norm(tn_tensor *x, tn_shape normalized_shape, tn_tensor *weight,
                              double eps);

/* x is (N, channels, ...), and the rest are (channels). In training it uses the batch's own
 * statistics, and moves the running ones, which may then be NULL, toward them in place. */
TN_API tn_tensor *tn_batch_norm(tn_tensor *x, tn_tensor *running_mean, tn_tensor *running_var,
                                tn_tensor *weight, tn_tensor *bias, bool training, double momentum,
                                double eps);

/* ---- Attention ---- */

/* Causal queries go in spans of this many, and a span skips the keys that none of it sees. So a NaN
 * among the hidden values reaches the same rows on every backend. */
#define TN_ATTENTION_SPAN 128

/* For tn_attention. */
typedef struct tn_attention_options {
    /* Broadcasts to (..., heads, L, S): true where a query sees a key, or added to the scores. */
    tn_tensor *mask;
    bool is_causal;       /* query i sees the keys up to i + offset */
    int64_t offset;       /* for decoding from a cache */
    const double *scale;  /* NULL for 1 / sqrt(E) */
    double dropout_p;     /* as tn_dropout in training, on the weights; 0 for none */
    tn_tensor *generator; /* for that */
    uint64_t reserved[4];
} tn_attention_options;

/* softmax(scale * query key^T + mask) value, of (..., heads, L, E), (..., key heads, S, E) and
 * (..., key heads, S, Ev). The key heads divide the heads. A query that sees no key gives zeros.
 * Memory grows with L + S, not L * S, unless the mask needs a gradient. */
TN_API tn_tensor *tn_attention(tn_tensor *query, tn_tensor *key, tn_tensor *value,
                               const tn_attention_options *options);

/* For tn_rope. */
typedef struct tn_rope_options {
    tn_tensor *positions; /* broadcasts to (..., L); NULL for 0 to L - 1 */
    int64_t offset;       /* added to the positions */
    double base;          /* 0 means 10000 */
    double scale;         /* multiplies the positions; 0 means 1 */
    bool interleaved;     /* pairs neighbours, and not element i with element i + E / 2 */
    uint64_t reserved[4];
} tn_rope_options;

/* Rotary position embedding of x (..., L, E): turns pair i by position * base^(-2i / E). */
TN_API tn_tensor *tn_rope(tn_tensor *x, const tn_rope_options *options);

/* ---- Losses ---- */

/* What becomes of the elements' losses. The first two give rank 0. */
typedef enum tn_reduction { TN_REDUCTION_MEAN, TN_REDUCTION_SUM, TN_REDUCTION_NONE } tn_reduction;

/* These two are the squared, and the absolute, difference from `target`. */
TN_API tn_tensor *tn_mse_loss(tn_tensor *x, tn_tensor *target, tn_reduction reduction);
TN_API tn_tensor *tn_l1_loss(tn_tensor *x, tn_tensor *target, tn_reduction reduction);

/* These two take probabilities, whose logarithms stop at -100, or logits. The weights broadcast to
 * the shape of x. */
TN_API tn_tensor *tn_binary_cross_entropy(tn_tensor *x, tn_tensor *target, tn_tensor *weight,
                                          tn_reduction reduction);
TN_API tn_tensor *tn_binary_cross_entropy_with_logits(tn_tensor *x, tn_tensor *target,
                                                      tn_tensor *weight, tn_tensor *pos_weight,
                                                      tn_reduction reduction);

/* For tn_cross_entropy. */
typedef struct tn_cross_entropy_options {
    tn_reduction reduction;
    const int64_t *ignore_index; /* the label that counts for nothing; NULL for -100 */
    tn_tensor *weight;           /* one for each class */
    double label_smoothing;
    uint64_t reserved[4];
} tn_cross_entropy_options;

/* Logits (N, classes, ...) with integer labels (N, ...), or with probabilities of their own shape.
 * N may be left out of both. */
TN_API tn_tensor *tn_cross_entropy(tn_tensor *logits, tn_tensor *target,
                                   const tn_cross_entropy_options *options);

TN_END_DECLS

#endif
