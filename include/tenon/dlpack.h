/* Sharing memory with other code: a caller's own buffer, and DLPack 1.x.
 *
 * Autograd notices only the writes made through a tensor and its views: not those of other code,
 * nor those through a second borrowing of the same memory. */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* For tn_borrow. */
typedef struct tn_borrow_options {
    const int64_t *strides; /* in elements, one for each axis; NULL for row-major */
    tn_device *device;      /* whose memory it is; NULL for the host's */
    bool read_only;         /* writes to the tensor are refused */
    bool may_copy;          /* copies data that cannot be shared, where the default is to fail */
    /* Called exactly once, on any thread, when no tensor and no pending work needs the memory:
     * during the call itself if that fails or copies. */
    void (*release)(void *context);
    void *context;
    uint64_t reserved[4];
} tn_borrow_options;

/* A tensor over the caller's memory, whose first element is at `data`. Host memory goes to the
 * selected device if that computes in host memory, and otherwise to cpu. Data cannot be shared if
 * it is not aligned to its element, or holds a bool that is neither 0 nor 1. */
TN_API tn_tensor *tn_borrow(void *data, tn_shape shape, tn_dtype dtype,
                            const tn_borrow_options *options);

/* ---- DLPack. The names are Tenon's own, so that any dlpack.h can be included too. ---- */

/* DLPack's device types. */
enum { TN_DLPACK_CPU = 1, TN_DLPACK_CUDA = 2, TN_DLPACK_CUDA_HOST = 3 };
/* Its type codes. */
enum { TN_DLPACK_INT, TN_DLPACK_UINT, TN_DLPACK_FLOAT, TN_DLPACK_BFLOAT = 4, TN_DLPACK_BOOL = 6 };
/* Its flags. */
enum { TN_DLPACK_READ_ONLY = 1 };

/* DLManagedTensorVersioned, byte for byte: cast a pointer to one into a pointer to the other. */
typedef struct tn_dlpack {
    uint32_t major_version, minor_version;
    void *context;
    void (*deleter)(struct tn_dlpack *self);
    uint64_t flags;

    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL for row-major */
    uint64_t byte_offset;
} tn_dlpack;

/* For tn_to_dlpack and tn_from_dlpack. */
typedef struct tn_dlpack_options {
    /* The other side's stream, for memory on a device that has streams: a cudaStream_t. */
    void *stream;
    bool may_copy; /* for tn_from_dlpack, as for tn_borrow */
    uint64_t reserved[4];
} tn_dlpack_options;

/* Shares the memory of `x` until the consumer calls the deleter, which it does once its own work on
 * that memory has ended, or is queued on the default stream. Waits for pending work or, given a
 * stream, makes the stream wait instead. A tensor that needs a gradient is marked read-only. */
TN_API tn_status tn_to_dlpack(tn_tensor *x, const tn_dlpack_options *options, tn_dlpack **shared);

/* Takes `shared` over, even if it fails, and calls its deleter as tn_borrow calls `release`. The
 * device's later work waits for what the stream holds now; by default that is the default stream.
 */
TN_API tn_tensor *tn_from_dlpack(tn_dlpack *shared, const tn_dlpack_options *options);

TN_END_DECLS

#endif
