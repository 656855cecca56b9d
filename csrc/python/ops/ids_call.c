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
    int64_t size = hl_id_compact_size(&call->rule);
    if (call->compact && call->rule.function == HL_ID_SPLIT)
        return PyArray_DescrFromType(size == 1 ? NPY_INT8 : size == 2 ? NPY_INT16 : NPY_INT32);
    if (call->rule.function != HL_ID_HEX)
        return PyArray_DescrFromType(call->labels ? NPY_OBJECT : types[call->rule.function]);
    PyArray_Descr *dtype = PyArray_DescrNewFromType(call->compact ? NPY_STRING : NPY_UNICODE);
    if (dtype)
        PyDataType_SET_ELSIZE(dtype, call->compact ? size : hl_id_result_size(HL_ID_HEX));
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
        npy_intp bytes = (PyArray_MultiplyList(shape, ndim) + 63) / 64 * 8;
        if (!(call->mask = PyArray_ZEROS(1, &bytes, NPY_UINT8, false)))
            return -1;
        call->missing = PyArray_DATA((PyArrayObject *)call->mask);
    }
    return 0;
}

int hl_py_ids_run(hl_py_ids *call, const hl_id_part *parts, int64_t first, int64_t count)
{
    hl_id_work work = {
        .rule = &call->rule,
        .thresholds = call->thresholds,
        .parts = parts,
        .part_count = call->part_count,
        .first = first,
        .count = count,
        .out = call->out,
        .missing = call->missing,
        .compact = call->compact,
    };
    hl_job job = hl_id_job(&work);
    if (hl_py_run(call->state, &job) < 0)
        return -1;
    hl_float_mode own = hl_float_mode_enter(); /* or a subnormal ID could be printed as 0.0 */
    hl_id_fault fault = hl_id_first_fault(&work);
    int status = fault.problem ? hl_py_ids_fault(call, fault) : 0;
    hl_float_mode_leave(own);
    return status;
}

static PyObject *name_id(const hl_py_ids *call, int64_t position, int part)
{
    char what[32] = "the ID";
    if (call->part_count > 1)
        PyOS_snprintf(what, sizeof what, "part %d of the key", part);
    if (call->ndim == 0)
        return PyUnicode_FromString(what);
    if (call->ndim == 1)
        return PyUnicode_FromFormat("%s at position %lld", what, (long long)position);
    int64_t index[HL_MAX_DIMS];
    for (int d = call->ndim - 1; d >= 0; d--) {
        index[d] = position % call->shape[d];
        position /= call->shape[d];
    }
    PyObject *tuple = hl_py_tuple(index, call->ndim);
    PyObject *name = tuple ? PyUnicode_FromFormat("%s at position %R", what, tuple) : NULL;
    Py_XDECREF(tuple);
    return name;
}

int hl_py_ids_refuse(const hl_py_ids *call, int64_t position, int part, PyObject *error,
                     const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *reason = PyUnicode_FromFormatV(format, values);
    va_end(values);
    PyObject *name = reason ? name_id(call, position, part) : NULL;
    if (name)
        hl_py_refuse(error, "%U %U", name, reason);
    Py_XDECREF(name);
    Py_XDECREF(reason);
    return -1;
}

int hl_py_ids_fault(const hl_py_ids *call, hl_id_fault fault)
{
    static const char *const reasons[] = {
        [HL_ID_MISSING] = "is missing (None, NaN, NA, null or masked): drop or fill such IDs, or "
                          "pass missing='null' for a data frame's column, or else missing='mask'",
        [HL_ID_INEXACT] = "is the float %R, but a float ID must be whole and below 2**53 in size "
                          "(2**24 for float32), where it stands for just one integer: load the IDs "
                          "as integers or strings",
        [HL_ID_NOT_UNICODE] =
            "is not valid Unicode: it holds a surrogate, a code above U+10FFFF or "
            "malformed UTF-8. Mend its decoding, or pass the IDs as bytes",
        [HL_ID_CORRUPT] = "points outside its Arrow buffer or dictionary: the column is corrupt",
        [HL_ID_NOT_DATE] = "is neither a date nor a timestamp, which is what as_date() takes. Text "
                           "such as '2024-01-19' needs no as_date(), and hashes as that date does",
        [HL_ID_NOT_MIDNIGHT] = "has a time of day or a time zone, so it is no date: choose the "
                               "zone, and drop it and the time yourself",
        [HL_ID_FAR_DATE] = "is a date outside the years 1 to 9999",
        [HL_ID_NOT_UUID] = "is not a UUID: as_uuid() takes 16 bytes, or 32 hex digits with hyphens "
                           "as in 123e4567-e89b-12d3-a456-426614174000",
        [HL_ID_NO_MEMORY] = "finds no memory for its text",
    };
    PyObject *error = fault.problem == HL_ID_NOT_DATE    ? PyExc_TypeError
                      : fault.problem == HL_ID_NO_MEMORY ? PyExc_MemoryError
                                                         : PyExc_ValueError;
    PyObject *inexact = PyFloat_FromDouble(fault.inexact);
    if (inexact)
        hl_py_ids_refuse(call, fault.position, fault.part, error, reasons[fault.problem], inexact);
    Py_XDECREF(inexact);
    return -1;
}
