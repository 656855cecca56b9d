/* The one path from a binding to an operation. */
#ifndef HL_PYTHON_EXECUTE_H
#define HL_PYTHON_EXECUTE_H

#include "python/arrays/intake.h"

#include "ops/op.h"

/*
 * Runs `op` on `arrays`, which are its inputs and then its outputs; an optional input may be NULL.
 * The binding has checked their dtypes and shapes, and has set the parameters in `work`.
 *
 * `device` is a parsed device argument, and "auto" means where the last output lives. An array that
 * lives elsewhere goes by way of a copy. As in NumPy, the result is as if every input had been read
 * whole before anything was written. Returns -1 with an exception set, or 0.
 */
int hl_py_execute(hl_py_state *state, const hl_op *op, void *work, const hl_py_array *const *arrays,
                  int device);

#endif
