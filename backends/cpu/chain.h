/* A chain is several float32 instructions in one loop, each of which takes the result of the one
 * before, which so stays in vector registers. An element gets the bits that the instructions would
 * give it one by one. */
#ifndef TENON_CPU_CHAIN_H
#define TENON_CPU_CHAIN_H

#include <stdint.h>

/* The loop has these stages in this order, and skips those that a chain leaves empty. That costs
 * far less than choosing each next instruction, which is an indirect jump or a tree of branches. */
typedef enum cpu_stage {
    CPU_STAGE_START, /* gives the first running value */
    CPU_STAGE_TEST,  /* turns it into a mask, for the choice that always follows */
    CPU_STAGE_CHOICE,
    CPU_STAGE_OTHERWISE, /* only holds the choice's second operand */
    CPU_STAGE_LIMIT_1,
    CPU_STAGE_LIMIT_2,
    CPU_STAGE_FACTOR_1,
    CPU_STAGE_TERM_1,
    CPU_STAGE_FACTOR_2,
    CPU_STAGE_FUNCTION,
    CPU_STAGE_FACTOR_3,
    CPU_STAGE_TERM_2,
    CPU_STAGE_QUOTIENT,
    CPU_STAGE_FACTOR_4,
    CPU_STAGE_TERM_3,
    CPU_STAGE_END
} cpu_stage;

/* What a stage does. In those that end in _REVERSED, the running value is the second argument. */
typedef enum cpu_link {
    CPU_LINK_NONE,
    CPU_LINK_LOAD,
    CPU_LINK_LESS,
    CPU_LINK_LESS_EQUAL,
    CPU_LINK_EQUAL,
    CPU_LINK_NOT_EQUAL,
    CPU_LINK_WHERE,
    CPU_LINK_MAXIMUM,
    CPU_LINK_MINIMUM,
    CPU_LINK_MULTIPLY,
    CPU_LINK_NEGATIVE,
    CPU_LINK_ADD,
    CPU_LINK_SUBTRACT,
    CPU_LINK_SUBTRACT_REVERSED,
    CPU_LINK_DIVIDE,
    CPU_LINK_DIVIDE_REVERSED,
    CPU_LINK_SQRT,
    CPU_LINK_EXP,
    CPU_LINK_TANH,
} cpu_link;

/* Of a uniform operand, a chain reads no more than this many elements. */
#define CPU_CHAIN_ELEMENTS 128

typedef struct cpu_chain {
    uint8_t links[CPU_STAGE_END];
    int8_t moves[CPU_STAGE_END];      /* 0 if the operand is uniform, and else -1 */
    uint16_t operands[CPU_STAGE_END]; /* slots */
    uint16_t result;                  /* may be exactly an operand */
} cpu_chain;

/* Chains that run in turn on each short stretch of a block, so that they pass their results on in
 * the first cache, and reading, computing and writing overlap. */
#define CPU_MOST_CHAINS 16
typedef struct cpu_chains {
    const cpu_chain *first;
    int count;
} cpu_chains;

/* Over the elements from `first` to before `count`. As it goes, each of the first `ahead_count`
 * chains asks for as many floats from one of `aheads`. */
typedef void (*cpu_chain_loop)(cpu_chains chains, void *const *slots, const char *const *aheads,
                               int ahead_count, int64_t first, int64_t count);

#endif
