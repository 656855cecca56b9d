// Copies between arrays of any strides.
#pragma once

#include "common.cuh"

template <typename T> HL_INLINE void hl_copy(const hl_strided_pair &args)
{
    HL_FOR_EACH (i, args.count)
        hl_entry<T>(args.out, i) = hl_entry<T>(args.in, i);
}

HL_KERNEL(hl_copy_strided, hl_strided_pair)
{
    if (args.itemsize == 1)
        hl_copy<uint8_t>(args);
    else if (args.itemsize == 2)
        hl_copy<uint16_t>(args);
    else if (args.itemsize == 4)
        hl_copy<uint32_t>(args);
    else
        hl_copy<uint64_t>(args);
}
