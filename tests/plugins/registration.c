/* Descriptors that a program registers itself, which pass through the loader as a file's do. */
#include "support/support.h"

#include <tenon/author.h>

#include <stdlib.h>

SCOPED_SUITE(registration);

static tn_tensor *doubled(const tn_op_call *call)
{
    return tn_add(call->inputs[0], call->inputs[0]);
}

#define DOUBLE(op_name) \
    .name = op_name, .summary = "2x", .input_count = 1, .infer = tn_infer_float, .lower = doubled

static tn_status fill_with_1(void *device, const tn_op_call *call)
{
    (void)device;
    return tn_fill(call->outputs[0], 1);
}

static tn_status fill_with_2(void *device, const tn_op_call *call)
{
    (void)device;
    return tn_fill(call->outputs[0], 2);
}

static tn_tensor *call_on_5(const char *name)
{
    tn_tensor *x = VECTOR(TN_FLOAT32, 5);
    return tn_call(name, &x, 1, NULL);
}

static bool is_idle(const char *op)
{
    for (int i = 0; tn_idle_kernel_at(i, NULL); i++)
        if (strcmp(tn_idle_kernel_at(i, NULL)->op, op) == 0)
            return true;
    return false;
}

Test(registration, a_registered_op_is_called_and_differentiated_like_any_other)
{
    static const tn_op_def def = {DOUBLE("own.double")};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = &def, .op_count = 1};
    char label[] = "this test";
    ASSERT_OK(tn_plugin_register(&plugin, label));
    label[0] = '?';
    ASSERT_OK(tn_plugin_register(&plugin, "again"));
    const tn_op *op;
    ASSERT_OK(tn_op_find("own.double", &op));
    cr_expect_str_eq(tn_op_origin(op), "this test");

    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 5)), *y = tn_call("own.double", &x, 1, NULL);
    EXPECT_VALUES(y, 10);
    ASSERT_OK(tn_backward(y));
    EXPECT_VALUES(tn_grad_of(x), 2);
    EXPECT_FAILURE(tn_plugin_register(NULL, "x"), TN_ERROR_ARGUMENT, "NULL");
}

static const tn_op_def home_op = {DOUBLE("home.double")};
static const tn_named_kernel home_kernel = {
    .op = "home.double", .backend = "cpu", .run = fill_with_1};
static const tn_plugin home = {TN_PLUGIN_HEADER, .ops = &home_op, .op_count = 1,
                               .kernels = &home_kernel, .kernel_count = 1};
static const tn_named_kernel guest_kernel = {
    .op = "home.double", .backend = "cpu", .run = fill_with_2};
static const tn_plugin guest = {TN_PLUGIN_HEADER, .kernels = &guest_kernel, .kernel_count = 1};

Test(registration, a_third_plugins_kernel_wins_when_loaded_after_the_op)
{
    ASSERT_OK(tn_plugin_register(&home, "home"));
    EXPECT_VALUES(call_on_5("home.double"), 1);
    ASSERT_OK(tn_plugin_register(&guest, "guest"));
    EXPECT_VALUES(call_on_5("home.double"), 2);
}

Test(registration, a_third_plugins_kernel_wins_when_loaded_before_the_op)
{
    ASSERT_OK(tn_plugin_register(&guest, "guest"));
    cr_expect(is_idle("home.double"));
    ASSERT_OK(tn_plugin_register(&home, "home"));
    cr_expect_not(is_idle("home.double"));
    EXPECT_VALUES(call_on_5("home.double"), 2);
}

Test(registration, a_kernel_for_a_misspelt_backend_is_idle)
{
    static const tn_named_kernel kernel = {.op = "exp", .backend = "cdua", .run = fill_with_1};
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .kernels = &kernel, .kernel_count = 1};
    cr_expect_not(is_idle("exp"));
    ASSERT_OK(tn_plugin_register(&plugin, "typo"));
    cr_expect(is_idle("exp"));
}

static tn_status refuse_probe(int *count)
{
    *count = 0;
    return tn_fail(TN_ERROR_DEVICE, "it is only a table");
}

