/*
 * The hashers, for whichever lanes are defined. The including file supplies load_quarters(), which
 * loads 16 bytes from each of blocks 0, 4, 8... of an array, as many as fill a vector.
 */
#include "ops/ids/batch.h"
#include "ops/ids/finish.h"
#include "ops/ids/message.h"

enum {
    GROUP = HL_WAYS * HL_LANES, /* messages that go through the steps together */
    STRAGGLERS = 2,             /* so few are faster one after the other than side by side */
    STREAM_AHEAD = 4096,        /* bytes: most columns keep their texts in order */
};
_Static_assert(HL_ID_BATCH % GROUP == 0, "a batch holds whole groups");

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

/* The CPU's own prefetcher follows neither so many texts at once, nor reads that come in bursts. */
static void prefetch(const char *data, int ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)data + ahead));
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

/* Out of line, so that integers, short texts and long texts share one copy of the steps. */
static __attribute__((noinline)) void compress(const hl_md5_plan *plan, int ways,
                                               hl_lanes state[][4], hl_lanes words[][16])
{
    if (ways == 1) {
        hl_id_compress(plan, 1, state, words);
        return;
    }
    for (int way = ways; way < HL_WAYS; way++) {
        memset(state[way], 0, sizeof state[way]);
        memset(words[way], 0, sizeof words[way]);
    }
    hl_id_compress(plan, HL_WAYS, state, words);
}

HL_INLINE void start(const hl_id_prefix *prefix, hl_lanes state[4])
{
    for (int i = 0; i < 4; i++)
        state[i] = hl_splat(prefix->state[i]);
}

HL_INLINE void store_digests(hl_id_batch *batch, int first, int ways, hl_lanes state[][4])
{
    for (int way = 0; way < ways; way++)
        for (int i = 0; i < 4; i++)
            hl_store(&batch->digests[i][first + way * HL_LANES], state[way][i]);
}

/* The length of messages that have `sizes` bytes after the prefix, as a block's last two words. */
HL_INLINE void length_words(const hl_id_prefix *prefix, hl_lanes sizes, hl_lanes words[2])
{
    uint64_t bits = 8 * prefix->size;
    words[0] = (uint32_t)bits + 8 * sizes;
    words[1] = (uint32_t)(bits >> 32) + (((uint32_t)bits & ~words[0]) >> 31);
}

/*
 * Hashes messages of `sizes` bytes after the prefix, whose blocks lack only the length. words[1]
 * matters only if some spill into a second block.
 */
static void hash_blocks(const hl_md5_plan *plan, const hl_id_prefix *prefix, int ways,
                        hl_lanes words[2][HL_WAYS][16], const hl_lanes sizes[], hl_lanes state[][4])
{
    uint32_t offset = prefix->size % HL_MD5_BLOCK;
    hl_lanes spills[HL_WAYS], any_spill = {0};
    for (int way = 0; way < ways; way++) {
        hl_lanes *first = words[0][way], *second = words[1][way];
        spills[way] = hl_exceeds(sizes[way] + offset, HL_MD5_LAST_BLOCK);
        any_spill |= spills[way];
        length_words(prefix, sizes[way], second + 14);
        first[14] = hl_select(spills[way], first[14], second[14]);
        first[15] = hl_select(spills[way], first[15], second[15]);
        start(prefix, state[way]);
    }
    compress(plan, ways, state, words[0]);
    if (!any_lane(any_spill))
        return;

    hl_lanes later[HL_WAYS][4];
    memcpy(later, state, ways * sizeof *later);
    compress(plan, ways, later, words[1]);
    for (int way = 0; way < ways; way++)
        for (int i = 0; i < 4; i++)
            state[way][i] = hl_select(spills[way], later[way][i], state[way][i]);
}

/* --- Integers: formatted in the lanes, straight into the words of one block or two. --- */

/* Writes the numbers over the prefix in words[0], and on into words[1], and gives their sizes. */
HL_INLINE void format(const hl_id_prefix *prefix, int quads, const uint32_t *lows,
                      const uint32_t *highs, bool is_signed, int ways,
                      hl_lanes words[2][HL_WAYS][16], hl_lanes sizes[])
{
    uint32_t offset = prefix->size % HL_MD5_BLOCK, at = offset / 4;
    hl_decimal numbers[HL_WAYS];
    for (int way = 0; way < ways; way++) {
        hl_lanes high = quads == HL_DECIMAL_NARROW ? hl_splat(0) : hl_load(highs + way * HL_LANES);
        hl_decimal_divide(&numbers[way], quads, hl_load(lows + way * HL_LANES), high, is_signed);
    }
    for (int way = 0; way < ways; way++)
        hl_decimal_spell(&numbers[way], quads);
    for (int way = 0; way < ways; way++) {
        hl_lanes text[HL_DECIMAL_QUADS + 1];
        hl_decimal_align(&numbers[way], quads, offset % 4, text);
        text[0] |= prefix->rest[at];
        /* The group before has left its length here. */
        words[0][way][14] = hl_splat(prefix->rest[14]);
        words[0][way][15] = hl_splat(prefix->rest[15]);
        HL_UNROLL
        for (int i = 0; i <= quads; i++)
            words[(at + i) / 16][way][(at + i) % 16] = text[i];
        sizes[way] = numbers[way].length;
    }
}

