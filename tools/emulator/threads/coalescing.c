/* The nth run of an instruction by each lane of a warp is one request. The figure is the number of
 * 32-byte sectors that the requests' bytes would fill, over the number that they touch. */
#include "coalescing.h"

#include "block.h"

#include "common/report.h"
#include "runtime/activity.h"

#include <stdlib.h>

enum { SECTOR = 32 };

typedef struct access_record {
    uintptr_t site, address;
    size_t size;
    size_t turn; /* its place in the log, and later among its thread's runs of the instruction */
    unsigned thread;
    bool store;
} access_record;

static access_record *records;
static size_t count, capacity;
static emulator_sectors loads, stores;

void coalescing_record(const void *address, size_t size, access_kind kind, const void *site)
{
    if (count == capacity) {
        access_record *grown = reallocarray(records, 2 * capacity + 1024, sizeof *records);
        if (!grown)
            grid_fault(cudaErrorLaunchFailure, "no host memory", "cannot record more accesses");
        records = grown;
        capacity = 2 * capacity + 1024;
    }
    bool store = kind != ACCESS_READ;
    /* One call of memcpy both loads and stores. */
    uintptr_t instruction = (uintptr_t)site + store;
    records[count] =
        (access_record){instruction, (uintptr_t)address, size, count, running_thread, store};
    count++;
}

static int order(uintptr_t a, uintptr_t b, int otherwise)
{
    return a == b ? otherwise : a < b ? -1 : 1;
}

static int compare_runs(const void *left, const void *right)
{
    const access_record *a = left, *b = right;
    return order(a->site, b->site, order(a->thread, b->thread, order(a->turn, b->turn, 0)));
}

static int compare_requests(const access_record *a, const access_record *b, int otherwise)
{
    int by_warp = order(a->thread / WARP_SIZE, b->thread / WARP_SIZE, otherwise);
    return order(a->site, b->site, order(a->turn, b->turn, by_warp));
}

static int compare_addresses(const void *left, const void *right)
{
    const access_record *a = left, *b = right;
    return compare_requests(a, b, order(a->address, b->address, 0));
}

/* Returns the record after the request that starts at `first`. */
static size_t count_request(size_t first)
{
    emulator_sectors *total = records[first].store ? &stores : &loads;
    uintptr_t covered = 0, bytes = 0;
    size_t next = first;
    for (; next < count && compare_requests(&records[first], &records[next], 0) == 0; next++) {
        uintptr_t start = records[next].address, end = start + records[next].size;
        if (end <= covered)
            continue;
        uintptr_t first_sector = start / SECTOR, sectors_covered = (covered + SECTOR - 1) / SECTOR;
        total->touched += (end + SECTOR - 1) / SECTOR -
                          (first_sector > sectors_covered ? first_sector : sectors_covered);
        bytes += end - (start > covered ? start : covered);
        covered = end;
    }
    total->needed += (bytes + SECTOR - 1) / SECTOR;
    return next;
}

void coalescing_end_block(void)
{
    if (count == 0)
        return;
    qsort(records, count, sizeof *records, compare_runs);
    for (size_t i = 0; i < count; i++) {
        bool again = i > 0 && records[i].site == records[i - 1].site &&
                     records[i].thread == records[i - 1].thread;
        records[i].turn = again ? records[i - 1].turn + 1 : 0;
    }
    qsort(records, count, sizeof *records, compare_addresses);
    for (size_t i = 0; i < count;)
        i = count_request(i);
    count = 0;
}

static double percentage(emulator_sectors sectors)
{
    return sectors.touched ? 100.0 * (double)sectors.needed / (double)sectors.touched : 100;
}

static void add_to(emulator_sectors *total, emulator_sectors *launch)
{
    total->needed += launch->needed;
    total->touched += launch->touched;
    *launch = (emulator_sectors){0};
}

void coalescing_report(const grid_launch *launch)
{
    if (loads.touched || stores.touched)
        report("coalescing of kernel %s: loads %.1f%% of %llu sectors, stores %.1f%% of %llu",
               launch->kernel, percentage(loads), (unsigned long long)loads.touched,
               percentage(stores), (unsigned long long)stores.touched);
    add_to(&emulator_activity_so_far()->loads, &loads);
    add_to(&emulator_activity_so_far()->stores, &stores);
}
