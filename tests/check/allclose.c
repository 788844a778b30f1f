/* The usual test, for comparison: the op that shows each fault, on random data, against a fixed
 * tolerance. docs/checker.md gives the counts. */
#include "common.h"
#include "planted/faults.h"

#include <stdlib.h>

FOLDER_SUITE(allclose);

/* Normal float32 matrices; where the op needs them, indices, integers or positive values. */
static tn_tensor *typical_call(const char *op, int64_t size, uint64_t seed, const char *backend)
{
    tn_device *device = NULL;
    const tn_op *record = NULL;
    ASSERT_OK(tn_select_backend("cpu") || tn_device_find(backend, &device) ||
              tn_op_find(op, &record));
    tn_tensor *generator = tn_generator(seed), *inputs[3];
    tn_shape shape = TN_SHAPE(size, size);
    int count = tn_op_definition(record)->input_count;
    bool indexed = strstr(op, "scatter") || strcmp(op, "take") == 0;
    for (int i = 0; i < count; i++) {
        tn_tensor *x = tn_normal(generator, shape, 0, 1, TN_FLOAT32);
        if ((indexed && i == 1) || strstr(op, "shift"))
            x = tn_randint(generator, shape, 0, indexed ? size : 8);
        inputs[i] = tn_to(strstr("sqrt log1p", op) ? tn_abs(x) : x, device);
    }
    tn_named_attribute attributes[2] = {0};
    if (strcmp(op, "astype") == 0)
        attributes[0] = (tn_named_attribute){"dtype", {.integer = TN_BFLOAT16}};
    else if (indexed)
        attributes[0] = (tn_named_attribute){"axis", {.integer = 0}};
    else if (strstr("sum max argmax var", op))
        attributes[0] = (tn_named_attribute){"axis", {.list = TN_AXES(1)}};
    tn_tensor *result = tn_call(op, inputs, count, attributes);
    ASSERT_OK(tn_status_of(result));
    return tn_to(result, NULL);
}

/* The defaults of torch.testing.assert_close. */
static bool is_close(const char *op, int64_t size, uint64_t seed)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *expected = typical_call(op, size, seed, "ref"),
              *got = typical_call(op, size, seed, "planted");
    double relative = tn_dtype_of(got) == TN_BFLOAT16 ? 1.6e-2 : 1.3e-6, close = 0;
    expected = tn_astype(expected, TN_FLOAT64);
    tn_tensor *allowed =
        tn_add(tn_scalar(1e-5), tn_multiply(tn_scalar(relative), tn_abs(expected)));
    tn_tensor *error = tn_abs(tn_subtract(tn_astype(got, TN_FLOAT64), expected));
    ASSERT_OK(tn_item(tn_all(tn_less_equal(error, allowed), TN_ALL_AXES, false), &close));
    tn_scope_close(scope);
    return close != 0;
}

Test(allclose, a_fixed_tolerance_on_random_data_misses_most_faults)
{
#define FAULT_ROW(name, op, ...) {#name, op},
    static const char *const rows[][2] = {PLANTED_FAULTS(FAULT_ROW)};
    static const int64_t sizes[] = {37, 64, 257};
    char caught[1024] = "";
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        bool noticed = false;
        /* Two seeds, or a buffer from the pool would already hold the right result. */
        for (size_t k = 0; !noticed && k < sizeof sizes / sizeof *sizes; k++) {
            ASSERT_OK(tn_set_setting("TENON_TEST_FAULT", NULL));
            cr_expect(is_close(rows[i][1], sizes[k], 1));
            ASSERT_OK(tn_set_setting("TENON_TEST_FAULT", rows[i][0]));
            noticed |= !is_close(rows[i][1], sizes[k], 2);
        }
        if (noticed)
            snprintf(caught + strlen(caught), sizeof caught - strlen(caught), "%s ", rows[i][0]);
    }
    cr_expect_str_eq(caught,
                     "dropped_tail index_of_16_bits half_accumulator tf32 unzeroed_output "
                     "lost_duplicate first_duplicate_wins ",
                     "%s", caught);
}
