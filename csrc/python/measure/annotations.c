/* The context managers of `Timer(annotate=...)`. An annotation's context is the bound __exit__. */
#include "python/measure/measure.h"

static PyObject *exit_method(PyObject *manager)
{
    if (PyObject_HasAttrString(manager, "__enter__") && PyObject_HasAttrString(manager, "__exit__"))
        return PyObject_GetAttrString(manager, "__exit__");
    return PyErr_Format(PyExc_TypeError,
                        "annotate(name) must return a context manager, as "
                        "torch.profiler.record_function does, not %s",
                        Py_TYPE(manager)->tp_name);
}

hl_annotation *hl_py_annotation_enter(PyObject *annotate, PyObject *name)
{
    hl_annotation *annotation = PyMem_New(hl_annotation, 1);
    if (!annotation) {
        PyErr_NoMemory();
        return NULL;
    }
    PyObject *manager = PyObject_CallOneArg(annotate, name);
    PyObject *leave = manager ? exit_method(manager) : NULL;
    PyObject *entered = leave ? PyObject_CallMethod(manager, "__enter__", NULL) : NULL;
    *annotation = (hl_annotation){.thread = hl_py_thread(), .context = leave};
    Py_XDECREF(manager);
    if (!entered) {
        hl_py_annotations_free(annotation);
        return NULL;
    }
    Py_DECREF(entered);
    return annotation;
}

int hl_py_annotations_exit(hl_annotation *list)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    for (const hl_annotation *each = list; each; each = each->next) {
        /* Profilers keep a stack for each thread, so another's range would pop one of ours. */
        if (each->thread != hl_py_thread())
            continue;
        Py_XDECREF(PyObject_CallFunctionObjArgs(each->context, Py_None, Py_None, Py_None, NULL));
        if (type)
            PyErr_Clear();
        else
            PyErr_Fetch(&type, &error, &traceback);
    }
    hl_py_annotations_free(list);
    PyErr_Restore(type, error, traceback);
    return type ? -1 : 0;
}

void hl_py_annotations_free(hl_annotation *list)
{
    while (list) {
        hl_annotation *next = list->next;
        Py_XDECREF((PyObject *)list->context);
        PyMem_Free(list);
        list = next;
    }
}
