/* The suite of sparse tensors. A case runs on the device, with each dense op under it checked, and
 * its result and gradients are held to those of the dense computation on the other device. */
#include "check/suite.h"

#include <tenon/autograd.h>
#include <tenon/ops.h>
#include <tenon/sparse.h>

#include <string.h>

enum { MOST_RANK = 3, MOST_SIZE = 5, MOST_ELEMENTS = MOST_SIZE * MOST_SIZE * MOST_SIZE };
typedef enum form { SPARSE, DENSE, SCALAR } form;

/* A case's number is (round, dtype, pairing), as digits. */
static const struct {
    form sides[2];
    const char *name;
} pairings[] = {{{SPARSE, SPARSE}, "sparse, sparse"},
                {{SPARSE, DENSE}, "sparse, dense"},
                {{DENSE, SPARSE}, "dense, sparse"},
                {{SPARSE, SCALAR}, "sparse, scalar"},
                {{SCALAR, SPARSE}, "scalar, sparse"}};
static const tn_dtype dtypes[] = {TN_FLOAT32, TN_FLOAT64, TN_INT32};
enum { PAIRINGS = TN_COUNT(pairings), ROUNDS = 8, CASES = ROUNDS * TN_COUNT(dtypes) * PAIRINGS };

/* ---- Subjects ---- */

/* Which entries an op visits. The last two take one operand, and a matrix with its factor. */
typedef enum reach { BOTH_SIDES, SPARSE_SIDE, LEFT_SIDE, ONE_OPERAND, PRODUCT } reach;

typedef struct subject {
    const char *name;
    reach reach;
    tn_tensor *(*binary)(tn_tensor *a, tn_tensor *b);
    /* It draws the op's attributes, and gives the same for the same state of `dice`. */
    tn_tensor *(*unary)(tn_tensor *x, tn_sampler *dice);
} subject;

static tn_tensor *negated(tn_tensor *x, tn_sampler *dice)
{
    (void)dice;
    return tn_negative(x);
}

static tn_tensor *cast(tn_tensor *x, tn_sampler *dice)
{
    return tn_astype(x, (tn_dtype)tn_sample_integer(dice, TN_BOOL, TN_FLOAT64));
}

static tn_tensor *permuted(tn_tensor *x, tn_sampler *dice)
{
    tn_shape axes = {.rank = tn_rank(x)};
    for (int i = 0; i < axes.rank; i++) {
        int64_t place = tn_sample_integer(dice, 0, i);
        axes.sizes[i] = axes.sizes[place];
        axes.sizes[place] = i;
    }
    return tn_permute_dims(x, axes);
}

static tn_tensor *reshaped(tn_tensor *x, tn_sampler *dice)
{
    return tn_reshape(x, TN_SHAPE(-1, 1, tn_size(x, tn_sample_axis(dice, x->layout.shape))));
}

static tn_tensor *sliced(tn_tensor *x, tn_sampler *dice)
{
    tn_cut cuts[MOST_RANK];
    for (int axis = 0; axis < tn_rank(x); axis++) {
        int64_t size = tn_size(x, axis), step = tn_sample_integer(dice, -2, 2);
        int64_t start = tn_sample_integer(dice, -size, size - 1);
        int64_t stop =
            tn_sample_integer(dice, 0, 2) ? TN_END : tn_sample_integer(dice, -size, size);
        cuts[axis] = size == 1 && step > 0 ? (tn_cut)TN_REPEAT(2)
                     : step                ? (tn_cut)TN_STEP(start, stop, step)
                                           : (tn_cut)TN_AT(start);
    }
    return tn_slice(x, cuts, (int)tn_sample_integer(dice, 1, tn_rank(x)));
}

static tn_tensor *summed(tn_tensor *x, tn_sampler *dice)
{
    tn_shape axes = tn_sample_axes(dice, x->layout.shape);
    return tn_sum(x, axes, tn_sample_integer(dice, 0, 1));
}

