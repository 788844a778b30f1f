/* The suite that holds compiled graphs to eager code on the same device: random functions, and then
 * each op by itself. Both sides start from the same values, in tensors of their own. */
#include "check/random_graph.h"
#include "check/suite.h"
#include "graph/graph.h"
#include "graph/passes.h"

#include <tenon/tenon.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CASES = 400, SPARING_CASES = 2, OP_BUDGET = 300, OP_TURNS = 32, RUNS = 3 };
enum { EAGER, COMPILED, SIDES };

/* Where sums may be taken in another order, two right results lie this many roundings apart at
 * most, counted on the tensor's largest value: some thirty ops, each a sum of some hundred terms.
 */
#define ROUNDINGS 4096

static const char *subject_name(int position)
{
    static const char *const families[TN_GRAPH_FAMILIES] = {"random.elementwise", "random.sums",
                                                            "random.layers"};
    const tn_op *op = position < TN_GRAPH_FAMILIES ? NULL : tn_op_at(position - TN_GRAPH_FAMILIES);
    return position < TN_GRAPH_FAMILIES ? families[position] : op ? op->def.name : NULL;
}

/* ---- Comparing ---- */

static tn_status compare_values(const tn_number *eager, const tn_number *compiled,
                                const tn_tensor *like, bool exact, double *worst)
{
    bool is_float = tn_is_float(like->dtype);
    double largest = 1;
    for (int64_t i = 0; is_float && i < like->count; i++)
        largest = isfinite(eager[i].float64) ? fmax(largest, fabs(eager[i].float64)) : largest;
    double bound = exact || !is_float
                       ? 0
                       : ldexp(ROUNDINGS * largest, -tn_float_format_of(like->dtype).precision);
    for (int64_t i = 0; i < like->count; i++) {
        if (eager[i].uint64 == compiled[i].uint64 ||
            (is_float && isnan(eager[i].float64) && isnan(compiled[i].float64)))
            continue;
        double error = fabs(eager[i].float64 - compiled[i].float64);
        if (bound == 0 || !(error <= bound))
            return tn_fail(TN_ERROR_CHECK,
                           "element %" PRId64 " of shape %s is %s compiled, and %s eager", i,
                           tn_shape_text(like->layout.shape).text,
                           tn_value_text(compiled[i], like->dtype).text,
                           tn_value_text(eager[i], like->dtype).text);
        *worst = fmax(*worst, error / bound);
    }
    return TN_OK;
}

static tn_status compare(const char *what, tn_tensor *eager, tn_tensor *compiled, bool exact,
                         double *worst)
{
    if (tn_failed(eager) || tn_failed(compiled))
        return tn_fail_in(tn_status_of(tn_failed(eager) ? eager : compiled), what);
    if (eager->dtype != compiled->dtype ||
        !tn_shape_equal(&eager->layout.shape, &compiled->layout.shape))
        return tn_fail(TN_ERROR_CHECK, "%s has another shape or dtype when it is compiled", what);
    size_t count = (size_t)eager->count;
    tn_number *values = calloc(2 * count + 1, sizeof *values);
    tn_dtype dtype = tn_comparison_dtype(eager->dtype);
    tn_status status =
        values ? tn_read(eager, values, eager->count, dtype) : tn_fail_host_memory(count);
    if (!status && !(status = tn_read(compiled, values + count, eager->count, dtype)))
        status = compare_values(values, values + count, eager, exact, worst);
    free(values);
    return status ? tn_fail_in(status, what) : TN_OK;
}

static tn_status compare_gradients(const char *what, tn_tensor *eager, tn_tensor *compiled,
                                   bool exact, double *worst)
{
    if (tn_has_grad(eager) != tn_has_grad(compiled))
        return tn_fail(TN_ERROR_CHECK, "%s is there on one side only", what);
    return tn_has_grad(eager) ? compare(what, tn_grad_of(eager), tn_grad_of(compiled), exact, worst)
                              : TN_OK;
}

/* ---- Random functions ---- */

