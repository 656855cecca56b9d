// Blocks of a random table.
#pragma once

#include "common.cuh"

HL_INLINE float hl_reciprocal(float x)
{
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1 / x;
#endif
}
#define HL_RECIPROCAL hl_reciprocal

#include "hash/table.h"

// The row of the table that a row of the block stands for.
template <bool packed> HL_INLINE uint64_t hl_table_row(const hl_table_args &args, int64_t row)
{
    if (args.id_size == 0)
        return args.first_row + row * args.row_step;
    const char *id =
        packed ? args.ids.data + row * args.ids.dims[0].stride : &hl_entry<char>(args.ids, row);
    return hl_read_integer(id, args.id_size, args.id_is_signed);
}

// Entry i of a digest. Indexing by a variable would move the digest to local memory.
HL_INLINE void hl_uniform_entry(const hl_lanes d[4], unsigned i, float *entry)
{
    *entry = hl_uniform_floats(i == 0 ? d[0] : i == 1 ? d[1] : i == 2 ? d[2] : d[3]);
}

HL_INLINE void hl_uniform_entry(const hl_lanes d[4], unsigned i, double *entry)
{
    *entry = hl_uniform_doubles(uint64_t(i ? d[3] : d[1]) << 32 | (i ? d[2] : d[0]));
}

template <int ways, typename Real>
HL_INLINE void hl_table_finish(bool normal, Real offset, Real scale, Real cap, Real t[])
{
    if (normal) {
        if constexpr (sizeof(Real) == 4)
            hl_normal_floats(ways, t);
        else
            hl_normal_doubles(ways, t);
    }
    HL_EACH_WAY (ways)
        t[way] = fmin(offset + scale * t[way], cap);
}

template <typename Real, bool packed> HL_INLINE void hl_table_fill(const hl_table_args &args)
{
    constexpr int size = sizeof(Real), width = 16 / size;
    const Real offset = Real(args.offset), scale = Real(args.scale), cap = Real(args.cap);
    const uint64_t first = args.first_column, step = args.column_step;
    const uint64_t stride = hl_table_stride(size, step);
    hl_table_plan plan;
    hl_table_prepare(&plan, args.key);

    // Division is slow, so a thread divides to find its first place, and adds to find the others.
    // No launch has 2^32 threads.
    const uint32_t threads = gridDim.x * HL_BLOCK, start = blockIdx.x * HL_BLOCK + threadIdx.x;
    const uint64_t digests = args.digests;
    const uint32_t rows_on = uint32_t(threads / digests), digests_on = uint32_t(threads % digests);
    uint64_t row = start / digests, digest = start % digests;

    HL_FOR_EACH (i, args.rows * args.digests) {
        const uint64_t id = hl_table_row<packed>(args, row);
        const uint64_t group = (first + digest * stride) / width;
        hl_lanes words[1][16], d[1][4];
        words[0][HL_TABLE_ROW] = uint32_t(id);
        words[0][HL_TABLE_ROW + 1] = uint32_t(id >> 32);
        words[0][HL_TABLE_GROUP] = uint32_t(group);
        words[0][HL_TABLE_GROUP + 1] = uint32_t(group >> 32);
        hl_table_digest(&plan, 1, words, d);

        if constexpr (packed) {
            hl_packet<Real> packet;
            HL_UNROLL
            for (int word = 0; word < width; word++)
                hl_uniform_entry(d[0], word, &packet.entries[word]);
            hl_table_finish<width>(args.normal, offset, scale, cap, packet.entries);
            reinterpret_cast<hl_packet<Real> *>(args.out.data)[i] = packet;
        } else {
            const int64_t column = hl_table_columns_before(size, first, step, args.columns, digest);
            int wanted =
                int(hl_table_columns_before(size, first, step, args.columns, digest + 1) - column);
            int64_t entry = row * args.columns + column;
            unsigned word = unsigned(first + column * step);
            for (; wanted > 0; wanted--, word += unsigned(step)) {
                Real t;
                hl_uniform_entry(d[0], word % width, &t);
                hl_table_finish<1>(args.normal, offset, scale, cap, &t);
                hl_entry<Real>(args.out, entry++) = t;
            }
        }

        row += rows_on;
        digest += digests_on;
        if (digest >= digests) {
            digest -= digests;
            row++;
        }
    }
}

HL_KERNEL(hl_table_packed_float32, hl_table_args)
{
    hl_table_fill<float, true>(args);
}

HL_KERNEL(hl_table_packed_float64, hl_table_args)
{
    hl_table_fill<double, true>(args);
}

HL_KERNEL(hl_table_float32, hl_table_args)
{
    hl_table_fill<float, false>(args);
}

HL_KERNEL(hl_table_float64, hl_table_args)
{
    hl_table_fill<double, false>(args);
}
