/* An op of the registry as a Python function. tenon._signatures names and orders its parameters. */
#include "extension.h"

#include <pthread.h>
#include <string.h>

/* To give up the GIL costs about as much as an element-wise op on this many elements. */
enum { SMALL = 1024 };

static bool is_short(const op_call *call)
{
    if (tn_is_tracing())
        return true;
    if (!(tn_op_definition(call->op)->flags & (TN_OP_ELEMENTWISE | TN_OP_VIEW)))
        return false;
    for (int i = 0; i < call->input_count; i++)
        if (tn_element_count(call->inputs[i]) > SMALL)
            return false;
    return true;
}

/* Threads share a device's default generator, and two must not draw the same numbers from it. */
static pthread_mutex_t drawing = PTHREAD_MUTEX_INITIALIZER;

static void unlock_in_child(void)
{
    pthread_mutex_init(&drawing, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}

tn_status run_op(op_call *call)
{
    PyThreadState *thread = is_short(call) && !call->draws ? NULL : PyEval_SaveThread();
    if (call->draws)
        pthread_mutex_lock(&drawing);
    call->output_count = 0;
    const int given = call->attributes ? tn_op_definition(call->op)->attribute_count : 0;
    tn_status status =
        call->destination
            ? tn_op_invoke_into(call->destination, call->op, call->inputs, call->input_count,
                                call->attributes, given)
            : tn_op_invoke(call->op, call->inputs, call->input_count, call->attributes, given,
                           call->outputs, &call->output_count);
    if (call->draws)
        pthread_mutex_unlock(&drawing);
    if (thread)
        PyEval_RestoreThread(thread);
    return status;
}

/* ---- Attributes ---- */

static bool read_text(PyObject *value, const char *what, const char **text)
{
    if (!PyUnicode_Check(value))
        return refuse_type(what, "a string", value);
    Py_ssize_t length;
    *text = PyUnicode_AsUTF8AndSize(value, &length);
    if (*text && strlen(*text) != (size_t)length)
        return raise_as("ArgumentError", "%s holds a zero byte", what) != NULL;
    return *text != NULL;
}

static PyObject *choices_of(const tn_attribute_def *def)
{
    PyObject *choices = PyList_New(0);
    for (int i = 0; choices && def->choices && def->choices[i]; i++)
        append(&choices, text_object(def->choices[i]));
    return choices;
}

static bool read_choice(const tn_attribute_def *def, PyObject *value, int64_t *position)
{
    const char *text = "";
    if (!read_text(value, def->name, &text))
        return false;
    for (*position = 0; def->choices[*position]; ++*position)
        if (strcmp(def->choices[*position], text) == 0)
            return true;
    PyObject *choices = choices_of(def);
    if (choices)
        raise_as("ArgumentError", "%s must be one of %R, not %R", def->name, choices, value);
    Py_XDECREF(choices);
    return false;
}

static bool read_number(PyObject *value, const char *what, double *number)
{
    if (!PyNumber_Check(value))
        return refuse_type(what, "a number", value);
    if (is_tensor(value) && tn_requires_grad(((tensor_object *)value)->handle))
        return raise_as("AutogradError", "%s is a plain number, and would get no gradient", what) !=
               NULL;
    *number = PyFloat_AsDouble(value);
    return *number != -1 || !PyErr_Occurred();
}

static bool read_attribute(const tn_attribute_def *def, PyObject *value, tn_attribute *attribute)
{
    const char *text = "";
    tn_dtype dtype = TN_DTYPE_DEFAULT;
    switch (def->type) {
    case TN_ATTRIBUTE_INTEGER:
        return read_integer(value, def->name, &attribute->integer);
    case TN_ATTRIBUTE_BOOL:
        if (!PyNumber_Check(value))
            return refuse_type(def->name, "True or False", value);
        attribute->integer = PyObject_IsTrue(value);
        return attribute->integer >= 0;
    case TN_ATTRIBUTE_DTYPE:
        if (!as_dtype(value, &dtype))
            return false;
        attribute->integer = dtype;
        return true;
    case TN_ATTRIBUTE_CHOICE:
        return read_choice(def, value, &attribute->integer);
    case TN_ATTRIBUTE_NUMBER:
        return read_number(value, def->name, &attribute->number);
    case TN_ATTRIBUTE_LIST:
        return read_list(value, def->name, &attribute->list);
    case TN_ATTRIBUTE_DEVICE:
        return as_device(value, &attribute->device);
    default:
        return read_text(value, def->name, &text) &&
               (!tn_attribute_set_text(attribute, text) || raise_status(TN_ERROR_ARGUMENT));
    }
}

/* None stands for the default or, for a list, for the empty one: all axes. */
static bool fill_attribute(const tn_attribute_def *def, PyObject *value, tn_attribute *attribute)
{
    if (value && value != Py_None)
        return read_attribute(def, value, attribute);
    if (def->required)
        return raise_as("ArgumentTypeError", "the argument '%s' is missing", def->name) != NULL;
    *attribute = def->fallback;
    if (value && def->type == TN_ATTRIBUTE_LIST)
        attribute->list.rank = 0;
    return true;
}

static PyObject *default_of(const tn_attribute_def *def)
{
    const tn_attribute *value = &def->fallback;
    switch (def->type) {
    case TN_ATTRIBUTE_INTEGER:
        return PyLong_FromLongLong(value->integer);
    case TN_ATTRIBUTE_BOOL:
        return PyBool_FromLong(value->integer != 0);
    case TN_ATTRIBUTE_CHOICE:
        return text_object(def->choices[value->integer]);
    case TN_ATTRIBUTE_NUMBER:
        return PyFloat_FromDouble(value->number);
    case TN_ATTRIBUTE_LIST:
        return shape_object(&value->list);
    case TN_ATTRIBUTE_TEXT:
        return text_object(value->text);
    default:
        return Py_NewRef(Py_None);
    }
}

/* ---- Calls ---- */

/* A call's arguments, by slot: the inputs, then the attributes, then `out`. */
enum { FIRST_ATTRIBUTE = TN_MAX_INPUTS, OUT = FIRST_ATTRIBUTE + TN_MAX_ATTRIBUTES, SLOTS };

/* The state of the module that a function has as its `self`. */
typedef struct binding {
    PyMethodDef method;
    const tn_op *op;
    PyObject *doc;
    PyObject *names[SLOTS]; /* interned; NULL for a slot that has none */
    int order[SLOTS];       /* the slots of the positional arguments */
    int positional_count;
    int generator; /* the input that defaults to the device's own generator, or -1 */
} binding;

static int slot_named(const binding *bound, PyObject *name)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (bound->names[slot] == name)
            return slot;
    for (int slot = 0; slot < SLOTS; slot++)
        if (bound->names[slot] && PyUnicode_Compare(bound->names[slot], name) == 0)
            return slot;
    return -1;
}

