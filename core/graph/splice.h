/* Putting one step's program into another's. The passes that fuse share it. */
#ifndef TENON_GRAPH_SPLICE_H
#define TENON_GRAPH_SPLICE_H

#include "graph/tape.h"

/* A fused step has no more operands than an op has inputs, so that the checker can take it for one.
 * Longer programs would gain nothing, and spill registers. */
enum { TN_FUSED_OPERANDS = TN_MAX_INPUTS, TN_FUSED_INSTRUCTIONS = 384 };

/* A step with room to grow. Its lists point into it. */
typedef struct tn_draft {
    tn_step step;
    tn_use uses[2 * TN_MAX_OPERANDS];
    tn_number immediates[2 * TN_MAX_IMMEDIATES];
    tn_member members[2 * TN_FUSED_INSTRUCTIONS];
    tn_instruction instructions[TN_MAX_INSTRUCTIONS];
    uint16_t owners[TN_MAX_INSTRUCTIONS];
    uint16_t results[2 * TN_MAX_OPERANDS];
} tn_draft;

void tn_draft_from(tn_draft *draft, const tn_step *step);

/* Drops the instructions, inputs and immediates that no output needs, and loads each input once. */
void tn_prune(tn_step *step);

/* Drops an output of a map, and leaves the pruning to the caller. */
void tn_drop_output(tn_step *step, int output);

/* ---- mapping.c ---- */

/* From positions in one step's space to those in another's: a step along axis i of the first moves
 * by steps[i] along axes[i] of the second. */
typedef struct tn_mapping {
    int rank, other_rank;
    int axes[TN_MAX_LAUNCH_RANK];
    int64_t steps[TN_MAX_LAUNCH_RANK];
    int64_t start[TN_MAX_LAUNCH_RANK];
} tn_mapping;

/* Finds the position at which `other` reaches, through `its`, each element that `step` reaches
 * through use number `use`. To that end it may split the axes of `step`. No two positions of
 * `other` share an element of `its`. */
bool tn_find_mapping(tn_step *step, int use, const tn_step *other, const tn_use *its,
                     tn_mapping *mapping);

/* A use of the other step, as one of the first. */
tn_use tn_remap(const tn_mapping *mapping, const tn_use *use);

/* Whether it reaches each position of the other step once, and in row-major order too. */
bool tn_is_one_to_one(const tn_mapping *mapping, const tn_step *step, const tn_step *other);
bool tn_keeps_order(const tn_mapping *mapping, const tn_step *step, const tn_step *other);

/* Joins the axes of a map or a reduce that its operands allow. */
void tn_join_axes(tn_step *step);

/* Whether two uses of one step have no byte in common. */
bool tn_are_apart(const tn_step *step, const tn_use *a, const tn_use *b);

/* An element for each of the step's positions, in their order. */
tn_use tn_row_major_use(const tn_step *step, int buffer, tn_dtype dtype);

/* ---- splice.c ---- */

static inline int tn_argument_count(const tn_instruction *instruction)
{
    return tn_opcode_info_of(instruction->opcode)->argument_count;
}

bool tn_has_opcode(const tn_step *step, tn_opcode opcode);

/* Makes `consumer`, a map or a reduce, compute for itself what it reads of the map `producer`
 * through `input`. With `moves` the result takes the place of both, and writes those outputs of the
 * producer that others read; else the producer stays. False if it cannot be done. */
bool tn_splice(const tn_tape *tape, const tn_step *producer, const tn_step *consumer, int input,
               bool moves, tn_draft *fused);

/* Whether nothing has written the inputs of the step at that position since it ran, or, with
 * `itself`, while it ran. */
bool tn_inputs_are_intact(const tn_tape *tape, int position, bool itself);

/* Goes along the tape, and offers each input that a step has written to `improve`, again and again
 * until it changes nothing. `producer` and `consumer` are positions. */
tn_status tn_improve_inputs(tn_tape *tape,
                            tn_status (*improve)(tn_tape *tape, int producer, int consumer,
                                                 int input, bool *changed));

#endif
