/* Bounds through a scalar program, one instruction at a time. Each step is an element-wise op. */
#include "check/bounded.h"
#include "dispatch/launch.h"
#include "dispatch/trace.h"

#include <math.h>
#include <stdlib.h>

enum { OPCODE, DTYPE, FREE_ARITHMETIC };

static const tn_attribute_def step_attributes[] = {{.name = "opcode", .type = TN_ATTRIBUTE_INTEGER},
                                                   {.name = "dtype", .type = TN_ATTRIBUTE_DTYPE},
                                                   {.name = "free", .type = TN_ATTRIBUTE_BOOL}};

/* ---- Pieces of the traces below. A bound that is NULL is 0. ---- */

static tn_tensor *wide(double value)
{
    return tn_emit_cast(tn_scalar(value), TN_FLOAT64);
}

static tn_tensor *plus(tn_tensor *a, tn_tensor *b)
{
    return a && b ? tn_add(a, b) : a ? a : b ? b : wide(0);
}

static tn_tensor *is_positive(tn_tensor *bound)
{
    return tn_greater(plus(bound, NULL), wide(0));
}

static tn_tensor *unbounded_if(tn_tensor *condition, tn_tensor *bound)
{
    return tn_where(condition, wide(INFINITY), plus(bound, NULL));
}

/* 0 between equal infinities, and between two NaNs. */
static tn_tensor *distance(tn_tensor *a, tn_tensor *b)
{
    tn_tensor *both_nan = tn_bitwise_and(tn_not_equal(a, a), tn_not_equal(b, b));
    return tn_where(tn_bitwise_or(tn_equal(a, b), both_nan), wide(0), tn_abs(tn_subtract(a, b)));
}

/* Whether a value that is not exact may be 0. */
static tn_tensor *may_be_zero(tn_tensor *x, tn_tensor *bound)
{
    return tn_bitwise_and(is_positive(bound), tn_less_equal(tn_abs(x), plus(bound, NULL)));
}

/* The spacing of `dtype` at a magnitude. */
static tn_tensor *ulp_at(tn_tensor *magnitude, tn_dtype dtype)
{
    tn_float_format format = tn_float_format_of(dtype);
    tn_tensor *bits = tn_emit(TN_OPCODE_BITCAST, TN_INT64, &magnitude);
    bits = tn_bitwise_and(bits, tn_scalar_int(INT64_C(0x7ff) << 52));
    tn_tensor *power = tn_maximum(tn_emit(TN_OPCODE_BITCAST, TN_FLOAT64, &bits),
                                  wide(ldexp(1, format.min_exponent)));
    return tn_multiply(power, wide(ldexp(1, 1 - format.precision)));
}

static tn_tensor *is_finite(tn_tensor *x)
{
    return tn_less(tn_abs(x), wide(INFINITY));
}

/* Past the largest value of the dtype, the result is infinite; near it, anything. */
static tn_tensor *with_overflow(const tn_op_call *call, tn_tensor *value, tn_tensor *bound)
{
    tn_float_format format = tn_float_format_of((tn_dtype)call->attributes[DTYPE].integer);
    tn_tensor *size = tn_abs(value), *finite = is_finite(value);
    bound = unbounded_if(tn_not_equal(bound, bound), bound);
    tn_tensor *past = tn_greater(tn_subtract(size, bound),
                                 wide(format.largest * (1 + ldexp(1, 1 - format.precision))));
    tn_tensor *near = tn_bitwise_and(finite, tn_greater(tn_add(size, bound), wide(format.largest)));
    if (call->attributes[FREE_ARITHMETIC].integer) { /* a kernel may not overflow along the way */
        call->results[1] = unbounded_if(near, bound);
        return value;
    }
    call->results[1] = tn_where(past, wide(0), unbounded_if(near, bound));
    return tn_where(past, tn_multiply(value, wide(INFINITY)), value);
}

/* ---- A step that gives a float: of (x, y, bound of x, bound of y), all float64 ---- */

static bool is_rounded(tn_opcode opcode)
{
    return (opcode >= TN_OPCODE_ADD && opcode <= TN_OPCODE_DIVIDE) || opcode == TN_OPCODE_SQRT;
}

static double ulps_of(tn_opcode opcode, bool free_arithmetic)
{
    if (is_rounded(opcode) && free_arithmetic) /* times a reciprocal, say */
        return 2;
    return is_rounded(opcode) || opcode == TN_OPCODE_CAST ? 0.5 : tn_opcode_info_of(opcode)->ulps;
}

