/* The block interpreter: runs a plan on one block at a time. */
#include "machine.h"

#include <string.h>

static void compute_uniforms(cpu_machine *machine, const tn_launch *launch, int64_t count)
{
    const cpu_plan *plan = machine->plan;
    tn_number numbers[CPU_MAX_VALUES];
    for (int i = 0; i < plan->uniform_count; i++) {
        const cpu_uniform_value uniform = plan->uniforms[i];
        const struct cpu_value *value = &machine->program->values[uniform.value];
        const uint16_t *args = value->instruction.args;
        const int size = cpu_size_of(value->instruction.dtype);
        tn_number *number = &numbers[uniform.value];
        if (value->loop)
            value->loop(number, &numbers[args[0]], &numbers[args[1]], &numbers[args[2]], 1);
        else if (value->instruction.opcode == TN_OPCODE_LOAD)
            memcpy(number, cpu_address(&launch->inputs[args[0]]), (size_t)size);
        else if (value->instruction.opcode == TN_OPCODE_IMMEDIATE)
            *number = launch->immediates[args[0]];
        else
            *number = value->instruction.constant;
        if (uniform.slot != CPU_NO_SLOT)
            machine->program->isa->fill(
                machine->slots[uniform.slot], number,
                uniform.whole ? count : cpu_least(count, CPU_CHAIN_ELEMENTS), size);
    }
}

void cpu_machine_start(cpu_machine *machine, const cpu_program *program, const cpu_plan *plan,
                       const tn_launch *launch, int64_t count)
{
    machine->program = program;
    machine->plan = plan;
    machine->inputs = launch->inputs;
    machine->fetched = 0;
    machine->streams = false;
    for (int slot = 0; slot < plan->slot_count; slot++) {
        machine->slots[slot] = cpu_machine_register(machine, slot);
        if (slot < program->input_count)
            machine->staged[slot].data = NULL;
    }
    if (plan->uniform_count > 0)
        compute_uniforms(machine, launch, count);
}

static void stage_input(cpu_machine *machine, const cpu_block *block, int input)
{
    const cpu_view *view = &block->views[input];
    const cpu_view dense = {cpu_machine_register(machine, input), block->columns, 1};
    struct cpu_staged *staged = &machine->staged[input];
    machine->slots[input] = dense.data;
    if (staged->data == view->data && staged->rows >= block->rows &&
        (block->rows == 1 ? staged->columns >= block->columns : staged->columns == block->columns))
        return;
    *staged = (struct cpu_staged){view->data, block->rows, block->columns};
    machine->program->isa->move(&dense, view, block->rows, block->columns,
                                cpu_size_of(machine->inputs[input].dtype));
}

static void write_positions(cpu_machine *machine, const cpu_block *block, int operand)
{
    int64_t *positions = machine->slots[operand];
    const cpu_view *view = &block->views[operand];
    for (int64_t r = 0; r < block->rows; r++)
        machine->program->isa->count_up(positions + r * block->columns,
                                        block->offsets[operand] + r * view->row_stride,
                                        view->column_stride, block->columns);
}

static inline void run_step(cpu_machine *machine, const cpu_step *step, const char *const *aheads,
                            int ahead_count, int64_t count)
{
    void *const *slots = machine->slots;
    if (step->loop) {
        step->loop(slots[step->result], slots[step->args[0]], slots[step->args[1]],
                   slots[step->args[2]], count);
        return;
    }
    const int64_t turn = (int64_t)machine->program->isa->native_bytes / 4 * CPU_TURN_VECTORS;
    const int64_t done = machine->plan->code ? count & -turn : 0;
    if (done > 0)
        step->native(slots, done * (int64_t)sizeof(float), machine->registers);
    if (done < count)
        machine->program->isa->run_chains(step->chains, slots, aheads, ahead_count, done, count);
}

/* Only the first step that reads an input would wait for memory, and memory would idle through the
 * others. So each chain asks for what follows the block in one operand as it goes. Of the other
 * operands each step first asks for a share, by the time that it takes. */
static void run_and_fetch(cpu_machine *machine, const cpu_block *block)
{
    const cpu_plan *plan = machine->plan;
    const int64_t count = block->rows * block->columns;
    struct {
        const char *next, *due;
        int64_t share;
    } streams[CPU_MAX_OPERANDS];
    const char *aheads[CPU_MAX_OPERANDS];
    int stream_count = 0, ahead_count = 0, taken = 0;
    for (uint32_t rest = machine->fetched; rest; rest &= rest - 1) {
        const int i = __builtin_ctz(rest), size = cpu_size_of(machine->inputs[i].dtype);
        const char *next = block->views[i].data + count * size;
        if (!cpu_is_dense(&block->views[i], block->rows, block->columns))
            continue;
        if (size == sizeof(float) && ahead_count < plan->chain_count && !plan->code) {
            aheads[ahead_count++] = next;
            continue;
        }
        streams[stream_count].next = streams[stream_count].due = next;
        streams[stream_count++].share = cpu_parts(count * size, cpu_greatest(plan->step_costs, 1));
    }
    for (const cpu_step *step = plan->steps, *end = step + plan->step_count; step < end; step++) {
        for (int i = 0; i < stream_count; i++) {
            streams[i].due += streams[i].share * step->cost;
            for (; streams[i].next < streams[i].due; streams[i].next += CACHE_LINE)
                __builtin_prefetch(streams[i].next, 0, 2);
        }
        run_step(machine, step, aheads + taken, ahead_count - taken, count);
        taken = (int)cpu_least(taken + step->chains.count, ahead_count);
    }
}

void cpu_machine_run(cpu_machine *machine, const cpu_block *block, uint32_t copied)
{
    const cpu_program *program = machine->program;
    const cpu_plan *plan = machine->plan;
    void **slots = machine->slots;
    for (int i = 0; i < program->input_count; i++) {
        if (plan->uniform_inputs >> i & 1)
            continue;
        if (cpu_is_dense(&block->views[i], block->rows, block->columns) && !(copied >> i & 1))
            slots[i] = block->views[i].data;
        else
            stage_input(machine, block, i);
    }
    if (program->indexed)
        write_positions(machine, block, program->input_count + program->output_count);

    if (machine->fetched) {
        run_and_fetch(machine, block);
        return;
    }
    const int64_t count = block->rows * block->columns;
    if (machine->streams) {
        plan->streaming(slots, count * (int64_t)sizeof(float), machine->registers);
        return;
    }
    for (const cpu_step *step = plan->steps, *end = step + plan->step_count; step < end; step++)
        run_step(machine, step, NULL, 0, count);
}
