/*
 * Three ways to hash a run of digests, for whichever lanes are defined. The including file supplies
 * interleave(), which merges two vectors of 64-bit items into a[0], b[0], a[1], b[1], ...
 */
#include "hash/table.h"
#include "ops/table/table.h"

enum {
    VECTOR = sizeof(hl_lanes),  /* bytes */
    LONGS = HL_LANES / 2,       /* in a vector */
    BATCH = HL_WAYS * HL_LANES, /* digests */
    CHUNK = HL_TABLE_CHUNK,
    ROWS = CHUNK / HL_LANES, /* the most that are prepared at once */
};
_Static_assert(CHUNK % BATCH == 0, "a chunk must have room for its last batch");

/* Where digests go, end to end and in whole batches. */
typedef struct {
    char *to;
    enum { AS_WORDS, AS_FLOATS, AS_DOUBLES } form; /* the last two are uniform entries */
    const char *soon; /* memory that is about to be written, and worth fetching meanwhile */
    const hl_table_arrays *arrays; /* NULL, or more of that, from the first digest's entries on */
} sink;

/* Fetches one of `parts` parts of the entries that go with the batch from digest `first`. */
HL_INLINE void fetch_arrays(const hl_table_arrays *arrays, int64_t first, int part, int parts)
{
    if (!arrays)
        return;
    const int64_t each = hl_table_width(2) * arrays->itemsize, bytes = each * BATCH / parts;
    for (int64_t at = each * first + part * bytes, end = at + bytes; at < end; at += 64) {
        __builtin_prefetch(arrays->in + at);
        __builtin_prefetch(arrays->out + at, 1);
    }
}

/* Digests that may run on from one row into the next: at most CHUNK, or ROWS of whole vectors. */
typedef struct {
    int64_t row, digest; /* where it starts: a row of the block, and a digest of that row */
    int64_t count;
} chunk;

HL_INLINE int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

HL_INLINE chunk chunk_at(const hl_table_work *work, int64_t first, int64_t count)
{
    return (chunk){first / work->digests, first % work->digests, count};
}

HL_INLINE int64_t rows_of(const hl_table_work *work, const chunk *c)
{
    return (c->digest + c->count - 1) / work->digests + 1;
}

/* The rows of the table that rows [first, first + count) of the block stand for. */
HL_INLINE void read_rows(const hl_table_work *work, int64_t first, int64_t count, uint64_t *rows)
{
    if (work->has_ids) {
        hl_table_read_ids(&work->ids, first, count, rows);
        return;
    }
    uint64_t step = work->block.row_step, row = work->block.first_row + first * step;
    for (int64_t i = 0; i < count; i++, row += step)
        rows[i] = row;
}

HL_INLINE void store_as(int form, hl_lanes digests[][4], char *to)
{
    HL_UNROLL
    for (int way = 0; way < HL_WAYS; way++) {
        hl_lanes heads[2], tails[2], words[4];
        hl_zip(digests[way][0], digests[way][1], heads);
        hl_zip(digests[way][2], digests[way][3], tails);
        interleave(heads[0], tails[0], words);
        interleave(heads[1], tails[1], words + 2);
        HL_UNROLL
        for (int i = 0; i < 4; i++, to += VECTOR) {
            hl_store(to, form == AS_FLOATS    ? (hl_lanes)hl_uniform_floats(words[i])
                         : form == AS_DOUBLES ? (hl_lanes)hl_uniform_doubles((hl_longs)words[i])
                                              : words[i]);
        }
        __asm__ volatile("" ::: "memory"); /* or GCC saves all the stores for one burst */
    }
}

/* Stores the batch that starts with digest `first`. Its lanes are in hl_unzip()'s order. */
HL_INLINE void store_batch(hl_lanes digests[][4], sink s, int64_t first)
{
    HL_UNROLL
    for (int line = 0; line < 16 * BATCH; line += 64)
        __builtin_prefetch(s.soon + 16 * first + line, 1);
    if (s.form == AS_FLOATS)
        store_as(AS_FLOATS, digests, s.to + 16 * first);
    else if (s.form == AS_DOUBLES)
        store_as(AS_DOUBLES, digests, s.to + 16 * first);
    else
        store_as(AS_WORDS, digests, s.to + 16 * first);
}

