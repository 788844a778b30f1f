/* All that a program needs. A plugin includes <tenon/author.h> instead.
 *
 * These rules hold in every header, unless a declaration says otherwise.
 *
 * Ownership. A call borrows its arguments, and copies any text or options that it keeps. A tensor
 * that it gives, as its result or through a pointer, is a new reference. That belongs to the
 * thread's innermost scope or, if none is open, to the caller. Any other object that a call makes
 * belongs to the caller, who ends it with its `_free`; that does nothing for NULL. Devices and ops
 * live as long as the process.
 *
 * Failure. A call gives a tn_status or an error tensor, and tn_last_error has the message. The
 * library never aborts or exits.
 *
 * Order. A path or a stream comes first. Then come the object that is acted on or written, the
 * other inputs, the options, and last the pointers for results. An array is followed by its count,
 * and a callback is given its `context` first. An op's arguments follow the Array API standard,
 * or else PyTorch. Axes may be negative, and then count from the end.
 *
 * Lists. A call that ends in `_at` takes a position from 0, and gives NULL, false or a failure
 * past the last.
 *
 * Structs. NULL options are the defaults. Make a struct that has `reserved` with an initialiser,
 * which leaves that zero. Later versions put new fields there, so a call refuses a struct in which
 * it is not zero, and may set it in one that it fills in.
 *
 * Threads. Scopes, the last error, traces and the modes are per thread. Threads may read the same
 * tensors at once. A tensor that is being written, a model, an optimiser or a KV cache is for one
 * thread at a time. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/autograd.h>
#include <tenon/check.h>
#include <tenon/checkpoint.h>
#include <tenon/distributed.h>
#include <tenon/dlpack.h>
#include <tenon/drift.h>
#include <tenon/extent.h>
#include <tenon/graph.h>
#include <tenon/io.h>
#include <tenon/layer.h>
#include <tenon/live.h>
#include <tenon/network.h>
#include <tenon/op.h>
#include <tenon/ops.h>
#include <tenon/optimizer.h>
#include <tenon/profile.h>
#include <tenon/settings.h>
#include <tenon/sparse.h>
#include <tenon/tensor.h>

#endif
