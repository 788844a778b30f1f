/* A launch's axes and operands, in a form that can be reordered to suit the GPU. */
#ifndef TENON_CUDA_SPACE_H
#define TENON_CUDA_SPACE_H

#include "source.h"

typedef struct cuda_axis {
    int64_t size;
    int64_t strides[TN_MAX_OPERANDS + 1]; /* each operand's, then that of the position's number */
} cuda_axis;

typedef struct cuda_axes {
    int rank;
    cuda_axis at[TN_MAX_LAUNCH_RANK];
} cuda_axes;

typedef struct cuda_space {
    int input_count;
    int operand_count; /* inputs, then outputs */
    char *addresses[TN_MAX_OPERANDS];
    int element_sizes[TN_MAX_OPERANDS];
    const tn_number *immediates;
    int immediate_count;
    cuda_axes outer;
    cuda_axes inner;
} cuda_space;

/* The launch's last `inner_rank` axes become the inner ones. */
void cuda_space_of(const tn_kernel_spec *spec, const tn_launch *launch, int inner_rank,
                   cuda_space *space);

/* Numbers the positions on these axes in their present row-major order. */
void cuda_number_positions(const cuda_space *space, cuda_axes *axes);

/* The sum of the strides' magnitudes over operands `first` to before `end`. */
int64_t cuda_weight_of(const cuda_axis *axis, int first, int end);

/* Puts the axes in order of falling weight over those operands, so that neighbouring threads meet
 * neighbouring elements. Then merges what it can, and drops axes of size 1. */
void cuda_tidy_axes(const cuda_space *space, cuda_axes *axes, int first, int end);

/* Moves one axis to the end of other axes. */
void cuda_move_axis(cuda_axes *from, int axis, cuda_axes *to);

int64_t cuda_position_count(const cuda_axes *axes);

/* The distance, in elements, between the operand's lowest and highest address. */
int64_t cuda_reach_of(const cuda_space *space, int operand);

/* One lane a thread, at any rank: the one variant that serves all small launches. */
cuda_variant cuda_plain_variant(const cuda_space *space, cuda_skeleton skeleton);

/* As that, with the space's ranks compiled in. */
cuda_variant cuda_ranked_variant(const cuda_space *space, cuda_skeleton skeleton);

/* Lanes that make 128 bits of the widest of the first `count` operands, if the program, which may
 * be NULL, leaves the registers for them. */
int cuda_width_for(const cuda_space *space, int count, const tn_program *program);

/* How a thread can reach an operand when its lanes are neighbours on `axes`, outer or inner. */
int cuda_access_of(const cuda_space *space, const cuda_axes *axes, int operand, int width);

/* As that, were the operand's address aligned. The order of a sum may depend on this one alone. */
int cuda_best_access_of(const cuda_space *space, const cuda_axes *axes, int operand, int width);

/* Fills in all but the union. */
void cuda_fill_parameters(const cuda_space *space, cuda_parameters *parameters);

#endif
