/* The five kinds of kernel. */
#include "ref.h"

#include <math.h>
#include <stdlib.h>

/* A position in the launch's space, and the element that each operand has there. */
typedef struct cursor {
    const tn_launch *launch;
    int64_t index[TN_MAX_LAUNCH_RANK];
    int64_t inputs[TN_MAX_OPERANDS], outputs[TN_MAX_OPERANDS];
} cursor;

static cursor first_position(const tn_launch *launch)
{
    cursor at = {.launch = launch};
    for (int i = 0; i < launch->input_count; i++)
        at.inputs[i] = launch->inputs[i].offset;
    for (int i = 0; i < launch->output_count; i++)
        at.outputs[i] = launch->outputs[i].offset;
    return at;
}

/* Steps through axes `begin` to `end`, row-major. After the last it is at the first, and false. */
static bool advance(cursor *at, int begin, int end)
{
    const tn_launch *launch = at->launch;
    for (int axis = end - 1; axis >= begin; axis--) {
        int64_t step = at->index[axis] + 1 < launch->shape[axis] ? 1 : -at->index[axis];
        at->index[axis] += step;
        for (int i = 0; i < launch->input_count; i++)
            at->inputs[i] += step * launch->inputs[i].strides[axis];
        for (int i = 0; i < launch->output_count; i++)
            at->outputs[i] += step * launch->outputs[i].strides[axis];
        if (step == 1)
            return true;
    }
    return false;
}

static ref_value read_input(const cursor *at, int input, int64_t shift)
{
    const tn_operand *operand = &at->launch->inputs[input];
    return ref_load(operand->dtype, operand->buffer, at->inputs[input] + shift);
}

static void write_output(const cursor *at, int output, int64_t shift, ref_value value)
{
    const tn_operand *operand = &at->launch->outputs[output];
    ref_store(operand->dtype, operand->buffer, at->outputs[output] + shift, value);
}

/* A program runs on a strip of neighbours along the last axis, so that each instruction is decoded
 * once for all of them. */
enum { STRIP = 64 };
typedef ref_value strip[STRIP];

/* The stride of an operand along the last axis. */
static int64_t last_stride(const tn_launch *launch, const tn_operand *operand)
{
    return launch->rank ? operand->strides[launch->rank - 1] : 0;
}

/* Sets each instruction's values for `count` elements, from number `first` along the last axis.
 * `position` is the row-major one of that element. */
static void evaluate(const tn_program *program, const cursor *at, int64_t first, int count,
                     int64_t position, strip *values)
{
    for (int i = 0; i < program->instruction_count; i++) {
        const tn_instruction *step = &program->instructions[i];
        const uint16_t *args = step->args;
        ref_value *to = values[i];
        if (step->opcode == TN_OPCODE_LOAD) {
            const tn_operand *input = &at->launch->inputs[args[0]];
            int64_t stride = last_stride(at->launch, input);
            ref_load_each(step->dtype, input->buffer, at->inputs[args[0]] + first * stride, stride,
                          count, to);
        } else if (step->opcode == TN_OPCODE_IMMEDIATE) {
            ref_load_each(step->dtype, &at->launch->immediates[args[0]], 0, 0, count, to);
        } else if (step->opcode == TN_OPCODE_CONSTANT) {
            ref_load_each(step->dtype, &step->constant, 0, 0, count, to);
        } else if (step->opcode == TN_OPCODE_INDEX) {
            for (int k = 0; k < count; k++)
                to[k].integer = position + k;
        } else {
            ref_apply_each(step, program->instructions[args[0]].dtype, values[args[0]],
                           values[args[1]], values[args[2]], count, to);
        }
    }
}

static int strip_length(int64_t first, int64_t length)
{
    return length - first < STRIP ? (int)(length - first) : STRIP;
}

static void map(const tn_program *program, const tn_launch *launch, strip *values)
{
    cursor at = first_position(launch);
    int64_t length = launch->rank ? launch->shape[launch->rank - 1] : 1, position = 0;
    do {
        for (int64_t first = 0; first < length; first += STRIP) {
            int count = strip_length(first, length);
            evaluate(program, &at, first, count, position + first, values);
            for (int i = 0; i < launch->output_count; i++) {
                const tn_operand *output = &launch->outputs[i];
                int64_t stride = last_stride(launch, output);
                ref_store_each(output->dtype, output->buffer, at.outputs[i] + first * stride,
                               stride, count, values[program->outputs[i]]);
            }
        }
        position += length;
    } while (advance(&at, 0, launch->rank - 1));
}

static bool is_new_extreme(tn_fold fold, tn_dtype dtype, ref_value best, ref_value value)
{
    if (tn_dtype_in(dtype, TN_FLOATS) && (isnan(best.real) || isnan(value.real)))
        return !isnan(best.real);
    return fold == TN_FOLD_ARGMAX ? ref_apply(TN_OPCODE_LESS, dtype, best, value).bits
                                  : ref_apply(TN_OPCODE_LESS, dtype, value, best).bits;
}

/* A fold so far. Floats are folded in float64, and a sum carries what each addition lost. */
typedef struct folding {
    tn_fold fold;
    tn_dtype dtype;
    int64_t count;
    ref_value result, where;
    double lost;
} folding;

