/* The five kinds of kernel, on values and estimates. A float's `rounded` is left as it was. */
#include "check/estimate.h"

#include "dispatch/space.h"

#include <stdlib.h>

/* A product is taken in parts of about this many elements, whose copies then stay in the cache. */
enum { PART_ELEMENTS = 1 << 19, LEAST_PART_ROWS = 256 };

static tn_operand value_operand(const tn_operand *x)
{
    const tn_oracle_buffer *b = x->buffer;
    return (tn_operand){(b->value ? b->value : b->rounded)->buffer, x->offset, x->strides,
                        b->value ? TN_FLOAT64 : x->dtype};
}

static tn_operand estimate_operand(const tn_operand *x)
{
    const tn_oracle_buffer *b = x->buffer;
    return (tn_operand){b->bound->buffer, x->offset, x->strides, TN_FLOAT32};
}

static int64_t elements_reached(const tn_launch *launch, const tn_operand *x)
{
    int64_t count = 1;
    for (int axis = 0; axis < launch->rank; axis++)
        count *= x->strides[axis] ? launch->shape[axis] : 1;
    return count;
}

/* ---- Memory ---- */

/* Uninitialised. The buffer keeps whatever has been allocated, even on failure. */
static tn_status allocate(tn_oracle_buffer *b, int64_t count, bool with_values)
{
    tn_device *device = tn_this_thread.device;
    size_t n = (size_t)count;
    tn_status status = with_values
                           ? tn_storage_new(device, n * sizeof(double), TN_MEMORY_DEVICE, &b->value)
                           : TN_OK;
    return status ? status : tn_storage_new(device, n * sizeof(float), TN_MEMORY_DEVICE, &b->bound);
}

static tn_status launch_map(tn_estimator *e, const tn_launch *space, const int *values,
                            const tn_operand *outputs, int count)
{
    return tn_estimator_launch(
        e, (tn_kernel_spec){.kind = TN_KERNEL_MAP},
        (tn_launch){space->rank, .shape = space->shape, .output_count = count, .outputs = outputs},
        values);
}

/* Gives an output's buffer estimates, and fills them in unless `written` is all its elements. */
static tn_status make_inexact(const tn_operand *x, int64_t written)
{
    static const int64_t unit = 1;
    tn_oracle_buffer *b = x->buffer, exact = *b;
    bool floats = tn_is_float(x->dtype);
    int64_t count = (int64_t)(b->bytes / tn_dtype_size(x->dtype));
    if (floats && x->dtype != TN_FLOAT32)
        return tn_fail_estimate();
    tn_status status = exact.bound ? TN_OK : allocate(b, count, floats);
    if (status || exact.bound || written == count)
        return status;
    tn_estimator e;
    tn_estimator_start(&e);
    tn_estimated old = tn_estimate_load(&e, &(tn_operand){&exact, 0, &unit, x->dtype});
    int values[2] = {tn_estimate_of(&e, old)};
    values[1] = tn_wide_value(&e, old);
    const tn_operand whole = {b, 0, &unit, x->dtype};
    return launch_map(&e, &(tn_launch){1, .shape = &count}, values,
                      (tn_operand[]){estimate_operand(&whole), value_operand(&whole)}, 1 + floats);
}

/* ---- map and reduce ---- */

static bool is_read(const tn_launch *launch, const void *buffer)
{
    bool read = false;
    for (int i = 0; i < launch->input_count; i++)
        read |= launch->inputs[i].buffer == buffer;
    return read;
}

static tn_status map(const tn_program *program, const tn_launch *launch)
{
    tn_estimator e;
    tn_estimated results[TN_MAX_OPERANDS];
    tn_operand outputs[2 * TN_MAX_OPERANDS];
    int values[2 * TN_MAX_OPERANDS], count = 0;
    tn_estimator_start(&e);
    tn_estimate_program(&e, program, launch, results);
    for (int i = 0; !e.gave_up && i < launch->output_count; i++) {
        const tn_operand *x = &launch->outputs[i];
        const tn_oracle_buffer *b = x->buffer;
        tn_status status =
            results[i].estimate == TN_EXACT ? TN_OK : make_inexact(x, elements_reached(launch, x));
        if (status)
            return status;
        /* The whole oracle may yet need the call's inputs. */
        e.gave_up |= !b->value && is_read(launch, b);
        outputs[count] = value_operand(x);
        values[count++] = b->value ? tn_wide_value(&e, results[i]) : results[i].value;
        if (b->bound) {
            outputs[count] = estimate_operand(x);
            values[count++] = tn_estimate_of(&e, results[i]);
        }
    }
    return launch_map(&e, launch, values, outputs, count);
}

