/*
 * A truncated normal takes a run of the normal routine's 2^b inputs k, and spreads a digest's words
 * over it. So an entry costs the same whatever the bounds are, and no draw is rejected.
 */
#ifndef HL_HASH_TRUNCATED_H
#define HL_HASH_TRUNCATED_H

#include "hash/lanes.h"

typedef struct {
    uint64_t first, count; /* the run of k. A count of 0 means that nothing is truncated. */
    double low, high;      /* the bounds, which the dtype can hold exactly */
} hl_truncation;

/* From a word of a digest, these make one whose top bits are a k of the run. */
HL_INLINE uint32_t hl_truncate_word(const hl_truncation *cut, uint32_t word)
{
    return (uint32_t)(cut->first + ((uint64_t)word * (uint32_t)cut->count >> 32)) << 8;
}

HL_INLINE uint64_t hl_truncate_long(const hl_truncation *cut, uint64_t word)
{
#ifdef __CUDACC__
    return (cut->first + __umul64hi(word, cut->count)) << 11;
#else
    return (cut->first + (uint64_t)((unsigned __int128)word * cut->count >> 64)) << 11;
#endif
}

/*
 * Rounding makes the routine's results wobble, so a k near an end of the run can land just outside
 * the bounds. These are comparisons because machines disagree on the minimum of 0 and -0.
 */
HL_INLINE float hl_clamp_float(const hl_truncation *cut, float x)
{
    float low = (float)cut->low, high = (float)cut->high, raised = x < low ? low : x;
    return raised > high ? high : raised;
}

HL_INLINE double hl_clamp_double(const hl_truncation *cut, double x)
{
    double raised = x < cut->low ? cut->low : x;
    return raised > cut->high ? cut->high : raised;
}

#endif
