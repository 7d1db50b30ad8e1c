// What profctl asks of a running coordinator.
#include "service/state.h"

#include "common/text.h"
#include "export/checks.h"
#include "export/heaps.h"
#include "export/top_snapshot.h"
#include "wire/message.h"

#include <string.h>

#define REASSURANCE_NS (500 * MILLISECOND)
#define FETCH_PATIENCE_NS (10 * SECOND)
#define MAX_TIMEOUT_NS (24 * HOUR)
#define MAX_CALLERS 1024
#define MAX_SELECTORS 4096
#define MAX_TRACE_PROBLEMS 16 // of one node

static void send_answer(struct service *service, connection_id connection, Wire__Answer *answer)
{
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_ANSWER;
    reply.answer = answer;
    server_reply(service->server, connection, &reply);
}

static void caller_fini(struct caller *caller)
{
    order_fini(&caller->order);
    dump_groups_destroy(caller->dump_groups);
    cJSON_Delete(caller->report);
    arena_fini(&caller->arena);
}

static void dismiss(struct service *service, size_t index)
{
    caller_fini(&service->callers.items[index]);
    array_remove(&service->callers, index);
}

static void send_summary(struct service *service, const struct caller *caller,
                         const struct buffer *summary)
{
    struct arena arena = {0};
    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.summary = (ProtobufCBinaryData){summary->size, summary->bytes};
    if (caller->stage == HAS_OUTCOME) {
        answer.files = (char **)service->results.files.items;
        answer.n_files = service->results.files.count;
    }
    struct checkup checkup;
    checkup_init(&checkup);
    if (caller->command->verb == WIRE__VERB__CHECKUP) {
        service_check_itself(service, &checkup);
        answer.checkup = checkup_finish(&checkup);
    }
    order_report(&caller->order, &arena, &answer);
    send_answer(service, caller->connection, &answer);
    checkup_fini(&checkup);
    arena_fini(&arena);
}

// With thousands of nodes this takes long enough to delay them, so it is one more reader.
static void read_status(uv_work_t *work)
{
    struct service *service = work->data;
    struct profile profile;
    struct error *error = &service->status.failure;
    const Wire__Command *snapshot = service->status.snapshot;
    struct selection selection = SELECT_EVERYTHING;
    if (snapshot)
        selection.nodes = (text_list){(const char **)snapshot->nodes, .count = snapshot->n_nodes};
    if (profile_open(&profile, recording_folder(service->recording), selection, error)) {
        profile.run.length_ns = service->status.now_ns;
        cJSON *summary =
            snapshot ? top_snapshot_create(&profile, error) : summary_create(&profile, false);
        cJSON *findings = cJSON_GetObjectItem(summary, "findings");
        for (int i = 0; findings && service->status.hangs && service->status.hangs->child; i++)
            cJSON_InsertItemInArray(findings, i,
                                    cJSON_DetachItemFromArray(service->status.hangs, 0));
        int64_t lowered_ns = service->status.lowered_period_ns;
        if (summary && !snapshot && lowered_ns)
            cJSON_AddNumberToObject(summary, "lowered_rate", 1 / seconds_from_ns(lowered_ns));
        if (summary)
            compress_summary(summary, &service->status.summary);
        cJSON_Delete(summary);
    }
    profile_fini(&profile);
}

static void on_status_read(uv_work_t *work, int status)
{
    (void)status;
    struct service *service = work->data;
    for (size_t i = service->callers.count; i-- > 0;) {
        const struct caller *caller = &service->callers.items[i];
        if (caller->stage != GETS_SUMMARY)
            continue;
        if (service->status.summary.size)
            send_summary(service, caller, &service->status.summary);
        else
            server_refuse(service->server, caller->connection, service->status.failure.text);
        dismiss(service, i);
    }
    buffer_fini(&service->status.summary);
    arena_fini(&service->status.arena);
    cJSON_Delete(service->status.hangs);
    service->status.snapshot = NULL;
    service->status.is_busy = false;
    service_settle_soon(service);
}

