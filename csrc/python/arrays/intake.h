/*
 * Turns an array argument into an hl_view. C takes two kinds of array, numpy.ndarray and
 * hashlayer.DeviceArray; the package's `_arrays` lends every other kind as one of these.
 */
#ifndef HL_PYTHON_ARRAYS_INTAKE_H
#define HL_PYTHON_ARRAYS_INTAKE_H

#include "python/arrays/device_array.h"

/* The fields are valid while the caller holds a reference to `object`. */
typedef struct {
    PyObject *object;
    PyArray_Descr *dtype;
    bool writable;
    bool is_new; /* made by this call, so it overlaps nothing */
    hl_view view;
} hl_py_array;

/* Tells whether `object` is exactly one of the two kinds, as a subclass may have a mask to keep. */
static inline bool hl_py_is_native(const hl_py_state *state, PyObject *object)
{
    return PyArray_CheckExact(object) ||
           Py_IS_TYPE(object, (PyTypeObject *)state->objects[HL_DEVICE_ARRAY_TYPE]);
}

/* Takes a DeviceArray or any ndarray. `role` names it in the TypeError for anything else. */
int hl_py_intake(hl_py_state *state, PyObject *object, const char *role, hl_py_array *array);

/* Does the same for an array to be written, which must be writable and have distinct entries. */
int hl_py_intake_out(hl_py_state *state, PyObject *object, hl_py_array *out);

/* Each of these raises, calling the first array `out`, unless it matches `like` in that respect. */
int hl_py_check_shape(const hl_view *out, const hl_view *like);
int hl_py_check_dtype(const hl_py_array *out, const hl_py_array *like);
int hl_py_check_place(const hl_view *out, const hl_view *like);

/* Returns 1 if the arrays share memory or it is too hard to tell, 0 if not, and -1 on an error. */
int hl_py_overlap(hl_py_state *state, const hl_py_array *a, const hl_py_array *b);

/*
 * Makes an array with `like`'s shape and dtype, in this machine's byte order, at `place`. The
 * caller owns the reference in made->object, which is NULL after a failure.
 */
int hl_py_empty_like(hl_py_state *state, const hl_py_array *like, int place, hl_py_array *made);

/* Copies between arrays of one shape and dtype, in any two places. They may overlap. */
int hl_py_copy(hl_py_state *state, const hl_py_array *to, const hl_py_array *from);

/* Calls hl_py_empty_like(), and then hl_py_copy(). */
int hl_py_copy_to(hl_py_state *state, const hl_py_array *from, int place, hl_py_array *copy);

#endif
