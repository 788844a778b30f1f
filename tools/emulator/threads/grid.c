/* Runs the blocks of a launch in a shuffled order, and reports its faults. */
#include "grid.h"

#include "access.h"
#include "block.h"
#include "coalescing.h"
#include "shared.h"
#include "signals.h"

#include "common/report.h"
#include "runtime/runtime.h"

#include <fenv.h>
#include <stdarg.h>
#include <stdio.h>

dim3 emulator_thread_index, emulator_block_index, emulator_block_size, emulator_grid_size;

static _Thread_local const grid_launch *current;
static cudaError_t outcome;
static uint64_t random_state;

const grid_launch *grid_current(void)
{
    return current;
}

unsigned grid_random(unsigned limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((random_state >> 32) * limit >> 32);
}

void grid_fault(cudaError_t error, const char *kind, const char *format, ...)
{
    char detail[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    dim3 block = emulator_block_index, thread = emulator_thread_index;
    outcome =
        reported(error, "%s in kernel %s, block (%u, %u, %u), thread (%u, %u, %u): %s", kind,
                 current->kernel, block.x, block.y, block.z, thread.x, thread.y, thread.z, detail);
    block_abandon();
}

void emulator_trap(const char *failed_assertion, int line)
{
    if (failed_assertion)
        grid_fault(cudaErrorAssert, "failed assertion", "%s, at line %d", failed_assertion, line);
    grid_fault(cudaErrorLaunchFailure, "trap", "__trap() at line %d", line);
}

static bool coprime(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a == 1;
}

/* A step that shares no factor with the count visits every block once. */
static void run_blocks(dim3 grid)
{
    uint64_t count = (uint64_t)grid.x * grid.y * grid.z;
    uint64_t index = grid_random(UINT32_MAX) % count, step = grid_random(UINT32_MAX) % count;
    while (!coprime(count, step))
        step++;
    for (uint64_t done = 0; done < count && outcome == cudaSuccess; done++) {
        emulator_block_index =
            (dim3){(unsigned)(index % grid.x), (unsigned)(index / grid.x % grid.y),
                   (unsigned)(index / grid.x / grid.y)};
        shared_begin_block();
        block_run();
        coalescing_end_block();
        index = (index + step) % count;
    }
}

cudaError_t grid_run(const grid_launch *launch)
{
    static uint64_t launch_count;
    random_state = (emulator_read_settings()->seed << 32 ^ launch_count++) * 0x9e3779b97f4a7c15U;
    if (!block_prepare(launch) || !shared_prepare(launch))
        return reported(cudaErrorLaunchFailure, "no host memory to run kernel %s", launch->kernel);
    access_prepare(launch);
    emulator_block_size = launch->block;
    emulator_grid_size = launch->grid;

    fenv_t host_mode = emulator_use_device_arithmetic();
    stack_t host_stack = signals_take_stack();
    current = launch;
    outcome = cudaSuccess;
    run_blocks(launch->grid);
    current = NULL;
    sigaltstack(&host_stack, NULL);
    fesetenv(&host_mode);
    coalescing_report(launch);
    return outcome;
}
