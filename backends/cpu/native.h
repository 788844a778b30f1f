/* Compiles the chains of a plan to machine code. */
#ifndef TENON_CPU_NATIVE_H
#define TENON_CPU_NATIVE_H

#include "plan.h"

/* Gives each step of chains its native loop. If the system refuses executable memory, the plan
 * stays as it is, and is interpreted. */
void cpu_compile_chains(const cpu_program *program, cpu_plan *plan);

void cpu_free_native_code(cpu_plan *plan);

#endif
