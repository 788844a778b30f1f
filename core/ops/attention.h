/* What attention shares with the masked softmax inside it. */
#ifndef TENON_OPS_ATTENTION_H
#define TENON_OPS_ATTENTION_H

#include "ops/network.h"

/* A scale of NaN stands for the default. Only the ops that drop weights have the last. */
enum { IS_CAUSAL, OFFSET, SCALE, DROPOUT_P, ATTENTION_ATTRIBUTES };
extern const tn_attribute_def tn_attention_attributes[ATTENTION_ATTRIBUTES];
#define TN_MASKING_ATTRIBUTES .attributes = tn_attention_attributes, .attribute_count = DROPOUT_P

/* Validates the offset, and the mask at `position`. It and any later input stay unconverted. */
tn_status tn_check_masking(const tn_op_call *call, int position, const tn_shape *scores,
                           tn_inference *inference);

/* Adds a mask, or leaves it out, and sets the first two attributes. */
void tn_sample_masking(tn_sampler *sampler, tn_shape scores);

tn_tensor *tn_attention_weights(tn_tensor *scores, tn_tensor *mask, const tn_attribute *attributes);

#endif
