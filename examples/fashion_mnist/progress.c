/* Draws the progress bar. */
#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };
static const double redraw_seconds = 0.05;
static const char erase_line[] = "\r\033[K";

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void print_state(const progress *state)
{
    printf("%sepoch %2" PRId64 "  ", state->bar ? erase_line : "", state->epoch);
    if (state->bar) {
        putchar('[');
        for (int64_t cell = 0; cell < BAR_WIDTH; cell++)
            putchar(cell < BAR_WIDTH * (state->first + state->done) / state->steps ? '#' : '.');
        fputs("]  ", stdout);
    }
    printf("loss %.4f  %.0f images/s", state->loss_sum / (double)state->done,
           (double)(state->done * state->batch) / (now() - state->started));
}

progress progress_start(int64_t epoch, int64_t first, int64_t steps, int64_t batch, bool trace)
{
    /* mpirun gives its ranks a terminal, wherever its own output goes. */
    bool bar = !trace && isatty(STDOUT_FILENO) && !getenv("OMPI_COMM_WORLD_SIZE");
    return (progress){epoch, first, steps, batch, trace, bar, .started = now()};
}

void progress_step(progress *state, double loss)
{
    state->done++;
    state->loss_sum += loss;
    tn_device_stats stats;
    if (state->trace && tn_device_get_stats(NULL, &stats) == TN_OK)
        printf("step %" PRId64 "  loss %.9g  allocations %" PRId64 "\n", state->first + state->done,
               loss, stats.allocations); /* nine digits tell any two float32 values apart */
    if (state->bar && now() - state->drawn >= redraw_seconds) {
        state->drawn = now();
        print_state(state);
        fflush(stdout);
    }
}

void progress_finish(const progress *state)
{
    if (state->done == 0)
        return;
    print_state(state);
    putchar('\n');
    fflush(stdout);
}
