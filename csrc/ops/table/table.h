/* Blocks of a random table. */
#ifndef HL_OPS_TABLE_TABLE_H
#define HL_OPS_TABLE_TABLE_H

#include "ops/op.h"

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
    hl_table_block block; /* the parameters; the job sets the rest */
    bool has_ids, dense_out;
    hl_view ids, out;
    int64_t digests; /* in each row */
} hl_table_work;

/* A job's items are digests, row after row. Its context is an hl_table_work. */
hl_task hl_table_fill_avx512, hl_table_fill_avx2, hl_table_fill_portable;

/*
 * The output holds float32 or float64: whole rows of the block, in C order, whatever its shape. The
 * input is optional, and holds an integer ID for each of those rows.
 */
extern const hl_op hl_table_op;

hl_gpu_status hl_table_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views);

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
