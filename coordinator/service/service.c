// A run's states, and the way from the socket to the cluster.
#include "service/state.h"

#include "common/log.h"
#include "common/text.h"

#include <sodium.h>
#include <string.h>

#define HEARTBEAT_MS 200
#define LAST_WORDS_NS (50 * MILLISECOND) // what is unsent at the close is dropped
#define DENIAL_LOG_INTERVAL_NS (10 * SECOND)
#define METRICS_INTERVAL_NS (2 * SECOND)

static void conclude(struct service *service)
{
    service->state = RUN_DONE;
    service->done_ns = service->deadline_ns = service_time_ns(service);
    commands_attend(service);
}

static void write_results(uv_work_t *work)
{
    struct service *service = work->data;
    if (!service->run.is_finished)
        ray_watch_finish(service->ray);
    service->has_failed = !results_write(&service->results, service->recording,
                                         service->maintenance.compactor, &service->failure);
    if (!service->has_failed)
        otlp_push_finish(service->otlp);
}

static void on_results_written(uv_work_t *work, int status)
{
    (void)status;
    conclude(work->data);
}

static void begin_writing(struct service *service)
{
    service->state = RUN_WRITING;
    service->results.exports = service->settings->flags.exports;
    service->results.splits = service->settings->flags.split;
    service->results.upload_url = service->settings->flags.upload;
    uv_queue_work(service->loop, &service->work, write_results, on_results_written);
}

// Whether no other thread has work of ours.
static bool come_to_rest(struct service *service)
{
    // Each is told at once, so that they end side by side.
    bool have_halted[] = {maintenance_halt(&service->maintenance),
                          job_watch_halt(&service->job_watch), readings_halt(service->readings),
                          otlp_push_halt(service->otlp), part_watch_halt(&service->part_watch)};
    return !memchr(have_halted, false, sizeof have_halted) && !ray_watch_is_busy(service->ray) &&
           !service->status.is_busy && !service->hang_watch.is_busy;
}

static void publish_metrics(struct service *service, int64_t now_ns)
{
    if (!service->metrics || now_ns < service->next_metrics_ns)
        return;
    struct buffer text = {0};
    service->counts.limit_bytes = service->maintenance.retention.bytes;
    service->counts.otlp = service->otlp;
    int64_t oldest_ns = service->part_watch.oldest_end_ns;
    service->counts.upload_lag_ns = oldest_ns ? now_ns - oldest_ns : 0;
    metrics_write(service->recording, service->counts, now_ns, &text);
    metrics_server_publish(service->metrics, text);
    service->next_metrics_ns = now_ns + METRICS_INTERVAL_NS;
}

static void settle(struct service *service)
{
    const struct run_flags *flags = &service->settings->flags;
    int64_t now_ns = service_time_ns(service);
    if (service->stop_at_ns && now_ns >= service->stop_at_ns)
        service_begin_stop(service, flags->stop_timeout_ns);
    if (service->state == RUN_RUNNING) {
        maintenance_run(&service->maintenance, cluster_settings(service->cluster)->keep_ns, now_ns);
        hang_watch_run(&service->hang_watch, now_ns);
        otlp_push_run(service->otlp, now_ns);
        part_watch_run(&service->part_watch, now_ns);
        readings_attend(service->readings, now_ns);
        if (service->run.is_continuous)
            job_watch_run(&service->job_watch, now_ns);
        publish_metrics(service, now_ns);
    }

    const char *laggard;
    if (!cluster_settle(service->cluster, now_ns, &service->failure)) {
        error_format(
            &service->failure,
            "%s; what is stored can be read, and the agents hold the rest; put that right, "
            "and run the same command to resume",
            service->failure.text);
        service->has_failed = true;
        ray_watch_cancel(service->ray);
        conclude(service);
    } else if (service->state == RUN_DRAINING && come_to_rest(service) &&
               (!cluster_count_laggards(service->cluster, &laggard) ||
                now_ns >= service->deadline_ns)) {
        service->results.drain_ns = service_time_ns(service) - service->results.length_ns;
        begin_writing(service);
    }
}

void service_step(struct service *service)
{
    if (service->state <= RUN_DRAINING)
        settle(service);
    commands_attend(service);
}

static void on_timer(uv_timer_t *timer)
{
    struct service *service = timer->data;
    service_step(service);

    int64_t now_ns = service_time_ns(service);
    int64_t wait_ms = service->state == RUN_RUNNING && !service->callers.count ? HEARTBEAT_MS : 10;
    if (service->state == RUN_RUNNING && service->stop_at_ns)
        wait_ms = MIN(wait_ms, (service->stop_at_ns - now_ns) / MILLISECOND + 1);
    uv_update_time(service->loop); // However long this took, the sockets get their turn.
    uv_timer_start(timer, on_timer, MAX(wait_ms, 1), 0);

    if (service->state == RUN_DONE && come_to_rest(service) &&
        now_ns >= service->done_ns + LAST_WORDS_NS &&
        (!service->callers.count || now_ns >= service->deadline_ns))
        uv_stop(service->loop);
}

