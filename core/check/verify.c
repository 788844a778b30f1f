/* Checks one call. The oracle gets the device's own inputs, so errors do not pile up, and data
 * leaves the device by plain copies, so no kernel of the device's takes part. */
#include "check/proof.h"

#include <math.h>

typedef struct trial {
    tn_invocation *invocation;
    const tn_terms *terms;
    tn_device *against, *oracle;
    tn_specimen *before; /* the inputs, where the call may change them */
    tn_tensor *inputs[TN_MAX_INPUTS], *outputs[TN_MAX_OUTPUTS]; /* the oracle's */
    tn_comparison comparison;
} trial;

/* Whether the oracle can read an input where it lies, after the call has run. A graph's step may
 * put a result in the place of an input of its own size. */
static bool can_share(const trial *t, const tn_tensor *x)
{
    const tn_inference *inference = &t->invocation->inference;
    for (int i = 0; i < inference->output_count; i++)
        if (tn_shape_count(&inference->outputs[i].shape) == x->count)
            return false;
    return x->device == t->against && !t->invocation->call.op->def.writes && !t->terms->thorough;
}

static tn_status copy_inputs(trial *t)
{
    const tn_op_call *call = &t->invocation->call;
    for (int i = 0; i < call->input_count; i++) {
        tn_tensor *x = t->inputs[i] = call->inputs[i];
        if (!x || x->form == TN_FORM_SCALAR)
            continue;
        if (x->form != TN_FORM_STORED)
            t->inputs[i] = tn_dataless(x->form, x->layout.shape, x->dtype, t->oracle);
        else if (can_share(t, x))
            t->inputs[i] = tn_oracle_share(x, t->oracle);
        else
            t->inputs[i] = tn_transfer(x, t->oracle, TN_MEMORY_DEVICE);
        if (tn_failed(t->inputs[i]))
            return tn_status_of(t->inputs[i]);
    }
    return TN_OK;
}

static tn_status run_oracle(trial *t)
{
    tn_invocation again = *t->invocation;
    again.call.inputs = t->inputs;
    again.call.outputs = again.outputs;
    again.call.device = t->oracle;
    again.memory = TN_MEMORY_DEVICE;
    again.inlined = false;
    tn_this_thread.route = TN_ROUTE_LOWERING;
    tn_status status = tn_execute(&again);
    for (int i = 0; !status && i < again.call.output_count; i++)
        t->outputs[i] = tn_adopt(again.outputs[i]);
    return status ? tn_fail_in(status, "the check could not run") : TN_OK;
}

/* An op with only a `reference` states its own bound. */
static tn_bounded within_ulps(tn_bounded x, const tn_op_def *def)
{
    double ulps = def->ulps;
    if (!tn_is_float(x.dtype) || ulps == 0)
        return x;
    tn_float_format format = tn_float_format_of(x.dtype);
    x.value = tn_astype(x.value, TN_FLOAT64);
    tn_tensor *size = tn_maximum(tn_abs(x.value), tn_scalar(ldexp(1, format.min_exponent)));
    tn_tensor *finite = tn_less(size, tn_scalar(INFINITY));
    if (def->ulps_of_largest)
        size = tn_max(tn_masked(finite, size), TN_ALL_AXES, false);
    x.bound = tn_masked(finite, tn_multiply(size, tn_scalar(ldexp(ulps, 1 - format.precision))));
    return x;
}

static tn_tensor *beside_oracle(const trial *t, tn_tensor *x)
{
    return x->device == t->against ? x : tn_transfer(x, t->against, TN_MEMORY_DEVICE);
}

static tn_status compare_one(trial *t, tn_tensor *got, const tn_tensor *expected)
{
    if (tn_failed(expected) || got->count == 0)
        return tn_status_of(expected);
    const tn_op_def *def = &t->invocation->call.op->def;
    tn_bounded value =
        tn_bounded_load(expected->storage->buffer, expected->dtype, &expected->layout);
    return tn_compare(beside_oracle(t, got), def->lower ? value : within_ulps(value, def),
                      &t->comparison);
}

/* Ends the thread's message. */
static tn_status name_inputs(const tn_op_call *call, tn_route route)
{
    static const char *const routes[] = {"its lowering", "a named kernel", "the host"};
    tn_error_append(". It ran by %s, on", routes[route]);
    int listed = 0;
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (!x || x->form == TN_FORM_SHAPE)
            continue;
        tn_error_append("%s %s %s", listed++ ? "," : "", tn_dtype_name(x->dtype),
                        x->form == TN_FORM_SCALAR ? "scalar" : tn_shape_text(x->layout.shape).text);
        if (!x->contiguous)
            tn_error_append(" with strides %s", tn_shape_text(tn_strides_of(x)).text);
    }
    tn_error_append("%s", listed ? "" : " no input");
    return TN_ERROR_CHECK;
}

