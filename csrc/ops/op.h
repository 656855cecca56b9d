/*
 * An operation fills arrays from other arrays, on the CPU or on a GPU. Each folder here defines one
 * as a constant hl_op, and knows nothing of Python. hl_py_execute() runs them all.
 */
#ifndef HL_OPS_OP_H
#define HL_OPS_OP_H

#include <stddef.h>

#include "cpu/pool.h"
#include "gpu/gpu.h"

enum { HL_MAX_OPERANDS = 4 };

/*
 * Each function takes the operation's own `work` struct, in which the caller has set the
 * parameters, and a view of each input and then of each output. An optional array's view may be
 * NULL. The outputs are not empty, and share no memory with the inputs, except as `in_place`
 * allows. Only the job's task and the launch run in the default floating-point mode.
 */
typedef struct {
    int inputs, outputs;
    bool in_place; /* an output may be the very same entries as an input */

    /* Makes the job for views of host memory. The job keeps its state in `work`. */
    hl_job (*job)(void *work, const hl_view *const *views);

    /* Queues the kernels for views of the queue's device. It neither allocates nor waits. */
    hl_gpu_status (*launch)(hl_gpu_queue queue, const void *work, const hl_view *const *views);

    /*
     * Optional. Takes views of host memory through a GPU in chunks, with `threads` to copy them.
     * Without it, host arrays are copied to the GPU whole.
     */
    hl_gpu_status (*pipeline)(int device, const hl_view *const *views, int threads,
                              const hl_poll *poll);
} hl_op;

#endif
