/* The uniform hash of a floating-point value, from its bits to a number in [0, 1). */
#ifndef HL_HASH_VALUE_H
#define HL_HASH_VALUE_H

#include "hash/md5.h"

#define HL_FLOAT_BELOW_ONE 0x1.fffffep-1F
#define HL_DOUBLE_BELOW_ONE 0x1.fffffffffffffp-1

/* A value is a message of one or two words, which the padding and the length in bits follow. */
HL_INLINE void hl_value_plan(hl_md5_plan *plan, int size)
{
    uint32_t fixed[16] = {0};
    fixed[size / 4] = 0x80;
    fixed[14] = 8 * size;
    hl_md5_fold(plan, fixed);
}

/* From values of `size` bytes in words[way][0..1], the halves of their digests' last eight bytes.
 */
HL_INLINE void hl_value_digest(const hl_md5_plan *plan, int size, int ways, hl_lanes words[][16],
                               hl_lanes low[], hl_lanes high[])
{
    hl_lanes state[HL_MD5_MAX_WAYS][4];
    HL_UNROLL
    for (int way = 0; way < ways; way++)
        hl_md5_start(state[way]);
    hl_md5_steps(plan, size == 4 ? 1 : 3, ways, 0, HL_MD5_STEPS - 1, state, words);
    HL_UNROLL
    for (int way = 0; way < ways; way++) {
        low[way] = state[way][2] + hl_md5_initial(2);
        high[way] = state[way][3] + hl_md5_initial(3);
    }
}

/* The word is rounded once: by way of double, three float32 inputs would come out wrong. */
HL_INLINE float hl_unit_float(uint32_t low, uint32_t high)
{
    float unit = (float)((uint64_t)high << 32 | low) * 0x1p-64F;
    return unit < HL_FLOAT_BELOW_ONE ? unit : HL_FLOAT_BELOW_ONE;
}

HL_INLINE double hl_unit_double(uint32_t low, uint32_t high)
{
    double unit = (double)((uint64_t)high << 32 | low) * 0x1p-64;
    return unit < HL_DOUBLE_BELOW_ONE ? unit : HL_DOUBLE_BELOW_ONE;
}

#endif
