/*
 * MD5's compression function (RFC 1321), written once for every CPU back end and for CUDA.
 * It is a mixer here, not security.
 *
 * Most of a short message is the same for every input: padding, length, a key. hl_md5_fold() adds
 * those words into the steps' constants beforehand, and hl_md5_steps() reads only the `live` ones.
 * Pass constants for `live`, `ways`, `first` and `end`, and all that is left is straight-line code.
 */
#ifndef HL_HASH_MD5_H
#define HL_HASH_MD5_H

#include "hash/lanes.h"

enum { HL_MD5_STEPS = 64, HL_MD5_MAX_WAYS = 8 };

/* Word `i` of the state before the first block. */
HL_INLINE uint32_t hl_md5_initial(int i)
{
    return i == 0 ? 0x67452301 : i == 1 ? 0xefcdab89 : i == 2 ? 0x98badcfe : 0x10325476;
}

/* floor(2^32 * |sin(step + 1)|) */
HL_INLINE uint32_t hl_md5_sine(int step)
{
    const uint32_t sines[HL_MD5_STEPS] = {
        0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613,
        0xfd469501, 0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193,
        0xa679438e, 0x49b40821, 0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d,
        0x02441453, 0xd8a1e681, 0xe7d3fbc8, 0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed,
        0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a, 0xfffa3942, 0x8771f681, 0x6d9d6122,
        0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70, 0x289b7ec6, 0xeaa127fa,
        0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665, 0xf4292244,
        0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
        0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb,
        0xeb86d391,
    };
    return sines[step];
}

/* Which of the block's sixteen words a step reads. */
HL_INLINE int hl_md5_word(int step)
{
    return (step < 16 ? step : step < 32 ? 5 * step + 1 : step < 48 ? 3 * step + 5 : 7 * step) % 16;
}