double tn_ulps_allowed(tn_opcode opcode)
{
    return ulps_of(opcode, tn_assumed.free_arithmetic);
}

/* For a function that is monotonic in each argument, the extremes are at the corners. */
static tn_tensor *over_corners(tn_opcode opcode, tn_tensor *const *in, tn_tensor *value)
{
    tn_tensor *worst = wide(0);
    for (int corner = 0; corner < 4; corner++) {
        tn_tensor *moved[2];
        for (int i = 0; i < 2; i++)
            moved[i] =
                !in[2 + i] ? in[i] : (corner >> i & 1 ? tn_add : tn_subtract)(in[i], in[2 + i]);
        worst = tn_maximum(worst, distance(tn_emit(opcode, TN_FLOAT64, moved), value));
    }
    return worst;
}

static tn_tensor *propagated(tn_opcode opcode, tn_tensor *const *in, tn_tensor *value)
{
    tn_tensor *x = in[0], *y = in[1], *x_bound = in[2], *y_bound = in[3];
    tn_tensor *both = plus(x_bound, y_bound);
    if (!x_bound && !y_bound)
        return both;
    switch (opcode) {
    case TN_OPCODE_CAST:
    case TN_OPCODE_ADD:
    case TN_OPCODE_SUBTRACT:
    case TN_OPCODE_NEGATIVE:
    case TN_OPCODE_ABS:
    case TN_OPCODE_SIN:
    case TN_OPCODE_COS: /* no slope is above 1 */
        return both;
    case TN_OPCODE_FMOD:
    case TN_OPCODE_ATAN2: /* these jump */
        return unbounded_if(is_positive(both), NULL);
    default:
        break;
    }
    tn_tensor *singular = tn_equal(both, wide(INFINITY));
    if (opcode == TN_OPCODE_DIVIDE)
        singular = tn_bitwise_or(singular, may_be_zero(y, y_bound));
    if (opcode == TN_OPCODE_TAN) /* |cos| is below the distance to a pole */
        singular = tn_bitwise_or(singular, may_be_zero(tn_cos(x), x_bound));
    if (opcode == TN_OPCODE_POW)
        singular = tn_bitwise_or(tn_bitwise_or(singular, may_be_zero(x, x_bound)),
                                 tn_bitwise_and(is_positive(y_bound), tn_less_equal(x, wide(0))));
    return unbounded_if(singular, over_corners(opcode, in, value));
}

static tn_tensor *float_step_lower(const tn_op_call *call)
{
    tn_opcode opcode = (tn_opcode)call->attributes[OPCODE].integer;
    tn_dtype dtype = (tn_dtype)call->attributes[DTYPE].integer;
    tn_tensor *value =
        opcode == TN_OPCODE_CAST ? call->inputs[0] : tn_emit(opcode, TN_FLOAT64, call->inputs);
    tn_tensor *bound = propagated(opcode, call->inputs, value);
    double ulps = ulps_of(opcode, call->attributes[FREE_ARITHMETIC].integer);
    /* The oracle rounds too, in float64: once for the value and once at the corners. */
    ulps = dtype == TN_FLOAT64 ? 3 * ulps : ulps * (1 + 0x1p-20);
    tn_tensor *rounding = tn_multiply(ulp_at(tn_add(tn_abs(value), bound), dtype), wide(ulps));
    if (ulps > 0)
        bound = tn_add(bound, tn_masked(is_finite(value), rounding));
    return with_overflow(call, value, bound);
}

static tn_status pair_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_broadcast_inputs(call, &inference->outputs[0].shape);
    inference->operand_dtype = inference->outputs[0].dtype = TN_FLOAT64;
    inference->outputs[1] = inference->outputs[0];
    inference->output_count = 2;
    return status;
}

