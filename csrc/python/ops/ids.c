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
    call->ndim = 0;
    call->result = call->mask = NULL;
    call->out = NULL;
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

static int hash_sequence(hl_py_ids *call, PyObject *ids)
{
    int64_t count = PyList_Check(ids) ? PyList_GET_SIZE(ids) : PyTuple_GET_SIZE(ids);
    return hl_py_ids_allocate(call, 1, &count) < 0 ? -1 : hl_py_hash_objects(call, ids, NULL);
}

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

static int hash_range(hl_py_ids *call, PyObject *range)
{
    hl_id_chunk chunk;
    int fits = describe_range(range, chunk.columns);
    if (fits == 0) {
        PyObject *ids = PySequence_Tuple(range);
        int status = ids ? hash_sequence(call, ids) : -1;
        Py_XDECREF(ids);
        return status;
    }
    if (fits < 0 || hl_py_ids_allocate(call, 1, &chunk.columns[0].count) < 0)
        return -1;
    return hl_py_ids_run(call, &chunk, 1, 0);
}

/* HL_TEXTS for entries that must be turned into such first, or -1 for a dtype without IDs. */
static int kind_of(const hl_py_array *array)
{
    switch (array->dtype->type_num) {
    case NPY_OBJECT:
    case NPY_VSTRING:
        return HL_TEXTS;
    case NPY_STRING:
        return HL_PADDED_BYTES;
    case NPY_UNICODE:
        if (array->view.swapped)
            return -1;
        return array->view.itemsize > HL_MAX_UCS4_WIDTH ? HL_TEXTS : HL_PADDED_UCS4;
    case NPY_FLOAT:
    case NPY_DOUBLE:
        return HL_FLOATS;
    default:
        if (!PyTypeNum_ISINTEGER(array->dtype->type_num))
            return -1;
        return array->view.kind == 'i' ? HL_SIGNED : HL_UNSIGNED;
    }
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

static int hash_array(hl_py_ids *call, hl_py_array *ids, PyObject *masked)
{
    int kind = kind_of(ids);
    if (kind < 0) {
        hl_py_refuse(PyExc_TypeError,
                     "IDs must be integers, strings, bytes, UUIDs or whole float32 or float64, not "
                     "%S: convert them to the text that your other systems hash",
                     ids->dtype);
        return -1;
    }
    hl_py_array mask;
    hl_view *view = &ids->view;
    if ((masked != Py_None && take_mask(call->state, masked, view, &mask) < 0) ||
        hl_py_ids_allocate(call, view->ndim, view->shape) < 0)
        return -1;

    hl_id_chunk chunk = {.columns = {hl_column_of_view(view, kind)}};
    chunk.columns[0].mask = masked != Py_None ? &mask.view : NULL;
    return kind == HL_TEXTS ? hl_py_hash_objects(call, ids->object, chunk.columns)
                            : hl_py_ids_run(call, &chunk, 1, 0);
}

static PyObject *hash_ids(PyObject *module, PyObject *args)
{
    PyObject *ids, *rule, *mask = Py_None;
    int masking;
    hl_py_ids call;
    if (!PyArg_ParseTuple(args, "OO!p|O:hash_ids", &ids, &PyTuple_Type, &rule, &masking, &mask) ||
        begin(module, rule, masking, &call) < 0)
        return NULL;
    if (PyList_Check(ids) || PyTuple_Check(ids))
        return end(&call, hash_sequence(&call, ids));
    if (PyRange_Check(ids))
        return end(&call, hash_range(&call, ids));
    if (!PyArray_Check(ids))
        return PyErr_Format(PyExc_TypeError, "expected a list, tuple, range or ndarray, not %s",
                            Py_TYPE(ids)->tp_name);
    hl_py_array array;
    if (hl_py_intake(call.state, ids, "ids", &array) < 0)
        return NULL;
    return end(&call, hash_array(&call, &array, mask));
}

static PyObject *hash_arrow_ids(PyObject *module, PyObject *args)
{
    PyObject *data, *rule, *schema = NULL;
    int masking;
    hl_py_ids call;
    if (!PyArg_ParseTuple(args, "OO!p|O:hash_arrow_ids", &data, &PyTuple_Type, &rule, &masking,
                          &schema) ||
        begin(module, rule, masking, &call) < 0)
        return NULL;
    return end(&call, hl_py_hash_arrow(&call, schema == Py_None ? NULL : schema, data));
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
    bool missing = false;
    call.out = (char *)result;
    call.missing = &missing;
    if (hl_py_hash_object(&call, id) < 0)
        return NULL;
    return missing ? Py_NewRef(Py_None) : as_scalar(call.rule.function, call.out);
}

PyMethodDef hl_py_ids_functions[] = {
    {"hash_id", hash_id, METH_VARARGS,
     "hash_id($module, id, rule, masking, /)\n--\n\n"
     "One ID's result, without its label. None if the ID is missing and `masking` is set."},
    {"hash_ids", hash_ids, METH_VARARGS,
     "hash_ids($module, ids, rule, masking, mask=None, /)\n--\n\n"
     "The results for a list, tuple, range or ndarray, and which IDs are missing if `masking` is\n"
     "set. `mask` marks entries of an ndarray as missing."},
    {"hash_arrow_ids", hash_arrow_ids, METH_VARARGS,
     "hash_arrow_ids($module, data, rule, masking, schema=None, /)\n--\n\n"
     "hash_ids() for the capsule of an Arrow stream, or those of an array and its schema."},
    {"hash_ids_into", hash_ids_into, METH_VARARGS,
     "hash_ids_into($module, ids, rule, out, /)\n--\n\n"
     "Writes the results for an array of integers to a dense one on the same device."},
    {NULL, NULL, 0, NULL},
};
