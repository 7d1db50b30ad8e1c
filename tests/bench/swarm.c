// Many agents in one process, each with the real uplink and encoder, and 16 made-up busy workers.
// Prints the monotonic time whenever the last of them has joined, been paused or been resumed.
//
// usage: swarm ADDRESS AGENTS
#include "../fuzz/random.h"
#include "common/log.h"
#include "common/signals.h"
#include "proto/encoder.h"
#include "proto/loop.h"
#include "proto/message.h"
#include "uplink/tether.h"

#include <inttypes.h>
#include <string.h>

#define WORKERS 16
#define CALLS 4000 // in the job's call tree
#define FUNCTIONS 600
#define TRUNK_DEPTH 14 // the framework's frames
#define ROUNDS_PER_SECOND 100

struct call {
    uint32_t parent, function, line;
};

struct drone {
    struct swarm *swarm;
    struct tether tether;
    char name[16];
    Wire__Mode mode;
    enum {
        ALONE,
        RUNNING,
        PAUSED
    } state;
    int64_t period_ns, segment_end_ns;

    struct encoder encoder;
    bool starts_segment;
    uint32_t *stacks; // by call; 0 until this segment has it
    struct sample samples[WORKERS];
};

struct swarm {
    struct random random;
    struct call calls[CALLS];
    struct drone *drones;
    size_t count, in_state[PAUSED + 1];
    uint64_t rounds;
};

static void grow_tree(struct swarm *swarm)
{
    for (uint32_t i = 1; i < CALLS; i++) {
        size_t reach = i <= TRUNK_DEPTH ? 1 : 1 + (i - TRUNK_DEPTH) / 2;
        swarm->calls[i] = (struct call){i - 1 - random_below(&swarm->random, reach),
                                        random_below(&swarm->random, FUNCTIONS),
                                        1 + random_below(&swarm->random, 900)};
    }
}

static uint32_t add_stack(struct drone *drone, uint32_t index) // NOLINT(misc-no-recursion)
{
    struct dictionary *dictionary = &drone->encoder.dictionary;
    const struct call *call = &drone->swarm->calls[index];
    if (!index || drone->stacks[index])
        return drone->stacks[index];
    char name[64], file[128];
    snprintf(name, sizeof name, "Stage%u.transform_%x", call->function / 7, call->function * 7919);
    snprintf(file, sizeof file, "/opt/env/lib/python3.12/site-packages/package%u/module_%x.py",
             call->function / 60, call->function / 5 * 104729);
    struct frame frame = {dictionary_add_string(dictionary, name),
                          dictionary_add_string(dictionary, file), call->line};
    struct stack stack = {add_stack(drone, call->parent), dictionary_add_frame(dictionary, frame)};
    return drone->stacks[index] = dictionary_add_stack(dictionary, stack);
}

static void begin_segment(struct drone *drone, int64_t start_ns)
{
    struct dictionary *dictionary = &drone->encoder.dictionary;
    encoder_fini(&drone->encoder);
    encoder_init(&drone->encoder, start_ns, drone->period_ns);
    memset(drone->stacks, 0, CALLS * sizeof *drone->stacks);
    memset(drone->samples, 0, sizeof drone->samples);
    for (uint32_t i = 0; i < WORKERS; i++) {
        dictionary_add_process(
            dictionary, (struct process_row){.pid = 100 + i, .role = WIRE__ROLE__DASK_WORKER});
        dictionary_add_thread(dictionary, (struct thread_row){i, .tid = 100 + i});
    }
    drone->starts_segment = true;
    drone->segment_end_ns = start_ns + MAX_SEGMENT_NS;
}

