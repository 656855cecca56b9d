#include "measure/running.h"

#include <stdlib.h>
#include <string.h>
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

/* The frame goes even if its time cannot be recorded: later names must not nest under it. */
static hl_measure_status close_frame(hl_running *running, hl_tree *tree, int64_t i, int64_t now,
                                     hl_update update)
{
    hl_frame frame = running->frames[i];
    if (i < --running->count)
        memmove(&running->frames[i], &running->frames[i + 1],
                (size_t)(running->count - i) * sizeof frame);
    if (frame.node == HL_NO_NODE)
        return HL_MEASURE_OK;
    update.value = now - frame.started;
    return hl_node_record(&tree->nodes[frame.node], update);
}

void hl_running_clear(hl_running *running)
{
    free(running->frames);
    *running = (hl_running){0};
}

hl_measure_status hl_running_start(hl_running *running, hl_tree *tree, hl_starter starter,
                                   hl_name name)
{
    if (!reserve_frame(running))
        return HL_MEASURE_NO_MEMORY;
    int64_t outer = innermost(running, (hl_starter){.thread = starter.thread});
    int64_t node = hl_tree_child(tree, outer < 0 ? HL_ROOT : running->frames[outer].node, name);
    if (node == HL_NO_NODE)
        return HL_MEASURE_NO_MEMORY;
    running->frames[running->count++] = (hl_frame){starter, node, nanoseconds()};
    return HL_MEASURE_OK;
}

hl_measure_status hl_running_skip(hl_running *running, hl_starter starter)
{
    if (!reserve_frame(running))
        return HL_MEASURE_NO_MEMORY;
    running->frames[running->count++] = (hl_frame){starter, HL_NO_NODE, 0};
    return HL_MEASURE_OK;
}

hl_measure_status hl_running_stop(hl_running *running, hl_tree *tree, hl_starter starter,
                                  hl_update update)
{
    int64_t now = nanoseconds(), i = innermost(running, starter);
    if (i < 0)
        return HL_MEASURE_NOT_STARTED;
    hl_measure_status status = close_frame(running, tree, i, now, update);

    /* A later block that is still open is a suspended generator's, which will end it itself. */
    while (starter.block && i < running->count) {
        hl_starter inner = running->frames[i].starter;
        if (inner.thread != starter.thread) {
            i++;
        } else if (inner.block) {
            break;
        } else {
            hl_measure_status closed = close_frame(running, tree, i, now, (hl_update){0});
            status = status ? status : closed;
        }
    }
    return status;
}
