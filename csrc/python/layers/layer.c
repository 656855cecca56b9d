/* hashlayer.Layer and hashlayer.UniformHash: the types, and what they do. */
#include "python/layers/layer.h"

#include <structmember.h>

#include "python/ops/uniform.h"

/* ---- Work ---- */

static PyObject *checked_dims(hl_layer *self, PyObject *dims)
{
    return hl_py_seam(hl_layer_state(self), "_layers.base.checked_dims", "(O)", dims);
}

/* Steals `input`, which is checked already. Either may be NULL, with an exception set. */
static PyObject *store_dims(hl_layer *self, PyObject *input, PyObject *unchecked_output)
{
    PyObject *output = input && unchecked_output ? checked_dims(self, unchecked_output) : NULL;
    if (!output) {
        Py_XDECREF(input);
        return NULL;
    }
    hl_layer_set(self, HL_INPUT_DIMS, input);
    hl_layer_set(self, HL_OUTPUT_DIMS, output);
    Py_RETURN_NONE;
}

static PyObject *setup(hl_layer *self, PyObject *args, PyObject *kwargs)
{
    PyObject *given;
    if (hl_layer_check(self) < 0 ||
        !PyArg_ParseTupleAndKeywords(args, kwargs, "O:setup", (char *[]){"input_dims", NULL},
                                     &given))
        return NULL;
    PyObject *input = checked_dims(self, given);
    PyObject *computed =
        input ? PyObject_CallMethod((PyObject *)self, "compute_output_dims", "(O)", input) : NULL;
    PyObject *result = store_dims(self, input, computed);
    Py_XDECREF(computed);
    return result;
}

static PyObject *set_dims(hl_layer *self, PyObject *args)
{
    PyObject *input, *output;
    if (hl_layer_check(self) < 0 || !PyArg_ParseTuple(args, "OO", &input, &output))
        return NULL;
    return store_dims(self, checked_dims(self, input), output);
}

static PyObject *forward(hl_layer *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    static const hl_py_signature signature = {"forward", 1, 0, 2, {"x", "out"}};
    PyObject *values[2];
    if (hl_layer_check(self) < 0 || hl_py_parse(&signature, args, nargs, kwnames, values) < 0)
        return NULL;
    hl_py_state *state = hl_layer_state(self);
    PyObject *x = values[0], *out = values[1] ? values[1] : Py_None;
    if (!hl_py_is_native(state, x) || (out != Py_None && !hl_py_is_native(state, out)))
        return hl_py_seam(state, "_layers.base.forward", "(OOO)", self, x, out);
    if (hl_layer_check_call(state, self, x, out) < 0)
        return NULL;
    if (hl_layer_is_uniform_hash(state, self))
        return hl_py_uniform_hash(state, x, out, self->device);
    return PyObject_CallMethod((PyObject *)self, "forward_local", "OO", x, out);
}

/* By name, so that a subclass's forward() is the one that runs. */
static PyObject *call(PyObject *self, PyObject *args, PyObject *kwargs)
{
    PyObject *method = PyObject_GetAttrString(self, "forward");
    PyObject *result = method ? PyObject_Call(method, args, kwargs) : NULL;
    Py_XDECREF(method);
    return result;
}

static PyObject *backward(hl_layer *self, PyObject *args, PyObject *kwargs)
{
    PyObject *grad;
    if (hl_layer_check(self) < 0 ||
        !PyArg_ParseTupleAndKeywords(args, kwargs, "O:backward", (char *[]){"grad", NULL}, &grad))
        return NULL;
    return hl_py_seam(hl_layer_state(self), "_layers.base.backward", "(OO)", self, grad);
}

static PyObject *same_dims(PyObject *Py_UNUSED(self), PyObject *dims)
{
    return Py_NewRef(dims);
}

static PyObject *no_config(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(ignored))
{
    return PyDict_New();
}

static PyObject *undefined_forward(PyObject *self, PyObject *Py_UNUSED(args))
{
    return PyErr_Format(PyExc_NotImplementedError, "%s must define forward_local(x, out)",
                        Py_TYPE(self)->tp_name);
}

static PyObject *undefined_backward(PyObject *self, PyObject *Py_UNUSED(grad))
{
    return PyErr_Format(PyExc_NotImplementedError, "%s must define backward_local(grad)",
                        Py_TYPE(self)->tp_name);
}

