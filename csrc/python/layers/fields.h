/* A layer's data, and the attributes through which Python reaches it. */
#ifndef HL_PYTHON_LAYERS_FIELDS_H
#define HL_PYTHON_LAYERS_FIELDS_H

#include "python/module.h"

/* The objects that a layer holds. Those that can be assigned change under its critical section. */
typedef enum {
    HL_NAME,
    HL_PARENTS,
    HL_CHILDREN,
    HL_WEIGHTS,
    HL_DTYPE,
    HL_LAYOUT,
    HL_DEVICE,
    HL_INPUT_DIMS, /* __init__ sets the fields before this one */
    HL_OUTPUT_DIMS,
    HL_PLACEMENT, /* of the last DistArray input, for backward() */
    HL_FIELD_COUNT
} hl_layer_field;

typedef struct {
    PyObject_HEAD
    PyObject *fields[HL_FIELD_COUNT]; /* NULL reads as None */
    PyObject *weak_references;
    int device;
    atomic_int itemsize; /* 0 until __init__ has run; from then on these two are constant */
} hl_layer;

/* Raises TypeError unless __init__ has run. */
int hl_layer_check(hl_layer *self);

/* Returns a new reference to a field's value. */
PyObject *hl_layer_get(hl_layer *self, hl_layer_field field);

/* Replaces a field's value, and steals the reference to the new one. */
void hl_layer_set(hl_layer *self, hl_layer_field field, PyObject *value);

extern PyGetSetDef hl_layer_attributes[];
int hl_layer_init(hl_layer *self, PyObject *args, PyObject *kwargs);

static inline hl_py_state *hl_layer_state(hl_layer *self)
{
    return hl_py_type_state(Py_TYPE(self));
}

#endif