static const subject subjects[] = {{"sparse.add", BOTH_SIDES, .binary = tn_add},
                                   {"sparse.subtract", BOTH_SIDES, .binary = tn_subtract},
                                   {"sparse.multiply", SPARSE_SIDE, .binary = tn_multiply},
                                   {"sparse.divide", LEFT_SIDE, .binary = tn_divide},
                                   {"sparse.pow", LEFT_SIDE, .binary = tn_pow},
                                   {"sparse.log_base", LEFT_SIDE, .binary = tn_log_base},
                                   {"sparse.matmul", PRODUCT, .binary = tn_matmul},
                                   {"sparse.negative", ONE_OPERAND, .unary = negated},
                                   {"sparse.astype", ONE_OPERAND, .unary = cast},
                                   {"sparse.permute_dims", ONE_OPERAND, .unary = permuted},
                                   {"sparse.reshape", ONE_OPERAND, .unary = reshaped},
                                   {"sparse.slice", ONE_OPERAND, .unary = sliced},
                                   {"sparse.sum", ONE_OPERAND, .unary = summed}};

static const char *subject_name(int position)
{
    return position < TN_COUNT(subjects) ? subjects[position].name : NULL;
}

/* By its name, since the suite `ops` has these subjects after its own. */
static const subject *subject_of(const tn_case_report *report)
{
    const subject *s = subjects;
    while (s->name != report->op)
        s++;
    return s;
}

static bool choose(tn_case *c, tn_case_report *report)
{
    reach kind = subject_of(report)->reach;
    int pairing = c->number % PAIRINGS;
    c->dtype = dtypes[c->number / PAIRINGS % TN_COUNT(dtypes)];
    report->dtype = tn_dtype_name(c->dtype);
    report->layout = kind == ONE_OPERAND ? "sparse" : pairings[pairing].name;
    report->data = "small integers";
    if (c->breadth == TN_BREADTH_SPARING)
        return c->number == (kind == PRODUCT);
    return c->number < CASES && (kind != PRODUCT || pairing == 1 || pairing == 2);
}

/* ---- Operands ---- */

typedef struct operand {
    tn_tensor *tested;         /* on the device, in its form */
    tn_tensor *dense, *stored; /* on the other device; the second is bool */
} operand;

static tn_tensor *uploaded(const void *data, tn_shape shape, tn_dtype dtype, tn_device *device)
{
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = device;
    tn_tensor *x = tn_from_data(data, shape, dtype);
    tn_this_thread.device = outer;
    return x;
}

/* The entries come shuffled, and some in two parts. */
static tn_tensor *from_entries(tn_case *c, const int64_t *elements, const tn_shape *shape)
{
    int64_t positions[2 * MOST_ELEMENTS], values[2 * MOST_ELEMENTS],
        coordinates[2 * MOST_ELEMENTS * MOST_RANK], count = 0;
    for (int64_t i = 0; i < tn_shape_count(shape); i++) {
        for (int64_t rest = elements[i]; rest; count++) {
            int64_t part =
                rest == elements[i] && tn_sample_integer(&c->sampler, 0, 3) == 0 ? 1 : rest;
            int64_t place = tn_sample_integer(&c->sampler, 0, count);
            positions[count] = place < count ? positions[place] : i;
            values[count] = place < count ? values[place] : part;
            positions[place] = i;
            values[place] = part;
            rest -= part;
        }
    }
    for (int64_t i = 0; i < count * shape->rank; i++)
        coordinates[i] = tn_unravel(shape, positions[i % count]).sizes[i / count];
    return tn_sparse(tn_from_data(coordinates, TN_SHAPE(shape->rank, count), TN_INT64),
                     tn_astype(tn_from_data(values, TN_SHAPE(count), TN_INT64), c->dtype), *shape);
}

