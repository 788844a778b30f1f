/* Derivatives against finite differences. All backends share the gradient formulas, so no backend
 * can vouch for them.
 *
 * With random cotangents w, level 1 is the number sum(w * op(x)). With random weights r, level 2 is
 * sum(r * gradient of level 1). The gradient of each, for every x and w, is held to a central
 * difference along a random direction. */
#include "check/suite.h"

#include <tenon/autograd.h>

#include <math.h>

enum { MAX_VARIABLES = TN_MAX_INPUTS + TN_MAX_OUTPUTS };

/* An op that lacks float64 is checked in float32, with longer steps and a wider bound. */
typedef struct precision {
    double coarse_step, fine_step;
    double rounding;  /* of a value, with room for the op's own errors */
    double tolerance; /* of a derivative */
    double agreement; /* the share of the bound within which the two steps must agree */
    double tiny_step; /* if not 0, a failure is confirmed at this step */
} precision;

static const precision in_float64 = {0x1p-17, 0x1p-19, 0x1p-46, 1e-6, 1, 0};
static const precision in_float32 = {0x1p-7, 0x1p-9, 0x1p-22, 1e-2, 0.25, 0x1p-14};

static const precision *precision_of(const tn_case *c)
{
    return c->dtype == TN_FLOAT64 ? &in_float64 : &in_float32;
}

typedef struct problem {
    tn_case *c;
    tn_tensor *variables[MAX_VARIABLES]; /* the inputs, then the cotangents */
    tn_tensor *weights[MAX_VARIABLES];
    int count;
} problem;

static bool varies(const problem *p, int variable)
{
    return p->weights[variable] != NULL;
}

/* State that the op writes starts afresh each time. */
static tn_status run_op(const tn_case *c, tn_tensor *const *given, tn_tensor **outputs, int *count)
{
    tn_tensor *inputs[TN_MAX_INPUTS];
    for (int i = 0; i < c->sampler.input_count; i++)
        inputs[i] = given[i] && c->op->def.writes >> i & 1 ? tn_copy(given[i]) : given[i];
    return tn_apply_outputs(c->op, inputs, c->sampler.input_count, c->sampler.attributes, outputs,
                            count);
}

static tn_tensor *dot(tn_tensor *a, tn_tensor *b)
{
    return tn_sum(tn_multiply(tn_astype(a, TN_FLOAT64), b), TN_ALL_AXES, false);
}

static tn_tensor *gradient(tn_tensor *value, tn_tensor *variable, bool create_graph)
{
    tn_tensor *result;
    if (!tn_requires_grad(value))
        return tn_failed(value) ? value : tn_zeros_like(variable);
    tn_grad(value, &variable, 1, &(tn_grad_options){.create_graph = create_graph}, &result);
    return result;
}

static tn_tensor *evaluate(const problem *p, int level, bool create_graph)
{
    const tn_sampler *sampler = &p->c->sampler;
    tn_tensor *outputs[TN_MAX_OUTPUTS], *first = tn_zeros(TN_RANK0, TN_FLOAT64), *second = first;
    int count;
    tn_status status = run_op(p->c, p->variables, outputs, &count);
    if (status)
        return tn_error(status);
    for (int i = 0; i < count; i++)
        if (varies(p, sampler->input_count + i))
            first = tn_add(first, dot(outputs[i], p->variables[sampler->input_count + i]));
    for (int i = 0; level == 2 && i < sampler->input_count; i++)
        if (varies(p, i))
            second =
                tn_add(second, dot(gradient(first, p->variables[i], create_graph), p->weights[i]));
    return level == 1 ? first : second;
}

/* `noise` is what the rounding of the two values can add. */
static tn_status difference(problem p, int level, int variable, double step, double *slope,
                            double *noise)
{
    tn_tensor *start = p.variables[variable];
    double ends[2] = {0};
    tn_status status = TN_OK;
    for (int side = 0; !status && side < 2; side++) {
        tn_tensor *move = tn_multiply(p.weights[variable], tn_scalar(side ? step : -step));
        p.variables[variable] = tn_parameter(tn_add(start, move));
        status = tn_item(evaluate(&p, level, false), &ends[side]);
    }
    *slope = (ends[1] - ends[0]) / (2 * step);
    *noise = precision_of(p.c)->rounding * (1 + fabs(ends[0])) / step;
    return status;
}

