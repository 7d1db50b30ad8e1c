#include "service/service.h"

#include "cluster/cluster.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/message.h"
#include "service/results.h"

#include <sodium.h>
#include <string.h>

#define SETTLE_DELAY_MS 5 // requests that come together share a commit
#define HEARTBEAT_MS 250
#define REASSURANCE_NS (2 * SECOND)
#define LAST_WORDS_NS (50 * MILLISECOND) // nng drops what is unsent when it closes
#define LINGER_NS (10 * SECOND)          // for a profctl that fetches the run
#define DENIAL_LOG_INTERVAL_NS MINUTE

enum phase {
    PHASE_RUNNING,
    PHASE_DRAINING,
    PHASE_WRITING,
    PHASE_DONE
};

struct service {
    uv_loop_t *loop;
    const struct service_settings *settings;
    struct server *server;
    struct recording *recording; // the worker's alone while writing
    struct cluster *cluster;
    struct ray_watch *ray;
    struct run run;
    bool has_resumed;
    int64_t origin_ns; // the run's start on our monotonic clock

    enum phase phase;
    uv_timer_t timer;
    uv_work_t work;
    int64_t stopped_ns, drained_ns, deadline_ns, next_reassurance_ns, next_denial_log_ns;
    ARRAY(connection_id) waiters; // for the outcome
    cJSON *summary;
    bool has_failed;
    struct error failure;
};

static int64_t run_time_ns(const struct service *service)
{
    return clock_monotonic_ns() - service->origin_ns;
}

static void send_answer(struct service *service, connection_id connection, Wire__Answer *answer)
{
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_ANSWER;
    reply.answer = answer;
    server_reply(service->server, connection, &reply);
}

static void send_summary(struct service *service, connection_id connection, const cJSON *summary)
{
    static char *files[] = RESULT_FILES;
    char *text = cJSON_PrintUnformatted(summary);
    struct buffer compressed = {0};
    compress_bytes(text, strlen(text), &compressed);
    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.summary = (ProtobufCBinaryData){compressed.size, compressed.bytes};
    answer.files = files;
    answer.n_files = service->phase == PHASE_DONE ? COUNT_OF(files) : 0;
    send_answer(service, connection, &answer);
    buffer_fini(&compressed);
    free(text);
}

static void send_outcome(struct service *service, connection_id connection)
{
    if (service->has_failed)
        server_refuse(service->server, connection, service->failure.text);
    else
        send_summary(service, connection, service->summary);
}

static void conclude(struct service *service)
{
    service->phase = PHASE_DONE;
    service->deadline_ns = run_time_ns(service) + LINGER_NS;
    array_each(waiter, &service->waiters)
        send_outcome(service, *waiter);
}

static void write_results(uv_work_t *work)
{
    struct service *service = work->data;
    ray_watch_finish(service->ray);
    service->has_failed = !results_write(service->recording, service->stopped_ns, &service->summary,
                                         &service->failure);
}

static void on_results_written(uv_work_t *work, int status)
{
    (void)status;
    conclude(work->data);
}

static void begin_stop(struct service *service, int64_t timeout_ns)
{
    if (service->phase != PHASE_RUNNING)
        return;
    service->phase = PHASE_DRAINING;
    service->stopped_ns = run_time_ns(service);
    service->deadline_ns =
        service->stopped_ns +
        (timeout_ns > 0 ? MIN(timeout_ns, 24 * HOUR) : service->settings->flags.stop_timeout_ns);
    cluster_stop(service->cluster);
}

