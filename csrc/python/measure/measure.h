/* What the bindings of counters and timers share. */
#ifndef HL_PYTHON_MEASURE_MEASURE_H
#define HL_PYTHON_MEASURE_MEASURE_H

#include "python/module.h"

#include "measure/names.h"
#include "measure/running.h"
#include "measure/summary.h"

/*
 * A Counter or a Timer. All zeros is a valid empty one, so __init__ need not have run. Touch its
 * fields only in a critical section on it, and run no Python code there.
 */
typedef struct {
    PyObject_HEAD
    hl_tree tree;
    PyObject *comm; /* NULL for None */
    /* A Counter leaves these zero. */
    hl_running running;
    PyObject *sync, *annotate; /* NULL for None */
    bool disabled;
} hl_py_recorder;

/* Returns 0 for HL_MEASURE_OK. Otherwise raises and returns -1. */
int hl_py_measure_check(hl_measure_status status);

/* `name` borrows from `object`. */
static inline int hl_py_parse_name(PyObject *object, hl_name *name)
{
    if (!PyUnicode_Check(object)) {
        PyErr_Format(PyExc_TypeError, "name must be a str, not %s", Py_TYPE(object)->tp_name);
        return -1;
    }
    if (PyUnicode_IS_COMPACT_ASCII(object)) {
        *name = (hl_name){PyUnicode_DATA(object), PyUnicode_GET_LENGTH(object)};
        return 0;
    }
    Py_ssize_t size = 0;
    name->bytes = PyUnicode_AsUTF8AndSize(object, &size);
    name->size = size;
    return name->bytes ? 0 : -1;
}

/* Parses a mode's name, or a list of them. NULL and None give the empty set. */
int hl_py_parse_modes(PyObject *object, hl_modes *modes);

/* The arguments of __init__, of which a Counter has only the first. NULL stands for None. */
typedef struct {
    PyObject *comm, *sync, *annotate;
    bool trace;
} hl_py_recorder_options;

/* Checks `comm`, takes the options, and forgets all else. */
int hl_py_recorder_reset(hl_py_recorder *self, hl_py_recorder_options options);

static inline PyObject *hl_py_null_for_none(PyObject *object)
{
    return object == Py_None ? NULL : object;
}

/* A thread state's ID is never reused, as the ID of a system thread is. */
static inline uint64_t hl_py_thread(void)
{
    return PyThreadState_GetID(PyThreadState_Get());
}

/* Enters the context manager `annotate(name)`. Returns NULL if that raises. */
hl_annotation *hl_py_annotation_enter(PyObject *annotate, PyObject *name);

/*
 * Exits those of the list that this thread entered, and frees them all, whatever fails. It may be
 * called while an exception is being raised. Returns -1 if one is afterwards: the first of all.
 */
int hl_py_annotations_exit(hl_annotation *list);

/* Frees the list, and exits none of it. */
void hl_py_annotations_free(hl_annotation *list);

/*
 * Clears and returns the exception being raised, or returns None. A collective call hands it to
 * the other ranks rather than raise it alone.
 */
PyObject *hl_py_take_error(void);

/* The slots and methods that both types have. */
int hl_py_recorder_traverse(PyObject *self, visitproc visit, void *arg);
int hl_py_recorder_release(PyObject *self);
void hl_py_recorder_dealloc(PyObject *self);
PyObject *hl_py_recorder_comm(PyObject *self, void *closure);
PyObject *hl_py_recorder_clear(PyObject *self, PyObject *ignored);
PyObject *hl_py_recorder_aggregate(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames);
PyObject *hl_py_recorder_aggregate_and_print(PyObject *self, PyObject *const *args,
                                             Py_ssize_t nargs, PyObject *kwnames);

/*
 * A collective method of at most one argument. It calls Python with the recorder, its communicator,
 * any error so far, and the argument if it was given.
 */
PyObject *hl_py_recorder_collective(hl_callback callback, const hl_py_signature *signature,
                                    PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                    PyObject *kwnames);

#define HL_PY_COMM_DOC                                                                             \
    "`comm` is an mpi4py communicator, a torch.distributed process group, 'self' to\n"             \
    "work alone, or None for MPI.COMM_WORLD."

#define HL_PY_RECORDER_METHODS                                                                     \
    {"clear", hl_py_recorder_clear, METH_NOARGS,                                                   \
     "clear($self, /)\n--\n\nForget everything that this rank has recorded or started."},          \
        {"aggregate", HL_PY_METHOD(hl_py_recorder_aggregate), METH_FASTCALL | METH_KEYWORDS,       \
         "aggregate($self, /, root=0)\n--\n\n"                                                     \
         "Combine all ranks' items by name. Collective; changes nothing.\n\n"                      \
         "Returns a Report on `root` and None elsewhere, or a Report on every rank if\n"           \
         "`root` is None."},                                                                       \
    {                                                                                              \
        "aggregate_and_print", HL_PY_METHOD(hl_py_recorder_aggregate_and_print),                   \
            METH_FASTCALL | METH_KEYWORDS,                                                         \
            "aggregate_and_print($self, /, printer=None)\n--\n\n"                                  \
            "Aggregate, then call `printer.print(report)` on rank 0. Collective.\n\n"              \
            "The default is a TablePrinter. If printing fails, every rank raises."                 \
    }

#define HL_PY_RECORDER_COMM                                                                        \
    {                                                                                              \
        "comm", hl_py_recorder_comm, NULL, "The `comm` that was given.", NULL                      \
    }

extern PyType_Spec hl_py_counter_spec, hl_py_timer_spec, hl_py_timer_scope_spec;

#endif
