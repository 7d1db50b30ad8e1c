#include "world.h"

#include "store/compactor.h"
#include "wire/message.h"

#include <string.h>

#define SLOTS 10

int64_t world_random_ns(struct world *world, int64_t limit_ns)
{
    return (int64_t)random_below(&world->random, limit_ns + 1);
}

// A partition holds packets back, as TCP does, and a connection keeps them in order.
static void post(struct host *host, int kind, const ProtobufCMessage *message)
{
    struct world *world = host->world;
    int way = kind >= REQUEST;
    if (host->is_lossy)
        return;
    int64_t due_ns = MAX(world->now_ns, host->cut_until_ns) + host->delay_ns[way] +
                     world_random_ns(world, host->jitter_ns);
    host->last_due_ns[way] = MAX(host->last_due_ns[way], due_ns);
    struct packet packet = {host->last_due_ns[way], kind, host, .connection = host->connection};
    if (message)
        message_pack(message, &packet.bytes);
    array_push(&world->packets, packet);
}

static int64_t read_clock(void *context)
{
    const struct host *host = context;
    int64_t now_ns = host->world->now_ns;
    return host->boot_ns + now_ns + (int64_t)((double)now_ns * host->drift);
}

static void dial(void *context)
{
    struct host *host = context;
    post(host, DISCONNECTED, NULL);
    host->connection = ++host->world->last_connection;
    host->is_lossy = false;
    host->last_due_ns[0] = host->last_due_ns[1] = 0;
    post(host, host->world->cluster ? CONNECTED : UNREACHABLE, NULL);
}

static void send_request(void *context, const Wire__Request *request)
{
    post(context, REQUEST, &request->base);
}

static void send_reply(void *context, connection_id connection, const Wire__Reply *reply)
{
    struct world *world = context;
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++)
        if (host->connection == connection)
            post(host, REPLY, &reply->base);
}

static void log_for_agent(void *context, const char *line)
{
    const struct host *host = context;
    if (getenv("SIMULATION_LOG"))
        printf("%8.3f host %td: %s\n", seconds_from_ns(host->world->now_ns),
               host - host->world->hosts, line);
}

static void log_for_coordinator(void *context, const char *node, const char *event)
{
    if (getenv("SIMULATION_LOG"))
        printf("%8.3f node %s %s\n", seconds_from_ns(((struct world *)context)->now_ns), node,
               event);
}

static void describe(void *context, Wire__Poll *poll, bool with_inventory, struct arena *arena)
{
    (void)context, (void)poll, (void)with_inventory, (void)arena;
}

static void on_plan(void *context, const Wire__Plan *plan)
{
    struct host *host = context;
    if (plan->mode != WIRE__MODE__SAMPLE)
        host->batches_left = 0;
    host->mode = plan->mode;
    host->run = plan->run;
}

// Of the second that has just passed.
static void deliver_batch(struct host *host)
{
    struct world *world = host->world;
    struct encoder *encoder = &host->encoder;
    bool starts_segment = !host->batches_left;
    if (starts_segment) {
        encoder_fini(encoder);
        encoder_init(encoder, read_clock(host) - BATCH_NS, BATCH_NS / SLOTS);
        dictionary_add_process(&encoder->dictionary, (struct process_row){.pid = 1});
        dictionary_add_thread(&encoder->dictionary, (struct thread_row){.tid = 1});
        host->batches_left = 1 + (int)random_below(&world->random, 12);
    }
    char name[32];
    snprintf(name, sizeof name, "%zu", world->sent_batches.count);
    encoder_set(encoder, 0,
                (struct sample){.task = dictionary_add_string(&encoder->dictionary, name),
                                .state = STATE_PYTHON});
    encoder_advance(encoder, SLOTS);

    Wire__Tally tally = WIRE__TALLY__INIT;
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.start_ns = encoder->start_ns;
    delivery.end_ns = encoder->start_ns + BATCH_NS;
    delivery.real_end_ns = delivery.end_ns + host->real_offset_ns;
    delivery.period_ns = encoder->period_ns;
    delivery.tally = &tally;
    struct buffer bytes = {0};
    tally.samples = encoder_flush(encoder, &bytes);
    delivery.batch = (ProtobufCBinaryData){bytes.size, bytes.bytes};
    int64_t start_ns = (int64_t)((double)(delivery.start_ns - host->boot_ns) / (1 + host->drift));
    array_push(&world->sent_batches,
               (struct entry){host, host->run, host->settings.instance, .start_ns = start_ns});
    host->batches_left =
        uplink_deliver(host->uplink, &delivery, starts_segment) ? host->batches_left - 1 : 0;
    buffer_fini(&bytes);
}

void host_start_agent(struct host *host)
{
    struct world *world = host->world;
    host->settings.instance = random_next(&world->random) | 1;
    struct uplink_world outside = {host, read_clock, dial, send_request, log_for_agent};
    host->uplink = uplink_create(&host->settings, outside,
                                 (struct uplink_events){host, describe, .planned = on_plan});
    handover_init(&host->handover, host->uplink, host->settings.spool, outside);
    encoder_init(&host->encoder, 0, 0);
    host->mode = WIRE__MODE__STANDBY;
    host->batches_left = 0;
    host->next_second_ns = world->now_ns + world_random_ns(world, SECOND);
}

