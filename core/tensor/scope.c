/* Scopes. Each thread has one stack of references, and a scope is a mark on it. The handle is the
 * mark itself, so opening one allocates nothing and cannot fail. */
#include "tensor/label.h"
#include "tensor/tensor.h"

#include <stdlib.h>
#include <string.h>

enum { DEPTH_BITS = 24 };

typedef struct scope_stack {
    tn_tensor **held;
    size_t count, capacity, depth;
    tn_label *label;
} scope_stack;

static _Thread_local scope_stack stack;
static pthread_key_t at_thread_exit;

static void drop_down_to(scope_stack *own, size_t mark)
{
    while (own->count > mark)
        tn_tensor_drop(own->held[--own->count], TN_SCOPE_REFERENCE);
}

static void drop_labels_from(scope_stack *own, size_t depth)
{
    while (own->label && own->label->depth >= depth) {
        tn_label *label = own->label;
        own->label = label->outer;
        tn_label_release(label);
    }
}

static size_t depth_of(const tn_scope *scope)
{
    return (uintptr_t)scope & ((1U << DEPTH_BITS) - 1);
}

static void free_stack(void *unused)
{
    (void)unused;
    drop_down_to(&stack, 0);
    drop_labels_from(&stack, 0);
    free(stack.held);
    stack = (scope_stack){0};
}

__attribute__((constructor)) static void watch_thread_exits(void)
{
    pthread_key_create(&at_thread_exit, free_stack);
}

static bool make_room(scope_stack *own)
{
    if (own->count < own->capacity)
        return true;
    size_t capacity = own->capacity ? 2 * own->capacity : 256;
    tn_tensor **held = realloc(own->held, capacity * sizeof(tn_tensor *));
    if (!held)
        return false;
    own->held = held;
    own->capacity = capacity;
    pthread_setspecific(at_thread_exit, own);
    return true;
}

tn_tensor *tn_adopt(tn_tensor *x)
{
    scope_stack *own = &stack;
    if (!x)
        return tn_out_of_memory();
    uint64_t references = atomic_load_explicit(&x->references, memory_order_relaxed);
    if (own->depth == 0 || references == 0) /* only the static error has none */
        return x;
    if (!make_room(own)) {
        tn_release(x);
        return tn_out_of_memory();
    }
    if (references == TN_CALLER_REFERENCE)
        atomic_store_explicit(&x->references, TN_SCOPE_REFERENCE, memory_order_relaxed);
    else
        atomic_fetch_add(&x->references, TN_SCOPE_REFERENCE - TN_CALLER_REFERENCE);
    return own->held[own->count++] = x;
}

tn_scope *tn_scope_open(void)
{
    scope_stack *own = &stack;
    if (own->depth == (1U << DEPTH_BITS) - 1)
        return NULL; /* closing that does nothing, so its tensors are the innermost scope's */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the handle is never dereferenced */
    return (tn_scope *)(own->count << DEPTH_BITS | ++own->depth);
}

void tn_scope_close(tn_scope *scope)
{
    scope_stack *own = &stack;
    size_t depth = depth_of(scope);
    if (depth == 0 || depth > own->depth)
        return;
    own->depth = depth - 1;
    drop_labels_from(own, depth);
    drop_down_to(own, (uintptr_t)scope >> DEPTH_BITS);
}

tn_tensor *tn_scope_return(tn_scope *scope, tn_tensor *result)
{
    tn_retain(result);
    tn_scope_close(scope);
    return result ? tn_adopt(result) : tn_pass_error(NULL);
}

tn_label *tn_label_retain(tn_label *label)
{
    if (label)
        atomic_fetch_add_explicit(&label->references, 1, memory_order_relaxed);
    return label;
}

void tn_label_release(tn_label *label)
{
    if (label && atomic_fetch_sub(&label->references, 1) == 1)
        free(label);
}

void tn_set_scope_label(tn_scope *scope, const char *name)
{
    scope_stack *own = &stack;
    size_t depth = depth_of(scope);
    if (depth == 0 || depth > own->depth)
        return;
    drop_labels_from(own, depth);
    if (!name || !*name)
        return;
    const char *outer = own->label ? own->label->path : "";
    tn_label *label = malloc(sizeof *label + strlen(outer) + strlen(name) + 2);
    if (!label)
        return;
    atomic_init(&label->references, 1);
    label->outer = own->label;
    label->depth = depth;
    stpcpy(stpcpy(stpcpy(label->path, outer), *outer ? "." : ""), name);
    own->label = label;
    pthread_setspecific(at_thread_exit, own);
}

tn_label *tn_innermost_label(void)
{
    return stack.label;
}
