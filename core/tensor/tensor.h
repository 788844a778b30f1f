/* What a tensor is made of. Unless its comment says otherwise, a function here that returns one
 * follows the public rule: it gives a new reference in the current scope, or an error tensor. */
#ifndef TENON_TENSOR_TENSOR_H
#define TENON_TENSOR_TENSOR_H

#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"
#include "device/device.h"

#include <tenon/tensor.h>

typedef enum tn_form {
    TN_FORM_STORED, /* an empty one has no storage */
    TN_FORM_SCALAR,
    TN_FORM_TRACED, /* a value of the scalar program being built */
    TN_FORM_SHAPE,  /* only a shape, a dtype and a device */
    /* These come last, so that one comparison finds them all. */
    TN_FORM_SYMBOL, /* a value of a graph that is being traced */
    TN_FORM_SPARSE, /* it has no storage of its own, and the history of its values */
    TN_FORM_ERROR,
} tn_form;

/* The start of an autograd node, which a higher floor defines. */
typedef struct tn_history {
    _Atomic int64_t references;
    void (*destroy)(struct tn_history *history);
} tn_history;

typedef struct tn_layout {
    tn_shape shape;
    int64_t strides[TN_MAX_RANK];
    int64_t offset;
} tn_layout;

/* Nothing but the counts changes once a tensor has been handed out. */
struct tn_tensor {
    _Atomic uint64_t references; /* callers' in the low half, scopes' in the high */
    tn_form form;
    tn_dtype dtype;
    bool contiguous;
    bool detached; /* may be written even if its base needs a gradient */
    int output;    /* which of its history's outputs it is */
    tn_history *history;
    tn_device *device;
    tn_storage *storage;
    int64_t count;
    union {
        tn_number scalar; /* float64 or int64 */
        int value;
        struct {
            uint32_t trace;
            int value;
        } symbol;
        struct {
            tn_status status;
            const char *message;
        } error;
        struct {
            tn_tensor *keys;   /* int64 (entries): their row-major positions, rising */
            tn_tensor *values; /* (entries) */
        } sparse;
    };
    tn_layout layout;
};

#define TN_CALLER_REFERENCE UINT64_C(1)
#define TN_SCOPE_REFERENCE (UINT64_C(1) << 32)

/* ---- These give a reference that belongs to the caller, whatever scope is open. ---- */

/* Contiguous and uninitialised. The shape has passed tn_check_shape. */
tn_status tn_tensor_allocate(tn_device *device, tn_memory_kind kind, const tn_shape *shape,
                             tn_dtype dtype, tn_tensor **result);

/* The same values, with no history; NULL if there is no memory. */
tn_tensor *tn_tensor_alias(const tn_tensor *x);

/* The same for shape, dtype and device alone. */
tn_tensor *tn_tensor_outline(const tn_tensor *x);

/* Hands a reference that belongs to the caller on to the current scope, if one is open. `x` is new
 * or, for want of memory, NULL. */
tn_tensor *tn_adopt(tn_tensor *x);

void tn_tensor_drop(tn_tensor *x, uint64_t reference);
tn_tensor *tn_out_of_memory(void);

/* ---- These follow the public rule. ---- */

tn_tensor *tn_empty_on(tn_device *device, tn_memory_kind kind, tn_shape shape, tn_dtype dtype);
tn_tensor *tn_dataless(tn_form form, tn_shape shape, tn_dtype dtype, tn_device *device);
tn_tensor *tn_view(const tn_tensor *x, const tn_layout *layout);
tn_tensor *tn_tensor_over(tn_storage *storage, const tn_layout *layout, tn_dtype dtype);

/* A sparse tensor that holds these two. It has checked nothing but that they have not failed. */
tn_tensor *tn_sparse_over(tn_tensor *keys, tn_tensor *values, const tn_shape *shape);

/* Sets the message of a call that has no sparse form, after "`call`: " unless that is NULL. */
tn_status tn_refuse_sparse(const char *call);

/* Sets the message for a symbol that is used outside its trace. */
tn_status tn_refuse_symbol(void);

/* Told of each size of a symbol that C code reads, by a bit for its axis. It is set at start-up. */
extern void (*tn_size_watcher)(const tn_tensor *x, uint32_t axes);

/* The failure of `x`, or of its being NULL, as a new reference. */
tn_tensor *tn_pass_error(const tn_tensor *x);

static inline bool tn_failed(const tn_tensor *x)
{
    return !x || x->form == TN_FORM_ERROR;
}

static inline bool tn_has_sparse_form(const tn_tensor *x)
{
    return x && x->form == TN_FORM_SPARSE;
}

static inline tn_memory_kind tn_memory_of(const tn_tensor *x)
{
    return x->storage ? x->storage->kind : TN_MEMORY_DEVICE;
}

/* Makes a tensor that nobody else has yet output number `output` of `history`. */
void tn_set_history(tn_tensor *x, tn_history *history, int output);

/* ---- layout.c ---- */

void tn_layout_contiguous(tn_layout *layout, const tn_shape *shape);
bool tn_layout_is_contiguous(const tn_layout *layout);

/* Whether an axis is broadcast. */
bool tn_layout_repeats(const tn_layout *layout);

/* Whether the elements lie closer along some other axis than along the last, axes of size 1 aside.
 */
bool tn_layout_is_transposed(const tn_layout *layout);

/* Gives `layout` strides that leave no gaps, in the order of those of `model`, which has its shape.
 */
void tn_layout_pack_like(tn_layout *layout, const tn_layout *model);

/* The first element that a layout, which is not empty, reaches, and the number up to its last. */
void tn_layout_span(const tn_layout *layout, int64_t *first, int64_t *length);

/* The element at a row-major position. */
int64_t tn_layout_locate(const tn_layout *layout, int64_t position);

/* False only if two positions never share an element. */
bool tn_may_overlap_itself(const tn_layout *layout);

/* False only if two stored tensors share no element. */
bool tn_may_overlap(const tn_tensor *x, const tn_tensor *y);

/* False only if writing `written` element by element cannot change what is read of `read`. */
bool tn_may_clash(const tn_tensor *written, const tn_tensor *read);

/* ---- transfer.c: copies that run no kernel ---- */

/* Elements `first` to `first + count` of the storage of `x`. A download reports a failure of the
 * work that it waits for. */
tn_status tn_upload(tn_tensor *x, int64_t first, int64_t count, const void *data);
tn_status tn_download(const tn_tensor *x, int64_t first, int64_t count, void *data);

/* A copy on any device, with the same strides and the same offset within 256 bytes. */
tn_tensor *tn_transfer(const tn_tensor *x, tn_device *device, tn_memory_kind kind);

#endif
