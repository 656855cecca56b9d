#include "layout/matrix.h"

#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    LONG_RUN = 128, /* bytes that are worth a call to memcpy */
    NARROW = 8,     /* lines shorter than this cost more to start than to copy */
    TILE = 64,      /* so many cache lines stay in L1 while a matrix is walked against its grain */
};

static void select_range(hl_view *view, int axis, hl_range held, hl_range part)
{
    view->data += (part.start - held.start) / held.step * view->strides[axis];
    view->shape[axis] = hl_range_length(part);
    if (view->shape[axis] > 1) /* a step that is never taken may be too long to count in bytes */
        view->strides[axis] *= part.step / held.step;
}

bool hl_matrix_select(hl_view *view, const hl_patch *held, const hl_patch *part)
{
    int64_t rows = hl_range_length(held->rows), columns = hl_range_length(held->columns);
    if (view->ndim != 2 || view->shape[0] != rows || view->shape[1] != columns) {
        if (rows > hl_view_size(view) / columns || !hl_view_is_dense(view))
            return false;
        view->ndim = 2;
        view->strides[0] = columns * view->itemsize;
        view->strides[1] = view->itemsize;
    }
    select_range(view, 0, held->rows, part->rows);
    select_range(view, 1, held->columns, part->columns);
    return true;
}

/* One side of a copy, as lines of equal length. */
typedef struct {
    char *data;
    int64_t count, length;
    int64_t step, pitch; /* bytes to the next entry, and to the next line */
} lines;

/* Inlined with constant sizes and steps, so that the compiler turns it into moves and shuffles. */
INLINE void copy_entries(const lines *to, int64_t to_step, const lines *from, int64_t from_step,
                         int64_t size)
{
    const lines a = *to, b = *from; /* or each store would force them to be read again */
    for (int64_t line = 0; line < a.count; line++) {
        char *restrict target = a.data + line * a.pitch;
        const char *restrict source = b.data + line * b.pitch;
#pragma GCC unroll 4
        for (int64_t i = 0; i < a.length; i++)
            memcpy(target + i * to_step, source + i * from_step, size);
    }
}

/* Grids of height 2 are the commonest, so a step of two entries has code of its own. */
INLINE void copy_sized(const lines *to, const lines *from, int64_t size)
{
    if (to->step == size && from->step == size)
        copy_entries(to, size, from, size, size);
    else if (to->step == size && from->step == 2 * size)
        copy_entries(to, size, from, 2 * size, size);
    else if (to->step == 2 * size && from->step == size)
        copy_entries(to, 2 * size, from, size, size);
    else
        copy_entries(to, to->step, from, from->step, size);
}

static void copy_lines(const lines *to, const lines *from, int64_t size)
{
    int64_t bytes = to->length * size;
    if (to->step == size && from->step == size && bytes >= LONG_RUN) {
        for (int64_t line = 0; line < to->count; line++)
            memcpy(to->data + line * to->pitch, from->data + line * from->pitch, bytes);
        return;
    }
    switch (size) {
    case 1:
        copy_sized(to, from, 1);
        break;
    case 2:
        copy_sized(to, from, 2);
        break;
    case 4:
        copy_sized(to, from, 4);
        break;
    case 8:
        copy_sized(to, from, 8);
        break;
    default:
        copy_sized(to, from, size);
    }
}

static lines lines_of(const hl_view *view, int axis, int64_t first, int64_t length)
{
    int64_t step = view->strides[axis];
    return (lines){view->data + first * step, view->shape[!axis], length, step,
                   view->strides[!axis]};
}

/* Whether neighbours along `axis` lie further apart than neighbours along the other. */
static bool is_slow_axis(const hl_view *view, int axis)
{
    return view->shape[!axis] > 1 && llabs(view->strides[axis]) > llabs(view->strides[!axis]);
}

/* Lines follow the target's memory, unless that makes them short. */
static int line_axis(const hl_view *to)
{
    int axis = is_slow_axis(to, 1) ? 0 : 1;
    return to->shape[axis] < NARROW && to->shape[!axis] > to->shape[axis] ? !axis : axis;
}

void hl_matrix_copy(const hl_view *to, const hl_view *from)
{
    int axis = line_axis(to);
    int64_t length = to->shape[axis];
    int64_t tile = is_slow_axis(to, axis) || is_slow_axis(from, axis) ? TILE : length;
    for (int64_t first = 0; first < length; first += tile) {
        int64_t part = length - first < tile ? length - first : tile;
        lines target = lines_of(to, axis, first, part), source = lines_of(from, axis, first, part);
        copy_lines(&target, &source, to->itemsize);
    }
}