/* Values are from 2 to 4: every sum is exact, and each is a base for a logarithm. */
static operand draw_operand(tn_case *c, form kind, tn_shape shape)
{
    if (kind == SCALAR)
        return (operand){tn_scalar_int(3), tn_scalar_int(3), NULL};
    int64_t elements[MOST_ELEMENTS] = {0},
            odds = kind == SPARSE ? tn_sample_integer(&c->sampler, 1, 3) : 0;
    for (int64_t i = 0; i < tn_shape_count(&shape); i++)
        elements[i] =
            tn_sample_integer(&c->sampler, 0, odds) ? 0 : tn_sample_integer(&c->sampler, 2, 4);
    tn_tensor *whole = uploaded(elements, shape, TN_INT64, c->against);
    operand x = {.dense = tn_astype(whole, c->dtype), .stored = tn_astype(whole, TN_BOOL)};
    x.tested = kind == SPARSE ? from_entries(c, elements, &shape) : tn_to(x.dense, c->device);
    if (tn_is_float(c->dtype) && c->breadth != TN_BREADTH_SPARING) {
        x.tested = tn_parameter(x.tested);
        x.dense = tn_parameter(x.dense);
    }
    return x;
}

static void draw_shapes(tn_case *c, reach kind, tn_shape shapes[2])
{
    bool plain = c->breadth == TN_BREADTH_SPARING;
    tn_shape whole = {
        .rank =
            plain ? 2 : (int)tn_sample_integer(&c->sampler, kind == PRODUCT ? 2 : 1, MOST_RANK)};
    for (int axis = 0; axis < whole.rank; axis++)
        whole.sizes[axis] = plain ? MOST_SIZE : tn_sample_integer(&c->sampler, 1, MOST_SIZE);
    for (int side = 0; side < 2; side++) {
        tn_shape *shape = &shapes[side];
        *shape = whole;
        for (int axis = 0; !plain && axis < whole.rank - (kind == PRODUCT ? 2 : 0); axis++)
            shape->sizes[axis] = tn_sample_integer(&c->sampler, 0, 3) ? whole.sizes[axis] : 1;
        if (kind == PRODUCT && side == 1) {
            shape->sizes[whole.rank - 2] = whole.sizes[whole.rank - 1];
            shape->sizes[whole.rank - 1] = whole.sizes[whole.rank - 2];
        }
        if (!plain && whole.rank > 1 && tn_sample_integer(&c->sampler, 0, 3) == 0) {
            int dropped = kind == PRODUCT && whole.rank == 2 ? side : 0;
            *shape = tn_shape_reduced(shape, 1U << dropped, false);
        }
    }
}

/* ---- One case ---- */

/* The operand whose entries the result has, or -1 if that is not how its entries are found. */
static int visited_side(reach kind, const form *sides)
{
    if (kind != SPARSE_SIDE && kind != LEFT_SIDE)
        return -1;
    return sides[0] == SPARSE ? 0 : kind == SPARSE_SIDE ? 1 : -1;
}

/* Places that are not visited get harmless operands, so that no NaN reaches a gradient. */
static tn_tensor *dense_result(const subject *s, const operand *x, int visited)
{
    if (visited < 0)
        return s->binary(x[0].dense, x[1].dense);
    tn_tensor *stored = x[visited].stored, *safe[2];
    for (int side = 0; side < 2; side++)
        safe[side] =
            x[side].stored ? tn_where(stored, x[side].dense, tn_scalar_int(2)) : x[side].dense;
    return tn_where(stored, s->binary(safe[0], safe[1]), tn_scalar_int(0));
}

