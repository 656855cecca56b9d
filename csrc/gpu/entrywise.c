#include "gpu/entrywise.h"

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

/* Orders the entries so that neighbouring threads write neighbouring addresses. */
static hl_gpu_status pair_up(const hl_view *in, const hl_view *out, hl_strided_pair *pair)
{
    hl_view from, to;
    hl_view_assign(&from, in);
    hl_view_assign(&to, out);
    hl_view_align(&from, &to);
    pair->count = hl_view_size(in);
    pair->itemsize = in->itemsize;
    hl_gpu_status status = hl_gpu_strided(&from, &pair->in);
    return status.fault ? status : hl_gpu_strided(&to, &pair->out);
}

static bool takes_packets(const hl_strided *array, int64_t itemsize)
{
    return array->ndim == 1 && array->dims[0].stride == itemsize &&
           (uintptr_t)array->data % 16 == 0;
}

hl_gpu_status hl_gpu_uniform(hl_gpu_queue queue, const hl_view *in, const hl_view *out)
{
    hl_strided_pair pair;
    hl_gpu_status status = pair_up(in, out, &pair);
    if (status.fault)
        return status;
    int64_t size = pair.itemsize;
    if (takes_packets(&pair.in, size) && takes_packets(&pair.out, size)) {
        hl_dense_pair dense = {pair.in.data, pair.out.data, pair.count};
        hl_kernel kernel =
            size == 4 ? hl_uniform_dense_float32_kernel : hl_uniform_dense_float64_kernel;
        return hl_gpu_launch(queue, kernel, &dense, (pair.count * size + 15) / 16);
    }
    hl_kernel kernel =
        size == 4 ? hl_uniform_strided_float32_kernel : hl_uniform_strided_float64_kernel;
    return hl_gpu_launch(queue, kernel, &pair, pair.count);
}

hl_gpu_status hl_gpu_copy(hl_gpu_queue queue, const hl_view *in, const hl_view *out)
{
    hl_strided_pair pair;
    hl_gpu_status status = pair_up(in, out, &pair);
    return status.fault ? status : hl_gpu_launch(queue, hl_copy_strided_kernel, &pair, pair.count);
}
