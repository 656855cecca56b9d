#include "layout/matrix.h"

#include <stdlib.h>
#include <string.h>

enum {
    NARROW = 8, /* lines shorter than this cost more to start than to copy */
    TILE = 64,  /* so many cache lines stay in L1 while a matrix is walked against its grain */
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

static inline __attribute__((always_inline)) void step_through(char *restrict to, int64_t to_stride,
                                                               const char *restrict from,
                                                               int64_t from_stride, int64_t count,
                                                               int64_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

/* Grids of height 2 are the commonest, and with constant strides the compiler uses shuffles. */
static inline __attribute__((always_inline)) void copy_sized(char *to, int64_t to_stride,
                                                             const char *from, int64_t from_stride,
                                                             int64_t count, int64_t size)
{
    if (to_stride == size && from_stride == 2 * size)
        step_through(to, size, from, 2 * size, count, size);
    else
        step_through(to, to_stride, from, from_stride, count, size);
}

static void copy_line(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                      int64_t count, int64_t size)
{
    if (to_stride == size && from_stride == size)
        memcpy(to, from, count * size);
    else if (size == 4)
        copy_sized(to, to_stride, from, from_stride, count, 4);
    else if (size == 8)
        copy_sized(to, to_stride, from, from_stride, count, 8);
    else if (size == 2)
        copy_sized(to, to_stride, from, from_stride, count, 2);
    else if (size == 1)
        copy_sized(to, to_stride, from, from_stride, count, 1);
    else
        step_through(to, to_stride, from, from_stride, count, size);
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
    int along = line_axis(to), across = !along;
    int64_t length = to->shape[along];
    int64_t tile = is_slow_axis(to, along) || is_slow_axis(from, along) ? TILE : length;
    for (int64_t first = 0; first < length; first += tile) {
        int64_t count = length - first < tile ? length - first : tile;
        char *target = to->data + first * to->strides[along];
        const char *source = from->data + first * from->strides[along];
        for (int64_t line = 0; line < to->shape[across]; line++)
            copy_line(target + line * to->strides[across], to->strides[along],
                      source + line * from->strides[across], from->strides[along], count,
                      to->itemsize);
    }
}
