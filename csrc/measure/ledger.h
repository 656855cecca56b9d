/*
 * A ledger is the message that holds values: a record for each node that has items, end to end.
 * Two ledgers laid end to end are a ledger.
 */
#ifndef HL_MEASURE_LEDGER_H
#define HL_MEASURE_LEDGER_H

#include "measure/tree.h"

#include <stddef.h>

typedef struct {
    int64_t node;
    int32_t rank;
    uint32_t modes;
    int64_t count;
    int64_t items[];
} hl_record;

/* A checked view of a ledger that someone else owns. */
typedef struct {
    const hl_record *first, *end;
} hl_ledger;

/*
 * What all ranks must know about a node before they can combine its items. Each rank proposes its
 * own, and the maximum of each field across ranks is the answer.
 */
typedef struct {
    int64_t items;
    int64_t vote;    /* the modes in the low byte, under a weight that falls as the rank rises */
    int64_t lacking; /* whether some rank has no item */
} hl_shape;

static inline const hl_record *hl_record_next(const hl_record *record)
{
    return (const hl_record *)(record->items + record->count);
}

static inline hl_modes hl_shape_modes(const hl_shape *shape)
{
    return (hl_modes)shape->vote;
}

/* The bytes that hl_ledger_write fills. */
int64_t hl_ledger_size(const hl_tree *tree);
void hl_ledger_write(const hl_tree *tree, int32_t rank, void *message);

/* Checks that `message` is a ledger about nodes below `node_count`. */
hl_measure_status hl_ledger_parse(const void *message, int64_t size, int64_t node_count,
                                  hl_ledger *ledger);

/* Copies the ledger to `message`, with `places[node]` for each node. */
void hl_ledger_renumber(hl_ledger ledger, const int64_t *places, void *message);

/* Fills `shapes` with this ledger's proposal. */
void hl_ledger_propose(hl_ledger ledger, hl_shape *shapes, int64_t node_count);

/* Whether a report on these shapes needs details from each rank, besides their summary. */
bool hl_shapes_need_details(const hl_shape *shapes, int64_t node_count);

/*
 * The details are a ledger of the records that a summary cannot stand for: in full where the mode
 * is `gather`, and without items where some rank lacks the node. Returns their size, and writes
 * them unless `message` is NULL.
 */
int64_t hl_ledger_details(hl_ledger ledger, const hl_shape *shapes, void *message);

#endif
