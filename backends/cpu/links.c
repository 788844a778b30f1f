/* Finds the instructions of a program that can share the loop of a chain. */
#include "links.h"

#define AT(stage) (1U << CPU_STAGE_##stage)
#define LIMITS (AT(LIMIT_1) | AT(LIMIT_2))
#define FACTORS (AT(FACTOR_1) | AT(FACTOR_2) | AT(FACTOR_3) | AT(FACTOR_4))
#define TERMS (AT(TERM_1) | AT(TERM_2) | AT(TERM_3))

static const struct {
    uint16_t stages;
    uint8_t links[2]; /* by which argument is the running value */
} opcodes[TN_OPCODE_END] = {
    [TN_OPCODE_LESS] = {AT(TEST), {CPU_LINK_LESS}},
    [TN_OPCODE_LESS_EQUAL] = {AT(TEST), {CPU_LINK_LESS_EQUAL}},
    [TN_OPCODE_EQUAL] = {AT(TEST), {CPU_LINK_EQUAL}},
    [TN_OPCODE_NOT_EQUAL] = {AT(TEST), {CPU_LINK_NOT_EQUAL}},
    [TN_OPCODE_MAXIMUM] = {LIMITS, {CPU_LINK_MAXIMUM, CPU_LINK_MAXIMUM}},
    [TN_OPCODE_MINIMUM] = {LIMITS, {CPU_LINK_MINIMUM, CPU_LINK_MINIMUM}},
    [TN_OPCODE_MULTIPLY] = {FACTORS, {CPU_LINK_MULTIPLY, CPU_LINK_MULTIPLY}},
    [TN_OPCODE_NEGATIVE] = {FACTORS, {CPU_LINK_NEGATIVE}},
    [TN_OPCODE_ADD] = {TERMS, {CPU_LINK_ADD, CPU_LINK_ADD}},
    [TN_OPCODE_SUBTRACT] = {TERMS, {CPU_LINK_SUBTRACT, CPU_LINK_SUBTRACT_REVERSED}},
    [TN_OPCODE_DIVIDE] = {AT(QUOTIENT), {CPU_LINK_DIVIDE, CPU_LINK_DIVIDE_REVERSED}},
    [TN_OPCODE_SQRT] = {AT(FUNCTION), {CPU_LINK_SQRT}},
    [TN_OPCODE_EXP] = {AT(FUNCTION), {CPU_LINK_EXP}},
    [TN_OPCODE_TANH] = {AT(FUNCTION), {CPU_LINK_TANH}},
};

static unsigned stages_for(const cpu_program *program, const tn_instruction *instruction)
{
    const tn_opcode opcode = instruction->opcode;
    if ((opcode == TN_OPCODE_EXP || opcode == TN_OPCODE_TANH) && !program->isa->chains_exponentials)
        return 0;
    return instruction->dtype == TN_FLOAT32 ? opcodes[opcode].stages : 0;
}

/* A comparison of floats is in a chain only with the choice of floats that alone reads it. */
static void link_choice(const cpu_program *program, const uint16_t *readers, cpu_linkage *linkages,
                        int v)
{
    const uint16_t condition = program->values[v].instruction.args[0];
    const tn_instruction *test = &program->values[condition].instruction;
    if (opcodes[test->opcode].stages != AT(TEST) || readers[condition] != 1 ||
        program->values[condition].argument_dtype != TN_FLOAT32)
        return;
    linkages[condition].stage = CPU_STAGE_TEST;
    linkages[condition].link = opcodes[test->opcode].links[0];
    linkages[v] = (cpu_linkage){CPU_STAGE_CHOICE, CPU_LINK_WHERE, 0, true, (uint16_t)v};
}

/* It continues the chain of an argument that nothing else reads, if a stage is left for it. */
static void link_value(const cpu_program *program, const bool *varies, const uint16_t *readers,
                       cpu_linkage *linkages, int v)
{
    const tn_instruction *instruction = &program->values[v].instruction;
    const unsigned stages = stages_for(program, instruction);
    if (instruction->opcode == TN_OPCODE_WHERE && instruction->dtype == TN_FLOAT32 &&
        varies[instruction->args[0]])
        link_choice(program, readers, linkages, v);
    if (!varies[v] || !stages)
        return;
    cpu_linkage *linkage = &linkages[v];
    linkage->stage = (uint8_t)__builtin_ctz(stages);
    linkage->running = !varies[instruction->args[0]];
    for (int i = 0; !linkage->continues && i < program->values[v].argument_count; i++) {
        const int argument = instruction->args[i], before = linkages[argument].stage;
        const unsigned later = stages >> (before + 1) << (before + 1);
        if (before && later && readers[argument] == 1)
            *linkage =
                (cpu_linkage){(uint8_t)__builtin_ctz(later), 0, (uint8_t)i, true, (uint16_t)v};
    }
    linkage->link = opcodes[instruction->opcode].links[linkage->running];
}

void cpu_find_links(const cpu_program *program, const bool *varies, cpu_linkage *linkages)
{
    uint16_t readers[CPU_MAX_VALUES] = {0};
    for (int i = 0; i < program->output_count; i++)
        readers[program->outputs[i]]++;
    for (int v = 0; v < program->value_count; v++)
        for (int i = 0; i < program->values[v].argument_count; i++)
            readers[program->values[v].instruction.args[i]]++;
    for (int v = 0; v < program->value_count; v++) {
        linkages[v] = (cpu_linkage){.last = (uint16_t)v};
        link_value(program, varies, readers, linkages, v);
    }
    for (int v = program->value_count - 1; v >= 0; v--)
        if (linkages[v].continues)
            linkages[program->values[v].instruction.args[linkages[v].running]].last =
                linkages[v].last;
}
