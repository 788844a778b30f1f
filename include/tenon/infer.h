/* Helpers for a record's `infer`. */
#ifndef TENON_INFER_H
#define TENON_INFER_H

#include <tenon/op.h>

TN_BEGIN_DECLS

/* A whole `infer` for an element-wise op: the inputs broadcast, and meet in their promoted dtype,
 * which is the result's. */
TN_API tn_status tn_infer_promoted(const tn_op_call *call, tn_inference *inference);
/* The same, but integers and bool become float32. */
TN_API tn_status tn_infer_float(const tn_op_call *call, tn_inference *inference);

/* Holds the inputs to a signature, and gives the outputs. A matrix product is "...mk,kn->...mn".
 *
 * Each letter is an axis, and has one size wherever it stands. "..." is any leading axes, the same
 * wherever it stands. There is a term for every input, and one that was left out is not checked.
 * The outputs use only what an input has bound; add any other by hand afterwards.
 *
 * The inputs meet in their promoted dtype, or float32 if that is no float, and the outputs have it.
 * To spare an input, such as indices, first set its bit in `inference->unconverted`. */
TN_API tn_status tn_infer_signature(const tn_op_call *call, const char *signature,
                                    tn_inference *inference);

/* Turns an axis of `x`, which may count from the end, into one that counts from 0. */
TN_API tn_status tn_infer_axis(const tn_tensor *x, int64_t given, int *axis);

/* Widens `shape` so that `other` broadcasts to it, or fails and names both. */
TN_API tn_status tn_infer_broadcast(tn_shape *shape, tn_shape other);

TN_END_DECLS

#endif
