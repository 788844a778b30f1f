/* Turns a scalar program into one that gives its float64 values and their estimates. Each rule is
 * the first-order part of the bound in bounded_map.c, or less. */
#include "check/estimate.h"

#include <float.h>
#include <math.h>

void tn_estimator_start(tn_estimator *e)
{
    tn_builder_start(&e->builder);
    e->input_count = e->immediate_count = 0;
    e->gave_up = false;
}

tn_status tn_fail_estimate(void)
{
    return tn_fail(TN_ERROR_CHECK, "the bound has no estimate");
}

/* ---- Instructions ---- */

static int unary(tn_estimator *e, tn_opcode opcode, int x)
{
    return tn_build(&e->builder, opcode, e->builder.instructions[x].dtype, &x);
}

static int binary(tn_estimator *e, tn_opcode opcode, int x, int y)
{
    return tn_build(&e->builder, opcode, e->builder.instructions[x].dtype, (int[]){x, y});
}

static int constant(tn_estimator *e, double value)
{
    tn_number number = {0};
    number.float32 = (float)value;
    return tn_build_constant(&e->builder, TN_FLOAT32, number);
}

static int immediate(tn_estimator *e, double value)
{
    e->immediates[e->immediate_count] = (tn_number){0};
    e->immediates[e->immediate_count].float32 = (float)value;
    return tn_build_source(&e->builder, TN_OPCODE_IMMEDIATE, TN_FLOAT32, e->immediate_count++);
}

static int narrow(tn_estimator *e, int x)
{
    return tn_build_cast(&e->builder, x, TN_FLOAT32);
}

static int size_of(tn_estimator *e, int x)
{
    return unary(e, TN_OPCODE_ABS, narrow(e, x));
}

/* The next three take TN_EXACT for 0. */
static int plus(tn_estimator *e, int a, int b)
{
    return a == TN_EXACT ? b : b == TN_EXACT ? a : binary(e, TN_OPCODE_ADD, a, b);
}

static int times(tn_estimator *e, int estimate, int factor)
{
    return estimate == TN_EXACT ? TN_EXACT : binary(e, TN_OPCODE_MULTIPLY, estimate, factor);
}

/* A subnormal size may have been rounded far down. */
static int over(tn_estimator *e, int estimate, int size)
{
    int divisor = binary(e, TN_OPCODE_MAXIMUM, size, constant(e, FLT_MIN));
    return estimate == TN_EXACT ? TN_EXACT : binary(e, TN_OPCODE_DIVIDE, estimate, divisor);
}

/* Or far up. */
static int unless_subnormal(tn_estimator *e, int size, int x)
{
    int tiny = tn_build(&e->builder, TN_OPCODE_LESS, TN_BOOL, (int[]){size, constant(e, FLT_MIN)});
    return tn_build(&e->builder, TN_OPCODE_WHERE, TN_FLOAT32, (int[]){tiny, constant(e, 0), x});
}

/* 0, unless the estimate decides nothing. */
static int only_doubt(tn_estimator *e, int estimate)
{
    return times(e, estimate, constant(e, 0));
}

/* An argument that may reach a pole at 0 has no bound, so its estimate must decide nothing: this is
 * infinite from a sixteenth of the way there, since a bound can be several times its estimate. */
static int away_from_zero(tn_estimator *e, int estimate, int size)
{
    if (estimate == TN_EXACT)
        return estimate;
    int reach = times(e, estimate, constant(e, 16 / TN_ESTIMATE_SCALE));
    int near = tn_build(&e->builder, TN_OPCODE_LESS, TN_BOOL, (int[]){size, reach});
    return tn_build(&e->builder, TN_OPCODE_WHERE, TN_FLOAT32,
                    (int[]){near, constant(e, INFINITY), estimate});
}

int tn_wide_value(tn_estimator *e, tn_estimated x)
{
    return tn_build_cast(&e->builder, x.value, TN_FLOAT64);
}

int tn_estimate_of(tn_estimator *e, tn_estimated x)
{
    return x.estimate == TN_EXACT ? constant(e, 0) : x.estimate;
}

