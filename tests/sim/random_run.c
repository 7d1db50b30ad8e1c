#include "random_run.h"

#include "codec/encoder.h"
#include "store/compactor.h"

#include <stdio.h>

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

struct sender {
    struct true_node *truth;
    struct agent_row agent;
    struct encoder encoder;
    int64_t offset_ns;         // add for the run's time
    uint64_t segment, batches; // that are left of it
    int64_t next_ns, away_until_ns;
    struct true_sample now[MAX_THREADS];
};

struct writer {
    struct random_run *run;
    struct random *random;
    struct recording *recording;
    size_t restlessness, task_length, segment_batches; // in slots, slots and seconds
    uint32_t tasks;
};

static bool one_in(struct writer *writer, size_t chances)
{
    return !random_below(writer->random, chances);
}

static uint32_t add_name(struct dictionary *dictionary, const char *format, uint32_t a, uint32_t b)
{
    char name[64];
    snprintf(name, sizeof name, format, a, b);
    return dictionary_add_string(dictionary, name);
}

static void record_thread(struct writer *writer, struct sender *sender, uint32_t index)
{
    struct true_sample *now = &sender->now[index];
    if (!now->state || one_in(writer, writer->restlessness * (index % 2 ? 50 : 1))) {
        now->stack = random_below(writer->random, STACKS);
        now->state = now->stack == 0 ? STATE_SLEEP : STATE_PYTHON + now->stack % 3;
    }
    if (index % 2 == 0 && one_in(writer, writer->task_length))
        now->task = one_in(writer, 4) ? 0 : ++writer->tasks;
    array_push(&sender->truth->threads[index], *now);

    struct encoder *encoder = &sender->encoder;
    struct dictionary *dictionary = &encoder->dictionary;
    uint32_t process =
        dictionary_add_process(dictionary, (struct process_row){.pid = 100 + index / 2 * 2});
    uint32_t thread =
        dictionary_add_thread(dictionary, (struct thread_row){process, .tid = 100 + index});
    struct frame frame = {add_name(dictionary, "f%u", now->stack, 0),
                          add_name(dictionary, "/job.py", 0, 0), 1};
    struct sample sample = {
        dictionary_add_stack(dictionary,
                             (struct stack){EMPTY_STACK, dictionary_add_frame(dictionary, frame)}),
        .state = now->state};
    if (now->task) {
        sample.task = add_name(dictionary, "('g%u-%u', 0)", now->task % GROUPS, now->task);
        sample.task_source = TASK_SOURCE_DASK;
    }
    encoder_set(encoder, thread, sample);
    encoder_add_usage(encoder, thread, random_below(writer->random, encoder->period_ns), 0);
    if (one_in(writer, 40))
        encoder_add_growth(encoder, thread,
                           ((int64_t)random_below(writer->random, 3000) - 1000) * 1024, false);
    if (one_in(writer, 8))
        encoder_set_rss(
            encoder, process,
            (struct rss){.private_kib = 1 + (int64_t)random_below(writer->random, 1000000)});
    if (one_in(writer, 500))
        encoder_add_gpu_sample(
            encoder,
            &(struct gpu_sample){thread, sample, encoder->start_ns - SECOND / 2, MILLISECOND, 7});
}

// After a pause, each thread is in a new task or in none.
static void begin_segment(struct writer *writer, struct sender *sender)
{
    int64_t period_ns = writer->run->period_ns;
    int64_t pause = one_in(writer, 12) ? 3 * SECOND / period_ns : 0;
    for (size_t thread = 0; thread < writer->run->thread_count && pause; thread++) {
        sender->now[thread] = (struct true_sample){0};
        for (int64_t slot = 0; slot < pause; slot++)
            array_push(&sender->truth->threads[thread], (struct true_sample){0});
    }
    sender->next_ns += pause * period_ns;
    encoder_fini(&sender->encoder);
    encoder_init(&sender->encoder, sender->next_ns - sender->offset_ns, period_ns);
    sender->segment = sender->agent.sequence + 1;
    sender->batches = 1 + random_below(writer->random, writer->segment_batches);
}

