/* What a plugin exports: one function that returns its descriptor. */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <tenon/backend.h>
#include <tenon/op.h>

TN_BEGIN_DECLS

/* A plugin with a higher one than the library's is refused. Additions do not change it. */
#define TN_ABI_VERSION 1

/* A faster way to run one op on one backend. Either may come from another plugin, loaded before or
 * after. A kernel from a third plugin is tried first, then one from the op's or the backend's own;
 * among equals, the one loaded last. */
typedef struct tn_named_kernel {
    const char *op;
    const char *backend;
    /* Fills call->outputs. TN_ERROR_UNSUPPORTED, before any work, leaves this call to the op's own
     * definition. `device` is what the backend's `open` gave. */
    tn_status (*run)(void *device, const tn_op_call *call);
    /* Optional: whether `run` is worth calling, from shapes, dtypes and attributes alone. The call
     * has no outputs yet, and its inputs are not converted. A compiled graph fuses the lowering of
     * a call that is refused here, where one that `run` declines is lowered anew in each run. */
    bool (*accepts)(const tn_op_call *call, const tn_inference *inference);
} tn_named_kernel;

/* Where the elements of one of a named kernel's tensors are. The strides are good while `x` lives.
 * NULL gives zeros. */
TN_API tn_operand tn_operand_of(const tn_tensor *x);

/* Tells one copy of the library from another. */
TN_API const void *tn_runtime_identity(void);

/* Start it with TN_PLUGIN_HEADER. It and all that it points to must live as long as the process. */
typedef struct tn_plugin {
    uint32_t abi_version;
    uint32_t size;
    uint32_t op_def_size;
    uint32_t named_kernel_size;
    const void *(*runtime_identity)(void);

    const tn_backend *backends;
    int backend_count;
    const tn_op_def *ops;
    int op_count;
    const tn_named_kernel *kernels;
    int kernel_count;
} tn_plugin;

/* The first five fields of a tn_plugin. */
#define TN_PLUGIN_HEADER \
    .abi_version = TN_ABI_VERSION, .size = sizeof(tn_plugin), .op_def_size = sizeof(tn_op_def), \
    .named_kernel_size = sizeof(tn_named_kernel), .runtime_identity = tn_runtime_identity

/* Each plugin defines this. To fail, it calls tn_fail and returns NULL. */
TN_API const tn_plugin *tn_plugin_entry(void);

/* Takes a descriptor from the program itself, under the rules for a file: whole or not at all, and
 * doing nothing the second time. Messages and tn_plugin_at show a copy of `label` for its path. */
TN_API tn_status tn_plugin_register(const tn_plugin *plugin, const char *label);

/* The named kernels whose op or backend no plugin has brought, by position; NULL past the last. */
TN_API const tn_named_kernel *tn_idle_kernel_at(int position, const char **origin);

TN_END_DECLS

#endif
