/* Putting one step's program into another's. */
#include "graph/splice.h"

#include <string.h>

static void point_into(tn_draft *draft)
{
    tn_step *step = &draft->step;
    step->uses = draft->uses;
    step->immediates = draft->immediates;
    step->members = draft->members;
    step->instructions = draft->instructions;
    step->owners = draft->owners;
    step->results = draft->results;
}

void tn_draft_from(tn_draft *draft, const tn_step *step)
{
    size_t length = (size_t)step->instruction_count;
    draft->step = *step;
    point_into(draft);
    memcpy(draft->uses, step->uses, (size_t)tn_use_count(step) * sizeof(tn_use));
    memcpy(draft->immediates, step->immediates, (size_t)step->immediate_count * sizeof(tn_number));
    memcpy(draft->members, step->members, (size_t)step->member_count * sizeof(tn_member));
    memcpy(draft->instructions, step->instructions, length * sizeof(tn_instruction));
    memcpy(draft->owners, step->owners, length * sizeof(uint16_t));
    memcpy(draft->results, step->results,
           length ? (size_t)step->output_count * sizeof(uint16_t) : 0);
}

bool tn_has_opcode(const tn_step *step, tn_opcode opcode)
{
    for (int i = 0; i < step->instruction_count; i++)
        if (step->instructions[i].opcode == opcode)
            return true;
    return false;
}

/* ---- Pruning ---- */

typedef struct pruning {
    tn_step *step;
    int count, input_count, immediate_count, leaf_count;
    tn_use inputs[2 * TN_MAX_OPERANDS];
    tn_number immediates[2 * TN_MAX_IMMEDIATES];
    uint16_t leaves[TN_MAX_INSTRUCTIONS]; /* the loads and constants so far */
} pruning;

/* Immediates are never compared, or a program would depend on their values. */
static int earlier_twin(const pruning *p, const tn_instruction *instruction)
{
    for (int i = 0; i < p->leaf_count; i++) {
        const tn_instruction *other = &p->step->instructions[p->leaves[i]];
        if (other->opcode == instruction->opcode && other->dtype == instruction->dtype &&
            (other->opcode == TN_OPCODE_LOAD
                 ? tn_same_use(&p->inputs[other->args[0]], &p->step->uses[instruction->args[0]],
                               p->step->rank)
                 : other->constant.uint64 == instruction->constant.uint64))
            return p->leaves[i];
    }
    return -1;
}

static uint16_t keep(pruning *p, tn_instruction instruction, uint16_t owner)
{
    if (instruction.opcode == TN_OPCODE_IMMEDIATE) {
        p->immediates[p->immediate_count] = p->step->immediates[instruction.args[0]];
        instruction.args[0] = (uint16_t)p->immediate_count++;
    } else if (tn_argument_count(&instruction) == 0) {
        int twin = earlier_twin(p, &instruction);
        if (twin >= 0)
            return (uint16_t)twin;
        p->leaves[p->leaf_count++] = (uint16_t)p->count;
    }
    if (instruction.opcode == TN_OPCODE_LOAD) {
        p->inputs[p->input_count] = p->step->uses[instruction.args[0]];
        instruction.args[0] = (uint16_t)p->input_count++;
    }
    p->step->instructions[p->count] = instruction;
    p->step->owners[p->count] = owner;
    return (uint16_t)p->count++;
}

void tn_prune(tn_step *step)
{
    uint16_t renamed[TN_MAX_INSTRUCTIONS]; /* at first, only whether the value is used */
    memset(renamed, 0, (size_t)step->instruction_count * sizeof *renamed);
    for (int i = 0; i < step->output_count; i++)
        renamed[step->results[i]] = 1;
    for (int value = step->instruction_count - 1; value >= 0; value--)
        for (int i = 0; renamed[value] && i < tn_argument_count(&step->instructions[value]); i++)
            renamed[step->instructions[value].args[i]] = 1;

    pruning p;
    p.step = step;
    p.count = p.input_count = p.immediate_count = p.leaf_count = 0;
    for (int value = 0; value < step->instruction_count; value++) {
        if (!renamed[value])
            continue;
        tn_instruction instruction = step->instructions[value];
        for (int i = 0; i < tn_argument_count(&instruction); i++)
            instruction.args[i] = renamed[instruction.args[i]];
        renamed[value] = keep(&p, instruction, step->owners[value]);
    }
    for (int i = 0; i < step->output_count; i++)
        step->results[i] = renamed[step->results[i]];
    memmove(step->uses + p.input_count, step->uses + step->input_count,
            (size_t)step->output_count * sizeof(tn_use));
    memcpy(step->uses, p.inputs, (size_t)p.input_count * sizeof(tn_use));
    memcpy(step->immediates, p.immediates, (size_t)p.immediate_count * sizeof(tn_number));
    step->instruction_count = p.count;
    step->input_count = p.input_count;
    step->immediate_count = p.immediate_count;
}

