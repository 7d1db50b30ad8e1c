#include "cluster/cluster.h"

#include "cluster/intake.h"

#define POLL_HOLD_NS (3 * SECOND)
#define SILENCE_NS (10 * SECOND)
#define REDIAL_GRACE_NS (3 * SECOND)
#define RESUME_GRACE_NS (15 * SECOND)
#define STALL_NS SECOND
#define LONG_BACKLOG 8      // batches
#define SEGMENTS_PER_KEEP 8 // only whole ones can be dropped

struct cluster {
    struct recording *recording;
    struct cluster_events events;
    uint64_t run_id;
    struct run_settings settings;
    struct node_table table;
    struct schedule schedule;
    bool is_stopping, is_awaited;
    int64_t settled_ns;
    int64_t glimpse_end_ns; // until then, standby nodes are sampled too
};

static void adopt_settings(struct cluster *cluster, const struct run_settings *settings)
{
    cluster->settings = *settings;
    cluster->schedule.nodes = settings->nodes;
    cluster->schedule.gpu_nodes = settings->gpu_nodes;
    cluster->schedule.rotate_ns = settings->rotate_ns;
    cluster->table.starts_paused = settings->is_paused;
    recording_put_settings(cluster->recording, settings);
}

struct cluster *cluster_create(struct recording *recording, const struct run *run,
                               int64_t lend_after_ns, struct cluster_events events, int64_t now_ns)
{
    struct cluster *cluster = NEW(struct cluster);
    *cluster = (struct cluster){recording, events, run->id, .settled_ns = now_ns,
                                .schedule.lend_after_ns = lend_after_ns};
    // Places that have been empty since the start stay lent through a restart.
    for (int kind = 0; kind < KIND_COUNT; kind++)
        cluster->schedule.vacancies[kind].places = INT64_MAX;
    node_table_init(&cluster->table, recording);
    array_each(node, &cluster->table.nodes) {
        (*node)->candidate.is_present = (*node)->row.is_sampled;
        (*node)->lost_at_ns = now_ns + RESUME_GRACE_NS;
    }
    adopt_settings(cluster, &run->settings);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    if (cluster)
        node_table_fini(&cluster->table);
    free(cluster);
}

static void hear(struct node *node, int64_t now_ns)
{
    node->heard_ns = now_ns;
    node->lost_at_ns = now_ns + SILENCE_NS;
    node->candidate.is_present = !node->is_leaving;
}

static void hear_progress(struct cluster *cluster, struct node *node, const Wire__Poll *poll,
                          int64_t now_ns)
{
    bool is_ours = poll->run == cluster->run_id;
    bool knows_plan = is_ours && poll->plan_version == node->plan_version;
    if (!knows_plan || !node->plan_due_ns)
        node->plan_due_ns = knows_plan ? now_ns + POLL_HOLD_NS : 1;
    cluster->is_awaited |= !knows_plan || poll->leaving || !poll->caught_up;
    if (knows_plan && poll->caught_up)
        node->obeyed_version = poll->plan_version;
    if (is_ours && poll->drained && poll->batches > node->agent.sequence)
        recording_count_lost(cluster->recording, &node->agent, poll->batches, poll->length_ns);
    // "Drained" answers the plan that the agent knows, and we may have sent it another.
    if (is_ours && !poll->drained) {
        node->is_flushed = false;
    } else if (poll->drained && (knows_plan || poll->leaving) && !node->is_flushed) {
        node->is_flushed = cluster->is_awaited = true;
        recording_close_segment(cluster->recording, &node->agent);
    }
}

