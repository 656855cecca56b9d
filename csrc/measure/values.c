#include "measure/values.h"

#include <string.h>

enum { ITEM = sizeof(int64_t), HEADER = sizeof(hl_record) };

static hl_details details_of(const hl_node_plan *plan)
{
    return plan->vote & 1 << HL_MODE_GATHER ? HL_DETAILS_ITEMS : (hl_details)plan->details;
}

int64_t hl_values_size(const hl_tree *tree)
{
    int64_t size = 0;
    for (int64_t i = 0; i < tree->count; i++)
        if (tree->nodes[i].count > 0)
            size += HEADER + tree->nodes[i].count * ITEM;
    return size;
}

void hl_values_write(const hl_tree *tree, int32_t rank, void *message)
{
    hl_record *record = message;
    for (int64_t i = 0; i < tree->count; i++) {
        const hl_node *node = &tree->nodes[i];
        if (node->count == 0)
            continue;
        *record = (hl_record){.node = i,
                              .rank = rank,
                              .modes = node->modes,
                              .calls = node->calls,
                              .count = node->count};
        if (node->count > 1)
            memcpy(record->items, node->earlier, (size_t)(node->count - 1) * ITEM);
        record->items[node->count - 1] = node->last;
        record = (hl_record *)(record->items + node->count);
    }
}

hl_measure_status hl_values_parse(const void *message, int64_t size, int64_t node_count,
                                  hl_values *values)
{
    const hl_record *record = message;
    for (; size > 0; record = hl_record_next(record)) {
        if (size < HEADER || record->node < 0 || record->node >= node_count || record->rank < 0 ||
            record->count < 0 || record->count > (size - HEADER) / ITEM)
            return HL_MEASURE_MALFORMED;
        size -= HEADER + record->count * ITEM;
    }
    *values = (hl_values){message, record};
    return HL_MEASURE_OK;
}

void hl_values_renumber(hl_values values, const int64_t *places, void *message)
{
    const char *from = (const char *)values.first;
    memcpy(message, from, (size_t)((const char *)values.end - from));
    for (const hl_record *record = values.first; record < values.end;
         record = hl_record_next(record)) {
        hl_record *copy = (hl_record *)((char *)message + ((const char *)record - from));
        copy->node = places[record->node];
    }
}

void hl_values_propose(hl_values values, hl_node_plan *plans, int64_t node_count)
{
    for (int64_t i = 0; i < node_count; i++)
        plans[i] = (hl_node_plan){.details = HL_DETAILS_RANK};
    for (const hl_record *record = values.first; record < values.end;
         record = hl_record_next(record)) {
        int64_t weight = (int64_t)INT32_MAX + 1 - record->rank, total;
        plans[record->node] = (hl_node_plan){
            .items = record->count,
            .vote = weight << 8 | (hl_modes)record->modes,
            .details = hl_record_total(record, &total) ? HL_DETAILS_NONE : HL_DETAILS_ITEMS,
        };
    }
}

bool hl_plans_need_details(const hl_node_plan *plans, int64_t node_count)
{
    for (int64_t i = 0; i < node_count; i++)
        if (plans[i].items > 0 && details_of(&plans[i]) != HL_DETAILS_NONE)
            return true;
    return false;
}

int64_t hl_values_details(hl_values values, const hl_node_plan *plans, void *message)
{
    int64_t size = 0;
    for (const hl_record *record = values.first; record < values.end;
         record = hl_record_next(record)) {
        hl_details wanted = details_of(&plans[record->node]);
        if (wanted == HL_DETAILS_NONE)
            continue;
        int64_t count = wanted == HL_DETAILS_ITEMS ? record->count : 0;
        if (message) {
            hl_record *copy = (hl_record *)((char *)message + size);
            memcpy(copy, record, (size_t)(HEADER + count * ITEM));
            copy->count = count;
        }
        size += HEADER + count * ITEM;
    }
    return size;
}
