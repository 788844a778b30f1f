/* The oracle is a device of its own. It runs each kernel on the device that is checked against,
 * and carries for each element a bound on how far a right result may be from its value. So any
 * lowering runs on it unchanged, views and all, and no op needs a tolerance. */
#ifndef TENON_CHECK_BOUNDED_H
#define TENON_CHECK_BOUNDED_H

#include "ops/ops.h"

typedef enum tn_sum_rule {
    TN_SUMS_ANY_DATA,  /* the worst case of any order: about K * u * S */
    TN_SUMS_ZERO_MEAN, /* 8 * u * S */
    TN_SUMS_EXACT,     /* the terms are small integers */
} tn_sum_rule;

/* What this thread's oracle may assume. */
typedef struct tn_assumptions {
    tn_sum_rule sums;
    /* The device ran a named kernel, which may arrange + - * / and sqrt in its own way. Otherwise
     * those, on exact inputs, have one right answer. */
    bool free_arithmetic;
    bool inconclusive; /* set by the oracle if it had to drop a bound */
    /* It is to give estimates in place of bounds (see estimate.h), and has. */
    bool estimates, has_estimated;
} tn_assumptions;

extern _Thread_local tn_assumptions tn_assumed;

/* Tensors on the device that is checked against. With no bound the value is exact, and has
 * `dtype`. With one, a float is float64, and anything else has a bound of 0 or infinity. A NaN or
 * an infinity with a finite bound is certain. */
typedef struct tn_bounded {
    tn_tensor *value, *bound;
    tn_dtype dtype;
} tn_bounded;

/* A copy of an input has its offset within this many bytes, as from tn_transfer. */
enum { TN_KEPT_ALIGNMENT = 256 };

/* Element i of each is about the same element, so one layout serves all three. */
typedef struct tn_oracle_buffer {
    tn_storage *rounded;
    tn_storage *value, *bound; /* float64, but for an estimate; NULL while every element is exact */
    size_t bytes;
} tn_oracle_buffer;

/* ---- bounded_device.c ---- */

tn_status tn_oracle_for(tn_device *against, tn_device **oracle);

/* A stored tensor of the device that is checked against, for its oracle to read but not to write.
 * `x` outlives the result. */
tn_tensor *tn_oracle_share(const tn_tensor *x, tn_device *oracle);

/* The elements of a buffer of the oracle's. */
tn_bounded tn_bounded_load(void *buffer, tn_dtype dtype, const tn_layout *layout);
tn_status tn_bounded_store(void *buffer, const tn_layout *layout, tn_bounded x);
tn_layout tn_whole_buffer(const void *buffer, tn_dtype dtype);
bool tn_buffer_is_exact(const void *buffer);
void tn_drop_bounds(tn_oracle_buffer *buffer);

/* On the device that is checked against, whose buffers the operands have. */
tn_status tn_launch_spec(const tn_kernel_spec *spec, const tn_launch *launch);

/* Runs a launch on the device that is checked against, with other buffers: inputs, then outputs. */
tn_status tn_relaunch(const tn_kernel_spec *spec, const tn_launch *launch,
                      tn_tensor *const *buffers);

/* The same with the values as they are rounded, leaving the bounds alone. */
tn_status tn_relaunch_rounded(const tn_kernel_spec *spec, const tn_launch *launch);

/* ---- bounded_map.c ---- */

/* An operand over all the axes of its launch but those in `dropped`. */
tn_layout tn_operand_layout(const tn_launch *launch, const tn_operand *operand, uint32_t dropped);

/* What an instruction's own rounding may add, if its result is a float with a bound. */
double tn_ulps_allowed(tn_opcode opcode);

/* Whether exact arguments leave it more than one right answer. */
bool tn_has_slack(tn_opcode opcode, tn_dtype dtype);
bool tn_rounds_freely(const tn_program *program);

/* `outputs` may still need to be broadcast. */
tn_status tn_bounded_program(const tn_program *program, const tn_launch *launch,
                             tn_bounded *outputs);
tn_bounded tn_bounded_cast(tn_bounded x, tn_dtype dtype);

/* Allows for overflow in `dtype`, where no partial result exceeds `reach`. */
tn_bounded tn_bounded_total(tn_tensor *value, tn_tensor *bound, tn_tensor *reach, tn_dtype dtype);

/* ---- bounded_folds.c ---- */

tn_status tn_bounded_reduce(const tn_kernel_spec *spec, const tn_launch *launch);
tn_status tn_bounded_matmul(const tn_kernel_spec *spec, const tn_launch *launch);
tn_status tn_bounded_indexing(const tn_kernel_spec *spec, const tn_launch *launch);

#endif