void host_kill_agent(struct host *host, enum agent_end end)
{
    struct world *world = host->world;
    size_t undelivered = uplink_undelivered(host->uplink);
    size_t may_be_lost = !host->settings.spool.is_lasting ? SIZE_MAX
                         : end == TERMINATED              ? 0
                                                          : MAX_UNSAVED_BATCHES;
    if (end == TERMINATED)
        uplink_save_for_next(host->uplink);
    for (size_t i = world->sent_batches.count, seen = 0; seen < undelivered && i-- > 0;) {
        struct entry *entry = &world->sent_batches.items[i];
        if (entry->host == host)
            *(seen++ < may_be_lost ? &entry->is_excused : &entry->is_inherited) = true;
    }
    if (end == KILLED_WITH_ITS_MACHINE) {
        // What a partition holds back waits in the sender's kernel.
        array_each(packet, &world->packets)
            if (packet->host == host)
                packet->connection = 0;
    } else {
        post(host, DISCONNECTED, NULL);
    }
    handover_fini(&host->handover);
    uplink_destroy(host->uplink);
    encoder_fini(&host->encoder);
    host->uplink = NULL;
    host->connection = 0;
}

void coordinator_start(struct world *world)
{
    struct error error;
    REQUIRE(world,
            recording_open_for_writing(world->folder, &world->recording, &world->run, &error));
    world->compactor = compactor_create(world->recording);
    world->cluster = cluster_create(
        world->recording, &world->run, MINUTE,
        (struct cluster_events){world, send_reply, .node_changed = log_for_coordinator},
        world->now_ns);
    world->first_connection = world->last_connection + 1;
    world->next_settle_ns = world->now_ns;
}

// With no commit. Some agents hear of it, and to the others the machine has vanished.
void coordinator_kill(struct world *world)
{
    cluster_destroy(world->cluster);
    compactor_destroy(world->compactor);
    recording_close(world->recording);
    world->cluster = NULL;
    for (size_t i = 0; i < world->host_count; i++)
        if (random_below(&world->random, 4))
            post(&world->hosts[i], HUNG_UP, NULL);
}

static void arrive_at_coordinator(struct world *world, const struct packet *packet,
                                  struct arena *arena)
{
    if (!world->cluster || packet->connection < world->first_connection)
        return;
    if (packet->kind == DISCONNECTED)
        cluster_handle_disconnection(world->cluster, packet->connection, world->now_ns);
    else
        cluster_handle_request(world->cluster, packet->connection,
                               message_unpack(&wire__request__descriptor, packet->bytes.bytes,
                                              packet->bytes.size, arena),
                               world->now_ns);
    if (cluster_is_awaited(world->cluster))
        world->next_settle_ns = MIN(world->next_settle_ns, world->now_ns + 5 * MILLISECOND);
}

static void arrive_at_host(const struct packet *packet, struct arena *arena)
{
    if (!packet->host->uplink || packet->connection != packet->host->connection)
        return;
    struct client_events events = handover_client_events(&packet->host->handover);
    if (packet->kind == CONNECTED)
        events.connected(events.context);
    else if (packet->kind == REPLY)
        events.replied(events.context, message_unpack(&wire__reply__descriptor, packet->bytes.bytes,
                                                      packet->bytes.size, arena));
    else
        events.ended(events.context, packet->kind == HUNG_UP ? ENDING_HUNG_UP : ENDING_UNREACHABLE,
                     &(struct error){"nobody there"});
}

static void take_packet(struct world *world, struct packet *first)
{
    struct packet packet = *first;
    memmove(first, first + 1, (array_last(&world->packets) - first) * sizeof *first);
    world->packets.count--;
    struct arena arena = {0};
    if (packet.kind >= REQUEST)
        arrive_at_coordinator(world, &packet, &arena);
    else
        arrive_at_host(&packet, &arena);
    arena_fini(&arena);
    buffer_fini(&packet.bytes);
}

static void settle(struct world *world)
{
    struct error error;
    if (compactor_begin_step(world->compactor, 0, world->now_ns)) {
        compactor_compute(world->compactor);
        compactor_finish_step(world->compactor);
    }
    REQUIRE(world, cluster_settle(world->cluster, world->now_ns, &error));
    world->next_settle_ns = world->now_ns + 400 * MILLISECOND;
}

static void pass_second(struct host *host)
{
    if (host->mode == WIRE__MODE__SAMPLE)
        deliver_batch(host);
    handover_maintain(&host->handover);
    host->next_second_ns += (int64_t)((double)BATCH_NS / (1 + host->drift)) + 1;
}

void world_run_for(struct world *world, int64_t time_ns)
{
    for (int64_t end_ns = world->now_ns + time_ns; world->now_ns < end_ns;) {
        int64_t next_ns = world->cluster ? MIN(end_ns, world->next_settle_ns) : end_ns;
        struct host *host = NULL;
        struct packet *packet = NULL;
        for (struct host *each = world->hosts; each < world->hosts + world->host_count; each++)
            if (each->uplink && each->next_second_ns < next_ns)
                next_ns = (host = each)->next_second_ns;
        array_each(each, &world->packets)
            if (each->due_ns < next_ns)
                next_ns = (packet = each)->due_ns;
        world->now_ns = next_ns;
        if (packet)
            take_packet(world, packet);
        else if (host)
            pass_second(host);
        else if (next_ns < end_ns)
            settle(world);
    }
}