#define STEP(name, inputs, infer_function) \
    TN_HELPER(name, .input_count = inputs, .optional_inputs = inputs, \
              TN_ATTRIBUTES(step_attributes), .flags = TN_OP_ELEMENTWISE | TN_OP_KEEPS_HALVES, \
              .infer = infer_function, .lower = name##_lower)

STEP(float_step, 4, pair_infer);

/* ---- A step that gives a whole number or a bool: is its outcome certain? ---- */

static tn_tensor *decision_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs, *both = plus(in[2], in[3]), *open;
    tn_dtype dtype = (tn_dtype)call->attributes[DTYPE].integer;
    if (!in[0]) /* on bits, any doubt about an argument is doubt about all of the result */
        open = is_positive(both);
    else if (call->attributes[OPCODE].integer != TN_OPCODE_CAST)
        open = may_be_zero(tn_subtract(in[0], in[1]), both);
    else if (dtype == TN_BOOL)
        open = may_be_zero(in[0], both);
    else
        open = tn_not_equal(tn_emit_cast(tn_subtract(in[0], both), dtype),
                            tn_emit_cast(tn_add(in[0], both), dtype));
    return call->results[1] =
               unbounded_if(tn_bitwise_or(open, tn_equal(both, wide(INFINITY))), NULL);
}

STEP(decision, 4, pair_infer);

/* ---- `where`, of (condition, a, b) and their bounds ---- */

static tn_tensor *choice_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs, *condition = is_positive(in[0]);
    tn_tensor *chosen = tn_where(condition, plus(in[4], NULL), plus(in[5], NULL));
    tn_tensor *either = tn_add(distance(in[1], in[2]), plus(in[4], in[5]));
    bool whole = !tn_is_float((tn_dtype)call->attributes[DTYPE].integer);
    either = whole ? wide(INFINITY) : unbounded_if(tn_not_equal(either, either), either);
    call->results[1] = tn_where(is_positive(in[3]), either, chosen);
    return tn_where(condition, in[1], in[2]);
}

STEP(choice, 6, pair_infer);

/* ---- A total, of (value, bound, reach) ---- */

static tn_tensor *total_lower(const tn_op_call *call)
{
    double largest = tn_float_format_of((tn_dtype)call->attributes[DTYPE].integer).largest;
    tn_tensor *bound = call->inputs[1];
    tn_tensor *fits = tn_less_equal(tn_add(call->inputs[2], bound), wide(largest));
    call->results[1] = tn_where(fits, bound, wide(INFINITY));
    return call->inputs[0];
}

STEP(total, 3, pair_infer);

/* ---- The instruction itself, on its arguments as they are ---- */

static tn_status plain_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->outputs[0].dtype = (tn_dtype)call->attributes[DTYPE].integer;
    return tn_broadcast_inputs(call, &inference->outputs[0].shape);
}

static tn_tensor *plain_lower(const tn_op_call *call)
{
    tn_opcode opcode = (tn_opcode)call->attributes[OPCODE].integer;
    return opcode == TN_OPCODE_CAST
               ? call->inputs[0]
               : tn_emit(opcode, (tn_dtype)call->attributes[DTYPE].integer, call->inputs);
}

STEP(plain, 3, plain_infer);

static tn_bounded run_step(const tn_op *op, tn_opcode opcode, tn_dtype dtype,
                           tn_tensor *const *inputs)
{
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    int count;
    tn_status status = tn_apply_outputs(
        op, inputs, op->def.input_count,
        TN_VALUES({.integer = opcode}, {.integer = dtype}, {.integer = tn_assumed.free_arithmetic}),
        outputs, &count);
    if (status)
        outputs[0] = outputs[1] = tn_error(status);
    return (tn_bounded){outputs[0], status || count > 1 ? outputs[1] : NULL, dtype};
}

tn_bounded tn_bounded_total(tn_tensor *value, tn_tensor *bound, tn_tensor *reach, tn_dtype dtype)
{
    return run_step(&total_op, TN_OPCODE_ADD, dtype, TN_INPUTS(value, bound, reach));
}

bool tn_has_slack(tn_opcode opcode, tn_dtype dtype)
{
    return tn_is_float(dtype) && (tn_opcode_info_of(opcode)->ulps > 0 ||
                                  (tn_assumed.free_arithmetic && is_rounded(opcode)));
}

bool tn_rounds_freely(const tn_program *program)
{
    for (int i = 0; i < program->instruction_count; i++)
        if (tn_has_slack(program->instructions[i].opcode, program->instructions[i].dtype))
            return true;
    return false;
}

