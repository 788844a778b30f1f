/* Compiles a scalar program into steps over blocks of elements. */
#include "plan.h"

#include "links.h"
#include "native.h"

#include <stdlib.h>

#define MATHS_COST 8
#define MAX_CAPACITY 8192

tn_status cpu_fail_memory(void)
{
    return tn_fail(TN_ERROR_MEMORY, "cpu: out of memory for a kernel's working space");
}

/* ---- Programs ---- */

static tn_status find_loop(cpu_program *program, struct cpu_value *value)
{
    tn_instruction *instruction = &value->instruction;
    const tn_opcode_info *info = tn_opcode_info_of(instruction->opcode);
    if (!info || instruction->opcode >= TN_OPCODE_END)
        return tn_fail(TN_ERROR_UNSUPPORTED, "cpu: unknown opcode %d", instruction->opcode);
    value->argument_count = info->argument_count;
    for (int i = info->argument_count > 0 ? info->argument_count : 1; i < 3; i++)
        instruction->args[i] = 0;
    if (info->argument_count == 0)
        return TN_OK;

    const cpu_isa *isa = program->isa;
    tn_dtype dtype = program->values[instruction->args[info->argument_count - 1]].instruction.dtype;
    value->argument_dtype = dtype;
    value->loop = isa->find_maths(instruction->opcode, dtype);
    value->cost = value->loop ? MATHS_COST : 1;
    if (instruction->opcode == TN_OPCODE_CAST)
        value->loop = isa->find_cast(instruction->dtype, dtype);
    else if (!value->loop)
        value->loop = isa->find_arithmetic(instruction->opcode, dtype);
    if (value->loop)
        return TN_OK;
    return tn_fail(TN_ERROR_UNSUPPORTED, "cpu: no %s from %s to %s", info->name,
                   tn_dtype_name(dtype), tn_dtype_name(instruction->dtype));
}

/* A slot has no dtype, so a step reads the bits where they were before any bit cast. */
static void pass_over_bit_casts(cpu_program *program)
{
    for (int v = 0; v < program->value_count; v++) {
        uint16_t *args = program->values[v].instruction.args;
        for (int i = 0; i < program->values[v].argument_count; i++)
            if (program->values[args[i]].instruction.opcode == TN_OPCODE_BITCAST)
                args[i] = program->values[args[i]].instruction.args[0];
    }
}

tn_status cpu_program_create(const cpu_isa *isa, const tn_program *source, cpu_program **result)
{
    cpu_program *program =
        calloc(1, sizeof *program + (size_t)source->instruction_count * sizeof *program->values);
    if (!program)
        return cpu_fail_memory();
    program->isa = isa;
    program->value_count = source->instruction_count;
    program->input_count = source->input_count;
    program->output_count = source->output_count;
    for (int i = 0; i < source->output_count; i++)
        program->outputs[i] = source->outputs[i];
    for (int i = 0; i < source->instruction_count; i++) {
        program->values[i].instruction = source->instructions[i];
        program->indexed |= source->instructions[i].opcode == TN_OPCODE_INDEX;
        tn_status status = find_loop(program, &program->values[i]);
        if (status != TN_OK) {
            free(program);
            return status;
        }
    }
    pass_over_bit_casts(program);
    *result = program;
    return TN_OK;
}

tn_status cpu_program_create_cast(const cpu_isa *isa, tn_dtype to, tn_dtype from,
                                  cpu_program **program)
{
    const tn_instruction instructions[] = {{.opcode = TN_OPCODE_LOAD, .dtype = (uint8_t)from},
                                           {.opcode = TN_OPCODE_CAST, .dtype = (uint8_t)to}};
    const uint16_t output = to != from;
    const tn_program source = {instructions, &output, .instruction_count = output + 1,
                               .input_count = 1, .output_count = 1};
    return cpu_program_create(isa, &source, program);
}

void cpu_program_free(cpu_program *program)
{
    if (!program)
        return;
    for (cpu_plan *plan = atomic_load(&program->plans), *next; plan; plan = next) {
        next = plan->next;
        cpu_free_native_code(plan);
        free(plan);
    }
    free(program);
}

/* ---- Plans ---- */

typedef struct planner {
    const cpu_program *program;
    cpu_plan *plan;
    int operand_count;
    bool varies[CPU_MAX_VALUES];
    cpu_linkage linkages[CPU_MAX_VALUES];
    struct {
        bool needs_slot;  /* a step or a store reads it */
        bool needs_block; /* one that is not a chain does */
        int last_read;    /* the instruction; stores count as instructions after the last */
        uint16_t slot;
    } values[CPU_MAX_VALUES];
    struct {
        uint8_t size;   /* of an element; 0 if the slot needs no register */
        bool is_short;  /* it is uniform, and only chains read it */
        int busy_until; /* the instruction that may write it again */
    } slots[CPU_MAX_SLOTS];
} planner;

