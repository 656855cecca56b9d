/* The merged messages under a Report. It makes Python objects only for the node asked about. */
#include "python/measure/measure.h"

#include "measure/merged.h"

#include <inttypes.h>

/* It never changes, so it needs no lock. It holds only bytes and numbers, so it is in no cycle. */
typedef struct {
    PyObject_HEAD
    PyObject *outline, *shapes, *details; /* bytes, which `merged` points into */
    Py_buffer summaries;                  /* a bytearray, but no address depends on what it holds */
    hl_merged merged;
} merged_object;

static const hl_merged *merged_of(PyObject *self)
{
    return &((merged_object *)self)->merged;
}

static int index_messages(merged_object *self, PyObject *summaries)
{
    hl_merged *merged = &self->merged;
    int64_t node_count;
    if (PyObject_GetBuffer(summaries, &self->summaries, PyBUF_SIMPLE) < 0 ||
        hl_py_parse_outline(self->outline, &merged->outline) < 0 ||
        hl_py_parse_shapes(self->shapes, &merged->shapes, &node_count) < 0 ||
        hl_py_parse_ledger(self->details, node_count, &merged->details) < 0)
        return -1;
    merged->summaries = self->summaries.buf;
    merged->summary_count = self->summaries.len / (Py_ssize_t)sizeof(hl_summary);
    return hl_py_measure_check(node_count == merged->outline.count ? hl_merged_index(merged)
                                                                   : HL_MEASURE_MALFORMED);
}

