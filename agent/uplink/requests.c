#include "uplink/requests.h"

#define WINDOW 64 // batches on their way

static bool is_drained(const struct uplink *uplink)
{
    return !uplink_is_sampling(uplink) && !uplink->spool.count && !uplink->burst.left &&
           !uplink->was_killed;
}

static bool has_caught_up(const struct uplink *uplink)
{
    return !spool_holds_up_to(&uplink->spool, uplink->sequence_at_plan);
}

void requests_send_poll(struct uplink *uplink, bool with_inventory, Wire__Probe *probe)
{
    if (uplink->state < LINK_CONNECTED)
        return;
    struct machine *machine = &uplink->settings.machine;
    Wire__Node node = WIRE__NODE__INIT;
    node.machine = machine->id;
    node.host = machine->host;
    node.boot_id = machine->boot_id;
    node.fingerprint = machine->fingerprint;
    node.successor = uplink->lender ? uplink->lender->settings.machine.fingerprint : 0;
    node.name = (char *)uplink->settings.node_name;
    node.instance = uplink->settings.instance;
    node.age_ns = uplink_now_ns(uplink) - uplink->started_ns;

    Wire__Poll poll = WIRE__POLL__INIT;
    poll.node = &node;
    poll.run = uplink->plan->run;
    poll.plan_version = uplink->state == LINK_PLANNED ? uplink->plan->version : 0;
    poll.drained = uplink->told_drained = is_drained(uplink);
    poll.caught_up = uplink->told_caught_up = has_caught_up(uplink);
    poll.leaving = uplink->is_leaving;
    poll.probe = probe;
    poll.batches = uplink->spool.origin.sequence;
    poll.length_ns = uplink->spool.origin.length_ns;
    struct arena arena = {0};
    uplink->events.describe(uplink->events.context, &poll, with_inventory, &arena);
    if (uplink->lender)
        poll.inventory = NULL; // those are the processes of today

    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_POLL;
    request.poll = &poll;
    uplink->world.send(uplink->world.context, &request);
    arena_fini(&arena);
}

void requests_poll_if_progressed(struct uplink *uplink)
{
    if (is_drained(uplink) != uplink->told_drained ||
        has_caught_up(uplink) != uplink->told_caught_up)
        requests_send_poll(uplink, false, NULL);
}

// They wait for a burst to end, since a probe that queues behind a batch measures that.
void requests_send_deliveries(struct uplink *uplink)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_DELIVERY;
    struct arena arena = {0};
    while (uplink->state == LINK_PLANNED && !uplink->burst.left &&
           (request.delivery = spool_next(&uplink->spool, WINDOW, &arena))) {
        uplink->world.send(uplink->world.context, &request);
        arena_fini(&arena);
        if (!uplink->receipt_due_ns)
            uplink->receipt_due_ns = uplink_now_ns(uplink) + SILENCE_NS;
    }
    arena_fini(&arena);
}

void requests_send_probe(struct uplink *uplink)
{
    Wire__Probe probe = WIRE__PROBE__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_PROBE;
    request.probe = &probe;
    probe.sent_ns = uplink_now_ns(uplink);
    uplink->world.send(uplink->world.context, &request);
}

void requests_send_dump(struct uplink *uplink)
{
    struct arena arena = {0};
    Wire__Request request = WIRE__REQUEST__INIT;
    request.body_case = WIRE__REQUEST__BODY_DUMP;
    request.dump = uplink->events.dump(uplink->events.context, uplink->plan, &arena);
    uplink->world.send(uplink->world.context, &request);
    arena_fini(&arena);
}

void requests_send_report(struct uplink *uplink, ProtobufCMessage *report)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    if (report->descriptor == &wire__trace_report__descriptor) {
        request.body_case = WIRE__REQUEST__BODY_TRACE_REPORT;
        request.trace_report = (Wire__TraceReport *)report;
    } else if (report->descriptor == &wire__heap_report__descriptor) {
        request.body_case = WIRE__REQUEST__BODY_HEAP_REPORT;
        request.heap_report = (Wire__HeapReport *)report;
    } else {
        request.body_case = WIRE__REQUEST__BODY_CHECKUP;
        request.checkup = (Wire__Checkup *)report;
    }
    uplink->world.send(uplink->world.context, &request);
}
