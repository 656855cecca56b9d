/* Exceptions that name the cause and the remedy: for a bad argument, and for a GPU's status. */
#include "python/gpu.h"

#define OR_CPU "; or compute on the CPU with device='cpu'"

/* The oldest architectures that the kernels, and CUDA 13, can be compiled for. */
enum { OLDEST_ARCHITECTURE = 70, OLDEST_OF_CUDA_13 = 75 };

enum { LONGEST_MESSAGE = 600 };

/* This imports its helper itself: a callback needs the module's state, which most callers lack. */
PyObject *hl_py_refuse(PyObject *type, const char *format, ...)
{
    PyErr_Clear(); /* no Python code may run while an exception is set */
    va_list values;
    va_start(values, format);
    PyObject *whole = PyUnicode_FromFormatV(format, values);
    va_end(values);
    PyObject *messages = whole ? PyImport_ImportModule("hashlayer._messages") : NULL;
    PyObject *safe =
        messages ? PyObject_CallMethod(messages, "shorten", "Oi", whole, LONGEST_MESSAGE) : NULL;
    if (safe)
        PyErr_SetObject(type, safe);
    Py_XDECREF(safe);
    Py_XDECREF(messages);
    Py_XDECREF(whole);
    return NULL;
}

static void raise_no_image(PyObject *error, hl_gpu_status status, int device)
{
    hl_gpu_description gpu = {"unknown", 0, 0, 0};
    hl_gpu_describe(device, &gpu);
    char built[256] = "";
    for (int i = 0; hl_gpu_architectures[i]; i++)
        PyOS_snprintf(built + strlen(built), sizeof built - strlen(built), "%ssm_%d", i ? ", " : "",
                      hl_gpu_architectures[i]);
    int architecture = 10 * gpu.major + gpu.minor;
    char remedy[128];
    if (architecture < OLDEST_ARCHITECTURE)
        PyOS_snprintf(remedy, sizeof remedy, "use a GPU of sm_%d or later", OLDEST_ARCHITECTURE);
    else
        PyOS_snprintf(remedy, sizeof remedy,
                      "reinstall hashlayer from source with HASHLAYER_CUDA_ARCHS=%d and %s",
                      architecture,
                      architecture < OLDEST_OF_CUDA_13 ? "HASHLAYER_CUDA_MAJOR=12"
                                                       : "a CUDA toolkit that knows this GPU");
    PyErr_Format(
        error,
        "this build has no kernel image that cuda:%d (%s, sm_%d) can run, only %s (%s): %s" OR_CPU,
        device, gpu.name, architecture, built, hl_gpu_error_name(status.code), remedy);
}

static void raise_old_driver(PyObject *error, int version)
{
    int major = version / 1000, minor = version % 1000 / 10;
    PyErr_Format(error,
                 "the NVIDIA driver is too old: it supports CUDA %d.%d and hashlayer was built "
                 "with CUDA %d. Update the driver%s" OR_CPU,
                 major, minor, hl_gpu_toolkit_version / 1000,
                 major == 12 ? ", or reinstall hashlayer from source with HASHLAYER_CUDA_MAJOR=12"
                             : "");
}

int hl_py_gpu_check(hl_py_state *state, hl_gpu_status status, int device)
{
    PyObject *error = state->objects[HL_DEVICE_ERROR];
    int code = status.code;
    switch (status.fault) {
    case HL_GPU_OK:
        return 0;
    case HL_GPU_ABANDONED: /* the callback has set the exception */
        break;
    case HL_GPU_NOT_BUILT:
        PyErr_SetString(error, "hashlayer was built without CUDA (HASHLAYER_CUDA=0): reinstall it "
                               "without that variable" OR_CPU);
        break;
    case HL_GPU_NO_DRIVER:
        PyErr_Format(error,
                     "no NVIDIA driver could be loaded (%s): install one, or in a container pass "
                     "the GPUs through" OR_CPU,
                     status.detail);
        break;
    case HL_GPU_OLD_DRIVER:
        raise_old_driver(error, code);
        break;
    case HL_GPU_NO_INIT:
        PyErr_Format(error,
                     "the NVIDIA driver finds no usable GPU (%s gave %s): check nvidia-smi and "
                     "CUDA_VISIBLE_DEVICES" OR_CPU,
                     status.detail, hl_gpu_error_name(code));
        break;
    case HL_GPU_NOT_STARTED:
        PyErr_Format(error,
                     "the NVIDIA driver did not start (%s gave %s). If this process was forked "
                     "after its parent began to use CUDA, start it with the 'spawn' method. If "
                     "not, check nvidia-smi and the kernel's log" OR_CPU,
                     status.detail, hl_gpu_error_name(code));
        break;
    case HL_GPU_NO_SUCH_DEVICE:
        PyErr_Format(error,
                     "there is no cuda:%d: this process sees %d GPU%s. Choose a lower number, or "
                     "check CUDA_VISIBLE_DEVICES",
                     device, code, code == 1 ? "" : "s");
        break;
    case HL_GPU_NO_IMAGE:
        raise_no_image(error, status, device);
        break;
    case HL_GPU_OUT_OF_MEMORY:
        PyErr_Format(error,
                     "out of memory on cuda:%d (in %s): free some arrays or a framework's cache, "
                     "or work in smaller pieces",
                     device, status.detail);
        break;
    case HL_GPU_FORKED:
        PyErr_SetString(error, "CUDA cannot be used in a child that was forked after its parent "
                               "began to use it: start processes with the 'spawn' method" OR_CPU);
        break;
    case HL_GPU_RESET:
        PyErr_Format(error,
                     "another library has reset cuda:%d, as cudaDeviceReset does, which destroyed "
                     "hashlayer's kernels and arrays there: restart the process" OR_CPU,
                     device);
        break;
    case HL_GPU_NOT_GPU_MEMORY:
        PyErr_SetString(PyExc_ValueError, "the array claims to be on a GPU, but the driver does "
                                          "not know its address: was its memory freed?");
        break;
    case HL_GPU_TOO_MANY_DIMS:
        PyErr_Format(PyExc_ValueError,
                     "a GPU array may have %d dimensions that cannot be merged, not %d: make it "
                     "contiguous first",
                     HL_GPU_MAX_DIMS, code);
        break;
    case HL_GPU_FAILED:
        PyErr_Format(
            error,
            "%s gave %s (%d) on cuda:%d. The cause may be earlier work on this GPU, by any "
            "library: find it with CUDA_LAUNCH_BLOCKING=1, and restart the process if the "
            "error persists",
            status.detail, hl_gpu_error_name(code), code, device);
        break;
    }
    return -1;
}
