/* A tape: what a graph comes to at given sizes, as launches over numbered buffers. Views have
 * become strides, and autograd has become more launches. */
#ifndef TENON_GRAPH_TAPE_H
#define TENON_GRAPH_TAPE_H

#include "base/array.h"
#include "device/kernel.h"
#include "dispatch/op.h"

typedef enum tn_role {
    TN_ROLE_SCRATCH, /* nobody sees it after the run */
    TN_ROLE_RESULT,  /* each run allocates it afresh */
    TN_ROLE_BOUND,   /* each run is given it */
    TN_ROLE_FIXED,   /* the tape holds its storage */
    TN_ROLE_ARENA,   /* the home of scratch buffers */
} tn_role;

enum { TN_NO_BUFFER = -1, TN_NO_STEP = -1 };

typedef struct tn_buffer {
    tn_role role;
    tn_memory_kind kind;
    tn_device *device;
    size_t bytes;

    /* It starts `base` bytes into the storage of buffer `home`, which may be itself. */
    int64_t base;
    tn_storage *storage;
    int home;

    bool constant;  /* it is the same in every run */
    bool alive;     /* a tensor of the recording still has it */
    bool unchecked; /* it holds indices that a dropped step would have checked */

    /* By tn_tape_count. */
    int readers, writers;
    /* By tn_tape_note, as a pass moves along. */
    int last_write, last_touch;
} tn_buffer;

/* An operand of a step. */
typedef struct tn_use {
    int buffer;
    tn_dtype dtype;
    int64_t offset;
    int64_t strides[TN_MAX_LAUNCH_RANK];
} tn_use;

/* The call that a launch came from. */
typedef struct tn_member {
    const tn_op *op;
    tn_label *label; /* the tape holds it */
    bool backward;
} tn_member;

/* An op that is left whole, for its named kernel or its reference. */
typedef struct tn_deferred {
    const tn_op *op;
    tn_memory_kind memory;
    tn_inference inference;
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    /* The inputs, then the outputs: NULL, a scalar, or the outline of a tensor... */
    tn_tensor *tensors[TN_MAX_INPUTS + TN_MAX_OUTPUTS];
    /* ...and its place among the step's uses, or -1. A written input is among its outputs. */
    int uses[TN_MAX_INPUTS + TN_MAX_OUTPUTS];
} tn_deferred;

typedef struct tn_step {
    tn_deferred *call; /* if set, only the device, the uses and the one member count */
    tn_device *device;
    bool constant;
    tn_kernel_spec spec; /* its program is NULL; tn_step_kernel makes it of the fields below */
    tn_kernel *kernel;   /* once the passes are done */
    int rank, inner_rank;
    int64_t shape[TN_MAX_LAUNCH_RANK];
    int64_t index_stride, index_minimum, index_limit;

    int input_count, output_count, immediate_count, instruction_count, member_count;
    tn_use *uses; /* the inputs, then the outputs */
    tn_number *immediates;
    tn_member *members;
    tn_instruction *instructions;
    uint16_t *owners;  /* for each instruction, its member; they never fall */
    uint16_t *results; /* for each output, its instruction */
} tn_step;

typedef struct tn_tape {
    tn_step **steps; /* NULL where a pass has removed one */
    tn_buffer *buffers;
    tn_label **labels;
    int step_count, buffer_count, label_count;
    int step_capacity, buffer_capacity, label_capacity;
} tn_tape;

/* ---- tape.c ---- */

tn_status tn_tape_add_buffer(tn_tape *tape, tn_device *device, tn_memory_kind kind, size_t bytes,
                             int *buffer);

/* A copy of the step and its lists in one block; NULL if there is no memory. */
tn_step *tn_step_pack(const tn_step *step);

/* The same, with a call of its own. */
tn_step *tn_step_copy(const tn_step *step);

/* Puts a packed copy of `step`, or nothing, in the place of another, and keeps the counts. */
tn_status tn_tape_replace(tn_tape *tape, int position, const tn_step *step);

/* Counts each buffer's readers and writers, and forgets what was noted. */
void tn_tape_count(tn_tape *tape);
void tn_tape_note(tn_tape *tape, int position);

void tn_tape_free(tn_tape *tape);

static inline int tn_use_count(const tn_step *step)
{
    return step->input_count + step->output_count;
}

static inline bool tn_is_kind(const tn_step *step, tn_kernel_kind kind)
{
    return step && !step->call && step->spec.kind == kind;
}

/* Whether what it writes depends on what was there, as a scatter's does. */
bool tn_updates_in_place(const tn_step *step);

/* Whether it may fail on its data, as a gather does on a bad index. */
bool tn_may_refuse(const tn_step *step);

/* Whether it comes from one call, of that op. */
bool tn_is_op(const tn_step *step, const char *name);

bool tn_is_backward(const tn_step *step);
bool tn_acts_outside(const tn_step *step);
bool tn_same_use(const tn_use *a, const tn_use *b, int rank);
int64_t tn_step_positions(const tn_step *step);
tn_status tn_step_kernel(const tn_step *step, tn_kernel **kernel);

typedef struct tn_step_name {
    char text[160];
} tn_step_name;

/* Its members' names, each once: "multiply+add+tanh". */
tn_step_name tn_name_step(const tn_step *step);

/* ---- recorder.c ---- */

/* Until tn_record_end, work on this thread's recording devices goes on the tape. Buffers that it
 * has already are those of the recording whose `serial` is given; with 0 this gives a new one. */
typedef struct tn_recording {
    tn_tape *tape;
    uint32_t serial;
    struct tn_recording *outer;
    tn_thread thread;
} tn_recording;

void tn_record_begin(tn_recording *recording);
void tn_record_end(tn_recording *recording);

/* Replaces a real device with the one that records for it. */
tn_status tn_recording_device(tn_device **device);

/* The buffer of a tensor on a recording device, or TN_NO_BUFFER. */
int tn_buffer_of(const tn_tensor *x);

/* The real device of a tensor on a recording one. */
tn_device *tn_real_device(const tn_tensor *x);

#endif
