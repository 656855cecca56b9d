/* hashlayer.uniform_hash: the checks, and the choice among the CPU, a GPU and the pipeline. */
#include "python/ops/uniform.h"

#include "gpu/entrywise.h"
#include "ops/uniform/uniform.h"
#include "python/cpu.h"
#include "python/gpu.h"

static int hash_on_cpu(hl_py_state *state, const hl_py_array *in, const hl_py_array *out)
{
    hl_uniform_work work;
    hl_job job = hl_uniform_job(&work, &in->view, &out->view);
    return hl_py_run(state, &job);
}

static hl_gpu_status queue_hash(hl_gpu_queue queue, const void *context)
{
    const hl_view *const *views = context;
    return hl_gpu_uniform(queue, views[0], views[1]);
}

static int hash_on_gpu(hl_py_state *state, const hl_py_array *in, const hl_py_array *out)
{
    return hl_py_submit(state, in, out, queue_hash, (const hl_view *[]){&in->view, &out->view});
}

/* GPU arrays, for a caller who asked for the CPU. */
static int hash_by_way_of_cpu(hl_py_state *state, const hl_py_array *in, const hl_py_array *out)
{
    hl_py_array copy;
    if (hl_py_copy_to(state, in, HL_HOST, &copy) < 0)
        return -1;
    int result = hash_on_cpu(state, &copy, &copy) < 0 ? -1 : hl_py_copy(state, out, &copy);
    Py_DECREF(copy.object);
    return result;
}

/* Host arrays, for a caller who asked for a GPU. One thread copies slower than the bus does. */
typedef struct {
    hl_view in, out;
    int threads;
    hl_py_detached detached;
    int64_t first; /* of the chunk being copied */
    char *chunk;
} journey;

enum { COPY_GRAIN = 1 << 16 };

static void read_piece(void *context, int64_t first, int64_t count)
{
    const journey *j = context;
    hl_view_read(&j->in, j->first + first, count, j->chunk + first * j->in.itemsize);
}

static void write_piece(void *context, int64_t first, int64_t count)
{
    const journey *j = context;
    hl_view_write(&j->out, j->first + first, count, j->chunk + first * j->in.itemsize);
}

static void copy_chunk(journey *j, hl_task *task, int64_t first, int64_t count, char *chunk)
{
    j->first = first;
    j->chunk = chunk;
    hl_pool_run(&(hl_job){task, j, count, COPY_GRAIN}, j->threads, NULL);
}

static bool read_chunk(void *context, int64_t first, int64_t count, char *chunk)
{
    journey *j = context;
    copy_chunk(j, read_piece, first, count, chunk);
    /* Taking the GIL can cost a switch interval, so only every 16th chunk does. */
    return first / count % 16 != 15 || hl_py_handle_signals(&j->detached);
}

static void write_chunk(void *context, int64_t first, int64_t count, char *chunk)
{
    copy_chunk(context, write_piece, first, count, chunk);
}

static hl_gpu_status hash_chunk(void *context, hl_gpu_queue queue, int64_t count, char *chunk)
{
    int64_t size = ((const journey *)context)->in.itemsize;
    hl_view view = {chunk, queue.device, 'f', false, size, 1, {count}, {size}};
    return hl_gpu_uniform(queue, &view, &view);
}

static int hash_by_way_of_gpu(hl_py_state *state, const hl_py_array *in, const hl_py_array *out,
                              int device)
{
    journey j = {in->view, out->view, hl_py_threads(state), {NULL}, 0, NULL};
    if (j.threads < 0)
        return -1;
    hl_view_align(&j.in, &j.out);
    hl_gpu_stages stages = {
        hl_view_size(&j.in), j.in.itemsize, read_chunk, hash_chunk, write_chunk, &j,
    };
    j.detached.thread = PyEval_SaveThread();
    hl_gpu_status status = hl_gpu_pipeline(device, &stages);
    PyEval_RestoreThread(j.detached.thread);
    return hl_py_gpu_check(state, status, device);
}

static int hash_apart(hl_py_state *state, const hl_py_array *in, const hl_py_array *out, int device)
{
    if (in->view.place != HL_HOST)
        return device == HL_HOST ? hash_by_way_of_cpu(state, in, out) : hash_on_gpu(state, in, out);
    return device == HL_HOST ? hash_on_cpu(state, in, out)
                             : hash_by_way_of_gpu(state, in, out, device);
}

