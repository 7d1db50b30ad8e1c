// Sound requests with a few fields damaged, as a peer that has the token could send them, through
// the cluster into a recording, and from there through the readers.
//
// usage: fuzz_requests SEED ROUNDS
#include "random.h"

#include "cluster/cluster.h"
#include "codec/encoder.h"
#include "service/flags.h"
#include "service/results.h"
#include "store/sql.h"
#include "wire/message.h"

#include <string.h>
#include <unistd.h>

#define RUN_ID 7
#define PEERS 4
#define REQUESTS_PER_RUN 200

struct fuzzer {
    struct random random;
    struct arena arena;
    struct cluster *cluster;
    int64_t now_ns;
    uint64_t acknowledged[PEERS + 1];
    long accepted, refused, stored;
};

#define CREATE(fuzzer, name) message_create(&wire__##name##__descriptor, &(fuzzer)->arena)

static void *list_of_one(struct fuzzer *fuzzer, void *item)
{
    return memcpy(ARENA_NEW(&fuzzer->arena, void *, 1), &item, sizeof item);
}

static void damage(struct fuzzer *fuzzer, ProtobufCMessage *message) // NOLINT(misc-no-recursion)
{
    const ProtobufCFieldDescriptor *field =
        &message->descriptor->fields[random_below(&fuzzer->random, message->descriptor->n_fields)];
    void *value = (char *)message + field->offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        size_t count = *(size_t *)((char *)message + field->quantifier_offset);
        if (!count)
            return;
        value = *(void **)value;
    }
    uint64_t word = 0;
    size_t size = 4;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        if (*(void **)value &&
            (field->label == PROTOBUF_C_LABEL_REPEATED || random_below(&fuzzer->random, 8)))
            damage(fuzzer, *(void **)value);
        else
            *(void **)value = NULL;
        return;
    case PROTOBUF_C_TYPE_STRING:
        size = random_below(&fuzzer->random, 2) ? random_below(&fuzzer->random, 2000) : 0;
        *(char **)value = memset(arena_allocate(&fuzzer->arena, size + 1, 1),
                                 "%*\x1f=\xc3\n"[random_below(&fuzzer->random, 6)], size);
        return;
    case PROTOBUF_C_TYPE_BYTES:
        ((ProtobufCBinaryData *)value)->len /= 2;
        return;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        size = 8;
        break;
    default:
        break;
    }
    memcpy(&word, value, size);
    word = random_damage(&fuzzer->random, word, MAX_TIME_NS - random_below(&fuzzer->random, 2));
    memcpy(value, &word, size);
}

static Wire__Inventory__Entry *make_entry(struct fuzzer *fuzzer)
{
    Wire__Inventory__Entry *entry = CREATE(fuzzer, inventory__entry);
    entry->pid = 1;
    return entry;
}

static Wire__Poll *make_poll(struct fuzzer *fuzzer, connection_id peer)
{
    Wire__Poll *poll = CREATE(fuzzer, poll);
    poll->run = RUN_ID;
    poll->node = CREATE(fuzzer, node);
    poll->node->name = peer % 2 ? "odd" : "even";
    poll->node->instance = poll->node->fingerprint = peer;
    poll->inventory = CREATE(fuzzer, inventory);
    poll->inventory->entries = list_of_one(fuzzer, make_entry(fuzzer));
    poll->inventory->n_entries = 1;
    poll->probe = CREATE(fuzzer, probe);
    poll->probe->sent_ns = poll->probe->arrived_ns = poll->probe->answered_ns = fuzzer->now_ns;
    poll->probe->returned_ns = fuzzer->now_ns + MILLISECOND;
    return poll;
}

static Wire__Census *make_census(struct fuzzer *fuzzer)
{
    Wire__Census *census = CREATE(fuzzer, census);
    Wire__Census__Holder *holder = CREATE(fuzzer, census__holder);
    holder->items = CREATE(fuzzer, census__amount);
    holder->bytes = census->object_bytes = MIB;
    census->process = make_entry(fuzzer);
    census->time_ns = fuzzer->now_ns;
    census->types = list_of_one(fuzzer, CREATE(fuzzer, census__amount));
    census->holders = list_of_one(fuzzer, holder);
    census->n_types = census->n_holders = 1;
    return census;
}

