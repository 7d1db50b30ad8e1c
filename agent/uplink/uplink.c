#include "uplink/uplink.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/machine.h"
#include "common/text.h"
#include "proto/sample.h"

#include <inttypes.h>
#include <sodium.h>

#define WINDOW 16
#define SILENCE_NS (10 * SECOND) // three polls' worth
#define PATIENCE_NS (15 * MINUTE)
#define WAITING_NOTICE_NS (2 * SECOND)
#define PROBE_INTERVAL_NS (10 * SECOND)
#define PROBES_PER_BURST 5

struct uplink {
    uv_loop_t *loop;
    struct uplink_settings settings;
    struct uplink_events events;
    struct machine machine;
    Wire__Node node;

    struct client *client;
    bool is_connected, is_denied;
    bool has_plan; // on this connection
    bool is_leaving;
    Wire__Plan plan;
    char *labels; // the plan's
    int64_t heard_ns, planned_ns, receipt_due_ns;
    char *notice; // the last one logged

    struct spool spool;
    uint64_t dropped_logged;

    Wire__Probe best_probe; // zeroed if there is none
    int probes_left;
    int64_t next_probe_ns;
};

// Trouble repeats each second, and is worth one line.
static void notify(struct uplink *uplink, const char *text)
{
    if (text_replace(&uplink->notice, text))
        log_line("%s", text);
}

static void send_poll(struct uplink *uplink, bool with_inventory)
{
    if (!uplink->is_connected)
        return;
    struct arena arena = {0};
    Wire__Poll poll = WIRE__POLL__INIT;
    Wire__Node node = uplink->node;
    poll.node = &node;
    poll.run = uplink->plan.run;
    poll.plan_version = uplink->has_plan ? uplink->plan.version : 0;
    poll.drained =
        !uplink->spool.count && (uplink->plan.mode != WIRE__MODE__SAMPLE || uplink->is_leaving);
    poll.leaving = uplink->is_leaving;
    uplink->events.describe(uplink->events.context, &poll, with_inventory, &arena);

    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_POLL;
    request.poll = &poll;
    client_send(uplink->client, &request);
    arena_fini(&arena);
}

static void send_deliveries(struct uplink *uplink)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_DELIVERY;
    struct arena arena = {0};
    while (uplink->has_plan && (request.delivery = spool_next(&uplink->spool, WINDOW, &arena))) {
        client_send(uplink->client, &request);
        arena_fini(&arena);
        if (!uplink->receipt_due_ns)
            uplink->receipt_due_ns = clock_monotonic_ns() + SILENCE_NS;
    }
}

static void send_probe(struct uplink *uplink)
{
    Wire__Probe probe = WIRE__PROBE__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_PROBE;
    request.probe = &probe;
    probe.sent_ns = clock_monotonic_ns();
    client_send(uplink->client, &request);
}

static void probe_if_due(struct uplink *uplink, int64_t now_ns)
{
    if (!uplink->has_plan || uplink->plan.mode != WIRE__MODE__SAMPLE ||
        now_ns < uplink->next_probe_ns)
        return;
    uplink->next_probe_ns = now_ns + PROBE_INTERVAL_NS;
    uplink->probes_left = PROBES_PER_BURST;
    send_probe(uplink);
}

static void on_probe(struct uplink *uplink, const Wire__Probe *reply)
{
    Wire__Probe probe = WIRE__PROBE__INIT, *best = &uplink->best_probe;
    probe.sent_ns = reply->sent_ns;
    probe.arrived_ns = reply->arrived_ns;
    probe.answered_ns = reply->answered_ns;
    probe.returned_ns = uplink->heard_ns;
    if (probe.sent_ns <= 0 || probe.sent_ns > probe.returned_ns)
        return;
    if (!best->sent_ns || probe.returned_ns - probe.sent_ns < best->returned_ns - best->sent_ns)
        *best = probe;
    if (--uplink->probes_left > 0)
        send_probe(uplink);
}

static void change_mode(struct uplink *uplink, Wire__Mode mode)
{
    uplink->plan.mode = mode;
    uplink->events.planned(uplink->events.context, &uplink->plan);
}

