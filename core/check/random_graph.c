/* A random function of tensors. Each move takes values of the one shape, and gives another. */
#include "check/random_graph.h"

#include "dispatch/sampler.h"
#include "ops/ops.h"

#include <tenon/tenon.h>

enum { POOL = 64, MOST_SUMS = 4 };

typedef struct game {
    const tn_random_graph *graph;
    tn_sampler dice;
    tn_shape shape;
    int count, sums;
    tn_tensor *pool[POOL];
} game;

static int64_t roll(game *g, int64_t sides)
{
    return tn_sample_integer(&g->dice, 0, sides - 1);
}

/* Mostly a recent one, so that chains grow long. */
static tn_tensor *pick(game *g)
{
    return g->pool[roll(g, 3) ? g->count - 1 - roll(g, g->count < 3 ? g->count : 3)
                              : roll(g, g->count)];
}

static bool is(const game *g, tn_graph_family family)
{
    return g->graph->family == family;
}

/* Where a broadcast may stand, whose gradient is a sum. */
static tn_tensor *summable(game *g, tn_tensor *x)
{
    bool allowed = !is(g, TN_GRAPHS_ELEMENTWISE) && g->sums++ < MOST_SUMS;
    return allowed ? x : tn_detach(x);
}

/* Keeps sums exact, or a layer's input small. */
static tn_tensor *tamed(const game *g, tn_tensor *x)
{
    return is(g, TN_GRAPHS_SUMS)     ? tn_clip(x, tn_scalar(-3), tn_scalar(3))
           : is(g, TN_GRAPHS_LAYERS) ? tn_tanh(x)
                                     : x;
}

/* ---- Moves. C leaves the order of arguments open, so each rolls before it calls. ---- */

static tn_tensor *unary(game *g, tn_tensor *x)
{
    static tn_tensor *(*const whole[])(tn_tensor *) = {tn_negative, tn_abs, tn_relu, tn_copy,
                                                       tn_sign};
    static tn_tensor *(*const smooth[])(tn_tensor *) = {tn_negative, tn_tanh, tn_sigmoid, tn_sin,
                                                        tn_swish};
    bool exact = is(g, TN_GRAPHS_SUMS) || (is(g, TN_GRAPHS_ELEMENTWISE) && roll(g, 2));
    return (exact ? whole : smooth)[roll(g, TN_COUNT(whole))](x);
}

static tn_tensor *combined(game *g, tn_tensor *a, tn_tensor *b)
{
    static tn_tensor *(*const ops[])(tn_tensor *, tn_tensor *) = {tn_add, tn_subtract, tn_multiply,
                                                                  tn_maximum, tn_divide};
    return tamed(g, ops[roll(g, is(g, TN_GRAPHS_LAYERS) ? 3
                                : is(g, TN_GRAPHS_SUMS) ? 4
                                                        : 5)](a, b));
}

static tn_tensor *binary(game *g, tn_tensor *x)
{
    return combined(g, x, pick(g));
}

static tn_tensor *with_scalar(game *g, tn_tensor *x)
{
    return combined(
        g, x, roll(g, 3) ? tn_scalar((double)roll(g, 4) - 1) : tn_extent_scalar(g->shape.sizes[0]));
}

static tn_tensor *chosen(game *g, tn_tensor *x)
{
    tn_tensor *other = pick(g);
    return is(g, TN_GRAPHS_LAYERS) ? unary(g, x)
                                   : tn_where(tn_less(x, other), tn_negative(x), other);
}

static tn_tensor *cast(game *g, tn_tensor *x)
{
    static const tn_dtype dtypes[] = {TN_FLOAT64, TN_INT32,    TN_INT8,   TN_BOOL,
                                      TN_FLOAT16, TN_BFLOAT16, TN_FLOAT32};
    tn_dtype dtype = dtypes[roll(g, is(g, TN_GRAPHS_LAYERS) ? 1
                                    : is(g, TN_GRAPHS_SUMS) ? 4
                                                            : TN_COUNT(dtypes))];
    x = tn_astype(x, dtype);
    return tn_astype(roll(g, 2) ? tn_add(x, x) : x, g->graph->dtype);
}

static tn_tensor *flipped(game *g, tn_tensor *x)
{
    return tn_flip(x, TN_AXES(roll(g, 3)));
}

