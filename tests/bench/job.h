// A made-up job, with 16 busy workers on each node, through the real encoder.
#pragma once

#include "../fuzz/random.h"
#include "codec/encoder.h"
#include "wire/link.pb-c.h"

#define WORKERS 16
#define CALLS 4000 // in its call tree

struct call {
    uint32_t parent, function, line;
};

struct job {
    struct random random;
    struct call calls[CALLS];
};

struct job_node {
    struct job *job;
    int64_t period_ns, segment_end_ns;
    struct encoder encoder;
    bool starts_segment;
    bool is_idle;           // its workers are gone
    uint32_t stacks[CALLS]; // 0 until this segment has it
    struct sample samples[WORKERS];

    Wire__Delivery delivery; // the last
    Wire__Tally tally;
    struct buffer bytes;
};

void job_init(struct job *job);
void job_begin_segment(struct job_node *node, int64_t start_ns);
// Fills the node's delivery.
void job_sample(struct job_node *node, int64_t slots);
// Call it after each delivery.
void job_turn_page(struct job_node *node, bool must_end_segment);
