/* What an op's author is given: signatures, hidden outputs, addresses, scratch and threads. */
#include "support/support.h"

#include <tenon/author.h>

#include <fenv.h>
#include <stdio.h>

SCOPED_SUITE(authoring);

static void add_op(tn_op_def given, tn_status (*on_cpu)(void *, const tn_op_call *))
{
    static tn_op_def def;
    static tn_named_kernel kernel;
    static tn_plugin plugin;
    def = given;
    def.name = "own.op";
    def.summary = "for tests";
    kernel = (tn_named_kernel){.op = def.name, .backend = "cpu", .run = on_cpu};
    plugin = (tn_plugin){TN_PLUGIN_HEADER, .ops = &def, .op_count = 1, .kernels = &kernel,
                         .kernel_count = on_cpu != NULL};
    ASSERT_OK(tn_plugin_register(&plugin, "own.c"));
}

#define CALL(...) \
    tn_call("own.op", (tn_tensor *[]){__VA_ARGS__}, TN_LENGTH(((tn_tensor *[]){__VA_ARGS__})), NULL)

static const char *signature;

static tn_status by_signature(const tn_op_call *call, tn_inference *inference)
{
    return tn_infer_signature(call, signature, inference);
}

static tn_status fill_with_zeros(const tn_op_call *call)
{
    return tn_fill(call->outputs[0], 0);
}

Test(authoring, a_signature_gives_shapes_and_names_what_does_not_fit)
{
    add_op((tn_op_def){.input_count = 2,
                       .optional_inputs = 1,
                       .infer = by_signature,
                       .reference = fill_with_zeros},
           NULL);
    tn_tensor *a = counting(TN_SHAPE(5, 2, 3)), *b = counting(TN_SHAPE(3, 4));
    signature = "...mk, kn -> ...nm";
    EXPECT_SHAPE(CALL(a, b), "(5, 4, 2)");
    cr_expect_eq(tn_dtype_of(CALL(a, tn_astype(b, TN_FLOAT64))), TN_FLOAT64);
    cr_expect_eq(tn_dtype_of(CALL(tn_astype(a, TN_INT8), tn_astype(b, TN_INT8))), TN_FLOAT32);
    EXPECT_ERROR(CALL(b, b), TN_ERROR_SHAPE, "own.op: input 1, of shape (3, 4)",
                 "k is 4 in input 0");
    EXPECT_ERROR(CALL(a, a), TN_ERROR_SHAPE, "input 1", "it needs 2 axes");
    EXPECT_ERROR(CALL(counting(TN_SHAPE(3)), b), TN_ERROR_SHAPE, "at least 2 axes");
    EXPECT_ERROR(CALL(a), TN_ERROR_PLUGIN, "no input gives a size to n");
    signature = "...i,...j->";
    EXPECT_SHAPE(CALL(a), "()");
    EXPECT_ERROR(CALL(a, b), TN_ERROR_SHAPE, "the leading axes of input 0 are (5, 2)");
    const char *malformed[] = {"...->", "...,...,...->", "...,...", "...,...->.", "...,1->", ""};
    for (int i = 0; i < TN_LENGTH(malformed); i++) {
        signature = malformed[i];
        EXPECT_ERROR(CALL(a), TN_ERROR_PLUGIN, "a term for each of the 2 inputs");
    }
}

Test(authoring, axes_and_broadcasts_are_checked)
{
    int axis;
    ASSERT_OK(tn_infer_axis(counting(TN_SHAPE(2, 3)), -1, &axis));
    cr_expect_eq(axis, 1);
    EXPECT_FAILURE(tn_infer_axis(counting(TN_SHAPE(2, 3)), 2, &axis), TN_ERROR_INDEX, "2");
    tn_shape shape = TN_SHAPE(3, 1);
    ASSERT_OK(tn_infer_broadcast(&shape, TN_SHAPE(2, 1, 4)));
    cr_expect_str_eq(tn_shape_text(shape).text, "(2, 3, 4)");
    EXPECT_FAILURE(tn_infer_broadcast(&shape, TN_SHAPE(5)), TN_ERROR_SHAPE, "(2, 3, 4)", "(5)");
}

/* x * x, which saves its slope. */
static tn_tensor *square_and_slope(const tn_op_call *call)
{
    call->results[1] = tn_add(call->inputs[0], call->inputs[0]);
    return tn_square(call->inputs[0]);
}

