/*
 * A summary says all that any mode but `gather` needs about one item, over any set of ranks, in 64
 * bytes. It is exact, so the order in which MPI combines ranks cannot show in a result.
 */
#ifndef HL_MEASURE_SUMMARY_H
#define HL_MEASURE_SUMMARY_H

#include "measure/values.h"

/* It is packed, because MPI does not promise to align its own buffers. */
typedef struct __attribute__((packed)) {
    unsigned __int128 sum;     /* in two's complement */
    unsigned __int128 squares; /* the low bits of the sum of squares, which can take 157 */
    int64_t min, max;
    uint32_t squares_high;
    uint32_t count;          /* of ranks that have the item */
    uint32_t argmin, argmax; /* the lowest such ranks */
} hl_summary;

/*
 * Summaries lie in order of node. A node that has items has a summary for each of them, then one of
 * the ranks' totals if there are several items, then one of the ranks' calls if it is a timer's.
 */
typedef struct {
    const hl_node_plan *plans;
    int64_t node_count;
    bool timed;
    int64_t *starts; /* the caller's room for `node_count` + 1 numbers */
} hl_summary_layout;

/*
 * Sets `starts[i]` to where node i's summaries begin, and `starts[node_count]` to the number of
 * all, whose size in bytes then fits int64.
 */
hl_measure_status hl_summary_lay_out(hl_summary_layout layout);

/* Fills all the summaries from one rank's values. */
hl_measure_status hl_summary_write(hl_values values, hl_summary_layout layout,
                                   hl_summary *summaries);

/* Combines each summary of `from` into `into`. The operation is associative and commutative. */
void hl_summary_combine(const hl_summary *from, hl_summary *into, int64_t count);

#endif
