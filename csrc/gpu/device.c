/* Each device's primary context and kernels, and the single calls that are made within it. */
#include <pthread.h>
#include <stdatomic.h>

#include "gpu/driver.h"

/* Enough waves of blocks that the last, partial one hardly counts. Threads stride over the rest. */
enum { BLOCKS_PER_MULTIPROCESSOR = 256 };

/*
 * A wave gives each multiprocessor enough threads to hide the latency of arithmetic. Starting a
 * thread costs up to half an item, so the grid grows only once every thread has many items.
 */
enum { WAVE_THREADS = 1024, ITEMS_PER_THREAD = 16 };

/* This is written under `loading` until `ready`, is then constant, and is never released. */
typedef struct {
    CUdevice handle;
    CUcontext context;
    unsigned long long context_id;
    CUmodule module;
    int multiprocessors;
    atomic_bool ready;
} device_state;

static device_state devices[HL_MAX_DEVICES];
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static hl_kernel *kernels; /* the list is complete before any other function here is called */

void hl_gpu_enlist(hl_kernel *kernel)
{
    kernel->next = kernels;
    kernels = kernel;
}

static hl_gpu_status check_ordinal(int device)
{
    int version, count;
    HL_TRY(hl_gpu_open(&version, &count));
    if (device < 0 || device >= count)
        return (hl_gpu_status){HL_GPU_NO_SUCH_DEVICE, count, NULL};
    return HL_GPU_SUCCESS;
}

