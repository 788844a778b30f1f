/* The loop of a chain. */
#include "exponential.h"
#include "loops.h"

enum { WIDTH = 8 };     /* vectors at a time, where exp or tanh does not need the registers */
enum { STRETCH = 256 }; /* elements that each chain takes before the next does */
_Static_assert(CPU_CHAIN_ELEMENTS / FLOAT_LANES >= WIDTH, "a uniform's register holds a turn");

/* What can be skipped, or done in fewer steps for a uniform operand, with the same bits. */
typedef struct shortcuts {
    unsigned stages; /* the set of those that are not empty */
    bool limits[2];  /* of the two stages from CPU_STAGE_LIMIT_1 */
    bool multiplies; /* for the quotient */
    float reciprocal;
} shortcuts;

/* One turn of the loop: `width` whole vectors, or one that has `lanes` elements. */
typedef struct turn {
    const cpu_chain *chain;
    void *const *slots;
    int64_t at, lanes;
    int width;
    float_vector *running;
    const shortcuts *shortcuts;
} turn;

/* The empty statement hides that a stage's branches share an operand. GCC would load it before it
 * picks the branch, and spill. */
SPECIALISED const float *operand_of(turn t, cpu_stage stage)
{
    const float *operand = t.slots[t.chain->operands[stage]];
    __asm__ volatile("" : "+r"(operand));
    return operand + (t.at & t.chain->moves[stage]);
}

/* Each running vector becomes an expression in itself, `a`, and in the stage's operand, `b`. */
#define EACH(t, stage, expression) \
    do { \
        const float *operand = operand_of(t, stage); \
        FOR_EACH_VECTOR ((t).width) { \
            const float_vector a __attribute__((unused)) = (t).running[i]; \
            const float_vector b = load_up_to(operand + i * FLOAT_LANES, (t).lanes); \
            (t).running[i] = (expression); \
        } \
    } while (0)

/* NaN, if the stage has no uniform operand. */
SPECIALISED float uniform_of(turn t, cpu_stage stage)
{
    return t.chain->links[stage] && !t.chain->moves[stage] ? *operand_of(t, stage) : NAN;
}

/* Only a NaN or -0 as a limit needs IEEE's whole rule. A power of two has an exact reciprocal. */
SPECIALISED shortcuts find_shortcuts(turn t)
{
    shortcuts found = {0};
    UNROLLED
    for (int stage = 0; stage < CPU_STAGE_END; stage++)
        found.stages |= (unsigned)(t.chain->links[stage] != CPU_LINK_NONE) << stage;
    for (int i = 0; i < 2; i++) {
        const tn_number bound = {.float32 = uniform_of(t, CPU_STAGE_LIMIT_1 + i)};
        found.limits[i] = !isnan(bound.float32) && bound.uint32 != 0x80000000U;
    }
    const tn_number divisor = {.float32 = uniform_of(t, CPU_STAGE_QUOTIENT)};
    if (t.chain->links[CPU_STAGE_QUOTIENT] == CPU_LINK_DIVIDE && divisor.uint32 << 9 == 0) {
        found.reciprocal = 1 / divisor.float32;
        found.multiplies = isnormal(divisor.float32) && isnormal(found.reciprocal);
    }
    return found;
}

SPECIALISED void compare_and_choose(turn t)
{
    const cpu_link test = t.chain->links[CPU_STAGE_TEST];
    if (test == CPU_LINK_LESS_EQUAL)
        EACH(t, CPU_STAGE_TEST, (float_vector)(a <= b));
    else if (test == CPU_LINK_LESS)
        EACH(t, CPU_STAGE_TEST, (float_vector)(a < b));
    else if (test == CPU_LINK_EQUAL)
        EACH(t, CPU_STAGE_TEST, (float_vector)(a == b));
    else
        EACH(t, CPU_STAGE_TEST, (float_vector)(a != b));
    const float *otherwise = operand_of(t, CPU_STAGE_OTHERWISE);
    EACH(t, CPU_STAGE_CHOICE,
         choice_of((mask_vector)a, b, load_up_to(otherwise + i * FLOAT_LANES, t.lanes)));
}

SPECIALISED void limit(turn t, cpu_stage stage)
{
    const bool plain = t.shortcuts->limits[stage - CPU_STAGE_LIMIT_1];
    const bool greatest = t.chain->links[stage] == CPU_LINK_MAXIMUM;
    if (plain && greatest) /* adding 0 turns the -0 that it may pick into 0 */
        EACH(t, stage, greater_or_second(b, a) + (*operand == 0 ? 0.0F : -0.0F));
    else if (plain)
        EACH(t, stage, lesser_or_second(b, a));
    else if (greatest)
        EACH(t, stage, MAXIMUM_OF(float, a, b));
    else
        EACH(t, stage, minimum_of_float(a, b));
}

SPECIALISED void factor(turn t, cpu_stage stage)
{
    if (t.chain->links[stage] == CPU_LINK_MULTIPLY)
        EACH(t, stage, (a * b));
    else
        FOR_EACH_VECTOR (t.width)
            t.running[i] = -t.running[i];
}

SPECIALISED void term(turn t, cpu_stage stage)
{
    if (t.chain->links[stage] == CPU_LINK_ADD)
        EACH(t, stage, a + b);
    else if (t.chain->links[stage] == CPU_LINK_SUBTRACT)
        EACH(t, stage, a - b);
    else
        EACH(t, stage, b - a);
}

SPECIALISED void quotient(turn t, cpu_stage stage)
{
    if (t.shortcuts->multiplies)
        FOR_EACH_VECTOR (t.width)
            t.running[i] *= t.shortcuts->reciprocal;
    else if (t.chain->links[stage] == CPU_LINK_DIVIDE)
        EACH(t, stage, a / b);
    else
        EACH(t, stage, b / a);
}

