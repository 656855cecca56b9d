/* hashlayer.DeviceArray as Python sees it: its constructor, methods and attributes. */
#include "python/arrays/dlpack.h"

#include "array/dlpack.h"
#include "python/arrays/intake.h"
#include "python/gpu.h"

static void dealloc(hl_device_array *self)
{
    if (!self->lender && self->view.data) {
        PyThreadState *thread = PyEval_SaveThread();
        /* If the wait fails, the memory is leaked rather than freed under a consumer's work. */
        if (!hl_device_array_await_consumers(self).fault)
            hl_gpu_free(self->view.place, self->view.data);
        PyEval_RestoreThread(thread);
    }
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(self->lender);
    Py_DECREF(self->dtype);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyObject *construct(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    PyObject *x, *device = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O:DeviceArray",
                                     (char *[]){"", "device", NULL}, &x, &device))
        return NULL;
    return hl_py_call(hl_py_type_state(type), hl_callback_to_device, device ? "(OO)" : "(O)", x,
                      device);
}

static PyObject *to_numpy(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    hl_py_state *state = hl_py_type_state(Py_TYPE(self));
    hl_py_array array, copy;
    if (hl_py_intake(state, self, "self", &array) < 0 ||
        hl_py_copy_to(state, &array, HL_HOST, &copy) < 0)
        return NULL;
    return copy.object;
}

/* NumPy casts the result itself, if it was asked for a dtype. */
static PyObject *array_protocol(PyObject *self, PyObject *args, PyObject *kwargs)
{
    PyObject *dtype, *copy = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|OO:__array__",
                                     (char *[]){"dtype", "copy", NULL}, &dtype, &copy))
        return NULL;
    if (copy == Py_False)
        return PyErr_Format(PyExc_ValueError, "a DeviceArray cannot reach the host without a copy");
    return to_numpy(self, NULL);
}

static PyObject *read_only_view(hl_device_array *self, PyObject *Py_UNUSED(ignored))
{
    hl_py_state *state = hl_py_type_state(Py_TYPE(self));
    hl_device_array *view = hl_device_array_lend(state, (PyObject *)self, &self->view, self->dtype);
    if (view) {
        view->stream = self->stream;
        view->ordered = self->ordered;
        view->writable = false;
        view->exports = self->exports;
    }
    return (PyObject *)view;
}

static PyObject *dlpack_device(hl_device_array *self, PyObject *Py_UNUSED(ignored))
{
    return Py_BuildValue("ii", HL_DL_CUDA, self->view.place);
}

typedef enum { SHAPE, STRIDES, DTYPE, NDIM, SIZE, NBYTES, DEVICE, WRITABLE, ADDRESS } attribute;

static PyObject *get(hl_device_array *self, void *which)
{
    const hl_view *view = &self->view;
    switch ((attribute)(uintptr_t)which) {
    case SHAPE:
        return hl_py_tuple(view->shape, view->ndim);
    case STRIDES:
        return hl_py_tuple(view->strides, view->ndim);
    case DTYPE:
        return Py_NewRef(self->dtype);
    case NDIM:
        return PyLong_FromLong(view->ndim);
    case SIZE:
        return PyLong_FromLongLong(hl_view_size(view));
    case NBYTES:
        return PyLong_FromLongLong(hl_view_size(view) * view->itemsize);
    case DEVICE:
        return PyUnicode_FromString(hl_py_device_name(view->place).text);
    case WRITABLE:
        return PyBool_FromLong(self->writable);
    case ADDRESS:
        return PyLong_FromVoidPtr(view->data);
    }
    Py_UNREACHABLE();
}

