/* Seeded random sequences of public calls, with wrong arguments and in wrong orders. Besides what
 * the sanitizers see:
 * - a call never gives NULL for a tensor, and a failure has a status and a message of its own;
 * - a call that writes nothing changes no tensor, and nor does a write that is refused;
 * - afterwards no tensor is left, and a model trains to the bits that it did before.
 *
 * Usage: test_sequences FIRST_SEED COUNT. With a count of 1, it prints each move. */
#include "draws.h"

#include <stdlib.h>
#include <string.h>

enum { MOVES_A_SEQUENCE = 200, MOST_KINDS = 16 };

typedef struct snapshot {
    tn_tensor *tensor; /* NULL if its values cannot be read */
    double values[MOST_ELEMENTS];
} snapshot;

static bool verbose, has_failed;
static int64_t successes[MOST_KINDS], failures[MOST_KINDS];
static uint64_t seed;

static void hold(bool holds, const char *what)
{
    if (!holds)
        fprintf(stderr, "seed %llu: %s\n", (unsigned long long)seed, what);
    REQUIRE(holds);
}

tn_status note(tn_status status)
{
    hold((unsigned)status <= TN_ERROR_UNSUPPORTED, "a status is none of the enum's");
    hold(!status || *tn_last_error(), "a failure has no message");
    hold(status != TN_ERROR_PLUGIN, "a record's functions disagree");
    if (status && verbose)
        printf("    %s\n", tn_last_error());
    has_failed |= status != TN_OK;
    tn_fail(TN_OK, "%s", "");
    return status;
}

/* Most failures are dropped, or the slots would soon hold nothing else. */
void keep(tn_tensor *x)
{
    hold(x != NULL, "a call gave NULL");
    bool failed = note(tn_status_of(x)) != TN_OK;
    tn_shape shape = tn_extents_of(x);
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= tn_extent_is_known(shape.sizes[axis])
                     ? (double)shape.sizes[axis] + !shape.sizes[axis]
                     : 2;
    if ((failed && below(24)) || count > MOST_ELEMENTS)
        return;
    int slot = below(SLOTS);
    if (verbose)
        printf("    slot %d: %s %s on %s\n", slot, tn_dtype_name(tn_dtype_of(x)),
               tn_shape_text(shape).text, tn_device_name(tn_device_of(x)));
    tn_tensor *earlier = held.slots[slot];
    held.slots[slot] = tn_retain(x);
    tn_release(earlier);
}

static bool read_values(tn_tensor *x, double *values)
{
    memset(values, 0, MOST_ELEMENTS * sizeof *values);
    return !tn_is_tracing() && tn_element_count(x) <= MOST_ELEMENTS &&
           tn_read(x, values, tn_element_count(x), TN_FLOAT64) == TN_OK;
}

static void make_move(int kind, int variant)
{
    static snapshot before[SLOTS], after;
    const move *m = &moves[kind];
    /* A call that may write is watched in every slot, since any may be its destination. */
    const int first = m->effect == EFFECT_NONE ? below(SLOTS) : 0;
    const int end = m->effect == EFFECT_NONE ? first + 1 : m->effect == EFFECT_WRITES ? 0 : SLOTS;
    for (int i = first; i < end; i++)
        before[i].tensor =
            read_values(held.slots[i], before[i].values) ? tn_retain(held.slots[i]) : NULL;
    if (verbose)
        printf("%s %d\n", m->name, variant);
    has_failed = false;
    tn_fail(TN_OK, "%s", "");
    m->make(variant);
    (has_failed ? failures : successes)[kind]++;
    for (int i = first; i < end; i++) {
        if (before[i].tensor && (m->effect == EFFECT_NONE || has_failed) &&
            read_values(before[i].tensor, after.values))
            /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are what counts */
            hold(memcmp(before[i].values, after.values, sizeof after.values) == 0,
                 "a tensor changed");
        tn_release(before[i].tensor);
    }
}

static void make_any_move(void)
{
    int all = 0, kind = 0;
    for (const move *m = moves; m->name; m++)
        all += m->variants;
    int variant = below(all);
    for (; variant >= moves[kind].variants; kind++)
        variant -= moves[kind].variants;
    make_move(kind, variant);
}

static void let_go(void)
{
    tn_trace_end(NULL);
    tn_graph_free(held.graph);
    tn_optimizer_free(held.optimizer);
    tn_archive_free(held.archive);
    tn_kv_cache_free(held.cache);
    tn_model_free(held.model);
    for (int i = 0; i < SLOTS; i++)
        tn_release(held.slots[i]);
    held = (holdings){0};
    tn_set_grad_mode(true);
    tn_set_strict_shapes(false);
    REQUIRE(tn_select_backend("cpu") == TN_OK);
}

static void run_sequence(void)
{
    seed_draws(seed);
    empty_scratch_folder();
    tn_scope *scope = tn_scope_open();
    make_holdings();
    for (int i = 0; i < MOVES_A_SEQUENCE; i++)
        make_any_move();
    let_go();
    tn_scope_close(scope);
    hold(tn_shutdown() == TN_OK, "a tensor is left");
}

static double loss_after_training(void)
{
    trainer t = {0};
    double loss = 0;
    REQUIRE(trainer_start(&t, 1) == TN_OK);
    for (int step = 0; step < 2; step++)
        REQUIRE(trainer_step_on_noise(&t, 2, 2, &loss) == TN_OK);
    trainer_free(&t);
    return loss;
}

#ifdef __SANITIZE_ADDRESS__
TN_API const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}
#endif

int main(int count, char **words)
{
    REQUIRE(count == 3);
    uint64_t first = strtoull(words[1], NULL, 10), end = first + strtoull(words[2], NULL, 10);
    verbose = end == first + 1;
    setvbuf(stdout, NULL, _IONBF, 0);
    REQUIRE(!tn_set_setting("TENON_LOG", "off") && !tn_plugin_load(test_plugin("faulty")));
    enter_scratch_folder();
    let_go();
    double expected = loss_after_training();
    for (seed = first; seed < end; seed++) {
        printf("seed %llu\n", (unsigned long long)seed);
        run_sequence();
        hold(loss_after_training() == expected, "training has changed");
    }
    for (int kind = 0; !verbose && moves[kind].name; kind++) {
        printf("%s: %lld succeeded, %lld failed\n", moves[kind].name, (long long)successes[kind],
               (long long)failures[kind]);
        REQUIRE(successes[kind] && failures[kind]);
    }
    return 0;
}
