/* The fixtures, and reading what gpt2 wrote. */
#include "program.h"

#include <stdlib.h>

static json_t *expectations;

void enter_fixtures(void)
{
    enter_scratch();
    setenv("TENON_THREADS", "1", 1);
    open_scope();
    succeed("cp -r \"${TENON_FIXTURES:?}\"/. .");
    cr_assert(expectations = json_load_file("expected.json", 0, NULL));
    setenv("PROMPT", json_string_value(expected("prompt")), 1);
}

void leave_fixtures(void)
{
    json_decref(expectations);
    close_scope();
    leave_scratch();
}

json_t *expected(const char *key)
{
    json_t *value = json_object_get(expectations, key);
    cr_assert_not_null(value, "expected.json has no %s", key);
    return value;
}

trace logged_losses(const char *file, int steps)
{
    tn_tensor *table = tn_load(file, NULL);
    ASSERT_OK(tn_status_of(table));
    cr_assert_eq(tn_size(table, 0), steps);
    trace found = {.steps = steps};
    for (int row = 0; row < steps; row++) {
        double step;
        ASSERT_OK(tn_get(table, TN_INDEX(row, 0), &step));
        cr_assert_eq(step, row + 1);
        ASSERT_OK(tn_get(table, TN_INDEX(row, 1), &found.losses[row]));
    }
    return found;
}

double gap_between(const char *first, const char *second)
{
    tn_tensor *a = tn_load(first, NULL), *b = tn_load(second, NULL);
    double gap;
    bool strict = tn_set_strict_shapes(true);
    ASSERT_OK(tn_item(tn_max(tn_abs(tn_subtract(a, b)), TN_ALL_AXES, false), &gap));
    tn_set_strict_shapes(strict);
    return gap;
}
