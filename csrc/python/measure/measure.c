/*
 * The steps of an aggregation, as functions from messages to messages. _measure/collectives.py
 * puts MPI between them. A bytearray is returned where MPI reduces in place.
 */
#include "python/measure/measure.h"

int hl_py_measure_check(hl_measure_status status)
{
    switch (status) {
    case HL_MEASURE_OK:
        return 0;
    case HL_MEASURE_NO_MEMORY:
        PyErr_NoMemory();
        break;
    case HL_MEASURE_OVERFLOW:
        PyErr_SetString(PyExc_OverflowError, "an item would overflow int64: append a new one");
        break;
    case HL_MEASURE_MALFORMED:
        PyErr_SetString(PyExc_ValueError, "a message of measurements is malformed: run the same "
                                          "release of hashlayer on every rank");
        break;
    case HL_MEASURE_NOT_STARTED:
        PyErr_SetString(PyExc_ValueError, "there is nothing to stop, as no measurement is running "
                                          "on this thread: call start(name) first");
        break;
    }
    return -1;
}

/* Each parser borrows from a bytes object, which cannot change once it is checked. */
static int parse_names(PyObject *message, hl_names *names)
{
    return hl_py_measure_check(
        hl_names_parse(PyBytes_AS_STRING(message), PyBytes_GET_SIZE(message), names));
}

static int parse_values(PyObject *message, int64_t node_count, hl_values *values)
{
    return hl_py_measure_check(
        hl_values_parse(PyBytes_AS_STRING(message), PyBytes_GET_SIZE(message), node_count, values));
}

static int parse_plans(PyObject *message, const hl_node_plan **plans, int64_t *node_count)
{
    size_t size = (size_t)PyBytes_GET_SIZE(message);
    *plans = (const hl_node_plan *)PyBytes_AS_STRING(message);
    *node_count = (int64_t)(size / sizeof(hl_node_plan));
    return hl_py_measure_check(size % sizeof(hl_node_plan) ? HL_MEASURE_MALFORMED : HL_MEASURE_OK);
}

static PyObject *names_of(const hl_tree *tree)
{
    PyObject *message = PyBytes_FromStringAndSize(NULL, hl_names_size(tree));
    if (message)
        hl_names_write(tree, PyBytes_AS_STRING(message));
    return message;
}

static PyObject *take_snapshot(PyObject *module, PyObject *args)
{
    PyObject *recorder, *names, *values, **types = hl_py_module_state(module)->objects;
    int rank;
    if (!PyArg_ParseTuple(args, "Oi:take_snapshot", &recorder, &rank))
        return NULL;
    if (!PyObject_TypeCheck(recorder, (PyTypeObject *)types[HL_COUNTER_TYPE]) &&
        !PyObject_TypeCheck(recorder, (PyTypeObject *)types[HL_TIMER_TYPE]))
        return PyErr_Format(PyExc_TypeError, "expected a Counter or a Timer, not %s",
                            Py_TYPE(recorder)->tp_name);

    /* Allocating bytes runs no Python code, so the tree holds still. */
    const hl_tree *tree = &((hl_py_recorder *)recorder)->tree;
    Py_BEGIN_CRITICAL_SECTION(recorder);
    names = names_of(tree);
    values = names ? PyBytes_FromStringAndSize(NULL, hl_values_size(tree)) : NULL;
    if (values)
        hl_values_write(tree, rank, PyBytes_AS_STRING(values));
    Py_END_CRITICAL_SECTION();
    return Py_BuildValue("(NN)", names, values);
}

static PyObject *take_trace(PyObject *module, PyObject *args)
{
    PyObject *timer, *names = NULL, *events = NULL;
    if (!PyArg_ParseTuple(args, "O!:take_trace", hl_py_module_state(module)->objects[HL_TIMER_TYPE],
                          &timer))
        return NULL;
    const hl_py_recorder *recorder = (hl_py_recorder *)timer;
    hl_trace trace;
    Py_BEGIN_CRITICAL_SECTION(timer);
    trace = recorder->running.trace;
    names = trace.events ? names_of(&recorder->tree) : NULL;
    if (names)
        events = PyBytes_FromStringAndSize(NULL, hl_trace_kept(&trace) * (int64_t)sizeof(hl_event));
    if (events)
        hl_trace_read(&trace, (hl_event *)PyBytes_AS_STRING(events));
    Py_END_CRITICAL_SECTION();
    if (!trace.events)
        Py_RETURN_NONE;
    return Py_BuildValue("(NNL)", names, events, (long long)(trace.count - hl_trace_kept(&trace)));
}