/* ---- What the arguments' estimates do to a float ---- */

static int through_exp(tn_estimator *e, int estimate, int value)
{
    int size = size_of(e, value);
    /* A named kernel's values do not follow an overflow, so a masked score can be a certain 0. */
    return tn_assumed.free_arithmetic ? unless_subnormal(e, size, times(e, estimate, size))
                                      : times(e, estimate, unless_subnormal(e, size, size));
}

/* A step of b towards 0 moves tanh, and erf too, by at least (1 - value^2) * b / (1 + b). */
static int through_tanh(tn_estimator *e, int estimate, int value)
{
    int one = constant(e, 1);
    int slope = binary(e, TN_OPCODE_SUBTRACT, tn_build_cast(&e->builder, one, TN_FLOAT64),
                       binary(e, TN_OPCODE_MULTIPLY, value, value));
    return over(e, times(e, estimate, narrow(e, slope)),
                plus(e, one, times(e, estimate, constant(e, 1 / TN_ESTIMATE_SCALE))));
}

/* How far past the extreme one argument may reach. The gap is overstated, for its own rounding. */
static int reach_past(tn_estimator *e, tn_estimated x, int value)
{
    if (x.estimate == TN_EXACT)
        return constant(e, 0);
    int gap = size_of(e, binary(e, TN_OPCODE_SUBTRACT, value, x.value));
    return binary(e, TN_OPCODE_SUBTRACT, x.estimate,
                  times(e, gap, constant(e, TN_ESTIMATE_SCALE * (1 + 0x1p-8))));
}

static int propagated(tn_estimator *e, tn_opcode opcode, tn_estimated x, tn_estimated y, int value)
{
    int both = plus(e, x.estimate, y.estimate), size;
    if (both == TN_EXACT)
        return both;
    switch (opcode) {
    case TN_OPCODE_ADD:
    case TN_OPCODE_SUBTRACT:
    case TN_OPCODE_NEGATIVE:
    case TN_OPCODE_ABS:
    case TN_OPCODE_SIN:
    case TN_OPCODE_COS:
        return both;
    case TN_OPCODE_MULTIPLY:
        both = times(e, x.estimate, size_of(e, y.value));
        return plus(e, both, times(e, y.estimate, size_of(e, x.value)));
    case TN_OPCODE_DIVIDE:
        size = size_of(e, value);
        both = away_from_zero(e, y.estimate, size_of(e, y.value));
        both = plus(e, x.estimate, times(e, both, unless_subnormal(e, size, size)));
        return over(e, both, size_of(e, y.value));
    case TN_OPCODE_MAXIMUM:
    case TN_OPCODE_MINIMUM:
        both = reach_past(e, x, value);
        return binary(e, TN_OPCODE_MAXIMUM, both, reach_past(e, y, value));
    case TN_OPCODE_SQRT:
        both = times(e, away_from_zero(e, both, size_of(e, x.value)), constant(e, 0.5));
        return over(e, both, size_of(e, value));
    case TN_OPCODE_LOG:
        size = size_of(e, x.value);
        return over(e, away_from_zero(e, both, size), size);
    case TN_OPCODE_LOG1P:
        size = tn_build_cast(&e->builder, constant(e, 1), TN_FLOAT64);
        size = size_of(e, binary(e, TN_OPCODE_ADD, x.value, size));
        return over(e, away_from_zero(e, both, size), size);
    case TN_OPCODE_EXP:
        return through_exp(e, both, value);
    case TN_OPCODE_TANH:
    case TN_OPCODE_ERF:
        return through_tanh(e, both, value);
    default: /* it may have a pole or a jump */
        e->gave_up = true;
        return both;
    }
}

