/* The disk cache, in a folder of each test's own. */
#include "cache.h"
#include "compile.h"
#include "twins.h"

#include <criterion/redirect.h>

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char *root;
static char entry[PATH_MAX];

static void make_root(void)
{
    const char *temporary = getenv("TMPDIR");
    cr_assert_gt(asprintf(&root, "%s/tenon-cache-XXXXXX", temporary ? temporary : "/tmp"), 0);
    cr_assert_not_null(mkdtemp(root));
    ASSERT_OK(tn_set_setting("TENON_CACHE_DIR", root));
}

static int remove_file(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_file, 8, FTW_DEPTH | FTW_PHYS);
    free(root);
}

TestSuite(cache, .init = make_root, .fini = remove_root);

/* Needs one kernel. Gives NaN if it fails. */
static double applied_to_3(tn_tensor *(*op)(tn_tensor *))
{
    double value = 0;
    tn_tensor *result = op(tn_from_data(&(double){3}, TN_SHAPE(1), TN_FLOAT64));
    return tn_item(result, &value) == TN_OK ? value : NAN;
}

/* Forgets the kernel afterwards. */
static void run_one_kernel(void)
{
    start_on_cuda();
    cr_expect_eq(applied_to_3(tn_negative), -3, "%s", tn_last_error());
    close_scope();
}

