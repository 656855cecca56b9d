/* The names of the modes. */
#include "python/measure/measure.h"

static const char *const NAMES[HL_MODE_COUNT] = {
    [HL_MODE_MIN] = "min",       [HL_MODE_MAX] = "max",       [HL_MODE_SUM] = "sum",
    [HL_MODE_MEAN] = "mean",     [HL_MODE_STD] = "std",       [HL_MODE_ARGMIN] = "argmin",
    [HL_MODE_ARGMAX] = "argmax", [HL_MODE_GATHER] = "gather",
};

static int add_mode(PyObject *name, hl_modes *modes)
{
    if (!PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "a mode must be a str such as 'max', not %s",
                     Py_TYPE(name)->tp_name);
        return -1;
    }
    for (int mode = 0; mode < HL_MODE_COUNT; mode++) {
        if (PyUnicode_CompareWithASCIIString(name, NAMES[mode]) == 0) {
            *modes |= 1 << mode;
            return 0;
        }
    }
    hl_py_refuse(PyExc_ValueError,
                 "a mode must be one of ('min', 'max', 'sum', 'mean', 'std', 'argmin', 'argmax', "
                 "'gather'), not %R",
                 name);
    return -1;
}

int hl_py_parse_modes(PyObject *object, hl_modes *modes)
{
    *modes = 0;
    if (!object || object == Py_None)
        return 0;
    if (PyUnicode_Check(object))
        return add_mode(object, modes);
    if (!PyList_Check(object) && !PyTuple_Check(object) && !PyAnySet_Check(object)) {
        PyErr_Format(PyExc_TypeError,
                     "modes must be a name such as 'max' or a list of them, not %s",
                     Py_TYPE(object)->tp_name);
        return -1;
    }
    PyObject *names = PySequence_Tuple(object); /* another thread may be changing a list */
    int result = names ? 0 : -1;
    for (Py_ssize_t i = 0; result == 0 && i < PyTuple_GET_SIZE(names); i++)
        result = add_mode(PyTuple_GET_ITEM(names, i), modes);
    Py_XDECREF(names);
    return result;
}
