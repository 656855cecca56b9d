/*
 * Scales entries by their words, for whichever lanes are defined. A dropped entry is multiplied by
 * 0 and not replaced, so it keeps its sign, and an infinity or a NaN still shows.
 *
 * A back end with instructions for from_float16() and to_float16() defines those, and HAS_FLOAT16.
 */
#include "ops/dropout/dropout.h"

enum { VECTOR = sizeof(hl_lanes) }; /* bytes */

/* As many words as a vector has floats, or doubles. */
typedef uint16_t float_words __attribute__((vector_size(VECTOR / 2)));
typedef uint16_t double_words __attribute__((vector_size(VECTOR / 4)));

#ifndef HAS_FLOAT16
HL_INLINE hl_lanes choose(hl_ints condition, hl_lanes if_set, hl_lanes if_clear)
{
    return ((hl_lanes)condition & if_set) | (~(hl_lanes)condition & if_clear);
}

/* From float16 in the lanes' high halves. */
HL_INLINE hl_floats from_float16(hl_lanes halves)
{
    hl_lanes size = (halves & 0x7fff0000) >> 3, normal = size + (112 << 23);
    /* A subnormal number is laid into the fraction of 2^-14, which is then taken away. */
    hl_lanes subnormal = (hl_lanes)((hl_floats)(size + (113 << 23)) - 0x1p-14F);
    hl_lanes finite = choose((hl_ints)size < 1 << 23, subnormal, normal);
    hl_lanes bits = choose((hl_ints)size < 31 << 23, finite, size | 0x7f800000);
    return (hl_floats)(bits | (halves & 0x80000000));
}

/* To float16 in the lanes' low halves, rounding to nearest even. */
HL_INLINE hl_lanes to_float16(hl_floats x)
{
    hl_lanes size = (hl_lanes)x & 0x7fffffff;
    hl_lanes normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    /* The last place of 0.5 is float16's least, so the sum rounds a subnormal number. */
    hl_lanes subnormal = (hl_lanes)((hl_floats)size + 0.5F) - 0x3f000000;
    hl_lanes finite = choose((hl_ints)size < 113 << 23, subnormal, normal);
    hl_lanes beyond = choose((hl_ints)size > 0x7f800000, hl_splat(0x7e00), hl_splat(0x7c00));
    return choose((hl_ints)size < 143 << 23, finite, beyond) | ((hl_lanes)x >> 16 & 0x8000);
}
#endif

/* To bfloat16 in the lanes' high halves. A NaN that was bfloat16 has no low bits to carry. */
HL_INLINE hl_lanes to_bfloat16(hl_floats x)
{
    return (hl_lanes)x + 0x7fff + ((hl_lanes)x >> 16 & 1);
}

HL_INLINE hl_floats float_factors(const hl_dropout_rule *rule, hl_lanes words)
{
    hl_ints kept = (hl_ints)words >= (int32_t)rule->threshold;
    return (hl_floats)(kept & (hl_ints)((hl_floats){0} + (float)rule->scale));
}

/* A lane holds two entries, and two words. Parting those by shifts needs no shuffle. */
HL_INLINE hl_lanes scale_halves(const hl_dropout_rule *rule, hl_real type, hl_lanes words,
                                hl_lanes x)
{
    hl_floats even = float_factors(rule, words & 0xffff), odd = float_factors(rule, words >> 16);
    if (type == HL_FLOAT16)
        return to_float16(from_float16(x << 16) * even) | to_float16(from_float16(x) * odd) << 16;
    return to_bfloat16((hl_floats)(x << 16) * even) >> 16 |
           (to_bfloat16((hl_floats)(x & 0xffff0000) * odd) & 0xffff0000);
}

HL_INLINE hl_lanes scale_vector(const hl_dropout_rule *rule, hl_real type, const uint16_t *words,
                                hl_lanes x)
{
    if (type == HL_FLOAT32) {
        float_words some;
        memcpy(&some, words, sizeof some);
        hl_floats factors = float_factors(rule, __builtin_convertvector(some, hl_lanes));
        return (hl_lanes)((hl_floats)x * factors);
    }
    if (type == HL_FLOAT64) {
        double_words some;
        memcpy(&some, words, sizeof some);
        /* SSE2 cannot compare 64-bit lanes, so the difference's sign does that. */
        hl_longs dropped = (__builtin_convertvector(some, hl_longs) - rule->threshold) >> 63;
        hl_longs factors = (dropped - 1) & (hl_longs)((hl_doubles){0} + rule->scale);
        return (hl_lanes)((hl_doubles)x * (hl_doubles)factors);
    }
    return scale_halves(rule, type, hl_load(words), x);
}

/* The rule comes by value, or every store to `out` would have it read again. */
HL_INLINE void scale_as(hl_dropout_rule rule, hl_real type, int size, const uint16_t *words,
                        const char *x, char *out, int64_t count)
{
    int64_t bytes = count * size, at = 0;
    for (; at + VECTOR <= bytes; at += VECTOR, words += VECTOR / size)
        hl_store(out + at, scale_vector(&rule, type, words, hl_load(x + at)));
    if (at < bytes) {
        char last[VECTOR] = {0};
        memcpy(last, x + at, bytes - at);
        hl_store(last, scale_vector(&rule, type, words, hl_load(last)));
        memcpy(out + at, last, bytes - at);
    }
}

HL_INLINE void scale(const hl_dropout_rule *rule, const uint16_t *words, const char *x, char *out,
                     int64_t count)
{
    if (rule->type == HL_FLOAT16)
        scale_as(*rule, HL_FLOAT16, 2, words, x, out, count);
    else if (rule->type == HL_BFLOAT16)
        scale_as(*rule, HL_BFLOAT16, 2, words, x, out, count);
    else if (rule->type == HL_FLOAT32)
        scale_as(*rule, HL_FLOAT32, 4, words, x, out, count);
    else
        scale_as(*rule, HL_FLOAT64, 8, words, x, out, count);
}