/* No slot but `probe` is ever called. */
static tn_backend unusable_backend(const char *name)
{
#define ANY(slot) .slot = (__typeof__(((tn_backend *)0)->slot))(void (*)(void))abort
    return (tn_backend){.size = sizeof(tn_backend),
                        .name = name,
                        .probe = refuse_probe,
                        ANY(open),
                        ANY(close),
                        ANY(alloc),
                        ANY(free),
                        ANY(copy),
                        ANY(prepare),
                        ANY(launch),
                        ANY(release),
                        ANY(sync)};
}

/* The defect is in the last op, after a good backend, op and kernel. */
static void expect_refused_whole(tn_op_def defective, const char *cause)
{
    tn_backend backend = unusable_backend("half");
    tn_op_def ops[] = {{DOUBLE("half.good")}, defective};
    tn_named_kernel kernel = {.op = "negative", .backend = "cpu", .run = fill_with_1};
    tn_plugin plugin = {TN_PLUGIN_HEADER, .backends = &backend, .backend_count = 1, .ops = ops,
                        .op_count = 2,    .kernels = &kernel,   .kernel_count = 1};
    EXPECT_FAILURE(tn_plugin_register(&plugin, "half.c"), TN_ERROR_PLUGIN, "half.c", cause);
    int count;
    EXPECT_FAILURE(tn_backend_probe("half", &count), TN_ERROR_DEVICE, "unknown backend");
    EXPECT_ERROR(call_on_5("half.good"), TN_ERROR_ARGUMENT, "unknown op");
    EXPECT_VALUES(call_on_5("negative"), -5);
}

Test(registration, a_defective_record_leaves_nothing_registered)
{
    static const tn_attribute_def no_choices[] = {{.name = "mode", .type = TN_ATTRIBUTE_CHOICE}};
    static const tn_attribute_def twins[] = {{.name = "k", .type = TN_ATTRIBUTE_INTEGER},
                                             {.name = "k", .type = TN_ATTRIBUTE_NUMBER}};
    static const tn_attribute_def later[] = {{"k", TN_ATTRIBUTE_INTEGER, .reserved = {0, 1}}};
    ASSERT_OK(tn_plugin_register(&home, "home.c"));
    expect_refused_whole((tn_op_def){DOUBLE("half.bad"), .attributes = later, .attribute_count = 1},
                         "`reserved` is not zero in the tn_attribute_def");
    expect_refused_whole(home_op, "home.double already comes from home.c");
    expect_refused_whole((tn_op_def){DOUBLE("bare")}, "prefix");
    expect_refused_whole((tn_op_def){.name = "half.bad", .summary = ""}, "no `infer`");
    expect_refused_whole((tn_op_def){.name = "half.bad", .summary = "", .infer = tn_infer_float},
                         "`lower` and `reference`");
    expect_refused_whole(
        (tn_op_def){DOUBLE("half.bad"), .attributes = no_choices, .attribute_count = 1},
        "no `choices`");
    expect_refused_whole((tn_op_def){DOUBLE("half.bad"), .attributes = twins, .attribute_count = 2},
                         "one name");
    expect_refused_whole((tn_op_def){DOUBLE("half.bad"), .hidden_outputs = 16}, "`hidden_outputs`");
    expect_refused_whole((tn_op_def){DOUBLE("half.bad"), .flags = 1U << 20}, "flag");
    EXPECT_VALUES(call_on_5("home.double"), 1);
}

static void expect_refused(tn_plugin plugin, const char *cause)
{
    EXPECT_FAILURE(tn_plugin_register(&plugin, "bad.c"), TN_ERROR_PLUGIN, "bad.c", cause);
}

