/* What a layer asks of the arrays that it is given. */
#include "python/layers/layer.h"

static int check_dtype(hl_layer *self, PyArray_Descr *dtype)
{
    int size = self->itemsize;
    if (dtype->kind == 'f' && PyDataType_ELSIZE(dtype) == size)
        return 0;
    PyObject *name = hl_layer_get(self, HL_NAME);
    PyErr_Format(PyExc_TypeError,
                 "layer %R takes float%d, not %S. A cast changes the numbers, so make it yourself, "
                 "as with x.astype('float%d'), or make the layer with the array's dtype",
                 name, 8 * size, dtype, 8 * size);
    Py_DECREF(name);
    return -1;
}

/* After setup(), an array must be (samples, *dims). */
static int check_shape(hl_layer *self, hl_layer_field field, int ndim, const int64_t *shape)
{
    PyObject *dims = hl_layer_get(self, field);
    bool fits = dims == Py_None || PyTuple_GET_SIZE(dims) == ndim - 1;
    for (int d = 1; fits && dims != Py_None && d < ndim; d++)
        fits = PyLong_AsLongLong(PyTuple_GET_ITEM(dims, d - 1)) == shape[d];
    PyObject *found = fits ? NULL : hl_py_tuple(shape, ndim);
    if (found) {
        PyObject *name = hl_layer_get(self, HL_NAME);
        PyErr_Format(PyExc_ValueError,
                     "layer %R takes %s of shape (samples, *%R), not %R: reshape it, or call "
                     "setup() again",
                     name, field == HL_INPUT_DIMS ? "input" : "a gradient", dims, found);
        Py_DECREF(name);
        Py_DECREF(found);
    }
    Py_DECREF(dims);
    return fits ? 0 : -1;
}

static int check_input(hl_py_state *state, hl_layer *self, PyArray_Descr *dtype, int ndim,
                       const int64_t *shape)
{
    if (hl_layer_is_uniform_hash(state, self)) {
        if (check_dtype(self, dtype) < 0)
            return -1;
    } else {
        PyObject *none = PyObject_CallMethod((PyObject *)self, "check_dtype", "O", dtype);
        if (!none)
            return -1;
        Py_DECREF(none);
    }
    return check_shape(self, HL_INPUT_DIMS, ndim, shape);
}

static int check_apart(hl_py_state *state, hl_layer *self, const hl_py_array *in, PyObject *object)
{
    hl_py_array out;
    int overlap = hl_py_intake_out(state, object, &out) < 0 ? -1 : hl_py_overlap(state, in, &out);
    if (overlap <= 0)
        return overlap;
    PyObject *answer = PyObject_GetAttrString((PyObject *)self, "can_run_inplace");
    int allowed = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    if (allowed == 0)
        PyErr_SetString(PyExc_ValueError, "out overlaps the input, and this layer cannot run in "
                                          "place: pass an array of its own");
    return allowed > 0 ? 0 : -1;
}

int hl_layer_check_call(hl_py_state *state, hl_layer *self, PyObject *x, PyObject *out)
{
    hl_py_array in;
    if (hl_py_intake(state, x, "x", &in) < 0 ||
        check_input(state, self, in.dtype, in.view.ndim, in.view.shape) < 0)
        return -1;
    return out == Py_None ? 0 : check_apart(state, self, &in, out);
}

static PyObject *none_unless_failed(int result)
{
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

PyObject *hl_layer_check_dtype_method(hl_layer *self, PyObject *given)
{
    PyArray_Descr *dtype;
    if (hl_layer_check(self) < 0 || !PyArray_DescrConverter(given, &dtype))
        return NULL;
    int result = check_dtype(self, dtype);
    Py_DECREF(dtype);
    return none_unless_failed(result);
}

PyObject *hl_layer_check_call_method(hl_layer *self, PyObject *args)
{
    PyObject *x, *out;
    if (hl_layer_check(self) < 0 || !PyArg_ParseTuple(args, "OO", &x, &out))
        return NULL;
    return none_unless_failed(hl_layer_check_call(hl_layer_state(self), self, x, out));
}

static PyObject *check_described(hl_layer *self, PyObject *args, hl_layer_field field)
{
    PyObject *lengths;
    PyArray_Descr *dtype;
    int64_t shape[HL_MAX_DIMS];
    if (hl_layer_check(self) < 0 ||
        !PyArg_ParseTuple(args, "OO!", &lengths, &PyArrayDescr_Type, &dtype))
        return NULL;
    int ndim = hl_py_numbers(lengths, shape);
    if (ndim < 0)
        return NULL;
    if (field == HL_INPUT_DIMS)
        return none_unless_failed(check_input(hl_layer_state(self), self, dtype, ndim, shape));
    return none_unless_failed(check_dtype(self, dtype) < 0 ? -1
                                                           : check_shape(self, field, ndim, shape));
}

PyObject *hl_layer_check_input_method(hl_layer *self, PyObject *args)
{
    return check_described(self, args, HL_INPUT_DIMS);
}

PyObject *hl_layer_check_gradient_method(hl_layer *self, PyObject *args)
{
    return check_described(self, args, HL_OUTPUT_DIMS);
}
