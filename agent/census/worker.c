#include "census/worker.h"

#include "common/clock.h"
#include "discovery/inventory.h"
#include "os/own_thread.h"
#include "wire/message.h"

#include <errno.h>
#include <malloc.h>

#define MMAP_THRESHOLD (1 << 20)

struct census_worker {
    pthread_t thread;
    clockid_t clock;
    atomic_bool is_cancelled, is_done;

    // The thread's, until it is done.
    struct python python;
    struct census_settings settings;
    struct arena arena;
    Wire__Inventory__Entry *process;
    Wire__Census *census;
    struct error error;
    int64_t cpu_ns;
};

static void *work(void *context)
{
    struct census_worker *worker = context;
    pid_t pid = (pid_t)worker->process->pid;
    int64_t now_ns = clock_monotonic_ns();
    struct process_memory memory;
    struct process_stat stat;
    // Such a thread yields to any that wakes, as the sampler's does.
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    // Else glibc raises it as large arrays are freed, and then clears all of the next, which are
    // sparse.
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    worker->python.memory = &memory.memory;
    bool is_taken =
        (process_memory_open(&memory, pid, worker->python.runtime) ||
         FAIL(&worker->error, "cannot read its memory: %m")) &&
        census_take(pid, &worker->python, worker->settings, &worker->arena, &worker->census,
                    &worker->error) &&
        ((procfs_stat(pid, &stat) && stat.start_ticks == worker->process->start_ticks) ||
         FAIL(&worker->error, "it ended meanwhile"));
    process_memory_close(&memory);
    malloc_trim(0);
    worker->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    worker->census = is_taken ? worker->census : NULL;
    if (is_taken) {
        worker->census->process = worker->process;
        worker->census->time_ns = now_ns;
        worker->census->cpu_ns = worker->cpu_ns;
    }
    worker->is_done = true;
    return NULL;
}

struct census_worker *census_worker_start(const struct program *program,
                                          const struct labels *user_labels,
                                          struct census_settings settings)
{
    struct census_worker *worker = NEW(struct census_worker);
    worker->python = program->python;
    worker->settings = settings;
    worker->settings.is_cancelled = &worker->is_cancelled;
    worker->process = message_copy(&inventory_describe(program, user_labels, &worker->arena)->base,
                                   &worker->arena);
    if (!own_thread_start(&worker->thread, work, worker)) {
        int failure = errno;
        arena_fini(&worker->arena);
        free(worker);
        errno = failure;
        return NULL;
    }
    worker->clock = CLOCK_THREAD_CPUTIME_ID;
    pthread_getcpuclockid(worker->thread, &worker->clock); // which fails only if it is done
    return worker;
}

void census_worker_destroy(struct census_worker *worker)
{
    if (!worker)
        return;
    worker->is_cancelled = true;
    pthread_join(worker->thread, NULL);
    arena_fini(&worker->arena);
    free(worker);
}

bool census_worker_is_done(const struct census_worker *worker)
{
    return worker->is_done;
}

int64_t census_worker_cpu_ns(const struct census_worker *worker)
{
    int64_t cpu_ns = clock_read_ns(worker->clock);
    return worker->is_done ? worker->cpu_ns : cpu_ns;
}

const Wire__Census *census_worker_result(const struct census_worker *worker, struct error *error)
{
    *error = worker->error;
    return worker->census;
}
