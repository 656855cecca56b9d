/*
 * The row of a table that a position stands for. A position's fields are its step and then its
 * coordinate on each leading axis. They are 64-bit words, eight to a block of MD5. The blocks are
 * hashed as an ID's are, and the digest's first two words are the row.
 */
#ifndef HL_HASH_POSITION_H
#define HL_HASH_POSITION_H

#include "hash/id.h"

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

#endif
