/* A binary op whose result replaces its first operand. */
#include "ops/ops.h"

#include <string.h>

enum { DESTINATION, SOURCE };

typedef struct associative {
    const char *name;
    tn_tensor *(*reduce)(tn_tensor *x, tn_shape axes, bool keepdims); /* NULL if it has none */
} associative;

static const associative *associative_named(const char *name)
{
    static const associative all[] = {
        {"add", tn_sum},       {"multiply", tn_prod},   {"maximum", tn_max},
        {"minimum", tn_min},   {"logical_and", tn_all}, {"logical_or", tn_any},
        {"logical_xor", NULL}, {"bitwise_and", NULL},   {"bitwise_or", NULL},
        {"bitwise_xor", NULL}, {"gcd", NULL},           {"lcm", NULL}};
    for (int i = 0; i < TN_COUNT(all); i++)
        if (strcmp(all[i].name, name) == 0)
            return &all[i];
    return NULL;
}

static tn_status accumulate_infer(const tn_op_call *call, tn_inference *inference)
{
    const char *name = call->attributes[0].text;
    const tn_shape *destination = tn_input_shape(call, DESTINATION);
    const tn_op *op;
    tn_shape shape;
    tn_status status = tn_op_find(name, &op);
    if (status)
        return status;
    if (op->def.input_count != 2 || !(op->def.flags & TN_OP_ELEMENTWISE) || op->def.writes)
        return tn_fail(TN_ERROR_ARGUMENT, "\"%s\" is not an element-wise op of two inputs", name);
    if (tn_broadcast_inputs(call, &shape))
        return TN_ERROR_SHAPE;
    bool folds = !tn_shape_equal(&shape, destination);
    if (folds && !associative_named(name))
        return tn_fail(TN_ERROR_SHAPE, "%s is not associative, so it cannot fold shape %s into %s",
                       name, tn_shape_text(shape).text, tn_shape_text(*destination).text);
    inference->output_count = 0;
    if (!folds && call->inputs[SOURCE]->form != TN_FORM_SCALAR)
        return TN_OK;
    /* Half types round once, as the result is written. */
    inference->unconverted = 1U << DESTINATION;
    status = tn_promote_inputs(call, 0, &inference->operand_dtype);
    inference->operand_dtype = tn_compute_dtype(inference->operand_dtype);
    return status;
}

/* Joins the two halves of an axis until one element is left. */
static tn_tensor *fold_by_halves(const char *name, tn_tensor *x, int axis)
{
    for (int64_t size = tn_size(x, axis); size > 1; size -= size / 2) {
        int64_t half = size / 2;
        tn_tensor *pair[] = {tn_narrow(x, axis, 0, half), tn_narrow(x, axis, half, 2 * half)};
        tn_tensor *joined = tn_call(name, pair, 2, NULL);
        x = size % 2 ? tn_concat(TN_INPUTS(joined, tn_narrow(x, axis, 2 * half, size)), 2, axis)
                     : joined;
    }
    return x;
}

static tn_tensor *fold_to(const associative *how, tn_tensor *x, const tn_shape *target)
{
    tn_shape axes = {0}, shape = x->layout.shape;
    for (int axis = 0, own = target->rank - shape.rank; axis < shape.rank; axis++, own++)
        if (shape.sizes[axis] != 1 && (own < 0 || target->sizes[own] == 1))
            axes.sizes[axes.rank++] = axis;
    if (how->reduce && axes.rank)
        x = tn_convert(how->reduce(x, axes, true), x->dtype);
    for (int i = 0; !how->reduce && i < axes.rank; i++)
        x = fold_by_halves(how->name, x, (int)axes.sizes[i]);
    while (tn_rank(x) > target->rank)
        x = tn_squeeze(x, TN_AXES(0));
    return x;
}

static tn_tensor *accumulate_lower(const tn_op_call *call)
{
    const char *name = call->attributes[0].text;
    const associative *how = associative_named(name);
    tn_tensor *destination = call->inputs[DESTINATION], *source = call->inputs[SOURCE];
    if (source->count == 0 || destination->count == 0)
        return destination;
    if (how)
        source = fold_to(how, source, &destination->layout.shape);
    tn_status status = tn_call_into(destination, name, TN_INPUTS(destination, source), 2, NULL);
    return status ? tn_error(status) : destination;
}

static void accumulate_samples(tn_sampler *sampler)
{
    static const char *const names[] = {"add",     "multiply",    "maximum",
                                        "minimum", "logical_xor", "subtract"};
    int64_t choice =
        tn_sample_integer(sampler, 0, TN_COUNT(names) - 1 - (tn_sample_dtype(sampler) == TN_BOOL));
    tn_shape shape = tn_sample_shape(sampler, 0), other = tn_sample_broadcast(sampler, shape);
    bool folds = associative_named(names[choice]) && tn_sample_integer(sampler, 0, 2);
    tn_sample_input(sampler, folds ? other : shape, TN_DOMAIN_ANY);
    tn_sample_input(sampler, folds ? shape : other, TN_DOMAIN_NEAR_ONE);
    tn_attribute_set_text(tn_sample_attribute(sampler, 0), names[choice]);
}

static const tn_attribute_def accumulate_attributes[] = {
    {.name = "operation", .type = TN_ATTRIBUTE_TEXT, .fallback.text = "add"}};

TN_BUILTIN(accumulate,
           .summary = "writes operation(a, b) into a; an associative one folds b to fit",
           .input_count = 2, TN_ATTRIBUTES(accumulate_attributes),
           .flags = TN_OP_KEEPS_HALVES | TN_OP_CONSTANT, .writes = 1U << DESTINATION,
           .infer = accumulate_infer, .lower = accumulate_lower, .samples = accumulate_samples);

/* A broadcast view stands for its one element along each such axis, and that element meets the
 * source as often as the view shows it. */
static void undo_broadcast(tn_tensor **operands)
{
    const tn_layout *layout = &operands[DESTINATION]->layout;
    tn_shape shape = layout->shape;
    if (tn_broadcast_with(&shape, &operands[SOURCE]->layout.shape))
        return;
    tn_tensor *destination = operands[DESTINATION];
    for (int axis = 0; axis < layout->shape.rank; axis++)
        if (layout->strides[axis] == 0 && layout->shape.sizes[axis] > 1)
            operands[DESTINATION] = tn_narrow(operands[DESTINATION], axis, 0, 1);
    if (operands[DESTINATION] == destination)
        return;
    if (operands[SOURCE]->form == TN_FORM_SCALAR)
        operands[SOURCE] = tn_add(tn_scalar_like(destination, 0), operands[SOURCE]);
    operands[SOURCE] = tn_broadcast_to(operands[SOURCE], shape);
}

tn_status tn_accumulate(tn_tensor *destination, tn_tensor *source, const char *operation)
{
    tn_attribute name;
    tn_status status = tn_attribute_set_text(&name, operation);
    if (status)
        return tn_fail_in(status, "accumulate");
    tn_scope *scope = tn_scope_open();
    tn_tensor *operands[] = {destination, source};
    if (!tn_failed(destination) && !tn_failed(source) && associative_named(operation))
        undo_broadcast(operands);
    status = tn_status_of(tn_apply(&accumulate_op, operands, &name));
    tn_scope_close(scope);
    return status;
}
