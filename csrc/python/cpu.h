/* Running the CPU's jobs from Python. */
#ifndef HL_PYTHON_CPU_H
#define HL_PYTHON_CPU_H

#include "python/module.h"

#include "cpu/pool.h"

/*
 * Runs a job: here and now if it is short, else on the pool with the GIL released.
 * Returns -1 with an exception set if a signal's handler raised, as Ctrl-C's does.
 */
int hl_py_run(hl_py_state *state, const hl_job *job);

/* The pool's size, or -1 with an exception set. */
int hl_py_threads(hl_py_state *state);

/* A stretch without the GIL, in which the main thread can still handle signals. */
typedef struct {
    PyThreadState *thread;
} hl_py_detached;

/* An hl_poll's function, for an hl_py_detached. False leaves an exception set. */
bool hl_py_handle_signals(void *detached);

#endif
