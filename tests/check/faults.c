/* `tenon check` must catch each planted fault, shrink it, and save a file that replays. */
#include "planted/faults.h"
#include "common.h"

#include <stdlib.h>

FOLDER_SUITE(faults);

static void expect_proof(const char *fault, const char *op, const char *kind, bool sized)
{
    json_t *proof =
        at(tenon_json(fault, 1, "check --backend planted --op %s", op), "failures.0.proof");
    const char *file = text_at(proof, "file");
    cr_assert(*file, "%s has no replay file", fault);
    cr_expect(sized || count_at(proof, "elements") <= 64, "%s stayed at %s", fault,
              text_at(proof, "call"));
    cr_expect(strstr(kinds_of(proof), kind), "%s is diagnosed as: %s", fault, kinds_of(proof));
    cr_expect_str_eq(text_at(tenon_json(fault, 1, "replay %s", file), "verdict"), "failed");
    cr_expect_str_eq(text_at(tenon_json("", 0, "replay %s", file), "verdict"), "passed");
    tenon_json(fault, 0, "replay %s --backend cpu", file);
}

#define FAULT_TEST(name, op, kind, sized) \
    Test(faults, name##_is_caught_shrunk_and_replayed) \
    { \
        expect_proof(#name, op, kind, sized); \
    }
PLANTED_FAULTS(FAULT_TEST)

Test(faults, without_a_fault_the_backend_passes)
{
    cr_expect_eq(
        count_at(tenon_json("", 0, "check --backend planted --random 1500 --seed 1"), "cases"),
        1500);
    EXPECT_RUN("ls", 0, "out.json");
    EXPECT_RUN("ls tenon-failures", 2, "tenon-failures");
}

/* The sizes are those in planted/backend.c. */
Test(faults, a_diagnosis_gives_the_exact_size_and_only_what_is_true)
{
    json_t *proof = at(tenon_json("missing_term", 1, "check --backend planted --op linear"),
                       "failures.0.proof");
    cr_expect_str_eq(kinds_of(proof), "size ");
    cr_expect(
        strstr(text_at(proof, "diagnosis.0.text"), "has 4096 elements, and passes with 4095"));
    proof =
        at(tenon_json("dropped_tail", 1, "check --backend planted --op abs"), "failures.0.proof");
    cr_expect_str_eq(kinds_of(proof), "unwritten tail ");
    cr_expect_eq(count_at(proof, "elements"), 9);
    proof =
        at(tenon_json("max_loses_nan", 1, "check --backend planted --op max"), "failures.0.proof");
    cr_expect_str_eq(kinds_of(proof), "values ");
    cr_expect_eq(count_at(proof, "elements"), 2);
    proof =
        at(tenon_json("clamped_index", 1, "check --backend planted --op take"), "failures.0.proof");
    cr_expect(proof && !strstr(kinds_of(proof), "precision"));
}

/* With no op named. Each run is ended by its first failure, when grep closes the pipe. */
Test(faults, the_whole_suite_catches_every_fault)
{
    if (!getenv("TENON_TEST_HUGE"))
        cr_skip_test("it takes minutes; set TENON_TEST_HUGE=1");
#define FAULT_NAME(name, ...) #name,
    static const char *const faults[] = {PLANTED_FAULTS(FAULT_NAME)};
    tenon_json("", 0, "check --backend planted");
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        setenv("TENON_TEST_FAULT", faults[i], 1);
        EXPECT_RUN("echo $TENON_TEST_FAULT; " TENON "check --backend planted | grep -m 1 ^FAILED",
                   0, "planted:0");
    }
}