static tn_tensor *in_another_order(game *g, tn_tensor *x)
{
    int first = (int)roll(g, 3), second = (int)roll(g, 3);
    x = unary(g, tn_swap_axes(x, first, second));
    return roll(g, 2) ? tn_swap_axes(x, first, second) : tn_reshape(x, g->shape);
}

static tn_tensor *in_another_shape(game *g, tn_tensor *x)
{
    tn_extent rows = tn_extent_multiply(g->shape.sizes[0], g->graph->columns);
    return tn_reshape(unary(g, tn_reshape(x, roll(g, 2) ? TN_SHAPE(-1) : TN_SHAPE(rows, -1))),
                      g->shape);
}

static tn_tensor *interleaved(game *g, tn_tensor *x)
{
    tn_tensor *odd =
        unary(g, tn_slice(x, TN_CUTS(TN_WHOLE, TN_WHOLE, {TN_CUT_RANGE, 1, TN_END, 2})));
    tn_tensor *even = tn_slice(pick(g), TN_CUTS(TN_WHOLE, TN_WHOLE, {TN_CUT_RANGE, 0, TN_END, 2}));
    return tn_concat(TN_INPUTS(odd, even), 2, 2);
}

static tn_tensor *shifted_in_batch(game *g, tn_tensor *x)
{
    tn_extent half = tn_extent_divide(g->shape.sizes[0], 2);
    tn_tensor *head = tn_slice(x, TN_CUTS(TN_RANGE(0, half)));
    return tn_concat(TN_INPUTS(unary(g, tn_slice(x, TN_CUTS(TN_RANGE(half, TN_END)))), head), 2, 0);
}

static tn_tensor *with_a_row(game *g, tn_tensor *x)
{
    tn_tensor *source = pick(g);
    tn_tensor *row = roll(g, 2) ? tn_slice(source, TN_CUTS(TN_AT(0)))
                                : tn_slice(g->graph->weight, TN_CUTS(TN_AT(-1)));
    return combined(g, x, summable(g, unary(g, row)));
}

static tn_tensor *with_a_constant(game *g, tn_tensor *x)
{
    static const double values[] = {2, -1, 0, 3};
    tn_tensor *constant =
        roll(g, 2)
            ? tn_astype(tn_remainder(tn_flat_indices(g->shape), tn_scalar_int(3)), g->graph->dtype)
            : tn_astype(tn_from_data(&values[roll(g, 4)], TN_SHAPE(1), TN_FLOAT64),
                        g->graph->dtype);
    return combined(g, x, unary(g, constant));
}

static tn_tensor *with_noise(game *g, tn_tensor *x)
{
    return combined(g, x,
                    tn_bernoulli(g->graph->generator, tn_full(g->shape, 0.5, g->graph->dtype)));
}

/* A copy that is read before and after a part of it is written, perhaps from itself. */
static tn_tensor *overwritten(game *g, tn_tensor *x)
{
    tn_tensor *copy = tn_copy(tn_detach(x)), *before = unary(g, copy);
    tn_tensor *source = roll(g, 2) ? copy : tn_detach(pick(g));
    tn_cut to = TN_RANGE(roll(g, 2), TN_END), from = TN_RANGE(0, g->graph->columns - to.start);
    source = tn_slice(source, TN_CUTS(TN_WHOLE, TN_WHOLE, from));
    tn_status status = tn_assign(tn_slice(copy, TN_CUTS(TN_WHOLE, TN_WHOLE, to)),
                                 roll(g, 2) ? source : unary(g, source));
    return status ? tn_error(status) : combined(g, before, copy);
}

static tn_tensor *through_the_state(game *g, tn_tensor *x)
{
    tn_tensor *state = g->graph->state, *before = tn_negative(state);
    tn_tensor *update = combined(g, state, tn_slice(tn_detach(x), TN_CUTS(TN_AT(-1))));
    tn_status status = tn_assign(roll(g, 2) ? state : tn_flip(state, TN_AXES(1)), update);
    return status ? tn_error(status) : combined(g, x, tn_subtract(before, state));
}

static tn_tensor *reduced(game *g, tn_tensor *x)
{
    tn_shape axes = roll(g, 3) ? TN_AXES(roll(g, 3)) : TN_AXES(0, 2);
    x = summable(g, x);
    tn_tensor *folded = is(g, TN_GRAPHS_LAYERS) ? tn_mean(x, axes, true)
                        : roll(g, 2)            ? tn_sum(x, axes, true)
                                                : tn_max(tn_detach(x), axes, true);
    return binary(g, unary(g, tamed(g, folded)));
}

