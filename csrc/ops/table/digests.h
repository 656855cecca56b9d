/*
 * Two ways to hash a run of digests into uniform entries, for whichever lanes are defined. The
 * including file supplies interleave(), which merges two vectors of 64-bit items into a[0], b[0],
 * a[1], b[1], ...
 */
#include <stdalign.h>

#include "hash/table.h"
#include "ops/table/table.h"

enum {
    VECTOR = sizeof(hl_lanes),   /* bytes */
    LONGS = HL_LANES / 2,        /* in a vector */
    BATCH = HL_WAYS * HL_LANES,  /* digests */
    CHUNK = 448 / BATCH * BATCH, /* digests: their messages and entries fit the first-level cache */
};

/* At most CHUNK digests, which may run on from one row into the next. */
typedef struct {
    int64_t row, digest; /* where it starts: a row of the block, and a digest of that row */
    int64_t count;
    char *entries;    /* where every word's entry goes, in whole batches */
    const char *soon; /* memory that is about to be written, and worth fetching meanwhile */
} chunk;

HL_INLINE int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

HL_INLINE int64_t rows_of(const hl_table_work *work, const chunk *c)
{
    return (c->digest + c->count - 1) / work->digests + 1;
}

/* Lays a batch's entries end to end, from digests whose lanes are in hl_unzip()'s order. */
HL_INLINE void store_entries(int size, hl_lanes digests[][4], const chunk *c, int64_t first)
{
    char *to = c->entries + 16 * first;
    const char *soon = c->soon + 16 * first;
    HL_UNROLL
    for (int way = 0; way < HL_WAYS; way++) {
        hl_lanes heads[2], tails[2], words[4];
        hl_zip(digests[way][0], digests[way][1], heads);
        hl_zip(digests[way][2], digests[way][3], tails);
        interleave(heads[0], tails[0], words);
        interleave(heads[1], tails[1], words + 2);
        HL_UNROLL
        for (int i = 0; i < 4; i++, to += VECTOR, soon += VECTOR) {
            hl_store(to, size == 4 ? (hl_lanes)hl_uniform_floats(words[i])
                                   : (hl_lanes)hl_uniform_doubles((hl_longs)words[i]));
            if (i * VECTOR % 64 == 0)
                __builtin_prefetch(soon, 1);
        }
    }
}

/* ---- Any block: each lane has its own row and group, so that narrow blocks fill the lanes. ----
 */

typedef struct {
    alignas(64) uint64_t rows[CHUNK + LONGS]; /* with room for a last store to run over */
    alignas(64) uint64_t groups[CHUNK + LONGS];
} messages;

HL_INLINE void list_messages(const hl_table_work *work, int size, const chunk *c, messages *list)
{
    uint64_t rows[CHUNK], stride = hl_table_stride(size, work->block.column_step);
    hl_table_read_rows(work, c->row, rows_of(work, c), rows);
    hl_longs first_columns;
    for (int i = 0; i < LONGS; i++)
        first_columns[i] = work->block.first_column + i * stride;

    hl_longs columns = first_columns + c->digest * stride;
    int64_t count = c->count, digests = work->digests, at = 0, end = digests - c->digest;
    for (const uint64_t *row = rows; at < count; row++, end += digests, columns = first_columns) {
        end = smaller(end, count);
        for (int64_t i = at; i < end; i += LONGS, columns += LONGS * stride) {
            hl_store(list->rows + i, (hl_lanes)((hl_longs){0} + *row));
            hl_store(list->groups + i, (hl_lanes)(columns / hl_table_width(size)));
        }
        at = end;
    }
    for (; at % BATCH != 0; at++)
        list->rows[at] = list->groups[at] = 0;
}

