/* A save is all or nothing, and a mapped file costs nothing until it is used. */
#include "io/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

SCRATCH_SUITE(saving);

static const char *const paths[] = {"x.safetensors", "x.npy", "x.npz", "x.csv"};

/* Writes past this fail as on a full disk, after the signal SIGXFSZ. */
static void limit_files(rlim_t bytes)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY});
}

static void expect_old_file_alone(const char *path)
{
    const char *output;
    EXPECT_VALUES(tn_load(path, NULL), 1, 2);
    run_shell("ls -A | grep -c part", &output);
    cr_expect_str_eq(output, "0\n");
}

Test(saving, a_full_disk_leaves_the_old_file)
{
    signal(SIGXFSZ, SIG_IGN);
    for (int i = 0; i < 4; i++) {
        ASSERT_OK(tn_save(paths[i], VECTOR(TN_FLOAT32, 1, 2), NULL));
        for (int64_t count = 100; count <= 100000; count *= 1000) { /* within one buffer, and not */
            limit_files(300);
            tn_status status = tn_save(paths[i], counting(TN_SHAPE(count)), NULL);
            limit_files(RLIM_INFINITY);
            EXPECT_FAILURE(status, TN_ERROR_FILE, paths[i], "cannot write");
            expect_old_file_alone(paths[i]);
        }
    }
}

static bool hides_proc;

/* The library's calls come here. */
__attribute__((visibility("default"))) int
access(const char *path, int mode) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    return hides_proc && strncmp(path, "/proc/", 6) == 0 ? -1 : faccessat(AT_FDCWD, path, mode, 0);
}

/* As on a file system with no O_TMPFILE, the new file has a name of its own while it is written. */
Test(saving, with_no_proc_a_save_is_still_whole_or_nothing)
{
    hides_proc = true;
    signal(SIGXFSZ, SIG_IGN);
    ASSERT_OK(tn_save("x.npy", counting(TN_SHAPE(3)), NULL));
    ASSERT_OK(tn_save("x.npy", VECTOR(TN_FLOAT32, 1, 2), NULL));
    limit_files(300);
    tn_status status = tn_save("x.npy", counting(TN_SHAPE(100)), NULL);
    limit_files(RLIM_INFINITY);
    EXPECT_FAILURE(status, TN_ERROR_FILE, "cannot write");
    expect_old_file_alone("x.npy");
}

static void die(int signal_number)
{
    (void)signal_number;
    raise(SIGKILL);
}

Test(saving, a_kill_in_mid_write_leaves_the_old_file)
{
    tn_tensor *large = counting(TN_SHAPE(10000));
    for (int i = 0; i < 4; i++) {
        ASSERT_OK(tn_save(paths[i], VECTOR(TN_FLOAT32, 1, 2), NULL));
        pid_t child = fork();
        if (child == 0) {
            signal(SIGXFSZ, die);
            limit_files(10000);
            _exit(tn_save(paths[i], large, NULL));
        }
        int status;
        cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
        EXPECT_VALUES(tn_load(paths[i], NULL), 1, 2);
    }
}

Test(saving, a_mapped_file_may_be_written_to_and_saved_over)
{
    ASSERT_OK(tn_save("x.safetensors", counting(TN_SHAPE(100000)), NULL));
    tn_tensor *mapped = tn_load("x.safetensors", NULL);
    ASSERT_OK(tn_set(mapped, TN_INDEX(0), -1));
    cr_expect(same_bits(tn_load("x.safetensors", NULL), counting(TN_SHAPE(100000))));
    ASSERT_OK(tn_save("x.safetensors", tn_slice(mapped, TN_CUTS(TN_RANGE(0, 2))), NULL));
    EXPECT_VALUES(tn_load("x.safetensors", NULL), -1, 1);
    EXPECT_VALUES(tn_slice(mapped, TN_CUTS(TN_AT(-1))), 99999);
}

Test(saving, links_and_permissions_are_kept)
{
    struct stat facts;
    cr_assert(chmod("version1.npy", 0600) == 0 && symlink("version1.npy", "link.npy") == 0);
    ASSERT_OK(tn_save("link.npy", VECTOR(TN_FLOAT32, 1, 2), NULL));
    EXPECT_FAILURE(tn_save("link.npy", VECTOR(TN_BFLOAT16, 3), NULL), TN_ERROR_DTYPE, "bfloat16");
    expect_old_file_alone("version1.npy");
    cr_expect(stat("version1.npy", &facts) == 0 && (facts.st_mode & 0777) == 0600);
    EXPECT_FAILURE(tn_save("absent/x.npy", tn_scalar(1), NULL), TN_ERROR_FILE, "folder");
}

static long resident_bytes(void)
{
    const char *fields = strchr(read_file("/proc/self/statm", NULL), ' ');
    return fields ? strtol(fields, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

Test(saving, opening_500_megabytes_makes_none_of_it_resident)
{
    static const char start[8 + 72] = "\x48\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\",\"shape\":["
                                      "125000000],\"data_offsets\":[0,500000000]}}  ";
    cr_assert_eq(truncate(write_file("x.safetensors", start, sizeof start), 500000080), 0);
    ASSERT_OK(tn_status_of(tn_load("version1.npy", NULL))); /* opens the device */
    long before = resident_bytes();
    tn_tensor *x = tn_load("x.safetensors", NULL);
    EXPECT_SHAPE(x, "(125000000)");
    cr_expect_lt(resident_bytes() - before, 2000000);
    EXPECT_VALUES(tn_slice(x, TN_CUTS(TN_AT(-1))), 0);
}