/* The number of files on the shelves under `folder`. `entry` becomes the first. */
static size_t count_entries(const char *folder)
{
    glob_t found;
    snprintf(entry, sizeof entry, "%s%s/cuda*/*", root, folder);
    size_t count = glob(entry, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count > 0)
        snprintf(entry, sizeof entry, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

static struct stat only_entry(void)
{
    struct stat facts;
    cr_assert_eq(count_entries(""), 1);
    cr_assert_eq(stat(entry, &facts), 0);
    return facts;
}

Test(cache, a_kernel_is_compiled_once_into_a_private_folder)
{
    run_one_kernel();
    struct stat first = only_entry();
    run_one_kernel();
    cr_expect_eq(only_entry().st_ino, first.st_ino);
    cr_expect_eq(strstr(entry, "/cuda-emulated/") != NULL, tn_device_is_emulated(NULL));

    struct stat folder;
    *strrchr(entry, '/') = '\0';
    cr_assert_eq(stat(entry, &folder), 0);
    cr_expect_eq(folder.st_mode & 0777, 0700);
}

static void flip_byte(off_t place)
{
    int file = open(entry, O_RDWR);
    unsigned char byte = 0;
    cr_assert_eq(pread(file, &byte, 1, place), 1);
    byte = ~byte;
    cr_assert_eq(pwrite(file, &byte, 1, place), 1);
    close(file);
}

Test(cache, a_damaged_or_shared_entry_is_replaced)
{
    run_one_kernel();
    for (int damage = 0; damage < 6; damage++) {
        struct stat before = only_entry();
        if (damage < 3)
            flip_byte((off_t[]){15, 100, before.st_size - 200}[damage]);
        else if (damage < 5)
            cr_assert_eq(truncate(entry, damage == 3 ? before.st_size - 1 : 0), 0);
        else
            cr_assert_eq(chmod(entry, 0666), 0);
        run_one_kernel();
        cr_expect_neq(only_entry().st_ino, before.st_ino, "damage %d was not noticed", damage);
    }
}

Test(cache, a_folder_that_cannot_be_written_is_survived)
{
    snprintf(entry, sizeof entry, "%s/file", root);
    cr_assert_eq(close(creat(entry, 0600)), 0);
    ASSERT_OK(tn_set_setting("TENON_CACHE_DIR", entry));
    run_one_kernel();
    cr_expect_eq(count_entries("/file"), 0);
}

/* Root writes anywhere until it gives up the right to. */
static void obey_permissions(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3];
    cr_assert_eq(syscall(SYS_capget, &header, rights), 0);
    rights[0].effective &= ~(1U << CAP_DAC_OVERRIDE);
    cr_assert_eq(syscall(SYS_capset, &header, rights), 0);
}

Test(cache, a_read_only_folder_gives_what_it_has_and_takes_nothing)
{
    run_one_kernel();
    struct stat first = only_entry();
    char shelf[PATH_MAX];
    snprintf(shelf, sizeof shelf, "%.*s", (int)(strrchr(entry, '/') - entry), entry);
    cr_assert_eq(chmod(shelf, 0500), 0);
    obey_permissions();
    cr_assert(unlink(entry) != 0 && errno == EACCES);

    cr_assert_eq(utimensat(AT_FDCWD, entry, (struct timespec[2]){{0}}, 0), 0);
    start_on_cuda();
    cr_expect_eq(applied_to_3(tn_negative), -3);
    cr_expect_eq(applied_to_3(tn_square), 9);
    close_scope();
    cr_expect_eq(only_entry().st_ino, first.st_ino);
    cr_expect_gt(only_entry().st_mtime, 0, "the entry was not used");
    cr_assert_eq(chmod(shelf, 0700), 0);
}

static bool disk_is_full;

/* The backend's calls come here. Nothing else in the process writes to a file this way. */
__attribute__((visibility("default"))) ssize_t
writev(int file, const struct iovec *parts,
       int count) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    struct stat facts;
    if (!disk_is_full || fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return syscall(SYS_writev, file, parts, count);
    errno = ENOSPC;
    return -1;
}

Test(cache, kernels_run_while_the_disk_is_full_and_are_kept_once_it_is_not)
{
    disk_is_full = true;
    run_one_kernel();
    cr_expect_eq(count_entries(""), 0);
    disk_is_full = false;
    run_one_kernel();
    cr_expect_eq(count_entries(""), 1);
}

/* Starts two processes at the same moment. */
static void expect_both_to_succeed(bool (*work)(int which))
{
    int gate[2];
    pid_t children[2];
    cr_assert_eq(pipe(gate), 0);
    for (int i = 0; i < 2; i++) {
        if ((children[i] = fork()) == 0) {
            close(gate[1]);
            _exit(read(gate[0], &(char){0}, 1) == 0 && work(i) ? 0 : 1);
        }
    }
    close(gate[1]);
    close(gate[0]);
    for (int i = 0; i < 2; i++) {
        int status = -1;
        cr_expect(children[i] > 0 && waitpid(children[i], &status, 0) > 0 && status == 0);
    }
}

static bool negate(int which)
{
    (void)which;
    return tn_select_backend("cuda") == TN_OK && tn_scope_open() && applied_to_3(tn_negative) == -3;
}

Test(cache, two_processes_that_compile_one_kernel_leave_one_good_entry)
{
    expect_both_to_succeed(negate);
    struct stat left = only_entry();
    run_one_kernel();
    cr_expect_eq(only_entry().st_ino, left.st_ino);
}

enum { IMAGE_SIZE = 100000 }; /* so that ten fit in a megabyte */

static void write_image(int key, char fill)
{
    static char bytes[IMAGE_SIZE];
    memset(bytes, fill, sizeof bytes);
    cuda_cache_write("cuda", (char[]){(char)('A' + key), 0}, &(cuda_image){bytes, sizeof bytes});
}

/* Its fill, 0 if it is absent, or -1 if it is not what was written. */
static int read_image(int key)
{
    cuda_image image;
    if (!cuda_cache_read("cuda", (char[]){(char)('A' + key), 0}, &image))
        return 0;
    bool whole =
        image.size == IMAGE_SIZE && memcmp(image.bytes, image.bytes + 1, IMAGE_SIZE - 1) == 0;
    int fill = whole ? (unsigned char)image.bytes[0] : -1;
    free(image.bytes);
    return fill;
}

static bool write_and_read(int which)
{
    int hits = 0;
    for (int round = 0; round < 200; round++) {
        int key = round % 16;
        write_image(key, (char)(2 * key + which + 2));
        int fill = read_image(key);
        if (fill != 0 && fill / 2 != key + 1)
            return false;
        hits += fill != 0;
    }
    return hits > 100;
}

Test(cache, two_processes_that_write_and_evict_read_only_whole_entries)
{
    ASSERT_OK(tn_set_setting("TENON_CACHE_MEGABYTES", "1"));
    expect_both_to_succeed(write_and_read);
    cr_expect_leq(count_entries(""), 12);
}

Test(cache, what_was_used_longest_ago_is_evicted_and_other_files_stay)
{
    ASSERT_OK(tn_set_setting("TENON_CACHE_MEGABYTES", "1"));
    for (int key = 0; key < 8; key++)
        write_image(key, 1);
    setenv("SHELF", root, 1);
    EXPECT_RUN("cd \"$SHELF/cuda\" && echo mine >notes && cp notes 0123456789abcdef.a1B2c3 && "
               "touch -d '1 day ago' * && touch -d '2 days ago' notes 0123456789abcdef.*",
               0, "");
    cr_expect_eq(read_image(0), 1);
    for (int key = 8; key < 15; key++)
        write_image(key, 1);
    cr_expect_leq(count_entries(""), 10 + 1);
    cr_expect_eq(read_image(0), 1);
    for (int key = 8; key < 15; key++)
        cr_expect_eq(read_image(key), 1);
    EXPECT_RUN("cd \"$SHELF/cuda\" && test ! -e 0123456789abcdef.a1B2c3 && cat notes", 0, "mine");
}

Test(cache, a_limit_that_is_no_number_is_named_and_evicts_nothing, .init = cr_redirect_stderr)
{
    ASSERT_OK(tn_set_setting("TENON_CACHE_MEGABYTES", "1G"));
    for (int key = 0; key < 12; key++)
        write_image(key, 1);
    cr_expect_eq(count_entries(""), 12);
    cr_expect_stderr_eq_str(
        "tenon: warning: TENON_CACHE_MEGABYTES is \"1G\", not a whole number above 0; using 512\n");
}

/* This calls the cache itself: the limit would stop the emulator's compiler too. */
Test(cache, a_full_disk_leaves_no_entry_and_no_scrap)
{
    static char bytes[8192];
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}), 0);
    cuda_cache_write("cuda", "key", &(cuda_image){bytes, sizeof bytes});
    cr_expect_eq(count_entries(""), 0);
    cuda_cache_write("cuda", "key", &(cuda_image){bytes, 100});
    cr_expect_eq(count_entries(""), 1);
}

