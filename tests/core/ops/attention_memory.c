/* Attention's memory grows with the length, not its square, whichever way it runs. The peak only
 * ever rises, so each form is a test, and so a process, of its own. These run on cuda too. */
#include "support/support.h"

#include <sys/resource.h>

SCOPED_SUITE(attention_memory);

/* The most bytes of tensors that both passes hold. */
static int64_t peak_of(int64_t heads, int64_t length, tn_attention_options options)
{
    tn_device_stats before, after;
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_parameter(tn_ones(TN_SHAPE(heads, length, 1), TN_FLOAT32));
    ASSERT_OK(tn_device_get_stats(NULL, &before));
    ASSERT_OK(tn_backward_with(tn_attention(x, x, x, &options), tn_detach(x)));
    ASSERT_OK(tn_device_get_stats(NULL, &after));
    tn_scope_close(scope);
    return after.peak_bytes_in_use - before.bytes_in_use;
}

static void expect_linear(int64_t heads, tn_attention_options options)
{
    int64_t shorter = peak_of(heads, 130, options), longer = peak_of(heads, 520, options);
    cr_expect(shorter > 0 && longer <= 5 * shorter, "%lld, then %lld", /* the square gives 16 */
              (long long)shorter, (long long)longer);
}

/* The cpu backend leaves the gradient of one head to the lowering. */
Test(attention_memory, of_one_head)
{
    expect_linear(1, (tn_attention_options){0});
}

Test(attention_memory, of_two_masked_heads)
{
    expect_linear(2, (tn_attention_options){.is_causal = true, .mask = VECTOR(TN_BOOL, 1)});
}

Test(attention_memory, with_dropout)
{
    expect_linear(1, (tn_attention_options){.dropout_p = 0.5, .generator = tn_generator(1)});
}

/* Named kernels have working memory that the pool does not count, so the process is measured. */
Test(attention_memory, of_the_cpus_named_kernels)
{
    struct rusage before, after;
    ASSERT_OK(tn_select_backend("cpu") || tn_set_thread_count(2));
    peak_of(2, 64, (tn_attention_options){0});
    getrusage(RUSAGE_SELF, &before);
    int64_t bytes = peak_of(2, 3072, (tn_attention_options){0});
    getrusage(RUSAGE_SELF, &after);
    cr_expect_lt(bytes, TN_ATTENTION_SPAN * 3072L, "the lowering ran, and held a block of scores");
    cr_expect_lt(after.ru_maxrss - before.ru_maxrss,
                 16 << 10); /* KiB; one head's scores are 36 MiB */
}
