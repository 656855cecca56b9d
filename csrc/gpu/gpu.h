/*
 * NVIDIA GPUs, through the driver API. The driver is opened by the first call that needs it, and
 * stays open. Any thread may call these; all but hl_gpu_enter() and hl_gpu_leave() keep the
 * thread's current context as they found it.
 */
#ifndef HL_GPU_GPU_H
#define HL_GPU_GPU_H

#include "array/view.h"
#include "gpu/arguments.h"

typedef enum {
    HL_GPU_OK,
    HL_GPU_NOT_BUILT,
    HL_GPU_NO_DRIVER,  /* `detail` is the loader's message */
    HL_GPU_OLD_DRIVER, /* `code` is its version */
    HL_GPU_NO_INIT,
    HL_GPU_NOT_STARTED,    /* the driver is broken, or another library started it before a fork */
    HL_GPU_NO_SUCH_DEVICE, /* `code` is the number of devices */
    HL_GPU_NO_IMAGE,
    HL_GPU_OUT_OF_MEMORY,
    HL_GPU_FORKED,
    HL_GPU_RESET, /* another library destroyed the device's context */
    HL_GPU_NOT_GPU_MEMORY,
    HL_GPU_TOO_MANY_DIMS,
    HL_GPU_ABANDONED, /* by the caller's own callback */
    HL_GPU_FAILED,
} hl_gpu_fault;

/* Unless a fault says otherwise, `code` is a CUresult and `detail` names the call that gave it. */
typedef struct {
    hl_gpu_fault fault;
    int code;
    const char *detail; /* static */
} hl_gpu_status;

#define HL_GPU_SUCCESS ((hl_gpu_status){HL_GPU_OK, 0, 0})

/* Returns from a function whose result is a status, unless `call` succeeds. */
#define HL_TRY(call)                                                                               \
    do {                                                                                           \
        hl_gpu_status tried = (call);                                                              \
        if (tried.fault)                                                                           \
            return tried;                                                                          \
    } while (0)

enum { HL_MAX_DEVICES = 64 };

/* Where work goes: a stream of a device's primary context. */
typedef struct {
    int device;
    uintptr_t stream;
} hl_gpu_queue;

enum { HL_LEGACY_STREAM = 1 };

/* A kernel of the embedded module, and its handle on each device that has been prepared. */
typedef struct hl_kernel {
    const char *name;
    struct hl_kernel *next;
    void *functions[HL_MAX_DEVICES];
} hl_kernel;

/*
 * Defines the hl_kernel `name` beside its launcher. It joins a list as the extension is loaded, so
 * that a device's first use can fetch every kernel. `type` is its argument's, for the reader.
 */
#define HL_DEFINE_KERNEL(name, type)                                                               \
    static hl_kernel name = {#name, 0, {0}};                                                       \
    __attribute__((constructor)) static void name##_enlist(void)                                   \
    {                                                                                              \
        hl_gpu_enlist(&(name));                                                                    \
    }

void hl_gpu_enlist(hl_kernel *kernel);

/* What was built. Versions are 1000 * major + 10 * minor. */
extern const int hl_gpu_toolkit_version; /* 0 in a build without CUDA */
extern const int hl_gpu_architectures[]; /* 90 for sm_90; ends with 0 */

typedef struct {
    char name[128];
    int major, minor;
    uint64_t memory;
} hl_gpu_description;

hl_gpu_status hl_gpu_open(int *driver_version, int *device_count);
hl_gpu_status hl_gpu_describe(int device, hl_gpu_description *description);
const char *hl_gpu_error_name(int code);

/* Loads the kernels, as the first use of a device does. */
hl_gpu_status hl_gpu_prepare(int device);

/* Tells whether hl_gpu_prepare() would succeed, and leaves no new context on the device. */
hl_gpu_status hl_gpu_probe(int device);

/* Makes a device's context current on this thread. After a success, hl_gpu_leave() must follow. */
hl_gpu_status hl_gpu_enter(int device);

/* Restores the thread's previous context, and hands back `status`. */
hl_gpu_status hl_gpu_leave(hl_gpu_status status);

hl_gpu_status hl_gpu_locate(const void *memory, int *device);
hl_gpu_status hl_gpu_allocate(int device, int64_t bytes, char **memory);

/* No work may be pending on it. Does nothing in a forked child, or once the driver has shut down.
 */
void hl_gpu_free(int device, char *memory);

/* Block the host until a queue's work is done, or that of all the device's streams. */
hl_gpu_status hl_gpu_wait(hl_gpu_queue queue);
hl_gpu_status hl_gpu_synchronize(int device);

/* These only queue work, with no allocation and no wait, so a graph can capture them. A launch
 * needs at least one thread. */
hl_gpu_status hl_gpu_launch(hl_gpu_queue queue, const hl_kernel *kernel, const void *args,
                            int64_t threads);
/* Launches a kernel that is bound by arithmetic: whole waves of threads share the items. */
hl_gpu_status hl_gpu_launch_waves(hl_gpu_queue queue, const hl_kernel *kernel, const void *args,
                                  int64_t items);
hl_gpu_status hl_gpu_zero(hl_gpu_queue queue, char *memory, int64_t bytes);

/* These queue a copy. Leave the host's side alone until the queue has been waited for. */
hl_gpu_status hl_gpu_upload(hl_gpu_queue queue, char *to, const char *from, int64_t bytes);
hl_gpu_status hl_gpu_download(hl_gpu_queue queue, char *to, const char *from, int64_t bytes);

/* Takes dense host data through a device, a chunk at a time, with the stages overlapped. */
typedef struct {
    int64_t count, itemsize;
    bool (*read)(void *context, int64_t first, int64_t count, char *chunk); /* false abandons */
    hl_gpu_status (*transform)(void *context, hl_gpu_queue queue, int64_t count, char *chunk);
    void (*write)(void *context, int64_t first, int64_t count, char *chunk);
    void *context;
} hl_gpu_stages;

/* Nothing is pending when it returns, even after a fault. */
hl_gpu_status hl_gpu_pipeline(int device, const hl_gpu_stages *stages);

#endif
