/* A trace keeps the start and the length of a timer's latest measurements, in bounded memory. */
#ifndef HL_MEASURE_TRACE_H
#define HL_MEASURE_TRACE_H

#include <stdbool.h>
#include <stdint.h>

enum { HL_TRACE_CAPACITY = 1000000 };

typedef struct {
    int64_t node;
    uint64_t thread;
    int64_t start, length; /* in nanoseconds of CLOCK_MONOTONIC */
} hl_event;

/*
 * A ring of events in order of their ends. When it is full the oldest goes, which spares the outer
 * measurements, since they end last. All zeros is a trace that is turned off.
 */
typedef struct {
    hl_event *events;
    int64_t count; /* of all that were added, overwritten or not */
} hl_trace;

/* Allocates the whole ring, so that adding never fails or copies. Pages cost memory once used. */
bool hl_trace_turn_on(hl_trace *trace);
void hl_trace_turn_off(hl_trace *trace);

static inline void hl_trace_add(hl_trace *trace, hl_event event)
{
    if (trace->events)
        trace->events[trace->count++ % HL_TRACE_CAPACITY] = event;
}

static inline int64_t hl_trace_kept(const hl_trace *trace)
{
    return trace->count < HL_TRACE_CAPACITY ? trace->count : HL_TRACE_CAPACITY;
}

/* Copies the kept events of a trace that is turned on, oldest first. */
void hl_trace_read(const hl_trace *trace, hl_event *events);

#endif