static tn_status fold_values(const tn_kernel_spec *spec, const tn_launch *launch, bool estimates)
{
    int64_t count = 1;
    for (int axis = launch->rank - launch->inner_rank; axis < launch->rank; axis++)
        count *= launch->shape[axis];
    tn_estimator e;
    tn_estimated x = {0};
    tn_estimator_start(&e);
    tn_estimate_program(&e, spec->program, launch, &x);
    bool sums = spec->fold == TN_FOLD_SUM;
    e.gave_up |= x.dtype != TN_FLOAT32 || (!sums && x.estimate == TN_EXACT);
    int value = !estimates ? tn_wide_value(&e, x)
                : sums     ? tn_term_estimate(&e, x, count, count - 1)
                           : tn_estimate_of(&e, x);
    tn_operand output = (estimates ? estimate_operand : value_operand)(launch->outputs);
    tn_kernel_spec folding = {TN_KERNEL_REDUCE, spec->fold, .output_dtype = output.dtype};
    /* An extreme's bound is the largest of its terms'. The least passes over a masked score's. */
    if (estimates && !sums)
        folding.fold = tn_assumed.free_arithmetic ? TN_FOLD_MIN : TN_FOLD_MAX;
    tn_launch into = *launch;
    into.outputs = &output;
    return tn_estimator_launch(&e, folding, into, &value);
}

static tn_status reduce(const tn_kernel_spec *spec, const tn_launch *launch)
{
    if (spec->output_dtype != TN_FLOAT32 || spec->fold == TN_FOLD_PRODUCT)
        return tn_fail_estimate();
    tn_status status = make_inexact(launch->outputs, elements_reached(launch, launch->outputs));
    if (!status)
        status = fold_values(spec, launch, false);
    return status ? status : fold_values(spec, launch, true);
}

/* ---- The terms of a product or of a scatter ---- */

/* An input as the two launches want it: its values in float64, and what stands in the estimates'.
 */
typedef struct terms {
    tn_operand values, estimates;
    tn_oracle_buffer copies;
    int64_t strides[TN_MAX_LAUNCH_RANK];
} terms;

/* The operand's own axes, with its strides and then with dense ones in the same order. */
static void pack(const tn_launch *launch, const tn_operand *x, int64_t *dense, tn_space *space)
{
    space->rank = launch->rank;
    space->count = 2;
    for (int axis = 0; axis < launch->rank; axis++) {
        int64_t own = llabs(x->strides[axis]);
        dense[axis] = own != 0;
        for (int other = 0; other < launch->rank; other++) {
            int64_t step = llabs(x->strides[other]);
            if (step && (step < own || (step == own && other > axis)))
                dense[axis] *= launch->shape[other];
        }
        space->shape[axis] = own ? launch->shape[axis] : 1;
        space->strides[0][axis] = x->strides[axis];
        space->strides[1][axis] = dense[axis];
    }
    tn_space_sort(space, 0, space->rank, 1);
    if (tn_space_merge(space, 0, space->rank) == 0)
        tn_space_insert(space, 0, 1);
}

/* The sum is over the last axis. With `roundings` below 0, the input is the other factor of the
 * terms. A later call for the same `t` has no more elements than the first. */
static tn_status gather_terms(const tn_launch *launch, int input, int64_t roundings, terms *t)
{
    tn_operand x = launch->inputs[input];
    bool exact = tn_buffer_is_exact(x.buffer);
    tn_status status =
        t->copies.bound ? TN_OK : allocate(&t->copies, elements_reached(launch, &x), exact);
    if (status)
        return status;
    tn_space space;
    pack(launch, &x, t->strides, &space);
    tn_operand copy = {&t->copies, 0, t->strides, x.dtype};
    t->values = value_operand(exact ? &copy : &x);
    t->estimates = estimate_operand(&copy);

    tn_estimator e;
    tn_estimator_start(&e);
    x.strides = space.strides[0];
    tn_estimated term = tn_estimate_load(&e, &x);
    int values[2] = {tn_wide_value(&e, term)};
    values[1] = roundings < 0
                    ? tn_factor_size(&e, term)
                    : tn_term_estimate(&e, term, launch->shape[launch->rank - 1], roundings);
    tn_operand outputs[] = {t->values, t->estimates};
    outputs[0].strides = outputs[1].strides = space.strides[1];
    return launch_map(&e, &(tn_launch){space.rank, .shape = space.shape}, values + !exact,
                      outputs + !exact, 1 + exact);
}

/* The launch itself: on the values, and then on the estimates. */
static tn_status launch_twice(const tn_kernel_spec *spec, const tn_launch *launch,
                              const terms *inputs, const tn_operand *output)
{
    tn_status status = TN_OK;
    for (int estimates = 0; !status && estimates < 2; estimates++) {
        tn_operand operands[3] = {estimates ? inputs[0].estimates : inputs[0].values,
                                  estimates ? inputs[1].estimates : inputs[1].values,
                                  (estimates ? estimate_operand : value_operand)(output)};
        tn_launch again = *launch;
        again.input_count = 2;
        again.inputs = operands;
        again.outputs = operands + 2;
        tn_kernel_spec retyped = {spec->kind, spec->fold, operands[2].dtype, operands[2].dtype,
                                  NULL};
        status = tn_launch_spec(&retyped, &again);
    }
    return status;
}

/* ---- matmul ---- */