static tn_bounded apply(tn_opcode opcode, tn_dtype dtype, const tn_bounded in[3])
{
    tn_tensor *values[3] = {in[0].value, in[1].value, in[2].value};
    tn_tensor *pair[4] = {in[0].value, in[1].value, in[0].bound, in[1].bound};
    if (!in[0].bound && !in[1].bound && !in[2].bound && !tn_has_slack(opcode, dtype))
        return run_step(&plain_op, opcode, dtype, values);
    if (opcode == TN_OPCODE_WHERE) {
        tn_bounded result = run_step(
            &choice_op, opcode, dtype,
            TN_INPUTS(values[0], values[1], values[2], in[0].bound, in[1].bound, in[2].bound));
        if (!tn_is_float(dtype))
            result.value = run_step(&plain_op, opcode, dtype, values).value;
        return result;
    }
    bool on_floats = tn_is_float(in[0].dtype) && opcode != TN_OPCODE_BITCAST;
    if (on_floats && tn_is_float(dtype)) {
        bool widens = opcode == TN_OPCODE_CAST && tn_dtype_size(dtype) > tn_dtype_size(in[0].dtype);
        return widens ? (tn_bounded){in[0].value, in[0].bound, dtype}
                      : run_step(&float_step_op, opcode, dtype, pair);
    }
    for (int i = 0; i < 2; i++)
        values[i] = values[i] ? tn_convert(values[i], on_floats ? TN_FLOAT64 : in[i].dtype) : NULL;
    tn_bounded result = run_step(&plain_op, opcode, dtype, values);
    if (!on_floats)
        pair[0] = pair[1] = NULL;
    result.bound = run_step(&decision_op, opcode, dtype, pair).bound;
    result.value = tn_is_float(dtype) ? tn_convert(result.value, TN_FLOAT64) : result.value;
    return result;
}

tn_bounded tn_bounded_cast(tn_bounded x, tn_dtype dtype)
{
    return x.dtype == dtype ? x : apply(TN_OPCODE_CAST, dtype, (tn_bounded[3]){x});
}

tn_layout tn_operand_layout(const tn_launch *launch, const tn_operand *operand, uint32_t dropped)
{
    tn_layout layout = {.offset = operand->offset};
    for (int axis = 0; axis < launch->rank; axis++) {
        if (dropped >> axis & 1)
            continue;
        layout.strides[layout.shape.rank] = operand->strides[axis];
        layout.shape.sizes[layout.shape.rank++] = launch->shape[axis];
    }
    return layout;
}

static tn_bounded evaluate(const tn_instruction *step, const tn_launch *launch,
                           const tn_bounded *values)
{
    tn_opcode opcode = step->opcode;
    if (opcode == TN_OPCODE_LOAD) {
        tn_layout layout = tn_operand_layout(launch, &launch->inputs[step->args[0]], 0);
        return tn_bounded_load(launch->inputs[step->args[0]].buffer, step->dtype, &layout);
    }
    if (opcode == TN_OPCODE_INDEX) {
        tn_shape shape = tn_operand_layout(launch, launch->outputs, 0).shape;
        return (tn_bounded){tn_flat_indices(shape), NULL, TN_INT64};
    }
    if (opcode == TN_OPCODE_IMMEDIATE || opcode == TN_OPCODE_CONSTANT) {
        const tn_number *number =
            opcode == TN_OPCODE_CONSTANT ? &step->constant : &launch->immediates[step->args[0]];
        return (tn_bounded){tn_from_data(number, TN_RANK0, step->dtype), NULL, step->dtype};
    }
    tn_bounded arguments[3] = {0};
    for (int i = 0; i < tn_opcode_info_of(opcode)->argument_count; i++)
        arguments[i] = values[step->args[i]];
    return apply(opcode, step->dtype, arguments);
}

tn_status tn_bounded_program(const tn_program *program, const tn_launch *launch,
                             tn_bounded *outputs)
{
    tn_bounded *values = calloc((size_t)program->instruction_count, sizeof *values);
    if (!values) {
        tn_fail_host_memory((size_t)program->instruction_count * sizeof *values);
        return TN_ERROR_MEMORY;
    }
    for (int i = 0; i < program->instruction_count; i++)
        values[i] = evaluate(&program->instructions[i], launch, values);
    for (int i = 0; i < program->output_count; i++) {
        tn_bounded *x = &outputs[i];
        *x = values[program->outputs[i]];
        if (program->output_count == 1)
            break;
        /* It may be a view of an input that an earlier output overwrites. */
        x->value = tn_copy(x->value);
        x->bound = x->bound ? tn_copy(x->bound) : NULL;
    }
    free(values);
    return TN_OK;
}
