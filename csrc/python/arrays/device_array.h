/* hashlayer.DeviceArray: GPU memory that we own, or that another array lends us. */
#ifndef HL_PYTHON_ARRAYS_DEVICE_ARRAY_H
#define HL_PYTHON_ARRAYS_DEVICE_ARRAY_H

#include "python/arrays/intake.h"

/* Constant once made, but for `exported`. */
typedef struct hl_device_array {
    PyObject_HEAD
    PyObject *lender; /* keeps the memory alive; NULL if this array frees it */
    PyArray_Descr *dtype;
    uintptr_t stream; /* work queued here follows whatever is pending on the entries */
    bool ordered;     /* the lender's own later work, and its freeing, follow `stream` too */
    bool writable;
    atomic_bool exported; /* others know the address, and may use it on any stream */
    hl_view view;
} hl_device_array;

/* New memory, in C order. */
PyObject *hl_device_array_new(hl_py_state *state, int ndim, const int64_t *shape,
                              PyArray_Descr *dtype, int device);

/* A writable array over `lender`'s memory, on the legacy stream. `dtype` settles the view's. */
hl_device_array *hl_device_array_lend(hl_py_state *state, PyObject *lender, const hl_view *view,
                                      PyArray_Descr *dtype);

/* A view of a DeviceArray keeps `exported` in the array that it views. */
static inline hl_device_array *hl_device_array_root(const hl_device_array *array)
{
    while (array->lender && Py_IS_TYPE(array->lender, Py_TYPE((PyObject *)array)))
        array = (const hl_device_array *)array->lender;
    return (hl_device_array *)array;
}

static inline bool hl_device_array_is_shared(const hl_device_array *array)
{
    return hl_device_array_root(array)->exported;
}

/* DeviceArray.__dlpack__ */
PyObject *hl_py_export_dlpack(PyObject *self, PyObject *args, PyObject *kwargs);

#endif
