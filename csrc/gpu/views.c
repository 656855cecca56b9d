#include "gpu/views.h"

HL_DEFINE_KERNEL(hl_copy_strided, hl_strided_pair)

hl_gpu_status hl_gpu_strided(const hl_view *view, hl_strided *strided)
{
    hl_view merged;
    hl_view_assign(&merged, view);
    hl_view_coalesce(&merged);
    if (merged.ndim > HL_GPU_MAX_DIMS)
        return (hl_gpu_status){HL_GPU_TOO_MANY_DIMS, merged.ndim, 0};
    *strided = (hl_strided){.data = merged.data, .ndim = merged.ndim};
    for (int d = 0; d < merged.ndim; d++) {
        strided->dims[d].length = merged.shape[d];
        strided->dims[d].stride = merged.strides[d];
    }
    return HL_GPU_SUCCESS;
}

hl_gpu_status hl_gpu_pair_up(const hl_view *in, const hl_view *out, hl_strided_pair *pair)
{
    hl_view from, to;
    hl_view_assign(&from, in);
    hl_view_assign(&to, out);
    hl_view_align(&from, &to);
    pair->count = hl_view_size(in);
    pair->itemsize = in->itemsize;
    HL_TRY(hl_gpu_strided(&from, &pair->in));
    return hl_gpu_strided(&to, &pair->out);
}

hl_gpu_status hl_gpu_copy(hl_gpu_queue queue, const hl_view *in, const hl_view *out)
{
    hl_strided_pair pair;
    HL_TRY(hl_gpu_pair_up(in, out, &pair));
    return hl_gpu_launch(queue, &hl_copy_strided, &pair, pair.count);
}
