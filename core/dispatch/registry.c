/* The registry of ops, built in and from plugins. */
#include "base/fork.h"
#include "device/loader.h"
#include "dispatch/op.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_OPS = 4096 };

/* The linker marks the ends of the section that TN_BUILTIN fills. */
extern tn_op *__start_tn_builtins[] __attribute__((visibility("hidden")));
extern tn_op *__stop_tn_builtins[] __attribute__((visibility("hidden")));

static tn_op *ops[MAX_OPS]; /* in order of name */
static int op_count;
static tn_claim *waiting; /* for an op that is not known yet, oldest first */
TN_FORK_SAFE_MUTEX(lock);

static int position_for(const char *name)
{
    int low = 0;
    for (int high = op_count; low < high;) {
        int middle = (low + high) / 2;
        if (strcmp(ops[middle]->def.name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static tn_op *named(const char *name)
{
    int position = position_for(name);
    return position < op_count && strcmp(ops[position]->def.name, name) == 0 ? ops[position] : NULL;
}

static void insert(tn_op *op)
{
    int position = position_for(op->def.name);
    memmove(ops + position + 1, ops + position, (size_t)(op_count++ - position) * sizeof(tn_op *));
    ops[position] = op;
}

void tn_register_builtins(void)
{
    for (tn_op **entry = __start_tn_builtins; entry != __stop_tn_builtins; entry++)
        insert(*entry);
}

static const char *fault_in_attribute(const tn_attribute_def *attributes, int position)
{
    const tn_attribute_def *def = &attributes[position];
    if (!tn_is_plain_name(def->name, "") || def->type < TN_ATTRIBUTE_INTEGER ||
        def->type > TN_ATTRIBUTE_TEXT)
        return "an attribute lacks a plain name or a type";
    if (TN_CHECK_RESERVED(tn_attribute_def, def))
        return tn_last_error();
    for (int i = 0; i < position; i++)
        if (strcmp(attributes[i].name, def->name) == 0)
            return "two attributes have one name";
    int64_t choices = 0;
    while (def->choices && def->choices[choices])
        choices++;
    const tn_attribute *value = &def->fallback;
    if (def->type == TN_ATTRIBUTE_CHOICE && (value->integer < 0 || value->integer >= choices))
        return "a choice has no `choices`, or a default that is not among them";
    if ((def->type == TN_ATTRIBUTE_LIST && (unsigned)value->list.rank > TN_MAX_RANK) ||
        (def->type == TN_ATTRIBUTE_TEXT && !memchr(value->text, 0, TN_TEXT_BYTES)))
        return "an attribute's default is too long";
    return NULL;
}

static const char *fault_in(const tn_op_def *def)
{
    if (!def->summary)
        return "it has no `summary`";
    if (!def->infer)
        return "it has no `infer`";
    if (!def->lower == !def->reference)
        return "it needs one of `lower` and `reference`";
    if (def->input_count < 0 || def->input_count > TN_MAX_INPUTS || def->optional_inputs < 0 ||
        def->optional_inputs > def->input_count || def->writes >> def->input_count)
        return "`input_count`, `optional_inputs` or `writes` is out of range";
    if (def->attribute_count < 0 || def->attribute_count > TN_MAX_ATTRIBUTES ||
        (def->attribute_count && !def->attributes))
        return "`attribute_count` is out of range";
    for (int i = 0; i < def->attribute_count; i++)
        if (fault_in_attribute(def->attributes, i))
            return fault_in_attribute(def->attributes, i);
    if (def->hidden_outputs < 0 || def->hidden_outputs >= TN_MAX_OUTPUTS || def->gradient_order < 0)
        return "`hidden_outputs` or `gradient_order` is out of range";
    if (def->dtypes && !(def->dtypes & TN_ALL_DTYPES))
        return "`dtypes` has none that this version knows; make it with TN_ONLY";
    return def->flags >= TN_OP_INLINE << 1 ? "it has a flag that this version lacks" : NULL;
}

static tn_op *among(tn_op *fresh, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(fresh[i].def.name, name) == 0)
            return &fresh[i];
    return named(name);
}

static tn_status read_ops(const tn_plugin *plugin, const char *path, tn_op *fresh)
{
    if (plugin->op_count > MAX_OPS - op_count)
        return tn_fail(TN_ERROR_PLUGIN, "there are more than %d ops", MAX_OPS);
    for (int i = 0; i < plugin->op_count; i++) {
        tn_op_def *def = &fresh[i].def;
        tn_table_entry(def, sizeof *def, plugin->ops, plugin->op_def_size, i);
        fresh[i].origin = path;
        const char *dot = tn_is_plain_name(def->name, ".") ? strchr(def->name, '.') : NULL;
        if (!dot || dot == def->name || !dot[1])
            return tn_fail(TN_ERROR_PLUGIN,
                           "op \"%s\" needs a lower-case name with a prefix, such as acme.swiglu",
                           def->name ? def->name : "");
        if (fault_in(def))
            return tn_fail(TN_ERROR_PLUGIN, "op %s: %s", def->name, fault_in(def));
        const tn_op *other = among(fresh, i, def->name);
        if (other)
            return tn_fail(TN_ERROR_PLUGIN, "op %s already comes from %s", def->name,
                           other->origin);
    }
    return TN_OK;
}

static bool brings_backend(const tn_plugin *plugin, const char *name)
{
    for (int i = 0; i < plugin->backend_count; i++) {
        tn_backend backend;
        tn_table_entry(&backend, sizeof backend, plugin->backends, plugin->backends->size, i);
        if (strcmp(backend.name, name) == 0)
            return true;
    }
    return false;
}

static tn_status read_claims(const tn_plugin *plugin, const char *path, tn_claim *claims)
{
    for (int i = 0; i < plugin->kernel_count; i++) {
        tn_named_kernel *kernel = &claims[i].kernel;
        tn_table_entry(kernel, sizeof *kernel, plugin->kernels, plugin->named_kernel_size, i);
        if (!kernel->op || !kernel->backend || !kernel->run)
            return tn_fail(TN_ERROR_PLUGIN, "kernel %d lacks its `op`, `backend` or `run`", i);
        if (!tn_is_plain_name(kernel->op, ".") || !tn_is_plain_name(kernel->backend, ""))
            return tn_fail(TN_ERROR_PLUGIN,
                           "kernel %d is for \"%s\" on \"%s\", but the names of ops and backends "
                           "are lower-case letters, digits and underscores",
                           i, kernel->op, kernel->backend);
        claims[i].origin = path;
        claims[i].of_backend = brings_backend(plugin, kernel->backend);
    }
    return TN_OK;
}

static bool overrides(const tn_claim *claim, const tn_op *op)
{
    return !claim->of_backend && claim->origin != op->origin;
}

static void attach(tn_claim *claim, tn_op *op)
{
    _Atomic(tn_claim *) *link = &op->claims;
    while (!overrides(claim, op) && *link && overrides(*link, op))
        link = &(*link)->next;
    claim->next = *link;
    *link = claim;
}

/* Hands the waiting claims, and then the new ones, to their ops. The others go on waiting. */
static void settle_claims(tn_claim *claims, int count)
{
    tn_claim *earlier = waiting, *last = NULL;
    waiting = NULL;
    for (int i = 0; earlier || i < count;) {
        tn_claim *claim = earlier ? earlier : &claims[i++];
        earlier = earlier ? earlier->next : NULL;
        claim->next = NULL;
        tn_op *op = named(claim->kernel.op);
        if (op) {
            attach(claim, op);
            continue;
        }
        if (last)
            last->next = claim;
        else
            waiting = claim;
        last = claim;
    }
}

tn_status tn_register_plugin_ops(const tn_plugin *plugin, const char *path)
{
    size_t op_bytes = (size_t)plugin->op_count * sizeof(tn_op);
    size_t bytes = op_bytes + (size_t)plugin->kernel_count * sizeof(tn_claim);
    if (bytes == 0)
        return TN_OK;
    tn_op *fresh = calloc(1, bytes);
    if (!fresh)
        return tn_fail_host_memory(bytes);
    tn_claim *claims = (tn_claim *)(fresh + plugin->op_count);
    pthread_mutex_lock(&lock);
    tn_status status = read_ops(plugin, path, fresh);
    if (!status)
        status = read_claims(plugin, path, claims);
    for (int i = 0; !status && i < plugin->op_count; i++)
        insert(&fresh[i]);
    if (!status)
        settle_claims(claims, plugin->kernel_count);
    pthread_mutex_unlock(&lock);
    if (status)
        free(fresh);
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the registry holds `fresh` */
}

tn_status tn_op_find(const char *name, const tn_op **op)
{
    if (!name || !op) {
        tn_fail(TN_ERROR_ARGUMENT, "op_find: an argument is NULL");
        return TN_ERROR_ARGUMENT;
    }
    *op = NULL;
    if (tn_plugins_discover())
        return TN_ERROR_MEMORY;
    pthread_mutex_lock(&lock);
    *op = named(name);
    pthread_mutex_unlock(&lock);
    if (*op)
        return TN_OK;
    tn_fail(TN_ERROR_ARGUMENT, "unknown op \"%s\"; `tenon ops` lists the known ones", name);
    tn_error_append_refusals();
    return TN_ERROR_ARGUMENT;
}

const tn_op *tn_op_at(int position)
{
    tn_plugins_discover();
    pthread_mutex_lock(&lock);
    const tn_op *op = position >= 0 && position < op_count ? ops[position] : NULL;
    pthread_mutex_unlock(&lock);
    return op;
}

const tn_op_def *tn_op_definition(const tn_op *op)
{
    return op ? &op->def : NULL;
}

bool tn_op_has_kernel(const tn_op *op, const char *backend)
{
    for (const tn_claim *claim = op ? atomic_load(&op->claims) : NULL; claim; claim = claim->next)
        if (backend && strcmp(claim->kernel.backend, backend) == 0)
            return true;
    return false;
}

const char *tn_op_origin(const tn_op *op)
{
    return op ? op->origin : NULL;
}

static const tn_claim *idle_claim_at(int position)
{
    for (int i = -1; i < op_count; i++)
        for (const tn_claim *claim = i < 0 ? waiting : ops[i]->claims; claim; claim = claim->next)
            if ((i < 0 || !tn_backend_named(claim->kernel.backend)) && position-- == 0)
                return claim;
    return NULL;
}

const tn_named_kernel *tn_idle_kernel_at(int position, const char **origin)
{
    tn_plugins_discover();
    pthread_mutex_lock(&lock);
    const tn_claim *claim = position < 0 ? NULL : idle_claim_at(position);
    pthread_mutex_unlock(&lock);
    if (claim && origin)
        *origin = claim->origin;
    return claim ? &claim->kernel : NULL;
}
