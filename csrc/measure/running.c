#include "measure/running.h"

#include <stdlib.h>
#include <time.h>

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Returns the index of the frame that `starter` would stop, or -1. */
static int64_t innermost(const hl_running *running, hl_starter starter)
{
    int64_t i = running->count - 1;
    for (; i >= 0; i--) {
        const hl_frame *frame = &running->frames[i];
        if (frame->starter.thread == starter.thread &&
            (starter.block ? frame->starter.block == starter.block : frame->node != HL_NO_NODE))
            break;
    }
    return i;
}

static bool reserve_frame(hl_running *running)
{
    if (running->count < running->capacity)
        return true;
    int64_t capacity = 2 * running->capacity + 8;
    hl_frame *frames = realloc(running->frames, (size_t)capacity * sizeof *frames);
    if (!frames)
        return false;
    running->frames = frames;
    running->capacity = capacity;
    return true;
}

static void hand_back(const hl_frame *frame, hl_annotation **list)
{
    if (frame->annotation) {
        frame->annotation->next = *list;
        *list = frame->annotation;
    }
}

/* Records a frame that ends at `now`. The caller removes it. */
static inline hl_measure_status record(const hl_frame *frame, int64_t now, hl_update update,
                                       hl_tree *tree, hl_trace *trace)
{
    if (frame->node == HL_NO_NODE)
        return HL_MEASURE_OK;
    hl_node *node = &tree->nodes[frame->node];
    update.value = now - frame->started;
    hl_measure_status status = hl_node_record(node, update);
    if (status == HL_MEASURE_OK) {
        node->calls++;
        hl_trace_add(trace,
                     (hl_event){frame->node, frame->starter.thread, frame->started, update.value});
    }
    return status;
}

hl_annotation *hl_running_clear(hl_running *running)
{
    hl_annotation *dropped = NULL;
    for (int64_t i = 0; i < running->count; i++)
        hand_back(&running->frames[i], &dropped);
    free(running->frames);
    *running = (hl_running){.trace.events = running->trace.events};
    return dropped;
}

hl_measure_status hl_running_start(hl_running *running, hl_tree *tree, hl_starter starter,
                                   hl_name name, hl_annotation *annotation)
{
    if (!reserve_frame(running))
        return HL_MEASURE_NO_MEMORY;
    int64_t outer = innermost(running, (hl_starter){.thread = starter.thread});
    int64_t node = hl_tree_child(tree, outer < 0 ? HL_ROOT : running->frames[outer].node, name);
    if (node == HL_NO_NODE)
        return HL_MEASURE_NO_MEMORY;
    running->frames[running->count++] = (hl_frame){starter, node, nanoseconds(), annotation};
    return HL_MEASURE_OK;
}

hl_measure_status hl_running_skip(hl_running *running, hl_starter starter)
{
    if (!reserve_frame(running))
        return HL_MEASURE_NO_MEMORY;
    running->frames[running->count++] = (hl_frame){starter, HL_NO_NODE, 0, NULL};
    return HL_MEASURE_OK;
}

hl_measure_status hl_running_stop(hl_running *running, hl_tree *tree, hl_starter starter,
                                  hl_update update, hl_annotation **ended)
{
    int64_t now = nanoseconds(), own = innermost(running, starter);
    if (own < 0)
        return HL_MEASURE_NOT_STARTED;
    /* A frame goes even if its time cannot be recorded: later names must not nest under it. */
    hl_measure_status status = record(&running->frames[own], now, update, tree, &running->trace);
    hand_back(&running->frames[own], ended);

    /* One pass ends the starts that a block left open, and moves the frames that stay down. */
    bool ending = starter.block != NULL;
    int64_t kept = own;
    for (int64_t i = own + 1; i < running->count; i++) {
        const hl_frame *frame = &running->frames[i];
        bool same_thread = frame->starter.thread == starter.thread;
        if (same_thread && frame->starter.block)
            ending = false; /* the block is a suspended generator's, which will end it itself */
        if (same_thread && ending) {
            hl_measure_status inner = record(frame, now, (hl_update){0}, tree, &running->trace);
            status = status ? status : inner;
            hand_back(frame, ended);
        } else {
            running->frames[kept++] = *frame;
        }
    }
    running->count = kept;
    return status;
}
