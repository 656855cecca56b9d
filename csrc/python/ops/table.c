/* The one function behind tables, projections and random initializers. */
#include "python/execute.h"

#include "ops/table/table.h"
#include "python/gpu.h"

/* In both checks, `ids` may be NULL. */
static int check_dtypes(const hl_py_array *ids, const hl_py_array *out)
{
    if (out->view.kind != 'f' || (out->view.itemsize != 4 && out->view.itemsize != 8))
        hl_py_refuse(PyExc_TypeError, "out must hold float32 or float64, not %S", out->dtype);
    else if (ids && !PyDataType_ISINTEGER(ids->dtype))
        hl_py_refuse(PyExc_TypeError, "row IDs must be integers, not %S", ids->dtype);
    else
        return 0;
    return -1;
}

static int check_extent(const hl_table_block *block, const hl_py_array *ids, const hl_py_array *out)
{
    int64_t size = hl_view_size(&out->view), columns = block->columns;
    if (size == 0)
        return 0;
    if (columns < 1 || size % columns != 0 || (ids && hl_view_size(&ids->view) != size / columns))
        PyErr_Format(PyExc_ValueError,
                     "out must hold %lld entries for each row, but has %lld in all",
                     (long long)columns, (long long)size);
    else if (block->column_step == 0 ||
             (UINT64_MAX - block->first_column) / block->column_step < (uint64_t)columns - 1)
        PyErr_SetString(PyExc_ValueError, "columns must rise, and stay below 2**64");
    else
        return 0;
    return -1;
}

static PyObject *table_fill(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    hl_table_work work;
    hl_table_block *block = &work.block;
    hl_truncation *cut = &block->truncation;
    const char *key;
    Py_ssize_t key_size;
    int normal, device;
    PyObject *id_object, *out_object, *name;
    if (!PyArg_ParseTuple(args, "y#p(ddd(kkdd))O(kk)(kkl)OO:table_fill", &key, &key_size, &normal,
                          &block->offset, &block->scale, &block->cap, &cut->first, &cut->count,
                          &cut->low, &cut->high, &id_object, &block->first_row, &block->row_step,
                          &block->first_column, &block->column_step, &block->columns, &out_object,
                          &name))
        return NULL;
    if (key_size != sizeof block->key)
        return PyErr_Format(PyExc_ValueError, "a key has 16 bytes, not %zd", key_size);
    memcpy(block->key, key, sizeof block->key);
    block->normal = normal;

    hl_py_array id_array, *ids = id_object == Py_None ? NULL : &id_array, out;
    if (hl_py_parse_device(name, &device) < 0 ||
        (ids && hl_py_intake(state, id_object, "ids", ids) < 0) ||
        hl_py_intake_out(state, out_object, &out) < 0 || check_dtypes(ids, &out) < 0 ||
        check_extent(block, ids, &out) < 0 ||
        hl_py_execute(state, &hl_table_op, &work, (const hl_py_array *[]){ids, &out}, device) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *truncate_normal(PyObject *Py_UNUSED(module), PyObject *args)
{
    int size;
    double mean, std, low, high;
    if (!PyArg_ParseTuple(args, "idddd:truncate_normal", &size, &mean, &std, &low, &high))
        return NULL;
    hl_truncation cut = hl_table_truncate(size, mean, std, low, high);
    return Py_BuildValue("kk", cut.first, cut.count);
}

PyMethodDef hl_py_table_functions[] = {
    {"table_fill", table_fill, METH_VARARGS,
     "table_fill($module, key, normal, scaling, ids, rows, columns, out, device, /)\n--\n\n"
     "Fills `out`, in C order, with min(offset + scale * t, cap) for entries t of a table.\n\n"
     "`scaling` is a _random.table.Scaling and `columns` is (first, step, count). The rows are\n"
     "the array `ids`, or if that is None they follow `rows`, which is (first, step)."},
    {"truncate_normal", truncate_normal, METH_VARARGS,
     "truncate_normal($module, itemsize, mean, std, low, high, /)\n--\n\n"
     "The run of the normal routine's inputs that the bounds leave, as (first, count)."},
    {NULL, NULL, 0, NULL},
};
