/* Integer IDs that live on a GPU. */
#include "python/ops/ids.h"

#include "gpu/entrywise.h"
#include "python/gpu.h"

typedef struct {
    const hl_py_ids *call;
    const hl_view *ids;
} launches;

static hl_gpu_status queue_hash(hl_gpu_queue queue, const void *context)
{
    const hl_py_ids *call = ((const launches *)context)->call;
    const hl_view *ids = ((const launches *)context)->ids;
    hl_ids_args args = {
        .out = call->out,
        .count = hl_view_size(ids),
        .itemsize = (int)ids->itemsize,
        .is_signed = ids->kind == 'i',
        .rule = call->rule,
        .reciprocal = call->rule.function == HL_ID_BUCKET ? 1 / (double)call->rule.bound : 0,
    };
    hl_gpu_status status = hl_gpu_strided(ids, &args.ids);
    int64_t left = call->rule.function == HL_ID_SPLIT ? call->rule.bound : 0;
    for (; !status.fault && (!args.add || left > 0); args.add = true) {
        if (left > 0) {
            args.rule.bound = left < HL_GPU_THRESHOLDS ? left : HL_GPU_THRESHOLDS;
            left -= args.rule.bound;
            memcpy(args.thresholds, call->thresholds + left, args.rule.bound * sizeof(int64_t));
        }
        status = hl_gpu_launch(queue, hl_ids_integers_kernel, &args, args.count);
    }
    return status;
}

int hl_py_hash_on_gpu(const hl_py_ids *call, const hl_py_array *ids, const hl_py_array *out)
{
    return hl_py_submit(call->state, ids, out, queue_hash, &(launches){call, &ids->view});
}