static void fold_in(folding *f, ref_value value)
{
    static const tn_opcode opcodes[] = {[TN_FOLD_SUM] = TN_OPCODE_ADD,
                                        [TN_FOLD_PRODUCT] = TN_OPCODE_MULTIPLY,
                                        [TN_FOLD_MAX] = TN_OPCODE_MAXIMUM,
                                        [TN_FOLD_MIN] = TN_OPCODE_MINIMUM};
    bool finds_position = f->fold >= TN_FOLD_ARGMAX;
    double before = f->result.real;
    if (f->count == 0 || (finds_position && is_new_extreme(f->fold, f->dtype, f->result, value))) {
        f->result = value;
        f->where.integer = f->count;
    } else if (f->fold == TN_FOLD_SUM && f->dtype == TN_FLOAT64) {
        double sum = f->result.real += value.real;
        if (isfinite(sum))
            f->lost += fabs(before) < fabs(value.real) ? value.real - sum + before
                                                       : before - sum + value.real;
    } else if (!finds_position) {
        f->result = ref_apply(opcodes[f->fold], f->dtype, f->result, value);
    }
    f->count++;
}

/* Folds the inner axes at one position of the outer ones. */
static ref_value fold_one(const tn_kernel_spec *spec, cursor *at, strip *values)
{
    const tn_program *program = spec->program;
    const tn_launch *launch = at->launch;
    tn_dtype dtype = program->instructions[program->outputs[0]].dtype;
    folding f = {spec->fold, .dtype = dtype == TN_FLOAT32 ? TN_FLOAT64 : dtype};
    int64_t length = launch->inner_rank ? launch->shape[launch->rank - 1] : 1;
    do {
        for (int64_t first = 0; first < length; first += STRIP) {
            int count = strip_length(first, length);
            evaluate(program, at, first, count, 0, values);
            for (int k = 0; k < count; k++)
                fold_in(&f, values[program->outputs[0]][k]);
        }
    } while (advance(at, launch->rank - launch->inner_rank, launch->rank - 1));
    if (f.fold == TN_FOLD_SUM && f.dtype == TN_FLOAT64)
        f.result.real += f.lost;
    return f.fold >= TN_FOLD_ARGMAX ? f.where : ref_cast(f.result, f.dtype, spec->output_dtype);
}

static void reduce(const tn_kernel_spec *spec, const tn_launch *launch, strip *values)
{
    cursor at = first_position(launch);
    do
        write_output(&at, 0, 0, fold_one(spec, &at, values));
    while (advance(&at, 0, launch->rank - launch->inner_rank));
}

static tn_status run_program(const tn_kernel_spec *spec, const tn_launch *launch)
{
    strip *values = calloc((size_t)spec->program->instruction_count, sizeof *values);
    if (!values)
        return tn_fail(TN_ERROR_MEMORY, "out of host memory for a program's values");
    if (spec->kind == TN_KERNEL_MAP)
        map(spec->program, launch, values);
    else
        reduce(spec, launch, values);
    free(values);
    return TN_OK;
}

/* One row of the result: `sums` gets the row of the left matrix by all of `right`, (K, N). */
static void multiply_row(const cursor *at, const ref_value *right, ref_value *sums)
{
    const tn_launch *launch = at->launch;
    int last = launch->rank - 1;
    int64_t columns = launch->shape[last - 1];
    bool floats = tn_dtype_in(launch->inputs[0].dtype, TN_FLOATS);
    for (int64_t n = 0; n < columns; n++)
        sums[n].bits = 0;
    for (int64_t k = 0; k < launch->shape[last]; k++, right += columns) {
        ref_value left = read_input(at, 0, k * launch->inputs[0].strides[last]);
        for (int64_t n = 0; floats && n < columns; n++)
            sums[n].real += left.real * right[n].real;
        for (int64_t n = 0; !floats && n < columns; n++)
            sums[n].bits += left.bits * right[n].bits;
    }
}

static tn_status matmul(const tn_launch *launch)
{
    int m = launch->rank - 3, n = m + 1, k = m + 2;
    int64_t columns = launch->shape[n], terms = launch->shape[k];
    ref_value *right = calloc((size_t)((terms + 1) * columns), sizeof *right);
    if (!right)
        return tn_fail(TN_ERROR_MEMORY, "out of host memory for a copy of the right matrix");
    ref_value *sums = right + terms * columns;
    const int64_t *strides = launch->inputs[1].strides;
    cursor at = first_position(launch);
    do {
        for (int64_t i = 0; i < terms; i++)
            for (int64_t j = 0; j < columns; j++)
                right[i * columns + j] = read_input(&at, 1, i * strides[k] + j * strides[n]);
        do {
            multiply_row(&at, right, sums);
            for (int64_t j = 0; j < columns; j++)
                write_output(&at, 0, j * launch->outputs[0].strides[n], sums[j]);
        } while (advance(&at, m, n));
    } while (advance(&at, 0, m));
    free(right);
    return TN_OK;
}

static tn_status gather_or_scatter(const tn_kernel_spec *spec, const tn_launch *launch)
{
    cursor at = first_position(launch);
    do {
        int64_t index = read_input(&at, 1, 0).integer;
        if (index < launch->index_minimum || index >= launch->index_limit)
            return tn_fail_index(index, launch->index_limit);
        int64_t shift = (index < 0 ? index + launch->index_limit : index) * launch->index_stride;
        bool gathers = spec->kind == TN_KERNEL_GATHER;
        ref_value value = read_input(&at, 0, gathers ? shift : 0);
        if (spec->fold == TN_FOLD_SUM)
            value =
                ref_apply(TN_OPCODE_ADD, spec->dtype, value,
                          ref_load(spec->dtype, launch->outputs[0].buffer, at.outputs[0] + shift));
        write_output(&at, 0, gathers ? 0 : shift, value);
    } while (advance(&at, 0, launch->rank));
    return TN_OK;
}

tn_status ref_run(const tn_kernel_spec *spec, const tn_launch *launch)
{
    switch (spec->kind) {
    case TN_KERNEL_MAP:
    case TN_KERNEL_REDUCE:
        return run_program(spec, launch);
    case TN_KERNEL_MATMUL:
        return matmul(launch);
    default:
        return gather_or_scatter(spec, launch);
    }
}
