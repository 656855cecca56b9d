#ifndef HL_PYTHON_OPS_UNIFORM_H
#define HL_PYTHON_OPS_UNIFORM_H

#include "python/module.h"

/* hashlayer.uniform_hash, for any kind of array. `out` may be None. */
PyObject *hl_py_uniform_hash(hl_py_state *state, PyObject *x, PyObject *out, int device);

#endif
