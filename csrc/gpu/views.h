/* Views of GPU memory as kernels' arguments, and the kernel that copies between two views. */
#ifndef HL_GPU_VIEWS_H
#define HL_GPU_VIEWS_H

#include "gpu/gpu.h"

/* Describes the same entries in the same C order, as a kernel takes them. */
hl_gpu_status hl_gpu_strided(const hl_view *view, hl_strided *strided);

/*
 * Describes two views of one shape and dtype for entrywise work. It reorders the entries of both
 * alike, so that neighbouring threads write neighbouring addresses.
 */
hl_gpu_status hl_gpu_pair_up(const hl_view *in, const hl_view *out, hl_strided_pair *pair);

/* Queues a copy between views of one shape and dtype that have no entry in common. */
hl_gpu_status hl_gpu_copy(hl_gpu_queue queue, const hl_view *in, const hl_view *out);

#endif
