/* The kernels of dropout. A thread takes a digest at a time, which decides eight entries. */
#ifndef HL_OPS_DROPOUT_ARGUMENTS_H
#define HL_OPS_DROPOUT_ARGUMENTS_H

#include "gpu/arguments.h"

enum { HL_DROPOUT_WORD = 2, HL_DROPOUT_WIDTH = 16 / HL_DROPOUT_WORD }; /* bytes; columns */

typedef enum { HL_FLOAT16, HL_BFLOAT16, HL_FLOAT32, HL_FLOAT64 } hl_real;

/* Which entries are kept, and what becomes of them. */
typedef struct {
    uint32_t key[4];
    uint32_t threshold; /* the least word that keeps an entry, up to 2^16 */
    hl_real type;
    double scale;
    uint64_t first_column;    /* columns do not wrap */
    int64_t columns, digests; /* in each row */
} hl_dropout_rule;

typedef struct {
    hl_dropout_rule rule;
    int64_t row_count;
    const uint64_t *rows;
    char *out;
    hl_strided x;
} hl_dropout_args;

/*
 * For dense arrays in which every digest has eight entries, aligned to 16 bytes, the kernels are
 * these, as X(name, type). hl_dropout_any takes all other arrays.
 */
#define HL_DROPOUT_FORMS(X)                                                                        \
    X(hl_dropout_float16, HL_FLOAT16)                                                              \
    X(hl_dropout_bfloat16, HL_BFLOAT16)                                                            \
    X(hl_dropout_float32, HL_FLOAT32)                                                              \
    X(hl_dropout_float64, HL_FLOAT64)

#endif
