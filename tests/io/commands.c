/* tenon eval, show and diff. */
#include "io/scratch.h"

SCRATCH_SUITE(commands);

#define EXPECT_SCRIPT(script, ...) EXPECT_RUN("PATH=$BUILD/bin:$PATH; " script, __VA_ARGS__)

Test(commands, eval_takes_numbers_files_and_every_type_of_attribute)
{
    EXPECT_SCRIPT("tenon eval subtract -1 -2.5", 0, "float32 () on cpu:0\n1.5\n");
    EXPECT_SCRIPT("tenon eval where false 1 -inf", 0, "\n-inf\n");
    EXPECT_SCRIPT("tenon eval sum --keepdims version1.npy --axis 0,-1", 0, "(1, 3, 1)", "[[[ 60.]");
    EXPECT_SCRIPT("tenon eval sum version1.npy --keepdims false --axis '(0, 2)'", 0,
                  "[ 60.  92. 124.]");
    EXPECT_SCRIPT("tenon eval leaky_relu -4 --negative-slope -0.5", 0, "\n2.0\n");
    EXPECT_SCRIPT("tenon eval full --shape 2 --fill_value=3 --dtype uint8", 0, "uint8 (2)",
                  "[3 3]");
    EXPECT_SCRIPT("tenon eval expand_dims stored.npz:int8 --axis -1", 0, "int8 (2, 3, 1)");
    EXPECT_SCRIPT(
        "tenon eval test.scaled_sine 0 --scale 2 --plugin $BUILD/tests/plugins/extras/extras.so", 0,
        "\n0.0\n");
    EXPECT_SCRIPT("echo 1,2 >r.csv; tenon eval einsum r.csv r.csv --equation 'ij,ij->'", 0,
                  "\n5\n");
    EXPECT_SCRIPT("tenon ops accumulate", 0, "operation: text, by default \"add\"");
    EXPECT_SCRIPT("tenon eval to 1 --device ref", 0, "on ref:0");
    EXPECT_SCRIPT("echo 0,0 >l.csv; echo 1 >y.csv; tenon eval reshape y.csv --shape 1 -o y.npy && "
                  "tenon eval cross_entropy l.csv y.npy --reduction none",
                  0, "[0.69314718]");
    EXPECT_SCRIPT("echo 1,2 >a.csv; tenon eval linear a.csv a.csv none --table-dtype float32", 0,
                  "[[5.]]");
    EXPECT_SCRIPT("printf '7|8\\n1,500|2\\n' >t.csv; "
                  "tenon eval sum t.csv --skip-lines 1 --delimiter '|' --decimal-mark ,",
                  0, "\n3.5\n");
    EXPECT_SCRIPT("tenon eval add 9007199254740992 1 --json", 0, "\"values\": 9007199254740993");
}

Test(commands, eval_reports_and_saves_written_inputs)
{
    EXPECT_SCRIPT("echo 1,2 >a.csv; tenon eval assign a.csv 7; cat a.csv", 0, "[[7 7]]\n1,2\n");
    EXPECT_SCRIPT(
        "printf '# tenon uint64 (2)\\n1\\n0\\n' >g.txt; tenon eval uniform g.txt --shape 3", 0,
        "output: float32 (3)", "input0: uint64 (2)");
    EXPECT_SCRIPT("tenon eval uniform g.txt --shape 3 -o u.npz && tenon show --list u.npz", 0,
                  "output: float32 (3)\ninput0: uint64 (2)\n");
    EXPECT_SCRIPT("tenon eval uniform g.txt --shape 3 -o u.npy && tenon diff u.npy u.npz:output", 0,
                  "0 of 3");
}

