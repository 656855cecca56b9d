#include "measure/merged.h"

#include <stdlib.h>

static void link_children(hl_merged *merged)
{
    for (int64_t i = 0; i <= merged->outline.count; i++)
        merged->first_child[i] = HL_NO_NODE;
    for (int64_t i = merged->outline.count - 1; i >= 0; i--) {
        int64_t *first = &merged->first_child[merged->outline.entries[i].parent + 1];
        merged->next_sibling[i] = *first;
        *first = i;
    }
}

/* A counting sort by node, which keeps the order of ranks. */
static hl_measure_status sort_details(hl_merged *merged)
{
    hl_ledger details = merged->details;
    int64_t *starts = merged->detail_starts, node_count = merged->outline.count;

    /* Counted two places up and filled one place up, `starts` ends in its own place. */
    for (const hl_record *record = details.first; record < details.end;
         record = hl_record_next(record)) {
        if (record->rank >= merged->ranks || record->count > merged->shapes[record->node].items)
            return HL_MEASURE_MALFORMED;
        starts[record->node + 2]++;
    }
    for (int64_t i = 2; i < node_count + 2; i++)
        starts[i] += starts[i - 1];
    merged->detail_records = calloc((size_t)starts[node_count + 1] + 1, sizeof(hl_record *));
    if (!merged->detail_records)
        return HL_MEASURE_NO_MEMORY;
    for (const hl_record *record = details.first; record < details.end;
         record = hl_record_next(record))
        merged->detail_records[starts[record->node + 1]++] = record;
    return HL_MEASURE_OK;
}

hl_measure_status hl_merged_index(hl_merged *merged)
{
    int64_t node_count = merged->outline.count, length = node_count + 2;
    int64_t *block = calloc(4 * (size_t)length, sizeof *block);
    merged->summary_starts = block;
    merged->detail_records = NULL;
    if (!block)
        return HL_MEASURE_NO_MEMORY;
    merged->detail_starts = block + length;
    merged->first_child = block + 2 * length;
    merged->next_sibling = block + 3 * length;

    if (merged->ranks < 1 || hl_summary_starts(merged->shapes, node_count, block) ||
        merged->summary_starts[node_count] != merged->summary_count)
        return HL_MEASURE_MALFORMED;
    link_children(merged);
    return sort_details(merged);
}

void hl_merged_free(hl_merged *merged)
{
    free(merged->summary_starts);
    free((void *)merged->detail_records);
}
