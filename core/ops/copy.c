/* Copies, moves between devices, and the write in place and its twin. */
#include "ops/ops.h"

static tn_tensor *last_input(const tn_op_call *call)
{
    return call->inputs[call->input_count - 1];
}

TN_BUILTIN(copy, .summary = "a contiguous copy", .input_count = 1,
           .flags = TN_OP_ELEMENTWISE | TN_OP_ROW_MAJOR | TN_OP_KEEPS_HALVES,
           .infer = tn_infer_same, .lower = last_input, .vjp = tn_vjp_pass,
           .saves = TN_SAVES_NOTHING, .samples = tn_samples_any);
TN_UNARY_FUNCTION(copy)

static tn_tensor *contiguous_lower(const tn_op_call *call)
{
    return call->inputs[0]->contiguous ? call->inputs[0] : tn_copy(call->inputs[0]);
}

TN_BUILTIN(contiguous, .summary = "x if it is contiguous, else a copy", .input_count = 1,
           .flags = TN_OP_VIEW | TN_OP_KEEPS_HALVES, .infer = tn_infer_same,
           .lower = contiguous_lower, .vjp = tn_vjp_pass, .saves = TN_SAVES_NOTHING,
           .samples = tn_samples_any);
TN_UNARY_FUNCTION(contiguous)

/* ---- to ---- */

static tn_tensor *to_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    tn_memory_kind kind = call->attributes[1].integer ? TN_MEMORY_MAPPED : TN_MEMORY_DEVICE;
    if (x->device == call->device && tn_memory_of(x) == kind)
        return x;
    return tn_transfer(x->contiguous && x->layout.offset == 0 ? x : tn_copy(x), call->device, kind);
}

static tn_tensor *to_vjp(const tn_op_call *call, int input)
{
    return tn_to(call->grads[0], call->inputs[input]->device);
}

static void to_samples(tn_sampler *sampler)
{
    tn_samples_any(sampler);
    tn_sample_attribute(sampler, 1)->integer = true;
}

static const tn_attribute_def to_attributes[] = {{.name = "device", .type = TN_ATTRIBUTE_DEVICE},
                                                 {.name = "mapped", .type = TN_ATTRIBUTE_BOOL}};

TN_BUILTIN(to, .summary = "x on a device, in its ordinary or its mapped memory", .input_count = 1,
           TN_ATTRIBUTES(to_attributes), .flags = TN_OP_VIEW | TN_OP_KEEPS_HALVES,
           .infer = tn_infer_same, .lower = to_lower, .vjp = to_vjp, .saves = TN_SAVES_NOTHING,
           .samples = to_samples);

tn_tensor *tn_to(tn_tensor *x, tn_device *device)
{
    return tn_apply(&to_op, &x, TN_VALUES({.device = device}, {.integer = false}));
}

tn_tensor *tn_to_mapped(tn_tensor *x, tn_device *device)
{
    return tn_apply(&to_op, &x, TN_VALUES({.device = device}, {.integer = true}));
}

/* ---- assign ---- */

tn_status tn_infer_writes_only(const tn_op_call *call, tn_inference *inference)
{
    (void)call;
    inference->output_count = 0;
    return TN_OK;
}

static void assign_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 0);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_input(sampler, tn_sample_broadcast(sampler, shape), TN_DOMAIN_ANY);
}

TN_BUILTIN(assign, .summary = "writes b, broadcast and cast, into a", .input_count = 2,
           .flags = TN_OP_ELEMENTWISE | TN_OP_KEEPS_HALVES | TN_OP_CONSTANT, .writes = 1U << 0,
           .infer = tn_infer_writes_only, .lower = last_input, .samples = assign_samples);

tn_status tn_assign(tn_tensor *destination, tn_tensor *source)
{
    tn_tensor *none[TN_MAX_OUTPUTS];
    int count;
    return tn_apply_outputs(&assign_op, TN_INPUTS(destination, source), 2, NULL, none, &count);
}

/* ---- move ---- */

static tn_status move_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_check_broadcasts_to(tn_input_shape(call, 1), tn_input_shape(call, 0));
    return status ? status : tn_infer_same(call, inference);
}

static tn_tensor *move_vjp(const tn_op_call *call, int input)
{
    return input == 1 ? call->grads[0] : tn_zeros_like(call->grads[0]);
}

TN_BUILTIN(move, .summary = "the values of b, in the shape and dtype of a", .input_count = 2,
           .flags = TN_OP_ELEMENTWISE | TN_OP_KEEPS_HALVES, .infer = move_infer,
           .lower = last_input, .vjp = move_vjp, .saves = TN_SAVES_NOTHING,
           .samples = assign_samples);
TN_BINARY_FUNCTION(move)
