/* Compiles the chains of a step into one loop of machine code. It gives the bits of
 * simd/chains.c, and its exp and tanh are those of simd/exponential.h, operation for operation. No
 * number of the user's goes into the code: operands are read from their slots. */
#include "native.h"

#include "series.h"

#include <sys/mman.h>

/* Groups of registers: the running values, and two for the work of a stage. */
#define X cpu_register_group(0)
#define A cpu_register_group(1)
#define B cpu_register_group(2)
_Static_assert(CPU_MAX_OPERANDS < 32, "a set of operands is one word");
_Static_assert(CPU_CHAIN_ELEMENTS * sizeof(float) >= CPU_MOST_TURN_BYTES,
               "a uniform's register holds a turn");

static cpu_place spare(const cpu_assembler *code, int number)
{
    return cpu_in_workspace(code, CPU_REGISTER_BYTES + number * CPU_MOST_TURN_BYTES, false);
}

static uint32_t bits_of(float value)
{
    return (tn_number){.float32 = value}.uint32;
}

/* Both are good until the next of either. */
static cpu_place constant_bits(cpu_assembler *code, uint32_t bits)
{
    return cpu_load_once(code, cpu_constant(code, bits));
}

static cpu_place constant(cpu_assembler *code, float value)
{
    return constant_bits(code, bits_of(value));
}

/* ---- exp and tanh ---- */

static void line_at_x(cpu_assembler *code, cpu_place to, float slope, float intercept)
{
    cpu_emit_copy(code, to, constant(code, slope));
    cpu_emit(code, CPU_SCALE_THEN_ADD, to, X, constant(code, intercept));
}

static void bend(cpu_assembler *code, const float c[5])
{
    const cpu_place low = cpu_register_group(3); /* where constants are loaded, but for here */
    cpu_emit(code, CPU_MULTIPLY, A, X, X);
    line_at_x(code, B, c[3], c[2]);
    cpu_emit(code, CPU_ADD_PRODUCT, B, A, constant(code, c[4]));
    cpu_emit_copy(code, low, cpu_constant(code, bits_of(c[1])));
    cpu_emit(code, CPU_SCALE_THEN_ADD, low, X, cpu_constant(code, bits_of(c[0])));
    cpu_emit(code, CPU_SCALE_THEN_ADD, B, A, low);
    cpu_emit(code, CPU_ADD_PRODUCT, X, B, A);
}

/* A holds the powers. */
static void exp_of_remainder(cpu_assembler *code)
{
    cpu_emit(code, CPU_SUBTRACT, A, A, constant(code, ROUNDER));
    cpu_emit(code, CPU_ADD_PRODUCT, X, A, constant(code, minus_ln2[0]));
    cpu_emit(code, CPU_ADD_PRODUCT, X, A, constant(code, minus_ln2[1]));
    bend(code, exp_terms);
    cpu_emit(code, CPU_ADD, X, X, constant(code, 1));
}

static void exp_of_moderate(cpu_assembler *code)
{
    const cpu_place scales = spare(code, 0);
    line_at_x(code, A, LOG2_E, ROUNDER);
    cpu_emit_shift(code, B, A, 23);
    cpu_emit_copy(code, scales, B);
    exp_of_remainder(code);
    cpu_emit(code, CPU_ADD_BITS, X, X, scales);
}

static void exp_of_any(cpu_assembler *code)
{
    const cpu_place vanishes = spare(code, 0), exponents = spare(code, 1);
    cpu_emit(code, CPU_LESS, A, X, constant(code, EXP_LEAST));
    cpu_emit_copy(code, vanishes, A);
    cpu_emit(code, CPU_LESSER_OR_SECOND, X, constant(code, EXP_GREATEST), X);
    cpu_emit(code, CPU_AND_NOT, X, A, X);
    line_at_x(code, A, LOG2_E, ROUNDER);
    cpu_emit(code, CPU_ADD_BITS, B, A, constant_bits(code, 2 * 127 - bits_of(ROUNDER)));
    cpu_emit_copy(code, exponents, B);
    exp_of_remainder(code);
    cpu_emit_copy(code, A, exponents);
    cpu_emit_shift(code, B, A, -1);
    cpu_emit(code, CPU_SUBTRACT_BITS, A, A, B);
    cpu_emit_shift(code, B, B, 23);
    cpu_emit_shift(code, A, A, 23);
    cpu_emit(code, CPU_MULTIPLY, X, X, B);
    cpu_emit(code, CPU_MULTIPLY, X, X, A);
    cpu_emit_copy(code, A, vanishes);
    cpu_emit(code, CPU_AND_NOT, X, A, X);
}

static void exp_of_each(cpu_assembler *code)
{
    cpu_emit(code, CPU_AND, A, X, constant_bits(code, INT32_MAX));
    cpu_emit(code, CPU_LESS, A, A, constant(code, MODERATE_EXPONENT));
    const cpu_jump to_any = cpu_jump_unless_all(code, A);
    exp_of_moderate(code);
    const cpu_jump to_end = cpu_jump_always(code);
    cpu_land(code, to_any);
    exp_of_any(code);
    cpu_land(code, to_end);
}

