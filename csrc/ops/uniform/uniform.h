/* The uniform hash of values. */
#ifndef HL_OPS_UNIFORM_UNIFORM_H
#define HL_OPS_UNIFORM_UNIFORM_H

#include "ops/op.h"

/* Hashes dense values at any alignment. `out` is `in`, or apart from it. */
typedef void hl_uniform_kernel(const char *in, char *out, int64_t count);

typedef struct {
    hl_uniform_kernel *float32, *float64;
} hl_uniform_backend;

extern const hl_uniform_backend hl_uniform_avx512, hl_uniform_avx2, hl_uniform_portable;

/* One value in ordinary registers, which finish it sooner than a vector's longer latencies do. */
extern const hl_uniform_backend hl_uniform_scalar;

typedef struct {
    hl_view in, out;
    bool dense_in, dense_out;
    hl_uniform_kernel *kernel;
} hl_uniform_work;

/* One input and one output, of one shape and of float32 or float64. It has no parameters. */
extern const hl_op hl_uniform_op;

hl_gpu_status hl_uniform_launch(hl_gpu_queue queue, const void *work, const hl_view *const *views);
hl_gpu_status hl_uniform_pipeline(int device, const hl_view *const *views, int threads,
                                  const hl_poll *poll);

#endif
