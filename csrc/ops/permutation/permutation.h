/* Maps indices through a permutation, or through its inverse. */
#ifndef HL_OPS_PERMUTATION_PERMUTATION_H
#define HL_OPS_PERMUTATION_PERMUTATION_H

#include "hash/permutation.h"
#include "ops/op.h"

typedef struct {
    /* The parameters. */
    hl_permutation permutation;
    uint64_t first, step; /* the indices, where there is no array of them; they wrap at 2^64 */
    uint32_t *shifts;     /* NULL, or room for hl_permutation_room() entries */

    /* The job sets the rest. */
    bool has_indices;
    hl_view indices;
    int64_t *out;
    _Atomic int32_t *stray;
} hl_permutation_work;

/* Sets the size of the permutation, and of its halves. */
void hl_permutation_resize(hl_permutation *p, uint64_t n);

/*
 * A long request on the CPU looks its shifts up instead of hashing for each. Returns how many
 * entries it needs for that, which never take more than 5 MiB, or 0 if hashing is as fast.
 */
int64_t hl_permutation_room(const hl_permutation *p, int64_t count);

/*
 * The input is optional, and holds integer indices. The first output is one int32, which becomes 1
 * if an index names no item, and else 0; it may be NULL where there is no input. The second is a
 * dense and aligned array of int64, with an entry for each index.
 */
extern const hl_op hl_permutation_op;

hl_gpu_status hl_permutation_launch(hl_gpu_queue queue, const void *work,
                                    const hl_view *const *views);

#endif
