/* A registered op, and the one path by which every op is called. */
#ifndef TENON_DISPATCH_OP_H
#define TENON_DISPATCH_OP_H

#include "tensor/label.h"
#include "tensor/tensor.h"

#include <tenon/check.h>
#include <tenon/plugin.h>

/* Flags that only built-in records use. */
enum {
    /* An element-wise result is contiguous even if the inputs are transposed. */
    TN_OP_ROW_MAJOR = 1U << 27,
    /* It stands for one launch of a compiled graph, and lasts only for the call. */
    TN_OP_STEP = 1U << 28,
    /* On small integers, every sum in the op is exact in any order. */
    TN_OP_EXACT_SUMS = 1U << 29,
    /* An element-wise result that is just an input is that input, not a copy. */
    TN_OP_FORWARDS = 1U << 30,
};

typedef struct tn_claim {
    _Atomic(struct tn_claim *) next;
    tn_named_kernel kernel;
    const char *origin; /* the plugin's file */
    bool of_backend;    /* its plugin brought the backend too */
} tn_claim;

/* The lists only ever grow, so they are read with no lock. */
struct tn_op {
    tn_op_def def;
    const char *origin; /* the plugin's file; NULL for a built-in */
    _Atomic(tn_claim *) claims;
    _Atomic(struct tn_plan *) plans;
    _Atomic(struct tn_fused_vjp *) fused_vjps;
};

/* TN_BUILTIN(name, fields...) defines the record `name_op`, and the linker gathers them all for
 * the registry. TN_HELPER defines one that only other lowerings call. */
#define TN_HELPER(NAME, ...) static tn_op NAME##_op = {.def = {.name = #NAME, __VA_ARGS__}}
#define TN_BUILTIN(NAME, ...) \
    TN_HELPER(NAME, __VA_ARGS__); \
    __attribute__((used, section("tn_builtins"))) static tn_op *NAME##_entry = &NAME##_op

#define TN_ATTRIBUTES(table) .attributes = (table), .attribute_count = TN_COUNT(table)
#define TN_INPUTS(...) \
    (tn_tensor *const[]) \
    { \
        __VA_ARGS__ \
    }
#define TN_VALUES(...) \
    (const tn_attribute[]) \
    { \
        __VA_ARGS__ \
    }

/* Runs an op on as many inputs as its record has, and gives its first output. */
tn_tensor *tn_apply(const tn_op *op, tn_tensor *const *inputs, const tn_attribute *attributes);

/* These two are tn_op_invoke and tn_op_invoke_into, with all the attributes or NULL. */
tn_status tn_apply_outputs(const tn_op *op, tn_tensor *const *inputs, int input_count,
                           const tn_attribute *attributes, tn_tensor **outputs, int *output_count);
tn_status tn_apply_into(tn_tensor *destination, const tn_op *op, tn_tensor *const *inputs,
                        int input_count, const tn_attribute *attributes);

typedef struct tn_thread {
    bool no_grad;
    bool strict;
    bool backward;            /* a backward pass is in progress */
    int depth;                /* lowerings in progress; interceptors see only calls outside all */
    tn_device *device;        /* where new tensors go, if not to the selected device */
    tn_memory_kind memory;    /* that of the outermost call's results */
    tn_route route;           /* the latest in the enum that has run, for whoever resets it */
    struct tn_builder *trace; /* if set, element-wise ops add to it and launch nothing */
    const struct tn_node *stepping; /* the outermost node whose gradient is being computed */
    const tn_op *outermost;         /* the call whose lowering is in progress */
    const struct tn_tracer *tracer; /* if set, calls go into a graph */
} tn_thread;

extern _Thread_local tn_thread tn_this_thread;

struct tn_invocation;
typedef tn_status (*tn_part_checker)(struct tn_invocation *invocation, const void *context);

/* What a fused step of a graph offers to the checker. */
typedef struct tn_parts {
    /* Before the step: runs its members one by one, each through `check`, and changes nothing. */
    tn_status (*run)(struct tn_parts *parts, tn_part_checker check, const void *context);
    /* After it: TN_ERROR_CHECK unless it gave their bits. */
    tn_status (*compare)(struct tn_parts *parts);
} tn_parts;

/* A call that has passed `infer`. */
typedef struct tn_invocation {
    tn_op_call call;
    tn_memory_kind memory;
    bool inlined; /* autograd records the lowering's ops; tn_execute clears it if none ran */
    int next_interceptor;               /* the first interceptor that has not seen the call */
    tn_tensor *destination;             /* if set, it may serve as the one output */
    tn_tensor *outputs[TN_MAX_OUTPUTS]; /* new handles that belong to the caller of tn_execute */
    tn_tensor *const *planned;          /* if set, a named kernel or a reference fills these */
    tn_parts *parts;                    /* of a fused step */
    tn_inference inference;
} tn_invocation;

