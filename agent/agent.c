#include "agent.h"

#include "census/censuses.h"
#include "common/log.h"
#include "common/time_slice.h"
#include "discovery/inventory.h"
#include "link/loop.h"
#include "os/attach_socket.h"
#include "os/devices.h"
#include "sampling/dump.h"
#include "sampling/sampler.h"
#include "tracing/tracing.h"

#include <sys/timerfd.h>
#include <unistd.h>

#define MAINTENANCE_INTERVAL_NS SECOND
#define ANNOUNCEMENT_INTERVAL_NS (200 * MILLISECOND)
#define PLAN_WAIT_NS (2 * SECOND) // so that the job's start is seen
#define FAREWELL_NS (5 * SECOND)
#define TIME_SLICE_NS (500 * MICROSECOND) // longer than most ticks, and shorter than any default

struct agent {
    const struct agent_settings *settings;
    uv_loop_t loop;
    int timer_fd;         // libuv's timers count whole milliseconds
    int attach_socket_fd; // or -1
    uv_poll_t timer, attach_socket;
    uv_signal_t interrupts[2], child_signal;

    struct sampler sampler;
    struct uplink_io io;
    struct job job;

    struct tracing *tracing; // or null
    uv_poll_t *trace_socket; // the same
    uint64_t last_trace_order;
    struct censuses *censuses;
    uint64_t last_heap_order;
    struct node_checkup *checkup; // or null

    uint64_t announced_version;
    unsigned devices; // GPUs
    int64_t started_ns, next_maintenance_ns, next_announcement_ns, connected_ns;
    int64_t farewell_deadline_ns; // 0 unless it is leaving
    bool has_plan, has_begun, is_released;
};

