/* The kernel that finds the table's row for each row of a tensor. A thread takes one at a time. */
#ifndef HL_OPS_POSITIONS_ARGUMENTS_H
#define HL_OPS_POSITIONS_ARGUMENTS_H

#include "gpu/arguments.h"

enum { HL_MAX_FIELDS = HL_GPU_MAX_DIMS }; /* the step, and the leading axes */

/* The step counts as a first axis, of length 1. */
typedef struct {
    uint64_t start; /* the first place's coordinate, unless an array holds them */
    int64_t column; /* of the array of coordinates, or -1 */
    int64_t period; /* how many rows in a run share a place on this axis */
    int64_t length;
} hl_position_field;

typedef struct {
    hl_position_field fields[HL_MAX_FIELDS];
    int64_t field_count, rows;
    const uint64_t *step; /* NULL if it is the first field's start */
    hl_strided first_column;
    int64_t column_stride; /* in bytes */
    uint64_t *out;
} hl_positions_args;

#endif
