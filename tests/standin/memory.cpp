// Device memory is mapped only while work runs, between guard pages, with canaries in the slack.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "standin.hpp"

namespace
{

constexpr char CANARY = 0x5c;
const size_t page = sysconf(_SC_PAGESIZE);

struct Allocation {
    int device;
    char *pages; // the first of those that hold the data
    size_t mapped, size;
};

auto &allocations = *new std::map<char *, Allocation>;
auto &pinned = *new std::map<char *, Allocation>;

size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

const Allocation *holder(CUdeviceptr address, size_t size)
{
    char *begin = reinterpret_cast<char *>(address);
    auto found = allocations.upper_bound(begin);
    if (found == allocations.begin())
        return nullptr;
    --found;
    return begin + size <= found->first + found->second.size ? &found->second : nullptr;
}

CUresult enqueue_on_memory(CUdeviceptr address, size_t size, CUstream stream,
                           std::function<void()> work)
{
    const Allocation *allocation = holder(address, size);
    if (!allocation || allocation->device != current_context()->device)
        return CUDA_ERROR_INVALID_VALUE;
    return enqueue(stream, std::move(work));
}

bool is_canary(const char *begin, const char *end)
{
    return std::all_of(begin, end, [](char byte) { return byte == CANARY; });
}

} // namespace

CUresult with_memory(int device, const std::function<void()> &work)
{
    for (auto &[data, a] : allocations)
        if (a.device == device)
            mprotect(a.pages, a.mapped, PROT_READ | PROT_WRITE);
    work();
    bool intact = true;
    for (auto &[data, a] : allocations) {
        if (a.device == device) {
            intact &= is_canary(a.pages, data) && is_canary(data + a.size, a.pages + a.mapped);
            mprotect(a.pages, a.mapped, PROT_NONE);
        }
    }
    return intact ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

std::vector<ptx_range> reachable_memory(int device)
{
    std::vector<ptx_range> ranges;
    for (auto &[data, a] : allocations)
        if (a.device == device)
            ranges.push_back({reinterpret_cast<uintptr_t>(data), a.size});
    for (auto &[data, a] : pinned)
        ranges.push_back({reinterpret_cast<uintptr_t>(data), a.size});
    return ranges;
}

// The addresses stay reserved, so that any later use of them faults.
void release_memory(int device)
{
    for (auto *kind : {&allocations, &pinned}) {
        for (auto next = kind->begin(); next != kind->end();) {
            auto each = next++;
            if (each->second.device == device) {
                mprotect(each->second.pages, each->second.mapped, PROT_NONE);
                kind->erase(each);
                count_resource(-1);
            }
        }
    }
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    ENTER(context);
    if (CUresult refused = size ? refuse_if_capturing() : CUDA_ERROR_INVALID_VALUE)
        return refused;
    int device = current_context()->device;
    size_t left = setting("STANDIN_MEMORY", 1L << 32);
    for (auto &[data, a] : allocations)
        left -= a.device == device ? a.size : 0;
    if (size > left)
        return CUDA_ERROR_OUT_OF_MEMORY;

    size_t mapped = round_up(size, page);
    void *map = mmap(nullptr, mapped + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    char *pages = static_cast<char *>(map) + page, *data = pages + mapped - round_up(size, 256);
    mprotect(pages, mapped, PROT_READ | PROT_WRITE);
    memset(pages, CANARY, mapped); // fresh memory is not zero
    mprotect(pages, mapped, PROT_NONE);
    allocations[data] = {device, pages, mapped, size};
    count_resource(1);
    *address = reinterpret_cast<CUdeviceptr>(data);
    return CUDA_SUCCESS;
}

// The real one only may wait for pending work. This one does not, and that work then faults.
CUresult cuMemFree(CUdeviceptr address)
{
    ENTER(context);
    if (CUresult refused = refuse_if_capturing())
        return refused;
    auto found = allocations.find(reinterpret_cast<char *>(address));
    if (found == allocations.end())
        return CUDA_ERROR_INVALID_VALUE;
    munmap(found->second.pages - page, found->second.mapped + 2 * page);
    allocations.erase(found);
    count_resource(-1);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **memory, size_t size, unsigned)
{
    ENTER(context);
    if (CUresult refused = refuse_if_capturing())
        return refused;
    size_t mapped = round_up(size, page);
    char *pages = static_cast<char *>(*memory = aligned_alloc(page, mapped));
    pinned[pages] = {current_context()->device, pages, mapped, size};
    count_resource(1);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory)
{
    ENTER(context);
    if (!pinned.erase(static_cast<char *>(memory)))
        return CUDA_ERROR_INVALID_VALUE;
    free(memory);
    count_resource(-1);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr address)
{
    ENTER(init);
    const Allocation *allocation = holder(address, 1);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *static_cast<unsigned *>(answers[i]) = allocation ? CU_MEMORYTYPE_DEVICE : 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *static_cast<int *>(answers[i]) = allocation ? allocation->device : CU_DEVICE_INVALID;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    ENTER(context);
    return enqueue_on_memory(to, size, stream, [=] { memcpy((void *)to, from, size); });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER(context);
    return enqueue_on_memory(from, size, stream, [=] { memcpy(to, (void *)from, size); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream)
{
    ENTER(context);
    return enqueue_on_memory(to, size, stream, [=] { memset((void *)to, byte, size); });
}
