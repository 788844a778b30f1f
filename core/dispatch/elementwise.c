/* Element-wise ops: each is traced once into a plan, and then runs as one map. */
#include "dispatch/launch.h"
#include "dispatch/trace.h"
#include "dispatch/tracer.h"

#include <tenon/ops.h>

#include <stdlib.h>
#include <string.h>

enum { SCALAR_BIT = 0x80 };

/* What a trace depends on, besides the attributes. */
typedef struct signature {
    uint8_t inputs[TN_MAX_INPUTS]; /* dtype, and SCALAR_BIT */
    uint8_t outputs[TN_MAX_OUTPUTS];
    uint32_t operand_dtype;
    uint32_t unconverted;
    uint32_t sums; /* whether the kernel adds the results up */
} signature;

typedef struct tn_plan {
    struct tn_plan *next;
    signature signature;
    tn_kernel *kernel; /* NULL if every result is forwarded */
    tn_built built;
    bool row_major;                   /* the results are contiguous, whatever the inputs are */
    int8_t forwarded[TN_MAX_OUTPUTS]; /* the input that an output is, or -1 */
    tn_attribute attributes[];
} tn_plan;

static signature signature_of(const tn_invocation *invocation, bool sums)
{
    const tn_inference *inference = &invocation->inference;
    signature result = {.operand_dtype = inference->operand_dtype,
                        .unconverted = inference->unconverted,
                        .sums = sums};
    for (int i = 0; i < inference->output_count; i++)
        result.outputs[i] = (uint8_t)inference->outputs[i].dtype;
    for (int i = 0; i < invocation->call.input_count; i++) {
        const tn_tensor *x = invocation->call.inputs[i];
        if (x)
            result.inputs[i] = (uint8_t)(x->dtype | (x->form == TN_FORM_SCALAR ? SCALAR_BIT : 0));
    }
    return result;
}

bool tn_same_attributes(const tn_op_def *def, const tn_attribute *a, const tn_attribute *b,
                        bool numbers)
{
    for (int i = 0; i < def->attribute_count; i++) {
        tn_attribute_type type = def->attributes[i].type;
        if (type == TN_ATTRIBUTE_LIST ? !tn_shape_equal(&a[i].list, &b[i].list)
            : type == TN_ATTRIBUTE_TEXT
                ? strcmp(a[i].text, b[i].text) != 0
                : (numbers || type != TN_ATTRIBUTE_NUMBER) && a[i].integer != b[i].integer)
            return false;
    }
    return true;
}

static tn_status trace(const tn_invocation *invocation, tn_builder *builder, int *values,
                       int *count)
{
    tn_op_call call = invocation->call;
    const tn_op_def *def = &call.op->def;
    tn_tensor *inputs[TN_MAX_INPUTS], *results[TN_MAX_OUTPUTS + TN_MAX_INPUTS];
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    for (int i = 0; i < def->attribute_count; i++) {
        attributes[i] = call.attributes[i];
        if (def->attributes[i].type == TN_ATTRIBUTE_NUMBER)
            attributes[i].number = tn_number_stand_in(i);
    }
    tn_builder_start(builder);
    tn_this_thread.trace = builder;
    for (int i = 0; i < call.input_count; i++)
        inputs[i] = call.inputs[i] ? tn_stand_in(call.inputs[i], i) : NULL;
    call.inputs = inputs;
    call.attributes = attributes;
    tn_status status = tn_lower(&call, &invocation->inference, results, count);
    for (int i = 0; !status && i < *count; i++) {
        tn_tensor *result = tn_emit_cast(results[i], results[i]->dtype);
        status = tn_status_of(result);
        values[i] = result->value;
    }
    tn_this_thread.trace = NULL;
    return status;
}