static PyObject *hash_forward(hl_layer *self, PyObject *args)
{
    PyObject *x, *out;
    if (hl_layer_check(self) < 0 || !PyArg_ParseTuple(args, "OO:forward_local", &x, &out))
        return NULL;
    return hl_py_uniform_hash(hl_layer_state(self), x, out, self->device);
}

static PyObject *hash_backward(hl_layer *self, PyObject *grad)
{
    return hl_py_seam(hl_layer_state(self), "_arrays.zeros_like", "(O)", grad);
}

/* ---- The object's life. What works on whole layers is Python's. ---- */

#define THROUGH_SEAM(function, path)                                                               \
    static PyObject *function(hl_layer *self, PyObject *argument)                                  \
    {                                                                                              \
        return hl_py_seam(hl_layer_state(self), path, argument ? "(OO)" : "(O)", self, argument);  \
    }

THROUGH_SEAM(copy, "_layers.base.copy")
THROUGH_SEAM(to_config, "_layers.registry.to_config")
THROUGH_SEAM(reduce, "_layers.base.reduce")
THROUGH_SEAM(describe, "_layers.base.describe")
THROUGH_SEAM(equals, "_layers.base.equals")

static PyObject *repr(hl_layer *self)
{
    return self->itemsize ? describe(self, NULL)
                          : PyUnicode_FromFormat("<uninitialised %s>", Py_TYPE(self)->tp_name);
}

static PyObject *compare(hl_layer *self, PyObject *other, int op)
{
    if ((op != Py_EQ && op != Py_NE) || !Py_IS_TYPE(other, Py_TYPE(self)))
        Py_RETURN_NOTIMPLEMENTED;
    PyObject *equal = equals(self, other);
    PyObject *result = equal ? PyBool_FromLong((equal == Py_True) == (op == Py_EQ)) : NULL;
    Py_XDECREF(equal);
    return result;
}

/* Of what cannot change, so that a renamed layer is still found in a set. */
static Py_hash_t hash(hl_layer *self)
{
    if (hl_layer_check(self) < 0)
        return -1;
    return (Py_hash_t)((uintptr_t)Py_TYPE(self) + self->itemsize + self->model_parallel);
}

static int traverse(hl_layer *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    for (int i = 0; i < HL_FIELD_COUNT; i++)
        Py_VISIT(self->fields[i]);
    return 0;
}

static int clear(hl_layer *self)
{
    for (int i = 0; i < HL_FIELD_COUNT; i++)
        Py_CLEAR(self->fields[i]);
    return 0;
}

static void dealloc(hl_layer *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    if (self->weak_references)
        PyObject_ClearWeakRefs((PyObject *)self);
    clear(self);
    type->tp_free(self);
    Py_DECREF(type);
}

#define FORWARD_LOCAL_DOC                                                                          \
    "forward_local($self, x, out, /)\n--\n\n"                                                      \
    "For subclasses: the output for a checked local array. Fills and returns `out` unless None."
#define BACKWARD_LOCAL_DOC                                                                         \
    "backward_local($self, grad, /)\n--\n\n"                                                       \
    "For subclasses: the input's gradient, from a checked local gradient of the output."