/* The same for the same dice. */
static tn_tensor *random_values(const tn_random_graph *graph, tn_sampler dice, tn_shape shape)
{
    int64_t count = tn_shape_count(&shape);
    double *values = calloc((size_t)count, sizeof *values);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = graph->family == TN_GRAPHS_SUMS ? (double)tn_sample_integer(&dice, -3, 3)
                                                    : 2 * tn_sample_fraction(&dice) - 1;
    tn_tensor *x = tn_astype(tn_from_data(values, shape, TN_FLOAT64), graph->dtype);
    free(values);
    return x;
}

static tn_dtype random_dtype(const tn_case *c)
{
    static const tn_dtype dtypes[] = {TN_FLOAT32, TN_FLOAT32, TN_FLOAT64,
                                      TN_FLOAT32, TN_FLOAT16, TN_BFLOAT16};
    return c->subject == TN_GRAPHS_SUMS
               ? TN_FLOAT64
               : dtypes[c->number / TN_GRADIENT_WAYS % (c->subject == TN_GRAPHS_LAYERS ? 3 : 6)];
}

static tn_random_graph draw_graph(const tn_case *c, tn_sampler *dice)
{
    tn_random_graph graph = {.family = (tn_graph_family)c->subject,
                             .gradients =
                                 (tn_graph_gradients)((c->number + c->subject) % TN_GRADIENT_WAYS),
                             .dtype = random_dtype(c),
                             .seed = tn_sample_bits(dice)};
    graph.length = (int)tn_sample_integer(dice, 3, c->breadth == TN_BREADTH_SPARING ? 6 : 24);
    graph.rows = tn_sample_integer(dice, 1, 6);
    graph.columns = tn_sample_integer(dice, 2, c->number % 8 ? 9 : 70);
    graph.weight =
        tn_parameter(random_values(&graph, *dice, TN_SHAPE(graph.columns, graph.columns)));
    graph.state = random_values(&graph, *dice, TN_SHAPE(graph.rows, graph.columns));
    graph.generator = tn_generator(graph.seed);
    return graph;
}

/* The second is a view, at an offset. */
static void draw_inputs(const tn_random_graph *graph, tn_sampler dice, int64_t batch,
                        tn_tensor **inputs)
{
    inputs[0] = random_values(graph, dice, TN_SHAPE(batch, graph->rows, graph->columns));
    tn_sample_bits(&dice);
    inputs[1] = random_values(graph, dice, TN_SHAPE(batch + 1, graph->columns, graph->rows));
    inputs[1] = tn_matrix_transpose(tn_slice(inputs[1], TN_CUTS(TN_RANGE(1, TN_END))));
    if (graph->gradients == TN_GRADIENTS_OUTSIDE)
        inputs[0] = tn_parameter(inputs[0]);
}

static tn_status run_both(tn_random_graph *sides, tn_graph *compiled, tn_sampler dice,
                          int64_t batch, double *worst)
{
    tn_tensor *inputs[SIDES][TN_RANDOM_INPUTS], *outputs[SIDES][TN_RANDOM_OUTPUTS];
    tn_status status = TN_OK;
    for (int side = EAGER; !status && side < SIDES; side++) {
        draw_inputs(&sides[side], dice, batch, inputs[side]);
        status = side == EAGER ? tn_random_function(&sides[side], inputs[side], outputs[side])
                               : tn_graph_run(compiled, inputs[side], TN_RANDOM_INPUTS,
                                              outputs[side], TN_RANDOM_OUTPUTS);
        if (!status && sides[side].gradients == TN_GRADIENTS_OUTSIDE)
            status = tn_backward_with(outputs[side][0], inputs[side][1]);
    }
    bool exact = sides->family != TN_GRAPHS_LAYERS;
    for (int i = 0; !status && i < TN_RANDOM_OUTPUTS; i++)
        status = compare("an output", outputs[EAGER][i], outputs[COMPILED][i], exact, worst);
    if (status ||
        (status = compare("the state", sides[EAGER].state, sides[COMPILED].state, exact, worst)) ||
        (status =
             compare("the weight", sides[EAGER].weight, sides[COMPILED].weight, exact, worst)) ||
        (status = compare("the generator", sides[EAGER].generator, sides[COMPILED].generator, true,
                          worst)) ||
        (status = compare_gradients("an input's gradient", inputs[EAGER][0], inputs[COMPILED][0],
                                    exact, worst)))
        return status;
    return compare_gradients("the weight's gradient", sides[EAGER].weight, sides[COMPILED].weight,
                             exact, worst);
}