void tn_drop_output(tn_step *step, int output)
{
    tn_use *outputs = step->uses + step->input_count;
    size_t later = (size_t)(--step->output_count - output);
    memmove(&outputs[output], &outputs[output + 1], later * sizeof *outputs);
    memmove(&step->results[output], &step->results[output + 1], later * sizeof *step->results);
}

/* ---- Splicing ---- */

typedef struct splicing {
    const tn_tape *tape;
    const tn_step *producer;
    tn_step consumer; /* with its axes split to fit */
    tn_use consumer_uses[TN_MAX_OPERANDS];
    tn_use written[TN_MAX_OPERANDS]; /* the producer's outputs, in the consumer's space */
    int sources[TN_MAX_OPERANDS];    /* for each input of the consumer, one of those or -1 */
    tn_mapping mapping;
} splicing;

static bool line_up(splicing *s, const tn_step *consumer, int input)
{
    const tn_step *producer = s->producer;
    for (int i = producer->input_count; i < tn_use_count(producer); i++) {
        if (producer->uses[i].buffer != consumer->uses[input].buffer)
            continue;
        s->consumer = *consumer;
        s->consumer.uses = memcpy(s->consumer_uses, consumer->uses,
                                  (size_t)tn_use_count(consumer) * sizeof(tn_use));
        if (tn_find_mapping(&s->consumer, input, producer, &producer->uses[i], &s->mapping))
            return true;
    }
    return false;
}

/* A producer that moves leaves nothing in memory for the consumer to read in another order. */
static bool find_sources(splicing *s, bool moves)
{
    const tn_step *producer = s->producer, *consumer = &s->consumer;
    for (int k = 0; k < producer->output_count; k++)
        s->written[k] = tn_remap(&s->mapping, &producer->uses[producer->input_count + k]);
    for (int i = 0; i < consumer->input_count; i++) {
        bool shares_buffer = false;
        s->sources[i] = -1;
        for (int k = 0; k < producer->output_count; k++) {
            shares_buffer |= s->written[k].buffer == consumer->uses[i].buffer;
            if (tn_same_use(&s->written[k], &consumer->uses[i], consumer->rank))
                s->sources[i] = k;
        }
        if (moves && shares_buffer && s->sources[i] < 0)
            return false;
    }
    return true;
}

static bool is_read_elsewhere(const splicing *s, int output)
{
    int number = s->written[output].buffer, readers = s->tape->buffers[number].readers;
    for (int i = 0; i < s->consumer.input_count; i++)
        readers -= s->consumer.uses[i].buffer == number;
    for (int i = 0; i < s->producer->input_count; i++)
        readers -= s->producer->uses[i].buffer == number; /* what it held before */
    return readers > 0 || s->tape->buffers[number].role != TN_ROLE_SCRATCH;
}

static void add_output(tn_step *fused, const tn_use *use, uint16_t result)
{
    int output = 0;
    while (output < fused->output_count &&
           !tn_same_use(&fused->uses[fused->input_count + output], use, fused->rank))
        output++;
    fused->output_count += output == fused->output_count;
    fused->uses[fused->input_count + output] = *use;
    fused->results[output] = result;
}

static void add_consumer(const splicing *s, tn_step *fused)
{
    const tn_step *producer = s->producer, *consumer = &s->consumer;
    uint16_t renamed[TN_MAX_INSTRUCTIONS];
    for (int value = 0; value < consumer->instruction_count; value++) {
        tn_instruction instruction = consumer->instructions[value];
        if (instruction.opcode == TN_OPCODE_LOAD && s->sources[instruction.args[0]] >= 0) {
            renamed[value] = producer->results[s->sources[instruction.args[0]]];
            continue;
        }
        instruction.args[0] += instruction.opcode == TN_OPCODE_LOAD ? producer->input_count
                               : instruction.opcode == TN_OPCODE_IMMEDIATE
                                   ? producer->immediate_count
                                   : 0;
        for (int i = 0; i < tn_argument_count(&instruction); i++)
            instruction.args[i] = renamed[instruction.args[i]];
        renamed[value] = (uint16_t)fused->instruction_count++;
        fused->instructions[renamed[value]] = instruction;
        fused->owners[renamed[value]] =
            (uint16_t)(producer->member_count + consumer->owners[value]);
    }
    memcpy(fused->immediates + fused->immediate_count, consumer->immediates,
           (size_t)consumer->immediate_count * sizeof(tn_number));
    memcpy(fused->members + fused->member_count, consumer->members,
           (size_t)consumer->member_count * sizeof(tn_member));
    fused->immediate_count += consumer->immediate_count;
    fused->member_count += consumer->member_count;
    for (int i = 0; i < consumer->output_count; i++)
        add_output(fused, &consumer->uses[consumer->input_count + i],
                   renamed[consumer->results[i]]);
}

