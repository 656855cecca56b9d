/* From views of GPU memory to kernels' arguments and launches. */
#ifndef HL_GPU_ENTRYWISE_H
#define HL_GPU_ENTRYWISE_H

#include "gpu/gpu.h"

/* The same entries in the same C order, as a kernel takes them. */
hl_gpu_status hl_gpu_strided(const hl_view *view, hl_strided *strided);

/* Queue work on views of one shape and dtype, with the same entries or none in common. */
hl_gpu_status hl_gpu_uniform(hl_gpu_queue queue, const hl_view *in, const hl_view *out);
hl_gpu_status hl_gpu_copy(hl_gpu_queue queue, const hl_view *in, const hl_view *out);

#endif
