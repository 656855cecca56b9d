#include "python/arrays/device_array.h"

#include "python/gpu.h"

static int check_dtype(PyArray_Descr *dtype)
{
    if (PyDataType_ISNUMBER(dtype) && !PyDataType_ISCOMPLEX(dtype) &&
        PyDataType_ISNOTSWAPPED(dtype) && PyDataType_ELSIZE(dtype) <= 8)
        return 0;
    hl_py_refuse(PyExc_TypeError, "a GPU array must hold bools, integers or floats, not %S", dtype);
    return -1;
}

/* Returns the bytes of a dense array of the view's shape, or -1 with an exception set. */
static int64_t count_bytes(const hl_view *view, int64_t itemsize)
{
    int64_t bytes = itemsize;
    bool valid = true;
    for (int d = 0; d < view->ndim; d++)
        valid &= view->shape[d] >= 0 &&
                 !__builtin_mul_overflow(bytes, view->shape[d] ? view->shape[d] : 1, &bytes);
    if (valid)
        return hl_view_size(view) * itemsize;
    PyErr_SetString(PyExc_ValueError, "a GPU array's shape must not be negative, and its size "
                                      "must be below 2^63 bytes");
    return -1;
}

/* A kernel that meets a misaligned entry breaks the context for the whole process. */
static int check_alignment(const hl_view *view, int64_t itemsize)
{
    uintptr_t bits = (uintptr_t)view->data;
    for (int d = 0; d < view->ndim; d++)
        bits |= view->shape[d] > 1 ? view->strides[d] : 0;
    if (bits % itemsize == 0 || hl_view_size(view) == 0)
        return 0;
    PyErr_SetString(PyExc_ValueError,
                    "a GPU array's entries must be aligned to their size: pass a copy");
    return -1;
}

hl_device_array *hl_device_array_lend(hl_py_state *state, PyObject *lender, const hl_view *view,
                                      PyArray_Descr *dtype)
{
    int64_t itemsize = PyDataType_ELSIZE(dtype);
    char kind = hl_py_kind(state, dtype);
    if ((kind != HL_BFLOAT && check_dtype(dtype) < 0) || count_bytes(view, itemsize) < 0 ||
        check_alignment(view, itemsize) < 0)
        return NULL;
    PyTypeObject *type = (PyTypeObject *)state->objects[HL_DEVICE_ARRAY_TYPE];
    hl_device_array *self = PyObject_New(hl_device_array, type);
    if (!self)
        return NULL;
    self->lender = Py_XNewRef(lender);
    self->dtype = (PyArray_Descr *)Py_NewRef(dtype);
    self->stream = HL_LEGACY_STREAM;
    self->ordered = false;
    self->writable = true;
    self->own_exports = (hl_exports){0};
    self->exports = &self->own_exports;
    hl_view_assign(&self->view, view);
    self->view.kind = kind;
    self->view.itemsize = itemsize;
    self->view.swapped = false;
    return self;
}

PyObject *hl_device_array_new(hl_py_state *state, int ndim, const int64_t *shape,
                              PyArray_Descr *dtype, int device)
{
    hl_view view = {.place = device, .itemsize = PyDataType_ELSIZE(dtype), .ndim = ndim};
    for (int d = 0; d < ndim; d++)
        view.shape[d] = shape[d];
    hl_view_set_c_strides(&view);
    hl_device_array *self = hl_device_array_lend(state, NULL, &view, dtype);
    if (!self)
        return NULL;
    int64_t bytes = hl_view_size(&view) * view.itemsize;
    hl_gpu_status status;
    HL_PY_GPU_CALL(status, hl_gpu_allocate(device, bytes, &self->view.data));
    if (hl_py_gpu_check(state, status, device) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

hl_gpu_status hl_device_array_await_consumers(const hl_device_array *array)
{
    hl_exports *exports = array->exports;
    long long ended = exports->ended; /* An export that ends later may queue work after the wait. */
    if (exports->awaited == exports->begun)
        return HL_GPU_SUCCESS;
    HL_TRY(hl_gpu_synchronize(array->view.place));
    exports->awaited = ended;
    return HL_GPU_SUCCESS;
}