static void find_varying(planner *p)
{
    for (int v = 0; v < p->program->value_count; v++) {
        const struct cpu_value *value = &p->program->values[v];
        const uint16_t *args = value->instruction.args;
        p->varies[v] = value->instruction.opcode == TN_OPCODE_INDEX;
        if (value->instruction.opcode == TN_OPCODE_LOAD)
            p->varies[v] = !(p->plan->uniform_inputs >> args[0] & 1);
        for (int i = 0; i < value->argument_count; i++)
            p->varies[v] |= p->varies[args[i]];
    }
}

static void note_read(planner *p, int value, int when, bool by_chain)
{
    p->values[value].needs_slot = true;
    p->values[value].needs_block |= !by_chain;
    p->values[value].last_read = (int)cpu_greatest(p->values[value].last_read, when);
}

/* A chain runs, and so reads, in the place of its last instruction. */
static void trace_reads(planner *p)
{
    const cpu_program *program = p->program;
    for (int v = 0; v < program->value_count; v++)
        for (int i = 0; p->varies[v] && i < program->values[v].argument_count; i++)
            note_read(p, program->values[v].instruction.args[i], p->linkages[v].last,
                      p->linkages[v].stage != 0);
    for (int i = 0; i < program->output_count; i++)
        note_read(p, program->outputs[i], program->value_count + i, false);
}

/* A step may write over an argument that it is the last to read, since the sizes are the same. */
static int choose_slot(const planner *p, int v, int size)
{
    const cpu_program *program = p->program;
    const tn_instruction *instruction = &program->values[v].instruction;
    if (!p->varies[v])
        return p->plan->slot_count;
    if (instruction->opcode == TN_OPCODE_LOAD)
        return instruction->args[0];
    if (instruction->opcode == TN_OPCODE_INDEX && p->slots[p->operand_count - 1].size == 0)
        return p->operand_count - 1;
    for (int i = 0; i < program->output_count; i++)
        if (program->outputs[i] == v)
            return program->input_count + i;
    int slot = p->operand_count;
    while (slot < p->plan->slot_count &&
           (p->slots[slot].size != size || p->slots[slot].busy_until > v))
        slot++;
    return slot;
}

static void set_stage(const planner *p, cpu_chain *chain, int stage, int link, int operand)
{
    chain->links[stage] = (uint8_t)link;
    chain->moves[stage] = p->varies[operand] ? -1 : 0;
    chain->operands[stage] = p->values[operand].slot;
}

/* From its last value back to its first. Gives its cost. */
static int make_chain(const planner *p, int v, cpu_chain *chain)
{
    int cost = 0;
    chain->result = p->values[v].slot;
    for (bool continues = true; continues;) {
        const cpu_linkage linkage = p->linkages[v];
        const struct cpu_value *value = &p->program->values[v];
        chain->links[linkage.stage] = linkage.link;
        for (int i = 0, stage = linkage.stage; i < value->argument_count; i++)
            if (i != linkage.running)
                set_stage(p, chain, stage++, linkage.link, value->instruction.args[i]);
        cost += value->cost;
        continues = linkage.continues;
        v = value->instruction.args[linkage.running];
    }
    set_stage(p, chain, CPU_STAGE_START, CPU_LINK_LOAD, v);
    return cost;
}

/* The last step, if it is one of chains and has room for another, or else a new one. */
static cpu_step *step_for_chain(cpu_plan *plan)
{
    cpu_step *next = &plan->steps[plan->step_count];
    if (plan->step_count > 0 && !next[-1].loop && next[-1].chains.count < CPU_MOST_CHAINS)
        return next - 1;
    plan->step_count++;
    next->chains.first = &plan->chains[plan->chain_count];
    return next;
}

static void add_step(planner *p, int v)
{
    cpu_plan *plan = p->plan;
    const struct cpu_value *value = &p->program->values[v];
    const bool chained = p->linkages[v].stage != 0;
    cpu_step *step = chained ? step_for_chain(plan) : &plan->steps[plan->step_count++];
    int cost = value->cost;
    if (chained) {
        cost = make_chain(p, v, &plan->chains[plan->chain_count++]);
        step->chains.count++;
    } else {
        *step = (cpu_step){value->loop, .result = p->values[v].slot};
        for (int i = 0; i < value->argument_count; i++)
            step->args[i] = p->values[value->instruction.args[i]].slot;
    }
    step->cost += cost;
    plan->cost += cost;
    plan->step_costs += cost;
}

static void place_value(planner *p, int v)
{
    cpu_plan *plan = p->plan;
    const struct cpu_value *value = &p->program->values[v];
    int size = cpu_size_of(value->instruction.dtype), slot = CPU_NO_SLOT;
    if (p->varies[v] || p->values[v].needs_slot) {
        slot = choose_slot(p, v, size);
        plan->slot_count += slot == plan->slot_count;
        p->slots[slot].size = (uint8_t)size;
        p->slots[slot].is_short = !p->varies[v] && !p->values[v].needs_block;
        p->slots[slot].busy_until = p->varies[v] ? p->values[v].last_read : INT32_MAX;
    }
    p->values[v].slot = (uint16_t)slot;

    if (!p->varies[v]) {
        plan->uniforms[plan->uniform_count++] =
            (cpu_uniform_value){(uint16_t)v, (uint16_t)slot, p->values[v].needs_block};
    } else if (value->loop) {
        add_step(p, v);
    } else if (value->instruction.opcode == TN_OPCODE_INDEX && slot != p->operand_count - 1) {
        plan->steps[plan->step_count++] =
            (cpu_step){p->program->isa->find_arithmetic(TN_OPCODE_BITCAST, TN_INT64),
                       .result = (uint16_t)slot, .args = {(uint16_t)(p->operand_count - 1)}};
    }
}

