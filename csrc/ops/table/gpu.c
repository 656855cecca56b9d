/* Blocks of a random table on a GPU. */
#include "ops/table/table.h"

#include "gpu/views.h"
#include "hash/table.h"
#include "ops/table/arguments.h"

HL_TABLE_KERNELS(HL_DEFINE_KERNEL)

/* Starting a thread costs half a digest, so each takes several once there are enough to fill a GPU.
 */
static int64_t count_threads(int64_t digests)
{
    const int64_t enough = 1 << 18, each = 16;
    return digests < enough ? digests : digests < each * enough ? enough : digests / each;
}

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
        .normal = block->normal,
        .id_size = ids ? (int32_t)ids->itemsize : 0,
        .id_is_signed = ids && ids->kind == 'i',
    };
    memcpy(args.key, block->key, sizeof args.key);
    HL_TRY(hl_gpu_strided(out, &args.out));
    if (ids)
        HL_TRY(hl_gpu_strided(ids, &args.ids));

    static const hl_kernel *const kernels[2][2] = {
        {&hl_table_float32, &hl_table_float64},
        {&hl_table_packed_float32, &hl_table_packed_float64},
    };
    bool packed = hl_table_uses_every_word(size, first, step, block->columns) &&
                  args.ids.ndim <= 1 && hl_view_is_dense(out) && (uintptr_t)out->data % 16 == 0;
    return hl_gpu_launch(queue, kernels[packed][size == 8], &args,
                         count_threads(args.rows * args.digests));
}
