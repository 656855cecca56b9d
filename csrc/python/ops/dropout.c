/* The second half of dropout: from the rows of a table, and x, to the result. */
#include "python/execute.h"

#include "hash/table.h"
#include "ops/dropout/dropout.h"
#include "python/gpu.h"

static int find_type(const hl_py_array *x, hl_real *type)
{
    int64_t size = x->view.itemsize;
    if (x->view.kind != HL_BFLOAT && (x->view.kind != 'f' || size > 8)) {
        hl_py_refuse(PyExc_TypeError, "x must hold float16, bfloat16, float32 or float64, not %S",
                     x->dtype);
        return -1;
    }
    *type = x->view.kind == HL_BFLOAT ? HL_BFLOAT16
            : size == 2               ? HL_FLOAT16
            : size == 4               ? HL_FLOAT32
                                      : HL_FLOAT64;
    return 0;
}

/* Checks the arrays against each other, and sets the rule's extent from them. */
static int measure(hl_dropout_rule *rule, const hl_py_array *rows, const hl_view *x,
                   const hl_view *out)
{
    int64_t columns = x->ndim > 0 ? x->shape[x->ndim - 1] : 1;
    if (!hl_view_is_dense(out)) {
        PyErr_SetString(PyExc_ValueError, "out must be C-ordered");
    } else if (!PyDataType_ISINTEGER(rows->dtype) || rows->view.itemsize != 8 ||
               !hl_view_is_dense(&rows->view) ||
               (columns > 0 && hl_view_size(&rows->view) != hl_view_size(x) / columns)) {
        PyErr_SetString(PyExc_ValueError,
                        "rows must be C-ordered, with a 64-bit integer for each row of x");
    } else if (columns > 0 && UINT64_MAX - rule->first_column < (uint64_t)columns - 1) {
        PyErr_SetString(PyExc_ValueError, "columns must stay below 2**64");
    } else {
        rule->columns = columns;
        rule->digests = hl_table_digest_count(HL_DROPOUT_WORD, rule->first_column, 1, columns);
        return 0;
    }
    return -1;
}

static PyObject *dropout(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    hl_dropout_work work;
    hl_dropout_rule *rule = &work.rule;
    const char *key;
    Py_ssize_t key_size;
    PyObject *row_object, *x_object, *out_object;
    if (!PyArg_ParseTuple(args, "y#IdkOOO:dropout", &key, &key_size, &rule->threshold, &rule->scale,
                          &rule->first_column, &row_object, &x_object, &out_object))
        return NULL;
    if (key_size != sizeof rule->key)
        return PyErr_Format(PyExc_ValueError, "a key has 16 bytes, not %zd", key_size);
    memcpy(rule->key, key, sizeof rule->key);

    hl_py_array rows, x, out;
    if (hl_py_intake(state, row_object, "rows", &rows) < 0 ||
        hl_py_intake(state, x_object, "x", &x) < 0 ||
        hl_py_intake_out(state, out_object, &out) < 0 || find_type(&x, &rule->type) < 0 ||
        hl_py_check_dtype(&out, &x) < 0 || hl_py_check_shape(&out.view, &x.view) < 0 ||
        measure(rule, &rows, &x.view, &out.view) < 0 || hl_py_check_place(&out.view, &x.view) < 0 ||
        hl_py_check_place(&out.view, &rows.view) < 0 ||
        hl_py_execute(state, &hl_dropout_op, &work, (const hl_py_array *[]){&rows, &x, &out},
                      HL_AUTO) < 0)
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef hl_py_dropout_functions[] = {
    {"dropout", dropout, METH_VARARGS,
     "dropout($module, key, threshold, scale, first_column, rows, x, out, /)\n--\n\n"
     "Fills `out` with `x` times `scale` where a table's 16-bit word reaches `threshold`, and\n"
     "times 0 elsewhere. `rows` holds the table's row for each row of `x`."},
    {NULL, NULL, 0, NULL},
};
