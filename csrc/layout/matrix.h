/* The entries of a patch as they lie in memory, and copies between such matrices. */
#ifndef HL_LAYOUT_MATRIX_H
#define HL_LAYOUT_MATRIX_H

#include "array/view.h"
#include "layout/patch.h"

/* Someone else owns the memory. Entries are moved as bytes, so they may be of any type. */
typedef struct {
    char *data;
    int64_t itemsize;
    int64_t rows, columns;
    int64_t row_stride, column_stride; /* in bytes, of any sign */
} hl_matrix;

/*
 * Finds `part` in a view that holds the patch `held`, which must contain it. Neither may be empty.
 * The view is either a matrix of the shape of `held`, with any strides, or a contiguous array whose
 * first entries are those of `held` in C order. Returns false for any other view.
 */
bool hl_matrix_find(const hl_view *view, const hl_patch *held, const hl_patch *part,
                    hl_matrix *matrix);

/* Copies between two host matrices of one shape and item size, which must share no memory. */
void hl_matrix_copy(const hl_matrix *to, const hl_matrix *from);

#endif
