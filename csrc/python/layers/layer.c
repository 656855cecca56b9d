/* hashlayer.Layer and hashlayer.UniformHash: the types, and what they do. */
#include "python/layers/fields.h"

#include <structmember.h>

#include "python/arrays/intake.h"
#include "python/ops/uniform.h"

/* ---- Work ---- */

static PyObject *checked_dims(hl_layer *self, PyObject *dims)
{
    return hl_py_call(hl_layer_state(self), hl_callback_check_dims, "(O)", dims);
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

/*
 * Whether this is a plain UniformHash, and `x` a plain array that it accepts. Such a call needs no
 * Python. Python dispatches every other call, and explains every refusal.
 */
static bool is_plain_call(hl_py_state *state, hl_layer *self, PyObject *x, PyObject *out)
{
    hl_py_array in, target;
    if (!Py_IS_TYPE(self, (PyTypeObject *)state->objects[HL_UNIFORM_HASH_TYPE]) ||
        !hl_py_is_native(state, x) || hl_py_intake(state, x, "x", &in) < 0 || in.view.kind != 'f' ||
        in.view.itemsize != self->itemsize)
        return false;
    if (out != Py_None &&
        (!hl_py_is_native(state, out) || hl_py_intake(state, out, "out", &target) < 0 ||
         hl_view_may_overlap(&in.view, &target.view)))
        return false;
    PyObject *dims = hl_layer_get(self, HL_INPUT_DIMS);
    bool fits = dims == Py_None || PyTuple_GET_SIZE(dims) == in.view.ndim - 1;
    for (int d = 1; fits && dims != Py_None && d < in.view.ndim; d++)
        fits = PyLong_AsLongLong(PyTuple_GET_ITEM(dims, d - 1)) == in.view.shape[d];
    Py_DECREF(dims);
    return fits;
}

static PyObject *forward(hl_layer *self, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    static const hl_py_signature signature = {"forward", 1, 0, 2, {"x", "out"}};
    PyObject *values[2];
    if (hl_layer_check(self) < 0 || hl_py_parse(&signature, args, nargs, kwnames, values) < 0)
        return NULL;
    hl_py_state *state = hl_layer_state(self);
    PyObject *x = values[0], *out = values[1] ? values[1] : Py_None;
    if (is_plain_call(state, self, x, out))
        return hl_py_uniform_hash(state, x, out, self->device);
    return hl_py_call(state, hl_callback_forward, "(OOO)", self, x, out);
}

/* Looks forward() up by name, so that a subclass's is the one that runs. */
static PyObject *call(PyObject *self, PyObject *args, PyObject *kwargs)
{
    PyObject *plain = hl_layer_state((hl_layer *)self)->objects[HL_UNIFORM_HASH_TYPE];
    if (!kwargs && Py_IS_TYPE(self, (PyTypeObject *)plain))
        return forward((hl_layer *)self, PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args), NULL);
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
    return hl_py_call(hl_layer_state(self), hl_callback_backward, "(OO)", self, grad);
}

