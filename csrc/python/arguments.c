/* Arguments: tuples of ints, and vectorcalls, for which CPython's own parser is private. */
#include "python/module.h"

#include "array/view.h"

static int find_parameter(const hl_py_signature *signature, PyObject *keyword)
{
    for (int i = signature->positional_only; signature->names[i]; i++)
        if (PyUnicode_CompareWithASCIIString(keyword, signature->names[i]) == 0)
            return i;
    return -1;
}

int hl_py_parse(const hl_py_signature *signature, PyObject *const *args, Py_ssize_t nargs,
                PyObject *kwnames, PyObject **values)
{
    const char *function = signature->function;
    if (nargs > signature->positional) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional argument%s (%zd given)",
                     function, signature->positional, signature->positional == 1 ? "" : "s", nargs);
        return -1;
    }
    for (int i = 0; signature->names[i]; i++)
        values[i] = i < nargs ? args[i] : NULL;

    for (Py_ssize_t k = 0; kwnames && k < PyTuple_GET_SIZE(kwnames); k++) {
        PyObject *keyword = PyTuple_GET_ITEM(kwnames, k);
        int i = find_parameter(signature, keyword);
        if (i < 0 || values[i]) {
            hl_py_refuse(PyExc_TypeError, "%s() got %s argument %R", function,
                         i < 0 ? "an unexpected keyword" : "multiple values for", keyword);
            return -1;
        }
        values[i] = args[nargs + k];
    }
    for (int i = 0; i < signature->required; i++) {
        if (!values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'", function,
                         signature->names[i]);
            return -1;
        }
    }
    return 0;
}

PyObject *hl_py_tuple(const int64_t *values, int count)
{
    return PyArray_IntTupleFromIntp(count, values);
}

int hl_py_numbers(PyObject *tuple, int64_t *numbers)
{
    if (!PyTuple_Check(tuple) || PyTuple_GET_SIZE(tuple) > HL_MAX_DIMS) {
        hl_py_refuse(PyExc_ValueError, "expected a tuple of at most %d ints, not %R", HL_MAX_DIMS,
                     tuple);
        return -1;
    }
    int count = (int)PyTuple_GET_SIZE(tuple);
    for (int i = 0; i < count; i++) {
        numbers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i));
        if (numbers[i] == -1 && PyErr_Occurred())
            return -1;
    }
    return count;
}