static Wire__Delivery *make_delivery(struct fuzzer *fuzzer, connection_id peer)
{
    Wire__Delivery *delivery = CREATE(fuzzer, delivery);
    delivery->run = RUN_ID;
    delivery->instance = peer;
    delivery->sequence = delivery->segment = fuzzer->acknowledged[peer] + 1;
    delivery->start_ns = fuzzer->now_ns;
    delivery->end_ns = delivery->real_end_ns = fuzzer->now_ns + SECOND;
    delivery->period_ns = SECOND;
    delivery->tally = CREATE(fuzzer, tally);
    Wire__Death *death = CREATE(fuzzer, death);
    death->process = make_entry(fuzzer);
    death->threads = list_of_one(fuzzer, CREATE(fuzzer, death__thread));
    delivery->deaths = list_of_one(fuzzer, death);
    delivery->censuses = list_of_one(fuzzer, make_census(fuzzer));
    delivery->n_censuses = delivery->n_deaths = death->n_threads = 1;

    struct encoder encoder;
    struct buffer bytes = {0};
    encoder_init(&encoder, fuzzer->now_ns, SECOND);
    dictionary_add_process(&encoder.dictionary, (struct process_row){.pid = 1});
    dictionary_add_thread(&encoder.dictionary, (struct thread_row){.tid = 1});
    encoder_set(&encoder, 0, (struct sample){.state = STATE_PYTHON});
    encoder_set_rss(&encoder, 0, (struct rss){.private_kib = 1});
    encoder_advance(&encoder, 1);
    delivery->tally->samples = encoder_flush(&encoder, &bytes);
    Wire__Batch *batch = message_unpack_compressed(&wire__batch__descriptor, bytes.bytes,
                                                   bytes.size, &fuzzer->arena);
    if (!random_below(&fuzzer->random, 3))
        damage(fuzzer, &batch->base);
    buffer_truncate(&bytes, 0);
    message_pack_compressed(&batch->base, &bytes);
    delivery->batch = (ProtobufCBinaryData){
        bytes.size, memcpy(arena_allocate(&fuzzer->arena, bytes.size, 1), bytes.bytes, bytes.size)};
    encoder_fini(&encoder);
    buffer_fini(&bytes);
    return delivery;
}

static Wire__Command *make_command(struct fuzzer *fuzzer)
{
    Wire__Command *command = CREATE(fuzzer, command);
    command->verb = WIRE__VERB__SUSPEND + random_below(&fuzzer->random, 4);
    command->nodes = list_of_one(fuzzer, "o*");
    command->pids = ARENA_NEW(&fuzzer->arena, uint32_t, 1);
    command->n_nodes = command->n_pids = command->pids[0] = random_below(&fuzzer->random, 2);
    command->change = CREATE(fuzzer, change);
    command->change->period_ns = SECOND;
    command->change->max_targets = LIFTED;
    return command;
}

static bool give_command(struct fuzzer *fuzzer, const Wire__Command *command)
{
    struct run_settings settings = *cluster_settings(fuzzer->cluster);
    struct order order = {0};
    struct error error;
    bool is_taken = run_settings_change(&settings, command->change, &error) &&
                    cluster_give_order(fuzzer->cluster, command, &settings, &order, &error);
    order_fini(&order);
    return is_taken;
}

