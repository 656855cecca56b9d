/* The IDs of a job: one column, or the several whose texts are joined into keys. */
#ifndef HL_OPS_IDS_PART_H
#define HL_OPS_IDS_PART_H

#include "array/column.h"

/* One of the pieces in which a column lies in memory. */
typedef struct {
    hl_column columns[2]; /* the IDs, and room for their dictionary */
    int64_t first;        /* the position of its first ID */
} hl_id_chunk;

/* What the entries are to be read as. */
typedef enum { HL_AS_THEY_ARE, HL_AS_DATES, HL_AS_UUIDS, HL_ID_FORM_COUNT } hl_id_form;

typedef struct {
    const hl_id_chunk *chunks; /* all of one type, and each beginning where the one before ends */
    int64_t chunk_count;
    hl_id_form form;
    bool repeats; /* its one ID stands at every position */
} hl_id_part;

/* The column that holds a chunk's values, which is its dictionary if it has one. */
static inline const hl_column *hl_id_values(const hl_id_chunk *chunk)
{
    return chunk->columns->dictionary ? chunk->columns->dictionary : chunk->columns;
}

/* The chunk that holds the ID at `position`. It cuts `*count` down to the IDs that lie there. */
static inline const hl_id_chunk *hl_id_chunk_at(const hl_id_part *part, int64_t position,
                                                int *count)
{
    /* The last that begins at or before the position cannot be an empty one. */
    int64_t low = 0, high = part->chunk_count;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(part->chunks[middle].first <= position ? &low : &high) = middle;
    }
    const hl_id_chunk *chunk = &part->chunks[low];
    int64_t left = chunk->first + chunk->columns->count - position;
    *count = left < *count ? (int)left : *count;
    return chunk;
}

#endif
