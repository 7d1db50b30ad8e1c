// Writes a finished run of a made-up training job, with 8 ranks on each node. A step takes 20
// ticks, of which most ranks work for 6 and wait for the rest. From the middle of the run on, one
// works for 18. Each step launches a kernel. The other nodes run a second job.
//
// usage: generate_training RUN NODES SECONDS SLOW_RANK OTHER_NODES
#include "codec/encoder.h"
#include "common/log.h"
#include "store/compactor.h"

#include <stdio.h>

#define RANKS 8
#define PERIOD_NS (10 * MILLISECOND)
#define STEP_TICKS 20
#define STEP_NS (STEP_TICKS * PERIOD_NS)

struct plan {
    int64_t steps, slow_rank, nodes;
};

static struct sample calling(struct dictionary *dictionary, const char *function, const char *file)
{
    struct frame frames[] = {
        {dictionary_add_string(dictionary, "train"), dictionary_add_string(dictionary, "/train.py"),
         10},
        {dictionary_add_string(dictionary, function), dictionary_add_string(dictionary, file), 20},
    };
    uint32_t stack = EMPTY_STACK;
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        stack = dictionary_add_stack(
            dictionary, (struct stack){stack, dictionary_add_frame(dictionary, frames[i])});
    return (struct sample){stack, .state = STATE_NATIVE};
}

static void add_ranks(struct recording *recording, struct agent_row *agent, const char *job,
                      int64_t first, struct dictionary *dictionary)
{
    Wire__Inventory__Entry entries[RANKS], *list[RANKS];
    char labels[RANKS][64];
    for (uint32_t i = 0; i < RANKS; i++) {
        snprintf(labels[i], sizeof labels[i], "job=%s\x1frank=%d\x1f", job, (int)first + (int)i);
        wire__inventory__entry__init(list[i] = &entries[i]);
        entries[i].pid = 100 + i;
        entries[i].role = WIRE__ROLE__RANK;
        entries[i].labels = labels[i];
        entries[i].sampled = true;
        dictionary_add_process(dictionary, (struct process_row){.pid = 100 + i,
                                                                .role = WIRE__ROLE__RANK,
                                                                .labels = dictionary_add_string(
                                                                    dictionary, labels[i])});
        dictionary_add_thread(dictionary, (struct thread_row){i, .tid = 100 + i});
    }
    Wire__Inventory inventory = WIRE__INVENTORY__INIT;
    inventory.entries = list;
    inventory.n_entries = RANKS;
    recording_put_inventory(recording, agent, &inventory, true);
}

static void sample_step(struct encoder *encoder, struct plan plan, int64_t first, int64_t step)
{
    struct sample working = calling(&encoder->dictionary, "augment", "/train.py"),
                  waiting = calling(&encoder->dictionary, "all_reduce",
                                    "/site-packages/torch/distributed/distributed_c10d.py");
    for (int tick = 0; tick < STEP_TICKS; tick++) {
        for (uint32_t i = 0; i < RANKS; i++) {
            bool is_slow = first + i == plan.slow_rank && 2 * step >= plan.steps;
            encoder_set(encoder, i, tick < (is_slow ? 18 : 6) ? working : waiting);
        }
        encoder_advance(encoder, 1);
    }
    char name[32];
    int64_t start_ns = HOUR + step * STEP_NS;
    snprintf(name, sizeof name, "step %d", (int)step);
    for (uint32_t i = 0; i < RANKS; i++) {
        encoder_add_event(encoder, &(struct event){i, 100 + i, WIRE__EVENT_KIND__STEP, name, "",
                                                   start_ns, .end_ns = start_ns + STEP_NS});
        encoder_add_event(encoder, &(struct event){i, 7, WIRE__EVENT_KIND__KERNEL, "gemm", "",
                                                   start_ns, .end_ns = start_ns + STEP_NS / 4});
    }
}

static void add_node(struct recording *recording, struct plan plan, int64_t number)
{
    char name[32];
    snprintf(name, sizeof name, "node%03d", (int)number);
    struct node_row row = {0, name, name, name, name, .is_sampled = true, .is_flushed = true};
    struct agent_row agent;
    struct encoder encoder;
    struct buffer bytes = {0};
    recording_put_node(recording, &row);
    recording_add_agent(recording, row.id, number + 1, "boot", &agent);
    recording_add_probe(recording, &agent, (struct clock_probe){HOUR, -HOUR, MICROSECOND});
    encoder_init(&encoder, HOUR, PERIOD_NS);
    add_ranks(recording, &agent, number < plan.nodes ? "train" : "eval[1]", number * RANKS,
              &encoder.dictionary);
    for (int64_t step = 0; step < plan.steps; step++) {
        Wire__Delivery delivery = WIRE__DELIVERY__INIT;
        Wire__Tally tally = WIRE__TALLY__INIT;
        sample_step(&encoder, plan, number * RANKS, step);
        buffer_truncate(&bytes, 0);
        tally.ticks = STEP_TICKS;
        tally.samples = encoder_flush(&encoder, &bytes);
        delivery.tally = &tally;
        delivery.sequence = step + 1;
        delivery.segment = 1;
        delivery.start_ns = HOUR + step * STEP_NS;
        delivery.end_ns = delivery.start_ns + STEP_NS;
        delivery.period_ns = PERIOD_NS;
        delivery.batch = (ProtobufCBinaryData){bytes.size, bytes.bytes};
        recording_add_batch(recording, &agent, &delivery);
    }
    buffer_fini(&bytes);
    encoder_fini(&encoder);
}

int main(int argc, char **argv)
{
    struct error error = {"usage: generate_training RUN NODES SECONDS SLOW_RANK OTHER_NODES"};
    struct run run = {.id = 1,
                      .started_real_ns = clock_real_ns(),
                      .nominal_period_ns = PERIOD_NS,
                      .settings.period_ns = PERIOD_NS};
    struct recording *recording;
    if (argc != 6 || !recording_open_for_writing(argv[1], &recording, &run, &error))
        return log_failure(&error, EXIT_USAGE);
    int64_t length_ns = CLAMP(strtol(argv[3], NULL, 10) * SECOND, SECOND, MAX_SEGMENT_NS);
    struct plan plan = {length_ns / STEP_NS, strtol(argv[4], NULL, 10), strtol(argv[2], NULL, 10)};
    for (int64_t node = 0; node < plan.nodes + strtol(argv[5], NULL, 10); node++)
        add_node(recording, plan, node);
    struct compactor *compactor = compactor_create(recording);
    _Atomic int64_t done = 0;
    bool is_finished = compactor_finish_run(compactor, length_ns, &done, &error) &&
                       recording_finish(recording, length_ns, &error);
    compactor_destroy(compactor);
    recording_close(recording);
    return is_finished ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
}
