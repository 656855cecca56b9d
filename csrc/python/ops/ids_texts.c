/* Which Python objects are IDs, and the text of each. */
#include "python/ops/ids_texts.h"

#include <datetime.h>
#include <numpy/arrayscalars.h>

#include "ops/ids/keys/date.h"

/* The items of `_callbacks.optional_id_types()`. */
enum { UUID_TYPE, DECIMAL_TYPE, MISSING_TYPES, UUID_FIELD };

int hl_py_ids_texts_exec(PyObject *Py_UNUSED(module))
{
    PyDateTime_IMPORT; /* for this file alone */
    return PyDateTimeAPI ? 0 : -1;
}

static int fault(const hl_py_texts *texts, hl_id_problem problem, double inexact)
{
    int64_t position = texts->first + texts->count;
    return hl_py_ids_fault(texts->call, (hl_id_fault){problem, position, texts->part, inexact});
}

int hl_py_add_missing(hl_py_texts *texts)
{
    if (!texts->call->masking)
        return fault(texts, HL_ID_MISSING, 0);
    texts->texts[texts->count++] = (hl_text){NULL, 0};
    return 0;
}

int hl_py_add_bytes(hl_py_texts *texts, hl_text text, PyObject *owner)
{
    if (text.size <= HL_ARENA_RESERVE) {
        if (text.size > 0)
            memcpy(texts->spare, text.data, text.size);
        return hl_py_add_written(texts, text.size);
    }
    PyObject *kept = owner ? Py_NewRef(owner) : PyBytes_FromStringAndSize(text.data, text.size);
    int status = kept ? PyList_Append(texts->held, kept) : -1;
    if (status == 0) {
        texts->texts[texts->count++] = owner ? text : (hl_text){PyBytes_AS_STRING(kept), text.size};
        texts->held_bytes += text.size;
        texts->copied_bytes += owner ? 0 : text.size;
    }
    Py_XDECREF(kept);
    return status;
}

/* PyUnicode_AsUTF8() would leave a copy in each of the caller's strings for good. */
int hl_py_add_points(hl_py_texts *texts, const char *points, int width, int64_t count)
{
    bool fits = count <= HL_ARENA_RESERVE / 4;
    char *utf8 = fits ? texts->spare : PyMem_Malloc(4 * count);
    if (!utf8) {
        PyErr_NoMemory();
        return -1;
    }
    int64_t size = hl_write_utf8(utf8, points, width, count);
    int status = size < 0 ? fault(texts, HL_ID_NOT_UNICODE, 0)
                 : fits   ? hl_py_add_written(texts, size)
                          : hl_py_add_bytes(texts, (hl_text){utf8, size}, NULL);
    if (!fits)
        PyMem_Free(utf8);
    return status;
}

static int add_str(hl_py_texts *texts, PyObject *id)
{
    Py_ssize_t length = PyUnicode_GetLength(id); /* which readies a legacy string of 3.11 */
    if (length < 0)
        return -1;
    if (PyUnicode_IS_ASCII(id))
        return hl_py_add_bytes(texts, (hl_text){PyUnicode_DATA(id), length}, id);
    return hl_py_add_points(texts, PyUnicode_DATA(id), PyUnicode_KIND(id), length);
}

static int add_64_bits(hl_py_texts *texts, uint64_t bits, bool is_signed)
{
    return hl_py_add_written(texts, hl_write_integer(texts->spare, &bits, 8, is_signed));
}

static int add_int(hl_py_texts *texts, PyObject *id)
{
    uint64_t bits;
    hl_py_int_range range = hl_py_int_bits(id, &bits);
    if (range != HL_TOO_WIDE)
        return add_64_bits(texts, bits, range == HL_NEGATIVE);
    PyObject *digits = PyNumber_ToBase(id, 10); /* not str(), which a subclass may change */
    if (!digits && PyErr_ExceptionMatches(PyExc_ValueError)) {
        PyErr_Clear();
        return HL_REFUSE_NEXT(texts, PyExc_ValueError,
                              "is an int with more digits than sys.get_int_max_str_digits() lets "
                              "Python spell: raise that limit, or pass the digits as a str");
    }
    int status = digits ? add_str(texts, digits) : -1;
    Py_XDECREF(digits);
    return status;
}

static int add_float(hl_py_texts *texts, PyObject *object, int width)
{
    hl_float_mode own = hl_float_mode_enter(); /* or a subnormal ID could pass for 0 */
    double id = width == 8 ? PyFloat_AS_DOUBLE(object) : PyArrayScalar_VAL(object, Float);
    int64_t integer;
    hl_id_problem problem = hl_float_to_integer(id, width, &integer);
    int status;
    if (problem == HL_ID_MISSING)
        status = hl_py_add_missing(texts);
    else
        status = problem ? fault(texts, problem, id) : add_64_bits(texts, integer, true);
    hl_float_mode_leave(own);
    return status;
}