HL_INLINE void hash_by_lanes(const hl_table_work *work, int size, const hl_table_plan *plan,
                             const chunk *c)
{
    messages list;
    list_messages(work, size, c, &list);
    for (int64_t first = 0; first < c->count; first += BATCH) {
        hl_lanes words[HL_WAYS][16], digests[HL_WAYS][4];
        HL_UNROLL
        for (int64_t way = 0; way < HL_WAYS; way++) {
            const uint64_t *rows = list.rows + first + way * HL_LANES;
            const uint64_t *groups = list.groups + first + way * HL_LANES;
            hl_lanes *row = &words[way][HL_TABLE_ROW], *group = &words[way][HL_TABLE_GROUP];
            hl_unzip(hl_load(rows), hl_load(rows + LONGS), row, row + 1);
            hl_unzip(hl_load(groups), hl_load(groups + LONGS), group, group + 1);
        }
        hl_table_digest(plan, HL_WAYS, words, digests);
        store_entries(size, digests, c, first);
    }
}

/* ---- Rows of whole vectors: lanes differ in one word, which spares a tenth of the work. ---- */

HL_INLINE bool has_whole_vectors(const hl_table_work *work, int size)
{
    uint64_t width = hl_table_width(size), group = work->block.first_column / width;
    return work->block.column_step <= width && work->digests % HL_LANES == 0 &&
           group >> 32 == (group + work->digests - 1) >> 32;
}

/* 0, 1, 2, ... in hl_unzip()'s order. */
HL_INLINE hl_lanes lane_numbers(void)
{
    uint64_t numbers[HL_LANES];
    hl_lanes low, high;
    HL_UNROLL
    for (int i = 0; i < HL_LANES; i++)
        numbers[i] = i;
    hl_unzip(hl_load(numbers), hl_load(numbers + LONGS), &low, &high);
    return low;
}

/* The digests of each way's row, and of the groups whose low words are in words[way]. */
HL_INLINE void digest_rows(const hl_table_plan *plan, const hl_table_row *const rows[],
                           hl_lanes words[][16], hl_lanes digests[][4])
{
    static const hl_md5_plan no_addends;
    HL_UNROLL
    for (int i = 0; i < 4 * HL_WAYS; i++)
        digests[i / 4][i % 4] = hl_splat(rows[i / 4]->state[i % 4]);
    HL_UNROLL
    for (int step = HL_TABLE_GROUP; step < HL_MD5_STEPS; step++) {
        /* An addend that depends on the row differs between ways, so it is passed as the word. */
        bool by_row = HL_TABLE_ROW_WORDS >> hl_md5_word(step) & 1;
        HL_UNROLL
        for (int way = 0; way < HL_WAYS; way++)
            if (by_row)
                words[way][hl_md5_word(step)] = hl_splat(rows[way]->addends[step]);
        hl_md5_steps(by_row ? &no_addends : &plan->md5, HL_TABLE_LIVE, HL_WAYS, step, step + 1,
                     digests, words);
    }
    HL_UNROLL
    for (int i = 0; i < 4 * HL_WAYS; i++)
        digests[i / 4][i % 4] += hl_md5_initial(i % 4);
}

/* The chunk starts and ends with a whole vector. */
HL_INLINE void hash_by_vectors(const hl_table_work *work, int size, const hl_table_plan *plan,
                               const chunk *c)
{
    uint64_t ids[CHUNK / HL_LANES], group = work->block.first_column / hl_table_width(size);
    hl_table_row prepared[CHUNK / HL_LANES];
    int64_t count = rows_of(work, c), row = 0, digest = c->digest;
    hl_table_read_rows(work, c->row, count, ids);
    hl_table_prepare_rows(work->block.key, group, ids, count, prepared);

    for (int64_t first = 0; first < c->count; first += BATCH) {
        const hl_table_row *rows[HL_WAYS];
        hl_lanes words[HL_WAYS][16], digests[HL_WAYS][4];
        HL_UNROLL
        for (int way = 0; way < HL_WAYS; way++) {
            rows[way] = &prepared[smaller(row, count - 1)];
            words[way][HL_TABLE_GROUP] = lane_numbers() + (uint32_t)(group + digest);
            digest = digest + HL_LANES < work->digests ? digest + HL_LANES : 0;
            row += digest == 0;
        }
        digest_rows(plan, rows, words, digests);
        store_entries(size, digests, c, first);
    }
}