/* The linker sends the calls of this program's copy of the compiler here, and not NVRTC's. */
static bool memory_is_short;
void *__real_malloc(size_t bytes);
TN_API void *__wrap_malloc(size_t bytes); /* a link with ASan refuses a hidden one */

void *__wrap_malloc(size_t bytes)
{
    if (!memory_is_short)
        return __real_malloc(bytes);
    errno = ENOMEM;
    return NULL;
}

Test(cache, no_memory_for_a_new_image_is_named_and_leaves_no_entry)
{
    static const char source[] = "extern \"C\" __global__ void nothing() {}";
    cuda_target target;
    cuda_image image;
    ASSERT_OK(cuda_choose_target(90, true, &target));
    memory_is_short = true;
    tn_status status = cuda_image_of(&target, source, false, &image);
    memory_is_short = false;
    EXPECT_FAILURE(status, TN_ERROR_MEMORY, "no host memory");
    cr_expect_eq(count_entries(""), 0);
}

Test(cache, the_default_is_under_xdg_cache_home_or_else_home)
{
    cuda_image image = {(char[]){"image"}, 5};
    ASSERT_OK(tn_set_setting("TENON_CACHE_DIR", ""));
    setenv("HOME", root, 1);
    setenv("XDG_CACHE_HOME", root, 1);
    cuda_cache_write("cuda", "key", &image);
    cr_expect_eq(count_entries("/tenon"), 1);
    setenv("XDG_CACHE_HOME", "", 1);
    cuda_cache_write("cuda", "key", &image);
    cr_expect_eq(count_entries("/.cache/tenon"), 1);
}
