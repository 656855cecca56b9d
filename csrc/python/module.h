/* What the files of the extension module share. Include it first: it brings in Python and NumPy. */
#ifndef HL_PYTHON_MODULE_H
#define HL_PYTHON_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL hl_numpy_api
#ifndef HL_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <stdatomic.h>
#include <stdbool.h>

#include "python/callbacks.h"

/* Before Python 3.13 there is always a GIL, which does this job. */
#ifndef Py_BEGIN_CRITICAL_SECTION
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* PyMethodDef holds every calling convention as a PyCFunction. */
#define HL_PY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* The objects that the module owns. */
typedef enum {
    HL_BFLOAT16_DTYPE,
    HL_DEVICE_ERROR,
    HL_DEVICE_ARRAY_TYPE,
    HL_LAYER_TYPE,
    HL_UNIFORM_HASH_TYPE,
    HL_COUNTER_TYPE,
    HL_TIMER_TYPE,
    HL_TIMER_SCOPE_TYPE,
    HL_FIRST_CALLBACK, /* each is NULL until its first use */
    HL_OBJECT_COUNT = HL_FIRST_CALLBACK + HL_CALLBACK_COUNT
} hl_py_object;

typedef struct {
    PyObject *objects[HL_OBJECT_COUNT];
} hl_py_state;

static inline hl_py_state *hl_py_module_state(PyObject *module)
{
    return PyModule_GetState(module);
}

/* The state behind one of the module's types, or behind a subclass of one. */
hl_py_state *hl_py_type_state(PyTypeObject *type);

/* Makes a type, adds it to the module, and keeps it in the state at `slot`. */
int hl_py_add_type(PyObject *module, PyType_Spec *spec, hl_py_object slot);

/* Calls a function of hashlayer._callbacks. `format` is Py_BuildValue's, and describes a tuple. */
PyObject *hl_py_call(hl_py_state *state, hl_callback callback, const char *format, ...);

/*
 * PyErr_Format for a message that quotes the user's text or objects, as with %R, %S or %U. The
 * message is escaped, and a long one loses its middle. Returns NULL.
 */
PyObject *hl_py_refuse(PyObject *type, const char *format, ...);

/* The parameters of a METH_FASTCALL | METH_KEYWORDS function. */
typedef struct {
    const char *function;
    int required;         /* the first so many must be given */
    int positional_only;  /* the first so many cannot be given by name */
    int positional;       /* the first so many can be given by position */
    const char *names[8]; /* ends with NULL */
} hl_py_signature;

/* Fills `values` with a borrowed reference for each parameter, or NULL where it was not given. */
int hl_py_parse(const hl_py_signature *signature, PyObject *const *args, Py_ssize_t nargs,
                PyObject *kwnames, PyObject **values);

PyObject *hl_py_tuple(const int64_t *values, int count);

/* Reads a tuple of at most HL_MAX_DIMS ints, and returns how many there were, or -1. */
int hl_py_numbers(PyObject *tuple, int64_t *numbers);

/* Each NAME is a file that defines the module's functions hl_py_NAME_functions. */
/* clang-format off */
#define HL_BINDINGS(X) \
    X(arrow) X(dlpack) X(transfer) X(layout) \
    X(uniform) X(table) X(permutation) X(positions) X(dropout) X(ids)
/* clang-format on */

/* Each NAME is a file with more to set up, such as types, which hl_py_NAME_exec() does. */
#define HL_PARTS(X) X(cpu) X(gpu) X(device_array) X(ids_texts) X(measure) X(layer)

#define HL_DECLARE_BINDING(name) extern PyMethodDef hl_py_##name##_functions[];
#define HL_DECLARE_PART(name) int hl_py_##name##_exec(PyObject *module);
HL_BINDINGS(HL_DECLARE_BINDING)
HL_PARTS(HL_DECLARE_PART)

#endif
