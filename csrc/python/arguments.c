/* Vectorcall arguments. CPython's own parser for them is private, and a tuple and dict are slow. */
#include "python/module.h"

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
            PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", function,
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