static tn_status check_one(const problem *p, int level, int variable, tn_case_report *report)
{
    const precision *limits = precision_of(p->c);
    double exact = 0, coarse = 0, fine = 0, noise = 0;
    tn_tensor *whole = gradient(evaluate(p, level, true), p->variables[variable], false);
    tn_status status = tn_item(dot(whole, p->weights[variable]), &exact);
    if (!status)
        status = difference(*p, level, variable, limits->coarse_step, &coarse, &noise);
    if (!status)
        status = difference(*p, level, variable, limits->fine_step, &fine, &noise);
    /* Two steps that disagree have met a kink, a jump or a NaN. */
    double bound = limits->tolerance * (1 + fabs(fine)) + noise;
    if (status || !(fabs(coarse - fine) <= limits->agreement * bound))
        return status;
    /* To long steps, a staircase looks like a slope. */
    double tiny = fine;
    if (limits->tiny_step && fabs(exact - fine) > bound)
        status = difference(*p, level, variable, limits->tiny_step, &tiny, &noise);
    if (status || fabs(tiny - exact) < fabs(tiny - fine))
        return status;
    report->worst = fmax(report->worst, fabs(exact - fine) / bound);
    if (fabs(exact - fine) <= bound) {
        report->verdict = TN_VERDICT_PASSED;
        return TN_OK;
    }
    int inputs = p->c->sampler.input_count;
    return tn_fail(
        TN_ERROR_CHECK,
        "%s: the %s derivative for %s %d, of shape %s, is %.9g along a random direction, "
        "but finite differences give %.9g (bound %.3g)",
        p->c->op->def.name, level == 1 ? "first" : "second",
        variable < inputs ? "input" : "the cotangent of output",
        variable < inputs ? variable : variable - inputs,
        tn_shape_text(p->variables[variable]->layout.shape).text, exact, fine, bound);
}

static tn_status pose(problem *p, bool *measurable)
{
    tn_case *c = p->c;
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    int count, inputs = c->sampler.input_count;
    tn_status status = run_op(c, c->inputs, outputs, &count);
    p->count = inputs + count;
    for (int i = 0; !status && i < p->count; i++) {
        tn_tensor *x = p->variables[i] = i < inputs ? c->inputs[i] : outputs[i - inputs];
        uint32_t fixed =
            i < inputs ? c->op->def.writes >> i : c->op->def.constant_outputs >> (i - inputs);
        if (!x || x->form != TN_FORM_STORED || x->dtype != c->dtype || fixed & 1)
            continue;
        *measurable |= i >= inputs;
        p->variables[i] = tn_parameter(i < inputs ? x : tn_case_random_like(c, x));
        p->weights[i] = tn_case_random_like(c, x);
        status = tn_status_of(p->variables[i]);
    }
    return status;
}

void tn_check_gradients(tn_case *c, tn_case_report *report)
{
    problem p = {.c = c};
    bool measurable = false;
    tn_status status = pose(&p, &measurable);
    report->verdict = TN_VERDICT_SKIPPED;
    report->message = measurable ? "the op is not smooth here" : "no output has the case's dtype";
    /* Where there is no first derivative to confirm, as at a NaN, there is no second. */
    bool has_second = c->op->def.gradient_order != 1;
    for (int level = 1;
         measurable && level <= 1 + (has_second && report->verdict == TN_VERDICT_PASSED); level++)
        for (int i = 0; !status && i < (level == 1 ? c->sampler.input_count : p.count); i++)
            if (varies(&p, i))
                status = check_one(&p, level, i, report);
    if (status)
        report->verdict = TN_VERDICT_FAILED;
}
