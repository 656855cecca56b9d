// Indices through a permutation. Each thread hashes for itself, so a launch needs no other memory.
#pragma once

#include "table.cuh"

#include "ops/permutation/arguments.h"

// Word `column` of a row of the table.
HL_INLINE uint32_t hl_permutation_word(const hl_table_plan &plan, uint32_t row, uint32_t column)
{
    hl_lanes d[1][4];
    hl_table_digest_one(plan, row, column / 4, d);
    return hl_digest_word<4>(d[0], column % 4);
}

HL_INLINE uint64_t hl_permute_item(const hl_permutation &p, const hl_table_plan &plan,
                                   uint64_t item)
{
    uint32_t left = uint32_t(item / p.sides[1]), right = uint32_t(item) - left * p.sides[1];
    do {
#pragma unroll 1 // One copy of MD5 serves every round.
        for (int turn = 0; turn < HL_PERMUTATION_ROUNDS; turn++) {
            const int round = hl_permutation_round(&p, turn);
            const bool odd = round & 1;
            const uint32_t side = odd ? p.sides[1] : p.sides[0];
            const uint32_t word = hl_permutation_word(plan, round, odd ? left : right);
            const uint32_t half =
                hl_shift_back(odd ? right : left, hl_permutation_shift(&p, side, word), side);
            left = odd ? left : half;
            right = odd ? half : right;
        }
        item = uint64_t(left) * p.sides[1] + right;
    } while (item >= p.n);
    return item;
}

HL_KERNEL(hl_permute, hl_permutation_args)
{
    const hl_permutation &p = args.permutation;
    hl_table_plan plan;
    hl_table_prepare(&plan, p.key);
    HL_FOR_EACH (i, args.count) {
        const uint64_t index = args.index_size == 0
                                   ? args.first + i * args.step
                                   : hl_read_integer(&hl_entry<char>(args.indices, i),
                                                     args.index_size, args.index_is_signed);
        const uint64_t item = hl_permutation_item(&p, index, args.index_is_signed);
        if (item < p.n)
            args.out[i] = int64_t(hl_permute_item(p, plan, item));
        else if (args.stray)
            *args.stray = 1;
    }
}
