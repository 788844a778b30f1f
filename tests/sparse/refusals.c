/* What has no sparse form says so, and bad input is named. */
#include "sparse/entries.h"

#include <stdio.h>

SCRATCH_SUITE(refusals);

#define SQUARE TN_SHAPE(2, 2)
#define REFUSED(status, call) \
    EXPECT_FAILURE(status, TN_ERROR_UNSUPPORTED, call, "no sparse form", "tn_to_dense")

/* The ops of the table whose result may be dense, and those that may leave no axis. */
static bool may_give_dense(const char *name)
{
    char word[80];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(" add subtract divide pow log_base add_n subtract_n divide_n matmul sum mean ",
                  word);
}

static void fill_attributes(const tn_op_def *def, tn_attribute *attributes)
{
    for (int i = 0; i < def->attribute_count; i++) {
        attributes[i] = def->attributes[i].fallback;
        if (def->attributes[i].required && def->attributes[i].type == TN_ATTRIBUTE_LIST)
            attributes[i].list =
                strcmp(def->attributes[i].name, "shape") == 0 ? SQUARE : TN_SHAPE(1, 0);
    }
}

/* Input number `place` is sparse, and the others are `other`. Gives whether the call worked. */
static bool works(const tn_op *op, int place, tn_tensor *other)
{
    const tn_op_def *def = tn_op_definition(op);
    tn_tensor *inputs[TN_MAX_INPUTS], *outputs[TN_MAX_OUTPUTS];
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    fill_attributes(def, attributes);
    for (int i = 0; i < def->input_count; i++)
        inputs[i] = i == place ? SPARSE(SQUARE, 0, 0.5, 0.25, 0) : other;
    int count;
    tn_status status = tn_op_invoke(op, inputs, def->input_count, attributes, def->attribute_count,
                                    outputs, &count);
    if (status == TN_OK)
        cr_expect(count == 1 && (tn_is_sparse(outputs[0]) || may_give_dense(def->name)), "%s",
                  def->name);
    else
        cr_expect(strncmp(tn_last_error(), def->name, strlen(def->name)) == 0, "%s",
                  tn_last_error());
    if (status == TN_ERROR_UNSUPPORTED)
        cr_expect(strstr(tn_last_error(), "tn_to_dense"), "%s", tn_last_error());
    return status == TN_OK;
}

Test(refusals, every_op_takes_a_sparse_input_or_refuses_it_by_name)
{
    tn_tensor *others[] = {DENSE(SQUARE, 1, 2, 3, 4), SPARSE(SQUARE, 1, 0, 0, 4), tn_scalar(0),
                           tn_scalar_int(2)};
    int taken = 0, refused = 0;
    for (int position = 0; tn_op_at(position); position++) {
        bool ever = false;
        tn_scope *scope = tn_scope_open();
        for (int i = 0; i < 4 * tn_op_definition(tn_op_at(position))->input_count; i++)
            ever |= works(tn_op_at(position), i / 4, others[i % 4]);
        tn_scope_close(scope);
        *(ever ? &taken : &refused) += 1;
    }
    cr_expect(taken > 60 && refused > 100, "%d and %d", taken, refused);
}

static void visit(void *context, void *element)
{
    (void)element, (void)context;
    cr_assert_fail();
}

Test(refusals, calls_that_need_memory_refuse_by_name)
{
    tn_tensor *s = SPARSE(SQUARE, 0, 2, 3, 0), *d = DENSE(SQUARE, 1, 2, 3, 4), *p = tn_parameter(s),
              *parts[2];
    double data[4] = {0};
    void *address;
    tn_dlpack *shared;
    FILE *stream = fopen(write_file("numbers.txt", "1 2 3 4", 7), "r+");
    cr_assert(stream);
    REFUSED(tn_read(s, data, 4, TN_FLOAT64), "read");
    REFUSED(tn_item(SPARSE(TN_SHAPE(1), 2), data), "read");
    REFUSED(tn_write(s, data, 4, TN_FLOAT64), "write");
    REFUSED(tn_fill(s, 1), "assign");
    REFUSED(tn_set(s, TN_INDEX(0, 1), 1), "assign");
    REFUSED(tn_set_as(s, TN_INDEX(0, 1), data, TN_FLOAT64), "write");
    REFUSED(tn_host_data(s, TN_ACCESS_READ, &address), "host_data");
    REFUSED(tn_for_each(s, TN_ACCESS_READ, visit, NULL), "host_data");
    REFUSED(tn_to_dlpack(s, NULL, &shared), "to_dlpack");
    REFUSED(tn_print_exact(stream, s), "print_exact");
    REFUSED(tn_scan(stream, s), "scan");
    REFUSED(tn_assign(d, s), "assign");
    REFUSED(tn_accumulate(s, d, "add"), "accumulate");
    REFUSED(tn_call_into(s, "add", (tn_tensor *[]){d, d}, 2, NULL), "destination");
    REFUSED(tn_call_into(d, "add", (tn_tensor *[]){s, s}, 2, NULL), "assign");
    REFUSED(tn_status_of(tn_to_mapped(s, NULL)), "to");
    REFUSED(tn_status_of(tn_matmul(s, s)), "matmul");
    REFUSED(tn_status_of(tn_exp(s)), "exp");
    REFUSED(tn_nonzero(s, parts), "nonzero");
    REFUSED(tn_backward_with(p, d), "backward");
    REFUSED(tn_backward_with(tn_parameter(d), s), "backward");
    REFUSED(tn_set_grad(p, s), "set_grad");
    REFUSED(tn_status_of(tn_sparse(PLACES(0, 0), s, SQUARE)), "sparse");
    REFUSED(tn_save("s.npy", s, NULL), ".npy");
    REFUSED(tn_save("s.npz", s, NULL), ".npz");
    REFUSED(tn_save("s.csv", s, NULL), ".csv");
    tn_optimizer *optimizer;
    REFUSED(tn_adamw_new(&p, 1, NULL, &optimizer), "adamw");
    REFUSED(tn_sgd_new(&p, 1, NULL, &optimizer), "sgd");
    fclose(stream);
    EXPECT_SPARSE(s, 2, 0, 2, 3, 0);
    EXPECT_VALUES(d, 1, 2, 3, 4);
}