static void on_request(void *context, connection_id connection, const Wire__Request *request)
{
    struct service *service = context;
    if (request->body_case == WIRE__REQUEST__BODY_COMMAND) {
        if (request->command->verb != WIRE__VERB__READ)
            commands_obey(service, connection, request->command);
        else if (service->state == RUN_RUNNING)
            readings_begin(service->readings, connection, request->command);
        else
            server_refuse(service->server, connection, "the run is stopping");
        return;
    }
    if (server_is_read_only(service->server, connection)) {
        server_refuse(service->server, connection,
                      "an agent needs the main token, and this is the read-only one");
        return;
    }
    // An agent that calls after the last batch was due is ignored, and finds the next coordinator.
    if (service->state > RUN_DRAINING ||
        !cluster_handle_request(service->cluster, connection, request, service_time_ns(service)))
        return;
    if (request->body_case == WIRE__REQUEST__BODY_POLL)
        ray_watch_hear_node(service->ray, request->poll->node);
    if (request->body_case == WIRE__REQUEST__BODY_DELIVERY && service->state == RUN_RUNNING) {
        ray_watch_hear_tally(service->ray, request->delivery->tally);
        service->counts.batches++;
        service->counts.samples += (int64_t)request->delivery->tally->samples;
        hang_watch_hear_tally(&service->hang_watch, request->delivery->tally);
    }
    if (cluster_is_awaited(service->cluster))
        service_settle_soon(service);
}

static void on_denied(void *context, const char *cause)
{
    struct service *service = context;
    service->last_denial.time_ns = service_time_ns(service);
    service->last_denial.cause = cause;
    if (service_time_ns(service) < service->next_denial_log_ns)
        return;
    log_line("turned a caller away: %s", cause);
    service->next_denial_log_ns = service_time_ns(service) + DENIAL_LOG_INTERVAL_NS;
}

static void on_disconnected(void *context, connection_id connection)
{
    struct service *service = context;
    commands_forget_caller(service, connection);
    readings_forget_caller(service->readings, connection);
    cluster_handle_disconnection(service->cluster, connection, service_time_ns(service));
}

static void reply_for_cluster(void *context, connection_id connection, const Wire__Reply *reply)
{
    server_reply(((struct service *)context)->server, connection, reply);
}

static void meet_first_node(struct service *service)
{
    const struct service_settings *settings = service->settings;
    service->has_met_node = true;
    if (settings->greeting)
        log_line("%s", settings->greeting);
    if (settings->has_own_agent && settings->flags.duration_ns)
        service->stop_at_ns = service_time_ns(service) + settings->flags.duration_ns;
}

static void on_node_changed(void *context, const char *node, const char *change)
{
    struct service *service = context;
    if (!service->has_met_node)
        meet_first_node(service);
    if (!service->settings->has_one_job)
        log_line("node %s %s", node, change);
}

static bool open_run(struct service *service, struct error *error)
{
    struct run_flags flags = service->settings->flags;
    struct run *run = &service->run;
    struct machine machine;
    machine_identify(&machine);
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    int64_t now_ns = clock_now_ns(service->clock);
    int64_t real_ns = now_ns + clock_real_offset_ns(service->clock);
    *run = (struct run){id, .started_real_ns = real_ns, .started_monotonic_ns = now_ns,
                        .settings = run_settings_default()};
    memcpy(run->host, machine.host, sizeof run->host);
    memcpy(run->boot_id, machine.boot_id, sizeof run->boot_id);
    if (!run_flags_apply(&flags, &run->settings, error))
        return false;
    run->nominal_period_ns = run->settings.period_ns;

    char name[PATH_MAX];
    const char *folder = run_flags_folder(&flags, name);
    if (!recording_open_for_writing(folder, &service->recording, run, error))
        return false;
    if (run->is_continuous && !flags.is_continuous)
        return FAIL(error, "%s is a service's store, so add --continuous", folder);
    if (flags.is_continuous && (run->is_continuous || !run->is_finished))
        recording_make_continuous(service->recording, run);
    if (run->is_finished && results_exist(service->recording))
        return FAIL(error, "%s holds a finished run; choose another --out", folder);
    service->has_resumed = run->id != id;
    if (service->has_resumed && service->settings->has_one_job)
        return FAIL(error, "%s holds another job's unfinished run; choose another --out", folder);
    // Through a reboot or a move to another host, only real time goes on.
    bool has_same_clock = text_equal(run->boot_id, machine.boot_id) &&
                          now_ns - run->started_monotonic_ns >= run->length_ns;
    service->origin_ns = has_same_clock
                             ? run->started_monotonic_ns
                             : now_ns - MAX(real_ns - run->started_real_ns, run->length_ns);
    flags.is_paused = false; // The same command must not undo 'profctl resume'.
    return run_flags_apply(&flags, &run->settings, error);
}

