/* A layer's data: how it is first given, and its attributes. */
#include "python/layers/fields.h"

#include "python/gpu.h"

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

int hl_layer_init(hl_layer *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"dtype", "layout", "device", "name", NULL};
    PyObject *dtype = (PyObject *)&PyFloatArrType_Type, *device_name = NULL, *name = Py_None;
    const char *layout = "data_parallel";
    int device;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|OsO$O:Layer", names, &dtype, &layout,
                                     &device_name, &name) ||
        hl_py_parse_device(device_name, &device) < 0)
        return -1;
    PyObject *first = hl_py_call(hl_layer_state(self), hl_callback_first_fields, "(OssO)", dtype,
                                 layout, hl_py_device_name(device).text, name);
    if (!first)
        return -1;
    bool is_first_call;
    Py_BEGIN_CRITICAL_SECTION(self);
    is_first_call = !self->itemsize;
    if (is_first_call) {
        for (int field = 0; field < HL_INPUT_DIMS; field++)
            self->fields[field] = Py_NewRef(PyTuple_GET_ITEM(first, field));
        self->device = device;
        self->itemsize = (int)PyDataType_ELSIZE((PyArray_Descr *)self->fields[HL_DTYPE]);
    }
    Py_END_CRITICAL_SECTION();
    Py_DECREF(first);
    if (!is_first_call)
        PyErr_Format(PyExc_TypeError, "this %s is initialised already: make a new one instead",
                     Py_TYPE(self)->tp_name);
    return is_first_call ? 0 : -1;
}

static PyObject *get_field(hl_layer *self, void *field)
{
    return hl_layer_check(self) < 0 ? NULL : hl_layer_get(self, (hl_layer_field)(uintptr_t)field);
}

static PyObject *checked_value(hl_layer *self, hl_layer_field field, PyObject *value)
{
    static const char *const names[] = {"name", "parents", "children", "weights"};
    if (field == HL_PLACEMENT)
        return Py_NewRef(value);
    return hl_py_call(hl_layer_state(self), hl_callback_check_field, "(Os)", value, names[field]);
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
    FIELD("dtype", NULL, HL_DTYPE, "The NumPy dtype of the output: float32 or float64."),
    FIELD("layout", NULL, HL_LAYOUT, "'data_parallel' or 'model_parallel'."),
    FIELD("device", NULL, HL_DEVICE, "'auto', 'cpu', 'cuda' or 'cuda:N'."),
    {"type", (getter)get_from_python, NULL, "The kind of layer, in words, such as 'uniform hash'.",
     (void *)hl_callback_layer_type},
    {"type_name", (getter)get_from_python, NULL, "The registry's name for this form of the layer.",
     (void *)hl_callback_layer_type_name},
    {"backprop_requirements", (getter)get_from_python, NULL,
     "What backward() needs, as a Backprop.", (void *)hl_callback_backprop_requirements},
    {"can_run_inplace", (getter)get_false, NULL, "Whether `out` may overlap the input.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};
