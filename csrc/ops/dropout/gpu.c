/* Dropout on a GPU. */
#include "ops/dropout/dropout.h"

#include "gpu/views.h"
#include "hash/table.h"

#define DEFINE(name, type) HL_DEFINE_KERNEL(name, hl_dropout_args)
HL_DROPOUT_FORMS(DEFINE)
HL_DEFINE_KERNEL(hl_dropout_any, hl_dropout_args)

#define ENTER(name, type) [type] = &(name),
static const hl_kernel *const packed_kernels[] = {HL_DROPOUT_FORMS(ENTER)};

hl_gpu_status hl_dropout_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views)
{
    const hl_dropout_rule *rule = &((const hl_dropout_work *)work)->rule;
    const hl_view *rows = views[0], *x = views[1], *out = views[2];
    hl_dropout_args args = {
        .rule = *rule,
        .row_count = hl_view_size(rows),
        .rows = (const uint64_t *)rows->data,
        .out = out->data,
    };
    HL_TRY(hl_gpu_strided(x, &args.x));
    bool is_packed =
        hl_view_is_dense(x) && ((uintptr_t)x->data | (uintptr_t)out->data) % 16 == 0 &&
        hl_table_uses_every_word(HL_DROPOUT_WORD, rule->first_column, 1, rule->columns);
    return hl_gpu_launch_waves(queue, is_packed ? packed_kernels[rule->type] : &hl_dropout_any,
                               &args, args.row_count * rule->digests);
}
