/* Element types, their bits and the casts between them. All inline PTX is here. */

#define DEVICE static __device__ __forceinline__

/* Asking for just one block a multiprocessor stops the assembler from spilling to fit more, which
 * it does with 64-bit indices. */
#define KERNEL(name, threads) \
    extern "C" __global__ void __launch_bounds__(threads, sizeof(Index) == 8 ? 1 : 0) \
        name(const __grid_constant__ cuda_parameters p)

/* The tests assemble every skeleton and all inline PTX for several GPUs. */
#define TENON_EMULATOR_SKIP_ASSEMBLER

#if defined(TENON_EMULATOR_HOST)
#define PTX_ARCHITECTURE 0
#else
#define PTX_ARCHITECTURE __CUDA_ARCH__
#pragma nv_diag_suppress declared_but_not_referenced
#endif

typedef signed char int8;
typedef short int16;
typedef int int32;
typedef long long int64;
typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned uint32;
typedef unsigned long long uint64;
typedef float float32;
typedef double float64;
struct float16 {
    uint16 bits;
};
struct bfloat16 {
    uint16 bits;
};

/* Positions, and offsets in elements. */
typedef INDEX_TYPE Index;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_real = is_same<T, float32> || is_same<T, float64>;
template <class T> constexpr bool is_half = is_same<T, float16> || is_same<T, bfloat16>;
template <class T> constexpr bool is_signed = T(-1) < T(0);

template <bool FIRST, class A, class B> struct Choice {
    typedef A Type;
};
template <class A, class B> struct Choice<false, A, B> {
    typedef B Type;
};

/* Holds T's bits, and wraps where T would overflow. */
template <class T> using Bits = typename Choice<sizeof(T) == 8, uint64, uint32>::Type;

template <class T> DEVICE T lesser(T a, T b)
{
    return a < b ? a : b;
}

template <class T> DEVICE Bits<T> to_bits(T x)
{
    if constexpr (is_same<T, float32>)
        return __float_as_uint(x);
    else if constexpr (is_same<T, float64>)
        return (uint64)__double_as_longlong(x);
    else if constexpr (is_half<T>)
        return x.bits;
    else
        return (Bits<T>)x & (~Bits<T>(0) >> 8 * (sizeof(Bits<T>) - sizeof(T)));
}

/* Ignores the bits above T's. */
template <class T> DEVICE T from_bits(uint64 bits)
{
    if constexpr (is_same<T, float32>)
        return __uint_as_float((uint32)bits);
    else if constexpr (is_same<T, float64>)
        return __longlong_as_double((int64)bits);
    else if constexpr (is_half<T>)
        return T{(uint16)bits};
    else if constexpr (is_same<T, bool>)
        return (uint8)bits != 0;
    else
        return (T)bits;
}

template <class T> DEVICE T highest()
{
    if constexpr (is_real<T>)
        return (T)__uint_as_float(0x7f800000);
    else
        return (T)(~0ULL >> (64 - 8 * sizeof(T) + is_signed<T>));
}

template <class T> DEVICE T lowest()
{
    if constexpr (is_real<T>)
        return -highest<T>();
    else
        return (T)~highest<T>();
}

DEVICE float32 widen(bfloat16 x)
{
    return __uint_as_float((uint32)x.bits << 16);
}

DEVICE float32 widen(float16 x)
{
#if PTX_ARCHITECTURE
    float32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    /* The instruction need not keep the sign of a NaN, which signbit and copysign read. */
    return __uint_as_float(__float_as_uint(wide) | (x.bits & 0x8000U) << 16);
#else
    uint32 magnitude = (x.bits & 0x7fffU) << 13;
    magnitude = magnitude >= 0x0f800000 ? magnitude | 0x7f800000
                                        : __float_as_uint(__uint_as_float(magnitude) * 0x1p112f);
    return __uint_as_float((x.bits & 0x8000U) << 16 | magnitude);
#endif
}

DEVICE bfloat16 to_bfloat16(float32 x)
{
#if PTX_ARCHITECTURE >= 800
    bfloat16 narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
#else
    uint32 bits = __float_as_uint(x);
    return {(uint16)(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
}

DEVICE float16 to_float16(float32 x)
{
#if PTX_ARCHITECTURE
    float16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
#else
    float32 size = fabsf(x);
    uint32 bits = __float_as_uint(size);
    uint32 magnitude = x != x             ? 0x7fff
                       : size >= 65520.0f ? 0x7c00
                       : size < 0x1p-14f  ? (uint32)rintf(size * 0x1p24f)
                                          : (bits - 0x38000000 + 0xfff + (bits >> 13 & 1)) >> 13;
    return {(uint16)((__float_as_uint(x) >> 16 & 0x8000) | magnitude)};
#endif
}

#if PTX_ARCHITECTURE >= 800
DEVICE float32 op_maximum(float32 a, float32 b)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

DEVICE float32 op_minimum(float32 a, float32 b)
{
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

template <class To, class From> DEVICE To cast(From x)
{
    if constexpr (is_same<To, From>)
        return x;
    else if constexpr (is_half<From>)
        return cast<To>(widen(x));
    else if constexpr (is_same<To, float16>)
        return to_float16((float32)x);
    else if constexpr (is_same<To, bfloat16>)
        return to_bfloat16((float32)x);
    else if constexpr (is_same<To, bool>)
        return x != 0;
    else if constexpr (is_real<From> && !is_real<To>)
        return x != x                     ? To(0)
               : x >= (From)highest<To>() ? highest<To>()
               : x <= (From)lowest<To>()  ? lowest<To>()
                                          : (To)x;
    else
        return (To)x;
}
