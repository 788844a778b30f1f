/* Random numbers. Element i of a generator's draw number c is Philox4x32-10 (Salmon and others,
 * 2011) of the counter (i, c) under the seed. It is all integer opcodes, so backends agree. */
#include "ops/random.h"

#include "dispatch/trace.h"

#include <inttypes.h>
#include <math.h>

static tn_tensor *word(uint64_t value)
{
    return tn_scalar_int((int64_t)value);
}

static void split_words(tn_tensor *wide, tn_tensor **halves)
{
    halves[0] = tn_astype(wide, TN_UINT32);
    halves[1] = tn_astype(tn_bitwise_right_shift(wide, word(32)), TN_UINT32);
}

void tn_philox_words(const tn_op_call *call, tn_tensor **words)
{
    static const uint32_t multipliers[] = {0xd2511f53, 0xcd9e8d57};
    static const uint32_t key_steps[] = {0x9e3779b9, 0xbb67ae85};
    tn_tensor *key[2], *state[4];
    split_words(call->inputs[0], key);
    split_words(tn_emit(TN_OPCODE_INDEX, TN_INT64, NULL), state);
    split_words(call->inputs[1], state + 2);
    for (int round = 0; round < 10; round++) {
        tn_tensor *high[2], *low[2];
        for (size_t i = 0; i < 2; i++) {
            tn_tensor *factor = tn_emit_cast(word(multipliers[i]), TN_UINT32);
            high[i] = tn_emit(TN_OPCODE_MULTIPLY_HIGH, TN_UINT32, TN_INPUTS(state[2 * i], factor));
            low[i] = tn_multiply(state[2 * i], factor);
        }
        for (size_t i = 0; i < 2; i++) {
            state[2 * i] = tn_bitwise_xor(tn_bitwise_xor(high[1 - i], state[2 * i + 1]), key[i]);
            state[2 * i + 1] = low[1 - i];
            key[i] = tn_add(key[i], word(key_steps[i]));
        }
    }
    for (size_t i = 0; i < 2; i++) {
        tn_tensor *upper = tn_bitwise_left_shift(tn_astype(state[2 * i + 1], TN_UINT64), word(32));
        words[i] = tn_bitwise_or(upper, state[2 * i]);
    }
}

static tn_tensor *philox(const tn_op_call *call)
{
    tn_tensor *words[2];
    tn_philox_words(call, words);
    return words[0];
}

static tn_tensor *increment_lower(const tn_op_call *call)
{
    return tn_add(call->inputs[0], word(1));
}

TN_HELPER(increment, .input_count = 1, .flags = TN_OP_ELEMENTWISE, .writes = 1U << 0,
          .infer = tn_infer_writes_only, .lower = increment_lower);

tn_tensor *tn_draw(const tn_op *op, tn_tensor *generator, tn_shape shape, tn_tensor *a,
                   tn_tensor *b, const tn_attribute *attributes)
{
    tn_tensor *seed = tn_broadcast_to(tn_slice(generator, TN_CUTS(TN_AT(0))), shape);
    tn_tensor *counter = tn_slice(generator, TN_CUTS(TN_AT(1)));
    tn_tensor *result = tn_apply(op, TN_INPUTS(seed, counter, a, b), attributes);
    tn_tensor *advanced = tn_failed(result) ? result : tn_apply(&increment_op, &counter, NULL);
    return tn_failed(advanced) ? advanced : result;
}

tn_status tn_infer_draw(const tn_op_call *call, tn_shape shape, tn_dtype dtype,
                        tn_inference *inference)
{
    const tn_tensor *generator = call->inputs[call->input_count - 1];
    if (generator->dtype != TN_UINT64 || !tn_shape_equal(&generator->layout.shape, &TN_SHAPE(2)))
        return tn_fail(
            TN_ERROR_ARGUMENT, "a %s tensor of shape %s is no generator; use tn_generator",
            tn_dtype_name(generator->dtype), tn_shape_text(generator->layout.shape).text);
    inference->outputs[0].dtype = dtype;
    inference->outputs[0].shape = shape;
    return TN_OK;
}

void tn_sample_generator(tn_sampler *sampler)
{
    tn_sample_integers(sampler, TN_SHAPE(2), TN_UINT64, INT64_MIN, INT64_MAX);
}

static void draw_samples(tn_sampler *sampler)
{
    tn_sample_generator(sampler);
    tn_sample_attribute(sampler, 0)->list = tn_sample_shape(sampler, 0);
}