static void leave_run(struct uplink *uplink)
{
    uplink->has_plan = false;
    change_mode(uplink, WIRE__MODE__STANDBY);
    if (uplink->spool.count)
        log_line("dropped %zu undelivered batch%s of the previous run", uplink->spool.count,
                 uplink->spool.count == 1 ? "" : "es");
    spool_clear(&uplink->spool);
    uplink->dropped_logged = uplink->next_probe_ns = uplink->best_probe.sent_ns = 0;
}

static void on_plan(struct uplink *uplink, const Wire__Plan *plan)
{
    static const char *const doings[] = {"standing by", "sampling", "paused", "stopping", "done"};
    if (plan->period_ns < MIN_PERIOD_NS || plan->period_ns > MAX_PERIOD_NS ||
        (unsigned)plan->mode >= COUNT_OF(doings)) {
        notify(uplink, "the coordinator's plan is beyond this agent; upgrade the agent");
        return;
    }
    if (plan->run != uplink->plan.run)
        leave_run(uplink);
    bool is_news = !uplink->has_plan || plan->version != uplink->plan.version;
    uplink->planned_ns = uplink->heard_ns;
    uplink->has_plan = true;
    if (is_news) {
        uplink->plan = *plan;
        uplink->plan.base = ((Wire__Plan)WIRE__PLAN__INIT).base; // the reply's memory goes
        text_replace(&uplink->labels, plan->labels);
        uplink->plan.labels = uplink->labels;
        struct error line;
        error_format(&line, "node %s, coordinator %s: %s", uplink->node.name,
                     address_display(&uplink->settings.coordinator).text, doings[plan->mode]);
        if (!uplink->settings.is_quiet)
            notify(uplink, line.text);
        change_mode(uplink, plan->mode);
        send_deliveries(uplink);
        probe_if_due(uplink, uplink->heard_ns);
    }
    send_poll(uplink, false);
}

static void on_receipt(struct uplink *uplink, const Wire__Receipt *receipt)
{
    if (receipt->run != uplink->plan.run)
        return;
    spool_acknowledge(&uplink->spool, receipt->sequence);
    uplink->receipt_due_ns = uplink->spool.count ? uplink->heard_ns + SILENCE_NS : 0;
    send_deliveries(uplink);
    if (!uplink->spool.count && (uplink->plan.mode != WIRE__MODE__SAMPLE || uplink->is_leaving))
        send_poll(uplink, false);
}

static void on_denied(void *context, const struct error *cause)
{
    struct uplink *uplink = context;
    notify(uplink, cause->text);
    uplink->is_denied = true;
}

static void on_replied(void *context, const Wire__Reply *reply)
{
    struct uplink *uplink = context;
    uplink->heard_ns = clock_monotonic_ns();
    if (reply->body_case == WIRE__REPLY__BODY_PLAN) {
        on_plan(uplink, reply->plan);
    } else if (reply->body_case == WIRE__REPLY__BODY_RECEIPT) {
        on_receipt(uplink, reply->receipt);
    } else if (reply->body_case == WIRE__REPLY__BODY_PROBE) {
        on_probe(uplink, reply->probe);
    } else if (reply->body_case == WIRE__REPLY__BODY_REFUSAL) {
        struct error cause;
        error_format(&cause, "the coordinator refuses: %s", reply->refusal);
        on_denied(uplink, &cause);
    }
}

static void on_connected(void *context)
{
    struct uplink *uplink = context;
    uplink->is_connected = true;
    uplink->heard_ns = clock_monotonic_ns();
    send_poll(uplink, true);
}

static void on_disconnected(void *context)
{
    struct uplink *uplink = context;
    bool had_plan = uplink->has_plan;
    uplink->is_connected = uplink->has_plan = false;
    uplink->receipt_due_ns = 0;
    spool_rewind(&uplink->spool);
    if (!had_plan || uplink->plan.mode == WIRE__MODE__RELEASE)
        return;
    // The coordinator may leave before its last word has reached us.
    if (uplink->plan.mode == WIRE__MODE__STOP && !uplink->spool.count)
        change_mode(uplink, WIRE__MODE__RELEASE);
    else
        notify(uplink, "lost the coordinator; dialing again");
}

