// Modules and launches. Names and parameter sizes are those of the PTX in the image being loaded.
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "standin.hpp"

struct CUmod_st {
    CUcontext context;
    std::string_view ptx;
};

struct CUfunc_st {
    CUcontext context;
    const Kernel *kernel;
    unsigned most_threads;
};

namespace
{

struct FatbinHeader {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct FatbinEntry {
    uint16_t kind, version; // 1 is PTX, 2 a cubin
    uint32_t header_size;
    uint64_t size;
    uint32_t unused[3], architecture;
};

// The number that follows the first `marker`, or 0.
size_t number_after(std::string_view text, std::string_view marker)
{
    size_t at = text.find(marker);
    return at == text.npos ? 0 : strtoul(text.data() + at + marker.size(), nullptr, 10);
}

} // namespace

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(context);
    if (CUresult refused = refuse_if_capturing())
        return refused;
    auto *header = static_cast<const FatbinHeader *>(image);
    if (reinterpret_cast<uintptr_t>(image) % 8 || header->magic != 0xba55ed50)
        return CUDA_ERROR_INVALID_IMAGE;

    std::string_view ptx;
    bool runs = false;
    const char *next = static_cast<const char *>(image) + header->header_size;
    for (const char *end = next + header->size; next < end;) {
        FatbinEntry entry;
        memcpy(&entry, next, sizeof entry);
        unsigned own = unsigned(setting("STANDIN_ARCH", entry.architecture));
        runs |=
            entry.architecture <= own && (entry.kind == 1 || entry.architecture / 10 == own / 10);
        if (entry.kind == 1)
            ptx = {next + entry.header_size, entry.size};
        next += entry.header_size + entry.size;
    }
    if (!runs)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *module = new CUmod_st{current_context(), ptx};
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(context);
    size_t at = module->ptx.find(".entry " + std::string(name) + "(");
    const Kernel *kernel = find_kernel(name);
    if (at == module->ptx.npos || !kernel)
        return CUDA_ERROR_NOT_FOUND;
    std::string_view head = module->ptx.substr(at, module->ptx.find('{', at) - at);
    if (head.find("_param_1") != head.npos ||
        number_after(head, "_param_0[") != kernel->parameter_size)
        return CUDA_ERROR_INVALID_IMAGE;
    *function = new CUfunc_st{module->context, kernel, unsigned(number_after(head, ".maxntid"))};
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream stream, void **parameters, void **extra)
{
    ENTER(context);
    if (function->context != current_context())
        return CUDA_ERROR_INVALID_HANDLE;
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > function->most_threads ||
        blocks_y * blocks_z * threads_y * threads_z != 1 || shared || extra)
        return CUDA_ERROR_INVALID_VALUE;
    const Kernel *kernel = function->kernel;
    const char *bytes = static_cast<const char *>(parameters[0]);
    std::vector<char> copy(bytes, bytes + kernel->parameter_size);
    return enqueue(stream, [=] { kernel->run(copy.data(), blocks, threads); });
}
