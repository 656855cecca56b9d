/*
 * The kernel, for whichever lanes are defined. A chunk goes through up to three stages without
 * leaving the first-level cache: hash it, pick the words that are wanted, and finish those as
 * entries. If all its words are wanted as plain uniform entries, the first stage writes the array.
 */
#include <math.h>

#include "ops/table/digests.h"

enum { STRIP = HL_NORMAL_MAX_WAYS * VECTOR }; /* bytes */

HL_INLINE int64_t columns_before(const hl_table_block *block, int size, int64_t digest)
{
    return hl_table_columns_before(size, block->first_column, block->column_step, block->columns,
                                   digest);
}

HL_INLINE int64_t first_entry(const hl_table_block *block, int size, const chunk *c)
{
    return c->row * block->columns + columns_before(block, size, c->digest);
}

HL_INLINE bool uses_every_word(const hl_table_block *block, int size)
{
    return hl_table_uses_every_word(size, block->first_column, block->column_step, block->columns);
}

/* Moves the wanted words to the front, and counts them. */
HL_INLINE int64_t pick(const hl_table_work *work, int size, const chunk *c, char *words)
{
    const hl_table_block *block = &work->block;
    const uint64_t step = block->column_step, width = hl_table_width(size);
    char *to = words;
    const char *from = words;
    if (uses_every_word(block, size))
        return c->count * hl_table_width(size);
    if (block->columns == 1 || step % width == 0) { /* every digest gives the same one word */
        char picked[8 * CHUNK]; /* apart from the digests, so that the loop is vectorised */
        from += block->first_column % width * size;
        for (int64_t i = 0; i < c->count; i++)
            memcpy(picked + i * size, from + 16 * i, size);
        memcpy(to, picked, c->count * size);
        return c->count;
    }
    for (int64_t left = c->count, digest = c->digest; left > 0; digest = 0) {
        int64_t run = smaller(left, work->digests - digest);
        int64_t skipped = columns_before(block, size, digest);
        int64_t wanted = columns_before(block, size, digest + run) - skipped;
        uint64_t word = (block->first_column + skipped * step) % width;
        if (step == 1)
            memmove(to, from + word * size, wanted * size);
        else if (step < width)
            for (int64_t i = 0; i < wanted; i++)
                memmove(to + i * size, from + (word + i * step) * size, size);
        else
            for (int64_t i = 0; i < wanted; i++)
                memmove(to + i * size, from + 16 * i + (word + i * step) % width * size, size);
        to += wanted * size;
        from += 16 * run;
        left -= run;
    }
    return (to - words) / size;
}

/* A block's offset, scale and cap in every lane, in its dtype. */
typedef struct {
    hl_lanes offset, scale, cap;
} scaling;

/* Subtracting 0, unlike adding it, keeps the sign of a zero. */
HL_INLINE hl_lanes spread(int size, double x)
{
    return size == 4 ? (hl_lanes)((float)x - (hl_floats){0}) : (hl_lanes)(x - (hl_doubles){0});
}

HL_INLINE void finish_floats(bool normal, scaling by, const char *from, char *to)
{
    const int ways = HL_NORMAL_MAX_WAYS;
    hl_floats t[HL_NORMAL_MAX_WAYS], offset = (hl_floats)by.offset, cap = (hl_floats)by.cap;
    HL_EACH_WAY (ways)
        t[way] = hl_uniform_floats(hl_load(from + way * sizeof *t));
    if (normal)
        hl_normal_floats(ways, t);
    HL_EACH_WAY (ways)
        hl_store(to + way * sizeof *t,
                 (hl_lanes)hl_min_floats(offset + (hl_floats)by.scale * t[way], cap));
}

HL_INLINE void finish_doubles(bool normal, scaling by, const char *from, char *to)
{
    const int ways = HL_NORMAL_MAX_WAYS;
    hl_doubles t[HL_NORMAL_MAX_WAYS], offset = (hl_doubles)by.offset, cap = (hl_doubles)by.cap;
    HL_EACH_WAY (ways)
        t[way] = hl_uniform_doubles((hl_longs)hl_load(from + way * sizeof *t));
    if (normal)
        hl_normal_doubles(ways, t);
    HL_EACH_WAY (ways)
        hl_store(to + way * sizeof *t,
                 (hl_lanes)hl_min_doubles(offset + (hl_doubles)by.scale * t[way], cap));
}

/* `to` is `from`, or apart from it. `from` is read up to the end of its last strip. */
HL_INLINE void finish(const hl_table_block *block, int size, const char *from, char *to,
                      int64_t bytes)
{
    const scaling by = {spread(size, block->offset), spread(size, block->scale),
                        spread(size, block->cap)};
    const bool normal = block->normal;
    char last[STRIP];
    for (int64_t at = 0; at < bytes; at += STRIP) {
        char *strip = at + STRIP <= bytes ? to + at : last;
        if (size == 4)
            finish_floats(normal, by, from + at, strip);
        else
            finish_doubles(normal, by, from + at, strip);
    }
    memcpy(to + bytes - bytes % STRIP, last, bytes % STRIP);
}

