// Initialisation, devices, contexts, and the controls that the tests use.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "standin.hpp"

namespace
{

struct Fault {
    CUresult result;
    long after; // so many calls succeed first
};

// Never destroyed, since arrays may be freed after this library's destructors would have run.
auto &faults = *new std::map<std::string, Fault>;
auto &calls = *new std::map<std::string, long>;
long resources;
pid_t initialised_by;
CUctx_st contexts[16];
thread_local std::vector<CUcontext> stack;

bool exists(CUdevice device)
{
    return device >= 0 && device < setting("STANDIN_DEVICES", 2);
}

} // namespace

long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? atol(text) : otherwise;
}

std::recursive_mutex &big_lock()
{
    static auto &lock = *new std::recursive_mutex;
    return lock;
}

CUcontext current_context()
{
    return stack.empty() ? nullptr : stack.back();
}

void count_resource(int change)
{
    resources += change;
}

CUresult admit(const char *function, Needs needs)
{
    calls[function]++;
    if (auto fault = faults.find(function); fault != faults.end() && fault->second.after-- == 0) {
        CUresult result = fault->second.result;
        faults.erase(fault);
        return result;
    }
    if (needs != Needs::nothing && initialised_by != getpid())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (needs != Needs::context)
        return CUDA_SUCCESS;
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    return current_context()->id ? current_context()->sticky : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

// Makes one later call of `function` fail.
extern "C" void standin_fail(const char *function, int result, long after)
{
    std::lock_guard<std::recursive_mutex> guard(big_lock());
    faults[function] = {CUresult(result), after};
}

extern "C" long standin_calls(const char *function)
{
    std::lock_guard<std::recursive_mutex> guard(big_lock());
    return calls[function];
}

extern "C" long standin_resources()
{
    return resources;
}

CUresult cuInit(unsigned flags)
{
    ENTER(nothing);
    if (long error = setting("STANDIN_INIT_ERROR", 0))
        return CUresult(error);
    if (initialised_by && initialised_by != getpid())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (flags || !exists(0))
        return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_NO_DEVICE;
    initialised_by = getpid();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = int(setting("STANDIN_VERSION", CUDA_VERSION));
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
#define NAMED(result)                                                                              \
    {                                                                                              \
        result, #result                                                                            \
    }
    static const auto &names = *new std::map<CUresult, const char *>{
        NAMED(CUDA_ERROR_INVALID_VALUE),      NAMED(CUDA_ERROR_OUT_OF_MEMORY),
        NAMED(CUDA_ERROR_NOT_INITIALIZED),    NAMED(CUDA_ERROR_NO_DEVICE),
        NAMED(CUDA_ERROR_INVALID_CONTEXT),    NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU),
        NAMED(CUDA_ERROR_INVALID_HANDLE),     NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),
        NAMED(CUDA_ERROR_NOT_FOUND),          NAMED(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH),
        NAMED(CUDA_ERROR_INVALID_IMAGE),      NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
        NAMED(CUDA_ERROR_INVALID_PTX),        NAMED(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
        NAMED(CUDA_ERROR_MISALIGNED_ADDRESS), NAMED(CUDA_ERROR_LAUNCH_FAILED),
    };
    auto found = names.find(error);
    *name = found == names.end() ? nullptr : found->second;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(init);
    *count = int(setting("STANDIN_DEVICES", 2));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER(init);
    *device = ordinal;
    return exists(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice)
{
    ENTER(init);
    snprintf(name, size, "Stand-in (not a GPU)");
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice)
{
    ENTER(init);
    *bytes = setting("STANDIN_MEMORY", 1L << 32);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice)
{
    ENTER(init);
    int architecture = int(setting("STANDIN_ARCH", 90));
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = architecture / 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *value = architecture % 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *value = 1; // so that modest arrays make the threads stride
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER(init);
    if (!exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    static unsigned long long last_id;
    *context = &contexts[device];
    contexts[device].device = device;
    contexts[device].retains++;
    if (!contexts[device].id)
        contexts[device].id = ++last_id;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    ENTER(init);
    if (!exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    release_memory(device);
    contexts[device].id = 0;
    contexts[device].sticky = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER(init);
    if (!exists(device) || contexts[device].retains == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --contexts[device].retains ? CUDA_SUCCESS : cuDevicePrimaryCtxReset(device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER(init);
    if (!exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *flags = 0;
    *active = contexts[device].id != 0;
    return CUDA_SUCCESS;
}

// The real driver leaves this call undefined on a destroyed context, so this one aborts.
CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER(init);
    if (!context->id)
        abort();
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER(init);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    stack.push_back(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER(init);
    if (stack.empty())
        return CUDA_ERROR_INVALID_CONTEXT;
    *context = stack.back();
    stack.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER(init);
    *context = current_context();
    return CUDA_SUCCESS;
}
