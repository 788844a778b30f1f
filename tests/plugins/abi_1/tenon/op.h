/* Op records, and the registry that built-in and third-party ops share. */
#ifndef TENON_OP_H
#define TENON_OP_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* These three are the most that one op may have. */
#define TN_MAX_INPUTS 16
#define TN_MAX_OUTPUTS 16
#define TN_MAX_ATTRIBUTES 8
#define TN_TEXT_BYTES 136 /* of a text attribute, its ending zero included */

/* ---- Attributes: an op's arguments that are not tensors ---- */

/* Which member of a tn_attribute holds the value. */
typedef enum tn_attribute_type {
    TN_ATTRIBUTE_INTEGER = 1,
    TN_ATTRIBUTE_BOOL,   /* in `integer` */
    TN_ATTRIBUTE_DTYPE,  /* in `integer` */
    TN_ATTRIBUTE_CHOICE, /* in `integer`: a position in `choices` */
    TN_ATTRIBUTE_NUMBER,
    TN_ATTRIBUTE_LIST,
    TN_ATTRIBUTE_DEVICE,
    TN_ATTRIBUTE_TEXT,
} tn_attribute_type;

/* One value. */
typedef union tn_attribute {
    int64_t integer;
    double number;
    tn_shape list;
    tn_device *device; /* NULL for the selected one */
    char text[TN_TEXT_BYTES];
} tn_attribute;

/* Copies `text` into the attribute. Fails if it is NULL or too long. */
TN_API tn_status tn_attribute_set_text(tn_attribute *attribute, const char *text);

/* How a record declares an attribute. */
typedef struct tn_attribute_def {
    const char *name;
    tn_attribute_type type;
    bool required; /* if not, `fallback` is the default */
    tn_attribute fallback;
    const char *const *choices; /* ends with NULL */
    uint64_t reserved[2];
} tn_attribute_def;

/* ---- What a record's functions are given ---- */

/* An op in the registry. */
typedef struct tn_op tn_op;
/* One case of the checker, while `samples` draws it. */
typedef struct tn_sampler tn_sampler;

/* One call of an op. It is borrowed, with all that it points to, until the function returns. */
typedef struct tn_op_call {
    const tn_op *op;
    tn_tensor *const *inputs; /* an optional one that was left out is NULL */
    int input_count;
    const tn_attribute *attributes; /* in the record's order */
    tn_device *device;

    /* For `reference` and named kernels: allocated and contiguous, to be filled.
     * For `vjp`: those of the forward call. */
    tn_tensor *const *outputs;
    int output_count;

    /* For `vjp`: the gradient of each output (zeros for one that was not used), and a bit for
     * each input whose gradient is wanted. */
    tn_tensor *const *grads;
    uint32_t wanted;

    /* Where `lower` puts its results after the first, and `vjp` any gradient that it has computed
     * beside the one asked for. */
    tn_tensor **results;
} tn_op_call;

/* What `infer` fills in. It starts as one output, with nothing converted. */
typedef struct tn_inference {
    int output_count;
    tn_dtype operand_dtype; /* if set, the inputs are converted to it first... */
    uint32_t unconverted;   /* ...except those whose bit is set here */
    struct {
        tn_dtype dtype;
        tn_shape shape;
    } outputs[TN_MAX_OUTPUTS];
} tn_inference;

/* A record's `flags`. */
enum {
    /* Inputs broadcast, and `lower` and `vjp` call only element-wise ops. Each is traced once for
     * each set of dtypes and attributes, on tensors of rank 0, and then runs as one pass. A number
     * attribute may only be handed on, to tn_scalar or another op: in a trace it is NaN. */
    TN_OP_ELEMENTWISE = 1U << 0,
    /* The result shares the memory of the first input. */
    TN_OP_VIEW = 1U << 1,
    /* `lower` takes half types as they are. Otherwise it gets float32, and its results are
     * rounded once. */
    TN_OP_KEEPS_HALVES = 1U << 2,
    /* The result depends on no input smoothly, and needs no gradient. */
    TN_OP_CONSTANT = 1U << 3,
    /* The op acts outside the process. The checker never runs it a second time. */
    TN_OP_EXTERNAL = 1U << 4,
    /* For an op with no `vjp`: autograd records the ops of `lower` as they run. That keeps their
     * inputs alive, where the default saves only the op's own and runs `lower` again. */
    TN_OP_INLINE = 1U << 5,
};

/* Whose values `vjp` reads. It sees only the shape and dtype of the rest. */
typedef enum tn_saves {
    TN_SAVES_INPUTS,
    TN_SAVES_OUTPUTS,
    TN_SAVES_BOTH,
    TN_SAVES_NOTHING
} tn_saves;

