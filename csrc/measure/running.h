/* A timer's measurements that have started and not yet stopped. Each thread nests its own. */
#ifndef HL_MEASURE_RUNNING_H
#define HL_MEASURE_RUNNING_H

#include "measure/trace.h"
#include "measure/tree.h"

/* Who starts or stops a measurement. */
typedef struct {
    uint64_t thread;
    const void *block; /* identifies a `with` block; NULL for a plain start or stop */
} hl_starter;

/*
 * The caller may tie something of its own to a measurement, such as a range in another profiler.
 * It gets that back, in a list with the innermost first, from whichever call ends the measurement.
 */
typedef struct hl_annotation {
    struct hl_annotation *next;
    uint64_t thread;
    void *context;
} hl_annotation;

typedef struct {
    hl_starter starter;
    int64_t node; /* HL_NO_NODE for a block that is not measured */
    int64_t started;
    hl_annotation *annotation; /* or NULL */
} hl_frame;

/* The frames of all threads, oldest first, and a trace of those that ended. All zeros is empty. */
typedef struct {
    hl_frame *frames;
    int64_t count, capacity;
    hl_trace trace;
} hl_running;

/* Drops all frames and events, and returns the annotations. The trace stays on or off. */
hl_annotation *hl_running_clear(hl_running *running);

/*
 * Starts `name` inside the thread's innermost measurement. Reads the clock last. It keeps
 * `annotation`, which may be NULL, only if it succeeds.
 */
hl_measure_status hl_running_start(hl_running *running, hl_tree *tree, hl_starter starter,
                                   hl_name name, hl_annotation *annotation);

/* Opens a block that records nothing, so that its end is not taken for an outer block's. */
hl_measure_status hl_running_skip(hl_running *running, hl_starter starter);

/*
 * Reads the clock first, and records the nanoseconds as the value of `update`. A plain stop ends
 * the thread's innermost measurement. A block ends its own, and what plain starts left open in it.
 * Their annotations are put at the front of the list `*ended`.
 */
hl_measure_status hl_running_stop(hl_running *running, hl_tree *tree, hl_starter starter,
                                  hl_update update, hl_annotation **ended);

#endif