/* It names no stream, since our work on our own memory is done by the time Python sees it. */
static PyObject *get_interface(hl_device_array *self, void *Py_UNUSED(closure))
{
    const hl_view *view = &self->view;
    char type[8];
    PyOS_snprintf(type, sizeof type, "%c%c%d", view->itemsize > 1 ? '<' : '|', view->kind,
                  (int)view->itemsize);
    self->exports->begun++; /* This protocol never says when a consumer is done. */
    return Py_BuildValue("{si sN sN ss s(NO) sO}", "version", 3, "shape",
                         hl_py_tuple(view->shape, view->ndim), "strides",
                         hl_view_is_dense(view) ? Py_NewRef(Py_None)
                                                : hl_py_tuple(view->strides, view->ndim),
                         "typestr", type, "data", PyLong_FromVoidPtr(view->data),
                         self->writable ? Py_False : Py_True, "stream", Py_None);
}

static Py_ssize_t length(hl_device_array *self)
{
    if (self->view.ndim > 0)
        return self->view.shape[0];
    PyErr_SetString(PyExc_TypeError, "a 0-d DeviceArray has no len()");
    return -1;
}

static PyObject *repr(hl_device_array *self)
{
    PyObject *shape = hl_py_tuple(self->view.shape, self->view.ndim);
    if (!shape)
        return NULL;
    PyObject *text = PyUnicode_FromFormat("<DeviceArray %R %S on cuda:%d>", shape, self->dtype,
                                          self->view.place);
    Py_DECREF(shape);
    return text;
}

static PyMethodDef methods[] = {
    {"numpy", to_numpy, METH_NOARGS,
     "numpy($self, /)\n--\n\nA copy on the host, made once all work on the array is done."},
    {"__array__", HL_PY_METHOD(array_protocol), METH_VARARGS | METH_KEYWORDS,
     "__array__($self, /, dtype=None, copy=None)\n--\n\nA copy on the host, for np.asarray()."},
    {"__dlpack__", HL_PY_METHOD(hl_py_export_dlpack), METH_VARARGS | METH_KEYWORDS,
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "A DLPack capsule of the array: versioned if `max_version` allows, else of the legacy kind."},
    {"__dlpack_device__", HL_PY_METHOD(dlpack_device), METH_NOARGS,
     "__dlpack_device__($self, /)\n--\n\nDLPack's device type for CUDA, and the GPU's ordinal."},
    {"_read_only", HL_PY_METHOD(read_only_view), METH_NOARGS,
     "_read_only($self, /)\n--\n\nA view that refuses writes."},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef attributes[] = {
    {"shape", (getter)get, NULL, "The length of each dimension.", (void *)SHAPE},
    {"strides", (getter)get, NULL, "The step along each dimension, in bytes.", (void *)STRIDES},
    {"dtype", (getter)get, NULL, "The entries' NumPy dtype.", (void *)DTYPE},
    {"ndim", (getter)get, NULL, "The number of dimensions.", (void *)NDIM},
    {"size", (getter)get, NULL, "The number of entries.", (void *)SIZE},
    {"nbytes", (getter)get, NULL, "The bytes that the entries take.", (void *)NBYTES},
    {"device", (getter)get, NULL, "The GPU, such as 'cuda:0'.", (void *)DEVICE},
    {"writable", (getter)get, NULL, "Whether the entries may be written.", (void *)WRITABLE},
    {"_address", (getter)get, NULL, "The first entry's address.", (void *)ADDRESS},
    {"__cuda_array_interface__", (getter)get_interface, NULL, "Version 3 of that protocol.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "DeviceArray(x, /, device='cuda')\n--\n\n"
                "An array in GPU memory that hashlayer owns. The constructor copies `x` there.\n\n"
                "Other libraries take it with no copy through DLPack or __cuda_array_interface__;\n"
                "numpy() and np.asarray() copy it to the host."},
    {Py_tp_new, construct},
    {Py_tp_dealloc, dealloc},
    {Py_tp_repr, repr},
    {Py_mp_length, length},
    {Py_tp_methods, methods},
    {Py_tp_getset, attributes},
    {0, NULL},
};

static PyType_Spec spec = {
    .name = "hashlayer.DeviceArray",
    .basicsize = sizeof(hl_device_array),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};

int hl_py_device_array_exec(PyObject *module)
{
    return hl_py_add_type(module, &spec, HL_DEVICE_ARRAY_TYPE);
}
