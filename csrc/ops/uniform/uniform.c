#include "ops/uniform/uniform.h"

#include <stdalign.h>

#include "cpu/backend.h"

enum {
    BATCHES = 1344,       /* values: a multiple of every back end's lanes times ways */
    GRAIN = 24 * BATCHES, /* values */
    BUFFER = 8 * BATCHES, /* bytes: stays in the first-level cache */
};

static const hl_uniform_backend *const backends[HL_BACKEND_COUNT] = {
#if defined(__x86_64__)
    [HL_AVX512] = &hl_uniform_avx512,
    [HL_AVX2] = &hl_uniform_avx2,
#endif
    [HL_PORTABLE] = &hl_uniform_portable,
};

static void hash_piece(void *context, int64_t first, int64_t count)
{
    const hl_uniform_work *work = context;
    int64_t size = work->in.itemsize;
    int64_t most = work->dense_in && work->dense_out ? count : BUFFER / size;
    alignas(64) char buffer[BUFFER];
    for (int64_t end = first + count; first < end; first += most) {
        int64_t run = end - first < most ? end - first : most;
        if (!work->dense_in)
            hl_view_read(&work->in, first, run, buffer);
        work->kernel(work->dense_in ? work->in.data + first * size : buffer,
                     work->dense_out ? work->out.data + first * size : buffer, run);
        if (!work->dense_out)
            hl_view_write(&work->out, first, run, buffer);
    }
}

static hl_job make_job(void *context, const hl_view *const *views)
{
    hl_uniform_work *work = context;
    const hl_view *in = views[0], *out = views[1];
    hl_view_assign(&work->in, in);
    hl_view_assign(&work->out, out);
    bool is_dense = hl_view_is_dense(in) && hl_view_is_dense(out);
    if (!is_dense)
        hl_view_align(&work->in, &work->out);
    work->dense_in = is_dense || hl_view_is_dense(&work->in);
    work->dense_out = is_dense || hl_view_is_dense(&work->out);

    int64_t total = hl_view_size(in);
    const hl_uniform_backend *backend =
        total == 1 ? &hl_uniform_scalar : backends[hl_backend_current()];
    work->kernel = in->itemsize == 4 ? backend->float32 : backend->float64;
    return (hl_job){hash_piece, work, total, .grain = GRAIN};
}

const hl_op hl_uniform_op = {
    .inputs = 1,
    .outputs = 1,
    .in_place = true,
    .job = make_job,
    .launch = hl_uniform_launch,
    .pipeline = hl_uniform_pipeline,
};
