/*
 * The vector types of a back end, which defines HL_LANES first. Beside it, each back end gives:
 *
 *   HL_WAYS              how many vectors to interleave when few message words are live
 *   hl_unzip, hl_zip     64-bit items to their low and high words, and back. Each undoes the other,
 *                        but lanes are in order only within 128 bits, where shuffles are cheapest.
 *   hl_min_floats, hl_min_doubles    for numbers that are not NaN
 */
#ifndef HL_CPU_LANES_VECTOR_H
#define HL_CPU_LANES_VECTOR_H

#include <stdint.h>
#include <string.h>

typedef uint32_t hl_lanes __attribute__((vector_size(4 * HL_LANES)));
typedef int32_t hl_ints __attribute__((vector_size(4 * HL_LANES)));
typedef uint64_t hl_longs __attribute__((vector_size(4 * HL_LANES)));
typedef float hl_floats __attribute__((vector_size(4 * HL_LANES)));
typedef double hl_doubles __attribute__((vector_size(4 * HL_LANES)));

#if defined(__x86_64__)
#define HL_PIN(x) __asm__("" : "+v"(x))
#else
#define HL_PIN(x) __asm__("" : "+w"(x))
#endif

#include "hash/lanes.h"

/* At any alignment. */
HL_INLINE hl_lanes hl_load(const void *from)
{
    hl_lanes x;
    memcpy(&x, from, sizeof x);
    return x;
}

HL_INLINE void hl_store(void *to, hl_lanes x)
{
    memcpy(to, &x, sizeof x);
}

#endif
