/* Which stream gets a piece of work, what it must follow, and whether the host waits for it. */
#include "python/arrays/device_array.h"
#include "python/gpu.h"

static const hl_device_array *on_gpu(const hl_py_array *array)
{
    return array && array->view.place != HL_HOST ? (const hl_device_array *)array->object : NULL;
}

static hl_gpu_status catch_up(const hl_device_array *array, hl_gpu_queue queue)
{
    if (array && hl_device_array_is_shared(array))
        return hl_gpu_synchronize(queue.device);
    if (array && array->stream != queue.stream)
        return hl_gpu_wait((hl_gpu_queue){queue.device, array->stream});
    return HL_GPU_SUCCESS;
}

static bool looks_after_itself(const hl_py_array *array, hl_gpu_queue queue)
{
    const hl_device_array *lent = on_gpu(array);
    return !array || (lent && lent->ordered && lent->stream == queue.stream);
}

static hl_gpu_status submit(const hl_py_array *in, const hl_py_array *out, hl_gpu_queue queue,
                            hl_py_work *work, const void *context)
{
    hl_gpu_status status = catch_up(on_gpu(in), queue);
    if (!status.fault)
        status = catch_up(on_gpu(out), queue);
    if (status.fault)
        return status;
    status = work(queue, context);
    if (looks_after_itself(in, queue) && looks_after_itself(out, queue))
        return status;
    hl_gpu_status waited = hl_gpu_wait(queue); /* after a fault too: some of it may be queued */
    return status.fault ? status : waited;
}

int hl_py_submit(hl_py_state *state, const hl_py_array *in, const hl_py_array *out,
                 hl_py_work *work, const void *context)
{
    const hl_device_array *source = on_gpu(in), *target = on_gpu(out);
    if (source && target && hl_py_check_place(&out->view, &in->view) < 0)
        return -1;
    const hl_device_array *leader = source && !(target && target->ordered) ? source : target;
    if (!leader) {
        PyErr_SetString(PyExc_ValueError, "work on a GPU needs an array on a GPU");
        return -1;
    }
    hl_gpu_queue queue = {leader->view.place, leader->stream};
    hl_gpu_status status;
    HL_PY_GPU_CALL(status, submit(in, out, queue, work, context));
    return hl_py_gpu_check(state, status, queue.device);
}

typedef struct {
    hl_kernel kernel;
    const void *args;
    int64_t threads;
} launch;

static hl_gpu_status queue_launch(hl_gpu_queue queue, const void *context)
{
    const launch *l = context;
    return hl_gpu_launch(queue, l->kernel, l->args, l->threads);
}

int hl_py_launch(hl_py_state *state, const hl_py_array *in, const hl_py_array *out,
                 hl_kernel kernel, const void *args, int64_t threads)
{
    return hl_py_submit(state, in, out, queue_launch, &(launch){kernel, args, threads});
}