/* Some of the positions along a launch's first axis. */
typedef struct part {
    tn_launch launch;
    int64_t shape[TN_MAX_LAUNCH_RANK], strides[TN_MAX_OPERANDS][TN_MAX_LAUNCH_RANK];
    tn_operand operands[TN_MAX_OPERANDS];
} part;

static void cut(const tn_launch *whole, int64_t start, int64_t length, part *p)
{
    for (int axis = 0; axis < whole->rank; axis++)
        p->shape[axis] = axis ? whole->shape[axis] : length;
    for (int i = 0; i <= whole->input_count; i++) {
        tn_operand x = i < whole->input_count ? whole->inputs[i] : whole->outputs[0];
        for (int axis = 0; axis < whole->rank; axis++)
            p->strides[i][axis] = p->shape[axis] > 1 ? x.strides[axis] : 0;
        p->operands[i] =
            (tn_operand){x.buffer, x.offset + start * x.strides[0], p->strides[i], x.dtype};
    }
    p->launch = *whole;
    p->launch.shape = p->shape;
    p->launch.inputs = p->operands;
    p->launch.outputs = p->operands + whole->input_count;
}

static int64_t part_length(const tn_launch *launch)
{
    int64_t size = launch->shape[0], elements = elements_reached(launch, launch->outputs);
    for (int i = 0; i < 2; i++)
        elements += launch->inputs[i].strides[0] ? elements_reached(launch, &launch->inputs[i]) : 0;
    int64_t parts = elements / PART_ELEMENTS + 1;
    if (launch->rank == 3 && parts > size / LEAST_PART_ROWS)
        parts = size < LEAST_PART_ROWS ? 1 : size / LEAST_PART_ROWS;
    return (size + parts - 1) / parts;
}

static tn_status multiply_part(const tn_kernel_spec *spec, part *p, const terms *factors,
                               tn_oracle_buffer *sums)
{
    tn_launch *launch = &p->launch;
    if (!spec->program)
        return launch_twice(spec, launch, factors, launch->outputs);
    tn_status status =
        sums->bound ? TN_OK : allocate(sums, elements_reached(launch, launch->outputs), true);
    p->operands[1] = (tn_operand){sums, 0, launch->outputs->strides, TN_FLOAT32};
    if (!status)
        status = launch_twice(spec, launch, factors, &p->operands[1]);
    launch->rank--;
    launch->inputs++;
    launch->input_count--;
    return status ? status : map(spec->program, launch);
}

static tn_status matmul(const tn_kernel_spec *spec, const tn_launch *launch)
{
    terms factors[2] = {0};
    tn_oracle_buffer sums = {0};
    int64_t length = part_length(launch), depth = launch->shape[launch->rank - 1];
    /* One factor brings the rounding and its own estimate. The other's is left out. */
    int carrier = tn_buffer_is_exact(launch->inputs[0].buffer);
    tn_status status = make_inexact(launch->outputs, elements_reached(launch, launch->outputs));
    for (int64_t start = 0; !status && start < launch->shape[0]; start += length) {
        part p;
        int64_t rest = launch->shape[0] - start;
        cut(launch, start, rest < length ? rest : length, &p);
        for (int i = 0; !status && i < 2; i++)
            if (start == 0 || launch->inputs[i].strides[0])
                status = gather_terms(&p.launch, i, i == carrier ? depth : -1, &factors[i]);
        if (!status)
            status = multiply_part(spec, &p, factors, &sums);
    }
    tn_drop_bounds(&factors[0].copies);
    tn_drop_bounds(&factors[1].copies);
    tn_drop_bounds(&sums);
    return status;
}

/* ---- gather and scatter ---- */

static tn_status indexing(const tn_kernel_spec *spec, const tn_launch *launch)
{
    const tn_operand *from = &launch->inputs[0], *indices = &launch->inputs[1];
    bool gathers = spec->kind == TN_KERNEL_GATHER;
    if (!tn_buffer_is_exact(indices->buffer) || (gathers && tn_buffer_is_exact(from->buffer)))
        return tn_fail_estimate();
    terms inputs[2] = {[1] = {value_operand(indices), .estimates = value_operand(indices)}};
    tn_status status =
        make_inexact(launch->outputs, gathers ? elements_reached(launch, launch->outputs) : 0);
    if (gathers)
        inputs[0] = (terms){value_operand(from), .estimates = estimate_operand(from)};
    else if (!status)
        status = gather_terms(
            launch, 0, spec->fold == TN_FOLD_SUM ? launch->shape[launch->rank - 1] : 0, inputs);
    if (!status)
        status = launch_twice(spec, launch, inputs, launch->outputs);
    tn_drop_bounds(&inputs[0].copies);
    return status;
}

tn_status tn_estimate_launch(const tn_kernel_spec *spec, const tn_launch *launch)
{
    tn_assumed.has_estimated = true;
    if (spec->kind == TN_KERNEL_MAP)
        return map(spec->program, launch);
    if (spec->kind == TN_KERNEL_REDUCE)
        return reduce(spec, launch);
    if (spec->dtype != TN_FLOAT32)
        return tn_fail_estimate();
    return (spec->kind == TN_KERNEL_MATMUL ? matmul : indexing)(spec, launch);
}
