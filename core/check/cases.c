/* Turns a record's description of a case into tensors, in a layout and with values of one class. */
#include "check/suite.h"

#include <math.h>
#include <stdlib.h>

enum { FAR_FROM_ZERO = 1000 };

void tn_case_name(tn_case *c, const tn_op *op, int number)
{
    c->op = op;
    c->number = number;
    /* float32 comes first, since an op's first failure is the one shown. */
    c->dtype = (tn_dtype)(TN_BOOL + (TN_FLOAT32 - TN_BOOL + number / TN_CASES_A_DTYPE) %
                                        (TN_DTYPE_END - TN_BOOL));
    c->layout = (tn_case_layout)(number % TN_CASES_A_DTYPE / TN_CASE_DATA);
    c->data = (tn_case_data)(number % TN_CASE_DATA);
}

int tn_case_number(tn_dtype dtype, tn_case_layout layout, tn_case_data data)
{
    int dtypes = TN_DTYPE_END - TN_BOOL, turn = ((int)dtype + dtypes - TN_FLOAT32) % dtypes;
    return turn * TN_CASES_A_DTYPE + (int)layout * TN_CASE_DATA + (int)data;
}

static double any_sign(tn_sampler *sampler, double size)
{
    return tn_sample_integer(sampler, 0, 1) ? size : -size;
}

static double ordinary_float(tn_sampler *sampler, tn_domain domain)
{
    double fraction = tn_sample_fraction(sampler);
    switch (domain) {
    case TN_DOMAIN_POSITIVE:
        return 1.25 + 3 * fraction;
    case TN_DOMAIN_UNIT:
        return any_sign(sampler, 0.95 * fraction);
    case TN_DOMAIN_FRACTION:
        return 0.05 + 0.9 * fraction;
    case TN_DOMAIN_NEAR_ONE:
        return any_sign(sampler, 0.98 + 0.04 * fraction);
    default:
        return any_sign(sampler, 0.0625 + 4 * fraction); /* finite differences fail near a pole */
    }
}

static double edge_float(tn_sampler *sampler, tn_dtype dtype)
{
    tn_float_format format = tn_float_format_of(dtype);
    int lowest = format.min_exponent + 1 - format.precision;
    double anywhere = 1 + tn_sample_fraction(sampler);
    anywhere = ldexp(anywhere, (int)tn_sample_integer(sampler, lowest, -format.min_exponent));
    /* Rounding ties, the ends of exp's range, and the ends of the integers' ranges among them. */
    const double sizes[] = {0,
                            0,
                            1,
                            0.5,
                            1.5,
                            2,
                            2.5,
                            INFINITY,
                            NAN,
                            format.largest,
                            ldexp(1, lowest),
                            ldexp(1, format.min_exponent),
                            88.7,
                            103,
                            709.5,
                            128,
                            256,
                            65536,
                            0x1p31,
                            0x1p32,
                            0x1p63,
                            0x1p64,
                            anywhere,
                            anywhere,
                            anywhere,
                            anywhere};
    return any_sign(sampler, sizes[tn_sample_integer(sampler, 0, TN_COUNT(sizes) - 1)]);
}

/* The cast to the dtype wraps these. */
static int64_t edge_integer(tn_sampler *sampler, tn_dtype dtype)
{
    uint64_t top = UINT64_C(1) << (8 * tn_dtype_size(dtype) - 1), bits = tn_sample_bits(sampler);
    const uint64_t values[] = {0, 1, UINT64_MAX, top, top - 1, top + 1, bits, bits, bits % 70};
    return (int64_t)values[tn_sample_integer(sampler, 0, TN_COUNT(values) - 1)];
}

static tn_number draw_value(tn_sampler *sampler, const tn_sampled_input *input, tn_case_data data,
                            int64_t edge_odds)
{
    if (input->kind == TN_SAMPLED_INTEGERS)
        return (tn_number){.int64 = tn_sample_integer(sampler, input->low, input->high)};
    if (input->dtype == TN_BOOL)
        return (tn_number){.int64 = tn_sample_integer(sampler, 0, 1)};
    bool edge = data == TN_CASE_EDGES && tn_sample_integer(sampler, 1, edge_odds) == 1;
    int64_t largest = input->domain == TN_DOMAIN_NEAR_ONE ? 1
                      : data == TN_CASE_SMALL_INTEGERS    ? 3
                                                          : 40;
    double whole = (double)tn_sample_integer(sampler, 1, largest);
    whole = tn_dtype_in(input->dtype, TN_UNSIGNED) ? whole : any_sign(sampler, whole);
    if (!tn_is_float(input->dtype))
        return (tn_number){.int64 = edge ? edge_integer(sampler, input->dtype) : (int64_t)whole};
    if (edge)
        return (tn_number){.float64 = edge_float(sampler, input->dtype)};
    return (tn_number){
        .float64 = data == TN_CASE_SMALL_INTEGERS ? whole : ordinary_float(sampler, input->domain)};
}

static tn_layout draw_layout(tn_sampler *sampler, const tn_shape *shape, tn_case_layout kind)
{
    tn_layout layout = {.shape = *shape,
                        .offset = kind == TN_CASE_MISALIGNED || kind == TN_CASE_SLICED};
    int rank = shape->rank, chosen = (int)tn_sample_integer(sampler, 0, rank - 1);
    int turn = kind == TN_CASE_TRANSPOSED ? (int)tn_sample_integer(sampler, 1, rank - 1) : 0;
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        int axis = (i + turn) % rank;
        int64_t size = shape->sizes[axis] ? shape->sizes[axis] : 1;
        stride *= kind == TN_CASE_SLICED && axis == chosen ? 2 : 1;
        layout.strides[axis] = kind == TN_CASE_BROADCAST && axis == chosen ? 0 : stride;
        if (kind == TN_CASE_FLIPPED && (axis == chosen || tn_sample_integer(sampler, 0, 1))) {
            layout.strides[axis] = -stride;
            layout.offset += (size - 1) * stride;
        }
        stride = stride * size + (kind == TN_CASE_SLICED);
    }
    return layout;
}

