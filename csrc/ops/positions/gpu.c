/* The rows of positions on a GPU. The kernel reads the step, so a graph's replay sees a new one. */
#include "ops/positions/positions.h"

#include <string.h>

#include "gpu/views.h"

HL_DEFINE_KERNEL(hl_position_rows, hl_positions_args)

hl_gpu_status hl_positions_launch(hl_gpu_queue queue, const void *context,
                                  const hl_view *const *views)
{
    const hl_positions_work *work = context;
    const hl_view *step = views[0], *coordinates = views[1], *out = views[2];
    hl_positions_args args = {
        .field_count = work->field_count,
        .rows = hl_view_size(out),
        .step = step ? (const uint64_t *)step->data : NULL,
        .out = (uint64_t *)out->data,
    };
    memcpy(args.fields, work->fields, work->field_count * sizeof *args.fields);
    if (coordinates) {
        hl_view column;
        hl_positions_column(coordinates, 0, &column);
        HL_TRY(hl_gpu_strided(&column, &args.first_column));
        args.column_stride = coordinates->strides[out->ndim];
    }
    return hl_gpu_launch(queue, &hl_position_rows, &args, args.rows);
}