// Looks for the token each time, since it may appear or be corrected while we wait.
static void dial(struct uplink *uplink, int64_t now_ns)
{
    on_disconnected(uplink);
    client_destroy(uplink->client);
    uplink->client = NULL;
    uplink->is_denied = false;
    uplink->heard_ns = now_ns;

    struct token token;
    struct error error;
    struct client_events events = {uplink, on_connected, on_replied, on_denied, on_disconnected};
    if (token_find(uplink->settings.token_file, &token, &error) != TOKEN_FOUND ||
        !client_create(uplink->loop, &uplink->settings.coordinator, &token, true, events,
                       &uplink->client, &error))
        on_denied(uplink, &error);
}

void uplink_maintain(struct uplink *uplink, int64_t now_ns)
{
    if (!uplink->notice && !uplink->has_plan && now_ns - uplink->heard_ns > WAITING_NOTICE_NS) {
        struct error line;
        error_format(&line, "waiting for a coordinator at %s",
                     address_display(&uplink->settings.coordinator).text);
        notify(uplink, line.text);
    }
    // A partition raises no event, and neither does a lost message.
    if (uplink->is_denied || now_ns - uplink->heard_ns > SILENCE_NS ||
        (uplink->receipt_due_ns && now_ns > uplink->receipt_due_ns))
        dial(uplink, now_ns);
    if (uplink->plan.mode == WIRE__MODE__SAMPLE && now_ns - uplink->planned_ns > PATIENCE_NS) {
        log_line("no coordinator for %d minutes: standing by", (int)(PATIENCE_NS / MINUTE));
        change_mode(uplink, WIRE__MODE__STANDBY);
    }
    probe_if_due(uplink, now_ns);
}

struct uplink *uplink_create(uv_loop_t *loop, struct uplink_settings settings,
                             struct uplink_events events)
{
    struct uplink *uplink = NEW(struct uplink);
    *uplink =
        (struct uplink){loop, settings, events, .node = WIRE__NODE__INIT, .plan = WIRE__PLAN__INIT};
    machine_identify(&uplink->machine);
    uplink->node.machine = uplink->machine.id;
    uplink->node.host = uplink->machine.host;
    uplink->node.boot_id = uplink->machine.boot_id;
    uplink->node.name = settings.node_name ? (char *)settings.node_name : uplink->machine.host;
    randombytes_buf(&uplink->node.instance, sizeof uplink->node.instance);
    dial(uplink, clock_monotonic_ns());
    return uplink;
}

void uplink_destroy(struct uplink *uplink)
{
    if (!uplink)
        return;
    client_destroy(uplink->client);
    spool_clear(&uplink->spool);
    free(uplink->notice);
    free(uplink->labels);
    free(uplink);
}

void uplink_deliver(struct uplink *uplink, Wire__Delivery *delivery, bool starts_segment)
{
    delivery->run = uplink->plan.run;
    delivery->instance = uplink->node.instance;
    delivery->boot_id = uplink->machine.boot_id;
    delivery->probe = uplink->best_probe.sent_ns ? &uplink->best_probe : NULL;
    spool_add(&uplink->spool, delivery, starts_segment, SPOOL_SIZE);
    uplink->best_probe.sent_ns = 0;
    if (uplink->spool.dropped > uplink->dropped_logged)
        log_line("the queue is full: %" PRIu64 " batches dropped so far", uplink->spool.dropped);
    uplink->dropped_logged = uplink->spool.dropped;
    send_deliveries(uplink);
}

void uplink_announce(struct uplink *uplink)
{
    send_poll(uplink, true);
}

void uplink_leave(struct uplink *uplink)
{
    uplink->is_leaving = true;
    send_poll(uplink, true);
}

bool uplink_is_connected(const struct uplink *uplink)
{
    return uplink->has_plan;
}

size_t uplink_undelivered(const struct uplink *uplink)
{
    return uplink->spool.count;
}
