// The uniform hash of float32 and float64 values.
#pragma once

#include "common.cuh"
#include "hash/value.h"
#include "ops/uniform/arguments.h"

HL_INLINE void hl_digest(int size, uint32_t first, uint32_t second, uint32_t *low, uint32_t *high)
{
    hl_md5_plan plan; // all constants, which end up in the instructions
    hl_value_plan(&plan, size);
    hl_lanes words[1][16] = {{first, second}};
    hl_value_digest(&plan, size, 1, words, low, high);
}

// Values are read as integers, so that nothing can touch a NaN's payload.
HL_INLINE float hl_uniform(uint32_t bits)
{
    uint32_t low, high;
    hl_digest(4, bits, 0, &low, &high);
    return hl_unit_float(low, high);
}

HL_INLINE double hl_uniform(uint64_t bits)
{
    uint32_t low, high;
    hl_digest(8, uint32_t(bits), uint32_t(bits >> 32), &low, &high);
    return hl_unit_double(low, high);
}

template <typename Bits, typename Real> HL_INLINE void hl_uniform_dense(const hl_dense_pair &args)
{
    constexpr int width = 16 / sizeof(Real);
    const int64_t packets = uint64_t(args.count) / width, whole = packets * width;
    HL_FOR_EACH (i, packets) {
        const hl_packet<Bits> in = reinterpret_cast<const hl_packet<Bits> *>(args.in)[i];
        hl_packet<Real> out;
        HL_UNROLL
        for (int j = 0; j < width; j++)
            out.entries[j] = hl_uniform(in.entries[j]);
        reinterpret_cast<hl_packet<Real> *>(args.out)[i] = out;
    }
    HL_FOR_EACH (i, args.count - whole) {
        const Bits bits = reinterpret_cast<const Bits *>(args.in)[whole + i];
        reinterpret_cast<Real *>(args.out)[whole + i] = hl_uniform(bits);
    }
}

HL_KERNEL(hl_uniform_dense_float32, hl_dense_pair)
{
    hl_uniform_dense<uint32_t, float>(args);
}

HL_KERNEL(hl_uniform_dense_float64, hl_dense_pair)
{
    hl_uniform_dense<uint64_t, double>(args);
}

HL_KERNEL(hl_uniform_strided_float32, hl_strided_pair)
{
    HL_FOR_EACH (i, args.count)
        hl_entry<float>(args.out, i) = hl_uniform(hl_entry<uint32_t>(args.in, i));
}

HL_KERNEL(hl_uniform_strided_float64, hl_strided_pair)
{
    HL_FOR_EACH (i, args.count)
        hl_entry<double>(args.out, i) = hl_uniform(hl_entry<uint64_t>(args.in, i));
}