hl_gpu_status hl_gpu_describe(int device, hl_gpu_description *description)
{
    CUdevice handle;
    size_t memory;
    HL_TRY(check_ordinal(device));
    HL_TRY(HL_CALL(cuDeviceGet, &handle, device));
    HL_TRY(HL_CALL(cuDeviceGetName, description->name, sizeof description->name, handle));
    HL_TRY(HL_CALL(cuDeviceTotalMem_v2, &memory, handle));
    description->memory = memory;
    HL_TRY(HL_CALL(cuDeviceGetAttribute, &description->major,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle));
    return HL_CALL(cuDeviceGetAttribute, &description->minor,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
}

/* Lets this thread load or free with no harm to a capture, its own or another thread's. */
static CUstreamCaptureMode relax_capture(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    hl_driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

/* Fetches every kernel now, since a driver that loads lazily might otherwise do so in a capture. */
static hl_gpu_status load_kernels(int device, device_state *state)
{
    if (!state->module) {
        CUmodule module;
        HL_TRY(HL_CALL(cuModuleLoadData, &module, hl_gpu_image));
        state->module = module;
    }
    for (hl_kernel *kernel = kernels; kernel; kernel = kernel->next) {
        CUfunction function;
        HL_TRY(HL_CALL(cuModuleGetFunction, &function, state->module, kernel->name));
        kernel->functions[device] = function;
    }
    return HL_GPU_SUCCESS;
}

/* After a failure, `state` keeps what was obtained for the next try, when memory may be free. */
static hl_gpu_status load_device(int device, device_state *state)
{
    HL_TRY(HL_CALL(cuDeviceGet, &state->handle, device));
    HL_TRY(HL_CALL(cuDeviceGetAttribute, &state->multiprocessors,
                   CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, state->handle));
    if (!state->context) {
        CUcontext context;
        HL_TRY(HL_CALL(cuDevicePrimaryCtxRetain, &context, state->handle));
        state->context = context;
        if (hl_driver.cuCtxGetId)
            hl_driver.cuCtxGetId(context, &state->context_id);
    }
    HL_TRY(HL_CALL(cuCtxPushCurrent_v2, state->context));
    CUstreamCaptureMode mode = relax_capture();
    hl_gpu_status status = load_kernels(device, state);
    hl_driver.cuThreadExchangeStreamCaptureMode(&mode);
    return hl_gpu_leave(status);
}

/*
 * A reset keeps the context's handle, but frees our kernels, arrays and pinned buffers, whose
 * addresses may then be given to others. The context is inactive, or has been revived with a new
 * ID.
 */
static hl_gpu_status check_not_reset(const device_state *state)
{
    unsigned flags;
    int active;
    unsigned long long id = state->context_id;
    HL_TRY(HL_CALL(cuDevicePrimaryCtxGetState, state->handle, &flags, &active));
    if (active && hl_driver.cuCtxGetId)
        HL_TRY(HL_CALL(cuCtxGetId, state->context, &id));
    return (hl_gpu_status){active && id == state->context_id ? HL_GPU_OK : HL_GPU_RESET, 0, NULL};
}

hl_gpu_status hl_gpu_prepare(int device)
{
    HL_TRY(check_ordinal(device));
    if (devices[device].ready)
        return check_not_reset(&devices[device]);
    hl_gpu_status status = HL_GPU_SUCCESS;
    pthread_mutex_lock(&loading);
    if (!devices[device].ready) {
        status = load_device(device, &devices[device]);
        devices[device].ready = !status.fault;
    }
    pthread_mutex_unlock(&loading);
    return status;
}

hl_gpu_status hl_gpu_probe(int device)
{
    HL_TRY(check_ordinal(device));
    device_state trial = {0};
    pthread_mutex_lock(&loading);
    hl_gpu_status status =
        devices[device].ready ? check_not_reset(&devices[device]) : load_device(device, &trial);
    pthread_mutex_unlock(&loading);
    if (trial.module && !HL_CALL(cuCtxPushCurrent_v2, trial.context).fault)
        hl_gpu_leave(HL_CALL(cuModuleUnload, trial.module));
    if (trial.context) /* This destroys the context, unless someone else has retained it too. */
        hl_driver.cuDevicePrimaryCtxRelease_v2(trial.handle);
    return status;
}

hl_gpu_status hl_gpu_enter(int device)
{
    HL_TRY(hl_gpu_prepare(device));
    return HL_CALL(cuCtxPushCurrent_v2, devices[device].context);
}

hl_gpu_status hl_gpu_leave(hl_gpu_status status)
{
    CUcontext context;
    hl_gpu_status popped = HL_CALL(cuCtxPopCurrent_v2, &context);
    return status.fault ? status : popped;
}

hl_gpu_status hl_gpu_locate(const void *memory, int *device)
{
    /* The plural call needs no context, and takes any address. */
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    void *answers[] = {&type, device};
    HL_TRY(check_ordinal(0));
    HL_TRY(HL_CALL(cuPointerGetAttributes, 2, asked, answers, (CUdeviceptr)memory));
    return (hl_gpu_status){type == 0 || *device < 0 ? HL_GPU_NOT_GPU_MEMORY : HL_GPU_OK, 0, NULL};
}

hl_gpu_status hl_gpu_allocate(int device, int64_t bytes, char **memory)
{
    CUdeviceptr address = 0;
    HL_TRY(hl_gpu_enter(device));
    hl_gpu_status status = bytes > 0 ? HL_CALL(cuMemAlloc_v2, &address, bytes) : HL_GPU_SUCCESS;
    *memory = status.fault ? NULL : (char *)address;
    return hl_gpu_leave(status);
}

void hl_gpu_free(int device, char *memory)
{
    if (!memory || hl_gpu_enter(device).fault)
        return;
    CUstreamCaptureMode mode = relax_capture(); /* a garbage collector chooses the moment */
    hl_driver.cuMemFree_v2((CUdeviceptr)memory);
    hl_driver.cuThreadExchangeStreamCaptureMode(&mode);
    hl_gpu_leave(HL_GPU_SUCCESS);
}

hl_gpu_status hl_gpu_wait(hl_gpu_queue queue)
{
    HL_TRY(hl_gpu_enter(queue.device));
    return hl_gpu_leave(HL_CALL(cuStreamSynchronize, (CUstream)queue.stream));
}

hl_gpu_status hl_gpu_synchronize(int device)
{
    HL_TRY(hl_gpu_enter(device));
    return hl_gpu_leave(hl_driver_status(hl_driver.cuCtxSynchronize(), "cuCtxSynchronize"));
}

hl_gpu_status hl_gpu_launch(hl_gpu_queue queue, const hl_kernel *kernel, const void *args,
                            int64_t threads)
{
    HL_TRY(hl_gpu_enter(queue.device));
    const device_state *state = &devices[queue.device];
    int64_t wanted = (threads - 1) / HL_BLOCK + 1;
    int64_t most = BLOCKS_PER_MULTIPROCESSOR * state->multiprocessors;
    unsigned blocks = (unsigned)(wanted < most ? wanted : most);
    void *parameters[] = {(void *)args};
    return hl_gpu_leave(HL_CALL(cuLaunchKernel, kernel->functions[queue.device], blocks, 1, 1,
                                HL_BLOCK, 1, 1, 0, (CUstream)queue.stream, parameters, NULL));
}

hl_gpu_status hl_gpu_launch_waves(hl_gpu_queue queue, const hl_kernel *kernel, const void *args,
                                  int64_t items)
{
    HL_TRY(hl_gpu_prepare(queue.device));
    int64_t wave = (int64_t)WAVE_THREADS * devices[queue.device].multiprocessors;
    int64_t waves = items / (ITEMS_PER_THREAD * wave), threads = waves > 0 ? waves * wave : wave;
    return hl_gpu_launch(queue, kernel, args, items < threads ? items : threads);
}

hl_gpu_status hl_gpu_zero(hl_gpu_queue queue, char *memory, int64_t bytes)
{
    HL_TRY(hl_gpu_enter(queue.device));
    return hl_gpu_leave(
        HL_CALL(cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes, (CUstream)queue.stream));
}

hl_gpu_status hl_gpu_upload(hl_gpu_queue queue, char *to, const char *from, int64_t bytes)
{
    HL_TRY(hl_gpu_enter(queue.device));
    return hl_gpu_leave(
        HL_CALL(cuMemcpyHtoDAsync_v2, (CUdeviceptr)to, from, bytes, (CUstream)queue.stream));
}

hl_gpu_status hl_gpu_download(hl_gpu_queue queue, char *to, const char *from, int64_t bytes)
{
    HL_TRY(hl_gpu_enter(queue.device));
    return hl_gpu_leave(
        HL_CALL(cuMemcpyDtoHAsync_v2, to, (CUdeviceptr)from, bytes, (CUstream)queue.stream));
}
