/* What Counter and Timer have in common: their life cycle, and the way out to the collectives. */
#include "python/measure/measure.h"

static void forget(hl_py_recorder *self)
{
    hl_running_clear(&self->running);
    hl_tree_clear(&self->tree);
}

int hl_py_recorder_reset(hl_py_recorder *self, PyObject *comm, PyObject *sync)
{
    /* None is left for the first collective to resolve, since that starts MPI. */
    if (comm != Py_None) {
        PyObject *group =
            hl_py_call(hl_py_type_state(Py_TYPE(self)), hl_callback_resolve_group, "(O)", comm);
        if (!group)
            return -1;
        Py_DECREF(group);
    }
    PyObject *old_comm, *old_sync;
    Py_BEGIN_CRITICAL_SECTION(self);
    old_comm = self->comm;
    old_sync = self->sync;
    self->comm = comm == Py_None ? NULL : Py_NewRef(comm);
    self->sync = sync == Py_None ? NULL : Py_NewRef(sync);
    self->disabled = false;
    forget(self);
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(old_comm);
    Py_XDECREF(old_sync);
    return 0;
}

int hl_py_recorder_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((hl_py_recorder *)self)->comm);
    Py_VISIT(((hl_py_recorder *)self)->sync);
    return 0;
}

int hl_py_recorder_release(PyObject *self)
{
    Py_CLEAR(((hl_py_recorder *)self)->comm);
    Py_CLEAR(((hl_py_recorder *)self)->sync);
    return 0;
}

void hl_py_recorder_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    hl_py_recorder_release(self);
    forget((hl_py_recorder *)self);
    type->tp_free(self);
    Py_DECREF(type);
}

PyObject *hl_py_recorder_comm(PyObject *self, void *Py_UNUSED(closure))
{
    PyObject *comm;
    Py_BEGIN_CRITICAL_SECTION(self);
    comm = Py_XNewRef(((hl_py_recorder *)self)->comm);
    Py_END_CRITICAL_SECTION();
    return comm ? comm : Py_NewRef(Py_None);
}

PyObject *hl_py_recorder_clear(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    Py_BEGIN_CRITICAL_SECTION(self);
    forget((hl_py_recorder *)self);
    Py_END_CRITICAL_SECTION();
    Py_RETURN_NONE;
}

PyObject *hl_py_take_error(void)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (!type)
        Py_RETURN_NONE;
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_XDECREF(traceback);
    Py_DECREF(type);
    return error;
}

/* Calls Python with the recorder, its communicator, any error so far, and the argument if given. */
static PyObject *collective(hl_callback callback, const hl_py_signature *signature, PyObject *self,
                            PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames)
{
    PyObject *argument = NULL;
    bool given = hl_py_parse(signature, args, nargs, kwnames, &argument) == 0 && argument;
    PyObject *error = hl_py_take_error();
    return hl_py_call(hl_py_type_state(Py_TYPE(self)), callback, given ? "(ONNO)" : "(ONN)", self,
                      hl_py_recorder_comm(self, NULL), error, argument);
}

PyObject *hl_py_recorder_aggregate(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                   PyObject *kwnames)
{
    static const hl_py_signature signature = {"aggregate", .positional = 1, .names = {"root"}};
    return collective(hl_callback_aggregate, &signature, self, args, nargs, kwnames);
}

PyObject *hl_py_recorder_aggregate_and_print(PyObject *self, PyObject *const *args,
                                             Py_ssize_t nargs, PyObject *kwnames)
{
    static const hl_py_signature signature = {"aggregate_and_print", .positional = 1,
                                              .names = {"printer"}};
    return collective(hl_callback_aggregate_and_print, &signature, self, args, nargs, kwnames);
}
