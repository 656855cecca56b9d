// Turns PTX into a library of kernels, by way of ptx/, and runs a kernel's grid.
#include <dlfcn.h>
#include <unistd.h>

#include <cfenv>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "standin.hpp"

namespace
{

// Only one kernel runs at a time, under the big lock.
jmp_buf launch;
ptx_fault fault;

void stop(ptx_fault what)
{
    fault = what;
    longjmp(launch, 1);
}

// Returns whether every thread came to its end.
bool run_threads(const ptx_kernel &kernel, ptx_thread &thread)
{
    if (setjmp(launch))
        return false;
    for (thread.ctaid = thread.nctaid; thread.ctaid-- > 0;) // backwards, since no order is promised
        for (thread.tid = 0; thread.tid < thread.ntid; thread.tid++)
            kernel.run(&thread);
    return true;
}

} // namespace

void *compile_ptx(std::string_view ptx)
{
    std::string name = std::to_string(std::hash<std::string_view>()(ptx)) + ".so";
    std::string library = CACHE "/" + name;
    if (access(library.c_str(), F_OK) != 0) {
        if (FILE *translator = popen((TRANSLATOR " " + name).c_str(), "w")) {
            fwrite(ptx.data(), 1, ptx.size(), translator);
            pclose(translator);
        }
    }
    return dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
}

void run_grid(const Kernel &kernel, const std::vector<char> &parameter, unsigned blocks,
              unsigned threads)
{
    alignas(256) char aligned[MAX_PARAMETER_SIZE];
    memcpy(aligned, parameter.data(), parameter.size());
    std::vector<ptx_range> memory = reachable_memory(kernel.context->device);
    ptx_thread thread = {};
    thread.ntid = threads;
    thread.nctaid = blocks;
    thread.parameter = {reinterpret_cast<uintptr_t>(aligned), parameter.size()};
    thread.memory = memory.data();
    thread.allocations = memory.size();
    thread.rcp_ulps = int(setting("STANDIN_RCP_ULPS", 0));
    thread.stop = stop;

    fenv_t callers; // a GPU does not share the host thread's rounding or flushing
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    bool finished = run_threads(*kernel.code, thread);
    fesetenv(&callers);
    if (finished)
        return;

    static const struct {
        const char *what;
        CUresult result;
    } faults[] = {
        {"an access out of bounds", CUDA_ERROR_ILLEGAL_ADDRESS},
        {"a misaligned access", CUDA_ERROR_MISALIGNED_ADDRESS},
        {"a division by zero", CUDA_ERROR_LAUNCH_FAILED},
    };
    fprintf(stderr, "stand-in: %s in %s, block %u, thread %u\n", faults[fault].what,
            kernel.name.c_str(), thread.ctaid, thread.tid);
    kernel.context->sticky = faults[fault].result;
}