static void begin_status(struct service *service)
{
    if (service->status.is_busy)
        return;
    // One summary serves all who wait for it, but each top has its own selection.
    array_each(caller, &service->callers) {
        bool is_top_snapshot = caller->command->verb == WIRE__VERB__TOP;
        if (caller->stage != AWAITS_SUMMARY || service->status.snapshot ||
            (is_top_snapshot && service->status.is_busy))
            continue;
        caller->stage = GETS_SUMMARY;
        service->status.is_busy = true;
        if (is_top_snapshot)
            service->status.snapshot = message_copy(&caller->command->base, &service->status.arena);
    }
    service->status.work.data = service;
    service->status.now_ns = service_time_ns(service);
    if (!service->status.is_busy)
        return;
    service->status.lowered_period_ns = cluster_lowered_period_ns(service->cluster);
    service->status.hangs = cJSON_Duplicate(service->hang_watch.hangs, true);
    uv_queue_work(service->loop, &service->status.work, read_status, on_status_read);
}

static void send_outcomes(struct service *service)
{
    struct buffer summary = {0};
    array_each(caller, &service->callers) {
        if (caller->stage == HAS_OUTCOME || caller->stage == GETS_SUMMARY)
            continue;
        caller->stage = HAS_OUTCOME;
        if (!server_is_read_only(service->server, caller->connection))
            service->deadline_ns = service_time_ns(service) + FETCH_PATIENCE_NS;
        if (caller->dump_groups || caller->report) {
            server_refuse(service->server, caller->connection, "the run has ended");
            continue;
        }
        if (service->has_failed) {
            server_refuse(service->server, caller->connection, service->failure.text);
            continue;
        }
        if (!summary.size)
            compress_summary(service->results.summary, &summary);
        send_summary(service, caller, &summary);
    }
    buffer_fini(&summary);
}

static void reassure(struct service *service)
{
    struct error progress = {""};
    const char *first;
    size_t laggards =
        service->state == RUN_DRAINING ? cluster_count_laggards(service->cluster, &first) : 0;
    if (laggards > 1)
        error_format(&progress, "waiting for node %s and %zu more", first, laggards - 1);
    else if (laggards)
        error_format(&progress, "waiting for node %s", first);
    else if (service->state == RUN_WRITING)
        results_describe_progress(&service->results, &progress);

    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.working = true;
    answer.progress = progress.text;
    array_each(caller, &service->callers)
        send_answer(service, caller->connection, &answer);
}

// The timeline and the page take much longer.
static void send_findings(struct service *service)
{
    const struct buffer *findings = results_take_findings(&service->results);
    if (!findings)
        return;
    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.working = true;
    answer.summary = (ProtobufCBinaryData){findings->size, findings->bytes};
    array_each(caller, &service->callers)
        if (caller->stage == AWAITS_OUTCOME)
            send_answer(service, caller->connection, &answer);
}

static void send_without_reading(struct service *service, const struct caller *caller)
{
    struct buffer answer = {0};
    if (caller->dump_groups) {
        cJSON *json = dump_groups_to_json(caller->dump_groups);
        compress_summary(json, &answer);
        cJSON_Delete(json);
    } else if (caller->report) {
        compress_summary(caller->report, &answer);
    }
    send_summary(service, caller, &answer);
    buffer_fini(&answer);
}

void commands_attend(struct service *service)
{
    int64_t now_ns = service_time_ns(service);
    if (service->state == RUN_DONE) {
        send_outcomes(service);
        return;
    }
    for (size_t i = service->callers.count; i-- > 0;) {
        struct caller *caller = &service->callers.items[i];
        if (caller->stage != AWAITS_NODES ||
            (order_is_pending(&caller->order) && now_ns < caller->deadline_ns))
            continue;
        caller->stage = AWAITS_SUMMARY;
        if (caller->command->brief || caller->dump_groups || caller->report) {
            send_without_reading(service, caller);
            dismiss(service, i);
        }
    }
    if (service->state < RUN_WRITING)
        begin_status(service);
    else
        send_findings(service);
    if (now_ns >= service->next_reassurance_ns) {
        reassure(service);
        service->next_reassurance_ns = now_ns + REASSURANCE_NS;
    }
}

