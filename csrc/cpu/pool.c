#include "cpu/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    MAX_GRAINS = 32, /* in one piece: enough that two threads seldom fault in the same huge page */
    POLL_MILLISECONDS = 50,
};

/* A job under way. It lives on the stack of the thread that started it. */
typedef struct run {
    const hl_job *job;
    int threads;
    _Atomic int64_t next; /* the first item that nobody has claimed */
    int seats;            /* how many more workers may join */
    _Atomic int workers;  /* how many have joined and not yet left */
    struct run *later;
} run;

/* The lock guards everything here, and each run's `seats` and `later`. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t posted, left;
    run *runs;
    int started;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0};

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Pieces shrink as the job runs out, so that the threads finish together. */
static bool do_piece(run *r)
{
    const hl_job *job = r->job;
    int64_t first = r->next, count;
    do {
        int64_t left = job->total - first;
        if (left <= 0)
            return false;
        int64_t grains = left / job->grain / (2 * r->threads - 1);
        count = job->grain * (grains < 1 ? 1 : grains > MAX_GRAINS ? MAX_GRAINS : grains);
        count = count < left ? count : left;
    } while (!atomic_compare_exchange_weak(&r->next, &first, first + count));
    hl_job_do(job, first, count);
    return true;
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "hashlayer");
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        run *r = pool.runs;
        while (r && (r->seats == 0 || r->next >= r->job->total))
            r = r->later;
        if (!r) {
            pthread_cond_wait(&pool.posted, &pool.lock);
            continue;
        }
        r->seats--;
        r->workers++;
        pthread_mutex_unlock(&pool.lock);
        while (do_piece(r)) {
        }
        pthread_mutex_lock(&pool.lock);
        if (--r->workers == 0) /* the last touch: the run may now be gone */
            pthread_cond_broadcast(&pool.left);
    }
    return unused;
}

/* The child has none of the workers, and none of the threads that held the lock or had runs. */
static void reset_in_child(void)
{
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.posted, NULL);
    pthread_cond_init(&pool.left, NULL);
    pool.runs = NULL;
    pool.started = 0;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

/* Workers inherit a mask that leaves signals to the program's own threads, faults apart. */
static void start_workers(int wanted)
{
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    for (pthread_t thread; pool.started < wanted; pool.started++) {
        if (pthread_create(&thread, NULL, serve, NULL) != 0)
            break;
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void post(run *r)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);

    pthread_mutex_lock(&pool.lock);
    if (pool.started < r->seats)
        start_workers(r->seats);
    r->later = pool.runs;
    pool.runs = r;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 1; i < r->threads; i++)
        pthread_cond_signal(&pool.posted);
}

static void withdraw(run *r)
{
    /* The others are within a grain of the end, which comes sooner than a wake-up would. */
    for (int64_t limit = nanoseconds() + 100000; r->workers > 0 && nanoseconds() < limit;) {
    }
    pthread_mutex_lock(&pool.lock);
    run **link = &pool.runs;
    while (*link && *link != r)
        link = &(*link)->later;
    if (*link) { /* not so in a child that was forked from within the poll */
        *link = r->later;
        while (r->workers > 0)
            pthread_cond_wait(&pool.left, &pool.lock);
    }
    pthread_mutex_unlock(&pool.lock);
}

bool hl_pool_run(const hl_job *job, int threads, const hl_poll *poll)
{
    int64_t grains = job->total / job->grain;
    if (threads > grains)
        threads = grains > 1 ? (int)grains : 1;
    run r = {.job = job, .threads = threads, .seats = threads - 1};
    if (threads > 1)
        post(&r);

    bool proceed = true;
    for (int64_t polled = nanoseconds(); proceed && do_piece(&r);) {
        if (poll && nanoseconds() - polled > POLL_MILLISECONDS * 1000000) {
            proceed = poll->proceed(poll->context);
            polled = nanoseconds();
        }
    }
    r.next = job->total;
    if (threads > 1)
        withdraw(&r);
    return proceed;
}
