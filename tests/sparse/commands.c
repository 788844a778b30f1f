/* tenon eval, show and diff on sparse files, and the example's command line. */
#include "io/scratch.h"

SCRATCH_SUITE(commands);

/* x.mtx and y.mtx are huge, and differ in two places. */
#define EXPECT_SCRIPT(script, ...) \
    EXPECT_RUN( \
        "PATH=$BUILD/bin:$PATH; b='%%MatrixMarket matrix coordinate real general'; n=1000000000; " \
        "printf '%s\\n' \"$b\" \"$n $n 2\" '1 2 1.5' \"$n 3 4\" >x.mtx; " \
        "printf '%s\\n' \"$b\" \"$n $n 2\" '1 2 1.5' '7 7 1' >y.mtx; " script, \
        __VA_ARGS__)

Test(commands, eval_takes_and_gives_sparse_tensors)
{
    EXPECT_SCRIPT(
        "tenon eval add x.mtx y.mtx", 0,
        "sparse float64 (1000000000, 1000000000) on cpu:0, 3 entries\n(0, 1)          3.\n");
    EXPECT_SCRIPT("tenon eval multiply x.mtx y.mtx --json | tr -d ' \\n'", 0,
                  "\"sparse\":true,\"entries\":1,\"coordinates\":[[0],[1]],\"values\":[2.25]");
    EXPECT_SCRIPT(
        "tenon eval subtract x.mtx y.mtx -o z.safetensors && tenon eval sum z.safetensors", 0,
        "\n3.0\n");
    EXPECT_SCRIPT("tenon eval to_dense a.mtx -o a.npy && tenon eval to_sparse a.npy -o c.mtx.gz && "
                  "tenon diff c.mtx.gz a.mtx",
                  0, "0 of 63 differ");
    EXPECT_SCRIPT("printf '1 0\\n2 1\\n' >c.txt; tenon eval sparse c.txt 5 --shape 2,3 -o c.mtx && "
                  "tenon eval sparse_coordinates c.mtx",
                  0, "[[0 1]\n [1 2]]");
    EXPECT_SCRIPT("tenon eval identity array_real_symmetric.mtx --symmetric -o s.mtx && cat s.mtx",
                  0, "array real symmetric");
    EXPECT_SCRIPT("tenon eval exp x.mtx", 2, "exp: ", "to_dense");
    EXPECT_SCRIPT("tenon eval add x.mtx 1", 2, "too large");
    EXPECT_SCRIPT("tenon eval to_dense", 2, "it takes 1 inputs");
    EXPECT_SCRIPT("tenon eval abs x.mtx -o x.npy", 2, ".npy has no sparse form");
}

Test(commands, show_and_diff_visit_only_the_entries)
{
    EXPECT_SCRIPT(
        "tenon show x.mtx", 0,
        "tensor: sparse float64 (1000000000, 1000000000), 2 entries\nstored values: min 1.5, max 4",
        "(999999999, 2)  4.\n");
    EXPECT_SCRIPT("tenon show x.mtx --json", 0, "\"matrix_market\"", "\"entries\": 2", "999999999");
    EXPECT_SCRIPT("tenon diff x.mtx y.mtx", 1, "2 of 1000000000000000000 differ",
                  "worst at (999999999, 2): 4 against 0");
    EXPECT_SCRIPT("tenon diff x.mtx y.mtx --atol 4", 0, "0 of");
    EXPECT_SCRIPT("tenon diff a.mtx expected.safetensors:a", 0, "0 of 63");
    EXPECT_SCRIPT("tenon diff d.mtx a.mtx", 1, "63 of 63");
    EXPECT_SCRIPT("tenon diff x.mtx a.mtx", 1, "the shapes differ");
}

Test(commands, pagerank_names_bad_input)
{
    EXPECT_SCRIPT("pagerank --help", 0, "Example: ");
    EXPECT_SCRIPT("pagerank a.mtx", 2, "square", "(7, 9)");
    EXPECT_SCRIPT("pagerank coordinate_real_skew-symmetric.mtx", 2, "negative");
    EXPECT_SCRIPT("pagerank graph.mtx --damping 1", 2, "--damping");
    EXPECT_SCRIPT("pagerank absent.mtx", 2, "absent.mtx");
}