static void send_chunk(struct service *service, connection_id connection,
                       const Wire__Command *command)
{
    struct buffer chunk = {0};
    struct error error = {"the run has not finished"};
    if (service->state == RUN_DONE &&
        results_read(&service->results, service->recording, command->file, command->offset, &chunk,
                     &error)) {
        Wire__Answer answer = WIRE__ANSWER__INIT;
        answer.chunk = (ProtobufCBinaryData){chunk.size, chunk.bytes};
        send_answer(service, connection, &answer);
        service->deadline_ns = service_time_ns(service) + FETCH_PATIENCE_NS;
    } else {
        server_refuse(service->server, connection, error.text);
    }
    buffer_fini(&chunk);
}

static bool begin_trace(const struct service *service, struct caller *caller, struct error *error)
{
    array_each(other, &service->callers)
        if (other->command->trace)
            return FAIL(error, "another trace is under way");
    caller->report = cJSON_CreateObject();
    cJSON_AddNumberToObject(caller->report, "traced", 0);
    cJSON_AddArrayToObject(caller->report, "problems");
    cJSON_AddStringToObject(caller->report, "path", recording_folder(service->recording));
    return true;
}

static bool begin_censuses(const struct service *service, struct caller *caller,
                           struct error *error)
{
    array_each(other, &service->callers)
        if (other->command->heap)
            return FAIL(error, "another 'profctl heap' is under way");
    caller->report = heaps_create();
    return true;
}

// It asks nothing of the nodes.
static bool only_looks(const Wire__Command *command)
{
    return command->verb == WIRE__VERB__STATUS || command->verb == WIRE__VERB__TOP ||
           (command->verb == WIRE__VERB__CHECKUP && command->brief);
}

static bool take_command(struct service *service, const Wire__Command *command,
                         struct caller *caller, struct error *error)
{
    int64_t timeout_ns = command->timeout_ns > 0 ? MIN(command->timeout_ns, MAX_TIMEOUT_NS)
                                                 : service->settings->flags.stop_timeout_ns;
    caller->deadline_ns = service_time_ns(service) + timeout_ns;
    if (service->callers.count == MAX_CALLERS)
        return FAIL(error, "%d commands are waiting already", MAX_CALLERS);
    if ((unsigned)command->verb > WIRE__VERB__CHECKUP)
        return FAIL(error, "this coordinator is too old for that command");
    if (command->n_nodes > MAX_SELECTORS || command->n_pids > MAX_SELECTORS)
        return FAIL(error, "a command may name at most %d nodes and as many pids", MAX_SELECTORS);
    if (!(caller->command = message_copy(&command->base, &caller->arena)))
        return FAIL(error, "the command is too large");
    if ((command->verb == WIRE__VERB__TRACE) != (command->trace != NULL) ||
        (command->verb == WIRE__VERB__HEAP) != (command->heap != NULL))
        return FAIL(
            error,
            "a command to trace or to count objects needs its order, and no other may have one");
    if (only_looks(command))
        return true;
    if (command->verb == WIRE__VERB__FINISH) {
        caller->stage = AWAITS_OUTCOME;
        service_begin_stop(service, timeout_ns);
        return true;
    }
    if (service->state != RUN_RUNNING)
        return FAIL(error, "the run is stopping");
    if (command->verb == WIRE__VERB__DUMP)
        caller->dump_groups = dump_groups_create(caller->command->pids, command->n_pids);
    if (command->verb == WIRE__VERB__CHECKUP)
        caller->report = cJSON_CreateArray();
    if ((command->trace && !begin_trace(service, caller, error)) ||
        (command->heap && !begin_censuses(service, caller, error)))
        return false;
    struct run_settings settings = *cluster_settings(service->cluster);
    return (command->verb != WIRE__VERB__CHANGE ||
            run_settings_change(&settings, command->change, error)) &&
           cluster_give_order(service->cluster, caller->command, &settings, &caller->order, error);
}

