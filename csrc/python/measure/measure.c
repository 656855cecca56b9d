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

int hl_py_parse_outline(PyObject *message, hl_outline *outline)
{
    return hl_py_measure_check(
        hl_outline_parse(PyBytes_AS_STRING(message), PyBytes_GET_SIZE(message), outline));
}

int hl_py_parse_ledger(PyObject *message, int64_t node_count, hl_ledger *ledger)
{
    return hl_py_measure_check(
        hl_ledger_parse(PyBytes_AS_STRING(message), PyBytes_GET_SIZE(message), node_count, ledger));
}

int hl_py_parse_shapes(PyObject *message, const hl_shape **shapes, int64_t *node_count)
{
    size_t size = (size_t)PyBytes_GET_SIZE(message);
    *shapes = (const hl_shape *)PyBytes_AS_STRING(message);
    *node_count = (int64_t)(size / sizeof(hl_shape));
    return hl_py_measure_check(size % sizeof(hl_shape) ? HL_MEASURE_MALFORMED : HL_MEASURE_OK);
}

static PyObject *outline_of(const hl_tree *tree)
{
    PyObject *message = PyBytes_FromStringAndSize(NULL, hl_outline_size(tree));
    if (message)
        hl_outline_write(tree, PyBytes_AS_STRING(message));
    return message;
}

/*
 * glibc returns free memory to the kernel once there is twice the largest block it has seen freed
 * (see mallopt(3)). An aggregation's messages add up to more than twice the largest, so each call
 * would fault them all in again, which takes two thirds of its time. Freeing one untouched block of
 * about their total prevents that. The cap bounds what the process then keeps.
 */
static void keep_heap_warm(size_t ledger_size)
{
    const size_t total = 8 * ledger_size, cap = (size_t)4 << 20;
    PyMem_RawFree(PyMem_RawMalloc(total < cap ? total : cap));
}

static PyObject *take_snapshot(PyObject *module, PyObject *args)
{
    PyObject *recorder, *outline, *ledger, **types = hl_py_module_state(module)->objects;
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
    outline = outline_of(tree);
    ledger = outline ? PyBytes_FromStringAndSize(NULL, hl_ledger_size(tree)) : NULL;
    if (ledger)
        hl_ledger_write(tree, rank, PyBytes_AS_STRING(ledger));
    Py_END_CRITICAL_SECTION();
    if (ledger)
        keep_heap_warm((size_t)PyBytes_GET_SIZE(ledger));
    return Py_BuildValue("(NN)", outline, ledger);
}

static PyObject *unite_outlines(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *messages;
    if (!PyArg_ParseTuple(args, "S:unite_outlines", &messages))
        return NULL;
    hl_tree tree = {0};
    hl_measure_status status =
        hl_outline_unite(&tree, PyBytes_AS_STRING(messages), PyBytes_GET_SIZE(messages));
    PyObject *united = hl_py_measure_check(status) < 0 ? NULL : outline_of(&tree);
    hl_tree_clear(&tree);
    return united;
}

