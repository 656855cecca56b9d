/* The ways in for hashlayer.ids, whose Python half checks the arguments and makes the rules. */
#include "python/ops/ids.h"

#include "python/execute.h"
#include "python/gpu.h"

static bool is_sound(const hl_id_rule *rule, Py_ssize_t threshold_bytes, PyObject *labels)
{
    int64_t bound = rule->bound;
    if (rule->function == HL_ID_SPLIT)
        return bound == threshold_bytes / 8 &&
               (labels == Py_None || (PyTuple_Check(labels) && PyTuple_GET_SIZE(labels) > bound));
    if (rule->function == HL_ID_NUMBER32 || rule->function == HL_ID_NUMBER64)
        return labels == Py_None && rule->start >= 0 &&
               rule->start + hl_id_result_size(rule->function) <= 16;
    return labels == Py_None && bound >= (rule->function == HL_ID_BUCKET) && bound <= 1LL << 52;
}

/* `rule` is an `ids._rules.Rule`, which the call borrows from. */
static int begin(PyObject *module, PyObject *rule, int masking, hl_py_ids *call)
{
    PyObject *prefix, *thresholds, *labels;
    int function;
    long long bound;
    if (!PyArg_ParseTuple(rule, "iSipLSO:rule", &function, &prefix, &call->rule.start,
                          &call->rule.big_endian, &bound, &thresholds, &labels))
        return -1;
    call->rule.function = function;
    call->rule.bound = bound;
    if (function < 0 || function >= HL_ID_FUNCTION_COUNT ||
        !is_sound(&call->rule, PyBytes_GET_SIZE(thresholds), labels)) {
        hl_py_refuse(PyExc_ValueError, "%R is not a rule for hashing IDs", rule);
        return -1;
    }
    hl_id_prefix_init(&call->rule.prefix,
                      (hl_text){PyBytes_AS_STRING(prefix), PyBytes_GET_SIZE(prefix)});
    call->state = hl_py_module_state(module);
    call->thresholds = (const int64_t *)PyBytes_AS_STRING(thresholds);
    call->labels = labels == Py_None ? NULL : labels;
    call->masking = masking;
    call->compact = false;
    call->part_count = 1;
    call->ndim = 0;
    call->result = call->mask = NULL;
    call->out = NULL;
    call->missing = NULL;
    return 0;
}

/* A split's indices were written where their labels go, which spares an array of the same size. */
static void put_labels(const hl_py_ids *call, bool finished)
{
    int64_t count = PyArray_SIZE((PyArrayObject *)call->result);
    if (!finished)
        memset(call->out, 0, count * sizeof(PyObject *));
    for (int64_t i = 0; finished && i < count; i++) {
        int64_t index = hl_read_signed(call->out + 8 * i, 8);
        PyObject *label = Py_NewRef(index < 0 ? Py_None : PyTuple_GET_ITEM(call->labels, index));
        memcpy(call->out + 8 * i, &label, sizeof(PyObject *));
    }
}

/* The pair (result, mask or None), if `status` is 0. */
static PyObject *end(hl_py_ids *call, int status)
{
    if (call->labels && call->result)
        put_labels(call, status == 0);
    PyObject *pair =
        status == 0 ? PyTuple_Pack(2, call->result, call->mask ? call->mask : Py_None) : NULL;
    Py_XDECREF(call->result);
    Py_XDECREF(call->mask);
    return pair;
}

static PyObject *hash_ids(PyObject *module, PyObject *args)
{
    PyObject *columns, *rule;
    int masking, compact = false;
    hl_py_ids call;
    if (!PyArg_ParseTuple(args, "O!O!p|p:hash_ids", &PyTuple_Type, &columns, &PyTuple_Type, &rule,
                          &masking, &compact) ||
        begin(module, rule, masking, &call) < 0)
        return NULL;
    call.compact = compact;
    call.labels = compact ? NULL : call.labels;
    return end(&call, hl_py_hash_columns(&call, columns));
}

