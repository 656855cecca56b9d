/*
 * Permutations on the CPU. A chunk of items goes through the rounds together, one round at a time,
 * so the table's back ends hash whole batches and no item waits for its own last step.
 */
#include "ops/permutation/permutation.h"

#include <stdatomic.h>

#include "ops/table/table.h"

enum {
    CHUNK = HL_TABLE_CHUNK, /* items */
    GRAIN = 16 * CHUNK,
    LEAST_SIDE = 16, /* smaller halves would need more rounds to mix */
    MOST_TABULATED_SIDE = 1 << 17,
};

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static int64_t chunk_of(int64_t left)
{
    return left < CHUNK ? left : CHUNK;
}

void hl_permutation_resize(hl_permutation *p, uint64_t n)
{
    uint64_t left = larger(LEAST_SIDE, (uint64_t)sqrt((double)n));
    while (left * left < n)
        left++;
    p->n = n;
    p->sides[0] = (uint32_t)left;
    p->sides[1] = (uint32_t)larger(LEAST_SIDE, (n + left - 1) / left);
}

int64_t hl_permutation_room(const hl_permutation *p, int64_t count)
{
    /* A digest tabulates four shifts, and a back end takes as long for one digest as for dozens. */
    bool pays = p->sides[0] / 4 <= larger(count, 64) && p->sides[0] <= MOST_TABULATED_SIDE;
    return pays ? HL_PERMUTATION_ROUNDS * (int64_t)p->sides[0] : 0;
}

/* A round's shift for each value of the half that it reads. */
static uint32_t *tabulated(const hl_permutation_work *work, int round)
{
    return work->shifts + round * (int64_t)work->permutation.sides[0];
}

static void tabulate(const hl_permutation_work *work, int round)
{
    const hl_permutation p = work->permutation;
    const int64_t values = p.sides[!(round % 2)], groups = (values + 3) / 4;
    uint32_t *shifts = tabulated(work, round), digests[CHUNK][4];
    hl_table_messages messages;
    for (int64_t first = 0; first < groups; first += CHUNK) {
        int64_t count = chunk_of(groups - first);
        for (int64_t i = 0; i < count; i++) {
            messages.rows[i] = round;
            messages.groups[i] = first + i;
        }
        hl_table_hash(p.key, &messages, count, digests);
        for (int64_t i = 0; i < 4 * count && 4 * first + i < values; i++)
            shifts[4 * first + i] =
                hl_permutation_shift(&p, p.sides[round % 2], digests[i / 4][i % 4]);
    }
}

/* The items of a chunk that have yet to come to rest. */
typedef struct {
    int64_t count;
    uint32_t halves[2][CHUNK];
    uint16_t places[CHUNK]; /* in the chunk */
} moving_items;

static void hash_shifts(const hl_permutation *p, int round, const uint32_t *read, int64_t count,
                        uint32_t *restrict shifts)
{
    hl_table_messages messages;
    uint32_t digests[CHUNK][4];
    for (int64_t i = 0; i < count; i++) {
        messages.rows[i] = round;
        messages.groups[i] = read[i] / 4;
    }
    hl_table_hash(p->key, &messages, count, digests);
    for (int64_t i = 0; i < count; i++)
        shifts[i] = hl_permutation_shift(p, p->sides[round % 2], digests[i][read[i] % 4]);
}

static void do_round(const hl_permutation_work *work, int round, moving_items *items)
{
    const int64_t count = items->count;
    const uint32_t *read = items->halves[!(round % 2)], side = work->permutation.sides[round % 2];
    uint32_t *shifted = items->halves[round % 2], shifts[CHUNK];
    if (work->shifts) {
        const uint32_t *table = tabulated(work, round);
        for (int64_t i = 0; i < count; i++)
            shifts[i] = table[read[i]];
    } else {
        hash_shifts(&work->permutation, round, read, count, shifts);
    }
    for (int64_t i = 0; i < count; i++)
        shifted[i] = hl_shift_back(shifted[i], shifts[i], side);
}

/* Splits the items that `count` indices name. An index that names none is flagged and left out. */
static void start(const hl_permutation_work *work, int64_t first, int64_t count,
                  moving_items *items)
{
    const hl_permutation p = work->permutation;
    const bool is_signed = work->has_indices && work->indices.kind == 'i';
    uint64_t indices[CHUNK];
    if (work->has_indices)
        hl_table_read_ids(&work->indices, first, count, indices);
    else
        for (int64_t i = 0; i < count; i++)
            indices[i] = work->first + (first + i) * work->step;

    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t item = hl_permutation_item(&p, indices[i], is_signed);
        items->halves[0][kept] = (uint32_t)(item / p.sides[1]);
        items->halves[1][kept] = (uint32_t)(item % p.sides[1]);
        items->places[kept] = (uint16_t)i;
        kept += item < p.n;
    }
    items->count = kept;
    if (kept < count && work->stray)
        atomic_store_explicit(work->stray, 1, memory_order_relaxed);
}

/* Writes where each item is, and keeps moving those that lie outside the first n. */
static void settle(hl_permutation p, moving_items *items, int64_t *out)
{
    int64_t kept = 0;
    for (int64_t i = 0, count = items->count; i < count; i++) {
        uint64_t item = (uint64_t)items->halves[0][i] * p.sides[1] + items->halves[1][i];
        out[items->places[i]] = (int64_t)item;
        if (item >= p.n) {
            items->halves[0][kept] = items->halves[0][i];
            items->halves[1][kept] = items->halves[1][i];
            items->places[kept++] = items->places[i];
        }
    }
    items->count = kept;
}

static void map(void *context, int64_t first, int64_t count)
{
    const hl_permutation_work *work = context;
    moving_items items;
    for (int64_t end = first + count; first < end; first += CHUNK) {
        start(work, first, chunk_of(end - first), &items);
        while (items.count > 0) {
            for (int turn = 0; turn < HL_PERMUTATION_ROUNDS; turn++)
                do_round(work, hl_permutation_round(&work->permutation, turn), &items);
            settle(work->permutation, &items, work->out + first);
        }
    }
}

static hl_job make_job(void *context, const hl_view *const *views)
{
    hl_permutation_work *work = context;
    const hl_view *indices = views[0], *stray = views[1], *out = views[2];
    work->has_indices = indices != NULL;
    if (indices) {
        hl_view_assign(&work->indices, indices);
        hl_view_coalesce(&work->indices);
    }
    work->out = (int64_t *)out->data;
    work->stray = stray ? (_Atomic int32_t *)stray->data : NULL;
    if (stray)
        *work->stray = 0;
    for (int round = 0; work->shifts && round < HL_PERMUTATION_ROUNDS; round++)
        tabulate(work, round);
    return (hl_job){map, work, hl_view_size(out), .grain = GRAIN};
}

const hl_op hl_permutation_op = {
    .inputs = 1, .outputs = 2, .job = make_job, .launch = hl_permutation_launch};