static void tanh_of_each(cpu_assembler *code)
{
    const cpu_place signs = spare(code, 0), t = spare(code, 1);
    cpu_emit(code, CPU_AND, A, X, constant(code, -0.0F));
    cpu_emit_copy(code, signs, A);
    cpu_emit(code, CPU_AND, X, X, constant_bits(code, INT32_MAX));
    cpu_emit(code, CPU_LESSER_OR_SECOND, X, constant(code, TANH_GREATEST), X);
    line_at_x(code, A, -2 * LOG2_E, TANH_ROUNDER);
    cpu_emit_shift(code, B, A, 23);
    cpu_emit_copy(code, t, B);
    cpu_emit(code, CPU_SUBTRACT, A, A, constant(code, TANH_ROUNDER));
    cpu_emit(code, CPU_ADD_PRODUCT, X, A, constant(code, HALF_LN2));
    bend(code, tanh_terms);
    cpu_emit_copy(code, A, t);
    cpu_emit(code, CPU_SUBTRACT, B, constant(code, 0.5F), A);
    cpu_emit(code, CPU_ADD, X, X, B);
    cpu_emit(code, CPU_SCALE_THEN_ADD, A, constant(code, 2), X);
    cpu_emit(code, CPU_DIVIDE, X, X, A);
    cpu_emit(code, CPU_OR, X, X, signs);
}

/* ---- Chains ---- */

typedef struct compiler {
    cpu_assembler code;
    const cpu_plan *plan;
    const cpu_chain *chain;
    uint32_t pointing;   /* the set of slots that may point into an operand */
    int kept[2], latest; /* the slots whose values A and B still hold, and which is the later */
} compiler;

static void forget_results(compiler *c)
{
    c->kept[0] = c->kept[1] = CPU_NO_SLOT;
}

/* The next chains need not wait for a result to go through memory. */
static void keep_result(compiler *c)
{
    c->latest = !c->latest;
    c->kept[c->latest] = c->chain->result;
    if (c->kept[!c->latest] == c->chain->result)
        c->kept[!c->latest] = CPU_NO_SLOT;
    cpu_emit_copy(&c->code, c->latest ? B : A, X);
}

static bool may_point(const compiler *c, int slot)
{
    return slot < CPU_MAX_OPERANDS && c->pointing >> slot & 1;
}

/* What passes between the chains of a plan's one step needs room for only one turn. */
static cpu_place place_of(compiler *c, int slot, bool varies)
{
    if (may_point(c, slot))
        return cpu_behind_pointer(&c->code, slot, varies);
    return cpu_in_workspace(&c->code, (int)c->plan->registers[slot],
                            varies && c->plan->step_count > 1);
}

static cpu_place operand_of(compiler *c, int stage)
{
    const int slot = c->chain->operands[stage];
    if (slot == c->kept[0] || slot == c->kept[1])
        return slot == c->kept[0] ? A : B;
    const bool varies = c->chain->moves[stage];
    const cpu_place place = place_of(c, slot, varies);
    return varies ? place : cpu_load_once(&c->code, place);
}

static cpu_place in_registers(cpu_assembler *code, cpu_place place, cpu_place group)
{
    if (place.in_memory)
        cpu_emit_copy(code, group, place);
    return place.in_memory ? group : place;
}

/* IEEE's minimum, or for the maximum that of the negatives. */
static void limit(cpu_assembler *code, cpu_place operand, bool greatest)
{
    cpu_emit_copy(code, A, operand);
    const cpu_place sign = constant(code, -0.0F);
    if (greatest) {
        cpu_emit(code, CPU_XOR, A, A, sign);
        cpu_emit(code, CPU_XOR, X, X, sign);
    }
    cpu_emit(code, CPU_LESSER_OR_SECOND, B, X, A);
    cpu_emit(code, CPU_LESSER_OR_SECOND, A, A, X);
    cpu_emit(code, CPU_OR, X, B, A);
    if (greatest)
        cpu_emit(code, CPU_XOR, X, X, sign);
}

/* Those that work in A or B. */
#define OVERWRITING_LINKS \
    (1U << CPU_LINK_WHERE | 1U << CPU_LINK_MAXIMUM | 1U << CPU_LINK_MINIMUM | \
     1U << CPU_LINK_SUBTRACT_REVERSED | 1U << CPU_LINK_DIVIDE_REVERSED | 1U << CPU_LINK_EXP | \
     1U << CPU_LINK_TANH)

