/* The part of a checkpoint's checksum that zlib is slow at. */
#include "python/module.h"

#include "cpu/crc.h"

static PyObject *crc_fold(PyObject *Py_UNUSED(module), PyObject *data)
{
    Py_buffer buffer;
    if (PyObject_GetBuffer(data, &buffer, PyBUF_SIMPLE) < 0)
        return NULL;
    uint8_t folded[HL_CRC_FOLDED_BYTES];
    PyThreadState *thread = PyEval_SaveThread();
    int64_t replaced = hl_crc_fold(buffer.buf, buffer.len, folded);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&buffer);
    return Py_BuildValue("y#L", folded, (Py_ssize_t)(replaced ? sizeof folded : 0),
                         (long long)replaced);
}

static PyMethodDef functions[] = {
    {"crc_fold", crc_fold, METH_O,
     "crc_fold($module, data, /)\n--\n\n"
     "A few bytes and a count, such that those bytes + data[count:] have the CRC-32 of `data`."},
    {NULL, NULL, 0, NULL},
};

int hl_py_crc_exec(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