static PyObject *align_ledger(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *ledger_message, *own_message, *shared_message;
    hl_outline own, shared;
    hl_ledger ledger;
    if (!PyArg_ParseTuple(args, "SSS:align_ledger", &ledger_message, &own_message,
                          &shared_message) ||
        hl_py_parse_outline(own_message, &own) < 0 ||
        hl_py_parse_outline(shared_message, &shared) < 0 ||
        hl_py_parse_ledger(ledger_message, own.count, &ledger) < 0)
        return NULL;
    int64_t *places = PyMem_New(int64_t, own.count);
    if (!places)
        return PyErr_NoMemory();

    hl_tree missing = {0};
    PyObject *result = NULL;
    bool located = hl_py_measure_check(hl_outline_locate(&own, &shared, places, &missing)) == 0;
    if (located && missing.count > 0) {
        result = Py_BuildValue("(yN)", "", outline_of(&missing));
    } else if (located) {
        PyObject *aligned = PyBytes_FromStringAndSize(NULL, PyBytes_GET_SIZE(ledger_message));
        if (aligned)
            hl_ledger_renumber(ledger, places, PyBytes_AS_STRING(aligned));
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

static PyObject *propose_shapes(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *ledger_message, *outline_message;
    hl_outline outline;
    hl_ledger ledger;
    if (!PyArg_ParseTuple(args, "SS:propose_shapes", &ledger_message, &outline_message) ||
        hl_py_parse_outline(outline_message, &outline) < 0 ||
        hl_py_parse_ledger(ledger_message, outline.count, &ledger) < 0)
        return NULL;
    PyObject *shapes = new_bytearray(outline.count, sizeof(hl_shape));
    if (shapes && outline.count > 0)
        hl_ledger_propose(ledger, (hl_shape *)PyByteArray_AS_STRING(shapes), outline.count);
    return shapes;
}

static PyObject *summaries_of(hl_ledger ledger, const hl_shape *shapes, int64_t node_count)
{
    int64_t *starts = PyMem_New(int64_t, node_count + 1);
    if (!starts)
        return PyErr_NoMemory();
    PyObject *summaries = NULL;
    if (hl_py_measure_check(hl_summary_starts(shapes, node_count, starts)) == 0)
        summaries = new_bytearray(starts[node_count], sizeof(hl_summary));
    if (summaries) {
        hl_summary *first = (hl_summary *)PyByteArray_AS_STRING(summaries);
        if (hl_py_measure_check(hl_summary_write(ledger, starts, node_count, first)) < 0)
            Py_CLEAR(summaries);
    }
    PyMem_Free(starts);
    return summaries;
}

static PyObject *details_of(hl_ledger ledger, const hl_shape *shapes, int64_t node_count)
{
    if (!hl_shapes_need_details(shapes, node_count))
        Py_RETURN_NONE;
    PyObject *details = PyBytes_FromStringAndSize(NULL, hl_ledger_details(ledger, shapes, NULL));
    if (details)
        hl_ledger_details(ledger, shapes, PyBytes_AS_STRING(details));
    return details;
}

static PyObject *summarize_ledger(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *ledger_message, *shapes_message;
    const hl_shape *shapes;
    int64_t node_count;
    hl_ledger ledger;
    if (!PyArg_ParseTuple(args, "SS:summarize_ledger", &ledger_message, &shapes_message) ||
        hl_py_parse_shapes(shapes_message, &shapes, &node_count) < 0 ||
        hl_py_parse_ledger(ledger_message, node_count, &ledger) < 0)
        return NULL;
    PyObject *summaries = summaries_of(ledger, shapes, node_count);
    if (!summaries)
        return NULL;
    return Py_BuildValue("(NN)", summaries, details_of(ledger, shapes, node_count));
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
     "The outline and the ledger of a Counter or a Timer, as of one instant."},
    {"unite_outlines", unite_outlines, METH_VARARGS,
     "unite_outlines($module, outlines, /)\n--\n\n"
     "One outline with the names of several that are laid end to end, in order of first use."},
    {"align_ledger", align_ledger, METH_VARARGS,
     "align_ledger($module, ledger, own, shared, /)\n--\n\n"
     "(the ledger in the numbering of `shared`, b''), or (b'', an outline of what that lacks)."},
    {"propose_shapes", propose_shapes, METH_VARARGS,
     "propose_shapes($module, ledger, outline, /)\n--\n\n"
     "This rank's shapes, as int64 to reduce by maximum."},
    {"summarize_ledger", summarize_ledger, METH_VARARGS,
     "summarize_ledger($module, ledger, shapes, /)\n--\n\n"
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
        hl_py_add_type(module, &hl_py_merged_spec, HL_MERGED_TYPE) < 0 ||
        PyModule_AddIntConstant(module, "SUMMARY_SIZE", sizeof(hl_summary)) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
