/* The default thread count under a cgroup's quota. This program's fopen makes the files up. */
#include "support/support.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* Paths and their contents in turn, ended by NULL. While it is set, no other file exists. */
static const char *const *made_up;

__attribute__((visibility("default"))) FILE *fopen(const char *path, const char *mode)
{
    for (const char *const *file = made_up; file && *file; file += 2)
        if (strcmp(file[0], path) == 0)
            return fmemopen((char *)file[1], strlen(file[1]), "r");
    FILE *(*real)(const char *, const char *);
    *(void **)&real = dlsym(RTLD_NEXT, "fopen");
    return made_up ? NULL : real(path, mode);
}

static int count_under(const char *const *files)
{
    unsetenv("TENON_THREADS");
    made_up = files;
    tn_set_thread_count(0);
    int count = tn_thread_count();
    made_up = NULL;
    return count;
}
#define COUNT_UNDER(...) count_under((const char *const[]){"/proc/self/cgroup", __VA_ARGS__, NULL})

Test(quota, the_tightest_among_a_cgroups_ancestors_counts_in_both_versions)
{
    cpu_set_t allowed;
    cr_assert_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    if (CPU_COUNT(&allowed) < 2)
        cr_skip_test("a quota shows only where there are two cores");
    cr_expect_geq(COUNT_UNDER("0::/a\n", "/sys/fs/cgroup/a/cpu.max", "max 100000\n"), 2);
    cr_expect_eq(COUNT_UNDER("0::/a\n", "/sys/fs/cgroup/a/cpu.max", "150000 100000\n"), 2);
    cr_expect_eq(COUNT_UNDER("0::/a/b\n", "/sys/fs/cgroup/a/b/cpu.max", "800000 100000\n",
                             "/sys/fs/cgroup/a/cpu.max", "50000 100000\n"),
                 1);
    cr_expect_eq(COUNT_UNDER("5:memory:/m\n4:cpu,cpuacct:/a\n",
                             "/sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "100000\n",
                             "/sys/fs/cgroup/cpu/a/cpu.cfs_period_us", "100000\n"),
                 1);
}
