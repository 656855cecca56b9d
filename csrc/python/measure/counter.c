/* hashlayer.Counter */
#include "python/measure/measure.h"

#include <numpy/arrayscalars.h>

static int parse_value(PyObject *object, int64_t *value)
{
    if (!PyLong_Check(object) && PyArray_IsScalar(object, Bool)) {
        *value = PyArrayScalar_VAL(object, Bool);
        return 0;
    }
    if (!PyLong_Check(object) && !PyIndex_Check(object)) {
        PyErr_Format(PyExc_TypeError,
                     "value must be an integer, not %s: count in whole units, such as bytes",
                     Py_TYPE(object)->tp_name);
        return -1;
    }
    int overflow;
    *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow)
        PyErr_Format(PyExc_OverflowError,
                     "value must fit int64, but it is %s: count in larger units",
                     overflow > 0 ? "above 2**63 - 1" : "below -2**63");
    return *value == -1 && PyErr_Occurred() ? -1 : 0;
}

/* Inlined into `add` and `append`, where each nanosecond is a twentieth of the call. */
__attribute__((always_inline)) static inline PyObject *record(PyObject *self,
                                                              const hl_py_signature *signature,
                                                              bool append, PyObject *const *args,
                                                              Py_ssize_t nargs, PyObject *kwnames)
{
    enum { NAME, VALUE, MODES, COUNT };
    PyObject *given[COUNT];
    if (!kwnames && nargs >= signature->required && nargs <= COUNT) {
        for (int i = 0; i < COUNT; i++)
            given[i] = i < nargs ? args[i] : NULL;
    } else if (hl_py_parse(signature, args, nargs, kwnames, given) < 0) {
        return NULL;
    }
    hl_name name;
    int64_t value = 1;
    hl_modes modes = 0;
    if (hl_py_parse_name(given[NAME], &name) < 0 ||
        (given[VALUE] && parse_value(given[VALUE], &value) < 0) ||
        (given[MODES] && hl_py_parse_modes(given[MODES], &modes) < 0))
        return NULL;

    hl_tree *tree = &((hl_py_recorder *)self)->tree;
    hl_measure_status status = HL_MEASURE_NO_MEMORY;
    Py_BEGIN_CRITICAL_SECTION(self);
    int64_t node = hl_tree_child(tree, HL_ROOT, name);
    if (node != HL_NO_NODE)
        status = hl_node_record(&tree->nodes[node], (hl_update){value, append, modes});
    Py_END_CRITICAL_SECTION();

    if (status == HL_MEASURE_OK)
        Py_RETURN_NONE;
    if (status == HL_MEASURE_OVERFLOW)
        return hl_py_refuse(PyExc_OverflowError,
                            "adding %lld to %R would overflow int64, so nothing was added: "
                            "append a new item, or count in larger units",
                            (long long)value, given[NAME]);
    return PyErr_NoMemory();
}

static PyObject *counter_add(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames)
{
    static const hl_py_signature signature = {"add", .required = 1, .positional = 3,
                                              .names = {"name", "value", "modes"}};
    return record(self, &signature, false, args, nargs, kwnames);
}

static PyObject *counter_append(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                PyObject *kwnames)
{
    static const hl_py_signature signature = {"append", .required = 2, .positional = 3,
                                              .names = {"name", "value", "modes"}};
    return record(self, &signature, true, args, nargs, kwnames);
}

static int counter_init(PyObject *self, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"comm", NULL};
    PyObject *comm = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:Counter", keywords, &comm))
        return -1;
    return hl_py_recorder_reset((hl_py_recorder *)self,
                                (hl_py_recorder_options){.comm = hl_py_null_for_none(comm)});
}

static PyMethodDef methods[] = {
    {"add", HL_PY_METHOD(counter_add), METH_FASTCALL | METH_KEYWORDS,
     "add($self, /, name, value=1, modes=None)\n--\n\n"
     "Add the integer `value` to the last item of `name`, or make its first.\n\n"
     "A non-empty `modes` replaces the name's earlier ones. A sum beyond int64 raises\n"
     "OverflowError and changes nothing."},
    {"append", HL_PY_METHOD(counter_append), METH_FASTCALL | METH_KEYWORDS,
     "append($self, /, name, value, modes=None)\n--\n\n"
     "Start a new item of `name` with the integer `value`.\n\n"
     "A non-empty `modes` replaces the name's earlier ones."},
    HL_PY_RECORDER_METHODS,
    {NULL},
};

static PyGetSetDef getset[] = {HL_PY_RECORDER_COMM, {NULL}};

static PyType_Slot slots[] = {
    {Py_tp_doc,
     "Counter(comm=None)\n--\n\n"
     "Named int64 counts, recorded locally and combined across the ranks of `comm`.\n\n"
     "Each name holds a list of items. Its modes say how to combine them: any of\n"
     "'min', 'max', 'sum' (the default), 'mean', 'std', 'argmin', 'argmax' and\n"
     "'gather'. Recording sends nothing and is safe from several threads.\n\n" HL_PY_COMM_DOC},
    {Py_tp_init, counter_init},
    {Py_tp_methods, methods},
    {Py_tp_getset, getset},
    {Py_tp_traverse, hl_py_recorder_traverse},
    {Py_tp_clear, hl_py_recorder_release},
    {Py_tp_dealloc, hl_py_recorder_dealloc},
    {0, NULL},
};

PyType_Spec hl_py_counter_spec = {
    .name = "hashlayer.Counter",
    .basicsize = sizeof(hl_py_recorder),
    .flags =
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC,
    .slots = slots,
};
