#include "cpu/lanes/avx512.h"

#define HAS_FLOAT16

HL_INLINE hl_floats from_float16(hl_lanes halves)
{
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)(halves >> 16)));
}

HL_INLINE hl_lanes to_float16(hl_floats x)
{
    return (hl_lanes)_mm512_cvtepu16_epi32(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

#include "ops/dropout/body.h"

void hl_dropout_scale_avx512(const hl_dropout_rule *rule, const uint16_t *words, const char *x,
                             char *out, int64_t count)
{
    scale(rule, words, x, out, count);
}
