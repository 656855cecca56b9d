/* Devices: their names, the choice among them, and what the driver says of them. */
#include "python/gpu.h"

#include <strings.h>

/* The ordinal in "", ":0", ":1" and so on, or HL_AUTO if it is none of them. */
static int parse_ordinal(const char *text)
{
    if (!*text)
        return HL_ANY_GPU;
    size_t digits = strspn(text + 1, "0123456789");
    bool valid = *text == ':' && digits > 0 && digits < 10 && !text[1 + digits];
    return valid ? (int)strtol(text + 1, NULL, 10) : HL_AUTO;
}

static int parse_device_name(PyObject *name, int *device)
{
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (!text)
        return -1;
    if (strlen(text) == (size_t)size) {
        if (strcasecmp(text, "auto") == 0)
            return 0;
        if (strcasecmp(text, "cpu") == 0)
            *device = HL_HOST;
        else if (strncasecmp(text, "cuda", 4) == 0)
            *device = parse_ordinal(text + 4);
        else if (strncasecmp(text, "gpu", 3) == 0)
            *device = parse_ordinal(text + 3);
    }
    if (*device != HL_AUTO)
        return 0;
    hl_py_refuse(PyExc_ValueError, "device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not %R",
                 name);
    return -1;
}

int hl_py_parse_device(PyObject *name, int *device)
{
    *device = HL_AUTO;
    if (!name)
        return 0;
    if (PyUnicode_Check(name))
        return parse_device_name(name, device);
    if (strcmp(Py_TYPE(name)->tp_name, "torch.device") != 0) {
        PyErr_Format(PyExc_TypeError, "device must be a str such as 'cpu' or 'cuda:0', not %s",
                     Py_TYPE(name)->tp_name);
        return -1;
    }
    PyObject *text = PyObject_Str(name);
    int result = text ? parse_device_name(text, device) : -1;
    Py_XDECREF(text);
    return result;
}

hl_py_name hl_py_device_name(int device)
{
    hl_py_name name;
    const char *word = device == HL_AUTO ? "auto" : device == HL_HOST ? "cpu" : "cuda";
    PyOS_snprintf(name.text, sizeof name.text, device < 0 ? "%s" : "%s:%d", word, device);
    return name;
}

static int open_driver(hl_py_state *state, int *version, int *count)
{
    hl_gpu_status status;
    HL_PY_GPU_CALL(status, hl_gpu_open(version, count));
    return hl_py_gpu_check(state, status, 0);
}

static int own_gpu(hl_py_state *state, int *device)
{
    int version, count;
    if (open_driver(state, &version, &count) < 0)
        return -1;
    PyObject *ordinal = hl_py_call(state, hl_callback_own_gpu, "(i)", count);
    if (!ordinal)
        return -1;
    *device = (int)PyLong_AsLong(ordinal);
    Py_DECREF(ordinal);
    return 0;
}

int hl_py_choose_device(hl_py_state *state, int place, int *device)
{
    if (*device == HL_ANY_GPU && place == HL_HOST)
        return own_gpu(state, device);
    if (*device == HL_ANY_GPU || *device == HL_AUTO)
        *device = place;
    if (*device == place || *device == HL_HOST || place == HL_HOST)
        return 0;
    PyErr_Format(PyExc_ValueError,
                 "the input is on cuda:%d but device is 'cuda:%d': move the input there, or use "
                 "device='auto'",
                 place, *device);
    return -1;
}

static PyObject *normal_name(PyObject *Py_UNUSED(module), PyObject *name)
{
    int device;
    if (hl_py_parse_device(name, &device) < 0)
        return NULL;
    return PyUnicode_FromString(hl_py_device_name(device).text);
}

static PyObject *choose_device(PyObject *module, PyObject *args)
{
    PyObject *name, *place_name = NULL;
    int device, place;
    if (!PyArg_ParseTuple(args, "O|O:choose_device", &name, &place_name) ||
        hl_py_parse_device(name, &device) < 0 || hl_py_parse_device(place_name, &place) < 0 ||
        hl_py_choose_device(hl_py_module_state(module), place < 0 ? HL_HOST : place, &device) < 0)
        return NULL;
    return PyUnicode_FromString(hl_py_device_name(device).text);
}

static PyObject *gpu_build(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    int64_t architectures[64];
    int count = 0;
    for (; count < 64 && hl_gpu_architectures[count]; count++)
        architectures[count] = hl_gpu_architectures[count];
    return Py_BuildValue("iN", hl_gpu_toolkit_version, hl_py_tuple(architectures, count));
}

