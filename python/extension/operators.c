/* Tensor's operators. */
#include "extension.h"

/* An op of the registry, found at its first use. */
typedef struct named_op {
    const char *name;
    const tn_op *op;
} named_op;

/* False, with no exception, if an operand is of a type that Tenon does not know. */
static bool prepare(named_op *named, PyObject *left, PyObject *right, op_call *call)
{
    tn_status status = named->op ? TN_OK : tn_op_find(named->name, &named->op);
    if (status) {
        raise_status(status);
        return false;
    }
    call->op = named->op;
    call->attributes = NULL;
    call->draws = false;
    call->destination = NULL;
    call->input_count = right ? 2 : 1;
    PyObject *like = is_tensor(left) ? left : right;
    call->inputs[0] = operand_from(left, like);
    call->inputs[1] = right && call->inputs[0] ? operand_from(right, like) : NULL;
    return call->inputs[call->input_count - 1] != NULL;
}

static PyObject *declined(void)
{
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_NotImplemented);
}

static PyObject *apply(named_op *named, PyObject *left, PyObject *right)
{
    tn_scope *scope = enter();
    op_call call;
    if (!prepare(named, left, right, &call))
        return leave(scope, declined());
    tn_status status = run_op(&call);
    return leave(scope, status ? raise_status(status) : wrap(call.outputs[0]));
}

/* The result of `x += y` as a new tensor, held to the rules of a write into x. */
static tn_tensor *stand_in(op_call *call)
{
    tn_tensor *x = call->inputs[0];
    call->destination = NULL;
    tn_status status = run_op(call);
    if (status)
        return tn_error(status);
    tn_tensor *result = call->outputs[0];
    if (tn_is_sparse(x))
        return result;
    tn_dtype dtype = tn_dtype_of(x);
    if (!tn_dtype_in(dtype, TN_FLOATS))
        return tn_error(tn_fail(TN_ERROR_DTYPE, "%s: a destination of %s cannot hold the result",
                                tn_op_definition(call->op)->name, tn_dtype_name(dtype)));
    return tn_astype(tn_broadcast_to(result, tn_extents_of(x)), dtype);
}

/* Writes in place, unless that would lose a gradient: then Python rebinds the name. */
static PyObject *apply_in_place(named_op *named, PyObject *left, PyObject *right)
{
    tn_scope *scope = enter();
    op_call call;
    if (!prepare(named, left, right, &call))
        return leave(scope, declined());
    call.destination = call.inputs[0];
    tn_status status = tn_is_sparse(call.destination) ? TN_ERROR_AUTOGRAD : run_op(&call);
    if (status == TN_ERROR_AUTOGRAD)
        return leave(scope, wrap(stand_in(&call)));
    return leave(scope, status ? raise_status(status) : Py_NewRef(left));
}

/* X(Python's slot, the op) */
#define UNARY_OPERATORS(X) \
    X(negative, negative) X(positive, positive) X(absolute, abs) X(invert, bitwise_invert)
#define BINARY_OPERATORS(X) \
    X(add, add) \
    X(subtract, subtract) \
    X(multiply, multiply) \
    X(true_divide, divide) \
    X(floor_divide, floor_divide) \
    X(remainder, remainder) \
    X(matrix_multiply, matmul) \
    X(and, bitwise_and) \
    X(or, bitwise_or) \
    X(xor, bitwise_xor) \
    X(lshift, bitwise_left_shift) \
    X(rshift, bitwise_right_shift)

#define DEFINE_UNARY(slot, op) \
    static PyObject *unary_##slot(PyObject *x) \
    { \
        static named_op named = {#op, NULL}; \
        return apply(&named, x, NULL); \
    }
UNARY_OPERATORS(DEFINE_UNARY)

#define DEFINE_BINARY(slot, op) \
    static named_op op_##slot = {#op, NULL}; \
    static PyObject *binary_##slot(PyObject *left, PyObject *right) \
    { \
        return apply(&op_##slot, left, right); \
    } \
    static PyObject *in_place_##slot(PyObject *left, PyObject *right) \
    { \
        return apply_in_place(&op_##slot, left, right); \
    }
BINARY_OPERATORS(DEFINE_BINARY)

static named_op op_power = {"pow", NULL};

static PyObject *power(PyObject *left, PyObject *right, PyObject *modulus)
{
    return modulus == Py_None ? apply(&op_power, left, right) : declined();
}

static PyObject *power_in_place(PyObject *left, PyObject *right, PyObject *modulus)
{
    (void)modulus; /* ** has none, and through __ipow__ some versions of Python leave it unset */
    return apply_in_place(&op_power, left, right);
}

static PyObject *compare(PyObject *left, PyObject *right, int relation)
{
    static named_op relations[] = {[Py_LT] = {"less", NULL},    [Py_LE] = {"less_equal", NULL},
                                   [Py_EQ] = {"equal", NULL},   [Py_NE] = {"not_equal", NULL},
                                   [Py_GT] = {"greater", NULL}, [Py_GE] = {"greater_equal", NULL}};
    return apply(&relations[relation], left, right);
}

#define UNARY_SLOT(slot, op) {Py_nb_##slot, unary_##slot},
#define BINARY_SLOTS(slot, op) \
    {Py_nb_##slot, binary_##slot}, {Py_nb_inplace_##slot, in_place_##slot},

/* clang-format off */
const PyType_Slot operator_slots[] = {
    UNARY_OPERATORS(UNARY_SLOT)
    BINARY_OPERATORS(BINARY_SLOTS)
    {Py_nb_power, power},
    {Py_nb_inplace_power, power_in_place},
    {Py_tp_richcompare, compare},
    {0}};
/* clang-format on */