static PyObject *merged_new(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"", "", "", "", "", NULL};
    PyObject *outline, *shapes, *summaries, *details;
    int ranks;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "SSYSi:Merged", keywords, &outline, &shapes,
                                     &summaries, &details, &ranks))
        return NULL;
    merged_object *self = (merged_object *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->outline = Py_NewRef(outline);
    self->shapes = Py_NewRef(shapes);
    self->details = Py_NewRef(details);
    self->merged.ranks = ranks;
    if (index_messages(self, summaries) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void merged_dealloc(PyObject *object)
{
    merged_object *self = (merged_object *)object;
    PyTypeObject *type = Py_TYPE(self);
    hl_merged_free(&self->merged);
    PyBuffer_Release(&self->summaries);
    Py_DECREF(self->outline);
    Py_DECREF(self->shapes);
    Py_DECREF(self->details);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyObject *merged_reduce(PyObject *object, PyObject *Py_UNUSED(ignored))
{
    const merged_object *self = (merged_object *)object;
    return Py_BuildValue("(O(OOOOL))", Py_TYPE(object), self->outline, self->shapes,
                         self->summaries.obj, self->details, (long long)self->merged.ranks);
}

static int parse_node(const hl_merged *merged, PyObject *object, int64_t lowest, int64_t *node)
{
    *node = PyLong_AsLongLong(object);
    if (*node == -1 && PyErr_Occurred())
        return -1;
    if (*node >= lowest && *node < merged->outline.count)
        return 0;
    PyErr_Format(PyExc_IndexError, "there is no node %R", object);
    return -1;
}

/* Steals `item`. If it is NULL, drops the list. */
static void set_or_drop(PyObject **list, Py_ssize_t i, PyObject *item)
{
    if (item)
        PyList_SET_ITEM(*list, i, item);
    else
        Py_CLEAR(*list);
}

static PyObject *merged_children(PyObject *self, PyObject *argument)
{
    const hl_merged *merged = merged_of(self);
    int64_t parent;
    if (parse_node(merged, argument, HL_ROOT, &parent) < 0)
        return NULL;
    PyObject *children = PyDict_New();
    for (int64_t node = merged->first_child[parent + 1]; children && node != HL_NO_NODE;
         node = merged->next_sibling[node]) {
        hl_name name = hl_outline_name(&merged->outline, node);
        PyObject *key = PyUnicode_DecodeUTF8(name.bytes, name.size, NULL);
        PyObject *value = key ? PyLong_FromLongLong(node) : NULL;
        if (!value || PyDict_SetItem(children, key, value) < 0)
            Py_CLEAR(children);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return children;
}

static PyObject *merged_modes(PyObject *self, PyObject *argument)
{
    const hl_merged *merged = merged_of(self);
    int64_t node;
    if (parse_node(merged, argument, 0, &node) < 0)
        return NULL;
    return hl_py_mode_names(hl_shape_modes(&merged->shapes[node]));
}

/* Python has no public way to take a wide integer but as text. */
static PyObject *wide_integer(bool negative, uint32_t high, unsigned __int128 low)
{
    if (high == 0 && low <= INT64_MAX)
        return PyLong_FromLongLong(negative ? -(int64_t)low : (int64_t)low);
    char text[48];
    PyOS_snprintf(text, sizeof text, "%c%" PRIx32 "%016" PRIx64 "%016" PRIx64, negative ? '-' : '+',
                  high, (uint64_t)(low >> 64), (uint64_t)low);
    return PyLong_FromString(text, NULL, 16);
}

typedef enum { COUNT, LEAST, MOST, SUM, SQUARES, ARGMIN, ARGMAX, FIELD_COUNT } field;

static PyObject *field_of(const hl_summary *summary, field which)
{
    switch (which) {
    case LEAST:
        return PyLong_FromLongLong(summary->min);
    case MOST:
        return PyLong_FromLongLong(summary->max);
    case SUM: {
        bool negative = summary->sum >> 127;
        return wide_integer(negative, 0, negative ? -summary->sum : summary->sum);
    }
    case SQUARES:
        return wide_integer(false, summary->squares_high, summary->squares);
    case ARGMIN:
        return PyLong_FromUnsignedLong(summary->argmin);
    case ARGMAX:
        return PyLong_FromUnsignedLong(summary->argmax);
    default:
        return PyLong_FromUnsignedLong(summary->count);
    }
}

static PyObject *merged_column(PyObject *self, PyObject *args)
{
    static const char *const names[FIELD_COUNT] = {"count",   "min",    "max",   "sum",
                                                   "squares", "argmin", "argmax"};
    const hl_merged *merged = merged_of(self);
    PyObject *argument;
    const char *name;
    int64_t node;
    if (!PyArg_ParseTuple(args, "Os:column", &argument, &name) ||
        parse_node(merged, argument, 0, &node) < 0)
        return NULL;
    field which = COUNT;
    while (which < FIELD_COUNT && strcmp(name, names[which]) != 0)
        which++;
    if (which == FIELD_COUNT)
        return PyErr_Format(PyExc_ValueError, "a summary has no field '%s'", name);

    int64_t count = merged->shapes[node].items, start = merged->summary_starts[node];
    PyObject *column = PyList_New(count);
    for (int64_t i = 0; column && i < count; i++)
        set_or_drop(&column, i, field_of(&merged->summaries[start + i], which));
    return column;
}

static PyObject *merged_ranks(PyObject *self, PyObject *argument)
{
    const hl_merged *merged = merged_of(self);
    int64_t node;
    if (parse_node(merged, argument, 0, &node) < 0)
        return NULL;
    bool listed = merged->shapes[node].lacking;
    int64_t start = merged->detail_starts[node];
    int64_t count = listed ? merged->detail_starts[node + 1] - start : merged->ranks;
    PyObject *ranks = PyList_New(count);
    for (int64_t i = 0; ranks && i < count; i++)
        set_or_drop(&ranks, i,
                    PyLong_FromLongLong(listed ? merged->detail_records[start + i]->rank : i));
    return ranks;
}

static PyObject *gathered_item(const hl_merged *merged, int64_t node, int64_t item)
{
    int64_t next = merged->detail_starts[node], end = merged->detail_starts[node + 1];
    PyObject *values = PyList_New(merged->ranks);
    for (int64_t rank = 0; values && rank < merged->ranks; rank++) {
        bool has_node = next < end && merged->detail_records[next]->rank == rank;
        const hl_record *record = has_node ? merged->detail_records[next++] : NULL;
        set_or_drop(&values, rank,
                    record && item < record->count ? PyLong_FromLongLong(record->items[item])
                                                   : Py_NewRef(Py_None));
    }
    return values;
}

static PyObject *merged_gathered(PyObject *self, PyObject *argument)
{
    const hl_merged *merged = merged_of(self);
    int64_t node;
    if (parse_node(merged, argument, 0, &node) < 0)
        return NULL;
    PyObject *items = PyList_New(merged->shapes[node].items);
    for (int64_t i = 0; items && i < merged->shapes[node].items; i++)
        set_or_drop(&items, i, gathered_item(merged, node, i));
    return items;
}

static PyObject *merged_size(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromLongLong(merged_of(self)->ranks);
}

static PyMethodDef methods[] = {
    {"children", merged_children, METH_O,
     "children($self, node, /)\n--\n\nA dict from name to node, in order. The root is node -1."},
    {"modes", merged_modes, METH_O,
     "modes($self, node, /)\n--\n\nThe names of the node's modes; none for the default."},
    {"column", merged_column, METH_VARARGS,
     "column($self, node, field, /)\n--\n\nOne field of the summary of each item."},
    {"ranks", merged_ranks, METH_O, "ranks($self, node, /)\n--\n\nThe ranks that have an item."},
    {"gathered", merged_gathered, METH_O,
     "gathered($self, node, /)\n--\n\nFor each item, each rank's value or None."},
    {"__reduce__", merged_reduce, METH_NOARGS, "__reduce__($self, /)\n--\n\nFor pickle."},
    {NULL},
};

static PyGetSetDef getset[] = {{"size", merged_size, NULL, "The number of ranks.", NULL}, {NULL}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Merged(outline, shapes, summaries, details, size, /)\n--\n\n"
                "The merged messages of an aggregation over `size` ranks."},
    {Py_tp_new, merged_new},
    {Py_tp_dealloc, merged_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, getset},
    {0, NULL},
};

PyType_Spec hl_py_merged_spec = {
    .name = "hashlayer._core.Merged",
    .basicsize = sizeof(merged_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