static tn_tensor *by_saved_slope(const tn_op_call *call, int input)
{
    cr_expect_null(call->grads[1]);
    return tn_multiply(call->grads[input], call->outputs[1]);
}

static void expect_hidden_slope(tn_op_def def)
{
    signature = "...->...,...";
    def.input_count = def.hidden_outputs = 1;
    def.infer = by_signature;
    def.lower = square_and_slope;
    def.saves = TN_SAVES_NOTHING;
    add_op(def, NULL);
    const tn_op *op;
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3, -4)), *outputs[TN_MAX_OUTPUTS];
    int count;
    ASSERT_OK(tn_op_find("own.op", &op));
    ASSERT_OK(tn_op_invoke(op, &x, 1, NULL, 0, outputs, &count));
    cr_expect_eq(count, 1);
    ASSERT_OK(tn_backward_with(outputs[0], VECTOR(TN_FLOAT32, 1, 10)));
    EXPECT_VALUES(tn_grad_of(x), 6, -80);

    tn_tensor *standing = tn_zeros(TN_SHAPE(2), TN_FLOAT32), *plain = tn_detach(x);
    ASSERT_OK(tn_call_into(standing, "own.op", &plain, 1, NULL));
    EXPECT_VALUES(standing, 9, 16);
}

Test(authoring, a_hidden_output_reaches_vjp_alone)
{
    expect_hidden_slope((tn_op_def){.vjp = by_saved_slope, .gradient_order = 1});
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3)), *slope;
    EXPECT_FAILURE(tn_grad(CALL(x), &x, 1, &(tn_grad_options){.create_graph = true}, &slope),
                   TN_ERROR_AUTOGRAD, "own.op", "no second derivative");
}

Test(authoring, an_element_wise_op_may_hide_an_output)
{
    expect_hidden_slope((tn_op_def){.flags = TN_OP_ELEMENTWISE, .vjp = by_saved_slope});
}

Test(authoring, a_derived_gradient_passes_over_a_hidden_output)
{
    expect_hidden_slope((tn_op_def){0});
}

static tn_tensor *product(const tn_op_call *call)
{
    return tn_multiply(call->inputs[0], call->inputs[1]);
}

/* Unlike the lowering, it subtracts. */
static tn_status difference_by_way_of_scratch(void *device, const tn_op_call *call)
{
    (void)device;
    size_t count = (size_t)tn_element_count(call->outputs[0]);
    tn_addresses at;
    void *scratch;
    tn_status status = tn_host_addresses(call, &at);
    if (status || (status = tn_host_scratch(call, count * sizeof(float), &scratch)))
        return status;
    for (size_t i = 0; i < count; i++)
        ((float *)scratch)[i] = ((float *)at.inputs[0])[i] - ((float *)at.inputs[1])[i];
    memcpy(at.outputs[0], scratch, count * sizeof(float));
    return TN_OK;
}

Test(authoring, inputs_come_contiguous_and_broadcast_and_scratch_from_the_pool)
{
    add_op((tn_op_def){.input_count = 2,
                       .flags = TN_OP_ELEMENTWISE,
                       .infer = tn_infer_float,
                       .lower = product},
           difference_by_way_of_scratch);
    tn_tensor *x = tn_matrix_transpose(counting(TN_SHAPE(2, 3))), *row = VECTOR(TN_FLOAT32, 10, 20);
    EXPECT_VALUES(CALL(x, row), -10, -17, -9, -16, -8, -15);
    EXPECT_VALUES(CALL(tn_scalar(1), row), -9, -19);

    tn_device_stats stats[3];
    for (int i = 0; i < 3; i++) {
        tn_scope *scope = tn_scope_open();
        ASSERT_OK(tn_status_of(CALL(x, row)));
        tn_scope_close(scope);
        ASSERT_OK(tn_device_get_stats(NULL, &stats[i]));
    }
    cr_expect_eq(stats[2].bytes_in_use, stats[0].bytes_in_use);
#ifndef __SANITIZE_ADDRESS__ /* which runs with no pool */
    cr_expect_eq(stats[2].allocations, stats[0].allocations);
#endif
}

static tn_tensor *lowering_that_reads(const tn_op_call *call)
{
    tn_addresses at;
    return tn_error(tn_host_addresses(call, &at));
}

