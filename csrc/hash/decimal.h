/*
 * 64-bit integers as decimal text, in every lane at once. There is no branch, no table and no
 * arithmetic wider than 32 bits, and the text is born as MD5's words, so nothing is transposed.
 */
#ifndef HL_HASH_DECIMAL_H
#define HL_HASH_DECIMAL_H

#include "hash/lanes.h"

enum {
    HL_DECIMAL_SIZE = 20,  /* the longest text, its sign included */
    HL_DECIMAL_QUADS = 5,  /* groups of four digits */
    HL_DECIMAL_WORDS = 6,  /* room for three bytes of offset, the text and MD5's end mark */
    HL_MD5_END_MARK = 0x80 /* follows every message */
};

/* 1 or 0, for numbers below 2^31. A comparison would give 1 in a word but -1 in a vector. */
HL_INLINE hl_lanes hl_exceeds(hl_lanes x, uint32_t limit)
{
    return (limit - x) >> 31;
}

/* `yes` in the lanes where `bit` is 1, and `no` where it is 0. */
#define HL_CHOOSE(mask, yes, no) ((no) ^ ((mask) & ((yes) ^ (no))))
HL_INLINE hl_lanes hl_select(hl_lanes bit, hl_lanes yes, hl_lanes no)
{
    return HL_LOGIC(HL_CHOOSE, 0 - bit, yes, no);
}

/* From base 2^16 to base 10^4, least significant first. No sum reaches 2^31. */
HL_INLINE void hl_decimal_quads(hl_lanes low, hl_lanes high, hl_lanes quads[HL_DECIMAL_QUADS])
{
    /* 2^16 = 6'5536, 2^32 = 42'9496'7296 and 2^48 = 281'4749'7671'0656. */
    hl_lanes a = low & 0xffff, b = low >> 16, c = high & 0xffff, d = high >> 16;
    quads[0] = a + b * 5536 + c * 7296 + d * 656;
    quads[1] = b * 6 + c * 9496 + d * 7671;
    quads[2] = c * 42 + d * 4749;
    quads[3] = d * 281;
    quads[4] = hl_splat(0);
    HL_UNROLL
    for (int i = 0; i + 1 < HL_DECIMAL_QUADS; i++) {
        hl_lanes carry = quads[i] / 10000;
        quads[i] -= carry * 10000;
        quads[i + 1] += carry;
    }
}

HL_INLINE hl_lanes hl_decimal_length(const hl_lanes quads[HL_DECIMAL_QUADS])
{
    hl_lanes top = quads[0], length = hl_splat(1);
    HL_UNROLL
    for (int i = 1; i < HL_DECIMAL_QUADS; i++) {
        hl_lanes used = hl_exceeds(quads[i], 0);
        top = hl_select(used, quads[i], top);
        length = hl_select(used, hl_splat(4 * i + 1), length);
    }
    return length + hl_exceeds(top, 9) + hl_exceeds(top, 99) + hl_exceeds(top, 999);
}

/* Four characters. The quotients by 100 and by 10 are exact below 10^4 and 100. */
HL_INLINE hl_lanes hl_decimal_characters(hl_lanes quad)
{
    hl_lanes hundreds = quad * 5243 >> 19;
    hl_lanes pairs = (quad << 16) + hundreds * (1U - (100 << 16));
    hl_lanes tens = pairs * 103 >> 10 & 0x000f000f;
    return (pairs << 8) + tens * (1U - (10 << 8)) + 0x30303030;
}

/* Drops the first `count` bytes, fewer than 32, of each lane's text: a barrel shifter. */
HL_INLINE void hl_decimal_drop(hl_lanes text[HL_DECIMAL_WORDS], hl_lanes count)
{
    HL_UNROLL
    for (int bit = 4; bit >= 0; bit--) {
        int words = (1 << bit) / 4, bits = (8 << bit) % 32;
        HL_UNROLL
        for (int i = 0; i < HL_DECIMAL_WORDS; i++) {
            hl_lanes moved = i + words < HL_DECIMAL_WORDS ? text[i + words] >> bits : hl_splat(0);
            if (bits != 0 && i + 1 < HL_DECIMAL_WORDS)
                moved |= text[i + 1] << (32 - bits);
            text[i] = hl_select(count >> bit & 1, moved, text[i]);
        }
    }
}

/*
 * Fills `text` with `offset` zero bytes (at most 3), the integer high:low in decimal, MD5's end
 * mark and more zeros. Returns the length of the decimal alone.
 */
HL_INLINE hl_lanes hl_decimal(hl_lanes low, hl_lanes high, uint32_t is_signed, uint32_t offset,
                              hl_lanes text[HL_DECIMAL_WORDS])
{
    hl_lanes negative = high >> 31 & is_signed, flip = 0 - negative;
    hl_lanes low_is_zero = ((low | (0 - low)) >> 31) ^ 1, quads[HL_DECIMAL_QUADS];
    hl_decimal_quads((low ^ flip) + negative, (high ^ flip) + (negative & low_is_zero), quads);
    hl_lanes length = hl_decimal_length(quads) + negative;

    /* Right-aligned: three spare bytes, twenty digits and the mark. */
    hl_lanes later = hl_splat(HL_MD5_END_MARK);
    HL_UNROLL
    for (int i = 0; i < HL_DECIMAL_QUADS; i++) {
        hl_lanes characters = hl_decimal_characters(quads[i]);
        text[HL_DECIMAL_QUADS - i] = characters >> 8 | later << 24;
        later = characters;
    }
    text[0] = later << 24;
    hl_decimal_drop(text, 3 + HL_DECIMAL_SIZE - offset - length);

    /* A negative number has kept one leading zero, which becomes its sign. */
    text[0] = (text[0] & ~0U << 8 * offset) - (flip & ('0' - '-') << 8 * offset);
    return length;
}

#endif
