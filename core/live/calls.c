/* Naming, matching and hashing calls, and reading their tensors from the host. */
#include "live/calls.h"

#include "base/settings.h"
#include "dispatch/node.h"
#include "io/number.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

tn_call_site tn_site_of(const tn_op_call *call, int64_t number)
{
    const tn_node *node = tn_this_thread.stepping;
    const tn_label *label = tn_current_label();
    tn_call_site site = {.number = number, .backward = tn_this_thread.backward};
    snprintf(site.op, sizeof site.op, "%s", call->op->def.name);
    snprintf(site.gradient_of, sizeof site.gradient_of, "%s", node ? node->op->def.name : "");
    snprintf(site.label, sizeof site.label, "%s", label ? label->path : "");
    return site;
}

tn_text tn_call_site_text(const tn_call_site *site)
{
    tn_text result = {""};
    if (site)
        snprintf(result.text, sizeof result.text, "call %" PRId64 ", %s%s%.63s%s%.191s",
                 site->number, site->backward ? "backward" : "forward",
                 *site->gradient_of ? " of " : "", site->gradient_of, *site->label ? ", in " : "",
                 site->label);
    return result;
}

static bool member_matches(const char *member, size_t length, const char *pattern)
{
    static const char ending[] = "backward";
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)length, member);
    if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
        return true;
    length = strlen(name);
    if (length <= sizeof ending || strcmp(name + length + 1 - sizeof ending, ending) != 0)
        return false;
    name[length - sizeof ending] = '\0';
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

bool tn_op_matches(const char *name, const char *patterns)
{
    while (*patterns) {
        size_t length = strcspn(patterns, ", \t");
        char pattern[256];
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        patterns += length + (patterns[length] != '\0');
        if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return true;
        for (const char *member = name; *member; member += length + (member[length] == '+')) {
            length = strcspn(member, "+");
            if (member_matches(member, length, pattern))
                return true;
        }
    }
    return false;
}

static uint64_t hash_list(uint64_t hash, const int64_t *values, int count)
{
    for (int i = 0; i < count; i++)
        hash = tn_hash_in(hash, (uint64_t)values[i]);
    return tn_hash_in(hash, (uint64_t)count);
}

static uint64_t hash_attribute(uint64_t hash, tn_attribute_type type, const tn_attribute *value)
{
    if (type == TN_ATTRIBUTE_LIST)
        return hash_list(hash, value->list.sizes, value->list.rank);
    for (const char *letter = value->text; type == TN_ATTRIBUTE_TEXT && *letter; letter++)
        hash = tn_hash_in(hash, (uint64_t)*letter);
    return tn_hash_in(hash, type < TN_ATTRIBUTE_NUMBER ? (uint64_t)value->integer : 0);
}

uint64_t tn_signature_of(const tn_op_call *call)
{
    enum { WIDEST_LOAD = 16 }; /* bytes */
    const tn_op_def *def = &call->op->def;
    uint64_t hash = tn_hash_in(0, (uint64_t)call->device->number);
    for (int i = 0; i < def->attribute_count; i++)
        hash = hash_attribute(hash, def->attributes[i].type, &call->attributes[i]);
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        hash = tn_hash_in(hash, x ? x->form << 8 | x->dtype : 0);
        if (x)
            hash = hash_list(hash, x->layout.shape.sizes, x->layout.shape.rank);
        if (!tn_has_values(x))
            continue;
        hash = hash_list(hash, x->layout.strides, x->layout.shape.rank);
        hash = tn_hash_in(hash, (size_t)x->layout.offset * tn_dtype_size(x->dtype) % WIDEST_LOAD);
    }
    return hash;
}

int tn_results_of(const tn_op_call *call, tn_tensor **results)
{
    int count = 0;
    for (int i = 0; i < call->output_count; i++)
        results[count++] = call->outputs[i];
    for (int i = 0; i < call->input_count; i++)
        if (tn_is_written(call, i))
            results[count++] = call->inputs[i];
    return count;
}

void tn_repeat_invocation(tn_invocation *again, const tn_invocation *invocation,
                          tn_tensor *const *inputs)
{
    *again = (tn_invocation){.call = invocation->call,
                             .memory = invocation->memory,
                             .next_interceptor = TN_INTERCEPT_END,
                             .inference = invocation->inference};
    again->call.inputs = inputs;
    again->call.outputs = again->outputs;
}

static tn_status pick_out(const tn_tensor *x, int64_t step, char *data)
{
    int64_t size = (int64_t)tn_dtype_size(x->dtype), first = 0, length;
    char *span = x->storage->host, *staging = NULL;
    if (!span) {
        tn_layout_span(&x->layout, &first, &length);
        span = staging = malloc((size_t)(length * size));
        if (!span)
            return tn_fail_host_memory((size_t)(length * size));
    }
    tn_status status = staging ? tn_download(x, first, length, staging) : tn_device_sync(x->device);
    for (int64_t i = 0; !status && i < x->count; i += step, data += size)
        memcpy(data, span + (tn_layout_locate(&x->layout, i) - first) * size, (size_t)size);
    free(staging);
    return status;
}

tn_status tn_copy_out(const tn_tensor *x, int64_t step, void **data, int64_t *count)
{
    *data = NULL;
    *count = tn_has_values(x) ? (x->count + step - 1) / step : 0;
    if (*count == 0)
        return TN_OK;
    size_t bytes = (size_t)*count * tn_dtype_size(x->dtype);
    if (!(*data = malloc(bytes)))
        return tn_fail_host_memory(bytes);
    return x->contiguous && step == 1 ? tn_download(x, x->layout.offset, *count, *data)
                                      : pick_out(x, step, *data);
}

double tn_element_value(const void *data, int64_t position, tn_dtype dtype)
{
    if (tn_dtype_in(dtype, TN_HALVES))
        return tn_float_value((const uint16_t *)data + position, dtype);
    switch (dtype) {
#define CASE(NAME, name, type) \
    case TN_##NAME: \
        return (double)((const type *)data)[position];
        TN_DTYPES(CASE) /* NOLINT(bugprone-branch-clone) */
#undef CASE
    default:
        return 0;
    }
}

tn_text tn_device_text(const tn_device *device)
{
    tn_text result;
    snprintf(result.text, sizeof result.text, "%s%s", device->name,
             device->info.emulated ? " (emulated)" : "");
    return result;
}

tn_status tn_setting_switch(const char *name, bool *on)
{
    static const char *const words[] = {"0", "1", "off", "on", "no", "yes", "false", "true", NULL};
    int position = 0;
    tn_status status = tn_setting_choice(name, words, &position);
    *on = position % 2;
    return status;
}