/* Runs it by named kernel, lowering or reference. On failure there are no outputs. */
tn_status tn_execute(tn_invocation *invocation);
void tn_release_outputs(tn_invocation *invocation, int count);
tn_status tn_allocate_outputs(tn_invocation *invocation);

/* Runs `lower` in the current scope. The results are cast to the dtypes that were inferred, and
 * those of an element-wise op end with the new values of the inputs that it writes. */
tn_status tn_lower(const tn_op_call *call, const tn_inference *inference, tn_tensor **results,
                   int *count);

tn_status tn_infer(const tn_op_call *call, tn_inference *inference);
tn_status tn_broadcast_inputs(const tn_op_call *call, tn_shape *shape);

/* The dtype in which the inputs whose bits are not in `left_out` meet, scalars yielding. */
tn_status tn_promote_inputs(const tn_op_call *call, uint32_t left_out, tn_dtype *dtype);

/* An integer scalar that `operand_dtype` cannot hold must not wrap into one that it can. */
void tn_widen_for_scalars(const tn_op_call *call, tn_inference *inference);

/* Runs a call that has a sparse input and no error, as calls of dense ops. It is set at start-up.
 */
extern tn_tensor *(*tn_sparse_handler)(const tn_op_call *call);

/* ---- intercept.c ---- */

/* Interceptors stand between tn_execute and the calls that a program makes itself, in this order.
 * Each hands the call on with tn_proceed, at most once. */
typedef enum tn_interception {
    TN_INTERCEPT_WATCH,
    TN_INTERCEPT_DRIFT,
    TN_INTERCEPT_CHECK,
    TN_INTERCEPT_PROFILE,
    TN_INTERCEPT_END,
} tn_interception;

typedef tn_status (*tn_interceptor)(tn_invocation *invocation);

/* NULL takes it out. With none in place, calls do not come this way at all. */
void tn_set_interceptor(tn_interception place, tn_interceptor interceptor);
tn_status tn_proceed(tn_invocation *invocation);

extern atomic_uint tn_interceptors_in_place; /* a bit for each */

static inline bool tn_is_intercepted(void)
{
    return atomic_load_explicit(&tn_interceptors_in_place, memory_order_relaxed) != 0;
}

/* Whether a graph that this thread runs now is to make its calls op by op. Two backends fuse and
 * lower it differently, so their steps could not be compared. It is set at start-up. */
extern bool (*tn_follows_ops)(void);

/* Whether the live check has no use for a call of that op, in which case it has counted it. It is
 * set at start-up. */
extern bool (*tn_passes_over)(const char *name, const tn_device *device);

/* The label of a call made now, or NULL. In a backward pass it is that of the forward call. */
tn_label *tn_current_label(void);

/* ---- convert.c ---- */

/* `x` itself, not a new reference, if it needs no cast. A scalar becomes a tensor. */
tn_tensor *tn_convert(tn_tensor *x, tn_dtype dtype);

/* The inputs as `lower` and `vjp` see them. */
tn_status tn_convert_inputs(const tn_op_call *call, const tn_inference *inference, bool keep_halves,
                            tn_tensor **converted);

/* ---- elementwise.c ---- */

tn_status tn_run_elementwise(tn_invocation *invocation);

/* For a lowering: the sum of an element-wise op's results, in one pass where that can be. The op
 * has one output and no attributes, and its first input is a tensor that it reads. The bits may
 * differ from those of the two ops, so the caller must not be TN_OP_INLINE. */
tn_tensor *tn_sum_of(const tn_op *op, tn_tensor *const *inputs, tn_shape axes, bool keep);

/* Number attributes count only with `numbers`. */
bool tn_same_attributes(const tn_op_def *def, const tn_attribute *a, const tn_attribute *b,
                        bool numbers);

/* ---- registry.c ---- */

void tn_register_builtins(void);
tn_status tn_register_plugin_ops(const tn_plugin *plugin, const char *path);

/* A bit for each of a call's outputs that its caller never sees. */
static inline uint32_t tn_hidden_mask(const tn_op_def *def, int output_count)
{
    return ((1U << def->hidden_outputs) - 1) << (output_count - def->hidden_outputs);
}

static inline bool tn_is_differentiable(const tn_op_def *def)
{
    return !(def->flags & TN_OP_CONSTANT) && !(def->writes && def->flags & TN_OP_ELEMENTWISE);
}

/* The device on which a call with no tensor input runs. */
static inline tn_status tn_default_device(tn_device **device)
{
    *device = tn_this_thread.device;
    return tn_device_resolve(device);
}

#endif
