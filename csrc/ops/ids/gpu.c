/* Integer IDs that live on a GPU. */
#include "ops/ids/ids.h"

#include "gpu/views.h"
#include "ops/ids/arguments.h"

HL_DEFINE_KERNEL(hl_ids_integers, hl_ids_args)

hl_gpu_status hl_id_launch(hl_gpu_queue queue, const void *context, const hl_view *const *views)
{
    const hl_id_work *work = &((const hl_id_array_work *)context)->work;
    const hl_id_rule *rule = work->rule;
    hl_ids_args args = {
        .out = views[1]->data,
        .count = hl_view_size(views[0]),
        .itemsize = (int)views[0]->itemsize,
        .is_signed = views[0]->kind == 'i',
        .rule = *rule,
        .reciprocal = rule->function == HL_ID_BUCKET ? 1 / (double)rule->bound : 0,
    };
    HL_TRY(hl_gpu_strided(views[0], &args.ids));
    if (rule->function != HL_ID_SPLIT)
        return hl_gpu_launch_waves(queue, &hl_ids_integers, &args, args.count);

    /* Each pass counts some of the thresholds, and the later passes add to the first one's count.
     */
    int64_t uncounted = rule->bound;
    do {
        args.rule.bound = uncounted < HL_GPU_THRESHOLDS ? uncounted : HL_GPU_THRESHOLDS;
        uncounted -= args.rule.bound;
        memcpy(args.thresholds, work->thresholds + uncounted, args.rule.bound * sizeof(int64_t));
        HL_TRY(hl_gpu_launch_waves(queue, &hl_ids_integers, &args, args.count));
        args.add = true;
    } while (uncounted > 0);
    return HL_GPU_SUCCESS;
}