static void settle(struct service *service)
{
    int64_t now_ns = run_time_ns(service), duration_ns = service->settings->flags.duration_ns;
    if (duration_ns && now_ns >= duration_ns)
        begin_stop(service, 0);
    if (!cluster_settle(service->cluster, now_ns, &service->failure)) {
        error_format(&service->failure, "%s; make room, and run the same command to resume",
                     service->failure.text);
        service->has_failed = true;
        ray_watch_cancel(service->ray);
        conclude(service);
    } else if (service->phase == PHASE_DRAINING && !ray_watch_is_busy(service->ray) &&
               (cluster_has_stopped(service->cluster) || now_ns >= service->deadline_ns)) {
        service->phase = PHASE_WRITING;
        service->drained_ns = now_ns;
        uv_queue_work(service->loop, &service->work, write_results, on_results_written);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct service *service = timer->data;
    if (service->phase <= PHASE_DRAINING)
        settle(service);

    int64_t now_ns = run_time_ns(service), wait_ms = HEARTBEAT_MS;
    int64_t duration_ns = service->settings->flags.duration_ns;
    if (service->phase == PHASE_RUNNING && duration_ns)
        wait_ms = MIN(wait_ms, (duration_ns - now_ns) / MILLISECOND + 1);
    if (service->phase >= PHASE_WRITING)
        wait_ms = 10;
    uv_timer_start(timer, on_timer, MAX(wait_ms, 0), 0);

    if (service->phase == PHASE_DONE && !ray_watch_is_busy(service->ray)) {
        if (now_ns >= service->deadline_ns ||
            (!service->waiters.count && now_ns >= service->drained_ns + LAST_WORDS_NS))
            uv_stop(service->loop);
    } else if (now_ns >= service->next_reassurance_ns) {
        Wire__Answer answer = WIRE__ANSWER__INIT;
        answer.working = true;
        array_each(waiter, &service->waiters)
            send_answer(service, *waiter, &answer);
        service->next_reassurance_ns = now_ns + REASSURANCE_NS;
    }
}

static void settle_soon(struct service *service)
{
    if (uv_timer_get_due_in(&service->timer) > SETTLE_DELAY_MS)
        uv_timer_start(&service->timer, on_timer, SETTLE_DELAY_MS, 0);
}

static void send_status(struct service *service, connection_id connection)
{
    struct profile profile;
    struct error error;
    if (profile_init(&profile, service->recording, SELECT_EVERYTHING, &error)) {
        profile.run.length_ns = run_time_ns(service);
        cJSON *summary = summary_create(&profile);
        send_summary(service, connection, summary);
        cJSON_Delete(summary);
    } else {
        server_refuse(service->server, connection, error.text);
    }
    profile_fini(&profile);
}

static void send_chunk(struct service *service, connection_id connection,
                       const Wire__Command *command)
{
    struct buffer chunk = {0};
    struct error error = {"the run has not finished"};
    if (service->phase == PHASE_DONE &&
        results_read(service->recording, command->file, command->offset, &chunk, &error)) {
        Wire__Answer answer = WIRE__ANSWER__INIT;
        answer.chunk = (ProtobufCBinaryData){chunk.size, chunk.bytes};
        send_answer(service, connection, &answer);
        service->deadline_ns = run_time_ns(service) + LINGER_NS;
    } else {
        server_refuse(service->server, connection, error.text);
    }
    buffer_fini(&chunk);
}

static void obey(struct service *service, connection_id connection, const Wire__Command *command)
{
    Wire__Verb verb = command->verb;
    if ((unsigned)verb > WIRE__VERB__RESUME) {
        server_refuse(service->server, connection, "this coordinator is too old for that command");
    } else if (verb == WIRE__VERB__FETCH) {
        send_chunk(service, connection, command);
    } else if (verb == WIRE__VERB__FINISH || service->phase >= PHASE_WRITING) {
        begin_stop(service, command->timeout_ns);
        array_push(&service->waiters, connection);
        if (service->phase == PHASE_DONE)
            send_outcome(service, connection);
    } else {
        if (verb != WIRE__VERB__STATUS)
            cluster_set_paused(service->cluster, verb == WIRE__VERB__SUSPEND);
        send_status(service, connection);
    }
}

static void answer_probe(struct service *service, connection_id connection,
                         const Wire__Probe *request)
{
    Wire__Probe probe = WIRE__PROBE__INIT;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_PROBE;
    reply.probe = &probe;
    probe.sent_ns = request->sent_ns;
    probe.arrived_ns = probe.answered_ns = run_time_ns(service);
    server_reply(service->server, connection, &reply);
}

static bool serve_agent(struct service *service, connection_id connection,
                        const Wire__Request *request, struct error *refusal)
{
    int64_t now_ns = run_time_ns(service);
    if (request->body_case == WIRE__REQUEST__BODY_POLL) {
        if (!cluster_handle_poll(service->cluster, connection, request->poll, now_ns, refusal))
            return false;
        ray_watch_hear_node(service->ray, request->poll->node);
    } else if (request->body_case == WIRE__REQUEST__BODY_DELIVERY) {
        if (!cluster_handle_delivery(service->cluster, connection, request->delivery, now_ns,
                                     refusal))
            return false;
        if (service->phase == PHASE_RUNNING)
            ray_watch_hear_tally(service->ray, request->delivery->tally);
    } else {
        return FAIL(refusal, "this coordinator is too old for that request");
    }
    return true;
}

static void on_request(void *context, connection_id connection, const Wire__Request *request)
{
    struct service *service = context;
    if (request->body_case == WIRE__REQUEST__BODY_PROBE) {
        answer_probe(service, connection, request->probe);
        return;
    }
    // An agent that calls after the last batch was due is ignored, and finds the next coordinator.
    struct error refusal;
    if (request->body_case == WIRE__REQUEST__BODY_COMMAND)
        obey(service, connection, request->command);
    else if (service->phase <= PHASE_DRAINING &&
             !serve_agent(service, connection, request, &refusal))
        server_refuse(service->server, connection, refusal.text);
    settle_soon(service);
}

static void on_denied(void *context, const char *cause)
{
    struct service *service = context;
    if (run_time_ns(service) < service->next_denial_log_ns)
        return;
    log_line("turned a caller away: %s", cause);
    service->next_denial_log_ns = run_time_ns(service) + DENIAL_LOG_INTERVAL_NS;
}

static void on_disconnected(void *context, connection_id connection)
{
    struct service *service = context;
    for (size_t i = service->waiters.count; i-- > 0;)
        if (service->waiters.items[i] == connection)
            array_remove(&service->waiters, i);
    cluster_handle_disconnection(service->cluster, connection, run_time_ns(service));
    settle_soon(service);
}

static void reply_for_cluster(void *context, connection_id connection, const Wire__Reply *reply)
{
    server_reply(((struct service *)context)->server, connection, reply);
}

static void log_for_cluster(void *context, const char *node, const char *event)
{
    if (!((struct service *)context)->settings->is_quiet)
        log_line("node %s %s", node, event);
}

static bool open_run(struct service *service, struct error *error)
{
    const struct run_flags *flags = &service->settings->flags;
    struct run *run = &service->run;
    struct machine machine;
    machine_identify(&machine);
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    *run = (struct run){id, .started_real_ns = clock_real_ns(),
                        .started_monotonic_ns = clock_monotonic_ns(),
                        .settings = run_settings_default()};
    memcpy(run->host, machine.host, sizeof run->host);
    memcpy(run->boot_id, machine.boot_id, sizeof run->boot_id);
    if (!run_flags_apply(flags, &run->settings, error))
        return false;
    run->nominal_period_ns = run->settings.period_ns;

    char name[PATH_MAX];
    if (!recording_open_for_writing(run_flags_folder(flags, name), &service->recording, run, error))
        return false;
    service->has_resumed = run->id != id;
    // Through a reboot or a move to another host, only real time goes on.
    service->origin_ns =
        text_equal(run->boot_id, machine.boot_id)
            ? run->started_monotonic_ns
            : clock_monotonic_ns() - MAX(clock_real_ns() - run->started_real_ns, run->length_ns);
    return run_flags_apply(flags, &run->settings, error);
}

bool service_create(uv_loop_t *loop, struct service_settings *settings, struct service **created,
                    struct error *error)
{
    struct service *service = *created = NEW(struct service);
    service->loop = loop;
    service->settings = settings;
    service->timer.data = service->work.data = service;
    uv_timer_init(loop, &service->timer);

    // The port first, so that finding it busy leaves no folder behind.
    struct server_events events = {service, on_request, on_denied, on_disconnected};
    if (!server_create(loop, &settings->address, &settings->token, events, &service->server,
                       error) ||
        !open_run(service, error))
        return false;
    service->cluster = cluster_create(
        service->recording, &service->run, settings->flags.lend_after_ns,
        (struct cluster_events){service, reply_for_cluster, log_for_cluster}, run_time_ns(service));
    service->ray = ray_watch_create(loop, &settings->flags.ray, service->recording, &service->run);
    uv_timer_start(&service->timer, on_timer, 0, 0);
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
    cluster_destroy(service->cluster);
    ray_watch_destroy(service->ray);
    recording_close(service->recording);
    cJSON_Delete(service->summary);
    array_fini(&service->waiters);
    uv_close((uv_handle_t *)&service->timer, free_service);
}

void service_stop(struct service *service)
{
    if (service->phase == PHASE_DRAINING)
        service->deadline_ns = 0;
    if (service->phase != PHASE_RUNNING)
        ray_watch_cancel(service->ray);
    begin_stop(service, 0);
    settle_soon(service);
}

bool service_is_stopping(const struct service *service)
{
    return service->phase != PHASE_RUNNING;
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
    return service->has_failed ? NULL : service->summary;
}
