/* The driver's functions, for the files of this folder. */
#ifndef HL_GPU_DRIVER_H
#define HL_GPU_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>

#include "gpu/gpu.h"

/* Exact symbols, each with the type of that very version: a bare name may take 32-bit sizes. */
#define HL_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuCtxPopCurrent_v2, PFN_cuCtxPopCurrent_v4000)                                               \
    X(cuCtxPushCurrent_v2, PFN_cuCtxPushCurrent_v4000)                                             \
    X(cuCtxSynchronize, PFN_cuCtxSynchronize_v2000)                                                \
    X(cuDeviceGet, PFN_cuDeviceGet_v2000)                                                          \
    X(cuDeviceGetAttribute, PFN_cuDeviceGetAttribute_v2000)                                        \
    X(cuDeviceGetCount, PFN_cuDeviceGetCount_v2000)                                                \
    X(cuDeviceGetName, PFN_cuDeviceGetName_v2000)                                                  \
    X(cuDevicePrimaryCtxGetState, PFN_cuDevicePrimaryCtxGetState_v7000)                            \
    X(cuDevicePrimaryCtxRelease_v2, PFN_cuDevicePrimaryCtxRelease_v11000)                          \
    X(cuDevicePrimaryCtxRetain, PFN_cuDevicePrimaryCtxRetain_v7000)                                \
    X(cuDeviceTotalMem_v2, PFN_cuDeviceTotalMem_v3020)                                             \
    X(cuDriverGetVersion, PFN_cuDriverGetVersion_v2020)                                            \
    X(cuGetErrorName, PFN_cuGetErrorName_v6000)                                                    \
    X(cuInit, PFN_cuInit_v2000)                                                                    \
    X(cuLaunchKernel, PFN_cuLaunchKernel_v4000)                                                    \
    X(cuMemAlloc_v2, PFN_cuMemAlloc_v3020)                                                         \
    X(cuMemFreeHost, PFN_cuMemFreeHost_v2000)                                                      \
    X(cuMemFree_v2, PFN_cuMemFree_v3020)                                                           \
    X(cuMemHostAlloc, PFN_cuMemHostAlloc_v2020)                                                    \
    X(cuMemcpyDtoHAsync_v2, PFN_cuMemcpyDtoHAsync_v3020)                                           \
    X(cuMemcpyHtoDAsync_v2, PFN_cuMemcpyHtoDAsync_v3020)                                           \
    X(cuMemsetD8Async, PFN_cuMemsetD8Async_v3020)                                                  \
    X(cuModuleGetFunction, PFN_cuModuleGetFunction_v2000)                                          \
    X(cuModuleLoadData, PFN_cuModuleLoadData_v2000)                                                \
    X(cuModuleUnload, PFN_cuModuleUnload_v2000)                                                    \
    X(cuPointerGetAttributes, PFN_cuPointerGetAttributes_v7000)                                    \
    X(cuStreamCreate, PFN_cuStreamCreate_v2000)                                                    \
    X(cuStreamDestroy_v2, PFN_cuStreamDestroy_v4000)                                               \
    X(cuStreamSynchronize, PFN_cuStreamSynchronize_v2000)                                          \
    X(cuThreadExchangeStreamCaptureMode, PFN_cuThreadExchangeStreamCaptureMode_v10010)

#define HL_FIELD(symbol, type) type symbol;
typedef struct {
    HL_DRIVER_FUNCTIONS(HL_FIELD)
    CUresult (*cuCtxGetId)(CUcontext, unsigned long long *); /* NULL before CUDA 12 */
} hl_driver_functions;
#undef HL_FIELD

/* Filled once hl_gpu_open() has succeeded. */
extern hl_driver_functions hl_driver;

hl_gpu_status hl_driver_status(CUresult result, const char *call);

#define HL_CALL(symbol, ...) hl_driver_status(hl_driver.symbol(__VA_ARGS__), #symbol)

/* The fatbin. */
extern const unsigned char hl_gpu_image[];

#endif
