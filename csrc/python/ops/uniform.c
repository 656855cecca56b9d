/* hashlayer.uniform_hash. */
#include "python/ops/uniform.h"

#include "ops/uniform/uniform.h"
#include "python/execute.h"
#include "python/gpu.h"

static int check_input(const hl_py_array *in)
{
    if (in->view.kind == 'f' && (in->view.itemsize == 4 || in->view.itemsize == 8))
        return 0;
    bool ids = strchr("iuUSTO", in->view.kind);
    hl_py_refuse(PyExc_TypeError,
                 "uniform_hash takes float32 or float64, not %S. A cast changes the hash, so make "
                 "it yourself, as with x.astype('float32')%s",
                 in->dtype, ids ? "; or for IDs, use hashlayer.ids" : "");
    return -1;
}

/* After a success, the caller owns a reference to target->object, as it would to a new array. */
static int take_out(hl_py_state *state, PyObject *out, const hl_py_array *in, hl_py_array *target)
{
    if (hl_py_intake_out(state, out, target) < 0 || hl_py_check_dtype(target, in) < 0 ||
        hl_py_check_shape(&target->view, &in->view) < 0 ||
        hl_py_check_place(&target->view, &in->view) < 0)
        return -1;
    Py_INCREF(out);
    return 0;
}

PyObject *hl_py_uniform_hash(hl_py_state *state, PyObject *x, PyObject *out, int device)
{
    if (PyFloat_CheckExact(x) && out == Py_None && (device == HL_AUTO || device == HL_HOST)) {
        double value = PyFloat_AS_DOUBLE(x);
        hl_float_mode own = hl_float_mode_enter();
        hl_uniform_scalar.float64((char *)&value, (char *)&value, 1);
        hl_float_mode_leave(own);
        return PyFloat_FromDouble(value);
    }
    if (!hl_py_is_native(state, x) || (out != Py_None && !hl_py_is_native(state, out)))
        return hl_py_call(state, hl_callback_uniform_hash, "(OOs)", x, out,
                          hl_py_device_name(device).text);

    hl_py_array in, target;
    if (hl_py_intake(state, x, "x", &in) < 0 || check_input(&in) < 0)
        return NULL;
    if (out == Py_None ? hl_py_empty_like(state, &in, in.view.place, &target) < 0
                       : take_out(state, out, &in, &target) < 0)
        return NULL;
    hl_uniform_work work;
    if (hl_py_execute(state, &hl_uniform_op, &work, (const hl_py_array *[]){&in, &target}, device) <
        0)
        Py_CLEAR(target.object);
    return target.object;
}

static PyObject *uniform_hash(PyObject *module, PyObject *const *args, Py_ssize_t nargs,
                              PyObject *kwnames)
{
    static const hl_py_signature signature = {"uniform_hash", 1, 1, 1, {"x", "out", "device"}};
    PyObject *values[3];
    int device;
    if (hl_py_parse(&signature, args, nargs, kwnames, values) < 0 ||
        hl_py_parse_device(values[2], &device) < 0)
        return NULL;
    PyObject *out = values[1] ? values[1] : Py_None;
    return hl_py_uniform_hash(hl_py_module_state(module), values[0], out, device);
}

PyMethodDef hl_py_uniform_functions[] = {
    {"uniform_hash", HL_PY_METHOD(uniform_hash), METH_FASTCALL | METH_KEYWORDS,
     "uniform_hash($module, x, /, *, out=None, device='auto')\n--\n\n"
     "Hashes each entry of `x` to a number in [0, 1), as LBANN's UniformHash layer does.\n\n"
     "`x` holds float32 or float64, and is never cast. It is a NumPy, PyTorch, CuPy or JAX array,\n"
     "any DLPack or __cuda_array_interface__ producer, a float or a list. The result has its "
     "kind,\n"
     "shape, dtype and place. If `out` is given it is filled and returned; it may overlap `x`.\n"
     "`device` says where to compute: 'auto' (where `x` lives), 'cpu', 'cuda' or 'cuda:N'."},
    {NULL, NULL, 0, NULL},
};
