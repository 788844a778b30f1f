/* Runs each row of docs/other-libraries.md. */
#include "support/support.h"

#include <stdio.h>

SCOPED_SUITE(other_libraries);

static tn_tensor *out;
static FILE *stream;
static int rows;

static tn_tensor *matrix(double first, double second, double third, double fourth)
{
    return tn_reshape(VECTOR(TN_FLOAT32, first, second, third, fourth), TN_SHAPE(2, 2));
}

static void start_row(void)
{
    rows++;
    out = matrix(1, 1, 1, 1);
    stream = tmpfile();
    cr_assert(stream && fputs("5 6 7 8", stream) >= 0 && fseek(stream, 0, SEEK_SET) == 0);
}

static void expect_tensor(tn_tensor *x, const char *expected, const char *call)
{
    char text[512];
    double values[4];
    fclose(stream);
    int64_t count = tn_element_count(x);
    cr_assert(count <= 4 && tn_read(tn_to_dense(x), values, count, TN_FLOAT64) == TN_OK, "%s: %s",
              call, tn_last_error());
    int used =
        snprintf(text, sizeof text, "%s%s:", tn_is_sparse(x) ? "sparse " : "", shape_written(x));
    for (int64_t k = 0; k < count; k++) /* the page does not show the sign of a zero */
        used += snprintf(text + used, sizeof text - (size_t)used, " %.3g", values[k] + 0.0);
    cr_expect_str_eq(text, expected, "%s gives %s", call, text);
}

static void expect_status(tn_status status, const char *expected, const char *call)
{
    expect_tensor(status ? tn_error(status) : out, expected, call);
}

#define ROW(expected, ...) \
    start_row(); \
    _Generic(__VA_ARGS__, tn_status \
             : expect_status, default \
             : expect_tensor)(__VA_ARGS__, expected, #__VA_ARGS__)

Test(other_libraries, each_call_gives_what_the_page_says)
{
    tn_tensor *a = matrix(1, -2, 3, 4), *b = matrix(2, 2, 3, -3), *both[] = {a, b},
              *p = matrix(1, 2, 3, 4);
    tn_tensor *i = VECTOR(TN_INT64, 12, -7), *j = VECTOR(TN_INT64, 8, 2);
    tn_tensor *s = tn_to_sparse(matrix(2, 0, 0, 4)), *t = tn_to_sparse(matrix(4, 3, 0, 0));
#include "rows.inc"
    cr_expect_gt(rows, 80);
}
