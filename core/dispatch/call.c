/* Calls that may leave inputs and attributes out, or that name the op. */
#include "dispatch/tracer.h"

#include <tenon/ops.h>

#include <string.h>

static tn_status complete_inputs(const tn_op_def *def, tn_tensor *const *given, int count,
                                 tn_tensor **inputs)
{
    for (int i = 0; i < TN_MAX_INPUTS; i++)
        inputs[i] = given && i < count ? given[i] : NULL;
    if (count > def->input_count || count < def->input_count - def->optional_inputs)
        return tn_fail(TN_ERROR_ARGUMENT, "%s: it takes %s%d inputs, not %d", def->name,
                       def->optional_inputs ? "up to " : "", def->input_count, count);
    return TN_OK;
}

/* `given` has a bit for each attribute that is set already. */
static tn_status add_defaults(const tn_op_def *def, uint32_t given, tn_attribute *attributes)
{
    for (int i = 0; i < def->attribute_count; i++) {
        if (given >> i & 1)
            continue;
        if (def->attributes[i].required)
            return tn_fail(TN_ERROR_ARGUMENT, "%s: the attribute \"%s\" is missing", def->name,
                           def->attributes[i].name);
        attributes[i] = def->attributes[i].fallback;
    }
    return TN_OK;
}

/* If *attributes has only the first `count`, it is pointed to a whole set in `room`. */
static tn_status extend_attributes(const tn_op_def *def, const tn_attribute **attributes, int count,
                                   tn_attribute *room)
{
    if (count < 0 || count > def->attribute_count)
        return tn_fail(TN_ERROR_ARGUMENT, "%s: it takes up to %d attributes, not %d", def->name,
                       def->attribute_count, count);
    if (count && !*attributes)
        return tn_fail(TN_ERROR_ARGUMENT, "%s: the %d attributes are NULL", def->name, count);
    if (count == def->attribute_count)
        return TN_OK;
    for (int i = 0; i < count; i++)
        room[i] = (*attributes)[i];
    *attributes = room;
    return add_defaults(def, (1U << count) - 1, room);
}

static tn_status complete_attributes(const tn_op_def *def, const tn_named_attribute *named,
                                     tn_attribute *attributes)
{
    uint32_t given = 0;
    for (; named && named->name; named++) {
        int i = 0;
        while (i < def->attribute_count && strcmp(def->attributes[i].name, named->name) != 0)
            i++;
        if (i == def->attribute_count)
            return tn_fail(TN_ERROR_ARGUMENT, "%s: it has no attribute \"%s\"", def->name,
                           named->name);
        attributes[i] = named->value;
        given |= 1U << i;
    }
    return add_defaults(def, given, attributes);
}

static tn_status complete_and_invoke(const tn_op *op, tn_tensor *const *inputs, int input_count,
                                     const tn_attribute *attributes, tn_tensor *destination,
                                     tn_invocation *invocation)
{
    tn_tensor *all_inputs[TN_MAX_INPUTS];
    tn_attribute defaults[TN_MAX_ATTRIBUTES];
    invocation->call.output_count = 0;
    tn_status status = complete_inputs(&op->def, inputs, input_count, all_inputs);
    if (!status && !attributes)
        status = add_defaults(&op->def, 0, defaults);
    return status ? status
                  : tn_invoke(op, all_inputs, attributes ? attributes : defaults, destination,
                              invocation);
}

tn_status tn_apply_outputs(const tn_op *op, tn_tensor *const *inputs, int input_count,
                           const tn_attribute *attributes, tn_tensor **outputs, int *output_count)
{
    *output_count = 0;
    tn_invocation invocation;
    tn_status status = complete_and_invoke(op, inputs, input_count, attributes, NULL, &invocation);
    if (status)
        return status;
    /* Adopting can fail only inside a scope, which then holds the others. */
    for (int i = 0; i < invocation.call.output_count; i++) {
        outputs[i] = tn_adopt(invocation.outputs[i]);
        if (tn_failed(outputs[i]))
            status = TN_ERROR_MEMORY;
    }
    *output_count = status ? 0 : invocation.call.output_count;
    return status;
}

tn_tensor *tn_call(const char *name, tn_tensor *const *inputs, int input_count,
                   const tn_named_attribute *attributes)
{
    const tn_op *op;
    tn_tensor *all_inputs[TN_MAX_INPUTS];
    tn_attribute values[TN_MAX_ATTRIBUTES];
    tn_status status = tn_op_find(name, &op);
    if (!status)
        status = complete_inputs(&op->def, inputs, input_count, all_inputs);
    if (!status)
        status = complete_attributes(&op->def, attributes, values);
    return status ? tn_error(status) : tn_apply(op, all_inputs, values);
}

tn_status tn_apply_into(tn_tensor *destination, const tn_op *op, tn_tensor *const *inputs,
                        int input_count, const tn_attribute *attributes)
{
    if (!destination)
        return tn_fail(TN_ERROR_ARGUMENT, "%s: the destination is NULL", op->def.name);
    if (tn_failed(destination))
        return tn_status_of(destination);
    tn_invocation invocation;
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = destination->device; /* for an op that has no tensor input */
    tn_status status =
        complete_and_invoke(op, inputs, input_count, attributes, destination, &invocation);
    tn_this_thread.device = outer;
    if (status || invocation.call.output_count != 1)
        return status;
    if (invocation.outputs[0] != destination)
        status = tn_assign(destination, invocation.outputs[0]);
    else if (destination->storage)
        atomic_fetch_add(&destination->storage->version, 1);
    tn_release_outputs(&invocation, 1);
    return status;
}

tn_status tn_call_into(tn_tensor *destination, const char *name, tn_tensor *const *inputs,
                       int input_count, const tn_named_attribute *attributes)
{
    const tn_op *op;
    tn_attribute values[TN_MAX_ATTRIBUTES];
    tn_status status = tn_op_find(name, &op);
    if (!status)
        status = complete_attributes(&op->def, attributes, values);
    return status ? status : tn_apply_into(destination, op, inputs, input_count, values);
}

tn_status tn_op_invoke(const tn_op *op, tn_tensor *const *inputs, int input_count,
                       const tn_attribute *attributes, int attribute_count, tn_tensor **outputs,
                       int *output_count)
{
    if (!op || !outputs || !output_count)
        return tn_fail(TN_ERROR_ARGUMENT, "op_invoke: an argument is NULL");
    *output_count = 0;
    tn_attribute room[TN_MAX_ATTRIBUTES];
    tn_status status = extend_attributes(&op->def, &attributes, attribute_count, room);
    return status ? status
                  : tn_apply_outputs(op, inputs, input_count, attributes, outputs, output_count);
}

tn_status tn_op_invoke_into(tn_tensor *destination, const tn_op *op, tn_tensor *const *inputs,
                            int input_count, const tn_attribute *attributes, int attribute_count)
{
    if (!op)
        return tn_fail(TN_ERROR_ARGUMENT, "op_invoke_into: the op is NULL");
    tn_attribute room[TN_MAX_ATTRIBUTES];
    tn_status status = extend_attributes(&op->def, &attributes, attribute_count, room);
    return status ? status : tn_apply_into(destination, op, inputs, input_count, attributes);
}
