#include "cpu/lanes/avx512.h"

HL_INLINE hl_floats unit_floats(hl_lanes low, hl_lanes high)
{
    hl_lanes words[2];
    hl_zip(low, high, words);
    __m512d first = _mm512_castpd256_pd512((__m256d)_mm512_cvtepu64_ps((__m512i)words[0]));
    __m512d second = _mm512_castpd256_pd512((__m256d)_mm512_cvtepu64_ps((__m512i)words[1]));
    __m512i pairs = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    return (hl_floats)_mm512_permutex2var_pd(first, pairs, second) * 0x1p-64F;
}

HL_INLINE void unit_doubles(hl_lanes low, hl_lanes high, hl_doubles units[2])
{
    hl_lanes words[2];
    hl_zip(low, high, words);
    units[0] = _mm512_cvtepu64_pd((__m512i)words[0]) * 0x1p-64;
    units[1] = _mm512_cvtepu64_pd((__m512i)words[1]) * 0x1p-64;
}

#include "ops/uniform/body.h"

const hl_uniform_backend hl_uniform_avx512 = {hash_float32, hash_float64};
