/* hashlayer.Timer, and the scope that calling one returns. */
#include "python/measure/measure.h"

#include <numpy/arrayscalars.h>

typedef struct {
    PyObject *owner; /* the str that `text` borrows from */
    hl_name text;
} region_name;

/* It never changes, so threads and recursive calls can share one. */
typedef struct {
    PyObject_HEAD
    hl_py_recorder *timer;
    region_name name;
    hl_update update;
} timer_scope;

static hl_starter starter(const timer_scope *scope)
{
    return (hl_starter){hl_py_thread(), scope};
}

static int run_sync(hl_py_recorder *timer)
{
    PyObject *sync;
    Py_BEGIN_CRITICAL_SECTION(timer);
    sync = timer->disabled ? NULL : Py_XNewRef(timer->sync);
    Py_END_CRITICAL_SECTION();
    if (!sync)
        return 0;
    PyObject *result = PyObject_CallNoArgs(sync);
    Py_DECREF(sync);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* Ends a start or a stop: exits the annotations that are over, and raises what went wrong first. */
static inline PyObject *finish(hl_measure_status status, hl_annotation *ended)
{
    bool failed = status != HL_MEASURE_OK && hl_py_measure_check(status) < 0;
    if (ended && hl_py_annotations_exit(ended) < 0)
        failed = true;
    return failed ? NULL : Py_NewRef(Py_None);
}

/* The annotation is entered before the clock is read, so its cost is left out of the time. */
static PyObject *start_annotated(hl_py_recorder *timer, PyObject *annotate, region_name name,
                                 const timer_scope *scope)
{
    hl_annotation *annotation = hl_py_annotation_enter(annotate, name.owner);
    if (!annotation)
        return NULL;
    hl_measure_status status;
    Py_BEGIN_CRITICAL_SECTION(timer);
    status = hl_running_start(&timer->running, &timer->tree, starter(scope), name.text, annotation);
    Py_END_CRITICAL_SECTION();
    return finish(status, status == HL_MEASURE_OK ? NULL : annotation);
}

static PyObject *start(hl_py_recorder *timer, region_name name, const timer_scope *scope)
{
    hl_measure_status status = HL_MEASURE_OK;
    PyObject *annotate = NULL;
    Py_BEGIN_CRITICAL_SECTION(timer);
    if (timer->disabled)
        status = scope ? hl_running_skip(&timer->running, starter(scope)) : HL_MEASURE_OK;
    else if (timer->annotate)
        annotate = Py_NewRef(timer->annotate);
    else
        status = hl_running_start(&timer->running, &timer->tree, starter(scope), name.text, NULL);
    Py_END_CRITICAL_SECTION();
    if (!annotate)
        return finish(status, NULL);
    PyObject *result = start_annotated(timer, annotate, name, scope);
    Py_DECREF(annotate);
    return result;
}

static int prepare_start(hl_py_recorder *timer, const hl_py_signature *signature,
                         PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                         region_name *name)
{
    if (hl_py_parse(signature, args, nargs, kwnames, &name->owner) < 0 ||
        hl_py_parse_name(name->owner, &name->text) < 0)
        return -1;
    return run_sync(timer);
}

static PyObject *timer_start(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames)
{
    static const hl_py_signature signature = {"start", .required = 1, .positional = 1,
                                              .names = {"name"}};
    hl_py_recorder *timer = (hl_py_recorder *)self;
    region_name name;
    if (prepare_start(timer, &signature, args, nargs, kwnames, &name) < 0)
        return NULL;
    return start(timer, name, NULL);
}

/* `sync` runs before the barrier, or ranks would start apart by what their GPUs had left to do. */
static PyObject *timer_synchronize_and_start(PyObject *self, PyObject *const *args,
                                             Py_ssize_t nargs, PyObject *kwnames)
{
    static const hl_py_signature signature = {"synchronize_and_start", .required = 1,
                                              .positional = 1, .names = {"name"}};
    hl_py_recorder *timer = (hl_py_recorder *)self;
    region_name name = {NULL, {"", 0}};
    prepare_start(timer, &signature, args, nargs, kwnames, &name);
    PyObject *error = hl_py_take_error();
    PyObject *done = hl_py_call(hl_py_type_state(Py_TYPE(self)), hl_callback_synchronize, "(NN)",
                                hl_py_recorder_comm(self, NULL), error);
    if (!done)
        return NULL;
    Py_DECREF(done);
    return start(timer, name, NULL);
}

static PyObject *stop(PyObject *self, const char *function, bool append, PyObject *const *args,
                      Py_ssize_t nargs, PyObject *kwnames)
{
    hl_py_recorder *timer = (hl_py_recorder *)self;
    hl_update update = {.append = append};
    if (nargs > 0 || kwnames) {
        const hl_py_signature signature = {function, .positional = 1, .names = {"modes"}};
        PyObject *modes;
        if (hl_py_parse(&signature, args, nargs, kwnames, &modes) < 0 ||
            hl_py_parse_modes(modes, &update.modes) < 0)
            return NULL;
    }
    if (run_sync(timer) < 0)
        return NULL;
    hl_measure_status status = HL_MEASURE_OK;
    hl_annotation *ended = NULL;
    Py_BEGIN_CRITICAL_SECTION(timer);
    if (!timer->disabled)
        status = hl_running_stop(&timer->running, &timer->tree, starter(NULL), update, &ended);
    Py_END_CRITICAL_SECTION();
    return finish(status, ended);
}

static PyObject *timer_stop(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                            PyObject *kwnames)
{
    return stop(self, "stop", false, args, nargs, kwnames);
}

static PyObject *timer_stop_and_add(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                    PyObject *kwnames)
{
    return stop(self, "stop_and_add", false, args, nargs, kwnames);
}

static PyObject *timer_stop_and_append(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                       PyObject *kwnames)
{
    return stop(self, "stop_and_append", true, args, nargs, kwnames);
}

static PyObject *timer_save_trace(PyObject *self, PyObject *const *args, Py_ssize_t nargs,
                                  PyObject *kwnames)
{
    static const hl_py_signature signature = {"save_trace", .required = 1, .positional = 1,
                                              .names = {"path"}};
    return hl_py_recorder_collective(hl_callback_save_trace, &signature, self, args, nargs,
                                     kwnames);
}

static PyObject *set_disabled(PyObject *self, bool disabled)
{
    Py_BEGIN_CRITICAL_SECTION(self);
    ((hl_py_recorder *)self)->disabled = disabled;
    Py_END_CRITICAL_SECTION();
    Py_RETURN_NONE;
}

static PyObject *timer_enable(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return set_disabled(self, false);
}

static PyObject *timer_disable(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    return set_disabled(self, true);
}

static PyObject *timer_enabled(PyObject *self, void *Py_UNUSED(closure))
{
    bool disabled;
    Py_BEGIN_CRITICAL_SECTION(self);
    disabled = ((hl_py_recorder *)self)->disabled;
    Py_END_CRITICAL_SECTION();
    return PyBool_FromLong(!disabled);
}

static PyObject *timer_call(PyObject *self, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"name", "modes", "append", NULL};
    PyObject *name_owner, *given_modes = NULL;
    int append = false;
    hl_name name;
    hl_modes modes;
    if (!kwargs && PyTuple_GET_SIZE(args) == 1) /* the usual call, which needs no parser */
        name_owner = PyTuple_GET_ITEM(args, 0);
    else if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O$p:Timer.__call__", keywords,
                                          &name_owner, &given_modes, &append))
        return NULL;
    if (hl_py_parse_name(name_owner, &name) < 0 || hl_py_parse_modes(given_modes, &modes) < 0)
        return NULL;
    PyObject *type = hl_py_type_state(Py_TYPE(self))->objects[HL_TIMER_SCOPE_TYPE];
    timer_scope *scope = PyObject_GC_New(timer_scope, (PyTypeObject *)type);
    if (!scope)
        return NULL;
    scope->timer = (hl_py_recorder *)Py_NewRef(self);
    scope->name = (region_name){Py_NewRef(name_owner), name};
    scope->update = (hl_update){.append = append, .modes = modes};
    PyObject_GC_Track(scope);
    return (PyObject *)scope;
}

