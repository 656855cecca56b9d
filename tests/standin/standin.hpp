// A stand-in libcuda.so.1, for testing the host's side of the GPU code with no GPU.
//
// It is as unforgiving as the driver's contract allows: work runs only when something waits for it,
// the host cannot read device memory, and a call without the right context fails. Environment:
//
//   STANDIN_DEVICES (2)   STANDIN_VERSION (cuda.h's)   STANDIN_ARCH (that of the image's first
//   cubin) STANDIN_INIT_ERROR (0)   STANDIN_MEMORY (bytes on each device)
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

struct CUctx_st {
    int device;
    CUresult sticky; // a fault in earlier work, which every later call reports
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

struct Kernel {
    const char *name;
    size_t parameter_size;
    void (*run)(const void *parameter, unsigned blocks, unsigned threads);
};

const Kernel *find_kernel(const std::string &name);
