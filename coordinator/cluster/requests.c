// What agents ask. Receipts and plans wait for cluster_settle().
#include "cluster/state.h"

#include "cluster/intake.h"

#define POLL_HOLD_NS (3 * SECOND)
#define SILENCE_NS (10 * SECOND)
#define REDIAL_GRACE_NS (3 * SECOND)
#define LAGGING_BACKLOG 3 // batches
#define LONG_BACKLOG 8
#define OVERLOAD_NOTICE \
    "was sampled at a lower rate while the coordinator could not keep up; lower --rate or --nodes"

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

static void store_batch(struct cluster *cluster, struct node *node, Wire__Delivery delivery)
{
    char *notice = OVERLOAD_NOTICE;
    if (cluster->overload.halvings && delivery.period_ns > cluster->settings.period_ns &&
        delivery.segment == delivery.sequence && !delivery.n_notices) {
        delivery.notices = &notice;
        delivery.n_notices = 1;
    }
    recording_add_batch(cluster->recording, &node->agent, &delivery);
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
        store_batch(cluster, node, *delivery);
    node->is_owed_receipt |= delivery->sequence <= node->agent.sequence;
    node->is_lagging = delivery->oldest && delivery->oldest + LAGGING_BACKLOG <= delivery->sequence;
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

static void handle_checkup(struct cluster *cluster, connection_id connection,
                           const Wire__Checkup *checkup)
{
    struct node *node = node_table_find(&cluster->table, connection);
    if (!node || !node->owes_checkup)
        return;
    node->owes_checkup = false;
    cluster->is_awaited = true;
    cluster->events.checked(cluster->events.context, node, checkup);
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
    case WIRE__REQUEST__BODY_CHECKUP:
        handle_checkup(cluster, connection, request->checkup);
        return true;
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