static bool check_permission(const struct service *service, connection_id connection,
                             const Wire__Command *command, struct error *error)
{
    if (!server_is_read_only(service->server, connection))
        return true;
    if (!only_looks(command))
        return FAIL(error, "this token is read-only; that command needs the one that 'profctl "
                           "token' prints on the coordinator's node");
    // The rest is kept for those who may stop the run.
    return service->callers.count < MAX_CALLERS / 2 ||
           FAIL(error, "%zu commands are waiting already", service->callers.count);
}

void commands_obey(struct service *service, connection_id connection, const Wire__Command *command)
{
    struct caller caller = {connection, .stage = AWAITS_NODES, .asked_real_ns = clock_real_ns()};
    struct error error;
    if (!check_permission(service, connection, command, &error)) {
        server_refuse(service->server, connection, error.text);
    } else if (command->verb == WIRE__VERB__FETCH) {
        send_chunk(service, connection, command);
    } else if (take_command(service, command, &caller, &error)) {
        array_push(&service->callers, caller);
    } else {
        server_refuse(service->server, connection, error.text);
        caller_fini(&caller);
    }
    service_settle_soon(service);
}

void commands_take_dump(void *context, const struct node *node, const Wire__Dump *dump)
{
    array_each(caller, &((struct service *)context)->callers)
        if (caller->dump_groups && order_accept_answer(&caller->order, node))
            dump_groups_add(caller->dump_groups, node->row.name, dump);
}

void commands_take_trace_report(void *context, const struct node *node,
                                const Wire__TraceReport *report)
{
    array_each(caller, &((struct service *)context)->callers) {
        if (!caller->command->trace || !order_accept_answer(&caller->order, node))
            continue;
        cJSON *traced = cJSON_GetObjectItem(caller->report, "traced");
        cJSON_SetNumberHelper(traced, traced->valuedouble + report->traced);
        for (size_t i = 0; i < MIN(report->n_problems, MAX_TRACE_PROBLEMS); i++) {
            struct error line;
            error_format(&line, "node %.100s: %s", node->row.name, report->problems[i]);
            text_make_printable(line.text);
            cJSON_AddItemToArray(cJSON_GetObjectItem(caller->report, "problems"),
                                 cJSON_CreateString(line.text));
        }
    }
}

void commands_take_heap_report(void *context, const struct node *node,
                               const Wire__HeapReport *report)
{
    array_each(caller, &((struct service *)context)->callers)
        if (caller->command->heap && order_accept_answer(&caller->order, node))
            heaps_add_report(caller->report, node->row.name, report);
}

void commands_take_checkup(void *context, const struct node *node, const Wire__Checkup *report)
{
    array_each(caller, &((struct service *)context)->callers) {
        if (caller->command->verb != WIRE__VERB__CHECKUP ||
            !order_accept_answer(&caller->order, node))
            continue;
        struct checkup compared;
        checkup_init(&compared);
        checkup_compare_clock(&compared, report, "the node", "the coordinator",
                              caller->asked_real_ns);
        checkup_compare_version(&compared, report, "the agent", "the coordinator");
        checks_add(caller->report, node->row.name, report);
        checks_add(caller->report, node->row.name, &compared.message);
        checkup_fini(&compared);
    }
}

void commands_forget_caller(struct service *service, connection_id connection)
{
    for (size_t i = service->callers.count; i-- > 0;)
        if (service->callers.items[i].connection == connection)
            dismiss(service, i);
}

void commands_fini(struct service *service)
{
    array_each(caller, &service->callers)
        caller_fini(caller);
    array_fini(&service->callers);
}
