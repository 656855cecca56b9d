/* A layer's data: how it is first given, and its attributes. */
#include "python/layers/fields.h"

#include <strings.h>

#include "python/gpu.h"

static const char *const layouts[] = {"data_parallel", "model_parallel"};

int hl_layer_check(hl_layer *self)
{
    if (self->itemsize)
        return 0;
    PyErr_Format(PyExc_TypeError, "this %s is not initialised: call super().__init__() first",
                 Py_TYPE(self)->tp_name);
    return -1;
}

PyObject *hl_layer_get(hl_layer *self, hl_layer_field field)
{
    PyObject *value;
    Py_BEGIN_CRITICAL_SECTION(self);
    value = Py_NewRef(self->fields[field] ? self->fields[field] : Py_None);
    Py_END_CRITICAL_SECTION();
    return value;
}

void hl_layer_set(hl_layer *self, hl_layer_field field, PyObject *value)
{
    PyObject *old;
    Py_BEGIN_CRITICAL_SECTION(self);
    old = self->fields[field];
    self->fields[field] = value;
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(old);
}

static int parse_itemsize(PyObject *given)
{
    PyArray_Descr *dtype;
    if (!given)
        return 4;
    if (!PyArray_DescrConverter(given, &dtype))
        return -1;
    int size = dtype->type_num == NPY_FLOAT ? 4 : dtype->type_num == NPY_DOUBLE ? 8 : -1;
    if (size < 0)
        PyErr_Format(PyExc_TypeError, "a layer's dtype must be float32 or float64, not %S", dtype);
    Py_DECREF(dtype);
    return size;
}

static int parse_layout(const char *name)
{
    for (int i = 0; i < 2; i++)
        if (strcasecmp(name, layouts[i]) == 0)
            return i;
    PyErr_Format(PyExc_ValueError, "layout must be '%s' or '%s', not '%s'", layouts[0], layouts[1],
                 name);
    return -1;
}

static PyObject *checked_name(PyObject *name)
{
    if (!PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError, "a layer's name must be a str, not %s",
                            Py_TYPE(name)->tp_name);
    if (PyUnicode_GET_LENGTH(name) == 0)
        return PyErr_Format(PyExc_ValueError, "a layer's name must not be empty");
    return PyUnicode_FromObject(name);
}

int hl_layer_init(hl_layer *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"dtype", "layout", "device", "name", NULL};
    PyObject *dtype = NULL, *device_name = NULL, *name = Py_None;
    const char *layout_name = layouts[0];
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|OsO$O:Layer", names, &dtype, &layout_name,
                                     &device_name, &name))
        return -1;
    int device, itemsize = parse_itemsize(dtype);
    int layout = itemsize < 0 ? -1 : parse_layout(layout_name);
    if (layout < 0 || hl_py_parse_device(device_name, &device) < 0)
        return -1;

    PyObject *first[HL_WEIGHTS + 1];
    first[HL_NAME] =
        name != Py_None ? checked_name(name)
                        : PyUnicode_FromFormat("layer%lld", hl_layer_state(self)->unnamed_layers++);
    for (int i = HL_PARENTS; i <= HL_WEIGHTS; i++)
        first[i] = first[i - 1] ? PyList_New(0) : NULL;
    bool stored = false;
    Py_BEGIN_CRITICAL_SECTION(self);
    if (first[HL_WEIGHTS] && !self->itemsize) {
        memcpy(self->fields, first, sizeof first);
        self->model_parallel = layout;
        self->device = device;
        self->itemsize = itemsize;
        stored = true;
    }
    Py_END_CRITICAL_SECTION();
    if (stored)
        return 0;
    if (first[HL_WEIGHTS])
        PyErr_Format(PyExc_TypeError, "this %s is initialised already: make a new one instead",
                     Py_TYPE(self)->tp_name);
    for (int i = 0; i <= HL_WEIGHTS; i++)
        Py_XDECREF(first[i]);
    return -1;
}

