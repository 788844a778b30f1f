/* SwiGLU on contiguous float32, with AVX-512 or AVX2. Anything else is left to the lowering, which
 * is one pass too, and follows strides with no copy. */
#include "swiglu.h"

#include <string.h>
#include <strings.h>

enum { ELEMENTS_A_RUN = 1 << 14 };

typedef void (*loop)(void *addresses, int64_t begin, int64_t end);

#ifdef __x86_64__
/* The last elements go through a whole vector too, so no result depends on its place. */
#define LOOP(isa, features, lanes, exponential) \
    typedef float isa##_vector __attribute__((vector_size(4 * lanes))); \
    __attribute__((target(features))) isa##_vector exponential(isa##_vector); \
    __attribute__((target(features), always_inline)) static inline void isa##_step( \
        const tn_addresses *at, int64_t i, size_t bytes) \
    { \
        isa##_vector gate = {0}, up = {0}, grad = {0}, result; \
        memcpy(&gate, (const float *)at->inputs[GATE] + i, bytes); \
        isa##_vector open = 1 / (exponential(-gate) + 1); \
        memcpy(&up, (const float *)at->inputs[UP] + i, bytes); \
        if (at->inputs[GRAD]) { \
            memcpy(&grad, (const float *)at->inputs[GRAD] + i, bytes); \
            result = grad * (gate * open); \
            memcpy((float *)at->outputs[UP] + i, &result, bytes); \
            result = grad * up * (open * (gate * (1 - open) + 1)); \
        } else { \
            result = gate * open * up; \
        } \
        memcpy((float *)at->outputs[0] + i, &result, bytes); \
    } \
    __attribute__((target(features))) static void isa##_loop(void *at, int64_t i, int64_t end) \
    { \
        for (; i + lanes <= end; i += lanes) \
            isa##_step(at, i, sizeof(isa##_vector)); \
        if (i < end) \
            isa##_step(at, i, (size_t)(end - i) * sizeof(float)); \
    }

/* sleef.h declares these only where the whole file is compiled for their instruction set. */
LOOP(avx512, "avx512f", 16, Sleef_finz_expf16_u10avx512f)
LOOP(avx2, "avx2,fma", 8, Sleef_finz_expf8_u10avx2)

static loop choose_loop(void)
{
    const char *isa = tn_setting("TENON_CPU_ISA");
    if (isa && strcasecmp(isa, "baseline") == 0)
        return NULL;
    if (__builtin_cpu_supports("avx512f") && !(isa && strcasecmp(isa, "avx2") == 0))
        return avx512_loop;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? avx2_loop : NULL;
}
#else
static loop choose_loop(void)
{
    return NULL;
}
#endif

tn_status swiglu_on_cpu(void *device, const tn_op_call *call)
{
    (void)device;
    int64_t count = tn_element_count(call->outputs[0]);
    loop run = tn_dtype_of(call->outputs[0]) == TN_FLOAT32 ? choose_loop() : NULL;
    for (int i = 0; i < call->input_count; i++)
        if (!run || !tn_is_contiguous(call->inputs[i]) ||
            tn_element_count(call->inputs[i]) != count)
            return TN_ERROR_UNSUPPORTED;
    tn_addresses at;
    tn_status status = tn_host_addresses(call, &at);
    if (!status)
        tn_parallel_runs(count, ELEMENTS_A_RUN, run, &at);
    return status;
}