/* Returns the dict of `parent`'s children, borrowed from `index`, and makes it if there is none. */
static PyObject *children_of(PyObject *index, int64_t parent)
{
    PyObject *key = PyLong_FromLongLong(parent), *empty = key ? PyDict_New() : NULL;
    PyObject *children = empty ? PyDict_SetDefault(index, key, empty) : NULL;
    Py_XDECREF(empty);
    Py_XDECREF(key);
    return children;
}

static int add_child(PyObject *children, hl_name text, int64_t node)
{
    PyObject *name = PyUnicode_DecodeUTF8(text.bytes, text.size, NULL);
    PyObject *number = name ? PyLong_FromLongLong(node) : NULL;
    int result = number ? PyDict_SetItem(children, name, number) : -1;
    Py_XDECREF(number);
    Py_XDECREF(name);
    return result;
}

static PyObject *index_names(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *message;
    hl_names names;
    if (!PyArg_ParseTuple(args, "S:index_names", &message) || parse_names(message, &names) < 0)
        return NULL;
    PyObject *index = PyDict_New(), *siblings = NULL;
    for (int64_t node = 0; index && node < names.count; node++) {
        if (node == 0 || names.entries[node].parent != names.entries[node - 1].parent)
            siblings = children_of(index, names.entries[node].parent);
        if (!siblings || add_child(siblings, hl_names_get(&names, node), node) < 0)
            Py_CLEAR(index);
    }
    return index;
}

static PyObject *unite_names(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *messages;
    if (!PyArg_ParseTuple(args, "S:unite_names", &messages))
        return NULL;
    hl_tree tree = {0};
    hl_measure_status status =
        hl_names_unite(&tree, PyBytes_AS_STRING(messages), PyBytes_GET_SIZE(messages));
    PyObject *united = hl_py_measure_check(status) < 0 ? NULL : names_of(&tree);
    hl_tree_clear(&tree);
    return united;
}

static PyObject *align_values(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *values_message, *own_message, *shared_message;
    hl_names own, shared;
    hl_values values;
    if (!PyArg_ParseTuple(args, "SSS:align_values", &values_message, &own_message,
                          &shared_message) ||
        parse_names(own_message, &own) < 0 || parse_names(shared_message, &shared) < 0 ||
        parse_values(values_message, own.count, &values) < 0)
        return NULL;
    int64_t *places = PyMem_New(int64_t, own.count);
    if (!places)
        return PyErr_NoMemory();

    hl_tree missing = {0};
    PyObject *result = NULL;
    bool located = hl_py_measure_check(hl_names_locate(&own, &shared, places, &missing)) == 0;
    if (located && missing.count > 0) {
        result = Py_BuildValue("(yN)", "", names_of(&missing));
    } else if (located) {
        PyObject *aligned = PyBytes_FromStringAndSize(NULL, PyBytes_GET_SIZE(values_message));
        if (aligned)
            hl_values_renumber(values, places, PyBytes_AS_STRING(aligned));
        result = Py_BuildValue("(Ny)", aligned, "");
    }
    hl_tree_clear(&missing);
    PyMem_Free(places);
    return result;
}

/* PyByteArray_FromStringAndSize reads an unset field when memory runs out, in Python 3.11. */
static PyObject *new_bytearray(int64_t count, size_t item_size)
{
    PyObject *array = PyByteArray_FromStringAndSize(NULL, 0);
    if (array && PyByteArray_Resize(array, count * (int64_t)item_size) < 0)
        Py_CLEAR(array);
    return array;
}

static PyObject *propose_plans(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *values_message, *names_message;
    hl_names names;
    hl_values values;
    if (!PyArg_ParseTuple(args, "SS:propose_plans", &values_message, &names_message) ||
        parse_names(names_message, &names) < 0 ||
        parse_values(values_message, names.count, &values) < 0)
        return NULL;
    PyObject *plans = new_bytearray(names.count, sizeof(hl_node_plan));
    if (plans && names.count > 0)
        hl_values_propose(values, (hl_node_plan *)PyByteArray_AS_STRING(plans), names.count);
    return plans;
}

