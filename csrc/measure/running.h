/* A timer's measurements that have started and not yet stopped. Each thread nests its own. */
#ifndef HL_MEASURE_RUNNING_H
#define HL_MEASURE_RUNNING_H

#include "measure/tree.h"

/* Who starts or stops a measurement. */
typedef struct {
    uint64_t thread;
    const void *block; /* identifies a `with` block; NULL for a plain start or stop */
} hl_starter;

typedef struct {
    hl_starter starter;
    int64_t node; /* HL_NO_NODE for a block that is not measured */
    int64_t started;
} hl_frame;

/* The frames of all threads, oldest first. All zeros is empty. */
typedef struct {
    hl_frame *frames;
    int64_t count, capacity;
} hl_running;

void hl_running_clear(hl_running *running);

/* Starts `name` inside the thread's innermost measurement. Reads the clock last. */
hl_measure_status hl_running_start(hl_running *running, hl_tree *tree, hl_starter starter,
                                   hl_name name);

/* Opens a block that records nothing, so that its end is not taken for an outer block's. */
hl_measure_status hl_running_skip(hl_running *running, hl_starter starter);

/*
 * Reads the clock first, and records the nanoseconds as the value of `update`. A plain stop ends
 * the thread's innermost measurement. A block ends its own, and what plain starts left open in it.
 */
hl_measure_status hl_running_stop(hl_running *running, hl_tree *tree, hl_starter starter,
                                  hl_update update);

#endif
