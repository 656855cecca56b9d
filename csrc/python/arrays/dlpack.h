#ifndef HL_PYTHON_ARRAYS_DLPACK_H
#define HL_PYTHON_ARRAYS_DLPACK_H

#include "python/module.h"

/* Implements DeviceArray.__dlpack__. */
PyObject *hl_py_export_dlpack(PyObject *self, PyObject *args, PyObject *kwargs);

#endif
