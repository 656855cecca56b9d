/* Blocks of a random table on a GPU. */
#include "ops/table/table.h"

#include "gpu/views.h"
#include "hash/table.h"
#include "ops/table/arguments.h"

#define DEFINE(name, ...) HL_DEFINE_KERNEL(name, hl_table_args)
HL_TABLE_FORMS(DEFINE)

#define ENTER(name, layout, distribution, type) [layout][distribution][sizeof(type) / 8] = &(name),
static const hl_kernel *const kernels[3][3][2] = {HL_TABLE_FORMS(ENTER)};

hl_gpu_status hl_table_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views)
{
    const hl_table_block *block = &((const hl_table_work *)work)->block;
    const hl_view *ids = views[0], *out = views[1];
    int size = (int)out->itemsize;
    uint64_t first = block->first_column, step = block->column_step;
    hl_table_args args = {
        .offset = block->offset,
        .scale = block->scale,
        .cap = block->cap,
        .first_row = block->first_row,
        .row_step = block->row_step,
        .first_column = first,
        .column_step = step,
        .rows = hl_view_size(out) / block->columns,
        .columns = block->columns,
        .digests = hl_table_digest_count(size, first, step, block->columns),
        .id_size = ids ? (int32_t)ids->itemsize : 0,
        .id_is_signed = ids && ids->kind == 'i',
        .truncation = block->truncation,
    };
    memcpy(args.key, block->key, sizeof args.key);
    HL_TRY(hl_gpu_strided(out, &args.out));
    if (ids)
        HL_TRY(hl_gpu_strided(ids, &args.ids));

    hl_distribution distribution = !block->normal            ? HL_UNIFORM
                                   : block->truncation.count ? HL_TRUNCATED
                                                             : HL_NORMAL;
    hl_table_layout layout = HL_TABLE_STRIDED;
    if (step == 1 && args.ids.ndim <= 1 && hl_view_is_dense(out) && distribution != HL_TRUNCATED) {
        bool packed = hl_table_uses_every_word(size, first, step, block->columns) &&
                      (uintptr_t)out->data % 16 == 0;
        layout = packed ? HL_TABLE_PACKED : HL_TABLE_DENSE;
    }
    return hl_gpu_launch_waves(queue, kernels[layout][distribution][size / 8], &args,
                               args.rows * args.digests);
}
