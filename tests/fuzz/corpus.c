/* Replays the corpus through the fuzzer's targets. An input must be taken, unless its name starts
 * with "refused". */
#include "fuzz/targets.h"
#include "io/scratch.h"

#include <glob.h>
#include <stdlib.h>

SCRATCH_SUITE(corpus);

static const char *current;

void fuzz_fault(const char *what)
{
    cr_assert_fail("%s: %s; the last error is: %s", current, what, tn_last_error());
}

static void replay(const fuzz_target *target, const char *path)
{
    size_t size;
    const char *input = read_file(current = path, &size);
    tn_scope *scope = tn_scope_open();
    tn_status status = target->parse(input, size);
    cr_expect_eq(status != TN_OK, strstr(strrchr(path, '/'), "/refused") != NULL, "%s: %s", path,
                 status ? tn_last_error() : "it was taken");
    tn_scope_close(scope);
}

Test(corpus, each_input_is_taken_or_refused_as_its_name_says)
{
    for (const fuzz_target *target = fuzz_targets; target->name; target++) {
        char *pattern;
        glob_t found;
        cr_assert(asprintf(&pattern, "%s/%s/*", getenv("TENON_CORPUS"), target->name) > 0);
        cr_assert_eq(glob(pattern, 0, NULL, &found), 0, "nothing matches %s", pattern);
        for (size_t i = 0; i < found.gl_pathc; i++)
            replay(target, found.gl_pathv[i]);
        globfree(&found);
        free(pattern);
    }
}
