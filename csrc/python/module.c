/* hashlayer._core: the module, its state, and the seam to Python. */
#define HL_DEFINES_NUMPY_API
#include "python/module.h"

#include <string.h>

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

static PyObject *import_function(const char *path)
{
    const char *dot = strrchr(path, '.');
    char name[64];
    PyOS_snprintf(name, sizeof name, "hashlayer.%.*s", (int)(dot - path), path);
    PyObject *module = PyImport_ImportModule(name);
    PyObject *function = module ? PyObject_GetAttrString(module, dot + 1) : NULL;
    Py_XDECREF(module);
    return function;
}

/* Borrowed from the cache, whose entries are never replaced or removed. */
static PyObject *seam_function(PyObject *cache, const char *path)
{
    PyObject *key = PyUnicode_FromString(path);
    if (!key)
        return NULL;
    PyObject *function = PyDict_GetItemWithError(cache, key);
    if (!function && !PyErr_Occurred()) {
        PyObject *imported = import_function(path);
        function = imported ? PyDict_SetDefault(cache, key, imported) : NULL;
        Py_XDECREF(imported);
    }
    Py_DECREF(key);
    return function;
}

PyObject *hl_py_seam(hl_py_state *state, const char *path, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    if (!args)
        return NULL;
    PyObject *function = seam_function(state->objects[HL_SEAM_CACHE], path);
    PyObject *result = function ? PyObject_CallObject(function, args) : NULL;
    Py_DECREF(args);
    return result;
}

static int module_exec(PyObject *module)
{
    PyObject *cache = PyDict_New();
    hl_py_module_state(module)->objects[HL_SEAM_CACHE] = cache;
    return cache ? PyArray_ImportNumPyAPI() : -1;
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

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, module_exec},
    {Py_mod_exec, hl_py_cpu_exec},
    {Py_mod_exec, hl_py_gpu_exec},
    {Py_mod_exec, hl_py_device_array_exec},
    {Py_mod_exec, hl_py_dlpack_exec},
    {Py_mod_exec, hl_py_transfer_exec},
    {Py_mod_exec, hl_py_uniform_exec},
    {Py_mod_exec, hl_py_layer_exec},
    {Py_mod_exec, hl_py_measure_exec},
    {Py_mod_exec, hl_py_layout_exec},
    {Py_mod_exec, hl_py_table_exec},
    {Py_mod_exec, hl_py_ids_exec},
    {Py_mod_exec, hl_py_crc_exec},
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
