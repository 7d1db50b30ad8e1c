#include "cluster/cluster.h"

#include "cluster/intake.h"
#include "cluster/schedule.h"
#include "common/text.h"

#define POLL_HOLD_NS (3 * SECOND)
#define SILENCE_NS (10 * SECOND)
#define REDIAL_GRACE_NS (3 * SECOND)
#define RESUME_GRACE_NS (15 * SECOND)

struct node {
    struct node_row row; // as it was last stored
    struct candidate candidate;
    uint32_t gpus;
    int64_t lost_at_ns; // unless it is heard from first

    connection_id connection; // or 0
    uint64_t instance;
    struct agent_row agent;
    bool is_leaving, is_flushed, is_owed_receipt;

    Wire__Mode mode;
    uint64_t plan_version;
    int64_t plan_due_ns; // when to answer the poll that is held; 0 if there is none
};

struct cluster {
    struct recording *recording;
    struct cluster_events events;
    uint64_t run_id;
    struct run_settings settings;
    struct schedule schedule;
    bool is_stopping, has_writes;

    struct arena texts;
    ARRAY(struct node *) nodes;           // in order of joining
    ARRAY(struct candidate *) candidates; // the same
    struct map by_connection;
};

static struct node *add_node(struct cluster *cluster, struct node_row row)
{
    struct node *node = NEW(struct node);
    *node = (struct node){
        .row = row, .gpus = row.gpus, .is_flushed = row.is_flushed, .plan_version = 1};
    node->candidate = (struct candidate){.is_head = row.is_head,
                                         .kind = row.gpus ? KIND_GPU : KIND_CPU,
                                         .is_sampled = row.is_sampled};
    array_push(&cluster->nodes, node);
    array_push(&cluster->candidates, &node->candidate);
    return node;
}

struct cluster *cluster_create(struct recording *recording, const struct run *run,
                               int64_t lend_after_ns, struct cluster_events events, int64_t now_ns)
{
    struct cluster *cluster = NEW(struct cluster);
    *cluster = (struct cluster){recording, events, run->id, run->settings, .has_writes = true};
    cluster->schedule = (struct schedule){run->settings.nodes, run->settings.gpu_nodes,
                                          .lend_after_ns = lend_after_ns};
    // Places that have been empty since the start stay lent through a restart.
    for (int kind = 0; kind < KIND_COUNT; kind++)
        cluster->schedule.vacancies[kind].places = INT64_MAX;
    recording_put_settings(recording, &run->settings);

    node_rows rows = {0};
    recording_read_nodes(recording, &cluster->texts, &rows);
    array_each(row, &rows) {
        struct node *node = add_node(cluster, *row);
        node->candidate.is_present = row->is_sampled;
        node->lost_at_ns = now_ns + RESUME_GRACE_NS;
    }
    array_fini(&rows);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster)
        return;
    array_each(node, &cluster->nodes)
        free(*node);
    array_fini(&cluster->nodes);
    array_fini(&cluster->candidates);
    map_fini(&cluster->by_connection);
    arena_fini(&cluster->texts);
    free(cluster);
}

static void disconnect(struct cluster *cluster, struct node *node)
{
    map_remove(&cluster->by_connection, node->connection);
    node->connection = 0;
    node->plan_due_ns = 0;
}

static struct node *find_node(struct cluster *cluster, const Wire__Node *about)
{
    array_each(node, &cluster->nodes)
        if (text_equal((*node)->row.name, about->name) &&
            text_equal((*node)->row.machine, about->machine))
            return *node;
    if (cluster->nodes.count == MAX_NODES)
        return NULL;
    struct node_row row = {
        .machine = arena_text(&cluster->texts, about->machine),
        .name = arena_text(&cluster->texts, about->name),
        .host = arena_text(&cluster->texts, about->host),
        .is_flushed = true,
    };
    recording_put_node(cluster->recording, &row);
    return add_node(cluster, row);
}

