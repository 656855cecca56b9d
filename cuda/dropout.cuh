// Dropout in one pass.
#pragma once

#include "digests.cuh"
#include "ops/dropout/arguments.h"

// Each type's entries, and their product with a factor, which is rounded once.
template <hl_real type> struct hl_scaled;

template <> struct hl_scaled<HL_FLOAT16> {
    using entry = uint16_t;
    using factor = float;
    HL_INLINE entry times(entry x, factor by)
    {
        float wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(x) : "f"(wide * by));
        return x;
    }
};

template <> struct hl_scaled<HL_BFLOAT16> {
    using entry = uint16_t;
    using factor = float;
    HL_INLINE entry times(entry x, factor by)
    {
        const float product = __uint_as_float(uint32_t(x) << 16) * by;
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(x) : "f"(product));
        return x;
#else
        const uint32_t bits = __float_as_uint(product);
        return product == product ? entry((bits + 0x7fff + (bits >> 16 & 1)) >> 16) : 0x7fff;
#endif
    }
};

template <typename Real> struct hl_scaled_plainly {
    using entry = Real;
    using factor = Real;
    HL_INLINE entry times(entry x, factor by)
    {
        return x * by;
    }
};
template <> struct hl_scaled<HL_FLOAT32> : hl_scaled_plainly<float> {
};
template <> struct hl_scaled<HL_FLOAT64> : hl_scaled_plainly<double> {
};

template <hl_real type, typename Entry>
HL_INLINE Entry hl_drop(const hl_dropout_rule &rule, uint32_t word, Entry x)
{
    using factor = typename hl_scaled<type>::factor;
    return hl_scaled<type>::times(x, word >= rule.threshold ? factor(rule.scale) : factor(0));
}

HL_INLINE uint32_t hl_dropout_word(const hl_lanes d[4], int i)
{
    return i % 2 ? d[i / 2] >> 16 : d[i / 2] & 0xffff;
}

template <hl_real type> HL_INLINE void hl_dropout_packed(const hl_dropout_args &args)
{
    using packet = hl_packet<typename hl_scaled<type>::entry>;
    constexpr int each = 16 / sizeof(typename hl_scaled<type>::entry);
    constexpr int packets = HL_DROPOUT_WIDTH / each;
    const hl_dropout_rule &rule = args.rule;
    hl_table_plan plan;
    hl_table_prepare(&plan, rule.key);
    hl_for_each_digest(args.row_count, rule.digests, [&](int64_t i, uint64_t row, uint64_t digest) {
        packet x[packets]; // loaded first, so as to arrive during the hashing
        HL_UNROLL
        for (int p = 0; p < packets; p++)
            x[p] = reinterpret_cast<const packet *>(args.x.data)[i * packets + p];
        hl_lanes d[1][4];
        hl_table_digest_one(plan, args.rows[row], rule.first_column / HL_DROPOUT_WIDTH + digest, d);
        HL_UNROLL
        for (int j = 0; j < HL_DROPOUT_WIDTH; j++) {
            auto &entry = x[j / each].entries[j % each];
            entry = hl_drop<type>(rule, hl_dropout_word(d[0], j), entry);
        }
        HL_UNROLL
        for (int p = 0; p < packets; p++)
            reinterpret_cast<packet *>(args.out)[i * packets + p] = x[p];
    });
}

#define HL_DROPOUT_KERNEL(name, type)                                                              \
    HL_KERNEL(name, hl_dropout_args)                                                               \
    {                                                                                              \
        hl_dropout_packed<type>(args);                                                             \
    }
HL_DROPOUT_FORMS(HL_DROPOUT_KERNEL)

// A digest's entries in any array. Its words from `first` to before `end` have entries.
struct hl_dropout_run {
    const char *x; // where word 0's entry is, or would be
    int64_t stride, out_index;
    int first, end;
};

template <hl_real type>
HL_INLINE void hl_dropout_singly(const hl_dropout_args &args, hl_dropout_run run,
                                 const hl_lanes d[4])
{
    using entry = typename hl_scaled<type>::entry;
    // All are loaded before any is stored, so that the waits overlap. Were the unused ones not
    // zeroed, they would hold their registers from one digest to the next.
    entry x[HL_DROPOUT_WIDTH] = {};
    HL_EACH_WAY (HL_DROPOUT_WIDTH)
        if (run.first <= way && way < run.end)
            x[way] = *reinterpret_cast<const entry *>(run.x + way * run.stride);
    HL_EACH_WAY (HL_DROPOUT_WIDTH)
        if (run.first <= way && way < run.end)
            reinterpret_cast<entry *>(args.out)[run.out_index + way] =
                hl_drop<type>(args.rule, hl_dropout_word(d, way), x[way]);
}

HL_KERNEL(hl_dropout_any, hl_dropout_args)
{
    const hl_dropout_rule &rule = args.rule;
    // Coalescing never splits a row, so its entries are evenly spaced.
    const int64_t stride = args.x.dims[args.x.ndim - 1].stride;
    hl_table_plan plan;
    hl_table_prepare(&plan, rule.key);
    hl_for_each_digest(args.row_count, rule.digests, [&](int64_t, uint64_t row, uint64_t digest) {
        hl_lanes d[1][4];
        hl_table_digest_one(plan, args.rows[row], rule.first_column / HL_DROPOUT_WIDTH + digest, d);
        const int64_t start = row * rule.columns;
        const int64_t column = digest * HL_DROPOUT_WIDTH - rule.first_column % HL_DROPOUT_WIDTH;
        const int64_t left = rule.columns - column;
        const hl_dropout_run run = {&hl_entry<char>(args.x, start) + column * stride, stride,
                                    start + column, column < 0 ? int(-column) : 0,
                                    left < HL_DROPOUT_WIDTH ? int(left) : HL_DROPOUT_WIDTH};
#define HL_DROPOUT_CASE(name, form)                                                                \
    if (rule.type == form)                                                                         \
        hl_dropout_singly<form>(args, run, d[0]);
        HL_DROPOUT_FORMS(HL_DROPOUT_CASE)
    });
}
