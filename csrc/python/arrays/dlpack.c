/* DLPack capsules, in and out. */
#include "python/arrays/dlpack.h"

#include "array/dlpack.h"
#include "python/arrays/intake.h"
#include "python/gpu.h"

/* A capsule keeps the pointer to its name, so these must be static. */
static const char LEGACY[] = "dltensor", USED_LEGACY[] = "used_dltensor";
static const char VERSIONED[] = "dltensor_versioned", USED_VERSIONED[] = "used_dltensor_versioned";

/* Deletes a tensor that nobody consumed. A deleter may run Python, so any error is set aside. */
static void destroy_capsule(PyObject *capsule)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        hl_dl_versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);
        if (managed->deleter)
            managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, LEGACY)) {
        hl_dl_legacy *managed = PyCapsule_GetPointer(capsule, LEGACY);
        if (managed->deleter)
            managed->deleter(managed);
    }
    PyErr_Restore(type, value, traceback);
}

/* ---- Out ---- */

typedef struct {
    union {
        hl_dl_legacy legacy;
        hl_dl_versioned versioned;
    };
    PyObject *array;
    hl_exports *counts; /* the array's, or NULL if it is on the host */
    int64_t numbers[];  /* the shape, then the strides */
} export;

/* A consumer may call this on any thread, without the GIL, and after Python is gone. */
static void release(export *e)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE gil = PyGILState_Ensure();
        if (e->counts)
            e->counts->ended++;
        Py_DECREF(e->array);
        PyGILState_Release(gil);
    }
    free(e);
}

static void release_legacy(hl_dl_legacy *managed)
{
    release(managed->context);
}

static void release_versioned(hl_dl_versioned *managed)
{
    release(managed->context);
}

static PyObject *make_capsule(const hl_py_array *array, bool versioned, uint64_t flags)
{
    const hl_view *view = &array->view;
    export *e = malloc(sizeof *e + 2 * sizeof(int64_t) * view->ndim);
    if (!e)
        return PyErr_NoMemory();
    hl_dl_tensor tensor = {
        .data = view->data,
        .device_type = view->place == HL_HOST ? HL_DL_CPU : HL_DL_CUDA,
        .device_id = view->place == HL_HOST ? 0 : view->place,
        .ndim = view->ndim,
        .code = (uint8_t)strcspn(HL_DL_KINDS, (char[]){view->kind, 0}),
        .bits = (uint8_t)(8 * view->itemsize),
        .lanes = 1,
        .shape = e->numbers,
        .strides = e->numbers + view->ndim,
    };
    for (int d = 0; d < view->ndim; d++) {
        tensor.shape[d] = view->shape[d];
        tensor.strides[d] = view->strides[d] / view->itemsize;
    }
    if (versioned)
        e->versioned = (hl_dl_versioned){1, 0, e, release_versioned, flags, tensor};
    else
        e->legacy = (hl_dl_legacy){tensor, e, release_legacy};
    e->array = Py_NewRef(array->object);
    e->counts = view->place == HL_HOST ? NULL : ((hl_device_array *)array->object)->exports;
    if (e->counts)
        e->counts->begun++;
    PyObject *capsule = PyCapsule_New(e, versioned ? VERSIONED : LEGACY, destroy_capsule);
    if (!capsule)
        release(e);
    return capsule;
}

static int parse_pair(PyObject *pair, const char *name, int *first, int *second)
{
    if (pair == Py_None)
        return 0;
    if (PyTuple_Check(pair) && PyTuple_GET_SIZE(pair) == 2)
        return PyArg_ParseTuple(pair, "ii", first, second) ? 0 : -1;
    hl_py_refuse(PyExc_TypeError, "%s must be None or a tuple of two ints, not %R", name, pair);
    return -1;
}

/* Our work on the array is done, so it is ready on any stream: there is only the form to check. */
static int check_stream(PyObject *stream)
{
    long long handle = stream == Py_None ? HL_LEGACY_STREAM : PyLong_AsLongLong(stream);
    if (handle == 0 || handle < -1)
        hl_py_refuse(PyExc_ValueError, "stream must be None, -1 or positive, not %R", stream);
    return PyErr_Occurred() ? -1 : 0;
}

PyObject *hl_py_export_dlpack(PyObject *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
    hl_py_state *state = hl_py_type_state(Py_TYPE(self));
    hl_py_array array, copied;
    if (hl_py_intake(state, self, "self", &array) < 0)
        return NULL;
    int major = 0, minor = 0, type = HL_DL_CUDA, ordinal = array.view.place;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$OOOO:__dlpack__", names, &stream, &version,
                                     &device, &copy) ||
        check_stream(stream) < 0 || parse_pair(version, "max_version", &major, &minor) < 0 ||
        parse_pair(device, "dl_device", &type, &ordinal) < 0)
        return NULL;

    bool to_host = type == HL_DL_CPU;
    if (to_host ? copy == Py_False : type != HL_DL_CUDA || ordinal != array.view.place)
        return hl_py_refuse(PyExc_BufferError,
                            "an array on cuda:%d can be exported there, or as a copy to the CPU, "
                            "but not to dl_device=%R with copy=%R",
                            array.view.place, device, copy);
    /* A legacy capsule cannot say that it is read-only, so it gets a copy of such an array. */
    if (to_host || copy == Py_True || (!array.writable && major < 1 && copy != Py_False)) {
        if (hl_py_copy_to(state, &array, to_host ? HL_HOST : ordinal, &copied) < 0)
            return NULL;
        PyObject *capsule = make_capsule(&copied, major >= 1, HL_DL_IS_COPIED);
        Py_DECREF(copied.object);
        return capsule;
    }
    if (!array.writable && major < 1)
        return PyErr_Format(PyExc_BufferError,
                            "a read-only array needs max_version=(1, 0) or a copy");
    return make_capsule(&array, major >= 1, array.writable ? 0 : HL_DL_READ_ONLY);
}