static void send_request(struct fuzzer *fuzzer)
{
    connection_id peer = 1 + random_below(&fuzzer->random, PEERS);
    Wire__Request sound = WIRE__REQUEST__INIT;
    size_t kind = random_below(&fuzzer->random, 8);
    if (kind < 3) {
        sound.body_case = WIRE__REQUEST__BODY_POLL;
        sound.poll = make_poll(fuzzer, peer);
    } else if (kind < 7) {
        sound.body_case = WIRE__REQUEST__BODY_DELIVERY;
        sound.delivery = make_delivery(fuzzer, peer);
    } else {
        sound.body_case = WIRE__REQUEST__BODY_COMMAND;
        sound.command = make_command(fuzzer);
    }
    for (size_t changes = random_below(&fuzzer->random, 4); changes; changes--)
        damage(fuzzer, (ProtobufCMessage *)sound.poll); // or whichever it is

    const Wire__Request *request = message_copy(&sound.base, &fuzzer->arena);
    bool is_taken = kind < 7
                        ? cluster_handle_request(fuzzer->cluster, peer, request, fuzzer->now_ns)
                        : give_command(fuzzer, request->command);
    ++*(is_taken ? &fuzzer->accepted : &fuzzer->refused);
    if (!random_below(&fuzzer->random, 20))
        cluster_handle_disconnection(fuzzer->cluster, peer, fuzzer->now_ns);
    arena_fini(&fuzzer->arena);
}

static void on_reply(void *context, connection_id connection, const Wire__Reply *reply)
{
    if (reply->body_case == WIRE__REPLY__BODY_RECEIPT)
        ((struct fuzzer *)context)->acknowledged[connection] = reply->receipt->sequence;
}

static void on_node_changed(void *context, const char *node, const char *event)
{
    (void)context, (void)node, (void)event;
}

// Nothing that a peer sends may make the recording fail.
static bool fuzz_run(struct fuzzer *fuzzer, const char *folder, struct error *error)
{
    struct run run = {RUN_ID, .nominal_period_ns = SECOND, .settings = run_settings_default()};
    struct recording *recording;
    bool is_sound = recording_open_for_writing(folder, &recording, &run, error);
    fuzzer->cluster = cluster_create(
        recording, &run, MINUTE,
        (struct cluster_events){fuzzer, on_reply, .node_changed = on_node_changed}, 0);
    memset(fuzzer->acknowledged, 0, sizeof fuzzer->acknowledged);
    for (int i = 1; is_sound && i <= REQUESTS_PER_RUN; i++) {
        fuzzer->now_ns = i * SECOND / 2;
        send_request(fuzzer);
        is_sound = cluster_settle(fuzzer->cluster, fuzzer->now_ns, error);
    }
    fuzzer->stored += sql_integer(recording, "SELECT total(batch_bytes) FROM segments", NULL);
    if (!random_below(&fuzzer->random, 3))
        recording_drop_expired(recording, MINUTE, fuzzer->now_ns);
    struct results results = {.length_ns = fuzzer->now_ns};
    struct compactor *compactor = compactor_create(recording);
    is_sound = is_sound && results_write(&results, recording, compactor, error);
    compactor_destroy(compactor);
    results_fini(&results);
    cluster_destroy(fuzzer->cluster);
    recording_close(recording);
    return is_sound;
}

int main(int argc, char **argv)
{
    char folder[] = "/dev/shm/profcoord-XXXXXX";
    if (argc != 3 || !mkdtemp(folder) || chdir(folder) != 0)
        return EXIT_USAGE;
    struct fuzzer fuzzer = {.random = {strtoull(argv[1], NULL, 10)}};
    static const char *const files[] = {RECORDING_FILE, SUMMARY_FILE, TIMELINE_FILE, REPORT_FILE};
    struct error error;
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        if (!fuzz_run(&fuzzer, folder, &error)) {
            fprintf(stderr, "%s\n", error.text);
            return EXIT_FAILED;
        }
        for (size_t i = 0; i < COUNT_OF(files); i++)
            unlink(files[i]);
    }
    rmdir(folder);
    printf("%ld accepted, %ld refused, %ld bytes stored\n", fuzzer.accepted, fuzzer.refused,
           fuzzer.stored);
    return fuzzer.accepted && fuzzer.refused && fuzzer.stored ? EXIT_DONE : EXIT_FAILED;
}
