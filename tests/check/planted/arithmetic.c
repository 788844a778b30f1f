/* Faults in single loads, stores, casts and opcodes. */
#include "planted.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { WATCHED_ELEMENTS = 1 << 16 };

static _Thread_local fault planted;
static _Thread_local const tn_kernel_spec *running;
static _Thread_local uint8_t written[WATCHED_ELEMENTS / 8]; /* by the current scatter */

tn_status run_with_fault(fault chosen, const tn_kernel_spec *spec, const tn_launch *launch)
{
    planted = chosen;
    running = spec;
    if (spec->kind == TN_KERNEL_SCATTER)
        memset(written, 0, sizeof written);
    return ref_run(spec, launch);
}

/* Both TF32 and float16 keep 11 significant bits. */
static double with_11_bits(double value)
{
    int exponent = 0;
    double fraction = frexp(value, &exponent);
    return isfinite(value) ? ldexp(nearbyint(fraction * 2048) / 2048, exponent) : value;
}

static double flushed(double value)
{
    return fabs(value) < FLT_MIN ? copysign(0, value) : value;
}

ref_value planted_load(tn_dtype dtype, const void *buffer, int64_t element)
{
    ref_value value =
        ref_load(dtype, buffer, planted == FAULT_index_of_16_bits ? (uint16_t)element : element);
    if (planted == FAULT_tf32 && dtype == TN_FLOAT32 && running->kind == TN_KERNEL_MATMUL)
        value.real = with_11_bits(value.real);
    if (planted == FAULT_clamped_index && running->kind == TN_KERNEL_GATHER && dtype == TN_INT64 &&
        running->dtype != TN_INT64 && value.integer < 0)
        value.integer = 0;
    return value;
}

void planted_load_each(tn_dtype dtype, const void *buffer, int64_t first, int64_t stride, int count,
                       ref_value *to)
{
    for (int i = 0; i < count; i++)
        to[i] = planted_load(dtype, buffer, first + i * stride);
}

static bool is_duplicate(int64_t element)
{
    if (running->kind != TN_KERNEL_SCATTER || element >= WATCHED_ELEMENTS)
        return false;
    bool seen = written[element / 8] >> element % 8 & 1;
    written[element / 8] |= (uint8_t)(1 << element % 8);
    return seen;
}

void planted_store(tn_dtype dtype, void *buffer, int64_t element, ref_value value)
{
    if (planted == FAULT_unzeroed_output && running->kind == TN_KERNEL_MATMUL &&
        dtype == TN_FLOAT32)
        value.real += ref_load(dtype, buffer, element).real;
    if (planted == FAULT_max_starts_at_zero && running->fold == TN_FOLD_MAX && dtype == TN_FLOAT32)
        value = ref_apply(TN_OPCODE_MAXIMUM, dtype, value, (ref_value){0});
    fault losing = running->fold == TN_FOLD_SUM ? FAULT_lost_duplicate : FAULT_first_duplicate_wins;
    if (planted != losing || !is_duplicate(element))
        ref_store(dtype, buffer, element, value);
}

static ref_value planted_cast(ref_value value, tn_dtype from, tn_dtype to)
{
    if (planted == FAULT_truncated_bfloat16 && from == TN_FLOAT32 && to == TN_BFLOAT16) {
        tn_number single = {.float32 = (float)value.real};
        single.uint32 &= 0xffff0000;
        return (ref_value){.real = single.float32};
    }
    if (planted == FAULT_wrapping_cast && tn_dtype_in(from, TN_FLOATS) &&
        tn_dtype_in(to, TN_INTEGERS))
        return ref_cast(ref_cast(value, from, TN_INT64), TN_INT64, to);
    return ref_cast(value, from, to);
}

/* Float32 opcodes as they get written. False leaves the right result. */
static bool hasty_float(tn_opcode opcode, float a, float b, float *result)
{
    if (planted == FAULT_reciprocal_divide && opcode == TN_OPCODE_DIVIDE)
        *result = a * (1 / b);
    else if (planted == FAULT_fast_exp && opcode == TN_OPCODE_EXP)
        *result = exp2f(a * 1.44269504F);
    else if (planted == FAULT_tanh_overflow && opcode == TN_OPCODE_TANH)
        *result = expm1f(2 * a) / (expm1f(2 * a) + 2);
    else if (planted == FAULT_naive_log1p && opcode == TN_OPCODE_LOG1P)
        *result = logf(1 + a);
    else if (planted == FAULT_round_half_away && opcode == TN_OPCODE_ROUND)
        *result = roundf(a);
    else if (planted == FAULT_lost_sign_of_zero && opcode == TN_OPCODE_NEGATIVE)
        *result = a == 0 ? 0 : -a;
    else if (planted == FAULT_flushed_subnormals && opcode == TN_OPCODE_MULTIPLY)
        *result = (float)flushed(flushed(a) * flushed(b));
    else
        return false;
    return true;
}