static tn_status launch_on_cpu(void *device, const tn_op_call *call)
{
    if (tn_rank(call->inputs[0]) == 1)
        return TN_ERROR_UNSUPPORTED;
    return tn_cuda_launch(call, &(tn_cuda_kernel){.source = "", .name = "none"}, device);
}

Test(authoring, helpers_refuse_the_wrong_place)
{
    add_op((tn_op_def){.input_count = 1, .infer = tn_infer_float, .lower = lowering_that_reads},
           launch_on_cpu);
    EXPECT_ERROR(CALL(counting(TN_SHAPE(2))), TN_ERROR_PLUGIN, "only a named kernel");
    EXPECT_ERROR(CALL(counting(TN_SHAPE(2, 2))), TN_ERROR_DEVICE, "cpu:0 is not a CUDA device",
                 "own.c");
}

static void mark_run(void *context, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++)
        ((int *)context)[i] += fegetround() == FE_TONEAREST ? (int)(100 * begin + end) : -1;
}

Test(authoring, parallel_runs_are_cut_by_grain_in_the_default_mode)
{
    int marks[8] = {0}, expected[8] = {3, 3, 3, 306, 306, 306, 607, 0};
    fesetround(FE_UPWARD);
    tn_parallel_runs(7, 3, mark_run, marks);
    cr_expect_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    cr_expect_arr_eq(marks, expected, sizeof marks);
}

static void count_skip(void *why, const tn_case_report *report)
{
    if (report->verdict == TN_VERDICT_SKIPPED)
        cr_expect(strstr(report->message, why), "%s", report->message);
}

/* Every skipped case must give that reason. */
static tn_check_counts check_own(tn_suite suite, const char *why_skipped)
{
    tn_check_counts counts = {0};
    tn_suite_options options = {
        .suite = suite, .op = "own.op", .report = count_skip, .context = (void *)why_skipped};
    tn_check_suite(&options, &counts);
    return counts;
}

static double error_factor = 1;

static tn_tensor *by_skewed_slope(const tn_op_call *call, int input)
{
    return tn_multiply(by_saved_slope(call, input), tn_scalar(error_factor));
}

Test(authoring, the_suite_skips_what_a_record_leaves_out_and_checks_a_float32_gradient)
{
    signature = "...->...,...";
    add_op((tn_op_def){.input_count = 1,
                       .dtypes = TN_ONLY(TN_FLOAT32),
                       .infer = by_signature,
                       .lower = square_and_slope,
                       .vjp = by_skewed_slope,
                       .samples = tn_samples_any,
                       .hidden_outputs = 1,
                       .gradient_order = 1},
           NULL);
    tn_check_counts counts = check_own(TN_SUITE_OPS, "does not declare this dtype");
    cr_expect(counts.passed > 0 && counts.failed == 0);
    cr_expect_eq(counts.skipped, 12);
    counts = check_own(TN_SUITE_GRADS, "no second derivative");
    cr_expect(counts.passed > 0 && counts.failed == 0);
    cr_expect_eq(counts.skipped, 1);
    error_factor = 1.05;
    cr_expect_gt(check_own(TN_SUITE_GRADS, "no second derivative").failed, 0);
}

static tn_status copy_of_input(const tn_op_call *call)
{
    tn_addresses at;
    tn_status status = tn_host_addresses(call, &at);
    if (!status)
        memcpy(at.outputs[0], at.inputs[0],
               (size_t)tn_element_count(call->inputs[0]) * sizeof(float));
    return status;
}

/* Off by a ULP of 1024, as a sum of such terms might be. */
static tn_status skewed_copy(void *device, const tn_op_call *call)
{
    (void)device;
    return tn_assign(call->outputs[0], tn_add(call->inputs[0], tn_scalar(0x1p-13)));
}

Test(authoring, a_references_bound_may_be_counted_at_its_largest_result)
{
    add_op((tn_op_def){.input_count = 1,
                       .infer = tn_infer_float,
                       .reference = copy_of_input,
                       .ulps = 2,
                       .ulps_of_largest = true},
           skewed_copy);
    tn_tensor *large = VECTOR(TN_FLOAT32, 1, 1024, NAN),
              *small = VECTOR(TN_FLOAT32, 1, 256, INFINITY);
    ASSERT_OK(tn_check_against("ref"));
    ASSERT_OK(tn_status_of(CALL(large)));
    EXPECT_ERROR(CALL(small), TN_ERROR_CHECK, "own.op");
}

