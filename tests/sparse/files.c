/* Sparse tensors in files and as text. */
#include "sparse/entries.h"

#include <stdio.h>

SCRATCH_SUITE(files);

#define BANNER "%%MatrixMarket matrix "
#define GENERAL BANNER "coordinate real general\n"

static tn_tensor *parsed(const char *text)
{
    return tn_load(write_file("typed.MTX", text, strlen(text)), NULL);
}

Test(files, a_file_as_people_save_it_gives_the_clean_result)
{
    static const char *const texts[] = {
        GENERAL "2 2 2\n1 2 1.5\n2 1 -30\n",
        "\xef\xbb\xbf\r\n%%MATRIXMARKET Matrix Coordinate REAL General\r\n%note\r\n\r\n2 2 "
        "2\r\n\r\n2 1 -30\r\n% more\r\n1 2 1.5\r\n\r\n",
        "%MatrixMarket matrix coordinate double general\r 2\t2  3 \r1 2 1 % half\r2 1 -3.0D+01\r1 "
        "2 +.5",
        GENERAL "2,2,2\n1, 2, 1.5\n2,1,-30,\n", GENERAL "2;2;2\n1;2;1,5\n;;\n2.0;1e0;-3e1\n"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        EXPECT_SPARSE(parsed(texts[i]), 2, 0, 1.5, -30, 0);
    EXPECT_VALUES(parsed(BANNER "array integer general\n2 3\n1\n2\n3\n4\n5\n6\n"), 1, 3, 5, 2, 4,
                  6);
    EXPECT_SPARSE(parsed(GENERAL "1 2 0\n"), 0, 0, 0);
    EXPECT_SHAPE(parsed(BANNER "array real general\n0 3\n"), "(0, 3)");
    EXPECT_INTEGERS(
        tn_sparse_values(parsed(
            BANNER "coordinate integer general\n1000000000 1000000000 1\n9 9 9007199254740993\n")),
        9007199254740993);
    cr_expect_eq(tn_dtype_of(tn_load("a.mtx", &(tn_load_options){.table_dtype = TN_FLOAT16})),
                 TN_FLOAT16);
}

Test(files, a_bad_file_names_its_line_and_the_cause)
{
    static const char *const cases[][2] = {
        {GENERAL "%\n2 2 3\n1 1 1\n2 2 1\n", "line 3: it promises 3 entries, but the file has 2"},
        {GENERAL "2 2 1\n1 1 1\n\r\n2 2 1\n",
         "line 5: there are more entries than the 1 that line 2"},
        {GENERAL "2 2 9000000000000000000\n1 1 1\n", "line 2: it promises 9000000000000000000"},
        {GENERAL "2 3 1\n1 4 1\n", "line 3: column 4 is out of range: columns count from 1 to 3"},
        {GENERAL "2 3 1\n0 1 1\n", "line 3: row 0 is out of range"},
        {GENERAL "2 3 1\n1.5 1 1\n", "line 3: the row, \"1.5\", is not a whole number"},
        {GENERAL "2 3 1\n1 1\n", "line 3: it has 2 fields, and should have 3"},
        {GENERAL "2 3 1\n1 1 one\n", "line 3: \"one\" is not a number"},
        {GENERAL "2 3 1\n1 1 1,234\n", "line 3: the comma in \"1,234\""},
        {GENERAL "2 -3 1\n", "line 2: the number of columns is negative"},
        {GENERAL "9000000000 9000000000 0\n",
         "line 2: the size of shape (9000000000, 9000000000) overflows the limit of a sparse"},
        {GENERAL "% no more\n", "ends before the line of sizes"},
        {"2 2 1\n1 1 1\n", "line 1: it needs a banner"},
        {BANNER "coordinate complex general\n", "line 1: the matrix is complex"},
        {BANNER "coordinate real upper\n", "\"upper\" in the place of general, symmetric"},
        {BANNER "array pattern general\n", "cannot be a pattern"},
        {BANNER "array real general\n2 2\n1 2\n3 4\n", "line 3: it has 2 fields"},
        {BANNER "array real symmetric\n2 2\n1\n2\n", "promises 3 entries, but the file has 2"},
        {BANNER "coordinate real symmetric\n2 3 0\n", "line 2: a symmetric matrix is square"},
        {BANNER "coordinate real skew-symmetric\n2 2 1\n2 2 1\n",
         "line 3: a skew-symmetric matrix has only zeros"},
        {BANNER "coordinate integer general\n2 2 1\n2 2 0.5\n",
         "line 3: \"0.5\" is no value of int64"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect(tn_status_of(parsed(cases[i][0])) && strstr(tn_last_error(), cases[i][1]),
                  "%s for %s", tn_last_error(), cases[i][1]);
    EXPECT_ERROR(tn_load(write_file("wide.mtx", "\xff\xfe%\0%\0", 6), NULL), TN_ERROR_FILE,
                 "UTF-16");
}

Test(files, gzip_is_read_and_written)
{
    tn_tensor *a = tn_load("a.mtx", NULL);
    ASSERT_OK(tn_save("own.mtx.gz", a, NULL));
    EXPECT_RUN("gunzip own.mtx.gz && gzip b.mtx -c >b.MTX.GZ && head -c -9 b.MTX.GZ >cut.mtx.gz", 0,
               "");
    EXPECT_SAME(tn_load("own.mtx", NULL), a, 0);
    EXPECT_SAME(tn_load("b.MTX.GZ", NULL), tn_load("b.mtx", NULL), 0);
    EXPECT_ERROR(tn_load("cut.mtx.gz", NULL), TN_ERROR_FILE, "gzip data is cut off");
}

Test(files, matrix_market_is_written_as_the_format_says)
{
    ASSERT_OK(tn_save("x.mtx", SPARSE(TN_SHAPE(2, 3), 0, 0.1, 0, -INFINITY, 0, 3), NULL));
    cr_expect_str_eq(read_file("x.mtx", NULL), GENERAL "2 3 3\n1 2 0.1\n2 1 -inf\n2 3 3.0\n");
    ASSERT_OK(tn_save("x.mtx", VECTOR(TN_UINT8, 4, 5), NULL));
    cr_expect_str_eq(read_file("x.mtx", NULL), BANNER "array integer general\n2 1\n4\n5\n");
    const tn_save_options triangle = {.symmetric = true};
    EXPECT_FAILURE(tn_save("x.mtx", SPARSE(TN_SHAPE(2, 2), 0, 1, 0, 0), &triangle),
                   TN_ERROR_ARGUMENT, "neither symmetric");
    EXPECT_FAILURE(tn_save("x.npy", tn_scalar(1), &triangle), TN_ERROR_ARGUMENT,
                   "only Matrix Market");
    EXPECT_FAILURE(tn_save("x.mtx", SPARSE(TN_SHAPE(1, 1, 1), 1), NULL), TN_ERROR_SHAPE,
                   "(1, 1, 1)", ".safetensors");
    EXPECT_VALUES(tn_load("x.mtx", NULL), 4, 5);
}

Test(files, safetensors_keeps_sparse_tensors_among_dense_ones)
{
    tn_tensor *huge =
        tn_sparse(PLACES(7, 1, 8, 2), VECTOR(TN_BFLOAT16, 3, 0), TN_SHAPE(BILLION, BILLION));
    tn_archive *archive = tn_archive_new();
    ASSERT_OK(tn_archive_put(archive, "huge", huge) ||
              tn_archive_put(archive, "dense", counting(TN_SHAPE(2))) ||
              tn_archive_put(archive, "none", SPARSE(TN_SHAPE(1, 1, 2), 0, 0)) ||
              tn_archive_set_metadata(archive, "note", "kept"));
    ASSERT_OK(tn_archive_save("all.safetensors", archive, NULL));
    ASSERT_OK(tn_archive_put(archive, "huge.values", tn_scalar(1)));
    EXPECT_FAILURE(tn_archive_save("all.safetensors", archive, NULL), TN_ERROR_ARGUMENT,
                   "\"huge.values\", which is taken");
    tn_archive_free(archive);

    ASSERT_OK(tn_archive_open("all.safetensors", NULL, &archive));
    cr_expect(tn_archive_count(archive) == 3 &&
              strcmp(tn_archive_name_at(archive, 1), "dense") == 0);
    cr_expect(tn_archive_sparse_count(archive, "huge") == 2 &&
              tn_archive_sparse_count(archive, "dense") == -1);
    cr_expect(strcmp(tn_archive_next_key(archive, NULL), "note") == 0 &&
              !tn_archive_next_key(archive, "note"));
    tn_tensor *back = tn_archive_get(archive, "huge");
    EXPECT_SHAPE(back, "(1000000000, 1000000000)");
    EXPECT_INTEGERS(tn_sparse_coordinates(back), 1, 7, 2, 8);
    cr_expect(same_bits(tn_sparse_values(back), VECTOR(TN_BFLOAT16, 0, 3)));
    EXPECT_SPARSE(tn_archive_get(archive, "none"), 0, 0, 0);
    EXPECT_VALUES(tn_archive_get(archive, "dense"), 0, 1);
    tn_archive_free(archive);
}

/* A file of one sparse matrix, with the first `from` in its header replaced. */
static tn_tensor *altered(const char *from, const char *to)
{
    size_t size;
    ASSERT_OK(tn_save("x.safetensors", SPARSE(TN_SHAPE(2, 3), 0, 0, 0, 0, 0, 1), NULL));
    char *bytes = read_file("x.safetensors", &size),
         *place = memmem(bytes, size, from, strlen(from));
    cr_assert(place, "%s", from);
    memmove(place, to, strlen(from));
    return tn_load(write_file("y.safetensors", bytes, size), NULL);
}

Test(files, a_damaged_sparse_entry_is_named)
{
    EXPECT_ERROR(altered("[2, 3]", "[2, 2]"), TN_ERROR_INDEX, "tensor \"tensor\"",
                 "coordinate 2 is out of range");
    EXPECT_ERROR(altered("[2, 3]", "[6]   "), TN_ERROR_FILE, "coordinates (1, count)");
    EXPECT_ERROR(altered("[2, 3]", "2 by 3"), TN_ERROR_FILE, "not a list");
    EXPECT_ERROR(altered(".values", ".valves"), TN_ERROR_FILE, "no \"tensor.values\"");
}

static const char *printed(tn_tensor *x, tn_print_options options)
{
    FILE *stream = fopen("printed", "w");
    cr_assert(stream);
    ASSERT_OK(tn_print(stream, x, &options));
    fclose(stream);
    return read_file("printed", NULL);
}

Test(files, printing_lists_the_entries)
{
    tn_tensor *x =
        tn_sparse(PLACES(0, 10, 3, 1, 2, 0), VECTOR(TN_FLOAT32, 1.5, -20, 3), TN_SHAPE(BILLION, 3));
    cr_expect_str_eq(printed(x, (tn_print_options){0}),
                     "sparse float32 (1000000000, 3) on cpu:0, 3 entries\n(0, 1)     1.5\n(3, 0)   "
                     "  3.\n(10, 2)  -20.\n");
    cr_expect_str_eq(
        printed(x, (tn_print_options){.values_only = true, .threshold = 2, .edge_items = 1}),
        "(0, 1)     1.5\n...\n(10, 2)  -20.\n");
    tn_tensor *p = tn_parameter(SPARSE(TN_SHAPE(2), 0, 3));
    ASSERT_OK(tn_backward(total(tn_square(p))));
    cr_expect_str_eq(
        printed(p, (tn_print_options){.gradient = true}),
        "sparse float64 (2) on cpu:0, 1 entry, needs a gradient\n(1)  3.\ngradient:\n(1)  6.\n");
}
