/* DLPack's capsules, in version 1 and in the form from before it. */
#include "extension.h"

#include <stdlib.h>
#include <string.h>

static const char VERSIONED[] = "dltensor_versioned", LEGACY[] = "dltensor";

/* DLTensor, which is the end of a tn_dlpack. */
enum { TENSOR_BYTES = sizeof(tn_dlpack) - offsetof(tn_dlpack, data) };

/* DLManagedTensor. */
typedef struct legacy_tensor {
    char tensor[TENSOR_BYTES];
    void *context;
    void (*deleter)(struct legacy_tensor *self);
} legacy_tensor;

static char *tensor_in(tn_dlpack *shared)
{
    return (char *)shared + offsetof(tn_dlpack, data);
}

static void call_deleter(void *managed, bool versioned)
{
    tn_dlpack *shared = managed;
    legacy_tensor *legacy = managed;
    if (versioned && shared->deleter)
        shared->deleter(shared);
    else if (!versioned && legacy->deleter)
        legacy->deleter(legacy);
}

/* ---- Out ---- */

/* A consumer renames the capsule, and takes over the call of the deleter. */
static void drop_unused(PyObject *capsule)
{
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (versioned || PyCapsule_IsValid(capsule, LEGACY))
        call_deleter(PyCapsule_GetPointer(capsule, versioned ? VERSIONED : LEGACY), versioned);
}

static void delete_legacy(legacy_tensor *legacy)
{
    call_deleter(legacy->context, true);
    free(legacy);
}

static PyObject *legacy_capsule(tn_dlpack *shared)
{
    if (shared->flags & TN_DLPACK_READ_ONLY)
        return raise_as("SharingError", "the tensor is read-only or needs a gradient, which DLPack "
                                        "before version 1 cannot say; export a copy");
    legacy_tensor *legacy = malloc(sizeof *legacy);
    if (!legacy)
        return PyErr_NoMemory();
    *legacy = (legacy_tensor){.context = shared, .deleter = delete_legacy};
    memcpy(legacy->tensor, tensor_in(shared), TENSOR_BYTES);
    PyObject *capsule = PyCapsule_New(legacy, LEGACY, drop_unused);
    if (!capsule)
        free(legacy);
    return capsule;
}

/* (x, stream, versioned, copied) */
static PyObject *to_capsule(PyObject *arguments)
{
    enum { IS_COPIED = 2 };
    tn_tensor *x;
    PyObject *stream;
    int versioned, copied;
    if (!parse(arguments, "O&O!pp", as_tensor, &x, &PyLong_Type, &stream, &versioned, &copied))
        return NULL;
    tn_dlpack_options options = {.stream = PyLong_AsVoidPtr(stream)};
    if (PyErr_Occurred())
        return NULL;
    tn_dlpack *shared;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_to_dlpack(x, &options, &shared);
    PyEval_RestoreThread(thread);
    if (status == TN_ERROR_UNSUPPORTED)
        return raise_as("SharingError", "%s", tn_last_error());
    if (status)
        return raise_status(status);
    shared->flags |= copied ? IS_COPIED : 0;
    PyObject *capsule =
        versioned ? PyCapsule_New(shared, VERSIONED, drop_unused) : legacy_capsule(shared);
    if (!capsule)
        call_deleter(shared, true);
    return capsule;
}

/* (x): DLPack's type and number for its device; None if that shares no memory. */
static PyObject *dlpack_device(PyObject *arguments)
{
    tn_tensor *x;
    if (!parse(arguments, "O&", as_tensor, &x))
        return NULL;
    tn_dlpack *shared;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_to_dlpack(x, NULL, &shared);
    PyEval_RestoreThread(thread);
    if (status)
        return status_result(status == TN_ERROR_UNSUPPORTED ? TN_OK : status);
    PyObject *place = Py_BuildValue("(ii)", shared->device_type, shared->device_id);
    call_deleter(shared, true);
    return place;
}

/* ---- In ---- */

typedef struct capsule_loan {
    loan base;
    tn_dlpack shared; /* the producer's description, with a deleter that only ends the loan */
    void *managed;
    bool versioned;
} capsule_loan;

static void give_tensor_back(loan *base)
{
    capsule_loan *own = (capsule_loan *)base;
    call_deleter(own->managed, own->versioned);
    free(own);
}

static void end_capsule_loan(tn_dlpack *shared)
{
    end_loan(shared->context);
}

/* (capsule, may_copy) */
static PyObject *from_capsule(PyObject *arguments)
{
    PyObject *capsule;
    int may_copy;
    if (!parse(arguments, "Op", &capsule, &may_copy))
        return NULL;
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (!versioned && !PyCapsule_IsValid(capsule, LEGACY))
        return raise_as("ArgumentTypeError", "from_dlpack: it takes an object that has "
                                             "__dlpack__, or a capsule that has not been used");
    capsule_loan *own = malloc(sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    tn_dlpack *managed = PyCapsule_GetPointer(capsule, versioned ? VERSIONED : LEGACY);
    PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
    *own = (capsule_loan){{NULL, give_tensor_back}, {.major_version = 1}, managed, versioned};
    if (!versioned)
        memcpy(tensor_in(&own->shared), managed, TENSOR_BYTES);
    else if (managed->major_version == 1)
        own->shared = *managed;
    else /* only the start of its layout is known, and the library refuses it */
        own->shared.major_version = managed->major_version;
    own->shared.context = own;
    own->shared.deleter = end_capsule_loan;
    PyThreadState *thread = PyEval_SaveThread();
    tn_tensor *x = tn_from_dlpack(&own->shared, &(tn_dlpack_options){.may_copy = may_copy});
    PyEval_RestoreThread(thread);
    return wrap(x);
}

const function dlpack_functions[] = {{"to_capsule", to_capsule},
                                     {"dlpack_device", dlpack_device},
                                     {"from_capsule", from_capsule},
                                     {0}};