static void hash_integers(const hl_id_prefix *shared, hl_id_batch *batch)
{
    const hl_id_prefix prefix = *shared; /* so that no store below can seem to change it */
    int count = batch->count;
    uint32_t lows[HL_ID_BATCH], highs[HL_ID_BATCH], any_high = 0;
    for (int64_t i = 0; i < count; i++) {
        memcpy(&lows[i], batch->integers + 8 * i, 4);
        memcpy(&highs[i], batch->integers + 8 * i + 4, 4);
        any_high |= highs[i];
    }
    for (int i = count; i % HL_LANES != 0; i++)
        lows[i] = highs[i] = 0;

    hl_md5_plan plan;
    hl_id_plan(&plan);
    hl_lanes words[2][HL_WAYS][16], sizes[HL_WAYS], state[HL_WAYS][4];
    for (int way = 0; way < smaller(ways_for(count), HL_WAYS); way++) {
        for (int i = 0; i < 16; i++) {
            words[0][way][i] = hl_splat(prefix.rest[i]);
            words[1][way][i] = hl_splat(0);
        }
    }
    for (int first = 0; first < count; first += GROUP) {
        int ways = ways_for(smaller(count - first, GROUP));
        for (int i = first; i < first + GROUP; i += 8)
            prefetch(batch->integers, 8 * (HL_ID_BATCH + i));
        if (any_high)
            format(&prefix, HL_DECIMAL_QUADS, lows + first, highs + first, batch->is_signed, ways,
                   words, sizes);
        else
            format(&prefix, HL_DECIMAL_NARROW, lows + first, NULL, false, ways, words, sizes);
        hash_blocks(&plan, &prefix, ways, words, sizes, state);
        store_digests(batch, first, ways, state);
    }
}

/* --- Texts: laid out as one block each, which is then transposed into lanes. --- */

/* Words [0, 4 * quarters) of HL_LANES blocks. The others become 0. */
HL_INLINE void transpose(char blocks[][HL_MD5_BLOCK], int quarters, hl_lanes words[16])
{
    HL_UNROLL
    for (int quarter = 0; quarter < 4; quarter++, words += 4) {
        if (quarter >= quarters) {
            words[0] = words[1] = words[2] = words[3] = hl_splat(0);
            continue;
        }
        hl_lanes even[2], odd[2];
        int at = 16 * quarter;
        const char *all = (const char *)blocks + at;
        hl_zip(load_quarters(all), load_quarters(all + 2 * HL_MD5_BLOCK), even);
        hl_zip(load_quarters(all + HL_MD5_BLOCK), load_quarters(all + 3 * HL_MD5_BLOCK), odd);
        hl_zip(even[0], odd[0], words);
        hl_zip(even[1], odd[1], words + 2);
    }
}

/* A long text in its lane. */
typedef struct {
    hl_message message;
    int index; /* in the batch */
    bool done;
} slot;

#define LANE(state, i, lane) ((state)[(lane) / HL_LANES][i][(lane) % HL_LANES])

/*
 * Texts of several blocks. A lane whose text ends takes the next one, so none waits for another.
 * When none is left it takes the last busy lane's, so the busy lanes are always the first `busy`.
 */
