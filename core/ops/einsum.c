/* einsum: sums of products, as a matrix product for each pair of operands. */
#include "ops/equation.h"

#include <math.h>
#include <string.h>

/* The operands still to be contracted. The equation's terms follow them as they change. */
typedef struct contraction {
    tn_equation equation;
    tn_tensor *operands[TN_MAX_INPUTS];
} contraction;

static bool has(const tn_shape *term, int64_t label)
{
    return tn_axis_labelled(term, label) >= 0;
}

/* Whether the result has the label, or an operand other than these two. */
static bool is_needed(const tn_equation *equation, int64_t label, int first, int second)
{
    for (int i = 0; i < equation->count; i++)
        if (i != first && i != second && has(&equation->terms[i], label))
            return true;
    return has(&equation->result, label);
}

/* Takes diagonals, drops the axes that broadcast, and sums over those that nothing else has. */
static void simplify(contraction *c, int operand)
{
    tn_shape *term = &c->equation.terms[operand], lone = {0};
    tn_tensor *x = c->operands[operand];
    uint32_t summed = 0;
    for (int axis = term->rank - 1; axis >= 0; axis--) {
        int first = tn_axis_labelled(term, term->sizes[axis]);
        if (first != axis)
            x = tn_take_along_axis(x, tn_positions_along(term->rank, first, tn_size(x, axis)),
                                   axis);
        if (first != axis || tn_size(x, axis) == 1) {
            x = tn_squeeze(x, TN_AXES(axis));
            *term = tn_shape_reduced(term, 1U << axis, false);
        }
    }
    for (int axis = 0; axis < term->rank; axis++) {
        if (!is_needed(&c->equation, term->sizes[axis], operand, operand)) {
            lone.sizes[lone.rank++] = axis;
            summed |= 1U << axis;
        }
    }
    c->operands[operand] = summed ? tn_convert(tn_sum(x, lone, false), tn_dtype_of(x)) : x;
    *term = tn_shape_reduced(term, summed, false);
}

/* The labels of a pair, by the part that they play in (batch, rows, inner) by (batch, inner,
 * columns). */
enum { BATCH, ROWS, INNER, COLUMNS, PARTS };

static void sort_labels(const tn_equation *equation, int first, int second, tn_shape *parts)
{
    const tn_shape *a = &equation->terms[first], *b = &equation->terms[second];
    for (int part = 0; part < PARTS; part++)
        parts[part].rank = 0;
    for (int axis = 0; axis < a->rank; axis++) {
        int64_t label = a->sizes[axis];
        tn_shape *part = &parts[!has(b, label)                              ? ROWS
                                : is_needed(equation, label, first, second) ? BATCH
                                                                            : INNER];
        part->sizes[part->rank++] = label;
    }
    for (int axis = 0; axis < b->rank; axis++)
        if (!has(a, b->sizes[axis]))
            parts[COLUMNS].sizes[parts[COLUMNS].rank++] = b->sizes[axis];
}

static int64_t size_of(const tn_equation *equation, const tn_shape *labels)
{
    tn_shape shape = tn_shape_of_term(equation, labels);
    return tn_shape_count(&shape);
}

/* The pair with the smallest product, among those that share an axis if any do. */
static void choose_pair(const tn_equation *equation, int *first, int *second)
{
    double least = INFINITY;
    for (int i = 0; i < equation->count; i++) {
        for (int k = i + 1; k < equation->count; k++) {
            tn_shape parts[PARTS];
            sort_labels(equation, i, k, parts);
            double cost = (double)size_of(equation, &parts[BATCH]) *
                          (double)size_of(equation, &parts[ROWS]) *
                          (double)size_of(equation, &parts[COLUMNS]);
            cost *= parts[BATCH].rank + parts[INNER].rank ? 1 : 0x1p200;
            if (cost < least) {
                least = cost;
                *first = i;
                *second = k;
            }
        }
    }
}

/* Adds the axis of each of the labels that the term has. */
static void add_axes(tn_shape *axes, const tn_shape *term, const tn_shape *labels)
{
    for (int i = 0; i < labels->rank; i++)
        if (has(term, labels->sizes[i]))
            axes->sizes[axes->rank++] = tn_axis_labelled(term, labels->sizes[i]);
}

static tn_tensor *as_matrices(const contraction *c, int operand, const tn_shape *parts, int rows,
                              int columns)
{
    const int order[] = {BATCH, rows, columns};
    tn_shape axes = {0}, shape = {.rank = 3};
    for (int i = 0; i < 3; i++) {
        add_axes(&axes, &c->equation.terms[operand], &parts[order[i]]);
        shape.sizes[i] = size_of(&c->equation, &parts[order[i]]);
    }
    return tn_reshape(tn_permute_dims(c->operands[operand], axes), shape);
}

