/* Naming GPUs, raising their faults, and ordering work on arrays that live on them. */
#ifndef HL_PYTHON_GPU_H
#define HL_PYTHON_GPU_H

#include "python/arrays/intake.h"

#include "gpu/gpu.h"

/* A `device` argument is a place (HL_HOST or an ordinal) or one of these. */
enum { HL_AUTO = -2, HL_ANY_GPU = -3 };

/* NULL, for an argument that was not given, means "auto". */
int hl_py_parse_device(PyObject *name, int *device);

typedef struct {
    char text[24];
} hl_py_name;

hl_py_name hl_py_device_name(int device);

/* Settles `device` for an input that lives at `place`. A GPU other than the input's is an error. */
int hl_py_choose_device(hl_py_state *state, int place, int *device);

/* Returns 0 for success, else raises what `status` means for `device` and returns -1. */
int hl_py_gpu_check(hl_py_state *state, hl_gpu_status status, int device);

/* Evaluates `call`, which may block, without the GIL. */
#define HL_PY_GPU_CALL(status, call)                                                               \
    do {                                                                                           \
        PyThreadState *detached_thread = PyEval_SaveThread();                                      \
        (status) = (call);                                                                         \
        PyEval_RestoreThread(detached_thread);                                                     \
    } while (0)

/* Queues work on `queue`. It is called without the GIL. */
typedef hl_gpu_status hl_py_work(hl_gpu_queue queue, const void *context);

/*
 * Does `work` on two arrays; either may be NULL or on the host, but not both. It follows whatever
 * is pending on them. If both are a library's that orders its own work on one stream, as PyTorch
 * and CuPy do, it joins that stream and the host does not wait. Otherwise it is done on return.
 */
int hl_py_submit(hl_py_state *state, const hl_py_array *in, const hl_py_array *out,
                 hl_py_work *work, const void *context);

/* hl_py_submit() for one kernel, whose threads stride over `threads` items. */
int hl_py_launch(hl_py_state *state, const hl_py_array *in, const hl_py_array *out,
                 hl_kernel kernel, const void *args, int64_t threads);

#endif
