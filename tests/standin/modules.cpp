// Modules and launches. All that is known of a kernel comes from the PTX in the image being loaded.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "standin.hpp"

struct CUmod_st {
    CUcontext context;
    void *library;
};

namespace
{

constexpr uint32_t FATBIN_MAGIC = 0xba55ed50;

struct FatbinHeader {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct FatbinEntry {
    enum : uint16_t { PTX = 1, CUBIN = 2 } kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t size;
    uint32_t unused[2];
    uint16_t minor, major; // of the PTX ISA, or 1 and the version of the cubin's ELF ABI
    uint32_t architecture;
};

// Whether the driver is new enough to read the entry. The PTX ISA of CUDA 12.4 is 8.4.
bool is_understood(const FatbinEntry &entry, long driver)
{
    if (entry.kind == FatbinEntry::PTX)
        return 1000 * (entry.major + 4) + 10 * entry.minor <= driver;
    return entry.minor < 8 || driver >= 12080;
}

// Finds the fatbin's PTX, if a real driver would find something in it for the GPU to run.
CUresult open_fatbin(const char *image, std::string &ptx)
{
    auto *header = reinterpret_cast<const FatbinHeader *>(image);
    if (reinterpret_cast<uintptr_t>(image) % 8 || header->magic != FATBIN_MAGIC)
        return CUDA_ERROR_INVALID_IMAGE;
    const long driver = setting("STANDIN_VERSION", CUDA_VERSION);
    bool cubin_runs = false;
    CUresult from_ptx = CUDA_ERROR_NO_BINARY_FOR_GPU;
    const char *next = image + header->header_size;
    for (const char *end = next + header->size; next < end;) {
        FatbinEntry entry;
        memcpy(&entry, next, sizeof entry);
        const char *code = next + entry.header_size;
        next = code + entry.size;
        unsigned own = unsigned(setting("STANDIN_ARCH", entry.architecture));
        bool fits = entry.architecture <= own, understood = is_understood(entry, driver);
        if (entry.kind == FatbinEntry::CUBIN) {
            cubin_runs |= fits && understood && entry.architecture / 10 == own / 10;
            continue;
        }
        if (entry.major + 4 > driver / 1000) // then the cubins too are from a later major version
            return CUDA_ERROR_INVALID_IMAGE;
        if (fits)
            from_ptx = understood ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
        ptx.assign(code, strnlen(code, entry.size));
    }
    if (const char *path = getenv("STANDIN_PTX"))
        ptx = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    return cubin_runs ? CUDA_SUCCESS : from_ptx;
}

} // namespace

// The image is a fatbin, or PTX that starts with its version.
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(context);
    if (CUresult refused = refuse_if_capturing())
        return refused;
    const char *bytes = static_cast<const char *>(image);
    std::string ptx;
    if (strncmp(bytes, ".version", 8) == 0)
        ptx = bytes;
    else if (CUresult refused = open_fatbin(bytes, ptx))
        return refused;
    void *library = compile_ptx(ptx);
    if (!library)
        return CUDA_ERROR_INVALID_PTX;
    *module = new CUmod_st{current_context(), library};
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(context);
    if (module->context != current_context())
        return CUDA_ERROR_INVALID_HANDLE;
    delete module;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(context);
    std::string symbol = std::string("ptx_kernel_") + name;
    auto *code = static_cast<const ptx_kernel *>(dlsym(module->library, symbol.c_str()));
    if (!code)
        return CUDA_ERROR_NOT_FOUND;
    if (code->parameter_size > MAX_PARAMETER_SIZE)
        return CUDA_ERROR_INVALID_IMAGE;
    *function = new Kernel{module->context, name, code};
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream stream, void **parameters, void **extra)
{
    ENTER(context);
    if (kernel->context != current_context())
        return CUDA_ERROR_INVALID_HANDLE;
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > kernel->code->most_threads ||
        blocks_y * blocks_z * threads_y * threads_z != 1 || shared || extra)
        return CUDA_ERROR_INVALID_VALUE;
    const char *bytes = static_cast<const char *>(parameters[0]);
    std::vector<char> parameter(bytes, bytes + kernel->code->parameter_size);
    return enqueue(stream, [=] { run_grid(*kernel, parameter, blocks, threads); });
}
