/* Sixteen lanes. Include it before anything of hash/. */
#ifndef HL_CPU_LANES_AVX512_H
#define HL_CPU_LANES_AVX512_H

#include <immintrin.h>

#define HL_LANES 16
#ifndef HL_WAYS
#define HL_WAYS 7
#endif

/* The function, applied to three bit patterns, is its own truth table. It overwrites `z`. */
#define HL_LOGIC(function, x, y, z)                                                                \
    ((hl_lanes)_mm512_ternarylogic_epi32((__m512i)(z), (__m512i)(x), (__m512i)(y),                 \
                                         function(0xcc, 0xaa, 0xf0) & 0xff))

#include "cpu/lanes/vector.h"

HL_INLINE void hl_unzip(hl_lanes first, hl_lanes second, hl_lanes *low, hl_lanes *high)
{
    *low = (hl_lanes)_mm512_shuffle_ps((__m512)first, (__m512)second, 0x88);
    *high = (hl_lanes)_mm512_shuffle_ps((__m512)first, (__m512)second, 0xdd);
}

HL_INLINE void hl_zip(hl_lanes low, hl_lanes high, hl_lanes items[2])
{
    items[0] = (hl_lanes)_mm512_unpacklo_epi32((__m512i)low, (__m512i)high);
    items[1] = (hl_lanes)_mm512_unpackhi_epi32((__m512i)low, (__m512i)high);
}

#define hl_min_floats _mm512_min_ps
#define hl_min_doubles _mm512_min_pd

#endif
