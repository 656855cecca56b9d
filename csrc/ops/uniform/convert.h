/* From 64-bit words to fractions, for instruction sets that cannot convert such words. */
#ifndef HL_OPS_UNIFORM_CONVERT_H
#define HL_OPS_UNIFORM_CONVERT_H

#include "cpu/lanes/vector.h"

/*
 * Under the right exponent, each half is a double as it stands: 2^20 + high / 2^32 and
 * 2^-12 + low / 2^64. Taking both offsets from the first is exact, so only the sum rounds.
 */
HL_INLINE void unit_doubles(hl_lanes low, hl_lanes high, hl_doubles units[2])
{
    hl_lanes lows[2], highs[2];
    hl_zip(low, hl_splat((1023 - 12) << 20), lows);
    hl_zip(high, hl_splat((1023 + 20) << 20), highs);
    units[0] = (hl_doubles)highs[0] - (0x1p20 + 0x1p-12) + (hl_doubles)lows[0];
    units[1] = (hl_doubles)highs[1] - (0x1p20 + 0x1p-12) + (hl_doubles)lows[1];
}

/*
 * Exact doubles that round to the same floats as the words do. A word that is too long for a double
 * has its last 11 bits replaced by one that says whether any was set.
 */
HL_INLINE void unit_doubles_for_floats(hl_lanes low, hl_lanes high, hl_doubles units[2])
{
    hl_lanes excess = (hl_lanes)(high >> 21 != 0) & 0x7ff;
    unit_doubles((low | ((low & excess) + excess)) & ~excess, high, units);
}

#endif
