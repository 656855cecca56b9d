/* Texts are laid out as one block each, and the blocks are then transposed into lanes. */
#ifndef HL_OPS_IDS_HASH_TEXTS_H
#define HL_OPS_IDS_HASH_TEXTS_H

#include "ops/ids/hash_blocks.h"
#include "ops/ids/message.h"
#include "ops/ids/transpose.h"

enum {
    STRAGGLERS = 2, /* so few are faster one after the other than side by side */
    /* Bytes. Most columns keep their texts in order, so this reaches the next batch's. */
    STREAM_AHEAD = HL_ID_BATCH * HALF_BLOCK,
};

typedef char block[HL_MD5_BLOCK];

/* Words [0, 4 * quarters) of HL_LANES blocks. */
HL_INLINE void transpose(block *blocks, int quarters, hl_lanes words[16])
{
    HL_UNROLL
    for (int quarter = 0; quarter < quarters; quarter++, words += 4) {
        hl_lanes rows[4];
        HL_UNROLL
        for (int i = 0; i < 4; i++)
            rows[i] = load_quarters((const char *)blocks + HL_MD5_BLOCK * i + 16 * quarter);
        hl_transpose_quarters(rows);
        HL_UNROLL
        for (int i = 0; i < 4; i++)
            words[i] = rows[i];
    }
}

/* Out of line, since only texts of several blocks use it. */
static __attribute__((noinline)) void transpose_whole(block *blocks, int ways, hl_lanes words[][16])
{
    for (int way = 0; way < ways; way++)
        transpose(blocks + way * HL_LANES, 4, words[way]);
}

/* A long text in its lane. */
typedef struct {
    hl_message message;
    int index; /* in the batch */
    bool done;
} slot;

#define LANE(state, i, lane) ((state)[i][(lane) / HL_LANES][(lane) % HL_LANES])

/*
 * Texts of several blocks. A lane whose text ends takes the next one, so none waits for another.
 * When none is left it takes the last busy lane's, so the busy lanes are always the first `busy`.
 */
static void hash_long_texts(hasher *h, hl_id_batch *batch, const int *queue, int waiting)
{
    const hl_id_prefix *prefix = &h->prefix;
    slot slots[GROUP];
    alignas(64) block blocks[GROUP];
    hl_lanes state[4][HL_WAYS];
    int busy = smaller(waiting, GROUP);
    memset(blocks, 0, ways_for(busy) * HL_LANES * HL_MD5_BLOCK);
    memcpy(state, h->start, sizeof state);
    for (int lane = 0; lane < busy; lane++) {
        int index = queue[--waiting];
        slots[lane] = (slot){hl_message_start(prefix, hl_id_text_at(batch, index)), index, false};
    }

    while (busy > STRAGGLERS) {
        bool any_done = false;
        for (int lane = 0; lane < busy; lane++) {
            slots[lane].done = hl_message_next(prefix, &slots[lane].message, blocks[lane]);
            any_done |= slots[lane].done;
            hl_prefetch(slots[lane].message.next, HL_MD5_BLOCK);
        }
        transpose_whole(blocks, ways_for(busy), h->words[0]);
        compress(&h->plan, ways_for(busy), state, h->words[0], into_states(state));

        for (int lane = busy - 1; any_done && lane >= 0; lane--) {
            if (!slots[lane].done)
                continue;
            for (int i = 0; i < 4; i++)
                batch->digests[i][slots[lane].index] = LANE(state, i, lane);
            if (waiting > 0) {
                int index = queue[--waiting];
                slots[lane] =
                    (slot){hl_message_start(prefix, hl_id_text_at(batch, index)), index, false};
                for (int i = 0; i < 4; i++)
                    LANE(state, i, lane) = prefix->state[i];
            } else {
                slots[lane] = slots[--busy];
                for (int i = 0; i < 4; i++)
                    LANE(state, i, lane) = LANE(state, i, busy);
            }
        }
    }
    for (int lane = 0; lane < busy; lane++) {
        uint32_t digest[4];
        for (int i = 0; i < 4; i++)
            digest[i] = LANE(state, i, lane);
        hl_message_finish(prefix, slots[lane].message, digest);
        for (int i = 0; i < 4; i++)
            batch->digests[i][slots[lane].index] = digest[i];
    }
}

/* Two texts of half a block share a cache line. */
HL_INLINE void prefetch_texts(const char *const *texts, int count, int halves)
{
    for (int i = 0; i < count; i += 2 / halves)
        hl_prefetch(texts[i], STREAM_AHEAD);
}

