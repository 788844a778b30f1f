/* Compiles a scalar program into steps over blocks of elements. */
#ifndef TENON_CPU_PLAN_H
#define TENON_CPU_PLAN_H

#include "assembler.h"
#include "grid.h"

#include <stdatomic.h>

/* A program's, and those that an arg-extreme adds. */
#define CPU_MAX_VALUES (TN_MAX_INSTRUCTIONS + 8)
#define CPU_MAX_SLOTS (CPU_MAX_VALUES + CPU_MAX_OPERANDS)
#define CPU_NO_SLOT UINT16_MAX

/* All the registers of one thread. */
#define CPU_REGISTER_BYTES 32768
/* After them, for what a native loop has no vector registers for. */
#define CPU_SPARE_BYTES (2 * CPU_MOST_TURN_BYTES)

/* A slot points to one block of a value. The first slots are those of the grid's operands: the
 * inputs, the outputs and, if the program has an index, the positions. Each slot has a register,
 * but an operand's may point into the operand instead. */
typedef struct cpu_step {
    cpu_loop loop; /* or NULL, for chains */
    cpu_chains chains;
    cpu_native_loop native;   /* for their whole turns, if the plan has code */
    uint16_t result, args[3]; /* slots */
    uint16_t cost;
} cpu_step;

/* A value that is the same all over a launch. */
typedef struct cpu_uniform_value {
    uint16_t value;
    uint16_t slot; /* the register that it fills, or CPU_NO_SLOT if only other uniforms read it */
    bool whole;    /* more than chains read it, so it fills a whole block */
} cpu_uniform_value;

/* The program as it runs when a given set of its inputs is uniform. */
typedef struct cpu_plan {
    struct cpu_plan *next;
    uint32_t uniform_inputs, uniform_outputs;
    int step_count, chain_count, uniform_count, slot_count;
    int64_t capacity;   /* the elements that a register holds */
    int64_t cost;       /* of an element, in simple steps */
    int64_t step_costs; /* the steps' part of that */
    cpu_step *steps;
    cpu_chain *chains;
    void *code; /* of the native loops, or NULL */
    size_t code_bytes;
    cpu_native_loop streaming; /* if set, the only step again, with its output past the caches */
    cpu_uniform_value *uniforms;
    uint32_t *registers;                /* for each slot, in bytes from the first */
    uint16_t sources[CPU_MAX_OPERANDS]; /* for each output, the slot that holds its value */
    /* For each input, the outputs that may be written before its last read. */
    uint32_t hazards[CPU_MAX_OPERANDS];
} cpu_plan;

typedef struct cpu_program {
    const cpu_isa *isa;
    int value_count, input_count, output_count;
    bool indexed;
    uint16_t outputs[CPU_MAX_OPERANDS];
    _Atomic(cpu_plan *) plans; /* a list that only grows */
    struct cpu_value {
        tn_instruction instruction; /* unused arguments are 0 */
        int argument_count;
        tn_dtype argument_dtype; /* of the last, as the program had it */
        int cost;
        cpu_loop loop;
    } values[];
} cpu_program;

/* Keeps no pointer into `source`. TN_ERROR_UNSUPPORTED if an instruction has no loop. */
tn_status cpu_program_create(const cpu_isa *isa, const tn_program *source, cpu_program **program);

/* The program that casts its one input, or passes it on if the dtypes are the same. */
tn_status cpu_program_create_cast(const cpu_isa *isa, tn_dtype to, tn_dtype from,
                                  cpu_program **program);

void cpu_program_free(cpu_program *program);

/* The plan for this launch's strides, made at its first use. NULL if there is no memory. */
const cpu_plan *cpu_program_plan(cpu_program *program, const tn_launch *launch);

/* Sets the message, and returns TN_ERROR_MEMORY. */
tn_status cpu_fail_memory(void);

#endif