/* Everything about one op. It only grows at its end. The library adds the op's name to the
 * message of any function here that fails. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is part of the ABI */
typedef struct tn_op_def {
    const char *name; /* a plugin's has a prefix: "acme.swiglu" */
    const char *summary;
    int input_count;
    int optional_inputs; /* how many of the last may be NULL or left out */
    const tn_attribute_def *attributes;
    int attribute_count;
    uint32_t flags;
    uint32_t dtypes; /* allowed for `operand_dtype`, or else for the first input; 0 for all */

    /* A bit for each input that is written in place. An element-wise `lower` gives their new
     * values after its outputs. Any other writes them with tn_assign, and may still be
     * differentiated for its other inputs: what it writes is state, such as a generator. */
    uint32_t writes;
    uint32_t constant_outputs; /* a bit for each float output that passes no gradient */

    /* Validates the call, and gives the shapes and dtypes of its outputs. */
    tn_status (*infer)(const tn_op_call *call, tn_inference *inference);

    /* One of these two defines the op: in terms of other ops, inside a scope of its own... */
    tn_tensor *(*lower)(const tn_op_call *call);
    /* ...or as a loop over contiguous tensors that tn_host_data reaches. */
    tn_status (*reference)(const tn_op_call *call);

    /* The gradient of input number `input`, written with ops. The library sums it over broadcast
     * axes and casts it. Without one, `lower` is run again and differentiated. */
    tn_tensor *(*vjp)(const tn_op_call *call, int input);
    tn_saves saves;

    /* Draws one case for the checker: see <tenon/samples.h>. */
    void (*samples)(tn_sampler *sampler);
    /* How many ULP a right kernel may be from `reference`. A lowering's bound is derived. */
    double ulps;

    const void *data; /* for the record's own functions */

    /* How many of the last outputs are values saved for `vjp`, whatever `saves` says. Callers never
     * see them, and they pass no gradient: theirs in `grads` is NULL. */
    int hidden_outputs;
    /* The highest order of gradient that is right; 0 for all. With 1, a backward pass that is
     * itself recorded is refused. The checker reports the orders above as skipped. */
    int gradient_order;
    /* Counts `ulps` at the largest finite element of an output, and not at each. That suits an op
     * with sums, whose small results are what is left of large terms. */
    bool ulps_of_largest;
} tn_op_def;

/* ---- The registry ---- */

/* Fails if no op has that name, and says why any plugin was refused. */
TN_API tn_status tn_op_find(const char *name, const tn_op **op);

/* By position, in order of name; NULL past the last. */
TN_API const tn_op *tn_op_at(int position);
/* The library's copy of the op's record; NULL for NULL. */
TN_API const tn_op_def *tn_op_definition(const tn_op *op);

/* The file of the op's plugin, or the label that it was registered with; NULL for a built-in. */
TN_API const char *tn_op_origin(const tn_op *op);

/* Whether a backend has a named kernel for the op. */
TN_API bool tn_op_has_kernel(const tn_op *op, const char *backend);

/* Runs an op. `attributes` are the first of the record's, and the rest have their defaults.
 * `outputs` has room for TN_MAX_OUTPUTS, and gets *output_count new references: none on failure. */
TN_API tn_status tn_op_invoke(const tn_op *op, tn_tensor *const *inputs, int input_count,
                              const tn_attribute *attributes, int attribute_count,
                              tn_tensor **outputs, int *output_count);

/* For tn_call. Set the member that the attribute's type names: {"alpha", {.number = 2}}. */
typedef struct tn_named_attribute {
    const char *name;
    tn_attribute value;
} tn_named_attribute;

/* Runs an op by name and gives its first output or, if it only writes, its first input.
 * `attributes` ends with a NULL name, or is NULL. Those left out have their defaults. */
TN_API tn_tensor *tn_call(const char *name, tn_tensor *const *inputs, int input_count,
                          const tn_named_attribute *attributes);

/* These two are as tn_op_invoke and tn_call, for an op with one result, which is written through
 * `destination` under the rules of tn_assign. The shapes must be equal. The result is cast, but not
 * from float to integer or from either to bool. An element-wise op that needs no cast allocates
 * nothing. */
TN_API tn_status tn_op_invoke_into(tn_tensor *destination, const tn_op *op,
                                   tn_tensor *const *inputs, int input_count,
                                   const tn_attribute *attributes, int attribute_count);
TN_API tn_status tn_call_into(tn_tensor *destination, const char *name, tn_tensor *const *inputs,
                              int input_count, const tn_named_attribute *attributes);

TN_END_DECLS

#endif
