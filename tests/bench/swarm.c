// Many agents in one process, each with the real uplink and encoder, and 16 made-up busy workers.
// Prints the monotonic time whenever the last of them has got the plan to join, pause or resume.
//
// usage: swarm ADDRESS AGENTS [FIRST_NUMBER]
#include "common/launch.h"
#include "common/log.h"
#include "job.h"
#include "link/loop.h"
#include "uplink/uplink.h"
#include "wire/message.h"

#define ROUNDS_PER_SECOND 100
#define MAX_CREWS 200
#define MAX_PLAN_DELAY_NS SECOND

// Drones that send the same batches, since one core cannot encode for thousands.
struct crew {
    struct drone *drones;
    int count, sampling;
    struct job_node node;
};

struct drone {
    struct swarm *swarm;
    struct crew *crew;
    struct uplink *uplink;
    struct client *client;
    struct buffer plan; // a reply that it has yet to act on
    char name[16];
    bool is_sampling;
    enum {
        ALONE,
        RUNNING,
        PAUSED
    } state;
};

struct swarm {
    struct job job;
    struct endpoint endpoint;
    struct token token;
    struct drone *drones;
    struct crew crews[MAX_CREWS];
    size_t count, in_state[PAUSED + 1];
    uint64_t rounds;
    ARRAY(struct drone *) planned; // those with such a reply
    int64_t first_plan_ns;
};

static void deliver_up_to_now(struct crew *crew)
{
    struct job_node *node = &crew->node;
    int64_t slots = (clock_monotonic_ns() - node->encoder.start_ns) / node->encoder.period_ns;
    if (!crew->sampling || slots <= 0)
        return;
    job_sample(node, slots);
    bool has_room = true;
    for (struct drone *each = crew->drones; each < crew->drones + crew->count; each++)
        if (each->is_sampling)
            has_room &= uplink_deliver(each->uplink, &node->delivery, node->starts_segment);
    job_turn_page(node, !has_room);
}

