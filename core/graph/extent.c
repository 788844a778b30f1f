/* Extents: plain numbers, or tokens for values of the thread's trace. */
#include "graph/tracing.h"

#include <inttypes.h>
#include <math.h>

/* A token is negative, so that it is never taken for a size, and a double holds it exactly. Its
 * low bits tell one trace's from another's, and from what C arithmetic makes of it. */
#define FIRST_TOKEN (-INT64_C(0x1b70000000000) * 16)
#define TOKEN_SPACING (INT64_C(1) << 22)
#define TOKEN_RANGE (TOKEN_SPACING << 26)

static int64_t mark_of(const tn_tracing *trace)
{
    return (int64_t)(trace->serial % 512) * 4096 + TOKEN_SPACING / 4;
}

tn_extent tn_token_for(int value)
{
    return FIRST_TOKEN - value * TOKEN_SPACING - mark_of(tn_this_trace);
}

bool tn_extent_is_known(tn_extent extent)
{
    return extent > FIRST_TOKEN || extent <= FIRST_TOKEN - TOKEN_RANGE;
}

static bool is_extent(const tn_graph *graph, int64_t value)
{
    if (value >= graph->value_count)
        return false;
    tn_vertex_kind kind = graph->vertices[graph->values[value].vertex].kind;
    return kind >= TN_VERTEX_NUMBER && kind <= TN_VERTEX_ARITHMETIC;
}

static tn_status fail_spoilt(void)
{
    return tn_fail(TN_ERROR_ARGUMENT, "a named size was used as a C number, or outside its trace; "
                                      "compute with tn_extent_add and its kin, or on its "
                                      "tn_extent_scalar");
}

tn_status tn_token_value(tn_extent extent, int *value)
{
    const tn_tracing *trace = tn_this_trace;
    *value = TN_NO_VALUE;
    if (tn_extent_is_known(extent) || !trace->graph->dimension_count)
        return TN_OK;
    int64_t number = (FIRST_TOKEN - extent) / TOKEN_SPACING;
    if (!is_extent(trace->graph, number) || extent != tn_token_for((int)number))
        return fail_spoilt();
    *value = (int)number;
    return TN_OK;
}

/* 1.0 / size, as in a mean, is the likeliest slip. The margin allows for a float's rounding. */
tn_status tn_real_token_value(double real, int *value)
{
    const tn_graph *graph = tn_this_trace->graph;
    double margin = (double)TOKEN_SPACING * (graph->value_count + 256);
    *value = TN_NO_VALUE;
    if (!graph->dimension_count || !(real > -0x1p62 && real < 0))
        return TN_OK;
    return fabs(1 / real - (double)FIRST_TOKEN) < margin ? fail_spoilt()
                                                         : tn_token_value((tn_extent)real, value);
}

/* ---- Arithmetic ---- */

static int64_t compute(tn_arithmetic arithmetic, int64_t a, int64_t b)
{
    switch (arithmetic) {
    case TN_EXTENT_add:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case TN_EXTENT_subtract:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case TN_EXTENT_multiply:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case TN_EXTENT_divide:
        if (b == 0 || b == -1)
            return compute(TN_EXTENT_multiply, a, b);
        return a / b - (a % b && (a < 0) != (b < 0));
    case TN_EXTENT_minimum:
        return a < b ? a : b;
    default:
        return a > b ? a : b;
    }
}

static tn_status add_extent(const tn_vertex *vertex, const tn_shape *trials, bool varies,
                            int *value)
{
    tn_status status = tn_add_vertex(vertex, value);
    if (!status)
        tn_describe_value(*value, TN_INT64, NULL, trials, varies);
    return status;
}

static tn_status operand_value(tn_extent extent, int *value)
{
    tn_status status = tn_token_value(extent, value);
    if (status || *value != TN_NO_VALUE)
        return status;
    return add_extent(&(tn_vertex){TN_VERTEX_NUMBER, .value_count = 1, .number = extent},
                      &TN_SHAPE(extent), false, value);
}