static int check_function(PyObject *given, const char *name, const char *example)
{
    if (given == Py_None || PyCallable_Check(given))
        return 0;
    PyErr_Format(PyExc_TypeError, "%s must be None or a function such as %s, not %s", name, example,
                 Py_TYPE(given)->tp_name);
    return -1;
}

static int timer_init(PyObject *self, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"comm", "sync", "trace", "annotate", NULL};
    PyObject *comm = Py_None, *sync = Py_None, *trace = Py_False, *annotate = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O$OOO:Timer", keywords, &comm, &sync, &trace,
                                     &annotate) ||
        check_function(sync, "sync", "torch.cuda.synchronize") < 0 ||
        check_function(annotate, "annotate", "torch.profiler.record_function") < 0)
        return -1;
    /* A path would count as true, and whoever passed it would expect a file there. */
    if (!PyBool_Check(trace) && !PyArray_IsScalar(trace, Bool)) {
        PyErr_Format(PyExc_TypeError,
                     "trace must be True or False, not %s: save_trace(path) writes the file",
                     Py_TYPE(trace)->tp_name);
        return -1;
    }
    return hl_py_recorder_reset((hl_py_recorder *)self,
                                (hl_py_recorder_options){
                                    .comm = hl_py_null_for_none(comm),
                                    .sync = hl_py_null_for_none(sync),
                                    .annotate = hl_py_null_for_none(annotate),
                                    .trace = PyObject_IsTrue(trace) == 1,
                                });
}

