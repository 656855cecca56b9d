#define HL_WAYS 6
#include "cpu/lanes/avx512.h"

#include "hash/decimal.h"

HL_INLINE hl_lanes load_quarters(const char *from)
{
    __m512i x = _mm512_castsi128_si512(_mm_load_si128((const __m128i *)from));
    x = _mm512_inserti32x4(x, _mm_load_si128((const __m128i *)(from + 256)), 1);
    x = _mm512_inserti32x4(x, _mm_load_si128((const __m128i *)(from + 512)), 2);
    return (hl_lanes)_mm512_inserti32x4(x, _mm_load_si128((const __m128i *)(from + 768)), 3);
}

/* A masked load touches only the text's own bytes, and has no branch on their number. */
#define HL_HAS_FILL_BLOCK
HL_INLINE void hl_fill_block(char *block, const void *background, int offset, const char *text,
                             int size)
{
    static const uint8_t marks[128] = {[64] = HL_MD5_END_MARK};
    int end = offset + size;
    uint64_t bytes = (end < 64 ? 1ULL << end : 0) - (1ULL << offset);
    __m512i x = _mm512_loadu_si512(background) | _mm512_loadu_si512(marks + 64 - end);
    x = _mm512_mask_loadu_epi8(x, bytes, (const void *)((uintptr_t)text - offset));
    _mm512_store_si512(block, x);
}

#include "ops/ids/body.h"

const hl_id_backend hl_id_avx512 = {hash_integers, hash_texts, finish};