static tn_status contract_pair(contraction *c)
{
    tn_equation *equation = &c->equation;
    int first = 0, second = 1;
    tn_shape parts[PARTS];
    choose_pair(equation, &first, &second);
    sort_labels(equation, first, second, parts);
    tn_tensor *a = as_matrices(c, first, parts, ROWS, INNER);
    tn_tensor *b = as_matrices(c, second, parts, INNER, COLUMNS);
    tn_shape *term = &equation->terms[first];
    if (tn_shape_splice(&parts[BATCH], parts[BATCH].rank, 0, &parts[ROWS], term) ||
        tn_shape_splice(term, term->rank, 0, &parts[COLUMNS], term))
        return tn_fail_in(TN_ERROR_SHAPE, "the product of two operands");
    tn_tensor *product = parts[INNER].rank ? tn_matmul(a, b) : tn_multiply(a, b);
    c->operands[first] = tn_reshape(product, tn_shape_of_term(equation, term));
    c->operands[second] = c->operands[--equation->count];
    equation->terms[second] = equation->terms[equation->count];
    return tn_status_of(c->operands[first]);
}

static tn_status einsum_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_equation equation;
    tn_status status = tn_read_equation(call->attributes[0].text, call->inputs, &equation);
    if (status)
        return status;
    inference->outputs[0].shape = tn_shape_of_term(&equation, &equation.result);
    status = tn_promote_inputs(call, 0, &inference->operand_dtype);
    inference->outputs[0].dtype = inference->operand_dtype;
    return status;
}

static tn_tensor *einsum_lower(const tn_op_call *call)
{
    contraction c;
    tn_equation *equation = &c.equation;
    memcpy(c.operands, call->inputs, sizeof c.operands);
    tn_status status = tn_read_equation(call->attributes[0].text, call->inputs, equation);
    /* Twice, since an axis that one operand drops may leave another alone with it. */
    for (int i = 0; !status && i < 2 * equation->count; i++)
        simplify(&c, i % equation->count);
    while (!status && equation->count > 1)
        status = contract_pair(&c);
    if (status)
        return tn_error(status);
    tn_shape axes = {0};
    add_axes(&axes, &equation->terms[0], &equation->result);
    return tn_reshape(tn_permute_dims(c.operands[0], axes),
                      tn_shape_of_term(equation, &equation->result));
}

static void einsum_samples(tn_sampler *sampler)
{
    /* Each equation, and the axes of its operands: a capital may broadcast. */
    static const char *const cases[][2] = {
        {"ij,jk->ik", "ij,jk"}, {"...ij,...kj->...ik", "ABij,Bkj"},
        {"iij->ji", "iij"},     {"ij,jk,kl->li", "ij,jk,kl"},
        {"i,j", "i,j"},         {"aij,aj->", "Aij,Aj"},
        {"ii", "ii"},           {"i...,i...->...", "iA,iA"}};
    const char *const *chosen = cases[tn_sample_integer(sampler, 0, TN_COUNT(cases) - 1)];
    int64_t sizes[TN_LABELS] = {0};
    for (const char *label = "ABijkl"; *label; label++)
        sizes[(int)*label] = tn_sample_size(sampler, *label == 'j' ? 34 : 5);
    tn_attribute_set_text(tn_sample_attribute(sampler, 0), chosen[0]);
    tn_shape shape = {0};
    for (const char *label = chosen[1]; *label; label++) {
        if (*label != ',')
            shape.sizes[shape.rank++] =
                *label < 'a' && tn_sample_integer(sampler, 0, 2) == 0 ? 1 : sizes[(int)*label];
        if (label[1] == ',' || !label[1]) {
            tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
            shape.rank = 0;
        }
    }
}

static const tn_attribute_def einsum_attributes[] = {
    {.name = "equation", .type = TN_ATTRIBUTE_TEXT, .required = true}};

TN_BUILTIN(einsum, .summary = "sums of products, as an equation such as ij,jk->ik says",
           TN_MANY_INPUTS, TN_ATTRIBUTES(einsum_attributes), .flags = TN_OP_INLINE,
           .infer = einsum_infer, .lower = einsum_lower, .samples = einsum_samples);

tn_tensor *tn_einsum(const char *equation, tn_tensor *const *operands, int count)
{
    tn_attribute text;
    tn_status status = tn_attribute_set_text(&text, equation);
    return status ? tn_error(tn_fail_in(status, "einsum"))
                  : tn_apply_to_list(&einsum_op, operands, count, &text);
}
