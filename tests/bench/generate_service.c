// Writes the store of a service that has run for so many hours, as fast as it can, and prints its
// size and this program's memory after each tenth. The nodes have 16 workers each, and are in
// groups of 10. Each group runs one job after another, of 20 to 200 minutes, and replaces its nodes
// for every fourth. A job's workers call functions that have its number in their names.
//
// usage: generate_service RUN NODES HOURS CHANGES_A_MINUTE KEEP_HOURS DETAIL_MINUTES SIZE_MB
// PIN_MINUTE
#include "../fuzz/random.h"
#include "codec/encoder.h"
#include "common/log.h"
#include "query/stored_jobs.h"
#include "store/compactor.h"
#include "store/job_table.h"

#include <stdio.h>
#include <sys/resource.h>

#define WORKERS 16
#define GROUP_SIZE 10
#define LINES 300 // of a job, each a stack of its own
#define PERIOD_NS (10 * MILLISECOND)
#define TICKS (MINUTE / PERIOD_NS)

struct member {
    struct node_row node;
    struct agent_row agent;
    char name[32], labels[64];
    int64_t job, since_minute;
};

struct simulation {
    struct recording *recording;
    struct random random;
    int64_t changes, minute, names, jobs;
    ARRAY(struct member) members;
    ARRAY(int64_t) ends; // of each group's job, in minutes
};

static void join(struct simulation *simulation, struct member *member)
{
    struct recording *recording = simulation->recording;
    member->node.is_connected = false;
    if (member->node.id) {
        recording_close_segment(recording, &member->agent);
        recording_put_node(recording, &member->node);
    }
    snprintf(member->name, sizeof member->name, "node%lld", (long long)++simulation->names);
    member->node = (struct node_row){0,
                                     member->name,
                                     member->name,
                                     member->name,
                                     member->name,
                                     .is_sampled = true,
                                     .is_connected = true};
    recording_put_node(recording, &member->node);
    recording_add_agent(recording, member->node.id, simulation->names, "boot", &member->agent);
}

static uint64_t start_ticks(const struct member *member)
{
    return (HOUR + member->since_minute * MINUTE) / PERIOD_NS;
}

static void begin_job(struct simulation *simulation, struct member *member)
{
    Wire__Inventory__Entry entries[WORKERS], *list[WORKERS];
    member->job = simulation->jobs;
    member->since_minute = simulation->minute;
    snprintf(member->labels, sizeof member->labels, ".job=Slurm job %lld\x1f",
             (long long)member->job);
    for (uint32_t i = 0; i < WORKERS; i++) {
        wire__inventory__entry__init(list[i] = &entries[i]);
        entries[i].pid = 100 + i;
        entries[i].start_ticks = start_ticks(member);
        entries[i].title = "etl.py";
        entries[i].labels = member->labels;
        entries[i].sampled = true;
    }
    Wire__Inventory inventory = WIRE__INVENTORY__INIT;
    inventory.entries = list;
    inventory.n_entries = WORKERS;
    recording_put_inventory(simulation->recording, &member->agent, &inventory, true);
}

static uint32_t add_stack(struct dictionary *dictionary, int64_t job, uint32_t line)
{
    char name[32];
    snprintf(name, sizeof name, "stage_%lld_%u", (long long)job, line / 30);
    uint32_t file = dictionary_add_string(dictionary, "/etl.py"), stack = EMPTY_STACK;
    struct frame frames[] = {{dictionary_add_string(dictionary, "main"), file, 1 + line / 30},
                             {dictionary_add_string(dictionary, name), file, 100 + line}};
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        stack = dictionary_add_stack(
            dictionary, (struct stack){stack, dictionary_add_frame(dictionary, frames[i])});
    return stack;
}

static void sample_minute(struct simulation *simulation, const struct member *member,
                          struct encoder *encoder)
{
    struct dictionary *dictionary = &encoder->dictionary;
    uint32_t stacks[LINES] = {0};
    for (uint32_t i = 0; i < WORKERS; i++) {
        dictionary_add_process(dictionary, (struct process_row){0, start_ticks(member), 100 + i,
                                                                .labels = dictionary_add_string(
                                                                    dictionary, member->labels)});
        dictionary_add_thread(dictionary, (struct thread_row){i, .tid = 100 + i});
    }
    for (int64_t change = 0; change < simulation->changes; change++) {
        for (uint32_t i = 0; i < WORKERS; i++) {
            uint32_t line =
                random_below(&simulation->random, 1 + random_below(&simulation->random, LINES));
            stacks[line] = stacks[line] ? stacks[line] : add_stack(dictionary, member->job, line);
            encoder_set(encoder, i, (struct sample){stacks[line], .state = STATE_PYTHON});
            if (change % 10 == 0)
                encoder_set_rss(encoder, i, (struct rss){.private_kib = 400000 + 64 * line});
        }
        encoder_advance(encoder, TICKS * (change + 1) / simulation->changes -
                                     TICKS * change / simulation->changes);
    }
}

