#include "cpu/lanes/avx2.h"

HL_INLINE void interleave(hl_lanes a, hl_lanes b, hl_lanes merged[2])
{
    __m256i even = _mm256_unpacklo_epi64((__m256i)a, (__m256i)b);
    __m256i odd = _mm256_unpackhi_epi64((__m256i)a, (__m256i)b);
    merged[0] = (hl_lanes)_mm256_permute2x128_si256(even, odd, 0x20);
    merged[1] = (hl_lanes)_mm256_permute2x128_si256(even, odd, 0x31);
}

#include "ops/table/body.h"

const hl_table_backend hl_table_avx2 = {fill, hash, shorts};
