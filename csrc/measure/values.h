/*
 * A message of values has a record for each node that has items, end to end. Two such messages
 * laid end to end are therefore one.
 */
#ifndef HL_MEASURE_VALUES_H
#define HL_MEASURE_VALUES_H

#include "measure/tree.h"

#include <stddef.h>

typedef struct {
    int64_t node;
    int32_t rank;
    uint32_t modes;
    int64_t calls;
    int64_t count;
    int64_t items[];
} hl_record;

/* A checked view of a message that someone else owns. */
typedef struct {
    const hl_record *first, *end;
} hl_values;

/* What a report needs about a node from each rank, because no summary can stand for it. */
typedef enum {
    HL_DETAILS_NONE,
    HL_DETAILS_RANK,  /* that the rank has the node, since some other lacks it */
    HL_DETAILS_ITEMS, /* its items too, which are to be gathered or have a total beyond int64 */
} hl_details;

/*
 * A plan is what all ranks must know about a node before they can combine its items. Each rank
 * proposes its own, and the maximum of each field across ranks is the answer.
 */
typedef struct {
    int64_t items;
    int64_t vote;    /* the modes in the low byte, under a weight that falls as the rank rises */
    int64_t details; /* an hl_details, before the vote on `gather` is counted */
} hl_node_plan;

static inline const hl_record *hl_record_next(const hl_record *record)
{
    return (const hl_record *)(record->items + record->count);
}

/* Adds up the record's items. Returns false if their total does not fit int64. */
static inline bool hl_record_total(const hl_record *record, int64_t *total)
{
    __int128 sum = 0;
    for (int64_t i = 0; i < record->count; i++)
        sum += record->items[i];
    *total = (int64_t)sum;
    return *total == sum;
}

/* Returns the number of bytes that hl_values_write fills. */
int64_t hl_values_size(const hl_tree *tree);
void hl_values_write(const hl_tree *tree, int32_t rank, void *message);

/* Checks that `message` is a message of values about nodes below `node_count`. */
hl_measure_status hl_values_parse(const void *message, int64_t size, int64_t node_count,
                                  hl_values *values);

/* Copies the values to `message`, with `places[node]` for each node. */
void hl_values_renumber(hl_values values, const int64_t *places, void *message);

/* Fills `plans` with what these values propose. */
void hl_values_propose(hl_values values, hl_node_plan *plans, int64_t node_count);

/* Whether a report on these plans needs details from each rank, besides their summary. */
bool hl_plans_need_details(const hl_node_plan *plans, int64_t node_count);

/*
 * The details are a message of the records that the plans ask for, with their items or without.
 * Returns their size, and writes them unless `message` is NULL.
 */
int64_t hl_values_details(hl_values values, const hl_node_plan *plans, void *message);

#endif
