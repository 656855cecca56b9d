/* Opens each column of a call, whatever its container, and hashes them side by side. */
#include "python/ops/ids.h"

/* What a part's chunks refer to. */
typedef struct {
    int ndim; /* 0 for one ID, which goes with every position of the other parts */
    int64_t shape[HL_MAX_DIMS];
    hl_id_chunk chunk; /* the only one, or the one that was collected last */
    hl_py_arrow arrow;
    hl_py_collector *collector;
    PyObject *listed;  /* owned: the IDs of a range that is too wide to compute */
    hl_column entries; /* of an array whose IDs must be collected */
    hl_py_array array, mask;
} source;

/* 1 if the range's first two IDs and its last are int64, 0 if not, or -1. */
static int describe_range(PyObject *range, hl_column *column)
{
    *column = (hl_column){.kind = HL_RANGE, .count = PyObject_Size(range)};
    int64_t places[3] = {0, column->count > 1, column->count - 1}, ids[3] = {0};
    for (int i = 0; i < 3 && column->count > 0; i++) {
        PyObject *id = PySequence_GetItem(range, places[i]);
        if (!id)
            return -1;
        int overflow;
        ids[i] = PyLong_AsLongLongAndOverflow(id, &overflow);
        Py_DECREF(id);
        if (overflow)
            return 0;
    }
    column->begin = ids[0];
    column->step = (int64_t)((uint64_t)ids[1] - ids[0]);
    return column->count < 0 ? -1 : 1;
}

/* Sets a column's kind from an array's dtype, to HL_TEXTS if the entries must be collected. */
static int describe_dtype(const hl_py_array *array, hl_id_form form, hl_column *column)
{
    int type = array->dtype->type_num;
    int64_t width = array->view.itemsize;
    bool raw = type == NPY_STRING || (type == NPY_VOID && !PyDataType_HASFIELDS(array->dtype));
    if (raw && width == 16 && form == HL_AS_UUIDS) { /* whose last bytes may be zeros */
        column->kind = HL_BYTES;
    } else if (type == NPY_OBJECT || type == NPY_VSTRING) {
        column->kind = HL_TEXTS;
    } else if (type == NPY_STRING) {
        column->kind = HL_PADDED_BYTES;
    } else if (type == NPY_UNICODE && !array->view.swapped) {
        column->kind = width > HL_MAX_UCS4_WIDTH ? HL_TEXTS : HL_PADDED_UCS4;
    } else if (type == NPY_FLOAT || type == NPY_DOUBLE) {
        column->kind = HL_FLOATS;
    } else if (PyTypeNum_ISINTEGER(type)) {
        column->kind = array->view.kind == 'i' ? HL_SIGNED : HL_UNSIGNED;
    } else if (type == NPY_DATETIME) {
        const PyArray_DatetimeDTypeMetaData *about = (void *)PyDataType_C_METADATA(array->dtype);
        column->kind = HL_SIGNED;
        column->ticks_per_day = hl_py_ticks_per_day(about->meta);
        if (column->ticks_per_day == 1 || (column->ticks_per_day && form == HL_AS_DATES))
            return 0;
        hl_py_refuse(PyExc_TypeError,
                     column->ticks_per_day
                         ? "IDs cannot be %S, since " HL_NO_TIMESTAMPS
                         : "IDs cannot be %S, which counts neither days nor a plain part of one: "
                           "convert it with astype('datetime64[D]')",
                     array->dtype);
        return -1;
    } else {
        hl_py_refuse(PyExc_TypeError,
                     "IDs must be integers, strings, bytes, UUIDs, dates or whole float32 or "
                     "float64, not %S: convert them to the text that your other systems hash",
                     array->dtype);
        return -1;
    }
    return 0;
}

static int take_mask(hl_py_state *state, PyObject *object, const hl_view *ids, hl_py_array *mask)
{
    if (hl_py_intake(state, object, "the mask", mask) < 0)
        return -1;
    hl_view *view = &mask->view;
    if (view->place != HL_HOST || view->kind != 'b' || !hl_view_same_shape(view, ids)) {
        PyErr_SetString(PyExc_ValueError, "the mask must be NumPy bools in the shape of the IDs");
        return -1;
    }
    hl_view_coalesce(view);
    return 0;
}

static int open_collector(const hl_py_ids *call, int index, PyObject *ids, const hl_column *entries,
                          source *s, hl_id_part *part)
{
    int64_t count = entries ? entries->count : s->shape[0];
    s->collector = hl_py_collector_new(call, index, part->form, ids, entries, count);
    bool objects = !entries || PyArray_ISOBJECT((PyArrayObject *)ids);
    if (objects && part->form == HL_AS_DATES) /* the collector lets nothing but dates through */
        part->form = HL_AS_THEY_ARE;
    return s->collector ? 0 : -1;
}

static int open_array(const hl_py_ids *call, int index, PyObject *ids, PyObject *mask, source *s,
                      hl_id_part *part)
{
    hl_view *view = &s->array.view;
    hl_column type = {0};
    if (hl_py_intake(call->state, ids, "ids", &s->array) < 0 ||
        describe_dtype(&s->array, part->form, &type) < 0 ||
        (mask != Py_None && take_mask(call->state, mask, view, &s->mask) < 0))
        return -1;
    s->ndim = view->ndim;
    memcpy(s->shape, view->shape, view->ndim * sizeof *s->shape);

    hl_column *column = type.kind == HL_TEXTS ? &s->entries : s->chunk.columns;
    *column = hl_column_of_view(view, type.kind);
    column->ticks_per_day = type.ticks_per_day;
    column->mask = mask != Py_None ? &s->mask.view : NULL;
    return type.kind == HL_TEXTS ? open_collector(call, index, ids, column, s, part) : 0;
}

