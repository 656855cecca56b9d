/* Back ends, threads and the floating-point mode. */
#include "python/cpu.h"

#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu/backend.h"

static atomic_int chosen_threads;  /* 0 until set_num_threads() */
static atomic_int default_threads; /* 0 until first needed */

int hl_py_threads(hl_py_state *state)
{
    int threads = chosen_threads ? chosen_threads : default_threads;
    if (threads)
        return threads;
    PyObject *count = hl_py_call(state, hl_callback_default_threads, "(i)", HL_MAX_THREADS);
    if (!count)
        return -1;
    default_threads = threads = (int)PyLong_AsLong(count);
    Py_DECREF(count);
    return threads;
}

bool hl_py_handle_signals(void *context)
{
    /* Only the main thread runs handlers. Another that takes the GIL at exit is ended there. */
    if (syscall(SYS_gettid) != getpid())
        return true;
    hl_py_detached *detached = context;
    PyEval_RestoreThread(detached->thread);
    bool proceed = PyErr_CheckSignals() == 0;
    detached->thread = PyEval_SaveThread();
    return proceed;
}

int hl_py_run(hl_py_state *state, const hl_job *job)
{
    if (job->total <= job->grain && !job->is_long) {
        if (job->total > 0)
            hl_job_do(job, 0, job->total);
        return 0;
    }
    int threads = hl_py_threads(state);
    if (threads < 0)
        return -1;
    hl_py_detached detached = {PyEval_SaveThread()};
    bool finished = hl_pool_run(job, threads, &(hl_poll){hl_py_handle_signals, &detached});
    PyEval_RestoreThread(detached.thread);
    return finished ? 0 : -1;
}

static PyObject *get_num_threads(PyObject *module, PyObject *Py_UNUSED(ignored))
{
    int threads = hl_py_threads(hl_py_module_state(module));
    return threads < 0 ? NULL : PyLong_FromLong(threads);
}

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs)
{
    PyObject *count;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O:set_num_threads", (char *[]){"n", NULL},
                                     &count))
        return NULL;
    if (count == Py_None) {
        chosen_threads = default_threads = 0;
        Py_RETURN_NONE;
    }
    if (PyBool_Check(count) || !PyIndex_Check(count))
        return PyErr_Format(PyExc_TypeError, "the number of threads must be an int or None, not %s",
                            Py_TYPE(count)->tp_name);
    Py_ssize_t threads = PyNumber_AsSsize_t(count, NULL);
    if (threads == -1 && PyErr_Occurred())
        return NULL;
    if (threads < 1 || threads > HL_MAX_THREADS)
        return hl_py_refuse(PyExc_ValueError, "the number of threads must be from 1 to %d, not %R",
                            HL_MAX_THREADS, count);
    chosen_threads = (int)threads;
    Py_RETURN_NONE;
}

static PyObject *backends(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    PyObject *names = PyList_New(0);
    for (hl_backend backend = 0; names && backend < HL_BACKEND_COUNT; backend++) {
        if (!hl_backend_is_usable(backend))
            continue;
        PyObject *name = PyUnicode_FromString(hl_backend_name(backend));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *get_backend(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyUnicode_FromString(hl_backend_name(hl_backend_current()));
}

/* `source` says where the name came from. */
static int select_backend(const char *name, const char *source)
{
    bool any = strcasecmp(name, "auto") == 0, known = false;
    for (hl_backend backend = 0; backend < HL_BACKEND_COUNT; backend++) {
        bool named = strcasecmp(name, hl_backend_name(backend)) == 0;
        if ((any || named) && hl_backend_is_usable(backend)) {
            hl_backend_select(backend);
            return 0;
        }
        known |= named;
    }
    PyObject *usable = backends(NULL, NULL);
    if (usable)
        hl_py_refuse(PyExc_ValueError, "%s names '%s', which %s: choose 'auto' or one of %R",
                     source, name, known ? "this CPU cannot run" : "is not a back end", usable);
    Py_XDECREF(usable);
    return -1;
}

static PyObject *set_backend(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs)
{
    const char *name;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "s:set_backend", (char *[]){"name", NULL},
                                     &name))
        return NULL;
    return select_backend(name, "set_backend()") < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *call_in_default_mode(PyObject *Py_UNUSED(module), PyObject *const *args,
                                      Py_ssize_t nargs)
{
    if (nargs < 1)
        return PyErr_Format(PyExc_TypeError, "call_in_default_mode() needs a function to call");
    hl_float_mode own = hl_float_mode_enter();
    PyObject *result = PyObject_Vectorcall(args[0], args + 1, nargs - 1, NULL);
    hl_float_mode_leave(own);
    return result;
}

static PyMethodDef functions[] = {
    {"backends", backends, METH_NOARGS,
     "backends($module, /)\n--\n\n"
     "The names of the back ends that this CPU can run, fastest first."},
    {"get_backend", get_backend, METH_NOARGS,
     "get_backend($module, /)\n--\n\n"
     "The name of the CPU back end in use."},
    {"set_backend", HL_PY_METHOD(set_backend), METH_VARARGS | METH_KEYWORDS,
     "set_backend($module, /, name)\n--\n\n"
     "Chooses the CPU back end for this process: 'avx512', 'avx2', 'portable', or 'auto' for the\n"
     "fastest. All give the same bits. Raises ValueError for one that this CPU cannot run."},
    {"get_num_threads", get_num_threads, METH_NOARGS,
     "get_num_threads($module, /)\n--\n\n"
     "The most threads that one call uses."},
    {"set_num_threads", HL_PY_METHOD(set_num_threads), METH_VARARGS | METH_KEYWORDS,
     "set_num_threads($module, /, n)\n--\n\n"
     "Sets the most threads that one call uses. None restores the default: HASHLAYER_NUM_THREADS,\n"
     "or else this process's share of the CPUs."},
    {"call_in_default_mode", HL_PY_METHOD(call_in_default_mode), METH_FASTCALL,
     "call_in_default_mode($module, function, /, *args)\n--\n\n"
     "function(*args), with this thread rounding to nearest and keeping subnormal numbers."},
    {NULL, NULL, 0, NULL},
};

int hl_py_cpu_exec(PyObject *module)
{
    const char *name = getenv("HASHLAYER_BACKEND");
    if (select_backend(name && *name ? name : "auto", "HASHLAYER_BACKEND") < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