static PyObject *get_field(hl_layer *self, void *field)
{
    return hl_layer_check(self) < 0 ? NULL : hl_layer_get(self, (hl_layer_field)(uintptr_t)field);
}

static PyObject *checked_value(hl_layer *self, hl_layer_field field, PyObject *value)
{
    if (field == HL_NAME)
        return checked_name(value);
    if (field == HL_PLACEMENT)
        return Py_NewRef(value);
    const char *what = field == HL_WEIGHTS   ? "weights"
                       : field == HL_PARENTS ? "parents"
                                             : "children";
    return hl_py_call(hl_layer_state(self), hl_callback_check_links, "(Os)", value, what);
}

static int set_field(hl_layer *self, PyObject *value, void *closure)
{
    hl_layer_field field = (hl_layer_field)(uintptr_t)closure;
    if (!value) {
        PyErr_SetString(PyExc_AttributeError, "a layer's attributes cannot be deleted");
        return -1;
    }
    PyObject *checked = hl_layer_check(self) < 0 ? NULL : checked_value(self, field, value);
    if (checked)
        hl_layer_set(self, field, checked);
    return checked ? 0 : -1;
}

static PyObject *get_dtype(hl_layer *self, void *Py_UNUSED(closure))
{
    if (hl_layer_check(self) < 0)
        return NULL;
    return (PyObject *)PyArray_DescrFromType(self->itemsize == 4 ? NPY_FLOAT : NPY_DOUBLE);
}

static PyObject *get_layout(hl_layer *self, void *Py_UNUSED(closure))
{
    return hl_layer_check(self) < 0 ? NULL : PyUnicode_FromString(layouts[self->model_parallel]);
}

static PyObject *get_device(hl_layer *self, void *Py_UNUSED(closure))
{
    return hl_layer_check(self) < 0 ? NULL
                                    : PyUnicode_FromString(hl_py_device_name(self->device).text);
}

static PyObject *get_from_python(hl_layer *self, void *callback)
{
    return hl_py_call(hl_layer_state(self), (hl_callback)(uintptr_t)callback, "(O)", self);
}

static PyObject *get_false(hl_layer *Py_UNUSED(self), void *Py_UNUSED(closure))
{
    Py_RETURN_FALSE;
}

#define FIELD(name, set, field, doc)                                                               \
    {                                                                                              \
        name, (getter)get_field, (setter)(set), doc, (void *)(field)                               \
    }

PyGetSetDef hl_layer_attributes[] = {
    FIELD("name", set_field, HL_NAME, "The layer's name. The default is layer0, layer1, ..."),
    FIELD("parents", set_field, HL_PARENTS, "A list of the names of the layers that feed this."),
    FIELD("children", set_field, HL_CHILDREN, "A list of the names of the layers that this feeds."),
    FIELD("weights", set_field, HL_WEIGHTS, "A list of the Weights attached to the layer."),
    FIELD("input_dims", NULL, HL_INPUT_DIMS, "One input sample's shape, or None before setup()."),
    FIELD("output_dims", NULL, HL_OUTPUT_DIMS,
          "One output sample's shape, or None before setup()."),
    FIELD("_input_placement", set_field, HL_PLACEMENT, "Where the last DistArray input lay."),
    {"dtype", (getter)get_dtype, NULL, "The NumPy dtype of the output: float32 or float64.", NULL},
    {"layout", (getter)get_layout, NULL, "'data_parallel' or 'model_parallel'.", NULL},
    {"device", (getter)get_device, NULL, "'auto', 'cpu', 'cuda' or 'cuda:N'.", NULL},
    {"type", (getter)get_from_python, NULL, "The kind of layer, in words, such as 'uniform hash'.",
     (void *)hl_callback_layer_type},
    {"type_name", (getter)get_from_python, NULL, "The registry's name for this form of the layer.",
     (void *)hl_callback_layer_type_name},
    {"backprop_requirements", (getter)get_from_python, NULL,
     "What backward() needs, as a Backprop.", (void *)hl_callback_backprop_requirements},
    {"can_run_inplace", (getter)get_false, NULL, "Whether `out` may overlap the input.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};
