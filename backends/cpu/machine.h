/* The block interpreter: runs a plan on one block at a time. */
#ifndef TENON_CPU_MACHINE_H
#define TENON_CPU_MACHINE_H

#include "plan.h"

/* One thread's state. It lives on the stack, and only the parts that a plan uses are touched. */
typedef struct cpu_machine {
    const cpu_program *program;
    const cpu_plan *plan;
    const tn_operand *inputs;
    /* What each input's register holds, so that a broadcast row is copied once. */
    struct cpu_staged {
        const char *data;
        int64_t rows, columns;
    } staged[CPU_MAX_OPERANDS];
    uint32_t fetched; /* operands whose next block is asked for while this one is computed */
    bool streams;     /* by the plan's `streaming`, in blocks of whole turns */
    void *slots[CPU_MAX_SLOTS];
    _Alignas(64) char registers[CPU_REGISTER_BYTES + CPU_SPARE_BYTES];
} cpu_machine;

/* Computes the uniform values, for blocks of up to `count` elements. */
void cpu_machine_start(cpu_machine *machine, const cpu_program *program, const cpu_plan *plan,
                       const tn_launch *launch, int64_t count);

/* Runs the steps on a block. Inputs are read in place where they are dense, bar the set `copied`.
 * Outputs go to wherever their slots point. */
void cpu_machine_run(cpu_machine *machine, const cpu_block *block, uint32_t copied);

static inline char *cpu_machine_register(cpu_machine *machine, int slot)
{
    return machine->registers + machine->plan->registers[slot];
}

/* The dense block of an output's values, after cpu_machine_run. */
static inline char *cpu_machine_result(const cpu_machine *machine, int output)
{
    return machine->slots[machine->plan->sources[output]];
}

#endif