static int check_tensors(const hl_py_ids *call, const hl_py_array *ids, const hl_py_array *out)
{
    if (!PyTypeNum_ISINTEGER(ids->dtype->type_num)) {
        hl_py_refuse(PyExc_TypeError, "ids must hold integers, not %S", ids->dtype);
        return -1;
    }
    int64_t size = hl_id_result_size(call->rule.function), bytes;
    if (call->rule.function == HL_ID_HEX || call->labels ||
        !PyTypeNum_ISNUMBER(out->dtype->type_num) || !hl_view_is_dense(&out->view) ||
        (uintptr_t)out->view.data % (size < 8 ? size : 8) != 0 ||
        __builtin_mul_overflow(hl_view_size(&ids->view), size, &bytes) ||
        bytes != hl_view_size(&out->view) * out->view.itemsize) {
        PyErr_SetString(PyExc_ValueError,
                        "out must be dense, aligned numbers that fit the results");
        return -1;
    }
    return hl_py_check_place(&out->view, &ids->view);
}

static PyObject *hash_ids_into(PyObject *module, PyObject *args)
{
    PyObject *source, *rule, *target;
    hl_py_ids call;
    hl_py_array ids, out;
    if (!PyArg_ParseTuple(args, "OO!O:hash_ids_into", &source, &PyTuple_Type, &rule, &target) ||
        begin(module, rule, false, &call) < 0 ||
        hl_py_intake(call.state, source, "ids", &ids) < 0 ||
        hl_py_intake_out(call.state, target, &out) < 0)
        return NULL;
    if (hl_view_size(&ids.view) == 0)
        Py_RETURN_NONE;
    hl_id_array_work array;
    array.work.rule = &call.rule;
    array.work.thresholds = call.thresholds;
    if (check_tensors(&call, &ids, &out) < 0 ||
        hl_py_execute(call.state, &hl_id_op, &array, (const hl_py_array *[]){&ids, &out}, HL_AUTO) <
            0)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *as_scalar(hl_id_function function, const char *result)
{
    int64_t size = hl_id_result_size(function);
    switch (function) {
    case HL_ID_MD5:
        return PyBytes_FromStringAndSize(result, size);
    case HL_ID_HEX:
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, result, size / 4);
    case HL_ID_UNIFORM: {
        double x;
        memcpy(&x, result, sizeof x);
        return PyFloat_FromDouble(x);
    }
    case HL_ID_SAMPLE:
        return PyBool_FromLong(*result);
    default:
        return PyLong_FromUnsignedLongLong(hl_read_unsigned(result, size));
    }
}

static PyObject *hash_id(PyObject *module, PyObject *args)
{
    PyObject *id, *rule;
    int masking;
    hl_py_ids call;
    if (!PyArg_ParseTuple(args, "OO!p:hash_id", &id, &PyTuple_Type, &rule, &masking) ||
        begin(module, rule, masking, &call) < 0)
        return NULL;
    uint64_t result[16];
    _Atomic uint64_t missing = 0;
    call.out = (char *)result;
    call.missing = masking ? &missing : NULL;
    if (hl_py_hash_object(&call, id) < 0)
        return NULL;
    return missing ? Py_NewRef(Py_None) : as_scalar(call.rule.function, call.out);
}

PyMethodDef hl_py_ids_functions[] = {
    {"hash_id", hash_id, METH_VARARGS,
     "hash_id($module, id, rule, masking, /)\n--\n\n"
     "One ID's result, without its label. None if the ID is missing and `masking` is set."},
    {"hash_ids", hash_ids, METH_VARARGS,
     "hash_ids($module, columns, rule, masking, compact=False, /)\n--\n\n"
     "The results for one column, or for the keys of several, and if `masking` is set a bit for\n"
     "each ID that is missing. Compact results are ASCII hex, and narrow indices for labels."},
    {"hash_ids_into", hash_ids_into, METH_VARARGS,
     "hash_ids_into($module, ids, rule, out, /)\n--\n\n"
     "Writes the results for an array of integers to a dense one on the same device."},
    {NULL, NULL, 0, NULL},
};
