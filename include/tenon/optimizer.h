/* Optimisers, with PyTorch's update rules. */
#ifndef TENON_OPTIMIZER_H
#define TENON_OPTIMIZER_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* An update rule, with its parameters and its state. All that changes from step to step is in
 * tensors, so a step can be traced. */
typedef struct tn_optimizer tn_optimizer;

/* As torch.optim.SGD's, with no dampening. In all of these, `rate` is PyTorch's `lr`. */
typedef struct tn_sgd_options {
    double rate;
    double momentum;
    double weight_decay;
    bool nesterov;
    uint64_t reserved[4];
} tn_sgd_options;

/* As torch.optim.Adagrad's. */
typedef struct tn_adagrad_options {
    double rate;
    double rate_decay;
    double epsilon;
    double weight_decay;
    double initial_sum; /* of the squared gradients */
    uint64_t reserved[4];
} tn_adagrad_options;

/* As torch.optim.RMSprop's. */
typedef struct tn_rmsprop_options {
    double rate;
    double alpha;
    double epsilon;
    double weight_decay;
    double momentum;
    bool centered;
    uint64_t reserved[4];
} tn_rmsprop_options;

/* As torch.optim.Adadelta's. */
typedef struct tn_adadelta_options {
    double rate;
    double rho;
    double epsilon;
    double weight_decay;
    uint64_t reserved[4];
} tn_adadelta_options;

/* Adam adds the weight decay to the gradient, and AdamW takes it off the parameter. */
typedef struct tn_adam_options {
    double rate;
    double beta1;
    double beta2;
    double epsilon;
    double weight_decay;
    uint64_t reserved[4];
} tn_adam_options;

/* As torch.optim.NAdam's. */
typedef struct tn_nadam_options {
    double rate;
    double beta1;
    double beta2;
    double epsilon;
    double weight_decay;
    double momentum_decay;
    bool decoupled_weight_decay; /* as AdamW's */
    uint64_t reserved[4];
} tn_nadam_options;

/* Zero is a legal value for all fields but `epsilon`, so start from one of these seven:
 *
 *     tn_adam_options options = TN_ADAMW_DEFAULTS;
 *     options.rate = 3e-4; */
/* clang-format off */
#define TN_SGD_DEFAULTS {1e-3, 0, 0, false, {0}}
#define TN_ADAGRAD_DEFAULTS {1e-2, 0, 1e-10, 0, 0, {0}}
#define TN_RMSPROP_DEFAULTS {1e-2, 0.99, 1e-8, 0, 0, false, {0}}
#define TN_ADADELTA_DEFAULTS {1, 0.9, 1e-6, 0, {0}}
#define TN_ADAM_DEFAULTS {1e-3, 0.9, 0.999, 1e-8, 0, {0}}
#define TN_ADAMW_DEFAULTS {1e-3, 0.9, 0.999, 1e-8, 1e-2, {0}}
#define TN_NADAM_DEFAULTS {2e-3, 0.9, 0.999, 1e-8, 0, 4e-3, false, {0}}
/* clang-format on */

/* These seven make an optimiser, with its own defaults if `options` is NULL. It holds references to
 * the parameters, which are its group 0. On failure *optimizer is NULL. */
TN_API tn_status tn_sgd_new(tn_tensor *const *parameters, int count, const tn_sgd_options *options,
                            tn_optimizer **optimizer);
TN_API tn_status tn_adagrad_new(tn_tensor *const *parameters, int count,
                                const tn_adagrad_options *options, tn_optimizer **optimizer);
TN_API tn_status tn_rmsprop_new(tn_tensor *const *parameters, int count,
                                const tn_rmsprop_options *options, tn_optimizer **optimizer);
TN_API tn_status tn_adadelta_new(tn_tensor *const *parameters, int count,
                                 const tn_adadelta_options *options, tn_optimizer **optimizer);
TN_API tn_status tn_adam_new(tn_tensor *const *parameters, int count,
                             const tn_adam_options *options, tn_optimizer **optimizer);
TN_API tn_status tn_adamw_new(tn_tensor *const *parameters, int count,
                              const tn_adam_options *options, tn_optimizer **optimizer);
TN_API tn_status tn_nadam_new(tn_tensor *const *parameters, int count,
                              const tn_nadam_options *options, tn_optimizer **optimizer);
