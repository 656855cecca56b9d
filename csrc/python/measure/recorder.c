/* What Counter and Timer have in common: their life cycle, and the way out to the collectives. */
#include "python/measure/measure.h"

/* Returns the annotations that were open, for the caller to end outside its critical section. */
static hl_annotation *forget(hl_py_recorder *self)
{
    hl_tree_clear(&self->tree);
    return hl_running_clear(&self->running);
}

int hl_py_recorder_reset(hl_py_recorder *self, hl_py_recorder_options options)
{
    /* None is left for the first collective to resolve, since that starts MPI. */
    if (options.comm) {
        PyObject *group = hl_py_call(hl_py_type_state(Py_TYPE(self)), hl_callback_resolve_group,
                                     "(O)", options.comm);
        if (!group)
            return -1;
        Py_DECREF(group);
    }
    hl_trace trace = {0};
    if (options.trace && !hl_trace_turn_on(&trace))
        return hl_py_measure_check(HL_MEASURE_NO_MEMORY);

    hl_py_recorder_options old;
    hl_annotation *dropped;
    Py_BEGIN_CRITICAL_SECTION(self);
    old = (hl_py_recorder_options){
        .comm = self->comm, .sync = self->sync, .annotate = self->annotate};
    self->comm = Py_XNewRef(options.comm);
    self->sync = Py_XNewRef(options.sync);
    self->annotate = Py_XNewRef(options.annotate);
    self->disabled = false;
    dropped = forget(self);
    hl_trace_turn_off(&self->running.trace);
    self->running.trace = trace;
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(old.comm);
    Py_XDECREF(old.sync);
    Py_XDECREF(old.annotate);
    return hl_py_annotations_exit(dropped);
}

int hl_py_recorder_traverse(PyObject *self, visitproc visit, void *arg)
{
    const hl_py_recorder *recorder = (hl_py_recorder *)self;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(recorder->comm);
    Py_VISIT(recorder->sync);
    Py_VISIT(recorder->annotate);
    for (int64_t i = 0; i < recorder->running.count; i++)
        if (recorder->running.frames[i].annotation)
            Py_VISIT(recorder->running.frames[i].annotation->context);
    return 0;
}

/* The collector may have cleared what an annotation needs, so none is exited here. */
int hl_py_recorder_release(PyObject *self)
{
    hl_py_recorder *recorder = (hl_py_recorder *)self;
    hl_py_annotations_free(forget(recorder));
    Py_CLEAR(recorder->comm);
    Py_CLEAR(recorder->sync);
    Py_CLEAR(recorder->annotate);
    return 0;
}

void hl_py_recorder_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    hl_py_recorder_release(self);
    hl_trace_turn_off(&((hl_py_recorder *)self)->running.trace);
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
    hl_annotation *dropped;
    Py_BEGIN_CRITICAL_SECTION(self);
    dropped = forget((hl_py_recorder *)self);
    Py_END_CRITICAL_SECTION();
    return hl_py_annotations_exit(dropped) < 0 ? NULL : Py_NewRef(Py_None);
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

PyObject *hl_py_recorder_collective(hl_callback callback, const hl_py_signature *signature,
                                    PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                    PyObject *kwnames)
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
    return hl_py_recorder_collective(hl_callback_aggregate, &signature, self, args, nargs, kwnames);
}

PyObject *hl_py_recorder_aggregate_and_print(PyObject *self, PyObject *const *args,
                                             Py_ssize_t nargs, PyObject *kwnames)
{
    static const hl_py_signature signature = {"aggregate_and_print", .positional = 1,
                                              .names = {"printer"}};
    return hl_py_recorder_collective(hl_callback_aggregate_and_print, &signature, self, args, nargs,
                                     kwnames);
}