static PyMethodDef timer_methods[] = {
    {"start", HL_PY_METHOD(timer_start), METH_FASTCALL | METH_KEYWORDS,
     "start($self, /, name)\n--\n\n"
     "Start measuring `name`, inside this thread's innermost running measurement."},
    {"synchronize_and_start", HL_PY_METHOD(timer_synchronize_and_start),
     METH_FASTCALL | METH_KEYWORDS,
     "synchronize_and_start($self, /, name)\n--\n\n"
     "Wait for all ranks, then start. Collective, even where the timer is disabled."},
    {"stop", HL_PY_METHOD(timer_stop), METH_FASTCALL | METH_KEYWORDS,
     "stop($self, /, modes=None)\n--\n\nThe same as stop_and_add."},
    {"stop_and_add", HL_PY_METHOD(timer_stop_and_add), METH_FASTCALL | METH_KEYWORDS,
     "stop_and_add($self, /, modes=None)\n--\n\n"
     "Stop the innermost measurement, and add its time to the name's last item.\n\n"
     "A non-empty `modes` replaces the name's earlier ones."},
    {"stop_and_append", HL_PY_METHOD(timer_stop_and_append), METH_FASTCALL | METH_KEYWORDS,
     "stop_and_append($self, /, modes=None)\n--\n\n"
     "Stop the innermost measurement, and make its time a new item of the name.\n\n"
     "A non-empty `modes` replaces the name's earlier ones."},
    {"enable", timer_enable, METH_NOARGS, "enable($self, /)\n--\n\nUndo disable()."},
    {"disable", timer_disable, METH_NOARGS,
     "disable($self, /)\n--\n\nIgnore starts, stops and new `with` blocks until enable()."},
    {"save_trace", HL_PY_METHOD(timer_save_trace), METH_FASTCALL | METH_KEYWORDS,
     "save_trace($self, /, path)\n--\n\n"
     "Write all ranks' measurements on one time line, in Chrome's trace format. Collective.\n\n"
     "Rank 0 writes `path`, which Perfetto opens. It holds the ranks whose timer has\n"
     "`trace=True`."},
    HL_PY_RECORDER_METHODS,
    {NULL},
};

static PyGetSetDef timer_getset[] = {
    HL_PY_RECORDER_COMM,
    {"enabled", timer_enabled, NULL, "False between disable() and enable().", NULL},
    {NULL},
};