HL_INLINE int hl_md5_rotation(int step)
{
    const int bits[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    return bits[step / 16][step % 4];
}

/* A back end with a register to broadcast it into keeps one word, which makes a plan cheap. */
#ifdef HL_BROADCASTS_ADDENDS
typedef uint32_t hl_md5_addend;
#else
typedef hl_lanes hl_md5_addend;
#endif

/* What each step adds besides a live word. */
typedef struct {
    hl_md5_addend addends[HL_MD5_STEPS];
#ifdef __CUDACC__
    bool multiply_add = true; /* whether the steps may add on that pipe: see cuda/common.cuh */
#endif
} hl_md5_plan;

#ifndef HL_ADD
#define HL_ADD(plan, x, y) ((void)(plan), (x) + (y))
#define HL_SUBTRACT(plan, x, y) ((void)(plan), (x) - (y))
#endif

/*
 * The rounds' functions. x86 has and-not but no or-not, so the last is kept as its complement:
 * adding I is subtracting ~I and 1, and hl_md5_fold() takes the 1.
 */
#define HL_MD5_F(b, c, d) ((d) ^ ((b) & ((c) ^ (d))))
#define HL_MD5_G(b, c, d) ((c) ^ ((d) & ((b) ^ (c))))
#define HL_MD5_H(b, c, d) (((b) ^ (c)) ^ (d))
#define HL_MD5_H_AGAIN(b, c, d) ((b) ^ ((c) ^ (d))) /* c ^ d was the last step's b ^ c */
#define HL_MD5_NOT_I(b, c, d) ((c) ^ (~(b) & (d)))

HL_INLINE hl_lanes hl_md5_mix(const hl_md5_plan *plan, int step, hl_lanes sum, hl_lanes b,
                              hl_lanes c, hl_lanes d)
{
    if (step < 16)
        return HL_ADD(plan, sum, HL_LOGIC(HL_MD5_F, b, c, d));
#ifdef HL_LACKS_SELECT /* G's two halves share no bit, so they add, and only one waits for b */
    if (step < 32) {
        sum += c & ~d;
        HL_PIN(sum);
        return sum + (b & d);
    }
#endif
    if (step < 32)
        return HL_ADD(plan, sum, HL_LOGIC(HL_MD5_G, b, c, d));
    if (step < 48 && step % 2 == 0)
        return HL_ADD(plan, sum, HL_LOGIC(HL_MD5_H, b, c, d));
    if (step < 48)
        return HL_ADD(plan, sum, HL_LOGIC(HL_MD5_H_AGAIN, b, c, d));
    return HL_SUBTRACT(plan, sum, HL_LOGIC(HL_MD5_NOT_I, b, c, d));
}

/* `fixed` holds the words that all messages share, and 0 for each live word. */
HL_INLINE void hl_md5_fold(hl_md5_plan *plan, const uint32_t fixed[16])
{
    const hl_md5_addend zero = {0};
    HL_UNROLL
    for (int step = 0; step < HL_MD5_STEPS; step++)
        plan->addends[step] = zero + (hl_md5_sine(step) + fixed[hl_md5_word(step)] - (step >= 48));
#if HL_LANES > 1
    /* A vector constant is free as a memory operand. Knowing its value, GCC would rebuild it. */
    __asm__("" : "+m"(*plan));
#endif
}

HL_INLINE void hl_md5_start(hl_lanes state[4])
{
    HL_UNROLL
    for (int i = 0; i < 4; i++)
        state[i] = hl_splat(hl_md5_initial(i));
}

/* The part of a step's sum that does not wait for the step before it. */
HL_INLINE hl_lanes hl_md5_prepare(const hl_md5_plan *plan, unsigned live, int step, hl_lanes a,
                                  const hl_lanes words[16])
{
    /* In the first four steps `a` is often a constant, which only a plain + lets fold. */
    hl_lanes sum = step < 4 ? a + plan->addends[step] : HL_ADD(plan, a, plan->addends[step]);
    if (live >> hl_md5_word(step) & 1)
        sum = HL_ADD(plan, sum, words[hl_md5_word(step)]);
    HL_PIN(sum);
    return sum;
}

/* One step of each way. `sums` holds what hl_md5_prepare() gave for it, and then for the next. */
HL_INLINE void hl_md5_step(const hl_md5_plan *plan, unsigned live, int ways, int step,
                           hl_lanes sums[], hl_lanes state[][4], hl_lanes words[][16])
{
    HL_UNROLL
    for (int way = 0; way < ways; way++) {
        hl_lanes *s = state[way], sum = sums[way];
        hl_lanes b = s[(1 - step) & 3], c = s[(2 - step) & 3], d = s[(3 - step) & 3];
        /* This is d's last other use, so the logic may now overwrite it and spare a copy. */
        if (step + 1 < HL_MD5_STEPS)
            sums[way] = hl_md5_prepare(plan, live, step + 1, d, words[way]);
        sum = hl_md5_mix(plan, step, sum, b, c, d);
        s[-step & 3] = b + hl_rotate(sum, hl_md5_rotation(step));
        HL_PIN(s[-step & 3]);
    }
}

/* The steps are written out, since clang will not unroll a loop as large as theirs would be. */
#define HL_MD5_ONE(i)                                                                              \
    hl_md5_step(plan, live, first <= (i) && (i) < end ? ways : 0, i, sums, state, words)
#define HL_MD5_FOUR(i) HL_MD5_ONE(i), HL_MD5_ONE(i + 1), HL_MD5_ONE(i + 2), HL_MD5_ONE(i + 3)
#define HL_MD5_ROUND(i) HL_MD5_FOUR(i), HL_MD5_FOUR(i + 4), HL_MD5_FOUR(i + 8), HL_MD5_FOUR(i + 12)

/*
 * Runs steps [first, end) on `ways` independent states, interleaved to hide each one's latency.
 * Bit i of `live` says that words[way][i] is to be read. The caller adds the state that the block
 * began with. Steps 60 to 63 finish words 0, 3, 2 and 1, so the digest's second half needs only 63.
 */
HL_INLINE void hl_md5_steps(const hl_md5_plan *plan, unsigned live, int ways, int first, int end,
                            hl_lanes state[][4], hl_lanes words[][16])
{
    hl_lanes sums[HL_MD5_MAX_WAYS];
    HL_UNROLL
    for (int way = 0; way < ways; way++)
        sums[way] = hl_md5_prepare(plan, live, first, state[way][-first & 3], words[way]);
    HL_MD5_ROUND(0), HL_MD5_ROUND(16), HL_MD5_ROUND(32), HL_MD5_ROUND(48);
}

#endif
