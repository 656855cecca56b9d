/* The one function behind tables, projections and random initializers. */
#include "python/module.h"

#include "gpu/entrywise.h"
#include "hash/table.h"
#include "ops/table/table.h"
#include "python/cpu.h"
#include "python/gpu.h"

/* A thread's start costs half a digest, so once there are enough to fill a GPU each takes several.
 */
static int64_t gpu_threads(int64_t digests)
{
    const int64_t enough = 1 << 18, each = 16;
    return digests < enough ? digests : digests < each * enough ? enough : digests / each;
}

/* In each of these, `ids` may be NULL. */

static int fill_on_cpu(hl_py_state *state, const hl_table_block *block, const hl_py_array *ids,
                       const hl_py_array *out)
{
    hl_table_work work;
    hl_job job = hl_table_job(&work, block, ids ? &ids->view : NULL, &out->view);
    return hl_py_run(state, &job);
}

static int fill_on_gpu(hl_py_state *state, const hl_table_block *block, const hl_py_array *ids,
                       const hl_py_array *out)
{
    int size = (int)out->view.itemsize;
    uint64_t first = block->first_column, step = block->column_step;
    hl_table_args args = {
        .offset = block->offset,
        .scale = block->scale,
        .cap = block->cap,
        .first_row = block->first_row,
        .row_step = block->row_step,
        .first_column = first,
        .column_step = step,
        .rows = hl_view_size(&out->view) / block->columns,
        .columns = block->columns,
        .digests = hl_table_digest_count(size, first, step, block->columns),
        .normal = block->normal,
        .id_size = ids ? (int32_t)ids->view.itemsize : 0,
        .id_is_signed = ids && ids->view.kind == 'i',
    };
    memcpy(args.key, block->key, sizeof args.key);
    hl_gpu_status status = hl_gpu_strided(&out->view, &args.out);
    if (ids && !status.fault)
        status = hl_gpu_strided(&ids->view, &args.ids);
    if (hl_py_gpu_check(state, status, out->view.place) < 0)
        return -1;

    static const hl_kernel kernels[2][2] = {
        {hl_table_float32_kernel, hl_table_float64_kernel},
        {hl_table_packed_float32_kernel, hl_table_packed_float64_kernel},
    };
    bool packed = hl_table_uses_every_word(size, first, step, block->columns) &&
                  args.ids.ndim <= 1 && hl_view_is_dense(&out->view) &&
                  (uintptr_t)out->view.data % 16 == 0;
    return hl_py_launch(state, ids, out, kernels[packed][size == 8], &args,
                        gpu_threads(args.rows * args.digests));
}

/* Computes where `out` lives. IDs that are elsewhere, or that it would overwrite, are copied. */
static int fill_in_place(hl_py_state *state, const hl_table_block *block, const hl_py_array *ids,
                         const hl_py_array *out)
{
    int place = out->view.place;
    int copied = !ids ? 0 : ids->view.place != place ? 1 : hl_py_overlap(state, ids, out);
    hl_py_array copy;
    if (copied < 0 || (copied && hl_py_copy_to(state, ids, place, &copy) < 0))
        return -1;
    int result =
        (place == HL_HOST ? fill_on_cpu : fill_on_gpu)(state, block, copied ? &copy : ids, out);
    if (copied)
        Py_DECREF(copy.object);
    return result;
}

static int fill(hl_py_state *state, const hl_table_block *block, const hl_py_array *ids,
                const hl_py_array *out, int device)
{
    if (device == out->view.place)
        return fill_in_place(state, block, ids, out);
    PyObject *object = hl_py_empty_like(state, out, device);
    hl_py_array there;
    bool failed = !object || hl_py_intake(state, object, "out", &there) < 0 ||
                  fill_in_place(state, block, ids, &there) < 0 ||
                  hl_py_copy(state, out, &there) < 0;
    Py_XDECREF(object);
    return failed ? -1 : 0;
}

static int check_dtypes(const hl_py_array *ids, const hl_py_array *out)
{
    if (out->view.kind != 'f' || (out->view.itemsize != 4 && out->view.itemsize != 8))
        PyErr_Format(PyExc_TypeError, "out must hold float32 or float64, not %S", out->dtype);
    else if (ids && !PyDataType_ISINTEGER(ids->dtype))
        PyErr_Format(PyExc_TypeError, "row IDs must be integers, not %S", ids->dtype);
    else
        return 0;
    return -1;
}

/* `out` is not empty. */
static int check_extent(const hl_table_block *block, const hl_py_array *ids, const hl_py_array *out)
{
    int64_t size = hl_view_size(&out->view), columns = block->columns;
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
    hl_table_block block;
    const char *key;
    Py_ssize_t key_size;
    int normal, device;
    unsigned long long rows[2], columns[2];
    long long count;
    PyObject *id_object, *out_object, *name;
    if (!PyArg_ParseTuple(args, "y#p(ddd)O(KK)(KKL)OO:table_fill", &key, &key_size, &normal,
                          &block.offset, &block.scale, &block.cap, &id_object, &rows[0], &rows[1],
                          &columns[0], &columns[1], &count, &out_object, &name))
        return NULL;
    if (key_size != sizeof block.key)
        return PyErr_Format(PyExc_ValueError, "a key has 16 bytes, not %zd", key_size);
    memcpy(block.key, key, sizeof block.key);
    block.normal = normal;
    block.first_row = rows[0];
    block.row_step = rows[1];
    block.first_column = columns[0];
    block.column_step = columns[1];
    block.columns = count;

    hl_py_array id_array, *ids = id_object == Py_None ? NULL : &id_array, out;
    if (hl_py_parse_device(name, &device) < 0 ||
        (ids && hl_py_intake(state, id_object, "ids", ids) < 0) ||
        hl_py_intake_out(state, out_object, &out) < 0 || check_dtypes(ids, &out) < 0 ||
        hl_py_choose_device(state, out.view.place, &device) < 0)
        return NULL;
    if (hl_view_size(&out.view) > 0 &&
        (check_extent(&block, ids, &out) < 0 || fill(state, &block, ids, &out, device) < 0))
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"table_fill", table_fill, METH_VARARGS,
     "table_fill($module, key, normal, scaling, ids, rows, columns, out, device, /)\n--\n\n"
     "Fills `out`, in C order, with min(offset + scale * t, cap) for entries t of a table.\n\n"
     "`scaling` is (offset, scale, cap) and `columns` is (first, step, count). The rows are the\n"
     "array `ids`, or if that is None they follow `rows`, which is (first, step)."},
    {NULL, NULL, 0, NULL},
};

int hl_py_table_exec(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
