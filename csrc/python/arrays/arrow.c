/* Lends NumPy's memory as an Arrow array, which is how polars takes nulls without a copy. */
#include "python/module.h"

#include "array/arrow.h"

enum { NULLABLE = 2 }; /* a flag of a schema */

/* What an exported array owns. A consumer moves the hl_arrow_array, so that cannot hold it. */
typedef struct {
    PyObject *arguments; /* the tuple that holds both ndarrays */
    const void *buffers[2];
} lent;

static void release_schema(hl_arrow_schema *schema)
{
    free(schema->private_data);
    schema->release = NULL;
}

/* A consumer may call this on any thread, without the GIL, and after Python is gone. */
static void release_array(hl_arrow_array *array)
{
    lent *owned = array->private_data;
    if (Py_IsInitialized()) {
        PyGILState_STATE gil = PyGILState_Ensure();
        Py_DECREF(owned->arguments);
        PyGILState_Release(gil);
    }
    free(owned);
    array->release = NULL;
}

static void destroy_schema(PyObject *capsule)
{
    hl_arrow_schema *schema = PyCapsule_GetPointer(capsule, "arrow_schema");
    if (schema->release)
        schema->release(schema);
    free(schema);
}

static void destroy_array(PyObject *capsule)
{
    hl_arrow_array *array = PyCapsule_GetPointer(capsule, "arrow_array");
    if (array->release)
        array->release(array);
    free(array);
}

/* A capsule round `size` zeros, which are a struct that has nothing to release yet. */
static PyObject *new_capsule(const char *name, size_t size, PyCapsule_Destructor destroy)
{
    void *zeros = calloc(1, size);
    PyObject *capsule = zeros ? PyCapsule_New(zeros, name, destroy) : PyErr_NoMemory();
    if (!capsule)
        free(zeros);
    return capsule;
}

static PyObject *export_schema(const char *format)
{
    PyObject *capsule = new_capsule("arrow_schema", sizeof(hl_arrow_schema), destroy_schema);
    char *copy = capsule ? strdup(format) : NULL;
    if (!copy) {
        Py_XDECREF(capsule);
        return PyErr_NoMemory();
    }
    *(hl_arrow_schema *)PyCapsule_GetPointer(capsule, "arrow_schema") =
        (hl_arrow_schema){.format = copy,
                          .name = "",
                          .flags = NULLABLE,
                          .release = release_schema,
                          .private_data = copy};
    return capsule;
}

static PyObject *export_array(PyObject *arguments, int64_t length, const void *validity,
                              const void *values)
{
    PyObject *capsule = new_capsule("arrow_array", sizeof(hl_arrow_array), destroy_array);
    lent *owned = capsule ? malloc(sizeof *owned) : NULL;
    if (!owned) {
        Py_XDECREF(capsule);
        return PyErr_NoMemory();
    }
    *owned = (lent){Py_NewRef(arguments), {validity, values}};
    *(hl_arrow_array *)PyCapsule_GetPointer(capsule, "arrow_array") =
        (hl_arrow_array){.length = length,
                         .null_count = -1, /* unknown */
                         .n_buffers = 2,
                         .buffers = owned->buffers,
                         .release = release_array,
                         .private_data = owned};
    return capsule;
}

/* Whether an ndarray is a buffer of `length` entries, each of so many bits. */
static bool holds(PyArrayObject *array, int64_t length, int64_t bits)
{
    return PyArray_ISCARRAY_RO(array) && !PyDataType_REFCHK(PyArray_DESCR(array)) && bits > 0 &&
           length >= 0 && length <= 8 * PyArray_NBYTES(array) / bits;
}

static PyObject *to_arrow(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *format;
    long long length;
    PyArrayObject *validity, *values;
    if (!PyArg_ParseTuple(args, "sLO!O!:to_arrow", &format, &length, &PyArray_Type, &validity,
                          &PyArray_Type, &values))
        return NULL;
    int64_t bits = strcmp(format, "b") == 0 ? 1 : 8 * hl_arrow_fixed_width(format);
    if (!holds(validity, length, 1) || !holds(values, length, bits))
        return PyErr_Format(PyExc_ValueError, "the arrays are not %lld entries of format %.20s",
                            length, format);
    PyObject *schema = export_schema(format);
    PyObject *array =
        schema ? export_array(args, length, PyArray_DATA(validity), PyArray_DATA(values)) : NULL;
    PyObject *pair = array ? PyTuple_Pack(2, schema, array) : NULL;
    Py_XDECREF(schema);
    Py_XDECREF(array);
    return pair;
}

PyMethodDef hl_py_arrow_functions[] = {
    {"to_arrow", to_arrow, METH_VARARGS,
     "to_arrow($module, format, length, validity, values, /)\n--\n\n"
     "The capsules of a schema and an array, for a type of fixed width. They share the memory."},
    {NULL, NULL, 0, NULL},
};
