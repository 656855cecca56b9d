#define HL_WAYS 6
#include "cpu/lanes/avx512.h"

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
    uint64_t mark = (uint64_t)(offset + size < 64) << (offset + size) % 64;
    __m512i x = _mm512_mask_set1_epi8(_mm512_loadu_si512(background), mark, (char)0x80);
    x = _mm512_mask_loadu_epi8(x, mark - (1ULL << offset),
                               (const void *)((uintptr_t)text - offset));
    _mm512_store_si512(block, x);
}

#include "cpu/ids/body.h"

const hl_id_backend hl_id_avx512 = {hash_integers, hash_texts, finish};
