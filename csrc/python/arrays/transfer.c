/* What the adapters need of GPU memory: to borrow it, to make it, and to copy to and from it. */
#include "python/arrays/intake.h"

#include "gpu/views.h"
#include "python/arrays/streams.h"
#include "python/gpu.h"

typedef struct {
    const hl_view *to, *from;
} copy;

static hl_gpu_status queue_copy(hl_gpu_queue queue, const void *context)
{
    const hl_view *to = ((const copy *)context)->to, *from = ((const copy *)context)->from;
    int64_t bytes = hl_view_size(to) * to->itemsize;
    if (from->place == HL_HOST)
        return hl_gpu_upload(queue, to->data, from->data, bytes);
    if (to->place == HL_HOST)
        return hl_gpu_download(queue, to->data, from->data, bytes);
    return hl_gpu_copy(queue, from, to);
}

/* Copies by way of a dense array at `place`. */
static int copy_through(hl_py_state *state, const hl_py_array *to, const hl_py_array *from,
                        int place)
{
    const hl_py_array *on_gpu = to->view.place == HL_HOST ? from : to; /* This gives C order. */
    hl_py_array middle;
    bool failed = hl_py_empty_like(state, on_gpu, place, &middle) < 0 ||
                  hl_py_copy(state, &middle, from) < 0 || hl_py_copy(state, to, &middle) < 0;
    Py_XDECREF(middle.object);
    return failed ? -1 : 0;
}

int hl_py_copy(hl_py_state *state, const hl_py_array *to, const hl_py_array *from)
{
    const hl_view *a = &to->view, *b = &from->view;
    if (hl_view_size(a) == 0)
        return 0;
    if (a->place == HL_HOST && b->place == HL_HOST)
        return PyArray_CopyInto((PyArrayObject *)to->object, (PyArrayObject *)from->object);
    if (a->place == b->place) {
        if (hl_view_may_overlap(a, b))
            return copy_through(state, to, from, a->place);
    } else if (a->place != HL_HOST && b->place != HL_HOST) {
        return copy_through(state, to, from, HL_HOST);
    } else if (!hl_view_is_dense(a) || !hl_view_is_dense(b)) { /* The bus needs dense data. */
        return copy_through(state, to, from, hl_view_is_dense(a) ? b->place : a->place);
    }
    return hl_py_submit(state, (const hl_py_array *[]){from, to}, 2, queue_copy, &(copy){a, b});
}

int hl_py_copy_to(hl_py_state *state, const hl_py_array *from, int place, hl_py_array *copy)
{
    if (hl_py_empty_like(state, from, place, copy) == 0 && hl_py_copy(state, copy, from) == 0)
        return 0;
    Py_CLEAR(copy->object);
    return -1;
}

