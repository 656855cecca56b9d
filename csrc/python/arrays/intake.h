/*
 * The one intake. C takes two kinds of array, numpy.ndarray and hashlayer.DeviceArray; the
 * package's `_arrays` lends every other kind as one of these.
 */
#ifndef HL_PYTHON_ARRAYS_INTAKE_H
#define HL_PYTHON_ARRAYS_INTAKE_H

#include "python/arrays/device_array.h"

/* Valid while the caller holds a reference to `object`. */
typedef struct {
    PyObject *object;
    PyArray_Descr *dtype;
    bool writable;
    bool is_new; /* made by this call, so it overlaps nothing */
    hl_view view;
} hl_py_array;

/* Whether it is exactly one of the two kinds. A subclass of ndarray may have a mask to keep. */
static inline bool hl_py_is_native(const hl_py_state *state, PyObject *object)
{
    return PyArray_CheckExact(object) ||
           Py_IS_TYPE(object, (PyTypeObject *)state->objects[HL_DEVICE_ARRAY_TYPE]);
}

/* Takes a DeviceArray or any ndarray. `role` names it in the TypeError for anything else. */
int hl_py_intake(hl_py_state *state, PyObject *object, const char *role, hl_py_array *array);

/* The same for an array to be written: it must be writable, and its entries distinct. */
int hl_py_intake_out(hl_py_state *state, PyObject *object, hl_py_array *out);

/* Raise, in words that call the first array `out`, unless it is as `like` in these respects. */
int hl_py_check_shape(const hl_view *out, const hl_view *like);
int hl_py_check_dtype(const hl_py_array *out, const hl_py_array *like);
int hl_py_check_place(const hl_view *out, const hl_view *like);

/* 1 if the arrays share memory, or it is too hard to tell; else 0; or -1 with an exception set. */
int hl_py_overlap(hl_py_state *state, const hl_py_array *a, const hl_py_array *b);

/*
 * Makes an array with `like`'s shape and dtype, in this machine's byte order, at `place`. The
 * caller owns the reference in made->object, which is NULL after a failure.
 */
int hl_py_empty_like(hl_py_state *state, const hl_py_array *like, int place, hl_py_array *made);

/* Copies between arrays of one shape and dtype, in any two places. They may overlap. */
int hl_py_copy(hl_py_state *state, const hl_py_array *to, const hl_py_array *from);

/* hl_py_empty_like(), and then hl_py_copy(). */
int hl_py_copy_to(hl_py_state *state, const hl_py_array *from, int place, hl_py_array *copy);

#endif