/* The parameters, and their gradients, live on. */
TN_API void tn_optimizer_free(tn_optimizer *optimizer);

/* ---- Setting up. A graph keeps the set-up of its trace, bar the rates. ---- */

/* More parameters, with a rate and a weight decay of their own. */
TN_API tn_status tn_optimizer_add_group(tn_optimizer *optimizer, tn_tensor *const *parameters,
                                        int count, double rate, double weight_decay);

/* These two set the rate, before the schedule's factor, of every group or of one. */
TN_API tn_status tn_optimizer_set_rate(tn_optimizer *optimizer, double rate);
TN_API tn_status tn_optimizer_set_group_rate(tn_optimizer *optimizer, int group, double rate);
/* A copy of that rate, as float64 of rank 0. */
TN_API tn_tensor *tn_optimizer_group_rate(tn_optimizer *optimizer, int group);

/* How a schedule's factor falls after the warm-up. */
typedef enum tn_decay { TN_DECAY_NONE, TN_DECAY_LINEAR, TN_DECAY_COSINE } tn_decay;

/* A factor on every rate. With steps counted from 0, it rises in a line from `first_factor` to 1 at
 * `warmup_steps`, then decays to `last_factor` at `total_steps`, and stays there. */
typedef struct tn_schedule {
    tn_decay decay;
    int64_t warmup_steps;
    int64_t total_steps;
    double first_factor;
    double last_factor;
    uint64_t reserved[4];
} tn_schedule;

/* NULL for none. */
TN_API tn_status tn_optimizer_set_schedule(tn_optimizer *optimizer, const tn_schedule *schedule);

/* By norm: all gradients together are scaled down to a 2-norm of `limit`, and a step whose norm is
 * not finite is skipped. By value: each element is kept within `limit` of 0. */
typedef enum tn_clipping { TN_CLIP_NONE, TN_CLIP_NORM, TN_CLIP_VALUE } tn_clipping;
/* For all later steps. At first nothing is clipped. */
TN_API tn_status tn_optimizer_set_clipping(tn_optimizer *optimizer, tn_clipping clipping,
                                           double limit);

/* For tn_optimizer_set_loss_scaling. */
typedef struct tn_loss_scaling {
    double first_scale;      /* 0 means 65536 */
    double growth;           /* 0 means 2 */
    double backoff;          /* 0 means 0.5 */
    int64_t growth_interval; /* 0 means 2000 */
    uint64_t reserved[4];
} tn_loss_scaling;

/* For float16, as PyTorch's GradScaler: tn_optimizer_backward scales the loss up, and a step scales
 * the gradients down. If their norm is not finite, it changes no parameter, and the scale backs
 * off. NULL options are the defaults. */
TN_API tn_status tn_optimizer_set_loss_scaling(tn_optimizer *optimizer,
                                               const tn_loss_scaling *options);

/* ---- A step. None of these reads a tensor on the host, so all can be traced. ---- */

/* tn_backward of `loss` times the loss scale, over `parts`. To accumulate gradients, call it for
 * each of that many equal parts of a batch, and then take one step. */
TN_API tn_status tn_optimizer_backward(tn_optimizer *optimizer, tn_tensor *loss, int64_t parts);

/* Updates, in place, each parameter that has a gradient. Clipping, the loss scale and the mean over
 * ranks apply on the way: the stored gradients stay as they are. */
TN_API tn_status tn_optimizer_step(tn_optimizer *optimizer);
/* tn_zero_grad of each of its parameters. */
TN_API tn_status tn_optimizer_zero_grad(tn_optimizer *optimizer);

/* For tn_optimizer_get. */
typedef enum tn_optimizer_figure {
    TN_OPTIMIZER_STEPS,         /* taken so far, skipped ones included */
    TN_OPTIMIZER_SKIPPED_STEPS, /* for a norm that was not finite */
    TN_OPTIMIZER_RATE,          /* of group 0 for the next step, with the schedule's factor */
    TN_OPTIMIZER_GRADIENT_NORM, /* the latest step's, unscaled and unclipped; 0 if none needed it */
    TN_OPTIMIZER_LOSS_SCALE,
} tn_optimizer_figure;

/* A copy, as float64 of rank 0. */
TN_API tn_tensor *tn_optimizer_get(tn_optimizer *optimizer, tn_optimizer_figure figure);

TN_END_DECLS

#endif