static void deliver(struct writer *writer, struct sender *sender)
{
    if (!sender->batches)
        begin_segment(writer, sender);
    sender->batches--;
    struct encoder *encoder = &sender->encoder;
    for (int64_t slot = 0; slot < SECOND / encoder->period_ns; slot++) {
        for (uint32_t thread = 0; thread < writer->run->thread_count; thread++)
            record_thread(writer, sender, thread);
        encoder_advance(encoder, 1);
    }
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    Wire__Tally tally = WIRE__TALLY__INIT;
    struct buffer bytes = {0};
    delivery.start_ns = encoder->start_ns;
    delivery.end_ns = encoder->start_ns + SECOND;
    delivery.period_ns = encoder->period_ns;
    delivery.sequence = sender->agent.sequence + 1;
    delivery.segment = sender->segment;
    delivery.tally = &tally;
    tally.samples = encoder_flush(encoder, &bytes);
    delivery.batch = (ProtobufCBinaryData){bytes.size, bytes.bytes};
    recording_add_batch(writer->recording, &sender->agent, &delivery);
    buffer_fini(&bytes);
    sender->next_ns += SECOND;
}

static void join(struct writer *writer, struct sender *sender, size_t index)
{
    char name[32];
    snprintf(name, sizeof name, "node%zu", index);
    struct node_row row = {0, name, name, name, name, .is_sampled = true, .is_flushed = true};
    recording_put_node(writer->recording, &row);
    sender->truth = &writer->run->nodes[index];
    sender->next_ns = sender->truth->start_ns =
        SECOND + (int64_t)random_below(writer->random, 5 * SECOND);
    sender->offset_ns = -HOUR - (int64_t)random_below(writer->random, HOUR);
    recording_add_agent(writer->recording, row.id, index + 1, "boot", &sender->agent);
    recording_add_probe(writer->recording, &sender->agent,
                        (struct clock_probe){-sender->offset_ns, sender->offset_ns, MICROSECOND});
    encoder_init(&sender->encoder, 0, writer->run->period_ns);
}

// A `keep_ns` that drops nothing makes the leaves short, and so the tree deep.
static void compact(struct writer *writer, struct compactor *compactor, int64_t now_ns)
{
    while (compactor_begin_step(compactor, 8 * (int64_t)writer->segment_batches * SECOND, now_ns)) {
        compactor_compute(compactor);
        compactor_finish_step(compactor);
    }
}

void random_run_write(struct random_run *run, struct random *random, const char *folder)
{
    *run = (struct random_run){SECOND / (random_below(random, 2) ? 100 : 20),
                               (20 + (int64_t)random_below(random, 200)) * SECOND,
                               1 + random_below(random, MAX_NODES),
                               .thread_count = 1 + random_below(random, MAX_THREADS)};
    struct writer writer = {run, random, .restlessness = 1 + random_below(random, 3)};
    writer.task_length = (size_t)3 << random_below(random, 11);
    writer.segment_batches = (size_t)1 << random_below(random, 6);
    struct run header = {.id = 1, .nominal_period_ns = run->period_ns};
    struct error error;
    REQUIRE(recording_open_for_writing(folder, &writer.recording, &header, &error));
    struct compactor *compactor = compactor_create(writer.recording);
    struct sender senders[MAX_NODES] = {0};
    for (size_t i = 0; i < run->node_count; i++)
        join(&writer, &senders[i], i);

    for (int64_t now_ns = SECOND; now_ns <= run->length_ns; now_ns += SECOND) {
        for (struct sender *sender = senders; sender < senders + run->node_count; sender++) {
            if (one_in(&writer, 100)) // It then delivers late.
                sender->away_until_ns = now_ns + (int64_t)random_below(random, MINUTE);
            while (sender->next_ns + SECOND <= now_ns &&
                   now_ns >= MIN(sender->away_until_ns, run->length_ns))
                deliver(&writer, sender);
        }
        compact(&writer, compactor, now_ns);
        if (now_ns % (4 * SECOND) == 0 || now_ns == run->length_ns)
            REQUIRE(recording_commit(writer.recording, now_ns, &error) == COMMIT_DONE);
        if (one_in(&writer, 80)) { // The coordinator starts again.
            compactor_destroy(compactor);
            compactor = compactor_create(writer.recording);
        }
    }
    _Atomic int64_t done = 0;
    if (!one_in(&writer, 3))
        REQUIRE(compactor_finish_run(compactor, run->length_ns, &done, &error) &&
                recording_finish(writer.recording, run->length_ns, &error));
    compactor_destroy(compactor);
    recording_close(writer.recording);
    for (size_t i = 0; i < run->node_count; i++)
        encoder_fini(&senders[i].encoder);
}

void random_run_fini(struct random_run *run)
{
    for (size_t node = 0; node < MAX_NODES; node++)
        for (size_t thread = 0; thread < MAX_THREADS; thread++)
            array_fini(&run->nodes[node].threads[thread]);
}