static tn_status fill_plan(const tn_invocation *invocation, tn_plan *plan)
{
    tn_builder builder;
    int values[TN_MAX_OUTPUTS + TN_MAX_INPUTS], count = 0, stored = 0;
    tn_status status = trace(invocation, &builder, values, &count);
    if (status)
        return status;
    for (int i = 0; i < count; i++) {
        const tn_instruction *result = &builder.instructions[values[i]];
        bool is_output = i < invocation->inference.output_count;
        bool forwards = is_output && invocation->call.op->def.flags & TN_OP_FORWARDS &&
                        result->opcode == TN_OPCODE_LOAD;
        if (is_output)
            plan->forwarded[i] = (int8_t)(forwards ? result->args[0] : -1);
        if (!forwards)
            values[stored++] = values[i];
    }
    status = tn_builder_finish(&builder, values, stored, &plan->built);
    tn_kernel_spec spec = {.kind = TN_KERNEL_MAP, .program = &plan->built.program};
    if (plan->signature.sums) {
        spec.kind = TN_KERNEL_REDUCE;
        spec.fold = TN_FOLD_SUM;
        spec.output_dtype = invocation->inference.outputs[0].dtype;
    }
    if (!status && stored)
        status = tn_kernel_for(&spec, &plan->kernel);
    plan->row_major = invocation->call.op->def.flags & TN_OP_ROW_MAJOR;
    for (int i = 0; !status && i < plan->built.program.instruction_count; i++)
        plan->row_major |= plan->built.program.instructions[i].opcode == TN_OPCODE_INDEX;
    plan->built.program.instructions = NULL;
    return status;
}

static tn_status plan_for(const tn_invocation *invocation, bool sums, const tn_plan **result)
{
    tn_op *op = (tn_op *)invocation->call.op;
    const tn_attribute *attributes = invocation->call.attributes;
    signature wanted = signature_of(invocation, sums);
    for (*result = atomic_load(&op->plans); *result; *result = (*result)->next)
        if (memcmp(&(*result)->signature, &wanted, sizeof wanted) == 0 &&
            tn_same_attributes(&op->def, (*result)->attributes, attributes, false))
            return TN_OK;

    tn_plan *plan = calloc(1, sizeof *plan + (size_t)op->def.attribute_count * sizeof *attributes);
    if (!plan)
        return tn_fail_host_memory(sizeof *plan);
    plan->signature = wanted;
    for (int i = 0; i < op->def.attribute_count; i++)
        plan->attributes[i] = attributes[i];
    tn_status status = fill_plan(invocation, plan);
    if (status) {
        free(plan);
        return status;
    }
    while (!atomic_compare_exchange_weak(&op->plans, &plan->next, plan))
        ;
    *result = plan;
    return TN_OK;
}

static void gather_immediates(const tn_op_call *call, const tn_built *built, tn_number *immediates)
{
    for (int i = 0; i < built->program.immediate_count; i++) {
        int source = built->immediate_sources[i];
        const tn_tensor *x = source < TN_MAX_INPUTS ? call->inputs[source] : NULL;
        tn_number value =
            x ? x->scalar : (tn_number){.float64 = call->attributes[source - TN_MAX_INPUTS].number};
        immediates[i] =
            tn_number_as(value, !x || tn_is_float(x->dtype), built->immediate_dtypes[i]);
    }
}

/* Results take the axis order of their inputs if all those of full size are transposed, so that the
 * map moves through memory in runs. */
static void follow_inputs(const tn_op_call *call, const tn_plan *plan, tn_tensor *result)
{
    const tn_tensor *model = NULL;
    for (int i = 0; i < plan->built.program.input_count; i++) {
        const tn_tensor *x = call->inputs[plan->built.input_sources[i]];
        if (x->count != result->count || (!x->contiguous && tn_layout_repeats(&x->layout)))
            continue;
        if (x->contiguous || x->layout.shape.rank != result->layout.shape.rank ||
            !tn_layout_is_transposed(&x->layout))
            return;
        model = model ? model : x;
    }
    if (model) {
        tn_layout_pack_like(&result->layout, &model->layout);
        result->contiguous = false;
    }
}

static tn_status make_output(tn_invocation *invocation, const tn_plan *plan, int i)
{
    const tn_shape *shape = &invocation->inference.outputs[i].shape;
    tn_tensor **output = &invocation->outputs[i];
    if (plan->forwarded[i] < 0 && invocation->destination) {
        *output = tn_retain(invocation->destination);
        return TN_OK;
    }
    if (plan->forwarded[i] < 0) {
        tn_status status = tn_tensor_allocate(invocation->call.device, invocation->memory, shape,
                                              invocation->inference.outputs[i].dtype, output);
        if (!status && !plan->row_major && shape->rank > 1)
            follow_inputs(&invocation->call, plan, *output);
        return status;
    }
    tn_tensor *view = tn_stretch(invocation->call.inputs[plan->forwarded[i]], shape);
    *output = tn_failed(view) ? NULL : tn_retain(view);
    return tn_status_of(view);
}

