// What an uplink knows. uplink.c changes it as replies come and time passes, and requests.c puts it
// into messages.
#pragma once

#include "common/clock.h"
#include "uplink/probe_burst.h"
#include "uplink/uplink.h"

#define SILENCE_NS (10 * SECOND) // three polls' worth

enum link_state {
    LINK_LENT, // to the uplink of an earlier agent
    LINK_DOWN,
    LINK_DIALING,
    LINK_CONNECTED,
    LINK_PLANNED, // this connection has brought a plan
};

struct uplink {
    struct uplink_settings settings;
    struct uplink_world world;
    struct uplink_events events;
    int64_t started_ns;
    struct error link_notice, spool_notice, disk_notice; // the last ones logged

    enum link_state state;
    int64_t heard_ns, planned_ns;
    int64_t receipt_due_ns; // 0 if no batch is on its way
    Wire__Plan *plan;
    struct arena plan_arena;
    bool is_leaving;
    unsigned refusals;

    // If it speaks for an earlier agent:
    struct uplink *lender;
    bool was_killed; // so it never says goodbye, and the run notes the interruption
    bool has_met_other_run;

    struct spool spool;
    uint64_t sequence_at_plan, dropped_at_receipt;
    bool told_caught_up, told_drained;

    struct probe_burst burst;
};

static inline int64_t uplink_now_ns(const struct uplink *uplink)
{
    return uplink->world.now_ns(uplink->world.context);
}

static inline bool uplink_is_sampling(const struct uplink *uplink)
{
    return uplink->plan->mode == WIRE__MODE__SAMPLE && !uplink->is_leaving;
}
