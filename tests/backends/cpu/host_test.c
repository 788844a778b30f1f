/* How the backend is set up, and that it leaves the host program alone. */
#include <criterion/criterion.h>
#include <dirent.h>
#include <fenv.h>
#include <float.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tenon/settings.h>
#include <tenon/tenon.h>
#include <unistd.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static tn_status open_with_isa(const char *isa, tn_device **device)
{
    cr_assert_eq(tn_set_setting("TENON_CPU_ISA", isa), TN_OK);
    return tn_device_find("cpu", device);
}

Test(isa, is_named_in_any_case_and_appears_in_the_description)
{
    tn_device *device = NULL;
    cr_assert_eq(open_with_isa("BaseLine", &device), TN_OK, "%s", tn_last_error());
    cr_assert_not_null(strstr(tn_device_description(device), "baseline"));
}

Test(isa, an_unknown_one_is_refused_with_the_choices)
{
    tn_device *device = NULL;
    cr_assert_neq(open_with_isa("sse9", &device), TN_OK);
    cr_assert(strstr(tn_last_error(), "sse9") && strstr(tn_last_error(), "avx2"), "%s",
              tn_last_error());
}

#ifdef __x86_64__
Test(isa, one_that_the_processor_lacks_is_refused)
{
    tn_device *device = NULL;
    bool refused = open_with_isa("avx512", &device) != TN_OK;
    cr_assert_eq(refused, !__builtin_cpu_supports("avx512vl"));
    cr_assert(!refused || strstr(tn_last_error(), "does not support avx512"), "%s",
              tn_last_error());
}

Test(isa, auto_is_the_widest)
{
    tn_device *device = NULL;
    cr_assert_eq(open_with_isa("auto", &device), TN_OK, "%s", tn_last_error());
    const char *widest = __builtin_cpu_supports("avx512vl") ? "avx512"
                         : __builtin_cpu_supports("avx2")   ? "avx2"
                                                            : "baseline";
    cr_assert_not_null(strstr(tn_device_description(device), widest));
}
#endif

static void expect_all(tn_tensor *x, float expected)
{
    const float *values = NULL;
    cr_assert_eq(tn_host_data(x, TN_ACCESS_READ, (void **)&values), TN_OK, "%s", tn_last_error());
    int64_t wrong = 0;
    for (int64_t i = 0; i < tn_element_count(x); i++)
        wrong += values[i] != expected;
    cr_assert_eq(wrong, 0);
}

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
/* Those with no file behind them, and with these permissions. */
static int count_mappings(const char *permissions)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    cr_assert_not_null(maps);
    int count = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        count += strstr(line, permissions) && !strpbrk(line, "/[");
    fclose(maps);
    return count;
}

static void open_widest(void)
{
    tn_device *device = NULL;
    if (!__builtin_cpu_supports("avx2"))
        cr_skip_test("the processor lacks AVX2");
    cr_assert_eq(open_with_isa("auto", &device), TN_OK);
}

static void expect_a_chain_to_work(bool compiled)
{
    tn_scope *scope = tn_scope_open();
    expect_all(tn_sigmoid(tn_zeros(TN_SHAPE(5000), TN_FLOAT32)), 0.5F);
    cr_expect_eq(count_mappings(" r-xp ") > 0, compiled);
    cr_expect_eq(count_mappings(" rwxp "), 0);
    tn_scope_close(scope);
}

Test(native_code, is_made_for_a_chain_and_cannot_be_written, .init = open_widest)
{
    expect_a_chain_to_work(true);
}

Test(native_code, is_done_without_where_the_system_forbids_it, .init = open_widest)
{
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L) != 0)
        cr_skip_test("Linux cannot forbid it before 6.3");
    expect_a_chain_to_work(false);
}
#endif

Test(float_mode, the_host_rounding_is_ignored_and_kept)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *ones = tn_ones(TN_SHAPE(300000), TN_FLOAT32);
    tn_tensor *small = tn_full_like(ones, 0x1p-30);
    fesetround(FE_UPWARD);
    tn_tensor *sums = tn_add(ones, small);
    volatile float host_sum = 0x1p-30F;
    host_sum += 1;
    fesetround(FE_TONEAREST);
    cr_assert_gt(host_sum, 1);
    expect_all(sums, 1);
    tn_scope_close(scope);
}

#ifdef __x86_64__
Test(float_mode, subnormals_survive_a_host_that_flushes_them_and_traps)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *tiny = tn_full(TN_SHAPE(40, 40), FLT_TRUE_MIN, TN_FLOAT32);
    tn_tensor *ones = tn_ones_like(tiny), *zeros = tn_zeros_like(tiny);
    const unsigned usual = _mm_getcsr(), flags = _MM_EXCEPT_MASK, denormals_are_zero = 0x40;
    const unsigned host = (usual | _MM_FLUSH_ZERO_ON | denormals_are_zero) & ~_MM_MASK_DIV_ZERO;
    _mm_setcsr(host);
    tn_tensor *doubled = tn_add(tiny, tiny), *product = tn_matmul(tiny, ones);
    tn_tensor *quotient = tn_divide(ones, zeros);
    const unsigned after = _mm_getcsr();
    _mm_setcsr(usual);
    cr_assert_eq(after & ~flags, host & ~flags);
    expect_all(doubled, 2 * FLT_TRUE_MIN);
    expect_all(product, 40 * FLT_TRUE_MIN);
    expect_all(quotient, __builtin_inff());
    tn_scope_close(scope);
}
#endif

/* Uses the pool, OpenBLAS and working memory. */
static bool large_product_is_right(void)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *ones = tn_ones(TN_SHAPE(300, 300), TN_FLOAT64);
    double total = 0;
    tn_status status = tn_item(tn_sum(tn_matmul(ones, ones), TN_ALL_AXES, false), &total);
    tn_scope_close(scope);
    return status == TN_OK && total == 300.0 * 300 * 300;
}

Test(process, work_goes_on_after_fork, .timeout = 60)
{
    cr_assert_eq(tn_set_thread_count(3), TN_OK);
    cr_assert(large_product_is_right(), "%s", tn_last_error());
    pid_t child = fork();
    if (child == 0)
        _exit(large_product_is_right() ? 0 : 1);
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    cr_assert(large_product_is_right());
}

Test(process, openblas_is_opened_again_after_a_failure)
{
    tn_device *device;
    struct rlimit files;
    cr_assert_eq(tn_device_find("cpu", &device), TN_OK);
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}), 0);
    const bool works_with_no_files = large_product_is_right();
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &files), 0);
    cr_assert(!works_with_no_files && strstr(tn_last_error(), "OpenBLAS"), "%s", tn_last_error());
    cr_expect(large_product_is_right(), "%s", tn_last_error());
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    cr_assert_not_null(tasks);
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

Test(process, openblas_leaves_no_threads_behind)
{
    cr_assert_eq(tn_set_thread_count(1), TN_OK);
    const int before = count_threads();
    cr_assert(large_product_is_right(), "%s", tn_last_error());
    /* A joined thread can stay listed for a moment. */
    for (int tries = 0; tries < 500 && count_threads() > before; tries++)
        usleep(10000);
    cr_assert_eq(count_threads(), before);
}
