/* Four lanes, in SSE2 or NEON. Include it before anything of hash/. */
#ifndef HL_CPU_LANES_PORTABLE_H
#define HL_CPU_LANES_PORTABLE_H

#define HL_LANES 4

#if defined(__x86_64__)
#include <emmintrin.h>

#ifndef HL_WAYS
#define HL_WAYS 3 /* as many as sixteen registers hold */
#endif
#define HL_LACKS_SELECT

#define HL_SWAP_HALVES(x) _mm_shufflehi_epi16(_mm_shufflelo_epi16((__m128i)(x), 0xb1), 0xb1)

#include "cpu/lanes/vector.h"

HL_INLINE void hl_unzip(hl_lanes first, hl_lanes second, hl_lanes *low, hl_lanes *high)
{
    *low = (hl_lanes)_mm_shuffle_ps((__m128)first, (__m128)second, 0x88);
    *high = (hl_lanes)_mm_shuffle_ps((__m128)first, (__m128)second, 0xdd);
}

HL_INLINE void hl_zip(hl_lanes low, hl_lanes high, hl_lanes items[2])
{
    items[0] = (hl_lanes)_mm_unpacklo_epi32((__m128i)low, (__m128i)high);
    items[1] = (hl_lanes)_mm_unpackhi_epi32((__m128i)low, (__m128i)high);
}

#define hl_min_floats _mm_min_ps
#define hl_min_doubles _mm_min_pd

#elif defined(__aarch64__)
#include <arm_neon.h>

#ifndef HL_WAYS
#define HL_WAYS 6
#endif

#include "cpu/lanes/vector.h"

HL_INLINE void hl_unzip(hl_lanes first, hl_lanes second, hl_lanes *low, hl_lanes *high)
{
    *low = vuzp1q_u32(first, second);
    *high = vuzp2q_u32(first, second);
}

HL_INLINE void hl_zip(hl_lanes low, hl_lanes high, hl_lanes items[2])
{
    items[0] = vzip1q_u32(low, high);
    items[1] = vzip2q_u32(low, high);
}

#define hl_min_floats vminq_f32
#define hl_min_doubles vminq_f64

#else
#error "hashlayer builds on x86-64 and aarch64"
#endif

#endif
