/* The thread pool. Any number of threads may use it at once, and so may a forked child. */
#ifndef HL_CPU_POOL_H
#define HL_CPU_POOL_H

#include <stdbool.h>
#include <stdint.h>

#include "cpu/float_mode.h"

enum { HL_MAX_THREADS = 1024 };

/* Does items [first, first + count) of a job. Several threads call it at once. */
typedef void hl_task(void *context, int64_t first, int64_t count);

/* Called now and then on the thread that started a job. Returning false abandons the job. */
typedef struct {
    bool (*proceed)(void *context);
    void *context;
} hl_poll;

typedef struct {
    hl_task *task;
    void *context;
    int64_t total; /* items */
    int64_t grain; /* items worth waking a thread for: about 50 us. Pieces begin at multiples. */
    bool is_long;  /* even one grain takes long enough that the caller should release the GIL */
} hl_job;

/* Does a piece of a job on this thread, in the default floating-point mode. */
static inline void hl_job_do(const hl_job *job, int64_t first, int64_t count)
{
    hl_float_mode own = hl_float_mode_enter();
    job->task(job->context, first, count);
    hl_float_mode_leave(own);
}

/*
 * Runs a job on the calling thread and up to `threads - 1` others; on fewer if they cannot be
 * started. `poll` may be NULL. Returns false if it abandoned the job. Either way no thread is still
 * in the task.
 */
bool hl_pool_run(const hl_job *job, int threads, const hl_poll *poll);

#endif
