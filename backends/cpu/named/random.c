/* The ops that draw from a generator. Each gives the bits of its lowering. */
#include "named.h"

#include <math.h>
#include <string.h>

enum { BATCH = CPU_RANDOM_BATCH, STEPS_AN_ELEMENT = 32 };
enum { LOW = 1, HIGH, DTYPE };
enum { MEAN = 1, STD };

typedef struct draw_job draw_job;

/* Turns the words of a batch into `count` elements. */
typedef void (*conversion)(const draw_job *job, void *to, cpu_random_words *words, int64_t count);

struct draw_job {
    const cpu_isa *isa;
    const tn_attribute *attributes;
    conversion convert;
    uint64_t seed, draw;
    char *to;
    int64_t count, size;
};

/* Advances the generator. */
static draw_job start_draw(const cpu_device *device, const tn_op_call *call)
{
    uint64_t *seed = cpu_elements(call->inputs[0]);
    uint64_t *counter = seed + tn_operand_of(call->inputs[0]).strides[0];
    return (draw_job){.isa = device->isa,
                      .attributes = call->attributes,
                      .seed = *seed,
                      .draw = (*counter)++,
                      .to = cpu_elements(call->outputs[0]),
                      .count = tn_element_count(call->outputs[0]),
                      .size = cpu_size_of(tn_dtype_of(call->outputs[0]))};
}

static void draw_batch(const void *context, int64_t batch, cpu_workspace *space)
{
    const draw_job *job = context;
    const int64_t first = batch * BATCH;
    cpu_random_words words;
    (void)space;
    job->isa->random->philox(&words, job->seed, job->draw, first);
    job->convert(job, job->to + first * job->size, &words, cpu_least(BATCH, job->count - first));
}

static tn_status draw(cpu_device *device, const tn_op_call *call, conversion convert)
{
    draw_job job = start_draw(device, call);
    job.convert = convert;
    return cpu_run_items(device, cpu_parts(job.count, BATCH), (int64_t)BATCH * STEPS_AN_ELEMENT,
                         draw_batch, &job);
}

/* ---- Integers ---- */

static void to_bits(const draw_job *job, void *to, cpu_random_words *words, int64_t count)
{
    memcpy(to, words->low, (size_t)(count * job->size));
}

tn_status cpu_random_bits(cpu_device *device, const tn_op_call *call)
{
    return draw(device, call, to_bits);
}

/* A product with the span's inverse gives the quotient, or one less. */
static void to_integers(const draw_job *job, void *to, cpu_random_words *words, int64_t count)
{
    const uint64_t low = (uint64_t)job->attributes[LOW].integer;
    const uint64_t span = (uint64_t)job->attributes[HIGH].integer - low;
    const uint64_t inverse = UINT64_MAX / span;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t times = (uint64_t)((__uint128_t)words->low[i] * inverse >> 64);
        const uint64_t rest = words->low[i] - times * span;
        ((uint64_t *)to)[i] = low + (rest >= span ? rest - span : rest);
    }
}

tn_status cpu_randint(cpu_device *device, const tn_op_call *call)
{
    return draw(device, call, to_integers);
}

/* ---- Floats ---- */

bool cpu_suits_normal(const tn_op_call *call)
{
    const int64_t dtype = call->attributes[DTYPE].integer;
    return dtype == TN_DTYPE_DEFAULT || dtype == TN_FLOAT32;
}

bool cpu_suits_uniform(const tn_op_call *call)
{
    return cpu_suits_normal(call) || call->attributes[DTYPE].integer == TN_FLOAT64;
}

static void to_uniform(const draw_job *job, void *to, cpu_random_words *words, int64_t count)
{
    const double low = job->attributes[LOW].number, span = job->attributes[HIGH].number - low;
    for (int64_t i = 0; job->size == sizeof(float) && i < count; i++)
        ((float *)to)[i] =
            (float)(int32_t)(words->low[i] >> 40) * 0x1p-24F * (float)span + (float)low;
    for (int64_t i = 0; job->size == sizeof(double) && i < count; i++)
        ((double *)to)[i] = (double)(int64_t)(words->low[i] >> 11) * 0x1p-53 * span + low;
}

tn_status cpu_uniform(cpu_device *device, const tn_op_call *call)
{
    return draw(device, call, to_uniform);
}

static float fraction_of(uint64_t word)
{
    return ((float)(int32_t)(word >> 33) + 0.5F) * 0x1p-31F;
}

static void to_normal(const draw_job *job, void *to, cpu_random_words *words, int64_t count)
{
    const float mean = (float)job->attributes[MEAN].number,
                std = (float)job->attributes[STD].number;
    float *radii = to, angles[BATCH];
    for (int64_t i = 0; i < count; i++) {
        radii[i] = fraction_of(words->low[i]);
        angles[i] = fraction_of(words->high[i]) * (float)(2 * M_PI);
    }
    job->isa->find_maths(TN_OPCODE_COS, TN_FLOAT32)(angles, angles, NULL, NULL, count);
    job->isa->find_maths(TN_OPCODE_LOG, TN_FLOAT32)(radii, radii, NULL, NULL, count);
    for (int64_t i = 0; i < count; i++)
        radii[i] *= -2;
    job->isa->find_arithmetic(TN_OPCODE_SQRT, TN_FLOAT32)(radii, radii, NULL, NULL, count);
    for (int64_t i = 0; i < count; i++)
        radii[i] = radii[i] * angles[i] * std + mean;
}

tn_status cpu_normal(cpu_device *device, const tn_op_call *call)
{
    return draw(device, call, to_normal);
}

/* ---- permutation ---- */

typedef struct shuffle_job {
    draw_job draw;
    int64_t rounds;
    cpu_random_words keys; /* for each round, a pivot and the key of its coins */
} shuffle_job;

bool cpu_suits_permutation(const tn_op_call *call)
{
    return call->attributes[0].integer <= INT32_MAX;
}

static void shuffle_batch(const void *context, int64_t batch, cpu_workspace *space)
{
    const shuffle_job *job = context;
    const int64_t first = batch * BATCH, count = job->draw.count;
    int32_t places[BATCH] = {0};
    (void)space;
    for (int64_t i = 0; i < cpu_least(BATCH, count - first); i++)
        places[i] = (int32_t)(first + i);
    for (const uint64_t *key = job->keys.low; key < job->keys.low + 2 * job->rounds; key += 2)
        job->draw.isa->random->swap_or_not(places, (int32_t)count,
                                           (int32_t)(key[0] % (uint64_t)count), key[1]);
    for (int64_t i = 0; i < cpu_least(BATCH, count - first); i++)
        ((int64_t *)job->draw.to)[first + i] = places[i];
}

tn_status cpu_permutation(cpu_device *device, const tn_op_call *call)
{
    enum { ROUNDS_A_BIT = 2, MORE_ROUNDS = 24 };
    _Static_assert(2 * (64 * ROUNDS_A_BIT + MORE_ROUNDS) <= BATCH, "one batch holds the keys");
    shuffle_job job = {.draw = start_draw(device, call)};
    job.rounds = ROUNDS_A_BIT * (64 - __builtin_clzll((uint64_t)job.draw.count)) + MORE_ROUNDS;
    device->isa->random->philox(&job.keys, job.draw.seed, job.draw.draw, 0);
    return cpu_run_items(device, cpu_parts(job.draw.count, BATCH),
                         job.rounds * BATCH * STEPS_AN_ELEMENT, shuffle_batch, &job);
}