static tn_status trace_arithmetic(tn_arithmetic arithmetic, tn_extent a, tn_extent b, int *value)
{
    int operands[2];
    tn_status status = operand_value(a, &operands[0]);
    if (status || (status = operand_value(b, &operands[1])))
        return status;
    tn_shape trials[TN_TRIALS];
    for (int t = 0; t < TN_TRIALS; t++) {
        const tn_shape *left = &tn_this_trace->values[operands[0]].trials[t];
        const tn_shape *right = &tn_this_trace->values[operands[1]].trials[t];
        trials[t] = TN_SHAPE(compute(arithmetic, left->sizes[0], right->sizes[0]));
        if (left->rank == TN_TRIAL_FAILED || right->rank == TN_TRIAL_FAILED)
            trials[t].rank = TN_TRIAL_FAILED;
    }
    tn_vertex vertex = {TN_VERTEX_ARITHMETIC, .input_count = 2, .value_count = 1,
                        .number = arithmetic, .inputs = operands};
    return add_extent(&vertex, trials, true, value);
}

tn_extent tn_extent_apply(tn_arithmetic arithmetic, tn_extent a, tn_extent b)
{
    if (!tn_this_trace || !tn_this_trace->graph->dimension_count ||
        (tn_extent_is_known(a) && tn_extent_is_known(b)))
        return compute(arithmetic, a, b);
    int value = 0;
    return tn_fail_trace(trace_arithmetic(arithmetic, a, b, &value)) ? -1 : tn_token_for(value);
}

#define DEFINE_ARITHMETIC(name) \
    tn_extent tn_extent_##name(tn_extent a, tn_extent b) \
    { \
        return tn_extent_apply(TN_EXTENT_##name, a, b); \
    }
TN_ARITHMETICS(DEFINE_ARITHMETIC)

tn_tensor *tn_extent_scalar(tn_extent extent)
{
    return tn_scalar_int(extent);
}

/* ---- The sizes of traced tensors ---- */

static bool may_vary(const tn_tensor *x)
{
    const tn_tracing *trace = tn_this_trace;
    return x && x->form == TN_FORM_SYMBOL && trace && x->symbol.trace == trace->serial &&
           trace->values[x->symbol.value].varies;
}

static tn_status add_size(tn_vertex_kind kind, int of, int axis, int *value)
{
    tn_shape trials[TN_TRIALS];
    for (int t = 0; t < TN_TRIALS; t++) {
        const tn_shape *shape = &tn_this_trace->values[of].trials[t];
        trials[t] = TN_SHAPE(shape->sizes[axis]);
        trials[t].rank = shape->rank == TN_TRIAL_FAILED ? TN_TRIAL_FAILED : 1;
    }
    tn_vertex vertex = {kind, .input_count = 1, .value_count = 1, .number = axis, .inputs = &of};
    return add_extent(&vertex, trials, true, value);
}

/* Three trials may miss that a size varies, so each run makes sure of one that C code has seen. */
static tn_status fix_size(int of, int axis)
{
    const tn_graph *graph = tn_this_trace->graph;
    const tn_value *value = &graph->values[of];
    uint32_t *fixed_axes = &tn_this_trace->values[of].fixed_axes;
    if (value->axes[axis] != TN_AXIS_FIXED)
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "size %d of %s, of shape %s, was read as a C number, but it depends on a "
                       "named dimension; use tn_extent_of",
                       axis, tn_describe_vertex(graph, value->vertex).text,
                       tn_describe_shape(graph, value).text);
    if (*fixed_axes >> axis & 1)
        return TN_OK;
    *fixed_axes |= 1U << axis;
    int unused;
    return add_size(TN_VERTEX_FIXED_SIZE, of, axis, &unused);
}

void tn_watch_size(const tn_tensor *x, uint32_t axes)
{
    for (int axis = 0; may_vary(x) && axis < x->layout.shape.rank; axis++)
        if (axes >> axis & 1)
            tn_fail_trace(fix_size(x->symbol.value, axis));
}

tn_extent tn_extent_of(const tn_tensor *x, int axis)
{
    int rank = tn_rank(x);
    if (!may_vary(x) || axis < -rank || axis >= rank)
        return tn_size(x, axis);
    axis += axis < 0 ? rank : 0;
    int of = x->symbol.value, value = 0;
    bool doubtful = false;
    for (int t = 1; t < TN_TRIALS; t++)
        doubtful |= tn_this_trace->values[of].trials[t].rank == TN_TRIAL_FAILED;
    if (!doubtful && tn_this_trace->graph->values[of].axes[axis] == TN_AXIS_FIXED)
        return tn_size(x, axis);
    return tn_fail_trace(add_size(TN_VERTEX_SIZE, of, axis, &value)) ? -1 : tn_token_for(value);
}

tn_shape tn_extents_of(const tn_tensor *x)
{
    tn_shape shape = {.rank = tn_rank(x)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = tn_extent_of(x, axis);
    return shape;
}
