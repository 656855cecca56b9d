#include "measure/trace.h"

#include <stdlib.h>
#include <string.h>

bool hl_trace_turn_on(hl_trace *trace)
{
    *trace = (hl_trace){.events = malloc(HL_TRACE_CAPACITY * sizeof(hl_event))};
    return trace->events != NULL;
}

void hl_trace_turn_off(hl_trace *trace)
{
    free(trace->events);
    *trace = (hl_trace){0};
}

void hl_trace_read(const hl_trace *trace, hl_event *events)
{
    size_t newer = (size_t)(trace->count % HL_TRACE_CAPACITY);
    size_t older = (size_t)hl_trace_kept(trace) - newer;
    memcpy(events, trace->events + newer, older * sizeof *events);
    memcpy(events + older, trace->events, newer * sizeof *events);
}
