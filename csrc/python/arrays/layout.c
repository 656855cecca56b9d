/* Patches, which Python holds as pairs of ranges, and copies between the arrays that hold them. */
#include "python/arrays/intake.h"

#include "layout/matrix.h"

enum { RELEASE_GIL_BYTES = 1 << 16 };

static bool read_field(PyObject *range, const char *name, int64_t *value)
{
    PyObject *key = PyUnicode_InternFromString(name); /* else it would miss the type's cache */
    PyObject *number = key ? PyObject_GetAttr(range, key) : NULL;
    Py_XDECREF(key);
    *value = number ? PyLong_AsLongLong(number) : -1;
    Py_XDECREF(number);
    return *value != -1 || !PyErr_Occurred();
}

static bool read_range(PyObject *object, hl_range *range)
{
    if (!read_field(object, "start", &range->start) || !read_field(object, "stop", &range->stop) ||
        !read_field(object, "step", &range->step))
        return false;
    if (range->start < 0 || range->step < 1) {
        hl_py_refuse(PyExc_ValueError, "a patch needs start >= 0 and step >= 1, not %R", object);
        return false;
    }
    return true;
}

/* A converter for PyArg_ParseTuple. */
static int read_patch(PyObject *object, void *address)
{
    hl_patch *patch = address;
    if (!PyTuple_Check(object) || PyTuple_GET_SIZE(object) != 2 ||
        !PyRange_Check(PyTuple_GET_ITEM(object, 0)) ||
        !PyRange_Check(PyTuple_GET_ITEM(object, 1))) {
        hl_py_refuse(PyExc_TypeError, "a patch must be a tuple of two ranges, not %R", object);
        return 0;
    }
    return read_range(PyTuple_GET_ITEM(object, 0), &patch->rows) &&
           read_range(PyTuple_GET_ITEM(object, 1), &patch->columns);
}

static PyObject *new_range(hl_range range)
{
    return PyObject_CallFunction((PyObject *)&PyRange_Type, "LLL", (long long)range.start,
                                 (long long)range.stop, (long long)range.step);
}

static PyObject *new_patch(hl_patch patch)
{
    PyObject *rows = new_range(patch.rows);
    return rows ? Py_BuildValue("NN", rows, new_range(patch.columns)) : NULL;
}

PyDoc_STRVAR(shard_patch_doc,
             "shard_patch($module, samples, features, ranks, height, rank, /)\n--\n\n"
             "The samples and features that a rank holds. Height 1 is data-parallel.");

static PyObject *shard_patch(PyObject *Py_UNUSED(module), PyObject *args)
{
    long long samples, features;
    int ranks, height, rank;
    if (!PyArg_ParseTuple(args, "LLiii:shard_patch", &samples, &features, &ranks, &height, &rank))
        return NULL;
    if (samples < 0 || features < 0 || height < 1 || rank < 0 || rank >= ranks || ranks % height)
        return hl_py_refuse(PyExc_ValueError, "there is no shard for %R", args);
    return new_patch(hl_patch_of_rank(samples, features, ranks, height, rank));
}

PyDoc_STRVAR(patch_overlap_doc, "patch_overlap($module, a, b, /)\n--\n\n"
                                "The patch of the entries that are in both.");

static PyObject *patch_overlap(PyObject *Py_UNUSED(module), PyObject *args)
{
    hl_patch a, b;
    if (!PyArg_ParseTuple(args, "O&O&:patch_overlap", read_patch, &a, read_patch, &b))
        return NULL;
    return new_patch(hl_patch_overlap(&a, &b));
}

static int narrow(hl_py_array *array, const hl_patch *held, const hl_patch *part)
{
    array->view.swapped = false; /* bytes are carried as they are */
    if (PyDataType_ISNUMBER(array->dtype) && hl_patch_contains(held, part) &&
        hl_matrix_select(&array->view, held, part))
        return 0;
    PyErr_SetString(PyExc_ValueError,
                    "expected an array of numbers that fits its patch, and a part of that patch");
    return -1;
}

static void copy_on_host(const hl_view *to, const hl_view *from)
{
    bool is_long = hl_view_size(to) * to->itemsize >= RELEASE_GIL_BYTES;
    PyThreadState *thread = is_long ? PyEval_SaveThread() : NULL;
    hl_matrix_copy(to, from);
    if (thread)
        PyEval_RestoreThread(thread);
}

PyDoc_STRVAR(copy_patch_doc,
             "copy_patch($module, part, target, wanted, source, held, /)\n--\n\n"
             "Copies the patch `part` from `source`, which holds the patch `held`, to `target`,\n"
             "which holds `wanted`. Each array is a matrix of its patch's shape, or is contiguous\n"
             "and begins with its patch's entries. Both are on the host, or on one GPU.");

static PyObject *copy_patch(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    hl_patch part, wanted, held;
    PyObject *target, *source;
    hl_py_array to, from;
    if (!PyArg_ParseTuple(args, "O&OO&OO&:copy_patch", read_patch, &part, &target, read_patch,
                          &wanted, &source, read_patch, &held) ||
        hl_py_intake_out(state, target, &to) < 0 ||
        hl_py_intake(state, source, "source", &from) < 0 || hl_py_check_dtype(&to, &from) < 0 ||
        hl_py_check_place(&to.view, &from.view) < 0)
        return NULL;
    if (hl_view_may_overlap(&to.view, &from.view))
        return PyErr_Format(PyExc_ValueError, "target and source must not overlap");
    if (hl_patch_is_empty(&part))
        Py_RETURN_NONE;
    if (narrow(&to, &wanted, &part) < 0 || narrow(&from, &held, &part) < 0)
        return NULL;
    if (to.view.place == HL_HOST)
        copy_on_host(&to.view, &from.view);
    else if (hl_py_copy(state, &to, &from) < 0)
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef hl_py_layout_functions[] = {
    {"shard_patch", shard_patch, METH_VARARGS, shard_patch_doc},
    {"patch_overlap", patch_overlap, METH_VARARGS, patch_overlap_doc},
    {"copy_patch", copy_patch, METH_VARARGS, copy_patch_doc},
    {NULL, NULL, 0, NULL},
};
