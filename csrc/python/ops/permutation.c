/* The function behind Permutation. */
#include "python/execute.h"

#include "ops/permutation/permutation.h"
#include "python/gpu.h"

/* `indices` may be NULL. */
static int check_arrays(const hl_py_array *indices, const hl_py_array *out)
{
    const hl_view *view = &out->view;
    if (view->kind != 'i' || view->itemsize != 8 || !hl_view_is_dense(view) ||
        (uintptr_t)view->data % 8 != 0)
        PyErr_SetString(PyExc_TypeError, "out must be a dense and aligned array of int64");
    else if (indices && !PyDataType_ISINTEGER(indices->dtype))
        hl_py_refuse(PyExc_TypeError, "indices must be integers, not %S", indices->dtype);
    else
        return indices ? hl_py_check_shape(view, &indices->view) : 0;
    return -1;
}

/* Returns whether every index named an item. Learning that from a GPU means waiting for it. */
static PyObject *map_array(hl_py_state *state, hl_permutation_work *work,
                           const hl_py_array *indices, const hl_py_array *out, int device)
{
    PyObject *flag = PyArray_ZEROS(0, NULL, NPY_INT32, 0), *result = NULL;
    hl_py_array stray;
    if (flag && hl_py_intake_out(state, flag, &stray) == 0 &&
        hl_py_execute(state, &hl_permutation_op, work,
                      (const hl_py_array *[]){indices, &stray, out}, device) == 0)
        result = PyBool_FromLong(*(const int32_t *)stray.view.data == 0);
    Py_XDECREF(flag);
    return result;
}

static PyObject *map_range(hl_py_state *state, hl_permutation_work *work, const hl_py_array *out,
                           int device)
{
    const hl_py_array *arrays[] = {NULL, NULL, out};
    return hl_py_execute(state, &hl_permutation_op, work, arrays, device) < 0 ? NULL
                                                                              : Py_NewRef(Py_True);
}

static PyObject *permute(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    hl_permutation_work work;
    hl_permutation *p = &work.permutation;
    const char *key;
    Py_ssize_t key_size;
    uint64_t n;
    int inverse, device;
    PyObject *index_object, *out_object, *name;
    if (!PyArg_ParseTuple(args, "y#kpO(kk)OO:permute", &key, &key_size, &n, &inverse, &index_object,
                          &work.first, &work.step, &out_object, &name))
        return NULL;
    if (key_size != sizeof p->key || n == 0 || n > UINT64_C(1) << 63)
        return PyErr_Format(PyExc_ValueError,
                            "a permutation has a key of 16 bytes, and from 1 to 2**63 items");
    memcpy(p->key, key, sizeof p->key);
    p->inverse = inverse;
    hl_permutation_resize(p, n);

    hl_py_array index_array, *indices = index_object == Py_None ? NULL : &index_array, out;
    if (hl_py_parse_device(name, &device) < 0 ||
        (indices && hl_py_intake(state, index_object, "indices", indices) < 0) ||
        hl_py_intake_out(state, out_object, &out) < 0 || check_arrays(indices, &out) < 0 ||
        hl_py_choose_device(state, out.view.place, &device) < 0)
        return NULL;

    int64_t room = device == HL_HOST ? hl_permutation_room(p, hl_view_size(&out.view)) : 0;
    work.shifts = room ? PyMem_New(uint32_t, room) : NULL;
    if (room && !work.shifts)
        return PyErr_NoMemory();
    PyObject *result = indices ? map_array(state, &work, indices, &out, device)
                               : map_range(state, &work, &out, device);
    PyMem_Free(work.shifts);
    return result;
}

PyMethodDef hl_py_permutation_functions[] = {
    {"permute", permute, METH_VARARGS,
     "permute($module, key, n, inverse, indices, run, out, device, /)\n--\n\n"
     "Fills `out` with the images of the array `indices`, and tells whether all were in range.\n\n"
     "If `indices` is None they follow `run`, which is (first, step), and the caller checks them."},
    {NULL, NULL, 0, NULL},
};
