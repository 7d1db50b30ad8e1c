#include "job.h"

#include <inttypes.h>
#include <string.h>

#define FUNCTIONS 600
#define TRUNK_DEPTH 14 // the framework's frames

void job_init(struct job *job)
{
    job->random = (struct random){1};
    for (uint32_t i = 1; i < CALLS; i++) {
        size_t reach = i <= TRUNK_DEPTH ? 1 : 1 + (i - TRUNK_DEPTH) / 2;
        job->calls[i] = (struct call){i - 1 - random_below(&job->random, reach),
                                      random_below(&job->random, FUNCTIONS),
                                      1 + random_below(&job->random, 900)};
    }
}

static uint32_t add_stack(struct job_node *node, uint32_t index) // NOLINT(misc-no-recursion)
{
    struct dictionary *dictionary = &node->encoder.dictionary;
    const struct call *call = &node->job->calls[index];
    if (!index || node->stacks[index])
        return node->stacks[index];
    char name[64], file[128];
    snprintf(name, sizeof name, "Stage%u.transform_%x", call->function / 7, call->function * 7919);
    snprintf(file, sizeof file, "/opt/env/lib/python3.12/site-packages/package%u/module_%x.py",
             call->function / 60, call->function / 5 * 104729);
    struct frame frame = {dictionary_add_string(dictionary, name),
                          dictionary_add_string(dictionary, file), call->line};
    struct stack stack = {add_stack(node, call->parent), dictionary_add_frame(dictionary, frame)};
    return node->stacks[index] = dictionary_add_stack(dictionary, stack);
}

void job_begin_segment(struct job_node *node, int64_t start_ns)
{
    struct dictionary *dictionary = &node->encoder.dictionary;
    encoder_fini(&node->encoder);
    encoder_init(&node->encoder, start_ns, node->period_ns);
    memset(node->stacks, 0, CALLS * sizeof *node->stacks);
    memset(node->samples, 0, sizeof node->samples);
    for (uint32_t i = 0; i < WORKERS; i++) {
        dictionary_add_process(
            dictionary, (struct process_row){.pid = 100 + i, .role = WIRE__ROLE__DASK_WORKER});
        dictionary_add_thread(dictionary, (struct thread_row){i, .tid = 100 + i});
    }
    node->starts_segment = true;
    node->segment_end_ns = start_ns + MAX_SEGMENT_NS;
}

// Four samples in five have a new stack, hot ones more often, and a task lasts about a second.
static void sample_worker(struct job_node *node, uint32_t worker)
{
    struct encoder *encoder = &node->encoder;
    struct sample *sample = &node->samples[worker];
    uint64_t dice = random_next(&node->job->random);
    if (!sample->task || dice % 100 == 0) {
        char key[64];
        snprintf(key, sizeof key, "('transform-8f14e45fceea167a', %" PRIu64 ")", dice >> 44);
        sample->task = dictionary_add_string(&encoder->dictionary, key);
        sample->task_source = TASK_SOURCE_DASK;
    }
    if (!sample->stack || (dice >> 8) % 5)
        sample->stack = add_stack(node, CALLS - 1 - (dice >> 32) % (CALLS / 2 >> (dice >> 16) % 8));
    sample->state = sample->stack % 4 ? STATE_PYTHON : STATE_NATIVE;
    encoder_set(encoder, worker, *sample);
    encoder_add_usage(encoder, worker, encoder->period_ns, 0);
    if ((dice >> 24) % 20 == 0)
        encoder_set_rss(encoder, worker,
                        (struct rss){.private_kib = 400000 + (int64_t)(dice >> 50)});
}

void job_sample(struct job_node *node, int64_t slots)
{
    struct encoder *encoder = &node->encoder;
    for (int64_t slot = 0; slot < slots; slot++) {
        for (uint32_t worker = 0; worker < WORKERS && !node->is_idle; worker++)
            sample_worker(node, worker);
        encoder_advance(encoder, 1);
    }
    Wire__Delivery *delivery = &node->delivery;
    wire__delivery__init(delivery);
    wire__tally__init(delivery->tally = &node->tally);
    delivery->start_ns = encoder->start_ns;
    delivery->end_ns = encoder->start_ns + slots * encoder->period_ns;
    delivery->real_end_ns = delivery->end_ns + clock_real_ns() - clock_monotonic_ns();
    delivery->period_ns = encoder->period_ns;
    buffer_truncate(&node->bytes, 0);
    node->tally.ticks = slots;
    node->tally.samples = encoder_flush(encoder, &node->bytes);
    delivery->batch = (ProtobufCBinaryData){node->bytes.size, node->bytes.bytes};
}

void job_turn_page(struct job_node *node, bool must_end_segment)
{
    node->starts_segment = false;
    if (must_end_segment || node->delivery.end_ns + SECOND > node->segment_end_ns)
        job_begin_segment(node, node->delivery.end_ns);
}
