/*
 * 64-bit integers as decimal text, in every lane at once. There is no branch, no table and no
 * arithmetic wider than 32 bits, and the text is born as MD5's words, so nothing is transposed.
 *
 * Digits come in quads, groups of four. Pass a constant for `quads`: HL_DECIMAL_QUADS, or fewer for
 * numbers that are known to be short.
 */
#ifndef HL_HASH_DECIMAL_H
#define HL_HASH_DECIMAL_H

#include "hash/lanes.h"

enum {
    HL_DECIMAL_QUADS = 5,   /* hold any 64-bit integer, its sign included */
    HL_DECIMAL_NARROW = 3,  /* hold any number below HL_DECIMAL_NARROW_END */
    HL_MD5_END_MARK = 0x80, /* follows every message */
};
#define HL_DECIMAL_NARROW_END 1000000000000

/*
 * A number on its way to text, through divide, spell and align. Each stage is one long chain of
 * results that wait for each other, so a CPU should take several numbers through one at a time.
 */
typedef struct {
    hl_lanes negative;                 /* 1 or 0 */
    hl_lanes groups[HL_DECIMAL_QUADS]; /* least significant first: values, and then characters */
    hl_lanes length;                   /* of the text, its sign included */
} hl_decimal;

/* 1 or 0, for numbers below 2^31. A comparison would give 1 in a word but -1 in a vector. */
HL_INLINE hl_lanes hl_exceeds(hl_lanes x, uint32_t limit)
{
#ifdef __CUDACC__
    return x > limit;
#else
    return (limit - x) >> 31;
#endif
}

/* `yes` in the lanes where `bit` is 1, and `no` where it is 0. */
#define HL_CHOOSE(mask, yes, no) ((no) ^ ((mask) & ((yes) ^ (no))))
HL_INLINE hl_lanes hl_select(hl_lanes bit, hl_lanes yes, hl_lanes no)
{
#ifdef __CUDACC__
    return bit ? yes : no;
#else
    return HL_LOGIC(HL_CHOOSE, 0 - bit, yes, no);
#endif
}

/* Knowing the factor, GCC would make a chain of shifts and sums, which suits only SSE2. */
HL_INLINE hl_lanes hl_times(hl_lanes x, uint32_t factor)
{
    hl_lanes factors = hl_splat(factor);
#if HL_LANES > 4
    HL_PIN(factors);
#endif
    return x * factors;
}

/* In each lane, four bytes from byte `skip`, at most 3, of one word into the next. */
HL_INLINE hl_lanes hl_funnel(hl_lanes word, hl_lanes next, hl_lanes skip)
{
#ifdef __CUDACC__
    return __funnelshift_r(word, next, 8 * skip);
#elif HL_LANES == 4 && defined(__x86_64__) /* SSE2 can only shift all lanes alike */
    word = hl_select(skip >> 1, word >> 16 | next << 16, word);
    next = hl_select(skip >> 1, next >> 16, next);
    return hl_select(skip & 1, word >> 8 | next << 24, word);
#else
    return word >> 8 * skip | next << 1 << (31 - 8 * skip);
#endif
}

/* From the integer high:low, by way of base 2^16, to its sign and its magnitude in base 10^4. */
HL_INLINE void hl_decimal_divide(hl_decimal *x, int quads, hl_lanes low, hl_lanes high,
                                 uint32_t is_signed)
{
    x->negative = high >> 31 & is_signed;
    low ^= 0 - x->negative;
    high ^= 0 - x->negative;
    hl_lanes a = (low & 0xffff) + x->negative, b = low >> 16, c = high & 0xffff, d = high >> 16;

    /* 2^16 = 6'5536, 2^32 = 42'9496'7296 and 2^48 = 281'4749'7671'0656. No sum reaches 2^31. */
    hl_lanes sums[HL_DECIMAL_QUADS] = {
        a + hl_times(b, 5536) + hl_times(c, 7296) + hl_times(d, 656),
        hl_times(b, 6) + hl_times(c, 9496) + hl_times(d, 7671),
        hl_times(c, 42) + hl_times(d, 4749),
        hl_times(d, 281),
    };
    HL_UNROLL
    for (int i = 0; i < quads - 1; i++) {
        hl_lanes carry = sums[i] / 10000;
        x->groups[i] = sums[i] - hl_times(carry, 10000);
        sums[i + 1] += carry;
    }
    x->groups[quads - 1] = sums[quads - 1];
}

/* Four characters. The quotients by 100 and by 10 are exact below 10^4 and 100. */
HL_INLINE hl_lanes hl_decimal_characters(hl_lanes quad)
{
    hl_lanes hundreds = hl_times(quad, 5243) >> 19;
    hl_lanes pairs = (quad << 16) + hl_times(hundreds, 1U - (100 << 16));
    hl_lanes tens = hl_times(pairs, 103) >> 10 & 0x000f000f;
    return (pairs << 8) + 0x30303030 + hl_times(tens, 1U - (10 << 8));
}

/* Measures the number, and turns its quads into characters. */
HL_INLINE void hl_decimal_spell(hl_decimal *x, int quads)
{
    hl_lanes top = x->groups[0], length = hl_splat(1);
    HL_UNROLL
    for (int i = 1; i < quads; i++) {
        hl_lanes used = hl_exceeds(x->groups[i], 0);
        top = hl_select(used, x->groups[i], top);
        length = hl_select(used, hl_splat(4 * i + 1), length);
    }
    length += hl_exceeds(top, 9) + hl_exceeds(top, 99) + hl_exceeds(top, 999);
    x->length = length + x->negative;
    HL_UNROLL
    for (int i = 0; i < quads; i++)
        x->groups[i] = hl_decimal_characters(x->groups[i]);
}

/* Fills text[0..quads] with `offset` zero bytes (at most 3), the number, the end mark and zeros. */
HL_INLINE void hl_decimal_align(const hl_decimal *x, int quads, uint32_t offset, hl_lanes text[])
{
    /* A spare word, the digits and the mark, which a barrel shifter moves down by `excess` bytes.
     */
    hl_lanes words[HL_DECIMAL_QUADS + 6], excess = 4 + 4 * quads - offset - x->length;
    HL_UNROLL
    for (int i = 0; i < quads + 6; i++)
        words[i] = i >= 1 && i <= quads ? x->groups[quads - i]
                                        : hl_splat(i == quads + 1 ? HL_MD5_END_MARK : 0);
    HL_UNROLL
    for (int bit = quads < 4 ? 1 : 2; bit >= 0; bit--) {
        HL_UNROLL
        for (int i = 0; i < quads + 2; i++)
            words[i] = hl_select(excess >> (bit + 2) & 1, words[i + (1 << bit)], words[i]);
    }
    HL_UNROLL
    for (int i = 0; i <= quads; i++)
        text[i] = hl_funnel(words[i], words[i + 1], excess & 3);

    /* A negative number has kept one leading zero, which becomes its sign. */
    text[0] = (text[0] & ~0U << 8 * offset) - ((0 - x->negative) & ('0' - '-') << 8 * offset);
}

#endif
