/* Small sparse tensors, and assertions on them. */
#ifndef TENON_TESTS_SPARSE_ENTRIES_H
#define TENON_TESTS_SPARSE_ENTRIES_H

#include "io/scratch.h"

/* float64, from all of its elements. */
#define DENSE(shape, ...) tn_reshape(VECTOR(TN_FLOAT64, __VA_ARGS__), shape)
#define SPARSE(shape, ...) tn_to_sparse(DENSE(shape, __VA_ARGS__))

/* The coordinates of a matrix's entries: their rows, then their columns. */
#define PLACES(...) tn_reshape(INTEGER_VECTOR(TN_INT64, __VA_ARGS__), TN_SHAPE(2, -1))

#define BILLION INT64_C(1000000000)

/* The dense form of `x`, if that is sparse with so many entries, and otherwise an error. */
static inline tn_tensor *of_entries(tn_tensor *x, int64_t count)
{
    if (tn_status_of(x) == TN_OK && tn_sparse_count(x) != count)
        return tn_error(
            tn_fail(TN_ERROR_CHECK, "%d entries, not %d", (int)tn_sparse_count(x), (int)count));
    return tn_to_dense(x);
}

#define EXPECT_SPARSE(x, count, ...) EXPECT_VALUES(of_entries(x, count), __VA_ARGS__)

static inline tn_tensor *total(tn_tensor *x)
{
    return tn_sum(x, TN_ALL_AXES, false);
}

/* Of two tensors of any form: "" if they have one shape, and values that close. */
static inline const char *tensors_differ(tn_tensor *got, tn_tensor *expected, double tolerance)
{
    double close = 0;
    got = tn_to(tn_to_dense(got), NULL);
    expected = tn_to(tn_to_dense(expected), NULL);
    if (tn_item(tn_all(tn_isclose(got, expected, tolerance, tolerance, true), TN_ALL_AXES, false),
                &close))
        return tn_last_error();
    if (strcmp(tn_shape_text(tn_shape_of(got)).text, tn_shape_text(tn_shape_of(expected)).text) !=
        0)
        return "the shapes differ";
    return close != 0 ? "" : "the values differ";
}

#define EXPECT_SAME(got, expected, tolerance) \
    EXPECT_NOTHING(tensors_differ(got, expected, tolerance))

#endif
