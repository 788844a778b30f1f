/* Assertions on tensors, and ways to reach what the build made. */
#ifndef TENON_TESTS_SUPPORT_H
#define TENON_TESTS_SUPPORT_H

#include <tenon/tenon.h>

#include <criterion/criterion.h>

#include <math.h>
#include <string.h>

/* A suite's .init and .fini: each test runs in a scope, and must leave no tensor behind. */
void open_scope(void);
void close_scope(void);
#define SCOPED_SUITE(name) TestSuite(name, .init = open_scope, .fini = close_scope)

#define DOUBLES(...) (const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)
#define INTEGERS(...) \
    (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

/* Vectors on the selected device. */
tn_tensor *vector_of(tn_dtype dtype, const double *values, size_t count);
tn_tensor *integer_vector_of(tn_dtype dtype, const int64_t *values, size_t count);
#define VECTOR(dtype, ...) vector_of(dtype, DOUBLES(__VA_ARGS__))
#define INTEGER_VECTOR(dtype, ...) integer_vector_of(dtype, INTEGERS(__VA_ARGS__))

/* 0, 1, 2 and so on, as float32. */
tn_tensor *counting(tn_shape shape);

/* These give "" if all is as expected, and otherwise say what is not. A tolerance is relative, and
 * with none the sign of zero counts. NaN matches NaN. */
const char *values_differ(tn_tensor *x, double tolerance, const double *values, size_t count);
const char *integers_differ(tn_tensor *x, const int64_t *values, size_t count);
const char *failure_differs(tn_status status, tn_status expected, const char *const *words);

/* Functions, because each of Criterion's macros is long to compile and to analyse. */
void expect_nothing(const char *found, const char *file, int line);
void expect_shape(tn_tensor *x, const char *written, const char *file, int line);
void assert_ok(int status, const char *file, int line);

#define EXPECT_NOTHING(complaint) expect_nothing(complaint, __FILE__, __LINE__)
#define EXPECT_VALUES(x, ...) EXPECT_NOTHING(values_differ(x, 0, DOUBLES(__VA_ARGS__)))
#define EXPECT_CLOSE(x, tolerance, ...) \
    EXPECT_NOTHING(values_differ(x, tolerance, DOUBLES(__VA_ARGS__)))
#define EXPECT_INTEGERS(x, ...) EXPECT_NOTHING(integers_differ(x, INTEGERS(__VA_ARGS__)))
#define EXPECT_SHAPE(x, written) expect_shape(x, written, __FILE__, __LINE__)
const char *shape_written(tn_tensor *x);

/* The status, and a message that holds each of the words. */
#define EXPECT_FAILURE(status, expected, ...) \
    EXPECT_NOTHING(failure_differs(status, expected, (const char *const[]){__VA_ARGS__, NULL}))
#define EXPECT_ERROR(x, expected, ...) EXPECT_FAILURE(tn_status_of(x), expected, __VA_ARGS__)
#define ASSERT_OK(status) assert_ok(status, __FILE__, __LINE__)

/* A path inside the build folder. It lasts until the next call. */
const char *built(const char *relative);

/* Runs a shell command in which $BUILD is the build folder. Gives its exit status, and all that it
 * wrote to either stream, which lasts until the next call. */
int run_shell(const char *command, const char **output);

/* The exit status, and output that holds each of the words. */
const char *run_differs(const char *command, int status, const char *const *words);
#define EXPECT_RUN(command, status, ...) \
    EXPECT_NOTHING(run_differs(command, status, (const char *const[]){__VA_ARGS__, NULL}))

/* Loads one of tests/plugins, with TENON_TEST_FAULT set to `fault`, which may be NULL. */
void load_test_plugin(const char *name, const char *fault);

#endif