static void join_programs(const splicing *s, uint32_t kept, tn_draft *draft)
{
    const tn_step *producer = s->producer, *consumer = &s->consumer;
    tn_step *fused = &draft->step;
    tn_draft_from(draft, producer);
    *fused = *consumer;
    point_into(draft);
    fused->input_count = producer->input_count + consumer->input_count;
    fused->output_count = 0;
    fused->immediate_count = producer->immediate_count;
    fused->instruction_count = producer->instruction_count;
    fused->member_count = producer->member_count;
    for (int i = 0; i < producer->input_count; i++)
        fused->uses[i] = tn_remap(&s->mapping, &producer->uses[i]);
    memcpy(fused->uses + producer->input_count, consumer->uses,
           (size_t)consumer->input_count * sizeof(tn_use));
    for (int k = 0; k < producer->output_count; k++)
        if (kept >> k & 1)
            add_output(fused, &s->written[k], producer->results[k]);
    add_consumer(s, fused);
    tn_prune(fused);
    tn_join_axes(fused);
}

/* What <tenon/backend.h> promises of operands. */
static bool may_be_launched(const tn_step *step)
{
    for (int output = step->input_count; output < tn_use_count(step); output++) {
        for (int i = 0; i < output; i++) {
            bool in_place = step->spec.kind == TN_KERNEL_MAP && i < step->input_count &&
                            tn_same_use(&step->uses[i], &step->uses[output], step->rank);
            if (!in_place && !tn_are_apart(step, &step->uses[i], &step->uses[output]))
                return false;
        }
    }
    return tn_use_count(step) <= TN_FUSED_OPERANDS && step->immediate_count <= TN_MAX_IMMEDIATES;
}

bool tn_splice(const tn_tape *tape, const tn_step *producer, const tn_step *consumer, int input,
               bool moves, tn_draft *fused)
{
    splicing s;
    s.tape = tape;
    s.producer = producer;
    if (producer->instruction_count + consumer->instruction_count > TN_FUSED_INSTRUCTIONS ||
        producer->member_count + consumer->member_count > TN_FUSED_INSTRUCTIONS ||
        !line_up(&s, consumer, input) || !find_sources(&s, moves) || s.sources[input] < 0)
        return false;
    bool is_map = consumer->spec.kind == TN_KERNEL_MAP;
    if (tn_has_opcode(producer, TN_OPCODE_INDEX) &&
        !(is_map && tn_keeps_order(&s.mapping, &s.consumer, producer)))
        return false;
    uint32_t kept = 0;
    for (int k = 0; moves && k < producer->output_count; k++)
        kept |= (uint32_t)is_read_elsewhere(&s, k) << k;
    /* A consumer that broadcasts would compute each value many times. */
    bool repeats = tn_step_positions(consumer) > tn_step_positions(producer);
    if ((moves && repeats) ||
        (kept && !(is_map && tn_is_one_to_one(&s.mapping, &s.consumer, producer))))
        return false;
    join_programs(&s, kept, fused);
    return may_be_launched(&fused->step) && (is_map || fused->step.input_count > 0);
}

bool tn_inputs_are_intact(const tn_tape *tape, int position, bool itself)
{
    const tn_step *step = tape->steps[position];
    for (int i = 0; i < step->input_count; i++)
        if (tape->buffers[step->uses[i].buffer].last_write > position - itself)
            return false;
    return true;
}

tn_status tn_improve_inputs(tn_tape *tape, tn_status (*improve)(tn_tape *, int, int, int, bool *))
{
    for (int position = 0; position < tape->step_count; position++) {
        for (int input = 0; input < tape->steps[position]->input_count; input++) {
            int producer = tape->buffers[tape->steps[position]->uses[input].buffer].last_write;
            bool changed = false;
            if (producer == TN_NO_STEP || !tape->steps[producer])
                continue;
            tn_status status = improve(tape, producer, position, input, &changed);
            if (status)
                return status;
            input = changed ? -1 : input;
        }
        tn_tape_note(tape, position);
    }
    return TN_OK;
}
