/* Runs a specimen. */
#include "check/proof.h"

#include <stdio.h>
#include <string.h>

/* Fills in an invocation, in the current scope. */
static tn_status stage(const tn_specimen *specimen, tn_device *device, tn_tensor **inputs,
                       tn_attribute *attributes, tn_invocation *invocation)
{
    const tn_op_def *def = &specimen->op->def;
    *invocation = (tn_invocation){.next_interceptor = TN_INTERCEPT_END};
    invocation->call = (tn_op_call){specimen->op, inputs, def->input_count,
                                    attributes,   device, .outputs = invocation->outputs};
    memcpy(attributes, specimen->attributes, sizeof specimen->attributes);
    for (int i = 0; i < def->attribute_count; i++)
        if (def->attributes[i].type == TN_ATTRIBUTE_DEVICE)
            attributes[i].device = device;
    int stored = 0, mapped = 0;
    for (int i = 0; i < def->input_count; i++) {
        inputs[i] = tn_held_on(&specimen->inputs[i], device);
        if (inputs[i] && tn_failed(inputs[i]))
            return tn_status_of(inputs[i]);
        stored += specimen->inputs[i].kind == TN_HELD_TENSOR;
        mapped += specimen->inputs[i].memory == TN_MEMORY_MAPPED;
    }
    invocation->memory = mapped && mapped == stored ? TN_MEMORY_MAPPED : TN_MEMORY_DEVICE;
    tn_this_thread.device = device;
    int64_t elements;
    tn_status status = tn_infer_warily(&invocation->call, &invocation->inference, &elements);
    invocation->call.output_count = invocation->inference.output_count;
    return status;
}

/* The device under test never meets a call that the other refuses, such as one with a bad index. */
static tn_status check_valid(const tn_specimen *specimen, tn_device *against)
{
    if (specimen->op->def.flags & TN_OP_EXTERNAL)
        return tn_fail(TN_ERROR_ARGUMENT, "%s acts outside the process", specimen->op->def.name);
    tn_aside aside = tn_enter_checker(against);
    tn_tensor *inputs[TN_MAX_INPUTS], *outputs[TN_MAX_OUTPUTS];
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    tn_invocation invocation;
    int count;
    tn_status status = stage(specimen, against, inputs, attributes, &invocation);
    if (status)
        tn_fail_in(status, specimen->op->def.name);
    else
        status = tn_apply_outputs(specimen->op, inputs, invocation.call.input_count, attributes,
                                  outputs, &count);
    if (!status)
        status = tn_device_sync(against);
    tn_leave_checker(&aside);
    return status;
}

static tn_status verify(const tn_specimen *specimen, tn_device *device, tn_device *against,
                        tn_outcome *outcome)
{
    tn_tensor *inputs[TN_MAX_INPUTS];
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    tn_invocation invocation;
    tn_status status = stage(specimen, device, inputs, attributes, &invocation);
    /* An `infer` that reads values runs kernels. */
    outcome->finding.symptoms = status && status != TN_ERROR_MEMORY ? TN_SYMPTOM_ERROR : 0;
    tn_terms terms = {against, specimen->sums, .thorough = true, .pattern = &outcome->pattern};
    if (!status)
        status = tn_verify_on_terms(&invocation, &terms, &outcome->finding);
    if (!status) {
        tn_release_outputs(&invocation, invocation.call.output_count);
        return TN_OK;
    }
    tn_fail_in(status, specimen->op->def.name);
    snprintf(outcome->message, sizeof outcome->message, "%s", tn_last_error());
    tn_give_up_if_lost(device);
    return outcome->finding.symptoms ? TN_OK : status;
}

tn_status tn_attempt(const tn_specimen *specimen, tn_outcome *outcome)
{
    tn_device *device, *against;
    *outcome = (tn_outcome){0};
    tn_tell_parent(NULL);
    tn_status status = tn_device_find(specimen->against, &against);
    if (status || (status = check_valid(specimen, against)) ||
        (status = tn_device_find(specimen->device, &device)))
        return status;
    tn_aside aside = tn_enter_checker(device);
    status = verify(specimen, device, against, outcome);
    tn_leave_checker(&aside);
    return status;
}

typedef struct attempt {
    const tn_specimen *specimen;
    tn_outcome *outcome;
} attempt;

static void work(void *context)
{
    const attempt *a = context;
    if (tn_attempt(a->specimen, a->outcome) == TN_OK && !a->outcome->finding.symptoms)
        tn_tell_parent(json_pack("{si}", "verdict", a->outcome->finding.verdict));
}

static bool take_verdict(json_t *message, void *context)
{
    ((attempt *)context)->outcome->finding.verdict =
        (tn_verdict)json_integer_value(json_object_get(message, "verdict"));
    return true;
}

tn_status tn_attempt_apart(const tn_specimen *specimen, double timeout, tn_outcome *outcome)
{
    *outcome = (tn_outcome){.finding.verdict = TN_VERDICT_SKIPPED};
    tn_status status =
        tn_run_apart(&(tn_errand){work, take_verdict, &(attempt){specimen, outcome}, timeout});
    if (status != TN_ERROR_CHECK)
        return status;
    outcome->finding = (tn_finding){.verdict = TN_VERDICT_FAILED, .symptoms = TN_SYMPTOM_FATAL};
    tn_fail(status, "%s: %s %s", specimen->op->def.name, specimen->device, tn_last_error());
    snprintf(outcome->message, sizeof outcome->message, "%s", tn_last_error());
    return TN_OK;
}