static struct node *admit(struct cluster *cluster, connection_id connection,
                          const Wire__Node *about, struct error *error)
{
    struct node *node = find_node(cluster, about);
    if (!node) {
        error_format(error, "this run has %d nodes already", MAX_NODES);
        return NULL;
    }
    if (node->instance != about->instance) {
        if (node->connection && node->candidate.is_present) {
            error_format(error,
                         "this machine has an agent named %s already; give this one another --node",
                         about->name);
            return NULL;
        }
        node->instance = about->instance;
        recording_find_agent(cluster->recording, node->row.id, about->instance, about->boot_id,
                             &node->agent);
    }
    disconnect(cluster, node);
    node->connection = connection;
    map_put_pointer(&cluster->by_connection, connection, node);
    cluster->has_writes = true;
    return node;
}

static void hear(struct node *node, int64_t now_ns)
{
    node->lost_at_ns = now_ns + SILENCE_NS;
    node->candidate.is_present = !node->is_leaving;
}

bool cluster_handle_poll(struct cluster *cluster, connection_id connection, const Wire__Poll *poll,
                         int64_t now_ns, struct error *refusal)
{
    struct node *node = map_get_pointer(&cluster->by_connection, connection);
    if (!intake_check_node(poll->node, refusal) ||
        (!node && !(node = admit(cluster, connection, poll->node, refusal))))
        return false;
    node->is_leaving = poll->leaving;
    hear(node, now_ns);
    node->gpus = poll->node->gpus;
    node->candidate.kind = node->gpus ? KIND_GPU : KIND_CPU;
    node->candidate.is_head = poll->node->head;

    bool is_ours = poll->run == cluster->run_id;
    bool knows_plan = is_ours && poll->plan_version == node->plan_version;
    node->plan_due_ns = knows_plan ? now_ns + POLL_HOLD_NS : now_ns;
    // "Drained" answers the plan that the agent knows, and we may have sent it another.
    if (is_ours && !poll->drained) {
        node->is_flushed = false;
    } else if (poll->drained && (knows_plan || poll->leaving) && !node->is_flushed) {
        node->is_flushed = true;
        recording_close_segment(cluster->recording, &node->agent);
    }
    if (poll->inventory) {
        recording_put_inventory(cluster->recording, &node->agent, poll->inventory,
                                node->mode == WIRE__MODE__SAMPLE && !node->is_leaving);
        cluster->has_writes = true;
    }
    return true;
}

bool cluster_handle_delivery(struct cluster *cluster, connection_id connection,
                             const Wire__Delivery *delivery, int64_t now_ns, struct error *refusal)
{
    struct node *node = map_get_pointer(&cluster->by_connection, connection);
    if (!node || delivery->instance != node->instance || delivery->run != cluster->run_id)
        return FAIL(refusal, "the batch is of another run or agent");
    if (!intake_check_delivery(delivery, refusal))
        return false;
    hear(node, now_ns);
    // Anything earlier is a duplicate, and anything later has overtaken one that will be sent
    // again.
    if (delivery->sequence == MAX(node->agent.sequence + 1, delivery->oldest)) {
        struct clock_probe probe;
        recording_add_batch(cluster->recording, &node->agent, delivery);
        if (intake_measure_clock(delivery->probe, &probe))
            recording_add_probe(cluster->recording, &node->agent, probe);
        cluster->has_writes = true;
    }
    node->is_owed_receipt |= delivery->sequence <= node->agent.sequence;
    return true;
}

void cluster_handle_disconnection(struct cluster *cluster, connection_id connection, int64_t now_ns)
{
    struct node *node = map_get_pointer(&cluster->by_connection, connection);
    if (!node)
        return;
    disconnect(cluster, node);
    node->lost_at_ns = MIN(node->lost_at_ns, now_ns + REDIAL_GRACE_NS);
}

