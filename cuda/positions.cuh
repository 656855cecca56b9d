// The rows of a random table that the rows of a tensor stand for.
#pragma once

#include "common.cuh"
#include "hash/position.h"
#include "ops/positions/arguments.h"

// Reads the fields of one row's position, in order.
struct hl_position_reader {
    const hl_positions_args &args;
    const char *coordinates; // the row's
    uint64_t rest;           // the row's number among those that share the fields read so far

    __device__ __forceinline__ uint64_t read(int index)
    {
        const hl_position_field &field = args.fields[index];
        const uint64_t place = rest / field.period;
        rest -= place * field.period;
        if (field.column >= 0)
            return *reinterpret_cast<const uint64_t *>(coordinates +
                                                       field.column * args.column_stride);
        return index == 0 && args.step ? *args.step : field.start + place;
    }
};

HL_KERNEL(hl_position_rows, hl_positions_args)
{
    const int fields = int(args.field_count);
    hl_md5_plan plan;
    hl_id_plan(&plan);
    HL_FOR_EACH (row, args.rows) {
        hl_position_reader position = {args, &hl_entry<char>(args.first_column, row),
                                       uint64_t(row)};
        hl_lanes state[1][4], words[1][16];
        hl_md5_start(state[0]);
#pragma unroll 1
        for (int block = 0; block < hl_position_blocks(fields); block++) {
            HL_UNROLL
            for (int i = 0; i < HL_POSITION_SLOTS; i++) {
                const int slot = block * HL_POSITION_SLOTS + i;
                const uint64_t value =
                    slot < fields ? position.read(slot) : hl_position_padding(fields, slot);
                words[0][2 * i] = uint32_t(value);
                words[0][2 * i + 1] = uint32_t(value >> 32);
            }
            hl_id_compress(&plan, 1, state, words);
        }
        args.out[row] = hl_join(state[0][0], state[0][1]);
    }
}
