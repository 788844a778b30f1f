/* What the lower floors hand to a graph that the thread is tracing. */
#ifndef TENON_DISPATCH_TRACER_H
#define TENON_DISPATCH_TRACER_H

#include "dispatch/op.h"

/* The calls of autograd, with their inputs. */
typedef enum tn_gradient_call {
    TN_CALL_PARAMETER, /* x */
    TN_CALL_GRAD,      /* output, cotangent, targets...; it creates a graph if grad mode is on */
    TN_CALL_BACKWARD,  /* output, cotangent */
    TN_CALL_GRAD_OF,   /* parameter */
    TN_CALL_ZERO_GRAD, /* parameter */
    TN_CALL_SET_GRAD,  /* parameter, gradient */
} tn_gradient_call;

typedef struct tn_tracer {
    /* In place of validating and executing it. */
    tn_status (*call)(tn_invocation *invocation);
    /* What stands for a tensor that was made from host data. */
    tn_tensor *(*constant)(tn_tensor *x);
    /* `targets` follow the two `inputs`. Results are in the current scope. */
    tn_status (*gradient)(tn_gradient_call call, tn_tensor *const *inputs,
                          tn_tensor *const *targets, int target_count, tn_tensor **results);
    bool (*has_grad)(const tn_tensor *parameter);
    /* Fails the trace. */
    tn_status (*refuse_read)(const tn_tensor *x, const char *call);
} tn_tracer;

/* All that is checked before a call is executed. It fills in the device and the inference. */
tn_status tn_validate(tn_invocation *invocation);

/* The whole call, with every input and attribute of the record. It fills in `invocation`. */
tn_status tn_invoke(const tn_op *op, tn_tensor *const *inputs, const tn_attribute *attributes,
                    tn_tensor *destination, tn_invocation *invocation);

/* In between, ops run at once. What they make is captured, as if it came from before the trace. */
static inline const tn_tracer *tn_pause_trace(void)
{
    const tn_tracer *tracer = tn_this_thread.tracer;
    tn_this_thread.tracer = NULL;
    return tracer;
}

static inline void tn_resume_trace(const tn_tracer *tracer)
{
    tn_this_thread.tracer = tracer;
}

/* Whether the host may have the values of `x`. It may not while the thread traces. `call` begins
 * the message, unless it is NULL. */
static inline tn_status tn_check_readable(const tn_tensor *x, const char *call)
{
    if (tn_this_thread.tracer)
        return tn_this_thread.tracer->refuse_read(x, call);
    if (x->form != TN_FORM_SYMBOL)
        return TN_OK;
    return call ? tn_fail_in(tn_refuse_symbol(), call) : tn_refuse_symbol();
}

#endif
