/* Which stream gets a piece of work, what it must follow, and whether the host waits for it. */
#ifndef HL_PYTHON_ARRAYS_STREAMS_H
#define HL_PYTHON_ARRAYS_STREAMS_H

#include "python/arrays/intake.h"

#include "gpu/gpu.h"

/* Queues work on `queue`. It is called without the GIL. */
typedef hl_gpu_status hl_py_work(hl_gpu_queue queue, const void *context);

/*
 * Does `work` on `count` arrays, of which the last is the one written. Some may be NULL or on the
 * host, and the others are on one GPU. The work follows whatever is pending on them. If all belong
 * to a library that orders its own work on one stream, as PyTorch and CuPy do, the work joins that
 * stream and the host does not wait. Otherwise it is done on return.
 */
int hl_py_submit(hl_py_state *state, const hl_py_array *const *arrays, int count, hl_py_work *work,
                 const void *context);

#endif