Test(refusals, bad_parts_are_named)
{
    tn_tensor *one = tn_scalar(1), *s = SPARSE(SQUARE, 0, 2, 3, 0);
    EXPECT_ERROR(tn_sparse(PLACES(0, 1, 1, 2), one, SQUARE), TN_ERROR_INDEX,
                 "sparse: entry 1: coordinate 2 is out of range for axis 1 of shape (2, 2)");
    EXPECT_ERROR(tn_sparse(PLACES(-1, 0), one, SQUARE), TN_ERROR_INDEX, "coordinate -1", "axis 0");
    EXPECT_ERROR(tn_sparse(PLACES(0, 0), one, TN_SHAPE(2, 2, 2)), TN_ERROR_SHAPE, "(2, 1)",
                 "(3, count)");
    EXPECT_ERROR(tn_sparse(PLACES(0, 0), VECTOR(TN_INT8, 1, 2), SQUARE), TN_ERROR_SHAPE,
                 "1 coordinates", "(2)");
    EXPECT_ERROR(tn_sparse(DENSE(SQUARE, 0, 0, 0, 0), one, SQUARE), TN_ERROR_DTYPE,
                 "must be integers");
    EXPECT_ERROR(tn_sparse(PLACES(0, 0), one, TN_SHAPE(2, -2)), TN_ERROR_SHAPE, "negative");
    EXPECT_ERROR(tn_sparse(NULL, one, SQUARE), TN_ERROR_ARGUMENT, "NULL");
    EXPECT_ERROR(tn_sparse_values(one), TN_ERROR_ARGUMENT, "is dense", "tn_to_sparse");
    EXPECT_ERROR(tn_sparse_with_values(s, one), TN_ERROR_SHAPE, "2 entries");
    EXPECT_ERROR(tn_add(s, SPARSE(TN_SHAPE(3), 1, 2, 3)), TN_ERROR_SHAPE,
                 "add: ", "do not broadcast");
    EXPECT_ERROR(tn_reshape(s, TN_SHAPE(3, -1)), TN_ERROR_SHAPE, "4 elements", "(3, -1)");
    EXPECT_ERROR(tn_slice(s, TN_CUTS(TN_AT(2))), TN_ERROR_INDEX, "slice: ", "axis 0");
    EXPECT_ERROR(tn_add(s, tn_exp(s)), TN_ERROR_UNSUPPORTED, "exp: ");
}

Test(refusals, what_is_too_large_says_how_large)
{
    tn_tensor *x = tn_sparse(PLACES(1, 2), tn_scalar(1), TN_SHAPE(BILLION, BILLION));
    EXPECT_ERROR(tn_to_dense(x), TN_ERROR_MEMORY,
                 "to_dense: a dense float32 tensor of shape (1000000000, 1000000000) needs "
                 "4000000000000 MB, too large");
    EXPECT_ERROR(tn_add(x, tn_scalar(1)), TN_ERROR_MEMORY, "add: a dense", "too large");
    EXPECT_ERROR(tn_divide(tn_scalar(1), x), TN_ERROR_MEMORY, "divide: a dense", "too large");
    EXPECT_ERROR(tn_add(x, tn_reshape(total(x), TN_SHAPE(1))), TN_ERROR_MEMORY, "too large");
    EXPECT_ERROR(tn_add(x, SPARSE(TN_SHAPE(1), 1)), TN_ERROR_MEMORY, "broadcasting sparse (1)",
                 "too large");
    EXPECT_ERROR(tn_sparse(tn_zeros(TN_SHAPE(3, 1), TN_INT64), tn_scalar(1),
                           TN_SHAPE(BILLION, BILLION, BILLION)),
                 TN_ERROR_SHAPE, "limit", "2^63");
    EXPECT_ERROR(tn_multiply(tn_expand_dims(x, 2), tn_expand_dims(x, 0)), TN_ERROR_SHAPE, "limit",
                 "2^63");
}
