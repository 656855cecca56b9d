/* hashlayer.Layer, for the files that make up the type and those that derive from it. */
#ifndef HL_PYTHON_LAYERS_LAYER_H
#define HL_PYTHON_LAYERS_LAYER_H

#include "python/arrays/intake.h"

/* The objects that a layer holds. Those that can be assigned change under its critical section. */
typedef enum {
    HL_NAME,
    HL_PARENTS,
    HL_CHILDREN,
    HL_WEIGHTS,
    HL_INPUT_DIMS,
    HL_OUTPUT_DIMS,
    HL_PLACEMENT, /* of the last DistArray input, for backward() */
    HL_FIELD_COUNT
} hl_layer_field;

typedef struct {
    PyObject_HEAD
    PyObject *fields[HL_FIELD_COUNT]; /* NULL reads as None */
    PyObject *weak_references;
    bool model_parallel;
    int device;
    atomic_int itemsize; /* 0 until __init__ has run; from then on these three are constant */
} hl_layer;

/* Raises TypeError unless __init__ has run. */
int hl_layer_check(hl_layer *self);

/* A new reference. */
PyObject *hl_layer_get(hl_layer *self, hl_layer_field field);

/* Steals `value`. */
void hl_layer_set(hl_layer *self, hl_layer_field field, PyObject *value);

extern PyGetSetDef hl_layer_attributes[];
int hl_layer_init(hl_layer *self, PyObject *args, PyObject *kwargs);

static inline hl_py_state *hl_layer_state(hl_layer *self)
{
    return hl_py_type_state(Py_TYPE(self));
}

/* Exactly that type, so that no method is overridden and C may call C. */
static inline bool hl_layer_is_uniform_hash(hl_py_state *state, hl_layer *self)
{
    return Py_IS_TYPE(self, (PyTypeObject *)state->objects[HL_UNIFORM_HASH_TYPE]);
}

/* Raises unless forward() may run on these two ndarrays or DeviceArrays. `out` may be None. */
int hl_layer_check_call(hl_py_state *state, hl_layer *self, PyObject *x, PyObject *out);

/* The checks as methods. */
PyObject *hl_layer_check_dtype_method(hl_layer *self, PyObject *dtype);
PyObject *hl_layer_check_call_method(hl_layer *self, PyObject *args);
PyObject *hl_layer_check_input_method(hl_layer *self, PyObject *args);
PyObject *hl_layer_check_gradient_method(hl_layer *self, PyObject *args);

#endif
