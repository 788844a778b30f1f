/* Replay files, written here from the format's description, and damaged in every field. */
#include "common.h"

#include <stdlib.h>

FOLDER_SUITE(files);

#define INPUT(rest) "{\"tensor\": \"values\", " rest "}"
#define FLIPPED INPUT("\"shape\": [2, 3], \"strides\": [-3, 1], \"offset\": 3")
#define LABELS "{\"tensor\": \"labels\", \"shape\": [2], \"strides\": [1], \"offset\": 0}"

/* The buffers are the float32 `values`, 0 to 5, and the int64 `labels`. `changes` replaces keys. */
static const char *write_case(const char *changes)
{
    json_t *all =
        json_loads("{\"version\": 1, \"op\": \"exp\", \"attributes\": {}, \"inputs\": [" FLIPPED
                   "], \"sums\": \"any data\", \"device\": \"cpu:0\", \"against\": \"ref:0\"}",
                   0, NULL);
    cr_assert(json_object_update_new(all, json_loads(changes, 0, NULL)) == 0, "%s", changes);
    char *text = json_dumps(all, 0);
    tn_archive *archive = tn_archive_new();
    ASSERT_OK(tn_select_backend("ref") ||
              tn_archive_put(archive, "values", counting(TN_SHAPE(6))) ||
              tn_archive_put(archive, "labels", INTEGER_VECTOR(TN_INT64, 1, 1000000)) ||
              tn_archive_set_metadata(archive, "tenon.replay", text) ||
              tn_archive_save("case.safetensors", archive, NULL));
    tn_archive_free(archive);
    free(text);
    json_decref(all);
    return "case.safetensors";
}

static tn_status replay(const char *changes)
{
    char *facts;
    tn_status status = tn_replay(write_case(changes), &(tn_isolation){.timeout = -1}, NULL, &facts);
    free(facts);
    return status;
}

Test(files, a_file_of_version_1_gives_its_call_with_its_strides)
{
    write_case("{}");
    EXPECT_RUN(TENON "replay case.safetensors", 0, "exp(float32 (2, 3) with strides (-3, 1))",
               "input 0: 3, 4, 5, 0, 1, 2", "Now on cpu:0", "Passed");
    EXPECT_RUN(PLANT("unsigned_stride") TENON "replay case.safetensors --backend planted", 1,
               "FAILED exp: planted:0", "got 1, expected 20.0855", "###\n    ###");
    EXPECT_RUN(PLANT("unsigned_stride") "TENON_BACKEND=planted " TENON
                                        "replay case.safetensors --out again",
               1, "Smallest: exp(float32 (2) with strides (-1))", "Replay file: again/exp-");
    EXPECT_RUN(TENON "show again/*", 0, "tenon.replay", "input0");
}

Test(files, scalars_and_attributes_survive)
{
    write_case("{\"op\": \"clip\", \"inputs\": [" FLIPPED
               ", {\"scalar\": \"-inf\"}, {\"scalar\": 4}]}");
    EXPECT_RUN(TENON "replay case.safetensors", 0, "(-3, 1), -inf, 4)");
    write_case("{\"op\": \"var\", \"attributes\": {\"axis\": [-1], \"correction\": 0.5}}");
    EXPECT_RUN(TENON "replay case.safetensors", 0, "axis=[-1], keepdims=false, correction=0.5)");
}

Test(files, no_layout_may_leave_its_buffer)
{
    static const char *const layouts[] = {
        "[2, 3], \"strides\": [3, 1], \"offset\": 1",
        "[2, 3], \"strides\": [-3, 1], \"offset\": 2",
        "[7], \"strides\": [1], \"offset\": 0",
        "[], \"strides\": [], \"offset\": 6",
        "[], \"strides\": [], \"offset\": -1",
        "[2], \"strides\": [1], \"offset\": 9223372036854775807",
        "[2], \"strides\": [-9223372036854775808], \"offset\": 0",
        "[5], \"strides\": [4611686018427387904], \"offset\": 0", /* wraps to 0 */
        "[2, 2], \"strides\": [1000, -1000], \"offset\": 0",
        "[1], \"strides\": [9223372036854775807], \"offset\": 0",
    };
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        char changes[256];
        snprintf(changes, sizeof changes, "{\"inputs\": [" INPUT("\"shape\": %s") "]}", layouts[i]);
        EXPECT_FAILURE(replay(changes), TN_ERROR_FILE, "case.safetensors", "input 0",
                       "outside its buffer of 6");
    }
}

