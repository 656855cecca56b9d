/* Opening libcuda.so.1. It is never closed: arrays may outlive everything else at exit. */
#include "gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

hl_driver_functions hl_driver;

static struct {
    hl_gpu_status status;
    int version, devices;
    char loader_message[256];
} opened;

hl_gpu_status hl_driver_status(CUresult result, const char *call)
{
    hl_gpu_status status = {HL_GPU_FAILED, (int)result, call};
    switch (result) {
    case CUDA_SUCCESS:
        return HL_GPU_SUCCESS;
    case CUDA_ERROR_OUT_OF_MEMORY:
        status.fault = HL_GPU_OUT_OF_MEMORY;
        break;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
        status.fault = HL_GPU_NO_IMAGE;
        break;
    case CUDA_ERROR_NOT_INITIALIZED:
        status.fault = HL_GPU_NOT_STARTED;
        break;
    default:
        break;
    }
    return status;
}

static hl_gpu_status no_driver(void)
{
    const char *message = dlerror();
    snprintf(opened.loader_message, sizeof opened.loader_message, "%s", message ? message : "");
    return (hl_gpu_status){HL_GPU_NO_DRIVER, 0, opened.loader_message};
}

static void refuse_in_child(void)
{
    opened.status = (hl_gpu_status){HL_GPU_FORKED, 0, NULL};
}

static hl_gpu_status load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return no_driver();
#define RESOLVE(symbol, type)                                                                      \
    hl_driver.symbol = (type)dlsym(library, #symbol);                                              \
    if (!hl_driver.symbol)                                                                         \
        return no_driver();
    HL_DRIVER_FUNCTIONS(RESOLVE)
    *(void **)&hl_driver.cuCtxGetId = dlsym(library, "cuCtxGetId");

    hl_gpu_status status = HL_CALL(cuInit, 0);
    if (status.fault == HL_GPU_FAILED)
        status.fault = HL_GPU_NO_INIT;
    HL_TRY(status);
    pthread_atfork(NULL, NULL, refuse_in_child);

    /* Cubins load on any driver of their toolkit's major version, or a later one. */
    HL_TRY(HL_CALL(cuDriverGetVersion, &opened.version));
    if (opened.version / 1000 < hl_gpu_toolkit_version / 1000)
        return (hl_gpu_status){HL_GPU_OLD_DRIVER, opened.version, NULL};
    HL_TRY(HL_CALL(cuDeviceGetCount, &opened.devices));
    if (opened.devices == 0)
        return (hl_gpu_status){HL_GPU_NO_INIT, CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount"};
    opened.devices = opened.devices < HL_MAX_DEVICES ? opened.devices : HL_MAX_DEVICES;
    return HL_GPU_SUCCESS;
}

static void load_once(void)
{
    opened.status = load();
}

hl_gpu_status hl_gpu_open(int *driver_version, int *device_count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    *driver_version = opened.version;
    *device_count = opened.devices;
    return opened.status;
}

const char *hl_gpu_error_name(int code)
{
    const char *name = NULL;
    if (hl_driver.cuGetErrorName && hl_driver.cuGetErrorName(code, &name) == CUDA_SUCCESS)
        return name;
    /* The toolkit's stub library cannot even name its own error. */
    return code == CUDA_ERROR_STUB_LIBRARY ? "CUDA_ERROR_STUB_LIBRARY" : "an unknown error";
}
