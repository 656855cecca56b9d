// Blocks of a random table.
#pragma once

#include "common.cuh"
#include "hash/table.h"

template <typename Signed, typename Unsigned>
HL_INLINE uint64_t hl_table_id(const hl_table_args &args, int64_t row)
{
    const Unsigned id = hl_entry<Unsigned>(args.ids, row);
    return args.id_is_signed ? uint64_t(Signed(id)) : id;
}

// The row of the table that a row of the block stands for.
HL_INLINE uint64_t hl_table_row(const hl_table_args &args, int64_t row)
{
    if (args.id_size == 0)
        return args.first_row + row * args.row_step;
    if (args.id_size == 8)
        return hl_entry<uint64_t>(args.ids, row);
    if (args.id_size == 4)
        return hl_table_id<int32_t, uint32_t>(args, row);
    return args.id_size == 2 ? hl_table_id<int16_t, uint16_t>(args, row)
                             : hl_table_id<int8_t, uint8_t>(args, row);
}

// Entry i of a digest. Indexing by a variable would move the digest to local memory.
HL_INLINE void hl_table_entry(const hl_lanes d[4], unsigned i, bool normal, float *entry)
{
    *entry = hl_uniform_floats(i == 0 ? d[0] : i == 1 ? d[1] : i == 2 ? d[2] : d[3]);
    if (normal)
        hl_normal_floats(1, entry);
}

HL_INLINE void hl_table_entry(const hl_lanes d[4], unsigned i, bool normal, double *entry)
{
    *entry = hl_uniform_doubles(uint64_t(i ? d[3] : d[1]) << 32 | (i ? d[2] : d[0]));
    if (normal)
        hl_normal_doubles(1, entry);
}

template <typename Real, bool normal> HL_INLINE void hl_table_fill(const hl_table_args &args)
{
    constexpr int size = sizeof(Real), width = 16 / size;
    const Real offset = Real(args.offset), scale = Real(args.scale), cap = Real(args.cap);
    const uint64_t first = args.first_column, step = args.column_step;
    const uint64_t stride = hl_table_stride(size, step);
    hl_table_plan plan;
    hl_table_prepare(&plan, args.key);

    // Division is slow, so a thread divides to find its first place, and adds to find the others.
    const uint64_t digests = args.digests, threads = uint64_t(gridDim.x) * HL_BLOCK;
    const uint64_t start = uint64_t(blockIdx.x) * HL_BLOCK + threadIdx.x;
    const uint64_t rows_on = threads / digests, digests_on = threads % digests;
    uint64_t row = start / digests, digest = start % digests;

    HL_FOR_EACH (i, args.rows * args.digests) {
        const uint64_t id = hl_table_row(args, row), group = (first + digest * stride) / width;
        hl_lanes words[1][16], d[1][4];
        words[0][HL_TABLE_ROW] = uint32_t(id);
        words[0][HL_TABLE_ROW + 1] = uint32_t(id >> 32);
        words[0][HL_TABLE_GROUP] = uint32_t(group);
        words[0][HL_TABLE_GROUP + 1] = uint32_t(group >> 32);
        hl_table_digest(&plan, 1, words, d);

        const auto number = [&](unsigned word) {
            Real t;
            hl_table_entry(d[0], word, normal, &t);
            t = offset + scale * t;
            return t < cap ? t : cap;
        };
        if (args.packed) {
            hl_packet<Real> packet;
            HL_UNROLL
            for (int word = 0; word < width; word++)
                packet.entries[word] = number(word);
            reinterpret_cast<hl_packet<Real> *>(args.out.data)[i] = packet;
        } else {
            int64_t column = hl_table_columns_before(size, first, step, args.columns, digest);
            const int64_t end =
                hl_table_columns_before(size, first, step, args.columns, digest + 1);
            for (; column < end; column++)
                hl_entry<Real>(args.out, row * args.columns + column) =
                    number(unsigned(first + column * step) % width);
        }

        row += rows_on;
        digest += digests_on;
        if (digest >= digests) {
            digest -= digests;
            row++;
        }
    }
}

HL_KERNEL(hl_table_float32, hl_table_args)
{
    args.normal ? hl_table_fill<float, true>(args) : hl_table_fill<float, false>(args);
}

HL_KERNEL(hl_table_float64, hl_table_args)
{
    args.normal ? hl_table_fill<double, true>(args) : hl_table_fill<double, false>(args);
}
