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

hl_measure_status hl_summary_lay_out(hl_summary_layout layout)
{
    const int64_t most = INT64_MAX / (int64_t)sizeof(hl_summary) - 2; /* less a total and calls */
    int64_t count = 0;
    for (int64_t i = 0; i < layout.node_count; i++) {
        int64_t items = layout.plans[i].items;
        if (items < 0 || items > most - count)
            return HL_MEASURE_MALFORMED;
        layout.starts[i] = count;
        count += items + (items > 1) + (items > 0 && layout.timed);
    }
    layout.starts[layout.node_count] = count;
    return HL_MEASURE_OK;
}

/* Writes all the summaries of a node that has `items` items, which is at least one. */
static void write_node(const hl_record *record, int64_t items, bool timed, hl_summary *next)
{
    uint32_t rank = (uint32_t)record->rank;
    for (int64_t i = 0; i < items; i++)
        *next++ = i < record->count ? summary_of(record->items[i], rank) : EMPTY;
    if (items > 1) {
        int64_t total; /* if it does not fit, the report adds up the details instead */
        *next++ = hl_record_total(record, &total) ? summary_of(total, rank) : EMPTY;
    }
    if (timed)
        *next = summary_of(record->calls, rank);
}

hl_measure_status hl_summary_write(hl_values values, hl_summary_layout layout,
                                   hl_summary *summaries)
{
    /* All below `filled` are written, so records that come in order write each summary once. */
    int64_t filled = 0;
    for (const hl_record *record = values.first; record < values.end;
         record = hl_record_next(record)) {
        int64_t items = layout.plans[record->node].items;
        if (record->count == 0 || record->count > items)
            return HL_MEASURE_MALFORMED;
        int64_t start = layout.starts[record->node], end = layout.starts[record->node + 1];
        while (filled < start)
            summaries[filled++] = EMPTY;
        write_node(record, items, layout.timed, &summaries[start]);
        filled = end > filled ? end : filled;
    }
    while (filled < layout.starts[layout.node_count])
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