static void wake_at(struct agent *agent, int64_t time_ns)
{
    // Setting the timer also clears it, which saves a read.
    struct itimerspec when = {.it_value = {time_ns / SECOND, time_ns % SECOND}};
    timerfd_settime(agent->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static void wake_now(struct agent *agent)
{
    wake_at(agent, 1);
}

static void admit(void *context, pid_t pid, const char *ray_job)
{
    struct agent *agent = context;
    uint32_t id;
    if (ray_job_parse(ray_job, &id))
        discovery_admit_ray_job(&agent->sampler.discovery, id);
    discovery_admit(&agent->sampler.discovery, pid);
    sampler_expect_processes(&agent->sampler);
    wake_now(agent);
}

static void on_knock(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    struct agent *agent = handle->data;
    attach_socket_answer(agent->attach_socket_fd, admit, agent);
}

// Whoever knocks from now on starts another agent.
static void close_attach_socket(struct agent *agent)
{
    if (agent->attach_socket.data)
        uv_close((uv_handle_t *)&agent->attach_socket, NULL);
    if (agent->attach_socket_fd >= 0)
        close(agent->attach_socket_fd);
    agent->attach_socket_fd = -1;
    agent->attach_socket.data = NULL;
}

static void let_the_job_begin(struct agent *agent)
{
    agent->has_begun = true;
    if (agent->attach_socket_fd >= 0) {
        uv_poll_init(&agent->loop, &agent->attach_socket, agent->attach_socket_fd);
        agent->attach_socket.data = agent;
        uv_poll_start(&agent->attach_socket, UV_READABLE, on_knock);
    }
    if (agent->job.argv) {
        job_start(&agent->job);
        sampler_expect_processes(&agent->sampler);
    }
}

static void on_trace_request(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    tracing_answer(handle->data);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void end_tracing(struct agent *agent)
{
    if (agent->trace_socket)
        uv_close((uv_handle_t *)agent->trace_socket, free_handle);
    tracing_destroy(agent->tracing);
    agent->trace_socket = NULL;
    agent->tracing = NULL;
}

static void begin_tracing(struct agent *agent, const Wire__TraceOrder *order)
{
    end_tracing(agent);
    agent->last_trace_order = order->id;
    agent->tracing = tracing_create(&agent->sampler, order);
    if (tracing_socket(agent->tracing) < 0)
        return;
    agent->trace_socket = NEW(uv_poll_t);
    uv_poll_init(&agent->loop, agent->trace_socket, tracing_socket(agent->tracing));
    agent->trace_socket->data = agent->tracing;
    uv_poll_start(agent->trace_socket, UV_READABLE, on_trace_request);
}

static void continue_tracing(struct agent *agent)
{
    Wire__TraceReport *report = agent->tracing ? tracing_run(agent->tracing) : NULL;
    if (report) {
        uplink_report(agent->io.uplink, &report->base);
        end_tracing(agent);
    }
}

static void begin_checkup(struct agent *agent, const Wire__Plan *plan)
{
    struct checkup_settings settings = agent->settings->checkup;
    settings.needs_perf = plan->native == WIRE__NATIVE__BY_PERF;
    sampler_discover(&agent->sampler);
    agent->checkup = node_checkup_create(&settings, &agent->sampler.discovery);
}

static void continue_checkup(struct agent *agent)
{
    Wire__Checkup *report = agent->checkup ? node_checkup_run(agent->checkup) : NULL;
    if (report) {
        uplink_report(agent->io.uplink, &report->base);
        node_checkup_destroy(agent->checkup);
        agent->checkup = NULL;
    }
}

static void leave(struct agent *agent)
{
    if (agent->farewell_deadline_ns)
        return;
    close_attach_socket(agent);
    agent->farewell_deadline_ns = clock_monotonic_ns() + FAREWELL_NS;
    sampler_stop(&agent->sampler);
    uplink_leave(agent->io.uplink);
}

static bool has_nothing_to_watch(const struct agent *agent)
{
    if (agent->job.argv)
        return job_has_ended(&agent->job);
    return agent->settings->once && agent->settings->scope.roots.count &&
           !agent->sampler.discovery.by_pid.count;
}

static bool has_lost_patience(struct agent *agent, int64_t now_ns)
{
    if (uplink_is_connected(agent->io.uplink))
        agent->connected_ns = now_ns;
    return agent->settings->patience_ns &&
           now_ns - agent->connected_ns >= agent->settings->patience_ns;
}

static bool can_exit(const struct agent *agent, int64_t now_ns)
{
    if (agent->job.pid)
        return false;
    if (!agent->farewell_deadline_ns)
        return agent->settings->once && agent->is_released;
    return agent->is_released || now_ns >= agent->farewell_deadline_ns ||
           (!uplink_is_connected(agent->io.uplink) && !uplink_undelivered(agent->io.uplink));
}

static void on_timer(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    struct agent *agent = handle->data;
    int64_t next_ns = sampler_run(&agent->sampler), now_ns = clock_monotonic_ns();
    continue_tracing(agent);
    Wire__HeapReport *heaps = censuses_run(agent->censuses);
    if (heaps)
        uplink_report(agent->io.uplink, &heaps->base);
    if (censuses_is_busy(agent->censuses))
        next_ns = MIN(next_ns, now_ns + CENSUS_POLL_NS);
    continue_checkup(agent);
    if (agent->checkup)
        next_ns = MIN(next_ns, now_ns + CHECKUP_POLL_NS);
    if (agent->sampler.discovery.version != agent->announced_version &&
        now_ns >= agent->next_announcement_ns) {
        uplink_announce(agent->io.uplink);
        agent->next_announcement_ns = now_ns + ANNOUNCEMENT_INTERVAL_NS;
    }
    if (now_ns >= agent->next_maintenance_ns) {
        handover_maintain(&agent->io.handover);
        agent->next_maintenance_ns = now_ns + MAINTENANCE_INTERVAL_NS * 9 / 10;
    }

    if (!agent->has_begun && !agent->farewell_deadline_ns &&
        (agent->has_plan || now_ns - agent->started_ns >= PLAN_WAIT_NS)) {
        let_the_job_begin(agent);
        next_ns = now_ns;
    }
    if (has_nothing_to_watch(agent) || has_lost_patience(agent, now_ns))
        leave(agent);
    if (can_exit(agent, now_ns))
        uv_stop(&agent->loop);
    wake_at(agent, next_ns);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct agent *agent = handle->data;
    if (number == SIGCHLD) {
        sampler_discover(&agent->sampler);
        job_reap(&agent->job);
    } else if (!agent->job.argv) { // or else it leaves when the job has ended
        leave(agent);
    }
    wake_now(agent);
}

static void on_plan(void *context, const Wire__Plan *plan)
{
    struct agent *agent = context;
    bool has_served = agent->farewell_deadline_ns || (agent->settings->once && agent->is_released);
    struct labels labels = {0};
    labels_set_all(&labels, plan->labels);
    labels_set_all(&labels, agent->settings->labels.text);
    sampler_set_labels(&agent->sampler, labels.text);
    if (plan->mode == WIRE__MODE__SAMPLE && !has_served)
        sampler_start(&agent->sampler, plan);
    else
        sampler_stop(&agent->sampler);
    if (plan->trace && plan->trace->id != agent->last_trace_order)
        begin_tracing(agent, plan->trace);
    if (plan->heap && plan->heap->id != agent->last_heap_order) {
        agent->last_heap_order = plan->heap->id;
        censuses_order(agent->censuses, plan->heap);
    }
    if (plan->wants_checkup && !agent->checkup)
        begin_checkup(agent, plan);
    agent->has_plan = true;
    agent->is_released = plan->mode == WIRE__MODE__RELEASE || (has_served && agent->is_released);
    wake_now(agent);
}

static void describe(void *context, Wire__Poll *poll, bool with_inventory, struct arena *arena)
{
    struct agent *agent = context;
    if (with_inventory) {
        struct gpu_set gpus = agent->settings->shares_gpus
                                  ? inventory_list_gpus(&agent->sampler.discovery)
                                  : devices_list_gpus(getpid());
        agent->devices = gpu_set_count(&gpus);
    }
    poll->node->gpus = agent->devices;
    poll->node->head = agent->settings->is_head;
    inventory_describe_node(&agent->sampler.discovery, poll->node);
    if (agent->settings->gpus != DETECT_GPUS)
        poll->node->gpus = agent->settings->gpus;
    if (!with_inventory)
        return;
    poll->inventory =
        inventory_create(&agent->sampler.discovery, &agent->sampler.recorder.user_labels, arena);
    agent->announced_version = agent->sampler.discovery.version;
}

static Wire__Dump *dump(void *context, const Wire__Plan *plan, struct arena *arena)
{
    struct sampler *sampler = &((struct agent *)context)->sampler;
    discovery_update(&sampler->discovery, clock_monotonic_ns());
    return dump_create(&sampler->discovery, plan->include, &sampler->recorder.user_labels, arena);
}

static bool deliver(void *context, Wire__Delivery *delivery, bool starts_segment)
{
    return uplink_deliver(((struct agent *)context)->io.uplink, delivery, starts_segment);
}

// With --native=ptrace, each sample would otherwise look like a child's end.
static void ignore_stops(void)
{
    struct sigaction action;
    sigaction(SIGCHLD, NULL, &action);
    action.sa_flags |= SA_NOCLDSTOP;
    sigaction(SIGCHLD, &action, NULL);
}

static int serve(struct agent *agent)
{
    const struct agent_settings *settings = agent->settings;
    agent->sampler.keeps_source = settings->has_no_source;
    agent->sampler.ignores_gpus = settings->gpus == 0;
    agent->sampler.shares_gpus = settings->shares_gpus;
    agent->censuses = censuses_create(&agent->sampler, !settings->has_no_census);
    agent->io = (struct uplink_io){&agent->loop, &settings->coordinator,
                                   .token_file = settings->token_file};
    uplink_io_init(&agent->io, settings->uplink,
                   (struct uplink_events){agent, describe, on_plan, dump});
    uv_poll_init(&agent->loop, &agent->timer, agent->timer_fd);
    agent->timer.data = agent;
    uv_poll_start(&agent->timer, UV_READABLE, on_timer);
    loop_catch_interrupts(&agent->loop, agent->interrupts, on_signal, agent);
    loop_catch_children(&agent->loop, &agent->child_signal, on_signal, agent);
    ignore_stops();
    // On a core that it shares, a tick would wait until the job blocks, and so miss its bursts.
    time_slice_set(TIME_SLICE_NS);
    wake_now(agent);
    uv_run(&agent->loop, UV_RUN_DEFAULT);

    size_t undelivered = uplink_undelivered(agent->io.uplink);
    if (undelivered && uplink_save_for_next(agent->io.uplink))
        log_line("left %zu batch%s of samples in %s, for this node's next agent to deliver",
                 undelivered, undelivered == 1 ? "" : "es", settings->uplink.spool.folder);
    else if (undelivered)
        log_line("the coordinator did not take the last %zu batch%s of samples", undelivered,
                 undelivered == 1 ? "" : "es");
    uplink_io_fini(&agent->io);
    return undelivered ? EXIT_INCOMPLETE : EXIT_DONE;
}

int agent_run(const struct agent_settings *settings)
{
    struct agent agent = {.settings = settings, .attach_socket_fd = -1, .job = settings->job};
    agent.started_ns = agent.connected_ns = clock_monotonic_ns();
    raise_file_limit();
    agent.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    struct error error;
    if (agent.timer_fd < 0 || uv_loop_init(&agent.loop) != 0) {
        error_format(&error, "cannot start an event loop: %m");
        return log_failure(&error, EXIT_FAILED);
    }
    bool is_ready = sampler_init(&agent.sampler, &system_clock, settings->scope,
                                 (struct batch_sink){&agent, deliver}, &error) &&
                    (!settings->attach_socket ||
                     attach_socket_open(settings->attach_socket, &agent.attach_socket_fd, &error));
    int status = is_ready ? serve(&agent) : log_failure(&error, EXIT_FAILED);
    close_attach_socket(&agent);
    end_tracing(&agent);
    node_checkup_destroy(agent.checkup);
    censuses_destroy(agent.censuses);
    sampler_fini(&agent.sampler);
    loop_finish(&agent.loop);
    close(agent.timer_fd);
    return status;
}
