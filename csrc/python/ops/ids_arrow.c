/* IDs through Arrow's PyCapsule interface. The capsules release what they hold. */
#include "python/ops/ids.h"

#include "array/arrow.h"

static int spent(const char *what)
{
    PyErr_Format(PyExc_ValueError, "the Arrow %s has already been consumed", what);
    return -1;
}

static int check_schema(const hl_arrow_schema *schema)
{
    if (!schema->release)
        return spent("schema");
    if (hl_arrow_holds_ids(schema))
        return 0;
    const hl_arrow_schema *values = schema->dictionary ? schema->dictionary : schema;
    const char *format = values->format ? values->format : "";
    if (strcmp(format, "+s") == 0) {
        PyErr_SetString(PyExc_TypeError,
                        "IDs must be one column, not a table or a struct: select the column");
        return -1;
    }
    hl_text extension = hl_arrow_extension(values);
    hl_text name = extension.data ? extension : (hl_text){format, (int64_t)strlen(format)};
    PyObject *text = PyUnicode_DecodeUTF8(name.data, name.size, "replace");
    if (text)
        hl_py_refuse(PyExc_TypeError,
                     "Arrow IDs must be integers, strings, binary, UUIDs, decimals of scale 0, "
                     "whole floats or a dictionary of those, not %s %R: cast the column",
                     extension.data ? "the extension type" : "the type with format", text);
    Py_XDECREF(text);
    return -1;
}

static int hash_arrays(hl_py_ids *call, const hl_arrow_schema *schema, const hl_arrow_array *arrays,
                       int64_t count)
{
    hl_id_chunk *chunks = PyMem_New(hl_id_chunk, count);
    if (!chunks) {
        PyErr_NoMemory();
        return -1;
    }
    int64_t total = 0, imported = 0;
    while (imported < count &&
           hl_arrow_import(schema, &arrays[imported], chunks[imported].columns) &&
           !__builtin_add_overflow(total, arrays[imported].length, &total))
        imported++;

    int status = -1;
    if (imported < count)
        PyErr_Format(PyExc_ValueError,
                     "chunk %lld of the Arrow column is corrupt: its buffers do not fit its type",
                     (long long)imported);
    else if (hl_py_ids_allocate(call, 1, &total) == 0)
        status = hl_py_ids_run(call, chunks, count, 0);
    PyMem_Free(chunks);
    return status;
}

static int stream_failed(hl_arrow_stream *stream, int code)
{
    const char *reason = stream->get_last_error(stream);
    hl_py_refuse(PyExc_OSError, "the Arrow stream of IDs failed: %s",
                 reason ? reason : strerror(code));
    return -1;
}

/* The result's length is known only at the stream's end, so all chunks are held until then. */
typedef struct {
    hl_arrow_array *arrays;
    int64_t count, capacity;
} drained;

static int drain(hl_arrow_stream *stream, drained *held)
{
    for (;; held->count++) {
        if (held->count == held->capacity) {
            held->capacity = 2 * held->capacity + 4;
            hl_arrow_array *more = PyMem_Realloc(held->arrays, held->capacity * sizeof *more);
            if (!more) {
                PyErr_NoMemory();
                return -1;
            }
            held->arrays = more;
        }
        hl_arrow_array *next = &held->arrays[held->count];
        int code = stream->get_next(stream, next);
        if (code != 0)
            return stream_failed(stream, code);
        if (!next->release)
            return 0;
    }
}

static int hash_stream(hl_py_ids *call, hl_arrow_stream *stream)
{
    if (!stream->release)
        return spent("stream");
    hl_arrow_schema schema;
    int code = stream->get_schema(stream, &schema);
    if (code != 0)
        return stream_failed(stream, code);
    drained held = {0};
    int status = check_schema(&schema) < 0 || drain(stream, &held) < 0
                     ? -1
                     : hash_arrays(call, &schema, held.arrays, held.count);

    /* A producer's release may run Python code, which must not find an exception pending. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    for (int64_t i = 0; i < held.count; i++)
        held.arrays[i].release(&held.arrays[i]);
    if (schema.release)
        schema.release(&schema);
    PyErr_Restore(type, value, traceback);
    PyMem_Free(held.arrays);
    return status;
}

static void *open_capsule(PyObject *capsule, const char *name)
{
    if (PyCapsule_IsValid(capsule, name))
        return PyCapsule_GetPointer(capsule, name);
    return hl_py_refuse(PyExc_TypeError, "expected a capsule named '%s', not %R", name, capsule);
}

int hl_py_hash_arrow(hl_py_ids *call, PyObject *schema_capsule, PyObject *data)
{
    if (!schema_capsule) {
        hl_arrow_stream *stream = open_capsule(data, "arrow_array_stream");
        return stream ? hash_stream(call, stream) : -1;
    }
    const hl_arrow_schema *schema = open_capsule(schema_capsule, "arrow_schema");
    const hl_arrow_array *array = schema ? open_capsule(data, "arrow_array") : NULL;
    if (!array || check_schema(schema) < 0)
        return -1;
    return array->release ? hash_arrays(call, schema, array, 1) : spent("array");
}
