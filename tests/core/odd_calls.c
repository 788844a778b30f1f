/* A saved graph may call any op with any arguments. This draws each op's cases, spoils one to three
 * things in each, and calls the op and its gradient. Each must give a result, or an error that
 * names the op, and soon. The sanitizers see the rest.
 *
 * Usage: test_odd_calls ROUNDS [OP]. With an op, it prints each call before it is made. */
#include "dispatch/sampler.h"

#include <tenon/autograd.h>
#include <tenon/ops.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define PICK(sampler, array) \
    (array)[tn_sample_integer(sampler, 0, (int64_t)(sizeof(array) / sizeof *(array)) - 1)]

enum { BUDGET = 120, MOST_ELEMENTS = 1 << 16, SECONDS_AN_OP = 120 };

/* Either small, or too large for the memory that this process allows itself. */
static int64_t odd_integer(tn_sampler *s)
{
    static const int64_t large[] = {INT32_MAX,        INT64_C(1) << 31,    INT64_C(1) << 32,
                                    INT64_C(1) << 56, INT64_C(1) << 62,    INT64_MAX,
                                    INT64_MAX - 1,    INT64_MIN,           INT64_MIN + 1,
                                    INT32_MIN,        -(INT64_C(1) << 32), (INT64_C(1) << 32) + 1};
    return tn_sample_integer(s, 0, 1) ? PICK(s, large) : tn_sample_integer(s, -5, 18);
}

#ifdef __SANITIZE_ADDRESS__
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=1024";
}
#endif

static void limit_memory(void)
{
#ifndef __SANITIZE_ADDRESS__
    rlim_t bytes = (rlim_t)3 << 29;
    setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes});
#endif
}

static void spoil_list(tn_sampler *s, tn_shape *list, int64_t value)
{
    int64_t way = tn_sample_integer(s, 0, 9);
    if (way == 0 && list->rank > 0)
        list->rank--;
    else if (way == 1)
        list->rank = 0;
    else if (way == 2)
        for (; list->rank < TN_MAX_RANK; list->rank++)
            list->sizes[list->rank] = 1;
    else if (list->rank == 0 || (way == 3 && list->rank < TN_MAX_RANK))
        list->sizes[list->rank++] = value;
    else
        list->sizes[tn_sample_integer(s, 0, list->rank - 1)] = value;
}

static void spoil_attribute(tn_sampler *s, tn_attribute_type type, tn_attribute *attribute)
{
    static const double numbers[] = {0,    -0.0,   -1,       0.5,       2,  1e-320,
                                     1e19, -1e300, INFINITY, -INFINITY, NAN};
    static const char *const texts[] = {"",       "->",    "...",    "ii,...->ii", "i,i,i",
                                        "a->b",   "\xff",  "ij->ji", "pow",        "accumulate",
                                        "assign", "equal", "gcd"};
    if (type == TN_ATTRIBUTE_LIST)
        spoil_list(s, &attribute->list, odd_integer(s));
    else if (type == TN_ATTRIBUTE_NUMBER)
        attribute->number = PICK(s, numbers);
    else if (type == TN_ATTRIBUTE_TEXT)
        tn_attribute_set_text(attribute, PICK(s, texts));
    else if (type != TN_ATTRIBUTE_DEVICE)
        attribute->integer = odd_integer(s);
}

static void spoil_input(tn_sampler *s, tn_sampled_input *input)
{
    int64_t way = tn_sample_integer(s, 0, 9);
    if (input->kind == TN_SAMPLED_ABSENT) {
        *input = s->inputs[tn_sample_integer(s, 0, s->input_count - 1)];
    } else if (way == 0) {
        input->kind = TN_SAMPLED_ABSENT;
    } else if (way == 1) {
        input->kind = TN_SAMPLED_SCALAR;
    } else if (way <= 3) {
        input->dtype = (tn_dtype)tn_sample_integer(s, TN_BOOL, TN_DTYPE_END - 1);
    } else if (way <= 5) {
        input->kind = TN_SAMPLED_INTEGERS;
        input->low = input->high = odd_integer(s);
    } else {
        spoil_list(s, &input->shape, tn_sample_integer(s, 0, 5));
    }
}

static void spoil(tn_sampler *s)
{
    const tn_op_def *def = s->def;
    if (def->attribute_count && (s->input_count == 0 || tn_sample_integer(s, 0, 1))) {
        int64_t i = tn_sample_integer(s, 0, def->attribute_count - 1);
        spoil_attribute(s, def->attributes[i].type, &s->attributes[i]);
        return;
    }
    int64_t i = tn_sample_integer(s, 0, s->input_count - (s->input_count == def->input_count));
    if (i == s->input_count)
        tn_sample_absent(s);
    spoil_input(s, &s->inputs[i]);
}

static tn_tensor *make_input(tn_sampler *s, const tn_sampled_input *input)
{
    static int64_t values[MOST_ELEMENTS];
    bool floats = tn_dtype_in(input->dtype, TN_FLOATS), drawn = input->kind == TN_SAMPLED_VALUES;
    if (input->kind == TN_SAMPLED_ABSENT)
        return NULL;
    if (input->kind == TN_SAMPLED_SCALAR)
        return floats ? tn_scalar(input->scalar) : tn_scalar_int(odd_integer(s));
    int64_t count = 1;
    for (int axis = 0; axis < input->shape.rank; axis++)
        count *= input->shape.sizes[axis];
    if (count > MOST_ELEMENTS)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        values[i] = tn_sample_integer(s, drawn ? -3 : input->low, drawn ? 3 : input->high);
    return tn_astype(tn_from_data(values, input->shape, TN_INT64), input->dtype);
}

