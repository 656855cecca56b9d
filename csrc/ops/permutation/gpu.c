/* Permutations on a GPU. */
#include "ops/permutation/permutation.h"

#include "gpu/views.h"
#include "ops/permutation/arguments.h"

HL_DEFINE_KERNEL(hl_permute, hl_permutation_args)

hl_gpu_status hl_permutation_launch(hl_gpu_queue queue, const void *context,
                                    const hl_view *const *views)
{
    const hl_permutation_work *work = context;
    const hl_view *indices = views[0], *stray = views[1], *out = views[2];
    hl_permutation_args args = {
        .permutation = work->permutation,
        .first = work->first,
        .step = work->step,
        .index_size = indices ? (int32_t)indices->itemsize : 0,
        .index_is_signed = indices && indices->kind == 'i',
        .count = hl_view_size(out),
        .out = (int64_t *)out->data,
        .stray = stray ? (int32_t *)stray->data : NULL,
    };
    if (indices)
        HL_TRY(hl_gpu_strided(indices, &args.indices));
    if (stray)
        HL_TRY(hl_gpu_zero(queue, stray->data, sizeof *args.stray));
    return hl_gpu_launch_waves(queue, &hl_permute, &args, args.count);
}
