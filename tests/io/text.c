/* Printing, the full-precision form, and reading from a stream. */
#include "io/scratch.h"

#include <locale.h>
#include <stdlib.h>

SCRATCH_SUITE(text);

static const char *printed(tn_tensor *x, const tn_print_options *options)
{
    FILE *file = fopen("out", "w");
    cr_assert(file);
    ASSERT_OK(tn_print(file, x, options));
    fclose(file);
    return read_file("out", NULL);
}

Test(text, values_print_as_numpy_prints_them)
{
    char ours[8192] = "";
    tn_archive *archive;
    ASSERT_OK(tn_archive_open("printed.npz", NULL, &archive));
    for (int i = 0; i < tn_archive_count(archive); i++) {
        tn_tensor *x = tn_archive_get(archive, tn_archive_name_at(archive, i));
        snprintf(ours + strlen(ours), sizeof ours - strlen(ours), "%s",
                 printed(x, &(tn_print_options){.values_only = true}));
    }
    tn_archive_free(archive);
    cr_expect_str_eq(ours, read_file("printed.out", NULL), "%s", ours);
}

Test(text, the_heading_and_the_gradient_are_printed)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_BFLOAT16, 0.1, 2));
    ASSERT_OK(tn_set_grad(w, VECTOR(TN_FLOAT32, 3, -4)));
    cr_expect_str_eq(printed(w, &(tn_print_options){.gradient = true}),
                     "bfloat16 (2) on cpu:0, needs a gradient\n[0.1 2. ]\ngradient:\n[ 3. -4.]\n");
    tn_tensor *huge = tn_broadcast_to(tn_scalar_int(1), TN_SHAPE(INT64_C(1) << 50));
    cr_expect_str_eq(printed(huge, &(tn_print_options){.values_only = true}),
                     "[1 1 1 ... 1 1 1]\n");
}

Test(text, the_exact_form_keeps_every_bit_of_every_dtype)
{
    enum { COUNT = 1 << 16 };
    static uint16_t bits[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        bits[i] = (uint16_t)(i * 40503U); /* each half value once, NaN and subnormals included */
    for (tn_dtype dtype = TN_BOOL; dtype < TN_DTYPE_END; dtype++) {
        tn_shape shape = TN_SHAPE(2, COUNT / 8 / (int64_t)tn_dtype_size(dtype), 8);
        tn_tensor *x = tn_from_data(bits, shape, dtype), *scanned = tn_zeros_like(x);
        FILE *file = fopen("x.txt", "w+");
        cr_assert(file);
        ASSERT_OK(tn_print_exact(file, x));
        rewind(file);
        ASSERT_OK(tn_scan(file, scanned));
        fclose(file);
        cr_expect(same_bits(tn_load("x.txt", NULL), x), "%s", tn_dtype_name(dtype));
        cr_expect(same_bits(scanned, x), "%s, scanned", tn_dtype_name(dtype));
    }
}

Test(text, a_scan_takes_only_its_values_and_fails_whole)
{
    char text[] = "[[1, 2.5]\n [-inf 4e0]] 5 6 seven 8";
    FILE *stream = fmemopen(text, strlen(text), "r");
    tn_tensor *x = tn_zeros(TN_SHAPE(2, 2), TN_FLOAT32);
    ASSERT_OK(tn_scan(stream, x));
    EXPECT_FAILURE(tn_scan(stream, x), TN_ERROR_FILE, "value 3", "seven");
    EXPECT_FAILURE(tn_scan(stream, x), TN_ERROR_FILE, "after 1 of 4");
    EXPECT_VALUES(x, 1, 2.5, -INFINITY, 4);
    fclose(stream);
}

Test(text, a_locale_with_decimal_commas_changes_nothing)
{
    const char *output;
    /* localedef complains of the categories that are left out, and writes this one all the same. */
    run_shell("printf 'CHARMAP\\n<U002C> /x2c\\nEND CHARMAP\\n' | sed '1i <escape_char> /' >map\n"
              "printf 'LC_NUMERIC\\ndecimal_point \"<U002C>\"\\nthousands_sep \"\"\\ngrouping -1\\n"
              "END LC_NUMERIC\\n' >source; localedef -c -f ./map -i ./source ./commas",
              &output);
    char *folder = realpath(".", NULL);
    setenv("LOCPATH", folder ? folder : "", 1);
    free(folder);
    if (!setlocale(LC_NUMERIC, "commas"))
        cr_skip_test("localedef could not make a locale");
    cr_assert_str_eq(localeconv()->decimal_point, ",");
    tn_tensor *x = VECTOR(TN_FLOAT64, 0.1 + 0.2, 1.5e-300);
    ASSERT_OK(tn_save("x.csv", x, NULL));
    cr_expect_str_eq(read_file("x.csv", NULL), "0.30000000000000004\n1.5e-300\n");
    cr_expect(same_bits(tn_load("x.csv", NULL), x));
    cr_expect_str_eq(printed(x, NULL), "float64 (2) on cpu:0\n[3.0e-001 1.5e-300]\n");
    cr_expect_str_eq(localeconv()->decimal_point, ",");
    setlocale(LC_NUMERIC, "C");
}