static tn_status describe(const trial *t, const char *what, int position, tn_route route)
{
    const tn_op_call *call = &t->invocation->call;
    tn_fail(TN_ERROR_CHECK, "%s differs from %s in %s %d, %s", call->device->name, t->against->name,
            what, position, tn_last_error());
    return name_inputs(call, route);
}

static tn_status compare_all(trial *t, tn_route route)
{
    const tn_op_call *call = &t->invocation->call;
    tn_status status = TN_OK;
    for (int i = 0; !status && i < call->output_count; i++)
        if ((status = compare_one(t, call->outputs[i], t->outputs[i])) == TN_ERROR_CHECK)
            return describe(t, "output", i, route);
    for (int i = 0; !status && i < call->input_count; i++)
        if (call->op->def.writes >> i & 1 && call->inputs[i] &&
            (status = compare_one(t, call->inputs[i], t->inputs[i])) == TN_ERROR_CHECK)
            return describe(t, "written input", i, route);
    return status;
}

static bool gives_nothing(const tn_op_call *call)
{
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i]->count)
            return false;
    for (int i = 0; i < call->input_count; i++)
        if (call->op->def.writes >> i & 1 && tn_element_count(call->inputs[i]))
            return false;
    return true;
}

/* ---- The first attempt, with estimates in place of bounds ---- */

/* An op that writes must be one launch, whose inputs an estimate leaves as they were. */
static bool may_estimate(const trial *t)
{
    const tn_op_def *def = &t->invocation->call.op->def;
    return t->terms->estimates && t->terms->sums == TN_SUMS_ANY_DATA &&
           t->against->info.host_memory && def->lower &&
           (!def->writes || def->flags & (TN_OP_ELEMENTWISE | TN_OP_STEP));
}

static double share_of_estimates(const trial *t)
{
    const tn_op_call *call = &t->invocation->call;
    double worst = 0;
    for (int i = 0; worst <= 1 && i < call->output_count; i++)
        worst =
            fmax(worst, tn_share_of_estimate(beside_oracle(t, call->outputs[i]), t->outputs[i]));
    for (int i = 0; worst <= 1 && i < call->input_count; i++)
        if (call->op->def.writes >> i & 1 && call->inputs[i])
            worst =
                fmax(worst, tn_share_of_estimate(beside_oracle(t, call->inputs[i]), t->inputs[i]));
    return worst;
}

/* Unless `*passed` is set, the oracle's results have their whole bounds. A call that has only one
 * right answer needs no estimate, and so runs once. */
