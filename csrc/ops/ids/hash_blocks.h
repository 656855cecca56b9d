/* From a group of messages, with their words already in lanes, to their digests. */
#ifndef HL_OPS_IDS_HASH_BLOCKS_H
#define HL_OPS_IDS_HASH_BLOCKS_H

#include "hash/decimal.h"
#include "hash/id.h"
#include "ops/ids/batch.h"

enum {
    GROUP = HL_WAYS * HL_LANES,    /* messages that go through the steps together */
    HALF_BLOCK = HL_MD5_BLOCK / 2, /* bytes. Most messages and their end marks fit in so many. */
    HALF_LIVE = 0xff | 1 << 14,    /* The other words of such a message are zero. */
};
_Static_assert(HL_ID_BATCH % GROUP == 0, "a batch holds whole groups");

/* What the groups of one batch share, and the room for their blocks. */
typedef struct {
    hl_md5_plan plan;
    hl_lanes start[4][HL_WAYS];     /* the prefix's state, in every lane */
    hl_lanes words[2][HL_WAYS][16]; /* the first block of each message, and the second */
    hl_lanes sizes[HL_WAYS];        /* bytes after the prefix */
    hl_id_prefix prefix;
} hasher;

/* Where a group's states go: word i of message m is words[i * stride + m]. */
typedef struct {
    uint32_t *words;
    int64_t stride;
} destination;

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static int ways_for(int messages)
{
    return (messages + HL_LANES - 1) / HL_LANES;
}

HL_INLINE bool any_lane(hl_lanes x)
{
    uint32_t lanes[HL_LANES], zeros[HL_LANES] = {0};
    hl_store(lanes, x);
    return memcmp(lanes, zeros, sizeof lanes) != 0;
}

HL_INLINE destination digests_from(hl_id_batch *batch, int first)
{
    return (destination){(uint32_t *)batch->digests + first, HL_ID_BATCH};
}

HL_INLINE destination into_states(hl_lanes state[4][HL_WAYS])
{
    return (destination){(uint32_t *)state, GROUP};
}

HL_INLINE void start_hasher(hasher *h, const hl_id_prefix *prefix)
{
    h->prefix = *prefix;
    hl_id_plan(&h->plan);
    for (int i = 0; i < 4; i++)
        for (int way = 0; way < HL_WAYS; way++)
            h->start[i][way] = hl_splat(prefix->state[i]);
}

HL_INLINE void run_steps(const hl_md5_plan *plan, unsigned live, int ways,
                         hl_lanes from[4][HL_WAYS], hl_lanes words[][16], destination to)
{
    hl_lanes state[HL_WAYS][4];
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        state[i / 4][i % 4] = from[i % 4][i / 4];
    hl_md5_steps(plan, live, ways, 0, HL_MD5_STEPS, state, words);
    /* Loading `from` again is cheaper than the copy that the compiler would put on the stack. */
    __asm__("" : "+r"(from));
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        hl_store(to.words + i % 4 * to.stride + i / 4 * HL_LANES,
                 from[i % 4][i / 4] + state[i / 4][i % 4]);
}

/*
 * Takes each state through one block. `to` may be `from`, and must have room for a whole group.
 * It is out of line so that integers, short texts and long texts share one copy of the steps.
 */
static __attribute__((noinline)) void compress(const hl_md5_plan *plan, int ways,
                                               hl_lanes from[4][HL_WAYS], hl_lanes words[][16],
                                               destination to)
{
    if (ways == 1) {
        run_steps(plan, 0xffff, 1, from, words, to);
        return;
    }
    for (int way = ways; way < HL_WAYS; way++)
        memset(words[way], 0, sizeof words[way]);
    run_steps(plan, 0xffff, HL_WAYS, from, words, to);
}

/* Whether hash_half_blocks() can take these messages, of at most `longest` bytes after `prefix`. */
HL_INLINE bool fit_half_blocks(const hl_id_prefix *prefix, int ways, int longest)
{
    return ways == HL_WAYS && prefix->size + longest < HALF_BLOCK;
}

/* Hashes a whole group, given its sizes and the first half of each block. */
static __attribute__((noinline)) void hash_half_blocks(hasher *h, destination to)
{
    HL_UNROLL
    for (int way = 0; way < HL_WAYS; way++)
        h->words[0][way][14] = 8 * ((uint32_t)h->prefix.size + h->sizes[way]);
    run_steps(&h->plan, HALF_LIVE, HL_WAYS, h->start, h->words[0], to);
}

/* The length of messages that have `sizes` bytes after the prefix, as a block's last two words. */
HL_INLINE void length_words(const hl_id_prefix *prefix, hl_lanes sizes, hl_lanes words[2])
{
    uint64_t bits = 8 * prefix->size;
    words[0] = (uint32_t)bits + 8 * sizes;
    words[1] = (uint32_t)(bits >> 32) + (((uint32_t)bits & ~words[0]) >> 31);
}

/* Hashes messages that fit one block, given their sizes and all of the block but the length. */
static void hash_one_block(hasher *h, int ways, destination to)
{
    for (int way = 0; way < ways; way++)
        length_words(&h->prefix, h->sizes[way], h->words[0][way] + 14);
    compress(&h->plan, ways, h->start, h->words[0], to);
}

/* Likewise for messages of which some may spill into their second block. */
static void hash_two_blocks(hasher *h, int ways, destination to)
{
    uint32_t offset = h->prefix.size % HL_MD5_BLOCK;
    hl_lanes spills[HL_WAYS], any_spill = {0};
    for (int way = 0; way < ways; way++) {
        hl_lanes *first = h->words[0][way], *second = h->words[1][way];
        spills[way] = hl_exceeds(h->sizes[way] + offset, HL_MD5_LAST_BLOCK);
        any_spill |= spills[way];
        length_words(&h->prefix, h->sizes[way], second + 14);
        first[14] = hl_select(spills[way], first[14], second[14]);
        first[15] = hl_select(spills[way], first[15], second[15]);
    }
    if (!any_lane(any_spill)) {
        compress(&h->plan, ways, h->start, h->words[0], to);
        return;
    }

    hl_lanes after_one[4][HL_WAYS], after_two[4][HL_WAYS];
    compress(&h->plan, ways, h->start, h->words[0], into_states(after_one));
    compress(&h->plan, ways, after_one, h->words[1], into_states(after_two));
    for (int i = 0; i < 4; i++)
        for (int way = 0; way < ways; way++)
            hl_store(to.words + i * to.stride + way * HL_LANES,
                     hl_select(spills[way], after_two[i][way], after_one[i][way]));
}

#endif
