#include "uplink/handover.h"

#include "common/clock.h"

#define SEARCH_NS (30 * SECOND) // after joining a run: the last agent may still be saying goodbye
#define MAX_REFUSALS 30         // a second apart; by then a dead agent's connection has timed out

void handover_init(struct handover *handover, struct uplink *own, struct spool_settings settings,
                   struct uplink_world world)
{
    const struct spool_origin *origin = uplink_origin(own);
    *handover = (struct handover){own, .world = world,
                                  .leftovers = {settings, origin->node, origin->destination,
                                                world.context, .log = world.log}};
}

static void end_turn(struct handover *handover)
{
    uplink_destroy(handover->earlier);
    handover->earlier = NULL;
}

void handover_fini(struct handover *handover)
{
    end_turn(handover);
    leftovers_fini(&handover->leftovers);
}

struct client_events handover_client_events(struct handover *handover)
{
    return uplink_client_events(handover->earlier ? handover->earlier : handover->own);
}

static bool should_search(struct handover *handover)
{
    int64_t now_ns = handover->world.now_ns(handover->world.context);
    uint64_t run = uplink_origin(handover->own)->run;
    if (run != handover->run)
        handover->search_until_ns = now_ns + SEARCH_NS;
    handover->run = run;
    return handover->leftovers.settings.is_lasting && (!run || now_ns < handover->search_until_ns);
}

static void begin_turn(struct handover *handover)
{
    struct spool spool;
    if (!should_search(handover) || !leftovers_take(&handover->leftovers, handover->run, &spool))
        return;
    struct error line;
    error_format(&line, "delivering %zu batch%s that an earlier agent left in %s", spool.count,
                 spool.count == 1 ? "" : "es", spool.settings.folder);
    handover->world.log(handover->world.context, line.text);
    handover->earlier = uplink_create_for_earlier(handover->own, &spool);
}

void handover_maintain(struct handover *handover)
{
    if (handover->earlier && uplink_has_finished(handover->earlier)) {
        end_turn(handover);
    } else if (handover->earlier && uplink_refusals(handover->earlier) >= MAX_REFUSALS) {
        handover->world.log(handover->world.context,
                            "the coordinator does not take the earlier agent's batches; they stay "
                            "for the next agent to try");
        leftovers_pass_over(&handover->leftovers, uplink_origin(handover->earlier)->instance);
        end_turn(handover);
    }
    if (!handover->earlier)
        begin_turn(handover);
    if (handover->earlier)
        uplink_maintain(handover->earlier);
    uplink_maintain(handover->own);
}
