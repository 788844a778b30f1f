/* The two suites whose cases come from the ops' records. */
#include "check/suite.h"

#include <tenon/autograd.h>

/* About the most elements in an input. */
enum { GRADIENT_BUDGET = 24, USUAL_BUDGET = 700, LARGE_BUDGET = 9000, LONG_BUDGET = 4 };

/* A long axis has a tail after its last full block. A longest one is costly, so most ops take turns
 * at it. */
enum { LONG_SIZE = 4096 + 37, LONGEST_SIZE = 65536 + 37, TURNS = 8 };

static const char *op_name(int position)
{
    const tn_op *op = tn_op_at(position);
    return op ? op->def.name : NULL;
}

static bool is_differentiable(const tn_op_def *def)
{
    return tn_is_differentiable(def) && (def->vjp || def->lower);
}

static uint32_t dtypes_of(const tn_op_def *def)
{
    return def->dtypes ? def->dtypes : TN_ALL_DTYPES;
}

/* False if the op has no such case. One with no `samples` has a single case, which fails. */
static bool name_case(tn_case *c, tn_case_report *report)
{
    static const char *const layouts[TN_CASE_LAYOUTS] = {
        "contiguous", "transposed", "sliced",     "flipped", "misaligned",
        "broadcast",  "empty",      "least rank", "large",   "long"};
    static const char *const data[TN_CASE_DATA] = {"ordinary values", "small integers",
                                                   "edge values"};
    tn_case_name(c, tn_op_at(c->subject), c->number);
    if (!c->op->def.samples) {
        report->number = -1;
        return c->number == 0;
    }
    report->dtype = tn_dtype_name(c->dtype);
    report->layout = layouts[c->layout];
    report->data = data[c->data];
    return tn_dtype_in(c->dtype, dtypes_of(&c->op->def));
}

static tn_status draw(tn_case *c, int64_t budget)
{
    if (!c->op->def.samples)
        return tn_fail(TN_ERROR_CHECK, "%s: its record has no `samples`", c->op->def.name);
    return tn_case_draw(c, c->seed, budget);
}

/* What a plugin's record leaves out has one case each, which is skipped, so that the report shows
 * how much the op covers. */
static bool may_stand_for_gap(const tn_case *c)
{
    return c->op->origin && c->op->def.samples && c->layout == TN_CASE_CONTIGUOUS &&
           c->breadth != TN_BREADTH_RANDOM;
}

static void skip(tn_case_report *report, const char *why)
{
    report->verdict = TN_VERDICT_SKIPPED;
    report->message = why;
}

/* ---- ops: which cases ---- */

/* It moves on from op to op, and with the seed. */
static int turn_of(const tn_case *c)
{
    return (int)(c->seed % 1000) + c->subject;
}

/* The dtype that is `position` places along in a set, going round. */
static tn_dtype dtype_along(uint32_t set, int position)
{
    for (position %= __builtin_popcount(set); position > 0; position--)
        set &= set - 1;
    return (tn_dtype)__builtin_ctz(set);
}

static tn_dtype usual_dtype(const tn_case *c)
{
    uint32_t dtypes = dtypes_of(&c->op->def);
    return tn_dtype_in(TN_FLOAT32, dtypes) ? TN_FLOAT32 : dtype_along(dtypes, turn_of(c) + 1);
}

/* Two cases an op: one in float32, if it has that, and one whose dtype moves on with the turn. */
static bool is_sparing_choice(const tn_case *c)
{
    int turn = turn_of(c);
    if (c->dtype == usual_dtype(c) && (int)c->layout == turn % TN_CASE_EMPTY &&
        c->data == TN_CASE_EDGES)
        return true;
    return c->dtype == dtype_along(dtypes_of(&c->op->def), turn) &&
           (int)c->layout == turn * 2 % TN_CASE_LONG && (int)c->data == turn % 2;
}

/* Sums and named kernels are where sizes choose the code. */
static bool minds_sizes(const tn_case *c)
{
    return c->op->def.flags & TN_OP_EXACT_SUMS || tn_op_has_kernel(c->op, c->device->backend->name);
}

/* Arithmetic, sums and moves are a kernel or two. Another lowering, such as a sort's, can take the
 * oracle seconds on the longest axis. */