static PyMethodDef layer_methods[] = {
    {"setup", HL_PY_METHOD(setup), METH_VARARGS | METH_KEYWORDS,
     "setup($self, /, input_dims)\n--\n\n"
     "Fixes one sample's shape. Inputs must then be (samples, *input_dims)."},
    {"forward", HL_PY_METHOD(forward), METH_FASTCALL | METH_KEYWORDS,
     "forward($self, /, x, out=None)\n--\n\n"
     "The output for `x`, in its kind and place. Collective if `x` is a DistArray."},
    {"backward", HL_PY_METHOD(backward), METH_VARARGS | METH_KEYWORDS,
     "backward($self, /, grad)\n--\n\n"
     "The input's gradient, from the output's. Collective if `grad` is a DistArray."},
    {"copy", HL_PY_METHOD(copy), METH_NOARGS,
     "copy($self, /)\n--\n\nAn equal layer, with the same name, that shares this one's Weights."},
    {"to_config", HL_PY_METHOD(to_config), METH_NOARGS,
     "to_config($self, /)\n--\n\n"
     "A JSON-ready dict, from which create_layer(**config) makes this layer again, less weights."},
    {"compute_output_dims", same_dims, METH_O,
     "compute_output_dims($self, input_dims, /)\n--\n\n"
     "For subclasses: one output sample's shape. By default it is the input's."},
    {"check_dtype", HL_PY_METHOD(hl_layer_check_dtype_method), METH_O,
     "check_dtype($self, dtype, /)\n--\n\n"
     "For subclasses: raises TypeError for a wrong input dtype; by default, all but the layer's."},
    {"forward_local", undefined_forward, METH_VARARGS, FORWARD_LOCAL_DOC},
    {"backward_local", undefined_backward, METH_O, BACKWARD_LOCAL_DOC},
    {"get_config", no_config, METH_NOARGS,
     "get_config($self, /)\n--\n\n"
     "For subclasses: the JSON-ready arguments of __init__, besides those of Layer's own."},
    {"_check_call", HL_PY_METHOD(hl_layer_check_call_method), METH_VARARGS,
     "_check_call($self, x, out, /)\n--\n\nforward()'s checks, on borrowed arrays."},
    {"_check_input", HL_PY_METHOD(hl_layer_check_input_method), METH_VARARGS,
     "_check_input($self, shape, dtype, /)\n--\n\nforward()'s checks, on a whole input."},
    {"_check_gradient", HL_PY_METHOD(hl_layer_check_gradient_method), METH_VARARGS,
     "_check_gradient($self, shape, dtype, /)\n--\n\nbackward()'s checks, on a whole gradient."},
    {"__reduce__", HL_PY_METHOD(reduce), METH_NOARGS, "__reduce__($self, /)\n--\n\nFor pickle."},
    {"_set_dims", HL_PY_METHOD(set_dims), METH_VARARGS,
     "_set_dims($self, input_dims, output_dims, /)\n--\n\nFor pickle: what setup() found."},
    {NULL, NULL, 0, NULL},
};

static PyMemberDef layer_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(hl_layer, weak_references), READONLY, NULL},
    {NULL, 0, 0, 0, NULL},
};

#define SIGNATURE "(dtype='float32', layout='data_parallel', device='auto', *, name=None)\n--\n\n"

static PyType_Slot layer_slots[] = {
    {Py_tp_doc, "Layer" SIGNATURE
                "The base of all layers. It checks inputs, redistributes DistArrays and saves.\n\n"
                "A subclass defines forward_local() and backward_local(), and where the defaults\n"
                "do not suit it, compute_output_dims(), check_dtype() and get_config()."},
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_init, hl_layer_init},
    {Py_tp_dealloc, dealloc},
    {Py_tp_traverse, traverse},
    {Py_tp_clear, clear},
    {Py_tp_call, call},
    {Py_tp_repr, repr},
    {Py_tp_richcompare, compare},
    {Py_tp_hash, hash},
    {Py_tp_methods, layer_methods},
    {Py_tp_members, layer_members},
    {Py_tp_getset, hl_layer_attributes},
    {0, NULL},
};

static PyMethodDef hash_methods[] = {
    {"forward_local", HL_PY_METHOD(hash_forward), METH_VARARGS, FORWARD_LOCAL_DOC},
    {"backward_local", HL_PY_METHOD(hash_backward), METH_O, BACKWARD_LOCAL_DOC},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot hash_slots[] = {
    {Py_tp_doc, "UniformHash" SIGNATURE
                "LBANN's uniform hash layer: uniform_hash() of each entry, with a zero gradient."},
    {Py_tp_methods, hash_methods},
    {0, NULL},
};

enum { FLAGS = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE };

static PyType_Spec layer_spec = {"hashlayer.Layer", sizeof(hl_layer), 0, FLAGS | Py_TPFLAGS_HAVE_GC,
                                 layer_slots};
static PyType_Spec hash_spec = {"hashlayer.UniformHash", sizeof(hl_layer), 0, FLAGS, hash_slots};

int hl_py_layer_exec(PyObject *module)
{
    if (hl_py_add_type(module, &layer_spec, HL_LAYER_TYPE) < 0)
        return -1;
    PyObject **objects = hl_py_module_state(module)->objects;
    PyObject *type = PyType_FromModuleAndSpec(module, &hash_spec, objects[HL_LAYER_TYPE]);
    objects[HL_UNIFORM_HASH_TYPE] = type;
    return type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
}