static int add_uuid(hl_py_texts *texts, PyObject *id)
{
    PyObject *whole = PyObject_GetAttr(id, PyTuple_GET_ITEM(texts->types, UUID_FIELD));
    PyObject *shift = whole ? PyLong_FromLong(64) : NULL;
    PyObject *high = shift ? PyNumber_Rshift(whole, shift) : NULL;
    uint64_t halves[2] = {0};
    if (high)
        halves[0] = __builtin_bswap64(PyLong_AsUnsignedLongLong(high));
    if (!PyErr_Occurred())
        halves[1] = __builtin_bswap64(PyLong_AsUnsignedLongLongMask(whole));
    Py_XDECREF(high);
    Py_XDECREF(shift);
    Py_XDECREF(whole);
    if (PyErr_Occurred())
        return -1;
    return hl_py_add_written(texts, hl_write_uuid(texts->spare, (const char *)halves));
}

/* A decimal prints as bare digits just when its scale is 0. */
static int add_decimal(hl_py_texts *texts, PyObject *id, PyObject *type)
{
    PyObject *printed = ((PyTypeObject *)type)->tp_str(id);
    const char *text = printed ? PyUnicode_AsUTF8(printed) : NULL;
    int status = -1;
    if (text && strstr(text, "NaN"))
        status = hl_py_add_missing(texts);
    else if (text && strcmp(text, "-0") == 0)
        status = add_64_bits(texts, 0, true);
    else if (text && text[strspn(text, "-0123456789")] == '\0')
        status = add_str(texts, printed);
    else if (text)
        HL_REFUSE_NEXT(texts, PyExc_ValueError,
                       "is the decimal %.100U, but a decimal ID must have scale 0: convert it with "
                       "int() or str(), to the text that your other systems hash",
                       printed);
    Py_XDECREF(printed);
    return status;
}

static int refuse_type(const hl_py_texts *texts, PyObject *id)
{
    const char *advice =
        PyTuple_Check(id) || PyList_Check(id)
            ? "join the columns of a key with hashlayer.ids.key(), and pass IDs in more than one "
              "dimension as a NumPy array"
        : texts->call->ndim == 0 ? "convert it to the text that your other systems hash, or, for "
                                   "many IDs, pass a list, an array or a column"
                                 : "convert it to the text that your other systems hash";
    return HL_REFUSE_NEXT(texts, PyExc_TypeError,
                          "has type %.100s, but an ID is an int, str, bytes, UUID, date, whole "
                          "float or decimal: %s",
                          Py_TYPE(id)->tp_name, advice);
}

static int refuse_timestamp(const hl_py_texts *texts, PyObject *id)
{
    return HL_REFUSE_NEXT(texts, PyExc_TypeError, "has type %.100s, which is no ID since %s",
                          Py_TYPE(id)->tp_name, HL_NO_TIMESTAMPS);
}

/* 1 if a datetime is naive and at midnight, 0 if not, or -1. It may have pandas' nanoseconds. */
static int is_midnight(PyObject *id)
{
    PyObject *midnight = PyDateTime_FromDateAndTime(
        PyDateTime_GET_YEAR(id), PyDateTime_GET_MONTH(id), PyDateTime_GET_DAY(id), 0, 0, 0, 0);
    int equal = midnight ? PyObject_RichCompareBool(id, midnight, Py_EQ) : -1;
    Py_XDECREF(midnight);
    return equal;
}

static int add_date_text(hl_py_texts *texts, hl_date_text text)
{
    memcpy(texts->spare, &text, sizeof text);
    return hl_py_add_written(texts, HL_DATE_TEXT);
}

/* A date, of which a datetime is a kind. */
static int add_date(hl_py_texts *texts, PyObject *id)
{
    if (PyDateTime_Check(id)) {
        int midnight = texts->form == HL_AS_DATES ? is_midnight(id) : refuse_timestamp(texts, id);
        if (midnight <= 0)
            return midnight < 0 ? -1 : fault(texts, HL_ID_NOT_MIDNIGHT, 0);
    }
    return add_date_text(texts, hl_spell_date(PyDateTime_GET_YEAR(id), PyDateTime_GET_MONTH(id),
                                              PyDateTime_GET_DAY(id)));
}