static void on_plan(void *context, const Wire__Plan *plan)
{
    struct drone *drone = context;
    struct crew *crew = drone->crew;
    bool must_sample = plan->mode == WIRE__MODE__SAMPLE;
    deliver_up_to_now(crew);
    if (must_sample && (!drone->is_sampling || plan->period_ns != crew->node.period_ns)) {
        crew->node.period_ns = plan->period_ns;
        job_begin_segment(&crew->node, clock_monotonic_ns());
    }
    crew->sampling += must_sample - drone->is_sampling;
    drone->is_sampling = must_sample;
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

static void act_on_plan(struct drone *drone)
{
    struct arena arena = {0};
    struct client_events events = uplink_client_events(drone->uplink);
    if (drone->plan.size)
        events.replied(events.context, message_unpack(&wire__reply__descriptor, drone->plan.bytes,
                                                      drone->plan.size, &arena));
    buffer_fini(&drone->plan);
    arena_fini(&arena);
}

// Each real agent has a machine to itself. So here none starts on the work of a pause or a resume
// until all have got it, which that work would delay.
static void on_replied(void *context, const Wire__Reply *reply)
{
    struct drone *drone = context;
    struct swarm *swarm = drone->swarm;
    struct client_events events = uplink_client_events(drone->uplink);
    bool is_plan = reply->body_case == WIRE__REPLY__BODY_PLAN, must_wait = false;
    if (is_plan)
        act_on_plan(drone);
    if (is_plan && drone->state != (reply->plan->only_those ? PAUSED : RUNNING)) {
        must_wait = drone->state != ALONE;
        swarm->in_state[drone->state]--;
        drone->state = reply->plan->only_those ? PAUSED : RUNNING;
        if (++swarm->in_state[drone->state] == swarm->count)
            printf("%.6f\n", seconds_from_ns(clock_monotonic_ns()));
    }
    if (must_wait) {
        message_pack(&reply->base, &drone->plan);
        if (!swarm->planned.count)
            swarm->first_plan_ns = clock_monotonic_ns();
        array_push(&swarm->planned, drone);
    } else {
        events.replied(events.context, reply);
    }
}

static void on_connected(void *context)
{
    struct client_events events = uplink_client_events(((struct drone *)context)->uplink);
    events.connected(events.context);
}

static void on_ended(void *context, enum ending ending, const struct error *cause)
{
    struct client_events events = uplink_client_events(((struct drone *)context)->uplink);
    events.ended(events.context, ending, cause);
}

static void dial(void *context)
{
    struct drone *drone = context;
    struct error error;
    client_destroy(drone->client);
    if (!client_create(uv_default_loop(), &drone->swarm->endpoint, &drone->swarm->token,
                       (struct client_events){drone, on_connected, on_replied, on_ended},
                       &drone->client, &error))
        on_ended(drone, ENDING_DENIED, &error);
}

static void send_request(void *context, const Wire__Request *request)
{
    client_send(((struct drone *)context)->client, request);
}

static int64_t read_clock(void *context)
{
    (void)context;
    return clock_monotonic_ns();
}

static void write_log(void *context, const char *line)
{
    (void)context;
    log_line("%s", line);
}

static void make_round(uv_timer_t *timer)
{
    struct swarm *swarm = timer->data;
    if (swarm->planned.count && swarm->planned.count < swarm->count &&
        clock_monotonic_ns() < swarm->first_plan_ns + MAX_PLAN_DELAY_NS)
        return;
    array_each(drone, &swarm->planned)
        act_on_plan(*drone);
    swarm->planned.count = 0;
    uint64_t due = uv_now(timer->loop) * ROUNDS_PER_SECOND / 1000;
    for (swarm->rounds = MAX(swarm->rounds, due - 5); swarm->rounds < due; swarm->rounds++) {
        for (size_t i = swarm->rounds % ROUNDS_PER_SECOND; i < MAX_CREWS; i += ROUNDS_PER_SECOND) {
            struct crew *crew = &swarm->crews[i];
            deliver_up_to_now(crew);
            for (int member = 0; member < crew->count; member++)
                uplink_maintain(crew->drones[member].uplink);
        }
    }
}

int main(int argc, char **argv)
{
    static struct swarm swarm;
    struct error error = {"usage: swarm ADDRESS AGENTS [FIRST_NUMBER]"};
    if (argc < 3 || !endpoint_parse(argv[1], false, &swarm.endpoint, &error) ||
        token_find(NULL, &swarm.token, &error) != TOKEN_FOUND)
        return log_failure(&error, EXIT_USAGE);
    launch_init();
    raise_file_limit();
    setlinebuf(stdout);
    job_init(&swarm.job);
    swarm.count = swarm.in_state[ALONE] = strtoul(argv[2], NULL, 10);
    size_t first = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
    swarm.drones = allocate(swarm.count, sizeof *swarm.drones);
    struct uplink_settings settings = {.spool = {"/tmp", .limit = DEFAULT_SPOOL_SIZE},
                                       .is_quiet = true};
    for (size_t i = 0; i < swarm.count; i++) {
        struct drone *drone = &swarm.drones[i];
        struct crew *crew = &swarm.crews[i * MAX_CREWS / swarm.count];
        *drone = (struct drone){&swarm, .crew = crew};
        if (!crew->count++) {
            crew->drones = drone;
            crew->node.job = &swarm.job;
            encoder_init(&crew->node.encoder, 0, SECOND);
        }
        snprintf(drone->name, sizeof drone->name, "node%u", (unsigned)(first + i));
        settings.node_name = drone->name;
        settings.instance = first + i + 1;
        drone->uplink = uplink_create(
            &settings, (struct uplink_world){drone, read_clock, dial, send_request, write_log},
            (struct uplink_events){drone, describe, .planned = on_plan});
    }
    uv_timer_t timer = {.data = &swarm};
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, make_round, 0, 1000 / ROUNDS_PER_SECOND);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
