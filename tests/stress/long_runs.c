/* Memory stays level over long runs, and nothing recurses on the depth of a graph. */
#include "workload.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS = 100000,
    PARTS = 10,
    MOST_ROWS = 3,
    LONGEST = 2 * PARTS,
    PLANS_KEPT = 32,
    /* Under one byte a step. */
    SLACK_BYTES = 64 << 10,
    CHAIN_OPS = 1000000,
    CHAIN_STACK_BYTES = 512 << 10,
};

/* The cpu backend's compiled code, which malloc does not see. */
static int64_t code_bytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps != NULL);
    int64_t bytes = 0;
    for (char line[4096], *end; fgets(line, sizeof line, maps);) {
        if (!strstr(line, " r-xp ") || strpbrk(line, "/["))
            continue;
        bytes -= strtoll(line, &end, 16);
        bytes += strtoll(end + 1, NULL, 16);
    }
    fclose(maps);
    return bytes;
}

static int64_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd) + code_bytes();
}

static struct {
    tn_tensor *x, *labels;
} data;

static void take_step(trainer *t, int64_t batch, int64_t length)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_slice(data.x, TN_CUTS(TN_RANGE(0, batch), TN_RANGE(0, length)));
    tn_tensor *labels = tn_slice(data.labels, TN_CUTS(TN_RANGE(0, batch)));
    double loss;
    REQUIRE(trainer_step(t, x, labels, &loss) == TN_OK && isfinite(loss));
    tn_scope_close(scope);
}

/* It fills the pool with each size of buffer, and replaces all the plans of a graph. */
static void take_each_length(trainer *t, int64_t longest)
{
    for (int64_t length = 1; length <= longest; length++)
        take_step(t, 1, length);
}

/* Each part has lengths that no other has, so a cache that keeps something for each shape grows to
 * the end. */
static void train_for_a_part(trainer *t, int part)
{
    for (int step = 0; step < STEPS / PARTS; step++) {
        take_step(t, 1 + step % MOST_ROWS, LONGEST - step % 2 * PARTS - part);
        if (step % 2500 == 2499)
            take_each_length(t, PLANS_KEPT);
    }
}

static void memory_stays_level(bool compiled)
{
    trainer t = {0};
    REQUIRE(trainer_start(&t, 1) == TN_OK && (!compiled || trainer_trace(&t) == TN_OK));
    take_each_length(&t, (int64_t)MOST_ROWS * LONGEST);
    int64_t settled = 0, most = 0;
    printf("%s, KiB of heap after each %d steps:", compiled ? "compiled" : "eager", STEPS / PARTS);
    for (int part = 0; part < PARTS; part++) {
        train_for_a_part(&t, part);
        int64_t bytes = heap_bytes();
        printf(" %lld", (long long)bytes >> 10);
        settled = part == 0 ? bytes : settled;
        most = bytes > most ? bytes : most;
    }
    tn_graph_stats stats = {0};
    REQUIRE(!compiled || tn_graph_get_stats(t.step, &stats) == TN_OK);
    printf("; %lld compilations\n", (long long)stats.compilations);
    REQUIRE(most < settled + SLACK_BYTES);
    trainer_free(&t);
}

/* x -> -x + 1, an even number of times, is x. */
static void *walk_a_long_chain(void *op_count)
{
    tn_scope *whole = tn_scope_open();
    tn_tensor *x = tn_parameter(tn_full(TN_RANK0, 3, TN_FLOAT32)), *y = tn_retain(x);
    for (int i = 0; i < *(int *)op_count; i += 2) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *earlier = y;
        y = tn_retain(tn_add(tn_negative(y), tn_scalar(1)));
        tn_release(earlier);
        tn_scope_close(scope);
    }
    double value, slope;
    REQUIRE(tn_backward(tn_square(y)) == TN_OK);
    REQUIRE(tn_item(y, &value) == TN_OK && value == 3);
    REQUIRE(tn_item(tn_grad_of(x), &slope) == TN_OK && slope == 6);
    tn_release(y);
    tn_scope_close(whole);
    return NULL;
}

static int64_t heap_after_a_chain(int op_count)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CHAIN_STACK_BYTES);
    REQUIRE(pthread_create(&thread, &attributes, walk_a_long_chain, &op_count) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    REQUIRE(tn_device_trim(NULL) == TN_OK);
    return heap_bytes();
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    REQUIRE(!tn_select_backend("cpu") && !tn_set_thread_count(1));
    tn_scope *scope = tn_scope_open();
    tn_shape shape = TN_SHAPE(MOST_ROWS, (int64_t)MOST_ROWS * LONGEST, FEATURES);
    data.x = tn_sin(tn_ramp(shape, 1, 0, TN_FLOAT32));
    data.labels = tn_flat_indices(TN_SHAPE(MOST_ROWS));
    memory_stays_level(false);
    memory_stays_level(true);
    tn_scope_close(scope);
    int64_t before = heap_after_a_chain(4), growth = heap_after_a_chain(CHAIN_OPS) - before;
    printf("a chain of %d ops leaves %lld bytes\n", CHAIN_OPS, (long long)growth);
    REQUIRE(growth < SLACK_BYTES);
    return 0;
}