int64_t hl_py_ticks_per_day(PyArray_DatetimeMetaData unit)
{
    static const int64_t ticks[NPY_DATETIME_NUMUNITS] = {
        [NPY_FR_D] = 1,
        [NPY_FR_h] = 24,
        [NPY_FR_m] = 1440,
        [NPY_FR_s] = 86400,
        [NPY_FR_ms] = 86400000,
        [NPY_FR_us] = 86400000000,
        [NPY_FR_ns] = 86400000000000,
        [NPY_FR_ps] = 86400000000000000,
    };
    return unit.num == 1 ? ticks[unit.base] : 0;
}

static int add_datetime64(hl_py_texts *texts, PyObject *id)
{
    int64_t ticks = PyArrayScalar_VAL(id, Datetime);
    int64_t ticks_per_day = hl_py_ticks_per_day(((PyDatetimeScalarObject *)id)->obmeta);
    if (ticks == NPY_DATETIME_NAT)
        return hl_py_add_missing(texts);
    if (!ticks_per_day)
        return fault(texts, HL_ID_NOT_DATE, 0);
    if (ticks_per_day > 1 && texts->form != HL_AS_DATES)
        return refuse_timestamp(texts, id);
    hl_id_problem problem = hl_check_date(ticks, ticks_per_day);
    if (problem)
        return fault(texts, problem, 0);
    return add_date_text(texts, hl_spell_day((int32_t)(ticks / ticks_per_day)));
}

static int add_binary(hl_py_texts *texts, PyObject *id)
{
    hl_text text = {PyBytes_AS_STRING(id), PyBytes_GET_SIZE(id)};
    if (texts->form == HL_AS_UUIDS && text.size == 16)
        return hl_py_add_written(texts, hl_write_uuid(texts->spare, text.data));
    return hl_py_add_bytes(texts, text, id);
}

static bool is_a(PyObject *id, PyObject *type)
{
    return PyType_Check(type) && PyObject_TypeCheck(id, (PyTypeObject *)type);
}

/* Dates, and the types of modules that we do not import. */
static int add_rarer(hl_py_texts *texts, PyObject *id)
{
    if (PyDate_CheckExact(id))
        return add_date(texts, id);
    if (PyArray_IsScalar(id, Datetime))
        return add_datetime64(texts, id);
    if (!texts->types)
        texts->types = hl_py_call(texts->call->state, hl_callback_optional_id_types, "()");
    if (!texts->types)
        return -1;
    bool any = texts->form != HL_AS_DATES;
    if (any && is_a(id, PyTuple_GET_ITEM(texts->types, UUID_TYPE)))
        return add_uuid(texts, id);
    if (any && is_a(id, PyTuple_GET_ITEM(texts->types, DECIMAL_TYPE)))
        return add_decimal(texts, id, PyTuple_GET_ITEM(texts->types, DECIMAL_TYPE));
    int missing = PyObject_IsInstance(id, PyTuple_GET_ITEM(texts->types, MISSING_TYPES));
    if (missing != 0) /* as pandas' NaT is, though it is a datetime */
        return missing < 0 ? -1 : hl_py_add_missing(texts);
    if (PyDate_Check(id))
        return add_date(texts, id);
    return any ? refuse_type(texts, id) : fault(texts, HL_ID_NOT_DATE, 0);
}

/* Takes over the reference to `id`, which is NULL if making it failed. */
static int add_converted(hl_py_texts *texts, PyObject *id)
{
    int status = id ? hl_py_add_id(texts, id) : -1;
    Py_XDECREF(id);
    return status;
}

int hl_py_add_id(hl_py_texts *texts, PyObject *id)
{
    if (id == Py_None)
        return hl_py_add_missing(texts);
    if (texts->form == HL_AS_DATES) {
        bool is_nan = PyFloat_Check(id) && isnan(PyFloat_AS_DOUBLE(id));
        return is_nan ? hl_py_add_missing(texts) : add_rarer(texts, id);
    }
    if (PyUnicode_Check(id))
        return add_str(texts, id);
    if (PyLong_Check(id))
        return PyBool_Check(id) ? refuse_type(texts, id) : add_int(texts, id);
    if (PyBytes_Check(id))
        return add_binary(texts, id);
    if (PyFloat_Check(id))
        return add_float(texts, id, 8);
    if (PyArray_IsScalar(id, Float))
        return add_float(texts, id, 4);
    if (PyArray_IsScalar(id, Integer) && !PyArray_IsScalar(id, Timedelta))
        return add_converted(texts, PyNumber_Index(id));
    if (PyByteArray_Check(id))
        return add_converted(texts, PyBytes_FromObject(id));
    return add_rarer(texts, id);
}
