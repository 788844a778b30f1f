/* The label of a scope. */
#ifndef TENON_TENSOR_LABEL_H
#define TENON_TENSOR_LABEL_H

#include <tenon/tensor.h>

#include <stdatomic.h>

typedef struct tn_label {
    _Atomic int64_t references; /* its scope's, and those of autograd nodes */
    struct tn_label *outer;     /* valid while its scope is open */
    size_t depth;
    char path[]; /* the labels of the scopes around it and its own, joined by dots */
} tn_label;

/* Both take NULL. */
tn_label *tn_label_retain(tn_label *label);
void tn_label_release(tn_label *label);

/* With no memory for the label, the scope goes without. */
void tn_set_scope_label(tn_scope *scope, const char *name);

/* That of this thread's innermost scope that has one, or NULL. */
tn_label *tn_innermost_label(void);

#endif
