/* The memory behind a hashlayer.DeviceArray: on a GPU, and either ours or lent by another array. */
#ifndef HL_PYTHON_ARRAYS_DEVICE_ARRAY_H
#define HL_PYTHON_ARRAYS_DEVICE_ARRAY_H

#include "python/module.h"

#include "gpu/gpu.h"

/*
 * Counts the times that other libraries were given an array's address. Such a consumer may queue
 * work on any stream, and that work may still be pending after its export has ended.
 */
typedef struct {
    atomic_llong begun, ended;
    atomic_llong awaited; /* how many had ended before the device was last synchronised */
} hl_exports;

/* Only the counts of exports change once the array has been made. */
typedef struct {
    PyObject_HEAD
    PyObject *lender; /* keeps the memory alive; NULL if this array frees it */
    PyArray_Descr *dtype;
    uintptr_t stream; /* work queued here follows whatever is pending on the entries */
    bool ordered;     /* the lender's own later work, and its freeing, follow `stream` too */
    bool writable;
    hl_exports *exports; /* `own_exports`, except that a read-only view shares its lender's */
    hl_exports own_exports;
    hl_view view;
} hl_device_array;

/* The kind that an hl_view of this dtype has. */
static inline char hl_py_kind(const hl_py_state *state, PyArray_Descr *dtype)
{
    if ((PyObject *)dtype == state->objects[HL_BFLOAT16_DTYPE])
        return HL_BFLOAT;
    return dtype->kind;
}

/* Allocates an array in C order. */
PyObject *hl_device_array_new(hl_py_state *state, int ndim, const int64_t *shape,
                              PyArray_Descr *dtype, int device);

/* Makes a writable array over `lender`'s memory, on the legacy stream. `dtype` overrides the
 * view's. */
hl_device_array *hl_device_array_lend(hl_py_state *state, PyObject *lender, const hl_view *view,
                                      PyArray_Descr *dtype);

/* Synchronises the device if a consumer may have work pending. Call it without the GIL. */
hl_gpu_status hl_device_array_await_consumers(const hl_device_array *array);

#endif
