/*
 * The entries of a random table. One digest, of the key, a row and a group of columns, holds the
 * group's entries: four float32 or two float64. Functions take an entry's `size` in bytes.
 */
#ifndef HL_HASH_TABLE_H
#define HL_HASH_TABLE_H

#include "hash/md5.h"
#include "hash/normal.h"

/* The message's words: the key's four, then the row's two and the group's two, low word first. */
enum { HL_TABLE_ROW = 4, HL_TABLE_GROUP = 6, HL_TABLE_LIVE = 0xf0 };

/* How many columns make a group. */
HL_INLINE int hl_table_width(int size)
{
    return 16 / size;
}

/*
 * A row's columns first, first + step, ... need the digests of columns first, first + stride, ...
 * Columns that lie closer than a group's width share digests.
 */
HL_INLINE uint64_t hl_table_stride(int size, uint64_t step)
{
    uint64_t width = hl_table_width(size);
    return step > width ? step : width;
}

/* How many digests `count` such columns need. There is at least one column, and none past 2^64. */
HL_INLINE int64_t hl_table_digest_count(int size, uint64_t first, uint64_t step, int64_t count)
{
    uint64_t width = hl_table_width(size);
    return step >= width ? count
                         : (int64_t)((first + (count - 1) * step) / width - first / width + 1);
}

/* Whether they are all the columns of those digests. */
HL_INLINE bool hl_table_uses_every_word(int size, uint64_t first, uint64_t step, int64_t count)
{
    return step == 1 && (first | count) % hl_table_width(size) == 0;
}

/* How many of those columns the digests before number `digest` hold. */
HL_INLINE int64_t hl_table_columns_before(int size, uint64_t first, uint64_t step, int64_t count,
                                          int64_t digest)
{
    uint64_t width = hl_table_width(size);
    if (step >= width || digest == 0)
        return digest;
    uint64_t reach = digest * width - first % width;
    /* Division by constants is cheap. */
    int64_t before = (int64_t)(step == 1 ? reach : step == 2 ? (reach + 1) / 2 : (reach + 2) / 3);
    return before < count ? before : count;
}

/* All that the key alone decides. */
typedef struct {
    hl_md5_plan md5;
    hl_lanes state[1][4]; /* after the steps that read it */
} hl_table_plan;

HL_INLINE void hl_table_prepare(hl_table_plan *plan, const uint32_t key[4])
{
    const uint32_t fixed[16] = {key[0], key[1], key[2], key[3], 0, 0, 0,  0,
                                0x80,   0,      0,      0,      0, 0, 256};
    hl_lanes unread[1][16];
    hl_md5_fold(&plan->md5, fixed);
    hl_md5_start(plan->state[0]);
    hl_md5_steps(&plan->md5, 0, 1, 0, HL_TABLE_ROW, plan->state, unread);
}

/* From the rows and groups in words[way], their digests. */
HL_INLINE void hl_table_digest(const hl_table_plan *plan, int ways, hl_lanes words[][16],
                               hl_lanes digests[][4])
{
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        digests[i / 4][i % 4] = plan->state[0][i % 4];
    hl_md5_steps(&plan->md5, HL_TABLE_LIVE, ways, HL_TABLE_ROW, HL_MD5_STEPS, digests, words);
    HL_UNROLL
    for (int i = 0; i < 4 * ways; i++)
        digests[i / 4][i % 4] += hl_md5_initial(i % 4);
}

/* The uniform entries that words of a digest stand for. */
HL_INLINE hl_floats hl_uniform_floats(hl_lanes words)
{
#if HL_LANES == 1
    hl_floats k = (float)(words >> 8);
#else
    hl_floats k = __builtin_convertvector((hl_ints)(words >> 8), hl_floats);
#endif
    return k * 0x1p-24F;
}

HL_INLINE hl_doubles hl_uniform_doubles(hl_longs words)
{
    /* Few CPUs convert 64-bit lanes. k's top 52 bits go under 1, and its last under 2^-12. */
    hl_doubles top = hl_as_doubles(words >> 12 | 0x3ff0000000000000);
    hl_doubles last = hl_as_doubles((words & 0x800) | 0x3f30000000000000);
    return top - (1 + 0x1p-12) + last;
}

#endif
