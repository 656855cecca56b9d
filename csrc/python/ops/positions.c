/* The first half of rand, randn and dropout: from positions to the rows of a table. */
#include "python/execute.h"

#include "ops/positions/positions.h"
#include "python/gpu.h"

/* Takes None, for which it sets *array to NULL, or an array of 64-bit integers with `ndim` axes. */
static int take_optional(hl_py_state *state, PyObject *object, const char *role, int ndim,
                         hl_py_array **array)
{
    if (object == Py_None) {
        *array = NULL;
        return 0;
    }
    if (hl_py_intake(state, object, role, *array) < 0)
        return -1;
    const hl_view *view = &(*array)->view;
    if (PyDataType_ISINTEGER((*array)->dtype) && view->itemsize == 8 && view->ndim == ndim)
        return 0;
    PyErr_Format(PyExc_TypeError, "%s must hold 64-bit integers, on %d axes", role, ndim);
    return -1;
}

static int check_out(const hl_py_array *out, const hl_py_array *coordinates)
{
    if (!PyDataType_ISINTEGER(out->dtype) || out->view.itemsize != 8 ||
        !hl_view_is_dense(&out->view)) {
        PyErr_SetString(PyExc_TypeError, "out must be a C-ordered array of 64-bit integers");
        return -1;
    }
    if (!coordinates)
        return 0;
    hl_view rows;
    hl_view_assign(&rows, &coordinates->view);
    rows.ndim--;
    return hl_py_check_shape(&out->view, &rows);
}

/* Sets the work's fields. `axes` has, for each column of the coordinates, the axis that it is of.
 */
static int describe(hl_positions_work *work, PyObject *start_tuple, PyObject *axis_tuple,
                    const hl_py_array *coordinates, const hl_view *out)
{
    int64_t starts[HL_MAX_DIMS], axes[HL_MAX_DIMS];
    int fields = hl_py_numbers(start_tuple, starts);
    int columns = fields < 0 ? -1 : hl_py_numbers(axis_tuple, axes);
    if (columns < 0)
        return -1;
    bool fits = fields == out->ndim + 1 && fields <= HL_MAX_FIELDS &&
                columns == (coordinates ? coordinates->view.shape[out->ndim] : 0);
    for (int i = 0; i < columns; i++)
        fits = fits && 0 <= axes[i] && axes[i] < out->ndim;
    if (!fits) {
        PyErr_Format(PyExc_ValueError,
                     "expected a start for the step and each of at most %d axes, and one of those "
                     "axes for each column of coordinates",
                     HL_MAX_FIELDS - 1);
        return -1;
    }
    work->field_count = fields;
    for (int64_t i = fields - 1, period = 1; i >= 0; i--) {
        int64_t length = i > 0 ? out->shape[i - 1] : 1;
        work->fields[i] = (hl_position_field){starts[i], -1, period, length};
        period *= length;
    }
    for (int i = 0; i < columns; i++)
        work->fields[axes[i] + 1].column = i;
    return 0;
}

static PyObject *position_rows(PyObject *module, PyObject *args)
{
    hl_py_state *state = hl_py_module_state(module);
    PyObject *starts, *step_object, *axes, *coordinate_object, *out_object;
    if (!PyArg_ParseTuple(args, "O!OO!OO:position_rows", &PyTuple_Type, &starts, &step_object,
                          &PyTuple_Type, &axes, &coordinate_object, &out_object))
        return NULL;
    hl_positions_work work;
    hl_py_array inputs[2], *step = &inputs[0], *coordinates = &inputs[1], out;
    if (hl_py_intake_out(state, out_object, &out) < 0 ||
        take_optional(state, step_object, "step", 0, &step) < 0 ||
        take_optional(state, coordinate_object, "coordinates", out.view.ndim + 1, &coordinates) <
            0 ||
        check_out(&out, coordinates) < 0 ||
        describe(&work, starts, axes, coordinates, &out.view) < 0 ||
        hl_py_execute(state, &hl_positions_op, &work,
                      (const hl_py_array *[]){step, coordinates, &out}, HL_AUTO) < 0)
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef hl_py_positions_functions[] = {
    {"position_rows", position_rows, METH_VARARGS,
     "position_rows($module, starts, step, axes, coordinates, out, /)\n--\n\n"
     "Fills `out`, which has a tensor's leading axes, with the table's row for each position.\n\n"
     "`starts` holds the step, and then each axis's first coordinate. Two arrays, unless they are\n"
     "None, take their place: `step`, and `coordinates[..., i]` for the axis `axes[i]`."},
    {NULL, NULL, 0, NULL},
};
