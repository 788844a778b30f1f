/* What a backend implements: memory, and five kinds of kernel. */
#ifndef TENON_BACKEND_H
#define TENON_BACKEND_H

#include <tenon/program.h>
#include <tenon/settings.h>

TN_BEGIN_DECLS

/* Every kernel walks a space of positions p, `launch->shape`. An operand's element at p is number
 * offset + sum(p[axis] * strides[axis]) of its buffer.
 *
 * The core has already checked shapes and dtypes, broadcast the inputs and merged the axes that it
 * could. The rank is at least 1 and no size is 0. Strides may be negative or zero, and an offset
 * is aligned only to its element. An output overlaps neither itself nor another operand, except
 * that a map's output may be exactly one of its inputs: read all of a position's inputs before
 * writing any of its outputs.
 *
 * The same values, shapes and strides must give the same bits on every run, wherever the operands
 * lie in memory. */
typedef enum tn_kernel_kind {
    /* outputs[..][p] = program(inputs[..][p]) */
    TN_KERNEL_MAP,

    /* Folds the program's one output, which is int64, uint64, float32 or float64, over the last
     * `inner_rank` axes (at least one). The result is cast to `output_dtype`. The output's strides
     * are 0 on those axes. There may be no others. */
    TN_KERNEL_REDUCE,

    /* The space is (batch axes..., M, N, K), and outputs[0][p] is the sum over K of
     * inputs[0][p] * inputs[1][p]. So the first has stride 0 on N, the second on M, and the output
     * on K. The output is contiguous. The strides of an axis of size 1 are 0.
     * Both inputs have `dtype`, which is never bool. Half types multiply and add in float32, and
     * `output_dtype` is `dtype` or, for those, float32.
     * With a program, the epilogue, the output is what that gives instead. Its input 0 is the sum
     * (float32 for half types), and its input i is inputs[i + 1], whose stride on K is 0. A
     * backend may decline any epilogue, in `prepare` or, before it does any work, in `launch`. */
    TN_KERNEL_MATMUL,

    /* outputs[0][p] = the element i * index_stride after inputs[0][p], where i is inputs[1][p],
     * an int64. */
    TN_KERNEL_GATHER,

    /* Writes inputs[0][p] to, or with TN_FOLD_SUM adds it to, the element i * index_stride after
     * outputs[0][p], where i is inputs[1][p], an int64. The output's strides are 0 on the last
     * axis and on no other that is longer than 1, so only positions that differ in the last axis
     * alone can meet. The last of them wins a write. Sums are never of bool or a half type. */
    TN_KERNEL_SCATTER,
} tn_kernel_kind;

/* How a reduce combines its values, or a scatter its writes. */
typedef enum tn_fold {
    TN_FOLD_NONE,
    TN_FOLD_SUM, /* from +0. A long reduce is blocked or pairwise along every axis */
    TN_FOLD_PRODUCT,
    TN_FOLD_MAX, /* as TN_OPCODE_MAXIMUM */
    TN_FOLD_MIN,
    /* The row-major position, within the folded axes, of the first NaN, else of the first
     * extreme. The two zeros tie. The output is int64. */
    TN_FOLD_ARGMAX,
    TN_FOLD_ARGMIN,
} tn_fold;

/* What a kernel computes, whatever the sizes, strides and immediates. It outlives the kernel. */
typedef struct tn_kernel_spec {
    tn_kernel_kind kind;
    tn_fold fold;              /* reduce and scatter */
    tn_dtype dtype;            /* matmul, gather and scatter: of the data */
    tn_dtype output_dtype;     /* every kind but map */
    const tn_program *program; /* NULL where the kind has none */
} tn_kernel_spec;

/* One input or output of a launch. */
typedef struct tn_operand {
    void *buffer;           /* a handle from `alloc` */
    int64_t offset;         /* in elements */
    const int64_t *strides; /* in elements, one for each axis of the launch */
    tn_dtype dtype;
} tn_operand;

/* The arguments of one run of a kernel. Valid only during `launch`. */
typedef struct tn_launch {
    int rank; /* at most TN_MAX_LAUNCH_RANK */
    int inner_rank;
    const int64_t *shape;
    int input_count;
    int output_count;
    const tn_operand *inputs;
    const tn_operand *outputs;
    const tn_number *immediates;
    /* Gather and scatter. An index i is valid if index_minimum <= i < index_limit, and a negative
     * one then stands for i + index_limit. Any other touches no memory and is reported with
     * tn_fail_index, by `launch` itself or by the next `sync`. A gather gives 0 for it. */
    int64_t index_stride;
    int64_t index_minimum;
    int64_t index_limit;
} tn_launch;