static bool handle_poll(struct cluster *cluster, connection_id connection, const Wire__Poll *poll,
                        int64_t now_ns, struct error *refusal)
{
    struct node *node = node_table_find(&cluster->table, connection);
    if (!intake_check_poll(poll, refusal) ||
        (!node &&
         !(node = node_table_admit(&cluster->table, connection, poll->node, now_ns, refusal))))
        return false;
    node->is_leaving = poll->leaving;
    hear(node, now_ns);
    node->gpus = poll->node->gpus;
    node->candidate.kind = node->gpus ? KIND_GPU : KIND_CPU;
    node->candidate.is_head = poll->node->head;
    hear_progress(cluster, node, poll, now_ns);

    struct clock_probe probe;
    if (intake_measure_clock(poll->probe, &probe))
        recording_add_probe(cluster->recording, &node->agent, probe);
    if (poll->inventory)
        recording_put_inventory(cluster->recording, &node->agent, poll->inventory,
                                node->mode == WIRE__MODE__SAMPLE && !node->is_leaving);
    return true;
}

static bool handle_delivery(struct cluster *cluster, connection_id connection,
                            const Wire__Delivery *delivery, int64_t now_ns, struct error *refusal)
{
    struct node *node = node_table_find(&cluster->table, connection);
    if (!node || delivery->instance != node->instance || delivery->run != cluster->run_id)
        return FAIL(refusal, "the batch is of another run or agent");
    if (!intake_check_delivery(delivery, refusal))
        return false;
    hear(node, now_ns);
    // Anything earlier is a duplicate, and anything later has overtaken one that will be sent
    // again.
    if (delivery->sequence == MAX(node->agent.sequence + 1, delivery->oldest))
        recording_add_batch(cluster->recording, &node->agent, delivery);
    node->is_owed_receipt |= delivery->sequence <= node->agent.sequence;
    cluster->is_awaited |= node->obeyed_version < node->plan_version || node->is_leaving ||
                           delivery->sequence - delivery->oldest >= LONG_BACKLOG;
    return true;
}

static bool handle_dump(struct cluster *cluster, connection_id connection, const Wire__Dump *dump,
                        struct error *refusal)
{
    struct node *node = node_table_find(&cluster->table, connection);
    if (!node)
        return FAIL(refusal, "a dump must follow a poll");
    if (!intake_check_dump(dump, refusal))
        return false;
    node->owes_dump = false;
    cluster->is_awaited = true;
    if (cluster->events.dumped)
        cluster->events.dumped(cluster->events.context, node, dump);
    return true;
}

static void handle_trace_report(struct cluster *cluster, connection_id connection,
                                const Wire__TraceReport *report)
{
    struct node *node = node_table_find(&cluster->table, connection);
    if (!node || !node->trace || node->trace->id != report->id)
        return;
    node->trace = NULL;
    cluster->is_awaited = true;
    cluster->events.traced(cluster->events.context, node, report);
}

static bool handle_heap_report(struct cluster *cluster, connection_id connection,
                               const Wire__HeapReport *report, struct error *refusal)
{
    struct node *node = node_table_find(&cluster->table, connection);
    if (!intake_check_censuses(report->censuses, report->n_censuses, refusal))
        return false;
    if (node && node->heap && node->heap->id == report->id) {
        node->heap = NULL;
        cluster->is_awaited = true;
        cluster->events.counted(cluster->events.context, node, report);
    }
    return true;
}

static void answer_probe(struct cluster *cluster, connection_id connection,
                         const Wire__Probe *request, int64_t now_ns)
{
    Wire__Probe probe = WIRE__PROBE__INIT;
    probe.sent_ns = request->sent_ns;
    probe.arrived_ns = probe.answered_ns = now_ns;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_PROBE;
    reply.probe = &probe;
    cluster->events.reply(cluster->events.context, connection, &reply);
}

static bool dispatch(struct cluster *cluster, connection_id connection,
                     const Wire__Request *request, int64_t now_ns, struct error *refusal)
{
    switch (request->body_case) {
    case WIRE__REQUEST__BODY_PROBE:
        answer_probe(cluster, connection, request->probe, now_ns);
        return true;
    case WIRE__REQUEST__BODY_POLL:
        return handle_poll(cluster, connection, request->poll, now_ns, refusal);
    case WIRE__REQUEST__BODY_DELIVERY:
        return handle_delivery(cluster, connection, request->delivery, now_ns, refusal);
    case WIRE__REQUEST__BODY_DUMP:
        return handle_dump(cluster, connection, request->dump, refusal);
    case WIRE__REQUEST__BODY_TRACE_REPORT:
        handle_trace_report(cluster, connection, request->trace_report);
        return true;
    case WIRE__REQUEST__BODY_HEAP_REPORT:
        return handle_heap_report(cluster, connection, request->heap_report, refusal);
    default:
        return FAIL(refusal, "this coordinator is too old for that request");
    }
}