/* Replaces each `x` of an array, which may have any alignment, in a loop that can vectorise. */
#define MAP(type, x, array, count, replacement)                                                    \
    for (int64_t i = 0; i < (count); i++) {                                                        \
        type x;                                                                                    \
        memcpy(&(x), (array) + i * sizeof(x), sizeof(x));                                          \
        (x) = (replacement);                                                                       \
        memcpy((array) + i * sizeof(x), &(x), sizeof(x));                                          \
    }

HL_INLINE void truncate_words(hl_truncation cut, int size, char *words, int64_t count)
{
    if (size == 4)
        MAP(uint32_t, word, words, count, hl_truncate_word(&cut, word))
    else
        MAP(uint64_t, word, words, count, hl_truncate_long(&cut, word))
}

HL_INLINE void clamp_entries(hl_truncation cut, int size, char *entries, int64_t count)
{
    if (size == 4)
        MAP(float, x, entries, count, hl_clamp_float(&cut, x))
    else
        MAP(double, x, entries, count, hl_clamp_double(&cut, x))
}

/* How many digests to take next, of those `left`. A chunk that needs no buffer can be longer. */
HL_INLINE int64_t next_length(const hl_table_work *work, bool unbuffered, int64_t left)
{
    if (left <= CHUNK || !unbuffered)
        return smaller(left, CHUNK);
    return smaller(left, (ROWS - 1) * work->digests + HL_LANES) / BATCH * BATCH;
}

HL_INLINE void fill_as(const hl_table_work *work, int size, int64_t first, int64_t count)
{
    const hl_table_block *block = &work->block;
    const bool plain = !block->normal && block->offset == 0 && block->scale == 1 &&
                       block->cap == INFINITY && uses_every_word(block, size);
    const bool unbuffered = plain && work->dense_out && has_whole_vectors(work, size);
    const bool first_words = size == 4 && block->columns == 1 && block->first_column == 0;
    const bool truncates = block->normal && block->truncation.count != 0;
    hl_table_plan plan;
    hl_table_prepare(&plan, block->key);

    alignas(64) char buffer[16 * CHUNK];
    for (int64_t end = first + count; first < end;) {
        const chunk c = chunk_at(work, first, next_length(work, unbuffered, end - first));
        const int64_t entry = first_entry(block, size, &c);
        char *out = work->dense_out ? work->out.data + entry * size : buffer;
        bool direct = plain && c.count % BATCH == 0;
        sink s = direct ? (sink){out, size == 4 ? AS_FLOATS : AS_DOUBLES, out + 16 * BATCH, NULL}
                        : (sink){buffer, AS_WORDS, out, NULL};
        if (first_words)
            hash_first_words(work, &plan, &c, buffer);
        else
            hash_chunk(work, size, &plan, &c, s);

        int64_t entries = first_words ? c.count : pick(work, size, &c, buffer);
        if (truncates)
            truncate_words(block->truncation, size, buffer, entries);
        if (!direct)
            finish(block, size, buffer, out, entries * size);
        if (truncates)
            clamp_entries(block->truncation, size, out, entries);
        if (!work->dense_out)
            hl_view_write(&work->out, entry, entries, buffer);
        first += c.count;
    }
}

/* `first` is a multiple of the job's grain. */
static void fill(void *context, int64_t first, int64_t count)
{
    const hl_table_work *work = context;
    if (work->out.itemsize == 4)
        fill_as(work, 4, first, count);
    else
        fill_as(work, 8, first, count);
}

/* The back end's forms of hl_table_hash() and hl_table_shorts(). */

static void hash(const uint32_t key[4], hl_table_messages *messages, int64_t count,
                 uint32_t digests[HL_TABLE_CHUNK][4])
{
    hl_table_plan plan;
    hl_table_prepare(&plan, key);
    hash_by_lanes(&plan, messages, count, (sink){(char *)digests, AS_WORDS, (char *)digests, NULL});
}

static hl_table_span shorts(const hl_table_work *work, int64_t first, int64_t end,
                            hl_table_arrays arrays, uint16_t words[8 * HL_TABLE_CHUNK])
{
    char *bytes = (char *)words;
    const chunk c = chunk_at(work, first, smaller(CHUNK, end - first));
    hl_table_plan plan;
    hl_table_prepare(&plan, work->block.key);
    const int64_t entry = first_entry(&work->block, 2, &c);
    arrays.in += entry * arrays.itemsize;
    arrays.out += entry * arrays.itemsize;
    hash_chunk(work, 2, &plan, &c, (sink){bytes, AS_WORDS, bytes, &arrays});
    return (hl_table_span){entry, pick(work, 2, &c, bytes)};
}
