/* gpu.h for a build without CUDA: every use of a GPU says so. */
#include "gpu/gpu.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define NOT_BUILT                                                                                  \
    {                                                                                              \
        return (hl_gpu_status){HL_GPU_NOT_BUILT, 0, 0};                                            \
    }

const int hl_gpu_toolkit_version = 0;
const int hl_gpu_architectures[] = {0};

const char *hl_gpu_error_name(int code)
{
    return "";
}

void hl_gpu_free(int device, char *memory)
{
}

void hl_gpu_enlist(hl_kernel *kernel)
{
}

/* clang-format off */
hl_gpu_status hl_gpu_open(int *driver_version, int *device_count) NOT_BUILT
hl_gpu_status hl_gpu_describe(int device, hl_gpu_description *description) NOT_BUILT
hl_gpu_status hl_gpu_prepare(int device) NOT_BUILT
hl_gpu_status hl_gpu_probe(int device) NOT_BUILT
hl_gpu_status hl_gpu_enter(int device) NOT_BUILT
hl_gpu_status hl_gpu_leave(hl_gpu_status status) NOT_BUILT
hl_gpu_status hl_gpu_locate(const void *memory, int *device) NOT_BUILT
hl_gpu_status hl_gpu_allocate(int device, int64_t bytes, char **memory) NOT_BUILT
hl_gpu_status hl_gpu_wait(hl_gpu_queue queue) NOT_BUILT
hl_gpu_status hl_gpu_synchronize(int device) NOT_BUILT
hl_gpu_status hl_gpu_launch(hl_gpu_queue queue, const hl_kernel *k, const void *a, int64_t n) NOT_BUILT
hl_gpu_status hl_gpu_launch_waves(hl_gpu_queue queue, const hl_kernel *k, const void *a, int64_t n) NOT_BUILT
hl_gpu_status hl_gpu_zero(hl_gpu_queue queue, char *memory, int64_t bytes) NOT_BUILT
hl_gpu_status hl_gpu_upload(hl_gpu_queue queue, char *to, const char *from, int64_t n) NOT_BUILT
hl_gpu_status hl_gpu_download(hl_gpu_queue queue, char *to, const char *from, int64_t n) NOT_BUILT
hl_gpu_status hl_gpu_pipeline(int device, const hl_gpu_stages *stages) NOT_BUILT
