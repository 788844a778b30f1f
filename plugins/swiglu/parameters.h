/* The parameters of SwiGLU's CUDA kernels, as both C and NVRTC read them. */
#ifndef __CUDACC_RTC__
#include <stdint.h>
#endif

enum { SWIGLU_BLOCK = 256, SWIGLU_STEPS = 4, SWIGLU_INPUTS = 3, SWIGLU_MAX_RANK = 16 };

typedef struct swiglu_parameters {
    const void *inputs[SWIGLU_INPUTS]; /* gate, up, and the gradient of the result */
    void *outputs[2];
    int64_t count;
    int64_t rank; /* at least 1 */
    struct {
        int64_t size;
        int64_t strides[SWIGLU_INPUTS];
    } axes[SWIGLU_MAX_RANK]; /* the innermost first */
} swiglu_parameters;