SPECIALISED void apply(turn t, cpu_link function)
{
    if (function == CPU_LINK_SQRT)
        FOR_EACH_VECTOR (t.width)
            t.running[i] = square_root_of(t.running[i]);
    if (function == CPU_LINK_EXP)
        exp_of_each(t.running, t.width);
    if (function == CPU_LINK_TANH)
        tanh_of_each(t.running, t.width);
}

/* The empty stages after a chain's last are skipped with one jump. */
SPECIALISED void run_stages(turn t, cpu_link function, unsigned stages)
{
    if (stages >> CPU_STAGE_TEST & 1)
        compare_and_choose(t);
    if (stages >> CPU_STAGE_LIMIT_1 & 1) {
        limit(t, CPU_STAGE_LIMIT_1);
        if (stages >> CPU_STAGE_LIMIT_2 & 1)
            limit(t, CPU_STAGE_LIMIT_2);
    }
    if (function == CPU_LINK_NONE && !(stages >> CPU_STAGE_FACTOR_1))
        return;
    if (stages >> CPU_STAGE_FACTOR_1 & 1)
        factor(t, CPU_STAGE_FACTOR_1);
    if (stages >> CPU_STAGE_TERM_1 & 1)
        term(t, CPU_STAGE_TERM_1);
    if (stages >> CPU_STAGE_FACTOR_2 & 1)
        factor(t, CPU_STAGE_FACTOR_2);
    apply(t, function);
    if (!(stages >> CPU_STAGE_FACTOR_3))
        return;
    if (stages >> CPU_STAGE_FACTOR_3 & 1)
        factor(t, CPU_STAGE_FACTOR_3);
    if (stages >> CPU_STAGE_TERM_2 & 1)
        term(t, CPU_STAGE_TERM_2);
    if (stages >> CPU_STAGE_QUOTIENT & 1)
        quotient(t, CPU_STAGE_QUOTIENT);
    if (stages >> CPU_STAGE_FACTOR_4 & 1)
        factor(t, CPU_STAGE_FACTOR_4);
    if (stages >> CPU_STAGE_TERM_3 & 1)
        term(t, CPU_STAGE_TERM_3);
}

SPECIALISED void run_turn(turn t, cpu_link function, float *result)
{
    float_vector running[WIDTH] = {0};
    t.running = running;
    EACH(t, CPU_STAGE_START, b);
    run_stages(t, function, t.shortcuts->stages);
    FOR_EACH_VECTOR (t.width)
        store_up_to(result + t.at + i * FLOAT_LANES, running[i], t.lanes);
}

/* What is left of a block after its whole turns. */
static __attribute__((noinline)) void run_rest(const cpu_chain *chain, void *const *slots,
                                               const shortcuts *found, int64_t at, int64_t end)
{
    for (; at < end; at += FLOAT_LANES)
        run_turn((turn){chain, slots, at, end - at, 1, NULL, found},
                 chain->links[CPU_STAGE_FUNCTION], slots[chain->result]);
}

#define STRETCH_LOOP(FUNCTION, width) \
    static __attribute__((noinline)) void with_##FUNCTION( \
        const cpu_chain *chain, void *const *slots, const shortcuts *found, const char *ahead, \
        int64_t at, int64_t end) \
    { \
        for (float *result = slots[chain->result]; at < end; at += (width)*FLOAT_LANES) { \
            if (ahead) \
                FOR_EACH_VECTOR ((width)*VECTOR_BYTES / CACHE_LINE) \
                    __builtin_prefetch(ahead + at * 4 + (int64_t)i * CACHE_LINE); \
            run_turn((turn){chain, slots, at, FLOAT_LANES, width, NULL, found}, \
                     CPU_LINK_##FUNCTION, result); \
        } \
    }
STRETCH_LOOP(NONE, WIDTH)
STRETCH_LOOP(SQRT, WIDTH)
STRETCH_LOOP(EXP, TOGETHER)
STRETCH_LOOP(TANH, TOGETHER)

/* Some hypervisors turn off the prediction of indirect calls, so these are direct. */
void FOR_ISA(run_chains)(cpu_chains chains, void *const *slots, const char *const *aheads,
                         int ahead_count, int64_t first, int64_t count)
{
    shortcuts found[CPU_MOST_CHAINS];
    for (int i = 0; i < chains.count; i++)
        found[i] = find_shortcuts((turn){&chains.first[i], .slots = slots});
    const int64_t whole = count - (count - first) % (WIDTH * FLOAT_LANES);
    for (int64_t at = first; at < whole; at += STRETCH) {
        const int64_t end = cpu_least(at + STRETCH, whole);
        for (int i = 0; i < chains.count; i++) {
            const cpu_chain *chain = &chains.first[i];
            const cpu_link function = chain->links[CPU_STAGE_FUNCTION];
            const char *ahead = i < ahead_count ? aheads[i] : NULL;
            if (function == CPU_LINK_NONE)
                with_NONE(chain, slots, &found[i], ahead, at, end);
            else if (function == CPU_LINK_SQRT || !INLINES_EXPONENTIALS)
                with_SQRT(chain, slots, &found[i], ahead, at, end);
            else if (function == CPU_LINK_EXP)
                with_EXP(chain, slots, &found[i], ahead, at, end);
            else
                with_TANH(chain, slots, &found[i], ahead, at, end);
        }
    }
    for (int i = 0; whole < count && i < chains.count; i++)
        run_rest(&chains.first[i], slots, &found[i], whole, count);
}
