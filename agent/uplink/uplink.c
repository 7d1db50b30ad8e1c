#include "uplink/uplink.h"

#include "common/text.h"
#include "model/sample.h"
#include "uplink/requests.h"
#include "wire/message.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS (15 * MINUTE)
#define LASTING_PATIENCE_NS (24 * HOUR) // while a spool that outlives the agent has room
#define OVERDUE_NS (1500 * MILLISECOND) // a healthy coordinator acknowledges sooner
#define WAITING_NOTICE_NS (2 * SECOND)

// Trouble repeats each second, and is worth one line.
PRINTF_LIKE(3)
static void notify(const struct uplink *uplink, struct error *last, const char *format, ...)
{
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    if (!text_equal(line.text, last->text))
        uplink->world.log(uplink->world.context, line.text);
    *last = line;
}

static void begin_burst(struct uplink *uplink)
{
    // After a reboot, an earlier agent's batches are placed by the probes that it made itself.
    if (uplink->state != LINK_PLANNED || uplink->burst.left ||
        uplink->spool.origin.clock != uplink->settings.clock_id)
        return;
    probe_burst_begin(&uplink->burst, uplink_now_ns(uplink));
    requests_send_probe(uplink);
}

static void on_probe(struct uplink *uplink, const Wire__Probe *reply)
{
    if (!probe_burst_take(&uplink->burst, reply, uplink->heard_ns))
        return;
    if (uplink->burst.left) {
        requests_send_probe(uplink);
    } else {
        requests_send_poll(uplink, false, &uplink->burst.best);
        requests_send_deliveries(uplink);
    }
}

static void change_mode(struct uplink *uplink, Wire__Mode mode)
{
    uplink->plan->mode = mode;
    if (!uplink->lender)
        uplink->events.planned(uplink->events.context, uplink->plan);
}

static void change_run(struct uplink *uplink, uint64_t run)
{
    uplink->state = LINK_CONNECTED;
    uplink->receipt_due_ns = 0;
    if (uplink->plan->mode == WIRE__MODE__SAMPLE)
        change_mode(uplink, WIRE__MODE__STANDBY);
    if (uplink->spool.count)
        notify(uplink, &uplink->link_notice, "dropped %zu undelivered batch%s of the previous run",
               uplink->spool.count, uplink->spool.count == 1 ? "" : "es");
    spool_change_run(&uplink->spool, run);
    uplink->dropped_at_receipt = 0;
    uplink->has_met_other_run = uplink->lender;
}

static void adopt(struct uplink *uplink, const Wire__Plan *plan)
{
    static const char *const doings[] = {"standing by", "sampling", "paused", "stopping", "done"};
    if (!uplink->settings.is_quiet)
        notify(uplink, &uplink->link_notice, "node %s, coordinator %s: %s",
               uplink->settings.node_name, uplink->settings.coordinator.text, doings[plan->mode]);
    // With a probe at either end of a stretch, its samples lie between two.
    bool needs_probe =
        uplink_is_sampling(uplink) || plan->mode == WIRE__MODE__SAMPLE || uplink->spool.count;
    struct arena previous = uplink->plan_arena;
    uplink->plan_arena = (struct arena){0};
    uplink->plan = message_copy(&plan->base, &uplink->plan_arena);
    uplink->state = LINK_CONNECTED; // The batches wait.
    change_mode(uplink, plan->mode);
    arena_fini(&previous);
    if (plan->wants_dump && uplink->events.dump && !uplink->lender)
        requests_send_dump(uplink);

    uplink->sequence_at_plan = uplink->spool.origin.sequence;
    uplink->state = LINK_PLANNED;
    if (needs_probe)
        begin_burst(uplink);
    requests_send_deliveries(uplink);
}

static void on_plan(struct uplink *uplink, const Wire__Plan *plan)
{
    if (plan->period_ns < MIN_PERIOD_NS || plan->period_ns > MAX_PERIOD_NS ||
        (unsigned)plan->mode > WIRE__MODE__RELEASE) {
        notify(uplink, &uplink->link_notice,
               "the coordinator's plan is beyond this agent; upgrade the agent");
        return;
    }
    if (plan->run != uplink->plan->run)
        change_run(uplink, plan->run);
    if (uplink->has_met_other_run)
        return;
    uplink->planned_ns = uplink->heard_ns;
    if (uplink->state != LINK_PLANNED || plan->version != uplink->plan->version)
        adopt(uplink, plan);
    if (!uplink->burst.left) // which ends with a poll
        requests_send_poll(uplink, false, NULL);
}

static void on_receipt(struct uplink *uplink, const Wire__Receipt *receipt)
{
    if (receipt->run != uplink->plan->run)
        return;
    spool_acknowledge(&uplink->spool, receipt->sequence);
    uplink->receipt_due_ns = uplink->spool.count ? uplink->heard_ns + SILENCE_NS : 0;
    uplink->refusals = 0;
    uplink->dropped_at_receipt = uplink->spool.dropped;
    if (!uplink->spool.count)
        *uplink->spool_notice.text = *uplink->disk_notice.text = 0;
    requests_send_deliveries(uplink);
    requests_poll_if_progressed(uplink);
}