static Wire__Mode choose_mode(const struct cluster *cluster, const struct node *node)
{
    if (cluster->is_stopping || node->is_leaving)
        return node->is_flushed ? WIRE__MODE__RELEASE : WIRE__MODE__STOP;
    if (!node->candidate.is_sampled)
        return WIRE__MODE__STANDBY;
    return cluster->settings.is_paused ? WIRE__MODE__PAUSE : WIRE__MODE__SAMPLE;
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

static void update_node(struct cluster *cluster, struct node *node, int64_t now_ns)
{
    Wire__Mode mode = choose_mode(cluster, node);
    if (mode != node->mode) {
        node->mode = mode;
        node->plan_version++;
        node->plan_due_ns = now_ns;
    }
    node->is_flushed &= mode != WIRE__MODE__SAMPLE;

    // The recording ends by saying how things stood at the stop.
    struct node_row row = node->row;
    row.is_flushed = node->is_flushed;
    if (!cluster->is_stopping || !row.is_flushed || !row.is_connected) {
        row.gpus = node->gpus;
        row.is_head = node->candidate.is_head;
        row.is_sampled = node->candidate.is_sampled;
        row.is_connected = node->connection && node->candidate.is_present;
    }
    if (row.gpus == node->row.gpus && row.is_head == node->row.is_head &&
        row.is_sampled == node->row.is_sampled && row.is_connected == node->row.is_connected &&
        row.is_flushed == node->row.is_flushed)
        return;
    const char *change = describe_change(node, &row);
    if (change)
        cluster->events.log(cluster->events.context, row.name, change);
    node->row = row;
    recording_put_node(cluster->recording, &node->row);
    cluster->has_writes = true;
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
    Wire__Plan plan = WIRE__PLAN__INIT;
    plan.run = cluster->run_id;
    plan.version = node->plan_version;
    plan.mode = node->mode;
    plan.period_ns = cluster->settings.period_ns;
    plan.max_targets = MAX(cluster->settings.max_targets, 0);
    plan.include = cluster->settings.include;
    plan.cpu_budget = cluster->settings.cpu_budget;
    plan.labels = cluster->settings.labels.text;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_PLAN;
    reply.plan = &plan;
    cluster->events.reply(cluster->events.context, node->connection, &reply);
    node->plan_due_ns = 0;
}

bool cluster_settle(struct cluster *cluster, int64_t now_ns, struct error *error)
{
    array_each(node, &cluster->nodes)
        (*node)->candidate.is_present &= now_ns < (*node)->lost_at_ns;
    if (!cluster->is_stopping)
        schedule_update(&cluster->schedule, cluster->candidates.items, cluster->candidates.count,
                        now_ns);
    array_each(node, &cluster->nodes)
        update_node(cluster, *node, now_ns);

    enum commit_result commit =
        cluster->has_writes ? recording_commit(cluster->recording, now_ns, error) : COMMIT_DONE;
    cluster->has_writes = commit != COMMIT_DONE;
    array_each(each, &cluster->nodes) {
        struct node *node = *each;
        if (node->connection && node->is_owed_receipt && commit == COMMIT_DONE)
            send_receipt(cluster, node);
        if (node->connection && node->plan_due_ns && now_ns >= node->plan_due_ns)
            send_plan(cluster, node);
    }
    return commit != COMMIT_FAILED;
}

void cluster_set_paused(struct cluster *cluster, bool is_paused)
{
    cluster->settings.is_paused = is_paused;
    recording_put_settings(cluster->recording, &cluster->settings);
    cluster->has_writes = true;
}

void cluster_stop(struct cluster *cluster)
{
    cluster->is_stopping = true;
}

bool cluster_has_stopped(const struct cluster *cluster)
{
    array_each(each, &cluster->nodes) {
        const struct node *node = *each;
        if (!node->is_flushed && (node->candidate.is_present || node->connection))
            return false;
    }
    return true;
}