/* ---- Any block: each lane has its own row and group, so narrow blocks fill the lanes. ---- */

HL_INLINE void list_messages(const hl_table_work *work, int size, const chunk *c,
                             hl_table_messages *list)
{
    if (work->digests == 1) { /* the rows need no repeating */
        read_rows(work, c->row, c->count, list->rows);
        for (int64_t i = 0; i < c->count; i++)
            list->groups[i] = work->block.first_column / hl_table_width(size);
        return;
    }
    uint64_t rows[CHUNK], stride = hl_table_stride(size, work->block.column_step);
    read_rows(work, c->row, rows_of(work, c), rows);
    hl_longs first_columns = {0};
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
}

/* A function that holds MD5's steps is too long to be compiled for each caller. */
static __attribute__((noinline, noclone)) void
hash_by_lanes(const hl_table_plan *plan, hl_table_messages *list, int64_t count, sink s)
{
    for (int64_t i = count; i % BATCH != 0; i++)
        list->rows[i] = list->groups[i] = 0;
    for (int64_t first = 0; first < count; first += BATCH) {
        hl_lanes words[HL_WAYS][16], digests[HL_WAYS][4];
        HL_UNROLL
        for (int64_t way = 0; way < HL_WAYS; way++) {
            const uint64_t *rows = list->rows + first + way * HL_LANES;
            const uint64_t *groups = list->groups + first + way * HL_LANES;
            hl_lanes *row = &words[way][HL_TABLE_ROW], *group = &words[way][HL_TABLE_GROUP];
            hl_unzip(hl_load(rows), hl_load(rows + LONGS), row, row + 1);
            hl_unzip(hl_load(groups), hl_load(groups + LONGS), group, group + 1);
        }
        fetch_arrays(s.arrays, first, 0, 1);
        hl_table_digest(plan, HL_WAYS, words, digests);
        store_batch(digests, s, first);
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

/* hl_md5_prepare(), for a message whose row has been prepared. */
HL_INLINE hl_lanes begin_sum(const hl_table_plan *plan, const hl_table_row *row, int step,
                             hl_lanes a, const hl_lanes words[16])
{
    if (step < HL_TABLE_ROW_STEPS)
        return hl_splat(row->addends[step]);
    if (!(HL_TABLE_ROW_WORDS >> hl_md5_word(step) & 1))
        return hl_md5_prepare(&plan->md5, HL_TABLE_LIVE, step, a, words);
    a += row->addends[step];
    HL_PIN(a);
    return a;
}

/* The digests of each way's row, and of the groups whose low words are in words[way]. */
HL_INLINE void digest_rows(const hl_table_plan *plan, const hl_table_row *const rows[],
                           hl_lanes words[][16], hl_lanes digests[][4],
                           const hl_table_arrays *arrays, int64_t first)
{
    /* The first step that remains reads the group, and the row has supplied the rest of its sum. */
    enum { FIRST = HL_TABLE_GROUP };
    hl_lanes sums[HL_WAYS];
    HL_EACH_WAY (HL_WAYS) {
        hl_lanes *s = digests[way], sum = words[way][HL_TABLE_GROUP] + rows[way]->addends[FIRST];
        HL_UNROLL
        for (int i = 0; i < 4; i++)
            s[i] = hl_splat(rows[way]->state[i]);
        s[-FIRST & 3] = s[(1 - FIRST) & 3] + hl_rotate(sum, hl_md5_rotation(FIRST));
        sums[way] = hl_splat(rows[way]->addends[FIRST + 1]);
    }
    HL_UNROLL
    for (int step = FIRST + 1; step < HL_MD5_STEPS; step++) {
        /* A core waits for only so many lines at once, so the fetches are spread over the steps. */
        if (step % 4 == 0)
            fetch_arrays(arrays, first, step / 4 - 2, HL_MD5_STEPS / 4 - 2);
        HL_EACH_WAY (HL_WAYS) {
            /* The step would begin the next one's sum itself, but knows nothing of the row. */
            int next = step + 1 < HL_MD5_STEPS ? step + 1 : step;
            hl_lanes sum = begin_sum(plan, rows[way], next, digests[way][-next & 3], words[way]);
            hl_md5_step(&plan->md5, 0, 1, step, &sums[way], &digests[way], &words[way]);
            sums[way] = sum;
        }
    }
    HL_UNROLL
    for (int i = 0; i < 4 * HL_WAYS; i++)
        digests[i / 4][i % 4] += hl_md5_initial(i % 4);
}

/* The chunk starts and ends with a whole vector. `group` is the first of each row. */
static __attribute__((noinline, noclone)) void hash_by_vectors(const hl_table_work *work,
                                                               uint64_t group,
                                                               const hl_table_plan *plan,
                                                               const chunk *c, sink s)
{
    uint64_t ids[ROWS];
    hl_table_row prepared[ROWS];
    const int64_t count = rows_of(work, c), width = work->digests;
    read_rows(work, c->row, count, ids);
    hl_table_prepare_rows(work->block.key, group, ids, count, prepared);

    const hl_table_row *row = prepared, *last = prepared + count - 1;
    hl_lanes groups = lane_numbers() + (uint32_t)(group + c->digest);
    for (int64_t first = 0, digest = c->digest; first < c->count; first += BATCH) {
        const hl_table_row *rows[HL_WAYS];
        hl_lanes words[HL_WAYS][16], digests[HL_WAYS][4];
        HL_EACH_WAY (HL_WAYS) {
            rows[way] = row;
            words[way][HL_TABLE_GROUP] = groups;
            groups += HL_LANES;
            digest += HL_LANES;
            if (digest == width) {
                digest = 0;
                groups = lane_numbers() + (uint32_t)group;
                row += row < last;
            }
        }
        digest_rows(plan, rows, words, digests, s.arrays, first);
        store_batch(digests, s, first);
    }
}

HL_INLINE void hash_chunk(const hl_table_work *work, int size, const hl_table_plan *plan,
                          const chunk *c, sink s)
{
    if (has_whole_vectors(work, size)) {
        hash_by_vectors(work, work->block.first_column / hl_table_width(size), plan, c, s);
        return;
    }
    hl_table_messages list;
    list_messages(work, size, c, &list);
    hash_by_lanes(plan, &list, c->count, s);
}

/* ---- The first column of float32, which a 1-D tensor is: the lanes run down the rows. ---- */

/* Gives the first word of each row's first digest. Its group is 0, and it needs only 61 steps. */
static __attribute__((noinline)) void
hash_first_words(const hl_table_work *work, const hl_table_plan *plan, const chunk *c, char *to)
{
    typedef uint64_t lanes_of_rows __attribute__((vector_size(2 * VECTOR)));
    uint64_t rows[CHUNK];
    read_rows(work, c->row, c->count, rows);
    for (int64_t i = c->count; i % BATCH != 0; i++)
        rows[i] = 0;
    for (int64_t first = 0; first < c->count; first += BATCH) {
        hl_lanes words[HL_WAYS][16], states[HL_WAYS][4];
        HL_EACH_WAY (HL_WAYS) {
            lanes_of_rows row;
            memcpy(&row, rows + first + (int64_t)way * HL_LANES, sizeof row);
            words[way][HL_TABLE_ROW] = __builtin_convertvector(row, hl_lanes);
            words[way][HL_TABLE_ROW + 1] = __builtin_convertvector(row >> 32, hl_lanes);
            HL_UNROLL
            for (int i = 0; i < 4; i++)
                states[way][i] = plan->state[0][i];
        }
        hl_md5_steps(&plan->md5, 3 << HL_TABLE_ROW, HL_WAYS, HL_TABLE_ROW, 61, states, words);
        HL_EACH_WAY (HL_WAYS)
            hl_store(to + 4 * first + (int64_t)way * VECTOR, states[way][0] + hl_md5_initial(0));
    }
}
