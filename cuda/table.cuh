// Blocks of a random table.
#pragma once

#include "digests.cuh"
#include "ops/table/arguments.h"

// The row of the table that a row of the block stands for.
template <bool dense> HL_INLINE uint64_t hl_table_row(const hl_table_args &args, int64_t row)
{
    if (args.id_size == 0)
        return args.first_row + row * args.row_step;
    const char *id =
        dense ? args.ids.data + row * args.ids.dims[0].stride : &hl_entry<char>(args.ids, row);
    return hl_read_integer(id, args.id_size, args.id_is_signed);
}

// Word i of a digest. Indexing by a variable would move the digest to local memory.
template <int size> HL_INLINE auto hl_digest_word(const hl_lanes d[4], unsigned i)
{
    if constexpr (size == 4)
        return i == 0 ? d[0] : i == 1 ? d[1] : i == 2 ? d[2] : d[3];
    else
        return uint64_t(i ? d[3] : d[1]) << 32 | (i ? d[2] : d[0]);
}

// Makes the table's entries from `ways` words of a digest, starting with word `first`.
template <hl_distribution distribution, int ways, typename Real>
HL_INLINE void hl_table_finish(const hl_table_args &args, const hl_lanes d[4], unsigned first,
                               Real t[])
{
    const hl_truncation cut = args.truncation;
    constexpr bool normal = distribution != HL_UNIFORM, truncated = distribution == HL_TRUNCATED;
    HL_EACH_WAY (ways) {
        const auto word = hl_digest_word<sizeof(Real)>(d, first + way);
        if constexpr (sizeof(Real) == 4)
            t[way] = hl_uniform_floats(truncated ? hl_truncate_word(&cut, word) : word);
        else
            t[way] = hl_uniform_doubles(truncated ? hl_truncate_long(&cut, word) : word);
    }
    if constexpr (normal && sizeof(Real) == 4)
        hl_normal_floats(ways, t);
    else if constexpr (normal)
        hl_normal_doubles(ways, t);
    HL_EACH_WAY (ways) {
        const Real x = Real(args.offset) + Real(args.scale) * t[way];
        if constexpr (!truncated)
            t[way] = fmin(x, Real(args.cap));
        else if constexpr (sizeof(Real) == 4)
            t[way] = hl_clamp_float(&cut, x);
        else
            t[way] = hl_clamp_double(&cut, x);
    }
}

// Finishes all of a digest's entries together.
template <typename Real, hl_distribution distribution>
HL_INLINE hl_packet<Real> hl_table_packet(const hl_table_args &args, const hl_lanes d[4])
{
    constexpr int width = 16 / sizeof(Real);
    hl_packet<Real> packet;
    hl_table_finish<distribution, width>(args, d, 0, packet.entries);
    return packet;
}

// Stores those of a digest's entries that lie within a dense block.
template <typename Real>
HL_INLINE void hl_table_store_dense(const hl_table_args &args, int64_t row, int64_t digest,
                                    const hl_packet<Real> &packet)
{
    constexpr int width = 16 / sizeof(Real);
    const int64_t column = digest * width - args.first_column % width;
    Real *out = reinterpret_cast<Real *>(args.out.data) + (row * args.columns + column);
    HL_EACH_WAY (width)
        if (uint64_t(column + way) < uint64_t(args.columns))
            out[way] = packet.entries[way];
}

// Finishes and stores only the entries that the block takes from a digest, one at a time.
template <typename Real, hl_distribution distribution>
HL_INLINE void hl_table_store_strided(const hl_table_args &args, int64_t row, int64_t digest,
                                      const hl_lanes d[4])
{
    constexpr int size = sizeof(Real), width = 16 / size;
    const uint64_t first = args.first_column, step = args.column_step;
    const int64_t column = hl_table_columns_before(size, first, step, args.columns, digest);
    int wanted = int(hl_table_columns_before(size, first, step, args.columns, digest + 1) - column);
    int64_t entry = row * args.columns + column;
    for (unsigned word = unsigned(first + column * step); wanted > 0;
         wanted--, word += unsigned(step)) {
        Real t;
        hl_table_finish<distribution, 1>(args, d, word % width, &t);
        hl_entry<Real>(args.out, entry++) = t;
    }
}

template <typename Real, hl_table_layout layout, hl_distribution distribution>
HL_INLINE void hl_table_fill(const hl_table_args &args)
{
    constexpr int size = sizeof(Real), width = 16 / size;
    constexpr bool dense = layout != HL_TABLE_STRIDED;
    hl_table_plan plan;
    // Beside the quantiles' arithmetic, plain additions are faster. A strided float32 kernel often
    // takes only one quantile from a digest, which is too little to tip the balance.
    if (distribution != HL_UNIFORM && (dense || size == 8))
        plan.md5.multiply_add = false;
    hl_table_prepare(&plan, args.key);

    const uint64_t stride = hl_table_stride(size, args.column_step);
    hl_for_each_digest(args.rows, args.digests, [&](int64_t i, uint64_t row, uint64_t digest) {
        const uint64_t id = hl_table_row<dense>(args, row);
        const uint64_t group = dense ? args.first_column / width + digest
                                     : (args.first_column + digest * stride) / width;
        hl_lanes d[1][4];
        hl_table_digest_one(plan, id, group, d);

        if constexpr (layout == HL_TABLE_PACKED)
            reinterpret_cast<hl_packet<Real> *>(args.out.data)[i] =
                hl_table_packet<Real, distribution>(args, d[0]);
        else if constexpr (layout == HL_TABLE_DENSE)
            hl_table_store_dense(args, row, digest,
                                 hl_table_packet<Real, distribution>(args, d[0]));
        else
            hl_table_store_strided<Real, distribution>(args, row, digest, d[0]);
    });
}

// Each form is a kernel of its own, since forms that share one also share its registers.
#define HL_TABLE_KERNEL(name, layout, distribution, Real)                                          \
    HL_KERNEL(name, hl_table_args)                                                                 \
    {                                                                                              \
        hl_table_fill<Real, layout, distribution>(args);                                           \
    }
HL_TABLE_FORMS(HL_TABLE_KERNEL)