bool service_create(uv_loop_t *loop, const struct clock *clock, struct service_settings *settings,
                    struct service **created, struct error *error)
{
    struct service *service = *created = NEW(struct service);
    service->loop = loop;
    service->clock = clock;
    service->settings = settings;
    service->stop_at_ns = settings->has_own_agent ? 0 : settings->flags.duration_ns;
    service->timer.data = service->work.data = service;
    service->on_timer = on_timer;
    uv_timer_init(loop, &service->timer);

    // The port first, so that finding it busy leaves no folder behind.
    struct server_events events = {service, on_request, on_denied, on_disconnected};
    if (!server_create(loop, &settings->endpoint, &settings->token, events, &service->server,
                       error) ||
        (settings->flags.metrics &&
         !metrics_server_create(settings->flags.metrics, &service->metrics, error)) ||
        !open_run(service, error))
        return false;
    struct error obstacle;
    if (settings->flags.upload && !upload_check_access(settings->flags.upload, &obstacle))
        log_line("the upload will fail as things are: %s", obstacle.text);
    service->cluster =
        cluster_create(service->recording, &service->run, settings->flags.lend_after_ns,
                       (struct cluster_events){service, reply_for_cluster, on_node_changed,
                                               commands_take_dump, commands_take_trace_report,
                                               commands_take_heap_report, commands_take_checkup},
                       service_time_ns(service));
    service->ray = ray_watch_create(loop, &settings->flags.ray, service->recording, &service->run);
    service->maintenance = (struct maintenance){loop, service->recording,
                                                .compactor = compactor_create(service->recording)};
    service->hang_watch = (struct hang_watch){loop, recording_folder(service->recording),
                                              .cluster = service->cluster};
    service->job_watch =
        (struct job_watch){loop, service->recording, .started_ns = service_time_ns(service)};
    service->readings =
        readings_create(loop, service->server, recording_folder(service->recording));
    if (service->run.is_continuous) {
        service->maintenance.retention = run_flags_retention(&settings->flags);
        service->part_watch = (struct part_watch){
            loop, .upload = {recording_folder(service->recording), settings->flags.upload,
                             .run_id = service->run.id}};
    }
    if (service->metrics)
        log_line("serving /metrics and /healthz on port %d", metrics_server_port(service->metrics));
    if (settings->flags.otlp)
        service->otlp =
            otlp_push_create(loop, recording_folder(service->recording), settings->flags.otlp);
    uv_timer_start(&service->timer, on_timer, 0, 0);
    // Its last coordinator was killed between finishing the recording and writing the rest.
    if (service->run.is_finished) {
        service->results.length_ns = service->run.length_ns;
        begin_writing(service);
    }
    return true;
}

static void free_service(uv_handle_t *timer)
{
    free(timer->data);
}

void service_destroy(struct service *service)
{
    if (!service)
        return;
    server_destroy(service->server);
    commands_fini(service);
    hang_watch_fini(&service->hang_watch);
    otlp_push_destroy(service->otlp);
    metrics_server_destroy(service->metrics);
    readings_destroy(service->readings);
    cluster_destroy(service->cluster);
    ray_watch_destroy(service->ray);
    compactor_destroy(service->maintenance.compactor);
    recording_close(service->recording);
    results_fini(&service->results);
    uv_close((uv_handle_t *)&service->timer, free_service);
}

void service_stop(struct service *service)
{
    if (service->state == RUN_DRAINING)
        service->deadline_ns = 0;
    if (service->state != RUN_RUNNING)
        ray_watch_cancel(service->ray);
    // The signal that ends a container can find the upload under way.
    if (service->state != RUN_RUNNING && ++service->interruptions > 1)
        service->results.upload.is_cancelled = true;
    service_begin_stop(service, service->settings->flags.stop_timeout_ns);
    service_settle_soon(service);
}

void service_suspend(struct service *service)
{
    settle(service); // for the last receipts
    if (service->state != RUN_RUNNING)
        return;
    service->is_suspended = service->has_failed = true;
    error_format(&service->failure, "the coordinator is stopping, to be started again");
    ray_watch_cancel(service->ray);
    conclude(service);
    service_settle_soon(service);
}

bool service_is_suspended(const struct service *service)
{
    return service->is_suspended;
}

bool service_is_stopping(const struct service *service)
{
    return service->state != RUN_RUNNING;
}

struct recording *service_recording(const struct service *service)
{
    return service->recording;
}

const struct run *service_run(const struct service *service)
{
    return &service->run;
}

bool service_has_resumed(const struct service *service)
{
    return service->has_resumed;
}

const cJSON *service_outcome(const struct service *service, struct error *error)
{
    *error = service->failure;
    return service->has_failed ? NULL : service->results.summary;
}