static bool affords_longest(const tn_case *c)
{
    uint32_t flags = c->op->def.flags;
    return flags & (TN_OP_ELEMENTWISE | TN_OP_EXACT_SUMS) ||
           (flags & TN_OP_KEEPS_HALVES && !(flags & TN_OP_CONSTANT)) ||
           (c->breadth != TN_BREADTH_USUAL && minds_sizes(c));
}

static bool is_long_choice(const tn_case *c)
{
    if (c->data == TN_CASE_EDGES || c->breadth == TN_BREADTH_SPARING ||
        (c->data == TN_CASE_SMALL_INTEGERS && !affords_longest(c)))
        return false;
    if (c->dtype != usual_dtype(c))
        return c->breadth == TN_BREADTH_ALL && c->dtype == TN_FLOAT16 && minds_sizes(c);
    if (c->breadth == TN_BREADTH_ALL || c->breadth == TN_BREADTH_ONE_SUBJECT)
        return true;
    return turn_of(c) % TURNS == 0 || c->op->def.flags & TN_OP_EXACT_SUMS ||
           (c->data == TN_CASE_ORDINARY && minds_sizes(c));
}

static bool choose_values(tn_case *c, tn_case_report *report)
{
    if (!name_case(c, report))
        return may_stand_for_gap(c) && c->data == TN_CASE_ORDINARY;
    if (!c->op->def.samples)
        return true;
    if (c->layout == TN_CASE_LONG)
        return is_long_choice(c);
    if (c->breadth == TN_BREADTH_SPARING)
        return is_sparing_choice(c);
    /* Each dtype meets each layout. The classes of values take turns, but for the plainest layout,
     * and for the usual dtype of a named kernel, which may decline many cases. */
    return c->breadth == TN_BREADTH_ALL || c->breadth == TN_BREADTH_RANDOM ||
           c->layout == TN_CASE_CONTIGUOUS ||
           (c->dtype == usual_dtype(c) && tn_op_has_kernel(c->op, c->device->backend->name)) ||
           (c->dtype + c->layout + c->seed) % TN_CASE_DATA == c->data;
}

/* ---- ops: one case ---- */

static tn_sum_rule rule_for(const tn_case *c)
{
    if (!(c->op->def.flags & TN_OP_EXACT_SUMS) || c->data == TN_CASE_EDGES)
        return TN_SUMS_ANY_DATA;
    if (c->data == TN_CASE_SMALL_INTEGERS)
        return TN_SUMS_EXACT;
    /* Along a broadcast axis the terms are all alike. */
    return c->layout == TN_CASE_BROADCAST ? TN_SUMS_ANY_DATA : TN_SUMS_ZERO_MEAN;
}

static tn_status run_backward(tn_case *c, tn_tensor *output, tn_watch *watch)
{
    if (!tn_requires_grad(output))
        return TN_OK;
    watch->against = NULL;
    tn_tensor *cotangent = tn_case_random_like(c, output);
    watch->against = c->against;
    watch->sums = TN_SUMS_ANY_DATA;
    return tn_backward_with(output, cotangent);
}

static tn_status draw_and_call(tn_case *c, int64_t budget, tn_watch *watch)
{
    const tn_op_def *def = &c->op->def;
    watch->against = NULL;
    tn_status status = draw(c, budget);
    if (status)
        return status;
    bool backward = is_differentiable(def) && c->layout != TN_CASE_LONG;
    for (int i = 0; backward && i < c->sampler.input_count; i++)
        if (c->inputs[i] && c->inputs[i]->form == TN_FORM_STORED &&
            tn_is_float(c->inputs[i]->dtype) && !(def->writes >> i & 1))
            c->inputs[i] = tn_parameter(c->inputs[i]);
    watch->against = c->against;
    watch->sums = rule_for(c);
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    int count;
    status = tn_apply_outputs(c->op, c->inputs, c->sampler.input_count, c->sampler.attributes,
                              outputs, &count);
    if (!status && !watch->first.counts && count) /* a view: can the device read through it? */
        status = tn_status_of(tn_copy(outputs[0]));
    return !status && count ? run_backward(c, outputs[0], watch) : status;
}

