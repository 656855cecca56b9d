// What all kernels share. Include it before anything of hash/.
#pragma once

#include "gpu/arguments.h"

// MD5 is bound by the integer ALU pipe, which has its logic, rotations and additions, while the
// multiply-add pipe idles. With HL_MULTIPLY_ADD, two of each step's additions move there as
// x * 1 + y: more instructions, but a third fewer on the busy pipe. A kernel that has other work
// for the multiply-add pipe clears `multiply_add` in its plan.
#ifndef HL_MULTIPLY_ADD
#define HL_MULTIPLY_ADD 1
#endif

// The host could write these, so the compiler cannot fold them away.
__constant__ uint32_t hl_one = 1, hl_minus_one = 0xffffffff;

static __device__ __forceinline__ uint32_t hl_multiply_add(uint32_t x, uint32_t factor, uint32_t y)
{
    asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(y) : "r"(x), "r"(factor)); // so as not to be regrouped
    return y;
}

#define HL_MULTIPLIES(plan) (HL_MULTIPLY_ADD && (plan)->multiply_add)
#define HL_ADD(plan, x, y) (HL_MULTIPLIES(plan) ? hl_multiply_add(x, hl_one, y) : (x) + (y))
#define HL_SUBTRACT(plan, x, y)                                                                    \
    (HL_MULTIPLIES(plan) ? hl_multiply_add(y, hl_minus_one, x) : (x) - (y))

#include "hash/lanes.h"

// __grid_constant__ lets a kernel index its argument in place, with no copy in local memory.
#define HL_KERNEL(name, type)                                                                      \
    extern "C" __global__ void __launch_bounds__(HL_BLOCK) name(const __grid_constant__ type args)

// The grid may be of any size: its threads stride over the items. They never work together.
#define HL_FOR_EACH(index, count)                                                                  \
    for (int64_t index = int64_t(blockIdx.x) * HL_BLOCK + threadIdx.x; index < (count);            \
         index += int64_t(gridDim.x) * HL_BLOCK)

// What one load or store moves.
template <typename T> struct alignas(16) hl_packet {
    T entries[16 / sizeof(T)];
};

// The entry that comes `index`th in C order.
template <typename T> HL_INLINE T &hl_entry(const hl_strided &array, uint64_t index)
{
    int64_t offset = 0;
#pragma unroll 1 // Views have few dimensions, and an unrolled loop is slow to enter.
    for (int d = int(array.ndim) - 1; d > 0; d--) {
        uint64_t length = array.dims[d].length, rest = index / length;
        offset += int64_t(index - rest * length) * array.dims[d].stride;
        index = rest;
    }
    return *reinterpret_cast<T *>(array.data + (offset + int64_t(index) * array.dims[0].stride));
}

template <typename Signed, typename Unsigned>
HL_INLINE uint64_t hl_widen(const char *entry, bool is_signed)
{
    const Unsigned bits = *reinterpret_cast<const Unsigned *>(entry);
    return is_signed ? uint64_t(int64_t(Signed(bits))) : uint64_t(bits);
}

// An integer of 1, 2, 4 or 8 bytes, as 64 bits of two's complement.
HL_INLINE uint64_t hl_read_integer(const char *entry, int size, bool is_signed)
{
    return size == 8   ? hl_widen<int64_t, uint64_t>(entry, is_signed)
           : size == 4 ? hl_widen<int32_t, uint32_t>(entry, is_signed)
           : size == 2 ? hl_widen<int16_t, uint16_t>(entry, is_signed)
                       : hl_widen<int8_t, uint8_t>(entry, is_signed);
}