bool cluster_handle_request(struct cluster *cluster, connection_id connection,
                            const Wire__Request *request, int64_t now_ns)
{
    struct error refusal;
    if (dispatch(cluster, connection, request, now_ns, &refusal))
        return true;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_REFUSAL;
    reply.refusal = refusal.text;
    cluster->events.reply(cluster->events.context, connection, &reply);
    return false;
}

void cluster_handle_disconnection(struct cluster *cluster, connection_id connection, int64_t now_ns)
{
    struct node *node = node_table_find(&cluster->table, connection);
    if (!node)
        return;
    node_table_disconnect(&cluster->table, node);
    node->lost_at_ns = MIN(node->lost_at_ns, now_ns + REDIAL_GRACE_NS);
}

static Wire__Mode choose_mode(const struct cluster *cluster, const struct node *node)
{
    if (cluster->is_stopping || node->is_leaving)
        return node->is_flushed ? WIRE__MODE__RELEASE : WIRE__MODE__STOP;
    if (!node->candidate.is_sampled &&
        (cluster->settled_ns >= cluster->glimpse_end_ns || node->row.is_paused))
        return WIRE__MODE__STANDBY;
    return node->row.is_paused && !node->has_exceptions ? WIRE__MODE__PAUSE : WIRE__MODE__SAMPLE;
}

static const char *describe_change(const struct node *node, const struct node_row *row)
{
    if (row->is_connected && !node->row.is_connected)
        return row->is_sampled ? "joined, and is sampled" : "joined, and stands by";
    if (!row->is_connected && node->row.is_connected)
        return node->is_leaving ? "left" : "is out of touch";
    if (row->is_sampled != node->row.is_sampled && row->is_connected)
        return row->is_sampled ? "is now sampled" : "now stands by";
    return NULL;
}

static void update_node(struct cluster *cluster, struct node *node)
{
    Wire__Mode mode = choose_mode(cluster, node);
    if (mode != node->mode)
        node_replan(node);
    node->mode = mode;
    node->is_flushed &= mode != WIRE__MODE__SAMPLE;

    // The recording ends by saying how things stood at the stop.
    struct node_row row = node->row;
    row.is_flushed = node->is_flushed;
    row.turn_ns = node->candidate.turn_ns;
    if (!cluster->is_stopping || !row.is_flushed || !row.is_connected) {
        row.gpus = node->gpus;
        row.is_head = node->candidate.is_head;
        row.is_sampled = node->candidate.is_sampled;
        row.is_connected = node_is_live(node);
    }
    if (row.gpus == node->row.gpus && row.is_head == node->row.is_head &&
        row.is_sampled == node->row.is_sampled && row.is_connected == node->row.is_connected &&
        row.is_flushed == node->row.is_flushed && row.turn_ns == node->row.turn_ns)
        return;
    const char *change = describe_change(node, &row);
    if (change)
        cluster->events.node_changed(cluster->events.context, row.name, change);
    node->row = row;
    recording_put_node(cluster->recording, &node->row);
}

static void send_receipt(struct cluster *cluster, struct node *node)
{
    Wire__Receipt receipt = WIRE__RECEIPT__INIT;
    receipt.run = cluster->run_id;
    receipt.sequence = node->agent.sequence;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_RECEIPT;
    reply.receipt = &receipt;
    cluster->events.reply(cluster->events.context, node->connection, &reply);
    node->is_owed_receipt = false;
}