// Four samples in five have a new stack, hot ones more often, and a task lasts about a second.
static void sample_worker(struct drone *drone, uint32_t worker)
{
    struct encoder *encoder = &drone->encoder;
    struct sample *sample = &drone->samples[worker];
    uint64_t dice = random_next(&drone->swarm->random);
    if (!sample->task || dice % 100 == 0) {
        char key[64];
        snprintf(key, sizeof key, "('transform-8f14e45fceea167a', %" PRIu64 ")", dice >> 44);
        sample->task = dictionary_add_string(&encoder->dictionary, key);
        sample->bond = BOND_DASK;
    }
    if (!sample->stack || (dice >> 8) % 5)
        sample->stack =
            add_stack(drone, CALLS - 1 - (dice >> 32) % (CALLS / 2 >> (dice >> 16) % 8));
    sample->state = sample->stack % 4 ? STATE_PYTHON : STATE_NATIVE;
    encoder_set(encoder, worker, *sample);
    encoder_add_usage(encoder, worker, encoder->period_ns, 0);
    if ((dice >> 24) % 20 == 0)
        encoder_set_residency(encoder, worker,
                              (struct residency){.private_kib = 400000 + (int64_t)(dice >> 50)});
}

static void deliver_up_to_now(struct drone *drone)
{
    struct encoder *encoder = &drone->encoder;
    int64_t slots = (clock_monotonic_ns() - encoder->start_ns) / encoder->period_ns;
    if (drone->mode != WIRE__MODE__SAMPLE || slots <= 0)
        return;
    for (int64_t slot = 0; slot < slots; slot++) {
        for (uint32_t worker = 0; worker < WORKERS; worker++)
            sample_worker(drone, worker);
        encoder_advance(encoder, 1);
    }
    Wire__Tally tally = WIRE__TALLY__INIT;
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.start_ns = encoder->start_ns;
    delivery.end_ns = encoder->start_ns + slots * encoder->period_ns;
    delivery.real_end_ns = delivery.end_ns + clock_real_ns() - clock_monotonic_ns();
    delivery.period_ns = encoder->period_ns;
    delivery.tally = &tally;
    struct buffer bytes = {0};
    tally.ticks = slots;
    tally.samples = encoder_flush(encoder, &bytes);
    delivery.batch = (ProtobufCBinaryData){bytes.size, bytes.bytes};
    bool may_go_on = uplink_deliver(drone->tether.uplink, &delivery, drone->starts_segment);
    drone->starts_segment = false;
    if (!may_go_on || delivery.end_ns + SECOND > drone->segment_end_ns)
        begin_segment(drone, delivery.end_ns);
    buffer_fini(&bytes);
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
    drone->period_ns = plan->period_ns;
    if (plan->mode == WIRE__MODE__SAMPLE && drone->mode != WIRE__MODE__SAMPLE)
        begin_segment(drone, clock_monotonic_ns());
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
            uplink_maintain(swarm->drones[i].tether.uplink);
        }
    }
}

int main(int argc, char **argv)
{
    static struct swarm swarm = {.random = {1}};
    struct endpoint endpoint = {0};
    struct error error = {"usage: swarm ADDRESS AGENTS"};
    if (argc != 3 || !endpoint_parse(argv[1], false, &endpoint, &error))
        return log_failure(&error, EXIT_USAGE);
    signals_reset();
    raise_file_limit();
    setlinebuf(stdout);
    grow_tree(&swarm);
    swarm.count = swarm.in_state[ALONE] = strtoul(argv[2], NULL, 10);
    swarm.drones = allocate(swarm.count, sizeof *swarm.drones);
    struct uplink_settings settings = {.spool = {"/tmp", DEFAULT_SPOOL_SIZE}, .is_quiet = true};
    for (size_t i = 0; i < swarm.count; i++) {
        struct drone *drone = &swarm.drones[i];
        *drone = (struct drone){&swarm,
                                {uv_default_loop(), .coordinator = &endpoint},
                                .stacks = allocate(CALLS, sizeof *drone->stacks)};
        snprintf(drone->name, sizeof drone->name, "node%u", (unsigned)i);
        settings.node_name = drone->name;
        encoder_init(&drone->encoder, 0, SECOND);
        tether_init(&drone->tether, settings, (struct uplink_events){drone, describe, on_plan});
    }
    uv_timer_t timer = {.data = &swarm};
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, make_round, 0, 1000 / ROUNDS_PER_SECOND);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
