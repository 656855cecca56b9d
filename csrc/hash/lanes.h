/*
 * What the headers of this folder compute on: `hl_lanes`, one 32-bit word of each of HL_LANES
 * messages. It is a plain word, as CUDA wants, unless a back end has made it a vector first. A back
 * end may likewise bring its own form of any operation below.
 */
#ifndef HL_HASH_LANES_H
#define HL_HASH_LANES_H

#include <stdint.h>
#ifndef __CUDACC__ /* CUDA has these built in, and NVRTC cannot find them */
#include <math.h>
#include <stdbool.h>
#include <string.h>
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "hashlayer needs a little-endian machine"
#endif

#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif

#if defined(__CUDACC__)
#define HL_INLINE static __device__ __forceinline__
#define HL_UNROLL _Pragma("unroll")
#elif defined(                                                                                     \
    __SANITIZE_ADDRESS__) /* checks in thousands of unrolled steps take minutes to build */
#define HL_INLINE static inline
#define HL_UNROLL
#elif defined(__clang__) /* its plain pragma unrolls in part, before inlining has shown the count  \
                          */
#define HL_INLINE static inline __attribute__((always_inline))
#define HL_UNROLL _Pragma("clang loop unroll(full)")
#else
#define HL_INLINE static inline __attribute__((always_inline))
#define HL_UNROLL _Pragma("GCC unroll 64")
#endif

#ifndef HL_LANES
#define HL_LANES 1
typedef uint32_t hl_lanes;
#endif

HL_INLINE hl_lanes hl_rotate(hl_lanes x, int bits)
{
#ifdef HL_SWAP_HALVES
    if (bits == 16)
        return (hl_lanes)HL_SWAP_HALVES(x);
#endif
    return x << bits | x >> (32 - bits);
}

/* `function` is a macro of three arguments, made of bitwise operators. */
#ifndef HL_LOGIC
#define HL_LOGIC(function, x, y, z) function(x, y, z)
#endif

/* Makes the compiler finish `x` here, instead of regrouping it into later sums. */
#ifndef HL_PIN
#define HL_PIN(x) (void)(x)
#endif

HL_INLINE hl_lanes hl_splat(uint32_t word)
{
    hl_lanes zero = {0};
    return zero + word;
}

#endif
