#include "census/censuses.h"

#include "census/worker.h"
#include "counters/cgroup.h"
#include "counters/growth_watch.h"
#include "sampling/target.h"

#include <unistd.h>

#define REVIEW_INTERVAL_NS (100 * MILLISECOND)
#define DEFAULT_SHARE 0.05      // of a core, where there is no budget
#define LEAST_PART_OF_SHARE 0.2 // which the sampler leaves
#define CREDIT_NS (30 * SECOND) // of that share
#define TYPES_UNASKED 200
#define TYPES_ON_ORDER 2000
#define MAX_PROCESSES_ON_ORDER 8 // unless it names them
#define MAX_PIDS_ON_ORDER 64
#define MAX_INTERVAL_NS HOUR

struct subject {
    pid_t pid;
    uint64_t start_ticks;
    int64_t resident_kib;
    int64_t due_ns;
};

struct censuses {
    struct sampler *sampler;
    bool is_automatic;
    struct census_worker *worker; // or null
    pid_t pid;                    // its
    bool is_on_order;
    int64_t worker_cpu_ns; // that the sampler has been told of

    int64_t credit_ns, reviewed_ns, own_cpu_ns; // the last is without any census's

    // The order.
    ARRAY(struct subject) queue; // each is there twice if it is to be counted twice
    size_t next;
    struct census_settings settings;
    bool has_order, is_reported;
    ARRAY(Wire__Census *) results;
    ARRAY(char *) problems;
    Wire__HeapReport report;
    struct arena arena;
};

struct censuses *censuses_create(struct sampler *sampler, bool is_automatic)
{
    struct censuses *censuses = NEW(struct censuses);
    *censuses = (struct censuses){sampler, is_automatic, .credit_ns = INT64_MAX / 2};
    return censuses;
}

static void stop_worker(struct censuses *censuses)
{
    census_worker_destroy(censuses->worker);
    censuses->worker = NULL;
}

static void drop_order(struct censuses *censuses)
{
    if (censuses->is_on_order)
        stop_worker(censuses);
    array_fini(&censuses->queue);
    array_fini(&censuses->results);
    array_fini(&censuses->problems);
    arena_fini(&censuses->arena);
    censuses->has_order = censuses->is_reported = censuses->is_on_order = false;
}

void censuses_destroy(struct censuses *censuses)
{
    if (!censuses)
        return;
    stop_worker(censuses);
    drop_order(censuses);
    free(censuses);
}

static void add_problem(struct censuses *censuses, pid_t pid, const char *problem)
{
    array_push(&censuses->problems, arena_format(&censuses->arena, "pid %d: %s", pid, problem));
}

static bool is_named(const Wire__HeapOrder *order, pid_t pid)
{
    for (size_t i = 0; i < order->n_pids; i++)
        if (order->pids[i] == (uint32_t)pid)
            return true;
    return !order->n_pids;
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(((const struct subject *)b)->resident_kib,
                   ((const struct subject *)a)->resident_kib);
}

void censuses_order(struct censuses *censuses, const Wire__HeapOrder *order)
{
    struct sampler *sampler = censuses->sampler;
    int64_t now_ns = clock_now_ns(sampler->clock);
    drop_order(censuses);
    censuses->has_order = true;
    censuses->next = 0;
    censuses->settings = (struct census_settings){!order->skips_holders, TYPES_ON_ORDER,
                                                  .memory_cap = order->memory_cap};
    censuses->report = (Wire__HeapReport)WIRE__HEAP_REPORT__INIT;
    censuses->report.id = order->id;
    sampler_discover(sampler);
    array_each(each, &sampler->discovery.programs) {
        const struct program *program = *each;
        if (is_named(order, program->pid) && program->location == PYTHON_FOUND)
            array_push(&censuses->queue, (struct subject){program->pid, program->start_ticks,
                                                          .resident_kib = procfs_status_first(
                                                              program->pid, "VmRSS:")});
        else if (is_named(order, program->pid) && program->location == PYTHON_UNREADABLE)
            add_problem(censuses, program->pid, program->problem.text);
    }
    array_sort(&censuses->queue, by_size);
    size_t count =
        MIN(censuses->queue.count, order->n_pids ? MAX_PIDS_ON_ORDER : MAX_PROCESSES_ON_ORDER);
    censuses->report.left_out = censuses->queue.count - count;
    censuses->queue.count = count;
    for (size_t i = 0; order->interval_ns > 0 && i < count; i++) {
        struct subject again = censuses->queue.items[i];
        again.due_ns = now_ns + MIN(order->interval_ns, MAX_INTERVAL_NS);
        array_push(&censuses->queue, again);
    }
}

// A census must not be what takes the job over its limit, which we may share.
static bool start_worker(struct censuses *censuses, const struct program *program,
                         struct census_settings settings, struct error *error)
{
    struct cgroup cgroup;
    cgroup_init(&cgroup, getpid(), "memory");
    uint64_t room = cgroup_room_bytes(&cgroup) / 2;
    cgroup_fini(&cgroup);
    if (!settings.memory_cap && room < MIN_CENSUS_MEMORY)
        return FAIL(error, "too little memory is free for a census");
    settings.memory_cap =
        settings.memory_cap ? settings.memory_cap : MIN(room, DEFAULT_CENSUS_MEMORY);
    censuses->worker =
        census_worker_start(program, &censuses->sampler->recorder.user_labels, settings);
    censuses->pid = program->pid;
    censuses->worker_cpu_ns = 0;
    return censuses->worker || FAIL(error, "cannot start a thread: %m");
}

