/* A plugin with the defect that TENON_TEST_FAULT names. */
#include <tenon/infer.h>
#include <tenon/plugin.h>

#include <string.h>

static const void *another_runtime(void)
{
    return "another";
}

static tn_tensor *first_input(const tn_op_call *call)
{
    return call->inputs[0];
}

static tn_status broken_reference(const tn_op_call *call)
{
    (void)call;
    return tn_fail(TN_ERROR_DEVICE, "it broke");
}

static tn_status broken_kernel(void *device, const tn_op_call *call)
{
    (void)device;
    return broken_reference(call);
}

const tn_plugin *tn_plugin_entry(void)
{
    static tn_op_def ops[2];
    static tn_plugin plugin;
    static const tn_backend hollow = {.size = sizeof hollow, .name = "hollow"};
    ops[0] =
        (tn_op_def){"refused.first", "for tests", 1, .infer = tn_infer_float, .lower = first_input};
    ops[1] = ops[0];
    ops[1].name = "refused.second";
    plugin = (tn_plugin){TN_PLUGIN_HEADER, .ops = ops, .op_count = 2};

    const char *defect = tn_setting("TENON_TEST_FAULT");
    defect = defect ? defect : "";
    plugin.abi_version += strcmp(defect, "newer") == 0;
    if (strcmp(defect, "second_copy") == 0)
        plugin.runtime_identity = another_runtime;
    if (strcmp(defect, "no_prefix") == 0)
        ops[1].name = "second";
    if (strcmp(defect, "twice") == 0)
        ops[1].name = ops[0].name;
    if (strcmp(defect, "no_infer") == 0)
        ops[1].infer = NULL;
    if (strcmp(defect, "kernel_fails") == 0) {
        static const tn_named_kernel kernel = {
            .op = "refused.first", .backend = "cpu", .run = broken_kernel};
        plugin.kernels = &kernel;
        plugin.kernel_count = 1;
        ops[1].lower = NULL;
        ops[1].reference = broken_reference;
    }
    plugin.backends = &hollow;
    plugin.backend_count = strcmp(defect, "no_slot") == 0;
    if (strcmp(defect, "fails") != 0)
        return &plugin;
    tn_fail(TN_ERROR_PLUGIN, "its tables are missing");
    return NULL;
}