static PyObject *summaries_of(hl_values values, const hl_node_plan *plans, int64_t node_count,
                              bool timed)
{
    hl_summary_layout layout = {plans, node_count, timed, PyMem_New(int64_t, node_count + 1)};
    if (!layout.starts)
        return PyErr_NoMemory();
    PyObject *summaries = NULL;
    if (hl_py_measure_check(hl_summary_lay_out(layout)) == 0)
        summaries = new_bytearray(layout.starts[node_count], sizeof(hl_summary));
    if (summaries) {
        hl_summary *first = (hl_summary *)PyByteArray_AS_STRING(summaries);
        if (hl_py_measure_check(hl_summary_write(values, layout, first)) < 0)
            Py_CLEAR(summaries);
    }
    PyMem_Free(layout.starts);
    return summaries;
}

static PyObject *details_of(hl_values values, const hl_node_plan *plans, int64_t node_count)
{
    if (!hl_plans_need_details(plans, node_count))
        Py_RETURN_NONE;
    PyObject *details = PyBytes_FromStringAndSize(NULL, hl_values_details(values, plans, NULL));
    if (details)
        hl_values_details(values, plans, PyBytes_AS_STRING(details));
    return details;
}

static PyObject *summarize_values(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *values_message, *plans_message;
    const hl_node_plan *plans;
    int64_t node_count;
    hl_values values;
    int timed;
    if (!PyArg_ParseTuple(args, "SSp:summarize_values", &values_message, &plans_message, &timed) ||
        parse_plans(plans_message, &plans, &node_count) < 0 ||
        parse_values(values_message, node_count, &values) < 0)
        return NULL;
    PyObject *summaries = summaries_of(values, plans, node_count, timed);
    if (!summaries)
        return NULL;
    return Py_BuildValue("(NN)", summaries, details_of(values, plans, node_count));
}

static PyObject *combine_summaries(PyObject *Py_UNUSED(module), PyObject *args)
{
    Py_buffer from, into;
    PyObject *datatype;
    if (!PyArg_ParseTuple(args, "y*w*O:combine_summaries", &from, &into, &datatype))
        return NULL;
    const Py_ssize_t size = sizeof(hl_summary);
    bool fit = from.len == into.len && from.len % size == 0;
    if (fit)
        hl_summary_combine(from.buf, into.buf, from.len / size);
    PyBuffer_Release(&from);
    PyBuffer_Release(&into);
    if (hl_py_measure_check(fit ? HL_MEASURE_OK : HL_MEASURE_MALFORMED) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"take_snapshot", take_snapshot, METH_VARARGS,
     "take_snapshot($module, recorder, rank, /)\n--\n\n"
     "The names and the values of a Counter or a Timer, as of one instant."},
    {"take_trace", take_trace, METH_VARARGS,
     "take_trace($module, timer, /)\n--\n\n"
     "A Timer's names, its events and how many it has overwritten, or None if it keeps none."},
    {"index_names", index_names, METH_VARARGS,
     "index_names($module, names, /)\n--\n\n"
     "{parent: {name: node}}, for each node that has children."},
    {"unite_names", unite_names, METH_VARARGS,
     "unite_names($module, names, /)\n--\n\n"
     "The names of several messages that are laid end to end, in order of first use."},
    {"align_values", align_values, METH_VARARGS,
     "align_values($module, values, own, shared, /)\n--\n\n"
     "(the values in the numbering of `shared`, b''), or (b'', the names that it lacks)."},
    {"propose_plans", propose_plans, METH_VARARGS,
     "propose_plans($module, values, names, /)\n--\n\n"
     "This rank's plans, as int64 to reduce by maximum."},
    {"summarize_values", summarize_values, METH_VARARGS,
     "summarize_values($module, values, plans, timed, /)\n--\n\n"
     "This rank's summaries, and its details, which are None on all ranks or on none."},
    {"combine_summaries", combine_summaries, METH_VARARGS,
     "combine_summaries($module, source, into, datatype, /)\n--\n\n"
     "The reduction of summaries, in the form that MPI.Op.Create takes."},
    {NULL},
};

int hl_py_measure_exec(PyObject *module)
{
    if (hl_py_add_type(module, &hl_py_counter_spec, HL_COUNTER_TYPE) < 0 ||
        hl_py_add_type(module, &hl_py_timer_spec, HL_TIMER_TYPE) < 0 ||
        hl_py_add_type(module, &hl_py_timer_scope_spec, HL_TIMER_SCOPE_TYPE) < 0 ||
        PyModule_AddIntConstant(module, "SUMMARY_SIZE", sizeof(hl_summary)) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
