/* The table of named kernels, and the way into each. */
#include "../float_mode.h"
#include "named.h"

static bool accepts(uint32_t dtypes, cpu_condition *suits, const tn_op_call *call,
                    const tn_inference *inference)
{
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] && tn_element_count(call->inputs[i]) == 0)
            return false;
    for (int i = 0; i < inference->output_count; i++)
        for (int axis = 0; axis < inference->outputs[i].shape.rank; axis++)
            if (inference->outputs[i].shape.sizes[axis] == 0)
                return false;
    bool converted = inference->operand_dtype && !(inference->unconverted & 1);
    const tn_dtype dtype = converted           ? inference->operand_dtype
                           : call->input_count ? tn_dtype_of(call->inputs[0])
                                               : inference->outputs[0].dtype;
    return tn_dtype_in(dtype, dtypes) && (!suits || suits(call));
}

static tn_status enter(tn_status (*kernel)(cpu_device *, const tn_op_call *), cpu_device *device,
                       const tn_op_call *call)
{
    const cpu_float_mode host_mode = cpu_enter_default_mode();
    const tn_status status = kernel(device, call);
    cpu_restore_mode(host_mode);
    return status;
}

#define DEFINE(op, dtypes, suits) \
    static bool accepts_##op(const tn_op_call *call, const tn_inference *inference) \
    { \
        return accepts(dtypes, suits, call, inference); \
    } \
    static tn_status run_##op(void *device, const tn_op_call *call) \
    { \
        return enter(cpu_##op, device, call); \
    }
CPU_NAMED(DEFINE)

#define ENTRY(op, ...) {#op, "cpu", run_##op, accepts_##op},
const tn_named_kernel cpu_named_kernels[CPU_NAMED_COUNT] = {CPU_NAMED(ENTRY)};
