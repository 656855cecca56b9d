/* The kernel that maps indices through a permutation. A thread takes an index at a time. */
#ifndef HL_OPS_PERMUTATION_ARGUMENTS_H
#define HL_OPS_PERMUTATION_ARGUMENTS_H

#include "gpu/arguments.h"
#include "hash/permutation.h"

typedef struct {
    hl_permutation permutation;
    uint64_t first, step; /* the indices, where their size is 0 */
    int32_t index_size, index_is_signed;
    int64_t count;
    int64_t *out;
    int32_t *stray; /* set to 1 by an index that names no item; may be null */
    hl_strided indices;
} hl_permutation_args;

#endif
