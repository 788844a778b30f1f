/* Finds the instructions of a program that can share the loop of a chain. */
#ifndef TENON_CPU_LINKS_H
#define TENON_CPU_LINKS_H

#include "plan.h"

/* How a value takes part in a chain. */
typedef struct cpu_linkage {
    uint8_t stage, link; /* both 0 if it is in none */
    uint8_t running;     /* which of its arguments is the running value */
    bool continues;      /* that argument is in the same chain */
    uint16_t last;       /* the value that ends its chain, or itself */
} cpu_linkage;

/* For each value. Only those that vary are linked. */
void cpu_find_links(const cpu_program *program, const bool *varies, cpu_linkage *linkages);

#endif