/* As in NumPy, the result is as if the input had been read whole before anything was written. */
static int hash_into(hl_py_state *state, const hl_py_array *in, const hl_py_array *out, int device)
{
    int clash = hl_view_same_entries(&in->view, &out->view) ? 0 : hl_py_overlap(state, in, out);
    if (clash <= 0)
        return clash < 0 ? -1 : hash_apart(state, in, out, device);
    hl_py_array copy;
    if (hl_py_copy_to(state, in, in->view.place, &copy) < 0)
        return -1;
    int result = hash_apart(state, &copy, out, device);
    Py_DECREF(copy.object);
    return result;
}

static int check_input(const hl_py_array *in)
{
    if (in->view.kind == 'f' && (in->view.itemsize == 4 || in->view.itemsize == 8))
        return 0;
    bool ids = strchr("iuUSTO", in->view.kind);
    PyErr_Format(PyExc_TypeError,
                 "uniform_hash takes float32 or float64, not %S. A cast changes the hash, so make "
                 "it yourself, as with x.astype('float32')%s",
                 in->dtype, ids ? "; or for IDs, use hashlayer.ids" : "");
    return -1;
}

PyObject *hl_py_uniform_hash(hl_py_state *state, PyObject *x, PyObject *out, int device)
{
    if (PyFloat_CheckExact(x) && out == Py_None && (device == HL_AUTO || device == HL_HOST)) {
        double value = PyFloat_AS_DOUBLE(x);
        hl_uniform_scalar.float64((char *)&value, (char *)&value, 1);
        return PyFloat_FromDouble(value);
    }
    if (!hl_py_is_native(state, x) || (out != Py_None && !hl_py_is_native(state, out)))
        return hl_py_seam(state, "_arrays.uniform_hash", "(OOs)", x, out,
                          hl_py_device_name(device).text);

    hl_py_array in, target;
    if (hl_py_intake(state, x, "x", &in) < 0 || check_input(&in) < 0 ||
        hl_py_choose_device(state, in.view.place, &device) < 0)
        return NULL;
    if (out != Py_None) {
        if (hl_py_intake_out(state, out, &target) < 0 || hl_py_check_dtype(&target, &in) < 0 ||
            hl_py_check_shape(&target.view, &in.view) < 0 ||
            hl_py_check_place(&target.view, &in.view) < 0 ||
            hash_into(state, &in, &target, device) < 0)
            return NULL;
        return Py_NewRef(out);
    }
    PyObject *result = hl_py_empty_like(state, &in, in.view.place);
    if (result && (hl_py_intake(state, result, "out", &target) < 0 ||
                   hash_apart(state, &in, &target, device) < 0))
        Py_CLEAR(result);
    return result;
}

static PyObject *uniform_hash(PyObject *module, PyObject *const *args, Py_ssize_t nargs,
                              PyObject *kwnames)
{
    static const hl_py_signature signature = {"uniform_hash", 1, 1, 1, {"x", "out", "device"}};
    PyObject *values[3];
    int device;
    if (hl_py_parse(&signature, args, nargs, kwnames, values) < 0 ||
        hl_py_parse_device(values[2], &device) < 0)
        return NULL;
    PyObject *out = values[1] ? values[1] : Py_None;
    return hl_py_uniform_hash(hl_py_module_state(module), values[0], out, device);
}

static PyMethodDef functions[] = {
    {"uniform_hash", HL_PY_METHOD(uniform_hash), METH_FASTCALL | METH_KEYWORDS,
     "uniform_hash($module, x, /, *, out=None, device='auto')\n--\n\n"
     "Hashes each entry of `x` to a number in [0, 1), as LBANN's UniformHash layer does.\n\n"
     "`x` holds float32 or float64, and is never cast. It is a NumPy, PyTorch, CuPy or JAX array,\n"
     "any DLPack or __cuda_array_interface__ producer, a float or a list. The result has its "
     "kind,\n"
     "shape, dtype and place. If `out` is given it is filled and returned; it may overlap `x`.\n"
     "`device` says where to compute: 'auto' (where `x` lives), 'cpu', 'cuda' or 'cuda:N'."},
    {NULL, NULL, 0, NULL},
};

int hl_py_uniform_exec(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
