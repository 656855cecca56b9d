#include "ops/positions/positions.h"

#include "cpu/backend.h"

enum { GRAIN = 8192 }; /* rows */

static hl_task *const backends[HL_BACKEND_COUNT] = {
#if defined(__x86_64__)
    [HL_AVX512] = hl_positions_hash_avx512,
    [HL_AVX2] = hl_positions_hash_avx2,
#endif
    [HL_PORTABLE] = hl_positions_hash_portable,
};

void hl_positions_column(const hl_view *coordinates, int64_t column, hl_view *view)
{
    hl_view_assign(view, coordinates);
    view->ndim--;
    view->data += column * coordinates->strides[view->ndim];
    hl_view_coalesce(view);
}

void hl_positions_read(const hl_positions_work *work, int index, int64_t first, int64_t count,
                       uint64_t *values)
{
    const hl_position_field field = work->fields[index];
    if (field.column >= 0) {
        hl_view column;
        hl_positions_column(work->coordinates, field.column, &column);
        hl_view_read(&column, first, count, values);
        return;
    }
    int64_t place = first / field.period % field.length, left = field.period - first % field.period;
    for (int64_t i = 0; i < count; i++) {
        values[i] = field.start + place;
        if (--left == 0) {
            left = field.period;
            place = place + 1 < field.length ? place + 1 : 0;
        }
    }
}

static hl_job make_job(void *context, const hl_view *const *views)
{
    hl_positions_work *work = context;
    const hl_view *step = views[0], *out = views[2];
    if (step)
        hl_view_read(step, 0, 1, &work->fields[0].start);
    work->coordinates = views[1];
    work->out = out->data;
    return (hl_job){backends[hl_backend_current()], work, hl_view_size(out), .grain = GRAIN};
}

const hl_op hl_positions_op = {
    .inputs = 2, .outputs = 1, .job = make_job, .launch = hl_positions_launch};
