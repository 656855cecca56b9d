/* Naming and choosing GPUs, and raising their faults. */
#ifndef HL_PYTHON_GPU_H
#define HL_PYTHON_GPU_H

#include "python/module.h"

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

/* Makes a call that takes only a device, without the GIL, and raises its fault. */
int hl_py_on_device(hl_py_state *state, hl_gpu_status (*call)(int), int device);

#endif
