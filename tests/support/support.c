/* Assertions on tensors, and ways to reach what the build made. */
#include "support/support.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { MOST_VALUES = 256 };

static tn_scope *scope;
static char complaint[4096];

void open_scope(void)
{
    scope = tn_scope_open();
}

void close_scope(void)
{
    tn_scope_close(scope);
    if (tn_shutdown() == TN_OK)
        return;
    fprintf(stderr, "%s\n", tn_last_error());
    abort(); /* Criterion does not count an assertion here */
}

tn_tensor *vector_of(tn_dtype dtype, const double *values, size_t count)
{
    return tn_astype(tn_from_data(values, TN_SHAPE((int64_t)count), TN_FLOAT64), dtype);
}

tn_tensor *integer_vector_of(tn_dtype dtype, const int64_t *values, size_t count)
{
    return tn_astype(tn_from_data(values, TN_SHAPE((int64_t)count), TN_INT64), dtype);
}

tn_tensor *counting(tn_shape shape)
{
    return tn_astype(tn_flat_indices(shape), TN_FLOAT32);
}

const char *values_differ(tn_tensor *x, double tolerance, const double *values, size_t count)
{
    double got[MOST_VALUES];
    if (count > MOST_VALUES || tn_read(x, got, (int64_t)count, TN_FLOAT64))
        return count > MOST_VALUES ? "too many values" : tn_last_error();
    for (size_t i = 0; i < count; i++) {
        bool same =
            got[i] == values[i] && (tolerance > 0 || !signbit(got[i]) == !signbit(values[i]));
        bool close = tolerance > 0 && isfinite(values[i]) &&
                     fabs(got[i] - values[i]) <= tolerance * fabs(values[i]);
        if (same || close || (isnan(got[i]) && isnan(values[i])))
            continue;
        snprintf(complaint, sizeof complaint, "element %zu is %.17g, not %.17g", i, got[i],
                 values[i]);
        return complaint;
    }
    return "";
}

const char *integers_differ(tn_tensor *x, const int64_t *values, size_t count)
{
    int64_t got[MOST_VALUES];
    if (count > MOST_VALUES || tn_read(x, got, (int64_t)count, TN_INT64))
        return count > MOST_VALUES ? "too many values" : tn_last_error();
    for (size_t i = 0; i < count; i++) {
        if (got[i] == values[i])
            continue;
        snprintf(complaint, sizeof complaint, "element %zu is %" PRId64 ", not %" PRId64, i, got[i],
                 values[i]);
        return complaint;
    }
    return "";
}

const char *shape_written(tn_tensor *x)
{
    snprintf(complaint, sizeof complaint, "%s",
             tn_status_of(x) ? tn_last_error() : tn_shape_text(tn_shape_of(x)).text);
    return complaint;
}

void expect_nothing(const char *found, const char *file, int line)
{
    cr_expect(!*found, "%s:%d: %s", file, line, found);
}

void expect_shape(tn_tensor *x, const char *written, const char *file, int line)
{
    const char *found = shape_written(x);
    cr_expect(strcmp(found, written) == 0, "%s:%d: %s, not %s", file, line, found, written);
}

void assert_ok(int status, const char *file, int line)
{
    cr_assert(status == TN_OK, "%s:%d: %s", file, line, tn_last_error());
}

const char *failure_differs(tn_status status, tn_status expected, const char *const *words)
{
    complaint[0] = '\0';
    if (status != expected)
        snprintf(complaint, sizeof complaint, "status %d, not %d: %s", status, expected,
                 status ? tn_last_error() : "no failure");
    for (; !complaint[0] && *words; words++)
        if (!strstr(tn_last_error(), *words))
            snprintf(complaint, sizeof complaint, "no \"%s\" in: %s", *words, tn_last_error());
    return complaint;
}

const char *built(const char *relative)
{
    static char path[2 * PATH_MAX];
    char program[PATH_MAX];
    cr_assert(realpath("/proc/self/exe", program));
    snprintf(path, sizeof path, "%s/%s", dirname(dirname(dirname(program))), relative);
    return path;
}

int run_shell(const char *command, const char **output)
{
    static char text[1 << 17];
    char line[4096];
    setenv("BUILD", built(""), 1);
    snprintf(line, sizeof line, "{ %s\n} 2>&1", command);
    FILE *stream = popen(line, "r");
    cr_assert(stream);
    text[fread(text, 1, sizeof text - 1, stream)] = '\0';
    *output = text;
    int status = pclose(stream);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

const char *run_differs(const char *command, int status, const char *const *words)
{
    const char *output;
    int got = run_shell(command, &output);
    while (*words && strstr(output, *words))
        words++;
    if (got == status && !*words)
        return "";
    snprintf(complaint, sizeof complaint,
             "exit status %d (expected %d), looking for \"%s\" in:\n%.3000s", got, status,
             *words ? *words : "", output);
    return complaint;
}

void load_test_plugin(const char *name, const char *fault)
{
    char relative[256];
    snprintf(relative, sizeof relative, "tests/plugins/%s/%s.so", name, name);
    ASSERT_OK(tn_set_setting("TENON_TEST_FAULT", fault));
    ASSERT_OK(tn_plugin_load(built(relative)));
}