static void hash_long_texts(const hl_md5_plan *plan, const hl_id_prefix *prefix, hl_id_batch *batch,
                            const int *queue, int waiting)
{
    slot slots[GROUP];
    alignas(64) char blocks[GROUP][HL_MD5_BLOCK];
    hl_lanes words[HL_WAYS][16], state[HL_WAYS][4];
    int busy = smaller(waiting, GROUP);
    memset(blocks, 0, ways_for(busy) * HL_LANES * HL_MD5_BLOCK);
    for (int way = 0; way < ways_for(busy); way++)
        start(prefix, state[way]);
    for (int lane = 0; lane < busy; lane++) {
        int index = queue[--waiting];
        slots[lane] = (slot){hl_message_start(prefix, batch->texts[index]), index, false};
    }

    while (busy > STRAGGLERS) {
        bool any_done = false;
        for (int lane = 0; lane < busy; lane++) {
            slots[lane].done = hl_message_next(prefix, &slots[lane].message, blocks[lane]);
            any_done |= slots[lane].done;
            prefetch(slots[lane].message.next, HL_MD5_BLOCK);
        }
        for (int way = 0; way < ways_for(busy); way++)
            transpose(blocks + way * HL_LANES, 4, words[way]);
        compress(plan, ways_for(busy), state, words);

        for (int lane = busy - 1; any_done && lane >= 0; lane--) {
            if (!slots[lane].done)
                continue;
            for (int i = 0; i < 4; i++)
                batch->digests[i][slots[lane].index] = LANE(state, i, lane);
            if (waiting > 0) {
                int index = queue[--waiting];
                slots[lane] = (slot){hl_message_start(prefix, batch->texts[index]), index, false};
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

/* The first `sizes` bytes of a vector's texts, in one block each. Returns the quarters in use. */
HL_INLINE int lay_out_one(const hl_id_prefix *prefix, const hl_text *texts, const uint32_t *sizes,
                          char blocks[][HL_MD5_BLOCK])
{
    int offset = (int)(prefix->size % HL_MD5_BLOCK), longest = 0;
    for (int i = 0; i < HL_LANES; i++) {
        prefetch(texts[i].data, STREAM_AHEAD);
        hl_fill_block(blocks[i], prefix->rest, offset, texts[i].data, (int)sizes[i]);
        longest |= offset + (int)sizes[i];
    }
    return longest / 16 + 1;
}

HL_INLINE void lay_out_two(const hl_id_prefix *prefix, const hl_text *texts, const uint32_t *sizes,
                           char first[][HL_MD5_BLOCK], char second[][HL_MD5_BLOCK])
{
    for (int i = 0; i < HL_LANES; i++) {
        prefetch(texts[i].data, STREAM_AHEAD);
        prefetch(texts[i].data, STREAM_AHEAD + HL_MD5_BLOCK);
        hl_message message = hl_message_start(prefix, (hl_text){texts[i].data, sizes[i]});
        if (hl_message_next(prefix, &message, first[i]))
            memset(second[i], 0, HL_MD5_BLOCK);
        else
            hl_message_next(prefix, &message, second[i]);
    }
}

/* Hashes in step texts whose sizes fit one block, or two. */
static void hash_group(const hl_md5_plan *plan, const hl_id_prefix *shared, const hl_text *texts,
                       const uint32_t *sizes, bool two, int ways, hl_lanes state[][4])
{
    const hl_id_prefix prefix = *shared; /* so that no store below can seem to change it */
    alignas(64) char blocks[2][GROUP][HL_MD5_BLOCK];
    hl_lanes words[2][HL_WAYS][16], lane_sizes[HL_WAYS];
    int quarters[HL_WAYS];
    for (int way = 0, i = 0; way < ways; way++, i += HL_LANES) {
        if (two)
            lay_out_two(&prefix, texts + i, sizes + i, blocks[0] + i, blocks[1] + i);
        quarters[way] = two ? 4 : lay_out_one(&prefix, texts + i, sizes + i, blocks[0] + i);
    }
    for (int way = 0, i = 0; way < ways; way++, i += HL_LANES) {
        transpose(blocks[0] + i, quarters[way], words[0][way]);
        if (two)
            transpose(blocks[1] + i, 4, words[1][way]);
        lane_sizes[way] = hl_load(sizes + i);
    }
    hash_blocks(plan, &prefix, ways, words, lane_sizes, state);
}

/*
 * Short texts, nearly all, need no bookkeeping. A group of them takes a second block if many need
 * it. Texts that do not fit leave their lane idle for that one turn, and wait in a queue.
 */
static void hash_texts(const hl_id_prefix *prefix, hl_id_batch *batch)
{
    int room = HL_MD5_LAST_BLOCK - (int)(prefix->size % HL_MD5_BLOCK);
    int queue[HL_ID_BATCH], waiting = 0;
    hl_md5_plan plan;
    hl_id_plan(&plan);
    for (int i = batch->count; i % HL_LANES != 0; i++)
        batch->texts[i] = (hl_text){"", 0};

    for (int first = 0; first < batch->count; first += GROUP) {
        int count = smaller(batch->count - first, GROUP), ways = ways_for(count);
        const hl_text *texts = batch->texts + first;
        uint32_t sizes[GROUP];
        int fit_one = 0, fit_two = 0;
        for (int i = 0; i < ways * HL_LANES; i++) {
            int size = texts[i].size < 2 * HL_MD5_BLOCK ? (int)texts[i].size : 2 * HL_MD5_BLOCK;
            sizes[i] = size;
            fit_one += size <= room;
            fit_two += size <= room + HL_MD5_BLOCK;
        }
        bool two = room < 0 || fit_two - fit_one > count / 8;
        int most = two ? room + HL_MD5_BLOCK : room, queued = waiting;
        for (int i = 0; (two ? fit_two : fit_one) < ways * HL_LANES && i < count; i++) {
            if ((int)sizes[i] > most) {
                prefetch(texts[i].data, 0);
                queue[waiting++] = first + i;
                sizes[i] = 0;
            }
        }
        if (waiting - queued < count) {
            hl_lanes state[HL_WAYS][4];
            hash_group(&plan, prefix, texts, sizes, two, ways, state);
            store_digests(batch, first, ways, state);
        }
    }
    if (waiting > 0)
        hash_long_texts(&plan, prefix, batch, queue, waiting);
}
