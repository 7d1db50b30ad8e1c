#include "os/core_timer.h"

#include "common/clock.h"
#include "common/time_slice.h"
#include "os/kernel.h"
#include "os/kernel_thread.h"
#include "os/own_thread.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS (100 * MICROSECOND) // that the kernel grants
#define MAX_QUEUED_NS (50 * MICROSECOND)      // most kernels let a system call finish first
#define MAX_WAIT_NS (300 * MICROSECOND)

struct core_timer {
    void (*call)(void *);
    void *context;
    pthread_t thread;

    // The thread's own.
    int core; // that it is bound to
    struct kernel_thread self;
    struct thread_usage usage; // from before it last slept

    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_called;
    int64_t times_ns[4];
    size_t time_count;
    bool is_calling, is_ending;
};

static bool read_own_usage(struct core_timer *timer)
{
    return kernel_thread_read_usage(&timer->self, &timer->usage);
}

static bool move_to(struct core_timer *timer, int core)
{
    cpu_set_t cores;
    if (sched_getaffinity(getpid(), sizeof cores, &cores) != 0 || !CPU_ISSET(core, &cores))
        return false;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    timer->core = core;
    return sched_setaffinity(0, sizeof cores, &cores) == 0;
}

enum core_outcome core_timer_check(struct core_timer *timer, int core)
{
    struct thread_usage before = timer->usage;
    bool is_there = core == sched_getcpu();
    bool is_allowed = (is_there && core == timer->core) || move_to(timer, core);
    if (!read_own_usage(timer) || !is_allowed)
        return CORE_DENIED;
    if (!is_there || timer->usage.turns != before.turns + 1)
        return CORE_MISSED;
    return timer->usage.starved_ns - before.starved_ns > MAX_QUEUED_NS ? CORE_DENIED : CORE_KEPT;
}

// False if it was signalled first.
static bool wait_until(struct core_timer *timer, pthread_cond_t *condition, int64_t time_ns)
{
    struct timespec time = {time_ns / SECOND, time_ns % SECOND};
    return pthread_cond_timedwait(condition, &timer->mutex, &time) == ETIMEDOUT;
}

static void drop_first_time(struct core_timer *timer)
{
    memmove(timer->times_ns, timer->times_ns + 1, --timer->time_count * sizeof *timer->times_ns);
}

static void make_call(struct core_timer *timer)
{
    timer->is_calling = true;
    drop_first_time(timer);
    pthread_mutex_unlock(&timer->mutex);
    timer->call(timer->context);
    pthread_mutex_lock(&timer->mutex);
    timer->is_calling = false;
    pthread_cond_signal(&timer->has_called);
}

static void *run(void *context)
{
    struct core_timer *timer = context;
    kernel_thread_init(&timer->self, getpid(), (pid_t)syscall(SYS_gettid));
    prctl(PR_SET_TIMERSLACK, 1);
    time_slice_set(SHORTEST_SLICE_NS);
    pthread_mutex_lock(&timer->mutex);
    read_own_usage(timer);
    while (!timer->is_ending) {
        if (!timer->time_count) {
            pthread_cond_wait(&timer->has_work, &timer->mutex);
            read_own_usage(timer); // if this fails, the next check counts too many turns
        } else if (timer->times_ns[0] <= clock_monotonic_ns()) {
            drop_first_time(timer);
        } else if (wait_until(timer, &timer->has_work, timer->times_ns[0])) {
            make_call(timer);
        }
    }
    pthread_mutex_unlock(&timer->mutex);
    kernel_thread_fini(&timer->self);
    return NULL;
}

static void release(struct core_timer *timer)
{
    pthread_cond_destroy(&timer->has_work);
    pthread_cond_destroy(&timer->has_called);
    pthread_mutex_destroy(&timer->mutex);
    free(timer);
}

struct core_timer *core_timer_create(void (*call)(void *), void *context)
{
    if (!kernel_has(KERNEL_SCHEDULER_STATISTICS))
        return NULL;
    struct core_timer *timer = NEW(struct core_timer);
    *timer = (struct core_timer){call, context, .core = -1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    own_thread_init_condition(&timer->has_work);
    own_thread_init_condition(&timer->has_called);
    if (own_thread_start(&timer->thread, run, timer))
        return timer;
    release(timer);
    return NULL;
}

void core_timer_destroy(struct core_timer *timer)
{
    if (!timer)
        return;
    pthread_mutex_lock(&timer->mutex);
    timer->is_ending = true;
    pthread_cond_signal(&timer->has_work);
    pthread_mutex_unlock(&timer->mutex);
    pthread_join(timer->thread, NULL);
    release(timer);
}

static bool owes_call(const struct core_timer *timer, int64_t now_ns)
{
    return timer->is_calling || (timer->time_count && timer->times_ns[0] <= now_ns);
}

bool core_timer_lock(struct core_timer *timer)
{
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&timer->mutex);
    bool has_timed_out =
        owes_call(timer, now_ns) && wait_until(timer, &timer->has_called, now_ns + MAX_WAIT_NS);
    bool is_behind = has_timed_out ? owes_call(timer, now_ns) : timer->is_calling;
    if (is_behind)
        pthread_mutex_unlock(&timer->mutex);
    return !is_behind;
}

void core_timer_unlock(struct core_timer *timer)
{
    pthread_mutex_unlock(&timer->mutex);
}

void core_timer_add(struct core_timer *timer, int64_t time_ns)
{
    if (!timer->time_count)
        pthread_cond_signal(&timer->has_work);
    if (timer->time_count < COUNT_OF(timer->times_ns))
        timer->times_ns[timer->time_count++] = time_ns;
}