// The sampler does not slow down for a census, which has its own part of the budget.
static void attend_to_worker(struct censuses *censuses)
{
    struct sampler *sampler = censuses->sampler;
    bool is_done = census_worker_is_done(censuses->worker);
    int64_t cpu_ns = MAX(census_worker_cpu_ns(censuses->worker) - censuses->worker_cpu_ns, 0);
    censuses->worker_cpu_ns += cpu_ns;
    sampler->exempt_cpu_ns += cpu_ns;
    censuses->credit_ns -= censuses->is_on_order ? 0 : cpu_ns;
    if (!is_done)
        return;
    struct error error;
    const Wire__Census *census = census_worker_result(censuses->worker, &error);
    if (census && sampler->plan && census->n_holders)
        attachments_add_census(&sampler->recorder.attachments, census);
    Wire__Census *copy =
        census && censuses->is_on_order ? message_copy(&census->base, &censuses->arena) : NULL;
    if (copy)
        array_push(&censuses->results, copy);
    else if (censuses->is_on_order)
        add_problem(censuses, censuses->pid, error.text);
    stop_worker(censuses);
    censuses->is_on_order = false;
}

static void continue_order(struct censuses *censuses, int64_t now_ns)
{
    for (; !censuses->worker && censuses->next < censuses->queue.count; censuses->next++) {
        const struct subject *subject = &censuses->queue.items[censuses->next];
        if (subject->due_ns > now_ns)
            return;
        const struct process *process =
            map_get_pointer(&censuses->sampler->discovery.by_pid, subject->pid);
        const struct program *program = process ? process->program : NULL;
        struct error error = {"it has ended"};
        censuses->is_on_order = program && program->start_ticks == subject->start_ticks &&
                                program->location == PYTHON_FOUND &&
                                start_worker(censuses, program, censuses->settings, &error);
        if (!censuses->is_on_order)
            add_problem(censuses, subject->pid, error.text);
    }
}

// Returns the most that can be saved up.
static int64_t earn_credit(struct censuses *censuses, int64_t now_ns)
{
    const struct sampler *sampler = censuses->sampler;
    double share = sampler->plan->cpu_budget > 0 ? sampler->plan->cpu_budget : DEFAULT_SHARE,
           allowed_ns = share * (double)MIN(now_ns - censuses->reviewed_ns, CREDIT_NS);
    int64_t cpu_ns = clock_cpu_ns(sampler->clock) - sampler->exempt_cpu_ns,
            most_ns = (int64_t)(share * CREDIT_NS);
    double earned_ns =
        MAX(allowed_ns - (double)(cpu_ns - censuses->own_cpu_ns), LEAST_PART_OF_SHARE * allowed_ns);
    censuses->credit_ns = MIN(censuses->credit_ns + (int64_t)earned_ns, most_ns);
    censuses->own_cpu_ns = cpu_ns;
    censuses->reviewed_ns = now_ns;
    return most_ns;
}

// One that is about to be killed may overdraw.
static void review_targets(struct censuses *censuses, int64_t now_ns)
{
    int64_t overdraft_ns = earn_credit(censuses, now_ns);
    const struct program *chosen = NULL;
    double most = 0;
    array_each(each, &censuses->sampler->discovery.programs) {
        const struct growth_watch *watch = (*each)->target && (*each)->location == PYTHON_FOUND
                                               ? target_growth((*each)->target)
                                               : NULL;
        double urgency = watch ? growth_watch_urgency(watch, now_ns) : 0;
        if (urgency > most &&
            censuses->credit_ns + (growth_watch_is_near_limit(watch) ? overdraft_ns : 0) > 0) {
            chosen = *each;
            most = urgency;
        }
    }
    if (!chosen || censuses->worker)
        return;
    struct error error;
    growth_watch_count(target_growth(chosen->target), now_ns);
    if (!start_worker(censuses, chosen, (struct census_settings){true, .max_types = TYPES_UNASKED},
                      &error))
        attachments_notice(&censuses->sampler->recorder.attachments,
                           "could not count the objects of a growing process: %s", error.text);
}

Wire__HeapReport *censuses_run(struct censuses *censuses)
{
    int64_t now_ns = clock_now_ns(censuses->sampler->clock);
    if (censuses->is_reported)
        drop_order(censuses);
    if (censuses->worker)
        attend_to_worker(censuses);
    continue_order(censuses, now_ns);
    if (censuses->is_automatic && censuses->sampler->plan &&
        now_ns >= censuses->reviewed_ns + REVIEW_INTERVAL_NS)
        review_targets(censuses, now_ns);
    if (!censuses->has_order || censuses->is_on_order || censuses->next < censuses->queue.count)
        return NULL;
    censuses->is_reported = true;
    censuses->report.censuses = censuses->results.items;
    censuses->report.n_censuses = censuses->results.count;
    censuses->report.problems = censuses->problems.items;
    censuses->report.n_problems = censuses->problems.count;
    return &censuses->report;
}

bool censuses_is_busy(const struct censuses *censuses)
{
    return censuses->worker || (censuses->has_order && !censuses->is_reported);
}
