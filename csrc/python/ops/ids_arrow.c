/* IDs through Arrow's PyCapsule interface. An array's capsules release what they hold. */
#include "python/ops/ids.h"

static int spent(const char *what)
{
    PyErr_Format(PyExc_ValueError, "the Arrow %s has already been consumed", what);
    return -1;
}

static int refuse(const char *message)
{
    PyErr_SetString(PyExc_TypeError, message);
    return -1;
}

static int check_schema(const hl_arrow_schema *schema, hl_id_form form)
{
    if (!schema->release)
        return spent("schema");
    const hl_arrow_schema *values = schema->dictionary ? schema->dictionary : schema;
    const char *format = values->format ? values->format : "";
    bool timestamps = strncmp(format, "ts", 2) == 0;
    if (timestamps && form != HL_AS_DATES)
        return refuse("IDs cannot be timestamps, since " HL_NO_TIMESTAMPS);
    if (hl_arrow_holds_ids(schema))
        return 0;
    if (timestamps)
        return refuse("as_date() takes no timestamps that have a time zone, on which their date "
                      "would depend: choose the zone, and drop it yourself");
    if (strcmp(format, "+s") == 0)
        return refuse(
            "IDs must be one column, not a table or a struct: select the column, " HL_USE_KEY);
    hl_text extension = hl_arrow_extension(values);
    hl_text name = extension.data ? extension : (hl_text){format, (int64_t)strlen(format)};
    PyObject *text = PyUnicode_DecodeUTF8(name.data, name.size, "replace");
    if (text)
        hl_py_refuse(
            PyExc_TypeError,

            "Arrow IDs must be integers, strings, binary, UUIDs, dates, decimals of scale 0, "
            "whole floats or a dictionary of those, not %s %R: cast the column",
            extension.data ? "the extension type" : "the type with format", text);
    Py_XDECREF(text);
    return -1;
}

static int describe(const hl_arrow_schema *schema, const hl_arrow_array *arrays, hl_py_arrow *arrow)
{
    if (!(arrow->chunks = PyMem_New(hl_id_chunk, arrow->chunk_count))) {
        PyErr_NoMemory();
        return -1;
    }
    for (int64_t i = 0; i < arrow->chunk_count; i++) {
        arrow->chunks[i].first = arrow->length;
        if (!hl_arrow_import(schema, &arrays[i], arrow->chunks[i].columns) ||
            __builtin_add_overflow(arrow->length, arrays[i].length, &arrow->length)) {
            PyErr_Format(
                PyExc_ValueError,
                "chunk %lld of the Arrow column is corrupt: its buffers do not fit its type",
                (long long)i);
            return -1;
        }
    }
    return 0;
}

static int stream_failed(hl_arrow_stream *stream, int code)
{
    const char *reason = stream->get_last_error(stream);
    hl_py_refuse(PyExc_OSError, "the Arrow stream of IDs failed: %s",
                 reason ? reason : strerror(code));
    return -1;
}

/* The result's length is known only at the stream's end, so all chunks are held until then. */
static int drain(hl_arrow_stream *stream, hl_py_arrow *arrow)
{
    for (int64_t capacity = 0;; arrow->chunk_count++) {
        if (arrow->chunk_count == capacity) {
            capacity = 2 * capacity + 4;
            hl_arrow_array *more = PyMem_Realloc(arrow->arrays, capacity * sizeof *more);
            if (!more) {
                PyErr_NoMemory();
                return -1;
            }
            arrow->arrays = more;
        }
        hl_arrow_array *next = &arrow->arrays[arrow->chunk_count];
        int code = stream->get_next(stream, next);
        if (code != 0)
            return stream_failed(stream, code);
        if (!next->release)
            return 0;
    }
}

static int open_stream(hl_arrow_stream *stream, hl_id_form form, hl_py_arrow *arrow)
{
    if (!stream->release)
        return spent("stream");
    hl_arrow_schema schema;
    int code = stream->get_schema(stream, &schema);
    if (code != 0)
        return stream_failed(stream, code);
    arrow->schema = schema;
    if (check_schema(&arrow->schema, form) < 0 || drain(stream, arrow) < 0)
        return -1;
    return describe(&arrow->schema, arrow->arrays, arrow);
}

static void *open_capsule(PyObject *capsule, const char *name)
{
    if (PyCapsule_IsValid(capsule, name))
        return PyCapsule_GetPointer(capsule, name);
    return hl_py_refuse(PyExc_TypeError, "expected a capsule named '%s', not %R", name, capsule);
}

int hl_py_arrow_open(PyObject *schema_capsule, PyObject *data, hl_id_form form, hl_py_arrow *arrow)
{
    if (schema_capsule == Py_None) {
        hl_arrow_stream *stream = open_capsule(data, "arrow_array_stream");
        return stream ? open_stream(stream, form, arrow) : -1;
    }
    const hl_arrow_schema *schema = open_capsule(schema_capsule, "arrow_schema");
    const hl_arrow_array *array = schema ? open_capsule(data, "arrow_array") : NULL;
    if (!array || check_schema(schema, form) < 0)
        return -1;
    arrow->chunk_count = 1;
    return array->release ? describe(schema, array, arrow) : spent("array");
}

void hl_py_arrow_close(hl_py_arrow *arrow)
{
    PyMem_Free(arrow->chunks);
    if (!arrow->schema.release)
        return;
    /* A producer's release may run Python code, which must not find an exception pending. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    for (int64_t i = 0; i < arrow->chunk_count; i++)
        arrow->arrays[i].release(&arrow->arrays[i]);
    arrow->schema.release(&arrow->schema);
    PyErr_Restore(type, value, traceback);
    PyMem_Free(arrow->arrays);
}
