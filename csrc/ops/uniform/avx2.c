#include "cpu/lanes/avx2.h"

#include "ops/uniform/convert.h"

HL_INLINE hl_floats unit_floats(hl_lanes low, hl_lanes high)
{
    hl_doubles units[2];
    unit_doubles_for_floats(low, high, units);
    __m256 pairs = _mm256_setr_m128(_mm256_cvtpd_ps(units[0]), _mm256_cvtpd_ps(units[1]));
    return (hl_floats)_mm256_permute4x64_pd((__m256d)pairs, _MM_SHUFFLE(3, 1, 2, 0));
}

#include "ops/uniform/body.h"

const hl_uniform_backend hl_uniform_avx2 = {hash_float32, hash_float64};
