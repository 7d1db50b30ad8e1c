// Many agents in one process, each with the real uplink and encoder, and 16 made-up busy workers.
// Prints the monotonic time whenever the last of them has joined, been paused or been resumed.
//
// usage: swarm ADDRESS AGENTS
#include "common/launch.h"
#include "common/log.h"
#include "job.h"
#include "link/loop.h"
#include "uplink/uplink_io.h"
#include "wire/message.h"

#define ROUNDS_PER_SECOND 100

struct drone {
    struct swarm *swarm;
    struct uplink_io io;
    char name[16];
    Wire__Mode mode;
    enum {
        ALONE,
        RUNNING,
        PAUSED
    } state;
    struct job_node node;
};

struct swarm {
    struct job job;
    struct drone *drones;
    size_t count, in_state[PAUSED + 1];
    uint64_t rounds;
};

static void deliver_up_to_now(struct drone *drone)
{
    struct job_node *node = &drone->node;
    int64_t slots = (clock_monotonic_ns() - node->encoder.start_ns) / node->encoder.period_ns;
    if (drone->mode != WIRE__MODE__SAMPLE || slots <= 0)
        return;
    job_sample(node, slots);
    job_turn_page(node, !uplink_deliver(drone->io.uplink, &node->delivery, node->starts_segment));
}

static void on_plan(void *context, const Wire__Plan *plan)
{
    struct drone *drone = context;
    struct swarm *swarm = drone->swarm;
    size_t before = swarm->in_state[plan->only_those ? PAUSED : RUNNING];
    swarm->in_state[drone->state]--;
    drone->state = plan->only_those ? PAUSED : RUNNING;
    if (++swarm->in_state[drone->state] == swarm->count && before < swarm->count)
        printf("%.6f\n", seconds_from_ns(clock_monotonic_ns()));
    deliver_up_to_now(drone);
    drone->node.period_ns = plan->period_ns;
    if (plan->mode == WIRE__MODE__SAMPLE && drone->mode != WIRE__MODE__SAMPLE)
        job_begin_segment(&drone->node, clock_monotonic_ns());
    drone->mode = plan->mode;
}

static void describe(void *context, Wire__Poll *poll, bool with_inventory, struct arena *arena)
{
    (void)context;
    if (!with_inventory)
        return;
    poll->inventory = message_create(&wire__inventory__descriptor, arena);
    poll->inventory->entries = ARENA_NEW(arena, Wire__Inventory__Entry *, WORKERS);
    for (uint32_t i = 0; i < WORKERS; i++) {
        Wire__Inventory__Entry *entry = message_create(&wire__inventory__entry__descriptor, arena);
        entry->pid = 100 + i;
        entry->role = WIRE__ROLE__DASK_WORKER;
        entry->python = "3.12.7";
        entry->command = "/opt/env/bin/python -m distributed.cli.dask_worker tcp://scheduler:8786";
        poll->inventory->entries[poll->inventory->n_entries++] = entry;
    }
}

static void make_round(uv_timer_t *timer)
{
    struct swarm *swarm = timer->data;
    uint64_t due = uv_now(timer->loop) * ROUNDS_PER_SECOND / 1000;
    for (swarm->rounds = MAX(swarm->rounds, due - 5); swarm->rounds < due; swarm->rounds++) {
        for (size_t i = swarm->rounds % ROUNDS_PER_SECOND; i < swarm->count;
             i += ROUNDS_PER_SECOND) {
            deliver_up_to_now(&swarm->drones[i]);
            uplink_maintain(swarm->drones[i].io.uplink);
        }
    }
}

int main(int argc, char **argv)
{
    static struct swarm swarm;
    struct endpoint endpoint = {0};
    struct error error = {"usage: swarm ADDRESS AGENTS"};
    if (argc != 3 || !endpoint_parse(argv[1], false, &endpoint, &error))
        return log_failure(&error, EXIT_USAGE);
    launch_init();
    raise_file_limit();
    setlinebuf(stdout);
    job_init(&swarm.job);
    swarm.count = swarm.in_state[ALONE] = strtoul(argv[2], NULL, 10);
    swarm.drones = allocate(swarm.count, sizeof *swarm.drones);
    struct uplink_settings settings = {.spool = {"/tmp", DEFAULT_SPOOL_SIZE}, .is_quiet = true};
    for (size_t i = 0; i < swarm.count; i++) {
        struct drone *drone = &swarm.drones[i];
        *drone = (struct drone){
            &swarm, {uv_default_loop(), .coordinator = &endpoint}, .node.job = &swarm.job};
        snprintf(drone->name, sizeof drone->name, "node%u", (unsigned)i);
        settings.node_name = drone->name;
        encoder_init(&drone->node.encoder, 0, SECOND);
        uplink_io_init(&drone->io, settings,
                       (struct uplink_events){drone, describe, .planned = on_plan});
    }
    uv_timer_t timer = {.data = &swarm};
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, make_round, 0, 1000 / ROUNDS_PER_SECOND);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