static tn_status launch(const tn_invocation *invocation, const tn_plan *plan)
{
    const tn_op_call *call = &invocation->call;
    tn_tensor *inputs[TN_MAX_OPERANDS], *outputs[TN_MAX_OPERANDS];
    tn_number immediates[TN_MAX_IMMEDIATES];
    tn_map map = {.kernel = plan->kernel,
                  .inputs = inputs,
                  .outputs = outputs,
                  .immediates = immediates,
                  .input_count = plan->built.program.input_count};
    for (int i = 0; i < call->output_count; i++)
        if (plan->forwarded[i] < 0)
            outputs[map.output_count++] = invocation->outputs[i];
    int first_written = invocation->destination ? 0 : map.output_count;
    for (int i = 0; call->op->def.writes >> i; i++)
        if (call->op->def.writes >> i & 1)
            outputs[map.output_count++] = call->inputs[i];

    for (int i = 0; i < map.input_count; i++) {
        tn_tensor *x = call->inputs[plan->built.input_sources[i]];
        if (x->form != TN_FORM_STORED)
            return tn_fail(TN_ERROR_PLUGIN, "it read a value that its record does not save");
        for (int k = first_written; k < map.output_count && !tn_failed(x); k++)
            if (tn_may_clash(outputs[k], x))
                x = tn_fresh_copy(x, x->dtype);
        if (tn_failed(x))
            return tn_status_of(x);
        inputs[i] = x;
    }
    gather_immediates(call, &plan->built, immediates);
    return tn_launch_map(&map);
}

tn_status tn_run_elementwise(tn_invocation *invocation)
{
    const tn_plan *plan;
    int made = 0;
    tn_status status = plan_for(invocation, false, &plan);
    while (!status && made < invocation->inference.output_count) {
        status = make_output(invocation, plan, made);
        made += !status;
    }
    if (!status && plan->kernel)
        status = launch(invocation, plan);
    if (status)
        tn_release_outputs(invocation, made);
    return status;
}

/* A graph fuses by itself, a gradient needs the two ops' nodes, and narrower results would be
 * rounded before their sum. */
static bool can_sum_in_one_pass(const tn_invocation *invocation)
{
    const tn_dtype dtype = invocation->inference.outputs[0].dtype;
    return tn_this_thread.no_grad && !invocation->call.device->defer &&
           !atomic_load(&invocation->call.op->claims) && dtype == tn_fold_dtype(dtype) &&
           tn_shape_count(&invocation->inference.outputs[0].shape) > 0;
}

tn_tensor *tn_sum_of(const tn_op *op, tn_tensor *const *inputs, tn_shape axes, bool keep)
{
    tn_invocation invocation = {
        .call = {.op = op, .inputs = inputs, .input_count = op->def.input_count}};
    const tn_shape *shape = &invocation.inference.outputs[0].shape;
    uint32_t mask;
    bool stored = true;
    for (int i = 0; i < op->def.input_count; i++)
        stored &= inputs[i]->form == TN_FORM_STORED || inputs[i]->form == TN_FORM_SCALAR;
    if (!stored || tn_validate(&invocation) || !can_sum_in_one_pass(&invocation) ||
        tn_resolve_axes(&axes, shape->rank, &mask))
        return tn_sum(tn_apply(op, inputs, NULL), axes, keep);

    const tn_plan *plan;
    tn_status status = plan_for(&invocation, true, &plan);
    if (status)
        return tn_error(status);
    tn_tensor *loaded[TN_MAX_OPERANDS];
    tn_number immediates[TN_MAX_IMMEDIATES];
    for (int i = 0; i < plan->built.program.input_count; i++)
        loaded[i] = inputs[plan->built.input_sources[i]];
    gather_immediates(&invocation.call, &plan->built, immediates);
    return tn_launch_sum(&(tn_map){.kernel = plan->kernel,
                                   .inputs = loaded,
                                   .input_count = plan->built.program.input_count,
                                   .immediates = immediates},
                         shape, mask, keep, invocation.inference.outputs[0].dtype);
}