static void send_plan(struct cluster *cluster, struct node *node)
{
    const struct run_settings *settings = &cluster->settings;
    Wire__Plan plan = WIRE__PLAN__INIT;
    plan.run = cluster->run_id;
    plan.version = node->plan_version;
    plan.mode = node->mode;
    plan.period_ns = settings->period_ns;
    plan.max_targets = MAX(settings->max_targets, 0);
    plan.include = settings->include;
    plan.wants_excerpts = settings->source == SOURCE_EXCERPTS;
    plan.wants_whole_source = settings->source == SOURCE_WHOLE;
    plan.wants_dump = node->owes_dump;
    plan.trace = (Wire__TraceOrder *)node->trace;
    plan.heap = (Wire__HeapOrder *)node->heap;
    plan.native = settings->native;
    plan.cpu_budget = settings->cpu_budget;
    plan.labels = (char *)settings->labels.text;
    plan.segment_ns = settings->keep_ns ? settings->keep_ns / SEGMENTS_PER_KEEP : MAX_SEGMENT_NS;
    plan.only_those = node->row.is_paused;
    struct arena arena = {0};
    if (node->has_exceptions)
        recording_read_singled_out(cluster->recording, node->row.id, &arena, &plan);
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_PLAN;
    reply.plan = &plan;
    cluster->events.reply(cluster->events.context, node->connection, &reply);
    node->plan_due_ns = 0;
    arena_fini(&arena);
}

bool cluster_settle(struct cluster *cluster, int64_t now_ns, struct error *error)
{
    struct node_table *table = &cluster->table;
    // While we could not run, nobody could be heard.
    int64_t stall_ns = now_ns - cluster->settled_ns > STALL_NS ? now_ns - cluster->settled_ns : 0;
    array_each(node, &table->nodes) {
        (*node)->lost_at_ns = MIN((*node)->lost_at_ns + stall_ns, now_ns + RESUME_GRACE_NS);
        (*node)->candidate.is_present &= now_ns < (*node)->lost_at_ns;
    }
    cluster->settled_ns = now_ns;
    cluster->is_awaited = false;
    if (!cluster->is_stopping)
        schedule_update(&cluster->schedule, table->candidates.items, table->candidates.count,
                        now_ns);
    array_each(node, &table->nodes)
        update_node(cluster, *node);

    enum commit_result commit = recording_commit(cluster->recording, now_ns, error);
    array_each(each, &table->nodes) {
        struct node *node = *each;
        if (node->is_owed_receipt && commit == COMMIT_DONE)
            send_receipt(cluster, node);
        if (node->connection && node->plan_due_ns && now_ns >= node->plan_due_ns)
            send_plan(cluster, node);
    }
    return commit != COMMIT_FAILED;
}

bool cluster_is_awaited(const struct cluster *cluster)
{
    return cluster->is_awaited || cluster->is_stopping;
}

const struct run_settings *cluster_settings(const struct cluster *cluster)
{
    return &cluster->settings;
}

bool cluster_give_order(struct cluster *cluster, const Wire__Command *command,
                        const struct run_settings *settings, struct order *order,
                        struct error *error)
{
    if (!order_give(order, &cluster->table, command, error))
        return false;
    struct run_settings changed = *settings;
    if (!command->n_nodes && !command->n_pids &&
        (command->verb == WIRE__VERB__SUSPEND || command->verb == WIRE__VERB__RESUME))
        changed.is_paused = command->verb == WIRE__VERB__SUSPEND;
    adopt_settings(cluster, &changed);
    return cluster->is_awaited = true;
}

bool cluster_glimpse_standby(struct cluster *cluster, int64_t until_ns)
{
    cluster->glimpse_end_ns = until_ns;
    array_each(node, &cluster->table.nodes)
        if (node_is_live(*node) && !(*node)->candidate.is_sampled && !(*node)->row.is_paused)
            return true;
    return false;
}

void cluster_stop(struct cluster *cluster)
{
    cluster->is_stopping = true;
}

size_t cluster_count_laggards(const struct cluster *cluster, const char **first)
{
    size_t count = 0;
    array_each(each, &cluster->table.nodes) {
        const struct node *node = *each;
        if (!node->is_flushed && (node->candidate.is_present || node->connection) && !count++)
            *first = node->row.name;
    }
    return count;
}