Test(files, each_other_defect_is_named)
{
    static const char *const rows[][2] = {
        {"{\"version\": 2}", "version 2"},
        {"{\"op\": \"acme.swish\"}", "unknown op"},
        {"{\"op\": 3}", "incomplete"},
        {"{\"sums\": \"none\"}", "no known rule"},
        {"{\"device\": \"../cpu.so\"}", "not a device's name"},
        {"{\"device\": \"tpu:0\"}", "name another backend"},
        {"{\"inputs\": []}", "input 0 is missing"},
        {"{\"inputs\": [" FLIPPED ", null]}", "at most 1"},
        {"{\"inputs\": [{\"scalar\": []}]}", "not a number"},
        {"{\"inputs\": [" INPUT("\"shape\": [2], \"strides\": [], \"offset\": 0") "]}", "one rank"},
        {"{\"inputs\": [" INPUT("\"shape\": [-2], \"strides\": [1], \"offset\": 3") "]}", "-2"},
        {"{\"inputs\": [" INPUT("\"shape\": [4294967296], \"strides\": [0], \"offset\": 0") "]}",
         "more than 2147483648"},
        {"{\"inputs\": [{\"tensor\": \"x\", \"shape\": [], \"strides\": [], \"offset\": 0}]}",
         "no tensor is named"},
        {"{\"attributes\": {\"axis\": 1}}", "gives exp an attribute"},
        {"{\"op\": \"astype\"}", "\"dtype\" is missing"},
        {"{\"op\": \"astype\", \"attributes\": {\"dtype\": \"float8\"}}", "not a dtype"},
        {"{\"op\": \"sum\", \"attributes\": {\"axis\": [2]}}", "no valid call"},
        {"{\"op\": \"zeros\", \"inputs\": [], \"attributes\": {\"shape\": [4294967296]}}", "limit"},
        {"{\"op\": \"take\", \"attributes\": {\"axis\": 0}, \"inputs\": [" FLIPPED ", " LABELS "]}",
         "index 1000000 is out of range"},
        {"{\"op\": \"assign\", \"inputs\": [" INPUT(
             "\"shape\": [2, 3], \"strides\": [0, 1], \"offset\": 0") ", " FLIPPED "]}",
         "overlaps itself"},
        {"{\"op\": \"sum\", \"backward\": {\"wanted\": 1, \"outputs\": 1}}", "no such backward"},
        {"{\"backward\": {\"wanted\": 2, \"outputs\": 1}}", "no such backward"},
        {"{\"backward\": {\"wanted\": 1, \"outputs\": 1}}", "input 1 does not fit"},
        {"{\"backward\": {\"wanted\": 1, \"outputs\": 1}, \"inputs\": [" FLIPPED ", " FLIPPED
         ", " LABELS "]}",
         "input 2 does not fit"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        tn_status status = replay(rows[i][0]);
        cr_expect(status && status != TN_ERROR_CHECK && strstr(tn_last_error(), rows[i][1]),
                  "%s gave: %s", rows[i][0], status ? tn_last_error() : "no failure");
    }
}

/* A file can pair any op with any shapes. The sanitizers see an `infer` that lets a misfit by. */
Test(files, no_op_takes_inputs_that_do_not_fit_each_other)
{
    static const char *const inputs[] = {
        FLIPPED,
        INPUT("\"shape\": [5], \"strides\": [1], \"offset\": 1"),
        "{\"scalar\": 2.5}",
        INPUT("\"shape\": [1, 2, 1, 3], \"strides\": [0, 3, 0, 1], \"offset\": 0"),
        LABELS,
        INPUT("\"shape\": [0, 3], \"strides\": [3, 1], \"offset\": 0")};
    int passed = 0;
    unsigned dice = 1;
    for (int position = 0; tn_op_at(position); position++) {
        const tn_op_def *def = tn_op_definition(tn_op_at(position));
        for (int round = 0; round < 6; round++) {
            char changes[4096];
            int used =
                snprintf(changes, sizeof changes, "{\"op\": \"%s\", \"inputs\": [", def->name);
            for (int i = 0; i < def->input_count && i < 6; i++, dice = dice * 1103515245 + 12345)
                used += snprintf(changes + used, sizeof changes - (size_t)used, "%s%s",
                                 i ? ", " : "", inputs[(dice >> 16) % 6]);
            snprintf(changes + used, sizeof changes - (size_t)used, "]}");
            tn_status status = replay(changes);
            passed += status == TN_OK;
            cr_expect(status != TN_ERROR_CHECK || !strstr(tn_last_error(), "cpu:0"), "%s: %s",
                      changes, tn_last_error());
        }
    }
    cr_expect_gt(passed, 300);
}

Test(files, what_is_no_replay_file_is_refused)
{
    ASSERT_OK(tn_select_backend("ref") ||
              tn_save("plain.safetensors", counting(TN_SHAPE(2)), NULL));
    write_case("{}");
    EXPECT_RUN(TENON "replay plain.safetensors", 2, "no replay file");
    EXPECT_RUN("head -c -9 case.safetensors >cut.safetensors; " TENON "replay cut.safetensors", 2,
               "cut off");
    EXPECT_RUN(TENON "replay absent.safetensors", 2, "absent.safetensors");
    EXPECT_RUN(TENON "replay", 2, "one file");
    EXPECT_RUN(TENON "replay case.safetensors --backend tpu", 2, "unknown backend");
}