static PyObject *gpu_driver(PyObject *module, PyObject *Py_UNUSED(ignored))
{
    int version, count;
    if (open_driver(hl_py_module_state(module), &version, &count) < 0)
        return NULL;
    return Py_BuildValue("ii", version, count);
}

static PyObject *gpu_describe(PyObject *module, PyObject *ordinal)
{
    int device;
    hl_gpu_description gpu;
    hl_gpu_status status;
    if (!PyArg_Parse(ordinal, "i", &device))
        return NULL;
    HL_PY_GPU_CALL(status, hl_gpu_describe(device, &gpu));
    if (hl_py_gpu_check(hl_py_module_state(module), status, device) < 0)
        return NULL;
    return Py_BuildValue("siK", gpu.name, 10 * gpu.major + gpu.minor,
                         (unsigned long long)gpu.memory);
}

int hl_py_on_device(hl_py_state *state, hl_gpu_status (*call)(int), int device)
{
    hl_gpu_status status;
    HL_PY_GPU_CALL(status, call(device));
    return hl_py_gpu_check(state, status, device);
}

static PyObject *call_on_device(PyObject *module, PyObject *ordinal, hl_gpu_status (*call)(int))
{
    int device;
    if (!PyArg_Parse(ordinal, "i", &device) ||
        hl_py_on_device(hl_py_module_state(module), call, device) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *gpu_prepare(PyObject *module, PyObject *ordinal)
{
    return call_on_device(module, ordinal, hl_gpu_prepare);
}

static PyObject *gpu_probe(PyObject *module, PyObject *ordinal)
{
    return call_on_device(module, ordinal, hl_gpu_probe);
}

static PyObject *gpu_enter(PyObject *module, PyObject *ordinal)
{
    return call_on_device(module, ordinal, hl_gpu_enter);
}

static PyObject *gpu_leave(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    hl_gpu_leave(HL_GPU_SUCCESS);
    Py_RETURN_NONE;
}

static PyObject *gpu_synchronize(PyObject *module, PyObject *ordinal)
{
    return call_on_device(module, ordinal, hl_gpu_synchronize);
}

static PyMethodDef functions[] = {
    {"device_name", normal_name, METH_O,
     "device_name($module, device, /)\n--\n\n"
     "Checks a device argument, with no driver: 'auto', 'cpu', 'cuda' or 'cuda:N'."},
    {"choose_device", choose_device, METH_VARARGS,
     "choose_device($module, device, place='cpu', /)\n--\n\n"
     "Where `device` computes on an input at `place`: 'cpu' or 'cuda:N'."},
    {"gpu_build", gpu_build, METH_NOARGS,
     "gpu_build($module, /)\n--\n\nThe toolkit's version, or 0, and the architectures built."},
    {"gpu_driver", gpu_driver, METH_NOARGS,
     "gpu_driver($module, /)\n--\n\nOpens the driver: its version and the number of GPUs."},
    {"gpu_describe", gpu_describe, METH_O,
     "gpu_describe($module, ordinal, /)\n--\n\nA GPU's name, architecture and bytes of memory."},
    {"gpu_prepare", gpu_prepare, METH_O,
     "gpu_prepare($module, ordinal, /)\n--\n\nLoads the kernels on a GPU."},
    {"gpu_probe", gpu_probe, METH_O,
     "gpu_probe($module, ordinal, /)\n--\n\nRaises if a GPU is unusable, and leaves no context."},
    {"gpu_enter", gpu_enter, METH_O,
     "gpu_enter($module, ordinal, /)\n--\n\nMakes a GPU's context current on this thread."},
    {"gpu_leave", gpu_leave, METH_NOARGS,
     "gpu_leave($module, /)\n--\n\nUndoes this thread's last gpu_enter()."},
    {"gpu_synchronize", gpu_synchronize, METH_O,
     "gpu_synchronize($module, ordinal, /)\n--\n\nWaits for all of a GPU's streams."},
    {NULL, NULL, 0, NULL},
};

int hl_py_gpu_exec(PyObject *module)
{
    PyObject *bases = PyTuple_Pack(2, PyExc_OSError, PyExc_RuntimeError);
    if (!bases)
        return -1;
    PyObject *error = PyErr_NewExceptionWithDoc(
        "hashlayer.DeviceError",
        "A GPU cannot be used. The message gives the cause and the remedy.", bases, NULL);
    Py_DECREF(bases);
    hl_py_module_state(module)->objects[HL_DEVICE_ERROR] = error;
    if (!error || PyModule_AddObjectRef(module, "DeviceError", error) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
