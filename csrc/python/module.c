/* hashlayer._core: the module, its state, and its calls to Python. */
#define HL_DEFINES_NUMPY_API
#include "python/module.h"

static PyModuleDef definition;

hl_py_state *hl_py_type_state(PyTypeObject *type)
{
    return hl_py_module_state(PyType_GetModuleByDef(type, &definition));
}

int hl_py_add_type(PyObject *module, PyType_Spec *spec, hl_py_object slot)
{
    PyObject *type = PyType_FromModuleAndSpec(module, spec, NULL);
    hl_py_module_state(module)->objects[slot] = type;
    return type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
}

/* Returns a new reference, and keeps another for the next call. */
static PyObject *find_callback(hl_py_state *state, hl_callback callback)
{
#define NAME(name) #name,
    static const char *const names[] = {HL_CALLBACKS(NAME)};
    PyObject **kept = &state->objects[HL_FIRST_CALLBACK + callback];
    PyObject *function = __atomic_load_n(kept, __ATOMIC_ACQUIRE), *absent = NULL;
    if (function)
        return Py_NewRef(function);
    PyObject *module = PyImport_ImportModule("hashlayer._callbacks");
    function = module ? PyObject_GetAttrString(module, names[callback]) : NULL;
    Py_XDECREF(module);
    if (function && __atomic_compare_exchange_n(kept, &absent, function, false, __ATOMIC_RELEASE,
                                                __ATOMIC_RELAXED))
        Py_INCREF(function);
    return function;
}

PyObject *hl_py_call(hl_py_state *state, hl_callback callback, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    if (!args)
        return NULL;
    PyObject *function = find_callback(state, callback);
    PyObject *result = function ? PyObject_CallObject(function, args) : NULL;
    Py_XDECREF(function);
    Py_DECREF(args);
    return result;
}

/* NumPy lacks bfloat16. A structure of its own stands for it, which nothing mistakes for a number.
 */
static int module_exec(PyObject *module)
{
#define FAILS_TO_ADD(name) PyModule_AddFunctions(module, hl_py_##name##_functions) < 0 ||
    if (HL_BINDINGS(FAILS_TO_ADD) PyArray_ImportNumPyAPI() < 0)
        return -1;
    PyArray_Descr *dtype = NULL;
    PyObject *fields = Py_BuildValue("[(ss)]", "bfloat16", "u2");
    if (fields)
        PyArray_DescrConverter(fields, &dtype);
    Py_XDECREF(fields);
    hl_py_module_state(module)->objects[HL_BFLOAT16_DTYPE] = (PyObject *)dtype;
    return dtype ? PyModule_AddObjectRef(module, "BFLOAT16", (PyObject *)dtype) : -1;
}

static int module_traverse(PyObject *module, visitproc visit, void *arg)
{
    for (int i = 0; i < HL_OBJECT_COUNT; i++)
        Py_VISIT(hl_py_module_state(module)->objects[i]);
    return 0;
}

static int module_clear(PyObject *module)
{
    for (int i = 0; i < HL_OBJECT_COUNT; i++)
        Py_CLEAR(hl_py_module_state(module)->objects[i]);
    return 0;
}

static void module_free(void *module)
{
    module_clear(module);
}

#define EXEC_SLOT(name) {Py_mod_exec, hl_py_##name##_exec},

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, module_exec},
    HL_PARTS(EXEC_SLOT) /* these run in order */
#ifdef Py_mod_multiple_interpreters
    {Py_mod_multiple_interpreters, Py_MOD_MULTIPLE_INTERPRETERS_NOT_SUPPORTED}, /* as NumPy */
#endif
#ifdef Py_mod_gil
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "hashlayer._core",
    .m_doc = "The C half of hashlayer. Import its public names from hashlayer.",
    .m_size = sizeof(hl_py_state),
    .m_slots = slots,
    .m_traverse = module_traverse,
    .m_clear = module_clear,
    .m_free = module_free,
};

PyMODINIT_FUNC PyInit__core(void)
{
    return PyModuleDef_Init(&definition);
}