/* Each number of the range in turn is taken with the chance that leaves enough for the rest. */
static void draw_rising(tn_sampler *sampler, const tn_sampled_input *input, const tn_layout *layout,
                        tn_number *values)
{
    int64_t count = input->shape.sizes[0];
    for (int64_t taken = 0, next = 0; taken < count; next++)
        if (tn_sample_integer(sampler, 0, input->high - next) < count - taken)
            values[tn_layout_locate(layout, taken++)].int64 = next;
}

static tn_tensor *draw_tensor(tn_case *c, const tn_sampled_input *input, tn_case_layout kind,
                              tn_case_data data)
{
    if (tn_check_shape(&input->shape) || tn_check_dtype(input->dtype))
        return tn_error(tn_fail_in(TN_ERROR_PLUGIN, "`samples`"));
    if (tn_shape_count(&input->shape) == 0)
        return tn_empty_on(c->device, TN_MEMORY_DEVICE, input->shape, input->dtype);
    tn_layout layout = draw_layout(&c->sampler, &input->shape, kind);
    int64_t first, count;
    tn_layout_span(&layout, &first, &count);
    count += first;
    tn_number *values = malloc((size_t)count * sizeof *values);
    if (!values)
        return tn_error(tn_fail_host_memory((size_t)count * sizeof *values));
    /* In a sum or a maximum, many edge values would hide each other. */
    bool dense = c->op->def.flags & TN_OP_ELEMENTWISE || tn_sample_integer(&c->sampler, 0, 3) == 0;
    for (int64_t i = 0; i < count; i++)
        values[i] = draw_value(&c->sampler, input, data, dense ? 2 : 64);
    if (input->rising)
        draw_rising(&c->sampler, input, &layout, values);
    bool floats = input->kind == TN_SAMPLED_VALUES && tn_is_float(input->dtype);
    /* So that no op meets a NaN by luck alone. */
    if (floats && data == TN_CASE_EDGES && c->layout == TN_CASE_CONTIGUOUS &&
        input == c->sampler.inputs)
        values[count * 2 / 3].float64 = NAN;
    if (floats && c->off_centre && input == c->sampler.inputs && input->domain == TN_DOMAIN_ANY)
        for (int64_t i = 0; i < count; i++)
            values[i].float64 += FAR_FROM_ZERO;

    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = c->against;
    tn_tensor *flat = tn_from_data(values, TN_SHAPE(count), floats ? TN_FLOAT64 : TN_INT64);
    tn_this_thread.device = outer;
    free(values);
    return tn_view(tn_transfer(tn_astype(flat, input->dtype), c->device, TN_MEMORY_DEVICE),
                   &layout);
}

tn_tensor *tn_case_random_like(tn_case *c, const tn_tensor *x)
{
    tn_sampled_input input = {.shape = x->layout.shape, .dtype = x->dtype};
    return draw_tensor(c, &input, TN_CASE_CONTIGUOUS, TN_CASE_ORDINARY);
}

static void start_sampler(tn_case *c, uint64_t seed, int64_t budget)
{
    const tn_op_def *def = &c->op->def;
    tn_sampler *sampler = &c->sampler;
    *sampler = (tn_sampler){.state = seed, .def = def, .dtype = c->dtype, .budget = budget};
    sampler->extent = c->layout == TN_CASE_EMPTY        ? TN_EXTENT_EMPTY
                      : c->layout == TN_CASE_LEAST_RANK ? TN_EXTENT_LEAST_RANK
                                                        : TN_EXTENT_ORDINARY;
    for (const char *letter = def->name; *letter; letter++)
        sampler->state = tn_sample_bits(sampler) + (uint64_t)*letter;
    sampler->state = tn_sample_bits(sampler) + (uint64_t)c->number;
    for (int i = 0; i < def->attribute_count; i++)
        sampler->attributes[i] = def->attributes[i].fallback;
}

tn_status tn_case_draw(tn_case *c, uint64_t seed, int64_t budget)
{
    const tn_op_def *def = &c->op->def;
    start_sampler(c, seed, budget);
    if (c->layout == TN_CASE_LONG)
        tn_sample_long(c);
    else
        def->samples(&c->sampler);
    int64_t always = tn_sample_integer(&c->sampler, 0, c->sampler.input_count - 1);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < c->sampler.input_count; i++) {
        const tn_sampled_input *input = &c->sampler.inputs[i];
        if (input->kind == TN_SAMPLED_ABSENT)
            continue;
        bool plain = (i != always && tn_sample_integer(&c->sampler, 0, 2) == 0) ||
                     (c->layout == TN_CASE_BROADCAST && (def->writes >> i & 1 || input->rising));
        if (input->kind != TN_SAMPLED_SCALAR)
            c->inputs[i] = draw_tensor(c, input, plain ? TN_CASE_CONTIGUOUS : c->layout, c->data);
        else
            c->inputs[i] = tn_is_float(c->dtype) ? tn_scalar(input->scalar)
                                                 : tn_scalar_int(llround(input->scalar));
        status = tn_status_of(c->inputs[i]);
    }
    return status;
}