static tn_status consult_oracle(trial *t, tn_finding *finding, bool *passed)
{
    const tn_assumptions assumed = {t->terms->sums,
                                    .free_arithmetic = finding->route == TN_ROUTE_NAMED_KERNEL};
    char message[TN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", tn_last_error());
    tn_assumed = assumed;
    tn_assumed.estimates = may_estimate(t);
    tn_status status = run_oracle(t);
    if (!tn_assumed.has_estimated)
        return status;
    if (!status && !tn_assumed.inconclusive && tn_this_thread.route != TN_ROUTE_HOST) {
        finding->worst = share_of_estimates(t);
        if ((*passed = finding->worst <= 1))
            return TN_OK;
    }
    for (int i = 0; i < t->invocation->call.input_count; i++)
        if (t->inputs[i] && t->inputs[i]->storage)
            tn_drop_bounds(t->inputs[i]->storage->buffer);
    tn_log_message(TN_LOG_DEBUG, "%s needs its whole bound", t->invocation->call.op->def.name);
    tn_fail(TN_OK, "%s", message);
    finding->worst = 0;
    tn_assumed = assumed;
    return run_oracle(t);
}

/* ---- The verdict ---- */

static tn_status judge(trial *t, tn_finding *finding)
{
    const tn_op_def *def = &t->invocation->call.op->def;
    finding->verdict = TN_VERDICT_SKIPPED;
    finding->why_skipped = "both sides would run the same `reference`";
    if (finding->route == TN_ROUTE_HOST)
        return TN_OK;
    bool passed = false;
    tn_status status = consult_oracle(t, finding, &passed);
    if (passed) {
        finding->verdict = TN_VERDICT_PASSED;
        return TN_OK;
    }
    finding->why_skipped = "the bound says nothing";
    if (status || tn_assumed.inconclusive || (def->lower && tn_this_thread.route == TN_ROUTE_HOST))
        return status;
    status = compare_all(t, finding->route);
    finding->worst = t->comparison.worst;
    if (status == TN_ERROR_CHECK)
        finding->symptoms |= TN_SYMPTOM_WRONG;
    else if (t->comparison.conclusive || gives_nothing(&t->invocation->call))
        finding->verdict = TN_VERDICT_PASSED;
    return status;
}

/* A view computes nothing, and a move between devices has no twin on one. */
static bool only_shows(const tn_op_call *call)
{
    const tn_tensor *x = call->input_count ? call->inputs[0] : NULL;
    return call->op->def.flags & TN_OP_VIEW && x && call->output_count &&
           (call->outputs[0]->storage == x->storage || x->device != call->device);
}

/* Runs the call on its device, to the end. On failure there are no outputs. */
static tn_status run_call(trial *t, int *overrun, tn_finding *finding)
{
    tn_invocation *invocation = t->invocation;
    tn_this_thread.route = TN_ROUTE_LOWERING;
    tn_status status = t->before && t->terms->thorough
                           ? tn_run_guarded(tn_proceed, invocation, TN_FIRST_FILL, overrun)
                           : tn_proceed(invocation);
    finding->route = tn_this_thread.route;
    if (!status && !only_shows(&invocation->call) &&
        (status = tn_device_sync(invocation->call.device)))
        tn_release_outputs(invocation, invocation->call.output_count);
    finding->symptoms = status ? TN_SYMPTOM_ERROR : 0;
    return status;
}

/* A wrong result comes first in the message, and any other misconduct after it. */
static tn_status examine(trial *t, int overrun, tn_finding *finding)
{
    tn_status status = judge(t, finding);
    if (!t->before || !t->terms->thorough || (status && status != TN_ERROR_CHECK))
        return status;
    tn_text words = {""};
    tn_status watched =
        tn_check_conduct(t->invocation, t->before, overrun, &finding->symptoms, &words);
    if (watched || !*words.text)
        return watched ? watched : status;
    if (status) {
        tn_error_append(". It also %s", words.text);
        return status;
    }
    tn_fail(TN_ERROR_CHECK, "%s %s", t->invocation->call.device->name, words.text);
    return name_inputs(&t->invocation->call, finding->route);
}

static tn_status run_trial(trial *t, tn_finding *finding)
{
    const tn_op_call *call = &t->invocation->call;
    const tn_op_def *def = &call->op->def;
    bool view = def->flags & TN_OP_VIEW, external = def->flags & TN_OP_EXTERNAL;
    tn_status status = tn_oracle_for(t->against, &t->oracle);
    if (!status && !view && !external)
        status = copy_inputs(t);
    if (!status && !view && !external &&
        (t->terms->thorough || (t->terms->keep_specimen && def->writes)) &&
        !(t->before = tn_specimen_of(call, t->against, t->terms->sums)))
        status = TN_ERROR_MEMORY;
    int overrun = 0;
    if (status || (status = run_call(t, &overrun, finding)) || only_shows(call))
        return status;
    finding->verdict = TN_VERDICT_SKIPPED;
    finding->why_skipped = "it acts outside the process";
    status = view ? copy_inputs(t) : TN_OK;
    if (!status && !external)
        status = examine(t, overrun, finding);
    finding->counts = status == TN_OK || status == TN_ERROR_CHECK;
    if (status == TN_ERROR_CHECK)
        finding->verdict = TN_VERDICT_FAILED;
    if (status && !(status == TN_ERROR_CHECK && t->terms->keep_outputs))
        tn_release_outputs(t->invocation, call->output_count);
    return status;
}

/* A program's own mistake, such as a bad index, is not kept. */
static void keep_specimen(trial *t, tn_finding *finding)
{
    if (t->before && finding->symptoms && (t->terms->thorough || finding->counts)) {
        finding->specimen = t->before;
        t->before = NULL;
    } else if (finding->symptoms & TN_SYMPTOM_WRONG) {
        finding->specimen = tn_specimen_of(&t->invocation->call, t->against, t->terms->sums);
    }
}

tn_status tn_verify_on_terms(tn_invocation *invocation, const tn_terms *terms, tn_finding *finding)
{
    *finding = (tn_finding){0};
    tn_thread outer = tn_this_thread;
    tn_this_thread.depth++; /* the checker's own calls are not checked */
    tn_this_thread.no_grad = true;
    tn_this_thread.memory = TN_MEMORY_DEVICE;
    tn_scope *scope = tn_scope_open();
    trial t = {invocation, terms, terms->against, .comparison.pattern = terms->pattern};
    tn_status status = run_trial(&t, finding);
    if (terms->keep_specimen)
        keep_specimen(&t, finding);
    tn_specimen_free(t.before);
    tn_scope_close(scope);
    tn_this_thread = outer;
    return status;
}