static PyObject *check_dtype(hl_layer *self, PyObject *given)
{
    if (hl_layer_check(self) < 0)
        return NULL;
    PyObject *read = PyArray_DescrCheck(given)
                         ? Py_NewRef(given)
                         : hl_py_call(hl_layer_state(self), hl_callback_read_dtype, "(O)", given);
    if (!read)
        return NULL;
    PyArray_Descr *dtype = (PyArray_Descr *)read;
    int bits = 8 * self->itemsize;
    bool fits = dtype->kind == 'f' && 8 * PyDataType_ELSIZE(dtype) == bits;
    if (!fits) {
        PyObject *name = hl_layer_get(self, HL_NAME);
        hl_py_refuse(
            PyExc_TypeError,
            "layer %R takes float%d, not %S. A cast changes the numbers, so make it yourself, "
            "as with x.astype('float%d'), or make the layer with the array's dtype",
            name, bits, dtype, bits);
        Py_DECREF(name);
    }
    Py_DECREF(dtype);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyObject *locate(hl_layer *self, PyObject *x)
{
    return hl_py_call(hl_layer_state(self), hl_callback_locate, "(O)", x);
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

static PyObject *undefined_shard(PyObject *self, PyObject *Py_UNUSED(args))
{
    return PyErr_Format(PyExc_NotImplementedError, "%s does not define forward_shard()",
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
    return hl_py_call(hl_layer_state(self), hl_callback_zeros_like, "(O)", grad);
}

/* ---- Layers as values ---- */

#define IN_PYTHON(function, callback)                                                              \
    static PyObject *function(hl_layer *self, PyObject *Py_UNUSED(ignored))                        \
    {                                                                                              \
        return hl_py_call(hl_layer_state(self), callback, "(O)", self);                            \
    }

IN_PYTHON(copy, hl_callback_copy_layer)
IN_PYTHON(to_config, hl_callback_layer_config)
IN_PYTHON(reduce, hl_callback_reduce_layer)
IN_PYTHON(describe, hl_callback_describe_layer)

static PyObject *repr(hl_layer *self)
{
    return self->itemsize ? describe(self, NULL)
                          : PyUnicode_FromFormat("<uninitialised %s>", Py_TYPE(self)->tp_name);
}

/* Compares two new references and drops them. Either may be NULL, with an exception set. */
static int are_equal(PyObject *a, PyObject *b)
{
    int equal = a && b ? PyObject_RichCompareBool(a, b, Py_EQ) : -1;
    Py_XDECREF(a);
    Py_XDECREF(b);
    return equal;
}

/* A set compares all its layers of one form, so this begins with what is cheap and differs most. */
static PyObject *compare(hl_layer *self, PyObject *object, int op)
{
    if ((op != Py_EQ && op != Py_NE) || !Py_IS_TYPE(object, Py_TYPE(self)))
        Py_RETURN_NOTIMPLEMENTED;
    hl_layer *other = (hl_layer *)object;
    if (hl_layer_check(self) < 0 || hl_layer_check(other) < 0)
        return NULL;
    int equal = 1;
    for (int field = HL_NAME; equal > 0 && field <= HL_INPUT_DIMS; field++)
        equal = are_equal(hl_layer_get(self, field), hl_layer_get(other, field));
    if (equal > 0) {
        PyObject *own = PyObject_CallMethod((PyObject *)self, "get_config", NULL);
        equal = are_equal(own, own ? PyObject_CallMethod(object, "get_config", NULL) : NULL);
    }
    return equal < 0 ? NULL : PyBool_FromLong(equal == (op == Py_EQ));
}

/* Hashes only the fields that cannot change, so that a renamed layer is still found in a set. */
static Py_hash_t hash(hl_layer *self)
{
    if (hl_layer_check(self) < 0)
        return -1;
    return (Py_hash_t)((uintptr_t)Py_TYPE(self) + self->itemsize + self->device);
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
    "For subclasses: returns the output for `x`, this rank's array, which has been checked.\n\n"   \
    "Unless `out` is None, the output belongs there; any other array returned is copied to it."
#define BACKWARD_LOCAL_DOC                                                                         \
    "backward_local($self, grad, /)\n--\n\n"                                                       \
    "For subclasses: returns the gradient of this rank's input, given `grad`, that of its output."

static PyMethodDef layer_methods[] = {
    {"setup", HL_PY_METHOD(setup), METH_VARARGS | METH_KEYWORDS,
     "setup($self, /, input_dims)\n--\n\n"
     "Fixes the shape of one sample, so that inputs must have shape (samples, *input_dims).\n\n"
     "It also sets output_dims. A layer that has not been set up takes any shape."},
    {"forward", HL_PY_METHOD(forward), METH_FASTCALL | METH_KEYWORDS,
     "forward($self, /, x, out=None)\n--\n\n"
     "Returns the output for `x`, as the same kind of array on the same device.\n\n"
     "It is written to `out` if that is given. The call is collective if `x` is a DistArray.\n"
     "Calling the layer itself does the same."},
    {"backward", HL_PY_METHOD(backward), METH_VARARGS | METH_KEYWORDS,
     "backward($self, /, grad)\n--\n\n"
     "Returns the gradient of the input, given `grad`, the gradient of the output.\n\n"
     "The call is collective if `grad` is a DistArray."},
    {"copy", HL_PY_METHOD(copy), METH_NOARGS,
     "copy($self, /)\n--\n\n"
     "Returns an equal layer, with the same name, that shares this one's Weights."},
    {"to_config", HL_PY_METHOD(to_config), METH_NOARGS,
     "to_config($self, /)\n--\n\n"
     "Returns a dict, ready for JSON, from which create_layer(**config) makes this layer again.\n\n"
     "It leaves out the weights, which save() keeps."},
    {"compute_output_dims", same_dims, METH_O,
     "compute_output_dims($self, input_dims, /)\n--\n\n"
     "For subclasses: returns the shape of one sample of the output, given that of the input,\n"
     "`input_dims`. By default they are the same."},
    {"check_dtype", HL_PY_METHOD(check_dtype), METH_O,
     "check_dtype($self, dtype, /)\n--\n\n"
     "For subclasses: raises TypeError if an input may not have `dtype`.\n\n"
     "By default, only the layer's own dtype is accepted."},
    {"forward_local", undefined_forward, METH_VARARGS, FORWARD_LOCAL_DOC},
    {"backward_local", undefined_backward, METH_O, BACKWARD_LOCAL_DOC},
    {"forward_shard", undefined_shard, METH_VARARGS,
     "forward_shard($self, x, features, out, /)\n--\n\n"
     "For subclasses that need whole samples: a model-parallel rank's part of the output.\n\n"
     "`x` has a row of all the features of each of this rank's samples, and `features` is the\n"
     "range of output features that it holds. Fills and returns the matrix `out` unless None."},
    {"locate", HL_PY_METHOD(locate), METH_O,
     "locate($self, x, /)\n--\n\n"
     "For use in hooks: where `x`, the array that the hook was given, lies in the whole.\n\n"
     "The result has the `grid`, the whole array's `shape`, and the `index` of this rank's\n"
     "samples and flattened features, as a DistArray has. If the layer was called on a plain\n"
     "array, the grid is Grid('self') and `x` is the whole."},
    {"get_config", no_config, METH_NOARGS,
     "get_config($self, /)\n--\n\n"
     "For subclasses: the JSON-ready arguments of __init__, besides those of Layer's own."},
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
#define ARGUMENTS_DOC                                                                              \
    "`dtype` is float32 or float64. `layout` says how a DistArray is dealt to the ranks for "      \
    "this\n"                                                                                       \
    "layer: 'data_parallel' or 'model_parallel'. `device` is where to compute: 'cpu', 'cuda',\n"   \
    "'cuda:N', or 'auto' for wherever the input is. `name` defaults to one like 'layer0'."

static PyType_Slot layer_slots[] = {
    {Py_tp_doc,
     "Layer" SIGNATURE
     "The base of all layers. It checks inputs, redistributes DistArrays and saves.\n\n"
     "A subclass defines forward_local() and backward_local(), and where the defaults\n"
     "do not suit it, compute_output_dims(), check_dtype() and get_config().\n\n" ARGUMENTS_DOC},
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
    {Py_tp_doc,
     "UniformHash" SIGNATURE "LBANN's uniform hash layer.\n\n"
     "It returns uniform_hash() of each entry, and its gradient is zero.\n\n" ARGUMENTS_DOC},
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
