/* The chain of interceptors, and the labels that are kept for them. */
#include "dispatch/node.h"
#include "dispatch/op.h"

atomic_uint tn_interceptors_in_place;
bool (*tn_follows_ops)(void);
bool (*tn_passes_over)(const char *name, const tn_device *device);
static _Atomic(tn_interceptor) interceptors[TN_INTERCEPT_END];

void tn_set_interceptor(tn_interception place, tn_interceptor interceptor)
{
    atomic_store(&interceptors[place], interceptor);
    if (interceptor)
        atomic_fetch_or(&tn_interceptors_in_place, 1U << place);
    else
        atomic_fetch_and(&tn_interceptors_in_place, ~(1U << place));
}

tn_status tn_proceed(tn_invocation *invocation)
{
    while (invocation->next_interceptor < TN_INTERCEPT_END) {
        tn_interceptor interceptor = atomic_load(&interceptors[invocation->next_interceptor++]);
        if (interceptor)
            return interceptor(invocation);
    }
    return tn_execute(invocation);
}

void tn_scope_label(tn_scope *scope, const char *label)
{
    if (tn_is_intercepted())
        tn_set_scope_label(scope, label);
}

tn_label *tn_current_label(void)
{
    const tn_node *node = tn_this_thread.stepping;
    return node ? node->label : tn_innermost_label();
}