static void print_call(const tn_sampler *s, tn_tensor *const *inputs)
{
    printf("%s(", s->def->name);
    for (int i = 0; i < s->input_count; i++)
        printf("%s %s, ", inputs[i] ? tn_dtype_name(tn_dtype_of(inputs[i])) : "absent",
               tn_shape_text(tn_shape_of(inputs[i])).text);
    for (int i = 0; i < s->def->attribute_count; i++) {
        const tn_attribute *value = &s->attributes[i];
        tn_attribute_type type = s->def->attributes[i].type;
        printf("%s=", s->def->attributes[i].name);
        if (type == TN_ATTRIBUTE_NUMBER)
            printf("%g ", value->number);
        else if (type == TN_ATTRIBUTE_LIST || type == TN_ATTRIBUTE_TEXT)
            printf("%s ",
                   type == TN_ATTRIBUTE_TEXT ? value->text : tn_shape_text(value->list).text);
        else
            printf("%lld ", (long long)value->integer);
    }
    puts(")");
}

/* A view is read through, and what has a gradient is differentiated. */
static tn_status use_results(tn_tensor *const *outputs, int count)
{
    tn_status status = TN_OK;
    for (int i = 0; !status && i < count; i++) {
        if (tn_element_count(outputs[i]) > MOST_ELEMENTS)
            continue;
        tn_tensor *copy = tn_copy(tn_detach(outputs[i]));
        status =
            tn_requires_grad(outputs[i]) ? tn_backward_with(outputs[i], copy) : tn_status_of(copy);
    }
    return status;
}

/* Gives whether the op behaved. `counts` is of results, then of refusals. */
static bool try_call(const tn_op *op, uint64_t seed, bool verbose, int64_t *counts)
{
    const tn_op_def *def = tn_op_definition(op);
    tn_sampler s = {.state = seed, .def = def, .budget = BUDGET};
    s.dtype = TN_FLOAT32; /* most named kernels are for it */
    while ((def->dtypes && !tn_dtype_in(s.dtype, def->dtypes)) || !tn_sample_integer(&s, 0, 2))
        s.dtype = (tn_dtype)tn_sample_integer(&s, TN_BOOL, TN_DTYPE_END - 1);
    s.extent = tn_sample_integer(&s, 0, 7) ? TN_EXTENT_ORDINARY : TN_EXTENT_EMPTY;
    for (int i = 0; i < def->attribute_count; i++)
        s.attributes[i] = def->attributes[i].fallback;
    def->samples(&s);
    for (int64_t left = tn_sample_integer(&s, -1, 3); left != 0; left = left > 0 ? left - 1 : 0)
        spoil(&s);
    tn_tensor *inputs[TN_MAX_INPUTS] = {0}, *outputs[TN_MAX_OUTPUTS];
    for (int i = 0; i < s.input_count; i++) {
        inputs[i] = make_input(&s, &s.inputs[i]);
        if (inputs[i] && !def->writes && (def->vjp || def->lower) &&
            s.inputs[i].kind == TN_SAMPLED_VALUES && tn_dtype_in(s.inputs[i].dtype, TN_FLOATS))
            inputs[i] = tn_parameter(inputs[i]);
    }
    if (verbose)
        print_call(&s, inputs);
    int count;
    tn_status status = tn_op_invoke(op, inputs, s.input_count, s.attributes,
                                    tn_op_definition(op)->attribute_count, outputs, &count);
    counts[status != TN_OK]++;
    /* TN_ERROR_PLUGIN says that a record's functions disagree with each other. */
    bool behaved = status ? status != TN_ERROR_PLUGIN && strstr(tn_last_error(), def->name)
                          : (status = use_results(outputs, count)) == TN_OK ||
                                status == TN_ERROR_MEMORY || status == TN_ERROR_INDEX;
    if (!behaved) {
        print_call(&s, inputs);
        printf("    FAILED: %s\n", tn_last_error());
    }
    tn_device_sync(NULL); /* takes a GPU's report of a bad index */
    return behaved;
}

int main(int count, char **words)
{
    int64_t rounds = count > 1 ? strtol(words[1], NULL, 10) : 0, counts[2] = {0}, faults = 0;
    setvbuf(stdout, NULL, _IONBF, 0);
    limit_memory();
    for (int i = 0; tn_op_at(i); i++) {
        const tn_op_def *def = tn_op_definition(tn_op_at(i));
        if (!def->samples || def->flags & TN_OP_EXTERNAL ||
            (count > 2 && strcmp(def->name, words[2]) != 0))
            continue;
        puts(def->name);
        alarm(SECONDS_AN_OP);
        uint64_t seed = 0;
        for (const char *letter = def->name; *letter; letter++)
            seed = seed * 131 + (uint64_t)*letter;
        for (int64_t round = 0; round < rounds; round++) {
            tn_scope *scope = tn_scope_open();
            faults += !try_call(tn_op_at(i), seed + (uint64_t)round, count > 2, counts);
            tn_scope_close(scope);
        }
    }
    printf("%lld results, %lld refusals, %lld faults\n", (long long)counts[0], (long long)counts[1],
           (long long)faults);
    return faults || !counts[0] || !counts[1] || tn_shutdown() != TN_OK;
}