/* Fills one half or both of each first block, from the first `sizes` bytes of its text. */
HL_INLINE void load_first_blocks(hasher *restrict h, int halves, const char *const *texts,
                                 const uint32_t *sizes, int ways)
{
    int offset = (int)(h->prefix.size % HL_MD5_BLOCK);
#ifdef HL_HAS_LOAD_HALVES
    for (int way = 0; way < ways; way++, texts += HL_LANES, sizes += HL_LANES) {
        prefetch_texts(texts, HL_LANES, halves);
        HL_UNROLL
        for (int half = 0; half < halves; half++)
            hl_load_halves(h->prefix.rest + 8 * half, offset - HALF_BLOCK * half, texts,
                           hl_load(sizes), h->words[0][way] + 8 * half);
    }
#else
    const hl_id_prefix prefix = h->prefix; /* so that no store below can seem to change it */
    alignas(64) block blocks[GROUP];
    prefetch_texts(texts, ways * HL_LANES, halves);
    for (int i = 0; i < ways * HL_LANES; i++)
        hl_fill_block(blocks[i], prefix.rest, offset, texts[i], (int)sizes[i]);
    for (int way = 0; way < ways; way++)
        transpose(blocks + way * HL_LANES, 2 * halves, h->words[0][way]);
#endif
}

/* Likewise for all of both blocks. */
static void load_two_blocks(hasher *restrict h, const char *const *texts, const uint32_t *sizes,
                            int ways)
{
    const hl_id_prefix prefix = h->prefix;
    alignas(64) block first[GROUP], second[GROUP];
    for (int i = 0; i < ways * HL_LANES; i++) {
        hl_prefetch(texts[i], STREAM_AHEAD);
        hl_prefetch(texts[i], STREAM_AHEAD + HL_MD5_BLOCK);
        hl_message message = hl_message_start(&prefix, (hl_text){texts[i], sizes[i]});
        if (hl_message_next(&prefix, &message, first[i]))
            memset(second[i], 0, HL_MD5_BLOCK);
        else
            hl_message_next(&prefix, &message, second[i]);
    }
    transpose_whole(first, ways, h->words[0]);
    transpose_whole(second, ways, h->words[1]);
}

/* Hashes in step the first `sizes` bytes of texts. The longest must fit two blocks. */
static void hash_group(hasher *h, const char *const *texts, const uint32_t *sizes, int longest,
                       int ways, destination to)
{
    for (int way = 0; way < ways; way++)
        h->sizes[way] = hl_load(sizes + way * HL_LANES);
    if (fit_half_blocks(&h->prefix, ways, longest)) {
        load_first_blocks(h, 1, texts, sizes, HL_WAYS);
        hash_half_blocks(h, to);
    } else if (h->prefix.size % HL_MD5_BLOCK + longest <= HL_MD5_LAST_BLOCK) {
        load_first_blocks(h, 2, texts, sizes, ways);
        hash_one_block(h, ways, to);
    } else {
        load_two_blocks(h, texts, sizes, ways);
        hash_two_blocks(h, ways, to);
    }
}

/* Gives the texts' sizes, cut to two blocks, and returns the greatest. */
HL_INLINE int measure(const int64_t *whole, int count, uint32_t *restrict sizes)
{
    int longest = 0;
    for (int i = 0; i < count; i++) {
        int size = whole[i] < 2 * HL_MD5_BLOCK ? (int)whole[i] : 2 * HL_MD5_BLOCK;
        sizes[i] = size;
        longest = size > longest ? size : longest;
    }
    return longest;
}

/* The size of the longest text that a group takes: of two blocks if many need the second. */
HL_INLINE int size_limit(const uint32_t *sizes, int count, int room)
{
    int needing_two = 0;
    for (int i = 0; i < count; i++)
        needing_two += (int)sizes[i] > room && (int)sizes[i] <= room + HL_MD5_BLOCK;
    return room < 0 || needing_two > count / 8 ? room + HL_MD5_BLOCK : room;
}

/*
 * Short texts, nearly all, need no bookkeeping. Texts that are too long for their group leave their
 * lane idle for that one turn, and wait in a queue.
 */
static void hash_texts(const hl_id_prefix *prefix, hl_id_batch *batch)
{
    int room = HL_MD5_LAST_BLOCK - (int)(prefix->size % HL_MD5_BLOCK);
    int queue[HL_ID_BATCH], waiting = 0;
    hasher h;
    start_hasher(&h, prefix);
    for (int i = batch->count; i % HL_LANES != 0; i++)
        hl_id_put_text(batch, i, (hl_text){"", 0});

    for (int first = 0; first < batch->count; first += GROUP) {
        int count = smaller(batch->count - first, GROUP), ways = ways_for(count), queued = waiting;
        const char *const *texts = batch->starts + first;
        alignas(64) uint32_t sizes[GROUP];
        int longest = measure(batch->sizes + first, ways * HL_LANES, sizes);
        if (longest > room) {
            int limit = size_limit(sizes, count, room);
            bool any_too_long = longest > limit;
            for (int i = 0; any_too_long && i < count; i++) {
                if ((int)sizes[i] > limit) {
                    hl_prefetch(texts[i], 0);
                    queue[waiting++] = first + i;
                    sizes[i] = 0;
                }
            }
            longest = smaller(longest, limit);
        }
        if (waiting - queued < count)
            hash_group(&h, texts, sizes, longest, ways, digests_from(batch, first));
    }
    if (waiting > 0)
        hash_long_texts(&h, batch, queue, waiting);
}

#endif
