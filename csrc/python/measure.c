#include "python/module.h"

int hl_py_measure_exec(PyObject *Py_UNUSED(module))
{
    return 0;
}