static tn_status compare(const char *what, tn_tensor *got, tn_tensor *expected)
{
    static const double tolerance = 1e-5; /* a few ULP of float32, for each term of a short sum */
    got = tn_to(tn_to_dense(got), tn_device_of(expected));
    if (tn_failed(got) || tn_failed(expected))
        return tn_status_of(tn_failed(expected) ? expected : got);
    if (got->dtype != expected->dtype ||
        !tn_shape_equal(&got->layout.shape, &expected->layout.shape))
        return tn_fail(TN_ERROR_CHECK, "%s is %s %s, but the dense computation gives %s %s", what,
                       tn_dtype_name(got->dtype), tn_shape_text(got->layout.shape).text,
                       tn_dtype_name(expected->dtype), tn_shape_text(expected->layout.shape).text);
    uint8_t close[MOST_ELEMENTS];
    tn_status status =
        tn_read(tn_isclose(got, expected, tolerance, tolerance, true), close, got->count, TN_BOOL);
    const uint8_t *wrong = status ? NULL : memchr(close, 0, (size_t)got->count);
    if (!wrong)
        return status;
    double values[2] = {0};
    tn_shape index = tn_unravel(&got->layout.shape, wrong - close);
    tn_get(got, index, &values[0]);
    tn_get(expected, index, &values[1]);
    return tn_fail(TN_ERROR_CHECK, "%s is %.9g at %s, but the dense computation gives %.9g", what,
                   values[0], tn_shape_text(index).text, values[1]);
}

static tn_status compare_gradients(tn_case *c, const operand *x, tn_tensor *got,
                                   tn_tensor *expected)
{
    float weights[MOST_ELEMENTS];
    for (int64_t i = 0; i < got->count; i++)
        weights[i] = (float)tn_sample_integer(&c->sampler, 1, 3);
    tn_status status = tn_backward_with(
        tn_to_dense(got), uploaded(weights, got->layout.shape, TN_FLOAT32, c->device));
    if (!status)
        status = tn_backward_with(expected,
                                  uploaded(weights, got->layout.shape, TN_FLOAT32, c->against));
    for (int side = 0; !status && side < 2; side++)
        if (tn_requires_grad(x[side].dense))
            status = compare(side ? "the second gradient" : "the first gradient",
                             tn_grad_of(x[side].tested),
                             tn_where(x[side].stored, tn_grad_of(x[side].dense), tn_scalar_int(0)));
    return status;
}

static tn_status check_form(const subject *s, const form *sides, const tn_tensor *got)
{
    bool sparse =
        s->reach == BOTH_SIDES ? sides[0] == sides[1] : visited_side(s->reach, sides) >= 0;
    /* Where no axis is left, a slice or a sum is a dense number. */
    if (tn_failed(got) || tn_is_sparse(got) == (sparse || s->unary) ||
        (s->unary && got->count == 1))
        return tn_status_of(got);
    return tn_fail(TN_ERROR_CHECK, "the result should not be %s",
                   tn_is_sparse(got) ? "sparse" : "dense");
}

static void run(tn_case *c, tn_watch *watch, tn_case_report *report)
{
    const subject *s = subject_of(report);
    const form *sides = pairings[s->unary ? 0 : c->number % PAIRINGS].sides;
    c->sampler = (tn_sampler){.state = c->seed};
    c->sampler.state = tn_sample_bits(&c->sampler) + (uint64_t)((s - subjects) * CASES + c->number);
    tn_shape shapes[2];
    draw_shapes(c, s->reach, shapes);
    operand x[2] = {0};
    for (int side = 0; side < (s->unary ? 1 : 2); side++)
        x[side] = draw_operand(c, sides[side], shapes[side]);

    tn_sampler same_dice = c->sampler;
    watch->against = c->against;
    tn_tensor *got =
        s->unary ? s->unary(x[0].tested, &c->sampler) : s->binary(x[0].tested, x[1].tested);
    watch->against = NULL;
    tn_tensor *expected = s->unary ? s->unary(x[0].dense, &same_dice)
                                   : dense_result(s, x, visited_side(s->reach, sides));
    tn_status status = check_form(s, sides, got);
    if (!status)
        status = compare("the result", got, expected);
    if (!status && tn_requires_grad(expected))
        status = compare_gradients(c, x, got, expected);
    report->verdict = status ? TN_VERDICT_FAILED : TN_VERDICT_PASSED;
    report->route = watch->route;
    report->worst = watch->worst;
}

const tn_suite_def tn_sparse_suite = {"sparse", false, subject_name, CASES, choose, run};
