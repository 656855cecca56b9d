#include "python/arrays/streams.h"

#include "python/gpu.h"

static const hl_device_array *on_gpu(const hl_py_array *array)
{
    return array && array->view.place != HL_HOST ? (const hl_device_array *)array->object : NULL;
}

static hl_gpu_status await_pending(const hl_device_array *array, hl_gpu_queue queue)
{
    if (array)
        HL_TRY(hl_device_array_await_consumers(array));
    if (array && array->stream != queue.stream)
        return hl_gpu_wait((hl_gpu_queue){queue.device, array->stream});
    return HL_GPU_SUCCESS;
}

static bool is_ordered_on(const hl_py_array *array, hl_gpu_queue queue)
{
    const hl_device_array *lent = on_gpu(array);
    return !array || (lent && lent->ordered && lent->stream == queue.stream);
}

static hl_gpu_status submit(const hl_py_array *const *arrays, int count, hl_gpu_queue queue,
                            hl_py_work *work, const void *context)
{
    bool must_wait = false;
    for (int i = 0; i < count; i++) {
        HL_TRY(await_pending(on_gpu(arrays[i]), queue));
        must_wait |= !is_ordered_on(arrays[i], queue);
    }
    hl_gpu_status status = work(queue, context);
    if (!must_wait)
        return status;
    hl_gpu_status waited = hl_gpu_wait(queue); /* Even failed work may be partly queued. */
    return status.fault ? status : waited;
}

int hl_py_submit(hl_py_state *state, const hl_py_array *const *arrays, int count, hl_py_work *work,
                 const void *context)
{
    /* The stream is the output's if its library orders its work, and else the first array's. */
    const hl_device_array *leader = on_gpu(arrays[count - 1]);
    if (!leader || !leader->ordered)
        for (int i = count - 2; i >= 0; i--)
            leader = on_gpu(arrays[i]) ? on_gpu(arrays[i]) : leader;
    if (!leader) {
        PyErr_SetString(PyExc_ValueError, "work on a GPU needs an array on a GPU");
        return -1;
    }
    hl_gpu_queue queue = {leader->view.place, leader->stream};
    hl_gpu_status status;
    HL_PY_GPU_CALL(status, submit(arrays, count, queue, work, context));
    return hl_py_gpu_check(state, status, queue.device);
}
