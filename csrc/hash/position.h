/*
 * The row of a table that a position stands for. A position's fields are its step and then its
 * coordinate on each leading axis. They are hashed as 64-bit words, eight to a block of MD5.
 */
#ifndef HL_HASH_POSITION_H
#define HL_HASH_POSITION_H

#include "hash/md5.h"

enum { HL_POSITION_SLOTS = 8 }; /* in a block */

/* The padding and the length take a slot each. */
HL_INLINE int hl_position_blocks(int fields)
{
    return (fields + 1) / HL_POSITION_SLOTS + 1;
}

/* What a slot after the last field holds. */
HL_INLINE uint32_t hl_position_padding(int fields, int slot)
{
    bool is_last = slot == hl_position_blocks(fields) * HL_POSITION_SLOTS - 1;
    return slot == fields ? 0x80 : is_last ? 64 * fields : 0;
}

HL_INLINE void hl_position_plan(hl_md5_plan *plan)
{
    const uint32_t none[16] = {0};
    hl_md5_fold(plan, none);
}

/* Takes each way's state through a block. After the last, words 0 and 1 are the row. */
HL_INLINE void hl_position_absorb(const hl_md5_plan *plan, int ways, hl_lanes state[][4],
                                  hl_lanes words[][16])
{
    hl_lanes mixed[HL_MD5_MAX_WAYS][4];
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        mixed[i / 4][i % 4] = state[i / 4][i % 4];
    hl_md5_steps(plan, 0xffff, ways, 0, HL_MD5_STEPS, mixed, words);
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        state[i / 4][i % 4] += mixed[i / 4][i % 4];
}

#endif