static bool place_arguments(const binding *bound, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords, PyObject **slots)
{
    if (count > bound->positional_count)
        return raise_as("ArgumentTypeError", "it takes at most %d arguments by position, not %zd",
                        bound->positional_count, count) != NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        slots[bound->order[i]] = arguments[i];
    for (Py_ssize_t i = 0; keywords && i < PyTuple_Size(keywords); i++) {
        PyObject *name = PyTuple_GetItem(keywords, i);
        int slot = slot_named(bound, name);
        if (slot < 0 || slots[slot])
            return raise_as("ArgumentTypeError",
                            slot < 0 ? "it has no argument %R" : "it got two values for %R",
                            name) != NULL;
        slots[slot] = arguments[count + i];
    }
    return true;
}

static bool fill_input(const binding *bound, int input, PyObject *value, PyObject *like,
                       tn_tensor **x)
{
    const tn_op_def *def = tn_op_definition(bound->op);
    *x = NULL;
    if (value && value != Py_None) {
        *x = operand_from(value, like);
        return *x || (!PyErr_Occurred() && refuse_type("an input", "a tensor or a number", value));
    }
    if (input == bound->generator) {
        PyObject *generator = call_hook("generator_for", "(O)", like ? like : Py_None);
        bool found = generator && as_tensor(generator, x);
        Py_XDECREF(generator);
        return found;
    }
    if (input >= def->input_count - def->optional_inputs)
        return true;
    return raise_as("ArgumentTypeError", "the argument '%V' is missing", bound->names[input],
                    "operands") != NULL;
}

static bool fill_call(const binding *bound, PyObject *const *slots, op_call *call,
                      tn_attribute *attributes)
{
    const tn_op_def *def = tn_op_definition(bound->op);
    call->op = bound->op;
    call->input_count = def->input_count;
    call->attributes = attributes;
    call->draws = bound->generator >= 0;
    PyObject *like = NULL;
    for (int i = def->input_count - 1; i >= 0; i--)
        if (slots[i] && is_tensor(slots[i]))
            like = slots[i];
    for (int i = 0; i < def->input_count; i++)
        if (!fill_input(bound, i, slots[i], like, &call->inputs[i]))
            return false;
    for (int i = 0; i < def->attribute_count; i++)
        if (!fill_attribute(&def->attributes[i], slots[FIRST_ATTRIBUTE + i], &attributes[i]))
            return false;
    return as_optional_tensor(slots[OUT] ? slots[OUT] : Py_None, &call->destination);
}