Test(commands, bad_use_exits_with_2_and_the_cause)
{
    EXPECT_SCRIPT("tenon eval", 2, "needs an op");
    EXPECT_SCRIPT("tenon eval nothing 1", 2, "nothing");
    EXPECT_SCRIPT("tenon eval add 1", 2, "2 inputs");
    EXPECT_SCRIPT("tenon eval astype 1", 2, "needs --dtype");
    EXPECT_SCRIPT("tenon eval sum 1 --axis 1.5", 2, "whole numbers");
    EXPECT_SCRIPT("tenon eval exp 1 --axis 0", 2, "--axis is not an option");
    EXPECT_SCRIPT("tenon eval maximum 1 2 --ties third", 2, "share first second");
    EXPECT_SCRIPT("tenon eval exp stored.npz", 2, "14 tensors");
    EXPECT_SCRIPT("tenon show stored.npz:absent", 2, "no tensor is named \"absent\"");
    EXPECT_SCRIPT("tenon show mixed.npz", 2, "good: float32", "pickled");
    EXPECT_SCRIPT("tenon diff version1.npy absent.npy", 2, "absent.npy");
    EXPECT_SCRIPT("tenon diff version1.npy version2.npy --atol -1", 2, "0 or more");
}

Test(commands, show_gives_statistics_values_and_metadata)
{
    EXPECT_SCRIPT("tenon show version1.npy", 0, "float32 (2, 3, 4)",
                  "min 0, max 23, mean 11.5, std 6.922187", "[20. 21. 22. 23.]]]");
    EXPECT_SCRIPT("tenon show all.safetensors", 0, "metadata note = größe", "1 NaN, 1 infinite",
                  "max 18446744073709551615");
    EXPECT_SCRIPT("tenon show all.safetensors:float16 --json", 0, "\"min\": -2.25", "\"inf\"");
    EXPECT_SCRIPT("tenon show --exact all.safetensors:bfloat16 >b.txt; tenon diff b.txt "
                  "all.safetensors:bfloat16",
                  0, "tensor: 0 of 6 differ");
    tn_archive *archive = tn_archive_new();
    ASSERT_OK(tn_archive_put(archive, "dense:0\033[2J", tn_scalar(1)));
    ASSERT_OK(tn_archive_save("a:b.safetensors", archive, NULL));
    tn_archive_free(archive);
    EXPECT_SCRIPT("tenon show 'a:b.safetensors:dense:0\033[2J'", 0, "dense:0\\x1b[2J: float32");
}

Test(commands, diff_finds_the_worst_place_and_its_errors)
{
    ASSERT_OK(tn_save("a.npy", VECTOR(TN_FLOAT32, NAN, 1 + 0x1p-22, 4 + 0x1p-21, 0), NULL));
    ASSERT_OK(tn_save("b.npy", VECTOR(TN_FLOAT32, NAN, 1, 4, -0.0), NULL));
    EXPECT_SCRIPT("tenon diff a.npy b.npy", 1, "2 of 4 differ",
                  "absolute 4.77e-07, relative 2.38e-07, ULP 2\n",
                  "worst at (2): 4.00000048 against 4");
    EXPECT_SCRIPT("tenon diff a.npy b.npy --ulps 1 --json", 1, "\"differing\": 1",
                  "\"ulp_error\": 2.0");
    EXPECT_SCRIPT("tenon diff a.npy b.npy --rtol 1e-6", 0, "0 of 4 differ");
    EXPECT_SCRIPT("echo 1,1,4,0 >c.csv; tenon diff b.npy c.csv --atol inf", 1, "nan against 1");
    EXPECT_SCRIPT(
        "echo 9007199254740993 >a.csv; echo 9007199254740992 >b.csv; tenon diff a.csv b.csv", 1,
        "absolute 1,");
    EXPECT_SCRIPT("tenon diff stored.npz fortran_big_endian.npz", 0, "differ: 0 of 14");
    EXPECT_SCRIPT("tenon diff stored.npz all.safetensors", 1, "bfloat16: only in all.safetensors",
                  "1 of 15");
    EXPECT_SCRIPT("tenon diff version1.npy fortran_big_endian.npy", 1, "float32 against float64");
    EXPECT_SCRIPT("tenon diff version1.npy a.npy", 1, "(2, 3, 4) against (4)");
}