/* Where sizes matter, each axis is the long one in turn. */
static tn_status lengthen_and_call(tn_case *c, tn_watch *watch)
{
    tn_status status = TN_OK;
    c->long_size = c->data == TN_CASE_ORDINARY ? LONG_SIZE : LONGEST_SIZE;
    c->axis_count = 1;
    for (int i = 0; !status && i < (minds_sizes(c) ? c->axis_count : 1); i++) {
        c->long_axis = turn_of(c) / TURNS + i;
        status = draw_and_call(c, LONG_BUDGET, watch);
    }
    return status;
}

static void run_values(tn_case *c, tn_watch *watch, tn_case_report *report)
{
    if (c->op->def.samples && !tn_dtype_in(c->dtype, dtypes_of(&c->op->def))) {
        skip(report, "its record does not declare this dtype");
        return;
    }
    /* Around zero, E[x^2] - E[x]^2 is a good enough variance, and a softmax needs no shift. */
    c->off_centre = c->data == TN_CASE_SMALL_INTEGERS && c->layout % 2 == 0 &&
                    tn_dtype_in(c->dtype, TN_REALS) &&
                    !(c->op->def.flags & (TN_OP_ELEMENTWISE | TN_OP_EXACT_SUMS));
    watch->thorough = true;
    tn_status status =
        c->layout == TN_CASE_LONG && c->op->def.samples
            ? lengthen_and_call(c, watch)
            : draw_and_call(c, c->layout == TN_CASE_LARGE ? LARGE_BUDGET : USUAL_BUDGET, watch);
    report->verdict = status ? TN_VERDICT_FAILED : watch->first.verdict;
    report->message = watch->first.why_skipped;
    report->route = watch->first.route;
    report->worst = watch->worst;
}

/* The subjects of the sparse suite follow the ops, so that a plain check has them. */
static const char *op_or_sparse_name(int position)
{
    int ops = position;
    while (ops > 0 && !tn_op_at(ops - 1))
        ops--;
    return tn_op_at(position) ? op_name(position) : tn_sparse_suite.subject(position - ops);
}

static bool choose_either(tn_case *c, tn_case_report *report)
{
    return (tn_op_at(c->subject) ? choose_values : tn_sparse_suite.choose)(c, report);
}

static void run_either(tn_case *c, tn_watch *watch, tn_case_report *report)
{
    (tn_op_at(c->subject) ? run_values : tn_sparse_suite.run)(c, watch, report);
}

const tn_suite_def tn_ops_suite = {"ops",         false,         op_or_sparse_name,
                                   TN_CASE_COUNT, choose_either, run_either};

/* ---- grads ---- */

/* The widest that the op has. */
static tn_dtype gradient_dtype(const tn_op_def *def)
{
    return (tn_dtype)(31 - __builtin_clz(dtypes_of(def) & TN_ALL_DTYPES));
}

/* NULL if the suite checks all that it can of any op. */
static const char *missing_derivative(const tn_op_def *def)
{
    if (!is_differentiable(def))
        return "its record has no gradient";
    if (!tn_dtype_in(gradient_dtype(def), TN_REALS))
        return "finite differences need float32 or float64";
    return def->gradient_order == 1 ? "its record declares no second derivative" : NULL;
}

static bool choose_gradients(tn_case *c, tn_case_report *report)
{
    if (!name_case(c, report) || !c->op->def.samples)
        return c->number == 0 && !c->op->def.samples;
    if (c->dtype != gradient_dtype(&c->op->def))
        return false;
    if (c->data == TN_CASE_SMALL_INTEGERS)
        return may_stand_for_gap(c) && missing_derivative(&c->op->def);
    return is_differentiable(&c->op->def) && tn_dtype_in(c->dtype, TN_REALS) &&
           c->data == TN_CASE_ORDINARY && c->layout != TN_CASE_BROADCAST &&
           c->layout != TN_CASE_LONG;
}

static void run_gradients(tn_case *c, tn_watch *watch, tn_case_report *report)
{
    (void)watch;
    if (c->data == TN_CASE_SMALL_INTEGERS)
        skip(report, missing_derivative(&c->op->def));
    else if (draw(c, GRADIENT_BUDGET) == TN_OK)
        tn_check_gradients(c, report);
}

const tn_suite_def tn_grads_suite = {"grads",          true,         op_name, TN_CASE_COUNT,
                                     choose_gradients, run_gradients};