/* A launch may have one more axis than a tensor, as a matrix product's K is. */
#define TN_MAX_LAUNCH_RANK (TN_MAX_RANK + 1)

/* Sets the message for an index out of range, and returns TN_ERROR_INDEX. */
TN_API tn_status tn_fail_index(int64_t index, int64_t limit);

/* What `alloc` is asked for. */
typedef enum tn_memory_kind {
    TN_MEMORY_DEVICE,
    TN_MEMORY_MAPPED, /* kernels and host code reach the same bytes */
} tn_memory_kind;

/* One end of a copy: a buffer of the device, or else host memory. */
typedef struct tn_place {
    void *buffer;  /* NULL for host memory */
    size_t offset; /* into `buffer`, in bytes */
    void *host;
} tn_place;

/* Filled in by `open`. It starts as zeros. */
typedef struct tn_device_info {
    char description[256]; /* one line for people: the model, the instruction set */
    bool host_memory; /* a buffer's handle is a host pointer, and any host pointer is a handle */
    bool emulated;
    bool unpooled; /* allocate every buffer afresh at its exact size, so that overruns show */
} tn_device_info;

/* What the `order` slot is asked for. */
typedef enum tn_order {
    TN_ORDER_AFTER_STREAM,  /* the device's later work waits for what the stream holds now */
    TN_ORDER_BEFORE_STREAM, /* the stream's later work waits for what the device holds now */
    TN_ORDER_BEFORE_HOST,   /* the caller waits; a failure of the work is left for `sync` */
} tn_order;

struct tn_cuda_kernel;

/* A slot that fails returns what tn_fail returned. Any thread may call any slot, several at once,
 * between `open` and `close`. Work on a device happens in the order of the calls, and may finish
 * after they return. The table only grows at its end, and a new slot is optional. */
typedef struct tn_backend {
    size_t size;      /* sizeof(tn_backend) */
    const char *name; /* lower-case letters, digits and underscores */

    /* Counts the devices, or fails with the reason why there is none. */
    tn_status (*probe)(int *count);
    tn_status (*open)(int index, void **device, tn_device_info *info);
    void (*close)(void *device);

    /* `bytes` is not 0. Gives a handle that is not NULL and, for mapped memory, its host address.
     * TN_ERROR_MEMORY makes the core empty its pool and try once more. */
    tn_status (*alloc)(void *device, size_t bytes, tn_memory_kind kind, void **buffer, void **host);
    /* Work that uses the buffer may still be pending. */
    void (*free)(void *device, void *buffer, size_t bytes, tn_memory_kind kind);
    /* At least one end is a buffer. On return, a host source may be changed and a host destination
     * holds the data. */
    tn_status (*copy)(void *device, tn_place to, tn_place from, size_t bytes);

    /* Called once for each spec and device. TN_ERROR_UNSUPPORTED declines. */
    tn_status (*prepare)(void *device, const tn_kernel_spec *spec, void **kernel);
    /* TN_ERROR_MEMORY, from this or `prepare`, makes the core empty its pool and try once more. So
     * a map or a scatter that gives it must have written nothing. */
    tn_status (*launch)(void *device, void *kernel, const tn_launch *launch);
    void (*release)(void *device, void *kernel);

    /* Waits for all work. Returns, once, the first failure of that work. */
    tn_status (*sync)(void *device);

    /* Optional, for sharing memory with other libraries. DLPack's device types for ordinary and
     * for mapped memory, or 0. The first promises that a handle is an address on DLPack's device
     * of the same index, and that any address there is a handle. `host_memory` needs neither. */
    int32_t dlpack_type, dlpack_mapped_type;
    /* Orders the device's work with a stream of another library, such as a cudaStream_t. */
    tn_status (*order)(void *device, tn_order order, void *stream);

    /* Optional, for a backend that runs plugins' CUDA kernels: the two calls of <tenon/cuda.h>. */
    tn_status (*cuda_launch)(void *device, const struct tn_cuda_kernel *kernel,
                             const void *parameters);
    tn_status (*cuda_with_stream)(void *device, tn_status (*work)(void *context, void *stream),
                                  void *context);
} tn_backend;

TN_END_DECLS

#endif
