/* Dropout in one pass. The mask is a table of 16-bit words, and is never stored. */
#ifndef HL_OPS_DROPOUT_DROPOUT_H
#define HL_OPS_DROPOUT_DROPOUT_H

#include "ops/dropout/arguments.h"
#include "ops/table/table.h"

/*
 * Multiplies `count` dense entries by what their words decide. `out` is `x`, or apart from it.
 * `words` is read up to a multiple of 64 bytes.
 */
typedef void hl_dropout_scaler(const hl_dropout_rule *rule, const uint16_t *words, const char *x,
                               char *out, int64_t count);
hl_dropout_scaler hl_dropout_scale_avx512, hl_dropout_scale_avx2, hl_dropout_scale_portable;

typedef struct {
    hl_dropout_rule rule; /* the parameters; the job sets the rest */
    hl_dropout_scaler *scale;
    hl_table_work table;
    hl_view x;
    char *out;
} hl_dropout_work;

/*
 * The inputs are the table's row for each row of x, as 64-bit integers, and x. The output has x's
 * dtype and size. All but x are dense.
 */
extern const hl_op hl_dropout_op;

hl_gpu_status hl_dropout_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views);

#endif
