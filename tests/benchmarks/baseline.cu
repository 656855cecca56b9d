// The baseline: MD5 as a general-purpose library has it, fed a byte at a time through a buffer, for
// a length that is known only at run time. It shares the steps, so the difference is the rest.
#include "hash/value.h"
#include "ops/uniform/arguments.h"

struct hasher {
    uint32_t state[4];
    uint64_t length;
    unsigned char buffer[64];
};

static __device__ __noinline__ void compress(hasher &h)
{
    const uint32_t none[16] = {};
    hl_md5_plan plan;
    hl_md5_fold(&plan, none);
    hl_lanes words[1][16], state[1][4] = {{h.state[0], h.state[1], h.state[2], h.state[3]}};
    memcpy(words, h.buffer, sizeof h.buffer);
    hl_md5_steps(&plan, 0xffff, 1, 0, HL_MD5_STEPS, state, words);
    for (int i = 0; i < 4; i++)
        h.state[i] += state[0][i];
}

static __device__ void put(hasher &h, unsigned char byte)
{
    h.buffer[h.length++ % 64] = byte;
    if (h.length % 64 == 0)
        compress(h);
}

extern "C" __global__ void baseline(hl_dense_pair args, int size)
{
    int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index >= args.count)
        return;
    hasher h;
    hl_md5_start(h.state);
    h.length = 0;
    for (int i = 0; i < size; i++)
        put(h, args.in[index * size + i]);
    uint64_t bits = 8 * h.length;
    put(h, 0x80);
    for (int i = h.length % 64; i < 56; i++) // padding is a fill, as libraries have it
        h.buffer[i] = 0;
    memcpy(h.buffer + 56, &bits, sizeof bits);
    compress(h);
    if (size == 4)
        reinterpret_cast<float *>(args.out)[index] = hl_unit_float(h.state[2], h.state[3]);
    else
        reinterpret_cast<double *>(args.out)[index] = hl_unit_double(h.state[2], h.state[3]);
}