static int open_sequence(const hl_py_ids *call, int index, PyObject *ids, source *s,
                         hl_id_part *part)
{
    if (PyRange_Check(ids)) {
        hl_column range;
        int fits = describe_range(ids, &range);
        if (fits > 0) {
            s->chunk.columns[0] = range;
            s->shape[0] = range.count;
            return 0;
        }
        if (fits < 0 || !(ids = s->listed = PySequence_Tuple(ids)))
            return -1;
    }
    s->shape[0] = PySequence_Fast_GET_SIZE(ids);
    return open_collector(call, index, ids, NULL, s, part);
}

static int open_arrow(PyObject *schema, PyObject *data, bool wrapped, source *s, hl_id_part *part)
{
    if (hl_py_arrow_open(schema, data, part->form, &s->arrow) < 0)
        return -1;
    s->shape[0] = s->arrow.length;
    part->chunks = s->arrow.chunks;
    part->chunk_count = s->arrow.chunk_count;
    const hl_column *first = part->chunk_count > 0 ? part->chunks->columns : NULL;
    if (wrapped && first && first->kind == HL_BYTES && first->width == sizeof(PyObject *)) {
        PyErr_SetString(PyExc_TypeError,
                        "the column holds binary IDs of 8 bytes, which is also how polars exports "
                        "the addresses of objects: pass the polars or pyarrow column itself");
        return -1;
    }
    return 0;
}

static int open_source(const hl_py_ids *call, int index, PyObject *column, source *s,
                       hl_id_part *part)
{
    PyObject *data, *mask, *schema;
    int wrapped, form;
    if (!PyArg_ParseTuple(column, "OOOpi:column", &data, &mask, &schema, &wrapped, &form))
        return -1;
    if (form < 0 || form >= HL_ID_FORM_COUNT) {
        PyErr_Format(PyExc_ValueError, "%d is not a form of IDs", form);
        return -1;
    }
    *part = (hl_id_part){.chunks = &s->chunk, .chunk_count = 1, .form = form};
    s->ndim = 1;
    if (PyArray_Check(data))
        return open_array(call, index, data, mask, s, part);
    if (PyList_Check(data) || PyTuple_Check(data) || PyRange_Check(data))
        return open_sequence(call, index, data, s, part);
    return open_arrow(schema, data, wrapped, s, part);
}

static void close_source(source *s)
{
    hl_py_arrow_close(&s->arrow);
    hl_py_collector_free(s->collector);
    Py_XDECREF(s->listed);
}

static int refuse_shapes(const source *sources, const source *a, const source *b)
{
    PyObject *first = hl_py_tuple(a->shape, a->ndim);
    PyObject *second = first ? hl_py_tuple(b->shape, b->ndim) : NULL;
    if (second)
        hl_py_refuse(PyExc_ValueError,
                     "the columns of a key must have one length, but part %zd has shape %R and "
                     "part %zd has shape %R",
                     a - sources, first, b - sources, second);
    Py_XDECREF(first);
    Py_XDECREF(second);
    return -1;
}

/* Makes the result, in the shape that all but the single IDs must have. */
static int allocate(hl_py_ids *call, const source *sources, hl_id_part *parts)
{
    const source *model = sources;
    for (const source *s = sources; s < sources + call->part_count; s++) {
        parts[s - sources].repeats = s->ndim == 0;
        if (model->ndim == 0)
            model = s;
        else if (s->ndim > 0 && (s->ndim != model->ndim ||
                                 memcmp(s->shape, model->shape, s->ndim * sizeof *s->shape) != 0))
            return refuse_shapes(sources, model, s);
    }
    return hl_py_ids_allocate(call, model->ndim, model->shape);
}

static int64_t end_of(const hl_id_chunk *chunk)
{
    return chunk->first + chunk->columns->count;
}

/* Each job goes as far as every part has been collected. Without objects there is just one. */
static int hash_all(hl_py_ids *call, source *sources, const hl_id_part *parts)
{
    int64_t total = PyArray_MultiplyList(call->shape, call->ndim);
    for (int64_t first = 0, end = total; first < total; first = end, end = total) {
        for (int p = 0; p < call->part_count; p++) {
            hl_id_chunk *chunk = &sources[p].chunk;
            if (!sources[p].collector)
                continue;
            if (end_of(chunk) <= (parts[p].repeats ? 0 : first) &&
                hl_py_collect(sources[p].collector, chunk) < 0)
                return -1;
            if (!parts[p].repeats && end_of(chunk) < end)
                end = end_of(chunk);
        }
        if (hl_py_ids_run(call, parts, first, end - first) < 0 || PyErr_CheckSignals() < 0)
            return -1;
    }
    return 0;
}

int hl_py_hash_columns(hl_py_ids *call, PyObject *columns)
{
    Py_ssize_t count = PyTuple_GET_SIZE(columns);
    if (count < 1 || count > INT_MAX) {
        PyErr_Format(PyExc_ValueError, "cannot hash %zd columns", count);
        return -1;
    }
    source *sources = PyMem_Calloc(count, sizeof(source) + sizeof(hl_id_part));
    if (!sources) {
        PyErr_NoMemory();
        return -1;
    }
    hl_id_part *parts = (hl_id_part *)(sources + count);
    call->part_count = (int)count;
    int status = 0;
    for (int p = 0; p < count && status == 0; p++)
        status = open_source(call, p, PyTuple_GET_ITEM(columns, p), &sources[p], &parts[p]);
    if (status == 0)
        status = allocate(call, sources, parts) < 0 ? -1 : hash_all(call, sources, parts);
    for (int p = 0; p < count; p++)
        close_source(&sources[p]);
    PyMem_Free(sources);
    return status;
}
