#include "python/execute.h"

#include "python/arrays/streams.h"
#include "python/cpu.h"
#include "python/gpu.h"

typedef struct {
    const hl_op *op;
    void *work;
    int device;
    bool pipelined; /* host arrays go through the GPU in chunks */
    const hl_py_array *arrays[HL_MAX_OPERANDS];
    const hl_view *views[HL_MAX_OPERANDS];
} call;

static hl_gpu_status launch(hl_gpu_queue queue, const void *context)
{
    const call *c = context;
    hl_float_mode own = hl_float_mode_enter();
    hl_gpu_status status = c->op->launch(queue, c->work, c->views);
    hl_float_mode_leave(own);
    return status;
}

static int run(hl_py_state *state, const call *c)
{
    if (c->device == HL_HOST) {
        hl_job job = c->op->job(c->work, c->views);
        return hl_py_run(state, &job);
    }
    if (!c->pipelined)
        return hl_py_submit(state, c->arrays, c->op->inputs + c->op->outputs, launch, c);
    int threads = hl_py_threads(state);
    if (threads < 0)
        return -1;
    hl_py_detached detached = {PyEval_SaveThread()};
    hl_poll poll = {hl_py_handle_signals, &detached};
    hl_gpu_status status = c->op->pipeline(c->device, c->views, threads, &poll);
    PyEval_RestoreThread(detached.thread);
    return hl_py_gpu_check(state, status, c->device);
}

/* 1 if writing an output could change `input` before it is read, 0 if not, or -1. */
static int is_overwritten(hl_py_state *state, const hl_op *op, const hl_py_array *input,
                          const hl_py_array *const *outputs)
{
    for (int i = 0; i < op->outputs; i++) {
        const hl_view *in = &input->view, *out = &outputs[i]->view;
        bool is_in_place = op->in_place && in->data == out->data && hl_view_same_shape(in, out) &&
                           hl_view_same_entries(in, out);
        int overlap = is_in_place ? 0 : hl_py_overlap(state, input, outputs[i]);
        if (overlap)
            return overlap;
    }
    return 0;
}

/* Makes the array that stands in for operand `i` at `place`, if it needs one. */
static int stage(hl_py_state *state, const hl_op *op, const hl_py_array *const *arrays, int i,
                 int place, hl_py_array *staged)
{
    if (i >= op->inputs)
        return arrays[i]->view.place == place ? 0
                                              : hl_py_empty_like(state, arrays[i], place, staged);
    int needed = arrays[i]->view.place != place
                     ? 1
                     : is_overwritten(state, op, arrays[i], arrays + op->inputs);
    return needed <= 0 ? needed : hl_py_copy_to(state, arrays[i], place, staged);
}

int hl_py_execute(hl_py_state *state, const hl_op *op, void *work, const hl_py_array *const *arrays,
                  int device)
{
    int count = op->inputs + op->outputs;
    const hl_view *result = &arrays[count - 1]->view;
    if (hl_py_choose_device(state, result->place, &device) < 0)
        return -1;
    if (hl_view_size(result) == 0)
        return device == HL_HOST ? 0 : hl_py_on_device(state, hl_gpu_prepare, device);

    call c = {op, work, device, op->pipeline && result->place == HL_HOST, {NULL}, {NULL}};
    hl_py_array staged[HL_MAX_OPERANDS];
    int status = 0;
    for (int i = 0; i < count; i++) {
        staged[i].object = NULL;
        if (arrays[i] && status == 0) {
            status = stage(state, op, arrays, i, c.pipelined ? HL_HOST : device, &staged[i]);
            c.arrays[i] = staged[i].object ? &staged[i] : arrays[i];
            c.views[i] = &c.arrays[i]->view;
        }
    }
    if (status == 0)
        status = run(state, &c);
    for (int i = 0; i < count; i++) {
        if (staged[i].object && i >= op->inputs && status == 0)
            status = hl_py_copy(state, arrays[i], &staged[i]);
        Py_XDECREF(staged[i].object);
    }
    return status;
}
