#define HL_WAYS 6
#define HL_BROADCASTS_ADDENDS
#include "cpu/lanes/avx512.h"

#include "hash/decimal.h"
#include "ops/ids/transpose.h"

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

/* Zero where the count is 32 or more, or negative. */
HL_INLINE hl_lanes shift_left(hl_lanes x, hl_lanes counts)
{
    return (hl_lanes)_mm512_sllv_epi32((__m512i)x, (__m512i)counts);
}

/* In each lane, a mask of the first `count` of 32 bytes. It may be negative, or above 32. */
HL_INLINE hl_lanes first_bytes(hl_lanes count)
{
    __m512i at_least_0 = _mm512_max_epi32((__m512i)count, _mm512_setzero_si512());
    return shift_left(hl_splat(1), (hl_lanes)at_least_0) - 1;
}

/*
 * Half a block of each of 16 messages, as 8 words. The texts begin at byte `offset` of that half,
 * which may lie before it or after it. They go from their own memory straight to registers, and get
 * their prefix and end marks once they are in lanes.
 */
#define HL_HAS_LOAD_HALVES
HL_INLINE void hl_load_halves(const uint32_t background[8], int offset, const char *const *texts,
                              hl_lanes sizes, hl_lanes words[8])
{
    hl_lanes ends = sizes + offset, rows[8];
    uint32_t masks[HL_LANES];
    hl_store(masks, first_bytes(ends) & ~first_bytes(hl_splat(offset)));
    __asm__("" : "+m"(masks)); /* A mask is one load from memory, but three moves from a vector. */
    HL_UNROLL
    for (int row = 0; row < 8; row++) {
        int i = row / 4 * 8 + row % 4;
        __m256i pair[2];
        for (int k = 0; k < 2; k++, i += 4)
            pair[k] = _mm256_maskz_loadu_epi8(masks[i], (void *)((uintptr_t)texts[i] - offset));
        rows[row] = (hl_lanes)_mm512_inserti64x4(_mm512_castsi256_si512(pair[0]), pair[1], 1);
    }
    hl_transpose_quarters(rows);
    hl_transpose_quarters(rows + 4);
    HL_UNROLL
    for (int i = 0; i < 8; i++) {
        __m512i first = (__m512i)rows[i % 4], last = (__m512i)rows[4 + i % 4];
        hl_lanes word = (hl_lanes)(i < 4 ? _mm512_shuffle_i32x4(first, last, 0x88)
                                         : _mm512_shuffle_i32x4(first, last, 0xdd));
        words[i] = word | background[i] | shift_left(hl_splat(HL_MD5_END_MARK), 8 * ends - 32 * i);
    }
}

#include "ops/ids/body.h"

const hl_id_backend hl_id_avx512 = {read_dense, hash_integers, hash_texts, finish};
