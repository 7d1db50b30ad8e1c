// What the passing of time calls for, and what the user orders.
#include "cluster/state.h"

#include "common/log.h"

#define RESUME_GRACE_NS (15 * SECOND)
#define OVERLOAD_GRACE_NS MINUTE
#define FORGET_AFTER_NS (10 * MINUTE)
#define STALL_NS SECOND
#define WINDOW_WAIT_NS (6 * SECOND) // an idle compactor has taken a closed segment by then
#define SEGMENTS_PER_KEEP 8         // only whole ones can be dropped
#define LARGE_CLUSTER 200           // nodes
#define LARGE_COMMIT_INTERVAL_NS (900 * MILLISECOND)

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
        // An agent that we have kept waiting hangs up, and dials again.
        bool may_be_dialing = cluster->overload.is_intake_behind && node->candidate.is_present;
        row.is_connected = node_is_live(node) || (row.is_connected && may_be_dialing);
    }
    if (row.gpus == node->row.gpus && row.is_head == node->row.is_head &&
        row.is_sampled == node->row.is_sampled && row.is_connected == node->row.is_connected &&
        row.is_flushed == node->row.is_flushed && row.turn_ns == node->row.turn_ns)
        return;
    const char *change = describe_change(node, &row);
    if (change)
        cluster->events.node_changed(cluster->events.context, row.name, change);
    node->row = row;
    cluster->is_awaited = true; // so that it is committed before the node hears of it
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
    plan.period_ns = overload_period_ns(&cluster->overload, settings->period_ns);
    plan.max_targets = MAX(settings->max_targets, 0);
    plan.include = settings->include;
    plan.wants_excerpts = settings->source == SOURCE_EXCERPTS;
    plan.wants_whole_source = settings->source == SOURCE_WHOLE;
    plan.wants_dump = node->owes_dump;
    plan.wants_checkup = node->owes_checkup;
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

static struct load measure_load(const struct cluster *cluster, int64_t now_ns)
{
    struct load load = {0};
    array_each(node, &cluster->table.nodes) {
        bool is_sampling = (*node)->mode == WIRE__MODE__SAMPLE;
        load.sampling_nodes += is_sampling;
        load.lagging_nodes += is_sampling && (*node)->is_lagging;
    }
    struct segment_row oldest;
    if (recording_find_closed_segment(cluster->recording, now_ns - WINDOW_WAIT_NS, &oldest))
        load.window_lag_ns = now_ns - oldest.run_start_ns - (oldest.end_ns - oldest.start_ns);
    return load;
}

static void check_load(struct cluster *cluster, int64_t now_ns)
{
    struct overload *overload = &cluster->overload;
    int64_t before_ns = overload_period_ns(overload, cluster->settings.period_ns);
    cluster->next_load_check_ns = MAX(cluster->next_load_check_ns + SECOND, now_ns + SECOND / 2);
    overload_check(overload, measure_load(cluster, now_ns), now_ns);
    int64_t period_ns = overload_period_ns(overload, cluster->settings.period_ns);
    if (period_ns == before_ns)
        return;
    log_line(period_ns < before_ns ? "there is time to spare: raised the rate to %.5g Hz"
             : overload->is_intake_behind
                 ? "batches come faster than they can be stored: lowered the rate to %.5g Hz"
                 : "samples come faster than they can be summed: lowered the rate to %.5g Hz",
             1 / seconds_from_ns(period_ns));
    array_each(node, &cluster->table.nodes)
        if ((*node)->mode == WIRE__MODE__SAMPLE)
            node_replan(*node);
}

// While we could not run, nobody could be heard. While we are behind, many wait to be.
static void find_lost_nodes(struct cluster *cluster, int64_t now_ns)
{
    int64_t passed_ns = now_ns - cluster->settled_ns;
    array_each(each, &cluster->table.nodes) {
        struct node *node = *each;
        bool may_be_waiting = cluster->overload.is_intake_behind && node->candidate.is_present &&
                              now_ns < node->heard_ns + OVERLOAD_GRACE_NS;
        if (passed_ns > STALL_NS || may_be_waiting)
            node->lost_at_ns = MIN(node->lost_at_ns + passed_ns, now_ns + RESUME_GRACE_NS);
        node->candidate.is_present &= now_ns < node->lost_at_ns;
    }
}

// Each commit writes out most pages of a large cluster's indexes, however few batches it has.
static bool is_commit_due(const struct cluster *cluster, int64_t now_ns)
{
    return cluster_is_awaited(cluster) || cluster->table.by_connection.count < LARGE_CLUSTER ||
           now_ns - cluster->committed_ns >= LARGE_COMMIT_INTERVAL_NS;
}

bool cluster_settle(struct cluster *cluster, int64_t now_ns, struct error *error)
{
    struct node_table *table = &cluster->table;
    if (!cluster->is_stopping && now_ns >= cluster->next_load_check_ns)
        check_load(cluster, now_ns);
    find_lost_nodes(cluster, now_ns);
    cluster->settled_ns = now_ns;
    if (!cluster->is_stopping)
        schedule_update(&cluster->schedule, table->candidates.items, table->candidates.count,
                        now_ns);
    array_each(node, &table->nodes)
        update_node(cluster, *node);
    node_table_forget(table, now_ns - FORGET_AFTER_NS);

    enum commit_result commit = COMMIT_BUSY;
    if (is_commit_due(cluster, now_ns)) {
        commit = recording_commit(cluster->recording, now_ns, error);
        cluster->committed_ns = now_ns;
    }
    cluster->is_awaited = false;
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

int64_t cluster_lowered_period_ns(const struct cluster *cluster)
{
    int64_t period_ns = overload_period_ns(&cluster->overload, cluster->settings.period_ns);
    return period_ns > cluster->settings.period_ns ? period_ns : 0;
}

bool cluster_give_order(struct cluster *cluster, const Wire__Command *command,
                        const struct run_settings *settings, struct order *order,
                        struct error *error)
{
    if (!order_give(order, &cluster->table, command, error))
        return false;
    struct run_settings changed = *settings;
    if (order_pauses_or_resumes_all(command))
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
    cluster->overload.is_intake_behind = false; // The stop has a timeout of its own.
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
