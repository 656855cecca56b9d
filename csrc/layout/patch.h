/*
 * Who owns which entry. An array is taken as a matrix of samples by features, and every set of
 * entries that matters (a shard, a block of a file, one message) is a patch: evenly spaced rows by
 * evenly spaced columns. Two patches always overlap in a patch, so no list of indices is needed.
 */
#ifndef HL_LAYOUT_PATCH_H
#define HL_LAYOUT_PATCH_H

#include <stdbool.h>
#include <stdint.h>

/* As Python's range. Everything here needs start >= 0 and step >= 1. */
typedef struct {
    int64_t start, stop, step;
} hl_range;

typedef struct {
    hl_range rows, columns;
} hl_patch;

int64_t hl_range_length(hl_range range);

bool hl_patch_is_empty(const hl_patch *patch);

/* Whether every entry of `part` is in `whole`. */
bool hl_patch_contains(const hl_patch *whole, const hl_patch *part);

/* The entries that are in both patches. */
hl_patch hl_patch_overlap(const hl_patch *a, const hl_patch *b);

/*
 * The model-parallel shard of `rank`, on a grid of `ranks` whose `height` divides it. The
 * data-parallel shard is the same on a grid of height 1.
 */
hl_patch hl_patch_of_rank(int64_t samples, int64_t features, int ranks, int height, int rank);

#endif
