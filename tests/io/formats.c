/* What NumPy and safetensors wrote opens as it is, and what Tenon writes comes back. */
#include "io/scratch.h"

SCRATCH_SUITE(formats);

/* make_fixtures.py holds the same values. */
static void expect_sample(tn_tensor *x, tn_dtype dtype)
{
    EXPECT_SHAPE(x, "(2, 3)");
    cr_expect_eq(tn_dtype_of(x), dtype);
    uint64_t all_ones = UINT64_MAX >> (64 - 8 * tn_dtype_size(dtype));
    int64_t largest = (int64_t)(tn_dtype_in(dtype, TN_SIGNED) ? all_ones / 2 : all_ones);
    if (dtype == TN_BOOL)
        EXPECT_INTEGERS(x, 1, 0, 1, 1, 0, 0);
    else if (tn_dtype_in(dtype, TN_FLOATS))
        EXPECT_VALUES(x, -0.0, 1.5, -2.25, 100, INFINITY, NAN);
    else
        EXPECT_INTEGERS(x, 0, 1, 2, 100, tn_dtype_in(dtype, TN_SIGNED) ? ~largest : 0, largest);
}

static tn_archive *opened(const char *path)
{
    tn_archive *archive;
    ASSERT_OK(tn_archive_open(path, NULL, &archive));
    return archive;
}

static void expect_samples(const char *path)
{
    tn_archive *archive = opened(path);
    for (tn_dtype dtype = TN_BOOL; dtype < TN_DTYPE_END; dtype++)
        if (dtype != TN_BFLOAT16 || strstr(path, ".safetensors"))
            expect_sample(tn_archive_get(archive, tn_dtype_name(dtype)), dtype);
    EXPECT_SHAPE(tn_archive_get(archive, "empty"), "(0, 3)");
    EXPECT_SHAPE(tn_archive_get(archive, "rank0"), "()");
    EXPECT_VALUES(tn_archive_get(archive, "rank0"), 2.5);
    tn_archive_free(archive);
}

Test(formats, every_dtype_of_other_writers_reads_exactly)
{
    expect_samples("stored.npz");
    expect_samples("fortran_big_endian.npz");
    expect_samples("zip64.npz");
    expect_samples("all.safetensors");
}

Test(formats, npy_reads_in_every_version_and_order)
{
    tn_tensor *cube = counting(TN_SHAPE(2, 3, 4));
    cr_expect(same_bits(tn_load("version1.npy", NULL), cube));
    cr_expect(same_bits(tn_load("version2.npy", NULL), cube));
    cr_expect(same_bits(tn_load("version3.npy", NULL), cube));
    cr_expect(same_bits(tn_load("fortran_big_endian.npy", NULL), tn_astype(cube, TN_FLOAT64)));
    cr_expect_str_eq(tn_device_name(tn_device_of(tn_load("version1.npy", NULL))),
                     tn_device_name(NULL));
}

Test(formats, an_npy_has_the_bytes_that_numpy_writes)
{
    char theirs[256];
    size_t size, our_size;
    const char *data = read_file("version1.npy", &size);
    memcpy(theirs, data, sizeof theirs);
    ASSERT_OK(tn_save("ours.NPY", tn_load("version3.npy", NULL), NULL));
    data = read_file("ours.NPY", &our_size);
    cr_assert_eq(our_size, size);
    cr_expect_arr_eq(data, theirs, size);
}

Test(formats, an_archive_keeps_its_tensors_order_and_metadata)
{
    tn_archive *archive = opened("stored.npz");
    ASSERT_OK(tn_archive_save("plain.npz", archive, NULL));
    ASSERT_OK(tn_archive_save("packed.npz", archive, &(tn_save_options){.compress = true}));
    tn_archive_free(archive);
    expect_samples("plain.npz");
    expect_samples("packed.npz");

    archive = opened("all.safetensors");
    ASSERT_OK(tn_archive_put(archive, "a/\"ü\"", tn_scalar_int(7)));
    ASSERT_OK(tn_archive_set_metadata(archive, "graph", "{\"nodes\": []}\n"));
    ASSERT_OK(tn_archive_save("again.safetensors", archive, NULL));
    tn_archive_free(archive);
    expect_samples("again.safetensors");
    archive = opened("again.safetensors");
    cr_expect_str_eq(tn_archive_name_at(archive, 15), "a/\"ü\"");
    cr_expect_null(tn_archive_name_at(archive, 16));
    cr_expect_str_eq(tn_archive_metadata(archive, tn_archive_next_key(archive, NULL)), "größe");
    cr_expect_str_eq(tn_archive_metadata(archive, tn_archive_next_key(archive, "note")),
                     "{\"nodes\": []}\n");
    cr_expect_null(tn_archive_next_key(archive, "graph"));
    tn_archive_free(archive);
}

Test(formats, views_and_odd_shapes_come_back_from_every_format)
{
    const char *paths[] = {"x.npy", "x.npz", "x.safetensors", "x.txt", "x.csv", "x.tsv"};
    tn_tensor *cube = tn_load("fortran_big_endian.npy", NULL);
    tn_tensor *all[] = {tn_flip(cube, TN_AXES(1)), tn_slice(cube, TN_CUTS(TN_AT(1))),
                        tn_slice(cube, TN_CUTS(TN_AT(1), TN_AT(1), TN_AT(1))),
                        tn_slice(cube, TN_CUTS(TN_WHOLE, TN_RANGE(0, 0)))};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        for (size_t k = 0; k < sizeof all / sizeof(tn_tensor *); k++) {
            ASSERT_OK(tn_save(paths[i], all[k], NULL));
            cr_expect(same_bits(tn_load(paths[i], NULL), all[k]), "%s, case %zu", paths[i], k);
        }
    }
}

Test(formats, a_tensor_of_many_pieces_comes_back)
{
    enum { COUNT = 2500001 };
    static int32_t values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    tn_tensor *x = tn_from_data(values, TN_SHAPE(COUNT), TN_INT32);
    ASSERT_OK(tn_save("large.npy", x, NULL));
    ASSERT_OK(tn_save("large.npz", x, NULL));
    cr_expect(same_bits(tn_load("large.npy", NULL), x));
    cr_expect(same_bits(tn_load("large.npz", NULL), x));
}

Test(formats, misaligned_floats_and_wide_bools_are_mended)
{
    static const char file[] = "\x6b\0\0\0\0\0\0\0"
                               "{\"b\":{\"dtype\":\"BOOL\",\"shape\":[3],\"data_offsets\":[0,3]},"
                               "\"f\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[3,7]}}"
                               "\0\2\xff\0\0\xc0\x3f";
    tn_archive *archive = opened(write_file("odd.safetensors", file, sizeof file - 1));
    EXPECT_INTEGERS(tn_sum(tn_archive_get(archive, "b"), TN_ALL_AXES, false), 2);
    EXPECT_VALUES(tn_square(tn_archive_get(archive, "f")), 2.25);
    tn_archive_free(archive);
}

Test(formats, an_archive_may_hold_nothing)
{
    tn_archive *archive = tn_archive_new();
    ASSERT_OK(tn_archive_save("none.npz", archive, NULL));
    ASSERT_OK(tn_archive_save("none.safetensors", archive, NULL));
    tn_archive_free(archive);
    EXPECT_ERROR(tn_load("none.npz", NULL), TN_ERROR_ARGUMENT, "0 tensors");
    EXPECT_ERROR(tn_load("none.safetensors", NULL), TN_ERROR_ARGUMENT, "0 tensors");
}
