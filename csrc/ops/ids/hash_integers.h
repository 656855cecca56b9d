/* Integers are formatted in the lanes, straight into the words of one block or two. */
#ifndef HL_OPS_IDS_HASH_INTEGERS_H
#define HL_OPS_IDS_HASH_INTEGERS_H

#include "ops/ids/hash_blocks.h"

/* So many vectors of numbers go through each stage together, to hide its latency. */
enum { TOGETHER = 3 };
_Static_assert(HL_WAYS % TOGETHER == 0, "format() stays within a group");

/* The 32-bit halves of a batch's integers, and then zeros to the end of a group. */
typedef struct {
    alignas(64) uint32_t lows[HL_ID_BATCH], highs[HL_ID_BATCH];
} halves;

/* Returns the greatest integer, as an unsigned one. */
HL_INLINE uint64_t cut_in_halves(const hl_id_batch *batch, halves *restrict to)
{
    const char *integers = batch->integers;
    int count = batch->count;
    uint64_t greatest = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t integer = hl_read_unsigned(integers + 8 * i, 8);
        to->lows[i] = (uint32_t)integer;
        to->highs[i] = (uint32_t)(integer >> 32);
        greatest = integer > greatest ? integer : greatest;
    }
    for (int i = count; i % GROUP != 0; i++)
        to->lows[i] = to->highs[i] = 0;
    return greatest;
}

/* Writes a group's numbers after the prefix in its blocks, and sets its sizes. */
HL_INLINE void format(hasher *restrict h, int quads, const halves *numbers, int first, int ways,
                      bool is_signed)
{
    uint32_t offset = h->prefix.size % HL_MD5_BLOCK, at = offset / 4, shared = h->prefix.rest[at];
    for (int way = 0; way < ways; way += TOGETHER) {
        hl_decimal x[TOGETHER];
        HL_UNROLL
        for (int k = 0; k < TOGETHER; k++) {
            int i = first + (way + k) * HL_LANES;
            hl_lanes low = hl_load(numbers->lows + i), high = hl_load(numbers->highs + i);
            /* The mask changes nothing, but tells the compiler which terms are zero. */
            hl_decimal_divide(&x[k], quads, low, quads == HL_DECIMAL_NARROW ? high & 0xff : high,
                              quads == HL_DECIMAL_NARROW ? false : is_signed);
        }
        HL_UNROLL
        for (int k = 0; k < TOGETHER; k++)
            hl_decimal_spell(&x[k], quads);
        HL_UNROLL
        for (int k = 0; k < TOGETHER; k++) {
            hl_lanes text[HL_DECIMAL_QUADS + 1];
            hl_decimal_align(&x[k], quads, offset % 4, text);
            text[0] |= shared;
            HL_UNROLL
            for (int i = 0; i <= quads; i++)
                h->words[(at + i) / 16][way + k][(at + i) % 16] = text[i];
            h->sizes[way + k] = x[k].length;
        }
    }
}

/* Sets words [first, end) of the two blocks to what the prefix alone would leave there. */
HL_INLINE void write_prefix(hasher *restrict h, int ways, int first, int end)
{
    for (int i = first; i < end; i++) {
        hl_lanes word = hl_splat(i < 16 ? h->prefix.rest[i] : 0);
        for (int way = 0; way < ways; way++)
            h->words[i / 16][way][i % 16] = word;
    }
}

static void hash_integers(const hl_id_prefix *prefix, hl_id_batch *batch)
{
    halves numbers;
    bool is_narrow = cut_in_halves(batch, &numbers) < HL_DECIMAL_NARROW_END;
    int longest = 4 * (is_narrow ? HL_DECIMAL_NARROW : HL_DECIMAL_QUADS);
    bool may_spill = prefix->size % HL_MD5_BLOCK + longest > HL_MD5_LAST_BLOCK;
    hasher h;
    start_hasher(&h, prefix);

    for (int first = 0, ready = 0; first < batch->count; first += GROUP) {
        int ways = ways_for(smaller(batch->count - first, GROUP));
        bool is_half = fit_half_blocks(prefix, ways, longest);
        /* Words that no number reaches are `ready` for the next group too. */
        int needed = may_spill ? 32 : is_half ? 8 : 16;
        write_prefix(&h, ways, ready, needed);
        ready = needed;
        if (may_spill) /* The group before has left its length here. */
            write_prefix(&h, ways, 14, 16);

        for (int i = first; i < first + GROUP; i += 8)
            hl_prefetch(batch->integers, 8 * (HL_ID_BATCH + i));
        if (is_narrow)
            format(&h, HL_DECIMAL_NARROW, &numbers, first, ways, false);
        else
            format(&h, HL_DECIMAL_QUADS, &numbers, first, ways, batch->is_signed);

        if (is_half)
            hash_half_blocks(&h, digests_from(batch, first));
        else if (may_spill)
            hash_two_blocks(&h, ways, digests_from(batch, first));
        else
            hash_one_block(&h, ways, digests_from(batch, first));
    }
}

#endif