/* The power of two below a value, which may have been rounded up to the next. */
static int power_below(tn_estimator *e, int value)
{
    int lowered = times(e, narrow(e, value), constant(e, 1 - FLT_EPSILON / 2));
    int exponent = tn_build_constant(&e->builder, TN_UINT32, (tn_number){.uint64 = 0x7f800000});
    int bits = tn_build(&e->builder, TN_OPCODE_BITCAST, TN_UINT32, &lowered);
    bits = binary(e, TN_OPCODE_AND, bits, exponent);
    return tn_build(&e->builder, TN_OPCODE_BITCAST, TN_FLOAT32, &bits);
}

static int rounding(tn_estimator *e, tn_opcode opcode, int value)
{
    double ulp = FLT_EPSILON * TN_ESTIMATE_SCALE, ulps = tn_ulps_allowed(opcode);
    if (ulps == 0)
        return TN_EXACT;
    /* Free arithmetic leaves much room, so half the size will do for that power of two. */
    bool rough = ulps > 0.5 && tn_opcode_info_of(opcode)->ulps == 0;
    int size = rough ? size_of(e, value) : power_below(e, value);
    size = binary(e, TN_OPCODE_MAXIMUM, size, constant(e, rough ? 2 * FLT_MIN : FLT_MIN));
    return times(e, size, constant(e, rough ? ulps * ulp / 2 : ulps * ulp));
}

/* ---- One instruction, which is exact or not just where `apply` in bounded_map.c has it so ---- */

static tn_estimated choose(tn_estimator *e, tn_dtype dtype, const tn_estimated *in,
                           const int *values)
{
    int estimates[3] = {values[0]};
    for (int i = 1; i < 3; i++)
        estimates[i] = tn_estimate_of(e, in[i]);
    int value =
        tn_build(&e->builder, TN_OPCODE_WHERE, tn_is_float(dtype) ? TN_FLOAT64 : dtype, values);
    int chosen = tn_build(&e->builder, TN_OPCODE_WHERE, TN_FLOAT32, estimates);
    return (tn_estimated){value, plus(e, chosen, in[0].estimate), dtype};
}

static tn_estimated apply(tn_estimator *e, tn_opcode opcode, tn_dtype dtype, const tn_estimated *in)
{
    int values[3] = {in[0].value, in[1].value, in[2].value};
    int both = plus(e, in[0].estimate, in[1].estimate);
    if (both == TN_EXACT && in[2].estimate == TN_EXACT && !tn_has_slack(opcode, dtype))
        return (tn_estimated){tn_build(&e->builder, opcode, dtype, values), TN_EXACT, dtype};
    /* A comparison that may go either way leaves a number that is made of it with no bound. */
    bool counts_on_decision = opcode == TN_OPCODE_CAST && !tn_is_float(in[0].dtype);
    if (opcode == TN_OPCODE_BITCAST || counts_on_decision ||
        (tn_is_float(dtype) && dtype != TN_FLOAT32)) {
        e->gave_up = true;
        return in[0];
    }
    for (int i = 0; i < 3; i++) /* the builder drops the casts of unused ones */
        values[i] = tn_is_float(in[i].dtype) ? tn_wide_value(e, in[i]) : values[i];
    if (opcode == TN_OPCODE_WHERE)
        return choose(e, dtype, in, values);
    if (!tn_is_float(dtype) || opcode == TN_OPCODE_CAST) {
        tn_estimated x = {tn_build(&e->builder, opcode, dtype, values), only_doubt(e, both), dtype};
        x.value = tn_is_float(dtype) ? tn_wide_value(e, x) : x.value;
        return x;
    }
    int value = tn_build(&e->builder, opcode, TN_FLOAT64, values);
    int inherited = propagated(e, opcode, in[0], in[1], value);
    return (tn_estimated){value, plus(e, inherited, rounding(e, opcode, value)), dtype};
}

static int load(tn_estimator *e, const tn_operand *like, const tn_storage *storage, tn_dtype dtype)
{
    e->inputs[e->input_count] = (tn_operand){storage->buffer, like->offset, like->strides, dtype};
    return tn_build_source(&e->builder, TN_OPCODE_LOAD, dtype, e->input_count++);
}