static PyType_Slot timer_slots[] = {
    {Py_tp_doc,
     "Timer(comm=None, *, sync=None, trace=False, annotate=None)\n--\n\n"
     "Nested wall-clock times, recorded locally and combined across `comm`.\n\n"
     "`timer(name, modes=None, *, append=False)` is a context manager and a decorator.\n"
     "It adds the time to the name's last item, or with `append` starts a new one. Modes\n"
     "are a Counter's, but the default is 'max'. Each thread nests its own\n"
     "measurements.\n\n"
     "`sync`, such as torch.cuda.synchronize, is called before each reading of the clock.\n"
     "`trace=True` keeps the start and length of the latest 1,000,000 measurements, in at\n"
     "most 32 MB, for save_trace().\n"
     "`annotate`, such as torch.profiler.record_function or nvtx.annotate, is called with\n"
     "each name, and returns a context manager that stays open while the name "
     "runs.\n" HL_PY_COMM_DOC},
    {Py_tp_init, timer_init},
    {Py_tp_call, timer_call},
    {Py_tp_methods, timer_methods},
    {Py_tp_getset, timer_getset},
    {Py_tp_traverse, hl_py_recorder_traverse},
    {Py_tp_clear, hl_py_recorder_release},
    {Py_tp_dealloc, hl_py_recorder_dealloc},
    {0, NULL},
};

PyType_Spec hl_py_timer_spec = {
    .name = "hashlayer.Timer",
    .basicsize = sizeof(hl_py_recorder),
    .flags =
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC,
    .slots = timer_slots,
};

static PyObject *scope_enter(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    const timer_scope *scope = (timer_scope *)self;
    return run_sync(scope->timer) < 0 ? NULL : start(scope->timer, scope->name, scope);
}

/* The block is over whatever happens, so it stops even if `sync` fails or the timer is disabled. */
static PyObject *scope_exit(PyObject *self, PyObject *const *Py_UNUSED(args),
                            Py_ssize_t Py_UNUSED(nargs))
{
    const timer_scope *scope = (timer_scope *)self;
    hl_py_recorder *timer = scope->timer;
    int synced = run_sync(timer);
    hl_measure_status status;
    hl_annotation *ended = NULL;
    Py_BEGIN_CRITICAL_SECTION(timer);
    status = hl_running_stop(&timer->running, &timer->tree, starter(scope), scope->update, &ended);
    Py_END_CRITICAL_SECTION();
    if (synced < 0) {
        hl_py_annotations_exit(ended);
        return NULL;
    }
    if (status == HL_MEASURE_NOT_STARTED) /* the block itself called stop() or clear() */
        status = HL_MEASURE_OK;
    return finish(status, ended);
}

static PyObject *scope_call(PyObject *self, PyObject *args, PyObject *kwargs)
{
    static char *keywords[] = {"", NULL};
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O:TimerScope.__call__", keywords, &function))
        return NULL;
    return hl_py_call(hl_py_type_state(Py_TYPE(self)), hl_callback_timed, "(OO)", self, function);
}

/* There is no tp_clear: any cycle also passes through an object that can change, which has one. */
static int scope_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((timer_scope *)self)->timer);
    Py_VISIT(((timer_scope *)self)->name.owner);
    return 0;
}

static void scope_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_DECREF(((timer_scope *)self)->timer);
    Py_DECREF(((timer_scope *)self)->name.owner);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyMethodDef scope_methods[] = {
    {"__enter__", scope_enter, METH_NOARGS, "__enter__($self, /)\n--\n\nStart measuring."},
    {"__exit__", HL_PY_METHOD(scope_exit), METH_FASTCALL,
     "__exit__($self, /, *exception)\n--\n\nStop, along with any start() left open inside."},
    {NULL},
};

static PyType_Slot scope_slots[] = {
    {Py_tp_doc, "A timer's name, to use as a context manager or as a decorator."},
    {Py_tp_call, scope_call},
    {Py_tp_methods, scope_methods},
    {Py_tp_traverse, scope_traverse},
    {Py_tp_dealloc, scope_dealloc},
    {0, NULL},
};

PyType_Spec hl_py_timer_scope_spec = {
    .name = "hashlayer._core.TimerScope",
    .basicsize = sizeof(timer_scope),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE |
             Py_TPFLAGS_HAVE_GC,
    .slots = scope_slots,
};