// So that a kill costs little. While all is well, nothing is written.
static void save_if_overdue(struct uplink *uplink)
{
    struct spool *spool = &uplink->spool;
    if (spool->settings.is_lasting && spool->size_in_memory &&
        (uplink->state < LINK_CONNECTED ||
         spool_holds_older_than(spool, uplink_now_ns(uplink) - OVERDUE_NS)) &&
        !spool_save(spool))
        notify(uplink, &uplink->disk_notice,
               "cannot spool in %s: %s; samples wait in memory, and would end with this agent",
               spool->settings.folder, strerror(spool->disk_errno));
}

static void hang_up(struct uplink *uplink, enum link_state state)
{
    uplink->state = state;
    uplink->receipt_due_ns = uplink->burst.left = 0;
    spool_rewind(&uplink->spool);
    save_if_overdue(uplink);
}

static void go_down(struct uplink *uplink)
{
    bool was_planned = uplink->state == LINK_PLANNED;
    hang_up(uplink, LINK_DOWN);
    if (!was_planned || uplink->plan->mode == WIRE__MODE__RELEASE)
        return;
    // The coordinator may leave before its last word has reached us.
    if (uplink->plan->mode == WIRE__MODE__STOP && !uplink->spool.count)
        change_mode(uplink, WIRE__MODE__RELEASE);
    else
        notify(uplink, &uplink->link_notice, "lost the coordinator; dialing again");
}

static void notify_waiting(struct uplink *uplink, const char *cause)
{
    // A coordinator that has finished is not missed.
    if (uplink_now_ns(uplink) - uplink->planned_ns > WAITING_NOTICE_NS &&
        uplink->plan->mode != WIRE__MODE__RELEASE)
        notify(uplink, &uplink->link_notice, "waiting for a coordinator at %s: %s",
               uplink->settings.coordinator.text, cause);
}

static void on_ended(void *context, enum ending ending, const struct error *cause)
{
    struct uplink *uplink = context;
    go_down(uplink);
    if (ending_is_unanswered(ending))
        notify_waiting(uplink, cause->text);
    else if (ending != ENDING_HUNG_UP)
        notify(uplink, &uplink->link_notice, "%s", cause->text);
}

static void on_replied(void *context, const Wire__Reply *reply)
{
    struct uplink *uplink = context;
    if (uplink->state < LINK_CONNECTED)
        return;
    uplink->heard_ns = uplink_now_ns(uplink);
    if (reply->body_case == WIRE__REPLY__BODY_PLAN) {
        on_plan(uplink, reply->plan);
    } else if (reply->body_case == WIRE__REPLY__BODY_RECEIPT) {
        on_receipt(uplink, reply->receipt);
    } else if (reply->body_case == WIRE__REPLY__BODY_PROBE) {
        on_probe(uplink, reply->probe);
    } else if (reply->body_case == WIRE__REPLY__BODY_REFUSAL) {
        go_down(uplink);
        uplink->refusals++;
        notify(uplink, &uplink->link_notice, "the coordinator refuses: %s", reply->refusal);
    }
}

static void on_connected(void *context)
{
    struct uplink *uplink = context;
    uplink->state = LINK_CONNECTED;
    uplink->heard_ns = uplink_now_ns(uplink);
    requests_send_poll(uplink, true, NULL);
}

struct client_events uplink_client_events(struct uplink *uplink)
{
    return (struct client_events){uplink, on_connected, on_replied, on_ended};
}

static int64_t patience_ns(const struct uplink *uplink)
{
    const struct spool *spool = &uplink->spool;
    bool has_room = spool->dropped == uplink->dropped_at_receipt;
    return spool->settings.is_lasting && has_room ? LASTING_PATIENCE_NS : PATIENCE_NS;
}

void uplink_maintain(struct uplink *uplink)
{
    int64_t time_ns = uplink_now_ns(uplink);
    // A partition raises no event.
    if (uplink->state > LINK_DOWN &&
        (time_ns - uplink->heard_ns > SILENCE_NS ||
         (uplink->receipt_due_ns && time_ns > uplink->receipt_due_ns))) {
        if (uplink->state != LINK_PLANNED)
            notify_waiting(uplink, "no answer");
        go_down(uplink);
    }
    if (uplink->state == LINK_DOWN) {
        uplink->state = LINK_DIALING;
        uplink->heard_ns = time_ns;
        uplink->world.dial(uplink->world.context);
    }
    save_if_overdue(uplink);
    int64_t alone_ns = time_ns - uplink->planned_ns;
    if (uplink->plan->mode == WIRE__MODE__SAMPLE && alone_ns > patience_ns(uplink)) {
        notify(uplink, &uplink->link_notice, "no coordinator for %d minutes: standing by",
               (int)(alone_ns / MINUTE));
        change_mode(uplink, WIRE__MODE__STANDBY);
    }
    if (uplink_is_sampling(uplink) && time_ns >= uplink->burst.next_ns)
        begin_burst(uplink);
}

