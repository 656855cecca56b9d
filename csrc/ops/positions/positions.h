/* The rows of a random table that the rows of a tensor stand for, by their positions. */
#ifndef HL_OPS_POSITIONS_POSITIONS_H
#define HL_OPS_POSITIONS_POSITIONS_H

#include "ops/op.h"
#include "ops/positions/arguments.h"

typedef struct {
    hl_position_field fields[HL_MAX_FIELDS]; /* the parameters; the job sets the rest */
    int field_count;
    const hl_view *coordinates;
    char *out;
} hl_positions_work;

/* A job's items are rows. Its context is an hl_positions_work. */
hl_task hl_positions_hash_avx512, hl_positions_hash_avx2, hl_positions_hash_portable;

/*
 * The output is dense, and has the shape of the tensor's leading axes. Both inputs are optional:
 * the step, with no axes; and coordinates, with the output's axes and a last one for the columns
 * that fields name. All hold 64-bit integers.
 */
extern const hl_op hl_positions_op;

hl_gpu_status hl_positions_launch(hl_gpu_queue queue, const void *work,
                                  const hl_view *const *views);

/* Makes `view` one column of the coordinates. */
void hl_positions_column(const hl_view *coordinates, int64_t column, hl_view *view);

/* ---- For the back ends ---- */

/* Fills `values` with one field of rows [first, first + count). */
void hl_positions_read(const hl_positions_work *work, int index, int64_t first, int64_t count,
                       uint64_t *values);

#endif