static void connect_outputs(planner *p)
{
    const cpu_program *program = p->program;
    for (int i = 0; i < program->output_count; i++) {
        int source = p->values[program->outputs[i]].slot;
        int written =
            source == program->input_count + i ? program->outputs[i] : program->value_count + i;
        p->plan->sources[i] = (uint16_t)source;
        p->plan->uniform_outputs |= (uint32_t)!p->varies[program->outputs[i]] << i;
        for (int input = 0; input < program->input_count; input++)
            if (p->slots[input].busy_until > written)
                p->plan->hazards[input] |= 1U << i;
    }
}

static int64_t choose_capacity(const planner *p)
{
    int64_t element_bytes = 0, short_bytes = 0;
    for (int slot = 0; slot < p->plan->slot_count; slot++)
        *(p->slots[slot].is_short ? &short_bytes : &element_bytes) += p->slots[slot].size;
    /* Several steps meet each register again, so those share the first cache with what is read
     * ahead. */
    const int64_t bytes =
        CPU_REGISTER_BYTES / (p->plan->step_count > 1 && element_bytes <= 64 ? 2 : 1);
    int64_t capacity = bytes / cpu_greatest(element_bytes + short_bytes, 1);
    if (capacity > CPU_CHAIN_ELEMENTS)
        capacity = (bytes - short_bytes * CPU_CHAIN_ELEMENTS) / cpu_greatest(element_bytes, 1);
    return capacity > 64 ? cpu_least(MAX_CAPACITY, capacity - capacity % 64) : capacity;
}

/* The widest elements come first, so that every register is aligned whatever the capacity. */
static void lay_out_registers(planner *p)
{
    cpu_plan *plan = p->plan;
    plan->capacity = choose_capacity(p);
    const int64_t short_capacity = cpu_least(plan->capacity, CPU_CHAIN_ELEMENTS);
    int64_t offset = 0;
    for (int size = 8; size > 0; size /= 2)
        for (int slot = 0; slot < plan->slot_count; slot++)
            if (p->slots[slot].size == size) {
                plan->registers[slot] = (uint32_t)offset;
                offset += size * (p->slots[slot].is_short ? short_capacity : plan->capacity);
            }
}

static cpu_plan *make_plan(const cpu_program *program, uint32_t uniform_inputs)
{
    size_t values = (size_t)program->value_count;
    planner *p = calloc(1, sizeof *p);
    cpu_plan *plan =
        calloc(1, sizeof *plan +
                      values * (sizeof(cpu_step) + sizeof(cpu_chain) + sizeof(cpu_uniform_value)) +
                      (values + CPU_MAX_OPERANDS) * sizeof(uint32_t));
    if (!p || !plan) {
        free(p);
        free(plan);
        return NULL;
    }
    plan->steps = (cpu_step *)(plan + 1);
    plan->registers = (uint32_t *)(plan->steps + values);
    plan->chains = (cpu_chain *)(plan->registers + values + CPU_MAX_OPERANDS);
    plan->uniforms = (cpu_uniform_value *)(plan->chains + values);
    plan->uniform_inputs = uniform_inputs;
    p->program = program;
    p->plan = plan;
    p->operand_count = program->input_count + program->output_count + program->indexed;
    plan->slot_count = p->operand_count;
    plan->cost = p->operand_count - __builtin_popcount(uniform_inputs);

    find_varying(p);
    cpu_find_links(program, p->varies, p->linkages);
    trace_reads(p);
    for (int v = 0; v < program->value_count; v++)
        if (p->linkages[v].last == v &&
            (p->values[v].needs_slot || program->values[v].instruction.opcode != TN_OPCODE_BITCAST))
            place_value(p, v);
    connect_outputs(p);
    lay_out_registers(p);
    cpu_compile_chains(program, plan);
    free(p);
    return plan;
}

const cpu_plan *cpu_program_plan(cpu_program *program, const tn_launch *launch)
{
    uint32_t uniform_inputs = 0;
    for (int i = 0; i < launch->input_count; i++) {
        int axis = launch->rank - 1;
        while (axis >= 0 && launch->inputs[i].strides[axis] == 0)
            axis--;
        uniform_inputs |= (uint32_t)(axis < 0) << i;
    }
    cpu_plan *first = atomic_load_explicit(&program->plans, memory_order_acquire);
    for (const cpu_plan *plan = first; plan; plan = plan->next)
        if (plan->uniform_inputs == uniform_inputs)
            return plan;

    /* Two threads may each add the same plan, which does no harm. */
    cpu_plan *plan = make_plan(program, uniform_inputs);
    if (plan) {
        plan->next = first;
        while (!atomic_compare_exchange_weak(&program->plans, &plan->next, plan))
            ;
    }
    return plan;
}