static struct spool_origin describe_origin(const struct uplink_settings *settings)
{
    const struct machine *machine = &settings->machine;
    const char *address = settings->coordinator.text;
    struct spool_origin origin = {
        hash_bytes(0, settings->node_name, strlen(settings->node_name)),
        hash_bytes(hash_bytes(0, machine->id, strlen(machine->id)), address, strlen(address)),
        settings->clock_id, settings->instance, .fingerprint = machine->fingerprint};
    text_copy_printable(origin.host, sizeof origin.host, machine->host);
    text_copy_printable(origin.machine, sizeof origin.machine, machine->id);
    text_copy_printable(origin.boot_id, sizeof origin.boot_id, machine->boot_id);
    return origin;
}

struct uplink *uplink_create(const struct uplink_settings *settings, struct uplink_world world,
                             struct uplink_events events)
{
    struct uplink *uplink = NEW(struct uplink);
    *uplink = (struct uplink){*settings, world, events, .state = LINK_DOWN,
                              .spool.settings = settings->spool};
    if (!settings->node_name)
        uplink->settings.node_name = uplink->settings.machine.host;
    uplink->spool.origin = describe_origin(&uplink->settings);
    uplink->plan = message_create(&wire__plan__descriptor, &uplink->plan_arena);
    uplink->started_ns = uplink->planned_ns = uplink_now_ns(uplink);
    return uplink;
}

struct uplink *uplink_create_for_earlier(struct uplink *own, const struct spool *spool)
{
    const struct spool_origin *origin = &spool->origin;
    struct uplink_settings settings = own->settings;
    struct machine *machine = &settings.machine;
    settings.instance = origin->instance;
    settings.is_quiet = true;
    machine->fingerprint = origin->fingerprint;
    text_copy_printable(machine->host, sizeof machine->host, origin->host);
    text_copy_printable(machine->id, sizeof machine->id, origin->machine);
    text_copy_printable(machine->boot_id, sizeof machine->boot_id, origin->boot_id);

    struct uplink *uplink = uplink_create(&settings, own->world, own->events);
    uplink->spool = *spool;
    uplink->plan->run = origin->run;
    uplink->is_leaving = true;
    uplink->lender = own;
    // Only a goodbye can tell the run of batches that are missing at the end.
    uplink->was_killed = !origin->has_left && spool_holds_last(spool);
    hang_up(own, LINK_LENT);
    return uplink;
}

void uplink_destroy(struct uplink *uplink)
{
    if (!uplink)
        return;
    if (uplink->lender) {
        uplink->lender->state = LINK_DOWN;
        // A node that was heard while a newcomer ran is taken for that one's clone.
        uplink->lender->started_ns = uplink_now_ns(uplink);
    }
    spool_fini(&uplink->spool);
    arena_fini(&uplink->plan_arena);
    free(uplink);
}

bool uplink_deliver(struct uplink *uplink, Wire__Delivery *delivery, bool starts_segment)
{
    struct spool *spool = &uplink->spool;
    uint64_t dropped = spool->dropped;
    delivery->run = uplink->plan->run;
    delivery->instance = uplink->settings.instance;
    spool_add(spool, delivery, starts_segment);
    requests_send_deliveries(uplink);
    if (spool->dropped > dropped && spool->disk_errno)
        notify(uplink, &uplink->spool_notice,
               "cannot spool in %s: %s; the oldest samples are dropped; make room or give --spool",
               spool->settings.folder, strerror(spool->disk_errno));
    else if (spool->dropped > dropped)
        notify(uplink, &uplink->spool_notice,
               "the spool is full; the oldest samples are dropped; --spool-size keeps more");
    save_if_overdue(uplink);
    return !spool_is_segment_large(spool);
}

void uplink_announce(struct uplink *uplink)
{
    requests_send_poll(uplink, true, NULL);
}

void uplink_report(struct uplink *uplink, ProtobufCMessage *report)
{
    if (uplink_is_connected(uplink))
        requests_send_report(uplink, report);
}

void uplink_leave(struct uplink *uplink)
{
    if (uplink_is_sampling(uplink))
        begin_burst(uplink);
    uplink->is_leaving = true;
    requests_send_poll(uplink, true, NULL);
}

bool uplink_save_for_next(struct uplink *uplink)
{
    uplink->spool.origin.has_left = true;
    return uplink->spool.settings.is_lasting && spool_save(&uplink->spool);
}

const struct spool_origin *uplink_origin(const struct uplink *uplink)
{
    return &uplink->spool.origin;
}

bool uplink_has_finished(const struct uplink *uplink)
{
    return uplink->has_met_other_run ||
           (!uplink->spool.count &&
            (uplink->was_killed || uplink->plan->mode == WIRE__MODE__RELEASE));
}

unsigned uplink_refusals(const struct uplink *uplink)
{
    return uplink->refusals;
}

bool uplink_is_connected(const struct uplink *uplink)
{
    return uplink->state == LINK_PLANNED;
}

size_t uplink_undelivered(const struct uplink *uplink)
{
    return uplink->spool.count;
}
