/* The uniform hash of host arrays. */
#ifndef HL_OPS_UNIFORM_UNIFORM_H
#define HL_OPS_UNIFORM_UNIFORM_H

#include "array/view.h"
#include "cpu/pool.h"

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

/*
 * The job that hashes `in` into `out` on the current back end; `work` must outlive it. The views
 * have one shape and one float dtype, and either the same entries or none in common.
 */
hl_job hl_uniform_job(hl_uniform_work *work, const hl_view *in, const hl_view *out);

#endif
