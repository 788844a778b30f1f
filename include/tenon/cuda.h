/* A plugin's CUDA kernels. Nothing here needs nvcc, CUDA's headers or a link to its libraries. */
#ifndef TENON_CUDA_H
#define TENON_CUDA_H

#include <tenon/op.h>

TN_BEGIN_DECLS

/* TN_EMBED(source, TN_FILE("parameters.h") TN_FILE("kernels.cu")); at file scope defines the string
 * `source` as the text of those files, with their names and lines kept for NVRTC's messages. The
 * assembler reads them, from the working directory or a folder given with -I. */
#define TN_FILE(path) ".ascii \"\\n#line 1 \\\"" path "\\\"\\n\"\n.incbin \"" path "\"\n"
#define TN_EMBED(name, files) \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" files \
            ".byte 0\n.popsection"); \
    extern const char name[] __asm__(#name) __attribute__((visibility("hidden")))

/* One launch. NVRTC compiles each `definitions` and `source` once, as C++17 with no multiply-add
 * fused, and the result is kept on disk. It has no system headers, but int8_t to uint64_t, INFINITY
 * and NAN are defined, and __CUDACC_RTC__ tells a header that it is being read there. */
typedef struct tn_cuda_kernel {
    const char *source;      /* known by its address, so it never changes or goes away */
    const char *name;        /* of an extern "C" __global__ function that takes one struct */
    const char *definitions; /* text to put before the source, such as a typedef; may be NULL */
    int64_t grid[3];         /* with 0 in the first nothing runs; in the others 0 means 1 */
    int block[3];            /* 0 means 1 */
    int shared_bytes;        /* dynamic shared memory, up to 48 KiB */
    uint64_t reserved[4];
} tn_cuda_kernel;

/* Queues the kernel on the stream of the call's device, with a copy of `parameters`. Declare that
 * struct in a header that both sides read, so that they cannot disagree. */
TN_API tn_status tn_cuda_launch(const tn_op_call *call, const tn_cuda_kernel *kernel,
                                const void *parameters);

/* For CUDA's own libraries: calls `work` with the call's device current, and gives its status.
 * `stream` is a cudaStream_t. Queue everything on it, and there is no need to wait. */
TN_API tn_status tn_cuda_with_stream(const tn_op_call *call,
                                     tn_status (*work)(void *context, void *stream), void *context);

TN_END_DECLS

#endif
