/* The MPI plugin's ops, and gradients in buckets, on three ranks. Criterion forks, which a rank
 * must not, so this is a plain program. */
#include <tenon/tenon.h>

#include <stdio.h>
#include <string.h>

static tn_ranks ranks;
static int failures;

static void expect(bool holds, const char *what)
{
    failures += !holds;
    if (!holds)
        fprintf(stderr, "rank %d: %s is wrong. Last error: %s\n", ranks.rank, what,
                tn_last_error());
}

static void expect_equal(tn_tensor *x, tn_tensor *wanted, const char *what)
{
    double same = 0;
    tn_item(tn_all(tn_equal(x, wanted), TN_ALL_AXES, false), &same);
    expect(same == 1 && tn_dtype_of(x) == tn_dtype_of(wanted), what);
}

/* slope * position + intercept, through a view that is not contiguous. */
static tn_tensor *line(double slope, double intercept, tn_dtype dtype)
{
    return tn_matrix_transpose(
        tn_astype(tn_ramp(TN_SHAPE(2, 3), slope, intercept, TN_FLOAT64), dtype));
}

static tn_tensor *call(const char *op, tn_tensor *x, const char *attribute, int64_t value)
{
    return tn_call(op, &x, 1, (tn_named_attribute[]){{attribute, {.integer = value}}, {0}});
}

static void test_ops(void)
{
    for (tn_dtype dtype = TN_INT8; dtype < TN_DTYPE_END; dtype++) {
        tn_tensor *own = line(ranks.rank, 1, dtype);
        expect_equal(tn_distributed_sum(own), line(3, 3, dtype), "a sum");
        expect_equal(call("mpi.all_reduce", own, "operation", 2), line(2, 1, dtype), "a maximum");
        expect_equal(call("mpi.broadcast", own, "root", 1), line(1, 1, dtype), "a broadcast");
        expect_equal(own, line(ranks.rank, 1, dtype), "the input afterwards");
    }
    expect_equal(tn_distributed_sum(tn_full(TN_SHAPE(200), 100, TN_INT8)),
                 tn_full(TN_RANK0, 44, TN_INT8), "a sum that wraps");
    expect_equal(tn_distributed_mean(line(0, 60000, TN_FLOAT16)), line(0, 60000, TN_FLOAT16),
                 "a mean of large halves");
    expect_equal(tn_distributed_broadcast(line(ranks.rank, 0, TN_BOOL)), line(0, 0, TN_BOOL),
                 "a broadcast of bools");
    expect(tn_status_of(tn_distributed_sum(tn_zeros(TN_SHAPE(0, 2), TN_FLOAT32))) == TN_OK,
           "an empty sum");
    tn_status status = tn_status_of(call("mpi.broadcast", line(0, 0, TN_INT32), "root", 3));
    expect(status == TN_ERROR_ARGUMENT && strstr(tn_last_error(), "no rank 3 among 3"),
           "the refusal of a root");
}

/* Parameter i starts at 10 * rank + i, and its gradient is (i + 1) * rank. One has none. */
static void test_buckets(int64_t bucket_bytes)
{
    enum { COUNT = 40, UNUSED = 7, WIDE = 12 };
    tn_tensor *parameters[COUNT];
    for (int i = 0; i < COUNT; i++)
        parameters[i] = tn_parameter(
            tn_full(TN_SHAPE(i % 5, 2), 10 * ranks.rank + i, i == WIDE ? TN_FLOAT64 : TN_FLOAT32));
    tn_optimizer *sgd;
    tn_status status = tn_sgd_new(parameters, COUNT, &(tn_sgd_options){.rate = 2}, &sgd);
    for (int i = 0; status == TN_OK && i < COUNT; i++)
        if (i != UNUSED)
            status = tn_set_grad(parameters[i], tn_full_like(parameters[i], (i + 1) * ranks.rank));
    expect(status == TN_OK && tn_optimizer_set_distributed(sgd, bucket_bytes) == TN_OK &&
               tn_optimizer_step(sgd) == TN_OK,
           "a step");
    for (int i = 0; i < COUNT; i++)
        expect_equal(parameters[i], tn_full_like(parameters[i], i == UNUSED ? i : i - 2 * (i + 1)),
                     "a parameter");
    tn_optimizer_free(sgd);
}

static void test_own_gpu(void)
{
    char name[16];
    snprintf(name, sizeof name, "cuda:%d", ranks.rank);
    expect(strcmp(tn_device_name(NULL), name) == 0, "the device");
    float values[] = {1, (float)ranks.rank}, sum[2] = {0};
    tn_read(tn_distributed_sum(tn_from_data(values, TN_SHAPE(2), TN_FLOAT32)), sum, 2, TN_FLOAT32);
    expect(sum[0] == 3 && sum[1] == 3, "a sum on the GPUs");
}

/* With an argument, it expects a GPU for each rank. */
int main(int argc, char **argv)
{
    expect(tn_distributed_start(&ranks) == TN_OK && ranks.count == 3 &&
               ranks.local_rank == ranks.rank,
           "the start");
    if (failures)
        return 1;
    tn_scope *scope = tn_scope_open();
    if (argc > 1 && *argv[1]) {
        test_own_gpu();
    } else {
        test_ops();
        test_buckets(0);
        test_buckets(1);
        test_buckets(60);
    }
    tn_scope_close(scope);
    return failures || tn_distributed_finish() != TN_OK;
}