static PyObject *call_op(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                         PyObject *keywords)
{
    const binding *bound = PyModule_GetState(self);
    PyObject *slots[SLOTS] = {0};
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    op_call call;
    tn_scope *scope = enter();
    if (!place_arguments(bound, arguments, count, keywords, slots) ||
        !fill_call(bound, slots, &call, attributes)) {
        adopt_exception(bound->method.ml_name);
        return leave(scope, NULL);
    }
    tn_status status = run_op(&call);
    return leave(scope, status                   ? raise_status(status)
                        : call.output_count == 1 ? wrap(call.outputs[0])
                        : call.output_count      ? tensors_object(call.outputs, call.output_count)
                                                 : Py_NewRef(slots[OUT] ? slots[OUT] : Py_None));
}

/* ---- The registry ---- */

static int as_op(PyObject *value, void *op)
{
    const char *name = "";
    if (!read_text(value, "an op's name", &name))
        return false;
    tn_status status = tn_op_find(name, op);
    return !status || raise_status(status);
}

static void unbind(void *self)
{
    binding *bound = PyModule_GetState(self);
    Py_XDECREF(bound->doc);
    for (int slot = 0; slot < SLOTS; slot++)
        Py_XDECREF(bound->names[slot]);
}

static bool name_slots(binding *bound, PyObject *names, int first, int room)
{
    for (int i = 0; i < room && i < PyTuple_Size(names); i++) {
        const char *name = "";
        if (!read_text(PyTuple_GetItem(names, i), "a parameter's name", &name) ||
            !(bound->names[first + i] = PyUnicode_InternFromString(name)))
            return false;
    }
    return true;
}

/* (op, docstring, the inputs' names, the attributes' names, the positional slots, the generator) */
static bool read_binding(PyObject *arguments, binding *bound)
{
    PyObject *doc, *inputs, *attributes;
    const unsigned char *order;
    Py_ssize_t count;
    if (!parse(arguments, "O&UO!O!y#i", as_op, &bound->op, &doc, &PyTuple_Type, &inputs,
               &PyTuple_Type, &attributes, &order, &count, &bound->generator))
        return false;
    bound->doc = Py_NewRef(doc);
    for (int i = 0; i < count && i < OUT && order[i] < OUT; i++)
        bound->order[bound->positional_count++] = order[i];
    bound->method =
        (PyMethodDef){tn_op_definition(bound->op)->name, (PyCFunction)(void (*)(void))call_op,
                      METH_FASTCALL | METH_KEYWORDS, PyUnicode_AsUTF8AndSize(doc, NULL)};
    return bound->method.ml_doc && name_slots(bound, inputs, 0, TN_MAX_INPUTS) &&
           name_slots(bound, attributes, FIRST_ATTRIBUTE, TN_MAX_ATTRIBUTES) &&
           (bound->names[OUT] = PyUnicode_InternFromString("out"));
}

/* With a module as its `self`, the result prints and pickles as a plain built-in function does. */
static PyObject *bind_op(PyObject *arguments)
{
    static PyModuleDef holder = {PyModuleDef_HEAD_INIT, .m_name = "tenon._ops",
                                 .m_size = sizeof(binding), .m_free = unbind};
    PyObject *self = PyModule_Create(&holder);
    if (!self)
        return NULL;
    binding *bound = PyModule_GetState(self);
    PyObject *module = read_binding(arguments, bound) ? PyModule_GetNameObject(self) : NULL;
    PyObject *callable = module ? PyCFunction_NewEx(&bound->method, self, module) : NULL;
    Py_XDECREF(module);
    Py_DECREF(self);
    return callable;
}

static PyObject *describe_op(PyObject *arguments)
{
    const tn_op *op;
    if (!parse(arguments, "O&", as_op, &op))
        return NULL;
    const tn_op_def *def = tn_op_definition(op);
    PyObject *attributes = PyList_New(0);
    for (int i = 0; attributes && i < def->attribute_count; i++) {
        const tn_attribute_def *each = &def->attributes[i];
        append(&attributes,
               Py_BuildValue("(NiNNN)", text_object(each->name), (int)each->type,
                             PyBool_FromLong(each->required), default_of(each), choices_of(each)));
    }
    return Py_BuildValue("(NiiNN)", text_object(def->summary), def->input_count,
                         def->optional_inputs, attributes, text_object(tn_op_origin(op)));
}

static PyObject *op_names(PyObject *arguments)
{
    (void)arguments;
    PyObject *names = PyList_New(0);
    for (int i = 0; names && tn_op_at(i); i++)
        append(&names, text_object(tn_op_definition(tn_op_at(i))->name));
    return names;
}

const function call_functions[] = {
    {"bind_op", bind_op}, {"describe_op", describe_op}, {"op_names", op_names}, {0}};
