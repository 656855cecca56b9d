/* The entries of a patch as they lie in memory, and copies between such matrices. */
#ifndef HL_LAYOUT_MATRIX_H
#define HL_LAYOUT_MATRIX_H

#include "array/view.h"
#include "layout/patch.h"

/*
 * Narrows a view that holds the patch `held` to the matrix of `part`, which must lie within `held`
 * and not be empty. The view is either a matrix of the shape of `held`, with any strides, or a
 * dense array whose first entries are those of `held` in C order. Returns false for any other view.
 */
bool hl_matrix_select(hl_view *view, const hl_patch *held, const hl_patch *part);

/*
 * Copies between two host matrices of one shape and item size, which must share no memory. Entries
 * are moved as bytes, so they may be of any type.
 */
void hl_matrix_copy(const hl_view *to, const hl_view *from);

#endif