Test(registration, a_defective_table_is_refused_with_its_cause)
{
    tn_backend backends[] = {unusable_backend("auto"), unusable_backend("ref")};
    tn_named_kernel kernels[] = {{.op = "add", .backend = "cpu"},
                                 {.op = "add", .backend = "CPU", .run = fill_with_1}};
    expect_refused((tn_plugin){.size = sizeof(tn_plugin)}, "TN_PLUGIN_HEADER");
    expect_refused((tn_plugin){TN_PLUGIN_HEADER, .op_count = 1}, "a count with no table");
    expect_refused((tn_plugin){TN_PLUGIN_HEADER, .backends = backends, .backend_count = 1},
                   "not \"auto\"");
    expect_refused((tn_plugin){TN_PLUGIN_HEADER, .backends = backends + 1, .backend_count = 1},
                   "ref already comes from");
    expect_refused((tn_plugin){TN_PLUGIN_HEADER, .kernels = kernels, .kernel_count = 1}, "`run`");
    expect_refused((tn_plugin){TN_PLUGIN_HEADER, .kernels = kernels + 1, .kernel_count = 1},
                   "on \"CPU\"");
}

/* Two entries of `theirs` bytes each, in a block of just that size. What we lack is not zeros. */
static void *table_of(const void *entries, size_t ours, size_t theirs)
{
    static void *volatile kept[4]; /* a descriptor lives as long as the process */
    static int count;
    char *table = kept[count++] = malloc(2 * theirs);
    memset(table, 0xa5, 2 * theirs);
    for (size_t i = 0; i < 2; i++)
        memcpy(table + i * theirs, (const char *)entries + i * ours, ours < theirs ? ours : theirs);
    return table;
}

static void register_tables(size_t plugin_size, size_t backend_size, size_t op_size,
                            size_t kernel_size)
{
    tn_backend backends[] = {unusable_backend("first"), unusable_backend("second")};
    backends[0].size = backends[1].size = backend_size;
    const tn_op_def ops[] = {{DOUBLE("sized.first")}, {DOUBLE("sized.second")}};
    const tn_named_kernel kernels[] = {{.op = "abs", .backend = "cpu", .run = fill_with_1},
                                       {.op = "sized.first", .backend = "cpu", .run = fill_with_2}};
    tn_plugin plugins[2] = {
        {TN_PLUGIN_HEADER, .backend_count = 2, .op_count = 2, .kernel_count = 2}};
    plugins->size = (uint32_t)plugin_size;
    plugins->op_def_size = (uint32_t)op_size;
    plugins->named_kernel_size = (uint32_t)kernel_size;
    plugins->backends = table_of(backends, sizeof *backends, backend_size);
    plugins->ops = table_of(ops, sizeof *ops, op_size);
    plugins->kernels = table_of(kernels, sizeof *kernels, kernel_size);
    ASSERT_OK(tn_plugin_register(table_of(plugins, sizeof *plugins, plugin_size), "sized"));
    int count;
    EXPECT_FAILURE(tn_backend_probe("second", &count), TN_ERROR_DEVICE, "only a table");
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 5)), *y = tn_call("sized.second", &x, 1, NULL);
    EXPECT_VALUES(y, 10);
    ASSERT_OK(tn_backward(y));
    EXPECT_VALUES(tn_grad_of(x), 2);
}

Test(registration, tables_longer_than_ours_work)
{
    register_tables(sizeof(tn_plugin) + 24, sizeof(tn_backend) + 16, sizeof(tn_op_def) + 40,
                    sizeof(tn_named_kernel) + 8);
    EXPECT_VALUES(call_on_5("sized.first"), 2);
}

Test(registration, tables_shorter_than_ours_work)
{
    register_tables(sizeof(tn_plugin), offsetof(tn_backend, dlpack_type),
                    offsetof(tn_op_def, reference),
                    offsetof(tn_named_kernel, run) + sizeof(void *));
    EXPECT_VALUES(call_on_5("sized.first"), 2);
}

Test(registration, a_descriptor_that_ends_before_its_kernels_has_none)
{
    register_tables(offsetof(tn_plugin, kernels), sizeof(tn_backend), sizeof(tn_op_def),
                    sizeof(tn_named_kernel));
    EXPECT_VALUES(call_on_5("sized.first"), 10);
}
