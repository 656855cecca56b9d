/* Kernels that fill an array with a block of a random table. A thread takes a digest at a time. */
#ifndef HL_OPS_TABLE_ARGUMENTS_H
#define HL_OPS_TABLE_ARGUMENTS_H

#include "gpu/arguments.h"
#include "hash/truncated.h"

typedef struct {
    uint32_t key[4];
    double offset, scale, cap; /* entry t becomes min(offset + scale * t, cap) */
    uint64_t first_row, row_step, first_column, column_step;
    int64_t rows, columns, digests; /* the last two in each row */
    int32_t id_size, id_is_signed;  /* with a size of 0, rows follow first_row and row_step */
    hl_strided ids, out;
    hl_truncation truncation;
} hl_table_args;

/* How a block meets its digests and its array. The first two need IDs of one dimension at most. */
typedef enum {
    HL_TABLE_PACKED,  /* Each digest fills the next aligned 16 bytes. */
    HL_TABLE_DENSE,   /* The columns are consecutive, and the array is dense. */
    HL_TABLE_STRIDED, /* The columns have any step, and the array has any strides. */
} hl_table_layout;

typedef enum { HL_UNIFORM, HL_NORMAL, HL_TRUNCATED } hl_distribution;

/*
 * The kernels, as X(name, layout, distribution, the entries' type). Only initializers truncate, and
 * they run once, so the most general layout serves them all.
 */
#define HL_TABLE_FORMS(X)                                                                          \
    X(hl_table_packed_uniform32, HL_TABLE_PACKED, HL_UNIFORM, float)                               \
    X(hl_table_packed_uniform64, HL_TABLE_PACKED, HL_UNIFORM, double)                              \
    X(hl_table_packed_normal32, HL_TABLE_PACKED, HL_NORMAL, float)                                 \
    X(hl_table_packed_normal64, HL_TABLE_PACKED, HL_NORMAL, double)                                \
    X(hl_table_dense_uniform32, HL_TABLE_DENSE, HL_UNIFORM, float)                                 \
    X(hl_table_dense_uniform64, HL_TABLE_DENSE, HL_UNIFORM, double)                                \
    X(hl_table_dense_normal32, HL_TABLE_DENSE, HL_NORMAL, float)                                   \
    X(hl_table_dense_normal64, HL_TABLE_DENSE, HL_NORMAL, double)                                  \
    X(hl_table_strided_uniform32, HL_TABLE_STRIDED, HL_UNIFORM, float)                             \
    X(hl_table_strided_uniform64, HL_TABLE_STRIDED, HL_UNIFORM, double)                            \
    X(hl_table_strided_normal32, HL_TABLE_STRIDED, HL_NORMAL, float)                               \
    X(hl_table_strided_normal64, HL_TABLE_STRIDED, HL_NORMAL, double)                              \
    X(hl_table_strided_truncated32, HL_TABLE_STRIDED, HL_TRUNCATED, float)                         \
    X(hl_table_strided_truncated64, HL_TABLE_STRIDED, HL_TRUNCATED, double)

#endif