#define RANDOM(name, ...) \
    TN_BUILTIN(name, TN_DRAW_FIELDS, .infer = name##_infer, .lower = name##_lower, __VA_ARGS__)

tn_tensor *tn_generator(uint64_t seed)
{
    return tn_from_data((const uint64_t[]){seed, 0}, TN_SHAPE(2), TN_UINT64);
}

/* ---- random_bits ---- */

TN_HELPER(philox, .input_count = 2, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_same,
          .lower = philox);

static tn_status random_bits_infer(const tn_op_call *call, tn_inference *inference)
{
    return tn_infer_draw(call, call->attributes[0].list, TN_UINT64, inference);
}

static tn_tensor *random_bits_lower(const tn_op_call *call)
{
    return tn_draw(&philox_op, call->inputs[0], call->attributes[0].list, NULL, NULL, NULL);
}

static const tn_attribute_def random_bits_attributes[] = {TN_SHAPE_ATTRIBUTE};

RANDOM(random_bits, .summary = "64 random bits an element", TN_ATTRIBUTES(random_bits_attributes),
       .samples = draw_samples);

tn_tensor *tn_random_bits(tn_tensor *generator, tn_shape shape)
{
    return tn_apply(&random_bits_op, &generator, TN_VALUES({.list = shape}));
}

/* ---- uniform ---- */

tn_status tn_infer_drawn(const tn_op_call *call, tn_inference *inference)
{
    inference->outputs[0].shape = *tn_input_shape(call, 0);
    inference->outputs[0].dtype = (tn_dtype)call->attributes[0].integer;
    return TN_OK;
}

/* As many bits as the dtype holds, so that the fraction never rounds up to 1. */
static tn_tensor *scaled_fraction_lower(const tn_op_call *call)
{
    tn_dtype dtype = (tn_dtype)call->attributes[0].integer;
    int bits = tn_float_format_of(dtype).precision;
    tn_tensor *whole = tn_bitwise_right_shift(philox(call), word(64 - (uint64_t)bits));
    whole = tn_astype(tn_astype(whole, bits < 32 ? TN_INT32 : TN_INT64), tn_compute_dtype(dtype));
    tn_tensor *fraction = tn_multiply(whole, tn_scalar(ldexp(1, -bits)));
    return tn_add(tn_multiply(fraction, call->inputs[3]), call->inputs[2]);
}

static const tn_attribute_def uniform_attributes[] = {
    TN_SHAPE_ATTRIBUTE,
    {.name = "low", .type = TN_ATTRIBUTE_NUMBER},
    {.name = "high", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 1},
    {.name = "dtype", .type = TN_ATTRIBUTE_DTYPE}};

TN_HELPER(scaled_fraction, .input_count = 4, .attributes = uniform_attributes + 3,
          .attribute_count = 1, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_drawn,
          .lower = scaled_fraction_lower);

static tn_status uniform_infer(const tn_op_call *call, tn_inference *inference)
{
    double low = call->attributes[1].number, high = call->attributes[2].number;
    tn_dtype dtype = tn_dtype_attribute(call, 3);
    if (!tn_is_float(dtype))
        return tn_fail(TN_ERROR_DTYPE, "%s is not a float; use tn_randint", tn_dtype_name(dtype));
    if (!(low <= high && fmax(high - low, fmax(-low, high)) <= tn_float_format_of(dtype).largest))
        return tn_fail(TN_ERROR_ARGUMENT, "%g to %g is not a range that %s can span", low, high,
                       tn_dtype_name(dtype));
    return tn_infer_draw(call, call->attributes[0].list, dtype, inference);
}

static tn_tensor *uniform_lower(const tn_op_call *call)
{
    double low = call->attributes[1].number, high = call->attributes[2].number;
    return tn_draw(&scaled_fraction_op, call->inputs[0], call->attributes[0].list, tn_scalar(low),
                   tn_scalar(high - low), TN_VALUES({.integer = tn_dtype_attribute(call, 3)}));
}

static void uniform_samples(tn_sampler *sampler)
{
    draw_samples(sampler);
    tn_sample_attribute(sampler, 1)->number = (double)tn_sample_integer(sampler, -9, 0) / 7;
    tn_sample_attribute(sampler, 3)->integer = tn_sample_integer(sampler, TN_FLOAT16, TN_FLOAT64);
}

RANDOM(uniform, .summary = "floats spread evenly from low to high",
       TN_ATTRIBUTES(uniform_attributes), .samples = uniform_samples);

tn_tensor *tn_uniform(tn_tensor *generator, tn_shape shape, double low, double high, tn_dtype dtype)
{
    return tn_apply(
        &uniform_op, &generator,
        TN_VALUES({.list = shape}, {.number = low}, {.number = high}, {.integer = dtype}));
}

/* ---- randint ---- */

static tn_tensor *offset_remainder_lower(const tn_op_call *call)
{
    return tn_add(tn_fmod(philox(call), call->inputs[3]), call->inputs[2]);
}

TN_HELPER(offset_remainder, .input_count = 4, .attributes = uniform_attributes + 3,
          .attribute_count = 1, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_drawn,
          .lower = offset_remainder_lower);

static tn_status randint_infer(const tn_op_call *call, tn_inference *inference)
{
    int64_t low = call->attributes[1].integer, high = call->attributes[2].integer;
    if (low >= high)
        return tn_fail(TN_ERROR_ARGUMENT, "no integer is in [%" PRId64 ", %" PRId64 ")", low, high);
    return tn_infer_draw(call, call->attributes[0].list, TN_INT64, inference);
}

static tn_tensor *randint_lower(const tn_op_call *call)
{
    uint64_t low = (uint64_t)call->attributes[1].integer,
             high = (uint64_t)call->attributes[2].integer;
    return tn_draw(&offset_remainder_op, call->inputs[0], call->attributes[0].list, word(low),
                   word(high - low), TN_VALUES({.integer = TN_INT64}));
}

static void randint_samples(tn_sampler *sampler)
{
    draw_samples(sampler);
    tn_sample_attribute(sampler, 1)->integer = tn_sample_integer(sampler, -100, 0);
    tn_sample_attribute(sampler, 2)->integer = INT64_C(3) << tn_sample_integer(sampler, 0, 60);
}

static const tn_attribute_def randint_attributes[] = {
    TN_SHAPE_ATTRIBUTE,
    {.name = "low", .type = TN_ATTRIBUTE_INTEGER},
    {.name = "high", .type = TN_ATTRIBUTE_INTEGER, .required = true}};

RANDOM(randint, .summary = "integers spread evenly over [low, high)",
       TN_ATTRIBUTES(randint_attributes), .samples = randint_samples);

tn_tensor *tn_randint(tn_tensor *generator, tn_shape shape, int64_t low, int64_t high)
{
    return tn_apply(&randint_op, &generator,
                    TN_VALUES({.list = shape}, {.integer = low}, {.integer = high}));
}

/* ---- permutation ---- */

static tn_tensor *stirred(tn_tensor *x, uint32_t factor)
{
    x = tn_multiply(x, word(factor));
    return tn_bitwise_xor(x, tn_bitwise_right_shift(x, word(15)));
}

/* One round of the swap-or-not shuffle (Hoang, Morris and Rogaway, 2012), of (x, two keys, count).
 * It pairs x with pivot - x, and a coin that both see says whether they trade places. Each round
 * is a permutation, and no sort is needed. */
static tn_tensor *swap_or_not_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0], *count = call->inputs[3];
    tn_tensor *pivot = tn_astype(tn_fmod(call->inputs[1], count), TN_INT64);
    tn_tensor *partner = tn_subtract(pivot, x), *wrapped = tn_add(partner, count);
    partner = tn_where(tn_less(partner, word(0)), wrapped, partner);
    /* The coin is a hash in 32 bits, of which vectors hold the most. */
    tn_tensor *place[2], *key[2];
    split_words(tn_maximum(x, partner), place);
    split_words(call->inputs[2], key);
    tn_tensor *coin = stirred(tn_add(place[0], key[0]), 0x9e3779b1);
    coin = stirred(tn_add(tn_add(coin, place[1]), key[1]), 0x85ebca6b);
    coin = tn_multiply(coin, word(0xc2b2ae35));
    return tn_where(tn_less(tn_astype(coin, TN_INT32), word(0)), partner, x);
}

