/* From an ID's message to its digest, and from the digest to each function's result. */
#ifndef HL_HASH_ID_H
#define HL_HASH_ID_H

#include "hash/md5.h"

enum {
    HL_MD5_BLOCK = 64, /* bytes */
    HL_MD5_LAST_BLOCK =
        55 /* the most bytes that leave room in their block for the mark and length */
};

/* An ID can reach any word of a block, so none is folded. */
HL_INLINE void hl_id_plan(hl_md5_plan *plan)
{
    const uint32_t none[16] = {0};
    hl_md5_fold(plan, none);
}

/* Takes each of `ways` states through one block. */
HL_INLINE void hl_id_compress(const hl_md5_plan *plan, int ways, hl_lanes state[][4],
                              hl_lanes words[][16])
{
    hl_lanes next[HL_MD5_MAX_WAYS][4];
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        next[i / 4][i % 4] = state[i / 4][i % 4];
    hl_md5_steps(plan, 0xffff, ways, 0, HL_MD5_STEPS, next, words);
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        state[i / 4][i % 4] += next[i / 4][i % 4];
}

HL_INLINE uint32_t hl_swap_bytes(uint32_t x)
{
#ifdef __CUDACC__
    return __byte_perm(x, 0, 0x0123);
#else /* The other compilers know the idiom. */
    return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
#endif
}

HL_INLINE uint64_t hl_join(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

/* Four bytes of a digest, from byte `skip` (at most 3) of one word into the next. */
HL_INLINE uint32_t hl_id_bytes(uint32_t word, uint32_t next, int skip)
{
    return word >> 8 * skip | next << 1 << (31 - 8 * skip);
}

HL_INLINE uint32_t hl_id_number32(uint32_t bytes, int big_endian)
{
    return big_endian ? hl_swap_bytes(bytes) : bytes;
}

HL_INLINE uint64_t hl_id_number64(uint32_t first, uint32_t second, int big_endian)
{
    return big_endian ? hl_join(hl_swap_bytes(second), hl_swap_bytes(first))
                      : hl_join(first, second);
}

/* The first 13 hex digits, from the digest's first two words. */
HL_INLINE int64_t hl_id_n(uint32_t first, uint32_t second)
{
    return (int64_t)(hl_id_number64(first, second, 1) >> 12);
}

/* 2^52 + n is a double whose low bits are n, and that conversion vectorises everywhere. */
HL_INLINE double hl_id_double(int64_t n)
{
    double x;
    n |= 0x4330000000000000;
    memcpy(&x, &n, sizeof x);
    return x - 0x1p52;
}

HL_INLINE double hl_id_uniform(int64_t n)
{
    return hl_id_double(n) * 0x1p-52;
}

/*
 * n % buckets without a division. The rounded quotient is less than 1 from the true one, and its
 * product with `buckets` is an integer below 2^53, so the remainder is exact but may be negative.
 */
HL_INLINE int64_t hl_id_bucket(int64_t n, int64_t buckets, double reciprocal)
{
    double x = hl_id_double(n), quotient = x * reciprocal + 0x1p52 - 0x1p52;
    double biased = x - quotient * (double)buckets + 0x1.8p52;
    int64_t remainder;
    memcpy(&remainder, &biased, sizeof remainder);
    remainder -= 0x4338000000000000;
    return remainder + (remainder >> 63 & buckets);
}

/* How many of `count` ascending thresholds are at most n. */
HL_INLINE int64_t hl_id_split(int64_t n, const int64_t *thresholds, int64_t count)
{
    int64_t passed = 0;
    for (; count > 0; count /= 2)
        passed += thresholds[passed + (count - 1) / 2] <= n ? (count + 1) / 2 : 0;
    return passed;
}

#endif
