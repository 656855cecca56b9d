/*
 * The kernel, for whichever lanes are defined. A chunk goes through up to three stages without
 * leaving the first-level cache: hash it into uniform entries, pick the ones that are wanted, and
 * finish those by making them normal and scaling them.
 */
#include <math.h>

#include "ops/table/digests.h"

enum { STRIP = HL_NORMAL_MAX_WAYS * VECTOR }; /* bytes */

HL_INLINE int64_t columns_before(const hl_table_block *block, int size, int64_t digest)
{
    return hl_table_columns_before(size, block->first_column, block->column_step, block->columns,
                                   digest);
}

/* Moves the wanted entries to the front, and counts them. */
HL_INLINE int64_t pick(const hl_table_work *work, int size, const chunk *c)
{
    const hl_table_block *block = &work->block;
    const uint64_t step = block->column_step, width = hl_table_width(size);
    char *to = c->entries;
    const char *from = c->entries;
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
    return (to - c->entries) / size;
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
        t[way] = (hl_floats)hl_load(from + way * sizeof *t);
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
        t[way] = (hl_doubles)hl_load(from + way * sizeof *t);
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

HL_INLINE void fill_as(const hl_table_work *work, int size, int64_t first, int64_t count)
{
    const hl_table_block *block = &work->block;
    const bool by_vectors = has_whole_vectors(work, size);
    const bool picks =
        !hl_table_uses_every_word(size, block->first_column, block->column_step, block->columns);
    const bool finishes =
        block->normal || block->offset != 0 || block->scale != 1 || block->cap != INFINITY;
    hl_table_plan plan;
    hl_table_prepare(&plan, block->key);

    alignas(64) char buffer[16 * CHUNK];
    for (int64_t end = first + count; first < end; first += CHUNK) {
        chunk c = {first / work->digests, first % work->digests, smaller(CHUNK, end - first),
                   buffer, NULL};
        int64_t entry = c.row * block->columns + columns_before(block, size, c.digest);
        char *out = work->dense_out ? work->out.data + entry * size : buffer;
        bool direct = !picks && !finishes && c.count % BATCH == 0;
        c.entries = direct ? out : buffer;
        c.soon = direct ? out + 16 * BATCH : out;

        if (by_vectors)
            hash_by_vectors(work, size, &plan, &c);
        else
            hash_by_lanes(work, size, &plan, &c);
        int64_t entries = picks ? pick(work, size, &c) : c.count * hl_table_width(size);
        if (!direct)
            finish(block, size, buffer, out, entries * size);
        if (!work->dense_out)
            hl_view_write(&work->out, entry, entries, buffer);
    }
}

/* `first` is a multiple of the job's grain. */
HL_INLINE void fill(const hl_table_work *work, int64_t first, int64_t count)
{
    if (work->out.itemsize == 4)
        fill_as(work, 4, first, count);
    else
        fill_as(work, 8, first, count);
}
