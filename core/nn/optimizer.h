/* What all optimisers share. Their state is all in tensors, the rates and the step count too. */
#ifndef TENON_NN_OPTIMIZER_H
#define TENON_NN_OPTIMIZER_H

#include "ops/ops.h"

#include <tenon/autograd.h>
#include <tenon/optimizer.h>

enum { TN_MAX_RULE_OPTIONS = 5, TN_MAX_RULE_STATES = 4 };

/* Parameters whose steps one launch counts. Their coefficients stay small enough for a graph to
 * work them out early, and so to update each parameter as soon as it has its gradient. */
enum { TN_MOST_NEIGHBOURS = 32 };

/* What a rule is given for one parameter. It runs in a scope, with grad mode off. */
typedef struct tn_update {
    const struct tn_rule *rule;
    tn_tensor *parameter, *grad;
    tn_tensor *const *state;
    tn_tensor *rate;   /* float64 */
    tn_tensor *factor; /* on the gradient, and NaN to skip the step; or NULL for 1 */
    double weight_decay;
    tn_tensor *coefficients[TN_MAX_OUTPUTS]; /* its own, of those that `advance` gave */
} tn_update;

typedef struct tn_rule_option {
    const char *name;
    double value, limit; /* it must be in [0, limit) */
} tn_rule_option;

/* A tensor that the rule keeps for each parameter, under PyTorch's name. */
typedef struct tn_rule_state {
    const char *name;
    bool is_number; /* float64 of rank 0, where the others have the parameter's shape */
    double first_value;
} tn_rule_state;

/* One kind of optimiser, with the options that its caller chose. Both lists end at a NULL name. */
typedef struct tn_rule {
    const char *name;
    /* For a rule with states that are numbers: moves them on, and sets the coefficients. It is
     * given the first of some neighbours, and those states and its results are vectors over all. */
    tn_status (*advance)(tn_update *first);
    tn_status (*update)(const tn_update *update);
    double rate, weight_decay; /* of group 0 */
    tn_rule_option options[TN_MAX_RULE_OPTIONS];
    tn_rule_state states[TN_MAX_RULE_STATES];
    tn_status refusal; /* of those options, for tn_optimizer_new to report */
} tn_rule;

typedef struct tn_group {
    tn_tensor *rate; /* float64 */
    double weight_decay;
    int end; /* its slots follow those of the group before, up to this one */
} tn_group;

/* Neighbours follow each other in a group, and have one device and one compute type. */
typedef struct tn_slot {
    tn_tensor *parameter;
    tn_tensor *state[TN_MAX_RULE_STATES];
    tn_tensor *shared[TN_MAX_RULE_STATES]; /* the neighbours' vector that a number is a view of */
    int place;                             /* among them */
} tn_slot;

/* The optimiser's own numbers, each float64 of rank 0. */
enum {
    TN_STEPS,
    TN_SKIPPED_STEPS,
    TN_GRADIENT_NORM,
    TN_LOSS_SCALE,
    TN_STEPS_AT_SCALE,
    TN_NUMBER_COUNT
};

struct tn_optimizer {
    tn_rule rule;
    tn_device *device; /* of the first parameter, and of the rates and numbers */
    tn_tensor *numbers[TN_NUMBER_COUNT];
    tn_group *groups;
    tn_slot *slots;
    int group_count, slot_count;

    bool scales_loss;
    tn_schedule schedule;
    tn_loss_scaling scaling;
    tn_clipping clipping;
    double clipping_limit;
    int64_t bucket_bytes; /* 0 for one rank */
};

tn_status tn_optimizer_new(const tn_rule *rule, tn_tensor *const *parameters, int count,
                           tn_optimizer **optimizer);

tn_status tn_fail_no_optimizer(const char *call);

/* ---- distributed.c ---- */

/* Replaces each slot's gradient, unless it is NULL, with the ranks' mean, in the current scope. */
tn_status tn_average_gradients(const tn_optimizer *optimizer, tn_tensor **grads);

/* ---- update.c: what the rules' ops share ----
 * An update's inputs start with the parameter and its gradient, and end with the optional factor.
 * Its attributes start with TN_DECAY_ATTRIBUTES. */

enum { TN_PARAMETER, TN_GRAD, TN_FIRST_OWN_INPUT };
enum { TN_DECAYS, TN_WEIGHT_DECAY, TN_FIRST_OWN_ATTRIBUTE };

/* clang-format off */
#define TN_DECAY_ATTRIBUTES \
    {.name = "decays", .type = TN_ATTRIBUTE_BOOL}, \
    {.name = "weight_decay", .type = TN_ATTRIBUTE_NUMBER}
#define TN_DECAY_VALUES(decay) {.integer = (decay) != 0}, {.number = (decay)}
#define TN_NUMBER_ATTRIBUTE(text, value) \
    {.name = (text), .type = TN_ATTRIBUTE_NUMBER, .fallback.number = (value)}
/* clang-format on */

#define TN_UPDATE_FIELDS \
    .optional_inputs = 1, .flags = TN_OP_ELEMENTWISE | TN_OP_CONSTANT, .dtypes = TN_FLOATS, \
    .infer = tn_infer_update

/* No outputs, and arithmetic in the parameter's compute type. */
tn_status tn_infer_update(const tn_op_call *call, tn_inference *inference);

/* The gradient times the factor, plus the weight decay. */
tn_tensor *tn_update_gradient(const tn_op_call *call);

/* What `lower` returns, once call->results holds all its results: where the factor is NaN, the
 * inputs that the op writes keep their values. It has `output_count` outputs before those. */
tn_tensor *tn_update_result(const tn_op_call *call, int output_count);

/* Adds the parameter and its gradient, sets the decay, and gives their shape. */
tn_shape tn_sample_update(tn_sampler *sampler);
/* Adds the last input, or leaves it out. */
void tn_sample_factor(tn_sampler *sampler);

/* An op that counts a parameter's step and gives the coefficients of its update has float64
 * inputs, the last of them the optional factor. Its first attribute is the results' dtype. */
#define TN_ADVANCE_FIELDS \
    .optional_inputs = 1, .flags = TN_OP_ELEMENTWISE | TN_OP_CONSTANT, .dtypes = TN_ONLY(TN_FLOAT64)
tn_status tn_infer_advance(const tn_op_call *call, int output_count, tn_inference *inference);

/* Runs an op on all its inputs. `outputs` has room for TN_MAX_OUTPUTS, or is NULL for an update. */
tn_status tn_run_rule_op(const tn_op *op, tn_tensor *const *inputs, const tn_attribute *attributes,
                         tn_tensor **outputs);

/* old + (new - old) * weight. The weight is given, since float32 would lose digits of 1 - beta. */
tn_tensor *tn_move_toward(tn_tensor *old, tn_tensor *new, tn_tensor *weight);
/* old * kept + x * x * weight. */
tn_tensor *tn_running_square(tn_tensor *old, tn_tensor *kept, tn_tensor *x, tn_tensor *weight);

#endif
