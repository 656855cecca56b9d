/*
 * Preloaded into MPICH's ranks. A waiting rank polls UCX and never yields, so with more ranks than
 * cores each message would cost a whole time slice.
 */
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker)
{
    static _Thread_local unsigned (*progress)(void *);
    if (!progress)
        progress = dlsym(dlopen("libucp.so.0", RTLD_LAZY), __func__);
    unsigned events = progress(worker);
    if (events == 0)
        sched_yield();
    return events;
}
