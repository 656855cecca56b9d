/* The result of an aggregation: the messages that all ranks made together, and an index to them. */
#ifndef HL_MEASURE_MERGED_H
#define HL_MEASURE_MERGED_H

#include "measure/outline.h"
#include "measure/summary.h"

/* The caller sets the first group of fields, and keeps what they point to alive and unchanged. */
typedef struct {
    hl_outline outline;
    const hl_shape *shapes; /* one for each node of the outline */
    const hl_summary *summaries;
    int64_t summary_count;
    hl_ledger details; /* of all ranks, in their order */
    int64_t ranks;

    int64_t *summary_starts; /* node i's are [starts[i], starts[i + 1]) */
    int64_t *detail_starts;  /* likewise, in `detail_records` */
    const hl_record **detail_records;
    int64_t *first_child; /* by node + 1, so that HL_ROOT has one; HL_NO_NODE ends a list */
    int64_t *next_sibling;
} hl_merged;

/* Checks that the messages fit each other, and builds the index. Free it even if this fails. */
hl_measure_status hl_merged_index(hl_merged *merged);
void hl_merged_free(hl_merged *merged);

#endif
