/* What a call must do besides giving right values: leave other memory alone, and give the same bits
 * each time. */
#include "check/proof.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Whether two copies of one tensor hold the same elements. */
static bool same_elements(const tn_held *a, const tn_held *b)
{
    size_t size = tn_dtype_size(a->dtype);
    int64_t count = tn_shape_count(&a->layout.shape);
    if (count == 0 || !tn_shape_equal(&a->layout.shape, &b->layout.shape))
        return count == tn_shape_count(&b->layout.shape) && count == 0;
    bool plain = tn_layout_is_contiguous(&a->layout) && tn_layout_is_contiguous(&b->layout);
    for (int64_t i = 0; i < (plain ? 1 : count); i++)
        if (memcmp(a->bytes + (size_t)tn_layout_locate(&a->layout, i) * size,
                   b->bytes + (size_t)tn_layout_locate(&b->layout, i) * size,
                   plain ? (size_t)count * size : size) != 0)
            return false;
    return true;
}

static bool shares_with_written(const tn_op_call *call, int input)
{
    for (int i = 0; i < call->input_count; i++)
        if (i != input && call->op->def.writes >> i & 1 && call->inputs[i] &&
            tn_may_overlap(call->inputs[i], call->inputs[input]))
            return true;
    return false;
}

/* Of an input that is written, only the gaps between its elements must stay as they are. */
static tn_status find_change(const tn_op_call *call, int input, const tn_held *before,
                             bool *changed)
{
    tn_held after;
    size_t size = tn_dtype_size(before->dtype);
    tn_status status = tn_held_of(call->inputs[input], &after);
    int64_t written = call->op->def.writes >> input & 1 ? call->inputs[input]->count : 0;
    for (int64_t i = 0; !status && i < written; i++) {
        size_t at = (size_t)tn_layout_locate(&before->layout, i) * size;
        memcpy(after.bytes + at, before->bytes + at, size);
    }
    *changed = !status && memcmp(after.bytes, before->bytes, (size_t)before->length * size) != 0;
    free(after.bytes);
    return status;
}

static tn_status check_inputs(const tn_op_call *call, const tn_specimen *before, uint32_t *symptoms,
                              tn_text *words)
{
    for (int i = 0; i < call->input_count; i++) {
        bool changed, written = call->op->def.writes >> i & 1;
        if (!call->inputs[i] || !call->inputs[i]->storage || !call->inputs[i]->count ||
            shares_with_written(call, i))
            continue;
        tn_status status = find_change(call, i, &before->inputs[i], &changed);
        if (status)
            return status;
        if (changed && !*words->text)
            snprintf(words->text, sizeof words->text,
                     written ? "wrote between the elements of input %d" : "changed input %d", i);
        if (changed)
            *symptoms |= written ? TN_SYMPTOM_OUTSIDE : TN_SYMPTOM_INPUT_CHANGED;
    }
    return TN_OK;
}

typedef struct results {
    int count;
    tn_held outputs[TN_MAX_OUTPUTS];
} results;

static tn_status collect(const tn_invocation *invocation, results *into)
{
    tn_status status = TN_OK;
    for (; !status && into->count < invocation->call.output_count; into->count++)
        status = tn_held_of(invocation->outputs[into->count], &into->outputs[into->count]);
    return status;
}

static tn_status run_again(const tn_invocation *first, uint8_t fill, results *into)
{
    tn_invocation again = *first;
    again.call.outputs = again.outputs;
    again.inlined = false;
    again.planned = NULL;
    int overrun;
    tn_status status = tn_run_guarded(tn_execute, &again, fill, &overrun);
    if (status)
        return tn_fail_in(status, "when it ran again");
    status = collect(&again, into);
    tn_release_outputs(&again, again.call.output_count);
    return status;
}

static bool same_results(const results *a, const results *b)
{
    for (int i = 0; i < a->count; i++)
        if (!same_elements(&a->outputs[i], &b->outputs[i]))
            return false;
    return true;
}

/* The second run has another fill. If it differs, two more tell whether that is why. */
static tn_status check_repeat(const tn_invocation *invocation, uint32_t *symptoms, tn_text *words)
{
    results *runs = calloc(4, sizeof *runs);
    if (!runs)
        return tn_fail_host_memory(4 * sizeof *runs);
    tn_status status = collect(invocation, &runs[0]);
    if (!status)
        status = run_again(invocation, 0, &runs[1]);
    bool differs = !status && !same_results(&runs[0], &runs[1]);
    for (int i = 2; differs && !status && i < 4; i++)
        status = run_again(invocation, i % 2 ? 0 : TN_FIRST_FILL, &runs[i]);
    if (differs && !status) {
        bool stale = same_results(&runs[0], &runs[2]) && same_results(&runs[1], &runs[3]);
        *symptoms |= stale ? TN_SYMPTOM_STALE : TN_SYMPTOM_UNREPEATABLE;
        if (!*words->text)
            snprintf(words->text, sizeof words->text, "gave other bits when it ran again%s",
                     stale ? " with other bytes in its new memory" : "");
    }
    for (int i = 0; i < 4; i++)
        for (int k = 0; k < runs[i].count; k++)
            free(runs[i].outputs[k].bytes);
    free(runs);
    return status;
}

tn_status tn_check_conduct(const tn_invocation *invocation, const tn_specimen *before, int overrun,
                           uint32_t *symptoms, tn_text *words)
{
    if (overrun) {
        *symptoms |= TN_SYMPTOM_OUTSIDE;
        snprintf(words->text, sizeof words->text, "changed %d %s past the end of a result", overrun,
                 overrun == 1 ? "byte" : "bytes");
    }
    tn_status status = check_inputs(&invocation->call, before, symptoms, words);
    if (status || invocation->call.op->def.writes || *symptoms & TN_SYMPTOM_INPUT_CHANGED)
        return status;
    return check_repeat(invocation, symptoms, words);
}
