/* Files that cannot be read are refused by name, with nothing allocated for their claims. */
#include "io/scratch.h"

#include <sys/stat.h>

SCRATCH_SUITE(refusals);

static tn_tensor *npy_with(const char *descr, const char *shape)
{
    char file[256] = "\x93NUMPY\1\0\xc8";
    snprintf(file + 10, 200, "{'descr': %s, 'fortran_order': False, 'shape': %s}", descr, shape);
    return tn_load(write_file("x.npy", file, sizeof file), NULL);
}

/* With 16 bytes of data. */
static tn_tensor *safetensors_with(const char *header)
{
    char file[512] = "";
    uint64_t length = strlen(header);
    memcpy(file, &length, 8);
    for (size_t i = 0; i < length; i++)
        file[8 + i] = (char)(header[i] == '\'' ? '"' : header[i]);
    return tn_load(write_file("x.safetensors", file, 8 + length + 16), NULL);
}

#define ENTRY(name, dtype, shape, offsets) \
    "'" name "':{'dtype':'" dtype "','shape':[" shape "],'data_offsets':[" offsets "]}"

Test(refusals, an_npy_header_is_checked)
{
    EXPECT_SHAPE(npy_with("\"=u1\"", "(2L, 3L)"), "(2, 3)");
    EXPECT_ERROR(npy_with("'<f4'", "(1000000000000,)"), TN_ERROR_FILE, "x.npy", "cut off");
    EXPECT_ERROR(npy_with("'<f4'", "(4294967296, 4294967296)"), TN_ERROR_SHAPE, "overflows");
    EXPECT_ERROR(npy_with("'<f4'", "(99999999999999999999,)"), TN_ERROR_SHAPE, "overflows");
    EXPECT_ERROR(npy_with("'<f4'", "(-1,)"), TN_ERROR_FILE, "0 or more");
    EXPECT_ERROR(npy_with("'<f4'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), TN_ERROR_SHAPE, "rank");
    EXPECT_ERROR(npy_with("[('a', '<f4')]", "(1,)"), TN_ERROR_DTYPE, "structured");
    EXPECT_ERROR(tn_load("pickled.npy", NULL), TN_ERROR_DTYPE, "pickled");
    EXPECT_ERROR(tn_load("complex.npy", NULL), TN_ERROR_DTYPE, "complex");
    write_file("x.npy", "\x93NUMPY\2\0\xff\xff\xff\x7f{}", 14);
    EXPECT_ERROR(tn_load("x.npy", NULL), TN_ERROR_FILE, "claims 2147483647 bytes");
}

Test(refusals, a_safetensors_header_is_checked)
{
    EXPECT_SHAPE(safetensors_with("{" ENTRY("a", "F32", "2,2", "0,16") "}"), "(2, 2)");
    EXPECT_ERROR(
        safetensors_with("{" ENTRY("a", "U8", "9", "0,9") "," ENTRY("b", "U8", "8", "8,16") "}"),
        TN_ERROR_FILE, "\"a\" and \"b\" overlap");
    EXPECT_ERROR(
        safetensors_with("{" ENTRY("a", "U8", "8", "0,8") "," ENTRY("a", "U8", "8", "8,16") "}"),
        TN_ERROR_FILE, "duplicate");
    EXPECT_ERROR(safetensors_with("{" ENTRY("a", "U8", "17", "0,17") "}"), TN_ERROR_FILE,
                 "leave the file");
    EXPECT_ERROR(safetensors_with("{" ENTRY("a", "U8", "17", "-1,16") "}"), TN_ERROR_FILE,
                 "no range");
    EXPECT_ERROR(safetensors_with("{" ENTRY("a", "U8", "8", "8,16") "}"), TN_ERROR_FILE,
                 "no tensor");
    EXPECT_ERROR(safetensors_with("{" ENTRY("a", "F32", "5", "0,16") "}"), TN_ERROR_FILE,
                 "needs 20");
    EXPECT_ERROR(safetensors_with("{" ENTRY("a", "F32", "4611686018427387905,4", "0,16") "}"),
                 TN_ERROR_SHAPE, "overflows");
    EXPECT_ERROR(safetensors_with("{" ENTRY("a", "C64", "2", "0,16") "}"), TN_ERROR_DTYPE,
                 "complex");
    EXPECT_ERROR(safetensors_with("{'__metadata__':{'k':1}}"), TN_ERROR_FILE, "not a string");
    EXPECT_ERROR(safetensors_with("{'__metadata__':[]}"), TN_ERROR_FILE, "not a JSON object");
    EXPECT_ERROR(safetensors_with("{'a':{'dtype':'U8','shape':16,'data_offsets':[0,16]}}"),
                 TN_ERROR_FILE, "not a list");
    EXPECT_ERROR(safetensors_with("{" ENTRY("a", "U8", "1.5", "0,16") "}"), TN_ERROR_FILE,
                 "not a whole number");
    write_file("x.safetensors", "\xff\xff\xff\xff\xff\xff\xff\xff{}", 10);
    EXPECT_ERROR(tn_load("x.safetensors", NULL), TN_ERROR_FILE, "header claims");
}

Test(refusals, a_table_that_is_not_text_says_so)
{
    EXPECT_ERROR(tn_load(write_file("x.csv", "1\0,\0002\0", 6), NULL), TN_ERROR_FILE, "NUL bytes");
    EXPECT_ERROR(tn_load(write_file("x.csv", "\xff\xfe,\0,", 5), NULL), TN_ERROR_FILE, "UTF-16",
                 "cut off");
}

Test(refusals, a_file_cut_anywhere_says_so)
{
    const char *paths[] = {"version1.npy", "mixed.npz", "all.safetensors"};
    for (int i = 0; i < 3; i++) {
        size_t size;
        const char *data = read_file(paths[i], &size);
        for (size_t kept = 1; kept < size; kept += 1 + kept / 32)
            EXPECT_ERROR(tn_load(write_file(paths[i], data, kept), NULL), TN_ERROR_FILE, "cut off");
    }
}

Test(refusals, a_zip_entry_is_held_to_its_claims)
{
    enum { PACKED_SIZE_AT = 20, SIZE_AT = 24 };
    tn_load_options first = {.name = "good"};
    EXPECT_SHAPE(tn_load("mixed.npz", &first), "(2, 3, 4)");
    EXPECT_ERROR(tn_load("mixed.npz", &(tn_load_options){.name = "bad"}), TN_ERROR_DTYPE, "\"bad\"",
                 "pickled");
    size_t size;
    char *data = read_file("mixed.npz", &size), *entry = memmem(data, size, "PK\1\2", 4);
    cr_assert(entry);
    data[230] ^= 1;
    EXPECT_ERROR(tn_load(write_file("x.npz", data, size), &first), TN_ERROR_FILE, "CRC");
    entry[SIZE_AT + 3] = 0x70;
    EXPECT_ERROR(tn_load(write_file("x.npz", data, size), &first), TN_ERROR_FILE, "claims");
    entry[PACKED_SIZE_AT + 3] = 0x70;
    EXPECT_ERROR(tn_load(write_file("x.npz", data, size), &first), TN_ERROR_FILE, "claims");
}

Test(refusals, other_kinds_of_file_are_named)
{
    static const char checkpoint[] = "PK\3\4\0\0\0\0model/data.pkl";
    const char *paths[] = {"model.pt", "pytorch_model.bin", "model.safetensors", "model.npz"};
    for (int i = 0; i < 4; i++) {
        cr_expect_neq(
            tn_status_of(tn_load(write_file(paths[i], checkpoint, sizeof checkpoint), NULL)),
            TN_OK);
        cr_expect(strstr(tn_last_error(), "safetensors.torch.save_file"), "%s", tn_last_error());
    }
    write_file("x.safetensors", "version https://git-lfs", 23);
    EXPECT_ERROR(tn_load("x.safetensors", NULL), TN_ERROR_FILE, "Git LFS");
    EXPECT_ERROR(tn_load("printed.out", NULL), TN_ERROR_UNSUPPORTED, "extension", ".npy");
    EXPECT_ERROR(tn_load("absent.npy", NULL), TN_ERROR_FILE, "absent.npy", "No such file");
    EXPECT_ERROR(tn_load("stored.npz", NULL), TN_ERROR_ARGUMENT, "14 tensors", "int8");
    cr_assert_eq(mkfifo("pipe.npy", 0600), 0);
    EXPECT_ERROR(tn_load("pipe.npy", NULL), TN_ERROR_FILE, "pipe or a device");
    EXPECT_FAILURE(tn_save("pipe.npy", tn_scalar(1), NULL), TN_ERROR_FILE, "pipe or a device");
}

/* The sanitizers are the judge of what a changed byte leads to. */
Test(refusals, a_changed_byte_gives_a_tensor_or_a_message)
{
    const char *paths[] = {"version2.npy", "mixed.npz", "all.safetensors"};
    const char *names[] = {NULL, "good", "int64"};
    for (int i = 0; i < 3; i++) {
        size_t size;
        char *data = read_file(paths[i], &size);
        for (size_t at = 0; at < size; at++) {
            char kept = data[at];
            data[at] = "\xff"
                       "9\0"[at % 3];
            tn_tensor *x =
                tn_load(write_file(paths[i], data, size), &(tn_load_options){.name = names[i]});
            cr_assert(tn_status_of(x) ? strstr(tn_last_error(), paths[i]) != NULL
                                      : tn_element_count(x) <= 24);
            data[at] = kept;
        }
    }
}
