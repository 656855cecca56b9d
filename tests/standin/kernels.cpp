// The real kernels, compiled for the host. The grid's threads run one after another.
#include <cmath>
#include <cstring>

#include "standin.hpp"

#define __constant__ static const
#define __device__
#define __forceinline__ inline
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)

static struct {
    unsigned x;
} gridDim, blockIdx, threadIdx;

#include "kernels.cu"

template <typename Parameter, void (*kernel)(Parameter)>
static void run(const void *bytes, unsigned blocks, unsigned threads)
{
    Parameter parameter;
    memcpy(&parameter, bytes, sizeof parameter);
    gridDim.x = blocks;
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) // backwards, since no order is promised
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
            kernel(parameter);
}

const Kernel *find_kernel(const std::string &name)
{
#define DESCRIBE(name, type) {#name, sizeof(type), run<type, name>},
    static const Kernel kernels[] = {HL_KERNELS(DESCRIBE)};
    for (const Kernel &kernel : kernels)
        if (name == kernel.name)
            return &kernel;
    return nullptr;
}