/* ---- In ---- */

static PyArray_Descr *dtype_of(const hl_dl_tensor *tensor)
{
    int kind = tensor->code < strlen(HL_DL_KINDS) ? HL_DL_KINDS[tensor->code] : '?';
    if (kind == '?' || tensor->lanes != 1 || tensor->bits % 8 != 0 || tensor->bits > 64) {
        PyErr_Format(PyExc_TypeError,
                     "the array's dtype (DLPack code %d, %d bits, %d lanes) is not supported: "
                     "convert it to float32, float64 or an integer type",
                     tensor->code, tensor->bits, tensor->lanes);
        return NULL;
    }
    PyArray_Descr *dtype = NULL;
    PyObject *name = PyUnicode_FromFormat("%c%d", kind, tensor->bits / 8);
    if (name)
        PyArray_DescrConverter(name, &dtype);
    Py_XDECREF(name);
    return dtype;
}

static int describe(hl_py_state *state, const hl_dl_tensor *tensor, hl_view *view)
{
    int type = tensor->device_type;
    bool on_host = type == HL_DL_CPU || type == HL_DL_CUDA_HOST;
    if (!on_host && type != HL_DL_CUDA && type != HL_DL_CUDA_MANAGED) {
        PyErr_Format(PyExc_TypeError, "DLPack device type %d is neither the CPU nor CUDA", type);
        return -1;
    }
    if (tensor->ndim < 0 || tensor->ndim > HL_MAX_DIMS || tensor->device_id < 0) {
        PyErr_Format(PyExc_ValueError, "a DLPack tensor cannot have %d dimensions on device %d",
                     tensor->ndim, tensor->device_id);
        return -1;
    }
    view->data = (char *)((uintptr_t)tensor->data + tensor->byte_offset);
    view->place = on_host ? HL_HOST : tensor->device_id;
    view->itemsize = tensor->bits / 8;
    view->ndim = tensor->ndim;
    for (int d = 0; d < view->ndim; d++)
        view->shape[d] = tensor->shape[d];
    hl_view_set_c_strides(view);
    for (int d = 0; tensor->strides && d < view->ndim; d++)
        view->strides[d] = (int64_t)((uint64_t)tensor->strides[d] * view->itemsize);
    if (!tensor->data && hl_view_size(view) != 0) {
        PyErr_SetString(PyExc_ValueError, "the DLPack tensor has entries but no address");
        return -1;
    }
    if (type != HL_DL_CUDA_MANAGED || !tensor->data)
        return 0;
    hl_gpu_status status; /* The driver is asked, as managed memory's device_id is always 0. */
    HL_PY_GPU_CALL(status, hl_gpu_locate(view->data, &view->place));
    return hl_py_gpu_check(state, status, 0);
}

static PyObject *wrap(hl_py_state *state, PyObject *keeper, const hl_dl_tensor *tensor,
                      bool writable)
{
    hl_view view = {0};
    PyArray_Descr *dtype = describe(state, tensor, &view) < 0 ? NULL : dtype_of(tensor);
    if (!dtype)
        return NULL;
    if (view.place != HL_HOST) {
        hl_device_array *array = hl_device_array_lend(state, keeper, &view, dtype);
        Py_DECREF(dtype);
        if (array)
            array->writable = writable;
        return (PyObject *)array;
    }
    PyObject *array =
        PyArray_NewFromDescr(&PyArray_Type, dtype, view.ndim, view.shape, view.strides,
                             view.data ? view.data : "", writable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(keeper)) < 0)
        Py_CLEAR(array);
    return array;
}

static PyObject *from_dlpack(PyObject *module, PyObject *capsule)
{
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (!versioned && !PyCapsule_IsValid(capsule, LEGACY))
        return hl_py_refuse(PyExc_TypeError, "__dlpack__() must return an unused capsule, not %R",
                            capsule);
    /* The tensor moves to a capsule of ours, which calls the deleter once, whatever follows. */
    const char *name = versioned ? VERSIONED : LEGACY;
    void *pointer = PyCapsule_GetPointer(capsule, name);
    PyObject *keeper = PyCapsule_New(pointer, name, destroy_capsule);
    if (!keeper)
        return NULL;
    PyCapsule_SetName(capsule, versioned ? USED_VERSIONED : USED_LEGACY);

    hl_py_state *state = hl_py_module_state(module);
    const hl_dl_versioned *managed = pointer;
    PyObject *array = NULL;
    if (!versioned)
        array = wrap(state, keeper, &((hl_dl_legacy *)pointer)->tensor, true);
    else if (managed->major == 1) /* A copy is read-only, since a write to it would be lost. */
        array = wrap(state, keeper, &managed->tensor,
                     !(managed->flags & (HL_DL_READ_ONLY | HL_DL_IS_COPIED)));
    else
        PyErr_Format(PyExc_BufferError, "the array speaks DLPack %u.%u, and hashlayer only 1.x",
                     managed->major, managed->minor);
    Py_DECREF(keeper);
    return array;
}

PyMethodDef hl_py_dlpack_functions[] = {
    {"from_dlpack", from_dlpack, METH_O,
     "from_dlpack($module, capsule, /)\n--\n\n"
     "Consumes a capsule whose entries are ready on the legacy stream: an ndarray or DeviceArray."},
    {NULL, NULL, 0, NULL},
};