static PyObject *copy_function(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    PyObject *source, *target;
    hl_py_array from, to;
    if (!PyArg_ParseTuple(args, "OO:copy", &source, &target) ||
        hl_py_intake(state, source, "source", &from) < 0 ||
        hl_py_intake_out(state, target, &to) < 0 || hl_py_check_dtype(&to, &from) < 0 ||
        hl_py_check_shape(&to.view, &from.view) < 0 || hl_py_copy(state, &to, &from) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *check_out(PyObject *module, PyObject *target)
{
    hl_py_array out;
    return hl_py_intake_out(hl_py_module_state(module), target, &out) < 0 ? NULL
                                                                          : Py_NewRef(Py_None);
}

static hl_gpu_status queue_zero(hl_gpu_queue queue, const void *context)
{
    const hl_view *view = context;
    int64_t bytes = hl_view_size(view) * view->itemsize;
    return bytes ? hl_gpu_zero(queue, view->data, bytes) : HL_GPU_SUCCESS;
}

static PyObject *zero_function(PyObject *module, PyObject *target)
{
    hl_py_state *state = hl_py_module_state(module);
    hl_py_array out;
    if (hl_py_intake_out(state, target, &out) < 0)
        return NULL;
    hl_view twin;
    hl_view_assign(&twin, &out.view);
    hl_view_align(&twin, &out.view);
    if (!hl_view_is_dense(&out.view))
        return PyErr_Format(PyExc_ValueError, "only an array without gaps can be zeroed");
    if (hl_py_submit(state, (const hl_py_array *[]){&out}, 1, queue_zero, &out.view) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *device_empty(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    PyObject *lengths, *name;
    PyArray_Descr *dtype;
    int64_t shape[HL_MAX_DIMS];
    int device;
    if (!PyArg_ParseTuple(args, "OO!O:device_empty", &lengths, &PyArrayDescr_Type, &dtype, &name) ||
        hl_py_parse_device(name, &device) < 0 || hl_py_choose_device(state, HL_HOST, &device) < 0)
        return NULL;
    if (device == HL_HOST)
        return hl_py_refuse(PyExc_ValueError, "a DeviceArray needs a GPU such as 'cuda', not %R",
                            name);
    int ndim = hl_py_numbers(lengths, shape);
    return ndim < 0 ? NULL : hl_device_array_new(state, ndim, shape, dtype, device);
}

static int parse_strides(PyObject *strides, int64_t unit, hl_view *view)
{
    hl_view_set_c_strides(view);
    if (strides == Py_None)
        return 0;
    int count = hl_py_numbers(strides, view->strides);
    if (count >= 0 && count != view->ndim)
        hl_py_refuse(PyExc_ValueError, "%d dimensions cannot have strides %R", view->ndim, strides);
    for (int d = 0; d < count; d++)
        view->strides[d] = (int64_t)((uint64_t)view->strides[d] * unit);
    return count == view->ndim ? 0 : -1;
}

/* Finds the GPU of an array whose producer does not name it. */
static int locate(hl_py_state *state, hl_view *view)
{
    view->place = HL_ANY_GPU;
    if (hl_view_size(view) == 0)
        return hl_py_choose_device(state, HL_HOST, &view->place);
    hl_gpu_status status;
    HL_PY_GPU_CALL(status, hl_gpu_locate(view->data, &view->place));
    return hl_py_gpu_check(state, status, 0);
}

static PyObject *borrow(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    PyObject *lender, *shape, *strides;
    PyArray_Descr *dtype;
    unsigned long long address, stream;
    int unit, ordered, writable;
    hl_view view;
    if (!PyArg_ParseTuple(args, "OKOOiO!iKpp:borrow", &lender, &address, &shape, &strides, &unit,
                          &PyArrayDescr_Type, &dtype, &view.place, &stream, &ordered, &writable))
        return NULL;
    view.data = (char *)address;
    view.itemsize = PyDataType_ELSIZE(dtype);
    view.kind = dtype->kind;
    view.swapped = false;
    view.ndim = hl_py_numbers(shape, view.shape);
    if (view.ndim < 0 || parse_strides(strides, unit, &view) < 0 ||
        (view.place < 0 && locate(state, &view) < 0))
        return NULL;
    if (!view.data && hl_view_size(&view) != 0)
        return PyErr_Format(PyExc_ValueError, "the GPU array has entries but no memory");
    hl_device_array *array = hl_device_array_lend(state, lender, &view, dtype);
    if (array) {
        array->stream = stream ? stream : HL_LEGACY_STREAM;
        array->ordered = ordered;
        array->writable = writable;
    }
    return (PyObject *)array;
}

PyMethodDef hl_py_transfer_functions[] = {
    {"copy", copy_function, METH_VARARGS,
     "copy($module, source, out, /)\n--\n\n"
     "Copies between ndarrays and DeviceArrays of one shape and dtype, wherever they are."},
    {"check_out", check_out, METH_O,
     "check_out($module, out, /)\n--\n\nRaises unless each entry of the array can be written."},
    {"zero", zero_function, METH_O,
     "zero($module, out, /)\n--\n\nZeroes a DeviceArray that has no gaps."},
    {"device_empty", device_empty, METH_VARARGS,
     "device_empty($module, shape, dtype, device, /)\n--\n\nA new DeviceArray, not yet filled."},
    {"borrow", borrow, METH_VARARGS,
     "borrow($module, lender, address, shape, strides, stride_unit, dtype, ordinal, stream,\n"
     "        ordered, writable, /)\n--\n\n"
     "A DeviceArray over `lender`'s memory. Strides of None mean C order, and an ordinal of -1\n"
     "asks the driver. `ordered` says that the lender uses and frees it in `stream`'s order."},
    {NULL, NULL, 0, NULL},
};