TN_HELPER(swap_or_not, .input_count = 4, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_same,
          .lower = swap_or_not_lower);

static tn_status permutation_infer(const tn_op_call *call, tn_inference *inference)
{
    return tn_infer_draw(call, TN_SHAPE(call->attributes[0].integer), TN_INT64, inference);
}

static tn_tensor *permutation_lower(const tn_op_call *call)
{
    int64_t count = call->attributes[0].integer;
    /* Two elements make the same choices in every round with a chance of 2^-rounds, and there are
     * count^2 pairs. */
    int64_t rounds = 2 * (64 - __builtin_clzll((uint64_t)count | 1)) + 24;
    tn_tensor *keys = tn_random_bits(call->inputs[0], TN_SHAPE(rounds, 2));
    tn_tensor *x = tn_retain(tn_flat_indices(TN_SHAPE(count)));
    for (int64_t round = 0; round < rounds; round++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *pivot_key = tn_slice(keys, TN_CUTS(TN_AT(round), TN_AT(0)));
        tn_tensor *coin_key = tn_slice(keys, TN_CUTS(TN_AT(round), TN_AT(1)));
        tn_tensor *next = tn_retain(tn_apply(
            &swap_or_not_op, TN_INPUTS(x, pivot_key, coin_key, tn_scalar_int(count)), NULL));
        tn_scope_close(scope);
        tn_release(x);
        x = next;
    }
    return tn_adopt(x);
}

static void permutation_samples(tn_sampler *sampler)
{
    draw_samples(sampler);
    tn_sample_attribute(sampler, 0)->integer = tn_sample_size(sampler, 600);
}

static const tn_attribute_def permutation_attributes[] = {
    {.name = "count", .type = TN_ATTRIBUTE_INTEGER, .required = true}};

RANDOM(permutation, .summary = "0 to count - 1 in random order",
       TN_ATTRIBUTES(permutation_attributes), .samples = permutation_samples);

tn_tensor *tn_permutation(tn_tensor *generator, int64_t count)
{
    return tn_apply(&permutation_op, &generator, TN_VALUES({.integer = count}));
}
