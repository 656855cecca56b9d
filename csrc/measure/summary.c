#include "measure/summary.h"

_Static_assert(sizeof(hl_summary) == 64, "a summary has no padding, so equal ones are equal bytes");

/* This is the summary of no ranks. It loses every comparison, ties included. */
static const hl_summary EMPTY = {
    .min = INT64_MAX, .max = INT64_MIN, .argmin = UINT32_MAX, .argmax = UINT32_MAX};

static hl_summary summary_of(int64_t value, uint32_t rank)
{
    return (hl_summary){.sum = (unsigned __int128)(__int128)value,
                        .squares = (unsigned __int128)((__int128)value * value),
                        .min = value,
                        .max = value,
                        .count = 1,
                        .argmin = rank,
                        .argmax = rank};
}

hl_measure_status hl_summary_starts(const hl_node_plan *plans, int64_t node_count, int64_t *starts)
{
    const int64_t most = INT64_MAX / (int64_t)sizeof(hl_summary);
    int64_t total = 0;
    for (int64_t i = 0; i < node_count; i++) {
        if (plans[i].items < 0 || plans[i].items > most - total)
            return HL_MEASURE_MALFORMED;
        starts[i] = total;
        total += plans[i].items;
    }
    starts[node_count] = total;
    return HL_MEASURE_OK;
}

hl_measure_status hl_summary_write(hl_values values, const int64_t *starts, int64_t node_count,
                                   hl_summary *summaries)
{
    /* All below `filled` are written, so records that come in order write each summary once. */
    int64_t filled = 0;
    for (const hl_record *record = values.first; record < values.end;
         record = hl_record_next(record)) {
        int64_t start = starts[record->node], end = start + record->count;
        if (end > starts[record->node + 1])
            return HL_MEASURE_MALFORMED;
        while (filled < start)
            summaries[filled++] = EMPTY;
        for (int64_t i = start; i < end; i++)
            summaries[i] = summary_of(record->items[i - start], (uint32_t)record->rank);
        filled = end > filled ? end : filled;
    }
    while (filled < starts[node_count])
        summaries[filled++] = EMPTY;
    return HL_MEASURE_OK;
}

void hl_summary_combine(const hl_summary *from, hl_summary *into, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const hl_summary *a = &from[i];
        hl_summary *b = &into[i];
        /* Which rank wins is as good as random, so choose without branches. */
        bool lower = (a->min < b->min) | ((a->min == b->min) & (a->argmin < b->argmin));
        bool higher = (a->max > b->max) | ((a->max == b->max) & (a->argmax < b->argmax));
        b->argmin ^= (a->argmin ^ b->argmin) & -(uint32_t)lower;
        b->argmax ^= (a->argmax ^ b->argmax) & -(uint32_t)higher;
        b->min = a->min < b->min ? a->min : b->min;
        b->max = a->max > b->max ? a->max : b->max;
        b->count += a->count;
        b->sum += a->sum;
        unsigned __int128 squares = a->squares + b->squares;
        b->squares_high += a->squares_high + (squares < a->squares);
        b->squares = squares;
    }
}
