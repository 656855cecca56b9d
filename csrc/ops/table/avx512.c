#define HL_WAYS 6 /* a seventh would spill, since a group is live throughout */
#include "cpu/lanes/avx512.h"

HL_INLINE void interleave(hl_lanes a, hl_lanes b, hl_lanes merged[2])
{
    __m512i order = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    merged[0] = (hl_lanes)_mm512_permutex2var_epi64((__m512i)a, order, (__m512i)b);
    merged[1] = (hl_lanes)_mm512_permutex2var_epi64((__m512i)a, order + 4, (__m512i)b);
}

#include "ops/table/body.h"

const hl_table_backend hl_table_avx512 = {fill, hash, shorts};
