/* Values and gradients against PyTorch's in float64. recording.py describes the file. */
#include "support/support.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

SCOPED_SUITE(pytorch);

typedef struct example {
    tn_archive *archive;
    const char *name;
    const json_t *tolerance; /* of the outputs, if it is a number */
} example;

/* NULL if the example has none. */
static tn_tensor *stored(const example *e, const char *kind, int position)
{
    char name[128];
    snprintf(name, sizeof name, "%s/%s%d", e->name, kind, position);
    return tn_archive_has(e->archive, name) ? tn_archive_get(e->archive, name) : NULL;
}

static bool agrees(double ours, double theirs, const json_t *tolerance)
{
    bool strict = json_is_number(tolerance);
    if (isnan(ours) || isnan(theirs))
        return isnan(ours) && isnan(theirs);
    if (ours == theirs)
        return !strict || !signbit(ours) == !signbit(theirs);
    double size = fabs(theirs);
    return isfinite(size) && fabs(ours - theirs) <= (strict ? json_number_value(tolerance) * size
                                                            : 1e-13 + 1e-12 * size);
}

static void expect_same(const example *e, const char *kind, int position, tn_tensor *got)
{
    tn_tensor *expected = stored(e, kind, position);
    if (!expected)
        return;
    cr_assert(got && tn_status_of(got) == TN_OK, "%s %s%d: %s", e->name, kind, position,
              tn_last_error());
    cr_expect_eq(tn_dtype_of(got), tn_dtype_of(expected), "%s %s%d: dtype", e->name, kind,
                 position);
    tn_text shape = tn_shape_text(tn_shape_of(expected));
    cr_assert_str_eq(shape_written(got), shape.text, "%s %s%d: shape", e->name, kind, position);
    static double ours[8192], theirs[8192];
    int64_t count = tn_element_count(got);
    cr_assert_leq(count, 8192);
    ASSERT_OK(tn_read(got, ours, count, TN_FLOAT64) ||
              tn_read(expected, theirs, count, TN_FLOAT64));
    int64_t i = 0;
    while (i < count &&
           agrees(ours[i], theirs[i], strcmp(kind, "output") == 0 ? e->tolerance : NULL))
        i++;
    cr_expect_eq(i, count, "%s %s%d: element %d is %.17g, not %.17g", e->name, kind, position,
                 (int)i, ours[i % 8192], theirs[i % 8192]);
}

static tn_attribute attribute_from(const tn_attribute_def *def, const json_t *value)
{
    tn_attribute result = {.list = {0}};
    if (json_is_array(value)) {
        for (; (size_t)result.list.rank < json_array_size(value); result.list.rank++)
            result.list.sizes[result.list.rank] =
                json_integer_value(json_array_get(value, (size_t)result.list.rank));
    } else if (def->type == TN_ATTRIBUTE_NUMBER) {
        result.number = json_number_value(value);
    } else if (def->type == TN_ATTRIBUTE_TEXT) {
        ASSERT_OK(tn_attribute_set_text(&result, json_string_value(value)));
    } else if (def->type == TN_ATTRIBUTE_CHOICE) {
        while (strcmp(def->choices[result.integer], json_string_value(value)) != 0)
            cr_assert(def->choices[++result.integer]);
    } else if (def->type == TN_ATTRIBUTE_DTYPE) {
        while (strcmp(tn_dtype_name((tn_dtype)result.integer), json_string_value(value)) != 0)
            cr_assert(++result.integer < TN_DTYPE_END);
    } else {
        result.integer = json_is_true(value) ? 1 : json_integer_value(value);
    }
    return result;
}

static void read_attributes(const tn_op_def *def, const json_t *given, tn_attribute *attributes)
{
    size_t used = 0;
    for (int i = 0; i < def->attribute_count; i++) {
        const json_t *value = json_object_get(given, def->attributes[i].name);
        attributes[i] =
            value ? attribute_from(&def->attributes[i], value) : def->attributes[i].fallback;
        used += value != NULL;
    }
    cr_assert_eq(used, json_object_size(given), "%s lacks an attribute", def->name);
}

static void run_example(const example *e, const json_t *call)
{
    const tn_op *op;
    ASSERT_OK(tn_op_find(json_string_value(json_object_get(call, "op")), &op));
    const tn_op_def *def = tn_op_definition(op);
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    read_attributes(def, json_object_get(call, "attributes"), attributes);
    tn_tensor *inputs[TN_MAX_INPUTS], *outputs[TN_MAX_OUTPUTS] = {0};
    for (int i = 0; i < def->input_count; i++)
        inputs[i] =
            stored(e, "grad", i) ? tn_parameter(stored(e, "input", i)) : stored(e, "input", i);
    int count;
    cr_assert_eq(tn_op_invoke(op, inputs, def->input_count, attributes, def->attribute_count,
                              outputs, &count),
                 TN_OK, "%s: %s", e->name, tn_last_error());
    cr_assert(stored(e, count ? "output" : "written", 0), "%s expects nothing", e->name);
    for (int i = 0; i < TN_MAX_OUTPUTS; i++)
        expect_same(e, "output", i, outputs[i]);
    if (stored(e, "cotangent", 0))
        cr_assert_eq(tn_backward_with(outputs[0], stored(e, "cotangent", 0)), TN_OK, "%s: %s",
                     e->name, tn_last_error());
    for (int i = 0; i < def->input_count; i++) {
        expect_same(e, "written", i, inputs[i]);
        if (stored(e, "grad", i))
            expect_same(e, "grad", i, tn_grad_of(inputs[i]));
    }
}

static tn_archive *open_expected(void)
{
    tn_archive *archive;
    cr_assert(getenv("TENON_EXPECTED"));
    ASSERT_OK(tn_archive_open(getenv("TENON_EXPECTED"), NULL, &archive));
    return archive;
}

Test(pytorch, values_and_gradients_agree)
{
    example e = {.archive = open_expected()};
    int examples = 0;
    for (; (e.name = tn_archive_next_key(e.archive, e.name)); examples++) {
        json_t *call = json_loads(tn_archive_metadata(e.archive, e.name), 0, NULL);
        e.tolerance = json_object_get(call, "tolerance");
        if (!json_object_get(call, "reason"))
            run_example(&e, call);
        json_decref(call);
    }
    tn_archive_free(e.archive);
    cr_expect_gt(examples, 100);
}

Test(pytorch, every_built_in_op_has_an_example_or_else_a_reason)
{
    tn_archive *archive = open_expected();
    for (int i = 0; tn_op_at(i); i++) {
        const char *name = tn_op_definition(tn_op_at(i))->name;
        char first[128];
        snprintf(first, sizeof first, "%s.0", name);
        bool from_a_plugin = strchr(name, '.');
        cr_expect(from_a_plugin ||
                      !tn_archive_metadata(archive, first) != !tn_archive_metadata(archive, name),
                  "%s needs either an example or an excuse in tests/conformance/rows_*.py", name);
    }
    tn_archive_free(archive);
}