/* Differences that are right must not grow from run to run. */
static tn_status level(const tn_random_graph *sides)
{
    if (sides->family != TN_GRAPHS_LAYERS)
        return TN_OK;
    bool recording = tn_set_grad_mode(false);
    tn_status status = tn_assign(sides[COMPILED].weight, sides[EAGER].weight);
    tn_set_grad_mode(recording);
    return status ? status : tn_assign(sides[COMPILED].state, sides[EAGER].state);
}

static tn_status run_random(const tn_case *c, tn_case_report *report)
{
    tn_sampler dice = {.state = tn_mix(tn_mix(c->seed, (uint64_t)c->subject), (uint64_t)c->number)},
               twin = dice;
    tn_random_graph sides[SIDES] = {draw_graph(c, &dice), draw_graph(c, &twin)};
    tn_tensor *examples[TN_RANDOM_INPUTS];
    draw_inputs(&sides[COMPILED], dice, 4, examples);
    tn_trace_options options = {.dimensions = (const char *[]){"batch", "batch"}};
    tn_graph *graph;
    tn_status status = tn_trace(tn_random_function, &sides[COMPILED], examples, TN_RANDOM_INPUTS,
                                TN_RANDOM_OUTPUTS, &options, &graph);
    if (!status && c->number % 5 == 4)
        status = tn_graph_skip_passes(graph, tn_pass_names[c->number / 5 % TN_PASS_END]);
    int64_t batch = tn_sample_integer(&dice, 1, 7);
    for (int run = 0; !status && run < RUNS; run++) {
        tn_sample_bits(&dice);
        if ((status = run_both(sides, graph, dice, batch + 2 * (int64_t)(run / 2), &report->worst)))
            tn_fail(status, "run %d: %s", run, tn_last_error());
        else
            status = level(sides);
    }
    tn_graph_free(graph);
    return status;
}

/* ---- One op ---- */

typedef struct op_side {
    tn_case drawn;
    int count;
    tn_tensor *outputs[TN_MAX_OUTPUTS];
} op_side;

static tn_status draw_op(const tn_case *c, op_side *side)
{
    side->drawn = *c;
    tn_case *drawn = &side->drawn;
    tn_status status = tn_case_draw(drawn, c->seed, OP_BUDGET);
    const tn_op_def *def = &c->op->def;
    bool differentiable = tn_is_differentiable(def) && (def->vjp || def->lower);
    for (int i = 0; !status && differentiable && i < drawn->sampler.input_count; i++)
        if (drawn->inputs[i] && drawn->inputs[i]->device && tn_is_float(drawn->inputs[i]->dtype) &&
            !(def->writes >> i & 1))
            drawn->inputs[i] = tn_parameter(drawn->inputs[i]);
    return status;
}

static tn_status call_op(op_side *side)
{
    const tn_case *c = &side->drawn;
    return tn_apply_outputs(c->op, c->inputs, c->sampler.input_count, c->sampler.attributes,
                            side->outputs, &side->count);
}

static tn_status compile_op(op_side *side)
{
    tn_status status = tn_trace_begin();
    if (status)
        return status;
    status = call_op(side);
    for (int i = 0; !status && i < side->count; i++)
        status = tn_trace_output((const char[]){(char)('a' + i), '\0'}, side->outputs[i]);
    tn_graph *graph = NULL;
    tn_status ended = tn_trace_end(status ? NULL : &graph);
    if (!status && !(status = ended))
        status = tn_graph_run(graph, NULL, 0, side->outputs, side->count);
    tn_graph_free(graph);
    return status;
}

