// What the kernels that take a table's digests, row after row, have in common.
#pragma once

#include "common.cuh"

HL_INLINE float hl_reciprocal(float x)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#define HL_RECIPROCAL hl_reciprocal

#include "hash/table.h"

HL_INLINE void hl_table_digest_one(const hl_table_plan &plan, uint64_t row, uint64_t group,
                                   hl_lanes d[1][4])
{
    hl_lanes words[1][16];
    words[0][HL_TABLE_ROW] = uint32_t(row);
    words[0][HL_TABLE_ROW + 1] = uint32_t(row >> 32);
    words[0][HL_TABLE_GROUP] = uint32_t(group);
    words[0][HL_TABLE_GROUP + 1] = uint32_t(group >> 32);
    hl_table_digest(&plan, 1, words, d);
}

// Calls visit(i, row, digest) for this thread's share of `rows` rows of `digests` digests.
template <typename Visit>
HL_INLINE void hl_for_each_digest(int64_t rows, uint64_t digests, Visit visit)
{
    // Division is slow, so a thread divides to find its first place, and adds to find the others.
    // No launch has 2^32 threads.
    const uint32_t threads = gridDim.x * HL_BLOCK, start = blockIdx.x * HL_BLOCK + threadIdx.x;
    const uint32_t rows_on = uint32_t(threads / digests), digests_on = uint32_t(threads % digests);
    uint64_t row = start / digests, digest = start % digests;
    HL_FOR_EACH (i, rows * int64_t(digests)) {
        visit(i, row, digest);
        row += rows_on;
        digest += digests_on;
        if (digest >= digests) {
            digest -= digests;
            row++;
        }
    }
}