tn_estimated tn_estimate_load(tn_estimator *e, const tn_operand *operand)
{
    const tn_oracle_buffer *b = operand->buffer;
    int value = b->value ? load(e, operand, b->value, TN_FLOAT64)
                         : load(e, operand, b->rounded, operand->dtype);
    return (tn_estimated){value, b->bound ? load(e, operand, b->bound, TN_FLOAT32) : TN_EXACT,
                          operand->dtype};
}

static tn_estimated evaluate(tn_estimator *e, const tn_instruction *step, const tn_launch *launch,
                             const tn_estimated *values)
{
    tn_estimated exact = {0, TN_EXACT, step->dtype}, arguments[3] = {exact, exact, exact};
    if (step->opcode == TN_OPCODE_LOAD)
        return tn_estimate_load(e, &launch->inputs[step->args[0]]);
    if (step->opcode == TN_OPCODE_IMMEDIATE || step->opcode == TN_OPCODE_CONSTANT) {
        exact.value = step->opcode == TN_OPCODE_CONSTANT
                          ? tn_build_constant(&e->builder, step->dtype, step->constant)
                          : tn_build_source(&e->builder, step->opcode, step->dtype, step->args[0]);
        return exact;
    }
    for (int i = 0; i < tn_opcode_info_of(step->opcode)->argument_count; i++)
        arguments[i] = values[step->args[i]];
    return apply(e, step->opcode, step->dtype, arguments);
}

void tn_estimate_program(tn_estimator *e, const tn_program *program, const tn_launch *launch,
                         tn_estimated *outputs)
{
    tn_estimated values[TN_MAX_INSTRUCTIONS];
    for (; e->immediate_count < program->immediate_count; e->immediate_count++)
        e->immediates[e->immediate_count] = launch->immediates[e->immediate_count];
    for (int i = 0; i < program->instruction_count; i++)
        values[i] = evaluate(e, &program->instructions[i], launch, values);
    /* A rule has at most eight roundings, which may all have gone up. */
    int lowering = constant(e, 1 - 4 * FLT_EPSILON * (double)program->instruction_count);
    for (int i = 0; i < program->output_count; i++) {
        outputs[i] = values[program->outputs[i]];
        if (program->instructions[program->outputs[i]].opcode != TN_OPCODE_LOAD)
            outputs[i].estimate = times(e, outputs[i].estimate, lowering);
    }
}

/* ---- Sums ---- */

int tn_term_estimate(tn_estimator *e, tn_estimated x, int64_t count, int64_t roundings)
{
    /* The estimates are added up in float32 too. */
    double lowering = 1 - FLT_EPSILON * (double)(count + 8);
    double share = (double)roundings * FLT_EPSILON / 2 * TN_ESTIMATE_SCALE;
    e->gave_up |= lowering < 0.5 || x.dtype != TN_FLOAT32;
    int size = size_of(e, x.value);
    int own = times(e, size, immediate(e, share * lowering));
    return plus(e, own, times(e, x.estimate, immediate(e, lowering)));
}

int tn_factor_size(tn_estimator *e, tn_estimated x)
{
    int size = size_of(e, x.value);
    return plus(e, size, only_doubt(e, x.estimate));
}

/* ---- Launching ---- */

tn_status tn_estimator_launch(tn_estimator *e, tn_kernel_spec spec, tn_launch launch,
                              const int *values)
{
    tn_built built;
    if (e->gave_up || tn_builder_finish(&e->builder, values, launch.output_count, &built))
        return tn_fail_estimate();
    tn_operand inputs[TN_MAX_OPERANDS];
    tn_number immediates[TN_MAX_IMMEDIATES];
    launch.input_count = built.program.input_count;
    for (int i = 0; i < launch.input_count; i++)
        inputs[i] = e->inputs[built.input_sources[i]];
    for (int i = 0; i < built.program.immediate_count; i++)
        immediates[i] = e->immediates[built.immediate_sources[i]];
    launch.inputs = inputs;
    launch.immediates = immediates;
    spec.program = &built.program;
    return tn_launch_spec(&spec, &launch);
}
