#include "layout/matrix.h"

#include <stdlib.h>
#include <string.h>

enum {
    NARROW = 8, /* rows shorter than this cost more to start than to copy */
    TILE = 64,  /* so many cache lines stay in L1 while a matrix is walked against its grain */
};

/* Moves `*data` to the start of `part`, and returns its stride. */
static int64_t select_range(hl_range whole, hl_range part, int64_t stride, char **data)
{
    *data += (part.start - whole.start) / whole.step * stride;
    /* A step that is never taken may be too long to count in bytes. */
    return hl_range_length(part) > 1 ? part.step / whole.step * stride : stride;
}

bool hl_matrix_find(const hl_view *view, const hl_patch *held, const hl_patch *part,
                    hl_matrix *matrix)
{
    int64_t rows = hl_range_length(held->rows), columns = hl_range_length(held->columns);
    int64_t row_stride, column_stride;
    if (view->ndim == 2 && view->shape[0] == rows && view->shape[1] == columns) {
        row_stride = view->strides[0];
        column_stride = view->strides[1];
    } else if (rows <= hl_view_size(view) / columns && hl_view_is_dense(view)) {
        row_stride = columns * view->itemsize;
        column_stride = view->itemsize;
    } else {
        return false;
    }
    matrix->data = view->data;
    matrix->itemsize = view->itemsize;
    matrix->rows = hl_range_length(part->rows);
    matrix->columns = hl_range_length(part->columns);
    matrix->row_stride = select_range(held->rows, part->rows, row_stride, &matrix->data);
    matrix->column_stride =
        select_range(held->columns, part->columns, column_stride, &matrix->data);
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

static hl_matrix transposed(hl_matrix m)
{
    return (hl_matrix){m.data, m.itemsize, m.columns, m.rows, m.column_stride, m.row_stride};
}

static bool is_column_major(const hl_matrix *m)
{
    return m->rows > 1 && llabs(m->column_stride) > llabs(m->row_stride);
}

void hl_matrix_copy(const hl_matrix *to, const hl_matrix *from)
{
    hl_matrix a = *to, b = *from;
    if (a.columns < NARROW ? a.rows > a.columns : is_column_major(&a) && a.rows >= NARROW) {
        a = transposed(a);
        b = transposed(b);
    }
    int64_t tile = is_column_major(&a) || is_column_major(&b) ? TILE : a.columns;
    for (int64_t column = 0; column < a.columns; column += tile) {
        int64_t count = a.columns - column < tile ? a.columns - column : tile;
        char *target = a.data + column * a.column_stride;
        const char *source = b.data + column * b.column_stride;
        for (int64_t row = 0; row < a.rows; row++)
            copy_line(target + row * a.row_stride, a.column_stride, source + row * b.row_stride,
                      b.column_stride, count, a.itemsize);
    }
}