/* ref folds float32 in float64. */
static ref_value apply_in_fold(tn_opcode opcode, tn_dtype dtype, ref_value a, ref_value b)
{
    bool floats = tn_dtype_in(dtype, TN_FLOATS);
    if (planted == FAULT_max_loses_nan && opcode == TN_OPCODE_MAXIMUM && floats &&
        isnan(a.real) != isnan(b.real))
        return isnan(a.real) ? b : a;
    if (planted == FAULT_last_tie && opcode == TN_OPCODE_LESS)
        opcode = TN_OPCODE_LESS_EQUAL;
    return ref_apply(opcode, dtype, a, b);
}

ref_value planted_apply(tn_opcode opcode, tn_dtype dtype, ref_value a, ref_value b)
{
    float single;
    if (running->kind == TN_KERNEL_REDUCE)
        return apply_in_fold(opcode, dtype, a, b);
    bool unary = tn_opcode_info_of(opcode)->argument_count == 1;
    if (dtype == TN_FLOAT32 &&
        hasty_float(opcode, (float)a.real, unary ? 0 : (float)b.real, &single))
        return (ref_value){.real = single};
    if (planted == FAULT_double_as_single && dtype == TN_FLOAT64 && opcode == TN_OPCODE_SQRT)
        return (ref_value){.real = sqrtf((float)a.real)};
    if (planted == FAULT_int64_through_double && dtype == TN_INT64 && opcode == TN_OPCODE_ADD)
        return ref_cast((ref_value){.real = (double)a.integer + (double)b.integer}, TN_FLOAT64,
                        dtype);
    if (planted == FAULT_shift_wraps && opcode == TN_OPCODE_SHIFT_LEFT)
        b.bits &= 8 * tn_dtype_size(dtype) - 1;
    return ref_apply(opcode, dtype, a, b);
}

void planted_apply_each(const tn_instruction *step, tn_dtype dtype, const ref_value *a,
                        const ref_value *b, const ref_value *c, int count, ref_value *to)
{
    ref_apply_each(step, dtype, a, b, c, count, to);
    for (int i = 0; planted && i < count; i++) {
        if (step->opcode == TN_OPCODE_CAST)
            to[i] = planted_cast(a[i], dtype, step->dtype);
        else if (step->opcode >= TN_OPCODE_ADD)
            to[i] = planted_apply(step->opcode, dtype, a[i], b[i]);
    }
}

/* ---- Float32 sums of a kernel of its own ---- */

static float sum_of(const tn_launch *launch, int64_t first, int64_t count, fault chosen,
                    bool reversed)
{
    float sum = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t element = launch->inputs->offset, rest = first + (reversed ? count - 1 - i : i);
        for (int axis = launch->rank - 1; axis >= 0; rest /= launch->shape[axis--])
            element += rest % launch->shape[axis] * launch->inputs->strides[axis];
        sum += ((const float *)launch->inputs->buffer)[element];
        sum = chosen == FAULT_half_accumulator ? (float)with_11_bits(sum) : sum;
    }
    return sum;
}

bool sum_with_fault(fault chosen, const tn_kernel_spec *spec, const tn_launch *launch)
{
    if ((chosen != FAULT_half_accumulator && chosen != FAULT_unordered_sum) ||
        spec->kind != TN_KERNEL_REDUCE || spec->fold != TN_FOLD_SUM ||
        spec->output_dtype != TN_FLOAT32 || spec->program->instruction_count != 1)
        return false;
    int64_t outer = 1, inner = 1;
    for (int axis = 0; axis < launch->rank; axis++)
        *(axis < launch->rank - launch->inner_rank ? &outer : &inner) *= launch->shape[axis];
    bool reversed = chosen == FAULT_unordered_sum && one_in(2);
    for (int64_t i = 0; i < outer; i++) {
        int64_t element = launch->outputs->offset, rest = i * inner;
        for (int axis = launch->rank - 1; axis >= 0; rest /= launch->shape[axis--])
            element += rest % launch->shape[axis] * launch->outputs->strides[axis];
        ((float *)launch->outputs->buffer)[element] =
            sum_of(launch, i * inner, inner, chosen, reversed);
    }
    return true;
}