static tn_status run_op(const tn_case *c, op_side *sides, tn_case_report *report)
{
    tn_status status = TN_OK;
    for (int i = EAGER; !status && i < SIDES; i++) {
        if ((status = draw_op(c, &sides[i])) ||
            (status = (i == EAGER ? call_op : compile_op)(&sides[i])))
            return status;
        if (sides[i].count && tn_requires_grad(sides[i].outputs[0]))
            status = tn_backward_with(sides[i].outputs[0],
                                      tn_case_random_like(&sides[i].drawn, sides[i].outputs[0]));
    }
    bool exact = c->op->def.flags & TN_OP_ELEMENTWISE;
    for (int i = 0; !status && i < sides->count; i++)
        status = compare("an output", sides[EAGER].outputs[i], sides[COMPILED].outputs[i], exact,
                         &report->worst);
    for (int i = 0; !status && i < sides->drawn.sampler.input_count; i++) {
        tn_tensor *eager = sides[EAGER].drawn.inputs[i],
                  *compiled = sides[COMPILED].drawn.inputs[i];
        if (eager && !(status = compare("an input", eager, compiled, exact, &report->worst)))
            status = compare_gradients("a gradient", eager, compiled, false, &report->worst);
    }
    return status;
}

/* ---- The suite ---- */

static bool choose_op(tn_case *c, tn_case_report *report)
{
    static const tn_case_layout layouts[] = {TN_CASE_CONTIGUOUS, TN_CASE_SLICED, TN_CASE_TRANSPOSED,
                                             TN_CASE_EMPTY, TN_CASE_LEAST_RANK};
    static const char *const names[] = {"contiguous", "sliced", "transposed", "empty",
                                        "least rank"};
    const tn_op *op = tn_op_at(c->subject - TN_GRAPH_FAMILIES);
    uint32_t dtypes = op->def.dtypes ? op->def.dtypes : TN_ALL_DTYPES;
    tn_dtype dtype = c->number % 2 ? TN_FLOAT64 : TN_FLOAT32;
    dtype = tn_dtype_in(dtype, dtypes) ? dtype : (tn_dtype)__builtin_ctz(dtypes);
    if (c->number >= TN_COUNT(layouts) || !op->def.samples || op->def.flags & TN_OP_EXTERNAL ||
        (c->breadth == TN_BREADTH_SPARING &&
         (c->number || (c->seed + (uint64_t)c->subject) % OP_TURNS)))
        return false;
    int number = c->number;
    tn_case_name(c, op, tn_case_number(dtype, layouts[number], TN_CASE_ORDINARY));
    report->dtype = tn_dtype_name(dtype);
    report->layout = names[number];
    return true;
}

static bool choose(tn_case *c, tn_case_report *report)
{
    static const char *const ways[TN_GRADIENT_WAYS] = {
        "no gradient", "tn_grad inside", "tn_backward inside", "differentiated outside"};
    report->data = c->subject == TN_GRAPHS_SUMS ? "small integers" : "ordinary values";
    if (c->subject >= TN_GRAPH_FAMILIES)
        return choose_op(c, report);
    report->dtype = tn_dtype_name(random_dtype(c));
    report->layout = ways[(c->number + c->subject) % TN_GRADIENT_WAYS];
    return c->breadth != TN_BREADTH_SPARING || c->number < SPARING_CASES;
}

static void run(tn_case *c, tn_watch *watch, tn_case_report *report)
{
    (void)watch;
    op_side *sides = c->subject < TN_GRAPH_FAMILIES ? NULL : calloc(SIDES, sizeof *sides);
    tn_status status = c->subject < TN_GRAPH_FAMILIES ? run_random(c, report)
                       : sides                        ? run_op(c, sides, report)
                                                      : tn_fail_host_memory(sizeof *sides);
    free(sides);
    report->verdict = status ? TN_VERDICT_FAILED : TN_VERDICT_PASSED;
    if (status == TN_ERROR_UNSUPPORTED && strstr(tn_last_error(), TN_DEPENDS_ON_DATA)) {
        report->verdict = TN_VERDICT_SKIPPED;
        report->message = TN_DEPENDS_ON_DATA;
    }
}

const tn_suite_def tn_graphs_suite = {"graphs", true, subject_name, CASES, choose, run};