static void compile_stage(compiler *c, int stage)
{
    static const cpu_mnemonic mnemonics[] = {
        [CPU_LINK_LESS] = CPU_LESS,         [CPU_LINK_LESS_EQUAL] = CPU_LESS_EQUAL,
        [CPU_LINK_EQUAL] = CPU_EQUAL,       [CPU_LINK_NOT_EQUAL] = CPU_NOT_EQUAL,
        [CPU_LINK_MULTIPLY] = CPU_MULTIPLY, [CPU_LINK_ADD] = CPU_ADD,
        [CPU_LINK_SUBTRACT] = CPU_SUBTRACT, [CPU_LINK_SUBTRACT_REVERSED] = CPU_SUBTRACT,
        [CPU_LINK_DIVIDE] = CPU_DIVIDE,     [CPU_LINK_DIVIDE_REVERSED] = CPU_DIVIDE,
    };
    cpu_assembler *code = &c->code;
    const cpu_link link = c->chain->links[stage];
    if (OVERWRITING_LINKS >> link & 1)
        forget_results(c);
    switch (link) {
    case CPU_LINK_NONE:
        break;
    case CPU_LINK_LOAD:
        cpu_emit_copy(code, X, operand_of(c, stage));
        break;
    case CPU_LINK_WHERE: /* which has two stages */
        cpu_emit_copy(code, stage == CPU_STAGE_CHOICE ? A : B, operand_of(c, stage));
        if (stage == CPU_STAGE_OTHERWISE)
            cpu_emit_choice(code, X, B, A);
        break;
    case CPU_LINK_MAXIMUM:
    case CPU_LINK_MINIMUM:
        limit(code, operand_of(c, stage), link == CPU_LINK_MAXIMUM);
        break;
    case CPU_LINK_NEGATIVE:
        cpu_emit(code, CPU_XOR, X, X, constant(code, -0.0F));
        break;
    case CPU_LINK_SUBTRACT_REVERSED:
    case CPU_LINK_DIVIDE_REVERSED:
        cpu_emit(code, mnemonics[link], X, in_registers(code, operand_of(c, stage), A), X);
        break;
    case CPU_LINK_SQRT:
        cpu_emit_square_root(code, X, X);
        break;
    case CPU_LINK_EXP:
        exp_of_each(code);
        break;
    case CPU_LINK_TANH:
        tanh_of_each(code);
        break;
    default:
        cpu_emit(code, mnemonics[link], X, X, operand_of(c, stage));
    }
}

static uint32_t pointers_of(const compiler *c, cpu_chains chains)
{
    uint32_t used = 0;
    for (const cpu_chain *chain = chains.first; chain < chains.first + chains.count; chain++) {
        used |= may_point(c, chain->result) ? 1U << chain->result : 0;
        for (int stage = 0; stage < CPU_STAGE_END; stage++)
            if (chain->moves[stage] && may_point(c, chain->operands[stage]))
                used |= 1U << chain->operands[stage];
    }
    return used;
}

static cpu_native_loop compile_chains(compiler *c, cpu_chains chains, bool streams)
{
    const cpu_native_loop loop = cpu_begin_loop(&c->code, pointers_of(c, chains));
    forget_results(c);
    for (int i = 0; i < chains.count; i++) {
        c->chain = &chains.first[i];
        for (int stage = 0; stage < CPU_STAGE_END; stage++)
            compile_stage(c, stage);
        const bool is_last = i + 1 == chains.count;
        const cpu_place result = place_of(c, c->chain->result, true);
        (streams && is_last ? cpu_emit_stream : cpu_emit_copy)(&c->code, result, X);
        if (!is_last)
            keep_result(c);
    }
    cpu_end_loop(&c->code);
    return loop;
}

/* Gives the length of the code. With no memory, it writes none. */
static size_t compile_steps(const cpu_program *program, cpu_plan *plan, uint8_t *memory)
{
    const int operand_count = program->input_count + program->output_count;
    compiler c = {cpu_start_assembling(memory, program->isa->native_bytes), plan,
                  .pointing = (1U << operand_count) - 1};
    for (cpu_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (!step->loop)
            step->native = compile_chains(&c, step->chains, false);
    if (plan->step_count == 1 && program->output_count == 1 &&
        plan->chains[plan->chain_count - 1].result == program->input_count)
        plan->streaming = compile_chains(&c, plan->steps->chains, true);
    return c.code.length;
}

/* The memory is never writable and executable at once. The sanitizers could not see into the code.
 */
void cpu_compile_chains(const cpu_program *program, cpu_plan *plan)
{
    if (!program->isa->native_bytes || plan->chain_count == 0 || CPU_SANITIZED)
        return;
    const size_t bytes = compile_steps(program, plan, NULL);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    compile_steps(program, plan, memory);
    plan->code = memory;
    plan->code_bytes = bytes;
    if (mprotect(memory, bytes, PROT_READ | PROT_EXEC) != 0)
        cpu_free_native_code(plan);
}

void cpu_free_native_code(cpu_plan *plan)
{
    if (plan->code)
        munmap(plan->code, plan->code_bytes);
    plan->code = NULL;
    plan->streaming = NULL;
}
