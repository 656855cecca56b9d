// A stand-in libcuda.so.1, for testing the GPU code with no GPU.
//
// It runs the PTX of the image that it is given, and is as unforgiving as the driver's contract
// allows: work runs only when something waits for it, the host cannot read device memory, and a
// call without the right context fails. These variables steer it:
//
//   STANDIN_DEVICES     how many GPUs there are (2)
//   STANDIN_MEMORY      the bytes on each (4 GiB)
//   STANDIN_ARCH        their architecture (one that the image has)
//   STANDIN_VERSION     the driver's CUDA version (that of cuda.h)
//   STANDIN_INIT_ERROR  what cuInit returns (0)
//   STANDIN_PTX         a file of PTX to run in place of a fatbin's own
//   STANDIN_RCP_ULPS    how far rcp.approx is from the nearest float (0)
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/kernel.h"

struct CUctx_st {
    int device;
    CUresult sticky; // a fault in earlier work, which every later call reports
    int retains;
    unsigned long long id; // 0 while it is inactive; a reset keeps the handle, but not the ID
};

long setting(const char *name, long otherwise);

enum class Needs { nothing, init, context };

// Every entry point begins with this: the lock, any injected fault, and the rules of the context.
#define ENTER(needs)                                                                               \
    std::lock_guard<std::recursive_mutex> guard(big_lock());                                       \
    if (CUresult refused = admit(__func__, Needs::needs))                                          \
    return refused

std::recursive_mutex &big_lock();
CUresult admit(const char *function, Needs needs);
CUcontext current_context();

// Counts allocations and streams, for the tests to find leaks.
void count_resource(int change);

// Defers `work`, or records it if the stream is being captured.
CUresult enqueue(CUstream stream, std::function<void()> work);

// What a call that is banned during a capture returns. It spoils any capture under way.
CUresult refuse_if_capturing();

// Runs `work` with the device's memory mapped, and reports a write beside an allocation.
CUresult with_memory(int device, const std::function<void()> &work);

// Frees all that the device's context has allocated, pinned host memory included.
void release_memory(int device);

// What a kernel on the device may touch: the device's allocations, and pinned host memory.
std::vector<ptx_range> reachable_memory(int device);

constexpr size_t MAX_PARAMETER_SIZE = 4096; // on drivers before CUDA 12.1

struct CUfunc_st {
    CUcontext context;
    std::string name;
    const ptx_kernel *code;
};
using Kernel = CUfunc_st;

// A dlopen handle for the module's kernels. On failure it is null, and stderr has the reason.
void *compile_ptx(std::string_view ptx);

// A fault in a thread ends the grid, and becomes the sticky error of the kernel's context.
void run_grid(const Kernel &kernel, const std::vector<char> &parameter, unsigned blocks,
              unsigned threads);
