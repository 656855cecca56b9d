/* Blocks of a random table, in host arrays. */
#ifndef HL_OPS_TABLE_TABLE_H
#define HL_OPS_TABLE_TABLE_H

#include "array/view.h"
#include "cpu/pool.h"

/* Which entries are wanted, and in what form. */
typedef struct {
    uint32_t key[4];
    bool normal;
    double offset, scale, cap;          /* entry t becomes min(offset + scale * t, cap) */
    uint64_t first_row, row_step;       /* where there are no IDs; rows wrap at 2^64 */
    uint64_t first_column, column_step; /* columns do not wrap, and their step is not 0 */
    int64_t columns;
} hl_table_block;

typedef struct {
    hl_table_block block;
    bool has_ids, dense_out;
    hl_view ids, out;
    int64_t digests; /* in each row */
} hl_table_work;

/* A job's items are digests, row after row. Its context is an hl_table_work. */
hl_task hl_table_fill_avx512, hl_table_fill_avx2, hl_table_fill_portable;

/*
 * The job that fills `out` on the current back end; `work` must outlive it. `out` holds float32 or
 * float64: one or more whole rows of the block, in C order, whatever its shape. `ids` is NULL, or
 * holds an integer for each of those rows and lies apart from `out`.
 */
hl_job hl_table_job(hl_table_work *work, const hl_table_block *block, const hl_view *ids,
                    const hl_view *out);

/* ---- For the back ends ---- */

/* The rows of the table that rows [first, first + count) of the block stand for. */
void hl_table_read_rows(const hl_table_work *work, int64_t first, int64_t count, uint64_t *rows);

/* The message's words that a row of the block fixes: the row's two, and the groups' high one. */
enum { HL_TABLE_ROW_WORDS = 0xb0 };

/* All that those words decide. */
typedef struct {
    uint32_t state[4];    /* before the step that first reads the group */
    uint32_t addends[64]; /* of the later steps that read one of them; the others are not set */
} hl_table_row;

/* Works in ordinary registers, which the vectors leave idle. `group` is any of the block's. */
void hl_table_prepare_rows(const uint32_t key[4], uint64_t group, const uint64_t *rows,
                           int64_t count, hl_table_row *prepared);

#endif