/* So a caller goes on working when an op gains an attribute. */
Test(authoring, attributes_after_those_that_are_given_have_their_defaults)
{
    const tn_op *any, *astype;
    tn_tensor *x = counting(TN_SHAPE(2, 3)), *outputs[TN_MAX_OUTPUTS];
    const tn_attribute given[] = {{.list = TN_AXES(1)}, {.integer = true}, {0}};
    int count;
    ASSERT_OK(tn_op_find("any", &any) || tn_op_find("astype", &astype));
    for (int kept = 0; kept <= 2; kept++) {
        ASSERT_OK(tn_op_invoke(any, &x, 1, given, kept, outputs, &count));
        cr_expect_eq(tn_rank(outputs[0]), kept);
    }
    ASSERT_OK(tn_op_invoke_into(tn_empty(TN_SHAPE(2), TN_BOOL), any, &x, 1, given, 1));
    EXPECT_FAILURE(tn_op_invoke(any, &x, 1, given, 3, outputs, &count), TN_ERROR_ARGUMENT,
                   "up to 2 attributes, not 3");
    EXPECT_FAILURE(tn_op_invoke(any, &x, 1, NULL, 1, outputs, &count), TN_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILURE(tn_op_invoke(astype, &x, 1, NULL, 0, outputs, &count), TN_ERROR_ARGUMENT,
                   "\"dtype\" is missing");
}

/* ---- Lowerings ---- */

static tn_tensor *add_a_table(const tn_op_call *call)
{
    tn_tensor *table = VECTOR(TN_FLOAT32, 10, 20);
    tn_status status = tn_device_sync(tn_device_of(table));
    return status ? tn_error(status) : tn_add(call->inputs[0], table);
}

static tn_status call_own_op(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    return tn_status_of(outputs[0] = CALL(inputs[0]));
}

static void expect_compiled_calls(bool compiles)
{
    tn_tensor *x = VECTOR(TN_FLOAT32, 1, 2), *other = VECTOR(TN_FLOAT32, 3, 4);
    tn_graph *graph;
    ASSERT_OK(tn_trace(call_own_op, NULL, &x, 1, 1, NULL, &graph));
    if (compiles) {
        EXPECT_VALUES(tn_graph_call(graph, &x, 1), 11, 22);
        EXPECT_VALUES(tn_graph_call(graph, &other, 1), 13, 24);
    } else {
        EXPECT_ERROR(tn_graph_call(graph, &x, 1), TN_ERROR_UNSUPPORTED, "own.op", "on the host");
    }
    tn_graph_free(graph);
}

#define UNARY .input_count = 1, .infer = tn_infer_float

Test(authoring, host_data_in_a_lowering_is_a_constant_of_the_compiled_graph)
{
    add_op((tn_op_def){UNARY, .lower = add_a_table}, NULL);
    expect_compiled_calls(true);
}

static tn_tensor *add_its_first(const tn_op_call *call)
{
    float values[2];
    tn_status status = tn_read(call->inputs[0], values, 2, TN_FLOAT32);
    return status ? tn_error(status) : tn_add(call->inputs[0], tn_scalar(values[0]));
}

Test(authoring, a_lowering_that_reads_values_runs_eagerly_and_does_not_compile)
{
    add_op((tn_op_def){UNARY, .lower = add_its_first}, NULL);
    EXPECT_VALUES(CALL(VECTOR(TN_FLOAT32, 1, 2)), 2, 3);
    expect_compiled_calls(false);
}

static tn_tensor *sum_or_nothing(const tn_op_call *call)
{
    return tn_size(call->inputs[0], 0) == 2 ? tn_sum(call->inputs[0], TN_ALL_AXES, false) : NULL;
}

Test(authoring, a_lowering_is_held_to_what_infer_gave)
{
    add_op((tn_op_def){UNARY, .lower = sum_or_nothing}, NULL);
    EXPECT_ERROR(CALL(counting(TN_SHAPE(2))), TN_ERROR_PLUGIN, "own.op", "shape ()", "gave (2)");
    EXPECT_ERROR(CALL(counting(TN_SHAPE(3))), TN_ERROR_PLUGIN, "own.op", "result 0 NULL");
}

static tn_tensor *long_program(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    for (int64_t i = 0; i < call->attributes[1].integer; i++)
        x = call->attributes[0].text[0] == 'd' ? tn_add(x, x) : tn_add(x, call->inputs[1]);
    return x;
}

static tn_tensor *repeat_adding(const char *what, int64_t times)
{
    tn_named_attribute attributes[] = {{"what", {0}}, {"times", {.integer = times}}, {0}};
    snprintf(attributes[0].value.text, sizeof attributes[0].value.text, "%s", what);
    return tn_call("own.op", (tn_tensor *[]){VECTOR(TN_FLOAT32, 1), tn_scalar(5)}, 2, attributes);
}

Test(authoring, each_text_has_a_program_of_its_own_and_one_too_long_is_refused)
{
    static const tn_attribute_def attributes[] = {{.name = "what", .type = TN_ATTRIBUTE_TEXT},
                                                  {.name = "times", .type = TN_ATTRIBUTE_INTEGER}};
    add_op((tn_op_def){.input_count = 2,
                       .infer = tn_infer_float,
                       .flags = TN_OP_ELEMENTWISE,
                       .attributes = attributes,
                       .attribute_count = 2,
                       .lower = long_program},
           NULL);
    EXPECT_VALUES(repeat_adding("doublings", 3), 8);
    EXPECT_VALUES(repeat_adding("scalars", 3), 16);
    EXPECT_ERROR(repeat_adding("doublings", 1100), TN_ERROR_UNSUPPORTED, "own.op",
                 "at most 1024 instructions");
    EXPECT_VALUES(repeat_adding("doublings", 4), 16);
}

static tn_status number_in_place(const tn_op_call *call)
{
    float *values;
    tn_status status = tn_host_data(call->inputs[0], TN_ACCESS_WRITE, (void **)&values);
    for (int i = 0; !status && i < 4; i++)
        values[i] = (float)(10 * i);
    return status ? status : fill_with_zeros(call);
}

Test(authoring, a_references_write_reaches_an_input_that_is_not_contiguous)
{
    add_op((tn_op_def){UNARY, .writes = 1, .reference = number_in_place}, NULL);
    tn_tensor *x = counting(TN_SHAPE(2, 2));
    ASSERT_OK(tn_status_of(CALL(tn_matrix_transpose(x))));
    EXPECT_VALUES(x, 0, 20, 10, 30);
}

/* ---- Bounds at a pole and at jumps ---- */

static int form;
static float nudge;

static tn_tensor *jump_after_exp(const tn_op_call *call)
{
    tn_tensor *y = tn_exp(call->inputs[0]);
    return form == 0   ? tn_tan(y)
           : form == 1 ? tn_remainder(y, tn_scalar(3))
           : form == 2 ? tn_astype(tn_astype(y, TN_INT32), TN_FLOAT32)
                       : tn_astype(tn_astype(tn_subtract(y, tn_scalar(3)), TN_BOOL), TN_FLOAT32);
}

static tn_status jump_after_nudged_exp(void *device, const tn_op_call *call)
{
    (void)device;
    double x;
    tn_status status = tn_item(call->inputs[0], &x);
    const float y = (float)exp(x) * nudge;
    const float results[] = {tanf(y), fmodf(y, 3), truncf(y), (float)(y != 3)};
    return status ? status : tn_fill(call->outputs[0], results[form]);
}

Test(authoring, a_kernel_may_round_to_either_side_of_a_pole_or_a_jump_but_not_be_wrong)
{
    add_op((tn_op_def){UNARY, .lower = jump_after_exp}, jump_after_nudged_exp);
    ASSERT_OK(tn_check_against("ref"));
    for (form = 0; form < 4; form++) {
        for (int side = -1; side <= 1; side++) {
            nudge = 1 + (float)side * 0x1p-23F;
            ASSERT_OK(tn_status_of(CALL(VECTOR(TN_FLOAT32, log(form ? 3 : M_PI / 2)))));
        }
        nudge = 3;
        if (form != 1) /* a remainder of an inexact number has no bound */
            EXPECT_ERROR(CALL(VECTOR(TN_FLOAT32, form == 2 ? 0.5 : 0)), TN_ERROR_CHECK, "own.op");
    }
}
