/* A call's result, the running of its jobs, and its errors. */
#include "python/ops/ids.h"

#include "python/cpu.h"

static PyArray_Descr *result_dtype(const hl_py_ids *call)
{
    static const int types[HL_ID_FUNCTION_COUNT] = {
        [HL_ID_MD5] = NPY_UINT8,       [HL_ID_NUMBER32] = NPY_UINT32, [HL_ID_NUMBER64] = NPY_UINT64,
        [HL_ID_UNIFORM] = NPY_FLOAT64, [HL_ID_SAMPLE] = NPY_BOOL,     [HL_ID_SPLIT] = NPY_INT64,
        [HL_ID_BUCKET] = NPY_INT64,
    };
    if (call->rule.function != HL_ID_HEX)
        return PyArray_DescrFromType(call->labels ? NPY_OBJECT : types[call->rule.function]);
    PyArray_Descr *dtype = PyArray_DescrNewFromType(NPY_UNICODE);
    if (dtype)
        PyDataType_SET_ELSIZE(dtype, hl_id_result_size(HL_ID_HEX));
    return dtype;
}

int hl_py_ids_allocate(hl_py_ids *call, int ndim, const int64_t *shape)
{
    call->ndim = ndim;
    memcpy(call->shape, shape, ndim * sizeof *shape);
    call->shape[ndim] = hl_id_result_size(HL_ID_MD5);
    PyArray_Descr *dtype = result_dtype(call);
    if (!dtype)
        return -1;
    call->result =
        PyArray_NewFromDescr(&PyArray_Type, dtype, ndim + (call->rule.function == HL_ID_MD5),
                             call->shape, NULL, NULL, 0, NULL);
    if (!call->result)
        return -1;
    call->out = PyArray_DATA((PyArrayObject *)call->result);
    if (call->masking) {
        if (!(call->mask = PyArray_SimpleNew(ndim, shape, NPY_BOOL)))
            return -1;
        call->missing = PyArray_DATA((PyArrayObject *)call->mask);
    }
    return 0;
}

int hl_py_ids_run(hl_py_ids *call, hl_id_chunk *chunks, int64_t chunk_count, int64_t first)
{
    hl_id_work work = {
        .rule = &call->rule,
        .thresholds = call->thresholds,
        .chunks = chunks,
        .chunk_count = chunk_count,
        .out = call->out + first * hl_id_result_size(call->rule.function),
        .mask = call->masking ? call->missing + first : NULL,
    };
    hl_job job = hl_id_job(&work);
    if (hl_py_run(call->state, &job) < 0)
        return -1;
    hl_float_mode own = hl_float_mode_enter(); /* or a subnormal ID could be printed as 0.0 */
    hl_id_fault fault = hl_id_first_fault(&work);
    fault.position += first;
    int status = fault.problem ? hl_py_ids_fault(call, fault) : 0;
    hl_float_mode_leave(own);
    return status;
}

static PyObject *name_id(const hl_py_ids *call, int64_t position)
{
    if (call->ndim == 0)
        return PyUnicode_FromString("the ID");
    if (call->ndim == 1)
        return PyUnicode_FromFormat("the ID at position %lld", (long long)position);
    int64_t index[HL_MAX_DIMS];
    for (int d = call->ndim - 1; d >= 0; d--) {
        index[d] = position % call->shape[d];
        position /= call->shape[d];
    }
    PyObject *tuple = hl_py_tuple(index, call->ndim);
    PyObject *name = tuple ? PyUnicode_FromFormat("the ID at position %R", tuple) : NULL;
    Py_XDECREF(tuple);
    return name;
}

int hl_py_ids_refuse(const hl_py_ids *call, int64_t position, PyObject *error, const char *format,
                     ...)
{
    va_list values;
    va_start(values, format);
    PyObject *reason = PyUnicode_FromFormatV(format, values);
    va_end(values);
    PyObject *name = reason ? name_id(call, position) : NULL;
    if (name)
        PyErr_Format(error, "%U %U", name, reason);
    Py_XDECREF(name);
    Py_XDECREF(reason);
    return -1;
}

int hl_py_ids_fault(const hl_py_ids *call, hl_id_fault fault)
{
    static const char *const reasons[] = {
        [HL_ID_MISSING] = "is missing (None, NaN, NA, null or masked): drop or fill such IDs, or "
                          "pass missing='mask'",
        [HL_ID_INEXACT] = "is the float %R, but a float ID must be whole and below 2**53 in size "
                          "(2**24 for float32), where it stands for just one integer: load the IDs "
                          "as integers or strings",
        [HL_ID_NOT_UNICODE] =
            "is not valid Unicode: it holds a surrogate, a code above U+10FFFF or "
            "malformed UTF-8. Mend its decoding, or pass the IDs as bytes",
        [HL_ID_CORRUPT] = "points outside its Arrow buffer or dictionary: the column is corrupt",
    };
    PyObject *inexact = PyFloat_FromDouble(fault.inexact);
    if (inexact)
        hl_py_ids_refuse(call, fault.position, PyExc_ValueError, reasons[fault.problem], inexact);
    Py_XDECREF(inexact);
    return -1;
}
