/* Kernels that fill an array with a block of a random table. A thread takes a digest at a time. */
#ifndef HL_OPS_TABLE_ARGUMENTS_H
#define HL_OPS_TABLE_ARGUMENTS_H

#include "gpu/arguments.h"

typedef struct {
    uint32_t key[4];
    double offset, scale, cap; /* entry t becomes min(offset + scale * t, cap) */
    uint64_t first_row, row_step, first_column, column_step;
    int64_t rows, columns, digests; /* the last two in each row */
    int32_t normal;
    int32_t id_size, id_is_signed; /* with a size of 0, rows follow first_row and row_step */
    hl_strided ids, out;
} hl_table_args;

/* A packed kernel writes each digest to the next aligned 16 bytes. Its IDs have one dimension. */
#define HL_TABLE_KERNELS(X)                                                                        \
    X(hl_table_packed_float32, hl_table_args)                                                      \
    X(hl_table_packed_float64, hl_table_args)                                                      \
    X(hl_table_float32, hl_table_args)                                                             \
    X(hl_table_float64, hl_table_args)

#endif
