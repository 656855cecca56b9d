/*
 * Takes host data through a GPU. Each slot has its own stream, so that while the host fills or
 * empties one, another is on the bus and a third is in the kernel.
 */
#include <pthread.h>
#include <stdlib.h>

#include "gpu/driver.h"

enum { SLOTS = 3, CHUNK = 4 << 20 };

/* Pinning takes milliseconds, so these are kept: one for each call that ever ran at once. */
typedef struct staging {
    void *pinned;
    CUdeviceptr memory;
    CUstream streams[SLOTS];
    struct staging *next;
} staging;

static staging *idle[HL_MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static hl_gpu_status equip(staging *s)
{
    HL_TRY(HL_CALL(cuMemAlloc_v2, &s->memory, SLOTS * CHUNK));
    HL_TRY(HL_CALL(cuMemHostAlloc, &s->pinned, SLOTS * CHUNK, CU_MEMHOSTALLOC_PORTABLE));
    for (int slot = 0; slot < SLOTS; slot++)
        HL_TRY(HL_CALL(cuStreamCreate, &s->streams[slot], CU_STREAM_NON_BLOCKING));
    return HL_GPU_SUCCESS;
}

static void discard(staging *s)
{
    for (int slot = 0; slot < SLOTS && s->streams[slot]; slot++)
        hl_driver.cuStreamDestroy_v2(s->streams[slot]);
    if (s->pinned)
        hl_driver.cuMemFreeHost(s->pinned);
    if (s->memory)
        hl_driver.cuMemFree_v2(s->memory);
    free(s);
}

static hl_gpu_status take(int device, staging **taken)
{
    HL_TRY(hl_gpu_enter(device));
    pthread_mutex_lock(&lock);
    staging *s = idle[device];
    if (s)
        idle[device] = s->next;
    pthread_mutex_unlock(&lock);

    hl_gpu_status status = HL_GPU_SUCCESS;
    if (!s) {
        s = calloc(1, sizeof *s);
        status = s ? equip(s) : hl_driver_status(CUDA_ERROR_OUT_OF_MEMORY, "calloc");
        if (s && status.fault) {
            discard(s);
            s = NULL;
        }
    }
    *taken = s;
    return hl_gpu_leave(status);
}

static void give_back(int device, staging *s)
{
    for (int slot = 0; slot < SLOTS; slot++)
        hl_gpu_wait((hl_gpu_queue){device, (uintptr_t)s->streams[slot]});
    pthread_mutex_lock(&lock);
    s->next = idle[device];
    idle[device] = s;
    pthread_mutex_unlock(&lock);
}

static hl_gpu_status pump(int device, const staging *s, const hl_gpu_stages *stages)
{
    int64_t most = CHUNK / stages->itemsize, chunks = (stages->count + most - 1) / most;
    int64_t in_flight[SLOTS] = {0};
    for (int64_t chunk = 0; chunk < chunks + SLOTS; chunk++) {
        int64_t slot = chunk % SLOTS, first = chunk * most;
        hl_gpu_queue queue = {device, (uintptr_t)s->streams[slot]};
        char *pinned = (char *)s->pinned + slot * CHUNK, *memory = (char *)s->memory + slot * CHUNK;
        if (in_flight[slot]) {
            HL_TRY(hl_gpu_wait(queue));
            stages->write(stages->context, first - SLOTS * most, in_flight[slot], pinned);
        }
        if (chunk >= chunks)
            continue;
        int64_t count = stages->count - first < most ? stages->count - first : most;
        if (!stages->read(stages->context, first, count, pinned))
            return (hl_gpu_status){HL_GPU_ABANDONED, 0, NULL};
        HL_TRY(hl_gpu_upload(queue, memory, pinned, count * stages->itemsize));
        HL_TRY(stages->transform(stages->context, queue, count, memory));
        HL_TRY(hl_gpu_download(queue, pinned, memory, count * stages->itemsize));
        in_flight[slot] = count;
    }
    return HL_GPU_SUCCESS;
}

hl_gpu_status hl_gpu_pipeline(int device, const hl_gpu_stages *stages)
{
    staging *s = NULL;
    hl_gpu_status status = take(device, &s);
    if (s) {
        status = status.fault ? status : pump(device, s, stages);
        give_back(device, s);
    }
    return status;
}
