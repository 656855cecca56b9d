/*
 * A permutation of n items is a Feistel network on a grid that is a little larger than n. An item
 * is a pair of halves, and each round shifts one half by a table's word for the other. An item that
 * ends outside the first n goes through again, which keeps the map one to one.
 */
#ifndef HL_HASH_PERMUTATION_H
#define HL_HASH_PERMUTATION_H

#include "hash/lanes.h"

enum { HL_PERMUTATION_ROUNDS = 10 };

typedef struct {
    uint32_t key[4];
    uint64_t n;        /* from 1 to 2^63 */
    uint32_t sides[2]; /* the sizes of the left and right halves. The left is never the smaller. */
    bool inverse;
} hl_permutation;

/* The round that comes `turn`th. Round r shifts half r % 2, and reads row r of the table. */
HL_INLINE int hl_permutation_round(const hl_permutation *p, int turn)
{
    return p->inverse ? HL_PERMUTATION_ROUNDS - 1 - turn : turn;
}

/*
 * How far back a word shifts a half, from 0 to `side`. A shift forward is made as one backward,
 * because the sum of two halves can overflow.
 */
HL_INLINE uint32_t hl_permutation_shift(const hl_permutation *p, uint32_t side, uint32_t word)
{
    uint32_t forward = (uint32_t)((uint64_t)word * side >> 32);
    return p->inverse ? forward : side - forward;
}

HL_INLINE uint32_t hl_shift_back(uint32_t half, uint32_t shift, uint32_t side)
{
    return half - shift + (half < shift ? side : 0);
}

/* The item that an index names, or n or more if it names none. Positions may count from the end. */
HL_INLINE uint64_t hl_permutation_item(const hl_permutation *p, uint64_t index, bool is_signed)
{
    return is_signed && !p->inverse && (int64_t)index < 0 ? index + p->n : index;
}

#endif