static tn_tensor *projected(game *g, tn_tensor *x)
{
    tn_tensor *weight = summable(g, g->graph->weight);
    x = summable(g, x);
    x = roll(g, 2) ? tn_matmul(x, weight)
                   : tn_linear(x, weight, tn_slice(weight, TN_CUTS(TN_AT(0))));
    return tamed(g, roll(g, 2) ? x : binary(g, x));
}

static tn_tensor *indexed(game *g, tn_tensor *x)
{
    tn_tensor *indices = tn_remainder(tn_flat_indices(g->shape), tn_scalar_int(g->graph->rows));
    tn_tensor *other = pick(g);
    x = summable(g, x);
    return tamed(g, roll(g, 2) ? tn_take_along_axis(x, indices, 1)
                               : tn_scatter_add(other, indices, x, 1));
}

static tn_tensor *layered(game *g, tn_tensor *x)
{
    switch (roll(g, 4)) {
    case 0:
        return tn_softmax(x, TN_AXES(-1 - roll(g, 2)));
    case 1:
        return tn_layer_norm(x, TN_SHAPE(g->graph->columns), NULL, NULL, 1);
    case 2:
        return tn_attention(x, x, pick(g), NULL);
    default:
        return tn_tanh(tn_cumulative_sum(x, 2, false));
    }
}

static tn_tensor *(*const moves[])(game *g, tn_tensor *x) = {unary,
                                                             binary,
                                                             binary,
                                                             with_scalar,
                                                             chosen,
                                                             cast,
                                                             flipped,
                                                             in_another_order,
                                                             in_another_shape,
                                                             interleaved,
                                                             shifted_in_batch,
                                                             with_a_row,
                                                             with_a_constant,
                                                             with_noise,
                                                             overwritten,
                                                             through_the_state,
                                                             /* and with sums: */ reduced,
                                                             reduced,
                                                             projected,
                                                             projected,
                                                             indexed,
                                                             /* and with layers: */ layered,
                                                             layered,
                                                             layered};

static tn_tensor *make_move(game *g)
{
    static const int counts[TN_GRAPH_FAMILIES] = {16, 21, TN_COUNT(moves)};
    tn_tensor *x = pick(g);
    int64_t move = roll(g, counts[g->graph->family]);
    bool twice = roll(g, 6) == 0; /* a common subexpression */
    uint64_t dice = g->dice.state;
    tn_tensor *y = moves[move](g, x);
    if (!twice)
        return y;
    g->dice.state = dice;
    return tamed(g, tn_add(y, moves[move](g, x)));
}

/* ---- Gradients ---- */

static tn_status step_weight(const game *g, tn_tensor *output, tn_tensor *cotangent)
{
    tn_tensor *weight = g->graph->weight;
    tn_status status = tn_backward_with(output, cotangent);
    if (status || !tn_has_grad(weight))
        return status;
    bool recording = tn_set_grad_mode(false);
    status = tn_assign(weight, tamed(g, tn_subtract(weight, tn_grad_of(weight))));
    tn_set_grad_mode(recording);
    return status || g->graph->seed % 2 ? status : tn_zero_grad(weight);
}

tn_status tn_random_function(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    const tn_random_graph *graph = context;
    bool inside =
        graph->gradients == TN_GRADIENTS_GRAD || graph->gradients == TN_GRADIENTS_BACKWARD;
    game g = {graph,
              {.state = graph->seed},
              tn_extents_of(inputs[0]),
              TN_RANDOM_INPUTS,
              .pool = {inside ? tn_parameter(inputs[0]) : inputs[0], inputs[1]}};
    for (; g.count < TN_RANDOM_INPUTS + graph->length && g.count < POOL; g.count++)
        if (tn_failed(g.pool[g.count] = make_move(&g)))
            return tn_status_of(g.pool[g.count]);
    outputs[0] = tn_add(g.pool[g.count - 1], g.pool[0]);
    outputs[1] = pick(&g);
    outputs[2] = pick(&g);
    if (graph->gradients == TN_GRADIENTS_BACKWARD)
        return step_weight(&g, outputs[0], inputs[1]);
    return inside ? tn_grad(outputs[0], g.pool, 1, &(tn_grad_options){.cotangent = inputs[1]},
                            &outputs[2])
                  : TN_OK;
}