static void deliver_minute(struct simulation *simulation, struct member *member)
{
    struct encoder encoder;
    struct buffer bytes = {0};
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    Wire__Tally tally = WIRE__TALLY__INIT;
    delivery.start_ns = HOUR + simulation->minute * MINUTE;
    delivery.end_ns = delivery.start_ns + MINUTE;
    delivery.period_ns = PERIOD_NS;
    delivery.segment = delivery.sequence = member->agent.sequence + 1;
    delivery.tally = &tally;
    encoder_init(&encoder, delivery.start_ns, PERIOD_NS);
    sample_minute(simulation, member, &encoder);
    tally.ticks = TICKS;
    tally.samples = encoder_flush(&encoder, &bytes);
    delivery.batch = (ProtobufCBinaryData){bytes.size, bytes.bytes};
    recording_add_batch(simulation->recording, &member->agent, &delivery);
    recording_close_segment(simulation->recording, &member->agent);
    buffer_fini(&bytes);
    encoder_fini(&encoder);
}

static void pass_minute(struct simulation *simulation)
{
    struct recording *recording = simulation->recording;
    int64_t now_ns = simulation->minute * MINUTE;
    bool is_new = false;
    for (size_t i = 0; i < simulation->members.count; i++) {
        struct member *member = &simulation->members.items[i];
        if (i % GROUP_SIZE == 0 &&
            (is_new = simulation->minute >= simulation->ends.items[i / GROUP_SIZE])) {
            simulation->ends.items[i / GROUP_SIZE] +=
                20 + (int64_t)random_below(&simulation->random, 181);
            simulation->jobs++;
        }
        if (is_new && (!member->node.id || simulation->jobs % 4 == 0))
            join(simulation, member);
        recording_add_probe(recording, &member->agent,
                            (struct clock_probe){HOUR + now_ns, -HOUR, MICROSECOND});
        if (is_new)
            begin_job(simulation, member);
        deliver_minute(simulation, member);
    }
    while (stored_jobs_assign(recording, now_ns))
        continue;
    job_table_update_ends(recording, now_ns, now_ns);
}

static bool maintain(struct recording *recording, struct compactor *compactor,
                     struct retention retention, int64_t now_ns, struct error *error)
{
    while (compactor_begin_step(compactor, retention.keep_ns, now_ns + 10 * SECOND)) {
        compactor_compute(compactor);
        compactor_finish_step(compactor);
    }
    while (recording_thin(recording, retention, now_ns))
        continue;
    return recording_commit(recording, now_ns, error) != COMMIT_FAILED;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: see generate_service.c"};
    struct run run = {.id = 1, .nominal_period_ns = PERIOD_NS, .settings.period_ns = PERIOD_NS};
    int64_t given[9] = {0};
    for (int i = 2; i < MIN(argc, 9); i++)
        given[i] = strtol(argv[i], NULL, 10);
    int64_t minutes = given[3] * 60;
    run.started_real_ns = clock_real_ns() - minutes * MINUTE;
    struct simulation simulation = {.random = {1}, MAX(given[4], 1)};
    if (argc != 9 || !recording_open_for_writing(argv[1], &simulation.recording, &run, &error))
        return log_failure(&error, EXIT_USAGE);
    recording_make_continuous(simulation.recording, &run);
    recording_pin(simulation.recording, given[8] * MINUTE);
    array_extend_to(&simulation.members, (size_t)given[2] - 1);
    array_extend_to(&simulation.ends, (size_t)given[2] / GROUP_SIZE);
    struct retention retention = {given[5] * HOUR, given[6] * MINUTE, given[7] * 1000000};
    struct compactor *compactor = compactor_create(simulation.recording);
    bool is_sound = true;
    while (is_sound && simulation.minute < minutes) {
        struct rusage usage;
        pass_minute(&simulation);
        is_sound = maintain(simulation.recording, compactor, retention,
                            ++simulation.minute * MINUTE, &error);
        if (simulation.minute % (minutes / 10) == 0 && getrusage(RUSAGE_SELF, &usage) == 0)
            printf("%lld %lld %ld\n", (long long)simulation.minute,
                   (long long)recording_used_bytes(simulation.recording), usage.ru_maxrss);
    }
    compactor_destroy(compactor);
    recording_close(simulation.recording);
    array_fini(&simulation.members);
    array_fini(&simulation.ends);
    return is_sound ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
}
