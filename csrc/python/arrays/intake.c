#include "python/arrays/intake.h"

#include "python/gpu.h"

int hl_py_intake(hl_py_state *state, PyObject *object, const char *role, hl_py_array *array)
{
    array->object = object;
    array->is_new = false;
    if (PyArray_Check(object)) {
        PyArrayObject *source = (PyArrayObject *)object;
        hl_view *view = &array->view;
        array->dtype = PyArray_DESCR(source);
        array->writable = PyArray_ISWRITEABLE(source);
        view->data = PyArray_BYTES(source);
        view->place = HL_HOST;
        view->kind = hl_py_kind(state, array->dtype);
        view->swapped = PyArray_ISBYTESWAPPED(source);
        view->itemsize = PyArray_ITEMSIZE(source);
        view->ndim = PyArray_NDIM(source);
        for (int d = 0; d < view->ndim; d++) {
            view->shape[d] = PyArray_DIM(source, d);
            view->strides[d] = PyArray_STRIDE(source, d);
        }
        return 0;
    }
    if (hl_py_is_native(state, object)) {
        const hl_device_array *source = (const hl_device_array *)object;
        array->dtype = source->dtype;
        array->writable = source->writable;
        hl_view_assign(&array->view, &source->view);
        return 0;
    }
    PyErr_Format(PyExc_TypeError, "%s must be a NumPy array or a DeviceArray, not %s", role,
                 Py_TYPE(object)->tp_name);
    return -1;
}

int hl_py_intake_out(hl_py_state *state, PyObject *object, hl_py_array *out)
{
    if (hl_py_intake(state, object, "out", out) < 0)
        return -1;
    if (out->writable && !hl_view_is_broadcast(&out->view))
        return 0;
    PyErr_SetString(PyExc_ValueError,
                    out->writable ? "out is broadcast, so its entries share memory: pass a copy"
                                  : "out is read-only: pass a writable array");
    return -1;
}

int hl_py_check_shape(const hl_view *out, const hl_view *like)
{
    if (hl_view_same_shape(out, like))
        return 0;
    PyObject *expected = hl_py_tuple(like->shape, like->ndim);
    PyObject *found = expected ? hl_py_tuple(out->shape, out->ndim) : NULL;
    if (found)
        hl_py_refuse(PyExc_ValueError, "out must have shape %R, not %R", expected, found);
    Py_XDECREF(expected);
    Py_XDECREF(found);
    return -1;
}

int hl_py_check_dtype(const hl_py_array *out, const hl_py_array *like)
{
    if (out->view.kind == like->view.kind && out->view.itemsize == like->view.itemsize)
        return 0;
    hl_py_refuse(PyExc_TypeError, "out must have dtype %S, not %S", like->dtype, out->dtype);
    return -1;
}

int hl_py_check_place(const hl_view *out, const hl_view *like)
{
    if (out->place == like->place)
        return 0;
    PyErr_Format(PyExc_ValueError,
                 "the input is on %s but out is on %s: move one of them to the other's device",
                 hl_py_device_name(like->place).text, hl_py_device_name(out->place).text);
    return -1;
}

int hl_py_overlap(hl_py_state *state, const hl_py_array *a, const hl_py_array *b)
{
    if (a->is_new || b->is_new || !hl_view_may_overlap(&a->view, &b->view))
        return 0;
    /* Interleaved views, such as two columns, take a solver to tell apart. NumPy has one. */
    PyObject *answer = hl_py_call(state, hl_callback_share_memory, "(OO)", a->object, b->object);
    int overlap = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    return overlap;
}

static PyObject *allocate_like(hl_py_state *state, const hl_py_array *like, int place)
{
    const hl_view *view = &like->view;
    PyArray_Descr *dtype = view->swapped ? PyArray_DescrNewByteorder(like->dtype, NPY_NATIVE)
                                         : (PyArray_Descr *)Py_NewRef(like->dtype);
    if (!dtype)
        return NULL;
    if (place != HL_HOST) {
        PyObject *array = hl_device_array_new(state, view->ndim, view->shape, dtype, place);
        Py_DECREF(dtype);
        return array;
    }
    /* Both of these steal the dtype. The first keeps the order of the axes in memory. */
    if (view->place == HL_HOST && view->ndim > 1)
        return PyArray_NewLikeArray((PyArrayObject *)like->object, NPY_KEEPORDER, dtype, 0);
    return PyArray_NewFromDescr(&PyArray_Type, dtype, view->ndim, view->shape, NULL, NULL, 0, NULL);
}

int hl_py_empty_like(hl_py_state *state, const hl_py_array *like, int place, hl_py_array *made)
{
    made->object = allocate_like(state, like, place);
    if (!made->object || hl_py_intake(state, made->object, "a new array", made) < 0)
        return -1;
    made->is_new = true;
    return 0;
}
