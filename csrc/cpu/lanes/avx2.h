/* Eight lanes. Include it before anything of hash/. */
#ifndef HL_CPU_LANES_AVX2_H
#define HL_CPU_LANES_AVX2_H

#include <immintrin.h>

#define HL_LANES 8
#ifndef HL_WAYS
#define HL_WAYS 3 /* as many as sixteen registers hold */
#endif
#define HL_LACKS_SELECT

/* By 16 bits, one shuffle does for two shifts and an or. */
#define HL_SWAP_HALVES(x)                                                                          \
    _mm256_shuffle_epi8((__m256i)(x), _mm256_setr_epi64x(0x0504070601000302, 0x0d0c0f0e09080b0a,   \
                                                         0x0504070601000302, 0x0d0c0f0e09080b0a))

#include "cpu/lanes/vector.h"

HL_INLINE void hl_unzip(hl_lanes first, hl_lanes second, hl_lanes *low, hl_lanes *high)
{
    *low = (hl_lanes)_mm256_shuffle_ps((__m256)first, (__m256)second, 0x88);
    *high = (hl_lanes)_mm256_shuffle_ps((__m256)first, (__m256)second, 0xdd);
}

HL_INLINE void hl_zip(hl_lanes low, hl_lanes high, hl_lanes items[2])
{
    items[0] = (hl_lanes)_mm256_unpacklo_epi32((__m256i)low, (__m256i)high);
    items[1] = (hl_lanes)_mm256_unpackhi_epi32((__m256i)low, (__m256i)high);
}

#define hl_min_floats _mm256_min_ps
#define hl_min_doubles _mm256_min_pd

#endif
